//! Rust values as Lua values.

use std::collections::BTreeMap;
use std::time::Duration;

use cch_core::chat::Entry;
use cch_core::runtime::Request;
use cch_core::sources::Agent;
use mlua::{Function, IntoLua, IntoLuaMulti, Lua, LuaSerdeExt, MultiValue, SerializeOptions, Table, UserData, Value};
use serde::Serialize;
use serde_json::value::RawValue;

/// A value that is converted through serde. A null becomes `nil`.
pub struct Plain<T>(pub T);

impl<T: Serialize> IntoLua for Plain<T> {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let options = SerializeOptions::new().set_array_metatable(false);
        lua.to_value_with(&self.0, options.serialize_none_to_null(false).serialize_unit_to_null(false))
    }
}

/// JSON text of the user's own data. Neovim decodes it, so nulls and empty objects come out as the host expects.
pub struct Exact(pub String);

impl Exact {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).expect("every key is text"))
    }
}

impl IntoLua for Exact {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        lua.globals().get::<Table>("vim")?.get::<Table>("json")?.get::<Function>("decode")?.call(self.0)
    }
}

/// A revision and its entries: `CCH.Listing` in `store/entries.lua`. It is JSON with a list for each field.
/// Neovim decodes that many times faster than mlua can make tables, and the request's thread can write it.
pub fn listing(revision: Option<i64>, entries: &[Entry]) -> Exact {
    let mut columns = BTreeMap::new();
    macro_rules! columns {
        ($($field:ident => $value:expr),*) => {
            // Fails to compile if a field of `Entry` is missing from the list.
            let Entry { $($field: _),* } = Entry::default();
            $(columns.insert(stringify!($field), column(entries.iter().map(|Entry { $field, .. }| $value)));)*
        };
    }
    columns!(
        save_id => Some(save_id), title => Some(title), updated_at => Some(updated_at), model => Some(model),
        adapter => Some(adapter), message_count => Some(message_count), token_estimate => Some(token_estimate),
        cwd => cwd.as_ref(), project_root => project_root.as_ref(), pinned => pinned.then_some(true),
        repository => repository.as_ref(), branch => branch.as_ref(), parent => parent.as_ref(),
        meta => meta.as_ref(), headless => headless.then_some(true),
        repository_name => repository_name.as_ref(), unsent_fork => unsent_fork.then_some(true)
    );
    columns.insert("agent", column(entries.iter().map(|entry| Agent::of_chat(&entry.save_id))));
    Exact(format!(r#"{{"revision":{},"columns":{}}}"#, Exact::of(&revision).0, Exact::of(&columns).0))
}

/// A list without its trailing nulls, so that a field which no chat has costs nothing.
fn column<T: Serialize>(values: impl Iterator<Item = Option<T>>) -> Box<RawValue> {
    let mut values: Vec<_> = values.collect();
    values.truncate(values.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    serde_json::value::to_raw_value(&values).expect("every key is text")
}

/// The value, or `nil` and a message.
pub fn outcome(lua: &Lua, result: cch_core::Result<impl IntoLua>) -> mlua::Result<MultiValue> {
    result.map_err(|error| error.to_string()).into_lua_multi(lua)
}

/// A request as Lua holds it: `CCH.Request` in `native.lua`.
pub struct Pending {
    ticket: u64,
    wait: Box<dyn Fn(Duration) -> bool>,
    take: Box<TakeAnswer>,
}

type TakeAnswer = dyn Fn(&Lua) -> mlua::Result<MultiValue>;

impl Pending {
    pub fn new<T: 'static, L: IntoLua + 'static>(request: Request<T>, convert: fn(T) -> L) -> Self {
        let (ticket, waited_for) = (request.ticket, request.clone());
        let take =
            move |lua: &Lua| request.take().map_or(Ok(MultiValue::new()), |result| outcome(lua, result.map(convert)));
        Self { ticket, wait: Box::new(move |timeout| waited_for.wait(timeout)), take: Box::new(take) }
    }
}

impl UserData for Pending {
    fn add_methods<M: mlua::UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("ticket", |_, this, ()| Ok(this.ticket));
        methods.add_method("wait", |_, this, milliseconds| Ok((this.wait)(Duration::from_millis(milliseconds))));
        methods.add_method("take", |lua, this, ()| (this.take)(lua));
    }
}
