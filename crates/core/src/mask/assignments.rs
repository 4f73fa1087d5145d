//! Finds the names of secrets, such as `DB_PASSWORD`, and the values that a sign gives them.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::lines::{Line, contains, ends_in, ends_line, is_among, is_quoting, past_spaces};
use super::literals::{self, CODE_ENDS, SHELL_ENDS};
use super::names::{self, MAX_NAME_BYTES, Meaning, is_in_name, is_upper_case};
use super::tables::Tables;
use super::values::{Context, SAMPLE_BYTES, classify};
use super::{Secret, commands, first, kubernetes, last, pairs, run, run_back, statements, urls};

const MAX_PADDING: usize = 40;

/// Every name that is looked at holds one of these. The search is vectorised only if each case is listed and there
/// are at most 64. It stops wherever it sees the first three bytes of one, so those are the rarest of their words. It
/// also stops at mixtures of those that are 16 places apart, and this order makes such mixtures rare in code.
#[rustfmt::skip]
const STEMS: &[&str] = &[
    "PASS", "TIFIED", "PW=", "on=", "AUTH", "KIE", "KEY", "ecret",
    "\"-p", "d_user ", "SALT", "pw=", "Key", "SE\t/", "reString", "EDS",
    "Pw:", "tial", "PWD", "ig=", "UE\\t/", "TIAL", "ogin(", "ECRET",
    "jwt=", "\"-u", "key", "_PIN", "rer", "_pw", "pwd", "pass",
    "Pw ", "ppid=", "pw\"", "de=", "UE\t/", "oken", "Auth", "_PW",
    "'-u", "tified", "etConnection(", "_PAT", "Pw\"", "salt", "re=", "kie",
    "vault login", "eds", "psk", "pw ", "auth", "OKEN", "PSK", "RER",
    "'-p", "pw:", "Pwd", "__COM", "Pass", "SE\\t/",
];

/// A name in a text.
pub struct Name<'a> {
    pub word: &'a [u8],
    pub span: Range<usize>,
    pub meaning: Meaning,
}

pub fn find(text: &[u8], found: &mut Vec<Secret>) {
    static SEARCH: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::NoncontiguousNFA));
        builder.build(STEMS).expect("a few short words")
    });
    let (mut at, mut tables, mut manifests_end) = (0, Tables::default(), 0);
    while let Some(stem) = SEARCH.find(&text[at..]) {
        let middle = at + stem.start();
        if is_quoting(text[middle]) {
            commands::after_flag(text, middle + 1, found);
            at = middle + 2;
            continue;
        }
        let mut start = middle - run_back(&text[at..middle], is_in_name);
        at = middle + run(&text[middle..], is_in_name);
        // The `n` of an escaped line feed is no part of the name, nor is the `u0026` of an escaped ampersand.
        if text[..start].ends_with(b"\\") && start < middle {
            start += if text[start..middle].starts_with(b"u0026") { 5 } else { 1 };
        }
        let (word, count) = (&text[start..at], found.len());
        // `PASS` is mostly a test's verdict.
        if word.len() > MAX_NAME_BYTES || word == b"PASS" && !text[at..].starts_with(b"=") {
            continue;
        }
        if word == b"Secret" && start >= manifests_end {
            manifests_end = kubernetes::find(text, manifests_end, start, found);
        }
        if let Some(secret) = urls::in_query(text, start..at)
            .or_else(|| urls::in_reset_link(text, start..at))
            .or_else(|| urls::in_cookie_jar(text, at))
            .or_else(|| statements::find(text, start..at))
        {
            found.push(secret);
        } else if let Some(meaning) = names::meaning(word).filter(|_| !word.ends_with(b".")) {
            let name = Name { word, span: start..at, meaning };
            after_name(text, &name, found);
            if found.len() == count {
                pairs::find(text, &name, found);
                tables.find(text, &name, found);
            }
        }
        // A value that is read again from each name in it would take quadratic time.
        at = found[count..].iter().filter(|it| it.span.len() > SAMPLE_BYTES).fold(at, |at, it| at.max(it.span.end));
    }
}

/// The secrets in `value`, given that it is all of the JSON field `name`.
pub fn in_field(name: &str, value: &[u8], found: &mut Vec<Secret>) {
    let Some(meaning) = names::meaning(name.as_bytes()) else { return };
    if meaning == Meaning::Cookie && urls::in_cookies(value, 0, found) {
        return;
    }
    let context = if is_upper_case(name.as_bytes()) { Context::Environment } else { Context::Quoted };
    found.extend(classify(value, 0..value.len(), meaning, context));
}

