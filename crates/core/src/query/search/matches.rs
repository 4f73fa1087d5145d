//! Exact search: the postings of a query's terms, read one tier at a time. A document's penalty is the sum of
//! [`Field::penalty`] over each term's best field; the lowest ranks first.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use super::term::Term;
use crate::Result;
use crate::index::block::{BlockId, Key, Tier};
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::index::passages::Field;
use crate::store::Folder;

/// The postings of several terms. Those of a phrase are only candidates until their text is read.
pub struct Matches<'a> {
    fulltext: &'a FullText,
    folder: Folder,
    terms: &'a [Term],
    /// Each term's postings, sorted.
    blocks: Vec<Vec<BlockId>>,
    tiers_read: usize,
    /// By term number and block: whether reading the block confirmed the phrase.
    confirmed: RefCell<HashMap<(usize, BlockId), bool>>,
}

impl<'a> Matches<'a> {
    pub fn new(fulltext: &'a FullText, folder: Folder, terms: &'a [Term]) -> Self {
        Self {
            fulltext,
            folder,
            terms,
            blocks: vec![Vec::new(); terms.len()],
            tiers_read: 0,
            confirmed: RefCell::default(),
        }
    }

    pub fn in_all_tiers(fulltext: &'a FullText, folder: Folder, terms: &'a [Term]) -> Result<Self> {
        let mut matches = Self::new(fulltext, folder, terms);
        while matches.read_tier(ALL_KEYS)? {}
        Ok(matches)
    }

    /// Adds the next tier's postings for these documents. False if no tier is left.
    pub fn read_tier(&mut self, keys: RangeInclusive<Key>) -> Result<bool> {
        let Some(&tier) = Tier::ALL.get(self.tiers_read) else { return Ok(false) };
        for (term, blocks) in self.terms.iter().zip(&mut self.blocks) {
            blocks.extend(self.fulltext.matches(&term.expression(self.folder, &[tier]), keys.clone(), usize::MAX)?);
            blocks.sort();
        }
        self.tiers_read += 1;
        Ok(true)
    }

    pub fn unread_field(&self) -> Option<Field> {
        let unread = &Tier::ALL[self.tiers_read..];
        Field::ALL.into_iter().find(|&field| Tier::of(field).is_some_and(|tier| unread.contains(&tier)))
    }

    pub fn min_unread_penalty(&self) -> u16 {
        self.unread_field().map_or(u16::MAX, Field::penalty)
    }

    /// In how many blocks the rarest term has been found so far.
    pub fn fewest_blocks(&self) -> usize {
        self.blocks.iter().map(Vec::len).min().unwrap_or(0)
    }

    /// The documents that may hold every term, in order, grouped by the least [`Matches::penalty`] that they can have.
    pub fn by_penalty(&self) -> BTreeMap<u16, Vec<Key>> {
        let (mut groups, confirmed) = (BTreeMap::<u16, Vec<Key>>::new(), self.confirmed.borrow());
        let rarest = self.blocks.iter().min_by_key(|blocks| blocks.len()).map_or(&[][..], Vec::as_slice);
        let mut rests: Vec<&[BlockId]> = self.blocks.iter().map(Vec::as_slice).collect();
        for key in rarest.chunk_by(|a, b| a.key() == b.key()).map(|blocks| blocks[0].key()) {
            let least = |(term, rest): (usize, &mut &[BlockId])| {
                *rest = &rest[rest.iter().take_while(|id| id.key() < key).count()..];
                let mut own = rest.iter().take_while(|id| id.key() == key);
                own.find(|id| confirmed.get(&(term, **id)) != Some(&false)).map(|id| id.field().penalty())
            };
            if let Some(penalty) = rests.iter_mut().enumerate().map(least).sum() {
                groups.entry(penalty).or_default().push(key);
            }
        }
        groups
    }

    /// A document's penalty; none if it lacks a term.
    pub fn penalty(&self, key: Key) -> Result<Option<u16>> {
        (0..self.terms.len()).map(|term| Ok(self.best_field(term, key)?.map(Field::penalty))).sum()
    }

    /// Whether a document has any term outside [`Field::Incidental`]. Otherwise excluding a word of a rules file would
    /// exclude a whole project.
    pub fn has_any(&self, key: Key) -> Result<bool> {
        for term in 0..self.terms.len() {
            if self.best_field(term, key)?.is_some_and(|field| field != Field::Incidental) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A document's blocks other than its title, each with how many terms it has: those with the most first.
    pub fn best_blocks(&self, key: Key) -> Result<Vec<(BlockId, u32)>> {
        let mut counts: BTreeMap<BlockId, u32> = BTreeMap::new();
        for term in 0..self.terms.len() {
            // One block is enough for a phrase, since confirming each costs a read.
            let enough = if self.terms[term].is_phrase() { 1 } else { usize::MAX };
            let own = self.of(term, key).iter().filter(|id| id.field() != Field::Title);
            for id in own.filter_map(|&id| self.confirm(term, id).transpose()).take(enough) {
                *counts.entry(id?).or_default() += 1;
            }
        }
        let mut blocks = Vec::from_iter(counts);
        blocks.sort_by_key(|(_, count)| Reverse(*count));
        Ok(blocks)
    }

    /// A document's blocks in the postings that have been read.
    pub fn blocks_of(&self, key: Key) -> impl Iterator<Item = BlockId> {
        (0..self.terms.len()).flat_map(move |term| self.of(term, key)).copied()
    }

    fn best_field(&self, term: usize, key: Key) -> Result<Option<Field>> {
        let first = self.of(term, key).iter().find_map(|&id| self.confirm(term, id).transpose());
        Ok(first.transpose()?.map(BlockId::field))
    }

    fn of(&self, term: usize, key: Key) -> &[BlockId] {
        let blocks = &self.blocks[term];
        &blocks[blocks.partition_point(|id| id.key() < key)..blocks.partition_point(|id| id.key() <= key)]
    }

    /// `id`, unless the term is a phrase that the block's text lacks.
    fn confirm(&self, term: usize, id: BlockId) -> Result<Option<BlockId>> {
        let known =
            if self.terms[term].is_phrase() { self.confirmed.borrow().get(&(term, id)).copied() } else { Some(true) };
        if let Some(is_there) = known {
            return Ok(is_there.then_some(id));
        }
        let is_there = self.fulltext.block(id)?.passages().any(|(_, text)| self.terms[term].is_in(text));
        self.confirmed.borrow_mut().insert((term, id), is_there);
        Ok(is_there.then_some(id))
    }
}
