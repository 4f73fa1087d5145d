//! Turns a conversation into text. Every format starts from the same [`blocks`], and adds only its own layout.
//! What a person reads is put in order by [`outline`].
//! The exception is a restored buffer, which shows the lines that were kept of a message if there are any.
//!
//! | Format | Module |
//! | --- | --- |
//! | Markdown, for previews and the terminal | [`transcript`] |
//! | Text for an LLM: titles, summaries, recall and another provider | [`plain`] |
//! | A restored chat's buffer | [`buffer`], with [`restore`] for the rest of opening it |
//! | The reader's buffer | [`reader`] |
//! | An exported note or page | [`note`] and [`html`], from a masked [`document`] |

pub(crate) mod blocks;
pub mod buffer;
pub(crate) mod document;
pub(crate) mod html;
pub(crate) mod note;
pub(crate) mod outline;
pub(crate) mod paths;
pub mod plain;
pub mod reader;
pub mod restore;
pub mod transcript;
