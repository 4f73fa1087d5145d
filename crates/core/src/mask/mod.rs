//! Replaces secrets with a label of their kind, in whatever leaves the store. A [`Detector`] finds secrets, and a
//! [`Pass`] applies one to the parts of a chat. Mask a text before cutting it: half of a key is not recognised.

mod assignments;
mod commands;
mod encoded;
mod kubernetes;
mod labels;
mod lines;
mod literals;
mod names;
mod pairs;
mod pass;
mod private_keys;
mod providers;
mod removed;
mod repeats;
#[cfg(test)]
mod samples;
mod statements;
mod tables;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;
mod urls;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

pub use pass::Pass;
use regex_lite::Regex;
pub(crate) use removed::Removal;
pub use removed::Removed;
use repeats::Repeats;
use serde::Deserialize;

use crate::chat::{Chat, Conversation, Message};
use crate::{Error, Result};

const LABEL_START: &str = "[REDACTED:";
/// The kind of a secret that the user has given, as a pattern or as text.
const CUSTOM: &str = "custom";

/// Whether a text has a label in place of a secret, ours or another program's.
pub(crate) fn has_label(text: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(text.as_ref(), b"[REDACTED").is_some()
}

/// A secret in a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret<'a> {
    /// The secret's bytes.
    pub span: Range<usize>,
    /// Such as `github-token`.
    pub kind: &'a str,
}

impl Secret<'_> {
    /// The text that replaces the secret.
    pub fn label(&self) -> String {
        format!("{LABEL_START}{}]", self.kind)
    }
}

/// Finds secrets in text.
pub trait Detector {
    /// The secrets in `text`, in any order. `name` is the JSON field whose value it is, or empty.
    fn detect(&self, name: &str, text: &str) -> Vec<Secret<'_>>;

    /// The detected secrets in order, with overlaps merged, and without those inside an earlier masking's label.
    fn secrets(&self, name: &str, text: &str) -> Vec<Secret<'_>> {
        let mut found = self.detect(name, text);
        if found.is_empty() {
            return found;
        }
        let labels = labels::labels_in(text);
        found.retain(|Secret { span, .. }| {
            let label = labels.get(labels.partition_point(|label| label.end <= span.start));
            !span.is_empty() && label.is_none_or(|label| span.start < label.start || span.end > label.end)
        });
        // A stable sort: of two with the same start, the one found first gives the kind.
        found.sort_by_key(|secret| secret.span.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.span.start < kept.span.end;
            kept.span.end = kept.span.end.max(if overlaps { next.span.end } else { 0 });
            overlaps
        });
        found
    }
}

/// The detector for the `redact` option, which in Lua is `false`, `true` (the common formats) or `{ patterns }`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Setting")]
pub struct Masker {
    is_off: bool,
    patterns: Vec<Regex>,
    /// The secrets of one chat, which are masked wherever they stand.
    repeats: Vec<Arc<Repeats>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "redact must be true, false or a table with a list of patterns")]
enum Setting {
    Switch(bool),
    Table {
        #[serde(default)]
        patterns: Vec<String>,
    },
    /// Lua cannot tell an empty table from an empty list.
    Empty([u8; 0]),
}

impl TryFrom<Setting> for Masker {
    type Error = Error;

    fn try_from(setting: Setting) -> Result<Self> {
        match setting {
            Setting::Switch(false) => Ok(Self::off()),
            Setting::Switch(true) | Setting::Empty([]) => Ok(Self::default()),
            Setting::Table { patterns } => Self::new(&patterns),
        }
    }
}

