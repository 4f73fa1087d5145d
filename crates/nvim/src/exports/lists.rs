//! Functions for the browser's lists other than of saved files.

use cch_core::query::lists::preview::Preview;
use cch_core::query::lists::table::{self, Item};

use super::{Exports, Store};
use crate::to_lua::Plain;

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("lay_out", |(), call| {
        Ok(Plain(table::matching(&call.arg::<Vec<Item>>(0)?, &call.text(1)?, call.arg(2)?, call.arg(3)?)))
    })?;
    module.add("preview", |(), call| Ok(Plain(Preview::of(&call.text(0)?, &call.text(1)?))))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.shaped("piece", Plain, |runtime, call| {
        let (pieces, id, name) = (call.arg(0)?, call.text(1)?, call.text(2)?);
        Ok(runtime.spawn(move |history| history.finder().piece(pieces, &id, &name)))
    })?;
    store.shaped("family", Plain, |runtime, call| {
        let id = call.text(0)?;
        Ok(runtime.after_all(move |history| history.finder().family(&id)))
    })
}
