//! Lets the words of a typed query match more: the words that start with them, and those that they may be a typo of.
//! Only near matches have this. For an LLM, it would turn a subject that no chat has into an answer.

use super::question::Question;
use crate::Result;
use crate::index::block::Tier;
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::query::search::spelling::{self, Spelling};
use crate::query::search::term::Term;
use crate::store::Folder;

/// A keyword that is in this many blocks is taken to be spelt right. In a question, one block is enough.
const COMMON_BLOCKS: usize = 50;

/// A query from the search box.
pub struct Typed<'a> {
    pub text: &'a str,
    /// A question has enough other words, so only those that the index lacks are expanded.
    pub is_question: bool,
    /// Whether the last word may still be being typed.
    pub is_unfinished: bool,
}

pub fn expand(question: Question, typed: &Typed, fulltext: &FullText, folder: Folder) -> Result<Question> {
    let has = |term: &Term, blocks: usize| -> Result<bool> {
        Ok(fulltext.matches(&term.expression(folder, &Tier::ALL), ALL_KEYS, blocks)?.len() == blocks)
    };
    let (mut words, mut doubted, mut spellings) = (question.words, Vec::new(), Vec::new());
    let text = typed.text.to_lowercase();
    for word in words.iter_mut().filter(|word| !word.exact.is_phrase()) {
        let spelling = Spelling::new(&word.text);
        let is_known = has(&word.exact, if typed.is_question { 1 } else { COMMON_BLOCKS })?;
        let is_last = typed.is_unfinished && text.ends_with(&word.text);
        if spelling.may_be_prefix() && (is_last || !typed.is_question || !is_known) {
            word.make_prefix();
        }
        if !(is_known || (typed.is_question && has(&word.term, 1)?)) {
            doubted.push(word);
            spellings.push(spelling);
        }
    }
    doubted.into_iter().zip(spelling::guesses(fulltext, &spellings)?).for_each(|(word, found)| word.guesses = found);
    Ok(Question::of(words))
}
