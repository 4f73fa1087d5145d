//! Whether the value of a secret's name is a secret, or else code, prose or a placeholder.

use std::ops::Range;

use super::lines::{contains, is_among};
use super::names::{Meaning, is_camel_case, is_upper_case, words};
use super::tokens::looks_random;
use super::{Secret, first, run};

/// Only this much of a value is classified.
pub const SAMPLE_BYTES: usize = 300;

/// Where a value stands, from the weakest sign of a secret to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    /// Merely near the name, as in a sentence.
    Loose,
    /// Without quotes, where code has its variables and types.
    Bare,
    /// Without quotes and alone, as in YAML, a table or a command's argument.
    Setting,
    Quoted,
    /// As in `NAME=value`, where nothing but a value can stand.
    Environment,
}
use Context::*;

#[rustfmt::skip]
const PLACEHOLDER_WORDS: &[&str] = &[
    "your", "here", "example", "placeholder", "changeme", "redacted", "dummy", "fake", "mock", "test", "sample", "todo",
    "invalid", "replace", "xxx",
];
/// Types, keywords and settings.
#[rustfmt::skip]
const NON_VALUES: &[&str] = &[
    "password", "passwd", "pass", "pwd", "secret", "token", "true", "false", "null", "none", "undefined", "string",
    "required", "optional", "include", "same-origin", "omit", "boolean", "number", "integer", "object", "unknown",
    "varchar", "hidden", "masked", "sensitive", "enabled", "disabled", "default", "missing", "provided", "prompt",
    "user", "x-oauth-basic", "hashed", "encrypted", "plaintext", "bcrypt", "scrypt", "argon2", "argon2id", "pbkdf2",
    "scram-sha-256", "aws4-hmac-sha256", "nullable", "confirmed", "changed", "updated", "unchanged", "incorrect",
    "expired", "-----begin",
];
/// "Password" in other languages, as a form's label has it.
#[rustfmt::skip]
const TRANSLATIONS: &[&str] = &[
    "passwort", "kennwort", "contraseña", "contrasenya", "passe", "senha", "wachtwoord", "hasło", "lösenord",
    "salasana", "adgangskode", "passord", "heslo", "geslo", "lozinka", "jelszó", "parola", "parolă", "şifre", "sandi",
    "khẩu", "пароль", "парола", "κωδικός", "סיסמה", "المرور",
];
/// The same, in scripts that do not part their words as those do.
const UNSPACED_TRANSLATIONS: &[&str] = &["密码", "密碼", "パスワード", "비밀번호", "รหัสผ่าน", "पासवर्ड"];
/// The numbers in the names of types and algorithms.
#[rustfmt::skip]
const SIZES: &[&str] = &[
    "8", "16", "32", "64", "128", "192", "224", "256", "384", "448", "509", "512", "521", "1024", "1305", "2048",
    "4096", "25519",
];
/// Words of a description, a message or a command, which a passphrase seldom has.
#[rustfmt::skip]
const PROSE: &[&str] = &[
    "to", "for", "be", "if", "or", "from", "with", "not", "no", "must", "see", "same", "below", "above", "empty",
    "only", "should", "can", "will", "when", "as", "by", "at", "via", "this", "that", "it", "use", "used", "set",
    "enter", "user", "required", "optional", "string", "str", "characters", "failed", "await", "new", "return",
    "option", "options", "flag", "flags", "argument", "parameter", "instead", "because", "before", "without", "value",
    "values", "field", "hashed", "encrypted", "generated", "stored", "changed", "updated", "unchanged", "incorrect",
    "expired", "authentication", "description", "psql", "npm", "npx", "node", "docker", "make", "python", "go", "cargo",
    "run", "files", "compat", "systemd",
];
/// Words that only a long passphrase has.
const PARTICLES: &[&str] = &["the", "a", "an", "of", "is", "are", "was", "in", "and", "on"];
#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "key", "apikey", "token", "secret", "password", "passwd", "pass", "pwd", "passphrase", "credential", "cert", "tls",
    "auth", "authorization",
];
const SCHEMES: [&str; 7] = ["bearer ", "basic ", "token ", "apikey ", "api-key ", "bot ", "key "];

