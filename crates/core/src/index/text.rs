//! Brings the text index up to date with the files that are marked as changed. What it indexes as one, a document, is
//! a chat with its archive and summary, a summary with its chat's title, or an item in the trash.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::block::Place;
use super::catalog::{Catalog, Record};
use super::document::{Document, Indexed};
use super::fulltext::FullText;
use super::rows::files_of;
use super::stale::{Stage, Stale};
use super::vocabulary::NewWords;
use super::{Index, machine};
use crate::Result;
use crate::chat::conversation::Conversation;
use crate::chat::passages::Field;
use crate::edits::{Changes, footprint};
use crate::store::{Folder, trash};

/// How much work a quit in the middle of indexing can cost.
const COMMIT_EVERY: Duration = Duration::from_secs(1);
/// From this many documents on, speed counts for more than memory.
pub(super) const BULK: usize = 200;
/// How many documents may wait for SQLite, which takes none while it commits.
const READ_AHEAD: usize = 16;
const INDEXED: [Folder; 2] = [Folder::Chats, Folder::Summaries];
/// When something was last purged, until its words have been wiped from the text index's file.
pub(super) const LAST_PURGE: &str = "last_purge";

/// How far indexing has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// Documents indexed so far.
    pub done: usize,
    /// Documents that needed it.
    pub total: usize,
}

/// A document that is not in the index as it is in the store.
struct Work {
    folder: Folder,
    /// Its row, or only its name if it has gone or is damaged.
    record: Record,
    /// The sum of its files' stamps; none if it has gone.
    stamp: Option<i64>,
    is_new: bool,
}

impl Index {
    /// Reads every marked file into the catalog, and returns the catalog's revision.
    pub fn update_rows(&self) -> Result<i64> {
        self.mending(|| self.update_rows_of(&self.catalog()?))
    }

    fn update_rows_of(&self, catalog: &Catalog) -> Result<i64> {
        let listing = self.listing.lock();
        self.update_listed_rows(catalog)?;
        drop(listing);
        self.read_rows(catalog, &catalog.stale(Stage::Borrowed)?)?;
        catalog.revision()
    }

    /// [`Index::check_all`] and [`Index::update_rows`], for a process that has no watcher.
    pub fn refresh_rows(&self) -> Result<()> {
        self.check_all().and_then(|()| self.update_rows()).map(drop)
    }

    /// Checks every file and every document, and does all the work that this finds; see [`Index::update`].
    pub fn refresh(&self, report: impl FnMut(Progress) -> ControlFlow<()>) -> Result<()> {
        self.check_all().and_then(|()| self.update(true, report))
    }

    /// Indexes whatever is marked, newest first; if `distrust`, also any document that differs from its rows, as after
    /// a power cut. `report` can stop it, and then what is done stays done.
    pub fn update(&self, distrust: bool, mut report: impl FnMut(Progress) -> ControlFlow<()>) -> Result<()> {
        self.mending(|| {
            let fulltext = self.fulltext()?;
            let was_built = fulltext.is_built()?;
            let catalog = if was_built { self.catalog()? } else { self.current_catalog()? };
            let last_purge = catalog.fact(LAST_PURGE)?;
            self.update_rows_of(&catalog)?;
            if distrust || !was_built {
                catalog.mark(Stage::Text, &differing_documents(&catalog, &fulltext)?)?;
            }
            let stale = catalog.stale(Stage::Text)?;
            if self.index_documents(&fulltext, &work_for(&stale, &catalog, &fulltext)?, &mut report)?.is_break() {
                return Ok(());
            }
            catalog.clear(&stale)?;
            fulltext.mark_built()?;
            // Only then, since an editor that was left open across an update would build its own again each time.
            if !was_built || last_purge.is_some() || (distrust && !stale.is_empty()) {
                machine::remove_others(&self.cache, [self.catalog.path(), self.fulltext.path()], last_purge.is_some());
            }
            if last_purge.is_some() {
                fulltext.scrub()?;
                let later_purge = || Ok(catalog.fact(LAST_PURGE)?.filter(|&latest| Some(latest) != last_purge));
                catalog.write(|| later_purge().and_then(|later| catalog.set_fact(LAST_PURGE, later)))?;
            }
            Ok(())
        })
    }

