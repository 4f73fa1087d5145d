//! A chat's ties to the user's code: its project, the edits that its tools made, and rewinding those edits.

mod command_text;
pub mod edits;
pub(crate) mod file_facets;
pub(crate) mod git;
pub(crate) mod git_blame;
pub(crate) mod line_keys;
pub mod project;
pub mod rewind;
pub(crate) mod writings;
