//! What a restored chat's buffer shows, a page at a time from the end. What is sent to the LLM is never made from this.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::{Kind, Message};
use super::transcript;
use crate::markdown::{closed, tamed};
use crate::text;

/// Stands between a prompt that got no answer and the next, which the host would otherwise send as one.
const NO_REPLY: &str = "_No reply was completed._";
/// Neovim and the host take about 40 ms to draw and parse this much.
const PAGE_BYTES: usize = 100_000;
/// A line costs as much as this many bytes of text.
const LINE_BYTES: usize = 30;
const DETAIL_CHARS: usize = 200;

/// How the host shows the use of tools.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStyle {
    /// What each tool returned.
    Output,
    /// A line for each call, with the output a key away.
    Lines,
}

/// A part of the buffer.
#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "`CCH.Shown` in the Lua describes the fields")]
pub enum Shown {
    /// Markdown that leaves no block open.
    Text { role: &'static str, content: String },
    /// A tool call, for [`ToolStyle::Lines`].
    Call { role: &'static str, id: String, name: String, detail: String, call: Value, output: Option<String> },
}

/// Where a page ends. It is counted from the chat's end, so that it is the same whether or not the start has been read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    /// How many messages lie wholly after it.
    pub messages: usize,
    /// How many bytes of the message before those lie after it.
    pub bytes: usize,
}

/// As much as can be drawn without a wait.
#[derive(Debug, Serialize)]
pub struct Page {
    /// In order.
    pub shown: Vec<Shown>,
    /// Where it starts.
    pub start: Place,
}

/// The page that ends at `end`. The last page ends with something that is not the user's.
pub fn page(messages: &[Message], end: Place, style: ToolStyle) -> Page {
    let (mut shown, mut start, mut room) = (Vec::new(), end, PAGE_BYTES);
    for at in (0..messages.len().saturating_sub(end.messages)).rev() {
        let (role, whole) = said(&messages[at], style);
        let text = &whole[..whole.len().saturating_sub(start.bytes)];
        let fitting = fitting_end(text, room);
        if fitting.len() < text.len() && !shown.is_empty() {
            break;
        }
        if style == ToolStyle::Lines && start.bytes == 0 {
            shown.extend(call_lines(&messages[at..]).into_iter().rev());
        }
        if !fitting.trim().is_empty() {
            // A part of a message may start inside any kind of block, so it is shown as plain text.
            let content = if fitting.len() < whole.len() { transcript::fenced(fitting) } else { fitting.into() };
            shown.push(Shown::Text { role, content: closed(&tamed(&content)) });
        }
        if fitting.len() < text.len() {
            start.bytes += fitting.len();
            break;
        }
        start = Place { messages: start.messages + 1, bytes: 0 };
        let lines = if fitting.is_empty() && !messages[at].has_calls() { 0 } else { fitting.lines().count() + 4 };
        room = room.saturating_sub(fitting.len() + lines * LINE_BYTES);
        if room == 0 {
            break;
        }
    }
    shown.reverse();
    if end == Place::default() && matches!(shown.last(), Some(Shown::Text { role: "user", .. })) {
        shown.push(Shown::Text { role: "llm", content: NO_REPLY.into() });
    }
    Page { shown, start }
}

fn said(message: &Message, style: ToolStyle) -> (&'static str, std::borrow::Cow<'_, str>) {
    match message.kind() {
        _ if !message.is_visible() => ("llm", "".into()),
        Kind::Prompt | Kind::Context => ("user", message.text()),
        Kind::Reply => ("llm", message.text()),
        Kind::ToolOutput if style == ToolStyle::Output && !message.text().trim().is_empty() => {
            ("llm", transcript::folded(&message.text()).into())
        }
        _ => ("llm", "".into()),
    }
}

/// As much of the end of `text` as there is `room` for.
fn fitting_end(text: &str, room: usize) -> &str {
    let by_bytes = &text[text::boundary(text, text.len().saturating_sub(room))..];
    let by_lines = by_bytes.rmatch_indices(['\n', '\r']).nth(room / LINE_BYTES);
    by_lines.map_or(by_bytes, |(at, _)| &by_bytes[at + 1..])
}

/// The calls of the first of these messages, each with the result among the others that answers it.
fn with_results(messages: &[Message]) -> Vec<(super::message::Call, Option<&Message>)> {
    if !messages[0].has_calls() {
        return Vec::new();
    }
    let later = messages[1..].iter().take_while(|later| !later.has_calls());
    let results: Vec<_> = later.filter(|later| later.kind() == Kind::ToolOutput).map(|m| (m.answers(), m)).collect();
    // Ollama's results carry no ids, and answer the calls in order.
    let mut anonymous = results.iter().filter(|(id, _)| id.is_none());
    let answered = messages[0].calls().map(|call| {
        let result = results.iter().find(|(id, _)| call.has_id(id.as_deref())).or_else(|| anonymous.next());
        (call, result.map(|(_, result)| *result))
    });
    answered.collect()
}

fn call_lines(messages: &[Message]) -> Vec<Shown> {
    let lines = with_results(messages).into_iter().map(|(call, result)| Shown::Call {
        role: "llm",
        id: call.ids().last().unwrap_or_default().into(),
        name: call.name().into(),
        detail: text::headline(&call.plain_arguments(), DETAIL_CHARS),
        output: result.map(|result| result.text().into_owned()),
        call: call.0,
    });
    lines.collect()
}

/// A tool call with no result, which providers reject.
#[derive(Debug, Serialize)]
pub struct Unanswered {
    /// The call.
    pub call: Value,
    /// The number (from 1) of the message after which its result belongs.
    pub after: usize,
}

/// The calls that were still running when the chat was saved, in order.
pub fn unanswered(messages: &[Message]) -> Vec<Unanswered> {
    let open_at = |at: usize| {
        let open = with_results(&messages[at..]).into_iter().filter(|(_, result)| result.is_none());
        let results = move || messages[at + 1..].iter().take_while(|later| later.kind() == Kind::ToolOutput).count();
        open.map(move |(call, _)| Unanswered { call: call.0, after: at + 1 + results() })
    };
    (0..messages.len()).flat_map(open_at).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::Chat;

    fn messages(list: Value) -> Vec<Message> {
        Chat::from_value(&json!({ "messages": list })).unwrap().messages
    }

    #[test]
    fn results_are_matched_by_either_id_or_by_order() {
        let messages = messages(json!([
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

    #[test]
    fn a_call_line_stands_where_its_output_would() {
        let call = json!({"id": "c1", "function": {"name": "weather", "arguments": "{\"city\":\"Oslo\"}"}});
        let messages = messages(json!([
            {"role": "llm", "opts": {"visible": false}, "tools": {"calls": [call]}},
            {"role": "tool", "content": "Rain", "tools": {"call_id": "c1"}},
            {"role": "llm", "content": "Wet."},
        ]));
        let shown = json!(page(&messages, Place::default(), ToolStyle::Lines).shown);
        assert_eq!(json!([shown[0]["detail"], shown[0]["output"]]), json!(["city: Oslo", "Rain"]));
        assert_eq!(json!([shown[1]["content"], shown[2]]), json!(["Wet.", null]));
    }

    #[test]
    fn the_pages_together_hold_every_word_once_and_none_is_large() {
        let mut texts = vec!["§ é\n".repeat(30); 400];
        texts.extend(["§é".repeat(200_000), "§\n".repeat(20_000), "§".into()]);
        let messages = messages(texts.iter().map(|text| json!({"role": "llm", "content": text})).collect());
        let (mut place, mut marks) = (Place::default(), 0);
        while place.messages < messages.len() {
            let page = page(&messages, place, ToolStyle::Output);
            let drawn = json!(page.shown).to_string();
            assert!(drawn.len() < PAGE_BYTES + 100 && drawn.matches("\\n").count() < 2 * PAGE_BYTES / LINE_BYTES);
            (place, marks) = (page.start, marks + drawn.matches('§').count());
        }
        assert_eq!(marks, texts.concat().matches('§').count());
    }
}
