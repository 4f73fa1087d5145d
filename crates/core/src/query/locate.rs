//! Finds where a file that a chat names is now, and where that has a line of a diff.

use std::cmp::Reverse;
use std::path::Path;

use crate::chat::{Chat, Entry};
use crate::code::project::{self, Paths, Project};
use crate::files;

/// A line such as `}` is told from its like by this many neighbours on each side.
const NEIGHBOURS: usize = 4;
const MAX_SEARCHED_BYTES: u64 = 8_000_000;

/// Looks in the chat's own folder, and then in `here` if that is another checkout of its project.
pub fn file((chat, entry): (&Chat, &Entry), path: &str, here: &Project) -> Option<String> {
    let home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path = home.map_or(path.into(), |home| project::with_slashes(&home));
    let in_project = Paths::of(chat).in_project(&path);
    let below = |root: &str| {
        [&in_project, &path].into_iter().map(|it| project::joined(root, it)).find(|it| Path::new(it).is_file())
    };
    below(chat.project().unwrap_or(here.root())).or_else(|| below(here.root()).filter(|_| here.holds(entry)))
}

/// None if the file is too large to search.
pub fn text(path: &str) -> Option<String> {
    Path::new(path).metadata().ok().filter(|file| file.len() <= MAX_SEARCHED_BYTES)?;
    files::read_text(Path::new(path)).ok()?
}

/// The line (from 1) of `file`, whose lines are trimmed, that the line `at` of a `diff` has become; or else its first
/// change. Its neighbours tell if it has been changed since. The diff began at the line `start` (from 0).
pub fn line(file: &[&str], diff: &[&str], at: Option<usize>, start: usize) -> Option<usize> {
    let at = at.or_else(|| diff.iter().position(|line| line.starts_with(['+', '-'])))?;
    let is_new = |line: &&&str| line.starts_with(['+', ' ']);
    let new = Vec::from_iter(diff.iter().filter(is_new).map(|line| line[1..].trim()));
    let own = diff.iter().take(at).filter(is_new).count().min(new.len().checked_sub(1)?);
    let around = own.saturating_sub(NEIGHBOURS)..new.len().min(own + NEIGHBOURS + 1);
    let score = |line: usize| -> usize {
        let is_same = |&other: &usize| (line + other).checked_sub(own).and_then(|at| file.get(at)) == Some(&new[other]);
        // A blank line or a bracket says little.
        let weight = |other: usize| (if new[other].len() > 2 { 3 } else { 1 }) * (if other == own { 3 } else { 1 });
        around.clone().filter(is_same).map(weight).sum()
    };
    let best = (0..file.len()).map(|line| (score(line), Reverse(line.abs_diff(start + own)), line)).max()?;
    (best.0 > 0).then_some(best.2 + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_that_has_been_changed_is_found_by_its_neighbours() {
        let diff = [" first();", " second();", "-stop();", "+go();", " third();", " fourth();"];
        let file = ["go();", "mine();", "first();", "second();", "go(fast);", "third();", "fourth();"];
        assert_eq!(super::line(&file, &diff, None, 0), Some(5));
        assert_eq!(super::line(&["other"], &diff, None, 0), None);
    }

    #[test]
    fn of_two_equal_places_the_nearer_wins() {
        let file = ["go();", "a", "b", "go();"];
        assert_eq!([0, 2].map(|start| super::line(&file, &["+go();"], None, start)), [Some(1), Some(4)]);
    }
}
