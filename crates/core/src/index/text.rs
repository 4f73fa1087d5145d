//! Brings the text index up to date with the files that are marked stale. A *document* is a chat with its archive and
//! summary, a summary with its chat's title, or an item in the trash.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::block::PassageOrigin;
use super::catalog::{Catalog, CatalogRow};
use super::document::{Document, Indexed};
use super::fulltext::FullText;
use super::rows::files_of;
use super::stale::{Stage, Stale};
use super::vocabulary::NewWords;
use super::{Chore, Index, machine};
use crate::chat::Conversation;
use crate::index::passages::Field;
use crate::store::{Folder, trash};
use crate::{Result, parallel};

/// How much work a quit in the middle of indexing can cost.
const COMMIT_EVERY: Duration = Duration::from_secs(1);
/// From this many documents on, indexing trades memory for speed.
pub(super) const BULK: usize = 200;
/// It does so too if several new ones come to this many tokens.
const BULK_TOKENS: i64 = 250_000;
/// How many of a thread's documents may wait for SQLite, which takes none while it commits.
const READ_AHEAD: usize = 24;
const INDEXED: [Folder; 2] = [Folder::Chats, Folder::Summaries];
/// The catalog's record of the last purge, kept until the purged words are wiped from the text index's file.
pub(super) const LAST_PURGE: &str = "last_purge";
/// The catalog's record of the [`FullText::generation`] that had every document which is not marked stale.
const GENERATION: &str = "text_generation";

/// How far indexing has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// Documents indexed so far.
    pub done: usize,
    /// Documents to index in all.
    pub total: usize,
}

impl Progress {
    /// Whether the work is so little that it is done before anyone could read a report.
    pub(crate) fn is_brief(self) -> bool {
        self.total < 50
    }
}

/// A document to add, update or remove.
struct Job {
    folder: Folder,
    /// The catalog row; only the name if the file has gone or is damaged.
    record: CatalogRow,
    /// The sum of the files' stamps; none if the document has gone.
    stamp: Option<i64>,
    is_new: bool,
}

impl Job {
    fn key(&self) -> String {
        format!("{}{}", if self.folder == Folder::Trash { trash::KEY_PREFIX } else { "" }, self.record.name)
    }
}

impl Index {
    /// Reads every marked file into the catalog, and returns the catalog's revision.
    pub fn update_rows(&self) -> Result<i64> {
        self.with_repair(|| self.update_rows_of(&self.catalog()?))
    }

    fn update_rows_of(&self, catalog: &Catalog) -> Result<i64> {
        let listing = self.listing.lock();
        self.update_listed_rows(catalog)?;
        drop(listing);
        self.read_rows(catalog, &catalog.stale(Stage::Provisional)?)?;
        catalog.revision()
    }

