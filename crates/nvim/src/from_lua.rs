//! Lua values as JSON. mlua's serde will not do here: a chat's tables can hold any bytes, functions and cycles, none
//! of which may stop a save, and it knows neither `vim.NIL` nor `vim.empty_dict()`.

use std::ffi::c_void;

use cch_core::Result;
use cch_core::json::{MAX_BYTES, MAX_DEPTH, MAX_TABLES, MAX_VALUES, Refusal};
use mlua::{Lua, Table};
use serde_json::{Map, Value};

use crate::refused;

/// Converts Lua values. The limits on size apply to the total of all that one reader reads.
pub struct Reader {
    /// `vim.NIL`
    nil: mlua::Value,
    /// The metatable of `vim.empty_dict()`.
    empty_dict: Option<Table>,
    ancestors: Vec<*const c_void>,
    bytes: usize,
    values: usize,
    tables: usize,
}

impl Reader {
    pub fn new(lua: &Lua) -> Result<Self> {
        let look_up = || {
            let vim: Table = lua.globals().get("vim")?;
            mlua::Result::Ok((vim.get("NIL")?, vim.get::<mlua::Function>("empty_dict")?.call::<Table>(())?.metatable()))
        };
        let (nil, empty_dict) = look_up().map_err(refused)?;
        Ok(Self { nil, empty_dict, ancestors: Vec::new(), bytes: 0, values: 0, tables: 0 })
    }

    /// `None` for a value that JSON cannot hold. Bytes that are not UTF-8 become U+FFFD.
    pub fn read(&mut self, value: &mlua::Value) -> Result<Option<Value>> {
        self.values += 1;
        Ok(Some(match value {
            _ if self.values > MAX_VALUES => return Err(refused(Refusal::Values)),
            mlua::Value::String(text) => self.text(text)?.into(),
            mlua::Value::Boolean(flag) => (*flag).into(),
            mlua::Value::Integer(number) => (*number).into(),
            mlua::Value::Number(number) => (*number).into(),
            mlua::Value::Table(table) if !self.ancestors.contains(&table.to_pointer()) => self.table(table)?,
            _ if *value == self.nil => Value::Null,
            _ => return Ok(None),
        }))
    }

    fn text(&mut self, text: &mlua::String) -> Result<String> {
        self.bytes += text.as_bytes().len();
        if self.bytes > MAX_BYTES { Err(refused(Refusal::Size)) } else { Ok(text.to_string_lossy()) }
    }

    /// A list if the keys count up from 1 with few gaps; else an object.
    fn table(&mut self, table: &Table) -> Result<Value> {
        self.tables += 1;
        self.ancestors.push(table.to_pointer());
        if self.ancestors.len() >= MAX_DEPTH || self.tables > MAX_TABLES {
            return Err(refused(if self.tables > MAX_TABLES { Refusal::Tables } else { Refusal::Depth }));
        }
        let (mut items, mut fields, mut has_names) = (Vec::new(), Map::new(), false);
        let mut read_pair = |key: mlua::Value, value: mlua::Value| -> Result<()> {
            // A table whose named fields were all dropped, such as functions, must still become an object.
            has_names |= key.is_string();
            match (key, self.read(&value)?) {
                (mlua::Value::String(name), Some(value)) => drop(fields.insert(self.text(&name)?, value)),
                (mlua::Value::Integer(index), Some(value)) => items.push((index, value)),
                (mlua::Value::Number(number), Some(value)) => drop(fields.insert(number.to_string(), value)),
                _ => {}
            }
            Ok(())
        };
        let mut result = Ok(());
        let walked = table.for_each(|key, value| {
            result = read_pair(key, value);
            result.as_ref().map_or(Err(mlua::Error::StackError), |()| Ok(()))
        });
        result.and(walked.map_err(refused))?;
        self.ancestors.pop();

        let is_dense = items.iter().all(|(index, _)| (1..=2 * items.len() + 8).contains(&(*index as usize)));
        if has_names || !fields.is_empty() || !is_dense || (items.is_empty() && table.metatable() == self.empty_dict) {
            fields.extend(items.into_iter().map(|(index, value)| (index.to_string(), value)));
            return Ok(fields.into());
        }
        let mut list = vec![Value::Null; items.iter().map(|(index, _)| *index as usize).max().unwrap_or(0)];
        items.into_iter().for_each(|(index, value)| list[index as usize - 1] = value);
        Ok(list.into())
    }
}
