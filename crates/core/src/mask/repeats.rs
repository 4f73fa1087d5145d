//! Finds a known secret again where nothing marks it as one, also if it is escaped or URL-encoded.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;

use super::Secret;

/// Any shorter value is in every text by chance.
const SHORTEST: usize = 4;
/// A value of letters alone, or digits alone, may be an ordinary word or number up to this length.
const LONGEST_WORD: usize = 11;
/// The passwords that local services come with. They are no secret, and a chat is full of these words.
#[rustfmt::skip]
const DEFAULT_PASSWORDS: [&str; 24] = [
    "admin", "administrator", "default", "demo", "develop", "development", "docker", "elastic", "grafana", "guest",
    "keycloak", "local", "localhost", "mariadb", "minio", "minioadmin", "mongo", "mongodb", "mysql", "postgres",
    "postgresql", "rabbitmq", "redis", "root",
];
#[rustfmt::skip]
const ENTITIES: [(&str, u8); 7] = [
    ("&amp;", b'&'), ("&lt;", b'<'), ("&gt;", b'>'), ("&quot;", b'"'), ("&apos;", b'\''), ("&#39;", b'\''),
    ("&#x27;", b'\''),
];

/// The secrets that have been found in one chat.
#[derive(Debug)]
pub struct Repeats {
    matcher: AhoCorasick,
    /// For each of the matcher's patterns: its kind, and whether it only matches a whole word.
    patterns: Vec<(String, bool)>,
}

impl Repeats {
    /// None if no secret of `found`, which has each with its kind, is worth looking for.
    pub fn new(found: &BTreeMap<String, &str>) -> Option<Self> {
        let mut spellings = BTreeMap::new();
        for (secret, kind) in found.iter().filter(|(secret, _)| !DEFAULT_PASSWORDS.contains(&&*secret.to_lowercase())) {
            let both = [secret.as_bytes().to_vec(), unescaped(secret).0].into_iter();
            spellings
                .extend(both.filter(|it| it.len() >= SHORTEST).map(|it| (it, (kind.to_string(), is_word(secret)))));
        }
        let matcher = (!spellings.is_empty()).then(|| AhoCorasick::new(spellings.keys()));
        Some(Self { matcher: matcher?.ok()?, patterns: spellings.into_values().collect() })
    }

    pub fn find<'a>(&'a self, text: &str, found: &mut Vec<Secret<'a>>) {
        let mut search = |bytes: &[u8], offset: &dyn Fn(usize) -> usize| {
            let is_in_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
            for matched in self.matcher.find_overlapping_iter(bytes) {
                let (kind, is_word) = &self.patterns[matched.pattern()];
                let span = offset(matched.start())..offset(matched.end());
                let is_part = *is_word && (is_in_word(matched.start().wrapping_sub(1)) || is_in_word(matched.end()));
                found.extend((!is_part && text.get(span.clone()).is_some()).then_some(Secret { span, kind }));
            }
        };
        search(text.as_bytes(), &|at| at);
        if text.contains(['%', '\\', '&', '+']) {
            let (plain, offsets) = unescaped(text);
            search(&plain, &|at| at + offsets[offsets.partition_point(|&(from, _)| from <= at) - 1].1);
        }
    }
}

/// Whether `secret` could also be an ordinary word or number.
pub fn is_word(secret: &str) -> bool {
    let rest = secret.get(1..).unwrap_or_default();
    let is_letters = secret.starts_with(char::is_alphabetic) && rest.bytes().all(|byte| byte.is_ascii_lowercase());
    secret.len() <= LONGEST_WORD && (is_letters || secret.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `text` without the escapes of URLs, HTML, JSON and shells, so that all spellings of a secret are equal. Each pair is
/// an offset in the result, and how many bytes have been dropped before it.
pub fn unescaped(text: &str) -> (Vec<u8>, Vec<(usize, usize)>) {
    let (mut rest, mut plain, mut offsets) = (text.as_bytes(), Vec::with_capacity(text.len()), vec![(0, 0)]);
    while !rest.is_empty() {
        let (byte, length) = first_byte(rest);
        // A form writes a space as a plus.
        plain.push(if byte == b'+' { b' ' } else { byte });
        rest = &rest[length..];
        if length > 1 {
            offsets.push((plain.len(), text.len() - rest.len() - plain.len()));
        }
    }
    (plain, offsets)
}

/// The byte that `text` starts with, and the length of its spelling there.
fn first_byte(text: &[u8]) -> (u8, usize) {
    let hex = |at: usize| {
        let digit = |at: usize| char::from(*text.get(at)?).to_digit(16);
        Some((digit(at)? * 16 + digit(at + 1)?) as u8)
    };
    let escaped = match text[0] {
        b'%' => hex(1).map(|byte| (byte, 3)),
        b'&' => {
            ENTITIES.iter().find(|(name, _)| text.starts_with(name.as_bytes())).map(|(name, byte)| (*byte, name.len()))
        }
        b'\\' => {
            // Each level of quoting doubles the backslashes.
            let count = super::run(text, |byte| byte == b'\\');
            match text[count..] {
                [b'n', ..] => Some((b'\n', count + 1)),
                [b'u', b'0', b'0', ..] if hex(count + 3).is_some() => hex(count + 3).map(|byte| (byte, count + 5)),
                [byte, ..] if byte.is_ascii_punctuation() || byte == b' ' => Some((byte, count + 1)),
                _ => Some((b'\\', count)),
            }
        }
        _ => None,
    };
    escaped.unwrap_or((text[0], 1))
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
    fn any_text_keeps_its_characters_whole() {
        let pieces = ["語", "%", "%E8", "%AA", "%9E", "\\", "\\u00", "e8", "&amp;", "&", "+", "a1!b2C3d"];
        let mut random = fastrand::Rng::with_seed(26);
        for _ in 0..2000 {
            let mut junk = || (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let text = format!("{}a1!b2C3d{}", junk(), junk());
            assert!(!masked_after("A_PASSWORD=a1!b2C3d redis://a:%9Ea1!b2@db", &text).contains("b2C3d"), "{text}");
        }
    }
}
