//! Where a value ends: at its quote, with its word or line, or after the further lines that it is written on.

use std::ops::Range;

use super::lines::{Line, ends_line, is_quoting, past_spaces};
use super::names::Meaning;
use super::tokens::looks_random;
use super::values::{Context, SAMPLE_BYTES, classify, is_passphrase, scheme_length};
use super::{Secret, first, last, run, run_back};

const MAX_QUOTED_BYTES: usize = 8192;
/// What ends a value without quotes in code or a URL, and in a shell.
pub const CODE_ENDS: &[u8] = b"\"'`\\;,&<>)]}";
pub const SHELL_ENDS: &[u8] = b"\"'`\\;,";

/// The inside of the string that opens at `start`. Its closing quote has as many backslashes as its opening one.
pub fn quoted(text: &[u8], start: usize) -> Option<Range<usize>> {
    let escapes = run(first(&text[start..], 8), |byte| byte == b'\\');
    let quote = *text.get(start + escapes).filter(|byte| b"\"'`".contains(byte))?;
    let from = start + escapes + 1;
    if text[from..].starts_with(&[quote, quote]) {
        let inside = first(&text[from + 2..], SAMPLE_BYTES);
        let inside = &inside[..memchr::memmem::find(inside, &[quote; 3])?];
        let start = from + 2 + run(inside, |byte| byte.is_ascii_whitespace());
        return Some(start..start + inside.trim_ascii().len());
    }
    let rest = first(&text[from..], MAX_QUOTED_BYTES);
    let is_closing = |&at: &usize| rest[at] == b'\n' || run_back(last(&rest[..at], 9), |byte| byte == b'\\') == escapes;
    // YAML and SQL double a quote that is within a string.
    let is_doubled = |at: usize| {
        at > 0 && matches!(rest[at - 1..], [_, b'\'', b'\'', b'a'..=b'z', ..] | [b'\'', b'\'', b'a'..=b'z', ..])
    };
    // A shell closes the string, adds the quote and opens it again.
    let is_spliced = |at: usize| {
        let is_at = |splice: &&[u8]| rest[at..].starts_with(splice) || rest[..=at].ends_with(splice);
        quote == b'\'' && [&br"'\''"[..], br"'\\''"].iter().any(is_at)
    };
    let mut ends = memchr::memchr2_iter(quote, b'\n', rest).take(8);
    let end = ends.find(|at| is_closing(at) && !is_doubled(*at) && !is_spliced(*at))?;
    if rest[end] == quote {
        return Some(from..from + end - escapes);
    }
    // A wrapped string: `unwrap` adds its other lines.
    let line = &rest[..run(first(rest, SAMPLE_BYTES), |byte| byte.is_ascii_graphic() && byte != b'\\')];
    (line.len() + 2 >= end && line.len() >= 12 && looks_random(line)).then_some(from..from + line.len())
}

/// The inside of the string at `start`, if it is a passphrase that goes on over lines.
fn folded(text: &[u8], start: usize) -> Option<Range<usize>> {
    let length = memchr::memchr(text[start], first(&text[start + 1..], 200))?;
    Some(start + 1..start + 1 + length).filter(|inside| is_passphrase(&text[inside.clone()]))
}

pub fn opens_string(text: &[u8], at: usize) -> bool {
    let escapes = run(first(&text[at..], 8), |byte| byte == b'\\');
    matches!(text.get(at + escapes), Some(b'"' | b'\'' | b'`'))
}

/// The secret that is the string or the word at `start`. Without quotes, it ends at one of `ends`.
pub fn word(text: &[u8], start: usize, ends: &[u8], meaning: Meaning, context: Context) -> Option<Secret<'static>> {
    if opens_string(text, start) {
        let context = if context == Context::Loose { context } else { context.max(Context::Quoted) };
        return classify(text, quoted(text, start).or_else(|| folded(text, start))?, meaning, context);
    }
    let start = start + scheme_length(&text[start..], meaning);
    let span = |rest: &[u8]| {
        let value = &rest[..run(rest, |byte| byte.is_ascii_graphic() && !ends.contains(&byte))];
        let stops = if context == Context::Loose { &b";,.:*"[..] } else { b";," };
        start..start + value.len() - run_back(value, |byte| stops.contains(&byte))
    };
    let sample = span(first(&text[start..], SAMPLE_BYTES));
    let secret = classify(text, sample, meaning, context)?;
    Some(Secret { span: span(&text[start..]), ..secret })
}

/// The secret that starts at `start` and has the rest of `line` to itself, so that it may hold spaces and any mark.
pub fn rest_of_line(
    text: &[u8],
    line: &Line,
    start: usize,
    meaning: Meaning,
    context: Context,
) -> Option<Secret<'static>> {
    let rest = text.get(start..line.end).unwrap_or_default();
    if matches!(rest, [b'|' | b'>'] | [b'|' | b'>', b'-' | b'+' | b'1'..=b'9']) {
        return block(text, line, meaning);
    }
    if opens_string(text, start) || rest.len() > SAMPLE_BYTES || scheme_length(rest, meaning) > 0 {
        return word(text, start, SHELL_ENDS, meaning, context);
    }
    // Before a comment, or the end of a JSON string that holds the line.
    let is_end = |at: &usize| matches!(rest[*at..], [b' ' | b'\t', b'#', ..] | [b'"'] | [b'"', b',' | b'}' | b']', ..]);
    let rest = rest[..(0..rest.len()).find(is_end).unwrap_or(rest.len())].trim_ascii_end();
    let head = &rest[..run(rest, |byte| !byte.is_ascii_whitespace())];
    if head.len() < rest.len()
        && is_passphrase(rest)
        && !looks_random(head)
        && (context < Context::Environment || !head.iter().any(u8::is_ascii_digit))
    {
        return classify(text, start..start + rest.len(), meaning, context);
    }
    let value = &head[..head.len() - run_back(head, |byte| b";,\\".contains(&byte))];
    match context {
        _ if meaning != Meaning::Password && value.iter().any(|&byte| is_quoting(byte) || byte == b';') => {
            word(text, start, SHELL_ENDS, meaning, context.min(Context::Bare))
        }
        _ if value.len() == rest.len() => classify(text, start..start + value.len(), meaning, context),
        Context::Environment => classify(text, start..start + value.len(), meaning, context),
        _ => word(
            text,
            start,
            if meaning == Meaning::Password { b"\"'`\\<>)]}" } else { CODE_ENDS },
            meaning,
            Context::Bare,
        ),
    }
}