    /// Indexes what is marked stale, newest first; with `verify`, also any document that differs from the catalog, as
    /// after a power cut. If `report` stops it, the work so far is kept.
    pub fn update(&self, verify: bool, mut report: impl FnMut(Progress) -> ControlFlow<()>) -> Result<()> {
        self.with_repair(|| {
            let fulltext = self.fulltext()?;
            let was_built = fulltext.is_built()?;
            let catalog = if was_built { self.catalog()? } else { self.current_catalog()? };
            let last_purge = catalog.fact(LAST_PURGE)?;
            self.update_rows_of(&catalog)?;
            let is_in_step = catalog.fact(GENERATION)?.is_some_and(|known| fulltext.generation().ok() == Some(known));
            if !was_built || (verify && !is_in_step) {
                catalog.mark(Stage::Text, &differing_documents(&catalog, &fulltext)?)?;
            }
            let stale = catalog.stale(Stage::Text)?;
            if self.index_documents(&fulltext, &jobs_for(&stale, &catalog, &fulltext)?, &mut report)?.is_break() {
                return Ok(());
            }
            catalog.clear(&stale)?;
            // Another process may have indexed a later version meanwhile, over which this one has written.
            let overtaken = Vec::from_iter(jobs_for(&stale, &catalog, &fulltext)?.iter().map(Job::key));
            catalog.mark(Stage::Text, &overtaken)?;
            if !overtaken.is_empty() {
                self.schedule(Chore::Index);
            }
            if is_in_step || verify || !was_built {
                catalog.set_fact(GENERATION, Some(fulltext.generation()?))?;
            }
            fulltext.mark_built()?;
            // Not on every update: an editor left open across an upgrade would rebuild its own index each time.
            if !was_built || last_purge.is_some() || (verify && !stale.is_empty()) {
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

    /// In a bulk run, other threads read and tokenize new documents while this one writes. Documents that are already
    /// indexed are read here, where their unchanged blocks are known.
    fn index_documents(
        &self,
        fulltext: &FullText,
        jobs: &[Job],
        report: &mut impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        if jobs.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
        let new_tokens: i64 = jobs.iter().filter(|job| job.is_new).map(|job| job.record.entry.token_estimate).sum();
        let is_bulk = jobs.len() >= BULK || (jobs.len() > 1 && new_tokens >= BULK_TOKENS);
        let new_words = &NewWords::new(is_bulk);
        let read = move |job: &Job, indexed| {
            let document = self.document(job, indexed, is_bulk);
            let tokenized = document.pending().filter_map(|(.., block)| block.tokenized.as_ref());
            tokenized.for_each(|words| new_words.add_all(words));
            document
        };
        let ahead = move |job: &Job| (is_bulk && job.is_new).then(|| read(job, Indexed::default()));
        parallel::ahead(jobs, READ_AHEAD, ahead, |documents| {
            let mut documents = documents.peekable();
            let mut progress = Progress { done: 0, total: jobs.len() };
            while documents.peek().is_some() {
                if report(progress).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                let start = Instant::now();
                fulltext.write(new_words, || {
                    fulltext.tune(is_bulk)?;
                    while let Some((job, ahead)) = documents.next_if(|_| start.elapsed() < COMMIT_EVERY) {
                        // Another process may have indexed it since it was read ahead.
                        let document = |indexed: Option<_>| {
                            ahead
                                .filter(|_| indexed.is_none())
                                .unwrap_or_else(|| read(job, indexed.unwrap_or_default()))
                        };
                        match job.stamp {
                            Some(stamp) => fulltext.put((job.folder, stamp), &job.record, document, new_words)?,
                            None => fulltext.remove(job.folder, &job.record.name)?,
                        }
                        progress.done += 1;
                    }
                    Ok(())
                })?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Reads a document, without its unreadable files: the catalog reports those, and a repair changes their stamps.
    fn document(&self, Job { folder, record, .. }: &Job, indexed: Indexed, is_bulk: bool) -> Document {
        let (mut document, name) = (Document::new(*folder, indexed), &record.name);
        document.is_read_ahead = is_bulk;
        let (conversation, summary) = match (folder, trash::TrashItem::parse(name)) {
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
        self.handover.release(name);
        if let Some(conversation) = &conversation {
            document.add_conversation(conversation, self.store.edits(name).unwrap_or_default(), &record.entry);
        }
        document.add(Field::Title, PassageOrigin::default(), &record.entry.title);
        summary.inspect(|summary| document.add(Field::Summary, PassageOrigin::default(), summary));
        document.finished()
    }
}

fn jobs_for(stale: &[Stale], catalog: &Catalog, fulltext: &FullText) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for Stale { key, .. } in stale {
        let files = files_of(key);
        let stamps = files.iter().map(|(folder, name)| catalog.stamp(*folder, name)).collect::<Result<Vec<_>>>()?;
        let is_document = |folder: &Folder| *folder == Folder::Trash || INDEXED.contains(folder);
        for ((folder, name), own) in files.into_iter().zip(&stamps).filter(|((folder, _), _)| is_document(folder)) {
            let stamp = own.map(|_| stamps.iter().flatten().sum());
            let indexed = fulltext.find(folder, name)?.map(|(_, stamp)| stamp);
            if stamp != indexed {
                let record =
                    catalog.get(folder, name)?.unwrap_or(CatalogRow { name: name.into(), ..CatalogRow::default() });
                jobs.push(Job { folder, record, stamp, is_new: indexed.is_none() });
            }
        }
    }
    Ok(jobs)
}

fn differing_documents(catalog: &Catalog, fulltext: &FullText) -> Result<Vec<String>> {
    let files: Vec<HashMap<_, _>> = Folder::by_id().map(|folder| catalog.stamps(folder)).collect::<Result<_>>()?;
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

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::History;
    use crate::ops::save::tests::chat;
    use crate::store::Folder;

    fn indexed(folder: &tempfile::TempDir) -> History {
        let history = History::new(&folder.path().join("store"), &folder.path().join("cache"));
        history.finder().prepare_to_search().unwrap();
        history
    }

    #[test]
    fn a_build_writes_its_words_out_together_and_not_for_each_chat() {
        let folder = tempfile::tempdir().unwrap();
        let store = crate::store::Store::new(folder.path().join("store"));
        (1..8).for_each(|id| drop(store.write_chat(&id.to_string(), chat("a c(1) =1 b")).unwrap()));
        let fulltext = indexed(&folder).index.fulltext().unwrap();
        let segments = fulltext.one("SELECT count(DISTINCT segid) FROM words_idx", [], |row| row.get::<_, i64>(0));
        assert!(matches!(segments, Ok(Some(1..=3))), "{segments:?}");
    }

    #[test]
    fn two_processes_can_build_one_index_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let open = || History::new(&folder.path().join("store"), &folder.path().join("cache"));
        let (history, file) = (open(), crate::chat::notation::chat("A c(1) =1 a").to_json());
        crate::files::make_folder(&history.store.folder(Folder::Chats)).unwrap();
        (0..super::BULK)
            .for_each(|id| fs::write(history.store.path(Folder::Chats, &id.to_string()).unwrap(), &file).unwrap());
        history.index.check_all().unwrap();
        let overtake = |_| {
            open().finder().prepare_to_search().unwrap();
            std::ops::ControlFlow::Continue(())
        };
        history.index.update(true, overtake).unwrap();
        assert_eq!(history.index.fulltext().unwrap().with_facet(Folder::Chats, "tool", "").unwrap().len(), super::BULK);
    }

    #[test]
    fn a_check_finds_a_renamed_file_and_a_text_index_that_has_lost_a_write() {
        let folder = tempfile::tempdir().unwrap();
        let names =
            || Vec::from_iter(indexed(&folder).index.fulltext().unwrap().stamps(Folder::Chats).unwrap().into_keys());
        let history = indexed(&folder);
        let (text, earlier) = (history.index.fulltext.path().to_owned(), folder.path().join("earlier"));
        history.store.write_chat("1", chat("a b")).unwrap();
        assert_eq!(names(), ["1"]);
        fs::copy(&text, &earlier).unwrap();

        let [old, new] = ["1", "2"].map(|id| history.store.path(Folder::Chats, id).unwrap());
        fs::rename(old, new).unwrap();
        assert_eq!(names(), ["2"]);
        fs::copy(&earlier, &text).unwrap();
        assert_eq!(names(), ["2"]);
    }
}
