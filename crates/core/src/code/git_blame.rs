//! Uses `git blame` to bound the time at which each line of a file was written. Commit messages are never read.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::git;
use super::line_keys::{Key, Lines};
use crate::{Error, Result};

/// What git knows of one line.
#[derive(Debug, Default)]
pub struct BlamedLine {
    /// The time of the commit that added the line. A later edit cannot have written it.
    pub committed: Option<i64>,
    /// If the line is a copy of an earlier one, the time of the file's previous commit. Earlier edits wrote the old line.
    pub copied_after: Option<i64>,
    /// The same time, if the file then had as many equal lines, so that no later overwrite has added this one.
    pub there_since: Option<i64>,
}

/// The commits that added some lines of a file. It knows of none outside git, or for an untracked file.
pub struct Commits<'a> {
    root: &'a Path,
    /// The file as it is now.
    now: Version,
    /// The id of each line's commit, by the line's number.
    ids: FxHashMap<usize, String>,
    commits: HashMap<String, Commit>,
}

#[derive(Default)]
struct Commit {
    path: String,
    time: i64,
    /// The previous commit, and the file's path there.
    previous: Option<(String, String)>,
    /// The file before and after the commit, once a line has needed them.
    versions: Option<[Version; 2]>,
    /// The time of the file's previous commit, likewise.
    previous_time: Option<i64>,
}

/// What is compared of a file before and after a commit.
#[derive(Clone)]
struct Version {
    /// How often it has each line.
    counts: FxHashMap<Key, usize>,
    /// The [`spelling`] of each line.
    spellings: FxHashSet<u64>,
    /// A hash of all that a formatter leaves as it is.
    substance: u64,
    /// The shortest indentation.
    indent: Vec<u8>,
}

impl Version {
    fn of(text: &[u8], lines: &Lines) -> Self {
        let (mut counts, all) = (FxHashMap::default(), || text.split(|&byte| byte == b'\n'));
        lines.keys().for_each(|key| *counts.entry(key).or_default() += 1);
        // One space starts the lines of a block comment.
        let indents = all().filter_map(|line| Some(&line[..line.iter().position(|it| !it.is_ascii_whitespace())?]));
        let indent =
            indents.filter(|it| !matches!(it, [] | [b' '])).min_by_key(|it| it.len()).unwrap_or_default().into();
        Self { counts, spellings: all().map(spelling).collect(), substance: xxh3_64(&lines.stream), indent }
    }

    fn count(&self, key: Key) -> usize {
        self.counts.get(&key).copied().unwrap_or(0)
    }
}

/// A hash of a line without its indentation.
fn spelling(line: &[u8]) -> u64 {
    xxh3_64(line.trim_ascii())
}

impl<'a> Commits<'a> {
    /// Blames a range of lines (from 1) of `text`, the content of `path`.
    pub fn of(
        root: &'a Path,
        path: &str,
        (text, lines): (&[u8], &Lines),
        range: &RangeInclusive<usize>,
    ) -> Result<Self> {
        let mut all = Self { root, now: Version::of(text, lines), ids: Default::default(), commits: HashMap::new() };
        let (report, mut id) = (blame(root, path, text, range)?, "");
        for (name, value) in report.lines().filter(|it| !it.starts_with('\t')).filter_map(|it| it.split_once(' ')) {
            match (name, all.commits.get_mut(id)) {
                ("author-time" | "committer-time", Some(commit)) => {
                    commit.time = commit.time.max(value.parse().unwrap_or(0));
                }
                ("filename", Some(commit)) => commit.path = git::unquoted(value),
                ("previous", Some(commit)) => {
                    commit.previous = value.split_once(' ').map(|(id, path)| (id.into(), git::unquoted(path)));
                }
                _ if name.len() >= 40 => {
                    id = name;
                    all.commits.entry(id.into()).or_default();
                    all.ids.extend(value.split(' ').nth(1).and_then(|number| Some((number.parse().ok()?, id.into()))));
                }
                _ => {}
            }
        }
        Ok(all)
    }

    /// The paths that the file had in these commits.
    pub fn paths(&self) -> FxHashSet<&str> {
        self.commits.values().map(|commit| commit.path.as_str()).collect()
    }