/// The value at `start`, if it is given to a name such as `DATADOG_API`.
pub fn of_provider(text: &[u8], start: usize) -> Option<Secret<'static>> {
    let is_padding = |byte| byte == b' ' || is_quoting(byte);
    let before = last(&text[..start], MAX_NAME_BYTES);
    let [before @ .., b'=' | b':'] = &before[..before.len() - run_back(before, is_padding)] else { return None };
    let before = &before[..before.len() - run_back(before, |byte| is_padding(byte) || byte == b':')];
    let (before, name) = before.split_at(before.len() - run_back(before, is_in_name));
    let name = name.get(usize::from(before.ends_with(b"\\"))..)?;
    names::names_a_provider(name).then(|| literals::word(text, start, CODE_ENDS, Meaning::Key, Context::Bare))?
}

fn after_name(text: &[u8], name: &Name, found: &mut Vec<Secret>) {
    let is_padding = |byte| is_quoting(byte) || matches!(byte, b' ' | b'\t' | b']' | b'*');
    let end = past_declaration(text, name.span.end).unwrap_or(name.span.end);
    let sign = end + run(first(&text[end..], MAX_PADDING), is_padding);
    let Some(start) = value_start(text, sign) else {
        found.extend(after_remark(text, name).or_else(|| after_escaped_sign(text, name)));
        return commands::after_space(text, name, found);
    };
    if name.meaning == Meaning::Cookie && urls::in_cookies(text, start, found) {
        return;
    }
    found.extend(after_sign(text, name, sign, start));
    found.extend(after_arrow(text, start, name.meaning));
}

/// The offset past the size or the type in `char password[] = "…"` and `var password string = "…"`.
fn past_declaration(text: &[u8], name_end: usize) -> Option<usize> {
    let rest = first(&text[name_end..], MAX_PADDING);
    let length = match rest {
        [b'[', size @ ..] => 1 + run(size, |byte| is_in_name(byte) && !byte.is_ascii_lowercase()),
        [b' ', b'A', b's', b' ', kind @ ..] | [b' ', kind @ ..] => {
            let length = run(kind, |byte| byte.is_ascii_alphanumeric() || b"()".contains(&byte));
            let is_text = || ["str", "char", "text"].iter().any(|it| contains(&kind[..length], it));
            (matches!(kind[length..], [b' ', b'=' | b':', ..]) && is_text())
                .then_some(rest.len() - kind.len() + length)?
        }
        _ => return None,
    };
    let sign = past_spaces(text, name_end + length + usize::from(rest[length..].starts_with(b"]")));
    value_start(text, sign).filter(|&start| literals::opens_string(text, start)).and(Some(sign))
}

/// The new value in Terraform's `"old" -> "new"`.
fn after_arrow(text: &[u8], start: usize, meaning: Meaning) -> Option<Secret<'static>> {
    let old = literals::quoted(text, start)?;
    let end = old.end + old.start - start;
    text.get(end..)?.strip_prefix(b" -> ")?;
    classify(text, literals::quoted(text, end + 4)?, meaning, Context::Quoted)
}

/// As in the prompts `Password for ann: value` and `Secret key [None]: value`.
fn after_remark(text: &[u8], name: &Name) -> Option<Secret<'static>> {
    let rest = first(&text[name.span.end..], 60);
    [" for ", " [", " (", " is ", " was ", " has been "].iter().find(|opening| rest.starts_with(opening.as_bytes()))?;
    let colon = memchr::memchr2(b':', b'\n', rest).filter(|&at| rest[at..].starts_with(b": "))?;
    literals::word(text, name.span.end + colon + 2, SHELL_ENDS, name.meaning, Context::Loose)
}

/// As in a URL within a URL.
fn after_escaped_sign(text: &[u8], name: &Name) -> Option<Secret<'static>> {
    text[name.span.end..].strip_prefix(b"%3D")?;
    literals::word(text, name.span.end + 3, b"\"'`\\%&)", name.meaning, Context::Setting)
}

