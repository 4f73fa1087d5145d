//! Finds the values of a Kubernetes Secret, which are secrets whatever their names.

use std::ops::Range;

use memchr::memmem;

use super::lines::{Line, ends_in, ends_line, is_quoting, past_spaces};
use super::literals::{indented, quoted};
use super::values::{SAMPLE_BYTES, is_placeholder};
use super::{Secret, first, last, run, run_back};

/// How far from its kind a Secret's data is looked for.
const REACH: usize = 32 * 1024;
/// Endings of names whose plain values are common words, which would be masked all over a chat.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "user", "name", "host", "port", "database", "db", "region", "type", "env", "url", "namespace", "bucket", "level",
];

/// Adds the values of the manifest whose kind is the word "Secret" at `at`. It reads nothing before `done`, and
/// returns how far it has read.
pub fn find(text: &[u8], done: usize, at: usize, found: &mut Vec<Secret>) -> usize {
    let before = last(&text[..at], 16);
    if !before[..before.len() - run_back(before, |byte| is_quoting(byte) || b": ".contains(&byte))].ends_with(b"kind") {
        return done;
    }
    let (before, after) = (last(&text[done..at], REACH), first(&text[at..], REACH));
    let start = at - before.len() + memmem::rfind(before, b"apiVersion").unwrap_or(0);
    let after = &after[..memmem::find(after, b"apiVersion").unwrap_or(after.len())];
    let end = at + memmem::find(after, b"kind: ").unwrap_or(after.len());
    let mut read = start;
    for label in memmem::find_iter(&text[start..end], b"ata").map(|offset| start + offset + 3) {
        let is_encoded = !text[..label].ends_with(b"stringData");
        let is_data = text[..label].ends_with(b"data") && !text[..label].ends_with(b"metadata");
        let sign = label + run(first(&text[label..], 4), is_quoting);
        if label >= read && (is_data || !is_encoded) && text[sign..].starts_with(b":") {
            let mut add = |name: &[u8], span: Range<usize>| {
                let value = first(&text[span.clone()], SAMPLE_BYTES);
                if value.len() >= 6 && !is_placeholder(value) && (is_encoded || !ends_in(name, HARMLESS)) {
                    found.push(Secret { span, kind: "secret" });
                }
            };
            read =
                if ends_line(text, sign + 1) { in_yaml(text, sign, &mut add) } else { in_json(text, sign, &mut add) };
        }
    }
    end.max(read)
}

/// Calls `add` for each field under the colon at `sign`, and returns where they end.
fn in_yaml(text: &[u8], sign: usize, add: &mut impl FnMut(&[u8], Range<usize>)) -> usize {
    let (head, mut end) = (Line::around(text, sign), sign);
    let mut next = head.next(text);
    while let Some(line) = next.filter(|line| line.indent > head.indent) {
        let name = &line.text(text)[..run(line.text(text), |byte| byte != b':' && byte != b' ')];
        let start = past_spaces(text, line.end.min(line.content + name.len() + 1));
        let mut value = match text[start..] {
            _ if !text[line.content + name.len()..].starts_with(b":") || start >= line.end => line.end..line.end,
            [b'|' | b'>', ..] => indented(text, &line).unwrap_or(line.end..line.end),
            [b'{' | b'$' | b'<', ..] => start..line.end,
            _ => quoted(text, start).unwrap_or_else(|| {
                start..start + run(&text[start..], |byte| byte > b' ' && byte != b'\\' && byte != b'"')
            }),
        };
        if value.end < line.end
            && value.start == start
            && !text[value.end..line.end].iter().any(|byte| b"#\"\\".contains(byte))
        {
            value.end = line.end;
        }
        end = line.end.max(value.end);
        add(name, value);
        next = Line::from(text, end).next(text);
    }
    end
}

fn in_json(text: &[u8], sign: usize, add: &mut impl FnMut(&[u8], Range<usize>)) -> usize {
    let mut end = past_spaces(text, sign + 1);
    if !text[end..].starts_with(b"{") {
        return end;
    }
    let string = |from: usize| {
        let gap = run(first(&text[from..], 80), |byte| byte != b'"' && byte != b'}');
        let escapes = run_back(&text[from..from + gap], |byte| byte == b'\\');
        quoted(text, from + gap - escapes).map(|span| (span.end + escapes + 1, span))
    };
    while let Some((after_name, name)) = string(end)
        && let Some((after_value, value)) = string(after_name.min(text.len()))
    {
        add(&text[name], value);
        end = after_value.min(text.len());
    }
    end
}
