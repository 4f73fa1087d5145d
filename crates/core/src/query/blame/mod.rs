//! From a file, or some of its lines, to the chats that wrote them. It goes by the lines themselves; git's dates only
//! rule edits out. No answer is better than a wrong one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Finder;
use super::search::Hit;
use crate::chat::Entry;
use crate::code::edits::{MAX_FILE_BYTES, State, real_path};
use crate::code::file_facets::{self, WrittenLines};
use crate::code::git_blame::{self, BlamedLine};
use crate::code::line_hashes::{self, LineContext, UNSEEN};
use crate::code::project::{self, Project};
use crate::index::Needs;
use crate::store::Folder;
use crate::{Error, Result};

/// A line with fewer letters and digits than this could be anyone's, and needs its neighbours to bear it out.
const TELLING_LETTERS: usize = 10;
/// Commits and edits are dated in whole seconds.
const ROUNDING: i64 = 1;

/// A turn that wrote some of the lines. Its `message_index` is the prompt's, and its `snippet` that prompt's start.
#[derive(Debug, Serialize)]
pub struct Blame {
    /// The chat.
    #[serde(flatten)]
    pub hit: Hit,
    /// The start of the prompt, on one line.
    pub prompt: String,
    /// When it wrote them, or else when the chat was last continued.
    pub edited_at: i64,
    /// The numbers (from 1) of the lines.
    pub lines: Vec<usize>,
}

/// A chat that had to do with a file.
#[derive(Debug, Serialize)]
pub struct FileHit {
    /// The chat.
    #[serde(flatten)]
    pub hit: Hit,
    /// Whether it changed the file.
    pub edited: bool,
}

/// A file, and its place in its project.
struct Target {
    path: PathBuf,
    project: Project,
    name: String,
}

impl Target {
    fn new(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(Error::io("find", path))?;
        let path = dunce::canonicalize(&absolute).unwrap_or_else(|_| real_path(&absolute));
        let root = project::root(path.parent().unwrap_or(&path));
        let name = project::with_slashes(path.strip_prefix(&root).unwrap_or(&path));
        Ok(Self { project: root.to_string_lossy().into_owned().into(), path, name })
    }

    /// Whether what a chat calls `theirs` is the file that is, or was, called `name` here.
    fn is(&self, name: &str, entry: &Entry, theirs: &str) -> bool {
        let whole = Path::new(entry.project().unwrap_or("")).join(theirs);
        let is_in_worktree = || {
            let folder = whole.to_str().and_then(|whole| whole.strip_suffix(name)?.strip_suffix('/'));
            folder.is_some_and(|folder| self.project.worktrees().any(|root| root == folder))
        };
        whole == self.path || (theirs == name && self.project.holds(entry)) || is_in_worktree()
    }
}

/// An edit that wrote a line like the one in question.
struct Claim {
    /// Its place among the writings.
    writing: usize,
    print: LineContext,
}

