//! The text index's schema and queries. FTS5 maps words to blocks, and the blocks store their text, so ranking and
//! snippets need no chat file. FTS5 keeps no positions, which would make the index larger than the store: a phrase is
//! confirmed by reading the block.

use std::collections::HashMap;
use std::ops::{ControlFlow, RangeInclusive};

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::activity::Activity;
use super::block::{Block, BlockId, Key};
use super::catalog::CatalogRow;
use crate::Result;
use crate::index::passages::Field;
use crate::store::Folder;

/// Versioned like [`super::catalog::NAME`]. Raise it also when what is indexed, or [`super::tokens`], changes.
pub const NAME: &str = "text-7";

/// Large, since the room at the end of a page is lost if the next block does not fit it.
pub const PAGE_BYTES: usize = 16384;

/// Words arrive tokenized, so FTS5 only splits at spaces. `shelf` holds a document's [`Folder`], and `places` which
/// message each passage of a block is from. FTS5's write buffer is small, since a larger one outgrows the processor's
/// cache and is slower.
pub const SCHEMA: &str = r#"
    CREATE TABLE documents(
        key INTEGER PRIMARY KEY AUTOINCREMENT, shelf INTEGER, name TEXT, stamp INTEGER, updated_at INTEGER,
        written_ms INTEGER, said_bytes INTEGER, activity BLOB, UNIQUE (shelf, name));
    CREATE INDEX recent ON documents(shelf, updated_at, written_ms, name);
    CREATE TABLE blocks(id INTEGER PRIMARY KEY, hash INTEGER, places BLOB, text BLOB);
    CREATE TABLE chapters(key INTEGER PRIMARY KEY, list TEXT);
    CREATE TABLE facets(key INTEGER, facet TEXT, list TEXT, PRIMARY KEY (key, facet)) WITHOUT ROWID;
    CREATE INDEX facet_names ON facets(facet);
    CREATE TABLE vocabulary(shape INTEGER PRIMARY KEY, list TEXT);
    CREATE VIRTUAL TABLE words USING fts5(
        block, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_+#'");
    INSERT INTO words(words, rank) VALUES ('crisismerge', 32), ('hashsize', 524288);"#;

pub const ALL_KEYS: RangeInclusive<Key> = 0..=1 << 40;

pub struct FullText(pub(super) Connection);

fn activity_in(row: &Row) -> rusqlite::Result<Activity> {
    Ok(Activity::unpack(row.get_ref(1)?.as_blob()?))
}

impl FullText {
    /// The first `limit` blocks of these documents that match an FTS5 expression, in order.
    pub fn matches(&self, expression: &str, keys: RangeInclusive<Key>, limit: usize) -> Result<Vec<BlockId>> {
        let sql = "SELECT rowid FROM words WHERE words MATCH ?1 AND rowid >= ?2 AND rowid < ?3 ORDER BY rowid";
        let range = (expression, BlockId::first(*keys.start()).0, BlockId::first(keys.end() + 1).0);
        let mut statement = self.0.prepare_cached(sql)?;
        let found = statement.query_map(range, |row| row.get(0).map(BlockId))?;
        Ok(found.take(limit).collect::<rusqlite::Result<_>>()?)
    }

    /// A block with its text; empty if it does not exist.
    pub fn block(&self, id: BlockId) -> Result<Block> {
        let unpack = |row: &Row| {
            let blob = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_blob()?);
            Block::unpack(blob(0)?, blob(1)?)
                .map_err(|error| rusqlite::Error::FromSqlConversionFailure(1, Type::Blob, error.into()))
        };
        Ok(self.one("SELECT places, text FROM blocks WHERE id = ?1", [id.0], unpack)?.unwrap_or_default())
    }

    /// A document's blocks in these fields, in order.
    pub fn blocks(&self, key: Key, fields: RangeInclusive<Field>) -> Result<Vec<BlockId>> {
        let (first, last) = (BlockId::new(key, *fields.start(), 0), BlockId::new(key, *fields.end(), 0));
        let range = [first.0, last.0 + super::block::MAX_BLOCKS as i64];
        self.all("SELECT id FROM blocks WHERE id >= ?1 AND id < ?2", range, |row| row.get(0).map(BlockId))
    }

    /// A document's key and the stamp with which it was indexed.
    pub fn find(&self, folder: Folder, name: &str) -> Result<Option<(Key, i64)>> {
        let sql = "SELECT key, stamp FROM documents WHERE shelf = ?1 AND name = ?2";
        self.one(sql, (folder, name), |row| row.try_into())
    }

    pub fn name(&self, key: Key) -> Result<Option<String>> {
        self.one("SELECT name FROM documents WHERE key = ?1", [key], |row| row.get(0))
    }

    /// The bytes in a document's fields that are [`Field::is_talk`].
    pub fn said_bytes(&self, key: Key) -> Result<usize> {
        Ok(self.one("SELECT said_bytes FROM documents WHERE key = ?1", [key], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn count(&self, folder: Folder) -> Result<usize> {
        Ok(self.one("SELECT count(*) FROM documents WHERE shelf = ?1", [folder], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn last_key(&self) -> Result<Key> {
        Ok(self.one("SELECT key FROM documents ORDER BY key DESC LIMIT 1", [], |row| row.get(0))?.unwrap_or(0))
    }

    /// When a chat was active. The catalog's date stands for whatever has not been indexed yet.
    pub fn activity(&self, CatalogRow { name, entry, .. }: &CatalogRow) -> Result<Activity> {
        let sql = "SELECT updated_at, activity FROM documents WHERE shelf = ?1 AND name = ?2";
        let indexed = self.one(sql, (Folder::Chats, name), |row| Ok((row.get::<_, i64>(0)?, activity_in(row)?)))?;
        Ok(match indexed {
            Some((updated_at, activity)) if updated_at >= entry.updated_at => activity,
            outdated => outdated.unwrap_or_default().1.with([entry.updated_at]),
        })
    }

    /// When each indexed chat was active.
    pub fn activities(&self) -> Result<Vec<(Key, Activity)>> {
        let sql = "SELECT key, activity FROM documents WHERE +shelf = ?1";
        self.all(sql, [Folder::Chats], |row| Ok((row.get(0)?, activity_in(row)?)))
    }

    /// Visits the key and name of these documents, newest first. `keys` must be sorted.
    pub fn newest_first(
        &self,
        folder: Folder,
        keys: &[Key],
        mut visit: impl FnMut(Key, &str) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        // Look a few keys up one by one. With many, a scan from the newest document meets them sooner.
        if (keys.len() as i64).saturating_pow(2) < self.last_key()? * 4 {
            let (sql, mut found) =
                ("SELECT updated_at, written_ms, name, key FROM documents WHERE key = ?1", Vec::new());
            for key in keys {
                found.extend(self.one(sql, [key], |row| <(i64, i64, String, Key)>::try_from(row))?);
            }
            found.sort_unstable();
            for (.., name, key) in found.into_iter().rev() {
                if visit(key, &name)?.is_break() {
                    break;
                }
            }
            return Ok(());
        }
        let sql =
            "SELECT key, name FROM documents WHERE shelf = ?1 ORDER BY updated_at DESC, written_ms DESC, name DESC";
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query([folder])?;
        while let Some(row) = rows.next()? {
            let key = row.get(0)?;
            if keys.binary_search(&key).is_ok() && visit(key, &row.get::<_, String>(1)?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// One of a document's [`super::facets`], with a line end before and after each value.
    pub fn facet(&self, folder: Folder, name: &str, facet: &str) -> Result<String> {
        let sql = "SELECT list FROM documents JOIN facets USING (key) WHERE shelf = ?1 AND name = ?2 AND facet = ?3";
        Ok(self.one(sql, (folder, name, facet), |row| row.get(0))?.unwrap_or_default())
    }

    /// The name and facet of each document whose facet contains `part`.
    pub fn with_facet(&self, folder: Folder, facet: &str, part: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT name, list FROM facets CROSS JOIN documents USING (key)
            WHERE shelf = ?1 AND facet = ?2 AND instr(list, ?3)";
        self.all(sql, (folder, facet, part), |row| row.try_into())
    }

    /// The stamp with which each of a folder's documents was indexed, by name.
    pub(super) fn stamps(&self, folder: Folder) -> Result<HashMap<String, i64>> {
        self.all("SELECT name, stamp FROM documents WHERE shelf = ?1", [folder], |row| row.try_into())
    }

    pub(super) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<C> {
        Ok(self.0.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }
}
