//! Lines as blame compares them: without what a formatter changes, and as *keys* that are small enough for the index.
//!
//! A text loses its white space, quotes, commas, semicolons and most parentheses, and the rest is joined into one
//! *stream*. So a line that has since been wrapped, or joined with others, is still a stretch of the stream.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

/// From the highest bits: a hash of a line, its first byte, its length, and whether it is a comment.
pub type Key = u64;
/// The keys of lines that follow each other. The first and the last are only the neighbours of those between.
pub type Run = Vec<Key>;

/// Stands for the neighbour of a file's first or last line.
pub const EDGE: Key = 0;
/// Stands for a neighbour outside the part of the file that a partial edit covers.
pub const UNSEEN: Key = 1;
/// A line of this length or more is found only whole.
const LONG: usize = 0xfff;
/// On average a line is taken to join at most this many, which bounds the search in a text of tiny lines.
const JOINED: usize = 8;
/// How many unchanged lines are compared on each side of a change.
const NEIGHBOURS: usize = 8;
/// A string of at most this length is taken to be a separator.
const SEPARATOR: usize = 2;
const COMMENT_MARKS: [&str; 7] = ["///", "//!", "//", "---", "--", "#", "* "];

/// A stretch of the stream that is one line, or once was.
#[derive(Debug, Clone, PartialEq)]
pub struct Piece {
    pub span: Range<usize>,
    pub key: Key,
}

/// A text, as its lines that are neither blank nor only parentheses.
#[derive(Debug, Default)]
pub struct Lines {
    pub stream: Vec<u8>,
    pub lines: Vec<Piece>,
    /// The number in the text, from 1, of each of the `lines`.
    pub numbers: Vec<usize>,
}

