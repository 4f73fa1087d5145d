//! Finds secrets that only a space parts from their names: in commands, directives, SQL and `.netrc`.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;

use super::assignments::Name;
use super::lines::{Line, contains, ends_in, ends_line, is_among, is_quoting, past_spaces};
use super::literals::{self, CODE_ENDS};
use super::names::{Meaning, is_in_name, is_upper_case};
use super::tokens::looks_random;
use super::values::{Context, SAMPLE_BYTES, classify};
use super::{Secret, first, last, run, run_back, statements, urls};

/// What ends an argument without quotes.
const ARGUMENT_ENDS: &[u8] = b"\"'`\\;";

/// What a flag takes.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Password,
    /// A password with no space before it, since the flag alone asks for one.
    Attached,
    /// A user and a password, with this byte between them.
    Login(u8),
    Cookies,
    /// Nothing, but the command then reads a password from its input.
    Input,
}
use Takes::*;

/// Flags whose own names do not say that they take a secret, by how the names of their commands start.
#[rustfmt::skip]
const FLAGS: &[(&str, &[&str], Takes)] = &[
    ("-u", &["curl"], Login(b':')), ("--user", &["curl"], Login(b':')), ("-U", &["curl"], Login(b':')),
    ("--proxy-user", &["curl"], Login(b':')), ("-b", &["curl"], Cookies),
    ("-a", &["http", "xh"], Login(b':')), ("--auth", &["http", "xh"], Login(b':')),
    ("-U", &["smbclient", "rpcclient"], Login(b'%')),
    ("-p", &["mysql", "mariadb", "7z", "unrar"], Attached),
    ("-p", &["sshpass", "login", "mongo", "cqlsh", "cypher-shell", "rabbitmqadmin", "twine", "useradd"], Password),
    ("-a", &["redis-cli", "valkey-cli", "redis-benchmark"], Password),
    ("-P", &["sqlcmd", "bcp", "zip", "unzip", "mosquitto_", "ipmitool", "ssh-keygen"], Password),
    ("-N", &["ssh-keygen"], Password), ("-k", &["openssl"], Password), ("-S", &["sudo"], Input),
    ("-w", &["ldap", "add-generic-password", "add-internet-password"], Password),
];
/// Commands and directives that take a name and then its value.
const SETTERS: &[&str] = &["env", "arg", "setenv", "set", "setx", "config", "define", "fastcgi_param"];

/// Adds the values of flags such as `curl -u`.
pub fn find(text: &[u8], found: &mut Vec<Secret>) {
    static FLAG: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(" -"));
    let mut done = 0;
    for at in FLAG.find_iter(text).map(|at| at + 1) {
        if at >= done && text.get(at + 1).is_some_and(|byte| *byte != b' ') {
            after_flag(text, at, found);
            done = found.last().map_or(0, |secret| if secret.span.start >= at { secret.span.end } else { 0 });
        }
    }
}

/// Adds the value of the flag at `at`, which may be an item of a list, as in `["curl", "-u", "user:password"]`.
pub fn after_flag(text: &[u8], at: usize, found: &mut Vec<Secret>) {
    // As in `curl -su`.
    let bundled = run(first(&text[at + 1..], 5), |byte| b"sSLkfiv".contains(&byte));
    let length = |flag: &str| match text[at + 1 + bundled..] {
        [b'u', b' ', ..] if flag == "-u" => Some(bundled + 2),
        _ => text[at..].starts_with(flag.as_bytes()).then_some(flag.len()),
    };
    let letter = text.get(at + 1);
    for &(flag, commands, takes) in FLAGS.iter().filter(|it| bundled > 0 || it.0.as_bytes().get(1) == letter) {
        let Some(end) = length(flag).map(|length| at + length) else { continue };
        let is_long = flag.len() > 2;
        let quote = run(first(&text[end..], 4), is_quoting);
        let sign = match text[end + quote..] {
            [b',', ..] if quote > 0 => quote + 1,
            _ => usize::from(is_long && text[end..].starts_with(b"=")),
        };
        let start = past_spaces(text, end + sign);
        let is_command = |word: &[u8]| commands.iter().any(|name| word.starts_with(name.as_bytes()));
        if (is_long && start == end) || (takes == Attached && start > end) || !words_before(text, at).any(is_command) {
            continue;
        }
        let span = argument(text, start);
        let value = &text[span.clone()];
        let span = match takes {
            Cookies => {
                urls::in_cookies(text, start, found);
                return;
            }
            Input => match statements::echoed(text, at) {
                Some(span) => span,
                None => continue,
            },
            Login(sign) => match memchr::memchr(sign, value) {
                // A key can stand for the user, with no password.
                Some(at) if at + 2 >= value.len() => {
                    let key = classify(text, span.start..span.start + at, Meaning::Possible, Context::Quoted);
                    return found.extend(key.filter(|_| looks_random(value)));
                }
                Some(at) => span.start + at + 1..span.end,
                None => continue,
            },
            // A container's ports, or another flag.
            _ if value.starts_with(b"-") || value.contains(&b':') && !value.iter().any(u8::is_ascii_alphabetic) => {
                continue;
            }
            _ if value.len() <= 5 && value.iter().all(u8::is_ascii_digit) => continue,
            _ if takes == Attached && matches!(value, b"assword" | b"rotocol") => continue,
            _ => span,
        };
        return found.extend(classify(text, span, Meaning::Password, Context::Environment));
    }
}

