//! The words of a question that are worth looking for.

use rust_stemmers::{Algorithm, Stemmer};

use super::syntax::Term;
use crate::index::tokens;
use crate::text;

const MAX_CHARS: usize = 4000;
const MAX_WORDS: usize = 48;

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
}

/// A question as its words.
pub struct Question {
    /// Each once, in the order asked.
    pub words: Vec<Word>,
    stemmer: Stemmer,
}

impl Question {
    /// Takes the telling words of `asked`, or all of them if none is.
    pub fn parse(asked: &str) -> Self {
        let mut all = Vec::new();
        units(&text::uncoloured(&text::cut(asked, MAX_CHARS, "")), |unit| all.push(unit.to_owned()));
        let is_single = |unit: &str| unit.chars().count() == 1 && unit.starts_with(tokens::is_unspaced);
        let in_pair = |unit: &str| is_single(unit) && all.iter().any(|other| other != unit && other.contains(unit));
        let is_telling = |unit: &&String| !STOP_WORDS.split(' ').any(|stop| stop == *unit) && !in_pair(unit);
        let telling: Vec<&String> = all.iter().filter(is_telling).collect();
        let mut question = Self { words: Vec::new(), stemmer: Stemmer::create(Algorithm::English) };
        for unit in if telling.is_empty() { all.iter().collect() } else { telling } {
            let stem = question.stemmer.stem(unit).into_owned();
            let start: String = unit.chars().zip(stem.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c).collect();
            let is_inflected = start.len() > 2 && !unit.starts_with(tokens::is_unspaced);
            // A final `i` stands for `y` in other forms: `studies`, `study`.
            let start = start.strip_suffix('i').filter(|rest| rest.len() > 2).unwrap_or(&start).to_owned();
            let term = if is_inflected { Some(Term::starting(&start)) } else { Term::of(unit) };
            if question.words.len() < MAX_WORDS && question.words.iter().all(|word| word.stem != stem) {
                question.words.extend(term.map(|term| Word { stem, start, term }));
            }
        }
        question
    }

    /// Calls `found` with the number of each of the question's words that `text` holds, each time that it does.
    /// Returns the text's length in words.
    pub fn scan(&self, text: &str, mut found: impl FnMut(usize)) -> usize {
        let mut length = 0;
        units(text, |unit| {
            length += 1;
            if self.words.iter().any(|word| unit.starts_with(&word.start)) {
                let stem = self.stemmer.stem(unit);
                self.words.iter().position(|word| word.stem == stem).map(&mut found);
            }
        });
        length
    }
}

/// Visits each token, and each pair of neighbours in a script without spaces.
fn units(text: &str, mut visit: impl FnMut(&str)) {
    let (mut pair, mut pair_end) = (String::new(), usize::MAX);
    tokens::scan(text, |token| {
        visit(token.text);
        if token.text.starts_with(tokens::is_unspaced) {
            if token.span.start == pair_end {
                pair.push_str(token.text);
                visit(&pair);
            }
            token.text.clone_into(&mut pair);
            pair_end = token.span.end;
        }
    });
}
