//! Lua's C API, for the two jobs that the editor waits on: copying a chat out, and handing one in. mlua's safe
//! tables guard every step, and take twice as long over a large chat.

use std::ffi::{c_int, c_void};

use mlua::{Lua, ffi};

/// How Neovim's Lua spells what JSON has and Lua lacks.
#[derive(Clone)]
pub struct Vim {
    /// `vim.NIL`
    nil: mlua::Value,
    /// The metatable of `vim.empty_dict()`.
    empty_dict: mlua::Table,
}

impl Vim {
    /// Looks both up.
    pub fn new(lua: &Lua) -> mlua::Result<Self> {
        let vim: mlua::Table = lua.globals().get("vim")?;
        let empty: mlua::Table = vim.get::<mlua::Function>("empty_dict")?.call(())?;
        let empty_dict = empty.metatable().ok_or_else(|| mlua::Error::runtime("vim.empty_dict() has no metatable"))?;
        Ok(Self { nil: vim.get("NIL")?, empty_dict })
    }

    /// Runs `work` on a stack with `value` on top, and returns what is on top afterwards.
    pub fn on_stack(&self, lua: &Lua, value: &mlua::Value, work: impl FnOnce(&Stack)) -> mlua::Result<mlua::Value> {
        // SAFETY: the call is protected, and `Stack` uses the state only while it lasts.
        unsafe {
            lua.exec_raw((&self.nil, &self.empty_dict, value), |state| {
                work(&Stack(state));
                ffi::lua_replace(state, 1);
                ffi::lua_settop(state, 1);
            })
        }
    }
}

const NIL: c_int = 1;
const EMPTY_DICT: c_int = 2;
/// A table, a key, a value and a metatable.
const SLOTS_PER_TABLE: c_int = 4;

/// A value on the stack.
pub enum Slot<'a> {
    /// `vim.NIL`
    Null,
    Boolean(bool),
    Number(f64),
    Text(&'a [u8]),
    /// A table, by its address.
    Table(*const c_void),
    /// Nil, or something that JSON cannot hold.
    Other,
}

/// A Lua stack whose first two slots hold the members of [`Vim`].
///
/// SAFETY, for every method: only raw accesses are made, so no Lua code runs; room is checked before each table
/// is entered; and each leaves the stack as deep as it says.
pub struct Stack(*mut ffi::lua_State);

impl Stack {
    /// Shows `read` the value that is `depth` below the top.
    pub fn peek<T>(&self, depth: c_int, read: impl FnOnce(Slot) -> T) -> T {
        let (state, index) = (self.0, -1 - depth);
        read(unsafe {
            match ffi::lua_type(state, index) {
                ffi::LUA_TSTRING => {
                    let mut length = 0;
                    let bytes = ffi::lua_tolstring(state, index, &mut length);
                    Slot::Text(std::slice::from_raw_parts(bytes.cast(), length))
                }
                ffi::LUA_TNUMBER => Slot::Number(ffi::lua_tonumber(state, index)),
                ffi::LUA_TBOOLEAN => Slot::Boolean(ffi::lua_toboolean(state, index) != 0),
                ffi::LUA_TTABLE => Slot::Table(ffi::lua_topointer(state, index)),
                _ if ffi::lua_rawequal(state, index, NIL) != 0 => Slot::Null,
                _ => Slot::Other,
            }
        })
    }

    /// Calls `visit` with each value of the table on top at depth 0, and its key at depth 1.
    pub fn each_pair<E>(&self, mut visit: impl FnMut() -> Result<(), E>) -> Result<(), E> {
        unsafe {
            let table = ffi::lua_gettop(self.0);
            assert!(ffi::lua_istable(self.0, table) != 0);
            ffi::luaL_checkstack(self.0, SLOTS_PER_TABLE, c"a deep table".as_ptr());
            ffi::lua_pushnil(self.0);
            let mut result = Ok(());
            while result.is_ok() && ffi::lua_next(self.0, table) != 0 {
                result = visit();
                ffi::lua_settop(self.0, table + 1);
            }
            ffi::lua_settop(self.0, table);
            result
        }
    }

    /// Whether the value on top was made by `vim.empty_dict()`.
    pub fn is_dictionary(&self) -> bool {
        unsafe {
            ffi::lua_getmetatable(self.0, -1) != 0 && {
                let is_same = ffi::lua_rawequal(self.0, -1, EMPTY_DICT) != 0;
                ffi::lua_pop(self.0, 1);
                is_same
            }
        }
    }

    /// Pushes one value; nil for a table or another thing.
    pub fn push(&self, slot: Slot) {
        unsafe {
            match slot {
                Slot::Null => ffi::lua_pushvalue(self.0, NIL),
                Slot::Boolean(flag) => ffi::lua_pushboolean(self.0, flag.into()),
                Slot::Number(number) => ffi::lua_pushnumber(self.0, number),
                Slot::Text(bytes) => ffi::lua_pushlstring_(self.0, bytes.as_ptr().cast(), bytes.len()),
                Slot::Table(_) | Slot::Other => ffi::lua_pushnil(self.0),
            }
        }
    }

    /// Pushes a list. Each call of `next` pushes an item, or says that there are no more.
    pub fn push_list<E>(&self, capacity: usize, mut next: impl FnMut() -> Result<bool, E>) -> Result<(), E> {
        let (table, mut length) = (self.push_table(capacity, 0), 0);
        while next()? {
            length += 1;
            unsafe { ffi::lua_rawseti_(self.0, table, length) };
        }
        Ok(())
    }

    /// Pushes an object. Each call of `next` pushes a name and its value, or says that there are no more.
    pub fn push_object<E>(&self, capacity: usize, mut next: impl FnMut() -> Result<bool, E>) -> Result<(), E> {
        let (table, mut is_empty) = (self.push_table(0, capacity), true);
        while next()? {
            is_empty = false;
            unsafe { ffi::lua_rawset(self.0, table) };
        }
        if is_empty {
            unsafe {
                ffi::lua_pushvalue(self.0, EMPTY_DICT);
                ffi::lua_setmetatable(self.0, table);
            }
        }
        Ok(())
    }

    fn push_table(&self, items: usize, fields: usize) -> c_int {
        unsafe {
            ffi::luaL_checkstack(self.0, SLOTS_PER_TABLE, c"a deep table".as_ptr());
            ffi::lua_createtable(self.0, items as c_int, fields as c_int);
            ffi::lua_gettop(self.0)
        }
    }
}
