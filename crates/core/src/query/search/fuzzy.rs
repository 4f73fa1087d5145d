//! Fuzzy search: finds documents with only some of a query's words, or with similar words from the vocabulary. Users
//! know its hits as near matches.

use super::spelling::Similarity;
use super::term::Term;
use crate::Result;
use crate::index::block::Tier;
use crate::index::fulltext::FullText;
use crate::index::passages::Field;
use crate::query::recall::postings::{self, DocumentHits, Postings, TermHits};
use crate::store::Folder;

/// The most similar words that a typed word is expanded to.
const MAX_EXPANSIONS: usize = 12;
/// A longer query was pasted, not typed, so only its words without postings are expanded.
const TYPED_WORDS: usize = 5;
/// The boost of a match by typo or substring, as against one by prefix or stem.
const GUESS_BOOST: f32 = 0.7;
/// The boost of a match in tool text.
const TOOL_BOOST: f64 = 0.8;
/// A document with at most half of the words must reach this share of the best score.
const MIN_SHARE_OF_BEST: f64 = 1.0 / 3.0;

/// The term hits of `words`, which are [`Term::fuzzy`], and of their expansions.
pub fn find(fulltext: &FullText, folder: Folder, words: &[Term]) -> Result<TermHits> {
    let (everywhere, mut postings, mut to_expand) = ((folder, &Tier::ALL[..]), Vec::new(), Vec::new());
    for (number, spelling) in words.iter().filter_map(Term::spelling).enumerate() {
        let mut list = Postings::default();
        list.fetch(fulltext, &spelling.term(), everywhere, 1.0)?;
        if spelling.needs_vocabulary() && !list.is_truncated() && (words.len() <= TYPED_WORDS || list.is_empty()) {
            to_expand.push((number, spelling, Vec::new()));
        }
        postings.push(list);
    }
    if let Some(shortest) = to_expand.iter().map(|(_, spelling, _)| spelling.shortest()).min() {
        fulltext.vocabulary(shortest, |length, bucket| {
            for (number, spelling, similar) in to_expand.iter_mut().filter(|(_, it, _)| it.shortest() <= length) {
                let others = bucket.split_terminator('\n').filter(|word| !word.starts_with(&words[*number].words()[0]));
                similar.extend(others.filter_map(|word| Some((spelling.compare(word)?, length, word.to_owned()))));
            }
        })?;
    }
    for (number, _, mut similar) in to_expand {
        similar.sort_unstable();
        similar.truncate(MAX_EXPANSIONS);
        let (forms, guesses): (Vec<_>, Vec<_>) = similar.into_iter().partition(|(how, ..)| *how == Similarity::Form);
        for (similar, boost) in [(forms, 1.0), (guesses, GUESS_BOOST)].into_iter().filter(|it| !it.0.is_empty()) {
            let term = Term::any_of(similar.into_iter().map(|(.., word)| word));
            postings[number].fetch(fulltext, &term, everywhere, boost)?;
        }
    }

    let idfs = postings::idfs(fulltext, &postings, fulltext.count(folder)?, |_| true)?;
    Ok(TermHits::new(&postings, &idfs, |field: Field| if field.is_talk() { 1.0 } else { TOOL_BOOST }))
}

/// The documents that match a query of this many words well enough, best first.
pub fn documents(hits: &TermHits, words: usize) -> impl Iterator<Item = DocumentHits<'_>> {
    let ranked = hits.ranked(|document| document.best_block_score() + document.tf_idf(1.0) / 4.0);
    let least = ranked.first().map_or(0.0, |(best, _)| best * MIN_SHARE_OF_BEST);
    let is_kept = move |(score, document): &(f64, DocumentHits)| {
        *score >= least || document.words().count_ones() as usize * 2 > words
    };
    ranked.into_iter().filter(is_kept).map(|(_, document)| document)
}
