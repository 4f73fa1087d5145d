//! The unit of the text index: a few passages of one field of one document, with their text. Blocks are small, so that
//! a snippet costs little to read, and one more turn does not index a long chat again.

use std::cell::RefCell;
use std::io;

use xxhash_rust::xxh3::xxh3_64;

use super::tokens;
use crate::index::passages::Field;
use crate::store::Folder;

const KEY_SHIFT: u32 = 21;
const FIELD_SHIFT: u32 = 17;
pub(super) const MAX_BLOCKS: usize = 1 << FIELD_SHIFT;
const ORIGIN_BYTES: usize = 16;
const COMPRESSION_LEVEL: i32 = 1;

thread_local! {
    // A zstd context costs more to make than to use on a block.
    static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> =
        RefCell::new(zstd::bulk::Compressor::new(COMPRESSION_LEVEL).expect("the level is valid"));
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// The number by which the index knows a document.
pub type Key = i64;

/// A block's document, field and number in one, so that a match needs no lookup. Ids sort in that order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub(super) i64);

impl BlockId {
    pub fn new(key: Key, field: Field, number: usize) -> Self {
        Self(key << KEY_SHIFT | (field as i64) << FIELD_SHIFT | number as i64)
    }

    /// The lowest block id of a document.
    pub fn first(key: Key) -> Self {
        Self(key << KEY_SHIFT)
    }

    /// The block of the same field and number in another document.
    pub fn in_document(self, key: Key) -> Self {
        Self::new(key, self.field(), self.number())
    }

    pub fn key(self) -> Key {
        self.0 >> KEY_SHIFT
    }

    pub fn field(self) -> Field {
        let number = (self.0 & ((1 << KEY_SHIFT) - 1)) >> FIELD_SHIFT;
        Field::ALL.get(number as usize).copied().unwrap_or(Field::Incidental)
    }

    pub(super) fn number(self) -> usize {
        self.0 as usize % MAX_BLOCKS
    }
}

/// A group of fields with postings of its own. A search for a common word finds enough in the first tiers and never
/// reads the last, which is most of the index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Title,
    Prompt,
    Reply,
    Tool,
}

impl Tier {
    /// Every tier, best first.
    pub const ALL: [Self; 4] = [Self::Title, Self::Prompt, Self::Reply, Self::Tool];
    /// The tiers of the fields that are [`Field::is_talk`].
    pub(crate) const TALK: [Self; 3] = [Self::Title, Self::Prompt, Self::Reply];

    /// The tier of a field. Code has none: its words are indexed with the message that it is from.
    pub fn of(field: Field) -> Option<Self> {
        match field {
            Field::Title => Some(Self::Title),
            Field::Prompt => Some(Self::Prompt),
            Field::Code => None,
            _ if field.is_talk() => Some(Self::Reply),
            _ => Some(Self::Tool),
        }
    }

    /// The character put before each token in FTS5, which keeps tiers and folders apart.
    pub(crate) fn tag(self, folder: Folder) -> char {
        char::from_digit((folder.number() * Self::ALL.len() + self as usize) as u32, 36).expect("there are few folders")
    }
}

/// For a one-letter prefix, the token that is indexed for all words starting with it. A prefix query would merge
/// thousands of words, and FTS5's prefix indexes would double the index.
pub fn initial(prefix: &str) -> Option<String> {
    (prefix.len() == 1).then(|| format!("{prefix}_"))
}

/// The message that a passage comes from. A title, a draft and a summary have none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PassageOrigin {
    /// The message's position in its conversation.
    pub position: Option<usize>,
    /// The message's number (from 1) in the chat's `messages`; none if it is archived.
    pub message_index: Option<usize>,
    /// When a prompt or code was written, in Unix seconds, if known.
    pub said_at: Option<u32>,
}

/// Passages, one after the other.
#[derive(Debug, Default)]
pub struct Block {
    text: String,
    /// Each passage's origin, and its end in `text`.
    ends: Vec<(PassageOrigin, usize)>,
}

