//! A conversation as Markdown, for previews, exports, the terminal and agents that have lost their session.

use super::blocks::{self, Block, lacks_line_end};
use super::conversation::Conversation;
use super::entry::Entry;
use super::message::{Kind, Message, context_name};
use super::seconds;
use crate::markdown::closed;
use crate::{text, time};

const FOLDED_LINES: usize = 6;
const FOLDED_CODE_LINES: usize = 40;
const FOLDED_LINE_CHARS: usize = 200;

/// How much of tool output and attachments to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// A few lines of tool output; attachments by name.
    Folded,
    /// Everything but image data, reasoning too.
    Full,
}

/// The title, then the model, project, dates and context.
pub fn header(entry: &Entry, conversation: &Conversation) -> String {
    let chat = &conversation.chat;
    let items = chat.get("context_items").as_array().into_iter().flatten();
    let listed = items.filter(|item| item["opts"]["visible"] != false).filter_map(|item| item["id"].as_str());
    let context = listed.map(context_name).collect::<Vec<_>>().join(", ");
    let facts = [
        ("Model", Some(format!("{} ({})", entry.model, entry.adapter))),
        ("Project", entry.project().map(Into::into)),
        ("Folder", entry.subfolder().map(Into::into)),
        ("Branch", entry.branch.clone()),
        ("Created", seconds(chat.extra("created_at")).map(time::date_time)),
        ("Updated", Some(time::date_time(entry.updated_at))),
        ("Forked from", entry.parent.clone()),
        ("Context", Some(context).filter(|context| !context.is_empty())),
    ];
    let lines = facts.into_iter().filter_map(|(name, fact)| Some(format!("\n- {name}: {}", text::one_line(&fact?))));
    format!("# {}\n{}", text::label(&entry.title), lines.collect::<String>())
}

/// The messages under their speakers' headings, then the unsent prompt if there is one.
pub fn body(conversation: &Conversation, detail: Detail) -> String {
    let mut writer = Writer::new(conversation);
    let blocks =
        conversation.messages().map(|(position, message)| writer.block(position, message, render(message, detail)));
    blocks.chain(draft(conversation)).collect::<Vec<_>>().join("\n\n")
}

/// The half-typed prompt under its heading.
pub fn draft(conversation: &Conversation) -> Option<String> {
    conversation.chat.extra("draft").as_str().map(|draft| format!("## Me (not sent)\n\n{}", closed(draft)))
}

/// Puts a heading over a message when the speaker changes.
pub struct Writer {
    archived: usize,
    heading: Option<String>,
}

impl Writer {
    /// A writer that has written no heading yet.
    pub fn new(conversation: &Conversation) -> Self {
        Self { archived: conversation.archived.len(), heading: None }
    }

    /// `rendered`, under a heading if the message at `position` needs one.
    pub fn block(&mut self, position: usize, message: &Message, rendered: String) -> String {
        let rendered = stamp(message).into_iter().fold(rendered, |text, stamp| format!("{text}\n\n{stamp}"));
        match self.speaker(position, message) {
            Some(speaker) => format!("## {speaker}\n\n{rendered}"),
            None => rendered,
        }
    }

    /// Who speaks in the message at `position`; none if that is as in the one before.
    pub fn speaker(&mut self, position: usize, message: &Message) -> Option<String> {
        let speaker = match (message.kind(), message.details()["role"].as_str().unwrap_or("llm")) {
            (Kind::ToolOutput, _) | (Kind::Reply, "llm" | "assistant") => "Assistant".into(),
            (Kind::Reply, role) => format!("Unknown role {:?}", text::headline(role, 40)),
            _ => "Me".into(),
        };
        let note = match position < self.archived {
            true if message.is_discarded() => " (discarded)",
            true => " (archived)",
            false => "",
        };
        let heading = format!("{speaker}{note}");
        (self.heading.replace(heading.clone()) != self.heading).then_some(heading)
    }
}