    /// Of many documents, a second thread reads and splits the new ones while this one feeds SQLite. The others are
    /// read here, where it is known which of their blocks need no work.
    fn index_documents(
        &self,
        fulltext: &FullText,
        work: &[Work],
        report: &mut impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        if work.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
        let is_bulk = work.len() >= BULK;
        let new_words = &Mutex::<NewWords>::default();
        let read = move |item: &Work, indexed| {
            let document = self.document(item, indexed);
            let split = document.drafts().filter_map(|(.., draft)| draft.split.as_ref());
            split.for_each(|words| new_words.lock().note_all(words));
            document
        };
        let ahead = move |item: &Work| (is_bulk && item.is_new).then(|| read(item, Indexed::default()));
        std::thread::scope(|scope| {
            let (sender, documents) = mpsc::sync_channel(READ_AHEAD);
            scope.spawn(move || work.iter().try_for_each(|item| sender.send((item, ahead(item))).ok()));
            let mut documents = documents.into_iter().peekable();
            let mut progress = Progress { done: 0, total: work.len() };
            while documents.peek().is_some() {
                if report(progress).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                let start = Instant::now();
                fulltext.write(new_words, || {
                    fulltext.allow_memory(is_bulk)?;
                    while let Some((item, ahead)) = documents.next_if(|_| start.elapsed() < COMMIT_EVERY) {
                        let document = |indexed| ahead.unwrap_or_else(|| read(item, indexed));
                        match item.stamp {
                            Some(stamp) => fulltext.put((item.folder, stamp), &item.record, document, new_words)?,
                            None => fulltext.remove(item.folder, &item.record.name)?,
                        }
                        progress.done += 1;
                    }
                    Ok(())
                })?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// What cannot be read is left out; the catalog reports it, and its stamp changes when it is mended.
    fn document(&self, Work { folder, record, .. }: &Work, indexed: Indexed) -> Document {
        let (mut document, name) = (Document::new(*folder, indexed), &record.name);
        let (conversation, summary) = match (folder, trash::Item::parse(name)) {
            (Folder::Trash, Ok(item)) if item.folder == Folder::Summaries => {
                (None, self.store.trashed_summary(&item).ok())
            }
            (Folder::Trash, Ok(item)) => {
                let deleted = self.store.trashed_conversation(&item).ok();
                (deleted.map(|deleted| Conversation::new(deleted.chat, deleted.archived)), None)
            }
            (Folder::Summaries, _) => (None, self.store.summary(name).ok().flatten()),
            _ => (self.store.conversation(name).ok(), self.store.summary(name).ok().flatten()),
        };
        if let Some(conversation) = &conversation {
            document.add_conversation(conversation);
            let changes = Changes::new(conversation, self.store.edits(name).unwrap_or_default());
            document.facets.extend(footprint::facets(conversation, &changes, record.entry.updated_at));
        }
        document.add(Field::Title, Place::default(), &record.entry.title);
        summary.inspect(|summary| document.add(Field::Summary, Place::default(), summary));
        document.finished()
    }
}

fn work_for(stale: &[Stale], catalog: &Catalog, fulltext: &FullText) -> Result<Vec<Work>> {
    let mut work = Vec::new();
    for Stale { key, .. } in stale {
        let files = files_of(key);
        let stamps = files.iter().map(|(folder, name)| catalog.stamp(*folder, name)).collect::<Result<Vec<_>>>()?;
        let is_document = |folder: &Folder| *folder == Folder::Trash || INDEXED.contains(folder);
        for ((folder, name), own) in files.into_iter().zip(&stamps).filter(|((folder, _), _)| is_document(folder)) {
            let stamp = own.map(|_| stamps.iter().flatten().sum());
            let indexed = fulltext.find(folder, name)?.map(|(_, stamp)| stamp);
            if stamp != indexed {
                let record = catalog.get(folder, name)?.unwrap_or(Record { name: name.into(), ..Record::default() });
                work.push(Work { folder, record, stamp, is_new: indexed.is_none() });
            }
        }
    }
    Ok(work)
}

fn differing_documents(catalog: &Catalog, fulltext: &FullText) -> Result<Vec<String>> {
    let files: Vec<HashMap<_, _>> =
        Folder::BY_ID.iter().map(|&folder| catalog.stamps(folder)).collect::<Result<_>>()?;
    let mut names = Vec::new();
    for (folder, own) in INDEXED.into_iter().zip(&files) {
        let mut indexed = fulltext.stamps(folder)?;
        let stamp = |name| files.iter().filter_map(|stamps| stamps.get(name)).sum();
        names.extend(own.keys().filter(|&name| indexed.remove(name) != Some(stamp(name))).cloned());
        names.extend(indexed.into_keys());
    }
    let (mut indexed, trashed) = (fulltext.stamps(Folder::Trash)?, catalog.stamps(Folder::Trash)?);
    let differing: Vec<_> = trashed.into_iter().filter(|(name, stamp)| indexed.remove(name) != Some(*stamp)).collect();
    names.extend(differing.into_iter().chain(indexed).map(|(name, _)| format!("{}{name}", trash::KEY_PREFIX)));
    Ok(names)
}
