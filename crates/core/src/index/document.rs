//! What of a chat is indexed, cut into chunks so that one more turn does not index a long chat again.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::Hasher;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::tokens::{self, Role};
use crate::chat::message::Message;
use crate::chat::passages::{Field, searchable};

const CHUNK_BYTES: usize = 64 << 10;

/// A message stays packed until its chunk turns out to have changed.
#[derive(Debug)]
enum Passage {
    Message(Message),
    Text(String),
}

/// Consecutive passages of one field.
#[derive(Debug, Default)]
pub struct Chunk {
    passages: Vec<Passage>,
    bytes: usize,
    hash: u64,
    split: OnceCell<[String; 2]>,
}

impl Chunk {
    /// Changes when the text does.
    pub fn hash(&self) -> i64 {
        self.hash as i64
    }

    /// Works out [`Chunk::columns`] now, and keeps them.
    pub fn split_early(&self) {
        self.split.get_or_init(|| self.split());
    }

    /// The whole words in order; and each expression that has compounds, such as `userService.get`, again in
    /// parts, with a [`short_prefix`] for each way that a word starts.
    pub fn columns(&self) -> Cow<'_, [String; 2]> {
        self.split.get().map_or_else(|| Cow::Owned(self.split()), Cow::Borrowed)
    }

    fn split(&self) -> [String; 2] {
        let (mut whole, mut parts) = (String::with_capacity(self.bytes), String::new());
        let mut starts = [0u128; 128];
        for passage in &self.passages {
            let passage = &*match passage {
                Passage::Message(message) => searchable(message),
                Passage::Text(text) => text.into(),
            };
            // Where in `whole` the expression starts, until it turns out to need splitting.
            let (mut unsplit, mut word_end) = (Some(whole.len()), 0);
            tokens::scan(passage, |token| {
                if token.role != Role::Part {
                    if passage.as_bytes()[word_end..token.span.start].iter().any(u8::is_ascii_whitespace) {
                        unsplit = Some(whole.len());
                    }
                    if let Some(start) = unsplit.take_if(|_| token.role == Role::Compound) {
                        parts.extend([" _", &whole[start..]]);
                    }
                    whole.extend([" ", token.text]);
                    word_end = token.span.end;
                }
                if unsplit.is_none() && token.role != Role::Compound {
                    parts.extend([" ", token.text]);
                }
                let bytes = token.text.as_bytes();
                if let Some(seconds) = starts.get_mut(usize::from(bytes[0])) {
                    *seconds |= 1 | 1 << bytes.get(1).filter(|second| second.is_ascii()).unwrap_or(&0);
                }
            });
            // No query can hold this token, so no phrase runs from one passage into the next.
            whole.push_str(" _");
        }
        for (first, mut seconds) in (0u8..).zip(starts) {
            while seconds != 0 {
                let second = Some(seconds.trailing_zeros() as u8).filter(|&second| second != 0);
                parts.extend([b' ', first].into_iter().chain(second).chain([b'_']).map(char::from));
                seconds &= seconds - 1;
            }
        }
        [whole, parts]
    }
}

/// The token that stands for every word starting with `prefix`, if it is so short that they would be thousands.
/// FTS5's own prefix indexes keep positions, and would be larger than the store.
pub fn short_prefix(prefix: &str) -> Option<String> {
    (prefix.len() <= 2 && prefix.is_ascii()).then(|| format!("{prefix}_"))
}

/// A chat or a summary, ready for the index.
#[derive(Debug, Default)]
pub struct Document {
    fields: [Vec<Chunk>; Field::ALL.len()],
}

impl Document {
    /// Adds a title, a draft or a summary.
    pub fn add_text(&mut self, field: Field, text: &str) {
        self.add(field, text.len(), xxh3_64(text.as_bytes()), Passage::Text(text.into()));
    }

    /// Adds a message.
    pub fn add_message(&mut self, field: Field, message: &Message) {
        self.add(field, message.json().len(), message.identity(), Passage::Message(message.clone()));
    }

    fn add(&mut self, field: Field, bytes: usize, hash: u64, passage: Passage) {
        let chunks = &mut self.fields[field as usize];
        if chunks.last().is_none_or(|chunk| chunk.bytes >= CHUNK_BYTES) {
            chunks.push(Chunk::default());
        }
        let (chunk, mut hasher) = (chunks.last_mut().expect("there is one now"), Xxh3::new());
        hasher.write_u64(chunk.hash);
        hasher.write_u64(hash);
        (chunk.bytes, chunk.hash) = (chunk.bytes + bytes, hasher.finish());
        chunk.passages.push(passage);
    }

    /// Each chunk with its field and its number in that field, field by field.
    pub fn chunks(&self) -> impl Iterator<Item = (Field, usize, &Chunk)> {
        let fields = Field::ALL.into_iter().zip(&self.fields);
        fields.flat_map(|(field, chunks)| chunks.iter().enumerate().map(move |(number, chunk)| (field, number, chunk)))
    }
}
