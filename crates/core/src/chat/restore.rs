//! What the editor needs in order to put a saved chat back in a buffer.

use pulldown_cmark::{Event, Parser, Tag};
use serde::Serialize;
use serde_json::Value;

use super::Chat;
use super::message::{Kind, Message};
use super::transcript;
use crate::markdown::tamed;

/// Stands between a prompt that got no answer and the next, which the host would otherwise send as one.
const NO_REPLY: &str = "_No reply was completed._";
/// The host parses the whole buffer, which takes about 2 KB of memory for each line.
const MAX_LINES: usize = 250_000;
const NOT_SHOWN: &str = "_Earlier text is too long to show here. It is still part of the chat._";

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
    let mut shown = last_lines(visible.filter_map(|(index, message)| show(index, message)).collect());
    if let Some(index) = shown.last().filter(|last| last.role == "user").map(|last| last.index) {
        shown.push(Shown { role: "llm", content: NO_REPLY.into(), index });
    }
    shown
}

/// The chat with a draft and context ids that are safe to put in a buffer. What its messages say is unchanged.
pub fn drawable(mut chat: Chat) -> Chat {
    if let Some(draft) = chat.extra("draft").as_str().map(tamed) {
        chat.set_extra("draft", draft);
    }
    // The host drops an attachment whose id is not in the buffer, so an item and its messages change together.
    for (list, path) in [("context_items", "/id"), ("messages", "/context/id")] {
        let items = chat.fields.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for id in items.filter_map(|item| item.pointer_mut(path)) {
            if let Value::String(id) = id {
                let line = id.replace(['\n', '\r'], " ");
                // At the start, or the host would read only a part of the line back.
                *id = if tamed(&line) == line { line } else { format!("\\{line}") };
            }
        }
    }
    chat
}

/// The messages at the end that fit in [`MAX_LINES`], after a note if that is not all of them.
fn last_lines(mut shown: Vec<Shown>) -> Vec<Shown> {
    let mut lines = 0;
    let first_left_out = shown.iter().rposition(|message| {
        // A heading and two blank lines may come with it.
        lines += message.content.matches(['\n', '\r']).count() + 4;
        lines > MAX_LINES
    });
    if let Some(at) = first_left_out {
        let note = Shown { role: "llm", content: NOT_SHOWN.into(), index: shown[at].index };
        shown.splice(..=at, [note]);
    }
    shown
}

fn show(index: usize, message: Message) -> Option<Shown> {
    let text = message.text();
    let (role, content) = match message.kind() {
        Kind::System | Kind::Binary => return None,
        _ if text.trim().is_empty() => return None,
        Kind::Prompt | Kind::Context => ("user", closed(&tamed(&text))),
        Kind::Reply => ("llm", closed(&tamed(&text))),
        Kind::ToolOutput => ("llm", tamed(&transcript::folded(&text))),
    };
    Some(Shown { role, content, index })
}

/// Markdown after which a heading is a heading: a code fence or HTML block left open would swallow it.
pub fn closed(markdown: &str) -> String {
    let markdown = markdown.trim_end();
    match open_block(markdown) {
        Some(opening) => format!("{markdown}\n{}", closer(opening)),
        None => markdown.into(),
    }
}

/// The first line of the code fence or HTML block that `markdown` leaves open.
pub fn open_block(markdown: &str) -> Option<&str> {
    let probe = format!("{markdown}\n\n# next");
    Parser::new(&probe).into_offset_iter().find_map(|(event, range)| {
        let is_raw = matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock));
        (is_raw && range.end == probe.len()).then(|| markdown.get(range.start..)?.trim_start().lines().next())?
    })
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
    fn a_buffer_shows_the_end_of_a_chat_of_too_many_lines() {
        let said = |content: &str| json!({"role": "llm", "content": content});
        let chat = json!({"messages": [said("first"), said(&"line\n".repeat(MAX_LINES)), said("last")]});
        let shown = display(&Chat::from_value(chat).unwrap());
        assert!(shown.iter().map(|shown| (shown.index, &*shown.content)).eq([(2, NOT_SHOWN), (3, "last")]));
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
