//! Finds secrets by context: after a name such as `DB_PASSWORD`, in a header, or in a URL.

use std::ops::Range;

use heck::AsSnakeCase;

use super::tokens::looks_random;
use super::{Secret, first, last, run, run_back};

/// Only this much of a value is classified.
const SAMPLE_BYTES: usize = 300;
const MAX_NAME_BYTES: usize = 64;
const MAX_PADDING: usize = 40;

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    Password,
    Secret,
    /// Any `*_KEY`, which is as often the key of a table.
    Key,
    /// A header whose value may start with a scheme such as `Bearer`.
    Authorization,
}

#[rustfmt::skip]
const SUFFIXES: [(&str, Name); 15] = [
    ("password", Name::Password), ("passwd", Name::Password), ("passphrase", Name::Password),
    ("_pass", Name::Password), ("_pwd", Name::Password),
    ("secret", Name::Secret), ("token", Name::Secret), ("credential", Name::Secret), ("credentials", Name::Secret),
    ("key_base", Name::Secret), ("apikey", Name::Secret), ("cookie", Name::Key), ("key", Name::Key),
    ("authorization", Name::Authorization), ("_auth", Name::Authorization),
];
/// Words that make a name a secret's when they come before "key".
#[rustfmt::skip]
const SECRET_KEYS: [&str; 13] = [
    "api", "secret", "access", "private", "signing", "encryption", "master", "license", "auth", "account",
    "subscription", "app", "role",
];
/// A name with one of these words holds no secret, whatever it ends in.
const PUBLIC_WORDS: [&str; 6] = ["public", "pub", "publishable", "page", "continuation", "idempotency"];
#[rustfmt::skip]
const PLACEHOLDER_WORDS: [&str; 15] = [
    "your", "here", "example", "placeholder", "changeme", "redacted", "dummy", "fake", "mock", "test", "sample", "todo",
    "invalid", "replace", "xxx",
];
/// Values that are a type, a keyword or a setting, and no secret.
#[rustfmt::skip]
const NON_VALUES: [&str; 17] = [
    "password", "passwd", "pass", "pwd", "secret", "token", "true", "false", "null", "none", "undefined", "string",
    "required", "optional", "include", "same-origin", "omit",
];
const SCHEMES: [&str; 6] = ["bearer ", "basic ", "token ", "apikey ", "bot ", "key "];

pub fn find(text: &str, found: &mut Vec<Secret>) {
    let (bytes, mut done) = (text.as_bytes(), 0);
    for at in memchr::memchr2_iter(b':', b'=', bytes) {
        let secret = match &bytes[at..] {
            _ if at < done => None,
            [b':', b'/', b'/', ..] => in_url(text, at + 3),
            _ => after_name(text, at),
        };
        if let Some(secret) = secret {
            done = secret.span.end;
            found.push(secret);
        }
    }
}

pub fn in_field(name: &str, value: &str) -> Option<Secret<'static>> {
    let meaning = meaning(name)?;
    classify(value, 0..value.len(), meaning, if is_upper_case(name) { Environment } else { Quoted })
}

fn in_url(text: &str, from: usize) -> Option<Secret<'static>> {
    let rest = first(&text.as_bytes()[from..], SAMPLE_BYTES);
    let authority = &rest[..run(rest, |byte| byte > b' ' && !b"/\"'`<>\\,".contains(&byte))];
    let end = memchr::memrchr(b'@', authority)?;
    let span = from + memchr::memchr(b':', &authority[..end])? + 1..from + end;
    (!is_placeholder(&text[span.clone()])).then_some(Secret { span, kind: "password" })
}

/// How a value is written, from the weakest sign of a secret to the strongest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueContext {
    /// Without quotes, where code has its variables and types.
    Bare,
    Quoted,
    /// As in `NAME=value`, where nothing but a value can stand.
    Environment,
}
use ValueContext::*;

