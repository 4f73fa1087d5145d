//! A weave: every line that a file had during a chat, in one sequence, each with the edits that added and removed it.
//! It adds up edits between which somebody else changed the file, and edits of which only hunks are known.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem;

use super::lines;

/// A hunk that claims a later line is placed as if it had no number, since each line above it takes memory.
const MAX_LINE: usize = 200_000;
/// How many of the likeliest places of a hunk are compared with it.
const CANDIDATES: usize = 8;
/// A shorter line, such as `}`, says nothing about where a hunk belongs.
const TELLING_BYTES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// No hunk has shown it.
    Unseen,
    Kept,
    Added,
    Removed,
    /// Added, and removed again.
    Cancelled,
    /// Added by the chat, and then replaced or removed by somebody else.
    Overwritten,
    /// What somebody else put in place of the chat's change.
    Replacement,
}

pub struct Line {
    /// With its line end; empty if it is unseen.
    pub text: Vec<u8>,
    pub kind: Kind,
    /// The caller's numbers for what added it, and for what removed it.
    pub authors: [Option<usize>; 2],
}

impl Line {
    fn new(text: &[u8], kind: Kind, author: Option<usize>) -> Self {
        Self { text: text.into(), kind, authors: [author, None] }
    }

    fn is_in_file(&self) -> bool {
        matches!(self.kind, Kind::Unseen | Kind::Kept | Kind::Added | Kind::Replacement)
    }
}

/// How a hunk's lines compare with those at one place.
#[derive(Default, Clone, Copy)]
struct Fit {
    same: usize,
    different: usize,
    /// How many of the same lines are telling.
    telling: usize,
    /// Whether the chat has added one of those.
    has_added: bool,
}

#[derive(Default)]
pub struct Weave {
    pub lines: Vec<Line>,
    /// Whether the file has no other lines.
    pub is_whole: bool,
}

/// What is left of a line when all that a formatter changes is taken out.
fn essence(line: &[u8]) -> Vec<u8> {
    line.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && !b",;'\"".contains(byte)).collect()
}

impl Weave {
    /// The index of each line that the file has at present.
    fn present(&self) -> Vec<usize> {
        (0..self.lines.len()).filter(|&at| self.lines[at].is_in_file()).collect()
    }

    pub fn text(&self) -> Vec<u8> {
        self.lines.iter().filter(|line| line.is_in_file()).flat_map(|line| &line.text).copied().collect()
    }

    /// The lines from after the present line before `range` up to the one after it.
    fn span(&self, present: &[usize], range: &Range<usize>) -> Range<usize> {
        range.start.checked_sub(1).map_or(0, |above| present[above] + 1)
            ..present.get(range.end).copied().unwrap_or(self.lines.len())
    }

    /// Puts each of `added`, which are in order, before the line of its index.
    fn insert(&mut self, added: Vec<(usize, Line)>) {
        let (old, mut added) = (std::mem::take(&mut self.lines), added.into_iter().peekable());
        for (at, line) in old.into_iter().enumerate() {
            self.lines.extend(std::iter::from_fn(|| added.next_if(|(before, _)| *before <= at)).map(|it| it.1));
            self.lines.extend(Some(line).filter(|line| line.kind != Kind::Cancelled || line.authors != [None; 2]));
        }
        self.lines.extend(added.map(|(_, line)| line));
    }

    /// Applies an edit's `runs`, each with its author, to the present lines from `start` on.
    pub fn apply(&mut self, start: usize, new: &[&[u8]], runs: impl IntoIterator<Item = (usize, [Range<usize>; 2])>) {
        let (present, mut inserted) = (self.present(), Vec::new());
        for (author, [removed, added]) in runs {
            let span = self.span(&present, &(start + removed.start..start + removed.end));
            for line in &mut self.lines[span.clone()] {
                line.kind = match line.kind {
                    Kind::Removed | Kind::Cancelled => continue,
                    Kind::Kept => Kind::Removed,
                    _ => Kind::Cancelled,
                };
                line.authors[1] = Some(author);
            }
            inserted.extend(new[added].iter().map(|text| (span.end, Line::new(text, Kind::Added, Some(author)))));
        }
        self.insert(inserted);
    }

