//! Near matches: documents with some of a query's words, or with words like them.

use super::likely::{self, Clue, Findings, Likely};
use super::likeness::Resemblance;
use super::term::Term;
use crate::Result;
use crate::chat::passages::Field;
use crate::index::block::Tier;
use crate::index::fulltext::FullText;
use crate::store::Folder;

/// How many of the words that resemble a typed one are looked up.
const MOST_LIKE: usize = 12;
/// A query of more words was pasted, not typed: only its words that are nowhere can be slips.
const TYPED_WORDS: usize = 5;
/// How far a word counts that is no form of the typed one, and only resembles it.
const GUESS: f32 = 0.7;
/// How far a word counts that is not in what was said.
const WORK: f64 = 0.8;
/// A document that has no more than half of the words must score this share of what the best does.
const LEAST_SHARE: f64 = 1.0 / 3.0;

/// Where `words`, which are [`Term::near`], and those like them are.
pub fn find(fulltext: &FullText, folder: Folder, words: &[Term]) -> Result<Findings> {
    let (everywhere, mut clues, mut doubted) = ((folder, &Tier::ALL[..]), Vec::new(), Vec::new());
    for (number, likeness) in words.iter().filter_map(Term::likeness).enumerate() {
        let mut clue = Clue::default();
        clue.look_up(fulltext, &likeness.starting(), everywhere, 1.0)?;
        if likeness.has_others() && !clue.is_cut() && (words.len() <= TYPED_WORDS || clue.is_empty()) {
            doubted.push((number, likeness, Vec::new()));
        }
        clues.push(clue);
    }
    if let Some(shortest) = doubted.iter().map(|(_, likeness, _)| likeness.shortest()).min() {
        fulltext.vocabulary(shortest, |length, list| {
            for (number, likeness, like) in doubted.iter_mut().filter(|(_, likeness, _)| likeness.shortest() <= length)
            {
                let others = list.split_terminator('\n').filter(|word| !word.starts_with(&words[*number].words()[0]));
                like.extend(others.filter_map(|word| Some((likeness.of(word)?, length, word.to_owned()))));
            }
        })?;
    }
    for (number, _, mut like) in doubted {
        like.sort_unstable();
        like.truncate(MOST_LIKE);
        let (forms, guesses): (Vec<_>, Vec<_>) = like.into_iter().partition(|(how, ..)| *how == Resemblance::Form);
        for (like, strength) in [(forms, 1.0), (guesses, GUESS)].into_iter().filter(|(like, _)| !like.is_empty()) {
            let term = Term::any_of(like.into_iter().map(|(.., word)| word));
            clues[number].look_up(fulltext, &term, everywhere, strength)?;
        }
    }

    let weights = likely::weights(fulltext, &clues, fulltext.count(folder)?, |_| true)?;
    Ok(Findings::new(&clues, &weights, |field: Field| if field.is_talk() { 1.0 } else { WORK }))
}

/// The documents that are near enough to a query of this many words, the nearest first.
pub fn documents(findings: &Findings, words: usize) -> impl Iterator<Item = Likely<'_>> {
    let ranked = findings.ranked(|document| document.peak() + document.spread(1.0) / 4.0);
    let least = ranked.first().map_or(0.0, |(best, _)| best * LEAST_SHARE);
    let is_near =
        move |(score, document): &(f64, Likely)| *score >= least || document.words().count_ones() as usize * 2 > words;
    ranked.into_iter().filter(is_near).map(|(_, document)| document)
}
