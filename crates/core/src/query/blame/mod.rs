//! Finds the chats that wrote a file, or some of its lines. Lines are matched by content; git's dates only rule edits
//! out. In doubt it gives no answer rather than a wrong one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Finder;
use super::search::Hit;
use crate::chat::{Entry, TurnId};
use crate::code::edits::{MAX_FILE_BYTES, State, real_path};
use crate::code::file_facets::{self, WrittenLines};
use crate::code::git_blame::{self, BlamedLine};
use crate::code::line_hashes::{self, LineContext, UNSEEN};
use crate::code::project::{self, Project};
use crate::index::Needs;
use crate::store::Folder;
use crate::{Error, Result};

/// A line with fewer letters and digits than this is too common to attribute unless a neighbouring line matches too.
const DISTINCTIVE_LETTERS: usize = 10;
/// Commits and edits are dated in whole seconds.
const ROUNDING: i64 = 1;

/// A turn that wrote some of the lines. The hit's `message_index` and `snippet` are those of the turn's prompt.
#[derive(Debug, Serialize)]
pub struct Blame {
    /// The chat.
    #[serde(flatten)]
    pub hit: Hit,
    /// The start of the prompt, on one line.
    pub prompt: String,
    /// When the turn wrote the lines, or else when the chat was last updated.
    pub edited_at: i64,
    #[serde(skip)]
    pub(super) turn: TurnId,
    /// The numbers of the lines, from 1.
    lines: Vec<usize>,
}

/// A chat that read or edited a file.
#[derive(Debug, Serialize)]
pub struct FileHit {
    #[serde(flatten)]
    pub(super) hit: Hit,
    pub(super) edited: bool,
    /// What the chat calls the file.
    #[serde(skip)]
    pub(super) path: String,
}

/// A file, with its `name` relative to its project's root.
struct ProjectFile {
    path: PathBuf,
    project: Project,
    name: String,
}

impl ProjectFile {
    fn new(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(Error::io("find", path))?;
        let path = dunce::canonicalize(&absolute).unwrap_or_else(|_| real_path(&absolute));
        let root = project::root(path.parent().unwrap_or(&path));
        let name = project::with_slashes(path.strip_prefix(&root).unwrap_or(&path));
        Ok(Self { project: root.to_string_lossy().into_owned().into(), path, name })
    }

    /// Whether the path `theirs`, in the chat `entry`, means this file, which is or was called `name`.
    fn is(&self, name: &str, entry: &Entry, theirs: &str) -> bool {
        let whole = Path::new(entry.project().unwrap_or("")).join(theirs);
        let is_in_worktree = || {
            let folder = whole.to_str().and_then(|whole| whole.strip_suffix(name)?.strip_suffix('/'));
            folder.is_some_and(|folder| self.project.worktrees().any(|root| root == folder))
        };
        whole == self.path || (theirs == name && self.project.holds(entry)) || is_in_worktree()
    }
}

/// A line that an edit wrote, which may be the line being blamed.
struct Candidate {
    /// The edit's index in the list of writings.
    writing: usize,
    context: LineContext,
}

