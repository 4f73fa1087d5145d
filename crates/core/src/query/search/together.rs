//! The exact matches of a question. A long chat has all of a sentence's words somewhere, so they count only where they
//! stand together.

use std::cmp::Reverse;

use super::snippet::{Match, Snippet};
use super::term::{Term, visit_occurrences};
use crate::Result;
use crate::index::block::{Block, BlockId, Tier};
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::store::Folder;

/// Terms are together within twice the length of the query, and this many bytes more.
const SLACK_BYTES: usize = 32;

/// The blocks of a tier that have every term, by document.
pub fn blocks(fulltext: &FullText, folder: Folder, tier: Tier, terms: &[Term]) -> Result<Vec<BlockId>> {
    let each = Vec::from_iter(terms.iter().map(|term| format!("({})", term.expression(folder, &[tier]))));
    fulltext.matches(&each.join(" AND "), ALL_KEYS, usize::MAX)
}

/// The first place in a block where the terms of a query of `typed_bytes` stand together.
pub fn snippet(block: &Block, terms: &[Term], typed_bytes: usize) -> Option<Snippet> {
    block.passages().find_map(|(origin, text)| {
        let found = find(terms, text, 2 * typed_bytes + SLACK_BYTES)?;
        Some(Snippet { terms: found.terms, origin, line: found.line(text) })
    })
}

fn find(terms: &[Term], text: &str, within: usize) -> Option<Match> {
    let (mut latest, mut found) = (vec![None; terms.len()], None);
    visit_occurrences(terms, text, |term, span| {
        let end = span.end;
        latest[term] = Some((Reverse(span.start), end));
        if latest.iter().all(|seen| seen.is_some_and(|(Reverse(start), _)| end - start <= within)) {
            found = found.or(latest.iter().copied().max().flatten());
        }
        found.is_none()
    });
    found.map(|(Reverse(start), end)| Match { terms: terms.len() as u32, span: start..end })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_are_together_in_any_order_but_not_far_apart() {
        let terms = ["cache", "is", "slow"].map(|word| Term::of(word).unwrap());
        let text = "The cache is warm, and all else that we have tried is fine. Slow is the\ncache.";
        assert_eq!(find(&terms, text, 20).map(|found| &text[found.span]), Some("Slow"));
        assert!(find(&terms, text, 10).is_none());
    }
}
