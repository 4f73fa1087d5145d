//! What a picker shows beside its list: the part of a chat around the match, small enough to draw at once.

use serde::Serialize;

use crate::chat::{Conversation, Entry, Kind};
use crate::index::passages::Field;
use crate::query::search::place::Sought;
use crate::query::search::snippet::{Match, best_message};
use crate::query::search::syntax::Query;
use crate::query::search::term::{Term, occurrences};
use crate::query::{Collection, Finder};
use crate::render::blocks::Block;
use crate::render::outline::{self, Headings, Item};
use crate::render::paths::ShortPaths;
use crate::render::plain::{self, Calls};
use crate::render::transcript::{self, Detail};
use crate::store::{Folder, trash};
use crate::{Error, Result, markdown, text, time};

const MAX_LINES: usize = 700;
const MESSAGE_LINES: usize = 300;
const LINE_BYTES: usize = 2000;
const MAX_BYTES: usize = 60_000;
const MESSAGE_BYTES: usize = 30_000;
/// Once a chat is too long to show whole, this many messages come before the match.
const LEAD_MESSAGES: usize = 4;
const MAX_HIGHLIGHTS: usize = 500;

/// Markdown with a place to scroll to.
#[derive(Debug, Serialize)]
pub struct Preview {
    /// The Markdown text.
    pub lines: Vec<String>,
    /// The line (from 1) of the best match, or 1.
    pub line: usize,
    /// Each match's line (from 1), first byte and end byte (from 0).
    pub matches: Vec<[usize; 3]>,
    /// Whether to highlight the text as Markdown. For some texts that would block the editor for seconds.
    pub highlight: bool,
}

impl Finder<'_> {
    /// The preview of `name`, at the match of the search that has found it.
    pub fn preview(&self, collection: Collection, name: &str, sought: &Sought) -> Result<Preview> {
        let (folder, terms, message) = (Folder::from(collection), sought.terms(), sought.message_index);
        let item = (folder == Folder::Trash).then(|| trash::TrashItem::parse(name)).transpose()?;
        let (before, rest) = match item {
            Some(item) if item.folder == Folder::Summaries => {
                (String::new(), excerpt(&self.store.trashed_summary(&item)?, &terms))
            }
            Some(item) => {
                let deleted = self.store.trashed_conversation(&item)?;
                let entry = Entry::of(&item.id, &deleted.chat, item.deleted_ms / 1000);
                around_match(
                    &entry,
                    &Conversation::new(deleted.chat, deleted.archived),
                    &Extras { message, ..Extras::default() },
                    &terms,
                )
            }
            None if folder == Folder::Summaries => {
                let summary =
                    self.store.summary(name)?.ok_or_else(|| Error::NotFound { what: "summary", id: name.into() })?;
                (String::new(), excerpt(&summary, &terms))
            }
            None => {
                let (mut entry, conversation) = self.store.described_conversation(name)?;
                let forks = self.name_relatives(&mut entry);
                let extras = Extras {
                    summary: self.store.summary(name).ok().flatten(),
                    forks,
                    edited: self.edited_files(name),
                    message,
                };
                around_match(&entry, &conversation, &extras, &terms)
            }
        };
        Ok(Preview::new(&before, &rest, &terms, Some(sought)))
    }

    /// The preview of a chat from the message `message_index` (from 1) on, or else from its start.
    pub fn preview_from(&self, id: &str, message_index: Option<usize>) -> Result<Preview> {
        let (entry, mut conversation) = self.store.described_conversation(id)?;
        if let Some(number) = message_index {
            conversation.archived.clear();
            conversation.chat.messages.drain(..number.saturating_sub(1).min(conversation.chat.messages.len()));
        }
        let (before, rest) = around_match(&entry, &conversation, &Extras::default(), &[]);
        Ok(Preview::new(&before, &rest, &[], None))
    }
}

impl Preview {
    /// The preview of any text, around the best match of what is `typed`.
    pub fn of(text: &str, typed: &str) -> Self {
        let terms = Query::parse(typed, time::now()).required;
        Self::new("", &window(text, &terms, MAX_LINES).1, &terms, None)
    }

