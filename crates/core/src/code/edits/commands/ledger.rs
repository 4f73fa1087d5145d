//! Decides whose each change in a project is, from the commands that were running when it was made.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::listing::Lister;
use super::presence::Presence;
use super::tree::{Change, Packed, Tree, changed_at};
use super::{Folders, Limit, Start};
use crate::code::edits::{Observed, State};
use crate::code::{git, project};

/// The most files, and compressed bytes, that one command may change.
pub const MAX_CHANGES: usize = if cfg!(test) { 100 } else { 5000 };
pub const MAX_CHANGED_BYTES: usize = 32 << 20;
/// An agent's command may have run this long before we hear of it.
const HEAD_START: Duration = Duration::from_secs(1);
/// A file's time comes from a coarse clock, and may be this much too early.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// What a command changed, each with the time under which it is recorded.
pub type Outcome = Result<Vec<(i64, Change)>, Limit>;

/// Something that has happened in the editor.
pub enum Event {
    Prompt,
    Begin(u64, Start),
    /// Without a place for the outcome, the command has not run after all.
    End(u64, Option<Arc<OnceLock<Outcome>>>),
    /// Somebody else may have changed these files, or with none any file, since the last look.
    Doubt(Option<Vec<PathBuf>>),
    /// A chat is gone, with any commands that it had running.
    Leave(u64),
    /// A file was read because it is about to be written.
    Read(Box<Observed>),
    /// A save by the user, or a tool's edit.
    Write(Arc<Observed>),
}

/// A chat that has commands running, and what they have changed so far.
struct Account {
    commands: usize,
    found: Outcome,
    bytes: usize,
}

impl Account {
    fn add(&mut self, at_ms: i64, change: Change) {
        let Ok(found) = &mut self.found else { return };
        self.bytes += change.before.size() + change.after.size();
        found.push((at_ms, change));
        if found.len() > MAX_CHANGES || self.bytes > MAX_CHANGED_BYTES {
            self.found = Err(Limit::Changes);
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    lister: Lister,
    tree: Tree,
    /// By chat.
    running: HashMap<u64, Account>,
    presence: Option<Presence>,
    /// The files whose change a look saw early, because it ran some time after its event. A later doubt covers them.
    seen_early: HashSet<PathBuf>,
}

/// The project of a ledger.
pub struct Place<'a> {
    pub root: &'a Path,
    pub folders: &'a Folders,
    /// See [`Tree::update`].
    pub overwritten: &'a dyn Fn(&Path) -> Option<State>,
}

impl Ledger {
    pub fn handle(&mut self, place: &Place, at_ms: i64, event: Event) {
        match event {
            Event::Prompt => _ = self.look(place, at_ms, |_| false),
            Event::Begin(chat, start) => self.begin(place, at_ms, chat, start),
            Event::End(chat, outcome) => self.end(place, at_ms, chat, outcome),
            Event::Doubt(None) => {
                let _ = self.look(place, at_ms, |_| true);
                let paths = std::mem::take(&mut self.seen_early);
                self.doubt_found(&paths);
            }
            Event::Doubt(Some(paths)) => {
                let _ = self.look(place, at_ms, |_| false);
                self.doubt_found(&HashSet::from_iter(paths));
            }
            Event::Leave(chat) => _ = self.running.remove(&chat),
            Event::Read(_) => {}
            Event::Write(file) => self.note(place.root, &file),
        }
        if self.running.is_empty() {
            (self.presence, self.seen_early) = Default::default();
        }
    }

    /// Doubts the changes to these files, whichever look has seen them.
    fn doubt_found(&mut self, paths: &HashSet<PathBuf>) {
        let found = self.running.values_mut().flat_map(|account| account.found.iter_mut().flatten());
        found.for_each(|(_, change)| change.is_doubted |= paths.contains(&change.path));
    }

