//! Rewinds a chat's edits in the user's files, and undoes a rewind. So that neither can lose anything, the changes are
//! planned first, then saved with the files' present contents, and only then made.

mod attributes;
mod bounds;
mod creation;
mod disk;
mod hunk;
mod layout;
mod merge;
mod points;
mod reverse;

use std::collections::HashMap;
use std::path::PathBuf;

use bounds::Bounds;
pub use points::Point;
use reverse::{Reversed, Step};
use serde::{Deserialize, Serialize};

use super::edits::{self, Changes, Edit, PathState, Record, Rewind, RewoundFile, Selection, State, secrets};
use super::project::Project;
use crate::chat::{Chat, TurnId};
use crate::mask::{Pass, Removed};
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
    /// What to do if a file cannot be taken back cleanly.
    #[serde(default)]
    pub conflicts: Conflicts,
}

/// What a rewind or an undo does about a file that it cannot take back cleanly.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conflicts {
    /// No file is touched.
    #[default]
    Stop,
    /// It becomes what it was before, and loses the later changes.
    Restore,
    /// What [`Conflicts::Restore`] means for a part of a file's edits: only later changes of the same lines are lost.
    #[serde(skip)]
    RestoreLines,
    /// It gets both versions, between conflict markers.
    Markers,
    /// It is left, and the other files are taken back.
    Skip,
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
    #[error("too little is known of the edit to tell where in the file it was")]
    Ambiguous,
    #[error("the edit is only inferred from the tool's arguments")]
    Inferred,
    #[error("it is not known whose change that was")]
    Whose,
    #[error("it is not known that the file was not there before")]
    MayHaveExisted,
    #[error("that could not be undone, since it holds a secret that was redacted from the chat")]
    Secret,
    #[error("it is not text, and so cannot hold conflict markers")]
    NotText,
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

impl SkipReason {
    /// Whether [`Conflicts::Restore`] or [`Conflicts::Markers`] may get past it.
    fn is_conflict(&self) -> bool {
        use SkipReason::*;
        matches!(
            self,
            Conflict
                | ChangedSinceCreated
                | Removed
                | Replaced
                | Ambiguous
                | Inferred
                | Whose
                | MayHaveExisted
                | Secret
        )
    }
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
    /// Whether [`Conflicts::Restore`] or [`Conflicts::Markers`] may allow it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub conflict: bool,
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
    /// Those of the `restored` files that got conflict markers.
    pub marked: Vec<String>,
    /// The files that could not be taken back.
    pub left: Vec<SkippedFile>,
    /// Whether those have kept every other file from being changed.
    pub stopped: bool,
    /// How many files were to be taken back.
    pub file_count: usize,
    /// Whether the chat ran shell commands whose changes were not recorded.
    pub ran_commands: bool,
    /// Whether all of a session was to be taken back, and its older turns are in parts, which stay.
    #[serde(skip)]
    pub leaves_parts: bool,
    /// For a dry run: the changes, as a unified diff.
    pub diff: Option<String>,
    /// For an undo: the id of the fork that the rewind opened, if any.
    pub fork: Option<String>,
    /// With `fork`: the id of the chat to return to.
    pub parent: Option<String>,
}

impl Report {
    fn skip(&mut self, path: String, reason: &SkipReason) {
        let outside = *reason == SkipReason::Outside;
        let is_temporary =
            outside || matches!(reason, SkipReason::Unsaved | SkipReason::ReadOnly | SkipReason::Failed(_));
        self.left.push(SkippedFile {
            path,
            reason: reason.to_string(),
            outside,
            conflict: reason.is_conflict(),
            is_temporary,
        });
    }
}

/// The planned change to one file.
#[derive(Clone)]
struct FileChange {
    /// The path as the record has it.
    name: String,
    path: PathBuf,
    found: State,
    wanted: State,
    has_markers: bool,
    /// For a file that is removed or created again: the extended attributes that it had.
    attributes: attributes::Attributes,
}

impl FileChange {
    /// Puts the file back as it was found, and says whether it could.
    fn take_back(&self) -> bool {
        let (found, wanted) = (self.wanted.clone(), self.found.clone());
        !self.changes_anything() || disk::change(&Self { found, wanted, ..self.clone() }).is_ok()
    }

    fn changes_anything(&self) -> bool {
        !self.found.is_same(&self.wanted) || self.found.differs_in_mode(&self.wanted)
    }
}

/// Which of a chat's edits a rewind takes back.
pub(crate) enum Extent<'a> {
    /// All from this turn on.
    Since(TurnId),
    Only(&'a Selection),
}

