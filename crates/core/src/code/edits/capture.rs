//! Works out an edit from the file's state before and after a tool ran, and from the diffs that an agent reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;
use serde::Deserialize;

use super::{Edit, Record, State, real_path};
use crate::chat::{Chat, TurnId};
use crate::code::git;
use crate::code::project::{self, Project};
use crate::mask::{Pass, Removed};

/// File systems date files by a clock that lags by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(20);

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
    path: PathBuf,
    /// If the path is a symbolic link: the link itself, and its target, which is the file that a tool writes.
    link: Option<(State, PathBuf)>,
    before: State,
    after: State,
    /// The file's creation time at the first read. Writing by a rename resets that time.
    created: Option<SystemTime>,
    /// The file's modification time, if it was empty at the first read.
    emptied: Option<SystemTime>,
    /// The agent's diffs, used instead of `before` and `after` when the whole file's change is not known.
    parts: Vec<ReportedDiff>,
    turn: TurnId,
    at_ms: i64,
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
        let (parts, turn, at_ms) = Default::default();
        Self { path, link, before, after: State::Unknown, created, emptied, parts, turn, at_ms }
    }

    /// Reads the file again, now that the tool has succeeded. If the tool saved a buffer with unsaved changes, `typed`
    /// is that buffer's text, and counts as the state before.
    pub fn finish(&mut self, turn: TurnId, typed: Option<Vec<u8>>) {
        (self.turn, self.at_ms) = (turn, chrono::Utc::now().timestamp_millis());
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
        let has_seen_change = !self.before.is_same(&self.after);
        if let [ReportedDiff { old: None, new }] = reported.as_slice() {
            let since = UNIX_EPOCH + Duration::from_millis(since_ms).saturating_sub(CLOCK_TICK);
            let was_there = self.created.is_none_or(|at| at < since);
            let State::File { content, .. } = &mut self.after else { return };
            let new = super::diff::with_line_ends_of(content, new.as_bytes());
            // A write begins by emptying the file, and our first read may have come just then.
            if !has_seen_change || self.emptied.is_some_and(|at| at >= since) {
                // Either the agent wrote before our first read (and may have edited since), or it never wrote this.
                if was_there && *content != *new {
                    return;
                }
                (self.before, *content) = (if was_there { State::Unknown } else { State::Absent }, new.into());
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
        let path = project::with_slashes(root.and_then(|root| self.path.strip_prefix(root).ok()).unwrap_or(&self.path));
        let mut add = |before: &State, after: &State, is_part| {
            if !before.is_same(after) {
                let (before, after) = (record.keep(before), record.keep(after));
                let (path, turn, at_ms) = (path.clone(), self.turn, Some(self.at_ms));
                record.list.edits.push(Edit {
                    path,
                    turn,
                    at_ms,
                    before,
                    after,
                    is_part,
                    line: None,
                    call: None,
                    doubt: None,
                });
            }
        };
        if self.parts.is_empty() {
            // The file may look new only by its creation time, which replacing it resets too. Git can tell.
            let was_replaced = self.before == State::Absent && self.created.is_some() && git::tracks(&self.path);
            add(if was_replaced { &State::Unknown } else { &self.before }, &self.after, false);
        }
        for ReportedDiff { old, new } in &self.parts {
            add(&State::of(old.as_deref().unwrap_or("")), &State::of(new.as_str()), true);
        }
    }
}

/// The edits and commands that the editor has seen a chat's tools make, and has yet to record.
pub struct PendingEdits {
    /// The project root that the chat names.
    pub root: PathBuf,
    /// The folder in which the tools ran.
    pub cwd: PathBuf,
    /// The files that the tools changed.
    pub edits: Vec<Arc<Observed>>,
    /// The last turn in which a tool ran a shell command.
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
        self.edits.iter().for_each(|edit| edit.add_to(record, root.as_deref()));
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
