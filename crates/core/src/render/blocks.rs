//! The first step of every rendering: each message becomes a [`Section`] of [`Block`]s, in no output format yet.

use std::path::Path;

use diffy::{DiffOptions, Line};
use serde_json::Value;

use crate::chat::fields::DRAFT;
use crate::chat::tools::{Change, FileEdit, Replacement};
use crate::chat::{Call, Conversation, Kind, Message, Positioned, context_name};
use crate::text::lacks_line_end;
use crate::{json, text, time};

/// Diffing takes quadratic time, so in a longer replacement all lines count as changed.
const MAX_COMPARED_LINES: usize = 2000;

#[derive(Debug)]
pub enum Block {
    /// Markdown.
    Text(String),
    /// The LLM's reasoning, as Markdown.
    Reasoning(String),
    /// A file or other text that went with a prompt.
    Attachment {
        name: String,
        text: String,
    },
    /// An image, or else a document.
    Binary {
        name: String,
        is_image: bool,
    },
    /// What a tool returned.
    Output(String),
    /// A tool call. See [`Arguments`] for what `arguments` and `long` hold.
    Call {
        tool: String,
        arguments: String,
        long: Vec<(String, String)>,
    },
    Edit {
        tool: String,
        edit: FileEdit,
    },
}

/// How a tool call's arguments are rendered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arguments {
    /// For a person. A call that changes files becomes one [`Block::Edit`] for each file. Any other call has its
    /// multi-line arguments in `long`, by name, and the rest in `arguments`, as JSON.
    LaidOut,
    /// All in `arguments`, without JSON's quotes and escapes.
    Plain,
    /// All in `arguments`, as the LLM wrote them.
    Json,
    /// Calls are left out, and so are not even parsed.
    Omitted,
}

/// One message, or the draft.
pub struct Section<'a> {
    /// The speaker; none if it is the same as in the section before.
    pub heading: Option<String>,
    pub blocks: Vec<Block>,
    /// None for the draft.
    pub message: Option<&'a Message>,
}

/// The sections of a conversation, for a person to read. `is_wanted` gets each block with its message's position, and a
/// message with no wanted block is left out.
pub fn sections(conversation: &Conversation, is_wanted: impl Fn(usize, &Block) -> bool) -> Vec<Section<'_>> {
    let mut headings = Headings::new(conversation);
    let section = |(position, message)| {
        let mut blocks = of(message, Arguments::LaidOut);
        blocks.retain(|block| is_wanted(position, block));
        blocks.extend(footer(message).filter(|_| !blocks.is_empty()));
        (!blocks.is_empty()).then(|| Section {
            heading: headings.over((position, message)),
            blocks,
            message: Some(message),
        })
    };
    conversation.messages().filter_map(section).collect()
}

/// The half-typed prompt, if there is one.
pub fn draft(conversation: &Conversation) -> Option<Section<'_>> {
    let blocks = vec![Block::Text(conversation.chat.get(DRAFT)?.into())];
    Some(Section { heading: Some("Me (not sent)".into()), blocks, message: None })
}

/// Gives a heading to each message whose speaker differs from the previous message's.
pub struct Headings {
    archived: usize,
    last: Option<String>,
}

impl Headings {
    pub fn new(conversation: &Conversation) -> Self {
        Self { archived: conversation.archived.len(), last: None }
    }

    /// The heading over the next message that is shown; none if it would repeat the last.
    pub fn over(&mut self, (position, message): Positioned) -> Option<String> {
        let speaker = match (message.kind(), message.details()["role"].as_str().unwrap_or("llm")) {
            (Kind::ToolOutput | Kind::Subagent, _) | (Kind::Reply, "llm" | "assistant") => "Assistant".into(),
            (Kind::Reply, role) => format!("Unknown role {:?}", text::headline(role, 40)),
            _ => "Me".into(),
        };
        let status = match position < self.archived && !message.is_pending() {
            true if message.is_discarded() => " (discarded)",
            true => " (archived)",
            false => "",
        };
        let heading = format!("{speaker}{status}");
        (self.last.replace(heading.clone()) != self.last).then_some(heading)
    }
}

