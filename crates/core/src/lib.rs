//! Everything that codecompanion-history decides, with no Lua and no Neovim in it. [`History`] is the way in.
//!
//! The modules are listed from the lowest layer up. Each imports only from those before it, which `tests/layers.rs`
//! checks.

#![warn(missing_docs)]

mod error;

pub mod text;

pub mod time;

pub mod json;

mod parallel;

mod files;

pub mod id;

pub mod shell;

mod markdown;

mod watch;

pub mod chat;

pub mod mask;

pub mod render;

pub mod code;

pub mod sources;

pub mod store;

pub mod index;

pub mod query;

pub mod llm;

pub mod ops;

pub mod runtime;

pub use error::{Error, Result, guarded};
pub use ops::History;
