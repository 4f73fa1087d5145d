//! What we know about a message that the host does not keep: when it was said, how it was typed, and how it looked.
//! `doc/store.md` describes the fields.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::Message;

/// The annotation of one message.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Annotation {
    /// When it was said, in Unix seconds.
    pub at: Option<i64>,
    /// The tokens in the chat after this reply, as the provider counted them.
    pub tokens: Option<i64>,
    /// How many of the attachments just before this prompt came with it, as that of `#{buffer}` does.
    pub brought: usize,
    screen: Option<Vec<Part>>,
    /// The folds among its lines.
    pub folds: Vec<Fold>,
    /// The host's icons on its lines, which only Lua reads.
    pub marks: Vec<Value>,
    /// Those of its lines that stand for a tool call.
    pub calls: Vec<CallLine>,
}

/// A part of a message's lines. What the message itself holds is not stored twice.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Part {
    Text(String),
    Field { from: String },
}

/// A fold, by lines counted from 1 within what it belongs to.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Fold {
    pub first: usize,
    pub last: usize,
    /// "tool", "reasoning" or "context", if the host made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// What stands for it when it is closed, unless that is its first line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// The line on which a host shows a tool call.
#[derive(Debug, Deserialize)]
pub struct CallLine {
    /// From 1.
    pub line: usize,
    /// The call's id.
    pub id: String,
    /// An agent's call, of which there is no other record.
    pub agent: Option<Value>,
}

impl Annotation {
    /// The lines that the chat's buffer had for `message`, if they are known.
    pub(crate) fn screen(&self, message: &Message) -> Option<String> {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Field { from } if from == "content" => message.string_content().unwrap_or_default().into(),
            Part::Field { from } if from == "reasoning" => reasoning(message).unwrap_or_default(),
            Part::Field { .. } => message.text().into(),
        };
        // Each field is there once, so that a small file cannot stand for a huge text.
        let is_sound = |parts: &&Vec<Part>| parts.iter().filter(|part| matches!(part, Part::Field { .. })).count() <= 2;
        self.screen.as_ref().filter(is_sound).map(|parts| parts.iter().map(text).collect())
    }
}

/// The reasoning of a reply, as far as it is text.
pub(super) fn reasoning(message: &Message) -> Option<String> {
    let reasoning = &message.details()["reasoning"];
    reasoning.as_str().or(reasoning["content"].as_str()).map(Into::into)
}