impl Masker {
    /// Detects the common formats and these regular expressions. If one has groups, only the first is masked.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let patterns = patterns.iter().map(|pattern| compile(pattern)).collect::<Result<_>>()?;
        Ok(Self { patterns, ..Self::default() })
    }

    /// Masks nothing.
    pub fn off() -> Self {
        Self { is_off: true, ..Self::default() }
    }

    /// A masker for excerpts of `conversation`, which also knows the secrets that any other part of it has.
    pub fn for_chat(&self, conversation: &Conversation) -> Self {
        self.having_read(conversation.archived.iter().chain(&conversation.chat.messages))
    }

    /// A masker that also knows the secrets of these messages.
    pub(crate) fn having_read<'m>(&self, messages: impl Iterator<Item = &'m Message>) -> Self {
        let mut pass = Pass::new(self);
        messages.take_while(|_| !self.is_off).for_each(|message| drop(pass.message(message)));
        self.knowing(&pass)
    }

    /// Runs `mask`, which masks all the parts of one chat. If that finds secrets, it is run again to mask each of them
    /// wherever it stands.
    pub fn throughout<T>(&self, mut mask: impl FnMut(&mut Pass) -> T) -> T {
        let mut pass = Pass::new(self);
        let masked = mask(&mut pass);
        if pass.found.is_empty() { masked } else { mask(&mut Pass::new(&self.knowing(&pass))) }
    }

    /// Masks the texts of one chat as [`Masker::throughout`] would, but scans again only those that have a secret.
    /// Returns the chat's title, masked too, and the different secrets.
    pub(crate) fn in_place(&self, chat: &Chat, texts: Vec<&mut String>) -> (String, BTreeSet<Vec<u8>>) {
        let mut search = Pass::new(self);
        let have_any = Vec::from_iter(texts.iter().map(|text| matches!(search.text(text), Cow::Owned(_))));
        let title = search.title(chat);
        if search.found.is_empty() {
            return (title, BTreeSet::new());
        }
        let knowing = self.knowing(&search);
        let only_repeats = Self { repeats: knowing.repeats.clone(), ..Self::off() };
        let mut passes = [&only_repeats, &knowing].map(|masker| Pass::new(masker));
        texts.into_iter().zip(have_any).for_each(|(text, has_any)| passes[usize::from(has_any)].in_place(text));
        (knowing.title(chat), search.secrets())
    }

    /// A masker that also knows the secrets that `pass` has found.
    pub(crate) fn knowing(&self, pass: &Pass) -> Self {
        let mut knowing = self.clone();
        knowing.repeats.extend(Repeats::new(pass.repeatable()).map(Arc::new));
        knowing
    }

    /// A masker of nothing but the secrets that this one finds in `messages`.
    pub fn only_of(&self, messages: &[Message]) -> Self {
        Self { repeats: self.having_read(messages.iter()).repeats, ..Self::off() }
    }

    /// The text without its secrets.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        Pass::new(self).text(text)
    }

    /// The chat's title without its secrets, even one that the title truncates.
    pub fn title(&self, chat: &Chat) -> String {
        Pass::new(self).title(chat)
    }

    /// The message without its secrets, also those in tool arguments.
    pub fn message(&self, message: &Message) -> Message {
        Pass::new(self).message(message)
    }

    /// The chat and its archive without their secrets: in messages, tool arguments, the title and the draft.
    pub fn conversation(&self, conversation: &Conversation) -> Conversation {
        self.throughout(|pass| pass.conversation(conversation))
    }
}

impl Detector for Masker {
    fn detect(&self, name: &str, text: &str) -> Vec<Secret<'_>> {
        let mut found = if self.is_off { Vec::new() } else { in_common_formats(name, text) };
        for pattern in &self.patterns {
            let spans = pattern.captures_iter(text).filter_map(|groups| groups.get(1).or(groups.get(0)));
            found.extend(spans.map(|span| Secret { span: span.range(), kind: CUSTOM }));
        }
        self.repeats.iter().for_each(|repeats| repeats.find(text, &mut found));
        found
    }
}

/// Uses hand-written scanners, since regular expressions would take longer to compile than most exports take.
fn in_common_formats(name: &str, text: &str) -> Vec<Secret<'static>> {
    let mut found = in_bytes(text.as_bytes(), 0);
    assignments::in_field(name, text.as_bytes(), &mut found);
    literals::unwrap(text.as_bytes(), &mut found);
    // A scanner's bounded look may end within a character.
    for Secret { span, .. } in &mut found {
        *span = crate::text::boundary(text, span.start)..crate::text::boundary(text, span.end);
    }
    found
}

/// The secrets in a text that has been decoded from base64 `depth` times.
fn in_bytes(text: &[u8], depth: usize) -> Vec<Secret<'static>> {
    let mut found = Vec::new();
    private_keys::find(text, &mut found);
    tokens::find(text, depth, &mut found);
    urls::find(text, &mut found);
    assignments::find(text, &mut found);
    commands::find(text, &mut found);
    found
}

/// Refuses Lua patterns, which are often valid regular expressions too and would silently match nothing.
fn compile(pattern: &str) -> Result<Regex> {
    let refused = |cause: &str| Error::Refused(format!("the redact pattern {pattern:?} cannot be used: {cause}"));
    if ["%d", "%w", "%x", "%s", "%S", "%a", "%u", "%l", "%-", "%."].iter().any(|class| pattern.contains(class)) {
        return Err(refused("it must be a regular expression, not a Lua pattern; write [%] for a percent sign"));
    }
    Regex::new(pattern).map_err(|error| refused(&error.to_string()))
}

/// How many bytes at the start of `bytes` are of a class.
fn run(bytes: &[u8], is_in_class: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !is_in_class(byte)).unwrap_or(bytes.len())
}

/// How many bytes at the end of `bytes` are of a class.
fn run_back(bytes: &[u8], is_in_class: impl Fn(u8) -> bool) -> usize {
    bytes.iter().rev().position(|&byte| !is_in_class(byte)).unwrap_or(bytes.len())
}

/// At most the first `count` bytes. Bounding each lookahead keeps the scanners linear.
fn first(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[..bytes.len().min(count)]
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}
