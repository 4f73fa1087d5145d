//! Rust values as Lua values.

use cch_core::chat::entry::Entry;
use serde_json::Value;

use crate::stack::{Slot, Stack};

/// What a null becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// `vim.NIL`: in users' own data it is a value.
    Kept,
    /// `nil`: in ours it is an absent field.
    Absent,
}

/// Pushes a JSON value.
pub fn push_value(stack: &Stack, value: &Value, nulls: Nulls) {
    match value {
        Value::Null => stack.push(if nulls == Nulls::Kept { Slot::Null } else { Slot::Other }),
        Value::Bool(flag) => stack.push(Slot::Boolean(*flag)),
        Value::Number(number) => stack.push(number.as_f64().map_or(Slot::Other, Slot::Number)),
        Value::String(text) => stack.push(Slot::Text(text.as_bytes())),
        Value::Array(items) => stack.push_list(items.iter(), |item| push_value(stack, item, nulls)),
        Value::Object(fields) => stack.push_object(fields.iter(), |field| push_value(stack, field, nulls)),
    }
}

/// Pushes one flat list of every field of every entry, in the order that `entries.lua` reads.
pub fn push_entries(stack: &Stack, entries: &[Entry]) {
    const FIELDS: usize = 12;
    stack.push_list(0..entries.len() * FIELDS, |at| {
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
    });
}
