//! The secrets that `redact` has taken out of a chat, known by their hashes. An open buffer or an agent's own file
//! still has them whole, and this is how they are kept from coming back.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::{CUSTOM, Detector, Masker, Pass, Secret, tokens};
use crate::chat::Chat;
use crate::chat::message::Message;

/// The field of a chat's `history` that lists them.
const FIELD: &str = "redacted";
/// The bytes by which the places are found where a secret may start.
const START_BYTES: usize = 4;

/// One secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Mark {
    kind: String,
    length: usize,
    start: u16,
    /// As text, since JSON tools round large numbers.
    hash: String,
    /// If not, it is a secret only where its place says so: `PASSWORD=postgres` must not cost every "postgres".
    everywhere: bool,
}

impl Mark {
    fn fits(&self, bytes: &[u8]) -> bool {
        bytes.len() == self.length && hash(bytes) == self.hash
    }
}

fn hash(bytes: &[u8]) -> String {
    format!("{:012x}", xxh3_64(bytes) >> 16)
}

fn start(bytes: [u8; START_BYTES]) -> u16 {
    (u32::from_le_bytes(bytes).wrapping_mul(0x9e37_79b1) >> 16) as u16
}

/// Recognises some secrets without holding them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Removed(Vec<Mark>);

impl Removed {
    /// A shorter text cannot be remembered.
    pub const SHORTEST: usize = START_BYTES;

    /// Those that `chat` lists.
    pub fn of(chat: &Chat) -> Self {
        Self::deserialize(chat.extra(FIELD)).unwrap_or_default()
    }

    /// Makes these the ones that `chat` lists.
    pub fn attach(&self, chat: &mut Chat) {
        if *self != Self::of(chat) {
            chat.set_extra(FIELD, (!self.is_empty()).then(|| json!(self)));
        }
    }

    /// Adds these to the ones that `chat` lists.
    pub fn add_to(&self, chat: &mut Chat) {
        let mut all = Self::of(chat);
        if all.extend(self.clone()) {
            all.attach(chat);
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a secret that a [`Pass`] has found; or with no `kind`, one that the user has pointed out.
    pub fn add(&mut self, secret: &str, kind: Option<&str>) {
        let (bytes, kind) = (secret.as_bytes(), kind.unwrap_or(CUSTOM));
        let Some(&opening) = bytes.first_chunk() else { return };
        let is_word = matches!(kind, "password" | "secret" | "authorization") && !tokens::is_random(bytes);
        let everywhere = !is_word || (bytes.len() >= 7 && secret.contains(char::is_numeric));
        let (length, start, hash) = (bytes.len(), start(opening), hash(bytes));
        self.extend(Self(vec![Mark { kind: kind.into(), length, start, hash, everywhere }]));
    }

    /// Adds those of `other`, and says whether any was new.
    pub fn extend(&mut self, mut other: Self) -> bool {
        other.0.retain(|mark| !self.0.contains(mark));
        let has_news = !other.is_empty();
        self.0.append(&mut other.0);
        has_news
    }
}

impl Detector for Removed {
    fn detect(&self, name: &str, text: &str) -> Vec<Secret<'_>> {
        let (bytes, mut found, mut starts) = (text.as_bytes(), Vec::new(), [0u64; 1024]);
        let bit = |start: u16| (usize::from(start / 64), 1 << (start % 64));
        for (word, mask) in self.0.iter().filter(|mark| mark.everywhere).map(|mark| bit(mark.start)) {
            starts[word] |= mask;
        }
        let mut done = 0;
        for (at, opening) in bytes.windows(START_BYTES).enumerate() {
            let start = start(opening.try_into().expect("the window has that length"));
            if at < done || starts[bit(start).0] & bit(start).1 == 0 {
                continue;
            }
            let fitting = self.0.iter().filter(|mark| mark.everywhere && mark.start == start).filter(|mark| {
                text.get(at..at.saturating_add(mark.length)).is_some_and(|part| mark.fits(part.as_bytes()))
            });
            if let Some(mark) = fitting.max_by_key(|mark| mark.length) {
                done = at + mark.length;
                found.push(Secret { span: at..done, kind: &mark.kind });
            }
        }
        if self.0.iter().any(|mark| !mark.everywhere) {
            found.extend(Masker::default().secrets(name, text).into_iter().filter_map(|Secret { span, .. }| {
                let mark = self.0.iter().find(|mark| mark.fits(&bytes[span.clone()]))?;
                Some(Secret { span, kind: &mark.kind })
            }));
        }
        found
    }
}

/// Takes what has been [`Removed`] out of one snapshot after another, reading only the messages that are new.
#[derive(Debug, Default)]
pub struct Removal {
    removed: Removed,
    /// The last snapshot, and what became of it.
    last: Option<(Arc<Chat>, Arc<Chat>)>,
}

impl Removal {
    /// One that takes these out.
    pub fn new(removed: Removed) -> Self {
        Self { removed, last: None }
    }

    /// What it takes out.
    pub fn removed(&self) -> &Removed {
        &self.removed
    }

    /// Takes these out too from now on, and says whether any was new.
    pub fn learn(&mut self, removed: Removed) -> bool {
        self.removed.extend(removed).then(|| self.last = None).is_some()
    }

    /// The messages without those secrets.
    pub fn messages(&self, messages: &[Message]) -> Vec<Message> {
        let mut pass = Pass::new(&self.removed);
        messages.iter().map(|it| if self.removed.is_empty() { it.clone() } else { pass.message(it) }).collect()
    }

    /// The snapshot without them.
    pub fn chat(&mut self, chat: &Arc<Chat>) -> Arc<Chat> {
        if self.removed.is_empty() {
            return Arc::clone(chat);
        }
        // A message that has not changed is shared between snapshots, and so has the same address.
        let address = |message: &Message| message.json().as_ptr();
        let pairs = self.last.iter().flat_map(|(whole, masked)| whole.messages.iter().zip(&masked.messages));
        let known: HashMap<_, _> = pairs.map(|(whole, masked)| (address(whole), masked)).collect();
        let mut pass = Pass::new(&self.removed);
        let mask = |message| known.get(&address(message)).map_or_else(|| pass.message(message), |&it| it.clone());
        let messages = chat.messages.iter().map(mask).collect();
        let masked = Arc::new(pass.chat_with(chat, messages));
        self.last = Some((Arc::clone(chat), Arc::clone(&masked)));
        masked
    }
}
