//! Uses `git blame` to bound the time at which each line of a file was written. Commit messages are never read.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use super::{git, line_hashes};

/// What git knows of one line.
#[derive(Debug)]
pub struct BlamedLine {
    /// The file's path in the commit that added the line.
    pub path: String,
    /// The time of that commit. A later edit cannot have written the line.
    pub committed: Option<i64>,
    /// If the file already had an equal line, the time of its previous commit. Earlier edits wrote the old line.
    pub copied_after: Option<i64>,
    /// Whether the file already had as many equal lines, so that this line has only been moved or indented.
    pub was_there: bool,
}

#[derive(Default)]
struct Commit {
    path: String,
    time: i64,
    /// The previous commit, and the file's path there.
    previous: Option<(String, String)>,
}

/// The file as it was before a commit.
struct Earlier {
    hashes: Vec<u32>,
    time: Option<i64>,
}

/// Blames a range of lines (from 1) of `text`, the content of `path`. Empty outside git or for an untracked file.
pub fn of_lines(root: &Path, path: &str, text: &[u8], range: &RangeInclusive<usize>) -> HashMap<usize, BlamedLine> {
    let report = blame(root, path, text, range).unwrap_or_default();
    let (mut commits, mut numbers): (HashMap<&str, Commit>, Vec<(usize, &str)>) = Default::default();
    for (name, value) in report.lines().filter(|line| !line.starts_with('\t')).filter_map(|line| line.split_once(' ')) {
        match (name, numbers.last().map(|(_, id)| commits.entry(id).or_default())) {
            ("author-time" | "committer-time", Some(commit)) => {
                commit.time = commit.time.max(value.parse().unwrap_or(0))
            }
            ("filename", Some(commit)) => commit.path = value.into(),
            ("previous", Some(commit)) => commit.previous = value.split_once(' ').map(|(a, b)| (a.into(), b.into())),
            _ if name.len() >= 40 => {
                numbers.extend(value.split(' ').nth(1).and_then(|n| Some((n.parse().ok()?, name))))
            }
            _ => {}
        }
    }
    let (all, now): (Vec<_>, _) = (text.split(|&byte| byte == b'\n').collect(), line_hashes::hashes(text));
    let mut earlier = HashMap::new();
    let blamed = numbers.into_iter().filter_map(|(number, id)| {
        let (commit, hash) = (commits.get(id)?, line_hashes::hash(all.get(number.checked_sub(1)?)?)?);
        let is_committed = id.bytes().any(|digit| digit != b'0');
        let before = earlier.entry(id).or_insert_with(|| Earlier::of(root, is_committed.then_some(id), commit));
        let count = |hashes: &[u32]| hashes.iter().filter(|&&other| other == hash).count();
        // A line that has only been moved or indented since the last commit does not count as a copy.
        let is_copy =
            |before: &&Earlier| before.hashes.contains(&hash) && (is_committed || count(&now) > count(&before.hashes));
        let copied_after = before.as_ref().filter(is_copy).and_then(|before| before.time);
        let was_there = before.as_ref().is_some_and(|before| count(&before.hashes) >= count(&now));
        let committed = is_committed.then_some(commit.time);
        Some((number, BlamedLine { path: commit.path.clone(), committed, copied_after, was_there }))
    });
    blamed.collect()
}

impl Earlier {
    /// None for a new file, and for a commit that changed only its white space, as a formatter's does.
    fn of(root: &Path, id: Option<&str>, commit: &Commit) -> Option<Self> {
        let hashes = |id: &str, path: &str| {
            git::run(root, &["cat-file", "blob", &format!("{id}:{path}")])
                .map(|text| line_hashes::hashes(text.as_bytes()))
        };
        let (previous, path) = commit.previous.as_ref()?;
        let hashes = hashes(previous, path)
            .filter(|before| id.and_then(|id| hashes(id, &commit.path)).as_ref() != Some(before))?;
        let time = git::run(root, &["rev-list", "-1", "--format=%at", previous, "--", path]);
        Some(Self { hashes, time: time.and_then(|text| text.lines().last()?.parse().ok()) })
    }
}

fn blame(root: &Path, path: &str, text: &[u8], range: &RangeInclusive<usize>) -> Option<String> {
    let lines = format!("{},{}", range.start(), range.end());
    let arguments = [
        "-c",
        "core.quotePath=false",
        "blame",
        "--porcelain",
        "--no-textconv",
        "--contents",
        "-",
        "-L",
        &lines,
        "--",
        path,
    ];
    // Not a pipe: git may end without reading, and a write to a broken pipe would end the editor.
    let mut content = tempfile::tempfile().ok()?;
    content.write_all(text).and_then(|()| content.rewind()).ok()?;
    git::output(git::command(root, &arguments).stdin(content))
}
