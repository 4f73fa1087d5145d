//! Snippets: finds the line of a text or chat that matches a query best.

use std::ops::Range;

use super::term::{Term, visit_occurrences};
use crate::chat::Conversation;
use crate::index::block::{BlockId, Key, PassageOrigin};
use crate::index::fulltext::FullText;
use crate::index::passages::{Field, Passage, Source, passages, sources};
use crate::{Result, text};

/// At most this many of a chat's blocks are read for its snippet.
const BLOCKS_READ: usize = 6;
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
    pub fn find(terms: &[Term], text: &str) -> Option<Self> {
        /// The terms on a line, as bits, and the first match there.
        type Line = (u64, Range<usize>);
        let (mut all, mut end) = (0u64, 0);
        let (mut line, mut best): (Option<Line>, Option<Line>) = (None, None);
        visit_occurrences(terms, text, |term, span| {
            let is_same_line = !text[end.min(span.end)..span.end].contains('\n');
            (all, end) = (all | 1 << term, span.end);
            let (held, first) = line.take().filter(|_| is_same_line).unwrap_or((0, span));
            let held = held | 1 << term;
            if best.as_ref().is_none_or(|(most, _)| held.count_ones() > most.count_ones()) {
                best = Some((held, first.clone()));
            }
            line = Some((held, first));
            (held.count_ones() as usize) < terms.len()
        });
        best.map(|(_, span)| Self { terms: all.count_ones(), span })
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

/// The line that shows why a chat was found.
pub struct Snippet {
    /// How many different terms its passage holds.
    pub terms: u32,
    pub origin: PassageOrigin,
    pub line: String,
}

pub enum Scan {
    Found(Snippet),
    /// No term is in the document's blocks.
    Absent,
    /// Only the postings can tell.
    Undecided,
}

impl Snippet {
    /// Reads a document's first blocks from `field` on, without using postings.
    pub fn scan(fulltext: &FullText, terms: &[Term], key: Key, field: Field) -> Result<Scan> {
        let (own, all) = (fulltext.blocks(key, field..=Field::Incidental)?, terms.len() as u32);
        Ok(match Self::of_blocks(fulltext, terms, &Vec::from_iter(own.iter().map(|&id| (id, all))))? {
            Some(snippet) if snippet.terms == all => Scan::Found(snippet),
            None if own.len() <= BLOCKS_READ => Scan::Absent,
            _ => Scan::Undecided,
        })
    }

    /// The snippet of the first passage with the most terms. `blocks` come best first, each with an upper bound on its
    /// terms.
    pub fn of_blocks(fulltext: &FullText, terms: &[Term], blocks: &[(BlockId, u32)]) -> Result<Option<Self>> {
        let mut best: Option<Self> = None;
        for &(id, most) in blocks.iter().filter(|(id, _)| id.field() != Field::Title).take(BLOCKS_READ) {
            let held = |best: &Option<Self>| best.as_ref().map_or(0, |best| best.terms);
            if held(&best) >= most {
                continue;
            }
            for (origin, text) in fulltext.block(id)?.passages() {
                if let Some(found) = Match::find(terms, text).filter(|found| found.terms > held(&best)) {
                    best = Some(Self { terms: found.terms, origin, line: found.line(text) });
                }
                if held(&best) >= most {
                    break;
                }
            }
        }
        Ok(best)
    }
}

/// The position and field of the message with the most terms, or of the message number `preferred` if that has any.
/// Ties go to the better field, then the earlier.
pub fn best_message(terms: &[Term], conversation: &Conversation, preferred: Option<usize>) -> Option<(usize, Field)> {
    let is_preferred =
        |source: &Source| preferred.is_some() && conversation.message_index(source.position) == preferred;
    let own = sources(conversation).filter(is_preferred).flat_map(Source::passages);
    best_passage(terms, own.collect()).or_else(|| best_passage(terms, passages(conversation).collect()))
}

fn best_passage(terms: &[Term], mut passages: Vec<Passage>) -> Option<(usize, Field)> {
    passages.sort_by_key(|passage| passage.field);
    let (mut best, mut most) = (None, 0);
    for passage in passages {
        if let Some(found) = Match::find(terms, &passage.text).filter(|found| found.terms > most) {
            (best, most) = (Some((passage.position, passage.field)), found.terms);
        }
        if most as usize == terms.len() {
            break;
        }
    }
    best
}
