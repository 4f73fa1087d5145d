//! The native module: Lua values in and out, and the threads that keep work off the editor's.
//!
//! One library serves Neovim 0.11 and 0.12 because `nvim_oxi::api`, whose ABI differs between them, is never
//! called. Functions are made with mlua: nvim-oxi's own abort the editor on an error or in a coroutine.
//! `native.lua` is the other side of the contract.

mod events;
mod exports;
mod indexer;
mod saver;
mod searcher;
mod service;
mod snapshot;
mod stack;
mod task;
mod to_lua;

use std::panic::{AssertUnwindSafe, catch_unwind};

use cch_core::{Error, Result};

/// nvim-oxi cannot return mlua's values, so the functions are left in `package.loaded`.
#[nvim_oxi::plugin]
fn codecompanion_history() -> mlua::Result<()> {
    // The default hook prints, and that would land on the editor's screen. `guarded` reports instead.
    std::panic::set_hook(Box::new(|_| {}));
    let lua = nvim_oxi::mlua::lua();
    let loaded: mlua::Table = lua.globals().get::<mlua::Table>("package")?.get("loaded")?;
    loaded.set("codecompanion_history", exports::module(&lua)?)
}

/// Turns a panic into an error, so that a bug costs one operation and not a thread or the editor.
fn guarded<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Refused(format!("internal error, please report it: {}", text.unwrap_or("unknown"))))
    })
}
