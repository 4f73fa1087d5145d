//! Finding: listings, search, recall and previews. Nothing here changes the store.

pub mod attachment;
pub mod blame;
pub mod family;
pub mod filters;
mod listing;
mod lookup;
pub mod memory;
pub mod pieces;
pub mod preview;
pub mod recall;
pub mod resumed;
pub mod row;
pub mod search;
pub mod stats;
pub mod table;

use serde::Deserialize;

use crate::index::Index;
use crate::store::{Folder, Store};

/// Answers every question about a history.
#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub(crate) store: &'a Store,
    pub(crate) index: &'a Index,
}

/// What a person can browse and search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Collection {
    #[default]
    Chats,
    Summaries,
    Trash,
}

impl From<Collection> for Folder {
    fn from(collection: Collection) -> Self {
        [Self::Chats, Self::Summaries, Self::Trash][collection as usize]
    }
}
