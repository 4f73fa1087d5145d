//! Brings the text index up to date with the catalog.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::History;
use super::scan::Depth;
use crate::Result;
use crate::index::RETIRED_FILES;
use crate::index::catalog::Catalog;
use crate::index::database::Database;
use crate::index::document::{self, Document, Field};
use crate::index::fulltext::FullText;
use crate::store::Shelf;

/// How much work a quit in the middle of indexing can cost.
const COMMIT_EVERY: Duration = Duration::from_secs(1);
const INDEXED: [Shelf; 2] = [Shelf::Chats, Shelf::Summaries];
/// Set in the catalog, which is never busy for long, when something has been purged.
pub(super) const NEEDS_SCRUB: &str = "needs_scrub";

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
    shelf: Shelf,
    name: String,
    /// None if it has gone.
    stamp: Option<i64>,
    is_new: bool,
}

impl History {
    /// Checks every file against the catalog. Says whether any had changed.
    pub fn update_catalog(&self) -> Result<bool> {
        self.mending(|| self.scan(&self.current_catalog()?, Depth::Thorough))
    }

    /// Checks the files of these ids against the catalog. Says whether any had changed.
    pub fn update_catalog_for(&self, ids: &[String]) -> Result<bool> {
        self.mending(|| {
            let (catalog, mut changed) = (self.catalog()?, false);
            for shelf in [Shelf::Chats, Shelf::Summaries, Shelf::Archive] {
                for id in ids {
                    changed |= self.refresh(&catalog, shelf, id)?;
                }
            }
            Ok(changed)
        })
    }

    /// Whether a listing or a search has found the text index to be behind the files or lost.
    pub fn text_is_behind(&self) -> bool {
        self.text_is_behind.load(Ordering::Relaxed)
    }

    pub(crate) fn note_text_is_behind(&self, behind: bool) {
        self.text_is_behind.fetch_or(behind, Ordering::Relaxed);
    }

    /// Updates the catalog and the text index from the files; see [`History::update_text`].
    pub fn update_index(&self, report: impl FnMut(Progress) -> ControlFlow<()>) -> Result<()> {
        self.update_catalog()?;
        self.update_text(None, report)
    }

    /// Indexes what has changed among these ids, or among all, newest first. `report` can stop it, and then what
    /// is done stays done.
    pub fn update_text(
        &self,
        ids: Option<&[String]>,
        mut report: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        self.mending(|| {
            let fulltext = self.fulltext()?;
            let was_behind = self.text_is_behind.swap(false, Ordering::Relaxed);
            let was_built = fulltext.is_built()?;
            let ids = if was_built && !was_behind { ids } else { None };
            let catalog = if ids.is_some() { self.catalog()? } else { self.current_catalog()? };
            let purged = catalog.fact(NEEDS_SCRUB)?;
            // Another process may have purged a chat that this one never saw go.
            let work = outstanding(&catalog, &fulltext, ids.filter(|_| purged.is_none()))?;
            drop(catalog);
            if self.index(&fulltext, &work, &mut report)?.is_break() {
                return Ok(());
            }
            fulltext.mark_built()?;
            // No oftener, since an editor left open across the update builds its own again each time.
            if !was_built || purged.is_some() {
                self.discard_retired_index();
            }
            if purged.is_some() {
                fulltext.scrub()?;
                let catalog = self.catalog()?;
                catalog.write(|| {
                    catalog.set_fact(NEEDS_SCRUB, catalog.fact(NEEDS_SCRUB)?.filter(|&latest| Some(latest) != purged))
                })?;
            }
            Ok(())
        })
    }

    /// A file that is in use or read-only must not stop indexing; the next purge tries again.
    fn discard_retired_index(&self) {
        for file in RETIRED_FILES {
            Database::new(self.cache.join(file), "").discard().ok();
        }
    }

    /// Reads and splits documents on a second thread while this one feeds SQLite.
    fn index(
        &self,
        fulltext: &FullText,
        work: &[Work],
        report: &mut impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        std::thread::scope(|scope| {
            let (sender, documents) = mpsc::sync_channel(8);
            scope.spawn(move || work.iter().try_for_each(|item| sender.send((item, self.document(item))).ok()));
            let mut documents = documents.into_iter().peekable();
            let mut progress = Progress { done: 0, total: work.len() };
            while documents.peek().is_some() {
                if report(progress).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                let start = Instant::now();
                fulltext.write(|| {
                    while let Some((item, document)) = documents.next_if(|_| start.elapsed() < COMMIT_EVERY) {
                        match item.stamp {
                            Some(stamp) => fulltext.put(item.shelf, &item.name, stamp, &document)?,
                            None => fulltext.remove(item.shelf, &item.name)?,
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
    fn document(&self, item: &Work) -> Document {
        let mut document = Document::default();
        if item.stamp.is_none() {
            return document;
        }
        if item.shelf == Shelf::Summaries {
            let record = self.catalog().and_then(|catalog| catalog.get(Shelf::Summaries, &item.name));
            record.into_iter().flatten().for_each(|record| document.add(Field::Title, &record.entry.title));
        } else if let Ok(conversation) = self.store.conversation(&item.name) {
            document.add(Field::Title, &conversation.chat.title());
            document::passages(&conversation).for_each(|(_, field, passage)| document.add(field, &passage));
            conversation.chat.extra("draft").as_str().inspect(|draft| document.add(Field::Prompt, draft));
        }
        if let Ok(Some(summary)) = self.store.summary(&item.name) {
            document.add(Field::Summary, &summary);
        }
        // Of a document indexed before, only the chunks that turn out to have changed need splitting.
        for (_, _, chunk) in document.chunks().filter(|_| item.is_new) {
            chunk.columns();
        }
        document
    }
}

fn outstanding(catalog: &Catalog, fulltext: &FullText, ids: Option<&[String]>) -> Result<Vec<Work>> {
    let mut files = HashMap::new();
    for part in [Shelf::Chats, Shelf::Summaries, Shelf::Archive] {
        files.insert(part, stamps_among(ids, || catalog.stamps(part), |id| catalog.stamp(part, id))?);
    }
    // A chat's document holds its summary and archive, and a summary's holds its chat's title.
    let document_stamp = |name: &String| files.values().filter_map(|stamps| stamps.get(name)).sum();
    let mut work = Vec::new();
    for shelf in INDEXED {
        let one = |id: &str| Ok(fulltext.find(shelf, id)?.map(|(_, stamp)| stamp));
        let indexed = stamps_among(ids, || fulltext.stamps(shelf), one)?;
        let mut names: Vec<&String> = indexed.keys().chain(files[&shelf].keys()).collect();
        // Ids sort by time.
        names.sort_unstable_by(|a, b| b.cmp(a));
        names.dedup();
        for name in names {
            let stamp = files[&shelf].contains_key(name).then(|| document_stamp(name));
            if stamp.as_ref() != indexed.get(name) {
                work.push(Work { shelf, name: name.clone(), stamp, is_new: !indexed.contains_key(name) });
            }
        }
    }
    Ok(work)
}

/// The stamps of these ids, or of all in one query: a query for each would be most of a command's time.
fn stamps_among(
    ids: Option<&[String]>,
    all: impl FnOnce() -> Result<HashMap<String, i64>>,
    one: impl Fn(&str) -> Result<Option<i64>>,
) -> Result<HashMap<String, i64>> {
    let Some(ids) = ids else { return all() };
    ids.iter().filter_map(|id| one(id).map(|stamp| Some((id.clone(), stamp?))).transpose()).collect()
}
