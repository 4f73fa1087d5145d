//! A row for each file in the store: enough to list, sort and filter without opening any.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;

use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql, params};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::database::{fact, set_fact};
use super::tokens;
use crate::Result;
use crate::chat::Entry;
use crate::store::Folder;

/// The name carries a version, so that releases that differ in the schema or in how they fill it can run side by side.
pub const NAME: &str = "catalog-8";

/// Small, since each lookup reads a whole page.
pub const PAGE_BYTES: usize = 4096;

pub const SCHEMA: &str = "
    CREATE TABLE entries(
        folder INTEGER, name TEXT, stamp INTEGER, damage TEXT, touched_at INTEGER, written_ms INTEGER, letters INTEGER,
        save_id TEXT, title TEXT, updated_at INTEGER, model TEXT, adapter TEXT, message_count INTEGER,
        token_estimate INTEGER, cwd TEXT, project_root TEXT, pinned INTEGER, parent TEXT, meta TEXT,
        repository TEXT, branch TEXT, headless INTEGER, repository_name TEXT, unsent_fork INTEGER,
        PRIMARY KEY (folder, name)) WITHOUT ROWID;
    CREATE INDEX recent ON entries(folder, updated_at, written_ms, name, letters) WHERE damage IS NULL;
    CREATE INDEX pinned ON entries(folder, updated_at, written_ms) WHERE pinned;
    CREATE INDEX damaged ON entries(damage) WHERE damage IS NOT NULL;
    CREATE TABLE stale(mark INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, stage INTEGER);
    CREATE INDEX stages ON stale(stage);
    CREATE TABLE columns(id INTEGER PRIMARY KEY, json TEXT);
    INSERT INTO facts VALUES ('checksum', 0);";

const COLUMNS: &str = "name, stamp, touched_at, written_ms, save_id, title, updated_at, model, adapter, message_count,
    token_estimate, cwd, project_root, pinned, parent, meta, repository, branch, headless, repository_name, unsent_fork";
const REVISION: &str = "revision";
const CHECKSUM: &str = "checksum";
const LAST_TOUCHED: &str = "last_touched";
const NEWEST_FIRST: &str = "ORDER BY updated_at DESC, written_ms DESC, name DESC";

#[derive(Debug, Clone, Default)]
pub struct CatalogRow {
    pub name: String,
    /// The file's stamp when it was read; 0 for a provisional row, which came from `index.json`.
    pub stamp: i64,
    /// When the chat was last continued or restored from the trash; expiry counts from here.
    pub touched_at: i64,
    /// When the file was written, which orders chats that are dated to the same second.
    pub written_ms: i64,
    pub entry: Entry,
    /// Why the file cannot be read. Such a row is in no listing.
    pub damage: Option<String>,
}

impl CatalogRow {
    /// A sort key that is greater for newer rows.
    pub fn recency(&self) -> (i64, i64, &str) {
        (self.entry.updated_at, self.written_ms, &self.name)
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let entry = Entry {
            save_id: row.get(4)?,
            title: row.get(5)?,
            updated_at: row.get(6)?,
            model: row.get(7)?,
            adapter: row.get(8)?,
            message_count: row.get(9)?,
            token_estimate: row.get(10)?,
            cwd: row.get(11)?,
            project_root: row.get(12)?,
            repository: row.get(16)?,
            branch: row.get(17)?,
            pinned: row.get(13)?,
            headless: row.get(18)?,
            repository_name: row.get(19)?,
            unsent_fork: row.get(20)?,
            parent: row.get(14)?,
            meta: row.get::<_, Option<String>>(15)?.and_then(|json| serde_json::from_str(&json).ok()),
        };
        Ok(Self {
            name: row.get(0)?,
            stamp: row.get(1)?,
            touched_at: row.get(2)?,
            written_ms: row.get(3)?,
            entry,
            damage: None,
        })
    }
}

impl ToSql for Folder {
    fn to_sql(&self, parameter: rusqlite::types::Assign) -> rusqlite::Result<()> {
        (self.number() as i64).to_sql(parameter)
    }
}

