//! A saved chat, prepared for the editor to open.

use serde::Serialize;
use serde_json::Value;

use crate::chat::fields::{CONTEXT_ITEMS, DRAFT, TOKENS};
use crate::chat::{Chat, Kind, Message, TitleSource, exchanges, integer};
use crate::markdown::parser_safe;

/// What the editor needs to open a chat: `CCH.RestorePlan` in the Lua.
#[derive(Debug, Serialize)]
pub struct Plan {
    /// Upgraded, with a draft and context ids that are safe to draw. The messages' text is unchanged.
    #[serde(skip)]
    pub chat: Chat,
    title: String,
    title_source: TitleSource,
    tokens: i64,
    /// The tool calls that were still running at the save, in order. Providers reject a call with no result.
    pub unanswered: Vec<Unanswered>,
}

/// A tool call with no result.
#[derive(Debug, Serialize)]
pub struct Unanswered {
    call: Value,
    /// The number (from 1) of the message after which the result belongs.
    pub after: usize,
}

impl Plan {
    /// The plan for a chat as it is stored.
    pub fn new(stored: Chat) -> Self {
        let chat = safe_to_draw(stored.upgraded());
        let (tokens, unanswered) = (tokens(&chat).unwrap_or(0), unanswered(&chat.messages));
        Self { title: chat.title(), title_source: chat.title_source(), tokens, unanswered, chat }
    }
}

fn safe_to_draw(mut chat: Chat) -> Chat {
    if let Some(draft) = chat.get(DRAFT).map(parser_safe) {
        chat.set(DRAFT, &*draft);
    }
    let safe = |id: &Value| {
        let line = id.as_str()?.replace(['\n', '\r'], " ");
        // The backslash goes at the start, or the host would read only a part of the line back.
        Some(Value::from(if parser_safe(&line) == line { line } else { format!("\\{line}") })).filter(|safe| safe != id)
    };
    let mut items = chat.get(CONTEXT_ITEMS).as_array().cloned().unwrap_or_default();
    // The host drops an attachment whose id is not in the buffer, so an item and its messages change together.
    if items.iter_mut().filter_map(|item| safe(&item["id"]).map(|id| item["id"] = id)).count() > 0 {
        chat.set(CONTEXT_ITEMS, Value::from(items));
        for message in &mut chat.messages {
            if let Some(id) = safe(&message.details()["context"]["id"]) {
                *message = message.edited(|fields| fields["context"]["id"] = id);
            }
        }
    }
    chat
}

/// The tokens in the chat, as the provider last counted them.
fn tokens(chat: &Chat) -> Option<i64> {
    let mut replies = chat.messages.iter().rev().filter(|message| message.kind() == Kind::Reply).take(10);
    chat.get(TOKENS).or_else(|| replies.find_map(|m| integer(&m.details()["_meta"]["cumulative_tokens"])))
}

fn unanswered(messages: &[Message]) -> Vec<Unanswered> {
    let open = exchanges(messages.iter().enumerate()).into_iter().filter(|exchange| exchange.result.is_none());
    let results = |at: usize| messages[at + 1..].iter().take_while(|later| later.kind() == Kind::ToolOutput).count();
    open.map(|it| Unanswered { call: it.call.0, after: it.reply.0 + 1 + results(it.reply.0) }).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::notation::from_json;

    #[test]
    fn results_are_matched_by_either_id_or_by_order() {
        let messages = from_json(json!([
            {"role": "llm", "tools": {"calls": [{"id": "fc_1", "call_id": "c1"}, {"id": "fc_2", "call_id": "c2"}]}},
            {"role": "tool", "tools": {"call_id": "c1"}},
            {"role": "llm", "tools": {"calls": [{"n": 1}, {"n": 2}]}},
            {"role": "tool", "tool_name": "clock"},
        ]));
        assert_eq!(
            json!(unanswered(&messages)),
            json!([{"call": {"id": "fc_2", "call_id": "c2"}, "after": 2}, {"call": {"n": 2}, "after": 4}])
        );
    }
}
