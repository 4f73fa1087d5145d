//! The vocabulary: the words that fuzzy search compares a typed word with. FTS5 can list its words only by reading its
//! whole index, so they are stored again, in one bucket for each length and first byte.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::fulltext::FullText;
use crate::Result;

/// The lengths in bytes of the words that are kept.
const LENGTHS: RangeInclusive<usize> = 4..=40;
/// A word with more digits is a number or a hash, which would be most of the vocabulary.
const MAX_DIGITS: usize = 2;
/// How many words a bulk run remembers having met, and any other run.
const REMEMBERED: [usize; 2] = [1 << 18, 1 << 12];

/// Words by their [`shape`], each followed by a line end.
type Buckets = BTreeMap<i64, String>;

/// The words that one run of indexing has met.
pub(super) struct NewWords {
    /// Half of a word's hash, at the place that the other half gives. To forget a word only costs listing it twice.
    met: Vec<AtomicU32>,
    waiting: Mutex<Buckets>,
}

impl NewWords {
    pub fn new(is_bulk: bool) -> Self {
        let met = (0..REMEMBERED[usize::from(!is_bulk)]).map(|_| AtomicU32::default()).collect();
        Self { met, waiting: Mutex::default() }
    }

    /// Adds the [`super::block::Block::words`] of a block, each of which still has its tier's tag.
    pub fn add_all(&self, words: &str) {
        let words = words.split_ascii_whitespace().filter_map(|tagged| tagged.get(1..));
        let new = Vec::from_iter(words.filter(|word| self.is_new(word)));
        let mut waiting = self.waiting.lock();
        new.into_iter().for_each(|it| waiting.entry(shape(it.len(), it.as_bytes()[0])).or_default().extend([it, "\n"]));
    }

    pub fn take(&self) -> Buckets {
        std::mem::take(&mut self.waiting.lock())
    }

    fn is_new(&self, word: &str) -> bool {
        if !LENGTHS.contains(&word.len()) || word.bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS {
            return false;
        }
        let hash = xxhash_rust::xxh3::xxh3_64(word.as_bytes());
        let (place, half) = (&self.met[hash as usize & (self.met.len() - 1)], (hash >> 32) as u32);
        let is_new = place.load(Relaxed) != half;
        is_new.then(|| place.store(half, Relaxed));
        is_new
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
            let (list, width) = (list.unwrap_or_default(), (shape >> 8) as usize + 1);
            let mut new = Vec::from_iter(new.split_inclusive('\n'));
            new.sort_unstable();
            new.dedup();
            // The words of a bucket are in order and of one length, so they can be bisected.
            let old = Vec::from_iter(list.as_bytes().chunks(width));
            let (mut longer, mut copied) = (String::new(), 0);
            for (word, at) in new.into_iter().filter_map(|it| Some((it, old.binary_search(&it.as_bytes()).err()?))) {
                longer.extend([list.get(copied..at * width).unwrap_or_default(), word]);
                copied = at * width;
            }
            if !longer.is_empty() {
                longer.push_str(list.get(copied..).unwrap_or_default());
                self.run("REPLACE INTO vocabulary VALUES (?1, ?2)", (shape, longer))?;
            }
        }
        Ok(())
    }

    /// Empties the vocabulary, and adds to `words` every word that FTS5 still has.
    pub(super) fn restart_vocabulary(&self, words: &NewWords) -> Result<()> {
        self.0.execute_batch(
            "DELETE FROM vocabulary; CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, words, row)",
        )?;
        self.all("SELECT term FROM temp.terms", [], |row| {
            words.add_all(row.get_ref(0)?.as_str()?);
            Ok(())
        })
    }
}
