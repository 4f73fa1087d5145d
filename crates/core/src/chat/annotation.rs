//! What we keep about a message beyond the host's fields: its time, how it was typed, and how it looked in the buffer.
//! `doc/store.md` describes the fields.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::Message;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Annotation {
    /// When the message was sent, in Unix seconds.
    pub at: Option<i64>,
    /// The tokens in the chat after this reply, as the provider counted them.
    pub tokens: Option<i64>,
    /// How many of the attachments just before this prompt were added by its text, as `#{buffer}` does.
    pub brought: usize,
    screen: Option<Vec<Part>>,
    pub folds: Vec<Fold>,
    /// The host's icons (extmarks) on the message's lines. Only Lua reads them.
    pub marks: Vec<Value>,
    /// The lines that stand for a tool call.
    pub calls: Vec<CallLine>,
}

/// A piece of a message's buffer text: literal text, or a reference to a field so that it is not stored twice.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Part {
    Text(String),
    Field { from: String },
}

/// A fold. Its lines count from 1 within its message.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fold {
    pub first: usize,
    pub last: usize,
    /// "tool", "reasoning" or "context", if the host made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The text of the closed fold, unless that is its first line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// The buffer line on which the host shows a tool call.
#[derive(Debug, Deserialize)]
pub struct CallLine {
    /// Counted from 1 within the message.
    pub line: usize,
    pub id: String,
    /// The call itself if an agent made it, since no message holds such a call.
    pub agent: Option<Value>,
}

impl Annotation {
    /// The lines that the chat's buffer had for `message`, if they are known.
    pub(crate) fn screen(&self, message: &Message) -> Option<String> {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Field { from } if from == "content" => message.string_content().unwrap_or_default().into(),
            Part::Field { from } if from == "reasoning" => {
                let reasoning = &message.details()["reasoning"];
                reasoning.as_str().or(reasoning["content"].as_str()).unwrap_or_default().into()
            }
            Part::Field { .. } => message.text().into(),
        };
        // Allow two references at most, so that a small file cannot expand to a huge text.
        let is_bounded =
            |parts: &&Vec<Part>| parts.iter().filter(|part| matches!(part, Part::Field { .. })).count() <= 2;
        self.screen.as_ref().filter(is_bounded).map(|parts| parts.iter().map(text).collect())
    }
}
