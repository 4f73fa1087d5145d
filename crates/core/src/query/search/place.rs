//! Finds a hit's words among the lines of a chat's buffer, so that it opens with the cursor on them.

use std::cmp::Reverse;

use serde::Deserialize;

use super::snippet::Match;
use super::syntax::Query;
use super::term::Term;
use crate::{text, time};

/// What found a chat.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Sought {
    /// The query as typed.
    pub query: String,
    /// Whether the hit was a near match.
    pub near: bool,
    /// The hit's snippet.
    pub snippet: String,
    /// The number of the message that has the snippet.
    pub message_index: Option<usize>,
}

impl Sought {
    pub(crate) fn terms(&self) -> Vec<Term> {
        Query::parse(&self.query, time::now()).highlighted(self.near)
    }

    fn quoted(&self) -> &str {
        self.snippet.trim_matches('…').trim()
    }

    /// Whether the snippet is from this line of a message.
    pub(crate) fn is_snippet(&self, line: &str) -> bool {
        self.message_index.is_some() && !self.quoted().is_empty() && text::one_line(line).contains(self.quoted())
    }

    /// The line (from 1) and byte (from 0) of the match. The message's text starts at the line `start`; what is before
    /// that may be its reasoning, or another message.
    pub fn find_in(&self, lines: &[String], start: usize) -> Option<[usize; 2]> {
        let terms = self.terms();
        let place = |(number, line): (usize, &String)| {
            let found = Match::find(&terms, line)?;
            // A long line may have one of the words well before the part that the row showed.
            let shown =
                line.find(self.quoted()).and_then(|from| Some(from + Match::find(&terms, &line[from..])?.span.start));
            let rank = (self.is_snippet(line), number >= start, found.terms, Reverse(number.abs_diff(start)));
            Some((rank, [number, shown.unwrap_or(found.span.start)]))
        };
        (1..).zip(lines).filter_map(place).max().map(|(_, place)| place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_snippets_line_comes_first_and_then_the_messages_own() {
        let lines = ["a red walrus", "Reply", "one walrus", "the red  walrus"].map(String::from);
        let find = |query: &str, near, snippet: &str| {
            Sought { query: query.into(), near, snippet: snippet.into(), message_index: Some(1) }.find_in(&lines, 2)
        };
        assert_eq!(find("walrus red", false, "…a red walrus"), Some([1, 2]));
        assert_eq!(find("walrus red", false, "not drawn"), Some([4, 4]));
        assert_eq!(find("walrsu", true, ""), Some([3, 4]));
        assert_eq!(find("walrsu", false, ""), None);
    }
}
