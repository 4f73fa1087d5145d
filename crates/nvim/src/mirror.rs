//! Rust's copy of a chat, as Lua holds it: `CCH.Mirror` in `native.lua`. An update copies only what has changed.

use std::collections::HashMap;
use std::sync::Arc;

use cch_core::chat::{ANNOTATION, Chat, Message};
use cch_core::render::{buffer, restore};
use cch_core::{Error, Result, guarded};
use mlua::{FromLua, Function, IntoLua, Lua, LuaSerdeExt, Table, UserData, UserDataMethods, Value};
use serde_json::json;

use crate::from_lua::Reader;
use crate::message_hash::{self, Hash};
use crate::refused;
use crate::to_lua::{Exact, outcome};

/// Messages go to Lua in batches of about this many bytes, so that a long chat is never copied whole as JSON text.
const BATCH_BYTES: usize = 200_000;

/// A chat, and the hash that each of its messages had in Lua, as far as that is known.
#[derive(Default)]
pub struct Mirror(pub Arc<Chat>, pub Vec<Hash>);

/// What Lua keeps of the messages apart from them: `host/annotations.lua`.
struct Annotations {
    by_message: Table,
    /// Brings a changed message's annotation up to date, and returns it.
    checked: Function,
}

impl FromLua for Annotations {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let module = Table::from_lua(value, lua)?;
        Ok(Self { by_message: module.get("of")?, checked: module.get("checked")? })
    }
}

impl Mirror {
    pub fn new(chat: Arc<Chat>) -> Self {
        Self(chat, Vec::new())
    }

    /// `count` is the highest index in `messages`, which may have gaps.
    fn updated(&self, lua: &Lua, fields: &Value, messages: &Table, count: usize, notes: &Annotations) -> Result<Self> {
        let hash = |numbers| message_hash::of(lua, messages, &notes.by_message, numbers).map_err(refused);
        let (mut hashes, mut reader) = (hash(1..=count)?, Reader::new(lua)?);
        let kept = hashes.iter().zip(&self.1).take_while(|(new, old)| new.is_some() && new == old).count();
        let earlier = self.1.iter().zip(&self.0.messages).skip(kept);
        let earlier: HashMap<_, _> = earlier.filter_map(|(hash, message)| Some(((*hash)?, message))).collect();
        let mut list = Vec::with_capacity(count);
        list.extend_from_slice(&self.0.messages[..kept]);
        for number in kept + 1..=count {
            if let Some(&same) = hashes[number - 1].and_then(|hash| earlier.get(&hash)) {
                hashes[list.len()] = hashes[number - 1];
                list.push(same.clone());
                continue;
            }
            let message: Value = messages.raw_get(number).map_err(refused)?;
            let mut fields = match reader.read(&message)? {
                Some(serde_json::Value::Object(fields)) => fields,
                Some(serde_json::Value::Null) => continue,
                None if message.is_nil() => continue,
                _ => return Err(refused(format!("message {} is not an object", list.len() + 1))),
            };
            let annotation = reader.read(&notes.checked.call(message).map_err(refused)?)?;
            fields.extend(annotation.map(|annotation| (ANNOTATION.into(), annotation)));
            hashes[list.len()] = hash(number..=number)?[0];
            list.push(Message::new(fields));
        }
        hashes.truncate(list.len());
        let Some(serde_json::Value::Object(fields)) = reader.read(fields)? else {
            return Err(refused("it is not a chat"));
        };
        Ok(Self(Arc::new(Chat::new(fields, list).map_err(Error::Refused)?.without_credentials()), hashes))
    }

    /// The next messages that Lua has not adopted; none once it has them all.
    fn next_batch(&self) -> Option<Exact> {
        let mut text = String::new();
        for message in self.0.messages.get(self.1.len()..)? {
            text.extend([if text.is_empty() { "[" } else { "," }, message.json()]);
            if text.len() > BATCH_BYTES {
                break;
            }
        }
        (!text.is_empty()).then(|| Exact(text + "]"))
    }
}

impl UserData for Mirror {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("update", |lua, this, (fields, messages, count, notes): (_, _, _, Annotations)| {
            let updated = guarded(|| this.updated(lua, &fields, &messages, count, &notes));
            outcome(lua, updated.map(|updated| *this = updated).map(|()| true))
        });
        methods.add_method("next_batch", |_, this, ()| Ok(this.next_batch()));
        methods.add_method_mut("adopt", |lua, this, (batch, notes): (Table, Annotations)| {
            message_hash::of(lua, &batch, &notes.by_message, 1..=batch.raw_len()).map(|hashes| this.1.extend(hashes))
        });
        methods.add_method("copy", |_, this, ()| Ok(Self::new(Arc::clone(&this.0))));
        methods.add_method_mut("release", |_, this, ()| Ok(std::mem::take(this).0.size()));
        methods.add_method("fields", |_, this, ()| Ok(Exact::of(this.0.fields())));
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
        Self(Mirror::new(Arc::new(plan.chat)), details).with("has_summary", has_summary)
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