fn after_name(text: &str, sign: usize) -> Option<Secret<'static>> {
    let bytes = text.as_bytes();
    let is_padding = |byte| matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b'`' | b'\\' | b']' | b'*');
    let name_end = sign - run_back(last(&bytes[..sign], MAX_PADDING), is_padding);
    if !may_have_suffix(&bytes[..name_end]) || matches!(bytes[sign..], [b'=', b'=', ..] | [b':', b':', ..]) {
        return None;
    }
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    let name_start = name_end - run_back(last(&bytes[..name_end], MAX_NAME_BYTES), is_in_name);
    // The `n` of an escaped line feed is no part of the name.
    let name = &text[name_start + usize::from(bytes[..name_start].ends_with(b"\\"))..name_end];
    let meaning = meaning(name)?;

    let start = value_start(bytes, sign);
    let is_tight = bytes[sign] == b'=' && name_end == sign && start == sign + 1;
    let escapes = run(first(&bytes[start..], 8), |byte| byte == b'\\');
    let Some(&quote) = bytes.get(start + escapes).filter(|byte| b"\"'`".contains(byte)) else {
        let is_setting =
            is_upper_case(name) || name.starts_with("--") || matches!(bytes[..name_start], [.., b'?' | b'&' | b';']);
        let start = start + scheme_length(&bytes[start..], meaning);
        let context = if is_tight && is_setting { Environment } else { Bare };
        let ends = if is_tight && is_upper_case(name) { &b"\"'`\\;,"[..] } else { b"\"'`\\;,&<>)]}" };
        // `;`, `,` and `&` usually end a value, but a password that starts its line may hold them.
        let is_alone = meaning == Name::Password && starts_line(&bytes[..name_start]);
        let is_in_value =
            |byte: u8| byte.is_ascii_graphic() && (!ends.contains(&byte) || is_alone && b";,&".contains(&byte));
        let span = |rest: &[u8]| {
            let value = &rest[..run(rest, is_in_value)];
            start..start + value.len() - run_back(value, |byte| byte == b';' || byte == b',')
        };
        return classify(text, span(first(&bytes[start..], SAMPLE_BYTES)), meaning, context)
            .map(|secret| Secret { span: span(&bytes[start..]), ..secret });
    };
    // In `"Password: " + input`, the quote ends the string that the name is in.
    let line = last(&bytes[..name_start], SAMPLE_BYTES).rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_closing =
        escapes == 0 && line.iter().chain(&bytes[name_end..start]).filter(|&&byte| byte == quote).count() % 2 == 1;
    let from = start + escapes + 1;
    let end = from + quoted_length(&bytes[from..], quote, escapes)?;
    let context = if is_upper_case(name) && is_tight { Environment } else { Quoted };
    classify(text, from..end, meaning, context).filter(|_| !is_closing || bytes[from].is_ascii_alphanumeric())
}

/// Whether the name after `before` is the first setting on its line.
fn starts_line(before: &[u8]) -> bool {
    let line = last(before, MAX_PADDING).rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    matches!(line.trim_ascii(), b"" | b"-" | b"export")
}

/// A fast filter that rejects nearly every `:` and `=`: whether `name` ends like one of [`SUFFIXES`].
fn may_have_suffix(name: &[u8]) -> bool {
    let [.., a, b] = name else { return false };
    matches!(
        &[a | 0x20, b | 0x20],
        b"rd" | b"wd" | b"se" | b"ss" | b"et" | b"en" | b"al" | b"ls" | b"ey" | b"ie" | b"on" | b"th"
    ) && SUFFIXES.iter().any(|(suffix, _)| {
        last(name, 4).eq_ignore_ascii_case(last(suffix.as_bytes(), 4)) || (*suffix == "key" && b | 0x20 == b'y')
    })
}

fn meaning(name: &str) -> Option<Name> {
    if !may_have_suffix(name.as_bytes()) {
        return None;
    }
    let snake = format!("_{}", AsSnakeCase(name));
    let (_, meaning) = SUFFIXES.iter().find(|(suffix, _)| snake.ends_with(suffix))?;
    match meaning {
        // `PWD` is the shell's folder, and `PASS` a test's verdict.
        _ if matches!(name, "PWD" | "PASS") || snake.split('_').any(|word| PUBLIC_WORDS.contains(&word)) => None,
        // "auth" alone is as often a topic or a branch.
        _ if snake == "_auth" && name != "_auth" => Some(Name::Key),
        Name::Key if snake.rsplit('_').nth(1).is_some_and(|word| SECRET_KEYS.contains(&word)) => Some(Name::Secret),
        Name::Key if !(snake.ends_with("cookie") || is_upper_case(name) && snake.ends_with("_key")) => None,
        meaning => Some(*meaning),
    }
}