/// The offset of the value: past a sign such as `=`, `:=` or `=>`, and past a type, as in `password: str = `.
pub fn value_start(text: &[u8], sign: usize) -> Option<usize> {
    let length = match text[sign..] {
        [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        [b':' | b'?', b'=', ..] | [b'=', b'>', ..] => 2,
        // A default, in a shell and in JavaScript.
        [b':', b'-', next, ..] if next != b' ' => 2,
        [b'|', b'|', b' ', b'"' | b'\'', ..] | [b'?', b'?', b' ', b'"' | b'\'', ..] => 2,
        [b':', b'*', b'*', b' ', ..] => 3,
        [b':' | b'=', ..] => 1,
        _ => return None,
    };
    let start = past_spaces(text, sign + length);
    let start = if text[sign] == b':' { past_type(text, start)? } else { start };
    let tag = ["!!binary ", "!!str "].iter().find(|tag| text[start..].starts_with(tag.as_bytes()));
    let start = start + tag.map_or(0, |tag| tag.len());
    // Brackets join the parts of a long string, unless they hold a tuple.
    let is_joined = text[start..].starts_with(b"(")
        && (ends_line(text, start + 1)
            || literals::quoted(text, start + 1)
                .is_some_and(|part| ends_line(text, text.len().min(part.end + part.start - start - 1))));
    let start = start + usize::from(is_joined);
    Some(start + usize::from(matches!(text[start..], [b'b' | b'r' | b'N' | b'@', b'"' | b'\'', ..])))
}

/// The offset past the type at `start` and the `=` after it, if there are such. A number with a type is no secret.
fn past_type(text: &[u8], start: usize) -> Option<usize> {
    let skip = |at: usize, part: &str| at + if text[at..].starts_with(part.as_bytes()) { part.len() } else { 0 };
    let from = skip(start, "&'static ");
    let end = from + run(first(&text[from..], 60), |byte| byte.is_ascii_alphanumeric() || b"&_.:<>[]?".contains(&byte));
    let end = skip(end, " | None");
    match text[end..] {
        [b' ', b'=', b' ', b'0'..=b'9', ..] => None,
        [b' ', b'=', b' ', ..] => Some(past_spaces(text, end + 2)),
        _ => Some(start),
    }
}

/// Whether `line` is indented under a heading such as `[client]`, and so is no code.
fn is_in_section(text: &[u8], line: &Line) -> bool {
    let heading = line.preceding(text).take(12).find(|above| above.indent < line.indent && above.content < above.end);
    heading.is_some_and(|heading| matches!(heading.text(text), [b'[', name @ .., b']'] if !name.contains(&b'(')))
}

fn after_sign(text: &[u8], name: &Name, sign: usize, start: usize) -> Option<Secret<'static>> {
    let (meaning, before) = (name.meaning, &text[..name.span.start]);
    let is_tight = text[sign] == b'=' && name.span.end == sign && start == sign + 1;
    let is_variable = is_tight && is_upper_case(name.word);
    // `PWD` is the shell's folder, except in a connection string.
    if is_among(name.word, &["PWD", "OLDPWD"]) && (is_upper_case(name.word) && !before.ends_with(b";")) {
        return None;
    }
    // `grep` prints the name of this file before its lines.
    if name.word == b"passwd" && before.ends_with(b"/etc/") {
        return None;
    }
    let line = Line::around(text, name.span.start);
    if ends_line(text, start) || text[start..].starts_with(b"Bearer\n") {
        return literals::on_next_line(text, &line, meaning, line.content == name.span.start && text[sign] == b':');
    }
    if literals::opens_string(text, start) {
        // In `"Password: " + input`, the quote ends the string that the name is in.
        let quotes = last(&text[line.start..start], SAMPLE_BYTES).iter().filter(|&&byte| byte == text[start]).count();
        let is_closing = text[start] != b'\\' && quotes % 2 == 1;
        let context = if is_variable { Context::Environment } else { Context::Quoted };
        let secret = literals::word(text, start, b"", meaning, context)?;
        return (!is_closing || text[secret.span.start].is_ascii_alphanumeric()).then_some(secret);
    }
    let opening = text.get(line.content..name.span.start).unwrap_or_default();
    if matches!(opening, b"" | b"export " | b"set " | b"ENV ") {
        // Code also assigns one variable to another, but is mostly indented.
        let is_setting =
            text[sign] == b':' || line.indent <= 1 && !name.word.starts_with(b"self.") || is_in_section(text, &line);
        let context = match is_setting {
            _ if is_variable || is_tight && name.word.starts_with(b"--") => Context::Environment,
            true => Context::Setting,
            false => Context::Bare,
        };
        // A connection string goes on after its password.
        let is_list = is_tight
            && !is_variable
            && text[start..line.end.max(start)]
                .split(|&byte| byte == b';' || byte == b'&')
                .skip(1)
                .any(|part| part.contains(&b'='));
        if !is_list {
            return literals::rest_of_line(text, &line, start, meaning, context);
        }
    }
    let is_option =
        name.word.starts_with(b"-") || matches!(before, [.., b'?' | b'&' | b';' | b'=']) || before.ends_with(b"u0026");
    // As in `openssl -passin pass:word`.
    let is_source = name.word == b"pass"
        && start == sign + 1
        && ends_in(before, &["-pass ", "-passin ", "-passout ", "-password "]);
    let context = match text[sign..] {
        _ if is_variable || is_tight && is_option || is_source => Context::Environment,
        [b':', b'-', ..] => Context::Setting,
        // As in `host=db password=word`, whereas a call's arguments have commas and brackets.
        _ if is_tight && matches!(before, [.., b'"' | b'\'']) => Context::Setting,
        _ if is_tight && before.ends_with(b" ") && !opening.contains(&b'(') && !opening.contains(&b',') => {
            Context::Setting
        }
        _ => Context::Bare,
    };
    literals::word(
        text,
        start,
        if is_variable && !before.ends_with(b"{") { SHELL_ENDS } else { CODE_ENDS },
        meaning,
        context,
    )
}
