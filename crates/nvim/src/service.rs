//! One store as the editor sees it: the history, its threads, and the rule that reads see queued writes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cch_core::chat::entry::Entry;
use cch_core::history::Retention;
use cch_core::store::trash::Item;
use cch_core::store::{Shelf, files};
use cch_core::{Error, History, Result, time};
use serde::{Deserialize, Serialize};

use crate::events::{Event, Events, Ticket};
use crate::indexer::Indexer;
use crate::saver::{Job, Saver};
use crate::searcher::Searcher;

/// How long the editor waits for queued saves. Only a stuck disk or lock takes this long.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// What Lua passes to `open`.
#[derive(Deserialize)]
pub struct Settings {
    root: PathBuf,
    cache: PathBuf,
    /// Folders in which chats may be waiting to be taken in.
    recovery: Vec<PathBuf>,
    wake_fd: i32,
    retention: Retention,
}

/// Shared by the editor's thread and the workers.
#[allow(missing_docs, reason = "each is described by its type")]
pub struct Service {
    pub history: History,
    pub retention: Retention,
    pub events: Events,
    pub saver: Saver,
    pub indexer: Indexer,
    pub searcher: Searcher,
}

impl Service {
    /// Opens a store and starts its threads, which begin by checking the index and the limits.
    pub fn open(settings: Settings) -> Result<Arc<Self>> {
        let service = Arc::new(Self {
            history: History::new(&settings.root, &settings.cache),
            retention: settings.retention,
            events: Events::new(settings.wake_fd),
            saver: Saver::default(),
            indexer: Indexer::default(),
            searcher: Searcher::default(),
        });
        // They must exist to be watched. If they cannot, the first save says why.
        for shelf in [Shelf::Chats, Shelf::Summaries] {
            let _ = files::make_folder(&service.history.store.folder(shelf));
        }
        for folder in settings.recovery.iter().filter(|folder| folder.is_dir()) {
            let results = service.history.take_in(folder).unwrap_or_else(|error| vec![Err(error)]);
            for error in results.into_iter().filter_map(Result::err) {
                service.events.send(Event::Trouble { error: error.to_string() });
            }
        }
        service.indexer.want(|wanted| (wanted.everything, wanted.expiry, wanted.tidying) = (true, true, true));
        service.thread("saver", |service| service.saver.run(service))?;
        service.thread("searcher", |service| service.searcher.run(service))?;
        service.thread("indexer", |service| service.indexer.run(service))?;
        Ok(service)
    }

    /// Answers `ticket` from a thread of its own.
    pub fn spawn<T: Serialize>(
        self: &Arc<Self>,
        ticket: Ticket,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<()> {
        self.thread("request", move |service| service.events.answer(ticket, || work(service)))
    }

    /// Changes the chat `id` once the saves now queued are done, and answers `ticket`.
    pub fn enqueue<T: Serialize>(
        &self,
        id: String,
        ticket: Ticket,
        change: impl FnOnce(&History, &str) -> Result<T> + Send + 'static,
    ) {
        self.saver.push(Job::Call(Box::new(move |service| {
            service.events.answer(ticket, || change(&service.history, &id).inspect(|_| service.touched(&id)));
        })));
    }

    /// The history, once it holds every earlier save.
    pub fn settled(&self) -> Result<&History> {
        if self.saver.settle(PATIENCE) {
            Ok(&self.history)
        } else {
            Err(Error::Refused("earlier saves are still waiting for the disk".into()))
        }
    }

    /// Reads from the index without waiting, and has it mended if that shows it to be behind.
    pub fn read<T>(&self, read: impl FnOnce(&History) -> Result<T>) -> Result<T> {
        let result = read(&self.history);
        if self.history.text_is_behind() {
            self.indexer.want(|wanted| wanted.catch_up = true);
        }
        result
    }

    /// Has the index look at a chat's files again.
    pub fn touched(&self, id: &str) {
        self.indexer.want(|wanted| wanted.saved(id, false));
    }

    /// Every chat, those still in the queue too, without waiting for the disk; none if nothing has changed since
    /// the revision `known`. They come with a revision of their own unless some are still in the queue.
    pub fn entries(&self, known: Option<i64>) -> Result<Option<(Option<i64>, Vec<Entry>)>> {
        let pending = self.saver.pending();
        let known = known.filter(|_| pending.is_empty());
        let Some((revision, mut entries)) = self.read(|history| history.chats_since(known))? else { return Ok(None) };
        let revision = pending.is_empty().then_some(revision);
        for (save, snapshot) in pending {
            let Some(chat) = snapshot.chat().ok().filter(|chat| chat.has_content()) else { continue };
            let new = Entry::of(&save.id, &chat, time::now());
            match entries.iter_mut().find(|entry| entry.save_id == save.id) {
                Some(old) => {
                    let spoke = (old.message_count, old.token_estimate) != (new.message_count, new.token_estimate);
                    let updated_at = if spoke { new.updated_at } else { old.updated_at };
                    *old = Entry { updated_at, pinned: old.pinned, parent: old.parent.take(), ..new };
                }
                None if !save.was_stored && cch_core::id::check(&save.id).is_ok() => entries.push(new),
                None => {}
            }
        }
        Ok(Some((revision, entries)))
    }

    /// Moves a chat or a summary to the trash, or past it if the trash keeps nothing.
    pub fn delete(&self, shelf: Shelf, id: &str) -> Result<()> {
        let item = self.settled()?.delete(shelf, id)?;
        if shelf == Shelf::Chats {
            self.saver.push(Job::Deleted(id.into()));
        }
        self.touched(id);
        if self.retention.trash_days == 0.0 { self.purge(&item) } else { Ok(()) }
    }

    /// Removes an item from the trash for good.
    pub fn purge(&self, item: &Item) -> Result<()> {
        self.history.purge(item).inspect(|()| self.touched(&item.id))
    }

    /// Asks for everything that is owed, failed saves too.
    pub fn start_flush(&self) {
        self.saver.push(Job::Retry);
        self.saver.settle(PATIENCE);
        self.indexer.want(|wanted| (wanted.everything, wanted.index_files) = (true, true));
    }

    fn thread(self: &Arc<Self>, name: &str, work: impl FnOnce(&Self) + Send + 'static) -> Result<()> {
        let service = Arc::clone(self);
        let started = std::thread::Builder::new().name(format!("cch-{name}")).spawn(move || work(&service));
        started.map(drop).map_err(|error| Error::Refused(format!("cannot start a thread: {error}")))
    }
}
