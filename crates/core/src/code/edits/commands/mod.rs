//! Sees what a chat's shell commands change, by comparing its project before and after each.
//!
//! The editor's thread only queues what happens, in order. [`Watcher::catch_up`] does the work, on another thread.

mod heads;
mod ledger;
mod listing;
mod presence;
#[cfg(all(test, unix))]
mod tests;
mod tree;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

use ledger::{Event, Ledger, MAX_CHANGED_BYTES, MAX_CHANGES, Outcome, Place};
use parking_lot::Mutex;
use serde::Deserialize;
use tree::Packed;

use super::capture::next_ms;
use super::{Content, Doubt, Edit, Observed, Record, State, real_path};
use crate::chat::TurnId;

/// The projects that this editor's chats watch.
static WATCHES: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());
/// The files that the user is saving at this moment.
static SAVING: Mutex<Vec<Weak<Observed>>> = Mutex::new(Vec::new());

/// A record with many more edits than this would be too long to read.
const MAX_EDITS: usize = 100_000;
/// What the `call` of a [`mark`] starts with.
const MARK: &str = "/commands/";

/// Why a command's changes are not recorded, or not all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// The project has more files and folders than this.
    #[error("What commands change is not recorded: this project has over {0} files that git does not ignore")]
    Files(usize),
    /// The project is the home folder, or above it.
    #[error("What commands change is not recorded in your home folder")]
    Home,
    /// The command changed too much.
    #[error("A command's changes are not recorded: it changed over {MAX_CHANGES} files or {} MB", MAX_CHANGED_BYTES >> 20)]
    Changes,
    /// The changes are recorded, but some without their content.
    #[error("A command changed a file that was too large to keep, and cannot be rewound")]
    Content,
    /// The project is gone or unreadable, or had not been read when the command began.
    #[error("A command's changes are not recorded: the project could not be read")]
    Failed,
}

/// How much we know of a command's start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// It does not start before the watcher has caught up.
    Held,
    /// An agent told us of it at this time, and may have started it already.
    Heard(SystemTime),
}

/// The folders that the editor writes by itself, which may be inside a project.
#[derive(Debug, Clone, Deserialize)]
pub struct Folders {
    /// Neovim's state folder, where editors learn of each other's commands.
    pub state: PathBuf,
    /// The store and the cache.
    pub others: Vec<PathBuf>,
}

/// One project, shared by the chats that work in it.
struct Watch {
    root: PathBuf,
    folders: Folders,
    queue: Mutex<VecDeque<(i64, Event)>>,
    ledger: Mutex<Ledger>,
}

impl Watch {
    /// The watches of the projects that have `path`.
    fn over(path: &Path) -> Vec<Arc<Self>> {
        WATCHES.lock().iter().filter_map(Weak::upgrade).filter(|watch| path.starts_with(&watch.root)).collect()
    }

    fn push(&self, event: Event) {
        self.queue.lock().push_back((next_ms(), event));
    }

    fn catch_up(&self) {
        let mut ledger = self.ledger.lock();
        let place = Place { root: &self.root, folders: &self.folders, overwritten: &|path| self.overwritten(path) };
        for (at_ms, event) in std::iter::from_fn(|| self.queue.lock().pop_front()) {
            ledger.handle(&place, at_ms, event);
        }
    }

    /// What `path` held before the first write that is queued or under way.
    fn overwritten(&self, path: &Path) -> Option<State> {
        // In this order, since a save is queued before it stops being under way.
        let saving = SAVING.lock().iter().filter_map(Weak::upgrade).find(|file| file.file() == path);
        let queued = self.queue.lock().iter().find_map(|(_, event)| match event {
            Event::Read(file) if file.file() == path => Some(file.before.clone()),
            Event::Write(file) if file.path == path => Some(file.before.clone()),
            _ => None,
        });
        queued.or_else(|| saving.map(|file| file.before.clone()))
    }
}

/// One chat's hold on its project. The project's contents stay in memory until the last is dropped.
pub struct Watcher {
    watch: Arc<Watch>,
    chat: u64,
}

impl Watcher {
    /// Reads nothing yet.
    pub fn new(root: &Path, folders: Folders) -> Self {
        static CHATS: AtomicU64 = AtomicU64::new(0);
        let (root, mut watches) = (dunce::canonicalize(root).unwrap_or_else(|_| root.into()), WATCHES.lock());
        watches.retain(|watch| watch.strong_count() > 0);
        let watch = watches.iter().filter_map(Weak::upgrade).find(|watch| watch.root == root).unwrap_or_else(|| {
            let watch = Arc::new(Watch { root, folders, queue: Mutex::default(), ledger: Mutex::default() });
            watches.push(Arc::downgrade(&watch));
            watch
        });
        Self { watch, chat: CHATS.fetch_add(1, Ordering::Relaxed) }
    }

    /// Takes a baseline, as a prompt is sent.
    pub fn prompt(&self) {
        self.watch.push(Event::Prompt);
    }

    /// A command begins. Several may run at once.
    pub fn begin(&self, start: Start) {
        self.watch.push(Event::Begin(self.chat, start));
    }

