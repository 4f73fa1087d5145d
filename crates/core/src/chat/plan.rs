//! A saved chat, prepared for the editor to open.

use serde::Serialize;
use serde_json::{Value, json};

use super::message::{Kind, Message};
use super::{Chat, integer, restore};
use crate::text;

const DETAIL_CHARS: usize = 200;

/// How the host shows the use of tools.
#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStyle {
    /// What each tool returned.
    Output,
    /// A line for each call, with the output a key away.
    Lines,
}

/// A tool call as a host with [`ToolStyle::Lines`] shows it.
#[derive(Serialize)]
struct CallLine<'a> {
    role: &'static str,
    index: usize,
    id: &'a str,
    name: &'a str,
    detail: String,
    call: &'a Value,
    output: Option<String>,
}

/// What `CCH.RestorePlan` in `native.lua` describes.
pub fn plan(stored: Chat, style: ToolStyle) -> Value {
    let chat = restore::drawable(stored.upgraded());
    let last_count = || chat.messages().rev().find_map(|message| integer(&message.0["_meta"]["cumulative_tokens"]));
    let mut plan = json!({
        "title": chat.title(),
        "title_source": chat.title_source(),
        "tokens": integer(chat.extra("tokens")).or_else(last_count).unwrap_or(0),
        "shown": shown(&chat, style),
        "unanswered": restore::unanswered(&chat),
    });
    plan["chat"] = chat.into_value();
    plan
}

fn shown(chat: &Chat, style: ToolStyle) -> Value {
    let mut texts = restore::display(chat);
    if style == ToolStyle::Output {
        return json!(texts);
    }
    let messages: Vec<Message> = chat.messages().collect();
    texts.retain(|text| messages[text.index - 1].kind() != Kind::ToolOutput);
    let texts = texts.iter().map(|text| (text.index, json!(text)));
    let mut all: Vec<_> = texts.chain(call_lines(&messages).map(|line| (line.index, json!(line)))).collect();
    all.sort_by_key(|(index, _)| *index);
    all.into_iter().map(|(_, piece)| piece).collect()
}

fn call_lines<'a>(messages: &'a [Message<'a>]) -> impl Iterator<Item = CallLine<'a>> {
    (1..).zip(messages).flat_map(move |(index, message)| {
        let later = messages[index..].iter().copied().take_while(|later| later.calls().next().is_none());
        let results = later.filter(|later| later.kind() == Kind::ToolOutput);
        message.calls().enumerate().map(move |(nth, call)| {
            // Ollama's results carry no ids, and answer the calls in order.
            let by_order = || results.clone().filter(|result| result.answers().is_none()).nth(nth);
            let result = results.clone().find(|&result| call.is_answered_by(result)).or_else(by_order);
            CallLine {
                role: "llm",
                index,
                id: call.ids().last().unwrap_or_default(),
                name: call.name(),
                detail: text::headline(&call.plain_arguments(), DETAIL_CHARS),
                call: call.0,
                output: result.map(|result| result.text().into_owned()),
            }
        })
    })
}

/// A message as every provider accepts it: no reasoning, which is signed or sealed for one provider, and tool calls
/// and their results as text, since each provider has its own rules for their ids. None if that leaves nothing.
pub fn in_plain_text(message: Message) -> Option<Value> {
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

    fn turn() -> Chat {
        let call =
            json!({"id": "fc_1", "call_id": "c1", "function": {"name": "weather", "arguments": "{\"city\":\"Oslo\"}"}});
        let messages = json!([
            {"role": "user", "content": "Oslo?"},
            {"role": "llm", "opts": {"visible": false}, "reasoning": {"content": "Ask"}, "tools": {"calls": [call]}},
            {"role": "tool", "content": "Rain", "tools": {"call_id": "c1"}},
            {"role": "llm", "content": "Wet.", "_meta": {"cumulative_tokens": 42}},
        ]);
        Chat::from_value(json!({ "messages": messages })).unwrap()
    }

    #[test]
    fn a_call_line_stands_where_its_output_would() {
        let plan = plan(turn(), ToolStyle::Lines);
        let line = &plan["shown"][1];
        assert_eq!(json!([line["id"], line["detail"], line["output"]]), json!(["c1", "city: Oslo", "Rain"]));
        assert_eq!(json!([plan["shown"][2]["content"], plan["shown"][3], plan["tokens"]]), json!(["Wet.", null, 42]));
    }

    #[test]
    fn plain_text_keeps_calls_and_results_and_drops_reasoning() {
        let plain: Vec<_> = turn().messages().skip(1).take(2).map(in_plain_text).collect();
        let expected = json!([
            {"role": "llm", "content": "I called the tool weather with {\"city\":\"Oslo\"}"},
            {"role": "user", "content": "The tool returned:\nRain"},
        ]);
        assert_eq!(json!(plain), expected);
        assert_eq!(in_plain_text(Message(&json!({"role": "llm", "content": "", "reasoning": "Hm"}))), None);
    }
}
