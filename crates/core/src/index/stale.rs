//! The set of stale keys: those whose files have changed since they were indexed. It is a table of the catalog, so that
//! it outlasts the process that found a change, and any process can do the work.

use rusqlite::ToSql;

use super::catalog::Catalog;
use crate::Result;

/// Which parts of the index are out of date for a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The catalog rows and the text.
    Rows,
    /// The rows and the text, but listings can use a provisional row copied from `index.json`.
    Provisional,
    /// Only the text.
    Text,
}

impl ToSql for Stage {
    fn to_sql(&self, parameter: rusqlite::types::Assign) -> rusqlite::Result<()> {
        (*self as i64).to_sql(parameter)
    }
}

#[derive(Debug)]
pub(super) struct Stale {
    /// New each time the key is marked, so that work on an earlier change does not clear a later one.
    mark: i64,
    /// A chat's id, or a [`crate::store::TrashItem::key`].
    pub key: String,
}

impl Catalog {
    /// Adds keys to the set. A key that is already there never moves to a later stage.
    pub(super) fn mark(&self, stage: Stage, keys: &[String]) -> Result<()> {
        let clash = if stage == Stage::Rows { "REPLACE" } else { "IGNORE" };
        let mut insert = self.0.prepare_cached(&format!("INSERT OR {clash} INTO stale(key, stage) VALUES (?1, ?2)"))?;
        self.for_each(keys, |key| insert.execute((key, stage)))
    }

    /// The keys at a stage, newest first, since ids sort by time.
    pub(super) fn stale(&self, stage: Stage) -> Result<Vec<Stale>> {
        let mut select = self.0.prepare_cached("SELECT mark, key FROM stale WHERE stage = ?1 ORDER BY key DESC")?;
        let found = select.query_map([stage], |row| Ok(Stale { mark: row.get(0)?, key: row.get(1)? }))?;
        Ok(found.collect::<rusqlite::Result<_>>()?)
    }

    /// Moves a key on to `stage`, unless it has been marked again. The caller has begun a transaction.
    pub(super) fn advance(&self, done: &Stale, stage: Stage) -> Result<()> {
        let mut update = self.0.prepare_cached("UPDATE stale SET stage = max(stage, ?2) WHERE mark = ?1")?;
        Ok(update.execute((done.mark, stage)).map(drop)?)
    }

    /// Takes keys out of the set, unless they have been marked again.
    pub(super) fn clear(&self, done: &[Stale]) -> Result<()> {
        let mut delete = self.0.prepare_cached("DELETE FROM stale WHERE mark = ?1")?;
        self.for_each(done, |stale| delete.execute([stale.mark]))
    }

    fn for_each<T>(&self, items: &[T], mut run: impl FnMut(&T) -> rusqlite::Result<usize>) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let transaction = rusqlite::Transaction::new_unchecked(&self.0, rusqlite::TransactionBehavior::Immediate)?;
        items.iter().try_for_each(|item| run(item).map(drop))?;
        Ok(transaction.commit()?)
    }
}
