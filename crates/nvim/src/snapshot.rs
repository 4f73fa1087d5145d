//! Copies a Lua value out of the editor. The copy is the one cost that must fall on the editor's thread, so it
//! is a flat tape; making JSON values of it is left to whichever thread first needs them.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cch_core::chat::Chat;
use cch_core::json::{MAX_BYTES, MAX_DEPTH, MAX_TABLES, MAX_VALUES, Refusal};
use cch_core::{Error, Result};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::stack::{Slot, Stack};

/// For a large chat, getting fresh memory from the system takes longer than the copy itself.
static SPARE: Mutex<Option<Tape>> = Mutex::new(None);
const SPARE_BYTES: usize = 16 << 20;

/// A failure is passed up from every cell, so it is not a whole [`Error`].
type Within<T> = std::result::Result<T, Refusal>;

enum Cell {
    Null,
    Boolean(bool),
    Number(f64),
    Text(Range<u32>),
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
    tables: usize,
}

impl Tape {
    /// Copies the value on top of the stack, unless it is past the store's limits.
    pub fn record(stack: &Stack) -> Result<Self> {
        Self::default().filled(stack)
    }

    /// Like [`Tape::record`], onto the memory of the chat before.
    pub fn record_chat(stack: &Stack) -> Result<Self> {
        let spare = SPARE.lock().take();
        spare.unwrap_or_default().filled(stack)
    }

    fn filled(mut self, stack: &Stack) -> Result<Self> {
        self.push(stack, 0, &mut Vec::new()).map_err(|limit| Error::Refused(limit.to_string()))?;
        Ok(self)
    }

    fn recycle(mut self) {
        if self.bytes.capacity() <= SPARE_BYTES {
            self.cells.clear();
            self.bytes.clear();
            self.tables = 0;
            *SPARE.lock() = Some(self);
        }
    }

    /// Says whether the value at `depth` is one that JSON can hold. Only the one on top may be a table.
    fn push(&mut self, stack: &Stack, depth: i32, ancestors: &mut Vec<*const c_void>) -> Within<bool> {
        let cell = stack.peek(depth, |slot| -> Within<_> {
            Ok(Some(match slot {
                Slot::Text(text) => {
                    let start = self.bytes.len();
                    self.check_room(text.len())?;
                    self.bytes.extend_from_slice(text);
                    Cell::Text(start as u32..self.bytes.len() as u32)
                }
                Slot::Number(number) => Cell::Number(number),
                Slot::Boolean(flag) if depth == 0 => Cell::Boolean(flag),
                Slot::Null if depth == 0 => Cell::Null,
                Slot::Table(table) if depth == 0 && !ancestors.contains(&table) => {
                    ancestors.push(table);
                    self.push_table(stack, ancestors)?;
                    ancestors.pop();
                    Cell::End
                }
                _ => return Ok(None),
            }))
        })?;
        Ok(cell.map(|cell| self.cells.push(cell)).is_some())
    }

    fn push_table(&mut self, stack: &Stack, ancestors: &mut Vec<*const c_void>) -> Within<()> {
        self.tables += 1;
        self.check_room(0)?;
        if ancestors.len() >= MAX_DEPTH {
            return Err(Refusal::Depth);
        }
        let start = self.cells.len();
        self.cells.push(Cell::Table { is_dictionary: false });
        stack.each_pair(|| {
            let before = self.cells.len();
            if !(self.push(stack, 1, ancestors)? && self.push(stack, 0, ancestors)?) {
                // What held only functions must not come back as a list.
                if matches!(self.cells.get(before), Some(Cell::Text(_))) {
                    self.cells[start] = Cell::Table { is_dictionary: true };
                }
                self.cells.truncate(before);
            }
            self.check_room(0)
        })?;
        if self.cells.len() == start + 1 && stack.is_dictionary() {
            self.cells[start] = Cell::Table { is_dictionary: true };
        }
        Ok(())
    }

    fn check_room(&self, more: usize) -> Within<()> {
        if self.bytes.len() + more + self.cells.len() * size_of::<Cell>() / 2 > MAX_BYTES {
            return Err(Refusal::Size);
        }
        if self.tables > MAX_TABLES {
            return Err(Refusal::Tables);
        }
        // A value takes two cells with its key, and a table one more for its end.
        if self.cells.len() > 2 * MAX_VALUES + self.tables {
            return Err(Refusal::Values);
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
            Cell::Text(bytes) => String::from_utf8_lossy(&self.bytes[bytes.start as usize..bytes.end as usize]).into(),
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
        let decode = || {
            let tape = std::mem::take(&mut *self.tape.lock());
            let value = tape.to_value();
            tape.recycle();
            Chat::from_snapshot(value).map(Arc::new)
        };
        self.chat.get_or_init(decode).clone().map_err(Error::Refused)
    }
}