fn is_upper_case(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// The offset of the value: past `=`, `:=` or `=>`, and past a type, as in `password: str = `.
fn value_start(bytes: &[u8], sign: usize) -> usize {
    let past_spaces = |at: usize| at + run(first(&bytes[at..], MAX_PADDING), |byte| byte == b' ' || byte == b'\t');
    let is_long_sign = matches!(bytes[sign..], [b':', b'=', ..] | [b'=', b'>', ..]);
    let bold = if bytes[sign + 1..].starts_with(b"** ") { 2 } else { 0 };
    let start = past_spaces(sign + 1 + usize::from(is_long_sign) + bold);
    let type_end = start + run(first(&bytes[start..], 12), |byte| byte.is_ascii_alphabetic() || byte == b'&');
    if bytes[sign] == b':' && bytes[type_end..].starts_with(b" = ") { past_spaces(type_end + 2) } else { start }
}

/// The length up to the closing quote, which has as many backslashes as the opening one.
fn quoted_length(bytes: &[u8], quote: u8, escapes: usize) -> Option<usize> {
    let stops = memchr::memchr2_iter(quote, b'\n', first(bytes, 8192));
    let is_closing =
        |&at: &usize| bytes[at] == b'\n' || run_back(last(&bytes[..at], 9), |byte| byte == b'\\') == escapes;
    stops.take(8).find(is_closing).filter(|&at| bytes[at] == quote).map(|at| at - escapes)
}

fn scheme_length(value: &[u8], meaning: Name) -> usize {
    let scheme = SCHEMES.iter().find(|scheme| first(value, scheme.len()).eq_ignore_ascii_case(scheme.as_bytes()));
    scheme.filter(|_| meaning != Name::Password).map_or(0, |scheme| scheme.len())
}

/// The length of the credential that a header's value starts with.
pub fn credential_length(bytes: &[u8]) -> usize {
    let length = run(bytes, |byte| byte.is_ascii_alphanumeric() || b"-._~+/=|".contains(&byte));
    length - run_back(&bytes[..length], |byte| byte == b'.')
}

fn classify(text: &str, span: Range<usize>, meaning: Name, context: ValueContext) -> Option<Secret<'static>> {
    let span = span.start + scheme_length(text[span.clone()].as_bytes(), meaning)..span.end;
    let value = &text[span.start..crate::text::boundary(text, span.end.min(span.start + SAMPLE_BYTES))];
    let has_digit = value.bytes().any(|byte| byte.is_ascii_digit());
    let looks_random = looks_random(value.as_bytes());
    let is_secret = match (meaning, context) {
        _ if value.len() < 6 || is_placeholder(value) || is_path(value) => false,
        (Name::Key, _) => looks_random && value.len() >= 16 && !is_code(value),
        (Name::Password, Environment) if value.contains(' ') => true,
        _ if value.contains(char::is_whitespace) || (value.ends_with("()") && is_code(value)) => false,
        (_, Environment) => {
            !(is_code(value) && !has_digit && (value.ends_with(['(', ')', '[']) || names_a_secret(value)))
        }
        (_, Bare) if is_code(value) || is_type(value) => false,
        _ if looks_random => true,
        (Name::Password, Quoted) => has_digit || !names_a_secret(value),
        (_, Quoted) if value.len() >= 16 && !names_a_secret(value) && !is_code(value) => true,
        (Name::Password, _) => has_digit && !names_a_secret(value),
        _ => has_digit && value.len() >= 12 && !names_a_secret(value),
    };
    let kind = match meaning {
        Name::Password => "password",
        Name::Authorization => "authorization",
        Name::Secret | Name::Key => "secret",
    };
    is_secret.then_some(Secret { span, kind })
}

/// Whether `value` stands for one that is kept elsewhere, left out, or to be filled in.
fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && (is_upper_case(name) || name.len() == name.to_lowercase().len() && !name.contains(char::is_numeric))
    });
    is_variable
        || (value.starts_with(['<', '{', '[', '(', '%'])
            && (value.ends_with(['>', '}', ']', ')', '%']) || !looks_random(value.as_bytes())))
        || !value.contains(char::is_alphanumeric)
        || ["${", "$(", "{{", "#{", "...", "…", "***", "xxxx"].iter().any(|mark| lower.contains(mark))
        || lower.trim_matches('x').is_empty()
        || NON_VALUES.contains(&lower.as_str())
        || (lower.split(|c: char| !c.is_alphanumeric()).any(|word| PLACEHOLDER_WORDS.contains(&word))
            && !looks_random(value.as_bytes()))
}

fn is_path(value: &str) -> bool {
    let starts = ["./", "../", "~/", "cmd:", "env:", "file:", "op://", "http://", "https://"];
    starts.iter().any(|start| value.starts_with(start))
        || value.contains("/.env")
        || (value.starts_with('/') && !looks_random(value.as_bytes()))
}

/// Whether `value` is an expression, such as `config.key`, `read(file)` or `keys[0]`.
fn is_code(value: &str) -> bool {
    let value = value.trim_start_matches(['&', '*', '!', '@']);
    let (name, rest) = value.split_at(run(value.as_bytes(), |byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    let goes_on = rest.starts_with(['(', '[', '{'])
        || [".", "?.", "!.", "::", "->"].iter().any(|sign| rest.len() > sign.len() && rest.starts_with(sign));
    goes_on
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && (!looks_random(name.as_bytes()) || rest.starts_with('(') || rest.ends_with('('))
        && !rest.split('.').any(|part| {
            part.len() >= 20 && part.bytes().all(|byte| byte.is_ascii_alphanumeric()) && looks_random(part.as_bytes())
        })
}

fn is_type(value: &str) -> bool {
    value.contains("Array") || value.starts_with("bytes")
}

/// Whether `value` is itself a name for a secret, such as `newPassword` or `access_token`.
fn names_a_secret(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
        && ["key", "token", "secret", "password"].iter().any(|word| lower.contains(word))
}