/// Rewinds the `changes` within `extent`. `save` stores the record.
pub(crate) fn rewind(
    (chat, mut changes): (&Chat, Changes),
    extent: Extent,
    options: &RewindOptions,
    save: impl Fn(&Record) -> Result<()>,
) -> Result<Report> {
    let (bounds, removed) = (Bounds::new(chat, &changes.record, options), Removed::of(chat));
    resolve_unfinished(&mut changes.record, &bounds, &removed);
    changes.find_remainders();
    let (chosen, conflicts) = match extent {
        Extent::Since(since) => {
            let active = changes.active().filter(|(edit, _)| edit.turn >= since);
            (active.map(|(whole, left)| (left.clone(), vec![whole.key()])).collect(), options.conflicts)
        }
        Extent::Only(selection) => {
            let is_by_lines = options.conflicts == Conflicts::Restore && !selection.is_whole_file;
            (changes.selected(selection), if is_by_lines { Conflicts::RestoreLines } else { options.conflicts })
        }
    };
    let (edits, mut keys) = (Vec::from_iter(chosen.iter().map(|(edit, _)| edit)), HashMap::<_, Vec<String>>::new());
    chosen.iter().for_each(|(edit, listed)| keys.entry(edit.key()).or_default().extend_from_slice(listed));
    // A chat may have edited one file under two names, of which one is a link.
    let real_path = |edit: &Edit| {
        bounds.path(&edit.path, keeps_file(&edit.before, &edit.after)).unwrap_or_else(|| edit.path.clone().into())
    };
    let ran_commands = changes.last_command.is_some() && matches!(extent, Extent::Since(_));
    let leaves_parts = changes.has_parts && matches!(extent, Extent::Since(turn) if turn == TurnId::default());
    let mut report = Report { ran_commands, leaves_parts, ..Report::default() };
    let (mut record, mut steps, mut files) = (changes.record, Vec::new(), Vec::new());
    for (name, edits) in edits::grouped(edits, real_path) {
        let Some(mut step) = plan(name, &edits, &record, (&bounds, &removed), conflicts, &mut report) else {
            continue;
        };
        let [before, after] = [&step.found, &step.wanted].map(|state| hidden(state, &removed));
        let is_masked = before != step.found || after != step.wanted;
        let (before, after) = (record.keep(&before), record.keep(&after));
        let edits = edits.iter().filter_map(|edit| keys.remove(&edit.key())).flatten().collect();
        let attributes = if step.wanted == State::Absent { attributes::read(&step.path) } else { Vec::new() };
        step.attributes.clone_from(&attributes);
        files.push(RewoundFile { path: name.into(), before, after, edits, is_masked, attributes });
        steps.push(step);
    }
    if !is_to_be_made(&steps, options, &mut report) || steps.is_empty() {
        return Ok(report);
    }
    record.list.rewinds.push(Rewind { at_ms: chrono::Utc::now().timestamp_millis(), files, ..Rewind::default() });
    save(&record)?;
    apply(&steps, options, &mut report);
    resolve_unfinished(&mut record, &bounds, &removed);
    // Ignore a failure: the caller must learn that files have changed, and an unfinished rewind can still be undone.
    let _ = save(&record);
    Ok(report)
}

/// The change that takes these `edits` out of the file `name`; none if there is nothing to do, or `report` says why not.
fn plan(
    name: &str,
    edits: &[&Edit],
    record: &Record,
    (bounds, removed): (&Bounds, &Removed),
    conflicts: Conflicts,
    report: &mut Report,
) -> Option<FileChange> {
    let is_content = edits.iter().all(|edit| keeps_file(&edit.before, &edit.after));
    let mut edits: Vec<Edit> = edits.iter().copied().cloned().collect();
    bounds.path(name, is_content).inspect(|path| creation::settle(&mut edits, path, record));
    let edits = edits::joined(&Vec::from_iter(&edits));
    let wanted = |found: &State| {
        let reversed = reverse::resolved(found, edits.iter().map(|edit| Step::of(edit, record)), conflicts)?;
        let before = hidden(found, removed);
        let can_be_undone = before == *found || secrets::is_reversible(&before, &hidden(&reversed.state, removed));
        let is_forced = matches!(conflicts, Conflicts::Restore | Conflicts::RestoreLines);
        let may_go_on = can_be_undone || reversed.state.is_same(found) || is_forced;
        if may_go_on { Ok(reversed) } else { Err(SkipReason::Secret) }
    };
    bounds.plan(name, is_content, wanted, report).filter(FileChange::changes_anything)
}

/// The file `found` without these `edits` of it, for showing only; none if they conflict with it.
pub(crate) fn without(found: &State, edits: &[&Edit], record: &Record) -> Option<State> {
    let edits = Vec::from_iter(edits::joined(edits).into_iter().map(|edit| Edit { doubt: None, ..edit }));
    Some(reverse::resolved(found, edits.iter().map(|edit| Step::of(edit, record)), Conflicts::Stop).ok()?.state)
}

