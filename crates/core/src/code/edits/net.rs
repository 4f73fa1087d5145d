//! The net change of a file: what a chat's edits of it add up to, without what others did between them.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::diff::{CONTEXT_LINES, Hunk, as_bytes};
use super::partial::run_key;
use super::weave::{Kind, Weave};
use super::{Changes, Content, Doubt, Edit, Record, by_file, lines};
use crate::chat::TurnId;

/// A hunk is looked for among so many of the latest that have no known place.
const SEARCHED_PARTS: usize = 100;

/// An edit, or one run of lines of it: the least that can be taken back.
#[derive(Debug, Clone)]
pub(crate) struct Author {
    /// What a rewind lists it as.
    pub key: String,
    pub turn: TurnId,
    pub doubt: Option<Doubt>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Created,
    Modified,
    Deleted,
}

#[derive(Debug)]
pub(crate) struct NetChange {
    pub path: String,
    pub status: Status,
    /// Each with what made it. Nothing has made two.
    pub hunks: Vec<(Hunk, Vec<Author>)>,
    /// The whole edits.
    pub edits: Vec<Author>,
    /// Whether the hunks lack something that is binary or was not kept.
    pub is_incomplete: bool,
}

impl NetChange {
    /// None if the `edits`, less the runs that are `rewound`, come to nothing.
    pub fn of(edits: &[&Edit], record: &Record, rewound: &HashSet<&String>) -> Option<Self> {
        let (first, last) = (edits.first()?, edits.last()?);
        let status = match (&first.before, &last.after) {
            (Content::Absent, Content::Absent) => return None,
            (Content::Absent, _) => Status::Created,
            (_, Content::Absent) => Status::Deleted,
            _ => Status::Modified,
        };
        let sum = Sum::of(edits, record, rewound);
        let hunks = Vec::from_iter(sum.weaves().flat_map(|(weave, start)| sum.hunks(weave, start, status)));
        let is_incomplete =
            sum.is_incomplete && !(edits.iter().all(|it| !it.is_part) && first.before.is_same(&last.after));
        let edits = edits.iter().map(|edit| Author { key: edit.key(), turn: edit.turn, doubt: edit.doubt() }).collect();
        let is_change = !hunks.is_empty() || is_incomplete || status != Status::Modified;
        is_change.then(|| Self { path: first.path.clone(), status, hunks, edits, is_incomplete })
    }

    /// The lines added and removed.
    pub fn counts(&self) -> [usize; 2] {
        ['+', '-'].map(|sign| self.hunks.iter().flat_map(|it| &it.0.lines).filter(|it| it.starts_with(sign)).count())
    }
}

impl Changes {
    /// The net change of each file, by the edits of one `turn` or of all, in the order of their first edits.
    pub(crate) fn net(&self, turn: Option<TurnId>) -> Vec<NetChange> {
        let rewound = self.record.list.rewound().collect();
        let edits = self.active().map(|(whole, _)| whole).filter(|edit| turn.is_none_or(|turn| edit.turn == turn));
        by_file(edits).iter().filter_map(|(_, edits)| NetChange::of(edits, &self.record, &rewound)).collect()
    }

    /// The texts before and after a `change`, as far as they are known. A line of dots stands for the rest.
    pub(crate) fn sides(&self, change: &NetChange) -> [Vec<u8>; 2] {
        let keys: HashSet<&String> = change.edits.iter().map(|edit| &edit.key).collect();
        let edits = Vec::from_iter(self.edits.iter().filter(|it| it.path == change.path && keys.contains(&it.key())));
        let sum = Sum::of(&edits, &self.record, &self.record.list.rewound().collect());
        [0, 1].map(|side| {
            let mut texts = Vec::<&[u8]>::new();
            for (weave, _) in sum.weaves().filter(|(weave, _)| !weave.lines.is_empty()) {
                let shown = weave.lines.iter().filter(|line| sides_of(line.kind, weave, change.status)[side]);
                texts.extend((!texts.is_empty()).then_some(&[][..]));
                texts.extend(shown.map(|line| line.text.as_slice()));
            }
            texts.dedup_by(|one, other| one.is_empty() && other.is_empty());
            Vec::from_iter(texts.into_iter().map(|text| if text.is_empty() { b"...\n" } else { text })).concat()
        })
    }
}

/// Whether a line is there before the change, and after it.
fn sides_of(kind: Kind, weave: &Weave, status: Status) -> [bool; 2] {
    // What others have added to a new file is no part of the chat's change.
    let had_lines = !weave.is_whole || status != Status::Created;
    match kind {
        Kind::Unseen | Kind::Kept => [had_lines; 2],
        Kind::Removed => [had_lines, false],
        Kind::Added | Kind::Overwritten => [false, true],
        Kind::Cancelled | Kind::Replacement => [false; 2],
    }
}

/// One file's edits, woven together.
#[derive(Default)]
struct Sum {
    /// From the file's first line.
    file: Weave,
    /// The hunks that have no known place in it, each with the line (from 0) that it claimed.
    parts: Vec<(Weave, Option<usize>)>,
    authors: Vec<Author>,
    is_incomplete: bool,
}

