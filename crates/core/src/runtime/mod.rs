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
pub use searcher::PickerQuery;
use serde::Deserialize;
pub use worker::{Work, Worker};

use crate::chat::Chat;
use crate::index::{Chore, Upkeep};
use crate::ops::{IntakeOptions, Retention};
use crate::sources::Home;
use crate::store::{Folder, rescue};
use crate::{Error, History, Result, files, guarded};

/// Background threads wait without a timeout. The editor sets its own when it waits for a [`Request`].
const FOREVER: Duration = Duration::MAX;
/// Changes to the followed agents queue under this id, which no chat can have. So they keep their order, and an import
/// or an exit waits for them.
const FOLLOWING: &str = "/following";

/// The runtime's folders, and how long chats are kept.
#[derive(Debug, Clone, Deserialize)]
pub struct Settings {
    /// The store's folder.
    pub root: PathBuf,
    /// Neovim's cache folder.
    pub cache: PathBuf,
    /// Neovim's state folder.
    pub state: PathBuf,
    /// A folder outside the store, for chats that could not be saved.
    pub rescue: PathBuf,
    /// The limits on age and number.
    pub retention: Retention,
}

/// The background threads' queues and state, shared with the editor's thread.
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
    /// By chat id, the thread of the latest [`Runtime::after_chat`] request.
    chat_threads: Mutex<HashMap<String, JoinHandle<()>>>,
}

