//! Every chat's entry as JSON with a list for each field: `CCH.Listing` in `store/entries.lua`. Neovim decodes that many
//! times faster than a table for each chat. The catalog keeps it until its next change, so a new editor finds it ready.

use std::collections::BTreeMap;

use rusqlite::OptionalExtension;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::catalog::Catalog;
use crate::Result;
use crate::chat::Entry;
use crate::sources::Agent;
use crate::store::Folder;

pub fn of(entries: &[Entry]) -> String {
    let mut columns = BTreeMap::new();
    macro_rules! columns {
        ($($field:ident => $value:expr),*) => {
            // Fails to compile if a field of `Entry` is missing from the list.
            let Entry { $($field: _),* } = Entry::default();
            $(columns.insert(stringify!($field), column(entries.iter().map(|Entry { $field, .. }| $value)));)*
        };
    }
    columns!(
        save_id => Some(save_id), title => Some(title), updated_at => Some(updated_at), model => Some(model),
        adapter => Some(adapter), message_count => Some(message_count), token_estimate => Some(token_estimate),
        cwd => cwd.as_ref(), project_root => project_root.as_ref(), pinned => pinned.then_some(true),
        repository => repository.as_ref(), branch => branch.as_ref(), parent => parent.as_ref(),
        meta => meta.as_ref(), headless => headless.then_some(true),
        repository_name => repository_name.as_ref(), unsent_fork => unsent_fork.then_some(true)
    );
    columns.insert("agent", column(entries.iter().map(|entry| Agent::of_chat(&entry.save_id))));
    serde_json::to_string(&columns).expect("every key is text")
}

/// A list without its trailing nulls, so that a field which no chat has costs nothing.
fn column<T: Serialize>(values: impl Iterator<Item = Option<T>>) -> Box<RawValue> {
    let mut values: Vec<_> = values.collect();
    values.truncate(values.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    to_raw_value(&values).expect("every key is text")
}

impl Catalog {
    pub fn columns(&self) -> Result<String> {
        match self.0.query_row("SELECT json FROM columns", [], |row| row.get(0)).optional()? {
            Some(kept) => Ok(kept),
            None => Ok(of(&Vec::from_iter(self.all(Folder::Chats)?.into_iter().map(|row| row.entry)))),
        }
    }

    /// Keeps the columns of the `entries` that were read at `revision`, unless there has been a change since.
    pub(super) fn keep_columns(&self, revision: i64, entries: &[Entry]) -> Result<()> {
        if !self.0.prepare("SELECT 1 FROM columns")?.exists([])? {
            let sql = "INSERT OR IGNORE INTO columns SELECT 1, ?2 FROM facts WHERE name = 'revision' AND value = ?1";
            self.0.execute(sql, (revision, of(entries)))?;
        }
        Ok(())
    }
}