/// A file as the record may have it: without the secrets that have been `removed` from the chat.
fn hidden(state: &State, removed: &Removed) -> State {
    if removed.is_empty() { state.clone() } else { secrets::masked(state, &mut Pass::new(removed)) }
}

/// Completes the report of a plan. Returns whether the plan is to be carried out.
fn is_to_be_made(steps: &[FileChange], options: &RewindOptions, report: &mut Report) -> bool {
    report.file_count = steps.iter().filter(|step| step.changes_anything()).count() + report.left.len();
    report.stopped = options.conflicts == Conflicts::Stop && !report.left.is_empty();
    if options.dry_run {
        apply(steps, options, report);
    }
    if report.stopped {
        (report.restored, report.removed) = Default::default();
    }
    !options.dry_run && !report.stopped
}

/// Undoes the last rewind in the record of `chat`, which `save` stores. A skipped file can be tried again.
pub(crate) fn undo(
    (chat, mut record): (&Chat, Record),
    options: &RewindOptions,
    save: impl Fn(&Record) -> Result<()>,
) -> Result<Report> {
    let mut rewind = record.list.rewinds.pop().ok_or_else(nothing_to_undo)?;
    let (bounds, mut report) = (Bounds::new(chat, &record, options), Report::default());
    let (mut steps, removed) = (Vec::new(), Removed::of(chat));
    for RewoundFile { path, before, after, is_masked, attributes, .. } in &rewind.files {
        let step = || Step { before: record.state(before), after: record.state(after), edit: None };
        let reversed = |found: &State| reverse::resolved(found, std::iter::once_with(step), options.conflicts);
        let undo = |found: &State| {
            if !is_masked {
                return reversed(found);
            }
            let Reversed { state, has_markers } = reversed(&hidden(found, &removed))?;
            let state = secrets::unmasked(&state, found, &mut Pass::new(&removed));
            if state == State::Unknown { Err(SkipReason::NotKept) } else { Ok(Reversed { state, has_markers }) }
        };
        let change = bounds.plan(path, keeps_file(before, after), undo, &mut report);
        steps.extend(change.map(|change| FileChange { attributes: attributes.clone(), ..change }));
    }
    if !is_to_be_made(&steps, options, &mut report) {
        return Ok(report);
    }
    let was_finished = std::mem::replace(&mut rewind.is_finished, false);
    record.list.rewinds.push(rewind.clone());
    save(&record)?;
    let done = apply(&steps, options, &mut report);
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
fn apply<'a>(steps: &'a [FileChange], options: &RewindOptions, report: &mut Report) -> Vec<&'a str> {
    let is_dry_run = options.dry_run;
    let diffs = steps.iter().map(|step| edits::diff::of_file(&step.name, &step.found, &step.wanted));
    report.diff = is_dry_run.then(|| diffs.collect());
    let mut done = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        let path = step.path.to_string_lossy().into_owned();
        if step.changes_anything() {
            if let Some(Err(reason)) = (!is_dry_run).then(|| disk::change(step)) {
                report.skip(path, &reason);
                if options.conflicts == Conflicts::Stop && steps[..at].iter().rev().all(FileChange::take_back) {
                    (report.stopped, report.restored, report.removed) = (true, Vec::new(), Vec::new());
                    return Vec::new();
                }
                continue;
            }
            report.marked.extend(step.has_markers.then(|| path.clone()));
            if step.wanted == State::Absent { &mut report.removed } else { &mut report.restored }.push(path);
        }
        done.push(step.name.as_str());
    }
    done
}

/// Removes from each unfinished rewind the files that it never changed, so that their edits count as active again.
fn resolve_unfinished(record: &mut Record, bounds: &Bounds, removed: &Removed) {
    let mut rewinds = std::mem::take(&mut record.list.rewinds);
    for rewind in rewinds.iter_mut().filter(|rewind| !rewind.is_finished) {
        let mut is_whole = true;
        rewind.files.retain(|file| {
            let found = bounds.path(&file.path, false).map_or(State::Unknown, |path| State::read(&path));
            let (found, before) = (hidden(&found, removed), record.state(&file.before));
            let is_untouched = found.is_same(&before) && !found.differs_in_mode(&before);
            is_whole &= is_untouched || found.is_same(&record.state(&file.after));
            !is_untouched
        });
        rewind.is_finished = is_whole;
    }
    rewinds.retain(|rewind| !rewind.files.is_empty() || rewind.fork.is_some());
    record.list.rewinds = rewinds;
}
