//! Hashes the host's messages where they are, in Lua's memory. The host edits old messages in place and says nothing, so
//! each save hashes them all. That goes through Lua's C API, since mlua makes a reference for every value that it reads.

use std::ffi::{c_int, c_void};

use cch_core::json::{MAX_BYTES, MAX_DEPTH, MAX_VALUES};
use mlua::{Lua, Table, ffi};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// None for a message that is past a limit, which so never counts as unchanged.
pub type Hash = Option<u64>;

/// The hashes of the `messages` with these `numbers`, from 1, each with its value in `annotations`.
pub fn of(
    lua: &Lua,
    messages: &Table,
    annotations: &Table,
    numbers: impl Iterator<Item = usize>,
) -> mlua::Result<Vec<Hash>> {
    let mut hashes = Vec::with_capacity(numbers.size_hint().0);
    // SAFETY: the two tables are at the top of the stack, and nothing here runs Lua code or raises an error. Each step
    // has made room for what it pushes, and pops it again.
    unsafe {
        lua.exec_raw::<()>((messages, annotations), |state| {
            let (annotations, has_room) =
                (ffi::lua_gettop(state), ffi::lua_checkstack(state, 2 * MAX_DEPTH as c_int + 8));
            let values = if has_room == 0 { 0 } else { 2 * MAX_VALUES };
            let mut walk = Walk { state, ancestors: Vec::new(), values, bytes: 2 * MAX_BYTES };
            for number in numbers {
                ffi::lua_rawgeti(state, annotations - 1, number as ffi::lua_Integer);
                let own = walk.value(-1);
                ffi::lua_rawget(state, annotations);
                hashes.push(own.zip(walk.value(-1)).map(|(own, annotation)| pair(own, annotation)));
                ffi::lua_settop(state, annotations);
                walk.values = if hashes.last() == Some(&None) { 0 } else { walk.values };
            }
            ffi::lua_settop(state, annotations - 2);
        })?;
    }
    Ok(hashes)
}

fn pair(first: u64, second: u64) -> u64 {
    xxh3_64([first, second].map(u64::to_ne_bytes).as_flattened())
}

struct Walk {
    state: *mut ffi::lua_State,
    ancestors: Vec<*const c_void>,
    /// How many more may be read. Tables that share their parts can stand for any amount.
    values: usize,
    bytes: usize,
}

impl Walk {
    /// The hash of the value at a negative `index`. If that is none, the stack may have grown.
    unsafe fn value(&mut self, index: c_int) -> Hash {
        self.values = self.values.checked_sub(1)?;
        // SAFETY: see `of`. A string stays where it is while the stack holds it.
        unsafe {
            let kind = ffi::lua_type(self.state, index);
            let bits = match kind {
                ffi::LUA_TSTRING => {
                    let mut length = 0;
                    let start = ffi::lua_tolstring(self.state, index, &mut length);
                    self.bytes = self.bytes.checked_sub(length)?;
                    return Some(xxh3_64(std::slice::from_raw_parts(start.cast(), length)));
                }
                ffi::LUA_TNUMBER => ffi::lua_tonumber(self.state, index).to_bits(),
                ffi::LUA_TBOOLEAN => ffi::lua_toboolean(self.state, index) as u64,
                // A table that is a key is not saved.
                ffi::LUA_TTABLE if index == -1 => self.table()?,
                // Tells `vim.NIL` from what is not saved.
                ffi::LUA_TUSERDATA => ffi::lua_topointer(self.state, index) as u64,
                _ => 0,
            };
            Some(xxh3_64_with_seed(&bits.to_ne_bytes(), kind as u64 + 1))
        }
    }

    /// The hash of the table at the top of the stack, whatever the order of its keys.
    unsafe fn table(&mut self) -> Hash {
        // SAFETY: see `of`. The depth is limited to what it has made room for.
        unsafe {
            let (table, mut sum) = (ffi::lua_topointer(self.state, -1), 0u64);
            if self.ancestors.contains(&table) || self.ancestors.len() >= MAX_DEPTH {
                return (self.ancestors.len() < MAX_DEPTH).then_some(u64::MAX);
            }
            self.ancestors.push(table);
            ffi::lua_pushnil(self.state);
            while ffi::lua_next(self.state, -2) != 0 {
                sum = sum.wrapping_add(pair(self.value(-2)?, self.value(-1)?));
                ffi::lua_pop(self.state, 1);
            }
            self.ancestors.pop();
            // Only its metatable tells `vim.empty_dict()` from an empty list.
            if sum == 0 && ffi::lua_getmetatable(self.state, -1) != 0 {
                sum = ffi::lua_topointer(self.state, -1) as u64;
                ffi::lua_pop(self.state, 1);
            }
            Some(sum)
        }
    }
}
