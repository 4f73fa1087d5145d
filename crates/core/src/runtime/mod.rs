//! One history as an editor uses it. No method here touches a file on the caller's thread, since the store may be on a
//! disk that hangs: each hands its work to another thread, and returns a [`Request`] or nothing.

mod agents_watcher;
mod events;
mod indexer;
mod rescuer;
mod saver;
mod searcher;
mod store_watcher;
#[cfg(test)]
mod tests;
mod worker;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use events::Events;
pub use events::{Event, Request};
use parking_lot::Mutex;
use saver::Job;
pub use saver::{Intent, Save};
pub use searcher::Query;
use serde::Deserialize;
pub use worker::{Work, Worker};

use crate::chat::Chat;
use crate::index::{Chore, Upkeep};
use crate::ops::Retention;
use crate::sources::Home;
use crate::store::{Folder, rescue};
use crate::{Error, History, Result, files, guarded};

/// For waits on a thread of ours. It is the editor that decides how long it waits itself.
const FOREVER: Duration = Duration::MAX;

/// Where things are, and how long they are kept.
#[derive(Debug, Clone, Deserialize)]
pub struct Settings {
    /// The store.
    pub root: PathBuf,
    /// Neovim's cache folder.
    pub cache: PathBuf,
    /// A folder outside the store, for text that the store has not taken.
    pub rescue: PathBuf,
    /// The limits on age and number.
    pub retention: Retention,
}

/// Shared by the editor's thread and ours.
pub struct Runtime {
    settings: Settings,
    history: OnceLock<History>,
    events: Arc<Events>,
    saver: saver::Saver,
    rescuer: rescuer::Rescuer,
    indexer: Arc<indexer::Indexer>,
    searcher: searcher::Searcher,
    store_watcher: store_watcher::StoreWatcher,
    agents: agents_watcher::AgentsWatcher,
    /// By chat id, the thread of the last request that was made in turn.
    turns: Mutex<HashMap<String, JoinHandle<()>>>,
}

impl Runtime {
    /// Starts the threads, which begin by checking the index and the limits. They call `wake` when they have events.
    pub fn start(settings: Settings, wake: impl Fn() + Send + Sync + 'static) -> Result<Arc<Self>> {
        Arc::new(Self::new(settings, wake)).started()
    }

