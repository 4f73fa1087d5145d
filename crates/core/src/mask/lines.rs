//! Lines as tools print them: ended by a line feed or by its escape, and perhaps after a number or a diff's mark.

use std::ops::Range;

use super::{first, last, run, run_back};

/// A longer line is read as several. Bounding each look keeps the scanners linear.
const MAX_LINE_BYTES: usize = 1000;

#[derive(Clone, Copy)]
pub struct Line {
    pub start: usize,
    /// Where its text starts, past any number, mark and indentation.
    pub content: usize,
    /// Where its text ends, before any white space.
    pub end: usize,
    pub indent: usize,
    /// Whether it starts an item of a list.
    pub is_item: bool,
    next: Option<usize>,
}

impl Line {
    /// The line that holds `at`.
    pub fn around(text: &[u8], at: usize) -> Self {
        let before = last(&text[..at], MAX_LINE_BYTES);
        let feed = memchr::memrchr2_iter(b'\n', b'\\', before)
            .find(|&found| before[found] == b'\n' || before.get(found + 1) == Some(&b'n'));
        Self::from(text, at - before.len() + feed.map_or(0, |found| found + 1 + usize::from(before[found] == b'\\')))
    }

    /// The line that starts at `start`.
    pub fn from(text: &[u8], start: usize) -> Self {
        let rest = first(&text[start..], MAX_LINE_BYTES);
        let feed = memchr::memchr2_iter(b'\n', b'\\', rest)
            .find(|&found| rest[found] == b'\n' || matches!(rest.get(found + 1), Some(b'n')));
        let next = feed.map(|found| start + found + 1 + usize::from(rest[found] == b'\\'));
        let mut line = &rest[..feed.unwrap_or(rest.len())];
        if feed.is_some_and(|found| rest[found] == b'\\') {
            let unescaped = |line: &[u8]| line.len() - run_back(line, |byte| byte == b'\\');
            line = &line[..unescaped(line)];
            line = &line[..line.strip_suffix(b"\\r").map_or(line.len(), unescaped)];
        }
        let line = line.trim_ascii_end();
        let gutter = gutter_length(line);
        let indent = run(&line[gutter..], |byte| b" \t+-#>".contains(&byte));
        // The dashes of a flag or a rule are text.
        let dashes = run_back(&line[gutter..gutter + indent], |byte| byte == b'-');
        let indent = indent - if dashes > 1 { dashes } else { 0 };
        let is_item = line[..gutter + indent].ends_with(b"- ");
        Self { start, content: start + gutter + indent, end: start + line.len(), indent, is_item, next }
    }

    pub fn next(&self, text: &[u8]) -> Option<Self> {
        self.next.map(|start| Self::from(text, start))
    }

    pub fn previous(&self, text: &[u8]) -> Option<Self> {
        let feed = match text[..self.start] {
            [.., b'\n'] => 1,
            [.., b'\\', b'n'] => 2,
            _ => return None,
        };
        Some(Self::around(text, self.start - feed))
    }

    /// The lines after this one.
    pub fn following<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::successors(self.next(text), |line| line.next(text))
    }

    /// The lines before this one, from the nearest.
    pub fn preceding<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::successors(self.previous(text), |line| line.previous(text))
    }

    pub fn span(&self) -> Range<usize> {
        self.content..self.end
    }

    pub fn text<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.span()]
    }
}

/// The length of a line's number as `cat -n`, an agent or `grep -n` prints it, with the name of its file.
fn gutter_length(line: &[u8]) -> usize {
    let spaces = run(line, |byte| byte == b' ');
    let digits = spaces + run(&line[spaces..], |byte| byte.is_ascii_digit());
    if digits > spaces {
        let marks = ["→", "\t", ":", "|", " |", " │", "- ", "  ", " +", " -"];
        return match marks.iter().find(|mark| line[digits..].starts_with(mark.as_bytes())) {
            Some(mark) if mark.ends_with([' ', '+', '-']) => digits + 1,
            Some(mark) => digits + mark.len(),
            None if digits == line.len() && digits - spaces < 6 => digits,
            None => 0,
        };
    }
    let path = &line[..run(first(line, 200), |byte| byte.is_ascii_alphanumeric() || b"_-./:".contains(&byte))];
    let numbered = memchr::memchr2_iter(b':', b'-', path).find_map(|at| {
        let end = at + 1 + run(&path[at + 1..], |byte| byte.is_ascii_digit());
        (end > at + 1 && path.get(end) == Some(&path[at]) && path[..at].contains(&b'.')).then_some(end + 1)
    });
    numbered.unwrap_or(0)
}

/// The offset past the spaces at `at`.
pub fn past_spaces(text: &[u8], at: usize) -> usize {
    at + run(first(&text[at..], 80), |byte| byte == b' ' || byte == b'\t')
}

/// Whether the line ends at `at`.
pub fn ends_line(text: &[u8], at: usize) -> bool {
    matches!(text[past_spaces(text, at)..], [] | [b'\n' | b'\r', ..] | [b'\\', b'n' | b'r', ..])
}

/// Whether `byte` is a quote, or the backslash before one.
pub fn is_quoting(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`' | b'\\')
}

/// Whether `word` is in `list`, in any case.
pub fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
}

/// Whether `word` ends in one of `list`, in any case.
pub fn ends_in(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|listed| last(word, listed.len()).eq_ignore_ascii_case(listed.as_bytes()))
}

pub fn contains(text: &[u8], part: &str) -> bool {
    let [head, ..] = *part.as_bytes() else { return true };
    memchr::memchr2_iter(head.to_ascii_lowercase(), head.to_ascii_uppercase(), text)
        .any(|at| first(&text[at..], part.len()).eq_ignore_ascii_case(part.as_bytes()))
}
