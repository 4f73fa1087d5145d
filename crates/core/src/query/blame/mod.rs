//! Finds the chats that wrote a file, or some of its lines. Lines are matched by content; git's dates only rule edits
//! out. In doubt it gives no answer rather than a wrong one.

mod column;
mod explanation;
mod places;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub use column::Column;
pub use explanation::Explanation;
use places::Places;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::Serialize;

use super::Finder;
use super::search::Hit;
use crate::chat::{Entry, TurnId};
use crate::code::edits::{MAX_FILE_BYTES, State, real_path};
use crate::code::file_facets::{self, WrittenLines};
use crate::code::git_blame::{self, BlamedLine, Commits};
use crate::code::line_keys::{Key, Lines};
use crate::code::project::{self, Project};
use crate::index::Needs;
use crate::sources::Agent;
use crate::store::Folder;
use crate::{Error, Result};

/// Commits and edits are dated in whole seconds.
const ROUNDING: i64 = 1;

/// A turn that wrote some of the lines. The hit's `message_index` and `snippet` are those of the turn's prompt.
#[derive(Debug, Serialize)]
pub struct Blame {
    /// The chat.
    #[serde(flatten)]
    pub hit: Hit,
    /// The agent whose session this is, or else the chat's adapter.
    pub agent: String,
    /// The start of the prompt, on one line.
    pub prompt: String,
    /// If the prompt only agrees, the gist of what it agrees to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<String>,
    /// When the turn wrote the lines, or else when the chat was last updated.
    pub edited_at: i64,
    /// The numbers of the lines, from 1.
    lines: Vec<usize>,
    /// The telling part of the prompt.
    #[serde(skip)]
    gist: String,
    #[serde(skip)]
    pub(super) turn: TurnId,
    /// What the chat called the file, and how it wrote the first of the lines.
    #[serde(skip)]
    first_written: (String, Key),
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

    /// Whether `theirs` is a file of this project that is gone: one that was moved before git saw it, or this one in a
    /// worktree that has been removed.
    fn may_have_been(&self, entry: &Entry, theirs: &str) -> bool {
        let is_related = Path::new(theirs).is_relative() || theirs.ends_with(&format!("/{}", self.name));
        is_related && self.project.holds(entry) && !Path::new(self.project.root()).join(theirs).exists()
    }
}

/// The lines that a chat wrote in the file.
struct Source {
    hit: Hit,
    written: WrittenLines,
    /// Whether the chat knew the file by a path that is gone, as it is after a move or in a removed worktree.
    is_elsewhere: bool,
}

/// A source that may have written a line.
#[derive(Clone, Copy)]
struct Candidate {
    /// An index into the sources, which are sorted newest first.
    source: usize,
    fit: usize,
    /// The line as it was written.
    key: Key,
}

/// A file's text, with who wrote its lines.
pub struct BlamedFile {
    /// Every line of the file.
    pub lines: Vec<String>,
    /// The turns, those with the most lines first.
    pub turns: Vec<Blame>,
}