impl Runtime {
    /// Starts the threads, which first check the index and expire old chats. They call `wake` when they have events.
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
            chat_threads: Mutex::default(),
        }
    }

    fn started(self: Arc<Self>) -> Result<Arc<Self>> {
        self.indexer.schedule(|pending| (pending.everything, pending.expiry, pending.tidying) = (true, true, true));
        self.thread("saver", |runtime| runtime.saver.run(runtime))?;
        self.thread("rescuer", |runtime| {
            let Settings { root, rescue, .. } = &runtime.settings;
            // A failure is ignored: any rescue would then fail too, and report the cause.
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

    /// Takes the events since the last call.
    pub fn events(&self) -> Vec<Event> {
        self.events.take()
    }

    /// Queues a snapshot of a buffer. The request is answered once the snapshot is on disk, or its save has failed.
    pub fn save(&self, save: Save, snapshot: Arc<Chat>) -> Request<()> {
        let request = self.events.request();
        self.rescuer.on_queued(&save, &snapshot);
        self.saver.push(Job::Save(save, snapshot, vec![request.clone()]));
        request
    }

    /// Forgets a buffer. The request is answered after the buffer's last [`Event::Save`].
    pub fn close(&self, buffer: u64) -> Request<()> {
        let request = self.events.request();
        self.saver.push(Job::Closed(buffer, request.clone()));
        request
    }

    /// Finds a picker's rows. The request is never answered if a newer query replaces it.
    pub fn query(&self, query: PickerQuery) -> Request<Vec<crate::query::lists::row::Row>> {
        let request = self.events.request();
        self.searcher.ask(query, request.clone());
        request
    }

    /// From now on, imports the sessions in these agents' folders, and in those that `cc-history connect` follows, as
    /// they change. Replaces any earlier list, also for the command line.
    pub fn follow_agents(self: &Arc<Self>, homes: Vec<Home>, options: IntakeOptions) {
        self.after_chat(FOLLOWING.into(), move |worker: &Worker| {
            let Self { events, agents, .. } = worker.runtime;
            if let Err(error) = worker.set_editor_part(&homes, options) {
                events.warn(format!("`cc-history` cannot be told of the option `agents`: {error}"));
            }
            let followed = worker.followed_agents().inspect_err(|error| events.warn(error.to_string()));
            agents.set_homes(followed.unwrap_or(homes));
            Ok(())
        });
    }

    /// Stops following agents in this editor only.
    pub fn stop_following(self: &Arc<Self>) {
        self.after_chat(FOLLOWING.into(), |worker: &Worker| {
            worker.runtime.agents.set_homes(Vec::new());
            Ok(())
        });
    }

    /// Imports new sessions from the followed folders now, even if the system has reported no change.
    pub fn check_agents(&self) {
        self.agents.now();
    }

    /// [`History::welcome`], once the followed agents' sessions are there to be counted.
    pub fn welcome(self: &Arc<Self>, cells: usize) -> Request<Vec<String>> {
        self.after_all(move |worker: &Worker| {
            worker.runtime.agents.catch_up();
            worker.welcome(cells)
        })
    }

    /// Gives freed memory back to the system, once the indexer has dropped the chats that it holds.
    pub fn trim_memory(&self) {
        self.indexer.schedule(|pending| pending.trimming = true);
    }

    /// Runs `work` at once, on a thread of its own.
    pub fn spawn<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Request<T> {
        self.request(|_| (), work).0
    }

    /// Runs `work` after the queued saves of the chat `id`, and after earlier work on that chat. Other chats do not
    /// delay it.
    pub fn after_chat<T: Send + 'static>(self: &Arc<Self>, id: String, work: impl Work<T>) -> Request<T> {
        let (mut chat_threads, serial, waited_for) = (self.chat_threads.lock(), self.saver.serial(), id.clone());
        chat_threads.retain(|_, thread| !thread.is_finished());
        let earlier = chat_threads.remove(&id);
        let wait = move |runtime: &Self| {
            earlier.map(JoinHandle::join);
            runtime.saver.wait_for(serial, Some(&waited_for), FOREVER);
        };
        let (request, thread) = self.request(wait, work);
        chat_threads.extend(thread.map(|thread| (id, thread)));
        request
    }

    /// Runs `work` after every queued save and every [`Runtime::after_chat`] request so far.
    pub fn after_all<T: Send + 'static>(self: &Arc<Self>, work: impl Work<T>) -> Request<T> {
        let busy: Vec<String> = self.chat_threads.lock().keys().cloned().collect();
        let requests: Vec<_> = busy.into_iter().map(|id| self.after_chat(id, |_: &Worker| Ok(()))).collect();
        let serial = self.saver.serial();
        let wait = move |runtime: &Self| {
            requests.iter().for_each(|request| _ = request.wait(FOREVER));
            runtime.saver.wait_for(serial, None, FOREVER);
        };
        self.request(wait, work).0
    }

    /// Tries failed saves again. The request is answered when every save and change has been tried.
    pub fn retry(self: &Arc<Self>) -> Request<()> {
        self.saver.push(Job::Retry);
        self.after_all(|_: &Worker| Ok(()))
    }

    /// Checks every file, indexes what has changed and writes the derived files. `rebuild` first discards the index.
    pub fn flush(self: &Arc<Self>, rebuild: bool) -> Request<()> {
        self.saver.push(Job::Retry);
        self.after_all(move |worker: &Worker| {
            worker.runtime.indexer.schedule(|pending| {
                (pending.everything, pending.derived_files) = (true, true);
                pending.rebuild |= rebuild;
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

    /// Interrupts indexing, and writes the derived files if they are out of date.
    pub fn stop_indexing(self: &Arc<Self>) -> Request<()> {
        self.indexer.stop();
        self.spawn(|worker: &Worker| {
            worker.wait_for_index(FOREVER);
            Ok(())
        })
    }

    /// Opens the history on first use, and so may block on the disk.
    fn history(&self) -> &History {
        self.history.get_or_init(|| {
            let Settings { root, cache, state, rescue, .. } = &self.settings;
            // `cc-history mcp` refuses a store without these folders. If making them fails, the first save says why.
            [Folder::Chats, Folder::Summaries].iter().for_each(|it| _ = files::make_folder(&root.join(it.name())));
            let indexer = Arc::clone(&self.indexer);
            let wake = move |chore| match chore {
                Chore::Index => indexer.schedule(|pending| pending.stale = true),
                Chore::Expire => indexer.schedule(|pending| pending.expiry = true),
            };
            let history = History::with_upkeep(root, cache, Upkeep::Background(Box::new(wake))).with_state(state);
            history.store.growing.start();
            let errors = [&root.join("recovery"), rescue].map(|folder| history.recover(folder, None));
            errors.into_iter().flatten().for_each(|error| self.events.warn(error));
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
