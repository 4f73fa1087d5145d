//! A chat as its file holds it. The JSON stays generic, so that fields we do not know survive every rewrite.

pub mod blocks;
pub mod code;
pub mod conversation;
pub mod entry;
pub(crate) mod file;
pub mod file_edits;
mod fingerprint;
pub mod handoff;
pub(crate) mod merge;
pub mod message;
pub mod note;
pub mod passages;
pub mod plan;
pub mod restore;
pub(crate) mod secrets;
pub mod transcript;
mod upgrade;

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::text;
use fingerprint::Hasher;
use message::{Kind, Message};

/// The version of what we keep under a chat's `history` key.
pub const FORMAT: u64 = 1;

pub(crate) const LOCAL_TITLE_CHARS: usize = 50;
/// As seconds, a later time would be after the year 5000.
const MILLISECONDS_ABOVE: i64 = 100_000_000_000;

/// Who gave a chat its title, from the weakest claim to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TitleSource {
    /// Cut from the first prompt.
    Local,
    /// Asked of an LLM by us, or by the original.
    Llm,
    /// Set by the user or through the host. Never replaced unasked.
    User,
}

impl TitleSource {
    /// The one rule for which title wins: a new one takes the place of one whose claim is no stronger.
    pub fn replaces(self, held: Self) -> bool {
        self >= held
    }
}

/// The fields of one chat file.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Chat {
    /// All but the messages.
    fields: Map<String, Value>,
    /// The messages as stored.
    pub messages: Vec<Message>,
}

impl Serialize for Chat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(None)?;
        let mut fields = self.fields.clone();
        if let Some(notes) = self.stored_notes() {
            let notes = serde_json::from_str(&format!("[{notes}]")).map_err(serde::ser::Error::custom)?;
            object_at(&mut fields, "history").insert(file::NOTES.into(), notes);
        }
        fields.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.serialize_entry("messages", &self.messages)?;
        map.end()
    }
}

impl Chat {
    /// The chat less any credentials among its settings, which a live buffer's or another program's may hold.
    pub fn without_credentials(mut self) -> Self {
        self.fields.get_mut("settings").map(secrets::remove);
        self
    }

    /// All but the messages.
    pub fn fields(&self) -> &Map<String, Value> {
        &self.fields
    }

    /// A top-level field, or null.
    pub fn get(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    /// Sets a top-level field; null removes it.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        put(&mut self.fields, key, value.into());
    }

