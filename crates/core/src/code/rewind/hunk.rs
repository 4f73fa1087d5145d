//! Finds where a hunk of a diff now is in a file. Its context tells, so all of that must still stand. White space does
//! not count: opencode strips a diff's indentation, Claude Code shows tabs as spaces, and a formatter may have run.

use std::ops::Range;

use memchr::memmem;

use super::SkipReason;
use crate::code::edits::lines::{self, tokens};

/// The bytes of `content` that the side `new` of a hunk stands for; none if `old` is there instead. `line` is where it
/// began, or 0. If the user has said to go on, it `may_guess`.
pub fn place(
    content: &[u8],
    [old, new]: [&[u8]; 2],
    line: u32,
    may_guess: bool,
) -> Result<Option<Range<usize>>, SkipReason> {
    // Most hunks are as they were written, and one call can have hundreds.
    if let Some(at) = memmem::find(content, new).filter(|_| new.ends_with(b"\n"))
        && (at == 0 || content[at - 1] == b'\n')
        && memchr::memchr_iter(b'\n', &content[..at]).count() + 1 == line as usize
        && memmem::find(&content[at + 1..], new).is_none()
        && memmem::find(old, new).is_none()
    {
        return Ok(Some(at..at + new.len()));
    }
    let haystack = Haystack::new(content);
    let lines = match haystack.place(old, new, line) {
        Err(reason) if may_guess => Some(haystack.likeliest_place(old, new, line).ok_or(reason)?),
        place => place?,
    };
    let offset = |line: usize| haystack.lines[..line].iter().map(|line| line.len()).sum();
    Ok(lines.map(|lines| offset(lines.start)..offset(lines.end)))
}

/// A file's text without its white space, in which lines can be looked for.
struct Haystack<'a> {
    lines: Vec<&'a [u8]>,
    text: Vec<u8>,
    /// Where each line starts in `text`, and where the last one ends.
    starts: Vec<usize>,
}

fn squeezed(text: &[u8]) -> impl Iterator<Item = u8> {
    tokens(text).flat_map(|token| token.iter().copied().chain([b' ']))
}

impl<'a> Haystack<'a> {
    fn new(content: &'a [u8]) -> Self {
        let (lines, mut text, mut starts) = (lines::split(content), Vec::new(), vec![0]);
        for line in &lines {
            text.extend(squeezed(line));
            starts.push(text.len());
        }
        Self { lines, text, starts }
    }

    /// Like [`place`], in lines and without guessing.
    fn place(&self, old: &[u8], new: &[u8], line: u32) -> Result<Option<Range<usize>>, SkipReason> {
        let (places, restored, (leading, trailing)) = (self.find(new), self.find(old), context(old, new));
        let is_one_sided = leading.is_empty() || trailing.is_empty();
        // Away from its line, a hunk is known only by a context that stands nowhere else.
        let is_alone = self.count_context(&leading, &trailing, reach(new)) == 1;
        let is_placed =
            |place: &Range<usize>| place.start + 1 == line as usize || place.len() == self.lines.len() || is_alone;
        // If it only added lines, then its context alone shows that they are gone only where nothing is beyond that.
        let only_added = tokens(old).eq(tokens(&leading).chain(tokens(&trailing)));
        let is_closed = |place: &Range<usize>| {
            (!leading.is_empty() || self.starts[place.start] == 0)
                && (!trailing.is_empty() || self.starts[place.end] == self.text.len())
        };
        // If it only removed lines, then what it left is also there once they are back.
        let is_within_old = |place: &Range<usize>| {
            restored.iter().any(|it| it.start <= place.start && place.end <= it.end && it.len() > place.len())
        };
        match (&*places, &*restored) {
            ([place], _) if is_placed(place) && !is_within_old(place) => Ok(Some(place.clone())),
            ([place], _) if is_placed(place) && (line != 0 || !is_one_sided) => Ok(None),
            ([], [place]) if is_placed(place) && (!only_added || is_closed(place)) => Ok(None),
            ([], _) => Err(SkipReason::Conflict),
            _ => Err(SkipReason::Ambiguous),
        }
    }

