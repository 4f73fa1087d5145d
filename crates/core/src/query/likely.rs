//! Orders documents by how much of a question they hold, from the index's lists alone. Recall and near matches both
//! start here.

use super::ranking::rarity;
use super::term::Term;
use crate::Result;
use crate::chat::passages::Field;
use crate::index::block::{BlockId, Key, Tier};
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::store::Folder;

/// A word in more blocks than this says little about any one of them, and the rest of its list is left unread.
pub const MOST_BLOCKS: usize = 10_000;

/// Where one word is.
#[derive(Default)]
pub struct Clue {
    /// Each block, with how far its match counts, up to 1.
    blocks: Vec<(BlockId, f32)>,
    /// If a list was cut short, the key at which.
    cut_at: Option<Key>,
}

impl Clue {
    /// Adds the blocks of these tiers that have `term`.
    pub fn look_up(
        &mut self,
        fulltext: &FullText,
        term: &Term,
        (folder, tiers): (Folder, &[Tier]),
        strength: f32,
    ) -> Result<()> {
        let found = fulltext.matches(&term.expression(folder, tiers), ALL_KEYS, MOST_BLOCKS)?;
        self.cut_at = found.get(MOST_BLOCKS - 1).map(|id| id.key()).into_iter().chain(self.cut_at).min();
        self.add(found.into_iter().filter(|id| id.field() != Field::Borrowed), strength);
        Ok(())
    }

    /// Adds blocks. One that is there already stays as it is.
    pub fn add(&mut self, blocks: impl Iterator<Item = BlockId>, strength: f32) {
        self.blocks.extend(blocks.map(|id| (id, strength)));
        self.blocks.sort_by_key(|(id, _)| *id);
        self.blocks.dedup_by_key(|(id, _)| *id);
    }

    /// Whether the word is too common for all of its blocks to be listed.
    pub fn is_cut(&self) -> bool {
        self.cut_at.is_some()
    }

    /// Whether the word is nowhere.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// About how many documents have it in a field that `counts`.
    pub fn holders(&self, last_key: Key, counts: impl Fn(Field) -> bool) -> f64 {
        let until = self.cut_at.unwrap_or(last_key).max(1);
        let documents = self.blocks.chunk_by(|a, b| a.0.key() == b.0.key()).filter(|own| own[0].0.key() <= until);
        documents.filter(|own| own.iter().any(|(id, _)| counts(id.field()))).count() as f64 * last_key as f64
            / until as f64
    }
}

/// The weight of each word in the fields that `counts`; nothing for one that is not there.
pub fn weights(fulltext: &FullText, clues: &[Clue], total: usize, counts: impl Fn(Field) -> bool) -> Result<Vec<f64>> {
    let last_key = fulltext.last_key()?;
    let weight = |holders: f64| if holders > 0.0 { rarity(holders, total as f64) } else { 0.0 };
    Ok(clues.iter().map(|clue| weight(clue.holders(last_key, &counts))).collect())
}

/// One word in one block.
#[derive(Debug)]
struct Finding {
    block: BlockId,
    word: u8,
    weight: f32,
}

/// Every word in every block, in the order of the blocks.
pub struct Findings(Vec<Finding>);

impl Findings {
    /// Those in the fields whose `worth` is above nothing.
    pub fn new(clues: &[Clue], weights: &[f64], worth: impl Fn(Field) -> f64) -> Self {
        let mut all = Vec::new();
        for (word, (clue, weight)) in clues.iter().zip(weights).enumerate() {
            all.extend(clue.blocks.iter().filter_map(|&(block, strength)| {
                let weight = (weight * worth(block.field())) as f32 * strength;
                (weight > 0.0).then_some(Finding { block, word: word as u8, weight })
            }));
        }
        all.sort_by_key(|finding| finding.block);
        Self(all)
    }

    /// Each document that has any, with its `score`, the highest first.
    pub fn ranked(&self, score: impl Fn(Likely) -> f64) -> Vec<(f64, Likely<'_>)> {
        let documents = self.0.chunk_by(|a, b| a.block.key() == b.block.key()).map(Likely);
        let mut ranked: Vec<_> = documents.map(|document| (score(document), document)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    /// One document, if it has any.
    pub fn of(&self, key: Key) -> Option<Likely<'_>> {
        let start = |key| self.0.partition_point(|finding| finding.block.key() < key);
        Some(Likely(&self.0[start(key)..start(key + 1)])).filter(|own| !own.0.is_empty())
    }
}

/// A document that holds some of the words.
#[derive(Debug, Clone, Copy)]
pub struct Likely<'a>(&'a [Finding]);

impl Likely<'_> {
    /// The document.
    pub fn key(self) -> Key {
        self.0[0].block.key()
    }

    /// The words in it, as bits.
    pub fn words(self) -> u64 {
        self.0.iter().fold(0, |words, finding| words | 1 << finding.word)
    }

    /// The weight of those words, a repeated one counting up to twice. `length` is the document's against the average:
    /// a long one needs more repeats for the same.
    pub fn spread(self, length: f64) -> f64 {
        let words = self.words();
        let weigh = |word: u8| {
            let own = self.0.iter().filter(|finding| finding.word == word);
            let (count, weight) = own.fold((0.0, 0f32), |(count, most), it| (count + 1.0, most.max(it.weight)));
            f64::from(weight) * 2.0 * count / (count + length)
        };
        (0..=words.ilog2() as u8).filter(|word| words >> word & 1 == 1).map(weigh).sum()
    }

    /// The weight of the words in its best block.
    pub fn peak(self) -> f64 {
        self.weighed().map(|(_, weight, _)| weight).fold(0.0, f64::max)
    }

    /// Its blocks that have any, each with their weight and their number, the weightiest first.
    pub fn blocks(self) -> Vec<(BlockId, f64, u32)> {
        let mut blocks = Vec::from_iter(self.weighed());
        blocks.sort_by(|a, b| b.1.total_cmp(&a.1));
        blocks
    }

    fn weighed(self) -> impl Iterator<Item = (BlockId, f64, u32)> {
        let blocks = self.0.chunk_by(|a, b| a.block == b.block);
        blocks.map(|found| (found[0].block, found.iter().map(|it| f64::from(it.weight)).sum(), found.len() as u32))
    }
}