    /// Takes in that the whole file now has the lines `found`.
    pub fn catch_up(&mut self, found: &[&[u8]]) {
        if !self.is_whole && self.fit(&self.present(), 0, found).different == 0 {
            self.reveal(0, found);
        }
        self.is_whole = true;
        let present = self.present();
        if !present.iter().map(|&at| self.lines[at].text.as_slice()).eq(found.iter().copied()) {
            self.take_in(0..present.len(), found, false);
        }
    }

    /// Takes in that somebody else has made `found` of the present lines in `range`, and returns where they start.
    /// With `is_part`, the range may have further lines at its ends.
    fn take_in(&mut self, range: Range<usize>, found: &[&[u8]], is_part: bool) -> usize {
        let (present, mut inserted, mut start) = (self.present(), Vec::new(), range.start);
        let key = |line: &Line| if line.kind == Kind::Unseen { vec![0] } else { essence(&line.text) };
        let own = Vec::from_iter(present[range.clone()].iter().map(|&at| key(&self.lines[at])));
        let other = Vec::from_iter(found.iter().map(|line| essence(line)));
        let [own, other] = [&own, &other].map(|keys| Vec::from_iter(keys.iter().map(Vec::as_slice)));
        for (at, same) in lines::matches(&own, &other).into_iter().enumerate() {
            if let Some(same) = same {
                self.lines[present[range.start + at]].text = found[same].into();
            }
        }
        for [old, new] in lines::changes(&own, &other) {
            if is_part && new.is_empty() && (old.start == 0 || old.end == own.len()) {
                start += if old.start == 0 { old.len() } else { 0 };
                continue;
            }
            let span = self.span(&present, &(range.start + old.start..range.start + old.end));
            // Not between what the chat has removed and what it put in its place.
            let place = old.clone().last().map_or(span.start, |last| present[range.start + last] + 1);
            let replaced = &mut self.lines[span];
            let is_wrapped = own[old].concat() == other[new.clone()].concat();
            let author = replaced.iter().find(|line| line.kind == Kind::Added).and_then(|line| line.authors[0]);
            let author = author.filter(|_| is_wrapped);
            let written = replaced.iter().filter(|line| matches!(line.kind, Kind::Added | Kind::Replacement)).count();
            let removed = replaced.iter().filter(|line| line.kind == Kind::Removed).map(|line| line.text.as_slice());
            let is_put_back = removed.eq(found[new.clone()].iter().copied());
            let kind = match author {
                Some(_) => Kind::Added,
                // Far more lines than they replace are new work, and no rewording.
                None if is_put_back || written > 0 && new.len() <= 2 * written + 2 => Kind::Replacement,
                None => Kind::Kept,
            };
            for line in replaced.iter_mut().filter(|line| line.is_in_file()) {
                (line.kind, line.authors[1]) = match (line.kind, author) {
                    (Kind::Added, None) => (Kind::Overwritten, None),
                    (Kind::Kept, Some(_)) => (Kind::Removed, author),
                    _ => (Kind::Cancelled, author),
                };
            }
            inserted.extend(found[new].iter().map(|text| (place, Line::new(text, kind, author))));
        }
        self.insert(inserted);
        start
    }

    fn fit(&self, present: &[usize], start: isize, old: &[&[u8]]) -> Fit {
        let mut fit = Fit::default();
        for (at, text) in old.iter().map(|text| text.trim_ascii()).enumerate() {
            match at.checked_add_signed(start).and_then(|at| present.get(at)).map(|&at| &self.lines[at]) {
                None => fit.different += usize::from(self.is_whole),
                Some(line) if line.kind == Kind::Unseen => {}
                Some(line) if line.text.trim_ascii() == text => {
                    fit.same += 1;
                    fit.telling += usize::from(text.len() >= TELLING_BYTES);
                    fit.has_added |= text.len() >= TELLING_BYTES && line.kind == Kind::Added;
                }
                Some(_) => fit.different += 1,
            }
        }
        fit
    }

