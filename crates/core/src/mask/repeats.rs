//! Finds a known secret again where nothing marks it as one, also if it is escaped or URL-encoded.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};

use super::{Secret, first, last, run, run_back};

/// Any shorter value is in every text by chance.
const SHORTEST: usize = 4;
/// A value of small letters alone, or of digits, may be an ordinary word or number up to this length.
const LONGEST_WORD: usize = 15;
/// How far from a password the same word is looked for as a name.
const NEARBY_BYTES: usize = 300;
/// The passwords that local services come with. They are no secret, and a chat is full of these words.
#[rustfmt::skip]
const DEFAULT_PASSWORDS: [&str; 24] = [
    "admin", "administrator", "default", "demo", "develop", "development", "docker", "elastic", "grafana", "guest",
    "keycloak", "local", "localhost", "mariadb", "minio", "minioadmin", "mongo", "mongodb", "mysql", "postgres",
    "postgresql", "rabbitmq", "redis", "root",
];
const ENTITIES: [(&str, char); 5] = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

/// The secrets that have been found in one chat.
#[derive(Debug)]
pub struct Repeats {
    matcher: AhoCorasick,
    /// For each of the matcher's patterns: its kind, and whether it only matches a whole word.
    patterns: Vec<(String, bool)>,
}

impl Repeats {
    /// Takes each secret with its kind. None if there is none that is worth looking for.
    pub fn new<'a>(secrets: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let mut spellings = BTreeMap::new();
        for (secret, kind) in secrets.filter(|(secret, _)| secret.len() >= SHORTEST) {
            // `echo` adds a line end to what it encodes.
            let encoded = [secret, &format!("{secret}\n")].map(|text| BASE64_STANDARD.encode(text));
            let encoded = encoded.into_iter().chain([BASE64_STANDARD_NO_PAD.encode(secret)]).map(String::into_bytes);
            for spelling in [secret.into(), unescaped(secret).0].into_iter().chain(encoded) {
                spellings.extend((spelling.len() >= SHORTEST).then(|| (spelling, (kind.into(), is_word(secret)))));
            }
        }
        let matcher = (!spellings.is_empty()).then(|| AhoCorasick::new(spellings.keys()));
        Some(Self { matcher: matcher?.ok()?, patterns: spellings.into_values().collect() })
    }

    pub fn find<'a>(&'a self, text: &str, found: &mut Vec<Secret<'a>>) {
        let mut search = |bytes: &[u8], offset: &dyn Fn(usize) -> usize| {
            for matched in self.matcher.find_overlapping_iter(bytes) {
                let (kind, is_word) = &self.patterns[matched.pattern()];
                let span = offset(matched.start())..offset(matched.end());
                let is_part = *is_word && !is_whole_word(bytes, matched.range());
                found.extend((!is_part && text.get(span.clone()).is_some()).then_some(Secret { span, kind }));
            }
        };
        search(text.as_bytes(), &|at| at);
        if memchr::memchr3(b'%', b'\\', b'&', text.as_bytes()).is_some() || text.contains('+') {
            let (plain, offsets) = unescaped(text);
            search(&plain, &|at| at + offsets[offsets.partition_point(|&(from, _)| from <= at) - 1].1);
        }
    }
}

