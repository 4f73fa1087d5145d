//! Rust values as Lua values.

use std::time::Duration;

use cch_core::runtime::Request;
use mlua::{Function, IntoLua, IntoLuaMulti, Lua, LuaSerdeExt, MultiValue, SerializeOptions, Table, UserData, Value};
use serde::Serialize;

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