impl Lines {
    pub fn of(text: &[u8]) -> Self {
        let mut all = Self::default();
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)) {
            let start = all.stream.len();
            let comment = COMMENT_MARKS.iter().find_map(|mark| line.strip_prefix(mark.as_bytes()));
            push_bare(&mut all.stream, comment.unwrap_or(line));
            if all.stream.len() == start && !is_only_parentheses(line) {
                all.stream.extend(line);
            }
            let span = start..all.stream.len();
            if !span.is_empty() {
                all.lines.push(Piece { key: key(&all.stream[span.clone()], comment.is_some()), span });
                all.numbers.push(number);
            }
        }
        all
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.lines.iter().map(|line| line.key)
    }

    /// The indexes of the lines that have some of `span`.
    pub fn over(&self, span: &Range<usize>) -> Range<usize> {
        let first = self.lines.partition_point(|line| line.span.end <= span.start);
        first..self.lines.partition_point(|line| line.span.start < span.end)
    }

    /// Finds the `wanted` lines that have been wrapped or joined, in order: the pieces of each chain of them that leads
    /// from the start of one of the lines `from` to, or past, the end of a line. Whole lines are left out.
    pub fn rewrapped(&self, from: impl Iterator<Item = usize>, wanted: impl Iterator<Item = Key>) -> Vec<Piece> {
        let wanted: FxHashSet<Key> = wanted.filter(|&key| (1..LONG).contains(&length(key))).collect();
        let shapes: BTreeSet<_> = wanted.iter().map(|&key| (first_byte(key), length(key))).collect();
        let mut starts: BTreeSet<usize> = from.map(|line| self.lines[line].span.start).collect();
        let (mut pieces, budget) = (Vec::new(), starts.len() * JOINED + 256);
        for _ in 0..budget {
            let Some(start) = starts.pop_first().filter(|_| pieces.len() < budget) else { break };
            let Some(&first) = self.stream.get(start) else { continue };
            let is_comment = self.lines[self.over(&(start..start + 1)).start].key & 1 == 1;
            for (_, length) in shapes.range((first, 0)..=(first, self.stream.len() - start)) {
                let span = start..start + length;
                let key = key(&self.stream[span.clone()], is_comment);
                if wanted.contains(&key) {
                    starts.insert(span.end);
                    pieces.push(Piece { span, key });
                }
            }
        }
        let mut leads_on = FxHashSet::default();
        pieces.reverse();
        pieces.retain(|Piece { span, .. }| {
            let first = &self.lines[self.over(span).start].span;
            let is_in_chain = first.end <= span.end || leads_on.contains(&span.end);
            leads_on.extend(is_in_chain.then_some(span.start));
            is_in_chain && first != span
        });
        pieces.reverse();
        pieces
    }

    /// Those of some `lines` that are made up of the `removed` lines of an `old` text, in the order that they had there.
    fn made_from(&self, lines: Range<usize>, old: &[Key], removed: impl Iterator<Item = Key>) -> FxHashSet<usize> {
        let pieces = self.rewrapped(lines, removed);
        let pairs: FxHashSet<&[Key]> = old.windows(2).filter(|_| !pieces.is_empty()).collect();
        let (mut ending, mut made) = (FxHashMap::<usize, Vec<Key>>::default(), FxHashSet::default());
        for Piece { span, key } in pieces {
            let over = self.over(&span);
            let follows =
                ending.get(&span.start).is_some_and(|keys| keys.iter().any(|it| pairs.contains(&[*it, key][..])));
            if follows || self.lines[over.start].span.start == span.start {
                ending.entry(span.end).or_default().push(key);
                made.extend(over.filter(|&line| self.lines[line].span.end <= span.end));
            }
        }
        made
    }

    /// See [`written`]. `beyond` are the keys that stand for what is before the texts, and after them.
    fn written_since(&self, before: &Self, beyond: [Key; 2], is_own: impl Fn(Key) -> bool) -> Vec<Run> {
        let (old, new) = (Vec::from_iter(before.keys()), Vec::from_iter(self.keys()));
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let at = |keys: &[Key], at: usize| keys.get(at).copied().unwrap_or(beyond[usize::from(at != usize::MAX)]);
        let context = |keys: &[Key], line: usize| [line.wrapping_sub(1), line, line + 1].map(|it| at(keys, it));
        let (mut gain, mut unmoved): (FxHashMap<Key, i32>, FxHashMap<[Key; 3], i32>) = Default::default();
        for line in start..old.len() - end {
            *gain.entry(old[line]).or_default() -= 1;
            *unmoved.entry(context(&old, line)).or_default() += 1;
        }
        new[start..new.len() - end].iter().for_each(|&key| *gain.entry(key).or_default() += 1);
        // Of several equal lines, one that has kept both its neighbours is not the new one.
        let is_new = |&line: &usize| {
            let twins = unmoved.get_mut(&context(&new, line)).filter(|left| **left > 0);
            gain[&new[line]] > 0 && twins.map(|left| *left -= 1).is_none()
        };
        let added = Vec::from_iter((start..new.len() - end).filter(is_new));
        let removed = gain.iter().filter(|(_, gain)| **gain < 0).map(|(key, _)| *key);
        let rewrapped = self.made_from(start..new.len() - end, &old, removed);
        let own = Vec::from_iter(added.into_iter().filter(|line| !rewrapped.contains(line) && is_own(new[*line])));
        let run = |lines: &[usize]| {
            let neighboured = [lines[0].wrapping_sub(1)].into_iter().chain(lines[0]..lines[0] + lines.len() + 1);
            neighboured.map(|line| at(&new, line)).collect()
        };
        own.chunk_by(|line, next| line + 1 == *next).map(run).collect()
    }
}

/// The lines of which `after` has more than `before`. A line that was moved or rewrapped does not count.
pub fn written(before: &[u8], after: &[u8], is_part: bool, is_own: impl Fn(Key) -> bool) -> Vec<Run> {
    // Most of a file stays as it was, and comparing lines is far quicker than making their keys.
    let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
    let start = unchanged_bytes(lines(before).zip(lines(after)));
    let end = unchanged_bytes(lines(&before[start..]).rev().zip(lines(&after[start..]).rev()));
    let [before, after] = [before, after].map(|text| Lines::of(&text[start..text.len() - end]));
    after.written_since(&before, [start, end].map(|cut| if is_part || cut > 0 { UNSEEN } else { EDGE }), is_own)
}