    fn new(settings: Settings, wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            settings,
            history: OnceLock::new(),
            events: Events::new(wake),
            saver: Default::default(),
            rescuer: Default::default(),
            indexer: Default::default(),
            searcher: Default::default(),
            store_watcher: Default::default(),
            agents: Default::default(),
            turns: Mutex::default(),
        }
    }

    fn started(self: Arc<Self>) -> Result<Arc<Self>> {
        self.indexer.want(|wanted| (wanted.everything, wanted.expiry, wanted.tidying) = (true, true, true));
        self.thread("saver", |runtime| runtime.saver.run(runtime))?;
        self.thread("rescuer", |runtime| {
            let Settings { root, rescue, .. } = &runtime.settings;
            // If this fails, so does any rescue, which says why.
            let _ = rescue::label(rescue, root);
            runtime.rescuer.run(rescue, &runtime.events);
        })?;
        self.thread("searcher", |runtime| runtime.searcher.run(runtime))?;
        self.thread("watcher", |runtime| runtime.store_watcher.run(runtime))?;
        self.thread("agents", |runtime| runtime.agents.run(runtime))?;
        self.thread("indexer", |runtime| {
            runtime.store_watcher.wait_for_start();
            runtime.indexer.run(runtime);
        })?;
        Ok(self)
    }

    /// What has happened since this was last asked.
    pub fn events(&self) -> Vec<Event> {
        self.events.take()
    }

    /// Queues a snapshot of a buffer. The request is answered once it is on disk, or cannot be.
    pub fn save(&self, save: Save, snapshot: Arc<Chat>) -> Request<()> {
        let request = self.events.request();
        self.rescuer.on_queued(&save, &snapshot);
        self.saver.push(Job::Save(save, snapshot, vec![request.clone()]));
        request
    }

    /// Forgets a buffer. The request is answered when nothing more will be heard of it.
    pub fn close(&self, buffer: u64) -> Request<()> {
        let request = self.events.request();
        self.saver.push(Job::Closed(buffer, request.clone()));
        request
    }

    /// Answers a picker, unless a newer query comes first.
    pub fn query(&self, query: Query) -> Request<Vec<crate::query::lists::row::Row>> {
        let request = self.events.request();
        self.searcher.ask(query, request.clone());
        request
    }

    /// From now on, takes in the sessions in these agents' folders as they change.
    pub fn watch_agents(&self, homes: Vec<Home>) {
        self.agents.set_homes(homes);
    }

    /// Takes in at once what is new in those folders, whether or not the system has reported it.
    pub fn check_agents(&self) {
        self.agents.now();
    }

    /// Gives freed memory back to the system, once the index has let go of what it holds.
    pub fn trim_memory(&self) {
        self.indexer.want(|wanted| wanted.trimming = true);
    }

    /// Runs `work` at once, on a thread of its own.
    pub fn spawn<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Request<T> {
        self.request(|_| (), work).0
    }

    /// Runs `work` after the saves of the chat `id`, and after earlier work on it. Other chats do not hold it up.
    pub fn in_turn<T: Send + 'static>(self: &Arc<Self>, id: String, work: impl Work<T>) -> Request<T> {
        let (mut turns, serial, waited_for) = (self.turns.lock(), self.saver.serial(), id.clone());
        turns.retain(|_, thread| !thread.is_finished());
        let earlier = turns.remove(&id);
        let wait = move |runtime: &Self| {
            earlier.map(JoinHandle::join);
            runtime.saver.wait_for(serial, Some(&waited_for), FOREVER);
        };
        let (request, thread) = self.request(wait, work);
        turns.extend(thread.map(|thread| (id, thread)));
        request
    }

    /// Runs `work` after every save and every change that has been asked for.
    pub fn after_all<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Request<T> {
        let busy: Vec<String> = self.turns.lock().keys().cloned().collect();
        let turns: Vec<_> = busy.into_iter().map(|id| self.in_turn(id, |_: &Worker| Ok(()))).collect();
        let serial = self.saver.serial();
        let wait = move |runtime: &Self| {
            turns.iter().for_each(|turn| _ = turn.wait(FOREVER));
            runtime.saver.wait_for(serial, None, FOREVER);
        };
        self.request(wait, work).0
    }

    /// Tries failed saves again. The request is answered when every save and change has been tried.
    pub fn retry(self: &Arc<Self>) -> Request<()> {
        self.saver.push(Job::Retry);
        self.after_all(|_: &Worker| Ok(()))
    }

    /// Checks every file, indexes what has changed and writes the derived files; from nothing, if `rebuild`.
    pub fn flush(self: &Arc<Self>, rebuild: bool) -> Request<()> {
        self.saver.push(Job::Retry);
        self.after_all(move |worker: &Worker| {
            worker.runtime.indexer.want(|wanted| {
                (wanted.everything, wanted.derived_files) = (true, true);
                wanted.rebuild |= rebuild;
            });
            worker.wait_for_index(FOREVER);
            Ok(())
        })
    }

    /// Writes whatever is still unsaved into the rescue folder, and answers with the number of chats there. It never
    /// touches the store.
    pub fn rescue(self: &Arc<Self>) -> Request<usize> {
        self.spawn(|worker: &Worker| worker.runtime.rescuer.rescue_all(&worker.runtime.settings.rescue))
    }

    /// Cuts indexing short, and writes the derived files if they are owed.
    pub fn stop_indexing(self: &Arc<Self>) -> Request<()> {
        self.indexer.stop();
        self.spawn(|worker: &Worker| {
            worker.wait_for_index(FOREVER);
            Ok(())
        })
    }

    /// The first use opens it, and so may wait for the disk.
    fn history(&self) -> &History {
        self.history.get_or_init(|| {
            let Settings { root, cache, rescue, .. } = &self.settings;
            // `cc-history mcp` refuses a store that has not been made. If it cannot be, the first save says why.
            [Folder::Chats, Folder::Summaries].iter().for_each(|it| _ = files::make_folder(&root.join(it.name())));
            let indexer = Arc::clone(&self.indexer);
            let wake = move |chore| match chore {
                Chore::Index => indexer.want(|wanted| wanted.stale = true),
                Chore::Expire => indexer.want(|wanted| wanted.expiry = true),
            };
            let history = History::with_upkeep(root, cache, Upkeep::Background(Box::new(wake)));
            let errors = [&root.join("recovery"), rescue].map(|folder| history.recover(folder, None));
            errors.into_iter().flatten().for_each(|error| self.events.trouble(error));
            history
        })
    }

    fn request<T: Send + 'static>(
        self: &Arc<Self>,
        wait: impl FnOnce(&Self) + Send + 'static,
        work: impl Work<T>,
    ) -> (Request<T>, Option<JoinHandle<()>>) {
        let request = self.events.request();
        let answered = request.clone();
        let thread = self.thread("request", move |runtime| {
            wait(runtime);
            let result = guarded(|| work(&Worker { runtime }));
            answered.answer(result);
        });
        let thread = thread.map_err(|error| request.clone().answer(Err(error))).ok();
        (request, thread)
    }

    fn thread(self: &Arc<Self>, name: &str, work: impl FnOnce(&Arc<Self>) + Send + 'static) -> Result<JoinHandle<()>> {
        let runtime = Arc::clone(self);
        let started = std::thread::Builder::new().name(format!("cch-{name}")).spawn(move || work(&runtime));
        started.map_err(|error| Error::Refused(format!("cannot start a thread: {error}")))
    }
}
