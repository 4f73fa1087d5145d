//! Everything that Lua can call. A function of the module returns `nil, message` when it fails. A function of a store
//! returns a request, whose answer is `nil, message` on failure.

mod agents;
mod args;
mod blame;
mod changes;
mod chats;
mod code;
mod commands;
mod lists;
mod llm;
mod reader;
mod reading;
mod sharing;

use std::path::PathBuf;
use std::sync::Arc;

use args::{Args, FromArgs};
use cch_core::runtime::{Request, Runtime, Worker};
use cch_core::{Result, guarded};
use mlua::{IntoLua, Lua, Table, Value, Variadic};
use parking_lot::Mutex;

use crate::refused;
use crate::to_lua::{Pending, Plain, outcome};

/// The table that loading the library returns.
pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let module = Exports { lua, table: lua.create_table()?, context: () };
    module.table.set("version", env!("CARGO_PKG_VERSION"))?;
    module.add("new_id", |(), _| Ok(cch_core::id::generate()))?;
    module.add("project_root", |(), args| Ok(Plain(cch_core::code::project::root(&args.arg::<PathBuf>(0)?))))?;
    // No input is known to cause a panic, so the tests use this function to show that a build survives one.
    module.add("panic", |(), _| -> Result<bool> { panic!("a panic was asked for") })?;
    module.add("open", |(), args| open(args))?;
    agents::without_store(&module)?;
    chats::without_store(&module)?;
    code::without_store(&module)?;
    commands::without_store(&module)?;
    lists::without_store(&module)?;
    llm::without_store(&module)?;
    reading::without_store(&module)?;
    sharing::without_store(&module)?;
    Ok(module.table)
}

fn open(args: &Args) -> Result<Table> {
    // The writing end of a pipe that the editor reads.
    let pipe = Arc::new(Mutex::new(Some(args.arg::<i32>(1)?)));
    let waker = Arc::clone(&pipe);
    let runtime = Runtime::start(args.arg(0)?, move || {
        if let Some(pipe) = *waker.lock() {
            // SAFETY: the buffer holds the one byte that is written. If the pipe is full, the editor has been woken
            // already.
            unsafe { libc::write(pipe, [1u8].as_ptr().cast(), 1) };
        }
    })?;
    let store = Exports { lua: args.lua, table: args.lua.create_table().map_err(refused)?, context: runtime };
    // Neovim closes its end of the pipe as it quits, after which a write would kill it with SIGPIPE.
    store.add("stop_waking", move |_, _| Ok(pipe.lock().take())).map_err(refused)?;
    upkeep(&store).map_err(refused)?;
    let exports = [
        agents::export,
        blame::export,
        changes::export,
        chats::export,
        code::export,
        commands::export,
        lists::export,
        llm::export,
        reader::export,
        reading::export,
        sharing::export,
    ];
    exports.iter().try_for_each(|export| export(&store)).map_err(refused)?;
    Ok(store.table)
}

type Store<'a> = Exports<'a, Arc<Runtime>>;

fn upkeep(store: &Store) -> mlua::Result<()> {
    store.add("events", |runtime, _| Ok(Plain(runtime.events())))?;
    store.add("trim_memory", |runtime, _| {
        runtime.trim_memory();
        Ok(true)
    })?;
    store.spawn("opened", |history, ()| Ok(history.root().exists()))?;
    store.done("retry", |runtime, _| Ok(runtime.retry()))?;
    store.done("flush", |runtime, args| Ok(runtime.flush(args.arg(0)?)))?;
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
    fn add<T: IntoLua>(&self, name: &str, function: impl Fn(&C, &Args) -> Result<T> + 'static) -> mlua::Result<()> {
        let context = self.context.clone();
        let function = self.lua.create_function(move |lua, values: Variadic<Value>| {
            outcome(lua, guarded(|| function(&context, &Args { lua, values: &values })))
        })?;
        self.table.set(name, function)
    }
}

/// Reads a Lua call's arguments, and starts a request.
trait Start<T>: Fn(&Arc<Runtime>, &Args) -> Result<Request<T>> + 'static {}
impl<T, F: Fn(&Arc<Runtime>, &Args) -> Result<Request<T>> + 'static> Start<T> for F {}

/// What a request's thread does with the arguments `A`.
trait Handler<A, T>: Fn(&Worker, A) -> Result<T> + Copy + Send + 'static {}
impl<A, T, F: Fn(&Worker, A) -> Result<T> + Copy + Send + 'static> Handler<A, T> for F {}

/// A result that a request's thread can hand to Lua.
trait Answer: IntoLua + Send + 'static {}
impl<T: IntoLua + Send + 'static> Answer for T {}

impl Store<'_> {
    /// Adds a function that returns a request, even if its arguments are bad. `convert` prepares the answer for Lua.
    fn converted<T, L>(&self, name: &str, convert: fn(T) -> L, start: impl Start<T>) -> mlua::Result<()>
    where
        T: Send + 'static,
        L: IntoLua + 'static,
    {
        self.add(name, move |runtime, args| {
            let request = guarded(|| start(runtime, args)).unwrap_or_else(|error| runtime.spawn(|_| Err(error)));
            Ok(Pending::new(request, convert))
        })
    }

    /// Adds a request whose answer needs no conversion.
    fn request<T: Answer>(&self, name: &str, start: impl Start<T>) -> mlua::Result<()> {
        self.converted(name, |answer| answer, start)
    }

    /// Adds a request that has no result, and is answered with `true`.
    fn done(&self, name: &str, start: impl Start<()>) -> mlua::Result<()> {
        self.converted(name, |()| true, start)
    }

    /// Adds a request that runs through [`Runtime::spawn`].
    fn spawn<A: FromArgs, T: Answer>(&self, name: &str, work: impl Handler<A, T>) -> mlua::Result<()> {
        self.request(name, move |runtime, args| {
            A::read(args).map(|values| runtime.spawn(move |history| work(history, values)))
        })
    }

    /// Adds a request that runs through [`Runtime::after_all`].
    fn after_all<A: FromArgs, T: Answer>(&self, name: &str, work: impl Handler<A, T>) -> mlua::Result<()> {
        self.request(name, move |runtime, args| {
            A::read(args).map(|values| runtime.after_all(move |history| work(history, values)))
        })
    }

    /// Adds a request that runs through [`Runtime::after_chat`], for the chat that its first argument names.
    fn after_chat<A: FromArgs, T: Answer>(&self, name: &str, work: impl Handler<A, T>) -> mlua::Result<()> {
        self.request(name, move |runtime, args| {
            let values = A::read(args)?;
            Ok(runtime.after_chat(args.target(0)?.id, move |history| work(history, values)))
        })
    }
}
