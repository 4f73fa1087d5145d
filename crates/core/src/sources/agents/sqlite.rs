//! Reads an agent's SQLite database, while the agent may be writing to it.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, Row};

use crate::files;
use crate::sources::file_name;

/// Opens a database without writing anything. By default even a reader creates `-wal` and `-shm`, and writes to one.
pub fn open(path: &Path) -> rusqlite::Result<Connection> {
    let (has_log, is_shared) = (beside(path, "-wal").exists(), beside(path, "-shm").exists());
    let options = match (has_log, is_shared) {
        (false, _) => "immutable=1",
        (true, true) => "readonly_shm=1",
        (true, false) if cfg!(windows) => "vfs=win32-none",
        (true, false) => "vfs=unix-none",
    };
    let name = path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(format!("file:{name}?{options}"), flags)?;
    if has_log && !is_shared {
        // In this mode SQLite keeps in memory what the missing `-shm` file would hold.
        database.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    Ok(database)
}

pub fn query<T>(
    database: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    database.prepare_cached(sql)?.query_map(values, read)?.collect()
}

/// Stamps the write-ahead log too, since SQLite writes there first.
pub fn stamp(path: &Path) -> i64 {
    [path, &beside(path, "-wal")].iter().flat_map(|path| path.metadata()).map(|file| files::stamp(&file)).sum()
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    path.with_file_name(file_name(path) + ending)
}
