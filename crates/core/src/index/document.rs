//! What of a chat is indexed, cut into chunks so that one more turn does not index a long chat again.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::tokens::{self, Role};
use crate::chat::conversation::Conversation;
use crate::chat::message::{Kind, Message};
use crate::text;

/// Of a longer tool output, half this much from its start and half from its end is indexed.
pub const TOOL_OUTPUT_CAP: usize = 128 << 10;
const CHUNK_BYTES: usize = 64 << 10;
/// Stands between messages. Its token, which no query can hold, keeps a phrase from running from one to the next.
const BREAK: char = '\u{1e}';

/// Where in a chat a word stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Field {
    Title,
    Prompt,
    Summary,
    Reply,
    /// Tool output and attachments.
    Material,
    /// Rules files, discarded replies and what was recalled from other chats, which do not speak for this one.
    Borrowed,
}

impl Field {
    /// Every field, in the order of their numbers.
    pub const ALL: [Self; 6] = [Self::Title, Self::Prompt, Self::Summary, Self::Reply, Self::Material, Self::Borrowed];

    /// How far down a match here ranks.
    pub fn penalty(self) -> u16 {
        [0, 1, 2, 2, 4, 5][self as usize]
    }
}

/// The searchable text of each message, with its position and field.
pub fn passages(conversation: &Conversation) -> impl Iterator<Item = (usize, Field, Cow<'_, str>)> {
    let mut own = conversation.own_messages().map(|(position, _)| position).peekable();
    conversation.messages().filter(|(_, message)| message.kind() != Kind::Binary).map(move |(position, message)| {
        let field = match message.kind() {
            _ if own.next_if_eq(&position).is_none() => Field::Borrowed,
            Kind::Prompt => Field::Prompt,
            Kind::Reply => Field::Reply,
            _ => Field::Material,
        };
        (position, field, searchable(message))
    })
}

fn searchable(message: Message<'_>) -> Cow<'_, str> {
    let whole = message.text_with_calls();
    if message.kind() != Kind::ToolOutput || whole.len() <= TOOL_OUTPUT_CAP {
        return whole;
    }
    let head = &whole[..text::boundary(&whole, TOOL_OUTPUT_CAP / 2)];
    format!("{head}\n{}", &whole[text::boundary(&whole, whole.len() - TOOL_OUTPUT_CAP / 2)..]).into()
}

/// Consecutive passages of one field.
#[derive(Debug, Default)]
pub struct Chunk {
    text: String,
    columns: OnceCell<[String; 2]>,
}

impl Chunk {
    /// Changes when the text does.
    pub fn hash(&self) -> i64 {
        xxhash_rust::xxh3::xxh3_64(self.text.as_bytes()) as i64
    }

    /// The whole words in order; and each expression that has compounds, such as `userService.get`, again in
    /// parts, with a [`short_prefix`] for each way that a word starts.
    pub fn columns(&self) -> &[String; 2] {
        self.columns.get_or_init(|| {
            let (mut whole, mut parts) = (String::with_capacity(self.text.len()), String::new());
            let mut starts = [0u128; 128];
            for passage in self.text.split(BREAK) {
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
        })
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
    /// Adds a passage.
    pub fn add(&mut self, field: Field, passage: &str) {
        let chunks = &mut self.fields[field as usize];
        match chunks.last_mut().filter(|chunk| chunk.text.len() < CHUNK_BYTES) {
            Some(chunk) => {
                chunk.text.push(BREAK);
                chunk.text.push_str(passage);
            }
            None => chunks.push(Chunk { text: passage.into(), ..Chunk::default() }),
        }
    }

    /// Each chunk with its field and its number in that field, field by field.
    pub fn chunks(&self) -> impl Iterator<Item = (Field, usize, &Chunk)> {
        let fields = Field::ALL.into_iter().zip(&self.fields);
        fields.flat_map(|(field, chunks)| chunks.iter().enumerate().map(move |(number, chunk)| (field, number, chunk)))
    }
}