impl Sum {
    fn of(edits: &[&Edit], record: &Record, rewound: &HashSet<&String>) -> Self {
        let mut sum = Self::default();
        for edit in edits.iter().filter(|edit| !edit.before.is_same(&edit.after)) {
            let author = Author { key: edit.key(), turn: edit.turn, doubt: edit.doubt() };
            let states = [&edit.before, &edit.after].map(|content| record.state(content));
            let has_runs = states.iter().all(|state| state.content().is_some());
            let [before, Some(after)] = states.each_ref().map(as_bytes) else {
                sum.is_incomplete = true;
                continue;
            };
            if edit.is_part {
                sum.add_part(author, [before.as_deref().unwrap_or_default(), &after], edit.line);
            } else if let Some(before) = before {
                sum.add_whole(author, [&before, &after], has_runs.then_some(rewound));
            } else if sum.file.is_whole {
                sum.add_whole(author, [&sum.file.text(), &after], None);
            } else {
                sum.is_incomplete = true;
                // What the record has dropped may have had any of the lines.
                if edit.before == Content::Unknown {
                    sum.parts.push((std::mem::take(&mut sum.file), Some(0)));
                    sum.add_whole(author, [&[], &after], None);
                }
            }
        }
        sum
    }

    fn weaves(&self) -> impl Iterator<Item = (&Weave, Option<usize>)> {
        [(&self.file, Some(0))].into_iter().chain(self.parts.iter().map(|(weave, start)| (weave, *start)))
    }

    /// If its runs can be taken back one by one, `rewound` has those that were.
    fn add_whole(&mut self, author: Author, sides: [&[u8]; 2], rewound: Option<&HashSet<&String>>) {
        let [old, new] = sides.map(lines::split);
        let mut runs = Vec::new();
        self.authors.push(author.clone());
        for run in lines::changes(&old, &new) {
            if let Some(rewound) = rewound {
                let key = run_key(&author.key, run[0].start);
                if rewound.contains(&key) {
                    continue;
                }
                self.authors.push(Author { key, ..author });
            }
            runs.push((self.authors.len() - 1, run));
        }
        self.file.catch_up(&old);
        self.file.apply(0, &new, runs);
    }

    fn add_part(&mut self, author: Author, sides: [&[u8]; 2], line: Option<u32>) {
        let number = self.authors.len();
        self.authors.push(author);
        let apply = |weave: &mut Weave, start, [old, new]: [&[u8]; 2]| {
            let [old, new] = [old, new].map(lines::split);
            weave.apply(start, &new, lines::changes(&old, &new).into_iter().map(|run| (number, run)));
        };
        let ended = |text: &[u8]| [text, if text.is_empty() || text.ends_with(b"\n") { b"" } else { b"\n" }].concat();
        let [old, new] = sides.map(ended);
        let (old_lines, stated) = (lines::split(&old), line.unwrap_or(0) as usize);
        let others = self.parts.iter_mut().rev().take(SEARCHED_PARTS).map(|(weave, _)| (weave, 0));
        for (weave, stated) in [(&mut self.file, stated)].into_iter().chain(others) {
            if line.is_none()
                && let Some((start, [left, right])) = weave.surroundings(sides[0])
            {
                let [old, new] = sides.map(|side| ended(&[&left, side, &right].concat()));
                return apply(weave, start, [&old, &new]);
            } else if let Some(start) = weave.place(&old_lines, stated) {
                return apply(weave, start, [&old, &new]);
            }
        }
        let mut weave = Weave::of(&old_lines);
        apply(&mut weave, 0, [&old, &new]);
        self.parts.push((weave, stated.checked_sub(1)));
    }

    fn hunks(&self, weave: &Weave, start: Option<usize>, status: Status) -> Vec<(Hunk, Vec<Author>)> {
        let authors = |at: usize| weave.lines[at].authors.into_iter().flatten();
        let ends: HashMap<_, _> = (0..weave.lines.len()).flat_map(|at| authors(at).map(move |it| (it, at))).collect();
        let mut sides: [Vec<&[u8]>; 2] = Default::default();
        // Changes are one group if their contexts meet, or if one author has made both.
        let mut groups = Vec::<([Range<usize>; 2], BTreeSet<usize>)>::new();
        let (mut reach, mut distance) = (0, 0);
        for (at, line) in weave.lines.iter().enumerate() {
            let above = sides.each_ref().map(Vec::len);
            for (side, is_there) in sides.iter_mut().zip(sides_of(line.kind, weave, status)) {
                side.extend(is_there.then_some(line.text.as_slice()));
            }
            let Some(end) = authors(at).map(|author| ends[&author]).max() else {
                distance += if line.kind == Kind::Unseen { 2 * CONTEXT_LINES + 1 } else { sides[0].len() - above[0] };
                continue;
            };
            if groups.is_empty() || at > reach && distance > 2 * CONTEXT_LINES {
                groups.push((above.map(|count| count..count), BTreeSet::new()));
            }
            if let Some(([old, new], made_by)) = groups.last_mut() {
                (old.end, new.end) = (sides[0].len(), sides[1].len());
                made_by.extend(authors(at));
            }
            (reach, distance) = (reach.max(end), 0);
        }
        let [old, new] = &sides;
        let hunk = |([removed, added], made_by): ([Range<usize>; 2], BTreeSet<usize>)| {
            let shifted = |run: Range<usize>, by: &Range<usize>| run.start + by.start..run.end + by.start;
            let runs = lines::changes(&old[removed.clone()], &new[added.clone()]).into_iter();
            let runs = Vec::from_iter(runs.map(|[own, other]| [shifted(own, &removed), shifted(other, &added)]));
            Some((Hunk::new([old, new], &runs, start)?, made_by.iter().map(|&it| self.authors[it].clone()).collect()))
        };
        groups.into_iter().filter_map(hunk).collect()
    }
}
