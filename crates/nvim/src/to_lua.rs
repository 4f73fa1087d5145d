//! Rust values as Lua values.

use cch_core::chat::entry::Entry;
use mlua::{IntoLua, Lua, Table};
use serde_json::Value;

/// How Neovim's Lua spells what JSON has and Lua lacks.
#[derive(Clone)]
pub struct Vim {
    /// `vim.NIL`
    pub nil: mlua::Value,
    /// The metatable of `vim.empty_dict()`.
    pub empty_dict: Table,
}

impl Vim {
    /// Looks both up.
    pub fn new(lua: &Lua) -> mlua::Result<Self> {
        let vim: Table = lua.globals().get("vim")?;
        let empty: Table = vim.get::<mlua::Function>("empty_dict")?.call(())?;
        let empty_dict = empty.metatable().ok_or_else(|| mlua::Error::runtime("vim.empty_dict() has no metatable"))?;
        Ok(Self { nil: vim.get("NIL")?, empty_dict })
    }

    /// A value exactly, with `vim.NIL` for each null in it.
    pub fn exact(&self, lua: &Lua, value: &Value) -> mlua::Result<mlua::Value> {
        self.convert(lua, value, &self.nil)
    }

    /// A value of our own making, in which a null is an absent field.
    pub fn plain(&self, lua: &Lua, value: &Value) -> mlua::Result<mlua::Value> {
        self.convert(lua, value, &mlua::Nil)
    }

    fn convert(&self, lua: &Lua, value: &Value, null: &mlua::Value) -> mlua::Result<mlua::Value> {
        match value {
            Value::Null => Ok(null.clone()),
            Value::Bool(flag) => flag.into_lua(lua),
            Value::Number(number) => number.as_f64().into_lua(lua),
            Value::String(text) => text.as_str().into_lua(lua),
            Value::Array(items) => {
                let table = lua.create_table_with_capacity(items.len(), 0)?;
                (1..).zip(items).try_for_each(|(index, item)| table.raw_set(index, self.convert(lua, item, null)?))?;
                table.into_lua(lua)
            }
            Value::Object(fields) => {
                let table = lua.create_table_with_capacity(0, fields.len())?;
                fields
                    .iter()
                    .try_for_each(|(key, field)| table.raw_set(key.as_str(), self.convert(lua, field, null)?))?;
                table.set_metatable(fields.is_empty().then(|| self.empty_dict.clone()));
                table.into_lua(lua)
            }
        }
    }

    /// Entries by id. Status lines call this, so it skips the detour through JSON values.
    pub fn entries(&self, lua: &Lua, entries: &[Entry]) -> mlua::Result<Table> {
        let add: mlua::Function = lua.load(ADD_ENTRY).eval()?;
        let all = lua.create_table_with_capacity(0, entries.len())?;
        for e in entries {
            let meta = e.meta.as_ref().map(|meta| self.exact(lua, meta)).transpose()?;
            let (id, title, model, adapter) = (&*e.save_id, &*e.title, &*e.model, &*e.adapter);
            let (cwd, root, parent) = (e.cwd.as_deref(), e.project_root.as_deref(), e.parent.as_deref());
            let numbers = (e.updated_at, e.message_count, e.token_estimate);
            add.call::<()>((
                &all, id, title, model, adapter, cwd, root, numbers.0, numbers.1, numbers.2, e.pinned, parent, meta,
            ))?;
        }
        Ok(all)
    }
}

/// A table constructor is several times quicker than setting each field through the C API.
const ADD_ENTRY: &str = "return function(all, id, title, model, adapter, cwd, root, updated, count, tokens, pinned, parent, meta)
    all[id] = { save_id = id, title = title, model = model, adapter = adapter, cwd = cwd, project_root = root,
        updated_at = updated, message_count = count, token_estimate = tokens, pinned = pinned or nil, parent = parent, meta = meta }
end";
