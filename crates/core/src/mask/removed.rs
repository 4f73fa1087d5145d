//! Remembers, as hashes, the secrets that `redact` removed from a chat. An open buffer or an agent's own file still has
//! them, and would otherwise bring them back.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::{CUSTOM, Detector, Masker, Pass, Secret, repeats};
use crate::chat::fields::REDACTED;
use crate::chat::{Chat, Message};

/// A secret's first bytes have a hash of their own, to find cheaply where it may start.
const START_BYTES: usize = 4;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct HashedSecret {
    kind: String,
    length: usize,
    start: u16,
    /// As text, since JSON tools round large numbers.
    hash: String,
    /// If false, it is masked only where context marks a secret: `PASSWORD=postgres` must not mask every "postgres".
    everywhere: bool,
}

impl HashedSecret {
    fn matches(&self, bytes: &[u8]) -> bool {
        bytes.len() == self.length && hash(bytes) == self.hash
    }
}

fn hash(bytes: &[u8]) -> String {
    format!("{:012x}", xxh3_64(bytes) >> 16)
}

fn start(bytes: [u8; START_BYTES]) -> u16 {
    (u32::from_le_bytes(bytes).wrapping_mul(0x9e37_79b1) >> 16) as u16
}

/// A set of removed secrets, which detects them without storing their text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Removed(Vec<HashedSecret>);

impl Removed {
    /// The length in bytes of the shortest secret that can be remembered.
    pub(crate) const SHORTEST: usize = START_BYTES;

    /// The set that is stored in `chat`.
    pub fn of(chat: &Chat) -> Self {
        Self::deserialize(chat.get(REDACTED)).unwrap_or_default()
    }

    /// Replaces the set that is stored in `chat`.
    pub(crate) fn attach(&self, chat: &mut Chat) {
        if *self != Self::of(chat) {
            chat.set(REDACTED, (!self.is_empty()).then(|| json!(self)));
        }
    }

    /// Adds these secrets to the set that is stored in `chat`.
    pub(crate) fn add_to(&self, chat: &mut Chat) {
        let mut all = Self::of(chat);
        if all.extend(self.clone()) {
            all.attach(chat);
        }
    }

    /// Whether the set is empty.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a secret that a [`Pass`] found, or with no `kind`, one that the user gave.
    pub fn add(&mut self, secret: &str, kind: Option<&str>) {
        let (bytes, kind) = (secret.as_bytes(), kind.unwrap_or(CUSTOM));
        let Some(&opening) = bytes.first_chunk() else { return };
        let everywhere = kind == CUSTOM || !repeats::is_word(secret);
        let (length, start, hash) = (bytes.len(), start(opening), hash(bytes));
        self.extend(Self(vec![HashedSecret { kind: kind.into(), length, start, hash, everywhere }]));
    }

    /// Adds the secrets of `other`, and says whether any was new.
    pub fn extend(&mut self, mut other: Self) -> bool {
        other.0.retain(|known| !self.0.contains(known));
        let is_changed = !other.is_empty();
        self.0.append(&mut other.0);
        is_changed
    }
}

impl Detector for Removed {
    fn detect(&self, name: &str, text: &str) -> Vec<Secret<'_>> {
        let (bytes, mut found, mut starts) = (text.as_bytes(), Vec::new(), [0u64; 1024]);
        let bit = |start: u16| (usize::from(start / 64), 1 << (start % 64));
        for (word, mask) in self.0.iter().filter(|known| known.everywhere).map(|known| bit(known.start)) {
            starts[word] |= mask;
        }
        let mut done = 0;
        for (at, opening) in bytes.windows(START_BYTES).enumerate() {
            let start = start(opening.try_into().expect("the window has that length"));
            if at < done || starts[bit(start).0] & bit(start).1 == 0 {
                continue;
            }
            let matching = self.0.iter().filter(|known| known.everywhere && known.start == start).filter(|known| {
                text.get(at..at.saturating_add(known.length)).is_some_and(|part| known.matches(part.as_bytes()))
            });
            if let Some(known) = matching.max_by_key(|known| known.length) {
                done = at + known.length;
                found.push(Secret { span: at..done, kind: &known.kind });
            }
        }
        if self.0.iter().any(|known| !known.everywhere) {
            found.extend(Masker::default().secrets(name, text).into_iter().filter_map(|Secret { span, .. }| {
                let known = self.0.iter().find(|known| known.matches(&bytes[span.clone()]))?;
                Some(Secret { span, kind: &known.kind })
            }));
        }
        found
    }
}

/// Masks [`Removed`] secrets in a chat's successive snapshots, scanning only the messages that are new.
#[derive(Debug, Default)]
pub struct Removal {
    removed: Removed,
    /// The last snapshot, before and after masking.
    last: Option<(Arc<Chat>, Arc<Chat>)>,
}

impl Removal {
    pub fn new(removed: Removed) -> Self {
        Self { removed, last: None }
    }

    pub fn removed(&self) -> &Removed {
        &self.removed
    }

    /// Adds secrets to mask, and says whether any was new.
    pub(crate) fn learn(&mut self, removed: Removed) -> bool {
        self.removed.extend(removed).then(|| self.last = None).is_some()
    }

    pub fn messages(&self, messages: &[Message]) -> Vec<Message> {
        let mut pass = Pass::new(&self.removed);
        messages.iter().map(|it| if self.removed.is_empty() { it.clone() } else { pass.message(it) }).collect()
    }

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