pub fn file_hash(folder: Folder, name: &str, stamp: i64) -> i64 {
    (xxh3_64_with_seed(name.as_bytes(), (stamp as u64) << 8 | folder.number() as u64) >> 1) as i64
}

pub struct Catalog(pub(super) Connection);

impl Catalog {
    /// `connection` is to a database with [`SCHEMA`].
    pub fn new(connection: Connection) -> Result<Self> {
        // Syncing is needless: the next scan repairs what a power cut loses.
        // Without secure_delete, a purged chat's title would linger in free pages.
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")?;
        Ok(Self(connection))
    }

    /// Runs `change` as one transaction, and changes the [`Catalog::revision`].
    pub fn write(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let transaction = rusqlite::Transaction::new_unchecked(&self.0, rusqlite::TransactionBehavior::Immediate)?;
        change()?;
        self.0.execute("DELETE FROM columns", [])?;
        // Random, because a counter would start again in a rebuilt catalog.
        self.set_fact(REVISION, Some((RandomState::new().hash_one(0) >> 12) as i64))?;
        Ok(transaction.commit()?)
    }

    pub fn put(&self, folder: Folder, row: &CatalogRow) -> Result<()> {
        let CatalogRow { name, stamp, touched_at, written_ms, entry: e, damage } = row;
        let sql = format!("REPLACE INTO entries(folder, damage, letters, {COLUMNS}) VALUES ({})", ["?"; 24].join(","));
        self.change_checksum(folder, name, Some(*stamp))?;
        let meta = e.meta.as_ref().map(ToString::to_string);
        #[rustfmt::skip]
        self.0.prepare_cached(&sql)?.execute(params![
            folder, damage, tokens::letters(&e.title), name, stamp, touched_at, written_ms, e.save_id, e.title,
            e.updated_at, e.model, e.adapter, e.message_count, e.token_estimate, e.cwd, e.project_root, e.pinned,
            e.parent, meta, e.repository, e.branch, e.headless, e.repository_name, e.unsent_fork,
        ])?;
        if folder == Folder::Chats {
            let raise = "UPDATE facts SET value = ?2 WHERE name = ?1 AND value < ?2";
            self.0.prepare_cached(raise)?.execute((LAST_TOUCHED, touched_at))?;
        }
        Ok(())
    }

    /// The latest [`CatalogRow::touched_at`] of any chat. It is stored, so that a save need not read every row.
    pub fn last_touched(&self) -> Result<i64> {
        if self.fact(LAST_TOUCHED)?.is_none() {
            let sql = "REPLACE INTO facts SELECT ?1, coalesce(max(touched_at), 0) FROM entries WHERE folder = ?2";
            self.0.execute(sql, (LAST_TOUCHED, Folder::Chats))?;
        }
        Ok(self.fact(LAST_TOUCHED)?.unwrap_or(0))
    }

    /// The [`file_hash`]es of all rows, joined by XOR. If the files give the same, every row is up to date.
    pub fn checksum(&self) -> Result<Option<i64>> {
        self.fact(CHECKSUM)
    }

    fn change_checksum(&self, folder: Folder, name: &str, stamp: Option<i64>) -> Result<()> {
        let stamps = [self.stamp(folder, name)?, stamp].into_iter().flatten();
        let change = stamps.fold(0, |all, stamp| all ^ file_hash(folder, name, stamp));
        // SQL has no XOR.
        let sql = "UPDATE facts SET value = (value | ?2) - (value & ?2) WHERE name = ?1";
        Ok(self.0.prepare_cached(sql)?.execute((CHECKSUM, change)).map(drop)?)
    }

    pub fn remove(&self, folder: Folder, name: &str) -> Result<()> {
        self.change_checksum(folder, name, None)?;
        self.0.prepare_cached("DELETE FROM entries WHERE folder = ?1 AND name = ?2")?.execute((folder, name))?;
        Ok(())
    }

