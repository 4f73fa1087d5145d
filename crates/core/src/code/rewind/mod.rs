//! Rewinds a chat's edits in the user's files, and undoes a rewind. So that neither can lose anything, the changes are
//! planned first, then saved with the files' present contents, and only then made.

mod bounds;
mod disk;
mod hunk;
mod points;
mod reverse;

use std::path::PathBuf;

use bounds::Bounds;
pub use points::Point;
use serde::{Deserialize, Serialize};

use super::edits::{self, Changes, Edit, PathState, Record, Rewind, RewoundFile, State};
use super::project::Project;
use crate::chat::Chat;
use crate::{Error, Result};

/// What the editor knows, and what the user has allowed.
#[derive(Debug, Clone, Deserialize)]
pub struct RewindOptions {
    /// The project that the user is in.
    pub here: Project,
    /// The files whose buffers have unsaved changes.
    #[serde(default)]
    pub unsaved: Vec<PathBuf>,
    /// Whether the user has agreed to changes outside the chat's project.
    #[serde(default)]
    pub outside: bool,
    /// Whether only to report what would happen.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
enum SkipReason {
    #[error("it has been changed in the same lines since")]
    Conflict,
    #[error("it has been changed since it was created")]
    ChangedSinceCreated,
    #[error("it has been removed since")]
    Removed,
    #[error("another file has taken its place")]
    Replaced,
    #[error("the text that was written is there more than once, and its place was not recorded")]
    Ambiguous,
    #[error("what it held was not kept")]
    NotKept,
    #[error("it cannot be read, is no regular file, or is over 2 MB")]
    Unreadable,
    #[error("its buffer has unsaved changes")]
    Unsaved,
    #[error("it is outside the chat's project")]
    Outside,
    #[error("the chat's folder is gone")]
    NoFolder,
    #[error("it is one of git's own files")]
    Git,
    #[error("it is read-only")]
    ReadOnly,
    #[error("it cannot be written: {0}")]
    Failed(String),
}

/// A file that a rewind or an undo did not change.
#[derive(Debug, Serialize)]
pub struct SkippedFile {
    /// Absolute, unless the chat's folder is gone.
    pub path: String,
    /// Worded for the user.
    pub reason: String,
    /// Whether [`RewindOptions::outside`] would allow the change.
    pub outside: bool,
    /// Whether the user can remove the cause without changing the file's content.
    #[serde(skip)]
    is_temporary: bool,
}

/// What a rewind or an undo did, or would do. Paths are absolute.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The files that were rewritten or created again.
    pub restored: Vec<String>,
    /// The files that were deleted.
    pub removed: Vec<String>,
    /// The files that were skipped.
    pub left: Vec<SkippedFile>,
    /// Whether the chat ran shell commands, whose changes are not covered.
    pub ran_commands: bool,
    /// For a dry run: the changes, as a unified diff.
    pub diff: Option<String>,
}

impl Report {
    fn skip(&mut self, path: String, reason: &SkipReason) {
        let outside = *reason == SkipReason::Outside;
        let is_temporary =
            outside || matches!(reason, SkipReason::Unsaved | SkipReason::ReadOnly | SkipReason::Failed(_));
        self.left.push(SkippedFile { path, reason: reason.to_string(), outside, is_temporary });
    }
}

/// The planned change to one file.
struct FileChange {
    /// The path as the record has it.
    name: String,
    path: PathBuf,
    found: State,
    wanted: State,
}

/// Rewinds the `changes` made since the turn of message number `message_index` began. `save` stores the record.
pub(crate) fn rewind(
    (chat, mut changes): (&Chat, Changes),
    message_index: usize,
    options: &RewindOptions,
    save: impl Fn(&Record) -> Result<()>,
) -> Result<Report> {
    let since = changes.turn_at(message_index, chat.messages.len())?;
    let bounds = Bounds::new(chat, &changes.record, options);
    resolve_unfinished(&mut changes.record, &bounds);
    let edits: Vec<Edit> = changes.active_edits().filter(|edit| edit.turn >= since).cloned().collect();
    let mut report = Report { ran_commands: changes.last_command.is_some(), ..Report::default() };
    let (mut record, mut steps, mut files) = (changes.record, Vec::new(), Vec::new());
    for (name, edits) in edits::by_file(&edits) {
        let reverse = |found: &State| reverse::all(found, &edits::joined(&edits), &record);
        let is_content = edits.iter().all(|edit| keeps_file(&edit.before, &edit.after));
        let step = bounds.plan(name, is_content, reverse, &mut report);
        if let Some(step) = step.filter(|step| !step.found.is_same(&step.wanted)) {
            let (before, after) = (record.keep(&step.found), record.keep(&step.wanted));
            let edits = edits.iter().map(|edit| edit.key()).collect();
            files.push(RewoundFile { path: name.into(), before, after, edits });
            steps.push(step);
        }
    }
    if options.dry_run || steps.is_empty() {
        apply(&steps, options.dry_run, &mut report);
        return Ok(report);
    }
    record.list.rewinds.push(Rewind { at_ms: chrono::Utc::now().timestamp_millis(), files, is_finished: false });
    save(&record)?;
    apply(&steps, false, &mut report);
    resolve_unfinished(&mut record, &bounds);
    // Ignore a failure: the caller must learn that files have changed, and an unfinished rewind can still be undone.
    let _ = save(&record);
    Ok(report)
}