    /// Gives the unseen lines from `start` on the texts of `old`, with more lines at either end if need be.
    fn reveal(&mut self, start: isize, old: &[&[u8]]) -> usize {
        let unseen = |count| std::iter::repeat_with(|| Line::new(&[], Kind::Unseen, None)).take(count);
        self.lines.splice(..0, unseen(start.min(0).unsigned_abs()));
        let start = start.max(0).unsigned_abs();
        self.lines.extend(unseen((start + old.len()).saturating_sub(self.present().len())));
        for (line, text) in self.lines.iter_mut().filter(|line| line.is_in_file()).skip(start).zip(old) {
            if line.kind == Kind::Unseen {
                *line = Line::new(text, Kind::Kept, None);
            }
        }
        start
    }

    /// The places where most of the telling lines of `old` stand, those nearer to `near` first among equals.
    fn candidates(&self, present: &[usize], old: &[&[u8]], near: isize) -> Vec<isize> {
        let texts = old.iter().map(|text| text.trim_ascii()).zip(0..).filter(|(text, _)| text.len() >= TELLING_BYTES);
        let (places, mut votes) = (HashMap::<_, isize>::from_iter(texts), HashMap::<isize, usize>::new());
        for (line, at) in present.iter().map(|&at| &self.lines[at]).zip(0..) {
            if let Some(own) = places.get(line.text.trim_ascii()) {
                *votes.entry(at - own).or_default() += 1;
            }
        }
        let mut votes = Vec::from_iter(votes);
        votes.sort_by_key(|&(start, count)| (Reverse(count), start.abs_diff(near), start));
        votes.into_iter().take(CANDIDATES).map(|(start, _)| start).collect()
    }

    /// Finds the present line at which a hunk's `old` lines start, and makes them stand there. Its `line` (from 1, or
    /// else 0) is out of date if somebody else has changed the file, so the text counts for more.
    pub fn place(&mut self, old: &[&[u8]], line: usize) -> Option<usize> {
        let present = self.present();
        let stated = line.checked_sub(1).filter(|&at| at < MAX_LINE && (!self.is_whole || at <= present.len()));
        let stated = stated.map(|at| (at as isize, self.fit(&present, at as isize, old)));
        let found = self.candidates(&present, old, stated.map_or(0, |(at, _)| at));
        let found = Vec::from_iter(found.into_iter().map(|at| (at, self.fit(&present, at, old))));
        let free = stated.filter(|(_, fit)| fit.different == 0);
        let is_exact =
            |fit: &Fit| fit.different == 0 && (fit.telling > 1 || fit.same == old.len() || fit.has_added && line > 0);
        let moved = found.iter().find(|(_, fit)| is_exact(fit) && (fit.has_added || free.is_none()));
        if let Some((start, _)) = free.filter(|(_, fit)| fit.same > 0).or(moved.copied()).or(free) {
            return Some(self.reveal(start, old));
        }
        let is_close = |(_, fit): &&(isize, Fit)| line > 0 && fit.telling > 1 && 2 * fit.same >= fit.different;
        let start = found.iter().find(is_close)?.0;
        let start = if self.is_whole { start.max(0).unsigned_abs() } else { self.reveal(start, old) };
        Some(self.take_in(start..(start + old.len()).min(self.present().len()), old, true))
    }

    /// For a `part` that may start or end within a line: the present line at which it starts, and the texts that make
    /// whole lines of it. None unless it stands in one place.
    pub fn surroundings(&self, part: &[u8]) -> Option<(usize, [Vec<u8>; 2])> {
        let shown = self.lines.iter().filter(|line| line.is_in_file());
        let text = Vec::from_iter(shown.map(|line| if line.text.is_empty() { &b"\0\n"[..] } else { &line.text }));
        let text = text.concat();
        let mut places = memmem::find_iter(&text, part).filter(|_| !part.is_empty());
        let at = places.next().filter(|_| places.next().is_none())?;
        let (above, below) = (&text[..at], &text[at + part.len()..]);
        let start = memchr::memrchr(b'\n', above).map_or(0, |end| end + 1);
        let end = memchr::memchr(b'\n', below).map_or(below.len(), |end| end + 1);
        let rest = if part.ends_with(b"\n") { &[] } else { &below[..end] };
        Some((memchr::memchr_iter(b'\n', above).count(), [above[start..].into(), rest.into()]))
    }

    /// A weave of only these lines.
    pub fn of(old: &[&[u8]]) -> Self {
        Self { lines: old.iter().map(|text| Line::new(text, Kind::Kept, None)).collect(), is_whole: false }
    }
}
