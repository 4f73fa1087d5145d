//! Finds the names of secrets, such as `DB_PASSWORD`, and the values that a sign gives them.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::lines::{Line, ends_in, ends_line, is_among, is_quoting, past_spaces};
use super::literals::{self, CODE_ENDS, SHELL_ENDS};
use super::names::{self, MAX_NAME_BYTES, Meaning, is_in_name, is_upper_case};
use super::tables::Tables;
use super::values::{Context, SAMPLE_BYTES, classify};
use super::{Secret, commands, first, kubernetes, last, pairs, run, run_back, statements, urls};

const MAX_PADDING: usize = 40;

/// Every name that is looked at holds one of these. The search is vectorised only if each case is listed, and stops
/// wherever it sees the first three bytes of one, so those are the rarest of their words.
#[rustfmt::skip]
const STEMS: &[&str] = &[
    "pass", "Pass", "PASS", "ecret", "ECRET", "oken", "OKEN", "key", "Key", "KEY", "auth", "Auth", "AUTH", "tial", "TIAL",
    "eds", "EDS", "kie", "KIE", "rer", "RER", "pwd", "Pwd", "PWD", "_pw", "_PW", "pw ", "pw=", "pw:", "pw\"", "Pw ", "Pw:",
    "Pw\"", "PW=", "psk", "PSK", "salt", "SALT", "_PAT", "ig=", "re=", "de=", "jwt=", "on=", "__COM", "tified", "TIFIED", "ureString",
    "UE\t/", "SE\t/", "UE\\t/", "SE\\t/", "ult login",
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
    let sign = name.span.end + run(first(&text[name.span.end..], MAX_PADDING), is_padding);
    let Some(start) = value_start(text, sign) else {
        found.extend(after_remark(text, name).or_else(|| after_escaped_sign(text, name)));
        return commands::after_space(text, name, found);
    };
    if name.meaning == Meaning::Cookie && urls::in_cookies(text, start, found) {
        return;
    }
    found.extend(after_sign(text, name, sign, start));
}

/// As in the prompts `Password for ann: value` and `Secret key [None]: value`.
fn after_remark(text: &[u8], name: &Name) -> Option<Secret<'static>> {
    let rest = first(&text[name.span.end..], MAX_PADDING);
    [" for ", " [", " ("].iter().find(|opening| rest.starts_with(opening.as_bytes()))?;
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
    let type_end = start + run(first(&text[start..], 12), |byte| byte.is_ascii_alphabetic() || byte == b'&');
    let start = if text[sign] == b':' && text[type_end..].starts_with(b" = ") {
        past_spaces(text, type_end + 2)
    } else {
        start
    };
    let start = start + if text[start..].starts_with(b"!!binary ") { 9 } else { 0 };
    Some(start + usize::from(matches!(text[start..], [b'b' | b'r' | b'N' | b'@', b'"' | b'\'', ..])))
}

fn after_sign(text: &[u8], name: &Name, sign: usize, start: usize) -> Option<Secret<'static>> {
    let (meaning, before) = (name.meaning, &text[..name.span.start]);
    let is_tight = text[sign] == b'=' && name.span.end == sign && start == sign + 1;
    let is_variable = is_tight && is_upper_case(name.word);
    // `PWD` is the shell's folder, except in a connection string.
    if is_among(name.word, &["PWD", "OLDPWD"]) && (is_upper_case(name.word) && !before.ends_with(b";")) {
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
        let is_setting = text[sign] == b':' || line.indent <= 1 && !name.word.starts_with(b"self.");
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
