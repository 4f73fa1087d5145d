//! When a word is near enough to the one typed: another form of it, a longer word that holds it, or a slip away.

use rust_stemmers::{Algorithm, Stemmer};

use super::question::stem_and_start;
use super::term::Term;

/// The least lengths in letters at which a typed word may start another, be inside one, have one slip, have one slip
/// though unfinished, and have two. Shorter words resemble too many.
const STARTS_FROM: usize = 3;
const INSIDE_FROM: usize = 5;
const SLIP_FROM: usize = 5;
const UNFINISHED_SLIP_FROM: usize = 7;
const TWO_SLIPS_FROM: usize = 9;

/// How a word resembles the one typed, the closest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resemblance {
    /// It starts with it, or has its stem.
    Form,
    /// It differs by this many letters.
    Slips(usize),
    /// It holds it.
    Inside,
    /// Its start differs by a letter.
    Unfinished,
}

/// A typed word, ready to be compared with many.
#[derive(Debug, Clone, PartialEq)]
pub struct Likeness {
    word: String,
    length: usize,
    letters: u64,
    stem: String,
    /// How all the forms of its stem start.
    start: String,
}

impl Likeness {
    /// For a folded word.
    pub fn to(word: &str) -> Self {
        let (stem, start) = stem_and_start(word);
        // A number that is nearly right is another number.
        let length = if word.bytes().all(|byte| byte.is_ascii_digit()) { 0 } else { word.chars().count() };
        Self { word: word.into(), length, letters: letters(word), stem, start }
    }

    /// What finds the words that start with it, or only itself if it is short.
    pub fn starting(&self) -> Term {
        if self.length >= STARTS_FROM { Term::starting(&self.word) } else { Term::any_of([self.word.clone()]) }
    }

    /// Whether it has forms or near words that [`Likeness::starting`] does not find.
    pub fn has_others(&self) -> bool {
        self.length > STARTS_FROM
    }

    /// The least length in bytes of a word that can resemble it.
    pub fn shortest(&self) -> usize {
        self.start.len().min(self.length.saturating_sub(2))
    }

    /// How `other` resembles it, if it does.
    pub fn of(&self, other: &str) -> Option<Resemblance> {
        if self.length < STARTS_FROM {
            return (other == self.word).then_some(Resemblance::Form);
        }
        let has_stem =
            || other.starts_with(&self.start) && Stemmer::create(Algorithm::English).stem(other) == self.stem;
        if other.starts_with(&self.word) || has_stem() {
            return Some(Resemblance::Form);
        }
        let slips = usize::from(self.length >= SLIP_FROM) + usize::from(self.length >= TWO_SLIPS_FROM);
        // Each slip loses at most one of its letters. This rules out nearly every word, and quickly.
        let lost = (self.letters & !letters(other)).count_ones() as usize;
        if slips == 0 || lost > slips {
            return None;
        }
        let distance = |other: &str, most: usize| {
            let is_alike = other.chars().count().abs_diff(self.length) <= most
                && (letters(other) & !self.letters).count_ones() as usize <= most;
            is_alike.then(|| strsim::osa_distance(&self.word, other)).filter(|&distance| distance <= most)
        };
        let start = || other.get(..self.word.len()).filter(|_| self.length >= UNFINISHED_SLIP_FROM);
        (distance(other, slips).map(Resemblance::Slips))
            .or_else(|| (self.length >= INSIDE_FROM && other.contains(&self.word)).then_some(Resemblance::Inside))
            .or_else(|| distance(start()?, 1).map(|_| Resemblance::Unfinished))
    }
}

fn letters(word: &str) -> u64 {
    word.chars().fold(0, |bits, c| bits | 1 << (c as u32 % 64))
}

#[cfg(test)]
mod tests {
    use super::Resemblance::*;
    use super::*;

    #[test]
    fn longer_words_are_forgiven_more() {
        #[rustfmt::skip]
        let cases = [
            ("guards", "guard", Some(Form)), ("idempot", "idempotent", Some(Form)), ("failing", "failed", Some(Form)),
            ("elipsis", "ellipsis", Some(Slips(1))), ("recieve", "receive", Some(Slips(1))),
            ("idempatant", "idempotent", Some(Slips(2))), ("idempota", "idempotent", Some(Unfinished)),
            ("displaywidth", "strdisplaywidth", Some(Inside)), ("ошибко", "ошибка", Some(Slips(1))),
            ("test", "text", None), ("test", "latest", None), ("go", "good", None), ("12345", "12346", None),
        ];
        for (typed, other, expected) in cases {
            assert_eq!(Likeness::to(typed).of(other), expected, "{typed} and {other}");
        }
    }
}
