//! A query term: its FTS5 expression, and its occurrences in a text.

use std::ops::Range;

use super::spelling::Spelling;
use crate::index::block::{self, Tier};
use crate::index::tokens::{self, Role};
use crate::store::Folder;
use crate::text;

/// A word or a phrase.
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    /// The ways to tokenize the term: `parseConfig` is `parseconfig`, or `parse` then `config`.
    variants: Vec<Vec<String>>,
    mode: Mode,
}

#[derive(Debug, Clone, PartialEq)]
enum Mode {
    Exact,
    Prefix,
    Fuzzy(Spelling),
}

impl Term {
    /// The term for exactly these words; none if there are none.
    pub fn of(words: &str) -> Option<Self> {
        let (mut whole, mut split) = (Vec::<String>::new(), Vec::<String>::new());
        tokens::scan(words, |token| {
            whole.extend((token.role != Role::Part).then(|| token.text.into()));
            split.extend((token.role != Role::Compound).then(|| token.text.into()));
        });
        let has_parts = split.len() > whole.len();
        let variants = [Some(whole), has_parts.then_some(split)].into_iter().flatten().collect::<Vec<_>>();
        (!variants[0].is_empty()).then_some(Self { variants, mode: Mode::Exact })
    }

    /// The term for every word that starts with `token`.
    pub(crate) fn prefix(token: &str) -> Self {
        Self { variants: vec![vec![token.into()]], mode: Mode::Prefix }
    }

    /// The term for every word that resembles `token`.
    pub(super) fn fuzzy(token: &str) -> Self {
        Self { variants: vec![vec![token.into()]], mode: Mode::Fuzzy(Spelling::new(token)) }
    }

    pub(crate) fn any_of(tokens: impl IntoIterator<Item = String>) -> Self {
        Self { variants: tokens.into_iter().map(|token| vec![token]).collect(), mode: Mode::Exact }
    }

    pub(super) fn make_prefix(&mut self) {
        self.mode = Mode::Prefix;
    }

    /// The term's words, with compounds unsplit.
    pub(super) fn words(&self) -> &[String] {
        &self.variants[0]
    }

    /// This term, or any of `tokens`.
    pub(crate) fn or(mut self, tokens: &[String]) -> Self {
        self.variants.extend(tokens.iter().map(|token| vec![token.clone()]));
        self
    }

    pub(super) fn is_prefix(&self) -> bool {
        self.mode == Mode::Prefix
    }

    /// Whether the term has several tokens. The index has no positions, so a match must be confirmed in the text.
    pub(crate) fn is_phrase(&self) -> bool {
        self.variants.iter().any(|tokens| tokens.len() > 1)
    }

    /// The FTS5 expression for these tiers. Tokens have no quotes, so the user's text cannot become syntax.
    pub(crate) fn expression(&self, folder: Folder, tiers: &[Tier]) -> String {
        let all_of = |tag: char, tokens: &[String]| {
            let (last, others) = tokens.split_last().expect("a spelling has tokens");
            let last = match block::initial(last) {
                _ if self.mode != Mode::Prefix => format!("\"{tag}{last}\""),
                Some(initial) => format!("\"{tag}{initial}\""),
                None => format!("\"{tag}{last}\"*"),
            };
            format!("({}{last})", others.iter().map(|token| format!("\"{tag}{token}\" AND ")).collect::<String>())
        };
        let ways = tiers.iter().flat_map(|tier| self.variants.iter().map(|tokens| all_of(tier.tag(folder), tokens)));
        ways.collect::<Vec<_>>().join(" OR ")
    }

    /// Whether the term occurs in `text`.
    pub(crate) fn is_in(&self, text: &str) -> bool {
        let mut is_found = false;
        visit_occurrences(std::slice::from_ref(self), text, |_, _| {
            is_found = true;
            false
        });
        is_found
    }

    fn token_matches(&self, variant: &[String], at: usize, token: &str) -> bool {
        match &self.mode {
            Mode::Prefix if at + 1 == variant.len() => token.starts_with(&variant[at]),
            Mode::Fuzzy(spelling) => spelling.compare(token).is_some(),
            _ => token == variant[at],
        }
    }
}

