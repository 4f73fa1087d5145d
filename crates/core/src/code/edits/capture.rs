//! Works out an edit from the file's state before and after a tool ran, and from the diffs that an agent reports.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;
use serde::Deserialize;

use super::commands::{self, Command};
use super::{Content, Edit, Record, State, real_path};
use crate::chat::{Chat, TurnId};
use crate::code::project::{self, Project};
use crate::mask::{Pass, Removed};

/// File systems date files by a clock that lags by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// The time in Unix milliseconds, by which edits are ordered. No two are equal, and one more fits between any two.
pub(super) fn next_ms() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(chrono::Utc::now().timestamp_millis(), Ordering::Relaxed);
    LAST.fetch_add(2, Ordering::Relaxed)
}

impl Edit {
    /// An edit of the whole file at `path`, in a project at `root`. Its contents are yet to be filled in.
    pub(super) fn seen(path: &Path, root: Option<&Path>, turn: TurnId, at_ms: i64) -> Self {
        let path = project::with_slashes(root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path));
        let (before, after, at_ms) = (Content::Unknown, Content::Unknown, Some(at_ms));
        Self { path, turn, at_ms, before, after, is_part: false, line: None, call: None, doubt: None }
    }
}

/// One of the diffs in an agent's tool call. Agents send either the whole file or the part that they changed.
#[derive(Debug, Clone, Deserialize)]
pub struct ReportedDiff {
    /// The replaced text; none if the agent wrote the whole file, which may or may not have existed.
    pub old: Option<String>,
    /// The text that the agent wrote.
    pub new: String,
}

/// A file that a tool is about to change, or has changed.
#[derive(Debug, Clone)]
pub struct Observed {
    pub(super) path: PathBuf,
    /// If the path is a symbolic link: the link itself, and its target, which is the file that a tool writes.
    link: Option<(State, PathBuf)>,
    pub(super) before: State,
    pub(super) after: State,
    /// What the file held before and after each of the user's saves since the first read.
    saves: Vec<(State, State)>,
    /// The tool's changes before its last, if saves came between them.
    earlier: Vec<(State, State)>,
    /// Whether `after` is what the file held at the second read, and so no save came later.
    pub(super) is_latest: bool,
    /// If our first read came too late: what a watcher of the project knows to have been there.
    pub(super) baseline: Option<Arc<OnceLock<State>>>,
    /// The file's creation time at the first read. Writing by a rename resets that time.
    created: Option<SystemTime>,
    /// The file's modification time, if it was empty at the first read.
    emptied: Option<SystemTime>,
    /// The agent's diffs, used instead of `before` and `after` when the whole file's change is not known.
    parts: Vec<ReportedDiff>,
    turn: TurnId,
    pub(super) at_ms: i64,
}

impl Observed {
    /// Reads the file at the absolute `path`.
    pub fn before(path: &Path) -> Self {
        let path = real_path(path);
        let (mut before, mut link) = (State::read(&path), None);
        if let (State::Link(_), Ok(target)) = (&before, dunce::canonicalize(&path)) {
            link = Some((std::mem::replace(&mut before, State::read(&target)), target));
        }
        let file = path.metadata().ok();
        let created = file.as_ref().and_then(|file| file.created().ok());
        let is_empty = before.content().is_some_and(Vec::is_empty);
        let emptied = file.filter(|_| is_empty).and_then(|file| file.modified().ok());
        let (saves, earlier, baseline, parts, turn, at_ms) = Default::default();
        let (after, is_latest) = (State::Unknown, true);
        let file = Self {
            path,
            link,
            before,
            after,
            saves,
            earlier,
            is_latest,
            baseline,
            created,
            emptied,
            parts,
            turn,
            at_ms,
        };
        commands::note_read(&file);
        file
    }

    /// The file that a write to the path changes.
    pub(super) fn file(&self) -> &Path {
        self.link.as_ref().map_or(&self.path, |(_, target)| target)
    }

    /// Keeps a save by the user, if it is of this file, out of an agent's edit that is under way.
    pub fn exclude(&mut self, save: &Self) {
        if self.file() == save.path {
            // Saves with nothing between them count as one.
            let first = self.saves.pop_if(|(_, saved)| saved.is_same(&save.before)).map(|(first, _)| first);
            self.saves.push((first.unwrap_or_else(|| save.before.clone()), save.after.clone()));
        }
    }

