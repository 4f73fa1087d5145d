//! Every word in the index that a person might mistype or half remember. FTS5 can list its words only by reading all
//! of itself, so they are kept again here, in one list for each length and first byte.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::fulltext::FullText;
use crate::Result;

/// The lengths in bytes of the words that are kept.
pub const LENGTHS: RangeInclusive<usize> = 4..=40;
/// A word with more digits is a number or a hash, which would be most of the vocabulary.
const MAX_DIGITS: usize = 2;
/// Past this many, the words that have been noted are forgotten, which only costs looking them up again.
const MAX_NOTED: usize = 400_000;

/// Words by their [`shape`], each followed by a line end.
type Lists = BTreeMap<i64, String>;

/// The words that one run of indexing has met.
#[derive(Default)]
pub(super) struct NewWords {
    noted: FxHashSet<u64>,
    waiting: Lists,
}

impl NewWords {
    /// Notes the [`super::block::Block::words`] of a block.
    pub fn note_all(&mut self, words: &str) {
        words.split_ascii_whitespace().for_each(|tagged| self.note(tagged));
    }

    /// Those that have been noted since this was last asked.
    pub fn take(&mut self) -> Lists {
        if self.noted.len() > MAX_NOTED {
            self.noted.clear();
        }
        std::mem::take(&mut self.waiting)
    }

    /// Notes a word as FTS5 has it, after its tag.
    fn note(&mut self, tagged: &str) {
        let word = tagged.get(1..).unwrap_or_default();
        if LENGTHS.contains(&word.len())
            && word.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS
            && self.noted.insert(xxhash_rust::xxh3::xxh3_64(word.as_bytes()))
        {
            self.waiting.entry(shape(word.len(), word.as_bytes()[0])).or_default().extend([word, "\n"]);
        }
    }
}

fn shape(length: usize, first: u8) -> i64 {
    (length as i64) << 8 | i64::from(first)
}

impl FullText {
    /// Visits each list of words that are at least `length` bytes long: their length, and they, each followed by a
    /// line end.
    pub fn vocabulary(&self, length: usize, mut visit: impl FnMut(usize, &str)) -> Result<()> {
        self.all("SELECT shape >> 8, list FROM vocabulary WHERE shape >= ?1", [shape(length, 0)], |row| {
            visit(row.get(0)?, row.get_ref(1)?.as_str()?);
            Ok(())
        })
    }

    pub(super) fn add_to_vocabulary(&self, words: Lists) -> Result<()> {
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

    /// Empties the vocabulary, and notes every word that FTS5 still has.
    pub(super) fn restart_vocabulary(&self, words: &mut NewWords) -> Result<()> {
        self.0.execute_batch(
            "DELETE FROM vocabulary; CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, words, row)",
        )?;
        self.all("SELECT term FROM temp.terms", [], |row| {
            words.note(row.get_ref(0)?.as_str()?);
            Ok(())
        })
    }
}
