//! The FTS5 index. It holds words and their places but no text; snippets come from the files.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension};

use super::database::{fact, set_fact};
use super::document::Document;
use crate::Result;
use crate::chat::passages::Field;
use crate::store::Folder;

/// See [`super::catalog::FILE`]. A change to [`super::tokens`] or [`super::document`] needs a new version too.
pub const FILE: &str = "text-2.db";

/// The tables. Words arrive split and folded, so FTS5's tokenizer only has to find the spaces.
pub const SCHEMA: &str = r#"
    CREATE TABLE documents(
        key INTEGER PRIMARY KEY AUTOINCREMENT, shelf INTEGER, name TEXT, stamp INTEGER, UNIQUE (shelf, name));
    CREATE TABLE chunks(id INTEGER PRIMARY KEY, hash INTEGER);
    CREATE VIRTUAL TABLE words USING fts5(
        whole, parts, content = '', contentless_delete = 1, tokenize = "ascii tokenchars '_+#'");
    INSERT INTO words(words, rank) VALUES ('hashsize', 8388608), ('automerge', 16), ('crisismerge', 32), ('pgsz', 8000);"#;

/// A chunk's row id is its document's key, its field and its number, so that a match needs no lookup.
const KEY_SHIFT: u32 = 20;
const FIELD_SHIFT: u32 = 17;
const BUILT: &str = "built";

/// The number by which the index knows a document.
pub type Key = i64;

/// An open text index.
pub struct FullText(pub Connection);

impl FullText {
    /// The documents that match an FTS5 expression, in order of key, each with its best field.
    pub fn matches(&self, expression: &str) -> Result<Vec<(Key, Field)>> {
        let mut statement = self.0.prepare_cached("SELECT rowid FROM words WHERE words MATCH ?1 ORDER BY rowid")?;
        let mut found =
            statement.query_map([expression], |row| Ok(place(row.get(0)?)))?.collect::<rusqlite::Result<Vec<_>>>()?;
        found.dedup_by_key(|(key, _)| *key);
        Ok(found)
    }

    /// Each chunk that matches, with its BM25 score. It costs many times what [`FullText::matches`] does.
    pub fn scores(&self, expression: &str) -> Result<Vec<((Key, Field), f64)>> {
        let mut statement = self.0.prepare_cached("SELECT rowid, -bm25(words) FROM words WHERE words MATCH ?1")?;
        Ok(statement
            .query_map([expression], |row| Ok((place(row.get(0)?), row.get(1)?)))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// A document's key and the stamp with which it was indexed.
    pub fn find(&self, folder: Folder, name: &str) -> Result<Option<(Key, i64)>> {
        let mut statement = self.0.prepare_cached("SELECT key, stamp FROM documents WHERE shelf = ?1 AND name = ?2")?;
        Ok(statement.query_row((folder, name), |row| Ok((row.get(0)?, row.get(1)?))).optional()?)
    }

    /// The name of the document with this key, if it is on this folder.
    pub fn name(&self, folder: Folder, key: Key) -> Result<Option<String>> {
        let mut statement = self.0.prepare_cached("SELECT name FROM documents WHERE key = ?1 AND shelf = ?2")?;
        Ok(statement.query_row((key, folder), |row| row.get(0)).optional()?)
    }

    /// The key of each of a folder's documents, by name.
    pub fn keys(&self, folder: Folder) -> Result<HashMap<String, Key>> {
        let mut statement = self.0.prepare("SELECT name, key FROM documents WHERE shelf = ?1")?;
        Ok(statement.query_map([folder], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
    }

    /// The stamp with which each of a folder's documents was indexed, by name.
    pub fn stamps(&self, folder: Folder) -> Result<HashMap<String, i64>> {
        let mut statement = self.0.prepare("SELECT name, stamp FROM documents WHERE shelf = ?1")?;
        Ok(statement.query_map([folder], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
    }

    /// Runs `change` as one transaction.
    pub fn write<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = rusqlite::Transaction::new_unchecked(&self.0, rusqlite::TransactionBehavior::Immediate)?;
        let result = change()?;
        transaction.commit()?;
        Ok(result)
    }

    /// Indexes the chunks of `document` that have changed, and drops those that are gone.
    pub fn put(&self, folder: Folder, name: &str, stamp: i64, document: &Document) -> Result<()> {
        let key = match self.find(folder, name)? {
            Some((key, _)) => {
                self.run("UPDATE documents SET stamp = ?2 WHERE key = ?1", (key, stamp))?;
                key
            }
            None => {
                self.run("INSERT INTO documents(shelf, name, stamp) VALUES (?1, ?2, ?3)", (folder, name, stamp))?;
                self.0.last_insert_rowid()
            }
        };
        let mut old = self.chunk_hashes(key)?;
        for (field, number, chunk) in document.chunks() {
            let (id, hash) = (key << KEY_SHIFT | (field as i64) << FIELD_SHIFT | number as i64, chunk.hash());
            match old.remove(&id) {
                Some(known) if known == hash => continue,
                Some(_) => self.remove_chunk(id)?,
                None => {}
            }
            let [whole, parts] = &*chunk.columns();
            self.run("INSERT INTO words(rowid, whole, parts) VALUES (?1, ?2, ?3)", (id, whole, parts))?;
            self.run("INSERT INTO chunks VALUES (?1, ?2)", (id, hash))?;
        }
        old.into_keys().try_for_each(|id| self.remove_chunk(id))
    }

    /// Takes a document out of every result. Its words stay in the file until [`FullText::scrub`].
    pub fn remove(&self, folder: Folder, name: &str) -> Result<()> {
        let Some((key, _)) = self.find(folder, name)? else { return Ok(()) };
        self.chunk_hashes(key)?.into_keys().try_for_each(|id| self.remove_chunk(id))?;
        self.run("DELETE FROM documents WHERE key = ?1", [key])
    }

    /// Rewrites the index, so that no word of a removed document is left in its files.
    pub fn scrub(&self) -> Result<()> {
        Ok(self
            .0
            .execute_batch("INSERT INTO words(words) VALUES ('optimize'); VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?)
    }

    /// Whether the whole store has been indexed at least once.
    pub fn is_built(&self) -> Result<bool> {
        Ok(fact(&self.0, BUILT)?.is_some())
    }

    /// Records that it has, and gives back the room that building it took.
    pub fn mark_built(&self) -> Result<()> {
        if !self.is_built()? {
            // It frees one page for each row that is read.
            self.0.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.try_for_each(|freed| freed)?;
        }
        set_fact(&self.0, BUILT, Some(1))
    }

    fn chunk_hashes(&self, key: Key) -> Result<HashMap<i64, i64>> {
        let mut statement = self.0.prepare_cached("SELECT id, hash FROM chunks WHERE id >= ?1 AND id < ?2")?;
        let rows =
            statement.query_map([key << KEY_SHIFT, (key + 1) << KEY_SHIFT], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn remove_chunk(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM words WHERE rowid = ?1", [id])?;
        self.run("DELETE FROM chunks WHERE id = ?1", [id])
    }

    fn run(&self, sql: &str, params: impl rusqlite::Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }
}

fn place(row_id: i64) -> (Key, Field) {
    (row_id >> KEY_SHIFT, Field::ALL.get((row_id >> FIELD_SHIFT & 7) as usize).copied().unwrap_or(Field::Borrowed))
}