/// Undoes the last rewind in the record of `chat`, which `save` stores. A skipped file can be tried again.
pub(crate) fn undo(
    (chat, mut record): (&Chat, Record),
    options: &RewindOptions,
    save: impl Fn(&Record) -> Result<()>,
) -> Result<Report> {
    let mut rewind = record.list.rewinds.pop().ok_or_else(nothing_to_undo)?;
    let (bounds, mut report) = (Bounds::new(chat, &record, options), Report::default());
    let mut steps = Vec::new();
    for RewoundFile { path, before, after, .. } in &rewind.files {
        let (before, after) = (record.state(before), record.state(after));
        let undo = |found: &State| match !rewind.is_finished && disk::is_half_written(found, [&before, &after]) {
            true if before != State::Unknown => Ok(before.clone()),
            _ => reverse::one(found, &before, &after),
        };
        steps.extend(bounds.plan(path, keeps_file(&before, &after), undo, &mut report));
    }
    if options.dry_run {
        apply(&steps, true, &mut report);
        return Ok(report);
    }
    let was_finished = std::mem::replace(&mut rewind.is_finished, false);
    record.list.rewinds.push(rewind.clone());
    save(&record)?;
    let done = apply(&steps, false, &mut report);
    rewind.is_finished = was_finished && done.len() == steps.len();
    rewind.files.retain(|file| !done.contains(&file.path.as_str()));
    record.list.rewinds.pop();
    if done.is_empty() && !report.left.iter().any(|left| left.is_temporary) {
        // Move the rewind to the oldest place, so that it does not block the undoing of earlier rewinds for ever.
        record.list.rewinds.insert(0, Rewind { at_ms: 0, ..rewind });
    } else if !rewind.files.is_empty() {
        record.list.rewinds.push(rewind);
    }
    let _ = save(&record);
    Ok(report)
}

/// Whether a change was only to a file's content, and so also applies through a link that has taken the file's place.
fn keeps_file<Bytes: PartialEq>(before: &PathState<Bytes>, after: &PathState<Bytes>) -> bool {
    before.content().is_some() && after.content().is_some()
}

pub(crate) fn nothing_to_undo() -> Error {
    Error::Refused("there is no rewind to undo".into())
}

/// Changes the files, unless it is a dry run, and returns the names of those that are now as wanted.
fn apply<'a>(steps: &'a [FileChange], is_dry_run: bool, report: &mut Report) -> Vec<&'a str> {
    let diffs = steps.iter().map(|step| edits::diff::of_file(&step.name, &step.found, &step.wanted));
    report.diff = is_dry_run.then(|| diffs.collect());
    let mut done = Vec::new();
    for step in steps {
        let path = step.path.to_string_lossy().into_owned();
        if !step.found.is_same(&step.wanted) {
            if let Some(Err(reason)) = (!is_dry_run).then(|| disk::change(step)) {
                report.skip(path, &reason);
                continue;
            }
            if step.wanted == State::Absent { &mut report.removed } else { &mut report.restored }.push(path);
        }
        done.push(step.name.as_str());
    }
    done
}

/// Removes from each unfinished rewind the files that it never changed, so that their edits count as active again.
fn resolve_unfinished(record: &mut Record, bounds: &Bounds) {
    let mut rewinds = std::mem::take(&mut record.list.rewinds);
    for rewind in rewinds.iter_mut().filter(|rewind| !rewind.is_finished) {
        let mut is_whole = true;
        rewind.files.retain(|file| {
            let found = bounds.path(&file.path, false).map_or(State::Unknown, |path| State::read(&path));
            let is_untouched = found.is_same(&record.state(&file.before));
            is_whole &= is_untouched || found.is_same(&record.state(&file.after));
            !is_untouched
        });
        rewind.is_finished = is_whole;
    }
    rewinds.retain(|rewind| !rewind.files.is_empty());
    record.list.rewinds = rewinds;
}
