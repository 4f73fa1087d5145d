//! The first step of every rendering: each message becomes [`Block`]s, in no output format yet.

use std::path::Path;

use diffy::{DiffOptions, Line};

use super::paths::ShortPaths;
use crate::chat::tools::{Change, Description, Replacement};
use crate::chat::{Action, Call, Exchange, Kind, Message, context_name};
use crate::text::{self, lacks_line_end};

/// Diffing takes quadratic time, so in a longer replacement all lines count as changed.
const MAX_COMPARED_LINES: usize = 2000;
const UNNAMED: &str = "unnamed";
/// The host marks no result as a failure, but starts one with these words.
const FAILURES: [&str; 6] =
    ["**Error", "Error ", "Failed ", "There was an error", "The user rejected", "The user declined"];
/// How a result starts that names the file before it quotes it.
const FILE_HEADERS: [&str; 3] = ["Read file `", "<attachment ", "<path>"];
/// Arguments of several lines that are prose. Any other may be code.
const PROSE_ARGUMENTS: [&str; 5] = ["prompt", "plan", "description", "message", "explanation"];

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
        /// Whether the host sent it because a watched file had changed.
        is_update: bool,
    },
    /// An image, or else a document.
    Binary {
        name: String,
        is_image: bool,
    },
    /// What a tool returned, apart from its call.
    Output(String),
    /// A tool call for an LLM to read.
    Call {
        tool: String,
        arguments: String,
    },
    Step(Step),
    /// A turn's time and tokens.
    Stamp(String),
}

/// A tool call for a person to read, with its result. A call that changes several files is a step for each.
#[derive(Debug)]
pub struct Step {
    pub description: Description,
    /// None if the tool never answered, and for all but the last step of a call.
    pub output: Option<String>,
    pub has_failed: bool,
    /// Whether the output is a file's content.
    quotes_file: bool,
}

/// How a tool call's arguments are rendered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arguments {
    /// Without JSON's quotes and escapes.
    Plain,
    /// As the LLM wrote them.
    Json,
    /// Calls are left out, and so are not even parsed.
    Omitted,
}

pub fn of(message: &Message, arguments: Arguments) -> Vec<Block> {
    let (name, text) = (|| attachment_name(message), || message.text().into_owned());
    match message.kind() {
        Kind::Binary => vec![Block::Binary { name: name(), is_image: message.details()["_meta"]["tag"] == "image" }],
        Kind::Context if !message.is_visible() => {
            vec![Block::Attachment { name: name(), text: text(), is_update: is_update(message) }]
        }
        Kind::ToolOutput => vec![Block::Output(text())],
        Kind::Subagent => vec![Block::Output(format!("Sub-agent: {}", text()))],
        _ => {
            let said = Some(text()).filter(|text| !text.trim().is_empty()).map(Block::Text);
            let calls = (arguments != Arguments::Omitted).then(|| message.calls());
            let calls = calls.into_iter().flatten().map(|call| of_call(&call, arguments));
            message.reasoning().map(Block::Reasoning).into_iter().chain(said).chain(calls).collect()
        }
    }
}

/// The name of the attachment that a message carries, without the host's `<file>` tags.
pub fn attachment_name(message: &Message) -> String {
    message.details()["context"]["id"].as_str().map_or(UNNAMED, context_name).into()
}

/// Whether the host has sent this attachment because a watched file changed or went. Only its words tell.
pub fn is_update(message: &Message) -> bool {
    let text = if message.kind() == Kind::Context { message.text() } else { return false };
    let first = text.lines().next().unwrap_or_default();
    let is_gone = first == text && ["has been removed.", "has been deleted."].iter().any(|end| first.ends_with(end));
    is_gone || first.starts_with("<attachment ") && first.ends_with("has been modified. Here are the changes:")
}

fn of_call(call: &Call, arguments: Arguments) -> Block {
    let arguments = if arguments == Arguments::Json { call.arguments() } else { call.plain_arguments() };
    Block::Call { tool: call.name().into(), arguments: arguments.into() }
}

/// The [`Step`]s of a call.
pub fn of_exchange(Exchange { call, result, .. }: &Exchange) -> Vec<Block> {
    let mut output = result.map(|(_, result)| result.text().into_owned());
    let is_error = result.and_then(|(_, result)| result.details()["tools"]["is_error"].as_bool());
    let says_so = |output: &String| FAILURES.iter().any(|start| output.trim_start().starts_with(start));
    let has_failed = is_error.unwrap_or_else(|| output.as_ref().is_some_and(says_so));
    let quotes_file = call.action() == Some(Action::Read) && !has_failed;
    let descriptions = call.describe();
    let last = descriptions.len() - 1;
    let step = |(at, mut description): (usize, Description)| {
        description.remark = has_failed.then_some("failed").or(description.remark);
        Block::Step(Step { description, output: output.take_if(|_| at == last), has_failed, quotes_file })
    };
    descriptions.into_iter().enumerate().map(step).collect()
}