    /// Joins two texts; the place to scroll to is in the second: the line that the row quotes, or the best match.
    fn new(before: &str, rest: &str, terms: &[Term], sought: Option<&Sought>) -> Self {
        let (before, rest) =
            (markdown::parser_safe(&text::terminal_safe(before)), markdown::parser_safe(&text::terminal_safe(rest)));
        let lines_in = |text: &str| text.matches('\n').count();
        let quoted = sought.and_then(|it| rest.lines().position(|line| it.is_snippet(line)));
        let best = || Match::find(terms, &rest).map(|found| lines_in(&rest[..found.span.start]));
        let line = quoted.or_else(best).map_or(0, |line| lines_in(&before) + line);
        let lines: Vec<String> = (before + &rest).lines().map(Into::into).collect();
        // Start at the best match, so that it is among the `MAX_HIGHLIGHTS` that are kept.
        let numbered = lines.iter().enumerate().cycle().skip(line).take(if terms.is_empty() { 0 } else { lines.len() });
        let matches = numbered
            .flat_map(|(n, line)| occurrences(terms, line).into_iter().map(move |(_, at)| [n + 1, at.start, at.end]));
        let highlight = markdown::is_quick_to_highlight(&lines);
        Self { matches: matches.take(MAX_HIGHLIGHTS).collect(), line: line + 1, lines, highlight }
    }
}

/// What a preview shows that is not in the chat's file.
#[derive(Default)]
struct Extras {
    summary: Option<String>,
    forks: Option<String>,
    edited: Vec<String>,
    /// The number of the message that the row quotes.
    message: Option<usize>,
}

/// The transcript, split before the best-matching message.
fn around_match(entry: &Entry, conversation: &Conversation, extras: &Extras, terms: &[Term]) -> (String, String) {
    let best = if terms.is_empty() { None } else { best_message(terms, conversation, extras.message) };
    let paths = ShortPaths::of(&conversation.chat);
    let is_focus = |item: &Item| best.is_some_and(|(best, _)| item.messages().any(|(position, _)| position == best));
    let mut items = outline::items(conversation.messages()).peekable();
    let mut lead: Vec<Item> = std::iter::from_fn(|| items.next_if(|item| best.is_some() && !is_focus(item))).collect();
    let mut size_before = 0;
    let starts_late = lead.iter().any(|item| {
        size_before += size(&folded(item, &paths).join("\n\n")) + 1;
        size_before > MAX_LINES / 2
    });
    let skipped = if starts_late { lead.len().saturating_sub(LEAD_MESSAGES) } else { 0 };
    let mut passed: usize = lead.drain(..skipped).map(|item| item.messages().count()).sum();

    let forks = extras.forks.as_ref().map(|forks| format!("\n- Forks: {forks}")).unwrap_or_default();
    let mut parts = vec![excerpt(&(transcript::header(entry, conversation, &extras.edited) + &forks), &[])];
    parts.extend((passed > 0).then(|| format!("_… {passed} earlier messages_")));
    let (mut headings, mut lines, mut split, focus) = (Headings::new(conversation), 0, 1, lead.len());
    for (at, item) in lead.into_iter().chain(items).enumerate() {
        if lines > MAX_LINES && at > focus {
            parts.push(format!("_… {} more messages_", conversation.messages().count() - passed));
            break;
        }
        passed += item.messages().count();
        let start = parts.len();
        parts.extend(headings.over(&item).map(|heading| format!("## {heading}")));
        match best.filter(|_| at == focus) {
            Some(best) => {
                let (before, rest) = unfolded(&item, &paths, best, terms);
                parts.extend(before);
                split = parts.len();
                parts.extend(rest);
            }
            None => parts.extend(folded(&item, &paths)),
        }
        parts.extend(item.stamp.map(|stamp| transcript::markdown(&Block::Stamp(stamp), Detail::Folded)));
        lines += parts[start..].iter().map(|part| size(part)).sum::<usize>();
    }
    parts.extend(outline::draft(conversation).map(|draft| excerpt(&transcript::section(&draft, Detail::Full), terms)));
    parts.extend(extras.summary.as_ref().map(|summary| format!("## Summary\n\n{}", excerpt(summary, terms))));
    (parts[..split].join("\n\n") + "\n\n", parts[split..].join("\n\n"))
}

/// How many of [`MAX_LINES`] a part uses. Long lines count as several.
fn size(part: &str) -> usize {
    part.lines().count().max(part.len() * MAX_LINES / MAX_BYTES) + 1
}

