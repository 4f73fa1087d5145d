//! Decides whether an indexed word may be the one that was typed: by prefix, stem, substring or edit distance.

use rust_stemmers::{Algorithm, Stemmer};

use crate::Result;
use crate::index::fulltext::FullText;
use crate::query::recall::question::stem_and_prefix;

/// How many letters a typed word needs for each kind of match. Shorter words resemble too many others.
const PREFIX_FROM: usize = 3;
const SUBSTRING_FROM: usize = 5;
const TYPO_FROM: usize = 5;
const PREFIX_TYPO_FROM: usize = 7;
const TWO_TYPOS_FROM: usize = 9;
/// The most guesses that are made for a typed word.
const MAX_GUESSES: usize = 12;

/// How an indexed word matches the typed one, closest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Similarity {
    /// Starts with the typed word, or has its stem.
    Form,
    /// Is at this edit distance.
    Typos(usize),
    Substring,
    /// Starts with the typed word, but for one typo.
    PrefixTypo,
}

/// A typed word, ready to be compared with many.
#[derive(Debug, Clone, PartialEq)]
pub struct Spelling {
    word: String,
    length: usize,
    letters: u64,
    stem: String,
    /// The prefix that the word's inflections share.
    prefix: String,
}

impl Spelling {
    /// `word` must be folded.
    pub fn new(word: &str) -> Self {
        let (stem, prefix) = stem_and_prefix(word);
        // A number that is nearly right is another number.
        let length = if word.bytes().all(|byte| byte.is_ascii_digit()) { 0 } else { word.chars().count() };
        Self { word: word.into(), length, letters: letters(word), stem, prefix }
    }

    /// Whether the word is long enough to stand for every word that starts with it.
    pub fn may_be_prefix(&self) -> bool {
        self.length >= PREFIX_FROM
    }

    /// A lower bound on the bytes of a guess.
    fn shortest(&self) -> usize {
        self.length.saturating_sub(2)
    }

    pub fn compare(&self, other: &str) -> Option<Similarity> {
        if self.length < PREFIX_FROM {
            return (other == self.word).then_some(Similarity::Form);
        }
        let has_stem =
            || other.starts_with(&self.prefix) && Stemmer::create(Algorithm::English).stem(other) == self.stem;
        if other.starts_with(&self.word) || has_stem() {
            return Some(Similarity::Form);
        }
        let typos = usize::from(self.length >= TYPO_FROM) + usize::from(self.length >= TWO_TYPOS_FROM);
        // A fast filter that rejects nearly every word: each typo loses at most one of the typed letters.
        let lost = (self.letters & !letters(other)).count_ones() as usize;
        if typos == 0 || lost > typos {
            return None;
        }
        let distance = |other: &str, most: usize| {
            let is_alike = other.chars().count().abs_diff(self.length) <= most
                && (letters(other) & !self.letters).count_ones() as usize <= most;
            is_alike.then(|| strsim::osa_distance(&self.word, other)).filter(|&distance| distance <= most)
        };
        let prefix = || other.get(..self.word.len()).filter(|_| self.length >= PREFIX_TYPO_FROM);
        (distance(other, typos).map(Similarity::Typos))
            .or_else(|| (self.length >= SUBSTRING_FROM && other.contains(&self.word)).then_some(Similarity::Substring))
            .or_else(|| distance(prefix()?, 1).map(|_| Similarity::PrefixTypo))
    }
}

/// For each typed word, the closest of the index's words that have it as a part, or differ from it by typos.
pub fn guesses(fulltext: &FullText, typed: &[Spelling]) -> Result<Vec<Vec<String>>> {
    let mut found = vec![Vec::new(); typed.len()];
    let is_long = |spelling: &&Spelling| spelling.length >= TYPO_FROM.min(SUBSTRING_FROM);
    if let Some(shortest) = typed.iter().filter(is_long).map(Spelling::shortest).min() {
        fulltext.vocabulary(shortest, |length, bucket| {
            for (spelling, found) in
                typed.iter().zip(&mut found).filter(|it| is_long(&it.0) && it.0.shortest() <= length)
            {
                let guess = |word| Some((spelling.compare(word).filter(|how| *how != Similarity::Form)?, length, word));
                found.extend(bucket.split_terminator('\n').filter_map(guess).map(|it| (it.0, it.1, it.2.to_owned())));
            }
        })?;
    }
    found.iter_mut().for_each(|found| found.sort_unstable());
    Ok(found.into_iter().map(|found| found.into_iter().take(MAX_GUESSES).map(|(.., word)| word).collect()).collect())
}

fn letters(word: &str) -> u64 {
    word.chars().fold(0, |bits, c| bits | 1 << (c as u32 % 64))
}

#[cfg(test)]
mod tests {
    use super::Similarity::*;
    use super::*;

    #[test]
    fn longer_words_are_forgiven_more() {
        #[rustfmt::skip]
        let cases = [
            ("guards", "guard", Some(Form)), ("idempot", "idempotent", Some(Form)), ("failing", "failed", Some(Form)),
            ("elipsis", "ellipsis", Some(Typos(1))), ("recieve", "receive", Some(Typos(1))),
            ("idempatant", "idempotent", Some(Typos(2))), ("idempota", "idempotent", Some(PrefixTypo)),
            ("displaywidth", "strdisplaywidth", Some(Substring)), ("ошибко", "ошибка", Some(Typos(1))),
            ("test", "text", None), ("test", "latest", None), ("go", "good", None), ("12345", "12346", None),
        ];
        for (typed, other, expected) in cases {
            assert_eq!(Spelling::new(typed).compare(other), expected, "{typed} and {other}");
        }
    }
}
