//! The index, a cache of the store in two SQLite files. They are apart so that listing and saving never wait for
//! text to be indexed.

pub mod catalog;
pub mod database;
pub mod document;
pub mod fulltext;
pub mod tokens;
