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
const MOST_BLOCKS: usize = 20_000;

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

/// A document that holds some of the words.
pub struct Likely {
    /// The document.
    pub key: Key,
    /// The weight of the words in it, a repeated one counting up to twice.
    pub spread: f64,
    /// The weight of the words in its best block.
    pub peak: f64,
    /// The words in it, as bits.
    pub words: u64,
    /// Its blocks that have any, each with their weight and their number, the weightiest first.
    pub blocks: Vec<(BlockId, f64, u32)>,
}

/// The weight of each word in the fields that `counts`; nothing for one that is not there.
pub fn weights(fulltext: &FullText, clues: &[Clue], total: usize, counts: impl Fn(Field) -> bool) -> Result<Vec<f64>> {
    let last_key = fulltext.last_key()?;
    let weight = |holders: f64| if holders > 0.0 { rarity(holders, total as f64) } else { 0.0 };
    Ok(clues.iter().map(|clue| weight(clue.holders(last_key, &counts))).collect())
}

/// Each document that has a word in a field whose `worth` is above nothing, in no order.
pub fn documents(clues: &[Clue], weights: &[f64], worth: impl Fn(Field) -> f64) -> Vec<Likely> {
    let mut all: Vec<(BlockId, usize, f64)> = Vec::new();
    for (word, clue) in clues.iter().enumerate() {
        let valued = clue.blocks.iter().map(|&(id, strength)| (id, word, f64::from(strength) * worth(id.field())));
        all.extend(valued.filter(|(.., strength)| *strength > 0.0));
    }
    all.sort_by_key(|(id, ..)| *id);
    let mut tallies = vec![(0.0f64, 0.0); clues.len()];
    let likely = |own: &[(BlockId, usize, f64)]| {
        tallies.fill((0.0, 0.0));
        own.iter()
            .for_each(|&(_, word, strength)| tallies[word] = (tallies[word].0.max(strength), tallies[word].1 + 1.0));
        let spread =
            tallies.iter().zip(weights).map(|((best, count), weight)| weight * best * 2.0 * count / (count + 1.0));
        let block = |found: &[(BlockId, usize, f64)]| {
            (found[0].0, found.iter().map(|(_, word, strength)| weights[*word] * strength).sum(), found.len() as u32)
        };
        let mut blocks: Vec<(BlockId, f64, u32)> = own.chunk_by(|a, b| a.0 == b.0).map(block).collect();
        blocks.sort_by(|a, b| b.1.total_cmp(&a.1));
        let words = own.iter().fold(0, |words, (_, word, _)| words | 1 << word);
        Likely { key: own[0].0.key(), spread: spread.sum(), peak: blocks[0].1, words, blocks }
    };
    all.chunk_by(|a, b| a.0.key() == b.0.key()).map(likely).collect()
}