impl Finder<'_> {
    /// The turns that wrote a `range` of lines (from 1) of a file, or all of it. `text`, if given, replaces the file's
    /// content. A single line lists all its writers, best first; otherwise a line is credited only to the best.
    pub fn blame(
        &self,
        path: &Path,
        range: Option<RangeInclusive<usize>>,
        text: Option<Vec<u8>>,
    ) -> Result<BlamedFile> {
        let file = ProjectFile::new(path)?;
        let text = match text.map_or_else(|| State::read(&file.path), State::of) {
            State::File { content, .. } if content.len() <= MAX_FILE_BYTES => content,
            State::Absent => return Err(Error::unreadable(path, "there is no such file")),
            _ => return Err(Error::unreadable(path, "it is not a readable file of at most 2 MB")),
        };
        let all: Vec<&[u8]> = text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n').collect();
        let writers_wanted = if range.as_ref().is_some_and(|it| it.start() == it.end()) { usize::MAX } else { 1 };
        let range = range.unwrap_or(1..=all.len());
        if range.is_empty() || *range.start() == 0 || *range.end() > all.len() {
            let wrong = if *range.start() == 0 { 0 } else { *range.end() };
            return Err(Error::Refused(format!("{} has no line {wrong}: it has {}", path.display(), all.len())));
        }
        let (lines, mut credits) = (Lines::of(&text), Credits::default());
        if !lines.lines.is_empty() {
            let mut commits = Commits::of(Path::new(file.project.root()), &file.name, (&text, &lines), &range)?;
            let sources = self.sources(&file, commits.paths())?;
            let (candidates, mut deleted) = (candidates(&lines, &sources), FxHashMap::default());
            // Git follows a move that it has seen, so a file that it has seen go is another file.
            let mut is_another_file = |at: usize| {
                let (Source { written, is_elsewhere, .. }, root) = (&sources[at], Path::new(file.project.root()));
                *is_elsewhere
                    && *deleted.entry(&written.path).or_insert_with(|| git_blame::was_deleted(root, &written.path))
            };
            for (number, line) in standing_for(&all, &lines).filter(|(number, _)| range.contains(number)) {
                if !candidates[line].is_empty() {
                    let origin = commits.line(number, lines.lines[line].key, all[lines.numbers[line] - 1])?;
                    let possible = candidates[line]
                        .iter()
                        .filter(|it| is_possible(&sources[it.source].written, &origin) && !is_another_file(it.source));
                    possible.take(writers_wanted).for_each(|it| credits.add(&sources[it.source], it.key, number));
                }
            }
        }
        credits.turns.sort_by_key(|blame| Reverse(blame.lines.len()));
        let lines = all.iter().map(|line| String::from_utf8_lossy(line).into_owned()).collect();
        Ok(BlamedFile { lines, turns: credits.turns })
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

    /// The writings in the file, also under its `former` names, newest first.
    fn sources(&self, file: &ProjectFile, former: FxHashSet<&str>) -> Result<Vec<Source>> {
        let names = Vec::from_iter(former.into_iter().chain([&*file.name]));
        let mut sources = Vec::new();
        for facet in BTreeSet::from_iter(names.iter().map(|name| file_facets::written_lines_facet(name))) {
            for (hit, list) in self.with_facet(&facet, "")? {
                for written in serde_json::from_str::<Vec<WrittenLines>>(&list).unwrap_or_default() {
                    let is_elsewhere = !names.iter().any(|name| file.is(name, &hit.entry, &written.path));
                    if !is_elsewhere || file.may_have_been(&hit.entry, &written.path) {
                        sources.push(Source { hit: hit.clone(), written, is_elsewhere });
                    }
                }
            }
        }
        // A fork or a copy inherits its parent's edits, but only the parent is credited.
        let identity =
            |chat: &String, written: &WrittenLines| (chat.clone(), written.turn, FxBuildHasher.hash_one(&written.runs));
        let own: FxHashSet<_> = sources.iter().map(|it| identity(&it.hit.name, &it.written)).collect();
        sources.retain(|it| {
            it.hit.entry.parent.as_ref().is_none_or(|parent| !own.contains(&identity(parent, &it.written)))
        });
        sources.sort_by_cached_key(|Source { hit, written, is_elsewhere }| {
            (*is_elsewhere, Reverse((written.between[1], written.turn)), hit.name.clone())
        });
        Ok(sources)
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

/// For each of the file's lines, who may have written it, best first.
fn candidates(lines: &Lines, sources: &[Source]) -> Vec<Vec<Candidate>> {
    let runs = || sources.iter().enumerate().flat_map(|(at, it)| it.written.runs.iter().map(move |run| (at, run)));
    let places = Places::new(lines, runs().flat_map(|(_, run)| run).copied());
    let (mut all, mut known) = (vec![Vec::new(); lines.lines.len()], FxHashMap::default());
    for (source, run) in runs() {
        for context in run.windows(3).filter(|context| places.has(context[1])) {
            let (context, is_elsewhere) = ([context[0], context[1], context[2]], sources[source].is_elsewhere);
            let (last_source, found) =
                known.entry((context, is_elsewhere)).or_insert_with(|| (None, places.of(context, is_elsewhere)));
            // A source that repeats a line with its neighbours says no more by that.
            for place in found.iter().take(if last_source.replace(source) == Some(source) { 0 } else { usize::MAX }) {
                let candidate = Candidate { source, fit: place.fit, key: context[1] };
                all[place.lines.clone()].iter_mut().for_each(|line| line.push(candidate));
            }
        }
    }
    all.iter_mut().for_each(|line| line.sort_by_key(|it: &Candidate| Reverse(it.fit)));
    all
}

/// The number of each line that can have a writer, with the index among `lines` of the line that decides it: its own,
/// or for a closing parenthesis alone, that of the line which opened it.
fn standing_for<'a>(all: &'a [&[u8]], lines: &'a Lines) -> impl Iterator<Item = (usize, usize)> + 'a {
    let mut open = Vec::new();
    (1..).zip(all).filter_map(move |(number, line)| {
        let (own, mut opener) = (lines.numbers.binary_search(&number).ok(), None);
        for byte in *line {
            match byte {
                b'(' => open.push(own),
                b')' => opener = open.pop().flatten(),
                _ => {}
            }
        }
        Some((number, own.or(opener)?))
    })
}

/// Whether `git blame` allows that this edit wrote the line.
fn is_possible(written: &WrittenLines, origin: &BlamedLine) -> bool {
    let [earliest, latest] = written.between;
    origin.committed.is_none_or(|time| earliest <= time.saturating_add(ROUNDING))
        && origin.copied_after.is_none_or(|time| latest >= time)
        && !(written.may_repeat && origin.there_since.is_some_and(|time| earliest > time.saturating_add(ROUNDING)))
}

/// Gathers lines by the turn that wrote them.
#[derive(Default)]
struct Credits {
    turns: Vec<Blame>,
    places: FxHashMap<(String, TurnId), usize>,
}

impl Credits {
    fn add(&mut self, Source { hit, written, .. }: &Source, key: Key, line: usize) {
        let at = *self.places.entry((hit.name.clone(), written.turn)).or_insert(self.turns.len());
        match self.turns.get_mut(at) {
            Some(blame) => blame.lines.extend((blame.lines.last() != Some(&line)).then_some(line)),
            None => self.turns.push(Blame {
                hit: Hit { snippet: written.prompt.clone(), message_index: written.message_index, ..hit.clone() },
                agent: Agent::of_chat(&hit.entry.save_id).map_or(&*hit.entry.adapter, |agent| agent.name).into(),
                prompt: written.prompt.clone(),
                proposal: written.proposal.clone(),
                edited_at: written.between[1],
                lines: vec![line],
                gist: written.gist.clone(),
                turn: written.turn,
                first_written: (written.path.clone(), key),
            }),
        }
    }
}

#[cfg(test)]
mod tests;