/// The argument at `start`, without its quotes.
pub fn argument(text: &[u8], start: usize) -> Range<usize> {
    let is_in_argument = |byte: u8| byte > b' ' && !ARGUMENT_ENDS.contains(&byte);
    literals::quoted(text, start)
        .unwrap_or_else(|| start..start + run(first(&text[start..], SAMPLE_BYTES), is_in_argument))
}

/// The words of the command that goes on at `at`, from the nearest.
pub fn words_before(text: &[u8], at: usize) -> impl Iterator<Item = &[u8]> {
    let near = last(&text[..at], SAMPLE_BYTES);
    let ends_command = |&at: &usize| match &near[..=at] {
        [.., b'\\', b'\n'] | [.., b'\\', b'\r', b'\n'] | [.., b'\\', b'\\', b'\\', b'n'] => false,
        [.., b'\n'] | [.., b'\\', b'n'] | [.., b' ', b'|'] | [.., b'&', b'&'] => true,
        _ => false,
    };
    let start = (0..near.len()).rev().find(ends_command).map_or(0, |at| at + 1);
    near[start..]
        .rsplit(|&byte| byte <= b' ' || is_quoting(byte) || byte == b'(' || byte >= 0x80)
        .filter(|word| !word.is_empty() && !contains(word, "://"))
        // Past a command's folder, a line's number or a diff's mark.
        .map(|word| last(word, run_back(word, |byte| !b"/:+=".contains(&byte))))
}

/// Adds the value that follows `name` with no sign between them.
pub fn after_space(text: &[u8], name: &Name, found: &mut Vec<Secret>) {
    let (word, meaning) = (name.word, name.meaning);
    let end = name.span.end + run(first(&text[name.span.end..], 1), |byte| b"\"'`".contains(&byte));
    let mut start = past_spaces(text, end);
    let is_flag = match run(word, |byte| byte == b'-') {
        1 => text[..name.span.start].ends_with(b" "),
        // Three start a comment in Lua.
        dashes => dashes == 2,
    };
    if is_flag && ends_line(text, start) {
        return found.extend(literals::on_next_line(text, &Line::around(text, name.span.start), meaning, true));
    }
    if start == end || meaning == Meaning::Cookie && is_flag && urls::in_cookies(text, start, found) {
        return;
    }
    if let Some(filler) = ["is ", "--body ", "-b ", "\\\n"].iter().find(|it| text[start..].starts_with(it.as_bytes())) {
        start = past_spaces(text, start + filler.len());
    }
    // Most names are in prose, where a short word follows.
    let is_quoted = literals::opens_string(text, start);
    if !is_quoted && (run(first(&text[start..], 6), |byte| byte > b' ') < 6 || text[start] == b'-') {
        return;
    }
    let value = argument(text, start);
    let is_last = ends_line(text, text.len().min(value.end + value.start - start))
        || matches!(text[value.end..], [b'"' | b'\'' | b'`' | b';', ..] | [b' ', b'&' | b'-' | b'#', ..]);
    let near = last(&text[..name.span.start], 80);
    let mut earlier = near.rsplit(|&byte| !is_in_name(byte)).filter(|word| !word.is_empty() && word[0] != b'-');
    let previous = earlier.next().unwrap_or_default();
    let is_compound = is_upper_case(word) || word.iter().any(|byte| b"_.-".contains(byte));
    let is_set = is_last
        && (is_compound || ends_in(word, &["password"]) && previous != b"set")
        && (is_among(previous, SETTERS)
            || near.ends_with(b"\\nENV ")
            || near.ends_with(b"/:") && contains(near, " set //"));
    let is_directive = is_among(word, &["requirepass", "--requirepass", "masterauth", "rootpw", "bindpw", "auth_pass"]);
    // As in Gradle and Lisp.
    let is_property = is_quoted
        && word.len() > "pass".len()
        && is_last
        && meaning == Meaning::Password
        && text[start] != b'`'
        && (near.ends_with(b":") || Line::around(text, start).content == name.span.start);
    let is_netrc = word == b"password"
        && (is_last || text[value.end..].starts_with(b" login ") || text[value.end..].starts_with(b" machine "))
        && (ends_in(earlier.next().unwrap_or_default(), &["login", "machine"])
            || contains(near, "machine ") && contains(near, "login "));
    let is_sql = is_quoted
        && word.eq_ignore_ascii_case(b"password")
        && text[start] != b'`'
        && (word == b"PASSWORD"
            || is_among(previous, &["with", "encrypted", "login"])
            || contains(near, " user ")
            || contains(near, " role "));
    let secret = if is_sql || is_netrc || is_directive && is_last || is_set && is_upper_case(word) && is_quoted {
        classify(text, value, meaning, Context::Environment)
    } else if is_set || is_property || is_flag && previous != b"the" && end == name.span.end {
        // A help text has two spaces after the name of a flag's value.
        let context = if text[value.end..].starts_with(b"  ") { Context::Loose } else { Context::Setting };
        literals::word(text, start, ARGUMENT_ENDS, meaning, context)
    } else if word.eq_ignore_ascii_case(b"pass") || near.ends_with(b"/") || meaning == Meaning::AnyKey {
        None
    } else {
        literals::word(text, start, if is_last { ARGUMENT_ENDS } else { CODE_ENDS }, meaning, Context::Loose)
    };
    found.extend(secret);
}