/// After the reply that ends a turn: when that was, and the tokens that the provider counted.
pub fn stamp(message: &Message) -> Option<String> {
    let note = (message.kind() == Kind::Reply && !message.has_calls()).then(|| message.note())?;
    let tokens = note.tokens.map(|tokens| format!(" · {tokens} tokens")).unwrap_or_default();
    Some(format!("_{}{tokens}_", time::date_time(note.at?)))
}

/// One message, without a heading.
pub fn render(message: &Message, detail: Detail) -> String {
    let mut blocks = blocks::of(message);
    blocks.retain(|block| detail == Detail::Full || !matches!(block, Block::Reasoning(_)));
    blocks.iter().map(|block| markdown(block, detail)).collect::<Vec<_>>().join("\n\n")
}

/// One part of a message.
pub fn markdown(block: &Block, detail: Detail) -> String {
    let label = |kind: &str, name: &str| format!("> {kind}: {}", text::one_line(name));
    match (block, detail) {
        (Block::Said(text), _) => closed(text),
        (Block::Reasoning(text), _) => quoted_reasoning(text),
        (Block::Binary { name, is_image }, _) => label(if *is_image { "Image" } else { "Document" }, name),
        (Block::Attached { name, .. }, Detail::Folded) => label("Attached", name),
        (Block::Attached { name, text }, Detail::Full) => format!("{}\n\n{}", label("Attached", name), fenced(text)),
        (Block::Output(text), Detail::Folded) => folded(text),
        (Block::Output(text), Detail::Full) => fenced(text),
        (Block::Call { tool, arguments, long }, _) => {
            let limit = if detail == Detail::Full { usize::MAX } else { FOLDED_LINE_CHARS };
            let call = label("Tool", &format!("{tool} {}", text::cut(arguments, limit, "…")));
            long.iter().fold(call, |shown, (name, text)| {
                let code = if detail == Detail::Full { code_block("text", text) } else { folded(text) };
                shown + &format!("\n\n> {}:\n\n{code}", text::one_line(name))
            })
        }
        (Block::Edit { tool, edit }, _) => {
            let limit = if detail == Detail::Full { usize::MAX } else { FOLDED_CODE_LINES };
            let code = edit.code().map(|(language, code)| {
                let omitted = code.lines().count().saturating_sub(limit);
                let note = (omitted > 0).then(|| format!("… {omitted} more lines"));
                code_block(language, &code.split_inclusive('\n').take(limit).chain(note.as_deref()).collect::<String>())
            });
            let call = label("Tool", &format!("{tool} {}", edit.caption()));
            code.into_iter().fold(call, |call, code| format!("{call}\n\n{code}"))
        }
    }
}

/// What the LLM thought, set apart from what it answered.
pub fn quoted_reasoning(reasoning: &str) -> String {
    let lines = closed(reasoning)
        .lines()
        .map(|line| format!("\n> {line}").trim_end_matches(' ').to_owned())
        .collect::<String>();
    format!("> Reasoning:\n>{lines}")
}

/// The name of the attachment that a message carries, without the host's `<file>` tags.
pub fn attachment(message: &Message, if_unnamed: &str) -> String {
    message.details()["context"]["id"].as_str().map_or(if_unnamed, context_name).into()
}

/// The first few lines of `output`, in a code block.
pub fn folded(output: &str) -> String {
    let shown = output.lines().take(FOLDED_LINES).map(|line| text::cut(line, FOLDED_LINE_CHARS, "…"));
    let omitted = output.lines().count().saturating_sub(FOLDED_LINES);
    let note = (omitted > 0).then(|| format!("… {omitted} more lines").into());
    fenced(&shown.chain(note).collect::<Vec<_>>().join("\n"))
}

/// `text` in a code block that nothing inside it can end.
pub fn fenced(text: &str) -> String {
    code_block("text", &format!("{}\n", text.trim_end()))
}

/// Like [`fenced`], but every byte stays.
fn code_block(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{code}{}{fence}", if lacks_line_end(code) { "\n" } else { "" })
}