/// The length of the first lines that are the same in each pair, less the last few of them, which stay as neighbours.
fn unchanged_bytes<'a>(pairs: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> usize {
    let same = Vec::from_iter(pairs.take_while(|(old, new)| old == new).map(|(line, _)| line));
    let neighbour = (0..same.len()).rev().filter(|&at| same[at].iter().any(u8::is_ascii_alphanumeric)).nth(NEIGHBOURS);
    same[..neighbour.unwrap_or(0)].iter().map(|line| line.len()).sum()
}

/// Whether the line is blank, or has only what a formatter leaves on a line of its own when it wraps a call.
pub fn is_only_parentheses(line: &[u8]) -> bool {
    line.iter().all(|byte| byte.is_ascii_whitespace() || b"(),;".contains(byte))
}

fn push_bare(stream: &mut Vec<u8>, line: &[u8]) {
    let mut string = 0..0;
    for (at, &byte) in line.iter().enumerate() {
        let rest = &line[at + 1..];
        let is_kept = match byte {
            b'"' | b'\'' | b'`' => {
                if at > string.end || string == (0..0) {
                    string = at + 1..at + 1 + rest.iter().position(|&it| it == byte).unwrap_or(rest.len());
                }
                false
            }
            b'\\' => rest.first().is_some_and(u8::is_ascii_alphanumeric),
            // In a string such as ", " they are the whole point.
            b',' | b';' => string.contains(&at) && string.len() <= SEPARATOR && string.end < line.len(),
            // Formatters add and remove parentheses, but not those that group a sum or make a call of a name.
            b'(' => {
                rest.starts_with(b")") || line[..at].trim_ascii_end().last().is_some_and(|it| b"*/%-!".contains(it))
            }
            b')' => matches!(rest.trim_ascii_start(), [b'*' | b'%', ..] | [b'/', b' ', ..]),
            _ => !byte.is_ascii_whitespace(),
        };
        stream.extend(is_kept.then_some(byte));
    }
}

fn key(bare: &[u8], is_comment: bool) -> Key {
    let hash = xxh3_64(bare) >> 33;
    hash << 21 | Key::from(bare[0]) << 13 | (bare.len().min(LONG) as Key) << 1 | Key::from(is_comment)
}

fn first_byte(key: Key) -> u8 {
    (key >> 13) as u8
}

fn length(key: Key) -> usize {
    (key >> 1) as usize & LONG
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_written(before: &str, after: &str) -> usize {
        let runs = written(before.as_bytes(), after.as_bytes(), false, |_| true);
        runs.iter().map(|run| run.len() - 2).sum()
    }

    #[test]
    fn a_formatter_writes_no_line() {
        for (one, other) in [
            ("local a = require 'a'", "local a = require(\"a\")"),
            ("say('it\\'s')", "say(\"it's\");"),
            ("f('a','b','',',')", "f(\n\"a\",\n\"b\", \"\",\n\",\",\n)"),
            ("t = {1, 2}", "t = {\n\t1,\n\t2,\n}"),
            ("if (a) then return end", "if a then\n  return\nend"),
            ("f(x => x)", "f(\n  (x) => x,\n)"),
            ("// one two\n// three four", "// one\n// two three\n// four"),
            ("\u{feff}a = 1\r\n", "a=1"),
        ] {
            assert_eq!([count_written(one, other), count_written(other, one)], [0, 0], "{one}");
        }
    }

    #[test]
    fn a_change_of_meaning_does() {
        for (one, other) in [
            ("a + b * c", "(a + b) * c"),
            ("a + b / c", "(a + b) / c"),
            ("run", "run()"),
            ("run()", "// run()"),
            ("a", "a + 1"),
            ("cut(\"a\", \",\")", "cut(\"a\", \";\")"),
            ("find('d+')", "find('\\d+')"),
        ] {
            assert_eq!([count_written(one, other), count_written(other, one)], [1, 1], "{one}");
        }
        assert_eq!(count_written("if (\n  a &&\n  b\n) {", "if (b) {"), 1);
    }
}
