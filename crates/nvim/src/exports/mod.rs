//! Everything that Lua can call. A failure comes back as `nil, message`.

mod chats;
mod llm;
mod reading;
mod transfer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cch_core::Result;
use cch_core::store::Shelf;
use mlua::{AnyUserData, IntoLua, IntoLuaMulti, Lua, Table, Variadic};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::events::Ticket;
use crate::guarded;
use crate::saver::Job;
use crate::service::Service;
use crate::snapshot::{Snapshot, Tape};
use crate::stack::{Stack, Vim};
use crate::to_lua::{Nulls, push_json, push_value};

/// How long quitting waits for the index, after the chats themselves are safe.
const INDEX_PATIENCE: Duration = Duration::from_secs(2);

/// The table that loading the library returns.
pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let module = Exports { lua, vim: Vim::new(lua)?, table: lua.create_table()?, context: () };
    module.table.set("version", env!("CARGO_PKG_VERSION"))?;
    module.plain("new_id", |(), _| Ok(cch_core::id::generate()))?;
    module.plain("project_root", |(), call| Ok(cch_core::project::root(&call.arg::<PathBuf>(0)?)))?;
    // No input is known to cause one, so this is how a build shows that it survives a panic.
    module.plain("panic", |(), _| -> Result<()> { panic!("a panic was asked for") })?;
    module.raw("open", |(), call| {
        let context = Service::open(call.arg(0)?)?;
        let store =
            Exports { lua: call.lua, vim: call.vim.clone(), table: call.lua.create_table().map_err(refused)?, context };
        [lifecycle, chats::export, reading::export, llm::export, transfer::export]
            .iter()
            .try_for_each(|export| export(&store))
            .map_err(refused)?;
        Ok(mlua::Value::Table(store.table))
    })?;
    Ok(module.table)
}

type StoreExports<'a> = Exports<'a, Arc<Service>>;

fn lifecycle(store: &StoreExports) -> mlua::Result<()> {
    store.plain("events", |service, _| Ok(service.events.take()))?;
    store.plain("settle", |service, _| service.settled().map(|_| true))?;
    store.plain("file_changed", |service, call| {
        let (shelf, file): (Shelf, Option<String>) = (call.arg(0)?, call.arg(1)?);
        match &file {
            Some(file) => shelf.name_of(file).into_iter().for_each(|id| service.touched(id)),
            None => service.indexer.want(|wanted| wanted.everything = true),
        }
        Ok(true)
    })?;
    store.plain("start_flush", |service, _| {
        service.start_flush();
        Ok(true)
    })?;
    store.plain("await_index", |service, call| Ok(service.indexer.settle(Duration::from_millis(call.arg(0)?))))?;
    store.plain("reindex", |service, call| {
        service.indexer.want(|wanted| (wanted.rebuild, wanted.everything, wanted.index_files) = (true, true, true));
        service.spawn(call.arg(0)?, |service| Ok(service.indexer.settle(Duration::from_secs(86_400)))).map(|()| true)
    })?;
    store.plain("shut_down", |service, call| {
        service.events.stop_waking();
        service.saver.push(Job::Retry);
        service.saver.push(Job::Stash(call.arg(0)?, call.arg::<Ticket>(1)?));
        service.settled()?;
        service.indexer.stop(INDEX_PATIENCE);
        Ok(true)
    })
}

/// A table of functions that share a context.
struct Exports<'a, C> {
    lua: &'a Lua,
    vim: Vim,
    table: Table,
    context: C,
}

impl<C: Clone + 'static> Exports<'_, C> {
    /// Adds a function whose result is of our own making.
    fn plain<T: Serialize>(&self, name: &str, function: impl Fn(&C, &Call) -> Result<T> + 'static) -> mlua::Result<()> {
        self.raw(name, move |context, call| {
            let result = json!(function(context, call)?);
            call.make(|stack| push_value(stack, &result, Nulls::Absent))
        })
    }

    /// Adds a function that makes its own Lua value.
    fn raw(&self, name: &str, function: impl Fn(&C, &Call) -> Result<mlua::Value> + 'static) -> mlua::Result<()> {
        let (context, vim) = (self.context.clone(), self.vim.clone());
        let function = self.lua.create_function(move |lua, args: Variadic<mlua::Value>| {
            match guarded(|| function(&context, &Call { lua, vim: &vim, args: &args })) {
                Ok(value) => value.into_lua_multi(lua),
                Err(error) => (mlua::Nil, error.to_string()).into_lua_multi(lua),
            }
        })?;
        self.table.set(name, function)
    }
}

/// One call from Lua.
struct Call<'a> {
    lua: &'a Lua,
    vim: &'a Vim,
    args: &'a [mlua::Value],
}

impl Call<'_> {
    fn tape(&self, index: usize, record: fn(&Stack) -> Result<Tape>) -> Result<Tape> {
        let mut tape = Ok(Tape::default());
        let value = self.args.get(index).unwrap_or(&mlua::Nil);
        self.vim.on_stack(self.lua, value, |stack| tape = record(stack)).map_err(refused)?;
        tape
    }

    /// The argument at `index`, from 0.
    fn arg<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        self.tape(index, Tape::record)?.parse()
    }

    /// A chat, to be decoded off the editor's thread; or one that was copied earlier.
    fn snapshot(&self, index: usize) -> Result<Arc<Snapshot>> {
        self.handle(index).or_else(|_| self.tape(index, Tape::record_chat).map(Snapshot::new))
    }

    /// An argument that [`Call::userdata`] made.
    fn handle<T: 'static>(&self, index: usize) -> Result<Arc<T>> {
        let userdata = self.args.get(index).and_then(mlua::Value::as_userdata).map(AnyUserData::borrow::<Arc<T>>);
        Ok(Arc::clone(&*userdata.unwrap_or(Err(mlua::Error::UserDataTypeMismatch)).map_err(refused)?))
    }

    fn userdata<T: 'static>(&self, value: Arc<T>) -> Result<mlua::Value> {
        self.lua.create_any_userdata(value).and_then(|userdata| userdata.into_lua(self.lua)).map_err(refused)
    }

    /// Users' own data, with every null and empty object as it was.
    fn exact(&self, value: &serde_json::Value) -> Result<mlua::Value> {
        self.make(|stack| push_value(stack, value, Nulls::Kept))
    }

    /// The table in JSON text; see [`push_json`].
    fn parsed(&self, text: &str) -> Option<Table> {
        let mut is_whole = false;
        let made = self.make(|stack| is_whole = push_json(stack, text)).ok()?;
        made.as_table().filter(|_| is_whole).cloned()
    }

    /// The value that `push` pushes.
    fn make(&self, push: impl FnOnce(&Stack)) -> Result<mlua::Value> {
        self.vim.on_stack(self.lua, &mlua::Nil, push).map_err(refused)
    }
}

fn refused(error: mlua::Error) -> cch_core::Error {
    cch_core::Error::Refused(error.to_string())
}
