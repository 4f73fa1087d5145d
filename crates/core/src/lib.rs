//! Everything that codecompanion-history decides, with no Lua and no Neovim in it. [`History`] is the way in.

#![warn(missing_docs)]

pub mod agent;
pub mod chat;
pub mod edits;
mod error;
pub mod export;
mod history;
pub mod id;
pub mod index;
pub mod json;
pub mod llm;
mod markdown;
pub mod mask;
pub mod project;
pub mod query;
pub mod rewind;
pub mod runtime;
pub mod sources;
pub mod store;
pub mod text;
pub mod time;
mod unsaved;
mod watch;

pub use error::{Error, Result};
pub use history::History;
pub use unsaved::Subject;
