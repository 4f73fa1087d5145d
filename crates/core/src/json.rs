//! Reads untrusted JSON within limits that bound its memory use.

use std::borrow::Cow;
use std::ops::Add;

use memchr::{memchr3, memmem};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The largest file that is read or written.
pub const MAX_BYTES: usize = 256 << 20;
/// JSON nested this deep is refused. It is serde_json's own limit.
pub const MAX_DEPTH: usize = 128;
/// The most values in one text. Two bytes of JSON can take fifty of memory.
pub const MAX_VALUES: usize = 2_000_000;
/// The most objects and lists (Lua's tables) in one text. Each takes up to 700 bytes; a message has three to seven.
pub const MAX_TABLES: usize = 500_000;

/// Why JSON is refused. Each message completes "cannot read this file: ".
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Refusal {
    #[error("it is larger than the limit of 256 MB")]
    Size,
    #[error("it is nested deeper than the limit of {MAX_DEPTH} levels")]
    Depth,
    #[error("it has more than the limit of 2,000,000 JSON values")]
    Values,
    #[error("it has more than the limit of 500,000 JSON objects and lists")]
    Tables,
    #[error("it is not valid JSON ({0})")]
    Invalid(serde_json::Error),
}

impl From<serde_json::Error> for Refusal {
    fn from(error: serde_json::Error) -> Self {
        if error.to_string().starts_with("recursion limit") { Self::Depth } else { Self::Invalid(error) }
    }
}

/// The counts of a JSON value that the limits apply to.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Shape {
    pub values: u32,
    pub tables: u32,
    pub depth: u32,
}

impl Shape {
    pub fn of(value: &Value) -> Self {
        let fields = value.as_object().into_iter().flatten().map(|(_, field)| field);
        let inner = items(value).iter().chain(fields).map(Self::of).fold(Self::default(), Add::add);
        if value.is_array() || value.is_object() { inner.enclosed() } else { Self { values: 1, ..inner } }
    }

    /// The shape of a list or object around these values.
    pub(crate) fn enclosed(self) -> Self {
        Self { values: self.values + 1, tables: self.tables + 1, depth: self.depth + 1 }
    }

    pub fn check(self) -> Result<(), Refusal> {
        match self {
            _ if self.depth as usize >= MAX_DEPTH => Err(Refusal::Depth),
            _ if self.tables as usize > MAX_TABLES => Err(Refusal::Tables),
            _ if self.values as usize > MAX_VALUES => Err(Refusal::Values),
            _ => Ok(()),
        }
    }
}

/// The shape of two sibling values.
impl Add for Shape {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (values, tables) = (self.values.saturating_add(other.values), self.tables.saturating_add(other.tables));
        Self { values, tables, depth: self.depth.max(other.depth) }
    }
}

/// The items of a list; empty if `value` is anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Reads JSON that is within the limits. Half of a surrogate pair reads as U+FFFD.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Refusal> {
    check(text.as_bytes())?;
    Ok(serde_json::from_str(&without_lone_surrogates(text))?)
}

/// Fails if JSON has too many bytes or values. It only scans, and allocates nothing.
pub fn check(json: &[u8]) -> Result<(), Refusal> {
    if json.len() > MAX_BYTES {
        return Err(Refusal::Size);
    }
    // Too short to be past a limit, as nearly every chat is.
    if json.len() <= 2 * MAX_TABLES {
        return Ok(());
    }
    let (mut at, mut values, mut tables, mut last) = (0, 0, 0, b' ');
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => (values, at) = (values + 1, string_end(json, at + 1)),
            b'{' | b'[' => (values, tables) = (values + 1, tables + 1),
            // That string was a field's name.
            b':' if last == b'"' => values -= 1,
            _ if is_in_word(byte) && (at == 0 || !is_in_word(json[at - 1])) => values += 1,
            _ => {}
        }
        at += 1;
        last = if byte.is_ascii_whitespace() { last } else { byte };
        if tables > MAX_TABLES {
            return Err(Refusal::Tables);
        } else if values > MAX_VALUES {
            return Err(Refusal::Values);
        }
    }
    Ok(())
}

/// The end of the string that contains offset `at`. A newline ends it too, so that a broken line hides no others.
fn string_end(json: &[u8], mut at: usize) -> usize {
    while let Some(offset) = memchr3(b'"', b'\\', b'\n', &json[at..]) {
        at += offset;
        if json[at] != b'\\' {
            return at;
        }
        at += if json.get(at + 1).is_some_and(|&escaped| escaped != b'\n') { 2 } else { 1 };
    }
    json.len()
}

/// JSON text with `\ufffd` for each lone half of a surrogate pair. JSON escapes an emoji as such a pair, like
/// `\ud83c\udfa8`, and a program that cuts its output between the two writes what serde_json refuses.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let is_escape = |at: usize| text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0;
    let (mut repaired, mut pair_end) = (Cow::Borrowed(text), 0);
    for at in memmem::find_iter(text.as_bytes(), "\\u") {
        match unit(at) {
            _ if at < pair_end || !is_escape(at) => {}
            Some(0xd800..=0xdbff) if matches!(unit(at + 6), Some(0xdc00..=0xdfff)) => pair_end = at + 12,
            Some(0xd800..=0xdfff) => repaired.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        for (json, text) in [
            (r#""cut \ud83c""#, "cut \u{fffd}"),
            (r#""\uDFA8\uD83C\n""#, "\u{fffd}\u{fffd}\n"),
            (r#""\ud83c\ud83c\udfa8\udfa8""#, "\u{fffd}🎨\u{fffd}"),
            (r#""\ud83c\u00e9語""#, "\u{fffd}é語"),
            (r#""\\ud83c\udfa8 \\\ud83c""#, "\\ud83c\u{fffd} \\\u{fffd}"),
        ] {
            assert_eq!(parse::<String>(json).unwrap(), text);
        }
        assert!(matches!(parse::<String>(r#""\ud8語""#), Err(Refusal::Invalid(_))));
    }

    #[test]
    fn the_limits_are_exact_and_blind_to_what_strings_hold() {
        let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
        assert!(check(list("{}", MAX_TABLES - 1).as_bytes()).is_ok());
        assert!(matches!(check(list("{}", MAX_TABLES).as_bytes()), Err(Refusal::Tables)));
        for item in ["-1.5e+3", r#""[{\"\\""#] {
            assert!(check(format!(r#"{{"name" : {}}}"#, list(item, MAX_VALUES - 2)).as_bytes()).is_ok());
            assert!(matches!(check(list(item, MAX_VALUES).as_bytes()), Err(Refusal::Values)));
        }
        let after_a_broken_line = format!("\"cut \\\n{}", "{}\n".repeat(MAX_TABLES + 1));
        assert!(matches!(check(after_a_broken_line.as_bytes()), Err(Refusal::Tables)));
    }
}