    /// What git knows of the line `number`, which has this `key` and this `text`.
    pub fn line(&mut self, number: usize, key: Key, text: &[u8]) -> Result<BlamedLine> {
        let Some((id, commit)) = self.ids.get(&number).and_then(|id| Some((id, self.commits.get_mut(id)?))) else {
            return Ok(BlamedLine::default());
        };
        let is_committed = id.bytes().any(|digit| digit != b'0');
        let committed = is_committed.then_some(commit.time);
        let Some((previous, path)) = &commit.previous else {
            return Ok(BlamedLine { committed, ..Default::default() });
        };
        let version = |id: &str, path: &str| {
            let text = git::checked(&mut git::command(self.root, &["cat-file", "blob", &format!("{id}:{path}")]))?;
            Ok::<_, Error>(Version::of(&text, &Lines::of(&text)))
        };
        let [before, after] = match &commit.versions {
            Some(versions) => versions,
            None => {
                let after = if is_committed { version(id, &commit.path)? } else { self.now.clone() };
                commit.versions.insert([version(previous, path)?, after])
            }
        };
        // A commit that moves a line, or nests it, has made it part of something else. A formatter's has not.
        let is_formatted = before.substance == after.substance
            || before.indent != after.indent
            || !before.spellings.contains(&spelling(text));
        let has_more = after.count(key) > before.count(key);
        let (had_it, is_copy) = (before.count(key) > 0, has_more || is_committed && !is_formatted);
        if had_it && commit.previous_time.is_none() {
            let listed = ["rev-list", "-1", "--format=%at", previous, "--", path];
            let listed = git::checked(&mut git::command(self.root, &listed))?;
            commit.previous_time = String::from_utf8_lossy(&listed).lines().last().and_then(|it| it.parse().ok());
        }
        let earlier = commit.previous_time.filter(|_| had_it);
        Ok(BlamedLine {
            committed,
            copied_after: earlier.filter(|_| is_copy),
            there_since: earlier.filter(|_| !has_more),
        })
    }
}

/// Git's report, which is empty if git has nothing on the file. Any other failure is an error, since it would pass for
/// a line that has never been committed.
fn blame(root: &Path, path: &str, text: &[u8], range: &RangeInclusive<usize>) -> Result<String> {
    if !git::folders(root).is_some_and(|[own, _]| own.join("HEAD").exists()) {
        return Ok(String::new());
    }
    let lines = format!("{},{}", range.start(), range.end());
    // The file of revisions to ignore may be absent, and formatting is ignored here anyway.
    let options = "-c core.quotePath=false blame --porcelain --no-textconv --no-ignore-revs-file --contents - -L";
    let arguments = Vec::from_iter(options.split(' ').chain([&*lines, "--", path]));
    // Not a pipe: git may end without reading, and a write to a broken pipe would end the editor.
    let content = tempfile::tempfile().and_then(|mut file| file.write_all(text).and(file.rewind()).map(|()| file));
    let content = content.map_err(Error::io("write to", &std::env::temp_dir()))?;
    match git::checked(git::command(root, &arguments).stdin(content)) {
        Err(_) if is_uncommitted(root, path) => Ok(String::new()),
        report => Ok(String::from_utf8_lossy(&report?).into_owned()),
    }
}

/// Whether git has had a file at `path`, and a commit has removed it.
pub fn was_deleted(root: &Path, path: &str) -> bool {
    let listed = git::run(root, &["rev-list", "-1", "HEAD", "--", path]);
    listed.is_some_and(|commit| !commit.is_empty()) && is_uncommitted(root, path)
}

/// Whether git confirms that the branch has no commit yet, or that its last one lacks the file.
fn is_uncommitted(root: &Path, path: &str) -> bool {
    let is_empty = |arguments: &[&str]| git::run(root, arguments).is_some_and(|printed| printed.is_empty());
    is_empty(&["ls-tree", "HEAD", "--", path])
        || git::run(root, &["symbolic-ref", "HEAD"]).is_some_and(|branch| is_empty(&["for-each-ref", branch.trim()]))
}
