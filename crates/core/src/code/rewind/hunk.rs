//! Finds where a hunk of a diff now is in a file. Its context tells, so all of that must still stand. White space does
//! not count: opencode strips a diff's indentation, Claude Code shows tabs as spaces, and a formatter may have run.

use std::ops::Range;

use memchr::memmem;

use super::SkipReason;
use crate::code::edits::lines::{self, tokens};

/// A file's text without its white space, in which lines can be looked for.
pub struct Haystack<'a> {
    pub lines: Vec<&'a [u8]>,
    text: Vec<u8>,
    /// Where each line starts in `text`, and where the last one ends.
    starts: Vec<usize>,
}

fn squeezed(text: &[u8]) -> impl Iterator<Item = u8> {
    tokens(text).flat_map(|token| token.iter().copied().chain([b' ']))
}

impl<'a> Haystack<'a> {
    pub fn new(content: &'a [u8]) -> Self {
        let (lines, mut text, mut starts) = (lines::split(content), Vec::new(), vec![0]);
        for line in &lines {
            text.extend(squeezed(line));
            starts.push(text.len());
        }
        Self { lines, text, starts }
    }

    /// The lines that the side `new` of a hunk stands for; none if `old` is there instead. `line` is where it began.
    pub fn place(&self, old: &[u8], new: &[u8], line: u32) -> Result<Option<Range<usize>>, SkipReason> {
        let (places, restored) = (self.find(new), self.find(old));
        let is_at_line = |place: &&Range<usize>| place.start + 1 == line as usize;
        // With no context to tell its place, a hunk must be where it was, or be all of the file.
        let (leading, trailing) = context(old, new);
        let is_placed =
            |place: &&Range<usize>| !leading.is_empty() || !trailing.is_empty() || place.len() == self.lines.len();
        // If the hunk only removed lines, then what it left is also there once they are back.
        let is_within_old = |place: &Range<usize>| {
            restored.iter().any(|it| it.start <= place.start && place.end <= it.end && it.len() > place.len())
        };
        // If it only added lines, then its context alone shows that they are gone only where nothing is beyond that.
        let only_added = tokens(old).eq(tokens(&leading).chain(tokens(&trailing)));
        let is_closed = |place: &Range<usize>| {
            (!leading.is_empty() || self.starts[place.start] == 0)
                && (!trailing.is_empty() || self.starts[place.end] == self.text.len())
        };
        let restored = Vec::from_iter(restored.iter().filter(|place| !only_added || is_closed(place)));
        match (&*places, places.iter().find(is_at_line)) {
            (_, Some(place)) => Ok(Some(place.clone()).filter(|it| !is_within_old(it))),
            ([place], _) if is_placed(&place) => Ok(Some(place.clone()).filter(|it| !is_within_old(it))),
            ([], _) if restored.iter().any(|it| is_at_line(it) || (restored.len() == 1 && is_placed(it))) => Ok(None),
            ([] | [_], _) => Err(SkipReason::Conflict),
            _ => Err(SkipReason::Ambiguous),
        }
    }

    /// The lines from the hunk's leading context to its trailing one, whatever is between them now.
    pub fn place_by_context(&self, old: &[u8], new: &[u8]) -> Option<Range<usize>> {
        let (leading, trailing) = context(old, new);
        let first = match &*self.find(&leading) {
            _ if leading.is_empty() => 0..0,
            [only] => only.clone(),
            _ => return None,
        };
        let last = self.find(&trailing).into_iter().find(|it| it.start >= first.end).map(|it| it.end);
        let end = if trailing.is_empty() { self.lines.len() } else { last? };
        // A side with no context is the file's start or end, unless the agent's diff simply had none.
        Some(first.start..end).filter(|place| place.len() <= 2 * lines::split(new).len() + 10)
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

/// The lines with which both sides of a hunk begin, and those with which they end; neither if it is only blank lines.
fn context(old: &[u8], new: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (old, new) = (lines::split(old), lines::split(new));
    let leading = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let trailing =
        old[leading..].iter().rev().zip(new[leading..].iter().rev()).take_while(|(old, new)| old == new).count();
    let text = |lines: &[&[u8]]| Some(lines.concat()).filter(|text| !text.trim_ascii().is_empty()).unwrap_or_default();
    (text(&new[..leading]), text(&new[new.len() - trailing..]))
}
