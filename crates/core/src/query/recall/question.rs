//! Turns a question into stemmed keywords, and finds them in text.

use std::cell::RefCell;
use std::collections::HashMap;

use aho_corasick::{AhoCorasick, MatchKind};
use rust_stemmers::{Algorithm, Stemmer};

use crate::index::activity::Activity;
use crate::index::tokens;
use crate::query::search::term::Term;
use crate::{text, time};

pub const MAX_CHARS: usize = 4000;
const MAX_WORDS: usize = 48;
/// What a guess at a word counts for, as against the word itself.
pub const GUESS_BOOST: f32 = 0.7;
const MONTHS: &str = "january february march april may june july august september october november december";

const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being between \
    both but by can could d did do does doing during each for from had has have having he her here hers herself him \
    himself his how i if in into is it its itself just ll m me might more most my myself no nor not of on once only \
    or other our ours re s she should so some such t than that the their theirs them themselves then there these \
    they this those through to too us ve very was we were what when where which while who whom whose why will with \
    would you your yours";

#[derive(Debug)]
pub struct Word {
    /// As it was asked, but in lower case.
    pub text: String,
    /// The stem; in a script without spaces, a character or a bigram.
    stem: String,
    /// The prefix that the word's inflections share. The index does not stem, so it is queried by this.
    prefix: String,
    /// The query for all inflections.
    pub term: Term,
    /// The query for the word as typed.
    pub exact: Term,
    /// Whether every word that starts with [`Word::text`] counts.
    is_prefix: bool,
    /// The words that may have been meant instead.
    pub guesses: Vec<String>,
}

impl Word {
    pub fn make_prefix(&mut self) {
        self.is_prefix = true;
        if self.term == self.exact {
            self.term = Term::prefix(&self.text);
        }
    }
}

/// A keyword's number, and what a token counts for as that keyword.
type Form = (usize, f32);

pub struct Question {
    /// The keywords, without repeats, in the order asked.
    pub words: Vec<Word>,
    /// Finds any [`Word::prefix`] or guess.
    prefixes: AhoCorasick,
    stemmer: Stemmer,
    /// Caches which keyword a token is an inflection of, since stemming is slow.
    forms: RefCell<HashMap<String, Option<Form>>>,
}

impl Question {
    /// Drops the stop words of `asked`, unless it has no others.
    pub fn parse(asked: &str) -> Self {
        let mut all = Vec::new();
        ngrams(&text::uncoloured(&text::cut(asked, MAX_CHARS, "")), |ngram, _| all.push(ngram.to_owned()));
        let is_single = |ngram: &str| ngram.chars().count() == 1 && ngram.starts_with(tokens::is_unspaced);
        let in_pair = |ngram: &str| is_single(ngram) && all.iter().any(|other| other != ngram && other.contains(ngram));
        let is_keyword = |ngram: &&String| !is_stop_word(ngram) && !in_pair(ngram);
        let keywords: Vec<&String> = all.iter().filter(is_keyword).collect();
        let mut words: Vec<Word> = Vec::new();
        for ngram in if keywords.is_empty() { all.iter().collect() } else { keywords } {
            let (stem, prefix) = stem_and_prefix(ngram);
            let is_new = words.len() < MAX_WORDS && words.iter().all(|word| word.stem != stem);
            if let Some(exact) = Term::of(ngram).filter(|_| is_new) {
                let is_inflected = prefix.len() > 2 && !ngram.starts_with(tokens::is_unspaced);
                let term = if is_inflected { Term::prefix(&prefix) } else { exact.clone() };
                words.push(Word {
                    text: ngram.clone(),
                    stem,
                    prefix,
                    term,
                    exact,
                    is_prefix: false,
                    guesses: Vec::new(),
                });
            }
        }
        Self::of(words)
    }

    pub fn of(words: Vec<Word>) -> Self {
        let prefixes = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(words.iter().flat_map(|word| word.guesses.iter().chain([&word.prefix])))
            .expect("a few short words are within its limits");
        Self { words, prefixes, stemmer: Stemmer::create(Algorithm::English), forms: RefCell::default() }
    }