fn blocks(item: &Item, paths: &ShortPaths) -> Vec<Block> {
    let mut blocks = item.blocks();
    blocks.iter_mut().for_each(|block| block.shorten_line(paths));
    blocks
}

fn folded(item: &Item, paths: &ShortPaths) -> Vec<String> {
    Vec::from_iter(folded_blocks(&blocks(item, paths)))
}

/// Blocks as one part, of a bounded size however many they are; none if there are none.
fn folded_blocks(blocks: &[Block]) -> Option<String> {
    let markdown = |block: &Block| match block {
        Block::Reasoning(thought) => format!("> Reasoning: {}", text::headline(thought, 70)),
        _ => transcript::markdown(block, Detail::Folded),
    };
    (!blocks.is_empty()).then(|| excerpt(&blocks.iter().map(markdown).collect::<Vec<_>>().join("\n\n"), &[]))
}

/// The item that has the match, unfolded where that is: the parts before that place, and those from it on.
fn unfolded(
    item: &Item,
    paths: &ShortPaths,
    (position, field): (usize, Field),
    terms: &[Term],
) -> (Vec<String>, Vec<String>) {
    let (blocks, message) = (blocks(item, paths), item.said.1);
    let is_in_result = position != item.said.0;
    let searched = |block: &Block| match block {
        Block::Step(step) if is_in_result => step.output.clone(),
        _ if is_in_result || matches!(block, Block::Reasoning(_)) != (field == Field::Reasoning) => None,
        Block::Step(step) => {
            let call = transcript::line(block).into_iter().chain(transcript::code(step, Detail::Full));
            Some(call.chain(transcript::arguments(step)).collect::<Vec<_>>().join("\n\n"))
        }
        Block::Text(text) | Block::Reasoning(text) | Block::Output(text) | Block::Attachment { text, .. } => {
            Some(text.clone())
        }
        _ => None,
    };
    let found = blocks.iter().enumerate().filter_map(|(at, block)| {
        let text = searched(block)?;
        Some((Match::find(terms, &text)?.terms, at, text))
    });
    let fenced_match = |text: &str| transcript::fenced(&window(text, terms, 12).1);
    let Some((_, at, text)) = found.min_by_key(|(terms, ..)| std::cmp::Reverse(*terms)) else {
        // The match is in what a description rewords, such as the tool's name.
        return (Vec::from_iter(folded_blocks(&blocks)), vec![fenced_match(&plain::text(message, Calls::Shown))]);
    };
    let (line, shown) = match &blocks[at] {
        Block::Reasoning(_) => {
            (None, transcript::markdown(&Block::Reasoning(window(&text, terms, 12).1), Detail::Full))
        }
        Block::Text(_) if message.kind() != Kind::Context => (None, excerpt(&text, terms)),
        Block::Step(step) if !is_in_result => {
            let output = step.shown_output().map(|output| format!("\n\n{}", transcript::folded(output)));
            (None, excerpt(&text, terms) + &output.unwrap_or_default())
        }
        block => (transcript::line(block), fenced_match(&text)),
    };
    let before = folded_blocks(&blocks[..at]).into_iter().chain(line);
    (before.collect(), [shown].into_iter().chain(folded_blocks(&blocks[at + 1..])).collect())
}

/// Markdown cut to a size fit for a preview.
fn excerpt(markdown: &str, terms: &[Term]) -> String {
    let (skipped, shown) = window(markdown, terms, MESSAGE_LINES);
    // Without its opening fence, code would be read as Markdown, and what follows it as code.
    let opening = markdown::open_block(skipped).map(|line| format!("{}\n", text::cut(line, LINE_BYTES / 4, "")));
    markdown::closed(&(opening.unwrap_or_default() + &shown))
}

