//! Rust values as Lua values.

use std::convert::Infallible;
use std::fmt;

use cch_core::chat::entry::Entry;
use cch_core::json;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::stack::{Slot, Stack};

/// A message has about this many fields, and a table that has to grow is made twice.
const USUAL_FIELDS: usize = 4;

/// What a null becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// `vim.NIL`: in users' own data it is a value.
    Kept,
    /// `nil`: in ours it is an absent field.
    Absent,
    /// An error: in a chat file it may be either, and only `Chat` knows which.
    Refused,
}

/// Pushes a JSON value.
pub fn push_value(stack: &Stack, value: &Value, nulls: Nulls) {
    Pusher { stack, nulls }.deserialize(value).expect("a tree is valid JSON");
}

/// Pushes the value in JSON text, in half the time that it takes by way of a tree. Says whether it could.
pub fn push_json(stack: &Stack, text: &str) -> bool {
    let pusher = Pusher { stack, nulls: Nulls::Refused };
    json::check(text.as_bytes()).is_ok()
        && pusher.deserialize(&mut serde_json::Deserializer::from_str(&json::mended(text))).is_ok()
}

/// Pushes whatever it is given to deserialize.
#[derive(Clone, Copy)]
struct Pusher<'a> {
    stack: &'a Stack,
    nulls: Nulls,
}

impl Pusher<'_> {
    fn push<E>(self, slot: Slot) -> Result<(), E> {
        self.stack.push(slot);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Pusher<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Pusher<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        match self.nulls {
            Nulls::Kept => self.push(Slot::Null),
            Nulls::Absent => self.push(Slot::Other),
            Nulls::Refused => Err(E::custom("a null")),
        }
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.push(Slot::Boolean(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.push(Slot::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.push(Slot::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.push(Slot::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.push(Slot::Text(text.as_bytes()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.stack.push_list(items.size_hint().unwrap_or(0), || Ok(items.next_element_seed(self)?.is_some()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let capacity = fields.size_hint().unwrap_or(USUAL_FIELDS);
        self.stack.push_object(capacity, || Ok(fields.next_entry_seed(self, self)?.is_some()))
    }
}

/// Pushes one flat list of every field of every entry, in the order that `entries.lua` reads.
pub fn push_entries(stack: &Stack, entries: &[Entry]) {
    const FIELDS: usize = 12;
    let push_field = |at: usize| {
        let entry = &entries[at / FIELDS];
        let text = |text: Option<&String>| stack.push(text.map_or(Slot::Other, |text| Slot::Text(text.as_bytes())));
        let number = |number: i64| stack.push(Slot::Number(number as f64));
        match at % FIELDS {
            0 => text(Some(&entry.save_id)),
            1 => text(Some(&entry.title)),
            2 => number(entry.updated_at),
            3 => text(Some(&entry.model)),
            4 => text(Some(&entry.adapter)),
            5 => number(entry.message_count),
            6 => number(entry.token_estimate),
            7 => text(entry.cwd.as_ref()),
            8 => text(entry.project_root.as_ref()),
            9 => stack.push(if entry.pinned { Slot::Boolean(true) } else { Slot::Other }),
            10 => text(entry.parent.as_ref()),
            _ => {
                entry.meta.as_ref().map_or_else(|| stack.push(Slot::Other), |meta| push_value(stack, meta, Nulls::Kept))
            }
        }
    };
    let mut fields = 0..entries.len() * FIELDS;
    let Ok(()) = stack.push_list::<Infallible>(fields.len(), || Ok(fields.next().map(push_field).is_some()));
}