    /// Narrows `before` and `after` to what changed between the user's saves.
    fn cut_out_saves(&mut self) {
        let mut start = self.before.clone();
        for (overwritten, saved) in std::mem::take(&mut self.saves) {
            self.earlier.push((std::mem::replace(&mut start, saved), overwritten));
        }
        self.earlier.retain(|(before, after)| !before.is_same(after));
        self.is_latest = !start.is_same(&self.after) || start.is_same(&self.before) && self.earlier.is_empty();
        if self.is_latest {
            self.before = start;
        } else {
            (self.before, self.after) = self.earlier.pop().unwrap_or((self.before.clone(), self.before.clone()));
        }
    }

    /// Reads the file again, now that the tool has succeeded. If the tool saved a buffer with unsaved changes, `typed`
    /// is that buffer's text, and counts as the state before.
    pub fn finish(&mut self, turn: TurnId, typed: Option<Vec<u8>>) {
        (self.turn, self.at_ms) = (turn, next_ms());
        match self.link.take() {
            Some((_, target)) if self.path.is_symlink() => self.path = target,
            Some((link, _)) => self.before = link,
            None => {}
        }
        self.after = State::read(&self.path);
        if let Some(typed) = typed {
            self.before = State::of(typed);
        }
    }

    /// Whether both edits left the same content in the same file.
    pub fn ends_like(&self, other: &Self) -> bool {
        self.path == other.path && self.after.is_same(&other.after)
    }

    /// Corrects the states by the diffs of an agent that writes files itself. Our first read may have come after its
    /// write, or before a write by the user while it waited for permission. `since_ms` is when it got its prompt.
    pub fn correct(&mut self, reported: Vec<ReportedDiff>, since_ms: u64) {
        self.cut_out_saves();
        if !self.earlier.is_empty() {
            return;
        }
        let has_seen_change = !self.before.is_same(&self.after);
        if let [ReportedDiff { old: None, new }] = reported.as_slice() {
            let since = UNIX_EPOCH + Duration::from_millis(since_ms).saturating_sub(CLOCK_TICK);
            let was_there = self.created.is_none_or(|at| at < since);
            let State::File { content, .. } = &mut self.after else { return };
            let new = super::diff::with_line_ends_of(content, new.as_bytes());
            // A write begins by emptying the file, and our first read may have come just then.
            if !has_seen_change || self.emptied.is_some_and(|at| at >= since) {
                // Either the agent wrote before our first read (and may have edited since), or it never wrote this.
                if (was_there || !self.is_latest) && *content != *new {
                    return;
                }
                // A recent creation time does not show that the file is new: replacing it by a rename resets that.
                (self.before, *content, self.baseline) = (State::Unknown, new.into(), Some(Arc::default()));
            }
            return;
        }
        let parts: Vec<_> = reported.into_iter().filter(|part| part.old.is_some()).collect();
        let reversed = self.after.content().filter(|_| !parts.is_empty()).and_then(|after| {
            parts.iter().rev().try_fold(after.clone(), |text, ReportedDiff { old, new }| {
                replace_once(&text, new.as_bytes(), old.as_deref()?.as_bytes())
            })
        });
        match reversed {
            _ if self.before == State::Absent && has_seen_change => {}
            Some(before) => self.before = State::of(before),
            None if has_seen_change => {}
            None => {
                let has =
                    |part: &str| self.after.content().is_some_and(|it| memmem::find(it, part.as_bytes()).is_some());
                let was_made = |part: &ReportedDiff| {
                    (has(&part.new) && !part.new.is_empty()) || !has(part.old.as_deref().unwrap_or(""))
                };
                self.parts = parts.into_iter().filter(was_made).collect();
            }
        }
    }

    /// Adds the edit, if there was one, to the record of a chat whose project is at `root`.
    pub(crate) fn add_to(&self, record: &mut Record, root: Option<&Path>) {
        let seen = Edit::seen(&self.path, root, self.turn, self.at_ms);
        let mut add = |before: &State, after: &State, is_part: bool| {
            if !before.is_same(after) {
                let (before, after) = (record.keep(before), record.keep(after));
                // A command that ran meanwhile may have been given the same change.
                let last = record.list.edits.iter_mut().rfind(|edit| edit.path == seen.path && edit.turn == seen.turn);
                match last.filter(|last| !is_part && last.before.is_same(&before) && last.after.is_same(&after)) {
                    Some(last) => last.doubt = None,
                    None => record.list.edits.push(Edit { before, after, is_part, ..seen.clone() }),
                }
            }
        };
        self.earlier.iter().for_each(|(before, after)| add(before, after, false));
        if self.parts.is_empty() {
            let baseline = self.baseline.as_ref().inspect(|_| commands::catch_up_with(self));
            add(baseline.and_then(|baseline| baseline.get()).unwrap_or(&self.before), &self.after, false);
        }
        for ReportedDiff { old, new } in &self.parts {
            add(&State::of(old.as_deref().unwrap_or("")), &State::of(new.as_str()), true);
        }
    }
}

