//! The text of a restored chat's buffer, a page at a time from the end. It is for display only, and never sent.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::blocks::{self, Arguments, Block};
use super::paths::ShortPaths;
use super::transcript::{self, Detail};
use crate::chat::annotation::{CallLine, Fold};
use crate::chat::{Annotation, Chat, Exchange, Kind, Message, exchanges};
use crate::markdown::{closed, open_block, parser_safe};
use crate::text;

/// Shown after a prompt that got no answer, to keep it apart from the next prompt.
const NO_REPLY: &str = "_No reply was completed._";
/// Neovim and the host take about 40 ms to draw and parse this much.
const PAGE_BYTES: usize = 100_000;
/// Drawing a line costs as much as drawing this many bytes of text.
const LINE_BYTES: usize = 30;
const LABEL_CHARS: usize = 200;

/// How the host shows the use of tools.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStyle {
    /// What each tool returned.
    Output,
    /// A line for each call, whose output opens with a key.
    Lines,
}

/// The host's display settings, used for messages whose buffer lines were not kept.
#[derive(Debug, Clone, Copy, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Style {
    pub tools: ToolStyle,
    pub shows_reasoning: bool,
}

/// A run of buffer lines: a message, a piece of a long message, or a tool call.
#[derive(Debug, Default, Serialize)]
#[allow(missing_docs, reason = "`CCH.Shown` in the Lua describes the fields")]
pub struct Chunk {
    pub role: &'static str,
    /// Markdown that leaves no block open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    pub is_verbatim: bool,
    folds: Vec<Fold>,
    marks: Vec<Value>,
    calls: Vec<Value>,
    /// The position of the chunk's message.
    #[serde(skip)]
    position: usize,
    /// From the message's annotation; `calls` is built from them.
    #[serde(skip)]
    call_lines: Vec<CallLine>,
}

/// A boundary between pages. It counts from the chat's end, so it is the same whether or not the start has been read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offset {
    /// How many messages lie wholly after the boundary.
    pub messages: usize,
    /// How many bytes of the message that the boundary cuts lie after it.
    pub bytes: usize,
}

/// As much of a chat as can be drawn without a noticeable wait.
#[derive(Debug, Serialize)]
pub struct Page {
    /// The page's chunks, in order.
    pub shown: Vec<Chunk>,
    /// Where the page starts, and so where the page before it ends.
    pub start: Offset,
    /// Whether no message comes before the page.
    pub is_first: bool,
}

/// The page that ends at `end`. The last page never ends with the user's text.
pub fn page(chat: &Chat, end: Offset, style: Style) -> Page {
    let (messages, paths) = (&chat.messages, ShortPaths::of(chat));
    let (mut shown, mut start, mut room) = (Vec::<Chunk>::new(), end, PAGE_BYTES);
    for at in (0..messages.len().saturating_sub(end.messages)).rev() {
        let mut chunk = from_annotation(&messages[at]).unwrap_or_else(|| from_message(&messages[at], style, &paths));
        let whole = chunk.content.take().unwrap_or_default();
        let text = &whole[..whole.len().saturating_sub(start.bytes)];
        let fitting = fitting_end(text, room);
        if fitting.len() < text.len() && !shown.is_empty() {
            break;
        }
        if style.tools == ToolStyle::Lines && start.bytes == 0 && !chunk.is_verbatim && messages[at].has_calls() {
            // A chunk with no content is a placeholder, which `with_calls` replaces with the message's calls.
            shown.push(Chunk { position: at, ..Chunk::default() });
        }
        if fitting.len() < whole.len() {
            // A part of a message may start inside any kind of block, so it is shown as plain text.
            let cut = if messages[at].kind() == Kind::ToolOutput { output(fitting) } else { plain(fitting) };
            shown.extend((!fitting.trim().is_empty()).then_some(Chunk { role: chunk.role, position: at, ..cut }));
        } else if !whole.trim().is_empty() {
            shown.push(Chunk { content: Some(safe(&whole)), position: at, ..chunk });
        }
        if fitting.len() < text.len() {
            start.bytes += fitting.len();
            break;
        }
        start = Offset { messages: start.messages + 1, bytes: 0 };
        let lines = if fitting.is_empty() && !messages[at].has_calls() { 0 } else { fitting.lines().count() + 4 };
        room = room.saturating_sub(fitting.len() + lines * LINE_BYTES);
        if room == 0 {
            break;
        }
    }
    shown.reverse();
    let mut shown = with_calls(shown, messages);
    if end == Offset::default() && shown.last().is_some_and(|last| last.role == "user") {
        shown.push(Chunk { role: "llm", content: Some(NO_REPLY.into()), ..Chunk::default() });
    }
    Page { shown, start, is_first: start.messages >= messages.len() }
}

fn safe(markdown: &str) -> String {
    let markdown = parser_safe(markdown);
    if open_block(&markdown).is_some() { closed(&markdown) } else { markdown }
}

