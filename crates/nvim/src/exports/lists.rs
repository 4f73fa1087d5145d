//! Functions for the browser's lists that are not of stored files.

use cch_core::query::lists::preview::Preview;
use cch_core::query::lists::table::{self, ListItem};

use super::{Exports, Store};
use crate::to_lua::Plain;

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("matching_rows", |(), args| {
        Ok(Plain(table::matching(&args.arg::<Vec<ListItem>>(0)?, &args.text(1)?, args.arg(2)?, args.arg(3)?)))
    })?;
    module.add("preview", |(), args| Ok(Plain(Preview::of(&args.text(0)?, &args.text(1)?))))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.spawn("prompt_or_code", |history, (kind, id, name): (_, String, String)| {
        history.finder().prompt_or_code(kind, &id, &name).map(Plain)
    })?;
    store.after_all("family", |history, (id,): (String,)| history.finder().family(&id).map(Plain))
}
