//! A conversation as Markdown, for previews, exports, the terminal and agents that have lost their session.

use super::conversation::Conversation;
use super::entry::Entry;
use super::message::{Kind, Message, context_name};
use super::seconds;
use crate::markdown::closed;
use crate::{text, time};

const FOLDED_LINES: usize = 6;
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
        let (heading, rendered) = (format!("## {speaker}{note}"), rendered + &stamp(message).unwrap_or_default());
        if self.heading.replace(heading.clone()) == self.heading {
            rendered
        } else {
            format!("{heading}\n\n{rendered}")
        }
    }
}

/// After the reply that ends a turn: when that was, and the tokens that the provider counted.
fn stamp(message: &Message) -> Option<String> {
    let note = (message.kind() == Kind::Reply && !message.has_calls()).then(|| message.note())?;
    let tokens = note.tokens.map(|tokens| format!(" · {tokens} tokens")).unwrap_or_default();
    Some(format!("\n\n_{}{tokens}_", time::date_time(note.at?)))
}

/// One message, without a heading.
pub fn render(message: &Message, detail: Detail) -> String {
    let label = |kind: &str| format!("> {kind}: {}", text::one_line(&attachment(message, "unnamed")));
    match (message.kind(), detail) {
        (Kind::Binary, _) => label(if message.details()["_meta"]["tag"] == "image" { "Image" } else { "Document" }),
        (Kind::Context, Detail::Folded) if !message.is_visible() => label("Attached"),
        (Kind::Context, Detail::Full) if !message.is_visible() => {
            format!("{}\n\n{}", label("Attached"), fenced(&message.text()))
        }
        (Kind::ToolOutput, Detail::Folded) => folded(&message.text()),
        (Kind::ToolOutput, Detail::Full) => fenced(&message.text()),
        _ => {
            let limit = if detail == Detail::Full { usize::MAX } else { FOLDED_LINE_CHARS };
            let calls = message.calls().map(|call| {
                format!(
                    "> Tool: {}",
                    text::one_line(&format!("{} {}", call.name(), text::cut(&call.arguments(), limit, "…")))
                )
            });
            let said = Some(closed(&message.text())).filter(|said| !said.is_empty());
            let reasoning = (detail == Detail::Full).then(|| message.reasoning()).flatten();
            reasoning
                .as_deref()
                .map(quoted_reasoning)
                .into_iter()
                .chain(said)
                .chain(calls)
                .collect::<Vec<_>>()
                .join("\n\n")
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
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}