/// The lines that the buffer had for a message, if its annotation kept them.
fn from_annotation(message: &Message) -> Option<Chunk> {
    let annotation = message.annotation();
    let (content, Annotation { folds, marks, calls: call_lines, .. }) = (annotation.screen(message)?, annotation);
    // A stopped reply is stored among the lines of its prompt.
    let after_prompt = content.rsplit_once(message.text().trim()).map_or("", |(_, after)| after);
    let is_users = matches!(message.kind(), Kind::Prompt | Kind::Context) && !after_prompt.contains("\n## ");
    let role = if is_users { "user" } else { "llm" };
    Some(Chunk { role, content: Some(content), is_verbatim: true, folds, marks, call_lines, ..Chunk::default() })
}

/// Imitates how the host draws a message whose buffer lines were not kept.
fn from_message(message: &Message, style: Style, paths: &ShortPaths) -> Chunk {
    let is_drawn = message.is_visible() && (message.kind() != Kind::ToolOutput || style.tools == ToolStyle::Output);
    let (mut reasoning, mut text) = (None, String::new());
    for block in (is_drawn || message.kind() == Kind::Reply)
        .then(|| blocks::of(message, Arguments::Omitted))
        .into_iter()
        .flatten()
    {
        match block {
            Block::Reasoning(thought) if style.shows_reasoning => reasoning = Some(thought),
            Block::Text(said) | Block::Output(said) if is_drawn => text = said,
            _ => {}
        }
    }
    match message.kind() {
        Kind::Prompt | Kind::Context => Chunk { role: "user", content: Some(text), ..Chunk::default() },
        Kind::Reply if style.tools == ToolStyle::Output && message.has_calls() => {
            reply(reasoning.as_deref(), &with_steps(&text, message, paths))
        }
        Kind::Reply => reply(reasoning.as_deref(), &text),
        Kind::ToolOutput if !text.trim().is_empty() => output(&text),
        _ => Chunk::default(),
    }
}

/// A reply's text, then each call's line and diff. An agent's results do not say what they are the results of.
fn with_steps(text: &str, message: &Message, paths: &ShortPaths) -> String {
    let steps = exchanges([(0, message)]).into_iter().flat_map(|exchange| blocks::of_exchange(&exchange));
    let steps = steps.map(|mut step| {
        step.shorten_line(paths);
        transcript::markdown(&step, Detail::Folded)
    });
    let said = (!text.trim().is_empty()).then(|| closed(text));
    said.into_iter().chain(steps).collect::<Vec<_>>().join("\n\n")
}

fn reply(reasoning: Option<&str>, text: &str) -> Chunk {
    let Some(reasoning) = reasoning.map(safe) else {
        return Chunk { role: "llm", content: Some(text.into()), ..Chunk::default() };
    };
    let fold = Fold { first: 2, last: reasoning.lines().count() + 3, kind: Some("reasoning".into()), label: None };
    let content = format!("### Reasoning\n\n{reasoning}\n\n### Response\n\n{text}").trim_end().into();
    Chunk { role: "llm", content: Some(content), folds: vec![fold], ..Chunk::default() }
}

fn plain(text: &str) -> Chunk {
    Chunk { role: "llm", content: Some(parser_safe(&transcript::fenced(text))), ..Chunk::default() }
}

/// All that a tool returned, folded unless it is one line.
fn output(text: &str) -> Chunk {
    let label = text::headline(text.trim_start().lines().next().unwrap_or_default(), LABEL_CHARS);
    let last = text.trim_end().lines().count() + 2;
    let fold = Fold { first: 1, last, kind: Some("tool".into()), label: Some(label) };
    Chunk { folds: Vec::from_iter((last > 3).then_some(fold)), ..plain(text) }
}

/// As much of the end of `text` as there is `room` for.
fn fitting_end(text: &str, room: usize) -> &str {
    let by_bytes = &text[text::boundary(text, text.len().saturating_sub(room))..];
    let by_lines = by_bytes.rmatch_indices(['\n', '\r']).nth(room / LINE_BYTES);
    by_lines.map_or(by_bytes, |(at, _)| &by_bytes[at + 1..])
}