/// The length of a scheme such as `Bearer ` at the start of `value`.
pub fn scheme_length(value: &[u8], meaning: Meaning) -> usize {
    let scheme = SCHEMES.iter().find(|scheme| first(value, scheme.len()).eq_ignore_ascii_case(scheme.as_bytes()));
    scheme.filter(|_| meaning != Meaning::Password).map_or(0, |scheme| scheme.len())
}

/// The value at `span`, if it is a secret.
pub fn classify(text: &[u8], span: Range<usize>, meaning: Meaning, context: Context) -> Option<Secret<'static>> {
    let span = span.start + scheme_length(text.get(span.clone())?, meaning)..span.end;
    let kind = match meaning {
        Meaning::Password => "password",
        Meaning::Authorization => "authorization",
        _ => "secret",
    };
    let value = first(&text[span.clone()], SAMPLE_BYTES);
    let shortest = if meaning == Meaning::Password && context == Environment { 5 } else { 6 };
    let is_salt = context >= Quoted && meaning != Meaning::AnyKey && is_salt(value);
    let is_other =
        || is_placeholder(value) || is_path(value) || is_notation(value, meaning) || is_label(value, context);
    (is_salt || value.len() >= shortest && is_secret(value, meaning, context) && !is_other())
        .then_some(Secret { span, kind })
}

fn is_secret(value: &[u8], meaning: Meaning, context: Context) -> bool {
    let is_password = meaning == Meaning::Password;
    // Most words near a name are prose, and need none of the tests below.
    if context == Loose && !value.iter().any(u8::is_ascii_digit) {
        return matches!(meaning, Meaning::Key | Meaning::Cookie | Meaning::Possible)
            && is_generated(value)
            && !is_identifier(value);
    }
    if !is_password && context <= Setting && is_identifier(value)
        || context <= if is_password { Bare } else { Setting } && is_symbol(value, is_password)
    {
        return false;
    }
    if value.iter().any(u8::is_ascii_whitespace) {
        return match (meaning, context) {
            (Meaning::Password, Environment) => true,
            (Meaning::Password, Setting | Quoted) | (Meaning::Secret, Environment) => is_passphrase(value),
            (Meaning::Secret, Setting | Quoted) => is_passphrase(value) && is_plain(value) && words(value).count() > 3,
            _ => false,
        };
    }
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let has_letter = value.iter().any(u8::is_ascii_alphabetic);
    let has_mark = value.iter().any(|byte| b"!@#$%^&*".contains(byte));
    let is_random = looks_random(value);
    match (meaning, context) {
        (Meaning::AnyKey, _) => {
            let is_token = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(byte));
            is_token && is_random && value.len() >= 20 && is_camel_case(value) && has_digit
        }
        (Meaning::Key | Meaning::Cookie, _) | (Meaning::Possible, Loose) => is_generated(value),
        (Meaning::Possible, _) => {
            // A route, a file or a setting joins its small letters with marks.
            let is_name = is_plain(value) && !has_mark && !value.iter().all(u8::is_ascii_alphanumeric);
            let is_chosen =
                !is_name && !is_code(value) && (is_random || !value.contains(&b'/') && !names_a_secret(value));
            // Random letters change their case more often than words do.
            let is_jumbled = context >= Setting && !names_a_secret(value) && words(value).count() * 4 > value.len();
            is_generated(value) || value.len() >= 8 && has_letter && (has_digit || is_jumbled) && is_chosen
        }
        _ if value.ends_with(b"()") && is_code(value) => false,
        (_, Environment) => {
            let is_call = matches!(value, [.., b'(' | b')' | b'[' | b']']);
            !(is_code(value) && !has_digit && (is_call || names_a_secret(value)))
                && (meaning != Meaning::Token || has_letter || value.len() >= 12)
        }
        (_, Loose | Bare | Setting) if is_code(value) || is_type(value) => false,
        (Meaning::Password, Loose) => {
            let is_name = value.iter().any(|byte| b"/=`|".contains(byte)) || names_a_secret(value);
            value.len() >= 8
                && has_letter
                && has_digit
                && (is_random || !is_name && (has_mark || value.iter().all(u8::is_ascii_alphanumeric)))
        }
        (_, Loose) => is_random && value.len() >= 16 && has_digit && !is_phrase(value),
        _ if is_random && (has_digit || value.len() >= 12) => true,
        _ if names_a_secret(value) => false,
        (Meaning::Password, Quoted) => true,
        (_, Quoted) if value.len() >= 16 && !is_code(value) => true,
        (Meaning::Password, Setting) => has_digit || has_mark || is_word(value),
        (Meaning::Password, _) => has_digit || has_mark && value[0].is_ascii_alphabetic() && !value.ends_with(b"!"),
        (Meaning::Secret, Setting | Quoted)
            if value.len() >= 10 && is_word(value) && is_plain(value) && !value.contains(&b'_') =>
        {
            true
        }
        (Meaning::Secret, Setting | Quoted) => has_digit && value.len() >= if has_letter { 8 } else { 12 },
        _ => has_digit && value.len() >= 12,
    }
}