impl Block {
    /// Every text in the block that comes from the chat, for masking.
    pub fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Text(text) | Self::Reasoning(text) | Self::Output(text) | Self::Binary { name: text, .. } => {
                vec![text]
            }
            Self::Attachment { name, text, .. } | Self::Call { tool: name, arguments: text } => vec![name, text],
            Self::Step(step) => step.description.texts().into_iter().chain(&mut step.output).collect(),
            Self::Stamp(_) => Vec::new(),
        }
    }

    /// The one line that stands for a step or an attachment. `quote` sets off each text that comes from the chat.
    pub fn line(&self, quote: impl Fn(&str) -> String) -> Option<String> {
        let (words, name) = match self {
            Self::Step(step) => return Some(step.description.line(quote)),
            Self::Attachment { name, is_update: true, .. } => ("A watched file changed", name),
            Self::Attachment { name, .. } => (if name == UNNAMED { "Attached text" } else { "Attached" }, name),
            Self::Binary { name, is_image: true } => ("Attached the image", name),
            Self::Binary { name, .. } => ("Attached the document", name),
            _ => return None,
        };
        let colon = if matches!(self, Self::Attachment { is_update: true, .. }) { ":" } else { "" };
        Some(match text::label(name) {
            name if name.is_empty() || name == UNNAMED => words.into(),
            name => format!("{words}{colon} {}", quote(&name)),
        })
    }

    /// Shortens the paths in the block's [line](Block::line).
    pub fn shorten_line(&mut self, paths: &ShortPaths) {
        match self {
            Self::Attachment { name, .. } | Self::Binary { name, .. } => *name = paths.text(name),
            Self::Step(step) => step.description.phrases.iter_mut().for_each(|phrase| {
                // The further lines of a command are often a file or a script.
                phrase.value = if phrase.is_path { paths.file(&phrase.value) } else { paths.command(&phrase.value) };
            }),
            _ => {}
        }
    }

    /// Shortens all paths but those in code: code blocks, edits, and files that were read or attached.
    pub fn shorten_paths(&mut self, paths: &ShortPaths) {
        self.shorten_line(paths);
        match self {
            Self::Text(text) | Self::Reasoning(text) => *text = paths.prose(text),
            // Such as an agent's summary of earlier turns.
            Self::Attachment { name, text, .. } if name == UNNAMED && !text.starts_with('<') => {
                *text = paths.prose(text)
            }
            Self::Attachment { text, .. } => *text = paths.first_line(text),
            Self::Output(text) => *text = paths.text(text),
            Self::Step(Step { description: Description { others, .. }, output, quotes_file, .. }) => {
                others.short = paths.text(&others.short);
                let prose = others.long.iter_mut().filter(|(name, _)| PROSE_ARGUMENTS.contains(&name.as_str()));
                prose.for_each(|(_, text)| *text = paths.prose(text));
                match output {
                    Some(text) if !*quotes_file => *text = paths.text(text),
                    Some(text) if FILE_HEADERS.iter().any(|it| text.starts_with(it)) => *text = paths.first_line(text),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

impl Step {
    /// A language and a text: the whole file as written, or a diff.
    pub fn code(&self) -> Option<(&str, String)> {
        match self.description.change.as_ref()? {
            Change::Written(text) => Some((language(&self.description.phrases.last()?.value), text.clone())),
            Change::Replaced(parts) if !parts.is_empty() => {
                Some(("diff", parts.iter().map(diff).collect::<Vec<_>>().join("@@\n")))
            }
            _ => None,
        }
    }

    /// What the line and the code leave out of the call, each text with its name if it has one.
    pub fn arguments(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        let others = &self.description.others;
        let unnamed = self.description.cut_values().chain([others.short.as_str()]).filter(|text| !text.is_empty());
        unnamed.map(|text| (None, text)).chain(others.long.iter().map(|(name, text)| (Some(&**name), &**text)))
    }

    /// The output, unless it is blank.
    pub fn shown_output(&self) -> Option<&str> {
        self.output.as_deref().filter(|output| !output.trim().is_empty())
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
    // If the sides are equal once masked, it is a secret that has changed.
    if old == new && !crate::mask::has_label(&old) {
        return marked(" ", &old);
    } else if old == new || old.lines().count() + new.lines().count() > MAX_COMPARED_LINES {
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
