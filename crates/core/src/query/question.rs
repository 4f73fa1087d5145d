//! The words of a question that are worth looking for.

use std::cell::RefCell;
use std::collections::HashMap;

use aho_corasick::{AhoCorasick, MatchKind};
use rust_stemmers::{Algorithm, Stemmer};

use super::term::Term;
use crate::index::tokens;
use crate::{text, time};

const MAX_CHARS: usize = 4000;
const MAX_WORDS: usize = 48;
const MONTHS: &str = "january february march april may june july august september october november december";

/// English words that say nothing of a subject.
const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being between \
    both but by can could d did do does doing during each for from had has have having he her here hers herself him \
    himself his how i if in into is it its itself just ll m me might more most my myself no nor not of on once only \
    or other our ours re s she should so some such t than that the their theirs them themselves then there these \
    they this those through to too us ve very was we were what when where which while who whom whose why will with \
    would you your yours";

/// One thing to look for.
#[derive(Debug)]
pub struct Word {
    /// What all its forms stem to; in a script without spaces, a pair of characters.
    stem: String,
    /// How its forms start, which is all that the index, which does not stem, can be asked.
    start: String,
    /// That request to the index.
    pub term: Term,
    /// The request for the form that was asked alone.
    pub as_asked: Term,
}

/// A question as its words.
pub struct Question {
    /// Each once, in the order asked.
    pub words: Vec<Word>,
    /// Finds the [`Word::start`] of any of them.
    starts: AhoCorasick,
    stemmer: Stemmer,
    /// For each word of a text that starts like one of them, which it is a form of. Stemming is slow.
    forms: RefCell<HashMap<String, Option<usize>>>,
}

impl Question {
    /// Takes the telling words of `asked`, or all of them if none is.
    pub fn parse(asked: &str) -> Self {
        let mut all = Vec::new();
        units(&text::uncoloured(&text::cut(asked, MAX_CHARS, "")), |unit, _| all.push(unit.to_owned()));
        let is_single = |unit: &str| unit.chars().count() == 1 && unit.starts_with(tokens::is_unspaced);
        let in_pair = |unit: &str| is_single(unit) && all.iter().any(|other| other != unit && other.contains(unit));
        let is_telling = |unit: &&String| !is_stop_word(unit) && !in_pair(unit);
        let telling: Vec<&String> = all.iter().filter(is_telling).collect();
        let mut words: Vec<Word> = Vec::new();
        for unit in if telling.is_empty() { all.iter().collect() } else { telling } {
            let (stem, start) = stem_and_start(unit);
            let is_new = words.len() < MAX_WORDS && words.iter().all(|word| word.stem != stem);
            if let Some(as_asked) = Term::of(unit).filter(|_| is_new) {
                let is_inflected = start.len() > 2 && !unit.starts_with(tokens::is_unspaced);
                let term = if is_inflected { Term::starting(&start) } else { as_asked.clone() };
                words.push(Word { stem, start, term, as_asked });
            }
        }
        let starts = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(words.iter().map(|word| &word.start))
            .expect("a few short words are within its limits");
        Self { words, starts, stemmer: Stemmer::create(Algorithm::English), forms: RefCell::default() }
    }

    /// Calls `found` each time that `text` holds one of the question's words, with that word's number and its offset.
    /// Splitting all of a text into words is slow, so it splits only where one may be.
    pub fn scan(&self, text: &str, mut found: impl FnMut(usize, usize)) {
        let lower = text.to_ascii_lowercase();
        let plain = self.starts.find_iter(&lower).map(|start| start.start());
        let mut places: Vec<usize> = plain.chain(tokens::foreign_letters(text)).collect();
        places.sort();
        let mut done = 0;
        for place in places {
            if place >= done {
                let run = tokens::run_at(text, place);
                done = run.end;
                units(&text[run.clone()], |unit, at| _ = self.word_of(unit).map(|word| found(word, run.start + at)));
            }
        }
    }

    /// The number of the word of which `unit` is a form.
    fn word_of(&self, unit: &str) -> Option<usize> {
        self.words.iter().find(|word| unit.starts_with(&word.start))?;
        let mut forms = self.forms.borrow_mut();
        if let Some(known) = forms.get(unit) {
            return *known;
        }
        let with_stem = |stem: &str| self.words.iter().position(|word| word.stem == stem);
        *forms.entry(unit.into()).or_insert(with_stem(unit).or_else(|| with_stem(&self.stemmer.stem(unit))))
    }

    /// Whether it has the name of any month.
    pub fn names_a_month(&self) -> bool {
        self.names(MONTHS)
    }

    /// A time in the words that count for this question. People ask for "the chat from 3 March"; without the month, a
    /// number is a version or a count.
    pub fn date(&self, time: i64) -> String {
        if self.names(&time::format(time, "%B")) { time::format(time, "%-d %B %Y") } else { String::new() }
    }

    fn names(&self, words: &str) -> bool {
        let mut is_named = false;
        self.scan(words, |_, _| is_named = true);
        is_named
    }

    /// What highlights its words.
    pub fn terms(&self) -> Vec<Term> {
        self.words.iter().map(|word| word.term.clone()).collect()
    }
}

/// Whether a folded word says nothing of a subject.
pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop| stop == word)
}

/// What all the forms of a folded word stem to, and how they all start.
pub fn stem_and_start(word: &str) -> (String, String) {
    let stem = Stemmer::create(Algorithm::English).stem(word).into_owned();
    let start: String = word.chars().zip(stem.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c).collect();
    // A final `i` stands for `y` in other forms: `studies`, `study`.
    (stem, start.strip_suffix('i').filter(|rest| rest.len() > 2).unwrap_or(&start).to_owned())
}

/// Visits each token, and each pair of neighbours in a script without spaces, with the offset of its last token.
fn units(text: &str, mut visit: impl FnMut(&str, usize)) {
    let (mut pair, mut pair_end) = (String::new(), usize::MAX);
    tokens::scan(text, |token| {
        visit(token.text, token.span.start);
        if !token.text.as_bytes()[0].is_ascii() && token.text.starts_with(tokens::is_unspaced) {
            if token.span.start == pair_end {
                pair.push_str(token.text);
                visit(&pair, token.span.start);
            }
            token.text.clone_into(&mut pair);
            pair_end = token.span.end;
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_finds_what_splitting_all_of_the_text_would() {
        let question = Question::parse("Why do studies of the café parse C++ in 所有権?");
        let pieces =
            ["study", "STUDIES", "CAFÉ", "cafe\u{301}", "Parse", "sparse", "C++", "c", "所有", "権", "ＣＡＦＥ"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut met = 0;
        for _ in 0..500 {
            let mut piece = || [pieces[random.usize(..pieces.len())], ["", " ", "_", "—", "#"][random.usize(..5)]];
            let text: String = (0..6).flat_map(|_| piece()).collect();
            let (mut found, mut expected) = (Vec::new(), Vec::new());
            question.scan(&text, |word, at| found.push((word, at)));
            units(&text, |unit, at| expected.extend(question.word_of(unit).map(|word| (word, at))));
            assert_eq!(found, expected, "{text}");
            met |= found.iter().fold(0, |words, (word, _)| words | 1 << word);
        }
        assert_eq!(met, (1 << question.words.len()) - 1);
    }
}
