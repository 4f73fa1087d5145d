//! Where in a chat a query matches best, read from its files.

use std::cmp::Reverse;
use std::ops::Range;

use super::Finder;
use super::search::Hit;
use super::syntax::{Term, might_occur, occurrences};
use crate::chat::conversation::Conversation;
use crate::chat::passages::{passages, searchable};
use crate::store::Folder;
use crate::text;

const SNIPPET_CHARS: usize = 160;
/// How much of a long line is kept before its match.
const LEAD_BYTES: usize = 16;

/// The best match in one text.
#[derive(Debug)]
pub struct Match {
    /// How many different terms the text holds.
    pub terms: u32,
    /// The bytes of the first match on the line that holds the most different terms.
    pub span: Range<usize>,
}

impl Match {
    /// None if no term is in `text`.
    pub fn find(terms: &[Term], text: &str) -> Option<Self> {
        let found = might_occur(terms, text).then(|| occurrences(terms, text))?;
        let distinct =
            |found: &[(usize, Range<usize>)]| found.iter().fold(0u64, |set, (term, _)| set | 1 << term).count_ones();
        let lines = found.chunk_by(|(_, a), (_, b)| !text[a.end.min(b.end)..b.end].contains('\n'));
        let best = lines.min_by_key(|line| Reverse(distinct(line)))?;
        Some(Self { terms: distinct(&found), span: best[0].1.clone() })
    }

    /// The match's line, cut to a length fit for a list.
    pub fn line(&self, text: &str) -> String {
        let start = text[..self.span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let end = text[self.span.end..].find('\n').map_or(text.len(), |newline| self.span.end + newline);
        let earliest = text::boundary(text, self.span.start.saturating_sub(LEAD_BYTES));
        let from = if earliest > start {
            text[earliest..self.span.start].find(' ').map_or(earliest, |space| earliest + space)
        } else {
            start
        };
        let line = text::one_line(&text::cut(&text[from..end], SNIPPET_CHARS, "…"));
        if from > start { format!("…{line}") } else { line }
    }
}

/// The message that holds the most terms, and of those the first in the best field: its position, how many
/// terms it holds, and its matching line.
pub fn best_message(terms: &[Term], conversation: &Conversation) -> Option<(usize, u32, String)> {
    let mut passages: Vec<_> = passages(conversation).collect();
    passages.sort_by_key(|(_, field, _)| field.penalty());
    let mut best: Option<(usize, u32, String)> = None;
    for (position, _, message) in passages {
        let passage = searchable(message);
        let at_most = terms.chunks(1).filter(|term| might_occur(term, &passage)).count();
        if at_most <= best.as_ref().map_or(0, |best| best.1 as usize) {
            continue;
        }
        if let Some(found) =
            Match::find(terms, &passage).filter(|found| best.as_ref().is_none_or(|best| found.terms > best.1))
        {
            best = Some((position, found.terms, found.line(&passage)));
            if found.terms as usize == terms.len() {
                break;
            }
        }
    }
    best
}

impl Finder<'_> {
    /// A file that has gone or changed since it was indexed leaves the title as the snippet.
    pub(super) fn add_snippet(&self, folder: Folder, terms: &[Term], hit: &mut Hit) {
        let (mut matched, mut draft) = (0, None);
        if let Some(Ok(conversation)) = (folder == Folder::Chats).then(|| self.store.conversation(&hit.name)) {
            draft = conversation.chat.extra("draft").as_str().map(str::to_owned);
            if let Some((position, count, line)) = best_message(terms, &conversation) {
                (matched, hit.snippet, hit.message_index) = (count, line, conversation.message_index(position));
            }
        }
        let summary = (hit.has_summary && (matched as usize) < terms.len()).then(|| self.store.summary(&hit.name));
        for text in draft.into_iter().chain(summary.and_then(Result::ok).flatten()) {
            if let Some(found) = Match::find(terms, &text).filter(|found| found.terms > matched) {
                (matched, hit.snippet, hit.message_index) = (found.terms, found.line(&text), None);
            }
        }
    }
}
