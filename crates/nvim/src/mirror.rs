//! Rust's copy of a chat, as Lua holds it: `CCH.Mirror` in `native.lua`. Lua tells it only what has changed.

use std::sync::Arc;

use cch_core::chat::{ANNOTATION, Chat, Message};
use cch_core::render::{buffer, restore};
use cch_core::{Error, Result, guarded};
use mlua::{IntoLua, Lua, LuaSerdeExt, Table, UserData, UserDataMethods, Value};
use serde_json::json;

use crate::from_lua::Reader;
use crate::refused;
use crate::to_lua::{Exact, outcome};

/// Messages go to Lua in batches of about this many bytes, so that a long chat is never copied whole as JSON text.
const BATCH_BYTES: usize = 200_000;

#[derive(Default)]
pub struct Mirror(pub Arc<Chat>);

impl Mirror {
    /// Each of `parts` is either a new `message` with its `annotation`, or a range of this mirror's messages to keep,
    /// from `first` to `last` (counted from 1).
    fn updated(&self, lua: &Lua, fields: &Value, parts: &Table) -> Result<Self> {
        let (mut reader, mut list) = (Reader::new(lua)?, Vec::new());
        for part in parts.sequence_values::<Table>() {
            let part = part.map_err(refused)?;
            if let (Ok(first), Ok(last)) = (part.raw_get::<usize>("first"), part.raw_get::<usize>("last")) {
                list.extend_from_slice(&self.0.messages[first - 1..last]);
            } else {
                let mut read = |name| reader.read(&part.raw_get(name).map_err(refused)?);
                let mut message = read("message")?;
                if let Some((fields, annotation)) =
                    message.as_mut().and_then(|it| it.as_object_mut()).zip(read("annotation")?)
                {
                    fields.insert(ANNOTATION.into(), annotation);
                }
                let message = message.and_then(Message::from_value);
                list.push(message.ok_or_else(|| refused(format!("message {} is not an object", list.len() + 1)))?);
            }
        }
        let Some(serde_json::Value::Object(fields)) = reader.read(fields)? else {
            return Err(refused("it is not a chat"));
        };
        Ok(Self(Arc::new(Chat::new(fields, list).map_err(Error::Refused)?.without_credentials())))
    }

    fn messages(&self, lua: &Lua) -> mlua::Result<Vec<Value>> {
        let (mut batches, mut text) = (Vec::new(), String::new());
        for (number, message) in (1..).zip(&self.0.messages) {
            text.extend([if text.is_empty() { "[" } else { "," }, message.json()]);
            if text.len() > BATCH_BYTES || number == self.0.messages.len() {
                batches.push(Exact(std::mem::take(&mut text) + "]").into_lua(lua)?);
            }
        }
        Ok(batches)
    }
}

impl UserData for Mirror {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("update", |lua, this, (fields, parts): (Value, Table)| {
            outcome(lua, guarded(|| this.updated(lua, &fields, &parts)).map(|updated| *this = updated).map(|()| true))
        });
        methods.add_method("copy", |_, this, ()| Ok(Self(Arc::clone(&this.0))));
        methods.add_method_mut("release", |_, this, ()| Ok(std::mem::take(&mut this.0).size()));
        methods.add_method("fields", |_, this, ()| Ok(Exact::of(this.0.fields())));
        methods.add_method("messages", |lua, this, ()| this.messages(lua));
        methods.add_method("page", |lua, this, (end, style): (Value, Value)| {
            let (end, style) = (lua.from_value(end)?, lua.from_value(style)?);
            outcome(lua, guarded(|| Ok(Exact::of(&buffer::page(&this.0, end, style)))))
        });
    }
}

/// A stored chat, ready to be opened: `CCH.RestorePlan` in `native.lua`.
pub struct Plan(Mirror, serde_json::Value);

impl Plan {
    pub fn new(stored: Chat, has_summary: bool) -> Self {
        let plan = restore::Plan::new(stored);
        let details = json!(plan);
        Self(Mirror(Arc::new(plan.chat)), details).with("has_summary", has_summary)
    }

    pub fn with(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        self.1[name] = value.into();
        self
    }
}

impl IntoLua for Plan {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let plan: Table = lua.unpack(Exact::of(&self.1).into_lua(lua)?)?;
        plan.set("mirror", self.0).map(|()| Value::Table(plan))
    }
}
