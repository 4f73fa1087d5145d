//! The vocabulary: the words that fuzzy search compares a typed word with. FTS5 can list its words only by reading its
//! whole index, so they are stored again, in one bucket for each length and first byte.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::fulltext::FullText;
use crate::Result;

/// The lengths in bytes of the words that are kept.
const LENGTHS: RangeInclusive<usize> = 4..=40;
/// A word with more digits is a number or a hash, which would be most of the vocabulary.
const MAX_DIGITS: usize = 2;
/// Past this size the set of seen words is cleared, which only costs looking them up again.
const MAX_SEEN: usize = 400_000;

/// Words by their [`shape`], each followed by a line end.
type Buckets = BTreeMap<i64, String>;

/// The words that one run of indexing has met.
#[derive(Default)]
pub(super) struct NewWords {
    seen: FxHashSet<u64>,
    waiting: Buckets,
}

impl NewWords {
    /// Adds the [`super::block::Block::words`] of a block.
    pub fn add_all(&mut self, words: &str) {
        words.split_ascii_whitespace().for_each(|tagged| self.add(tagged));
    }

    pub fn take(&mut self) -> Buckets {
        if self.seen.len() > MAX_SEEN {
            self.seen.clear();
        }
        std::mem::take(&mut self.waiting)
    }

    /// Adds a token that still has its tier's tag.
    fn add(&mut self, tagged: &str) {
        let word = tagged.get(1..).unwrap_or_default();
        if LENGTHS.contains(&word.len())
            && word.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS
            && self.seen.insert(xxhash_rust::xxh3::xxh3_64(word.as_bytes()))
        {
            self.waiting.entry(shape(word.len(), word.as_bytes()[0])).or_default().extend([word, "\n"]);
        }
    }
}

fn shape(length: usize, first: u8) -> i64 {
    (length as i64) << 8 | i64::from(first)
}

impl FullText {
    /// Visits each bucket of words of at least `length` bytes: their length, and the words, one to a line.
    pub fn vocabulary(&self, length: usize, mut visit: impl FnMut(usize, &str)) -> Result<()> {
        self.all("SELECT shape >> 8, list FROM vocabulary WHERE shape >= ?1", [shape(length, 0)], |row| {
            visit(row.get(0)?, row.get_ref(1)?.as_str()?);
            Ok(())
        })
    }

    pub(super) fn add_to_vocabulary(&self, words: Buckets) -> Result<()> {
        for (shape, new) in words {
            let list: Option<String> =
                self.one("SELECT list FROM vocabulary WHERE shape = ?1", [shape], |row| row.get(0))?;
            let list = list.unwrap_or_default();
            let mut all: Vec<&str> = list.split_inclusive('\n').chain(new.split_inclusive('\n')).collect();
            // The stable sort is quick with a list that is mostly in order.
            all.sort();
            all.dedup();
            let longer = all.concat();
            if longer.len() > list.len() {
                self.run("REPLACE INTO vocabulary VALUES (?1, ?2)", (shape, longer))?;
            }
        }
        Ok(())
    }

    /// Empties the vocabulary, and adds to `words` every word that FTS5 still has.
    pub(super) fn restart_vocabulary(&self, words: &mut NewWords) -> Result<()> {
        self.0.execute_batch(
            "DELETE FROM vocabulary; CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, words, row)",
        )?;
        self.all("SELECT term FROM temp.terms", [], |row| {
            words.add(row.get_ref(0)?.as_str()?);
            Ok(())
        })
    }
}
