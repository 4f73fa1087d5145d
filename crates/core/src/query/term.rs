//! One thing to look for: how the index is asked for it, and where it stands in a text.

use std::ops::Range;

use super::likeness::Likeness;
use crate::index::block::{self, Tier};
use crate::index::tokens::{self, Role};
use crate::store::Folder;
use crate::text;

/// A word or a phrase.
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    /// The ways to spell it as tokens: `parseConfig` is `parseconfig`, or `parse` then `config`.
    spellings: Vec<Vec<String>>,
    /// What its last token matches.
    ending: Ending,
}

#[derive(Debug, Clone, PartialEq)]
enum Ending {
    Whole,
    Prefix,
    Near(Likeness),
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
        let spellings = [Some(whole), has_parts.then_some(split)].into_iter().flatten().collect::<Vec<_>>();
        (!spellings[0].is_empty()).then_some(Self { spellings, ending: Ending::Whole })
    }

    /// The term for every word that starts with `token`.
    pub fn starting(token: &str) -> Self {
        Self { spellings: vec![vec![token.into()]], ending: Ending::Prefix }
    }

    /// The term for every word that resembles `token`.
    pub(super) fn near(token: &str) -> Self {
        Self { spellings: vec![vec![token.into()]], ending: Ending::Near(Likeness::to(token)) }
    }

    /// The term for any of these tokens.
    pub(super) fn any_of(tokens: impl IntoIterator<Item = String>) -> Self {
        Self { spellings: tokens.into_iter().map(|token| vec![token]).collect(), ending: Ending::Whole }
    }

    /// Lets its last token be only the start of a word.
    pub(super) fn leave_open(&mut self) {
        self.ending = Ending::Prefix;
    }

    /// Its whole words.
    pub(super) fn words(&self) -> &[String] {
        &self.spellings[0]
    }

    pub(super) fn likeness(&self) -> Option<&Likeness> {
        if let Ending::Near(likeness) = &self.ending { Some(likeness) } else { None }
    }

    /// Whether a block that [`Term::expression`] finds may only have its words, and not in a row.
    pub fn is_phrase(&self) -> bool {
        self.spellings.iter().any(|tokens| tokens.len() > 1)
    }

    /// What finds it in these tiers, in FTS5's syntax. Tokens hold no quotes, so the user's text cannot become syntax.
    pub fn expression(&self, folder: Folder, tiers: &[Tier]) -> String {
        let all_of = |tag: char, tokens: &[String]| {
            let (last, others) = tokens.split_last().expect("a spelling has tokens");
            let last = match block::initial(last) {
                _ if self.ending != Ending::Prefix => format!("\"{tag}{last}\""),
                Some(initial) => format!("\"{tag}{initial}\""),
                None => format!("\"{tag}{last}\"*"),
            };
            format!("({}{last})", others.iter().map(|token| format!("\"{tag}{token}\" AND ")).collect::<String>())
        };
        let ways = tiers.iter().flat_map(|tier| self.spellings.iter().map(|tokens| all_of(tier.tag(folder), tokens)));
        ways.collect::<Vec<_>>().join(" OR ")
    }

    /// Whether it stands anywhere in `text`.
    pub fn is_in(&self, text: &str) -> bool {
        let mut is_found = false;
        visit_occurrences(std::slice::from_ref(self), text, |_, _| {
            is_found = true;
            false
        });
        is_found
    }

    fn fits(&self, spelling: &[String], at: usize, token: &str) -> bool {
        match &self.ending {
            Ending::Prefix if at + 1 == spelling.len() => token.starts_with(&spelling[at]),
            Ending::Near(likeness) => likeness.of(token).is_some(),
            _ => token == spelling[at],
        }
    }
}

/// A place in `text` before which no term starts; none if no term is there. It takes a fraction of the time that
/// splitting the text into words does.
fn earliest(terms: &[Term], text: &str) -> Option<usize> {
    if terms.iter().any(|term| term.likeness().is_some()) {
        return Some(0);
    }
    let lower = text.to_ascii_lowercase();
    let start_of = |tokens: &Vec<String>| {
        let find = |token: &String| memchr::memmem::find(lower.as_bytes(), token.as_bytes());
        tokens[1..].iter().all(|token| find(token).is_some()).then(|| find(&tokens[0])).flatten()
    };
    let plain = terms.iter().flat_map(|term| &term.spellings).filter_map(start_of).min();
    let is_phrase = terms.iter().any(Term::is_phrase);
    let searched = if is_phrase { text } else { &text[..text::boundary(text, plain.unwrap_or(text.len()))] };
    let at = tokens::foreign_letters(searched).next().map(|foreign| if is_phrase { 0 } else { foreign }).or(plain)?;
    Some(text.as_bytes()[..at].iter().rposition(u8::is_ascii_whitespace).unwrap_or(0))
}

/// Where `terms` occur in `text`: each occurrence's term number and bytes, in the order in which they end.
pub fn occurrences(terms: &[Term], text: &str) -> Vec<(usize, Range<usize>)> {
    let mut found = Vec::new();
    visit_occurrences(terms, text, |term, span| {
        found.push((term, span));
        true
    });
    found
}

/// Visits the [`occurrences`], until soon after `visit` returns false.
pub fn visit_occurrences(terms: &[Term], text: &str, mut visit: impl FnMut(usize, Range<usize>) -> bool) {
    let Some(from) = earliest(terms, text) else { return };
    let spellings: Vec<(usize, &[String])> =
        terms.iter().enumerate().flat_map(|(n, term)| term.spellings.iter().map(move |it| (n, &it[..]))).collect();
    // Matches under way: the term, its spelling, how many tokens of that have matched, and their bytes.
    let mut begun: Vec<(usize, &[String], usize, Range<usize>)> = Vec::new();
    tokens::scan_while(&text[from..], |token| {
        let (start, mut goes_on) = (token.span.start, true);
        let starting = spellings.iter().filter(|(term, spelling)| terms[*term].fits(spelling, 0, token.text));
        begun.extend(starting.map(|&(term, spelling)| (term, spelling, 0, start..start)));
        begun.retain_mut(|(term, spelling, matched, span)| {
            // A part of the compound that it has just matched.
            if start < span.end {
                return true;
            }
            if *matched > 0 && !terms[*term].fits(spelling, *matched, token.text) {
                // The compound's first part still may.
                return token.role == Role::Compound;
            }
            (*matched, span.end) = (*matched + 1, token.span.end);
            if *matched == spelling.len() {
                goes_on &= visit(*term, from + span.start..from + span.end);
            }
            *matched < spelling.len()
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
        let terms = [Term::of("parse_config").unwrap(), Term::starting("caf")];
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
