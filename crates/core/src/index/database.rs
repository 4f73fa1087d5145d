//! One SQLite file that may be deleted or damaged at any time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension};

use super::machine;
use crate::store::lock::Locks;
use crate::{Result, files};

const LAYOUT: &str = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;";
const FACTS: &str = "CREATE TABLE facts(name TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID;";

#[derive(Debug)]
pub struct Database {
    path: PathBuf,
    schema: &'static str,
    page_bytes: usize,
    /// Keeps the in-memory database alive once the file has proved unusable, as on a full disk.
    in_memory: Mutex<Option<Connection>>,
}

impl Database {
    /// Describes this machine's database `name` in `folder`, without touching it.
    pub fn new(folder: &Path, name: &str, schema: &'static str, page_bytes: usize) -> Self {
        Self { path: folder.join(machine::file_name(name)), schema, page_bytes, in_memory: Mutex::new(None) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens a connection for one operation, or one burst of them. A long-lived one would go on using a deleted file, and would crash the
    /// editor if its mapped memory were truncated.
    pub fn connect(&self, locks: &Locks) -> Result<Connection> {
        if self.is_in_memory() {
            return configure(Connection::open(self.memory_name())?);
        }
        if self.path.exists() {
            let connection = configure(Connection::open(&self.path)?)?;
            if has_schema(&connection)? {
                return Ok(connection);
            }
        }
        let _lock = locks.exclusive("index")?;
        if !self.path.exists() {
            self.discard()?;
            // SQLite gives the `-wal` and `-shm` files the mode of the database's.
            files::write(&self.path, b"")?;
        }
        let connection = configure(Connection::open(&self.path)?)?;
        self.create(&connection)?;
        Ok(connection)
    }

    /// Deletes the file, so that the next connection starts from nothing.
    pub fn discard(&self) -> Result<()> {
        discard(&self.path)
    }

    /// Keeps the database in memory for the rest of this process.
    pub fn move_to_memory(&self) -> Result<()> {
        let mut keeper = self.in_memory.lock();
        if keeper.is_none() {
            let connection = Connection::open(self.memory_name())?;
            self.create(&connection)?;
            *keeper = Some(connection);
        }
        Ok(())
    }

    pub fn is_in_memory(&self) -> bool {
        self.in_memory.lock().is_some()
    }

    /// Changes if the file is replaced or cut short. None if there is no file, or if the system cannot tell.
    pub fn file_id(&self) -> Option<u64> {
        #[cfg(unix)]
        let id = |file: std::fs::Metadata| (file.len() > 0).then(|| std::os::unix::fs::MetadataExt::ino(&file));
        #[cfg(not(unix))]
        let id = |_| None;
        self.path.metadata().ok().filter(|_| !self.is_in_memory()).and_then(id)
    }

    pub fn size(&self) -> u64 {
        self.path.metadata().map_or(0, |metadata| metadata.len())
    }

    fn create(&self, connection: &Connection) -> Result<()> {
        if !has_schema(connection)? {
            let Self { schema, page_bytes, .. } = self;
            connection.execute_batch(&format!(
                "PRAGMA page_size = {page_bytes}; {LAYOUT} BEGIN IMMEDIATE; {FACTS} {schema} PRAGMA user_version = 1; COMMIT;"
            ))?;
        }
        Ok(())
    }

    fn memory_name(&self) -> String {
        format!("file:/{:x}?vfs=memdb", xxhash_rust::xxh3::xxh3_64(self.path.as_os_str().as_encoded_bytes()))
    }
}

/// Deletes a database with its `-wal` and `-shm` files.
pub fn discard(path: &Path) -> Result<()> {
    ["db", "db-wal", "db-shm"].iter().try_for_each(|ending| files::remove(&path.with_extension(ending)))
}

fn configure(connection: Connection) -> Result<Connection> {
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.execute_batch("PRAGMA synchronous = NORMAL")?;
    Ok(connection)
}

fn has_schema(connection: &Connection) -> Result<bool> {
    Ok(connection.query_row("PRAGMA user_version", [], |row| row.get(0))?)
}

/// Starts a read transaction, which saves a file lock per lookup. The cache is small: few pages are read twice, and
/// fresh memory costs more than reading them again.
pub fn begin_reading(connection: &Connection) -> Result<()> {
    Ok(connection.execute_batch("PRAGMA cache_size = -400; BEGIN")?)
}

/// Reads a named number from the database's metadata table.
pub fn fact(connection: &Connection, name: &str) -> Result<Option<i64>> {
    let value = connection.query_row("SELECT value FROM facts WHERE name = ?1", [name], |row| row.get(0));
    Ok(value.optional()?.flatten())
}

/// Sets or clears a [`fact`], writing only if it changes.
pub fn set_fact(connection: &Connection, name: &str, value: Option<i64>) -> Result<()> {
    if fact(connection, name)? != value {
        connection.execute("REPLACE INTO facts VALUES (?1, ?2)", (name, value))?;
    }
    Ok(())
}

/// What can be done about a failure of SQLite.
#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The file cannot be opened or written.
    UseMemory,
    /// The file is damaged, or has another schema.
    Rebuild,
    /// Nothing says that the files are at fault, so they stay as they are.
    Report,
}

/// SQLite has no code for a file whose tables are not ours, only these messages.
const FOREIGN_CONTENT: [&str; 6] =
    ["no such table", "no such column", "has no column", "already exists", "file format", "vtable constructor failed"];

impl Remedy {
    pub fn for_error(error: &rusqlite::Error) -> Self {
        use ErrorCode::*;
        use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
        let is_odd_row = matches!(
            error,
            FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..) | Utf8Error(..)
        );
        match error.sqlite_error_code() {
            Some(CannotOpen | DiskFull | PermissionDenied | ReadOnly | SystemIoFailure) => Self::UseMemory,
            Some(DatabaseCorrupt | NotADatabase) => Self::Rebuild,
            _ if is_odd_row || FOREIGN_CONTENT.iter().any(|sign| error.to_string().contains(sign)) => Self::Rebuild,
            _ => Self::Report,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Before 3.51.3, two connections that write and checkpoint at once can damage a database in WAL mode.
    #[test]
    fn sqlite_has_the_fix_for_the_wal_reset_bug() {
        assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
    }

    #[test]
    fn only_signs_of_damage_call_for_a_rebuild() {
        let connection = Connection::open_in_memory().unwrap();
        let remedy = |sql| Remedy::for_error(&connection.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap_err());
        assert_eq!(remedy("SELECT 1 FROM entries"), Remedy::Rebuild);
        assert_eq!(remedy("SELECT 'not a number'"), Remedy::Rebuild);
        assert_eq!(remedy("SELECT zeroblob(2000000000)"), Remedy::Report);
        assert_eq!(remedy("SELECT nonsense nonsense nonsense"), Remedy::Report);
    }
}
