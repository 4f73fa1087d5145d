//! The tokenizer. Indexing, queries and highlights all use it, so they always agree.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

/// Longer words, such as base64, are truncated to this.
const MAX_WORD_BYTES: usize = 64;
/// A word of letters alone, such as a test's name, is still split into parts up to this length.
const MAX_NAME_BYTES: usize = 200;

/// How a token relates to the word that it comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// All of a word that has no parts.
    Word,
    /// All of a word whose parts come next.
    Compound,
    /// One of those parts.
    Part,
}

/// A *folded* word: in lower case and without accents.
#[derive(Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The word's bytes in the source.
    pub span: Range<usize>,
    pub role: Role,
}

/// Visits each word, and after a `camelCase` word its parts. In scripts without spaces each character is a word,
/// so that any run of them is found as a phrase.
pub fn scan(text: &str, mut visit: impl FnMut(Token)) {
    scan_while(text, |token| {
        visit(token);
        true
    });
}

/// Like [`scan`], but ends with the word for which `visit` returns false.
pub fn scan_while(text: &str, mut visit: impl FnMut(Token) -> bool) {
    let (bytes, mut folded) = (text.as_bytes(), String::new());
    let (mut at, mut goes_on, mut edges) = (0, true, Vec::new());
    while goes_on {
        let run = |from: usize, is_in: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|it| is_in(it)).count();
        // Most words are plain and in lower case, and need neither splitting nor folding.
        at = run(at, |byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        let end = run(at, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        let is_ended = bytes.get(end).is_none_or(|next| next.is_ascii() && !next.is_ascii_uppercase());
        if is_ended && (2..=MAX_WORD_BYTES).contains(&(end - at)) {
            goes_on = visit(Token { text: &text[at..end], span: at..end, role: Role::Word });
            at = end;
            continue;
        }
        // Most others have only their first letter in upper case, or all.
        let end = run(at, u8::is_ascii_alphanumeric);
        let (word, has) = (&bytes[at..end], |part: &[u8], case: fn(&u8) -> bool| part.iter().any(case));
        let is_whole = (2..=MAX_WORD_BYTES).contains(&word.len()) && bytes.get(end).is_none_or(u8::is_ascii);
        if is_whole && (!has(&word[1..], u8::is_ascii_uppercase) || word.iter().all(u8::is_ascii_uppercase)) {
            fold(&text[at..end], &mut folded);
            goes_on = visit(Token { text: &folded, span: at..end, role: Role::Word });
            at = end;
            continue;
        }
        let Some((offset, first)) = text[at..].char_indices().find(|(_, c)| c.is_alphanumeric()) else { return };
        let mut emit = |span: Range<usize>, role| {
            fold(&text[span.clone()], &mut folded);
            if !folded.is_empty() {
                goes_on &= visit(Token { text: &folded, span, role });
            }
        };
        let start = at + offset;
        let spaced = !is_unspaced(first);
        let rest = &text[start + first.len_utf8()..];
        let continues = |c: char| (spaced && c.is_alphanumeric() && !is_unspaced(c)) || is_accent(c) || is_voicing(c);
        let tail = rest.find(|c| !continues(c)).unwrap_or(rest.len());
        at = start + first.len_utf8() + tail;
        if let Some(sign) = language_sign(first, rest) {
            emit(start..at + sign.len(), Role::Compound);
            emit(start..at, Role::Part);
            continue;
        }
        edges.clear();
        let is_long_name = || at - start <= MAX_NAME_BYTES && bytes[start..at].iter().all(u8::is_ascii_alphabetic);
        if rest[..tail].contains(char::is_uppercase) && (at - start <= MAX_WORD_BYTES || is_long_name()) {
            edges.extend(part_starts(&text[start..at]).map(|offset| start + offset).chain([at]));
        }
        if edges.len() > 2 {
            emit(start..at, Role::Compound);
            edges.windows(2).for_each(|part| emit(part[0]..part[1], Role::Part));
        } else {
            emit(start..at, Role::Word);
        }
    }
}

/// The offsets of non-ASCII letters and accents, which folding may turn into ASCII.
pub fn non_ascii_letters(text: &str) -> impl Iterator<Item = usize> {
    let mut from = 0;
    let non_ascii = std::iter::from_fn(move || {
        from += encoding_rs::Encoding::ascii_valid_up_to(&text.as_bytes()[from..]);
        let (at, c) = (from, text[from..].chars().next()?);
        from += c.len_utf8();
        Some((at, c))
    });
    non_ascii.filter(|&(_, c)| c.is_alphanumeric() || is_accent(c)).map(|(at, _)| at)
}

/// The range round `at` that no word crosses, so that it tokenizes alone as it does in the whole text.
pub fn run_at(text: &str, at: usize) -> Range<usize> {
    let is_gap = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"+#".contains(byte);
    let (before, after) = text.as_bytes().split_at(at);
    before.iter().rposition(is_gap).map_or(0, |gap| gap + 1)
        ..after.iter().position(is_gap).map_or(text.len(), |gap| at + gap)
}

/// Whether `c` is of a script written without spaces between words, or with particles joined to them.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ffdc}' | '\u{20000}'..='\u{3ffff}')
}

