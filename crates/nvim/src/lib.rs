//! The native module: Lua values in and out, and nothing else. `native.lua` is the other side of the contract.
//!
//! One library serves Neovim 0.11 and 0.12 because `nvim_oxi::api`, whose ABI differs between them, is never
//! called. Functions are made with mlua: nvim-oxi's own abort the editor on an error or in a coroutine.

mod exports;
mod from_lua;
mod message_hash;
mod mirror;
mod to_lua;

/// nvim-oxi cannot return mlua's values, so the functions are left in `package.loaded`.
#[nvim_oxi::plugin]
fn codecompanion_history() -> mlua::Result<()> {
    // The default hook prints, and that would land on the editor's screen. `guarded` reports instead.
    std::panic::set_hook(Box::new(|_| {}));
    let lua = nvim_oxi::mlua::lua();
    let loaded: mlua::Table = lua.globals().get::<mlua::Table>("package")?.get("loaded")?;
    loaded.set("codecompanion_history", exports::module(&lua)?)
}

fn refused(error: impl ToString) -> cch_core::Error {
    cch_core::Error::Refused(error.to_string())
}