/// An offset before which no term starts; none if no term can occur. Much faster than tokenizing `text`.
fn earliest(terms: &[Term], text: &str) -> Option<usize> {
    if terms.iter().any(|term| matches!(term.mode, Mode::Fuzzy(_))) {
        return Some(0);
    }
    let lower = text.to_ascii_lowercase();
    let start_of = |tokens: &Vec<String>| {
        let find = |token: &String| memchr::memmem::find(lower.as_bytes(), token.as_bytes());
        tokens[1..].iter().all(|token| find(token).is_some()).then(|| find(&tokens[0])).flatten()
    };
    let plain = terms.iter().flat_map(|term| &term.variants).filter_map(start_of).min();
    let is_phrase = terms.iter().any(Term::is_phrase);
    let searched = if is_phrase { text } else { &text[..text::boundary(text, plain.unwrap_or(text.len()))] };
    let at = tokens::non_ascii_letters(searched).next().map(|at| if is_phrase { 0 } else { at }).or(plain)?;
    Some(text.as_bytes()[..at].iter().rposition(u8::is_ascii_whitespace).unwrap_or(0))
}

/// Where `terms` occur in `text`: each occurrence's term number and bytes, in the order in which they end.
pub(crate) fn occurrences(terms: &[Term], text: &str) -> Vec<(usize, Range<usize>)> {
    let mut found = Vec::new();
    visit_occurrences(terms, text, |term, span| {
        found.push((term, span));
        true
    });
    found
}

/// `text` in runs, each with whether it is an occurrence of a term. None is empty.
pub fn split_at_matches<'a>(terms: &[Term], text: &'a str) -> Vec<(&'a str, bool)> {
    let (mut runs, mut at) = (Vec::new(), 0);
    for (_, span) in occurrences(terms, text) {
        if span.start >= at {
            runs.extend([(&text[at..span.start], false), (&text[span.clone()], true)]);
            at = span.end;
        }
    }
    runs.into_iter().chain([(&text[at..], false)]).filter(|(run, _)| !run.is_empty()).collect()
}

/// Visits the [`occurrences`], until soon after `visit` returns false.
pub(crate) fn visit_occurrences(terms: &[Term], text: &str, mut visit: impl FnMut(usize, Range<usize>) -> bool) {
    let Some(from) = earliest(terms, text) else { return };
    let variants: Vec<(usize, &[String])> =
        terms.iter().enumerate().flat_map(|(n, term)| term.variants.iter().map(move |it| (n, &it[..]))).collect();
    // Partial matches: the term, its variant, how many tokens have matched, and their bytes.
    let mut partial: Vec<(usize, &[String], usize, Range<usize>)> = Vec::new();
    tokens::scan_while(&text[from..], |token| {
        let (start, mut goes_on) = (token.span.start, true);
        let first = variants.iter().filter(|(term, variant)| terms[*term].token_matches(variant, 0, token.text));
        partial.extend(first.map(|&(term, variant)| (term, variant, 0, start..start)));
        partial.retain_mut(|(term, variant, matched, span)| {
            // Skip the parts of a compound that has just matched whole.
            if start < span.end {
                return true;
            }
            if *matched > 0 && !terms[*term].token_matches(variant, *matched, token.text) {
                // A compound that does not match may still do so by its first part.
                return token.role == Role::Compound;
            }
            (*matched, span.end) = (*matched + 1, token.span.end);
            if *matched == variant.len() {
                goes_on &= visit(*term, from + span.start..from + span.end);
            }
            *matched < variant.len()
        });
        goes_on
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn occurrences_are_the_bytes_as_written() {
        let text = "call parseConfig, PARSE_CONFIG or Café";
        let terms = [Term::of("parse_config").unwrap(), Term::prefix("caf")];
        let found: Vec<_> = occurrences(&terms, text).into_iter().map(|(_, span)| &text[span]).collect();
        assert_eq!(found, ["parseConfig", "PARSE_CONFIG", "Café"]);
    }

    #[test]
    fn an_accent_in_any_word_of_a_phrase_does_not_hide_it() {
        for text in ["so un café noir", "so un cafe\u{301} noir", "so ún cafe noir"] {
            assert!(Term::of("un cafe noir").unwrap().is_in(text), "{text}");
        }
        assert!(!Term::of("un noir").unwrap().is_in("un café noir"));
    }
}
