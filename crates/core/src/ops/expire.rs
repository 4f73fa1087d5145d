//! Expires old chats and purges the trash. The clock may be wrong, so a single reading never removes anything for good.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Deserialize;

use super::History;
use super::delete::Reason;
use crate::chat::fields::RESTORED_AT;
use crate::chat::{Chat, Entry};
use crate::index::Needs;
use crate::sources::Agent;
use crate::store::{Folder, TrashItem};
use crate::{Result, files, time};

/// The file in the trash that records when each item was first seen to be overdue.
const OVERDUE: &str = ".overdue.json";
/// An overdue item is kept at least this much longer, so that a wrong clock can be corrected.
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

fn days_ago(days: f64) -> i64 {
    time::now().saturating_sub((days * time::DAY as f64) as i64)
}

impl History {
    /// The chats that are past the limits, each with its [`Chat::touched_at`], the last touched first.
    pub fn expired(&self, retention: &Retention) -> Result<Vec<(Entry, i64)>> {
        if retention.expiration_days <= 0.0 && retention.max_chats == 0 {
            return Ok(Vec::new());
        }
        let mut rows = self.index.read(Needs::Rows, || self.index.current_catalog()?.all(Folder::Chats))?;
        rows.retain(|row| Agent::of_chat(&row.name).is_none());
        rows.sort_by(|a, b| (b.touched_at, b.recency()).cmp(&(a.touched_at, a.recency())));
        let too_many = |rank| retention.max_chats > 0 && rank >= retention.max_chats;
        let oldest = (retention.expiration_days > 0.0).then(|| days_ago(retention.expiration_days));
        let too_old = |entry: &Entry, touched_at| oldest.is_some_and(|oldest| self.is_older(entry, touched_at, oldest));
        let due = rows.into_iter().enumerate().filter(|(rank, row)| {
            (too_many(*rank) || too_old(&row.entry, row.touched_at)) && self.may_expire(&row.entry)
        });
        Ok(due.map(|(_, row)| (row.entry, row.touched_at)).collect())
    }

    /// Moves the [`History::expired`] chats to the trash, and passes each to `moved`, which can stop the run.
    pub fn expire(&self, retention: &Retention, mut moved: impl FnMut(TrashItem) -> ControlFlow<()>) -> Result<()> {
        for (Entry { save_id: id, .. }, seen) in &self.expired(retention)? {
            let lock = self.store.locks.chat(id)?;
            // Another editor may have continued, pinned or opened it since it was listed.
            let Ok(chat) = self.store.chat(id) else { continue };
            let entry = self.store.entry(id, &chat);
            if chat.touched_at(entry.updated_at) <= *seen && self.may_expire(&entry) {
                let item = self.remove(id, Reason::Deleted(&chat))?;
                drop(lock);
                if item.is_some_and(|item| moved(item).is_break()) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Purges the trash items that are overdue at `now`, and were first seen to be overdue at least [`GRACE`] ago.
    pub(crate) fn purge_old(&self, retention: &Retention, now: i64) -> Result<()> {
        let path = self.store.folder(Folder::Trash).join(OVERDUE);
        let known = files::read_json(&path).ok().flatten().and_then(|known| serde_json::from_value(known).ok());
        let (known, mut waiting): (BTreeMap<String, i64>, _) = (known.unwrap_or_default(), BTreeMap::new());
        let kept_for = (retention.trash_days * time::DAY as f64) as i64;
        for item in self.store.trash()? {
            let due = (item.deleted_ms / 1000).saturating_add(kept_for);
            if due > now {
                continue;
            }
            let seen = known.get(&item.name()).copied().filter(|seen| (due..=now).contains(seen)).unwrap_or(now);
            // An item that was long overdue when first seen suggests a clock jump, so it waits as long again.
            if now - seen >= (seen - due).min(kept_for).max(GRACE) {
                self.purge(&item)?;
            } else {
                waiting.insert(item.name(), seen);
            }
        }
        match waiting {
            _ if waiting == known => Ok(()),
            _ if waiting.is_empty() => files::remove(&path),
            _ => files::write_json(&path, &waiting),
        }
    }

    fn is_older(&self, entry: &Entry, touched_at: i64, oldest: i64) -> bool {
        if touched_at <= time::now() + time::DAY {
            return touched_at < oldest;
        }
        // `touched_at` only ranks this chat after one that is dated in the future, so use the chat's own dates.
        let restored_long_ago = |chat: Chat| chat.get(RESTORED_AT).is_none_or(|time| time < oldest);
        entry.updated_at < oldest && self.store.chat(&entry.save_id).is_ok_and(restored_long_ago)
    }

    fn may_expire(&self, entry: &Entry) -> bool {
        !entry.pinned && !self.store.locks.is_open(&entry.save_id)
    }
}
