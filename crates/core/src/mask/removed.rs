//! Remembers, as hashes, the secrets that `redact` removed from a chat. An open buffer or an agent's own file still has
//! them, and would otherwise bring them back.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::{CUSTOM, Detector, Masker, Pass, Secret, repeats};
use crate::chat::fields::REDACTED;
use crate::chat::{Chat, Message};

/// A secret's first bytes have a hash of their own, to find cheaply where it may start.
const START_BYTES: usize = 4;

/// Sorts by its first three fields, by which it is looked up.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct HashedSecret {
    start: u16,
    length: usize,
    /// As text, since JSON tools round large numbers.
    hash: String,
    kind: String,
    /// If false, it is masked only where context marks a secret: `PASSWORD=postgres` must not mask every "postgres".
    everywhere: bool,
    /// Whether it stays where it is a part of a longer word.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_word: bool,
}

fn hash(bytes: &[u8]) -> String {
    format!("{:012x}", xxh3_64(bytes) >> 16)
}

fn start(bytes: [u8; START_BYTES]) -> u16 {
    (u32::from_le_bytes(bytes).wrapping_mul(0x9e37_79b1) >> 16) as u16
}

/// A set of removed secrets, which detects them without storing their text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeSet<HashedSecret>", into = "BTreeSet<HashedSecret>")]
pub struct Removed {
    secrets: BTreeSet<HashedSecret>,
    /// A bit for each `start` of those that are masked everywhere; empty if there are none.
    starts: Vec<u64>,
    needs_context: bool,
}

impl From<BTreeSet<HashedSecret>> for Removed {
    fn from(secrets: BTreeSet<HashedSecret>) -> Self {
        let mut removed = Self::default();
        secrets.into_iter().for_each(|secret| removed.push(secret));
        removed
    }
}

impl From<Removed> for BTreeSet<HashedSecret> {
    fn from(removed: Removed) -> Self {
        removed.secrets
    }
}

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
        self.secrets.is_empty()
    }

    /// Adds a text that the user gave.
    pub fn add(&mut self, text: &str) {
        self.insert(text, CUSTOM, true);
    }

    pub(super) fn insert(&mut self, secret: &str, kind: &str, everywhere: bool) {
        let Some(&opening) = secret.as_bytes().first_chunk() else { return };
        let (start, length, hash) = (start(opening), secret.len(), hash(secret.as_bytes()));
        let is_word = kind != CUSTOM && repeats::is_word(secret);
        self.push(HashedSecret { start, length, hash, kind: kind.into(), everywhere, is_word });
    }

    fn push(&mut self, secret: HashedSecret) {
        if secret.everywhere {
            self.starts.resize(1 << 10, 0);
            self.starts[usize::from(secret.start / 64)] |= 1 << (secret.start % 64);
        }
        self.needs_context |= !secret.everywhere;
        self.secrets.insert(secret);
    }

    /// Adds the secrets of `other`, and says whether any was new.
    pub fn extend(&mut self, other: Self) -> bool {
        let count = self.secrets.len();
        other.secrets.into_iter().for_each(|secret| self.push(secret));
        self.secrets.len() > count
    }

    /// Keeps the secrets of the wanted kinds that are not among `others`.
    pub(super) fn retain_unless(&mut self, others: &Self, is_wanted: impl Fn(&str) -> bool) {
        let hashes: BTreeSet<&String> = others.secrets.iter().map(|secret| &secret.hash).collect();
        self.secrets.retain(|secret| is_wanted(&secret.kind) && !hashes.contains(&secret.hash));
    }

    /// The secrets from this start, length and hash on.
    fn starting_at(&self, start: u16, length: usize, hash: String) -> impl Iterator<Item = &HashedSecret> {
        self.secrets.range(HashedSecret { start, length, hash, ..HashedSecret::default() }..)
    }

    /// The entries for exactly these bytes.
    fn entries(&self, bytes: &[u8]) -> impl Iterator<Item = &HashedSecret> {
        let (start, length, hash) =
            (bytes.first_chunk().map_or(0, |opening| start(*opening)), bytes.len(), hash(bytes));
        self.starting_at(start, length, hash.clone())
            .take_while(move |it| (it.start, it.length, &it.hash) == (start, length, &hash))
    }

    /// The longest secret that starts at byte `at`, and is masked everywhere.
    fn longest_at(&self, text: &str, at: usize, start: u16) -> Option<&HashedSecret> {
        let longer = |length: usize| {
            let next = self.starting_at(start, length.checked_add(1)?, String::new()).next();
            next.filter(|next| next.start == start).map(|next| next.length)
        };
        let spans = std::iter::successors(longer(0), |&length| longer(length)).map(|it| at..at.saturating_add(it));
        let matching = spans.filter_map(|span| {
            let mut entries = self.entries(text.get(span.clone())?.as_bytes());
            entries.find(|it| it.everywhere && (!it.is_word || repeats::is_whole_word(text.as_bytes(), span.clone())))
        });
        matching.last()
    }
}

impl Detector for Removed {
    fn detect(&self, name: &str, text: &str) -> Vec<Secret<'_>> {
        let (bytes, mut found, mut done) = (text.as_bytes(), Vec::new(), 0);
        for (at, opening) in bytes.windows(START_BYTES).enumerate().take_while(|_| !self.starts.is_empty()) {
            let start = start(opening.try_into().expect("the window has that length"));
            if at < done || self.starts[usize::from(start / 64)] >> (start % 64) & 1 == 0 {
                continue;
            }
            if let Some(known) = self.longest_at(text, at, start) {
                done = at + known.length;
                found.push(Secret { span: at..done, kind: &known.kind });
            }
        }
        if self.needs_context {
            found.extend(Masker::default().secrets(name, text).into_iter().filter_map(|Secret { span, .. }| {
                let known = self.entries(&bytes[span.clone()]).next()?;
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
