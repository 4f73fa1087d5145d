//! What there is to show of a message, in no format yet: transcripts make Markdown of it, and pages HTML.

use std::path::Path;

use diffy::{DiffOptions, Line};
use serde_json::Value;

use super::file_edits::{Change, FileEdit, Replacement};
use super::message::{Call, Kind, Message};
use super::transcript::attachment;
use crate::json;

/// Comparing takes time by the square, so of a longer replacement all lines count as changed.
const MAX_COMPARED_LINES: usize = 2000;

/// One part of a message.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Block {
    /// Markdown.
    Said(String),
    /// What the LLM thought first, as Markdown.
    Reasoning(String),
    /// A file or other text that went with a prompt.
    Attached { name: String, text: String },
    /// An image, or else a document.
    Binary { name: String, is_image: bool },
    /// What a tool returned.
    Output(String),
    /// A tool call. Arguments of several lines are in `long`, by name, and the others in `arguments`, as JSON.
    Call { tool: String, arguments: String, long: Vec<(String, String)> },
    /// What a tool call does to one file.
    Edit { tool: String, edit: FileEdit },
}

/// The parts of a message.
pub fn of(message: &Message) -> Vec<Block> {
    let (name, text) = (|| attachment(message, "unnamed"), || message.text().into_owned());
    match message.kind() {
        Kind::Binary => vec![Block::Binary { name: name(), is_image: message.details()["_meta"]["tag"] == "image" }],
        Kind::Context if !message.is_visible() => vec![Block::Attached { name: name(), text: text() }],
        Kind::ToolOutput => vec![Block::Output(text())],
        _ => {
            let said = Some(text()).filter(|text| !text.trim().is_empty()).map(Block::Said);
            let calls = message.calls().flat_map(|call| of_call(&call));
            message.reasoning().map(Block::Reasoning).into_iter().chain(said).chain(calls).collect()
        }
    }
}

fn of_call(call: &Call) -> Vec<Block> {
    let (tool, edits) = (|| call.name().to_owned(), call.file_edits());
    if !edits.is_empty() {
        return edits.into_iter().map(|edit| Block::Edit { tool: tool(), edit }).collect();
    }
    let Ok(Value::Object(mut fields)) = json::parse(&call.arguments()) else {
        return vec![Block::Call { tool: tool(), arguments: call.arguments().into(), long: Vec::new() }];
    };
    let mut long = Vec::new();
    fields.retain(|name, value| {
        let lines = value.as_str().filter(|text| text.contains('\n'));
        lines.map(|text| long.push((name.clone(), text.to_owned()))).is_none()
    });
    let arguments = if fields.is_empty() { String::new() } else { Value::Object(fields).to_string() };
    vec![Block::Call { tool: tool(), arguments, long }]
}

impl Block {
    /// Every text in it that comes from the chat.
    pub fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Said(text) | Self::Reasoning(text) | Self::Output(text) | Self::Binary { name: text, .. } => {
                vec![text]
            }
            Self::Attached { name, text } => vec![name, text],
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
    pub fn caption(&self) -> String {
        let remark = match &self.change {
            Change::Deleted => " (deleted)",
            Change::Written(text) if lacks_line_end(text) => " (no newline at the end)",
            Change::Replaced(parts) if parts.iter().any(|part| part.is_everywhere) => " (every occurrence)",
            _ => "",
        };
        format!("{}{}{remark}", self.path, self.moved_to.as_ref().map_or(String::new(), |path| format!(" → {path}")))
    }

    /// The language and the text of the file as written, or of a diff.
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

/// Whether `text` ends in the middle of a line.
pub fn lacks_line_end(text: &str) -> bool {
    !text.is_empty() && !text.ends_with('\n')
}

/// Highlighters know a language by its files' extension too.
fn language(path: &str) -> &str {
    let extension = Path::new(path).extension().and_then(|extension| extension.to_str());
    let is_plain = |name: &&str| (1..=12).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric());
    extension.filter(is_plain).unwrap_or("text")
}

/// Every line of both sides. There are no line numbers, since a call does not say where in the file it is.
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