    /// In how many places the `trailing` lines follow the `leading` ones within `reach` lines.
    fn count_context(&self, leading: &[u8], trailing: &[u8], reach: usize) -> usize {
        let [firsts, lasts] = [leading, trailing].map(|lines| self.find(lines));
        let is_followed = |first: &&Range<usize>| {
            let next = lasts.get(lasts.partition_point(|last| last.start < first.end));
            trailing.is_empty() || next.is_some_and(|last| last.end - first.start <= reach)
        };
        if leading.is_empty() { lasts.len() } else { firsts.iter().filter(is_followed).count() }
    }

    /// Where `new` is, at its line or only once; or else the lines from the hunk's leading context to its trailing one.
    fn likeliest_place(&self, old: &[u8], new: &[u8], line: u32) -> Option<Range<usize>> {
        let (places, (leading, trailing)) = (self.find(new), context(old, new));
        if let Some(place) = places.iter().find(|place| places.len() == 1 || place.start + 1 == line as usize) {
            return Some(place.clone());
        }
        // Only in a diff with line numbers is a side with no context the file's start or end.
        if line == 0 && (leading.is_empty() || trailing.is_empty()) {
            return None;
        }
        let first = match &*self.find(&leading) {
            _ if leading.is_empty() => 0..0,
            [only] => only.clone(),
            _ => return None,
        };
        let last = self.find(&trailing).into_iter().find(|it| it.start >= first.end).map(|it| it.end);
        let end = if trailing.is_empty() { self.lines.len() } else { last? };
        Some(first.start..end).filter(|place| place.len() <= reach(new))
    }

    /// Each run of whole lines that has the words of `wanted`, with as many blank lines around it as that has.
    fn find(&self, wanted: &[u8]) -> Vec<Range<usize>> {
        let (needle, own) = (Vec::from_iter(squeezed(wanted)), lines::split(wanted));
        if needle.is_empty() {
            return Vec::from_iter(self.text.is_empty().then_some(0..self.lines.len()));
        }
        let is_blank = |line: &&&[u8]| line.trim_ascii().is_empty();
        let (above, below) = (own.iter().take_while(is_blank).count(), own.iter().rev().take_while(is_blank).count());
        let place = |at: usize| {
            let first = self.starts.partition_point(|&start| start <= at) - 1;
            let end = self.starts.partition_point(|&start| start < at + needle.len());
            (self.starts[first] == at && self.starts[end] == at + needle.len()).then(|| {
                let above = self.lines[..first].iter().rev().take(above).take_while(is_blank).count();
                first - above..end + self.lines[end..].iter().take(below).take_while(is_blank).count()
            })
        };
        // Matches can overlap, and a few suffice to show that there are several.
        let finder = memmem::Finder::new(&needle);
        let starts =
            std::iter::successors(finder.find(&self.text), |at| Some(at + 1 + finder.find(&self.text[at + 1..])?));
        starts.take(1000).filter_map(place).collect()
    }
}

/// How many lines the side `new` of a hunk may have grown to.
fn reach(new: &[u8]) -> usize {
    2 * lines::split(new).len() + 10
}

/// The lines with which both sides of a hunk begin, and those with which they end; neither if it is only blank lines.
fn context(old: &[u8], new: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (old, new) = (lines::split(old), lines::split(new));
    let leading = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let trailing =
        old[leading..].iter().rev().zip(new[leading..].iter().rev()).take_while(|(old, new)| old == new).count();
    let text = |lines: &[&[u8]]| Some(lines.concat()).filter(|text| !text.trim_ascii().is_empty()).unwrap_or_default();
    (text(&new[..leading]), text(&new[new.len() - trailing..]))
}