/// Returns the skipped start of `text`, and at most `count` lines that include the best match. Long lines are cut.
fn window<'a>(text: &'a str, terms: &[Term], count: usize) -> (&'a str, String) {
    let found = if terms.is_empty() { None } else { Match::find(terms, text) };
    let before = &text[..found.map_or(0, |found| found.span.start)];
    let focus = before.matches('\n').count();
    // How many of `lines` fit in `room` bytes.
    let fitting = |lines: &mut dyn Iterator<Item = &str>, mut room: usize| {
        lines.map_while(|line| room.checked_sub(line.len().min(LINE_BYTES)).map(|left| room = left)).count()
    };
    let shown_from = |first| fitting(&mut text.lines().skip(first).take(count), MESSAGE_BYTES);
    let lead = || fitting(&mut before.rsplit('\n').skip(1).take(count / 3), MESSAGE_BYTES / 3);
    let first = if focus < shown_from(0) { 0 } else { focus - lead() };
    let count = shown_from(first);
    let cut_line = |line: &str| {
        let at = if line.len() > LINE_BYTES { Match::find(terms, line).map_or(0, |found| found.span.start) } else { 0 };
        let from = if at > LINE_BYTES / 2 { text::boundary(line, at - 200) } else { 0 };
        let to = text::boundary(line, from + LINE_BYTES);
        format!("{}{}{}", if from > 0 { "…" } else { "" }, &line[from..to], if to < line.len() { "…" } else { "" })
    };
    let omitted = |lines: usize| (lines > 0).then(|| format!("… {lines} more lines"));
    let after = omitted(text.lines().count().saturating_sub(first + count));
    let lines = omitted(first).into_iter().chain(text.lines().skip(first).take(count).map(cut_line)).chain(after);
    let skipped = text.split_inclusive('\n').take(first).map(str::len).sum();
    (&text[..skipped], lines.collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::chat::Chat;

    fn preview(chat: Value, typed: &str) -> Preview {
        let (chat, terms) = (Chat::from_value(&chat).unwrap(), Query::parse(typed, 0).required);
        let (before, rest) =
            around_match(&Entry::of("id", &chat, 0), &Conversation::new(chat, Vec::new()), &Extras::default(), &terms);
        Preview::new(&before, &rest, &terms, None)
    }

    #[test]
    fn a_cut_code_block_keeps_its_fences() {
        let reply = format!("```lua\n{}needle\n```\nafter", "code\n".repeat(400));
        let shown = preview(json!({"messages": [{"role": "llm", "content": reply}]}), "needle");
        assert!(shown.lines.iter().filter(|line| line.starts_with("```")).eq(["```lua", "```"]));
        assert_eq!((shown.lines[shown.line - 1].as_str(), shown.highlight), ("needle", true));
    }

    #[test]
    fn a_match_in_a_call_or_its_output_is_shown_under_that_call() {
        let call = |id, command| json!({"id": id, "function": {"name": "bash", "arguments": {"command": command, "why": format!("{id}ward")}}});
        let result = |id, word| json!({"role": "tool", "content": format!("{}{word}", "x\n".repeat(50)), "tools": {"call_id": id}});
        let calls = json!({"role": "llm", "tools": {"calls": [call("up", "make"), call("down", "ls")]}});
        let chat = json!({"messages": [{"role": "user", "content": "Go"}, calls, result("down", "wombat"), result("up", "numbat")]});
        for (typed, call) in
            [("wombat", "ls"), ("numbat", "make"), ("downward", "ls"), ("make", "make"), ("bash", "ls")]
        {
            let shown = preview(chat.clone(), typed);
            assert!(shown.lines[shown.line - 1].contains(typed) && shown.matches[0][0] == shown.line, "{typed}");
            let above = shown.lines[..shown.line].iter().rfind(|line| line.starts_with("> "));
            assert_eq!(above, Some(&format!("> Ran `{call}`")), "{typed}");
        }
    }

    #[test]
    fn no_field_makes_a_preview_large_or_hides_its_match() {
        let (long, wide) = ("word ".repeat(100_000), format!("{}\n", "word ".repeat(500)).repeat(200));
        let mut messages = vec![
            json!({"role": "user", "content": wide, "_meta": {"tag": "compact_summary"}}),
            json!({"role": "user", "context": {"id": long}, "opts": {"visible": false}}),
        ];
        messages.extend(vec![json!({"role": "llm", "content": wide}); 8]);
        messages.push(json!({"role": "llm", "content": format!("{wide}needle\n{wide}")}));
        let chat = json!({"title": long, "cwd": long, "context_items": [{"id": long}], "messages": messages, "history": {"draft": wide}});
        for (typed, at_cursor) in [("", "# word"), ("needle", "needle")] {
            let shown = preview(chat.clone(), typed);
            assert!(shown.lines.concat().len() < 200_000 && shown.lines.iter().all(|line| line.len() < 2010));
            assert!(shown.lines[shown.line - 1].starts_with(at_cursor));
        }
    }
}