/// For the reply that ends a turn: its time, and the tokens that the provider counted.
pub fn footer(message: &Message) -> Option<Block> {
    let annotation = (message.kind() == Kind::Reply && !message.has_calls()).then(|| message.annotation())?;
    let tokens = annotation.tokens.map(|tokens| format!(" · {tokens} tokens")).unwrap_or_default();
    Some(Block::Text(format!("_{}{tokens}_", time::date_time(annotation.at?))))
}

pub fn of(message: &Message, arguments: Arguments) -> Vec<Block> {
    let (name, text) = (|| attachment_name(message), || message.text().into_owned());
    match message.kind() {
        Kind::Binary => vec![Block::Binary { name: name(), is_image: message.details()["_meta"]["tag"] == "image" }],
        Kind::Context if !message.is_visible() => vec![Block::Attachment { name: name(), text: text() }],
        Kind::ToolOutput => vec![Block::Output(text())],
        Kind::Subagent => vec![Block::Output(format!("Sub-agent: {}", text()))],
        _ => {
            let said = Some(text()).filter(|text| !text.trim().is_empty()).map(Block::Text);
            let calls = (arguments != Arguments::Omitted).then(|| message.calls());
            let calls = calls.into_iter().flatten().flat_map(|call| of_call(&call, arguments));
            message.reasoning().map(Block::Reasoning).into_iter().chain(said).chain(calls).collect()
        }
    }
}

/// The name of the attachment that a message carries, without the host's `<file>` tags.
pub fn attachment_name(message: &Message) -> String {
    message.details()["context"]["id"].as_str().map_or("unnamed", context_name).into()
}

fn of_call(call: &Call, arguments: Arguments) -> Vec<Block> {
    let tool = || call.name().to_owned();
    let whole = |arguments: &str| vec![Block::Call { tool: tool(), arguments: arguments.into(), long: Vec::new() }];
    let edits = match arguments {
        Arguments::Omitted => return Vec::new(),
        Arguments::Plain => return whole(&call.plain_arguments()),
        Arguments::Json => return whole(&call.arguments()),
        Arguments::LaidOut => call.file_edits(),
    };
    if !edits.is_empty() {
        return edits.into_iter().map(|edit| Block::Edit { tool: tool(), edit }).collect();
    }
    let Ok(Value::Object(mut fields)) = json::parse(&call.arguments()) else { return whole(&call.arguments()) };
    let mut long = Vec::new();
    fields.retain(|name, value| {
        let lines = value.as_str().filter(|text| text.contains('\n'));
        lines.map(|text| long.push((name.clone(), text.to_owned()))).is_none()
    });
    let arguments = if fields.is_empty() { String::new() } else { Value::Object(fields).to_string() };
    vec![Block::Call { tool: tool(), arguments, long }]
}

impl Block {
    /// Every text in the block that comes from the chat, for masking.
    pub fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Text(text) | Self::Reasoning(text) | Self::Output(text) | Self::Binary { name: text, .. } => {
                vec![text]
            }
            Self::Attachment { name, text } => vec![name, text],
            Self::Call { arguments, long, .. } => long.iter_mut().map(|(_, text)| text).chain([arguments]).collect(),
            Self::Edit { edit: FileEdit { path, moved_to, change }, .. } => {
                let code = match change {
                    Change::Written(text) => vec![text],
                    Change::Replaced(parts) => parts.iter_mut().flat_map(|it| [&mut it.old, &mut it.new]).collect(),
                    Change::Deleted => Vec::new(),
                };
                code.into_iter().chain([path]).chain(moved_to).collect()
            }
        }
    }
}

