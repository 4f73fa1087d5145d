//! Changes to the text index.
//!
//! Before a statement that SQLite might have to undo alone, FTS5 writes out the words that it has gathered. Once for each
//! document, that doubles the time of a build. `OR FAIL` tells SQLite that no undo is wanted.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::block::{BlockId, Key};
use super::catalog::CatalogRow;
use super::database::{fact, set_fact};
use super::document::{Document, Indexed};
use super::fulltext::FullText;
use super::vocabulary::NewWords;
use crate::Result;
use crate::store::Folder;

const BUILT: &str = "built";
const GENERATION: &str = "generation";
/// How many of FTS5's segments are merged at a time, in a bulk run and otherwise. With more, a word is rewritten less
/// often, and a search has more to look through.
const MERGED: [i64; 2] = [16, 8];
/// Kilobytes for SQLite's cache, likewise. A save should cost the editor little.
const CACHE: [i64; 2] = [2 << 10, 256];

impl FullText {
    /// Runs `change` in one transaction, which also adds the new `words` to the vocabulary.
    pub(super) fn write(&self, words: &NewWords, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let transaction = rusqlite::Transaction::new_unchecked(&self.0, rusqlite::TransactionBehavior::Immediate)?;
        change()?;
        self.add_to_vocabulary(words.take())?;
        set_fact(&self.0, GENERATION, Some(RandomState::new().hash_one(0) as i64))?;
        Ok(transaction.commit()?)
    }

    /// A number that each write changes, and that a lost write takes with it.
    pub(super) fn generation(&self) -> Result<i64> {
        Ok(fact(&self.0, GENERATION)?.unwrap_or(0))
    }

    pub(super) fn tune(&self, is_bulk: bool) -> Result<()> {
        let [merged, cache] = [MERGED, CACHE].map(|choices| choices[usize::from(!is_bulk)]);
        self.0.pragma_update(None, "cache_size", -cache)?;
        self.run("INSERT INTO words(words, rank) VALUES ('automerge', ?1)", [merged])
    }

    /// Writes a document's changed blocks and drops those that are gone. `document` is given what is indexed of it.
    pub(super) fn put(
        &self,
        (folder, stamp): (Folder, i64),
        CatalogRow { name, entry, written_ms, .. }: &CatalogRow,
        document: impl FnOnce(Option<Indexed>) -> Document,
        new_words: &NewWords,
    ) -> Result<()> {
        let known = self.find(folder, name)?.map(|(key, _)| key);
        let mut old = known.map(|key| self.stored_blocks(key)).transpose()?.unwrap_or_default();
        let blocks = old.iter().map(|(&id, (hash, _))| ((BlockId(id).field(), BlockId(id).number()), *hash)).collect();
        let chapters: Option<String> =
            self.one("SELECT list FROM chapters WHERE key = ?1", [known], |row| row.get(0))?;
        let chapters = chapters.and_then(|list| serde_json::from_str(&list).ok()).unwrap_or_default();
        let facets = self.all("SELECT facet, list FROM facets WHERE key = ?1", [known], |row| row.try_into())?;
        let document = document(known.map(|_| Indexed { blocks, chapters, facets }));
        old.retain(|&id, _| !document.keeps(BlockId(id)));
        if known.is_some() {
            self.run("DELETE FROM documents WHERE key = ?1", [known])?;
            self.run("DELETE FROM chapters WHERE key = ?1", [known])?;
        }
        let row =
            (known, folder, name, stamp, entry.updated_at, written_ms, document.said_bytes, document.activity.packed());
        self.run("INSERT OR FAIL INTO documents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", row)?;
        let key = self.0.last_insert_rowid();
        if !document.chapters.is_empty() {
            let list = serde_json::json!(document.chapters).to_string();
            self.run("INSERT OR FAIL INTO chapters VALUES (?1, ?2)", (key, list))?;
        }
        for facet in document.outdated_facets() {
            self.run("DELETE FROM facets WHERE key = ?1 AND facet = ?2", (key, facet))?;
        }
        for (facet, list) in document.new_facets() {
            self.run("INSERT OR FAIL INTO facets VALUES (?1, ?2, ?3)", (key, facet, list))?;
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
                self.run("INSERT OR FAIL INTO words(rowid, block) VALUES (?1, ?2)", (id, &words))?;
                if let Cow::Owned(tokenized_late) = words {
                    new_words.add_all(&tokenized_late);
                }
            }
            self.run("INSERT OR FAIL INTO blocks VALUES (?1, ?2, ?3, ?4)", (id, hash, origins, &block.text))?;
        }
        old.into_keys().try_for_each(|id| self.remove_block(id))
    }

    /// Takes a document out of every result. Its words stay in the file until [`FullText::scrub`].
    pub(super) fn remove(&self, folder: Folder, name: &str) -> Result<()> {
        let Some((key, _)) = self.find(folder, name)? else { return Ok(()) };
        self.stored_blocks(key)?.into_keys().try_for_each(|id| self.remove_block(id))?;
        self.run("DELETE FROM facets WHERE key = ?1", [key])?;
        self.run("DELETE FROM chapters WHERE key = ?1", [key])?;
        self.run("DELETE FROM documents WHERE key = ?1", [key])
    }

    /// Rewrites the index, so that nothing of a removed document or block is left in its files.
    pub(super) fn scrub(&self) -> Result<()> {
        let words = NewWords::new(true);
        self.write(&words, || {
            self.run("INSERT INTO words(words) VALUES ('optimize')", [])?;
            self.restart_vocabulary(&words)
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

    fn remove_block(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM words WHERE rowid = ?1", [id])?;
        self.run("DELETE FROM blocks WHERE id = ?1", [id])
    }
}