/// The letters of `text` as a bit set. The title match skips titles that lack any of the query's.
pub fn letters(text: &str) -> i64 {
    let mut bits = 0;
    scan(text, |token| token.text.chars().for_each(|c| bits |= 1 << (c as u32 % 63)));
    bits
}

/// The sign that makes `C++` or `F#` a word of its own.
fn language_sign(letter: char, rest: &str) -> Option<&'static str> {
    ["++", "#"].into_iter().find(|sign| matches!(letter, 'c' | 'C' | 'f' | 'F') && rest.starts_with(sign))
}

/// Where `parseHTTPConfig` divides: before `parse`, `HTTP` and `Config`.
fn part_starts(word: &str) -> impl Iterator<Item = usize> {
    word.char_indices().filter_map(|(at, c)| {
        let Some(before) = word[..at].chars().next_back() else { return Some(0) };
        let lower_follows = || word[at + c.len_utf8()..].chars().take(2).filter(|c| c.is_lowercase()).count() == 2;
        (c.is_uppercase() && (!before.is_uppercase() || lower_follows())).then_some(at)
    })
}

/// Whether `c` is a combining accent, or a Hebrew or Arabic vowel mark, which is mostly left unwritten.
fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' | '\u{64b}'..='\u{65f}' | '\u{670}')
}

/// The marks that turn か into が, which make another word.
fn is_voicing(c: char) -> bool {
    matches!(c, '\u{3099}' | '\u{309a}' | '\u{ff9e}' | '\u{ff9f}')
}

fn fold(word: &str, into: &mut String) {
    into.clear();
    let word = &word[..crate::text::boundary(word, MAX_WORD_BYTES)];
    if word.is_ascii() {
        into.push_str(word);
        into.make_ascii_lowercase();
        return;
    }
    // Compatibility forms can hold punctuation (½ is 1⁄2), at which SQLite would split the word again.
    let kept = |c: &char| !is_accent(*c) && (!c.is_ascii() || c.is_ascii_alphanumeric());
    for c in word.nfkd().flat_map(char::to_lowercase).filter(kept).nfc() {
        match c {
            'ß' => into.push_str("ss"),
            'ς' => into.push('σ'),
            'ı' => into.push('i'),
            'ø' => into.push('o'),
            'ł' => into.push('l'),
            'đ' => into.push('d'),
            _ => into.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    fn words(text: &str) -> String {
        let mut words = Vec::new();
        let mark = |role| if role == super::Role::Part { "·" } else { "" };
        super::scan(text, |token| words.push(format!("{}{}", mark(token.role), token.text)));
        words.join(" ")
    }

    #[test]
    fn code_is_split_into_its_parts() {
        assert_eq!(words("parse_config src/config.rs a->b"), "parse config src config rs a b");
        assert_eq!(words("parseHTTPConfig URLs"), "parsehttpconfig ·parse ·http ·config urls");
        assert_eq!(words("C++ and i++"), "c++ ·c and i");
    }

    #[test]
    fn case_and_accents_are_folded() {
        assert_eq!(words("CAFÉ cafe\u{301} Straße Łódź ＡＢ"), "cafe cafe strasse lodz ab");
        assert_eq!(words("שָׁלוֹם مُحَمَّد"), "שלום محمد");
    }

    #[test]
    fn unspaced_scripts_split_at_each_character() {
        assert_eq!(words("Rustの所有権、か\u{3099}"), "rust の 所 有 権 が");
    }
}
