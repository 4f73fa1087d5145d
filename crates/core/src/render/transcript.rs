//! A conversation as Markdown, for previews, exports, the terminal and agents that have lost their session.

use super::blocks::{self, Block, Section};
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

/// The title, then the model, project, dates and context.
pub fn header(entry: &Entry, conversation: &Conversation) -> String {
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
    ];
    let lines = facts.into_iter().filter_map(|(name, fact)| Some(format!("\n- {name}: {}", text::one_line(&fact?))));
    format!("# {}\n{}", text::label(&entry.title), lines.collect::<String>())
}

/// The messages under their speakers' headings, then the draft if there is one.
pub fn body(conversation: &Conversation, detail: Detail) -> String {
    let sections = blocks::sections(conversation, |_, block| detail.shows(block));
    let sections = sections.into_iter().chain(blocks::draft(conversation));
    sections.map(|it| section(&it, detail)).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn section(Section { heading, blocks, .. }: &Section, detail: Detail) -> String {
    let blocks = blocks.iter().filter(|block| detail.shows(block)).map(|block| markdown(block, detail));
    heading.iter().map(|heading| format!("## {heading}")).chain(blocks).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn markdown(block: &Block, detail: Detail) -> String {
    let label = |kind: &str, name: &str| format!("> {kind}: {}", text::one_line(name));
    match (block, detail) {
        (Block::Text(text), _) => closed(text),
        (Block::Reasoning(text), _) => quoted_reasoning(text),
        (Block::Binary { name, is_image }, _) => label(if *is_image { "Image" } else { "Document" }, name),
        (Block::Attachment { name, .. }, Detail::Folded) => label("Attached", name),
        (Block::Attachment { name, text }, Detail::Full) => format!("{}\n\n{}", label("Attached", name), fenced(text)),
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
                let omission = (omitted > 0).then(|| format!("… {omitted} more lines"));
                code_block(
                    language,
                    &code.split_inclusive('\n').take(limit).chain(omission.as_deref()).collect::<String>(),
                )
            });
            let call = label("Tool", &format!("{tool} {}", edit.caption()));
            code.into_iter().fold(call, |call, code| format!("{call}\n\n{code}"))
        }
    }
}

/// The LLM's reasoning as a block quote, to set it apart from the answer.
pub(crate) fn quoted_reasoning(reasoning: &str) -> String {
    let lines = closed(reasoning)
        .lines()
        .map(|line| format!("\n> {line}").trim_end_matches(' ').to_owned())
        .collect::<String>();
    format!("> Reasoning:\n>{lines}")
}

/// The first few lines of `output`, in a code block.
fn folded(output: &str) -> String {
    let shown = output.lines().take(FOLDED_LINES).map(|line| text::cut(line, FOLDED_LINE_CHARS, "…"));
    let omitted = output.lines().count().saturating_sub(FOLDED_LINES);
    let omission = (omitted > 0).then(|| format!("… {omitted} more lines").into());
    fenced(&shown.chain(omission).collect::<Vec<_>>().join("\n"))
}

/// `text`, less trailing white space, in a code block that nothing inside it can end.
pub(crate) fn fenced(text: &str) -> String {
    code_block("text", &format!("{}\n", text.trim_end()))
}