    /// None if the file is absent or damaged.
    pub fn get(&self, folder: Folder, name: &str) -> Result<Option<CatalogRow>> {
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE folder = ?1 AND name = ?2 AND damage IS NULL");
        Ok(self.0.prepare_cached(&sql)?.query_row((folder, name), CatalogRow::from_row).optional()?)
    }

    /// Every readable file in a folder, by name.
    pub fn all(&self, folder: Folder) -> Result<Vec<CatalogRow>> {
        self.collect("WHERE folder = ?1 AND +damage IS NULL", [folder])
    }

    pub fn pinned(&self, folder: Folder) -> Result<Vec<CatalogRow>> {
        self.collect(&format!("INDEXED BY pinned WHERE folder = ?1 AND pinned {NEWEST_FIRST}"), [folder])
    }

    /// The chats that were forked from `parent`, by id, which is oldest first.
    pub fn forks(&self, parent: &str) -> Result<Vec<CatalogRow>> {
        self.collect("WHERE folder = ?1 AND parent = ?2 AND +damage IS NULL ORDER BY name", (Folder::Chats, parent))
    }

    /// The rows of the chats that were had with any of these adapters, newest first.
    pub fn with_adapters<'a>(
        &self,
        folder: Folder,
        adapters: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<CatalogRow>> {
        let clause = "WHERE folder = ?1 AND +damage IS NULL AND adapter IN (SELECT value FROM json_each(?2))";
        let mut rows = self.collect(clause, (folder, serde_json::Value::from_iter(adapters).to_string()))?;
        rows.sort_by(|a, b| b.recency().cmp(&a.recency()));
        Ok(rows)
    }

    /// The rows whose titles have all of these [`tokens::letters`], newest first.
    pub fn with_letters(&self, folder: Folder, letters: i64) -> Result<Vec<CatalogRow>> {
        let clause = format!("WHERE folder = ?1 AND damage IS NULL AND letters & ?2 = ?2 {NEWEST_FIRST}");
        self.collect(&clause, (folder, letters))
    }

    /// Visits a folder's readable files, newest first. Rows after a break are not read.
    pub fn newest_first(
        &self,
        folder: Folder,
        mut visit: impl FnMut(CatalogRow) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE folder = ?1 AND damage IS NULL {NEWEST_FIRST}");
        for row in self.0.prepare_cached(&sql)?.query_map([folder], CatalogRow::from_row)? {
            if visit(row?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The stamp of every file in a folder, damaged ones too.
    pub fn stamps(&self, folder: Folder) -> Result<HashMap<String, i64>> {
        let mut statement = self.0.prepare_cached("SELECT name, stamp FROM entries WHERE folder = ?1")?;
        Ok(statement.query_map([folder], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn stamp(&self, folder: Folder, name: &str) -> Result<Option<i64>> {
        let mut statement = self.0.prepare_cached("SELECT stamp FROM entries WHERE folder = ?1 AND name = ?2")?;
        Ok(statement.query_row((folder, name), |row| row.get(0)).optional()?)
    }

    /// For each file that cannot be read, a message that names it.
    pub fn damage(&self) -> Result<Vec<String>> {
        let mut statement = self.0.prepare("SELECT damage FROM entries WHERE damage IS NOT NULL")?;
        Ok(statement.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    /// A number, small enough for Lua, that changes whenever a row does.
    pub fn revision(&self) -> Result<i64> {
        Ok(self.fact(REVISION)?.unwrap_or(0))
    }

    pub fn fact(&self, name: &str) -> Result<Option<i64>> {
        fact(&self.0, name)
    }

    pub fn set_fact(&self, name: &str, value: Option<i64>) -> Result<()> {
        set_fact(&self.0, name, value)
    }

    fn collect(&self, clause: &str, params: impl Params) -> Result<Vec<CatalogRow>> {
        let mut statement = self.0.prepare(&format!("SELECT {COLUMNS} FROM entries {clause}"))?;
        Ok(statement.query_map(params, CatalogRow::from_row)?.collect::<rusqlite::Result<_>>()?)
    }
}
