//! Functions for the reader.

use std::sync::Arc;

use cch_core::code::project::Project;
use cch_core::query::reader::{Focus, Reading};
use cch_core::render::reader::Splice;
use mlua::{IntoLua, Lua, Table, UserData, UserDataRef, Value};
use serde::Serialize;

use super::{Args, Store};
use crate::to_lua::{Exact, Plain};

/// `CCH.Reading` in `native.lua`.
struct Handle(Arc<Reading>);

impl UserData for Handle {
    fn add_methods<M: mlua::UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("marks", |lua, this, line| Plain(this.0.layout.marks(line)).into_lua(lua));
        methods.add_method("folds", |_, this, ()| Ok(Exact::of(&this.0.layout.folds())));
        methods.add_method("prompt_from", |_, this, (line, steps)| Ok(this.0.layout.prompt_from(line, steps)));
        methods.add_method("turn_end", |_, this, line| Ok(this.0.layout.turn_end(line)));
    }
}

#[derive(Serialize)]
struct Drawing<'a> {
    title: String,
    splices: Vec<Splice<'a>>,
    cursor: Vec<usize>,
}

/// `CCH.ReaderUpdate` in `native.lua`: a [`Drawing`] as JSON, which the request's thread writes, and its reading.
struct Update(Exact, Handle);

impl IntoLua for Update {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let update: Table = lua.convert(self.0)?;
        update.set("reading", self.1)?;
        Ok(Value::Table(update))
    }
}

impl Args<'_> {
    /// An empty reading if the argument is nil.
    fn reading(&self, index: usize) -> cch_core::Result<Arc<Reading>> {
        Ok(self.raw::<Option<UserDataRef<Handle>>>(index)?.map(|it| Arc::clone(&it.0)).unwrap_or_default())
    }
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.request("read", |runtime, args| {
        let (id, drawn, focus) = (args.text(0)?, args.reading(1)?, args.arg::<Option<Focus>>(2)?);
        Ok(runtime.after_chat(id.clone(), move |history| {
            let reading = history.finder().reading(&id, &drawn)?;
            let splices =
                if Arc::ptr_eq(&reading, &drawn) { Vec::new() } else { reading.layout.splices(&drawn.layout) };
            let cursor = focus.and_then(|focus| reading.cursor(&focus)).map(Vec::from).unwrap_or_default();
            let drawing = Exact::of(&Drawing { title: reading.title(), splices, cursor });
            Ok(Update(drawing, Handle(reading)))
        }))
    })?;
    store.converted("file_at", Plain, |runtime, args| {
        let (reading, line, byte, here) = (args.reading(0)?, args.arg(1)?, args.arg(2)?, args.arg::<Project>(3)?);
        Ok(runtime.spawn(move |_| reading.file_at(line, byte, &here)))
    })
}