/// Fills in the tool calls and results of a page's chunks.
fn with_calls(shown: Vec<Chunk>, messages: &[Message]) -> Vec<Chunk> {
    let has_calls = shown.iter().any(|chunk| chunk.content.is_none() || !chunk.call_lines.is_empty());
    let Some((first, last)) = shown.first().zip(shown.last()).filter(|_| has_calls) else { return shown };
    // A page can start after a call and end before its result. So begin at the last call up to the page's start, and
    // end after the results that follow the page; more calls may come before those.
    let from = messages[..=first.position].iter().rposition(Message::has_calls).unwrap_or(first.position);
    let later = (last.position + 1..messages.len()).skip_while(|&at| messages[at].has_calls());
    let to = later.take_while(|&at| !messages[at].has_calls()).last().unwrap_or(last.position);
    let all = exchanges((from..=to).map(|at| (at, &messages[at])));
    let output = |exchange: &Exchange| exchange.result.map(|(_, result)| result.text().into_owned());
    let filled = shown.into_iter().flat_map(|mut chunk| {
        let so_far = &all[..all.partition_point(|exchange| exchange.reply.0 <= chunk.position)];
        if chunk.content.is_none() {
            let own = &so_far[so_far.partition_point(|exchange| exchange.reply.0 < chunk.position)..];
            let line = |exchange @ Exchange { call, .. }: &Exchange| {
                let (id, name, detail) = (call.ids().last().unwrap_or_default(), call.name(), call.short_arguments());
                let line = json!({ "line": 1, "id": id, "name": name, "detail": detail, "call": call.0, "output": output(exchange) });
                Chunk { role: "llm", calls: vec![line], ..Chunk::default() }
            };
            return own.iter().map(line).collect();
        }
        let line = |CallLine { line, id, agent }: &CallLine| {
            let found = so_far.iter().rfind(|exchange| exchange.call.ids().any(|own| own == id));
            let (call, output) = (found.map(|exchange| &exchange.call.0), found.and_then(output));
            json!({ "line": line, "id": id, "agent": agent, "call": call, "output": output })
        };
        chunk.calls = chunk.call_lines.iter().map(line).collect();
        vec![chunk]
    });
    filled.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: Style = Style { tools: ToolStyle::Output, shows_reasoning: true };

    fn chat(messages: Value) -> Chat {
        Chat::from_value(&json!({ "cwd": "/app", "messages": messages })).unwrap()
    }

    #[test]
    fn a_call_and_its_diff_come_before_its_output() {
        let arguments = json!({"file_path": "/app/a.rs", "old_string": "x", "new_string": "y"});
        let call = json!({"id": "c1", "function": {"name": "Edit", "arguments": arguments}});
        let chat = chat(json!([
            {"role": "llm", "content": "So:", "tools": {"calls": [call]}},
            {"role": "tool", "content": "Done", "tools": {"call_id": "c1"}},
        ]));
        let shown = page(&chat, Offset::default(), OUTPUT).shown.into_iter().filter_map(|chunk| chunk.content);
        assert_eq!(Vec::from_iter(shown), ["So:\n\n> Edited `a.rs`\n\n```diff\n-x\n+y\n```", "```text\nDone\n```"]);
    }

    #[test]
    fn a_call_line_stands_where_its_output_would() {
        let call = json!({"id": "c1", "function": {"name": "weather", "arguments": "{\"city\":\"Oslo\"}"}});
        let chat = chat(json!([
            {"role": "llm", "opts": {"visible": false}, "tools": {"calls": [call]}},
            {"role": "tool", "content": "Rain", "tools": {"call_id": "c1"}},
            {"role": "llm", "content": "Wet."},
        ]));
        let shown = json!(page(&chat, Offset::default(), Style { tools: ToolStyle::Lines, ..OUTPUT }).shown);
        assert_eq!(
            json!([shown[0]["calls"][0]["detail"], shown[0]["calls"][0]["output"]]),
            json!(["city: Oslo", "Rain"])
        );
        assert_eq!(json!([shown[1]["content"], shown[2]]), json!(["Wet.", null]));
    }

    #[test]
    fn kept_lines_are_shown_as_they_were_and_others_are_made_from_the_message() {
        let screen = json!(["\n## Me\n\n", {"from": "typed"}]);
        let chat = chat(json!([
            {"role": "user", "content": "the clock tool", "history": {"typed": "@{clock}", "screen": screen}},
            {"role": "tool", "content": "Hidden", "history": {"screen": []}},
            {"role": "tool", "content": "12\n34"},
            {"role": "llm", "content": "Noon.", "reasoning": {"content": "Hm"}, "history": {"screen": 7}},
        ]));
        let shown = page(&chat, Offset::default(), OUTPUT).shown.into_iter();
        let shown = shown.map(|chunk| json!([chunk.content, chunk.folds.first().map(|fold| [fold.first, fold.last])]));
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
        let chat = chat(texts.iter().map(|text| json!({"role": "llm", "content": text})).collect());
        let (mut offset, mut marks) = (Offset::default(), 0);
        while offset.messages < chat.messages.len() {
            let page = page(&chat, offset, OUTPUT);
            let drawn = json!(page.shown).to_string();
            assert!(drawn.len() < PAGE_BYTES + 200 && drawn.matches("\\n").count() < 2 * PAGE_BYTES / LINE_BYTES);
            (offset, marks) = (page.start, marks + drawn.matches('§').count());
        }
        assert_eq!(marks, texts.concat().matches('§').count());
    }
}
