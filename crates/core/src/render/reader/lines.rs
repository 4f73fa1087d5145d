//! Text as a buffer's lines with their highlights. The editor parses nothing, so no chat's size or Markdown stalls it.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};
use serde::Serialize;

use crate::text;

/// Neovim measures a whole line at each move in it, so a longer one is broken.
const MAX_LINE_BYTES: usize = 4000;
/// What sets a call's output and its diff apart from what was said.
pub const INDENT: &str = "  ";

/// What a stretch of a line is. Lua has a highlight group for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Style {
    Heading,
    Me,
    Strong,
    Code,
    Detail,
    Failed,
    Added,
    Removed,
}

/// A line of the buffer.
#[derive(Debug, Default, PartialEq)]
pub struct Line {
    /// Without control characters, but for tabs.
    pub text: String,
    /// Each highlight's first byte, end byte and style.
    pub marks: Vec<(usize, usize, Style)>,
}

impl Line {
    /// A line of texts that have no control characters.
    pub(crate) fn of<'a>(parts: impl IntoIterator<Item = (&'a str, Style)>) -> Self {
        let mut line = Self::default();
        for (part, style) in parts {
            line.marks.push((line.text.len(), line.text.len() + part.len(), style));
            line.text += part;
        }
        line
    }
}

pub fn markdown(markdown: &str) -> Vec<Line> {
    let text = printable(markdown.trim_start_matches(['\n', '\r']).trim_end());
    let mut spans = Vec::<(Range<usize>, Style)>::new();
    for (event, range) in Parser::new(&text).into_offset_iter() {
        let style = match event {
            Event::Start(Tag::Heading { .. } | Tag::Strong) => Style::Strong,
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) => Style::Code,
            _ => continue,
        };
        if spans.last().is_none_or(|(last, _)| last.end <= range.start) {
            spans.push((range, style));
        }
    }
    let mut spans = &spans[..];
    let line = |Range { start, end }| {
        spans = &spans[spans.partition_point(|(span, _)| span.end <= start)..];
        let own = spans.iter().take_while(|(span, _)| span.start < end);
        let marks = own.map(|(span, style)| (span.start.max(start) - start, span.end.min(end) - start, *style));
        Line { text: text[start..end].into(), marks: marks.collect() }
    };
    ranges(&text).map(line).collect()
}

/// Indented text. `style` is given each of its lines.
pub fn indented(text: &str, style: impl Fn(&str) -> Option<Style>) -> Vec<Line> {
    let text = printable(text.trim_end_matches(['\n', '\r']));
    let mut current = None;
    let line = |range: Range<usize>| {
        if range.start == 0 || text[..range.start].ends_with('\n') {
            current = style(&text[range.clone()]);
        }
        let text = [INDENT, &text[range]].concat();
        Line { marks: Vec::from_iter(current.map(|style| (0, text.len(), style))), text }
    };
    ranges(&text).map(line).collect()
}

pub fn diff(diff: &str) -> Vec<Line> {
    indented(diff, |line| match line.bytes().next() {
        Some(b'+') => Some(Style::Added),
        Some(b'-') => Some(Style::Removed),
        _ => Some(Style::Detail),
    })
}

fn printable(text: &str) -> String {
    text::terminal_safe(&text::uncoloured(text))
}

/// The bytes of each line. One that is too long is broken after a space, if it has one.
fn ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, text.get(next..)?);
        let fitting = &rest[..text::boundary(rest, MAX_LINE_BYTES)];
        let (length, line_end) = match fitting.find('\n') {
            Some(length) => (length, 1),
            None if fitting.len() == rest.len() => (rest.len(), 1),
            None => (fitting.rfind(' ').map_or(fitting.len(), |space| space + 1), 0),
        };
        next += length + line_end;
        Some(start..start + length)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_is_highlighted_line_by_line() {
        let lines = markdown("Use `a` **or `b`**\n\n```\né\n```\n");
        let marked = lines.iter().flat_map(|line| line.marks.iter().map(|&(from, to, it)| (&line.text[from..to], it)));
        let (code, strong) = (Style::Code, Style::Strong);
        assert_eq!(
            Vec::from_iter(marked),
            [("`a`", code), ("**or `b`**", strong), ("```", code), ("é", code), ("```", code)]
        );
    }

    #[test]
    fn a_long_line_is_broken_and_loses_nothing() {
        for text in ["é".repeat(9000), "a word ".repeat(3000) + "end"] {
            let lines = diff(&format!("+{text}\n"));
            assert!(lines.iter().all(|it| it.text.len() < MAX_LINE_BYTES + 9 && it.marks[0].2 == Style::Added));
            assert_eq!(String::from_iter(lines.iter().map(|line| &line.text[INDENT.len()..])), format!("+{text}"));
        }
    }

    #[test]
    fn no_control_character_reaches_the_buffer() {
        let lines = indented("\x1b[31mred\x1b[0m\r\n\0\ta\rb", |_| None);
        assert!(lines.iter().map(|line| &line.text).eq(["  red", "  \u{fffd}\ta\u{fffd}b"]));
    }
}