/// Something that a chat has done to files.
#[derive(Clone)]
pub enum Pending {
    /// A tool has changed this file.
    File(Arc<Observed>),
    /// A command has run.
    Command(Command),
}

impl From<Observed> for Pending {
    fn from(file: Observed) -> Self {
        Self::File(file.into())
    }
}

impl From<Command> for Pending {
    fn from(command: Command) -> Self {
        Self::Command(command)
    }
}

/// The edits and commands that the editor has seen a chat's tools make, and has yet to record.
pub struct PendingEdits {
    /// The project root that the chat names.
    pub root: PathBuf,
    /// The folder in which the tools ran.
    pub cwd: PathBuf,
    /// What the tools did, in order.
    pub edits: Vec<Pending>,
    /// The last turn in which a tool ran a shell command that was not watched from its start.
    pub command: Option<TurnId>,
}

impl PendingEdits {
    pub(crate) fn add_to(&self, record: &mut Record, chat: Option<&Chat>) {
        let here = dunce::canonicalize(project::root(&self.cwd)).ok();
        let checkout = here.as_ref().and_then(|here| here.to_str()).map(|here| Project::from(here.to_owned()));
        let checkout = checkout.zip(chat).filter(|(here, chat)| here.is_other_checkout_of(chat));
        // The folder may have been renamed while the chat was open.
        let has_moved = checkout.as_ref().is_some_and(|(here, chat)| here.former_root(chat).is_some());
        let root = if has_moved { here.clone() } else { dunce::canonicalize(&self.root).ok() };
        record.list.checkouts.extend(checkout.filter(|_| !has_moved).map(|(here, _)| here.root().to_owned()));
        for edit in &self.edits {
            match edit {
                Pending::File(file) => file.add_to(record, root.as_deref()),
                Pending::Command(command) => command.add_to(record, root.as_deref()),
            }
        }
        // The user's file may still hold a secret that has been taken out of the chat.
        if let Some(removed) = chat.map(Removed::of).filter(|it| !it.is_empty()) {
            record.forget(|content| Pass::new(&removed).finds_any(content));
        }
        record.list.edits.sort_by_key(|edit| edit.at_ms);
        record.list.last_command = record.list.last_command.max(self.command);
        // An imported chat can name any root, so trust the root only if the tools really ran in it.
        let has_seen_any = !self.edits.is_empty() || self.command.is_some();
        let trusted = root.filter(|root| has_seen_any && here.as_ref() == Some(root));
        record.list.witnessed_in.extend(trusted.map(|root| root.to_string_lossy().into_owned()));
    }
}

/// `text` with `from` replaced by `to`; none unless `from` occurs exactly once. Tools spell line ends as `\n`.
pub(crate) fn replace_once(text: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    let [from, to] = [from, to].map(|part| super::diff::with_line_ends_of(text, part));
    let at = memmem::find(text, &from).filter(|&at| memmem::rfind(text, &from) == Some(at))?;
    Some([&text[..at], &to, &text[at + from.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_that_was_seen_in_the_middle_of_a_write_is_not_known_to_have_been_empty() {
        let folder = tempfile::tempdir().unwrap();
        let (path, prompted) = (folder.path().join("a"), SystemTime::now() + Duration::from_secs(60));
        for (emptied, is_known) in [(prompted, false), (UNIX_EPOCH, true)] {
            fs::File::create(&path).unwrap().set_modified(emptied).unwrap();
            let mut file = Observed::before(&path);
            fs::write(&path, "new").unwrap();
            file.finish(TurnId::default(), None);
            let prompted_ms = prompted.duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
            file.correct(vec![ReportedDiff { old: None, new: "new".into() }], prompted_ms);
            assert_eq!(file.before != State::Unknown, is_known);
        }
    }
}