impl FileEdit {
    /// The path, and whatever [`FileEdit::code`] cannot show.
    pub(crate) fn caption(&self) -> String {
        let remark = match &self.change {
            Change::Deleted => " (deleted)",
            Change::Written(text) if lacks_line_end(text) => " (no newline at the end)",
            Change::Replaced(parts) if parts.iter().any(|part| part.is_everywhere) => " (every occurrence)",
            _ => "",
        };
        format!("{}{}{remark}", self.path, self.moved_to.as_ref().map_or(String::new(), |path| format!(" → {path}")))
    }

    /// A language and a text: the whole file as written, or a diff.
    pub fn code(&self) -> Option<(&str, String)> {
        match &self.change {
            Change::Written(text) => Some((language(&self.path), text.clone())),
            Change::Replaced(parts) if !parts.is_empty() => {
                Some(("diff", parts.iter().map(diff).collect::<Vec<_>>().join("@@\n")))
            }
            _ => None,
        }
    }
}

/// The language of a file, as its extension, which highlighters accept as a name.
fn language(path: &str) -> &str {
    let extension = Path::new(path).extension().and_then(|extension| extension.to_str());
    let is_plain = |name: &&str| (1..=12).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric());
    extension.filter(is_plain).unwrap_or("text")
}

/// A diff with every line of both sides. It has no line numbers, since a call does not give any.
fn diff(Replacement { old, new, .. }: &Replacement) -> String {
    let [old, new] = [old, new].map(|side| side.clone() + if lacks_line_end(side) { "\n" } else { "" });
    let marked = |mark: &str, text: &str| text.split_inclusive('\n').flat_map(|line| [mark, line]).collect::<String>();
    if old == new {
        return marked(" ", &old);
    } else if old.lines().count() + new.lines().count() > MAX_COMPARED_LINES {
        return marked("-", &old) + &marked("+", &new);
    }
    let patch = DiffOptions::new().set_context_len(MAX_COMPARED_LINES).create_patch(&old, &new);
    let lines = patch.hunks().iter().flat_map(|hunk| hunk.lines()).flat_map(|line| match *line {
        Line::Context(text) => [" ", text],
        Line::Delete(text) => ["-", text],
        Line::Insert(text) => ["+", text],
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation;

    #[test]
    fn a_section_has_a_heading_when_the_speaker_changes() {
        let (chat, archived) = (notation::chat("$sys @file B:2 c(1):2 =1:2 b:2"), notation::messages("A a"));
        let conversation = Conversation::new(chat, archived);
        type Filter = fn(usize, &Block) -> bool;
        let cases: [(Filter, &str); 3] = [
            (|_, _| true, "Me (archived): A, Assistant (archived): a, Me: @file, B, Assistant: c(1), =1, b"),
            (|at, block| at > 2 && !matches!(block, Block::Output(_)), "Me: @file, B, Assistant: c(1), b"),
            (|_, block| matches!(block, Block::Call { .. }), "Assistant: c(1)"),
        ];
        for (is_wanted, expected) in cases {
            let shown = sections(&conversation, is_wanted).into_iter().map(|Section { heading, message, .. }| {
                heading.map(|heading| heading + ": ").unwrap_or_default() + &notation::words(message)
            });
            assert_eq!(shown.collect::<Vec<_>>().join(", "), expected);
        }
    }

    #[test]
    fn both_sides_can_be_read_back_from_a_diff() {
        let (lines, mut random) = (["a\n", "\tb  \r\n", "\n", "-c\n", "+\n", "@@\n"], fastrand::Rng::with_seed(16));
        for longest in [12; 300].into_iter().chain([9 * MAX_COMPARED_LINES]) {
            let mut side = || (0..random.usize(..longest)).map(|_| lines[random.usize(..6)]).collect::<String>();
            let part = Replacement { old: side(), new: side(), is_everywhere: false };
            let shown = diff(&part);
            let without = |mark| shown.split_inclusive('\n').filter(move |it| !it.starts_with(mark)).map(|it| &it[1..]);
            assert_eq!((without('+').collect(), without('-').collect()), (part.old, part.new));
        }
    }
}