fn is_generated(value: &[u8]) -> bool {
    value.len() >= 16
        && looks_random(value)
        && !value.iter().any(|&byte| byte.is_ascii_whitespace())
        && !contains(value, "\":")
        && !is_code(value)
        && !is_phrase(value)
}

/// Whether `value` is a colour, a version, an object identifier, a date, an array of bytes or a validator's rules.
fn is_notation(value: &[u8], meaning: Meaning) -> bool {
    let is_password = meaning == Meaning::Password;
    let is_colour = value[0] == b'#' && matches!(value.len(), 7 | 9) && value[1..].iter().all(u8::is_ascii_hexdigit);
    let version = &value[run(value, |byte| b"^~>=v".contains(&byte))..];
    let (numbers, rest) = version.split_at(run(version, |byte| byte.is_ascii_digit() || byte == b'.'));
    // A password may be a birthday with dots.
    let is_version = numbers.split(|&byte| byte == b'.').filter(|number| !number.is_empty()).count() >= 3
        && (!is_password || numbers[1] == b'.')
        && (rest.is_empty() || ["(", "-alpha", "-beta", "-rc"].iter().any(|it| rest.starts_with(it.as_bytes())));
    let is_date = matches!(value, [b'2', b'0', _, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', b'0'..=b'9']);
    let is_rule = |rule: &[u8]| {
        is_among(rule, &["required", "nullable", "sometimes", "confirmed", "string", "omitempty"])
            || matches!(rule, [b'm', b'i', b'n', b':' | b'=', b'0'..=b'9', ..])
    };
    is_colour && !is_password
        || is_version
        || is_date
        || value.starts_with(b"[0x")
        || value.split(|&byte| byte == b'|' || byte == b',').any(is_rule)
}

/// Whether `value` is what a form or a prompt shows, such as `Password:` or `Mot de passe`.
fn is_label(value: &[u8], context: Context) -> bool {
    if context == Environment || value.iter().any(u8::is_ascii_digit) {
        return false;
    }
    let label = String::from_utf8_lossy(value).to_lowercase();
    label.trim_end().strip_suffix([':', '?']).is_some_and(|it| is_among(it.as_bytes(), SECRET_WORDS))
        || label.split(|char: char| !char.is_alphabetic()).any(|word| TRANSLATIONS.contains(&word))
        || UNSPACED_TRANSLATIONS.iter().any(|word| label.contains(word))
}

/// Whether `value` is a name in code that has a number in it, such as `Ed25519PrivateKey` or `web3authJwt`.
fn is_symbol(value: &[u8], is_password: bool) -> bool {
    let Some(ending) = words(value).next() else { return false };
    let is_number = |word: &&[u8]| word[0].is_ascii_digit();
    if !value.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') || value[0].is_ascii_digit() {
        return false;
    }
    let is_spoken = |word: &&[u8]| word.len() >= 3 && word.iter().any(|byte| b"aeiouy".contains(&(byte | 0x20)));
    let (numbers, letters) = (words(value).filter(is_number), words(value).filter(|word| !is_number(word)));
    // A person ends a password with a number.
    let is_sized = numbers.clone().any(|number| is_among(number, SIZES))
        && !is_number(&ending)
        && (is_camel_case(value) || value[0].is_ascii_uppercase() || value.contains(&b'_'));
    let is_named = !is_password && (is_among(ending, &["key", "token", "jwt"]) || value[0] == b'_');
    let spoken: usize = letters.clone().filter(is_spoken).map(<[u8]>::len).sum();
    (is_sized || is_named)
        && (1..=2).contains(&numbers.count())
        && letters.clone().filter(|word| !is_spoken(word)).count() <= 2
        && letters.clone().all(|word| word.len() <= 12)
        && spoken * 3 >= letters.map(<[u8]>::len).sum::<usize>() * 2
        && (is_named
            || value.contains(&b'_')
            || words(value).any(|word| word.len() >= 4 && word[1].is_ascii_lowercase()))
}

/// Whether `value` is drawn from all of ASCII, as the salts of WordPress and Django are, and so may look like anything.
fn is_salt(value: &[u8]) -> bool {
    if value.len() < 32 {
        return false;
    }
    let marks = value.iter().filter(|byte| byte.is_ascii_punctuation()).fold(0u128, |marks, byte| marks | 1 << byte);
    let has_word = words(value).any(|word| word.len() >= 8 && word[1].is_ascii_lowercase());
    value.starts_with(b"django-insecure-") && value.len() >= 40
        || value.len() <= 128
            && marks.count_ones() >= 9
            && !has_word
            && !contains(value, "(?:")
            && value.iter().any(u8::is_ascii_digit)
}

fn is_plain(value: &[u8]) -> bool {
    !value.iter().any(u8::is_ascii_uppercase)
}

/// Whether `value` is a word or several joined, and not written as a variable or a type is.
fn is_word(value: &[u8]) -> bool {
    let is_variable = is_upper_case(value) || words(value).count() == 2 && is_camel_case(value);
    value.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'-' || byte == b'_' || byte >= 0x80)
        && value[0].is_ascii_alphabetic()
        && !is_variable
        && !is_among(value, PROSE)
}

