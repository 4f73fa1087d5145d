//! One file for each command, or for a few that share their output.

pub mod catch_up;
pub mod code;
pub mod connect;
pub mod editing;
pub mod editor;
pub mod listing;
pub mod mcp;
pub mod merge;
pub mod redact;
pub mod removal;
pub mod resume;
pub mod rewind;
pub mod show;
pub mod summarize;
pub mod transfer;
pub mod upkeep;
