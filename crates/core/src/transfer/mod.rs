//! Chats out of the store and into it. Each format has a file; [`export`] and [`import`] choose between them.

mod backup;
pub(crate) mod bundle;
pub mod export;
mod grok;
mod host_session;
pub mod import;
mod note;
mod source;