impl Block {
    pub fn passages(&self) -> impl Iterator<Item = (PassageOrigin, &str)> {
        let mut start = 0;
        self.ends.iter().map(move |&(origin, end)| (origin, &self.text[std::mem::replace(&mut start, end)..end]))
    }

    pub fn push(&mut self, origin: PassageOrigin, text: &str) {
        self.text.push_str(text);
        self.ends.push((origin, self.text.len()));
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// A hash of the passages' texts, without their origins.
    pub(super) fn hash(&self) -> i64 {
        self.passages().fold(0u64, |hash, (_, text)| hash.rotate_left(5).wrapping_mul(31) ^ xxh3_64(text.as_bytes()))
            as i64
    }

    /// The text to give FTS5: each token after a space and `tag`, then their [`initial`]s.
    pub(super) fn words(&self, tag: char) -> String {
        let (mut words, mut initials) = (String::with_capacity(self.text.len()), 0u128);
        // Drop most repeats here, since the thread that writes to SQLite is the bottleneck.
        let mut recent = [0u64; 1024];
        for (_, passage) in self.passages() {
            tokens::scan(passage, |token| {
                let hash = xxh3_64(token.text.as_bytes());
                if std::mem::replace(&mut recent[hash as usize % 1024], hash) != hash {
                    words.push(' ');
                    words.push(tag);
                    words.push_str(token.text);
                    initials |= 1u128.checked_shl(token.text.as_bytes()[0].into()).unwrap_or(0);
                }
            });
        }
        for letter in (0..128u8).filter(|letter| initials >> letter & 1 == 1) {
            words.extend([' ', tag, letter.into(), '_']);
        }
        words
    }

    pub(super) fn packed_origins(&self) -> Vec<u8> {
        let number = |number: Option<usize>| number.map_or(u32::MAX, |number| number as u32);
        let numbers = self.ends.iter().flat_map(|(origin, end)| {
            [origin.position, origin.message_index, origin.said_at.map(|at| at as usize), Some(*end)]
        });
        numbers.flat_map(|it| number(it).to_le_bytes()).collect()
    }

    pub(super) fn packed_text(&self) -> Vec<u8> {
        let packed = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(self.text.as_bytes()));
        // Copied, since zstd allocates for the worst case.
        packed.expect("any bytes can be compressed").as_slice().into()
    }

    /// Decodes a stored block, and fails if it is damaged.
    pub(super) fn unpack(origins: &[u8], text: &[u8]) -> io::Result<Self> {
        let entry = |entry: &[u8; ORIGIN_BYTES]| {
            let number = |at: usize| Some(u32::from_le_bytes(entry.as_chunks().0[at])).filter(|&it| it != u32::MAX);
            let [position, message_index, end] = [0, 1, 3].map(|at| number(at).map(|number| number as usize));
            (PassageOrigin { position, message_index, said_at: number(2) }, end.unwrap_or(0))
        };
        let ends: Vec<_> = origins.as_chunks().0.iter().map(entry).collect();
        let length = ends.last().map_or(0, |(_, end)| *end).min(crate::json::MAX_BYTES);
        let text = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(text, length))?;
        let text = String::from_utf8(text).map_err(io::Error::other)?;
        let fits = ends.is_sorted_by_key(|(_, end)| end) && ends.iter().all(|(_, end)| text.is_char_boundary(*end));
        if fits { Ok(Self { text, ends }) } else { Err(io::Error::other("the passages do not fit the text")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_unpacks_as_it_was_packed_or_not_at_all() {
        let (mut block, origin) =
            (Block::default(), PassageOrigin { position: Some(0), message_index: None, said_at: Some(7) });
        block.push(origin, "café");
        block.push(PassageOrigin::default(), "au lait");
        let (mut origins, text) = (block.packed_origins(), block.packed_text());
        let unpacked = Block::unpack(&origins, &text).unwrap();
        assert_eq!(Vec::from_iter(unpacked.passages()), [(origin, "café"), (PassageOrigin::default(), "au lait")]);
        assert!(Block::unpack(&origins, &text[1..]).is_err());
        origins[12] -= 1;
        assert!(Block::unpack(&origins, &text).is_err());
    }
}
