//! Ranks documents from the index's postings alone, without reading text.

use super::question::{GUESS_BOOST, Word};
use super::ranking::idf;
use crate::Result;
use crate::index::block::{BlockId, Key, Tier};
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::index::passages::Field;
use crate::query::search::term::Term;
use crate::store::Folder;

/// A word in more blocks than this says little about any of them, so its postings are truncated here.
pub const MAX_POSTINGS: usize = 10_000;

/// The blocks that contain one query word.
#[derive(Default)]
pub struct Postings {
    /// Each block, with a boost of at most 1.
    blocks: Vec<(BlockId, f32)>,
    /// The document at which [`MAX_POSTINGS`] was reached, if it was.
    truncated_at: Option<Key>,
}

impl Postings {
    pub fn fetch(
        &mut self,
        fulltext: &FullText,
        term: &Term,
        (folder, tiers): (Folder, &[Tier]),
        boost: f32,
    ) -> Result<()> {
        let found = fulltext.matches(&term.expression(folder, tiers), ALL_KEYS, MAX_POSTINGS)?;
        self.truncated_at = found.get(MAX_POSTINGS - 1).map(|id| id.key()).into_iter().chain(self.truncated_at).min();
        self.add(found.into_iter().filter(|id| id.field() != Field::Incidental), boost);
        Ok(())
    }

    /// Adds the blocks that have an inflection of `word`, or one of its guesses.
    pub fn fetch_forms(&mut self, fulltext: &FullText, word: &Word, place: (Folder, &[Tier])) -> Result<()> {
        self.fetch(fulltext, &word.term, place, 1.0)?;
        if word.guesses.is_empty() {
            return Ok(());
        }
        self.fetch(fulltext, &Term::any_of(word.guesses.clone()), place, GUESS_BOOST)
    }

    /// Adds blocks. One that is already listed keeps its boost.
    pub fn add(&mut self, blocks: impl Iterator<Item = BlockId>, boost: f32) {
        self.blocks.extend(blocks.map(|id| (id, boost)));
        self.blocks.sort_by_key(|(id, _)| *id);
        self.blocks.dedup_by_key(|(id, _)| *id);
    }

    pub fn is_truncated(&self) -> bool {
        self.truncated_at.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// How many documents have the word in the chosen fields; extrapolated if the postings are truncated.
    pub fn document_frequency(&self, last_key: Key, in_field: impl Fn(Field) -> bool) -> f64 {
        let until = self.truncated_at.unwrap_or(last_key).max(1);
        let documents = self.blocks.chunk_by(|a, b| a.0.key() == b.0.key()).filter(|own| own[0].0.key() <= until);
        documents.filter(|own| own.iter().any(|(id, _)| in_field(id.field()))).count() as f64 * last_key as f64
            / until as f64
    }
}

/// Each word's IDF in the chosen fields; 0 for a word that is absent.
pub fn idfs(
    fulltext: &FullText,
    postings: &[Postings],
    total: usize,
    in_field: impl Fn(Field) -> bool,
) -> Result<Vec<f64>> {
    let last_key = fulltext.last_key()?;
    let weight = |df: f64| if df > 0.0 { idf(df, total as f64) } else { 0.0 };
    Ok(postings.iter().map(|list| weight(list.document_frequency(last_key, &in_field))).collect())
}

#[derive(Debug)]
struct TermHit {
    block: BlockId,
    word: u8,
    weight: f32,
}

/// The postings of all query words, merged in block order.
pub struct TermHits(Vec<TermHit>);

impl TermHits {
    /// Weights each posting by IDF and boosts, and drops those of weight 0.
    pub fn new(postings: &[Postings], idfs: &[f64], field_boost: impl Fn(Field) -> f64) -> Self {
        let mut all = Vec::new();
        for (word, (list, weight)) in postings.iter().zip(idfs).enumerate() {
            all.extend(list.blocks.iter().filter_map(|&(block, boost)| {
                let weight = (weight * field_boost(block.field())) as f32 * boost;
                (weight > 0.0).then_some(TermHit { block, word: word as u8, weight })
            }));
        }
        all.sort_by_key(|hit| hit.block);
        Self(all)
    }

    pub fn ranked(&self, score: impl Fn(DocumentHits) -> f64) -> Vec<(f64, DocumentHits<'_>)> {
        let documents = self.0.chunk_by(|a, b| a.block.key() == b.block.key()).map(DocumentHits);
        let mut ranked: Vec<_> = documents.map(|document| (score(document), document)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    pub fn of(&self, key: Key) -> Option<DocumentHits<'_>> {
        let start = |key| self.0.partition_point(|hit| hit.block.key() < key);
        Some(DocumentHits(&self.0[start(key)..start(key + 1)])).filter(|own| !own.0.is_empty())
    }
}

/// The term hits of one document; never empty.
#[derive(Debug, Clone, Copy)]
pub struct DocumentHits<'a>(&'a [TermHit]);

impl DocumentHits<'_> {
    pub fn key(self) -> Key {
        self.0[0].block.key()
    }

    /// The query words in the document, as a bit set.
    pub fn words(self) -> u64 {
        self.0.iter().fold(0, |words, hit| words | 1 << hit.word)
    }

    /// A BM25-like score: repeats at most double a word's weight. `length` is relative to the average document.
    pub fn tf_idf(self, length: f64) -> f64 {
        let words = self.words();
        let score = |word: u8| {
            let own = self.0.iter().filter(|hit| hit.word == word);
            let (count, weight) = own.fold((0.0, 0f32), |(count, most), it| (count + 1.0, most.max(it.weight)));
            f64::from(weight) * 2.0 * count / (count + length)
        };
        (0..=words.ilog2() as u8).filter(|word| words >> word & 1 == 1).map(score).sum()
    }

    pub fn best_block_score(self) -> f64 {
        self.scored_blocks().map(|(_, weight)| weight).fold(0.0, f64::max)
    }

    /// Each block with its score, best first.
    pub fn blocks(self) -> Vec<(BlockId, f64)> {
        let mut blocks = Vec::from_iter(self.scored_blocks());
        blocks.sort_by(|a, b| b.1.total_cmp(&a.1));
        blocks
    }

    fn scored_blocks(self) -> impl Iterator<Item = (BlockId, f64)> {
        let blocks = self.0.chunk_by(|a, b| a.block == b.block);
        blocks.map(|found| (found[0].block, found.iter().map(|it| f64::from(it.weight)).sum()))
    }
}
