//! Keeps forks from burying their parents. A fork repeats its parent's start, which is found in the parent alone.

use std::collections::{HashMap, HashSet};

use super::Hit;
use super::snippet::{Match, Snippet};
use super::term::Term;
use crate::Result;
use crate::chat::Entry;
use crate::chat::local_title::FORK_ENDING;
use crate::index::block::{Block, BlockId, Key};
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::fulltext::FullText;
use crate::index::passages::Field;
use crate::store::Folder;

/// Once every term has been found, no more than this many of a field's blocks are read for a better match.
const BLOCKS_READ: usize = 8;
/// Hand-edited files may make a chain of forks endless.
const MAX_LEADERS: usize = 32;

/// The chat that a fork was made from, and its document.
pub struct Parent<'a> {
    fulltext: &'a FullText,
    pub record: CatalogRow,
    pub key: Key,
}

impl<'a> Parent<'a> {
    /// None if the chat is no fork, its parent is gone, or hand-edited files make it its own ancestor.
    pub fn of(catalog: &Catalog, fulltext: &'a FullText, (folder, fork): (Folder, &Entry)) -> Result<Option<Self>> {
        let row = |id: Option<&str>| id.map_or(Ok(None), |id| catalog.get(Folder::Chats, id));
        let Some(record) = row(fork.parent.as_deref().filter(|_| folder == Folder::Chats))? else { return Ok(None) };
        let (mut seen, mut ancestor) = (HashSet::new(), Some(record.clone()));
        while let Some(CatalogRow { name, entry, .. }) = ancestor {
            if !seen.insert(name) {
                return Ok(None);
            }
            ancestor = row(entry.parent.as_deref())?;
        }
        Ok(fulltext.find(folder, &record.name)?.map(|(key, _)| Self { fulltext, record, key }))
    }

    /// A block of the fork, less the passages that it has from here. The same start is cut into the same blocks.
    pub fn own_part(&self, id: BlockId) -> Result<Block> {
        let (whole, twin) = (self.fulltext.block(id)?, self.fulltext.block(id.in_document(self.key))?);
        let (inherited, mut own) =
            (HashSet::<&str>::from_iter(twin.passages().map(|(_, text)| text)), Block::default());
        for (origin, text) in whole.passages().filter(|(_, text)| !inherited.contains(text)) {
            let is_inherited = match id.field() {
                Field::Title => text.ends_with(FORK_ENDING),
                // The draft of a fork that was made to edit a prompt.
                Field::Prompt if origin.position.is_none() => self.has_prompt(text)?,
                _ => false,
            };
            if !is_inherited {
                own.push(origin, text);
            }
        }
        Ok(own)
    }

    fn has_prompt(&self, draft: &str) -> Result<bool> {
        for id in self.fulltext.blocks(self.key, Field::Prompt..=Field::Prompt)? {
            if self.fulltext.block(id)?.passages().any(|(_, prompt)| prompt.trim() == draft) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The best match in what is the fork's own among its sorted `blocks`; none unless that has every term. A
    /// message's comes before the title's.
    pub fn own_match(&self, blocks: &[BlockId], terms: &[Term]) -> Result<Option<(Field, Snippet)>> {
        let mut best: Option<(Field, Snippet)> = None;
        let mut missing = Vec::from_iter(terms);
        let worth = |field: Field, terms: u32| (field != Field::Title, terms);
        for of_field in blocks.chunk_by(|a, b| a.field() == b.field()) {
            for (count, &id) in of_field.iter().rev().enumerate() {
                if count >= BLOCKS_READ && missing.is_empty() {
                    break;
                }
                let own = self.own_part(id)?;
                for (origin, text) in own.passages() {
                    let Some(found) = Match::find(terms, text) else { continue };
                    missing.retain(|term| !term.is_in(text));
                    if best.as_ref().is_none_or(|(field, it)| worth(id.field(), found.terms) > worth(*field, it.terms))
                    {
                        best = Some((id.field(), Snippet { terms: found.terms, origin, line: found.line(text) }));
                    }
                }
                if own.passages().next().is_none() {
                    break;
                }
            }
        }
        Ok(best.filter(|_| missing.is_empty()))
    }
}

/// The parent that a chat must not come before: that of a fork in which nothing was sent, unless it is pinned.
pub fn leader(entry: &Entry) -> Option<&str> {
    entry.parent.as_deref().filter(|_| entry.unsent_fork && !entry.pinned)
}

/// Moves each hit that comes before its [`leader`] to just after it. If that is no hit, its own leader counts.
pub fn put_below_parents(catalog: &Catalog, hits: &mut Vec<Hit>) {
    if hits.iter().all(|hit| leader(&hit.entry).is_none()) {
        return;
    }
    let places: HashMap<&str, usize> = hits.iter().enumerate().map(|(at, hit)| (&*hit.name, at)).collect();
    let next = |id: &String| leader(&catalog.get(Folder::Chats, id).ok()??.entry).map(String::from);
    let parent_of = |at: &usize| {
        let leaders = std::iter::successors(leader(&hits[*at].entry).map(String::from), next);
        leaders.take(MAX_LEADERS).find_map(|id| places.get(&*id).copied())
    };
    let rank = |at: usize| {
        let line = Vec::from_iter(std::iter::successors(Some(at), parent_of).take(MAX_LEADERS));
        (line.iter().copied().max(), line.len())
    };
    let mut ranked = Vec::from_iter(Vec::from_iter((0..hits.len()).map(rank)).into_iter().zip(hits.drain(..)));
    ranked.sort_by_key(|(rank, _)| *rank);
    hits.extend(ranked.into_iter().map(|(_, hit)| hit));
}
