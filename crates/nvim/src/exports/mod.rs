//! Everything that Lua can call. A function of the module returns `nil, message` when it fails; one of a store returns
//! a request, whose answer does.

mod agents;
mod chats;
mod code;
mod lists;
mod llm;
mod reading;
mod sharing;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use cch_core::chat::Chat;
use cch_core::query::Collection;
use cch_core::runtime::{Request, Runtime};
use cch_core::store::Folder;
use cch_core::{Result, guarded};
use mlua::{IntoLua, Lua, Table, Value, Variadic};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use crate::from_lua::Reader;
use crate::mirror::Mirror;
use crate::refused;
use crate::to_lua::{Pending, Plain, outcome};

/// The table that loading the library returns.
pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let module = Exports { lua, table: lua.create_table()?, context: () };
    module.table.set("version", env!("CARGO_PKG_VERSION"))?;
    module.add("new_id", |(), _| Ok(cch_core::id::generate()))?;
    module.add("project_root", |(), call| Ok(Plain(cch_core::code::project::root(&call.arg::<PathBuf>(0)?))))?;
    // No input is known to cause one, so this is how a build shows that it survives a panic.
    module.add("panic", |(), _| -> Result<bool> { panic!("a panic was asked for") })?;
    module.add("open", |(), call| open(call))?;
    agents::without_store(&module)?;
    chats::without_store(&module)?;
    code::without_store(&module)?;
    lists::without_store(&module)?;
    llm::without_store(&module)?;
    reading::without_store(&module)?;
    sharing::without_store(&module)?;
    target::without_store(&module)?;
    Ok(module.table)
}

fn open(call: &Call) -> Result<Table> {
    // The writing end of a pipe that the editor reads.
    let pipe = Arc::new(Mutex::new(Some(call.arg::<i32>(1)?)));
    let waker = Arc::clone(&pipe);
    let runtime = Runtime::start(call.arg(0)?, move || {
        if let Some(pipe) = *waker.lock() {
            // SAFETY: the buffer holds the one byte that is written. If the pipe is full, the editor has been woken
            // already.
            unsafe { libc::write(pipe, [1u8].as_ptr().cast(), 1) };
        }
    })?;
    let store = Exports { lua: call.lua, table: call.lua.create_table().map_err(refused)?, context: runtime };
    // Neovim closes its end of the pipe as it quits, after which a write would kill it with SIGPIPE.
    store.add("stop_waking", move |_, _| Ok(pipe.lock().take())).map_err(refused)?;
    [upkeep, chats::export, reading::export, llm::export].iter().try_for_each(|add| add(&store)).map_err(refused)?;
    agents::export(&store).map_err(refused)?;
    lists::export(&store).map_err(refused)?;
    code::export(&store).map_err(refused)?;
    sharing::export(&store).map_err(refused)?;
    Ok(store.table)
}

type Store<'a> = Exports<'a, Arc<Runtime>>;

fn upkeep(store: &Store) -> mlua::Result<()> {
    store.add("events", |runtime, _| Ok(Plain(runtime.events())))?;
    store.add("trim_memory", |runtime, _| {
        runtime.trim_memory();
        Ok(true)
    })?;
    store.request("opened", |runtime, _| Ok(runtime.spawn(|history| Ok(history.root().exists()))))?;
    store.done("retry", |runtime, _| Ok(runtime.retry()))?;
    store.done("flush", |runtime, call| Ok(runtime.flush(call.arg(0)?)))?;
    store.request("rescue", |runtime, _| Ok(runtime.rescue()))?;
    store.done("stop_indexing", |runtime, _| Ok(runtime.stop_indexing()))
}

/// A table of functions that share a context.
struct Exports<'a, C> {
    lua: &'a Lua,
    table: Table,
    context: C,
}

impl<C: Clone + 'static> Exports<'_, C> {
    /// Adds a function that returns its result.
    fn add<T: IntoLua>(&self, name: &str, function: impl Fn(&C, &Call) -> Result<T> + 'static) -> mlua::Result<()> {
        let context = self.context.clone();
        let function = self.lua.create_function(move |lua, args: Variadic<Value>| {
            outcome(lua, guarded(|| function(&context, &Call { lua, args: &args })))
        })?;
        self.table.set(name, function)
    }
}

/// A function that makes a request.
trait Asking<T>: Fn(&Arc<Runtime>, &Call) -> Result<Request<T>> + 'static {}
impl<T, F: Fn(&Arc<Runtime>, &Call) -> Result<Request<T>> + 'static> Asking<T> for F {}

impl Store<'_> {
    /// Adds a function that returns a request, even if its arguments are bad. `shape` makes a Lua value of the answer.
    fn shaped<T, L>(&self, name: &str, shape: fn(T) -> L, ask: impl Asking<T>) -> mlua::Result<()>
    where
        T: Send + 'static,
        L: IntoLua + 'static,
    {
        self.add(name, move |runtime, call| {
            let request = guarded(|| ask(runtime, call)).unwrap_or_else(|error| runtime.spawn(|_| Err(error)));
            Ok(Pending::new(request, shape))
        })
    }

    /// The same, for an answer that is a Lua value as it is.
    fn request<T: IntoLua + Send + 'static>(&self, name: &str, ask: impl Asking<T>) -> mlua::Result<()> {
        self.shaped(name, |answer| answer, ask)
    }

    /// The same, for work that has no result and is answered with `true`.
    fn done(&self, name: &str, ask: impl Asking<()>) -> mlua::Result<()> {
        self.shaped(name, |()| true, ask)
    }
}

/// One call from Lua.
struct Call<'a> {
    lua: &'a Lua,
    args: &'a [Value],
}

impl Call<'_> {
    /// The argument at `index`, from 0.
    fn arg<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        let value = Reader::new(self.lua)?.read(self.args.get(index).unwrap_or(&Value::Nil))?;
        serde_json::from_value(value.unwrap_or_default()).map_err(|error| refused(format!("bad argument: {error}")))
    }

    fn text(&self, index: usize) -> Result<String> {
        self.arg(index)
    }

    fn folder(&self, index: usize) -> Result<Folder> {
        self.arg::<Collection>(index).map(Folder::from)
    }

    /// An argument that Rust has made.
    fn handle<T: 'static>(&self, index: usize) -> Result<mlua::UserDataRef<T>> {
        self.lua.unpack(self.args.get(index).cloned().unwrap_or(Value::Nil)).map_err(refused)
    }

    /// What a mirror holds now.
    fn chat(&self, index: usize) -> Result<Arc<Chat>> {
        Ok(Arc::clone(&self.handle::<Mirror>(index)?.0))
    }
}