/// Whether `value` is mostly words, as a name with a date or a hash in it is.
fn is_phrase(value: &[u8]) -> bool {
    let parts = value.split(|byte| !byte.is_ascii_alphanumeric());
    parts.filter(|part| part.len() >= 4 && part.iter().all(u8::is_ascii_lowercase)).count() >= 2
        && !value.split(|byte| !byte.is_ascii_alphanumeric()).any(|part| part.len() >= 16)
}

pub fn is_passphrase(value: &[u8]) -> bool {
    let words = || value.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let is_word = |word: &[u8]| {
        word[0].is_ascii_alphanumeric()
            && word.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"-!&#@'".contains(&byte) || byte >= 0x80)
            && !is_among(word, PROSE)
            && !is_among(word, SECRET_WORDS)
    };
    let fewest = match is_plain(value) {
        true if words().any(|word| is_among(word, PARTICLES)) => 5,
        false if words().any(|word| is_among(word, PARTICLES)) => return false,
        true if words().all(|word| word.len() >= 5) => 2,
        _ => 3 - usize::from(value.iter().any(u8::is_ascii_digit)),
    };
    words().all(is_word) && words().count() >= fewest
}

/// Whether `value` stands for one that is kept elsewhere, left out, or to be filled in.
pub fn is_placeholder(value: &[u8]) -> bool {
    let is_random = looks_random(value);
    let is_variable = value.strip_prefix(b"$").is_some_and(|name| {
        name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_.:->[]/".contains(&byte))
            && (is_upper_case(name) || !name.iter().any(u8::is_ascii_digit))
    });
    let is_bracketed = matches!(value, [b'<' | b'{' | b'[' | b'(' | b'%', ..])
        && (matches!(value, [.., b'>' | b'}' | b']' | b')' | b'%']) || !is_random);
    is_variable
        || is_bracketed
        || !String::from_utf8_lossy(value).contains(char::is_alphanumeric)
        || ["${", "{{", "#{", "...", "…", "***", "xxxx"].iter().any(|mark| contains(value, mark))
        || contains(value, "$(") && !contains(value, "$$(")
        || value.iter().all(|byte| byte | 0x20 == b'x')
        || is_among(value, NON_VALUES)
        || (!is_random
            && value.split(|byte| !byte.is_ascii_alphanumeric()).any(|word| is_among(word, PLACEHOLDER_WORDS)))
}

