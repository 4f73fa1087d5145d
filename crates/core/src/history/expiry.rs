//! Which chats have had their time.

use std::ops::ControlFlow;

use serde::Deserialize;

use super::History;
use super::scan::chat_record;
use crate::index::catalog::Record;
use crate::store::Shelf;
use crate::store::trash::Item;
use crate::{Result, time};

/// How long things are kept.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Retention {
    /// Chats untouched for more days than this expire; 0 is never.
    pub expiration_days: f64,
    /// Chats beyond this many of the newest expire; 0 is no limit.
    pub max_chats: usize,
    /// The trash keeps things for this many days.
    pub trash_days: f64,
}

impl Retention {
    /// Whether any chat can expire.
    pub fn expires_chats(&self) -> bool {
        self.expiration_days > 0.0 || self.max_chats > 0
    }
}

fn days_ago(days: f64) -> i64 {
    time::now().saturating_sub((days * time::DAY as f64) as i64)
}

impl History {
    /// The chats that [`History::expire`] would move. Pinned and open chats never expire.
    pub fn expired(&self, retention: &Retention) -> Result<Vec<Record>> {
        if !retention.expires_chats() {
            return Ok(Vec::new());
        }
        let mut records = self.mending(|| self.current_catalog()?.all(Shelf::Chats))?;
        records.sort_by(|a, b| (b.touched_at, b.recency()).cmp(&(a.touched_at, a.recency())));
        let too_many = |rank| retention.max_chats > 0 && rank >= retention.max_chats;
        let oldest = (retention.expiration_days > 0.0).then(|| days_ago(retention.expiration_days));
        let due = |rank, record: &Record| too_many(rank) || oldest.is_some_and(|oldest| record.touched_at < oldest);
        let expired =
            records.into_iter().enumerate().filter(|(rank, record)| due(*rank, record) && self.may_expire(record));
        Ok(expired.map(|(_, record)| record).collect())
    }

    /// Moves expired chats to the trash, telling `moved` of each, until it says to stop.
    pub fn expire(&self, retention: &Retention, mut moved: impl FnMut(Item) -> ControlFlow<()>) -> Result<()> {
        for seen in self.expired(retention)? {
            let id = &seen.name;
            let lock = self.store.locks.chat(id)?;
            // Another editor may have continued, pinned or opened it since the catalog was read.
            let now = self.store.chat(id).ok().zip(self.store.metadata(Shelf::Chats, id));
            let now = now.map(|(chat, file)| chat_record(id, &chat, &file));
            if now.is_some_and(|now| now.touched_at <= seen.touched_at && self.may_expire(&now)) {
                let item = self.move_to_trash(Shelf::Chats, id)?;
                drop(lock);
                if moved(item).is_break() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Purges what has been in the trash for longer than it keeps things. Says how many items that was.
    pub fn purge_old(&self, retention: &Retention) -> Result<usize> {
        let oldest = days_ago(retention.trash_days);
        let old: Vec<Item> = self.store.trash()?.into_iter().filter(|item| item.deleted_ms / 1000 <= oldest).collect();
        old.iter().try_for_each(|item| self.purge(item))?;
        Ok(old.len())
    }

    fn may_expire(&self, record: &Record) -> bool {
        !record.entry.pinned && !self.store.locks.is_open(&record.name)
    }
}
