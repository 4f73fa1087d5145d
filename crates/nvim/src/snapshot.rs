//! Copies a Lua value out of the editor. The copy is the one cost that must fall on the editor's thread, so it
//! is a flat tape; making JSON values of it is left to whichever thread first needs them.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cch_core::chat::Chat;
use cch_core::store::files::{MAX_BYTES, MAX_DEPTH};
use cch_core::{Error, Result};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::to_lua::Vim;

enum Cell {
    Null,
    Boolean(bool),
    Number(f64),
    Text(Range<usize>),
    /// Followed by keys and values in turn, and then `End`.
    Table {
        is_dictionary: bool,
    },
    End,
}

/// A Lua value, less its functions, userdata and cycles.
#[derive(Default)]
pub struct Tape {
    cells: Vec<Cell>,
    bytes: Vec<u8>,
}

impl Tape {
    /// Copies `value`, unless it is past the store's limits.
    pub fn record(vim: &Vim, value: &mlua::Value) -> Result<Self> {
        let mut tape = Self::default();
        match tape.push(vim, value, &mut Vec::new()) {
            Ok(_) => Ok(tape),
            Err(mlua::Error::RuntimeError(cause)) => Err(Error::Refused(cause)),
            Err(error) => Err(Error::Refused(error.to_string())),
        }
    }

    /// Says whether the value is one that JSON can hold.
    fn push(&mut self, vim: &Vim, value: &mlua::Value, ancestors: &mut Vec<*const c_void>) -> mlua::Result<bool> {
        let cell = match value {
            mlua::Value::Boolean(flag) => Cell::Boolean(*flag),
            mlua::Value::Integer(number) => Cell::Number(*number as f64),
            mlua::Value::Number(number) => Cell::Number(*number),
            mlua::Value::String(text) => {
                let (start, text) = (self.bytes.len(), text.as_bytes());
                self.check_room(text.len())?;
                self.bytes.extend_from_slice(&text);
                Cell::Text(start..self.bytes.len())
            }
            mlua::Value::Table(table) if !ancestors.contains(&table.to_pointer()) => {
                self.push_table(vim, table, ancestors)?;
                Cell::End
            }
            mlua::Value::UserData(_) if value.to_pointer() == vim.nil.to_pointer() => Cell::Null,
            _ => return Ok(false),
        };
        self.cells.push(cell);
        Ok(true)
    }

    fn push_table(&mut self, vim: &Vim, table: &mlua::Table, ancestors: &mut Vec<*const c_void>) -> mlua::Result<()> {
        self.check_room(0)?;
        ancestors.push(table.to_pointer());
        if ancestors.len() >= MAX_DEPTH {
            return Err(mlua::Error::runtime(format!("it is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        let start = self.cells.len();
        self.cells.push(Cell::Table { is_dictionary: false });
        table.for_each(|key: mlua::Value, value: mlua::Value| {
            let before = self.cells.len();
            let is_key = key.is_string() || key.is_integer() || key.is_number();
            if !(is_key && self.push(vim, &key, ancestors)? && self.push(vim, &value, ancestors)?) {
                self.cells.truncate(before);
                // What held only functions must not come back as a list.
                self.cells[start] = Cell::Table { is_dictionary: key.is_string() };
            }
            Ok(())
        })?;
        if self.cells.len() == start + 1 && table.metatable().is_some_and(|meta| meta == vim.empty_dict) {
            self.cells[start] = Cell::Table { is_dictionary: true };
        }
        ancestors.pop();
        Ok(())
    }

    fn check_room(&self, more: usize) -> mlua::Result<()> {
        if self.bytes.len() + more + self.cells.len() * size_of::<Cell>() / 2 > MAX_BYTES {
            return Err(mlua::Error::runtime("it is larger than the limit of 256 MB"));
        }
        Ok(())
    }

    /// The value. Bytes that are not UTF-8 become U+FFFD.
    pub fn to_value(&self) -> Value {
        self.next_value(&mut self.cells.iter()).unwrap_or_default()
    }

    /// The value as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_value(self.to_value()).map_err(|error| Error::Refused(format!("bad argument: {error}")))
    }

    /// None at the end of a table.
    fn next_value(&self, cells: &mut std::slice::Iter<Cell>) -> Option<Value> {
        Some(match cells.next()? {
            Cell::End => return None,
            Cell::Null => Value::Null,
            Cell::Boolean(flag) => (*flag).into(),
            Cell::Number(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => (*number as i64).into(),
            Cell::Number(number) => (*number).into(),
            Cell::Text(bytes) => String::from_utf8_lossy(&self.bytes[bytes.clone()]).into(),
            Cell::Table { is_dictionary } => {
                let pairs = std::iter::from_fn(|| Some((self.next_value(cells)?, self.next_value(cells)?)));
                table_value(pairs.collect(), *is_dictionary)
            }
        })
    }
}

/// A list if the keys count up from 1 with few gaps; else an object.
fn table_value(pairs: Vec<(Value, Value)>, is_dictionary: bool) -> Value {
    let index = |key: &Value| {
        key.as_u64().map(|index| index as usize).filter(|index| (1..=2 * pairs.len() + 8).contains(index))
    };
    let length = pairs.iter().try_fold(0, |length, (key, _)| Some(index(key)?.max(length)));
    match length.filter(|_| !is_dictionary) {
        Some(length) => {
            let mut list = vec![Value::Null; length];
            pairs.into_iter().for_each(|(key, value)| list[key.as_u64().unwrap_or(1) as usize - 1] = value);
            list.into()
        }
        None => {
            let name = |key| if let Value::String(name) = key { name } else { key.to_string() };
            pairs.into_iter().map(|(key, value)| (name(key), value)).collect::<Map<_, _>>().into()
        }
    }
}

/// A chat buffer at one moment.
pub struct Snapshot {
    tape: Mutex<Tape>,
    chat: OnceLock<std::result::Result<Arc<Chat>, String>>,
}

impl Snapshot {
    /// Wraps the tape of a chat.
    pub fn new(tape: Tape) -> Arc<Self> {
        Arc::new(Self { tape: Mutex::new(tape), chat: OnceLock::new() })
    }

    /// The chat, decoded once.
    pub fn chat(&self) -> Result<Arc<Chat>> {
        let decode = || Chat::from_snapshot(std::mem::take(&mut *self.tape.lock()).to_value()).map(Arc::new);
        self.chat.get_or_init(decode).clone().map_err(Error::Refused)
    }
}
