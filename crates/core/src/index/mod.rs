//! The index, a cache of the store in two SQLite files. They are apart so that listing and saving never wait for
//! text to be indexed.

pub mod catalog;
pub mod database;
pub mod document;
pub mod fulltext;
pub mod tokens;

/// The files of earlier releases.
pub const RETIRED_FILES: [&str; 2] = ["catalog-1.db", "text-1.db"];
