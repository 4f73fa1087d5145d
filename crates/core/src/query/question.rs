//! The words of a question that are worth looking for.

use rust_stemmers::{Algorithm, Stemmer};

use super::term::Term;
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
    /// Which of them start with this byte, as bits.
    initials: [u64; 256],
    stemmer: Stemmer,
}

impl Question {
    /// Takes the telling words of `asked`, or all of them if none is.
    pub fn parse(asked: &str) -> Self {
        let mut all = Vec::new();
        units(&text::uncoloured(&text::cut(asked, MAX_CHARS, "")), |unit| all.push(unit.to_owned()));
        let is_single = |unit: &str| unit.chars().count() == 1 && unit.starts_with(tokens::is_unspaced);
        let in_pair = |unit: &str| is_single(unit) && all.iter().any(|other| other != unit && other.contains(unit));
        let is_telling = |unit: &&String| !is_stop_word(unit) && !in_pair(unit);
        let telling: Vec<&String> = all.iter().filter(is_telling).collect();
        let mut question = Self { words: Vec::new(), initials: [0; 256], stemmer: Stemmer::create(Algorithm::English) };
        for unit in if telling.is_empty() { all.iter().collect() } else { telling } {
            let (stem, start) = stem_and_start(unit);
            let is_inflected = start.len() > 2 && !unit.starts_with(tokens::is_unspaced);
            let term = if is_inflected { Some(Term::starting(&start)) } else { Term::of(unit) };
            let is_new = question.words.len() < MAX_WORDS && question.words.iter().all(|word| word.stem != stem);
            if let Some(term) = term.filter(|_| is_new) {
                question.initials[usize::from(unit.as_bytes()[0])] |= 1 << question.words.len();
                question.words.push(Word { stem, start, term });
            }
        }
        question
    }

    /// Calls `found` each time that `text` holds one of the question's words, with that word's number and how many words
    /// came before. Returns the text's length in words.
    pub fn scan(&self, text: &str, mut found: impl FnMut(usize, usize)) -> usize {
        let mut length = 0;
        units(text, |unit| {
            let mut alike = self.initials[usize::from(unit.as_bytes()[0])];
            while alike != 0 && !unit.starts_with(&self.words[alike.trailing_zeros() as usize].start) {
                alike &= alike - 1;
            }
            if alike != 0 {
                let is_stem = self.words.iter().any(|word| word.stem == unit);
                let stem = if is_stem { unit.into() } else { self.stemmer.stem(unit) };
                self.words.iter().position(|word| word.stem == stem).inspect(|&word| found(word, length));
            }
            length += 1;
        });
        length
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

/// Visits each token, and each pair of neighbours in a script without spaces.
fn units(text: &str, mut visit: impl FnMut(&str)) {
    let (mut pair, mut pair_end) = (String::new(), usize::MAX);
    tokens::scan(text, |token| {
        visit(token.text);
        if !token.text.as_bytes()[0].is_ascii() && token.text.starts_with(tokens::is_unspaced) {
            if token.span.start == pair_end {
                pair.push_str(token.text);
                visit(&pair);
            }
            token.text.clone_into(&mut pair);
            pair_end = token.span.end;
        }
    });
}
