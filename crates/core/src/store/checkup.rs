//! Finds damaged files by reading the whole store, without the index.

use serde_json::Value;

use super::trash::TrashItem;
use super::{Folder, Store};
use crate::{Error, Result, files};

/// What a check of the files found.
#[derive(Debug, Default)]
pub struct Checkup {
    /// How many files were read.
    pub files: usize,
    /// For each damaged file, its path and the cause.
    pub damage: Vec<String>,
}

impl Store {
    pub fn check_files(&self) -> Result<Checkup> {
        let mut results = Vec::new();
        for folder in Folder::all() {
            results.extend(self.list(folder)?.iter().map(|(name, _)| self.check_file(folder, name)));
        }
        for path in [self.index_json_path(), self.summary_index_path()].iter().filter(|path| path.exists()) {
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

    fn check_file(&self, folder: Folder, name: &str) -> Result<()> {
        match folder {
            Folder::Chats => self.find_chat(name).map(drop),
            Folder::Summaries => self.summary(name).map(drop),
            Folder::Side(side) => self.check_side_file(side, name.into()).1,
            Folder::Trash => match TrashItem::parse(name)? {
                item if item.folder == Folder::Chats => {
                    self.trashed_chat(&item)?;
                    self.readable_side_files(&item).1.into_iter().next().map_or(Ok(()), Err)
                }
                item => self.trashed_summary(&item).map(drop),
            },
        }
    }
}
