//! Finds secrets in addresses and what goes with them: URLs, `.pgpass` and cookies.

use std::ops::Range;

use super::commands::words_before;
use super::lines::{Line, contains, ends_in, is_among, is_quoting, past_spaces};
use super::names::{self, Meaning, is_in_name};
use super::tokens::looks_random;
use super::values::{Context, SAMPLE_BYTES, classify, is_placeholder};
use super::{Secret, first, last, run, run_back};

/// Parameters that are secrets only in a query.
#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    "sig", "signature", "x-amz-signature", "x-goog-signature", "oauth_signature", "code", "key", "auth", "jwt",
    "session", "appid",
];
const ORACLE_TOOLS: &[&str] = &["sqlplus", "sqlldr", "sqlcl", "expdp", "impdp", "rman"];

pub fn find(text: &[u8], found: &mut Vec<Secret>) {
    let mut from = 0;
    while let Some(at) = next_sign(text, from) {
        from = at + 1;
        match text[at..] {
            [b':', b'/', b'/', ..] => in_authority(text, at + 3, found),
            [b':', b'0'..=b'9' | b'*', ..] => found.extend(in_pgpass(text, at)),
            [b'@', b't', b'c', b'p', b'(', ..] => found.extend(in_data_source(text, at)),
            [b'@', ..] => found.extend(in_oracle_login(text, at)),
            _ => {}
        }
    }
}

/// The next `@`, or `:` before a slash, a star or a digit. Most colons are neither, and stopping at each is slow.
fn next_sign(text: &[u8], mut at: usize) -> Option<usize> {
    const BLOCK: usize = 32;
    // It has no branch, so that the loop over a block is vectorised.
    let is_sign = |byte: u8, next: u8| (byte == b'@') | (byte == b':') & (next.wrapping_sub(b'*') < 16);
    while let Some(block) = text[at..].first_chunk::<{ BLOCK + 1 }>()
        && !(0..BLOCK).fold(false, |any, place| any | is_sign(block[place], block[place + 1]))
    {
        at += BLOCK;
    }
    text[at..].windows(2).position(|pair| is_sign(pair[0], pair[1])).map(|offset| at + offset)
}

fn password(text: &[u8], span: Range<usize>) -> Option<Secret<'static>> {
    (!is_placeholder(&text[span.clone()])).then_some(Secret { span, kind: "password" })
}

fn in_authority(text: &[u8], from: usize, found: &mut Vec<Secret>) {
    let rest = first(&text[from..], SAMPLE_BYTES);
    let rest = &rest[..run(rest, |byte| byte > b' ' && !is_quoting(byte) && byte != b'<' && byte != b'>')];
    let authority = &rest[..run(rest, |byte| byte != b'/' && byte != b',')];
    let colon = memchr::memchr(b':', authority);
    // A password may hold a slash or a comma, which only a port would otherwise come before.
    let is_password = |&colon: &usize| {
        authority.get(colon + 1).is_some_and(u8::is_ascii_alphanumeric)
            && !authority[colon + 1..].iter().all(u8::is_ascii_digit)
            && !authority[..colon].contains(&b'.')
            && authority[0] != b'['
    };
    let end = memchr::memrchr(b'@', authority).or_else(|| colon.filter(is_password).and(memchr::memchr(b'@', rest)));
    let Some(end) = end else { return };
    let colon = colon.filter(|&colon| colon < end);
    let secret = colon.and_then(|colon| password(text, from + colon + 1..from + end));
    let user = from..from + colon.unwrap_or(end);
    found.extend(
        secret.or_else(|| Some(Secret { kind: "token", ..classify(text, user, Meaning::Key, Context::Quoted)? })),
    );
}

/// As in Go's `user:password@tcp(host)/database`.
fn in_data_source(text: &[u8], end: usize) -> Option<Secret<'static>> {
    let login = last(&text[..end], run_back(last(&text[..end], 100), |byte| byte > b' ' && !is_quoting(byte)));
    let colon = memchr::memchr(b':', login).filter(|_| !contains(login, "://"))?;
    password(text, end - login.len() + colon + 1..end)
}

/// As in `sqlplus user/password@database` and `jdbc:oracle:thin:user/password@host`.
fn in_oracle_login(text: &[u8], end: usize) -> Option<Secret<'static>> {
    let before = last(&text[..end], 100);
    let length = run_back(before, |byte| byte > b' ' && byte != b'/' && byte != b'@');
    let before = before[..before.len() - length].strip_suffix(b"/")?;
    let before = &before[..before.len() - run_back(before, is_in_name)];
    let is_login = ends_in(before, &["oracle:thin:", "oracle:oci:"])
        || matches!(before, [.., b' ' | b'=' | b'"' | b'\''])
            && words_before(text, end).take(6).any(|word| is_among(word, ORACLE_TOOLS));
    let value = &text[end - length..end];
    let start = end - length + run(value, is_quoting);
    is_login.then(|| password(text, start..start.max(end - run_back(value, is_quoting))))?
}