    /// Calls `found` with the number and byte offset of each keyword in `text`.
    pub fn scan(&self, text: &str, mut found: impl FnMut(usize, usize)) {
        self.scan_forms(text, |(word, _), at| found(word, at));
    }

    /// Tokenizing is slow, so only the text round a possible match is tokenized.
    pub fn scan_forms(&self, text: &str, mut found: impl FnMut(Form, usize)) {
        let lower = text.to_ascii_lowercase();
        let plain = self.prefixes.find_iter(&lower).map(|start| start.start());
        let mut offsets: Vec<usize> = plain.chain(tokens::non_ascii_letters(text)).collect();
        offsets.sort();
        let mut done = 0;
        for offset in offsets {
            if offset >= done {
                let run = tokens::run_at(text, offset);
                done = run.end;
                ngrams(&text[run.clone()], |ngram, at| _ = self.word_of(ngram).map(|word| found(word, run.start + at)));
            }
        }
    }

    /// The keyword that has the stem of `ngram`, or else one that was expanded to it.
    fn word_of(&self, ngram: &str) -> Option<Form> {
        let is_guess = |word: &Word| word.guesses.iter().any(|guess| guess == ngram);
        self.words.iter().find(|word| ngram.starts_with(&word.prefix) || is_guess(word))?;
        let mut forms = self.forms.borrow_mut();
        if let Some(known) = forms.get(ngram) {
            return *known;
        }
        let with_stem = |stem: &str| self.words.iter().position(|word| word.stem == stem);
        let started = || self.words.iter().position(|word| word.is_prefix && ngram.starts_with(&word.text));
        let own = with_stem(ngram).or_else(|| with_stem(&self.stemmer.stem(ngram))).or_else(started);
        let guessed = || Some((self.words.iter().position(is_guess)?, GUESS_BOOST));
        *forms.entry(ngram.into()).or_insert(own.map(|word| (word, 1.0)).or_else(guessed))
    }

    pub fn has_month(&self) -> bool {
        self.has_any_of(MONTHS)
    }

    /// `time` as text to match, if the question names its month. People ask for "the chat from 3 March"; without the
    /// month, a number is a version or a count.
    pub fn date(&self, time: i64) -> String {
        if self.has_any_of(&time::format(time, "%B")) { time::format(time, "%-d %B %Y") } else { String::new() }
    }

    /// The time in `activity` whose [`Question::date`] has the most keywords; none if the question names no month of it.
    pub fn best_time(&self, activity: &Activity) -> Option<i64> {
        let keywords = |time: i64| {
            let mut count = 0;
            self.scan(&self.date(time), |_, _| count += 1);
            count
        };
        activity.days().map(|(_, time)| (keywords(time), time)).max().filter(|it| it.0 > 0).map(|(_, time)| time)
    }

    fn has_any_of(&self, words: &str) -> bool {
        let mut is_found = false;
        self.scan(words, |_, _| is_found = true);
        is_found
    }

    pub fn terms(&self) -> Vec<Term> {
        self.words.iter().map(|word| word.term.clone().or(&word.guesses)).collect()
    }
}

pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop| stop == word)
}

/// A folded word's stem, and the prefix that its inflections share.
pub fn stem_and_prefix(word: &str) -> (String, String) {
    let stem = Stemmer::create(Algorithm::English).stem(word).into_owned();
    let prefix: String = word.chars().zip(stem.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c).collect();
    // A final `i` stands for `y` in other forms: `studies`, `study`.
    (stem, prefix.strip_suffix('i').filter(|rest| rest.len() > 2).unwrap_or(&prefix).to_owned())
}

/// Visits each token, and each bigram in a script without spaces, with the offset of its last token.
fn ngrams(text: &str, mut visit: impl FnMut(&str, usize)) {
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
            ngrams(&text, |ngram, at| expected.extend(question.word_of(ngram).map(|(word, _)| (word, at))));
            assert_eq!(found, expected, "{text}");
            met |= found.iter().fold(0, |words, (word, _)| words | 1 << word);
        }
        assert_eq!(met, (1 << question.words.len()) - 1);
    }
}
