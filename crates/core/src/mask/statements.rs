//! Finds passwords by their place in a statement or a command, where no name or flag comes just before them.

use std::ops::Range;

use memchr::memmem;

use super::commands::{argument, words_before};
use super::lines::{Line, contains, ends_in, is_among, is_quoting, past_spaces};
use super::literals::{opens_string, quoted};
use super::names::{Meaning, is_in_name};
use super::values::{Context, SAMPLE_BYTES, classify};
use super::{Secret, first, last, run};

/// Functions whose last argument is a password, after a user.
const LOGINS: &[&str] =
    &[".login", ".getConnection", "NetworkCredential", "PasswordCredentials", "PasswordAuthentication"];

/// The password of the statement that has a keyword at `span`.
pub fn find(text: &[u8], span: Range<usize>) -> Option<Secret<'static>> {
    let rest = first(&text[span.end..], 100);
    let value = match &text[span.clone()] {
        b"IDENTIFIED" | b"identified" => identified_by(text, span)?,
        b"PASSWORD" if rest.starts_with(b" FOR ") => {
            quoted(text, past_spaces(text, span.end + memchr::memchr(b'=', rest)? + 1))?
        }
        b"--password-stdin" | b"--with-token" => echoed(text, span.start)?,
        b"chpasswd" => {
            let login = echoed(text, span.start)?;
            login.start + memchr::memchr(b':', &text[login.clone()])? + 1..login.end
        }
        b"htpasswd" => {
            let arguments = arguments(text, span.end);
            // With `-b`, the password is the last argument.
            let is_batch = arguments.iter().any(|it| text[it.start] == b'-' && text[it.clone()].contains(&b'b'));
            arguments.last().filter(|_| is_batch && arguments.len() >= 3)?.clone()
        }
        b"AUTH" | b"auth" if rest.starts_with(b" ") && is_for_redis(text, span.start) => {
            arguments(text, span.end).pop()?
        }
        b"add_user" | b"change_password" | b"authenticate_user"
            if words_before(text, span.start).any(|it| it == b"rabbitmqctl") =>
        {
            arguments(text, span.end).get(1)?.clone()
        }
        // A Wi-Fi profile of Windows.
        b"keyMaterial" if text[..span.start].ends_with(b"<") && rest.starts_with(b">") => {
            span.end + 1..span.end + memchr::memchr(b'<', rest)?
        }
        // Azure's Key Vault prints a secret's address, and then its value.
        b"secrets" if text[..span.start].ends_with(b".vault.azure.net/") => {
            let record = first(&text[span.end..], 600);
            let label = memmem::find_iter(record, b"\"value")
                .find(|at| record.get(at + 6).is_some_and(|&it| is_quoting(it)))?;
            let sign = span.end + label + memchr::memchr(b':', first(&record[label..], 10))?;
            quoted(text, past_spaces(text, sign + 1))?
        }
        // What `kubectl get secret -o jsonpath={.data.password}` prints.
        [b'.', b'd', b'a', b't', b'a', b'.', ..] if text[..span.start].ends_with(b"{") => {
            let line = Line::around(text, span.start);
            let output = line.next(text).filter(|_| contains(line.text(text), "get secret"))?;
            return classify(text, output.span(), Meaning::Password, Context::Loose);
        }
        word if rest.starts_with(b"(") && ends_in(word, LOGINS) => {
            let value = last_argument(text, span.end + 1)?;
            return classify(text, value, Meaning::Password, Context::Quoted);
        }
        b"ConvertTo-SecureString" => {
            let flag = if rest.starts_with(b" -String ") { 8 } else { 0 };
            quoted(text, past_spaces(text, span.end + flag))?
        }
        b"vault" if rest.starts_with(b" login ") => {
            return classify(text, argument(text, span.end + 7), Meaning::Possible, Context::Setting);
        }
        // As in `auth=("user", "password")` and `BasicAuth("user", "password")`.
        word if word == b"auth" && rest.starts_with(b"=(")
            || ends_in(word, &["BasicAuth"]) && rest.starts_with(b"(") =>
        {
            let call = &rest[..run(rest, |byte| byte != b')')];
            quoted(text, past_spaces(text, span.end + memchr::memchr(b',', call)? + 1))?
        }
        _ => return None,
    };
    classify(text, value, Meaning::Password, Context::Environment)
}

/// Whether the command at `at` follows `redis-cli` or its prompt.
fn is_for_redis(text: &[u8], at: usize) -> bool {
    matches!(text[..at], [.., b'0'..=b'9' | b']', b'>', b' '])
        || text[..at].ends_with(b"redis> ")
        || memmem::find(last(&text[..at], SAMPLE_BYTES), b"redis-cli").is_some()
            && words_before(text, at).any(|it| it == b"redis-cli")
}

/// The last of the two or three arguments from `at`, if it is a string.
fn last_argument(text: &[u8], mut at: usize) -> Option<Range<usize>> {
    for place in 0..3 {
        let string = quoted(text, at);
        let end = match &string {
            Some(inside) => inside.end + inside.start - at,
            None => at + run(first(&text[at..], 80), is_in_name),
        };
        match text.get(end)? {
            b',' => at = past_spaces(text, end + 1),
            b')' if place > 0 => return string,
            _ => break,
        }
    }
    None
}

/// As in `IDENTIFIED WITH plugin BY 'password'`.
fn identified_by(text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    let by = first(&text[keyword.end..], 60).windows(4).position(|word| word.eq_ignore_ascii_case(b" by "))?;
    let start = past_spaces(text, keyword.end + by + 4);
    let is_statement = text[keyword.start] == b'I'
        || opens_string(text, start)
            && words_before(text, keyword.start).any(|it| is_among(it, &["create", "alter", "grant"]));
    (is_statement && !contains(first(&text[start..], 7), "random ")).then(|| argument(text, start))
}

/// What `echo` pipes to the command at `at`.
pub fn echoed(text: &[u8], at: usize) -> Option<Range<usize>> {
    let line = Line::around(text, at);
    let before = &text[line.start..at];
    let start = line.start + memmem::rfind(before, b"echo ").filter(|&echo| before[echo..].contains(&b'|'))? + 5;
    Some(argument(text, start + if text[start..].starts_with(b"-n ") { 3 } else { 0 }))
}

/// The first few arguments after `end`.
fn arguments(text: &[u8], end: usize) -> Vec<Range<usize>> {
    let after = |end: usize| {
        let start = past_spaces(text, end + usize::from(matches!(text[end..], [b'"' | b'\'', b' ', ..])));
        Some(argument(text, start)).filter(|next| start > end && !next.is_empty() && !b"|>&#".contains(&text[start]))
    };
    std::iter::successors(after(end), |argument| after(argument.end)).take(8).collect()
}
