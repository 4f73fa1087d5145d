//! What a restored chat's buffer shows, a page at a time from the end. What is sent to the LLM is never made from this.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::{Kind, Message};
use super::note::{self, Fold, Note};
use super::transcript;
use crate::markdown::{closed, open_block, tamed};
use crate::text;

/// Stands between a prompt that got no answer and the next.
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

/// How the host is set to draw, for messages whose lines were not kept.
#[derive(Debug, Clone, Copy, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Style {
    pub tools: ToolStyle,
    pub shows_reasoning: bool,
}

/// A part of the buffer.
#[derive(Debug, Default, Serialize)]
#[allow(missing_docs, reason = "`CCH.Shown` in the Lua describes the fields")]
pub struct Shown {
    pub role: &'static str,
    /// Markdown that leaves no block open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    pub is_verbatim: bool,
    pub folds: Vec<Fold>,
    pub marks: Vec<Value>,
    pub calls: Vec<Value>,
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
    /// Whether no message comes before it.
    pub is_first: bool,
}

/// The page that ends at `end`. The last page ends with something that is not the user's.
pub fn page(messages: &[Message], end: Place, style: Style) -> Page {
    let (mut shown, mut start, mut room) = (Vec::<Shown>::new(), end, PAGE_BYTES);
    for at in (0..messages.len().saturating_sub(end.messages)).rev() {
        let mut piece = as_it_was(messages, at).unwrap_or_else(|| from_message(&messages[at], style));
        let whole = piece.content.take().unwrap_or_default();
        let text = &whole[..whole.len().saturating_sub(start.bytes)];
        let fitting = fitting_end(text, room);
        if fitting.len() < text.len() && !shown.is_empty() {
            break;
        }
        if style.tools == ToolStyle::Lines && start.bytes == 0 && !piece.is_verbatim {
            shown.extend(call_lines(&messages[at..]).into_iter().rev());
        }
        if fitting.len() < whole.len() {
            // A part of a message may start inside any kind of block, so it is shown as plain text.
            let part = if messages[at].kind() == Kind::ToolOutput { output(fitting) } else { plain(fitting) };
            shown.extend((!fitting.trim().is_empty()).then_some(Shown { role: piece.role, ..part }));
        } else if !whole.trim().is_empty() {
            shown.push(Shown { content: Some(safe(&whole)), ..piece });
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
    if end == Place::default() && shown.last().is_some_and(|last| last.role == "user") {
        shown.push(Shown { role: "llm", content: Some(NO_REPLY.into()), ..Shown::default() });
    }
    Page { shown, start, is_first: start.messages >= messages.len() }
}

fn safe(markdown: &str) -> String {
    let markdown = tamed(markdown);
    if open_block(&markdown).is_some() { closed(&markdown) } else { markdown }
}

/// The lines that the buffer had for the message at `at`.
fn as_it_was(messages: &[Message], at: usize) -> Option<Shown> {
    let (message, note) = (&messages[at], messages[at].note());
    let (content, Note { folds, marks, calls, .. }) = (note.screen(message)?, note);
    // A reply that was stopped is among the lines of its prompt.
    let after_prompt = content.rsplit_once(message.text().trim()).map_or("", |(_, after)| after);
    let is_users = matches!(message.kind(), Kind::Prompt | Kind::Context) && !after_prompt.contains("\n## ");
    let asked = (!calls.is_empty()).then(|| messages[..=at].iter().rposition(Message::has_calls)).flatten();
    let answered = asked.map(|asked| with_results(&messages[asked..])).unwrap_or_default();
    let calls = calls.into_iter().map(|shown| {
        let found = answered.iter().find(|(call, _)| call.has_id(Some(&shown.id)));
        let (call, output) = found.map(|(call, result)| (&call.0, result.map(Message::text))).unzip();
        json!({ "line": shown.line, "id": shown.id, "agent": shown.agent, "call": call, "output": output })
    });
    let role = if is_users { "user" } else { "llm" };
    Some(Shown { role, content: Some(content), is_verbatim: true, folds, marks, calls: calls.collect() })
}

/// The nearest to the host's own drawing that a message allows by itself.
fn from_message(message: &Message, style: Style) -> Shown {
    let text = if message.is_visible() { message.text() } else { "".into() };
    match message.kind() {
        Kind::Prompt | Kind::Context => Shown { role: "user", content: Some(text.into()), ..Shown::default() },
        Kind::Reply => reply(note::reasoning(message).filter(|_| style.shows_reasoning).as_deref(), &text),
        Kind::ToolOutput if style.tools == ToolStyle::Output && !text.trim().is_empty() => output(&text),
        _ => Shown::default(),
    }
}

fn reply(reasoning: Option<&str>, text: &str) -> Shown {
    let Some(reasoning) = reasoning.map(str::trim).filter(|reasoning| !reasoning.is_empty()).map(safe) else {
        return Shown { role: "llm", content: Some(text.into()), ..Shown::default() };
    };
    let fold = Fold { first: 2, last: reasoning.lines().count() + 3, kind: Some("reasoning".into()), label: None };
    let content = format!("### Reasoning\n\n{reasoning}\n\n### Response\n\n{text}").trim_end().into();
    Shown { role: "llm", content: Some(content), folds: vec![fold], ..Shown::default() }
}

fn plain(text: &str) -> Shown {
    Shown { role: "llm", content: Some(tamed(&transcript::fenced(text))), ..Shown::default() }
}

/// All that a tool returned, folded unless it is one line.
fn output(text: &str) -> Shown {
    let label = text::headline(text.trim_start().lines().next().unwrap_or_default(), DETAIL_CHARS);
    let last = text.trim_end().lines().count() + 2;
    let fold = Fold { first: 1, last, kind: Some("tool".into()), label: Some(label) };
    Shown { folds: Vec::from_iter((last > 3).then_some(fold)), ..plain(text) }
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
    let lines = with_results(messages).into_iter().map(|(call, result)| {
        let (id, detail) =
            (call.ids().last().unwrap_or_default(), text::headline(&call.plain_arguments(), DETAIL_CHARS));
        let output = result.map(Message::text);
        let line =
            json!({ "line": 1, "id": id, "name": call.name(), "detail": detail, "call": call.0, "output": output });
        Shown { role: "llm", calls: vec![line], ..Shown::default() }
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
    use super::*;
    use crate::chat::Chat;

    const OUTPUT: Style = Style { tools: ToolStyle::Output, shows_reasoning: true };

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
        let shown = json!(page(&messages, Place::default(), Style { tools: ToolStyle::Lines, ..OUTPUT }).shown);
        assert_eq!(
            json!([shown[0]["calls"][0]["detail"], shown[0]["calls"][0]["output"]]),
            json!(["city: Oslo", "Rain"])
        );
        assert_eq!(json!([shown[1]["content"], shown[2]]), json!(["Wet.", null]));
    }

    #[test]
    fn kept_lines_are_shown_as_they_were_and_others_are_made_from_the_message() {
        let screen = json!(["\n## Me\n\n", {"from": "typed"}]);
        let messages = messages(json!([
            {"role": "user", "content": "the clock tool", "history": {"typed": "@{clock}", "screen": screen}},
            {"role": "tool", "content": "Hidden", "history": {"screen": []}},
            {"role": "tool", "content": "12\n34"},
            {"role": "llm", "content": "Noon.", "reasoning": {"content": "Hm"}, "history": {"screen": 7}},
        ]));
        let shown = page(&messages, Place::default(), OUTPUT).shown.into_iter();
        let shown = shown.map(|piece| json!([piece.content, piece.folds.first().map(|fold| [fold.first, fold.last])]));
        let expected = json!([
            ["\n## Me\n\n@{clock}", null],
            ["```text\n12\n34\n```", [1, 4]],
            ["### Reasoning\n\nHm\n\n### Response\n\nNoon.", [2, 4]],
        ]);
        assert_eq!(shown.collect::<Value>(), expected);
    }

    #[test]
    fn the_pages_together_hold_every_word_once_and_none_is_large() {
        let mut texts = vec!["§ é\n".repeat(30); 400];
        texts.extend(["§é".repeat(200_000), "§\n".repeat(20_000), "§".into()]);
        let messages = messages(texts.iter().map(|text| json!({"role": "llm", "content": text})).collect());
        let (mut place, mut marks) = (Place::default(), 0);
        while place.messages < messages.len() {
            let page = page(&messages, place, OUTPUT);
            let drawn = json!(page.shown).to_string();
            assert!(drawn.len() < PAGE_BYTES + 200 && drawn.matches("\\n").count() < 2 * PAGE_BYTES / LINE_BYTES);
            (place, marks) = (page.start, marks + drawn.matches('§').count());
        }
        assert_eq!(marks, texts.concat().matches('§').count());
    }
}