impl Finder<'_> {
    /// The turns that wrote these lines (from 1) of a file, best first. `text`, if given, replaces the file's content.
    pub fn blame(&self, path: &Path, range: RangeInclusive<usize>, text: Option<Vec<u8>>) -> Result<Vec<Blame>> {
        let file = ProjectFile::new(path)?;
        let text = match text.map_or_else(|| State::read(&file.path), State::of) {
            State::File { content, .. } if content.len() <= MAX_FILE_BYTES => content,
            State::Absent => return Err(Error::unreadable(path, "there is no such file")),
            _ => return Err(Error::unreadable(path, "it is not a readable file of at most 2 MB")),
        };
        let all: Vec<&[u8]> = text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n').collect();
        if range.is_empty() || *range.start() == 0 || *range.end() > all.len() {
            let wrong = if *range.start() == 0 { 0 } else { *range.end() };
            return Err(Error::Refused(format!("{} has no line {wrong}: it has {}", path.display(), all.len())));
        }
        let origins = git_blame::of_lines(Path::new(file.project.root()), &file.name, &text, &range);
        let mut names: Vec<&str> = origins.values().map(|origin| origin.path.as_str()).chain([&*file.name]).collect();
        names.sort_unstable();
        names.dedup();
        let writings = self.writings(&file, &names)?;

        let (numbers, keys): (Vec<usize>, Vec<u32>) =
            (1..).zip(&all).filter_map(|(n, it)| Some((n, line_hashes::hash(it)?))).unzip();
        let (mut contexts_by_key, mut candidates): (HashMap<u32, Vec<LineContext>>, Vec<Candidate>) =
            Default::default();
        (0..keys.len())
            .for_each(|at| contexts_by_key.entry(keys[at]).or_default().push(line_hashes::context(&keys, at)));
        for (writing, (_, WrittenLines { lines, .. })) in writings.iter().enumerate() {
            candidates.extend(lines.iter().map(|&context| Candidate { writing, context }));
        }
        candidates.sort_by_key(|candidate| candidate.context[1]);
        let candidates_for = |key: u32| {
            let first = candidates.partition_point(|candidate| candidate.context[1] < key);
            candidates[first..].iter().take_while(move |candidate| candidate.context[1] == key)
        };
        let mut found: Vec<Blame> = Vec::new();
        for (at, &number) in numbers.iter().enumerate().filter(|(_, number)| range.contains(number)) {
            let is_distinctive =
                String::from_utf8_lossy(all[number - 1]).matches(char::is_alphanumeric).count() >= DISTINCTIVE_LETTERS;
            let accept = |candidate: &Candidate, fit: usize| {
                let (hit, writing) = &writings[candidate.writing];
                is_possible(writing, origins.get(&number)).then_some((fit, hit, writing))
            };
            let (context, duplicates) = (line_hashes::context(&keys, at), &contexts_by_key[&keys[at]]);
            let fitting =
                |candidate: &Candidate| accept(candidate, fit(candidate.context, context, duplicates, is_distinctive)?);
            let mut accepted: Vec<_> = candidates_for(keys[at]).filter_map(fitting).collect();
            if accepted.is_empty() && is_distinctive && !candidates.is_empty() {
                let wholes = line_hashes::unwrapped(&all, number - 1)
                    .into_iter()
                    .filter(|key| !contexts_by_key.contains_key(key));
                accepted.extend(wholes.flat_map(candidates_for).filter_map(|candidate| accept(candidate, 0)));
            }
            // A single line lists all its writers. In a range, each line is credited to the best writer only.
            let writers = ranked(accepted).into_iter().take(if range.start() == range.end() { usize::MAX } else { 1 });
            writers.for_each(|(hit, writing)| credit(&mut found, hit, writing, number));
        }
        found.sort_by_key(|blame| Reverse(blame.lines.len()));
        Ok(found)
    }

    /// The chats that edited a file, then those that read it or had it attached; the newest first.
    pub fn chats_of_file(&self, path: &Path) -> Result<Vec<FileHit>> {
        let file = ProjectFile::new(path)?;
        let (file_name, mut hits) = (format!("{}\n", crate::text::base_name(&file.name)), Vec::<FileHit>::new());
        for facet in [file_facets::EDITED, file_facets::FILE] {
            for (hit, list) in self.with_facet(facet, &file_name)? {
                let path = list.lines().find(|theirs| file.is(&file.name, &hit.entry, theirs));
                if let Some(path) = path.filter(|_| hits.iter().all(|known| known.hit.name != hit.name)) {
                    hits.push(FileHit { hit, edited: facet == file_facets::EDITED, path: path.into() });
                }
            }
        }
        hits.sort_by_key(|found| Reverse((found.edited, found.hit.entry.updated_at)));
        Ok(hits)
    }

    /// The edits of the file under any of its `names`.
    fn writings(&self, file: &ProjectFile, names: &[&str]) -> Result<Vec<(Hit, WrittenLines)>> {
        let mut writings = Vec::new();
        for name in names {
            for (hit, list) in self.with_facet(&file_facets::written_lines_facet(name), "")? {
                let listed: Vec<WrittenLines> = serde_json::from_str(&list).unwrap_or_default();
                let own = listed.into_iter().filter(|writing| file.is(name, &hit.entry, &writing.path));
                writings.extend(own.map(|writing| (hit.clone(), writing)));
            }
        }
        Ok(writings)
    }

    /// The chats that have `part` in a facet, each with that facet.
    fn with_facet(&self, facet: &str, part: &str) -> Result<Vec<(Hit, String)>> {
        self.index.read(Needs::Text, || {
            let (catalog, mut found) = (self.index.current_catalog()?, Vec::new());
            for (name, list) in self.index.fulltext_so_far()?.with_facet(Folder::Chats, facet, part)? {
                if let Some(record) = catalog.get(Folder::Chats, &name)? {
                    found.push((Hit::new(&catalog, record)?, list));
                }
            }
            Ok(found)
        })
    }
}

