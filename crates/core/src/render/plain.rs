//! Messages as plain text for an LLM to read, without reasoning or images.

use serde_json::{Value, json};

use super::blocks::{self, Arguments, Block};
use crate::chat::{Kind, Message};

/// Whether a reply's tool calls follow its text, each on a line of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calls {
    Shown,
    Hidden,
}

/// The label for a message's author, such as `User`.
pub(crate) fn speaker(message: &Message) -> String {
    match message.kind() {
        Kind::Prompt => "User".into(),
        Kind::Reply => "Assistant".into(),
        Kind::ToolOutput => "Tool".into(),
        _ if message.is_attachment() => format!("Attached {}", blocks::attachment_name(message)),
        _ => "Earlier".into(),
    }
}

pub(crate) fn text(message: &Message, calls: Calls) -> String {
    let arguments = if calls == Calls::Shown { Arguments::Plain } else { Arguments::Omitted };
    lines(message, arguments, |tool, arguments| format!("{tool} {arguments}"))
}

/// A message as every provider accepts it; none if it has no text. Reasoning is signed or sealed for one provider, and
/// each has its own rules for the ids of calls, so calls and their results become text.
pub fn for_any_provider(message: &Message) -> Option<Value> {
    let call = |tool, arguments| format!("I called the tool {tool} with {arguments}");
    let (role, lead) = if message.kind() == Kind::ToolOutput { ("user", "The tool returned:\n") } else { ("llm", "") };
    let content = format!("{lead}{}", lines(message, Arguments::Json, call));
    Some(content.trim_end()).filter(|text| !text.is_empty()).map(|text| json!({ "role": role, "content": text }))
}

fn lines(message: &Message, arguments: Arguments, call: impl Fn(String, String) -> String) -> String {
    let lines = blocks::of(message, arguments).into_iter().filter_map(|block| match block {
        Block::Text(text) | Block::Output(text) | Block::Attachment { text, .. } => Some(text),
        Block::Call { tool, arguments, .. } => Some(call(tool, arguments)),
        Block::Reasoning(_) | Block::Binary { .. } | Block::Step(_) | Block::Stamp(_) => None,
    });
    lines.collect::<Vec<_>>().join("\n").trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_message_has_a_speaker_and_a_text_without_reasoning() {
        let call = json!({"function": {"name": "sky", "arguments": "{\"at\":\"Oslo\"}"}});
        let file = json!({"id": "<file>a.rs</file>"});
        for (message, said, for_provider) in [
            (
                json!({"role": "llm", "content": "So", "reasoning": "Ask", "tools": {"calls": [call]}}),
                "Assistant: So\nsky at: Oslo",
                json!({"role": "llm", "content": "So\nI called the tool sky with {\"at\":\"Oslo\"}"}),
            ),
            (
                json!({"role": "tool", "content": "Rain", "tools": {"call_id": "c1"}}),
                "Tool: Rain",
                json!({"role": "user", "content": "The tool returned:\nRain"}),
            ),
            (json!({"role": "llm", "content": "", "reasoning": "Hm"}), "Assistant: ", Value::Null),
            (json!({"role": "user", "context": file, "opts": {"visible": false}}), "Attached a.rs: ", Value::Null),
            (json!({"role": "user", "_meta": {"tag": "compact_summary"}}), "Earlier: ", Value::Null),
        ] {
            let message = Message::from_value(message).unwrap();
            assert_eq!(format!("{}: {}", speaker(&message), text(&message, Calls::Shown)), said);
            assert_eq!(json!(for_any_provider(&message)), for_provider);
        }
    }
}
