//! Reads every file of the store to find the damaged ones, trusting nothing that the index remembers.

use serde_json::Value;

use super::History;
use crate::store::trash::Item;
use crate::store::{Shelf, files};
use crate::{Error, Result};

/// What a check of the files found.
#[derive(Debug, Default)]
pub struct Checkup {
    /// How many files were read.
    pub files: usize,
    /// For each damaged file, its path and the cause.
    pub damage: Vec<String>,
}

impl History {
    /// Checks every file, and changes none.
    pub fn check_files(&self) -> Result<Checkup> {
        let mut results = Vec::new();
        for shelf in Shelf::ALL {
            results.extend(self.store.list(shelf)?.iter().map(|(name, _)| self.check_file(shelf, name)));
        }
        for path in [self.index_json_path(), self.store.summary_index_path()].iter().filter(|path| path.exists()) {
            let read = files::read_json(path).and_then(|index| match index {
                Some(Value::Object(_)) | None => Ok(()),
                Some(Value::Array(empty)) if empty.is_empty() => Ok(()),
                Some(_) => Err(Error::unreadable(path, "it is not a JSON object")),
            });
            results.push(read.map_err(|error| Error::Refused(format!("{error}; reindex writes it anew"))));
        }
        let mut damage: Vec<String> =
            results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())).collect();
        damage.sort_unstable();
        Ok(Checkup { files: results.len(), damage })
    }

    fn check_file(&self, shelf: Shelf, name: &str) -> Result<()> {
        match shelf {
            Shelf::Chats => self.store.find_chat(name).map(drop),
            Shelf::Summaries => self.store.summary(name).map(drop),
            Shelf::Archive => {
                let path = self.store.path(shelf, name)?;
                let text = files::read_text(&path)?.unwrap_or_default();
                crate::json::parse_each(&text).map(drop).map_err(|cause| Error::unreadable(&path, cause))
            }
            Shelf::Trash => match Item::parse(name)? {
                item if item.shelf == Shelf::Chats => self.store.trashed_conversation(&item).map(drop),
                item => self.store.trashed_summary(&item).map(drop),
            },
        }
    }
}
