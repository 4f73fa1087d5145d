//! Finding: listings, search, recall and previews. Nothing here changes the store.

pub mod blame;
pub mod lists;
pub mod recall;
pub mod search;

use serde::Deserialize;

use crate::Result;
use crate::index::{Index, Needs};
use crate::store::{Folder, Store};

/// Answers every question about a history. Outside an editor, each finder looks once for files that have changed, so
/// one should serve a whole command.
#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub(crate) store: &'a Store,
    pub(crate) index: &'a Index,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(store: &'a Store, index: &'a Index) -> Self {
        index.forget_check();
        Self { store, index }
    }

    /// Does now the indexing that a first search would wait for.
    pub fn prepare_to_search(&self) -> Result<()> {
        self.index.prepare(Needs::Text)
    }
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
