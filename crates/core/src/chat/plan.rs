//! A saved chat, prepared for the editor to open.

use serde_json::{Value, json};

use super::message::{Kind, Message};
use super::{Chat, integer};
use crate::markdown::tamed;

/// The chat in today's shape, with a draft and context ids that are safe to put in a buffer. What its messages say is
/// unchanged.
pub fn prepared(stored: Chat) -> Chat {
    let mut chat = stored.upgraded();
    if let Some(draft) = chat.extra("draft").as_str().map(tamed) {
        chat.set_extra("draft", draft);
    }
    let safe = |id: &Value| {
        let line = id.as_str()?.replace(['\n', '\r'], " ");
        // At the start, or the host would read only a part of the line back.
        Some(Value::from(if tamed(&line) == line { line } else { format!("\\{line}") })).filter(|safe| safe != id)
    };
    let items = chat.fields.get_mut("context_items").and_then(Value::as_array_mut).into_iter().flatten();
    // The host drops an attachment whose id is not in the buffer, so an item and its messages change together.
    if items.filter_map(|item| safe(&item["id"]).map(|id| item["id"] = id)).count() > 0 {
        for message in &mut chat.messages {
            if let Some(id) = safe(&message.details()["context"]["id"]) {
                *message = message.edited(|fields| fields["context"]["id"] = id);
            }
        }
    }
    chat
}

/// The tokens in the chat, as the provider last counted them.
pub fn tokens(chat: &Chat) -> Option<i64> {
    let mut replies = chat.messages.iter().rev().filter(|message| message.kind() == Kind::Reply).take(10);
    integer(chat.extra("tokens")).or_else(|| replies.find_map(|m| integer(&m.details()["_meta"]["cumulative_tokens"])))
}

/// A message as every provider accepts it: no reasoning, which is signed or sealed for one provider, and tool calls
/// and their results as text, since each provider has its own rules for their ids. None if that leaves nothing.
pub fn in_plain_text(message: &Message) -> Option<Value> {
    let (role, content) = match message.kind() {
        Kind::ToolOutput => ("user", format!("The tool returned:\n{}", message.text())),
        _ => {
            let calls =
                message.calls().map(|call| format!("I called the tool {} with {}", call.name(), call.arguments()));
            ("llm", [message.text().into_owned()].into_iter().chain(calls).collect::<Vec<_>>().join("\n"))
        }
    };
    let content = Some(content.trim()).filter(|content| !content.is_empty())?;
    Some(json!({ "role": role, "content": content }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_keeps_calls_and_results_and_drops_reasoning() {
        let chat = Chat::from_value(&json!({"messages": [
            {"role": "llm", "reasoning": "Ask", "tools": {"calls": [{"function": {"name": "sky", "arguments": "{}"}}]}},
            {"role": "tool", "content": "Rain", "tools": {"call_id": "c1"}},
            {"role": "llm", "content": "", "reasoning": "Hm"},
        ]}));
        let expected = json!([
            {"role": "llm", "content": "I called the tool sky with {}"},
            {"role": "user", "content": "The tool returned:\nRain"},
            null,
        ]);
        assert_eq!(json!(chat.unwrap().messages.iter().map(in_plain_text).collect::<Vec<_>>()), expected);
    }
}