/// Whether `secret` could also be an ordinary word, name or number.
pub fn is_word(secret: &str) -> bool {
    let is_small = |byte: u8| byte.is_ascii_lowercase() || b"_-.".contains(&byte);
    let is_letters = secret.starts_with(char::is_alphabetic) && secret.bytes().skip(1).all(is_small);
    secret.len() <= LONGEST_WORD && (is_letters || secret.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The letter of an escaped line feed is no part of the next word.
pub fn is_whole_word(text: &[u8], span: Range<usize>) -> bool {
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let before = &text[..span.start];
    (!is_in_word(before.last()) || before.ends_with(b"\\n")) && !is_in_word(text.get(span.end))
}

/// Whether the secret at `span` is a common word of its chat, and so is masked only where it is set: a service's
/// default, or a word that is also set as the user's or the database's name. `secrets` are all those of `text`.
pub fn is_common(text: &str, span: &Range<usize>, secrets: &[Secret]) -> bool {
    let (value, bytes) = (&text[span.clone()], text.as_bytes());
    let is_name = |at: usize| {
        let before = last(&bytes[..at], 8);
        let sign = before[..before.len() - run_back(before, |byte| b" \"'".contains(&byte))].last();
        matches!(sign, Some(b'=' | b':' | b'/'))
            && is_whole_word(bytes, at..at + value.len())
            && secrets.binary_search_by_key(&at, |secret| secret.span.start).is_err()
    };
    let from = span.start.saturating_sub(NEARBY_BYTES);
    let nearby = || memchr::memmem::find_iter(first(&bytes[from..], 2 * NEARBY_BYTES), value);
    is_word(value) && (DEFAULT_PASSWORDS.contains(&&*value.to_lowercase()) || nearby().any(|at| is_name(from + at)))
}

/// `text` without the escapes of URLs, HTML, JSON and shells, so that all spellings of a secret are equal. Each pair is
/// an offset in the result, and how many bytes have been dropped before it.
pub fn unescaped(text: &str) -> (Vec<u8>, Vec<(usize, usize)>) {
    let (mut rest, mut plain, mut offsets) = (text.as_bytes(), Vec::with_capacity(text.len()), vec![(0, 0)]);
    while !rest.is_empty() {
        let ordinary = run(rest, |byte| !matches!(byte, b'%' | b'\\' | b'&' | b'+'));
        plain.extend(&rest[..ordinary]);
        rest = &rest[ordinary..];
        let length = if rest.is_empty() { 0 } else { unescape_first(rest, &mut plain) };
        rest = &rest[length..];
        if length > 1 {
            offsets.push((plain.len(), text.len() - rest.len() - plain.len()));
        }
    }
    (plain, offsets)
}

/// Adds to `plain` what `text` starts with, and returns the length of its spelling there.
fn unescape_first(text: &[u8], plain: &mut Vec<u8>) -> usize {
    let number = |at: usize, length: usize, radix: u32| {
        let digits = text.get(at..at + length).filter(|digits| !digits.is_empty())?;
        digits.iter().try_fold(0, |number, &digit| Some(number * radix + char::from(digit).to_digit(radix)?))
    };
    let escaped = match text {
        [b'&', b'#', rest @ ..] => {
            let (start, radix) = if matches!(rest, [b'x' | b'X', ..]) { (3, 16) } else { (2, 10) };
            let length = first(&text[start..], 7).iter().position(|&byte| byte == b';');
            length.and_then(|length| Some((char::from_u32(number(start, length, radix)?)?, start + length + 1)))
        }
        [b'&', ..] => ENTITIES.iter().find(|it| text.starts_with(it.0.as_bytes())).map(|it| (it.1, it.0.len())),
        [b'\\', ..] => {
            // Each level of quoting doubles the backslashes.
            let count = run(text, |byte| byte == b'\\');
            let escaped = match text[count..] {
                [b'n', ..] => Some(('\n', count + 1)),
                [b'u', ..] => number(count + 1, 4, 16).and_then(char::from_u32).map(|it| (it, count + 5)),
                [byte, ..] if byte.is_ascii_punctuation() || byte == b' ' => Some((byte.into(), count + 1)),
                _ => None,
            };
            escaped.or(Some(('\\', count)))
        }
        _ => None,
    };
    // A URL within a URL is encoded twice.
    let percent =
        |lead: &&str| Some((text.strip_prefix(lead.as_bytes()).and(number(lead.len(), 2, 16))?, lead.len() + 2));
    let length = match escaped {
        Some((character, length)) => {
            plain.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            length
        }
        None => {
            let (byte, length) = ["%25", "%"].iter().find_map(percent).unwrap_or((text[0].into(), 1));
            plain.push(byte as u8);
            length
        }
    };
    // A form writes a space as a plus.
    plain.last_mut().filter(|byte| **byte == b'+').into_iter().for_each(|byte| *byte = b' ');
    length
}

#[cfg(test)]
mod tests {
    use super::super::Masker;

    fn masked_after(first: &str, text: &str) -> String {
        Masker::default().throughout(|pass| (pass.text(first), pass.text(text)).1.into_owned())
    }

    #[test]
    fn a_secret_is_masked_in_every_spelling() {
        let spellings = [
            r#"k9@x/T&2"q+z"#,
            "k9%40x%2FT%262%22q%2Bz",
            "k9%40x/T%262%22q%2bz",
            r#"k9@x\/T\u00262\"q+z"#,
            r#"k9@x/T&2\\\"q+z"#,
            r#"k9\@x/T\&2\"q\+z"#,
            "k9@x/T&amp;2&quot;q+z",
            "k9&#64;x&#x2F;T&amp;2&#34;q+z",
            "k9%2540x%252FT%25262%2522q%252Bz",
        ];
        for first in [format!("DB_PASSWORD='{}'", spellings[0]), format!("redis://me:{}@db", spellings[1])] {
            for spelling in spellings {
                assert_eq!(masked_after(&first, &format!("語%20\\n{spelling}.語")), "語%20\\n[REDACTED:password].語");
            }
        }
    }

    #[test]
    fn a_word_goes_only_whole_and_a_services_default_stays() {
        let first = "A_PASSWORD=marmalade B_PASSWORD=postgres";
        assert_eq!(
            masked_after(first, "Try marmalade, not marmalades, on postgres\\nmarmalade"),
            "Try [REDACTED:password], not marmalades, on postgres\\n[REDACTED:password]"
        );
    }

    #[test]
    fn a_password_is_found_in_base64_and_in_json_that_escapes_its_letters() {
        let masked = masked_after("A_PASSWORD=k9xä2Tq", r"azl4w6QyVHE=, azl4w6QyVHEK, k9x\u00e42Tq");
        assert_eq!(masked, ["[REDACTED:password]"; 3].join(", "));
    }

    #[test]
    fn a_password_that_is_also_a_name_is_masked_only_where_it_is_set() {
        for first in ["DB_USER=my_app\nDB_PASSWORD=my_app", "postgres://my_app:my_app@db"] {
            assert_eq!(masked_after(first, "my_app is in lib/my_app"), "my_app is in lib/my_app");
        }
        assert_eq!(
            masked_after("A_PASSWORD=my_app B_PASSWORD=my_app", "my_app, my_app_web"),
            "[REDACTED:password], my_app_web"
        );
    }

    #[test]
    fn any_text_keeps_its_characters_whole() {
        let pieces = ["語", "%", "%E8", "%AA", "%9E", "\\", "\\u00", "e8", "&amp;", "&#", "&#x", ";", "+", "a1!b2C3d"];
        let mut random = fastrand::Rng::with_seed(26);
        for _ in 0..2000 {
            let mut junk = || (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let text = format!("{}a1!b2C3d{}", junk(), junk());
            assert!(!masked_after("A_PASSWORD=a1!b2C3d redis://a:%9Ea1!b2@db", &text).contains("b2C3d"), "{text}");
        }
    }
}
