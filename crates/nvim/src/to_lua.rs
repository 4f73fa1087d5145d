//! Rust values as Lua values.

use std::collections::BTreeMap;
use std::time::Duration;

use cch_core::chat::Entry;
use cch_core::runtime::Request;
use cch_core::sources::Agent;
use mlua::{Function, IntoLua, IntoLuaMulti, Lua, LuaSerdeExt, MultiValue, SerializeOptions, Table, UserData, Value};
use serde::Serialize;
use serde_json::value::RawValue;

/// A value of our own making, in which a null is an absent field.
pub struct Plain<T>(pub T);

impl<T: Serialize> IntoLua for Plain<T> {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let options = SerializeOptions::new().set_array_metatable(false);
        lua.to_value_with(&self.0, options.serialize_none_to_null(false).serialize_unit_to_null(false))
    }
}

/// JSON text of the user's own data. Neovim's decoder spells its nulls and empty objects as the host expects them.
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

/// A revision and its entries: `CCH.Listing` in `store/entries.lua`. Neovim decodes a list for each field many times
/// sooner than mlua can make tables, and the text is written on the request's thread.
pub fn listing(revision: Option<i64>, entries: &[Entry]) -> Exact {
    let mut columns = BTreeMap::new();
    macro_rules! columns {
        ($($field:ident => $value:expr),*) => {
            // A field that is missing from the list is an error here.
            let Entry { $($field: _),* } = Entry::default();
            $(columns.insert(stringify!($field), column(entries.iter().map(|Entry { $field, .. }| $value)));)*
        };
    }
    columns!(
        save_id => Some(save_id), title => Some(title), updated_at => Some(updated_at), model => Some(model),
        adapter => Some(adapter), message_count => Some(message_count), token_estimate => Some(token_estimate),
        cwd => cwd.as_ref(), project_root => project_root.as_ref(), pinned => pinned.then_some(true),
        repository => repository.as_ref(), branch => branch.as_ref(), parent => parent.as_ref(),
        meta => meta.as_ref()
    );
    columns.insert("agent", column(entries.iter().map(|entry| Agent::of_chat(&entry.save_id))));
    Exact(format!(r#"{{"revision":{},"columns":{}}}"#, Exact::of(&revision).0, Exact::of(&columns).0))
}

/// A list that ends with its last value, so that a field which no chat has costs nothing.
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
pub struct Pending(Box<dyn Answer>);

trait Answer {
    fn ticket(&self) -> u64;
    fn wait(&self, patience: Duration) -> bool;
    fn take(&self, lua: &Lua) -> mlua::Result<MultiValue>;
}

impl<T, L: IntoLua> Answer for (Request<T>, fn(T) -> L) {
    fn ticket(&self) -> u64 {
        self.0.ticket
    }

    fn wait(&self, patience: Duration) -> bool {
        self.0.wait(patience)
    }

    fn take(&self, lua: &Lua) -> mlua::Result<MultiValue> {
        self.0.take().map_or(Ok(MultiValue::new()), |result| outcome(lua, result.map(self.1)))
    }
}

impl Pending {
    pub fn new<T: 'static, L: IntoLua + 'static>(request: Request<T>, shape: fn(T) -> L) -> Self {
        Self(Box::new((request, shape)))
    }
}

impl UserData for Pending {
    fn add_methods<M: mlua::UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("ticket", |_, this, ()| Ok(this.0.ticket()));
        methods.add_method("wait", |_, this, milliseconds| Ok(this.0.wait(Duration::from_millis(milliseconds))));
        methods.add_method("take", |lua, this, ()| this.0.take(lua));
    }
}
