//! Stores summaries, and makes them for many chats through an endpoint, a few at a time.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use serde::Serialize;

use super::History;
use crate::chat::Chat;
use crate::chat::fields::PROJECT_ROOT;
use crate::llm::endpoint::Endpoint;
use crate::llm::summary::{Options, Summary};
use crate::mask::{Masker, Pass};
use crate::store::{Folder, SummaryEntry};
use crate::{Result, files, time};

/// The field of a summary's entry that identifies the messages summarised.
const FINGERPRINT: &str = "fingerprint";

/// A summary that has just been stored.
#[derive(Debug, Serialize)]
pub struct SavedSummary {
    #[serde(flatten)]
    entry: SummaryEntry,
    content: String,
    path: PathBuf,
}

impl History {
    /// Stores `content` as the summary of `chat`, in place of any earlier one.
    pub fn save_summary(&self, id: &str, chat: &Chat, content: &str) -> Result<SavedSummary> {
        let path = self.store.path(Folder::Summaries, id)?;
        // The chat may have been renamed while the LLM was writing.
        let stored = self.store.chat_or_deleted(id).ok().flatten();
        // A secret may also have been redacted from the file while the buffer still had it.
        let removed = self.store.removed_secrets(chat, stored.as_ref())?;
        let content = &*Pass::new(&removed).text(content);
        let entry = SummaryEntry {
            summary_id: id.into(),
            chat_id: id.into(),
            chat_title: Pass::new(&removed).title(stored.as_ref().unwrap_or(chat)),
            generated_at: time::now(),
            project_root: chat.get(PROJECT_ROOT).map(Into::into),
        };
        self.change(id, |_| {
            files::write(&path, content.as_bytes())?;
            self.store.edit_summary_index(|index| {
                entry.merge_into(index);
                index[id][FINGERPRINT] = fingerprint(chat).into();
            })
        })?;
        Ok(SavedSummary { entry, content: content.into(), path })
    }

    /// Whether the stored summary was made from exactly these messages.
    pub fn has_current_summary(&self, id: &str, chat: &Chat) -> bool {
        let index = self.store.summary_index().unwrap_or_default();
        let covers = index.get(id).is_some_and(|entry| entry[FINGERPRINT] == fingerprint(chat));
        covers && self.store.has(Folder::Summaries, id)
    }
}

/// A string, since JSON tools round large numbers.
pub(super) fn fingerprint(chat: &Chat) -> String {
    format!("{:016x}", chat.stored_fingerprint())
}

/// After this many failures in a row, the endpoint is taken to be at fault and the batch stops.
const GIVE_UP_AFTER: usize = 5;

/// How the summaries are made.
#[derive(Debug)]
pub struct Batch {
    /// The LLM that writes the summaries.
    pub endpoint: Endpoint,
    /// What goes into each summary.
    pub options: Options,
    /// Masks secrets before a chat is sent.
    pub masker: Masker,
    /// How many summaries are made at once.
    pub jobs: usize,
}

/// The readable chats in which something was said and that have no summary, newest first.
pub fn unsummarized(history: &History) -> Result<Vec<String>> {
    let store = &history.store;
    let summarized: HashSet<String> = store.list(Folder::Summaries)?.into_iter().map(|(id, _)| id).collect();
    let mut entries = history.finder().entries(Folder::Chats)?;
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.updated_at));
    let has_text = |id: &str| store.conversation(id).is_ok_and(|chat| chat.messages().any(|(_, it)| it.is_said()));
    Ok(entries.into_iter().map(|entry| entry.save_id).filter(|id| !summarized.contains(id) && has_text(id)).collect())
}

/// Summarises these chats, and passes each result to `report`. A summary is stored as soon as it is complete, so an
/// interruption loses only those in progress. Returns how many chats were never tried.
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
    let conversation = history.store.conversation(id)?;
    let content = batch.endpoint.run(&mut Summary::new(&batch.masker.conversation(&conversation), &batch.options)?)?;
    history.save_summary(id, &conversation.chat, &content).map(drop)
}
