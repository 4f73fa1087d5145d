//! Which chats have had their time. The clock may be wrong, so no one reading of it removes anything for good.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Deserialize;

use super::History;
use super::scan::chat_record;
use crate::chat::{Chat, seconds};
use crate::index::catalog::Record;
use crate::store::trash::Item;
use crate::store::{Shelf, files};
use crate::{Result, time};

/// In the trash: when each item was first seen to be past its time.
const OVERDUE: &str = ".overdue.json";
/// How long after that an item is kept at least, so that a wrong clock can be put right.
const GRACE: i64 = 7 * time::DAY;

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
        let due = |rank, record: &Record| too_many(rank) || oldest.is_some_and(|oldest| self.is_older(record, oldest));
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

    /// Purges what is past the trash's time at `now`, and was already seen to be so a good while ago.
    pub fn purge_old(&self, retention: &Retention, now: i64) -> Result<()> {
        let path = self.store.folder(Shelf::Trash).join(OVERDUE);
        let noted = files::read_json(&path).ok().flatten().and_then(|noted| serde_json::from_value(noted).ok());
        let (noted, mut waiting): (BTreeMap<String, i64>, _) = (noted.unwrap_or_default(), BTreeMap::new());
        let kept_for = (retention.trash_days * time::DAY as f64) as i64;
        for item in self.store.trash()? {
            let due = (item.deleted_ms / 1000).saturating_add(kept_for);
            if due > now {
                continue;
            }
            let seen = noted.get(&item.name()).copied().filter(|seen| (due..=now).contains(seen)).unwrap_or(now);
            // One that was long overdue at first sight points to a jump of the clock, and gets its whole time again.
            if now - seen >= (seen - due).min(kept_for).max(GRACE) {
                self.purge(&item)?;
            } else {
                waiting.insert(item.name(), seen);
            }
        }
        match waiting {
            _ if waiting == noted => Ok(()),
            _ if waiting.is_empty() => files::remove(&path),
            _ => files::write_json(&path, &waiting),
        }
    }

    /// Makes a chat that has just been dated count as the last touched, even if the clock is behind other chats.
    pub(super) fn rank_first(&self, chat: &mut Chat) {
        let last = self.catalog().and_then(|catalog| catalog.last_touched()).unwrap_or(0);
        chat.set_extra("touched_at", (last > time::now()).then(|| last.saturating_add(1)));
    }

    fn is_older(&self, record: &Record, oldest: i64) -> bool {
        if record.touched_at <= time::now() + time::DAY {
            return record.touched_at < oldest;
        }
        // It was ranked after a chat that is dated in the future, which must not keep it from ageing.
        let restored_long_ago = |chat: Chat| seconds(chat.extra("restored_at")).is_none_or(|time| time < oldest);
        record.entry.updated_at < oldest && self.store.chat(&record.name).is_ok_and(restored_long_ago)
    }

    fn may_expire(&self, record: &Record) -> bool {
        !record.entry.pinned && !self.store.locks.is_open(&record.name)
    }
}