fn is_path(value: &[u8]) -> bool {
    let starts = ["./", "../", "~/", "cmd:", "env:", "file:", "op://", "http://", "https://", "arn:", "projects/"];
    starts.iter().any(|start| value.starts_with(start.as_bytes()))
        || contains(value, "/.env")
        || (value.starts_with(b"/") && !looks_random(value))
}

/// Whether `value` is an expression, such as `config.key`, `read(file)` or `keys[0]`.
fn is_code(value: &[u8]) -> bool {
    let value = &value[run(value, |byte| b"&*!@".contains(&byte))..];
    let (name, rest) = value.split_at(run(value, |byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    let has_member = |sign: &&str| {
        rest.strip_prefix(sign.as_bytes()).and_then(<[u8]>::first).is_some_and(|byte| !byte.is_ascii_digit())
    };
    let goes_on =
        matches!(rest, [b'(' | b'[' | b'{' | b'<', ..]) || [".", "?.", "!.", "::", "->"].iter().any(has_member);
    let is_noise = |part: &[u8]| {
        let is_lower_case = part.len() >= 16 && is_plain(part) && part.iter().any(u8::is_ascii_digit);
        part.iter().all(u8::is_ascii_alphanumeric) && (is_lower_case || part.len() >= 20 && looks_random(part))
    };
    let has_noise = looks_random(value) && value.iter().any(|byte| b"#%^~@".contains(byte))
        || rest.windows(2).any(|pair| b")]}".contains(&pair[0]) && pair[1].is_ascii_alphanumeric());
    goes_on
        && name.first().is_some_and(|byte| !byte.is_ascii_digit())
        && (!looks_random(name) || matches!(rest, [b'(', ..] | [.., b'('] | [.., b'(', b')']))
        && !has_noise
        && !rest.split(|&byte| byte == b'.').any(is_noise)
}

/// Whether `value` is like `sharedKeyBase64` or `HKDF-SHA256(input)`, whose digits make them look random.
fn is_identifier(value: &[u8]) -> bool {
    let is_variable =
        value[0].is_ascii_lowercase() && is_camel_case(value) && value.iter().all(u8::is_ascii_alphanumeric);
    let in_words: usize = words(value).map(<[u8]>::len).filter(|&length| length >= 3).sum();
    let names_a_key = words(value).any(|word| is_among(word, &["key", "keys", "token", "tokens"]));
    is_variable && names_a_key && in_words * 4 >= value.len() * 3
        || value.contains(&b'(') && !value.iter().any(|byte| b"!@#$%^".contains(byte))
}

fn is_type(value: &[u8]) -> bool {
    contains(value, "array") || value.starts_with(b"bytes")
}

/// Whether `value` is itself a name for a secret, such as `newPassword` or `access_token`.
fn names_a_secret(value: &[u8]) -> bool {
    value.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-.[/".contains(&byte))
        && (value.iter().filter(|byte| byte.is_ascii_digit()).count() < 2
            || is_upper_case(value)
            || contains(value, "64"))
        && words(value)
            .any(|word| is_among(word.strip_suffix(b"s").unwrap_or(word), SECRET_WORDS) || is_among(word, &["pass"]))
}