    /// A top-level text field that is not blank.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).as_str().filter(|text| !text.trim().is_empty())
    }

    /// One of our own fields, under `history`, or null.
    pub fn extra(&self, key: &str) -> &Value {
        &self.get("history")[key]
    }

    /// Sets one of our own fields; null removes it.
    pub fn set_extra(&mut self, key: &str, value: impl Into<Value>) {
        let extras = object_at(&mut self.fields, "history");
        extras.insert("format".into(), FORMAT.into());
        put(extras, key, value.into());
    }

    /// The folder that stands for its project. The oldest files have only a working directory.
    pub fn project(&self) -> Option<&str> {
        self.text("project_root").or(self.text("cwd"))
    }

    /// The id of the agent's session that it holds.
    pub fn session(&self) -> Option<&str> {
        self.extra("acp_session").as_str()
    }

    /// That one and any others that it has had, as when the agent could not load one.
    pub fn sessions(&self) -> BTreeSet<String> {
        self.session().map(Into::into).into_iter().chain(self.messages.iter().filter_map(Message::sent_to)).collect()
    }

    /// What the user typed, in order.
    pub fn prompts(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(|message| message.kind() == Kind::Prompt && message.is_said())
    }

    /// The prompt that was being typed.
    pub fn draft(&self) -> Option<&str> {
        self.extra("draft").as_str().map(str::trim)
    }

    /// Whether there is anything worth keeping: a prompt, a reply or a half-typed prompt.
    pub fn has_content(&self) -> bool {
        self.messages.iter().any(Message::is_said) || self.draft().is_some()
    }

    /// A hash of what the messages say, blind to the host's bookkeeping.
    pub fn fingerprint(&self) -> u64 {
        self.messages.iter().map(Message::identity).fold(&mut Hasher::default(), Hasher::number).finish()
    }

    /// A slower [`Chat::fingerprint`] with other values, which summaries' entries and imported chats' ids hold.
    pub fn lasting_fingerprint(&self) -> u64 {
        let mut hasher = Hasher::default();
        for message in self.messages.iter().map(Message::to_value) {
            // The 3 is the number of values that follow.
            hasher.number(3).value(&message["role"]).value(&message["content"]).value(&message["tools"]);
        }
        hasher.finish()
    }

    /// Whether this chat says everything that `earlier` says, in order, whatever else it adds.
    pub fn continues(&self, earlier: &Chat) -> bool {
        let mut ours = self.messages.iter().map(Message::identity);
        let mut theirs = earlier.messages.iter().filter(|message| message.kind() != Kind::System);
        theirs.all(|message| ours.any(|identity| identity == message.identity()))
    }

    /// When it was last continued or brought back from the trash, given its `updated_at`. Expiry counts from here.
    pub fn touched_at(&self, updated_at: i64) -> i64 {
        ["restored_at", "touched_at"].iter().filter_map(|key| seconds(self.extra(key))).fold(updated_at, i64::max)
    }

    /// The title, or one cut from the first prompt.
    pub fn title(&self) -> String {
        self.text("title").map(str::to_owned).unwrap_or_else(|| {
            let opening = self.prompts().next().or_else(|| self.messages.iter().find(|message| message.is_said()));
            let draft = self.draft().unwrap_or("Empty chat");
            text::headline(&opening.map_or(draft.into(), Message::text), LOCAL_TITLE_CHARS)
        })
    }

    /// Who gave the title.
    pub fn title_source(&self) -> TitleSource {
        match self.text("title") {
            Some(_) => TitleSource::deserialize(self.extra("title_source")).unwrap_or(TitleSource::Llm),
            None => TitleSource::Local,
        }
    }

    /// Sets the title and who gave it.
    pub fn set_title(&mut self, title: &str, source: TitleSource) {
        self.set("title", title);
        self.set_extra("title_source", json!(source));
    }

    /// Drops what follows message number `last` (from 1), but never parts a tool call from its results.
    pub fn end_at(&mut self, last: usize) {
        let results = self.messages.iter().skip(last).take_while(|message| message.kind() == Kind::ToolOutput).count();
        let dropped = self.messages.split_off((last + results).min(self.messages.len()));
        if dropped.is_empty() {
            return;
        }
        // An attachment that came later is no part of the fork, but a tool still is, and needs its prompt.
        let (tool_prompts, dropped): (Vec<_>, Vec<_>) = dropped.into_iter().partition(|m| m.kind() == Kind::System);
        self.messages.extend(tool_prompts);
        let carried = |messages: &[Message]| -> HashSet<Value> {
            messages.iter().map(|message| message.details()["context"]["id"].clone()).collect()
        };
        let (kept, gone) = (carried(&self.messages), carried(&dropped));
        let mut items = self.get("context_items").as_array().cloned().unwrap_or_default();
        items.retain(|item| kept.contains(&item["id"]) || !gone.contains(&item["id"]));
        self.set("context_items", items);
        let mut watched = self.extra("watched").as_object().cloned().unwrap_or_default();
        for id in gone.iter().filter_map(Value::as_str) {
            // If the attachment stays and its changes go, the LLM gets all of its text with the next prompt.
            if watched.remove(id).is_some() && kept.contains(&id.into()) {
                watched.insert(id.into(), "".into());
            }
        }
        self.set_extra("watched", (!watched.is_empty()).then_some(watched));
        self.set_extra("tokens", Value::Null);
    }

    /// Goes back to just before the prompt at `position` (from 0) was sent: it is the draft again.
    pub fn take_back(&mut self, position: usize) {
        let prompt = self.messages[position].clone();
        // What it brought along will come again when it is sent.
        let before = self.messages[..position].iter().enumerate().rev().filter(|(_, m)| m.kind() != Kind::System);
        let attached = before.take_while(|(_, message)| matches!(message.kind(), Kind::Context | Kind::Binary));
        let first = attached.take(prompt.note().brought).last().map_or(position, |(at, _)| at);
        self.end_at(first);
        self.set_extra("draft", prompt.text());
        let cycle = prompt.cycle().unwrap_or(1);
        self.set("cycle", cycle);
        // The turns that follow are the fork's own, although they have the numbers of those that were dropped.
        for mark in ["other_provider_until", "merged_until"] {
            self.set_extra(mark, integer(self.extra(mark)).map(|last| last.min(cycle - 1)));
        }
    }
}

/// A time in Unix seconds, also if a script has written it in milliseconds.
pub fn seconds(value: &Value) -> Option<i64> {
    integer(value).map(|time| if time > MILLISECONDS_ABOVE { time / 1000 } else { time })
}

/// A count, however a JSON tool has rewritten the number.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_f64().map(|number| number as i64))
}

fn put(fields: &mut Map<String, Value>, key: &str, value: Value) {
    if value.is_null() {
        fields.remove(key);
    } else {
        fields.insert(key.into(), value);
    }
}

/// The object under `key`, made if it is absent or is Lua's empty `[]`.
fn object_at<'a>(fields: &'a mut Map<String, Value>, key: &str) -> &'a mut Map<String, Value> {
    let slot = fields.entry(key).or_insert(Value::Null);
    if !slot.is_object() {
        *slot = json!({});
    }
    slot.as_object_mut().expect("it was just made an object")
}

fn drop_nulls(fields: &mut Map<String, Value>, also_within: &[&str]) {
    let mut has_null = false;
    for (key, value) in fields.iter_mut() {
        has_null |= value.is_null();
        if let Some(inner) = value.as_object_mut().filter(|_| also_within.contains(&key.as_str())) {
            drop_nulls(inner, &[]);
        }
    }
    if has_null {
        fields.retain(|_, value| !value.is_null());
    }
}
