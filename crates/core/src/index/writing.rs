//! Changes to the text index.

use std::borrow::Cow;
use std::collections::HashMap;

use parking_lot::Mutex;

use super::block::{BlockId, Key};
use super::catalog::CatalogRow;
use super::database::{fact, set_fact};
use super::document::{Document, Indexed};
use super::fulltext::FullText;
use super::vocabulary::NewWords;
use crate::Result;
use crate::store::Folder;

const BUILT: &str = "built";
/// Kilobytes for FTS5's write buffer and for SQLite's cache. More speeds up a bulk run; a save should cost the editor
/// little.
const MUCH_MEMORY: (i64, i64) = (8 << 10, 2 << 10);
const LITTLE_MEMORY: (i64, i64) = (512, 512);

impl FullText {
    /// Runs `change` in one transaction, which also adds the new `words` to the vocabulary.
    pub(super) fn write(&self, words: &Mutex<NewWords>, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let transaction = rusqlite::Transaction::new_unchecked(&self.0, rusqlite::TransactionBehavior::Immediate)?;
        change()?;
        let waiting = words.lock().take();
        self.add_to_vocabulary(waiting)?;
        Ok(transaction.commit()?)
    }

    pub(super) fn allow_memory(&self, is_bulk: bool) -> Result<()> {
        let (words, cache) = if is_bulk { MUCH_MEMORY } else { LITTLE_MEMORY };
        self.0.pragma_update(None, "cache_size", -cache)?;
        self.run("INSERT INTO words(words, rank) VALUES ('hashsize', ?1)", [words << 10])
    }

    /// Writes a document's changed blocks and drops those that are gone. `document` is given what is already indexed.
    pub(super) fn put(
        &self,
        (folder, stamp): (Folder, i64),
        CatalogRow { name, entry, written_ms, .. }: &CatalogRow,
        document: impl FnOnce(Indexed) -> Document,
        new_words: &Mutex<NewWords>,
    ) -> Result<()> {
        let known = self.find(folder, name)?.map(|(key, _)| key);
        let mut old = known.map(|key| self.stored_blocks(key)).transpose()?.unwrap_or_default();
        let blocks = old.iter().map(|(&id, (hash, _))| ((BlockId(id).field(), BlockId(id).number()), *hash)).collect();
        let chapters: Option<String> =
            self.one("SELECT list FROM chapters WHERE key = ?1", [known], |row| row.get(0))?;
        let chapters = chapters.and_then(|list| serde_json::from_str(&list).ok()).unwrap_or_default();
        let document = document(Indexed { blocks, chapters });
        old.retain(|&id, _| !document.keeps(BlockId(id)));
        let row =
            (known, folder, name, stamp, entry.updated_at, written_ms, document.said_bytes, document.activity.packed());
        self.run("REPLACE INTO documents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", row)?;
        let key = self.0.last_insert_rowid();
        self.remove_metadata(key)?;
        if !document.chapters.is_empty() {
            self.run("INSERT INTO chapters VALUES (?1, ?2)", (key, serde_json::json!(document.chapters).to_string()))?;
        }
        for (facet, list) in &document.facets {
            self.run("INSERT INTO facets VALUES (?1, ?2, ?3)", (key, facet, list))?;
        }
        for (field, number, block) in document.pending() {
            let (BlockId(id), hash, origins) = (BlockId::new(key, field, number), block.hash, &block.origins);
            match old.remove(&id) {
                Some((old_hash, old_origins)) if old_hash == hash => {
                    if old_origins != *origins {
                        self.run("UPDATE blocks SET places = ?2 WHERE id = ?1", (id, origins))?;
                    }
                    continue;
                }
                Some(_) => self.remove_block(id)?,
                None => {}
            }
            let words = block.words().map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
            if let Some(words) = words {
                self.run("INSERT INTO words(rowid, block) VALUES (?1, ?2)", (id, &words))?;
                if let Cow::Owned(tokenized_late) = words {
                    new_words.lock().add_all(&tokenized_late);
                }
            }
            self.run("INSERT INTO blocks VALUES (?1, ?2, ?3, ?4)", (id, hash, origins, &block.text))?;
        }
        old.into_keys().try_for_each(|id| self.remove_block(id))
    }

    /// Takes a document out of every result. Its words stay in the file until [`FullText::scrub`].
    pub(super) fn remove(&self, folder: Folder, name: &str) -> Result<()> {
        let Some((key, _)) = self.find(folder, name)? else { return Ok(()) };
        self.stored_blocks(key)?.into_keys().try_for_each(|id| self.remove_block(id))?;
        self.remove_metadata(key)?;
        self.run("DELETE FROM documents WHERE key = ?1", [key])
    }

    /// Rewrites the index, so that nothing of a removed document or block is left in its files.
    pub(super) fn scrub(&self) -> Result<()> {
        let words = Mutex::default();
        self.write(&words, || {
            self.run("INSERT INTO words(words) VALUES ('optimize')", [])?;
            self.restart_vocabulary(&mut words.lock())
        })?;
        Ok(self.0.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?)
    }

    /// Whether the whole store has been indexed at least once.
    pub(super) fn is_built(&self) -> Result<bool> {
        Ok(fact(&self.0, BUILT)?.is_some())
    }

    /// Marks the index as built, and frees the pages left over from building it.
    pub(super) fn mark_built(&self) -> Result<()> {
        if !self.is_built()? {
            // The pragma frees one page for each row that is read.
            self.all::<(), ()>("PRAGMA incremental_vacuum", [], |_| Ok(()))?;
        }
        set_fact(&self.0, BUILT, Some(1))
    }

    fn stored_blocks(&self, key: Key) -> Result<HashMap<i64, (i64, Vec<u8>)>> {
        let sql = "SELECT id, hash, places FROM blocks WHERE id >= ?1 AND id < ?2";
        let range = [BlockId::first(key).0, BlockId::first(key + 1).0];
        self.all(sql, range, |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))
    }

    fn remove_metadata(&self, key: Key) -> Result<()> {
        self.run("DELETE FROM facets WHERE key = ?1", [key])?;
        self.run("DELETE FROM chapters WHERE key = ?1", [key])
    }

    fn remove_block(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM words WHERE rowid = ?1", [id])?;
        self.run("DELETE FROM blocks WHERE id = ?1", [id])
    }
}