/// The lines that are indented under `line`.
pub fn indented(text: &[u8], line: &Line) -> Option<Range<usize>> {
    let mut inside =
        line.following(text).take(200).take_while(|next| next.indent > line.indent && next.content < next.end);
    let head = inside.next()?;
    Some(head.content..inside.last().unwrap_or(head).end)
}

/// The secret that is a YAML block scalar. One that holds settings is left for their own names to judge.
fn block(text: &[u8], line: &Line, meaning: Meaning) -> Option<Secret<'static>> {
    let head =
        line.next(text).filter(|head| !head.text(text).ends_with(b"|") && !head.text(text).starts_with(b"---"))?;
    let is_words =
        meaning == Meaning::Password && head.text(text).iter().all(|&byte| byte.is_ascii_lowercase() || byte == b' ');
    let context = if is_words && is_passphrase(&[head.text(text), b" b c"].concat()) {
        Context::Environment
    } else {
        Context::Quoted
    };
    let secret = classify(text, head.span(), meaning, context)?;
    Some(Secret { span: indented(text, line)?, ..secret })
}

/// The secret on the line after `line`, whose name has no value beside it.
pub fn on_next_line(text: &[u8], line: &Line, meaning: Meaning, is_setting: bool) -> Option<Secret<'static>> {
    let next = line.next(text)?;
    // As PHP's `var_dump` prints it.
    if let Some(rest) = next.text(text).strip_prefix(b"string(") {
        let start = next.end - rest.len() + memchr::memchr(b' ', rest)? + 1;
        return classify(text, quoted(text, start)?, meaning, Context::Quoted);
    }
    if next.indent <= line.indent && !next.is_item {
        return None;
    }
    if opens_string(text, next.content) {
        let end = quoted(text, next.content)?.end;
        let is_alone = text.get(end..next.end).is_some_and(|rest| !rest.contains(&b':'));
        return word(text, next.content, b"", meaning, Context::Bare).filter(|_| is_alone && !next.is_item);
    }
    let is_list = next.is_item && line.text(text).ends_with(b":");
    let context = if is_setting && !is_list { Context::Setting } else { Context::Loose };
    classify(text, next.span(), meaning, context)
        .filter(|_| !next.text(text).contains(&b':') && !next.text(text).starts_with(b"-"))
}

/// Extends each secret over the lines that it is wrapped onto.
pub fn unwrap(text: &[u8], found: &mut [Secret]) {
    let mut starts: Vec<_> = found.iter().map(|secret| secret.span.start).collect();
    starts.sort_unstable();
    for secret in found.iter_mut().filter(|secret| secret.kind != "private-key") {
        while let Some(piece) = continuation(text, &secret.span) {
            // The next line has a secret of its own.
            if starts.get(starts.partition_point(|&start| start < secret.span.end)).is_some_and(|&at| at < piece.end) {
                break;
            }
            secret.span.end = piece.end;
        }
    }
}

fn continuation(text: &[u8], span: &Range<usize>) -> Option<Range<usize>> {
    let rest = &text[span.end..];
    let quote = if opens_string(text, span.end) { run(rest, |byte| byte == b'\\') + 1 } else { 0 };
    let joint = quote + run(first(&rest[quote..], 4), |byte| b" +.".contains(&byte));
    let is_escaped = matches!(rest[joint..], [b'\\', b'\n' | b'\r', ..] | [b'\\', b'\\', b'\\', b'n', ..]);
    if !is_escaped && !ends_line(text, span.end + joint) {
        return None;
    }
    let next = Line::from(text, span.end).next(text)?;
    if quote > 0 {
        let piece = quoted(text, past_spaces(text, next.content)).filter(|piece| piece.end < next.end)?;
        let is_alone = text[piece.end..next.end].iter().all(|&byte| is_quoting(byte) || b" +.,;)".contains(&byte));
        let is_joined = joint > quote || next.text(text).len() > 10 && looks_random(&text[piece.clone()]);
        return (is_alone && is_joined && !text[piece.clone()].contains(&b' ')).then_some(piece);
    }
    let line = next.text(text);
    let length = run(line, |byte| byte.is_ascii_alphanumeric() || b"+/_-.".contains(&byte));
    let piece = &line[..length + run(first(&line[length..], 2), |byte| byte == b'=')];
    let is_alone = line[piece.len()..].iter().all(|byte| b"\"'\\,;".contains(byte));
    let is_padded =
        piece.ends_with(b"=") && (piece.len() <= 4 || !super::names::is_upper_case(piece) && !piece.contains(&b'_'));
    let is_tail = span.len() >= 40 && (is_padded || piece.len() < 12 && super::names::is_camel_case(piece));
    let is_more =
        is_escaped || span.len() >= 16 && looks_random(piece) && (!piece.ends_with(b"=") || is_padded) || is_tail;
    (joint == 0 && length > 0 && is_alone && is_more && !next.is_item)
        .then_some(next.content..next.content + piece.len())
}
