//! Summarises many saved chats through an endpoint, a few at a time.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::endpoint::Endpoint;
use super::summary::{Options, Summary};
use crate::chat::message::Message;
use crate::mask::Masker;
use crate::store::Folder;
use crate::{History, Result};

/// So many failures with no success between them are the endpoint's fault, not the chats'.
const GIVE_UP_AFTER: usize = 5;

/// How the summaries are made.
#[derive(Debug)]
pub struct Batch {
    /// Who writes them.
    pub endpoint: Endpoint,
    /// What goes into each.
    pub options: Options,
    /// What is kept from the endpoint.
    pub masker: Masker,
    /// How many are made at once.
    pub jobs: usize,
}

/// The readable chats in which something was said and that have no summary, newest first.
pub fn unsummarized(history: &History) -> Result<Vec<String>> {
    history.index().refresh_rows()?;
    let finder = history.finder();
    let summarized: HashSet<String> = finder.store.list(Folder::Summaries)?.into_iter().map(|(id, _)| id).collect();
    let mut entries = finder.entries(Folder::Chats)?;
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.updated_at));
    let has_talk = |id: &String| {
        finder
            .store
            .conversation(id)
            .is_ok_and(|chat| chat.messages().map(|(_, message)| message).any(Message::is_said))
    };
    Ok(entries.into_iter().map(|entry| entry.save_id).filter(|id| !summarized.contains(id) && has_talk(id)).collect())
}

/// Summarises these chats, and tells `report` of each. A summary is stored as soon as it is whole, so an
/// interruption loses only those under way. Says how many chats were never tried.
pub fn summarize(history: &History, ids: &[String], batch: &Batch, report: impl Fn(&str, Result<()>) + Sync) -> usize {
    let (waiting, failures) = (Mutex::new(ids.iter()), AtomicUsize::new(0));
    let next = || (failures.load(Ordering::Relaxed) < GIVE_UP_AFTER).then(|| waiting.lock().next()).flatten();
    std::thread::scope(|scope| {
        for _ in 0..batch.jobs.min(ids.len()) {
            scope.spawn(|| {
                while let Some(id) = next() {
                    let result = summarize_one(history, id, batch);
                    match result {
                        Ok(()) => failures.store(0, Ordering::Relaxed),
                        Err(_) => drop(failures.fetch_add(1, Ordering::Relaxed)),
                    }
                    report(id, result);
                }
            });
        }
    });
    waiting.into_inner().len()
}

fn summarize_one(history: &History, id: &str, batch: &Batch) -> Result<()> {
    let conversation = history.finder().store.conversation(id)?;
    let content = batch.endpoint.run(&mut Summary::new(&batch.masker.conversation(&conversation), &batch.options)?)?;
    history.keeper().save_summary(id, &conversation.chat, &content).map(drop)
}
