//! Splits the text of a chat's file into fields and messages in one pass, and leaves their values as JSON text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub type RawFields<'a> = BTreeMap<String, &'a RawValue>;

pub fn decoded(raw: RawFields) -> serde_json::Result<Map<String, Value>> {
    raw.into_iter().map(|(name, value)| Ok((name, serde_json::from_str(value.get())?))).collect()
}

pub struct RawChat<'a> {
    pub fields: RawFields<'a>,
    /// None if the file has no list of them.
    pub messages: Option<Vec<Option<Part<'a>>>>,
}

/// Any JSON value, so that the caller can say what is wrong with one of the wrong kind.
pub enum Part<'a> {
    Object(RawFields<'a>),
    List(Vec<Option<Part<'a>>>),
    Other,
}

struct ChatVisitor;

impl<'a> Visitor<'a> for ChatVisitor {
    type Value = RawChat<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut chat = RawChat { fields: RawFields::new(), messages: None };
        while let Some(name) = map.next_key::<Cow<str>>()? {
            if name != "messages" {
                chat.fields.insert(name.into(), map.next_value()?);
                continue;
            }
            chat.messages = match map.next_value()? {
                Some(Part::List(messages)) => Some(messages),
                // Lua cannot tell an empty list from an empty object.
                Some(Part::Object(fields)) if fields.is_empty() => Some(Vec::new()),
                _ => None,
            };
        }
        Ok(chat)
    }
}

impl<'a> Deserialize<'a> for RawChat<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ChatVisitor)
    }
}

struct PartVisitor;

macro_rules! others {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E>(self, _: $kind) -> Result<Self::Value, E> {
            Ok(Part::Other)
        })*
    };
}

impl<'a> Visitor<'a> for PartVisitor {
    type Value = Part<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_map<A: MapAccess<'a>>(self, map: A) -> Result<Self::Value, A::Error> {
        RawFields::deserialize(MapAccessDeserializer::new(map)).map(Part::Object)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Part::List)
    }

    others!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);
}

impl<'a> Deserialize<'a> for Part<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PartVisitor)
    }
}