/// How well a line that an edit `wrote` fits the blamed `line`; `None` if not well enough. `duplicates` are all the
/// file's lines with the same text, `line` included.
fn fit(wrote: LineContext, line: LineContext, duplicates: &[LineContext], is_distinctive: bool) -> Option<usize> {
    let agreeing = |other: &LineContext| [0, 2].into_iter().filter(|&side| wrote[side] == other[side]).count();
    let (own, unseen) = (agreeing(&line), [wrote[0], wrote[2]].iter().filter(|&&key| key == UNSEEN).count());
    if duplicates.len() == 1 {
        return (is_distinctive || own > 0 || unseen == 2).then_some(0);
    }
    let is_confirmed = own > 0 && (is_distinctive || own + unseen == 2);
    (is_confirmed && duplicates.iter().all(|duplicate| agreeing(duplicate) <= own)).then_some(own)
}

/// Whether `git blame` allows that this edit wrote the line.
fn is_possible(writing: &WrittenLines, origin: Option<&BlamedLine>) -> bool {
    let [earliest, latest] = writing.between;
    origin.is_none_or(|origin| {
        origin.committed.is_none_or(|time| earliest <= time.saturating_add(ROUNDING))
            && origin.copied_after.is_none_or(|time| latest >= time)
            && !(origin.was_there && writing.is_overwrite)
    })
}

/// Sorts by fit, then newest first. A fork or a copy inherits its parent's edits, but only the parent is credited.
fn ranked<'a>(mut candidates: Vec<(usize, &'a Hit, &'a WrittenLines)>) -> Vec<(&'a Hit, &'a WrittenLines)> {
    candidates.sort_by_key(|&(fit, hit, writing)| (Reverse((fit, writing.between[1], writing.turn)), &hit.name));
    let is_inherited = |hit: &Hit, writing: &WrittenLines| {
        let is_original = |other: &Hit| hit.entry.parent.as_ref() == Some(&other.name);
        candidates.iter().any(|(_, other, theirs)| {
            is_original(other) && (theirs.turn, &theirs.lines) == (writing.turn, &writing.lines)
        })
    };
    candidates
        .iter()
        .filter(|(_, hit, writing)| !is_inherited(hit, writing))
        .map(|&(_, hit, writing)| (hit, writing))
        .collect()
}

fn credit(found: &mut Vec<Blame>, hit: &Hit, writing: &WrittenLines, line: usize) {
    let is_known = |blame: &&mut Blame| {
        (&blame.hit.name, blame.hit.message_index, &blame.prompt) == (&hit.name, writing.message_index, &writing.prompt)
    };
    match found.iter_mut().find(is_known) {
        Some(blame) => blame.lines.extend((blame.lines.last() != Some(&line)).then_some(line)),
        None => {
            let hit = Hit { snippet: writing.prompt.clone(), message_index: writing.message_index, ..hit.clone() };
            found.push(Blame {
                hit,
                prompt: writing.prompt.clone(),
                edited_at: writing.between[1],
                turn: writing.turn,
                lines: vec![line],
            });
        }
    }
}

#[cfg(test)]
mod tests;
