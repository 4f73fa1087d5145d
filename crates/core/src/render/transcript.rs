//! A conversation as Markdown, for previews and the terminal, and the pieces that a note shares with them.

use std::collections::HashSet;

use super::blocks::{Block, Step};
use super::outline::{self, Section};
use super::paths::ShortPaths;
use crate::chat::fields::{COMMITS, CONTEXT_ITEMS, CREATED_AT, PULL_REQUESTS, SOURCE};
use crate::chat::{Conversation, Entry, context_name};
use crate::markdown::{closed, code_block};
use crate::{json, text, time};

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

impl Detail {
    fn shows(self, block: &Block) -> bool {
        self == Self::Full || !matches!(block, Block::Reasoning(_))
    }
}

/// The title, then the model, project, dates, context and the files that the chat has `changed`.
pub fn header(entry: &Entry, conversation: &Conversation, changed: &[String]) -> String {
    let chat = &conversation.chat;
    let items = json::items(chat.get(CONTEXT_ITEMS)).iter();
    let listed = items.filter(|item| item["opts"]["visible"] != false).filter_map(|item| item["id"].as_str());
    let context = listed.map(context_name).collect::<Vec<_>>().join(", ");
    let list = |field, separator| {
        let texts: Vec<_> = json::items(chat.get(field)).iter().filter_map(|item| item.as_str()).collect();
        (!texts.is_empty()).then(|| texts.join(separator))
    };
    let parts = json::items(&chat.get(SOURCE)["parts"]).len();
    let facts = [
        ("Model", Some(format!("{} ({})", entry.model, entry.adapter))),
        ("Project", entry.project().map(Into::into)),
        ("Folder", entry.subfolder().map(Into::into)),
        ("Branch", entry.branch.clone()),
        ("Created", chat.get(CREATED_AT).map(time::date_time)),
        ("Updated", Some(time::date_time(entry.updated_at))),
        ("Forked from", entry.parent.clone()),
        ("Earlier turns", (parts > 0).then(|| format!("{}~part1 to ~part{parts}", entry.save_id))),
        ("Commits", list(COMMITS, "; ")),
        ("Pull requests", list(PULL_REQUESTS, ", ")),
        ("Context", Some(context).filter(|context| !context.is_empty())),
        ("Edited", (!changed.is_empty()).then(|| ShortPaths::of(chat).text(&changed.join(", ")))),
    ];
    let lines = facts.into_iter().filter_map(|(name, fact)| Some(format!("\n- {name}: {}", text::one_line(&fact?))));
    format!("# {}\n{}", text::label(&entry.title), lines.collect::<String>())
}

/// The messages of the last `turns` under their speakers' headings, then the draft if there is one. Without `tools`,
/// only what was said.
pub fn body(conversation: &Conversation, detail: Detail, tools: bool, turns: Option<usize>) -> String {
    let all = conversation.turns();
    let mut starts = all.iter().enumerate().rev().filter(|(_, turn)| turn.prompt.is_some());
    let first = turns.and_then(|count| starts.nth(count.saturating_sub(1))).map_or(0, |(at, _)| at);
    let selected: HashSet<usize> = all[first..].iter().flat_map(|turn| &turn.messages).map(|(at, _)| *at).collect();
    let is_wanted = |block: &Block| if tools { detail.shows(block) } else { matches!(block, Block::Text(_)) };
    let (mut sections, paths) =
        (outline::sections(conversation, |at| selected.contains(&at), is_wanted), ShortPaths::of(&conversation.chat));
    sections.iter_mut().flat_map(|section| &mut section.blocks).for_each(|block| block.shorten_line(&paths));
    let sections = sections.into_iter().chain(outline::draft(conversation));
    sections.map(|it| section(&it, detail)).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn section(Section { heading, blocks, .. }: &Section, detail: Detail) -> String {
    let blocks = blocks.iter().map(|block| markdown(block, detail));
    heading.iter().map(|heading| format!("## {heading}")).chain(blocks).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn markdown(block: &Block, detail: Detail) -> String {
    let shown = |text: &str| if detail == Detail::Full { fenced(text) } else { folded(text) };
    let below = match block {
        Block::Text(text) => vec![closed(text)],
        Block::Reasoning(text) => vec![format!("> Reasoning:\n>\n{}", quoted(text))],
        Block::Attachment { text, .. } if detail == Detail::Full => vec![fenced(text)],
        Block::Attachment { .. } | Block::Binary { .. } => Vec::new(),
        Block::Output(text) | Block::Call { arguments: text, .. } => vec![shown(text)],
        Block::Stamp(stamp) => vec![format!("_{stamp}_")],
        Block::Step(step) => {
            let arguments = match detail {
                Detail::Full => arguments(step),
                Detail::Folded => step.description.cut_values().map(folded).collect(),
            };
            code(step, detail).into_iter().chain(arguments).chain(step.shown_output().map(shown)).collect()
        }
    };
    line(block).into_iter().chain(below).collect::<Vec<_>>().join("\n\n")
}

/// The line of a step or an attachment, as a quote, to set it apart from what was said.
pub(crate) fn line(block: &Block) -> Option<String> {
    block.line(code_span).map(|line| format!("> {line}"))
}

/// The file that a step writes, or its diff.
pub(crate) fn code(step: &Step, detail: Detail) -> Option<String> {
    let (language, code) = step.code()?;
    let limit = if detail == Detail::Full { usize::MAX } else { FOLDED_CODE_LINES };
    let omitted = code.lines().count().saturating_sub(limit);
    let omission = (omitted > 0).then(|| format!("… {omitted} more lines"));
    Some(code_block(language, &code.split_inclusive('\n').take(limit).chain(omission.as_deref()).collect::<String>()))
}

/// All that a step's line and code leave out of its call.
pub(crate) fn arguments(step: &Step) -> Vec<String> {
    let argument = |(name, text): (Option<&str>, &str)| {
        name.map(|name| format!("{}:\n\n", code_span(&text::one_line(name)))).unwrap_or_default()
            + &code_block("text", text)
    };
    step.arguments().map(argument).collect()
}

/// One line of text in a code span that nothing inside it can end.
pub(crate) fn code_span(line: &str) -> String {
    let longest = line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (ticks, space) = ("`".repeat(longest + 1), if longest > 0 || line.is_empty() { " " } else { "" });
    format!("{ticks}{space}{line}{space}{ticks}")
}

/// Markdown as a block quote.
pub(crate) fn quoted(markdown: &str) -> String {
    let quote = |line| format!("> {line}").trim_end_matches(' ').to_owned();
    closed(markdown).lines().map(quote).collect::<Vec<_>>().join("\n")
}

/// The first few lines of `output`, in a code block.
pub(crate) fn folded(output: &str) -> String {
    let shown = output.lines().take(FOLDED_LINES).map(|line| text::cut(line, FOLDED_LINE_CHARS, "…"));
    let omitted = output.lines().count().saturating_sub(FOLDED_LINES);
    let omission = (omitted > 0).then(|| format!("… {omitted} more lines").into());
    fenced(&shown.chain(omission).collect::<Vec<_>>().join("\n"))
}

/// `text`, less trailing white space, in a code block that nothing inside it can end.
pub(crate) fn fenced(text: &str) -> String {
    code_block("text", &format!("{}\n", text.trim_end()))
}
