//! The model of a conversation, on which every other module builds. A [`Chat`] is what one file holds: typed [`fields`]
//! and a list of [`Message`]s, which form [`Turn`]s. Its JSON stays generic, so that fields we do not know survive
//! every rewrite.

pub(crate) mod align;
pub(crate) mod annotation;
pub mod code_blocks;
mod conversation;
pub(crate) mod credentials;
mod entry;
pub mod fields;
pub(crate) mod file;
mod fingerprint;
mod message;
#[cfg(test)]
pub(crate) mod notation;
pub(crate) mod tools;
mod turns;
mod upgrade;

use std::collections::BTreeSet;

pub use annotation::Annotation;
pub use conversation::Conversation;
pub use entry::Entry;
use fields::*;
use fingerprint::Hasher;
pub use message::{ANNOTATION, Kind, Message};
pub(crate) use message::{context_name, text_of};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};
pub use tools::{Action, Call};
pub(crate) use turns::exchanges;
pub use turns::{Exchange, Positioned, Turn, TurnId};

use crate::text;

/// The version of what we keep under a chat's `history` key.
const FORMAT: u64 = 1;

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
        if let Some(annotations) = self.stored_annotations() {
            let annotations = serde_json::from_str(&format!("[{annotations}]")).map_err(serde::ser::Error::custom)?;
            object_at(&mut fields, OURS).insert(file::ANNOTATIONS.into(), annotations);
        }
        fields.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.serialize_entry("messages", &self.messages)?;
        map.end()
    }
}

impl Chat {
    /// The chat less any credentials among its settings, which a live buffer's or another program's may hold.
    pub fn without_credentials(mut self) -> Self {
        self.fields.get_mut("settings").map(credentials::remove);
        self
    }

    /// The chat as it may leave its store: with no credentials, and dated `fallback_time` if it has no date.
    pub(crate) fn portable(self, fallback_time: i64) -> Self {
        let mut chat = self.without_credentials();
        // A whole adapter would bring its `env` and headers.
        if let Some(name) = chat.fields.get("adapter").filter(|it| it.is_object()).map(|it| it["name"].clone()) {
            chat.set(ADAPTER, name.as_str());
        }
        if chat.get(UPDATED_AT).is_none() {
            chat.set(UPDATED_AT, fallback_time);
        }
        chat
    }

    /// All but the messages.
    pub fn fields(&self) -> &Map<String, Value> {
        &self.fields
    }

    /// Changes the fields as JSON, whether or not we know them.
    pub(crate) fn edit_fields(&mut self, edit: impl FnOnce(&mut Map<String, Value>)) {
        edit(&mut self.fields);
    }

    /// The folder that stands for its project. The oldest files have only a working directory.
    pub fn project(&self) -> Option<&str> {
        self.get(PROJECT_ROOT).or(self.get(CWD))
    }

    /// Its turns.
    pub fn turns(&self) -> Vec<Turn<'_>> {
        turns::turns(self.messages.iter().enumerate())
    }

    /// The ids of all the agents' sessions that it has had. It gets a new one when an agent cannot load the old.
    pub(crate) fn sessions(&self) -> BTreeSet<String> {
        let earlier = self.messages.iter().filter_map(Message::sent_to);
        self.get(ACP_SESSION).map(Into::into).into_iter().chain(earlier).collect()
    }

    /// What the user typed, in order.
    pub fn prompts(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(|message| message.kind() == Kind::Prompt && message.is_said())
    }

    /// The prompt that was being typed.
    pub(crate) fn draft(&self) -> Option<&str> {
        self.get(DRAFT).map(str::trim)
    }

    /// Whether there is anything worth keeping: a prompt, a reply or a half-typed prompt.
    pub fn has_content(&self) -> bool {
        self.messages.iter().any(Message::is_said) || self.draft().is_some()
    }

    /// A hash of what the messages say, blind to the host's bookkeeping.
    pub(crate) fn fingerprint(&self) -> u64 {
        self.messages.iter().map(Message::identity).fold(&mut Hasher::default(), Hasher::number).finish()
    }

    /// A slower [`Chat::fingerprint`] with other values, which summaries' entries and imported chats' ids hold.
    pub(crate) fn lasting_fingerprint(&self) -> u64 {
        let mut hasher = Hasher::default();
        for message in self.messages.iter().map(Message::to_value) {
            // The 3 is the number of values that follow.
            hasher.number(3).value(&message["role"]).value(&message["content"]).value(&message["tools"]);
        }
        hasher.finish()
    }

    /// The messages of `earlier` that this chat lacks.
    pub(crate) fn lacks_of(&self, earlier: &Chat) -> Vec<Message> {
        let [earlier, own] = [earlier, self].map(|chat| chat.clone().upgraded().messages);
        align::messages(&earlier, &own).only_ours.into_iter().cloned().collect()
    }

    /// Whether this chat has every message of `earlier`, whatever else it adds.
    pub(crate) fn continues(&self, earlier: &Chat) -> bool {
        self.lacks_of(earlier).is_empty()
    }

    /// When it was last continued or brought back from the trash, given its `updated_at`. Expiry counts from here.
    pub(crate) fn touched_at(&self, updated_at: i64) -> i64 {
        [self.get(RESTORED_AT), self.get(TOUCHED_AT)].into_iter().flatten().fold(updated_at, i64::max)
    }

    /// The title, or one cut from the first prompt.
    pub fn title(&self) -> String {
        self.get(TITLE).map(str::to_owned).unwrap_or_else(|| {
            let opening = self.prompts().next().or_else(|| self.messages.iter().find(|message| message.is_said()));
            let draft = self.draft().unwrap_or("Empty chat");
            text::headline(&opening.map_or(draft.into(), Message::text), LOCAL_TITLE_CHARS)
        })
    }

    /// Who gave the title.
    pub(crate) fn title_source(&self) -> TitleSource {
        match self.get(TITLE) {
            Some(_) => TitleSource::deserialize(self.get(TITLE_SOURCE)).unwrap_or(TitleSource::Llm),
            None => TitleSource::Local,
        }
    }

    /// Sets the title and who gave it.
    pub(crate) fn set_title(&mut self, title: &str, source: TitleSource) {
        self.set(TITLE, title);
        self.set(TITLE_SOURCE, json!(source));
    }
}

/// A time in Unix seconds, also if a script has written it in milliseconds.
pub fn seconds(value: &Value) -> Option<i64> {
    integer(value).map(|time| if time > MILLISECONDS_ABOVE { time / 1000 } else { time })
}

/// A count, however a JSON tool has rewritten the number.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_f64().map(|number| number as i64))
}

/// The object under `key`, made if it is absent or is Lua's empty `[]`.
pub(crate) fn object_at<'a>(fields: &'a mut Map<String, Value>, key: &str) -> &'a mut Map<String, Value> {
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