    fn begin(&mut self, place: &Place, at_ms: i64, chat: u64, start: Start) {
        self.presence = self.presence.take().or_else(|| Presence::enter(&place.folders.state, place.root));
        let is_first = !self.running.contains_key(&chat);
        // The chat's other commands may be only announced, and waiting while the user is asked about this one.
        let looked = (start == Start::Held).then(|| self.look(place, at_ms, |_| !is_first));
        let account = self.running.entry(chat).or_insert(Account { commands: 0, found: Ok(Vec::new()), bytes: 0 });
        account.commands += 1;
        if let Some(Err(limit)) = looked {
            account.found = Err(limit);
        } else if let Start::Heard(heard) = start {
            let is_older = |path: &Path| last_changed(path).is_none_or(|changed| changed + HEAD_START < heard);
            if !self.tree.is_ready() {
                account.found = Err(Limit::Failed);
            }
            let _ = self.look(place, at_ms, |path| is_first && is_older(path));
        }
    }

    fn end(&mut self, place: &Place, at_ms: i64, chat: u64, outcome: Option<Arc<OnceLock<Outcome>>>) {
        if outcome.is_some() {
            let _ = self.look(place, at_ms, |_| false);
        }
        let Some(account) = self.running.get_mut(&chat) else { return };
        account.commands -= 1;
        if let Some(outcome) = outcome {
            let _ = outcome.set(std::mem::replace(&mut account.found, Ok(Vec::new())));
            account.bytes = 0;
        }
        self.running.retain(|_, account| account.commands > 0);
    }

    /// Gives what has changed since the last look to the chats that have commands running.
    fn look(&mut self, place: &Place, at_ms: i64, is_doubted: impl Fn(&Path) -> bool) -> Result<(), Limit> {
        let Folders { state, others } = place.folders;
        let ours: Vec<PathBuf> = others.iter().chain([state]).filter_map(|it| dunce::canonicalize(it).ok()).collect();
        let home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
        let (now, is_home) = (SystemTime::now(), home.is_some_and(|home| home.starts_with(place.root)));
        let listing = if is_home { Err(Limit::Home) } else { self.lister.list(place.root, &ours) };
        let listing = listing.inspect_err(|limit| {
            self.tree = Tree::default();
            self.running.values_mut().for_each(|account| account.found = Err(*limit));
        })?;
        let (is_shared, due) = (self.is_shared(), UNIX_EPOCH + Duration::from_millis(at_ms.max(0) as u64));
        self.tree.update(place.root, (listing, now), place.overwritten, |mut change| {
            change.is_doubted |= is_shared || is_doubted(&change.path);
            if !self.running.is_empty() && last_changed(&change.path).is_some_and(|at| at + CLOCK_TICK >= due) {
                self.seen_early.insert(change.path.clone());
            }
            self.running.values_mut().for_each(|account| account.add(at_ms, change.clone()));
        });
        Ok(())
    }

    fn is_shared(&self) -> bool {
        self.running.len() > 1 || self.presence.as_ref().is_some_and(Presence::has_had_company)
    }

    /// Keeps a write that we have seen from being taken for a command's. What it overwrote may be one's.
    fn note(&mut self, root: &Path, file: &Observed) {
        let name = project::with_slashes(file.path.strip_prefix(root).unwrap_or(&file.path));
        let Some(held) = self.tree.get(&name) else { return };
        if held == Packed::Absent && git::ignores(root, &name) {
            return self.tree.skip(name);
        }
        let (before, after) = (Packed::pack(&file.before), Packed::pack(&file.after));
        if !held.is_same(&after) {
            let _ = file.baseline.as_ref().map(|baseline| baseline.set(held.unpack()));
            let is_known = ![&held, &before].contains(&&Packed::Unknown) && !self.running.is_empty();
            if is_known && !held.is_same(&before) {
                let is_doubted = self.is_shared() || self.tree.has_head_moved(&file.path);
                let change = Change { path: file.path.clone(), before: held, after: before, is_doubted };
                self.running.values_mut().for_each(|account| account.add(file.at_ms - 1, change.clone()));
            }
        }
        self.tree.set(&name, after);
    }
}

/// When the file at `path` last changed. A deletion shows in the time of its folder.
fn last_changed(path: &Path) -> Option<SystemTime> {
    path.ancestors().find_map(|path| path.symlink_metadata().ok()).map(|file| changed_at(&file))
}