impl Finder<'_> {
    /// The turns that wrote these lines (from 1) of a file, best first. `text` stands in for what the file holds.
    pub fn blame(&self, path: &Path, range: RangeInclusive<usize>, text: Option<Vec<u8>>) -> Result<Vec<Blame>> {
        let target = Target::new(path)?;
        let text = match text.map_or_else(|| State::read(&target.path), State::of) {
            State::File { content, .. } if content.len() <= MAX_FILE_BYTES => content,
            State::Absent => return Err(Error::unreadable(path, "there is no such file")),
            _ => return Err(Error::unreadable(path, "it is not a readable file of at most 2 MB")),
        };
        let all: Vec<&[u8]> = text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n').collect();
        if range.is_empty() || *range.start() == 0 || *range.end() > all.len() {
            let wrong = if *range.start() == 0 { 0 } else { *range.end() };
            return Err(Error::Refused(format!("{} has no line {wrong}: it has {}", path.display(), all.len())));
        }
        let origins = git_blame::of_lines(Path::new(target.project.root()), &target.name, &text, &range);
        let mut names: Vec<&str> = origins.values().map(|origin| origin.path.as_str()).chain([&*target.name]).collect();
        names.sort_unstable();
        names.dedup();
        let writings = self.writings(&target, &names)?;

        let (numbers, keys): (Vec<usize>, Vec<u32>) =
            (1..).zip(&all).filter_map(|(n, it)| Some((n, line_hashes::hash(it)?))).unzip();
        let (mut equals, mut claims): (HashMap<u32, Vec<LineContext>>, Vec<Claim>) = Default::default();
        (0..keys.len()).for_each(|at| equals.entry(keys[at]).or_default().push(line_hashes::context(&keys, at)));
        for (writing, (_, WrittenLines { lines, .. })) in writings.iter().enumerate() {
            claims.extend(lines.iter().map(|&print| Claim { writing, print }));
        }
        claims.sort_by_key(|claim| claim.print[1]);
        let claims_on = |key: u32| {
            let first = claims.partition_point(|claim| claim.print[1] < key);
            claims[first..].iter().take_while(move |claim| claim.print[1] == key)
        };
        let mut found: Vec<Blame> = Vec::new();
        for (at, &number) in numbers.iter().enumerate().filter(|(_, number)| range.contains(number)) {
            let is_telling =
                String::from_utf8_lossy(all[number - 1]).matches(char::is_alphanumeric).count() >= TELLING_LETTERS;
            let uphold = |claim: &Claim, fit: usize| {
                let (hit, writing) = &writings[claim.writing];
                is_possible(writing, origins.get(&number)).then_some((fit, hit, writing))
            };
            let (print, twins) = (line_hashes::context(&keys, at), &equals[&keys[at]]);
            let fitting = |claim: &Claim| uphold(claim, fit(claim.print, print, twins, is_telling)?);
            let mut upheld: Vec<_> = claims_on(keys[at]).filter_map(fitting).collect();
            if upheld.is_empty() && is_telling && !claims.is_empty() {
                let wholes =
                    line_hashes::unwrapped(&all, number - 1).into_iter().filter(|key| !equals.contains_key(key));
                upheld.extend(wholes.flat_map(claims_on).filter_map(|claim| uphold(claim, 0)));
            }
            // For one line the others that wrote it follow; among several, each has one writer.
            let writers = ranked(upheld).into_iter().take(if range.start() == range.end() { usize::MAX } else { 1 });
            writers.for_each(|(hit, writing)| credit(&mut found, hit, writing, number));
        }
        found.sort_by_key(|blame| Reverse(blame.lines.len()));
        Ok(found)
    }

    /// The chats that edited a file, then those that read it or had it attached; the newest first.
    pub fn chats_of_file(&self, path: &Path) -> Result<Vec<FileHit>> {
        let target = Target::new(path)?;
        let (file_name, mut hits) = (format!("{}\n", project::name(&target.name)), Vec::<FileHit>::new());
        for facet in [file_facets::EDITED, file_facets::FILE] {
            for (hit, list) in self.with_facet(facet, &file_name)? {
                let is_it = |theirs: &str| target.is(&target.name, &hit.entry, theirs);
                if list.lines().any(is_it) && hits.iter().all(|known| known.hit.name != hit.name) {
                    hits.push(FileHit { hit, edited: facet == file_facets::EDITED });
                }
            }
        }
        hits.sort_by_key(|found| Reverse((found.edited, found.hit.entry.updated_at)));
        Ok(hits)
    }

    /// The files that a chat has edited, as far as the index knows.
    pub(super) fn edited_files(&self, id: &str) -> Vec<String> {
        let list = self.index.fulltext().and_then(|fulltext| fulltext.facet(Folder::Chats, id, file_facets::EDITED));
        list.unwrap_or_default().lines().filter(|path| !path.is_empty()).map(Into::into).collect()
    }

    /// The edits of the file under any of its `names`.
    fn writings(&self, target: &Target, names: &[&str]) -> Result<Vec<(Hit, WrittenLines)>> {
        let mut writings = Vec::new();
        for name in names {
            for (hit, list) in self.with_facet(&file_facets::written_lines_facet(name), "")? {
                let listed: Vec<WrittenLines> = serde_json::from_str(&list).unwrap_or_default();
                let own = listed.into_iter().filter(|writing| target.is(name, &hit.entry, &writing.path));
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

/// How well a line that an edit `wrote` fits the `line` in question; none if not well enough. `twins` are all the lines
/// of the file that read the same.
fn fit(wrote: LineContext, line: LineContext, twins: &[LineContext], is_telling: bool) -> Option<usize> {
    let agreeing = |other: &LineContext| [0, 2].into_iter().filter(|&side| wrote[side] == other[side]).count();
    let (own, unseen) = (agreeing(&line), [wrote[0], wrote[2]].iter().filter(|&&key| key == UNSEEN).count());
    if twins.len() == 1 {
        return (is_telling || own > 0 || unseen == 2).then_some(0);
    }
    let is_borne_out = own > 0 && (is_telling || own + unseen == 2);
    (is_borne_out && twins.iter().all(|twin| agreeing(twin) <= own)).then_some(own)
}

/// Whether git's account of a line leaves room for this edit to have written it.
fn is_possible(writing: &WrittenLines, origin: Option<&BlamedLine>) -> bool {
    let [earliest, latest] = writing.between;
    origin.is_none_or(|origin| {
        origin.committed.is_none_or(|time| earliest <= time.saturating_add(ROUNDING))
            && origin.copied_after.is_none_or(|time| latest >= time)
            && !(origin.was_there && writing.is_overwrite)
    })
}

/// The best fit first, and of those the latest. A fork or a copy has the edits of its original, which speaks for both.
fn ranked<'a>(mut claims: Vec<(usize, &'a Hit, &'a WrittenLines)>) -> Vec<(&'a Hit, &'a WrittenLines)> {
    claims.sort_by_key(|&(fit, hit, writing)| (Reverse((fit, writing.between[1], writing.turn)), &hit.name));
    let is_inherited = |hit: &Hit, writing: &WrittenLines| {
        let is_original = |other: &Hit| hit.entry.parent.as_ref() == Some(&other.name);
        claims.iter().any(|(_, other, theirs)| {
            is_original(other) && (theirs.turn, &theirs.lines) == (writing.turn, &writing.lines)
        })
    };
    claims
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
            found.push(Blame { hit, prompt: writing.prompt.clone(), edited_at: writing.between[1], lines: vec![line] });
        }
    }
}

#[cfg(test)]
mod tests;