    /// Somebody else may have changed the files at these `paths`, or with none any file, while commands were running.
    pub fn doubt(&self, paths: Option<Vec<PathBuf>>) {
        self.watch.push(Event::Doubt(paths.map(|paths| paths.iter().map(|path| real_path(path)).collect())));
    }

    /// A command that was begun has not run after all.
    pub fn withdraw(&self) {
        self.watch.push(Event::End(self.chat, None));
    }

    /// A command of this turn has ended, well or badly. The result goes into [`super::PendingEdits`].
    pub fn end(&self, turn: TurnId) -> Command {
        let outcome = Arc::default();
        self.watch.push(Event::End(self.chat, Some(Arc::clone(&outcome))));
        Command { watch: Arc::downgrade(&self.watch), turn, outcome }
    }

    /// Works through what has been queued. It reads the project, so it is not for the editor's thread.
    pub fn catch_up(&self) {
        self.watch.catch_up();
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.watch.push(Event::Leave(self.chat));
    }
}

/// A file that the user is saving. Dropping this means that the save has failed.
pub struct Save(Arc<Observed>);

impl Save {
    /// Reads the file at the absolute `path`, just before it is written.
    pub fn begin(path: &Path) -> Self {
        let (file, mut saving) = (Arc::new(Observed::before(path)), SAVING.lock());
        saving.retain(|file| file.strong_count() > 0);
        saving.push(Arc::downgrade(&file));
        Self(file)
    }

    /// Reads the file again. The result is for [`Observed::exclude`].
    pub fn end(self) -> Arc<Observed> {
        let mut file = Observed::clone(&self.0);
        file.finish(TurnId::default(), None);
        let file = Arc::new(file);
        note_write(&file);
        file
    }
}

/// Lets a look that is overdue go by this read, since the file may be written before the look comes to it.
pub(super) fn note_read(file: &Observed) {
    let is_behind = |watch: &&Arc<Watch>| !watch.queue.lock().is_empty() || watch.ledger.is_locked();
    Watch::over(file.file()).iter().filter(is_behind).for_each(|watch| watch.push(Event::Read(file.clone().into())));
}

/// Tells the watchers of a tool's finished edit, so that no command is taken to have made it.
pub fn note_write(file: &Arc<Observed>) {
    if file.is_latest {
        Watch::over(&file.path).iter().for_each(|watch| watch.push(Event::Write(Arc::clone(file))));
    }
}

/// Like [`Watcher::catch_up`], for whichever projects have this file.
pub fn catch_up_with(file: &Observed) {
    Watch::over(&file.path).iter().for_each(|watch| watch.catch_up());
}

/// A command that has ended. Its changes are known once its watcher has caught up.
#[derive(Clone)]
pub struct Command {
    watch: Weak<Watch>,
    turn: TurnId,
    outcome: Arc<OnceLock<Outcome>>,
}

impl Command {
    fn outcome(&self) -> &Outcome {
        if self.outcome.get().is_none() {
            self.watch.upgrade().inspect(|watch| watch.catch_up());
        }
        self.outcome.get_or_init(|| Err(Limit::Failed))
    }

    /// The limit that it has hit, if any. Catches up first.
    pub fn limit(&self) -> Option<Limit> {
        match self.outcome() {
            Ok(found) => found
                .iter()
                .any(|(_, change)| [&change.before, &change.after].contains(&&Packed::Unknown))
                .then_some(Limit::Content),
            Err(limit) => Some(*limit),
        }
    }

    /// Adds its changes to the record of a chat whose project is at `root`. Catches up first.
    pub(super) fn add_to(&self, record: &mut Record, root: Option<&Path>) {
        let room = MAX_EDITS.saturating_sub(record.list.edits.len());
        let Some(found) = self.outcome().as_ref().ok().filter(|found| found.len() <= room) else {
            return record.list.last_command = record.list.last_command.max(Some(self.turn));
        };
        for (at_ms, change) in found {
            let (before, after) = (record.keep(&change.before.unpack()), record.keep(&change.after.unpack()));
            let (edit, doubt) = (Edit::seen(&change.path, root, self.turn, *at_ms), change.is_doubted);
            record.list.edits.push(Edit { before, after, doubt: doubt.then_some(Doubt::Whose), ..edit });
            record.save_memory();
        }
        if !record.list.edits.contains(&mark(self.turn)) {
            record.list.edits.push(mark(self.turn));
        }
    }
}

/// Says that a turn's commands were watched, since most change nothing. It has the form of an account of a call that
/// no chat has, and so follows forks and imports as edits do.
fn mark(turn: TurnId) -> Edit {
    let (call, nothing) = (Some(format!("{MARK}{}.{}", turn.cycle, turn.prompt)), Content::Absent);
    Edit { call, at_ms: None, before: nothing.clone(), after: nothing, ..Edit::seen(Path::new(""), None, turn, 0) }
}

/// Whether `edit` only says that the commands of its turn were watched.
pub(super) fn is_mark(edit: &Edit) -> bool {
    edit.call.as_ref().is_some_and(|call| call.starts_with(MARK))
}
