//! What the editor needs in order to put a saved chat back in a buffer.

use pulldown_cmark::{Event, Parser, Tag};
use serde::Serialize;
use serde_json::Value;

use super::Chat;
use super::message::{Kind, Message};
use super::transcript;

/// Stands between a prompt that got no answer and the next, which the host would otherwise send as one.
const NO_REPLY: &str = "_No reply was completed._";

/// A message as the chat buffer shows it. What is sent to the LLM is never made from this.
#[derive(Debug, PartialEq, Serialize)]
pub struct Shown {
    /// `user` or `llm`.
    pub role: &'static str,
    /// Markdown that leaves no block open.
    pub content: String,
    /// The number (from 1) of the message that it shows.
    pub index: usize,
}

/// A tool call with no result, which providers reject.
#[derive(Debug, Serialize)]
pub struct Unanswered<'a> {
    /// The call.
    pub call: &'a Value,
    /// The number (from 1) of the message after which its result belongs.
    pub after: usize,
}

/// The buffer's text for `chat`, ending with something that is not the user's.
pub fn display(chat: &Chat) -> Vec<Shown> {
    let visible = (1..).zip(chat.messages()).filter(|(_, message)| message.is_visible());
    let mut shown: Vec<Shown> = visible.filter_map(|(index, message)| show(index, message)).collect();
    if let Some(index) = shown.last().filter(|last| last.role == "user").map(|last| last.index) {
        shown.push(Shown { role: "llm", content: NO_REPLY.into(), index });
    }
    shown
}

fn show(index: usize, message: Message) -> Option<Shown> {
    let text = message.text();
    let (role, content) = match message.kind() {
        Kind::System | Kind::Binary => return None,
        _ if text.trim().is_empty() => return None,
        Kind::Prompt | Kind::Context => ("user", closed(&text)),
        Kind::Reply => ("llm", closed(&text)),
        Kind::ToolOutput => ("llm", transcript::folded(&text)),
    };
    Some(Shown { role, content, index })
}

/// Markdown after which a heading is a heading: a code fence or HTML block left open would swallow it.
pub fn closed(markdown: &str) -> String {
    let markdown = markdown.trim_end();
    let probe = format!("{markdown}\n\n# next");
    let open = Parser::new(&probe).into_offset_iter().find_map(|(event, range)| {
        let is_raw = matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock));
        (is_raw && range.end == probe.len()).then(|| probe[range].trim_start())
    });
    match open {
        Some(block) => format!("{markdown}\n{}", closer(block)),
        None => markdown.into(),
    }
}

fn closer(block: &str) -> String {
    let Some(html) = block.strip_prefix('<') else {
        return block.chars().take_while(|&c| block.starts_with(c)).collect();
    };
    let specials = [("!--", "-->"), ("?", "?>"), ("![CDATA[", "]]>"), ("!", ">")];
    match specials.iter().find(|(opening, _)| html.starts_with(opening)) {
        Some((_, closing)) => (*closing).into(),
        None => format!("</{}>", html.chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_lowercase()),
    }
}

/// The calls that were still running when the chat was saved, in order.
pub fn unanswered(chat: &Chat) -> Vec<Unanswered<'_>> {
    let messages: Vec<Message> = chat.messages().collect();
    let mut missing = Vec::new();
    for (at, message) in messages.iter().enumerate().filter(|(_, message)| message.calls().next().is_some()) {
        let until_next_calls = messages[at + 1..].iter().take_while(|later| later.calls().next().is_none());
        let results: Vec<Message> =
            until_next_calls.copied().filter(|later| later.kind() == Kind::ToolOutput).collect();
        let adjacent = messages[at + 1..].iter().take_while(|later| later.kind() == Kind::ToolOutput).count();
        // Ollama's results carry no ids, and answer the calls in order.
        let anonymous = results.iter().filter(|result| result.answers().is_none()).count();
        let open = message.calls().filter(|call| !results.iter().any(|&result| call.is_answered_by(result)));
        missing.extend(open.skip(anonymous).map(|call| Unanswered { call: call.0, after: at + 1 + adjacent }));
    }
    missing
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_open_blocks_are_closed() {
        for (text, closing) in [
            ("```lua\nx\n```", ""),
            ("````lua\n```\nx", "\n````"),
            ("~~~\nx", "\n~~~"),
            ("- item\n  ```\n  x", ""),
            ("<!-- note", "\n-->"),
            ("<SCRIPT>\nx", "\n</script>"),
            ("<div>\nx", ""),
        ] {
            assert_eq!(closed(text), format!("{text}{closing}"));
        }
    }

    #[test]
    fn results_are_matched_by_either_id_or_by_order() {
        let chat = Chat::from_value(json!({"messages": [
            {"role": "llm", "tools": {"calls": [{"id": "fc_1", "call_id": "c1"}, {"id": "fc_2", "call_id": "c2"}]}},
            {"role": "tool", "tools": {"call_id": "c1"}},
            {"role": "llm", "tools": {"calls": [{"n": 1}, {"n": 2}]}},
            {"role": "tool", "tool_name": "clock"},
        ]}));
        assert_eq!(
            json!(unanswered(&chat.unwrap())),
            json!([{"call": {"id": "fc_2", "call_id": "c2"}, "after": 2}, {"call": {"n": 2}, "after": 4}])
        );
    }
}