/// The token in a link such as `/reset-password/…` or `/password/reset/…`, which has a name at `name`.
pub fn in_reset_link(text: &[u8], name: Range<usize>) -> Option<Secret<'static>> {
    let rest = text[name.end..].strip_prefix(b"/").filter(|_| text[..name.start].ends_with(b"/"))?;
    let start = name.end + 1 + if rest.starts_with(b"reset/") { 6 } else { 0 };
    let route = &text[name.start..start];
    let length = run(first(&text[start..], SAMPLE_BYTES), |byte| is_in_name(byte) && byte != b'.');
    (contains(route, "reset") && contains(route, "password"))
        .then(|| classify(text, start..start + length, Meaning::Key, Context::Loose))?
}

/// As in `host:port:database:user:password`, where `colon` follows the host.
fn in_pgpass(text: &[u8], colon: usize) -> Option<Secret<'static>> {
    let port = run(first(&text[colon + 1..], 6), |byte| byte.is_ascii_digit() || byte == b'*');
    if !(port == 4 || port == 5 || text[colon + 1] == b'*') || text.get(colon + 1 + port) != Some(&b':') {
        return None;
    }
    let is_in_field = |byte| is_in_name(byte) || byte == b'*';
    let mut start = colon + port + 2;
    for _ in ["database", "user"] {
        let field = first(&text[start..], run(first(&text[start..], 64), |byte| is_in_field(byte) || byte == b'@'));
        start += field.len() + 1;
        // `grep` prints a line and a column, and IPv6 has groups of hexadecimal digits.
        if field.iter().all(u8::is_ascii_hexdigit) && field != b"db" || text.get(start - 1) != Some(&b':') {
            return None;
        }
    }
    let host = last(&text[..colon], run_back(last(&text[..colon], 200), is_in_field));
    let end = Line::from(text, start).end;
    let value = &text[start..start + run(&text[start..end], |byte| byte > b' ' && !b"\"'`".contains(&byte))];
    let is_whole =
        !host.is_empty() && !text[..colon - host.len()].ends_with(b"/") && text.get(start + value.len()) != Some(&b' ');
    classify(text, start..start + value.len(), Meaning::Password, Context::Environment).filter(|_| is_whole)
}

/// The value of the parameter at `name`, if that is the signature or the key of a URL.
pub fn in_query(text: &[u8], name: Range<usize>) -> Option<Secret<'static>> {
    let is_parameter =
        text.get(name.end) == Some(&b'=') && ends_in(&text[..name.start], &["?", "&", "&amp;", "\\u0026"]);
    if !is_parameter || !is_among(&text[name.clone()], PARAMETERS) {
        return None;
    }
    let start = name.end + 1;
    let length = run(first(&text[start..], 2000), |byte| byte.is_ascii_alphanumeric() || b"%+/=_-.~".contains(&byte));
    // A session or an application is as often named by a UUID that opens nothing.
    let is_id =
        &text[name.clone()] == b"session" || &text[name] == b"appid" && text[start..start + length].contains(&b'-');
    let meaning = if is_id { Meaning::AnyKey } else { Meaning::Key };
    classify(text, start..start + length, meaning, Context::Quoted)
}

/// The cookie in a line of curl's cookie jar, whose second field ends at `at`.
pub fn in_cookie_jar(text: &[u8], at: usize) -> Option<Secret<'static>> {
    let tab = ["\t", "\\t"].into_iter().find(|tab| text[at..].starts_with(tab.as_bytes()))?;
    let end = Line::from(text, at).end;
    let fields: Vec<_> = str::from_utf8(&text[at..end]).ok()?.split(tab).collect();
    let [_, path, _secure, _expiry, name, value] = fields[..] else { return None };
    cookie(text, name.as_bytes(), end - value.len()..end).filter(|_| path.starts_with('/'))
}

fn cookie(text: &[u8], name: &[u8], span: Range<usize>) -> Option<Secret<'static>> {
    let value = first(&text[span.clone()], SAMPLE_BYTES);
    let is_session = contains(name, "sess") || ends_in(name, &["sid"]) || names::meaning(name).is_some();
    let is_secret = if is_session { value.len() >= 8 } else { value.len() >= 16 && looks_random(value) };
    (is_secret && !is_placeholder(value)).then_some(Secret { span, kind: "cookie" })
}

/// Adds the secrets among the cookies at `start`, and says whether there are cookies.
pub fn in_cookies(text: &[u8], start: usize, found: &mut Vec<Secret>) -> bool {
    let mut at = start + run(first(&text[start..], 4), |byte| is_quoting(byte) || byte == b'[');
    for count in 0..100 {
        let name = first(&text[at..], run(first(&text[at..], 80), is_in_name));
        let sign = at + name.len();
        if !matches!(text[sign..], [b'=', next, ..] if next != b'=') || name.is_empty() {
            return count > 0;
        }
        let from = sign + 1 + usize::from(text[sign + 1] == b'"');
        let length =
            run(first(&text[from..], 4096), |byte| byte.is_ascii_graphic() && !is_quoting(byte) && byte != b';');
        found.extend(cookie(text, name, from..from + length));
        at = (from + length + from - sign - 1).min(text.len());
        if !text[at..].starts_with(b";") {
            break;
        }
        at = past_spaces(text, at + 1);
    }
    true
}
