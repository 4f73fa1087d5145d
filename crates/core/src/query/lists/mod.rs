//! What the browser and the command line list, and how a row or a preview of it looks.

pub mod family;
mod listing;
mod lookup;
pub mod preview;
pub mod prompts_and_code;
pub mod row;
pub mod stats;
pub mod table;
