//! Takes a chat's edits out of the user's files, and puts them back. Nothing may be lost by either: all that is to
//! happen is worked out first, then written down with the files as they are, and only then done.

mod bounds;
mod disk;
mod points;
mod reverse;

use std::path::PathBuf;

use bounds::Bounds;
pub use points::Point;
use serde::{Deserialize, Serialize};

use super::edits::{self, Changes, Edit, Held, Record, Rewind, RewoundFile, State};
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
    /// Whether only to say what would happen.
    #[serde(default)]
    pub dry_run: bool,
}

/// Why a file is left as it is.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
enum Obstacle {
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

/// A file that was left as it is.
#[derive(Debug, Serialize)]
pub struct Left {
    /// Absolute, unless the chat's folder is gone.
    pub path: String,
    /// Why, in words.
    pub reason: String,
    /// Whether [`RewindOptions::outside`] is all that it lacks.
    pub outside: bool,
    /// Whether the user can clear the way without changing what the file holds.
    #[serde(skip)]
    can_pass: bool,
}

/// What a rewind or its undoing did, or would do. Paths are absolute.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The files that have other content now, or are there again.
    pub restored: Vec<String>,
    /// The files that are gone now.
    pub removed: Vec<String>,
    /// The files that are as they were.
    pub left: Vec<Left>,
    /// Whether the chat ran shell commands, whose changes are not covered.
    pub ran_commands: bool,
    /// For a dry run: the changes, as a unified diff.
    pub diff: Option<String>,
}

impl Report {
    fn leave(&mut self, path: String, obstacle: &Obstacle) {
        let outside = *obstacle == Obstacle::Outside;
        let can_pass = outside || matches!(obstacle, Obstacle::Unsaved | Obstacle::ReadOnly | Obstacle::Failed(_));
        self.left.push(Left { path, reason: obstacle.to_string(), outside, can_pass });
    }
}

/// What is to happen to one file.
struct FileChange {
    /// As the record has it.
    name: String,
    path: PathBuf,
    found: State,
    wanted: State,
}

/// Takes back the `changes` since the prompt that is, or led to, message number `message_index` of `chat`.
/// `write_down` stores the record.
pub(crate) fn rewind(
    (chat, mut changes): (&Chat, Changes),
    message_index: usize,
    options: &RewindOptions,
    write_down: impl Fn(&Record) -> Result<()>,
) -> Result<Report> {
    let since = changes.turn_at(message_index, chat.messages.len())?;
    let bounds = Bounds::new(chat, &changes.record, options);
    settle(&mut changes.record, &bounds);
    let edits: Vec<Edit> = changes.standing().filter(|edit| edit.turn >= since).cloned().collect();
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
        carry_out(&steps, options.dry_run, &mut report);
        return Ok(report);
    }
    record.list.rewinds.push(Rewind { at_ms: chrono::Utc::now().timestamp_millis(), files, is_finished: false });
    write_down(&record)?;
    carry_out(&steps, false, &mut report);
    settle(&mut record, &bounds);
    // The files have changed, which the caller must hear. An unfinished rewind can be undone just as well.
    let _ = write_down(&record);
    Ok(report)
}

/// Undoes the last rewind in the record of `chat`, which `write_down` stores. A file that is left can be tried again.
pub(crate) fn undo(
    (chat, mut record): (&Chat, Record),
    options: &RewindOptions,
    write_down: impl Fn(&Record) -> Result<()>,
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
        carry_out(&steps, true, &mut report);
        return Ok(report);
    }
    let was_finished = std::mem::replace(&mut rewind.is_finished, false);
    record.list.rewinds.push(rewind.clone());
    write_down(&record)?;
    let done = carry_out(&steps, false, &mut report);
    rewind.is_finished = was_finished && done.len() == steps.len();
    rewind.files.retain(|file| !done.contains(&file.path.as_str()));
    record.list.rewinds.pop();
    if done.is_empty() && !report.left.iter().any(|left| left.can_pass) {
        // It goes to the back, so that it does not stand in the way of earlier ones for ever.
        record.list.rewinds.insert(0, Rewind { at_ms: 0, ..rewind });
    } else if !rewind.files.is_empty() {
        record.list.rewinds.push(rewind);
    }
    let _ = write_down(&record);
    Ok(report)
}

/// Whether a change was only to a file's content, and so also applies through a link that has taken the file's place.
fn keeps_file<Bytes: PartialEq>(before: &Held<Bytes>, after: &Held<Bytes>) -> bool {
    before.content().is_some() && after.content().is_some()
}

pub(crate) fn nothing_to_undo() -> Error {
    Error::Refused("there is no rewind to undo".into())
}

/// Changes the files, unless it is a dry run, and returns the names of those that are now as wanted.
fn carry_out<'a>(steps: &'a [FileChange], is_dry_run: bool, report: &mut Report) -> Vec<&'a str> {
    let diffs = steps.iter().map(|step| edits::diff::of_file(&step.name, &step.found, &step.wanted));
    report.diff = is_dry_run.then(|| diffs.collect());
    let mut done = Vec::new();
    for step in steps {
        let path = step.path.to_string_lossy().into_owned();
        if !step.found.is_same(&step.wanted) {
            if let Some(Err(obstacle)) = (!is_dry_run).then(|| disk::change(step)) {
                report.leave(path, &obstacle);
                continue;
            }
            if step.wanted == State::Absent { &mut report.removed } else { &mut report.restored }.push(path);
        }
        done.push(step.name.as_str());
    }
    done
}

/// Takes out of each unfinished rewind the files that it never changed, whose edits therefore still stand.
fn settle(record: &mut Record, bounds: &Bounds) {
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
