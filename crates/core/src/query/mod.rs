//! Reading the history: listings, search, recall and previews. Nothing here changes the store.

pub mod blame;
pub mod changes;
pub mod lists;
mod locate;
pub mod reader;
pub mod recall;
pub mod search;

use serde::Deserialize;

use crate::Result;
use crate::index::{Index, Needs};
use crate::store::{Folder, Store};

/// The entry point for every query. Outside an editor, each finder checks once for changed files, so use one finder
/// for a whole command.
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

    /// Builds the text index now, so that the first search need not wait for it.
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
