//! One file for each command, or for a few that share their output.

pub mod listing;
pub mod show;
