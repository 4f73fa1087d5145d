//! What the browser and the command line list, and how a row or a preview of it looks.

mod digest;
pub(crate) mod family;
mod listing;
mod lookup;
pub mod preview;
pub(crate) mod prompts_and_code;
pub mod row;
pub mod session_ids;
pub(crate) mod stats;
pub mod table;
