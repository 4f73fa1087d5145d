//! What a picker shows beside its list: the part of a chat around the match, small enough to draw at once.

use serde::Serialize;

use crate::chat::{Conversation, Entry, Kind, Message};
use crate::index::passages::Field;
use crate::query::search::snippet::{Match, best_message};
use crate::query::search::syntax::Query;
use crate::query::search::term::{Term, occurrences};
use crate::query::{Collection, Finder};
use crate::render::blocks::{self, Arguments, Block, Headings, Section};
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
    /// The preview of `name`, which the query `typed` has found. `is_near` says that the match was fuzzy.
    pub fn preview(&self, collection: Collection, name: &str, typed: &str, is_near: bool) -> Result<Preview> {
        let folder = Folder::from(collection);
        let terms = Query::parse(typed, time::now()).highlighted(is_near);
        let item = (folder == Folder::Trash).then(|| trash::TrashItem::parse(name)).transpose()?;
        let (before, rest) = match item {
            Some(item) if item.folder == Folder::Summaries => {
                (String::new(), excerpt(&self.store.trashed_summary(&item)?, &terms))
            }
            Some(item) => {
                let deleted = self.store.trashed_conversation(&item)?;
                let entry = Entry::of(&item.id, &deleted.chat, item.deleted_ms / 1000);
                around_match(&entry, &Conversation::new(deleted.chat, deleted.archived), None, &[], &terms)
            }
            None if folder == Folder::Summaries => {
                let summary =
                    self.store.summary(name)?.ok_or_else(|| Error::NotFound { what: "summary", id: name.into() })?;
                (String::new(), excerpt(&summary, &terms))
            }
            None => {
                let (mut entry, conversation) = self.store.described_conversation(name)?;
                let forks = self.name_relatives(&mut entry);
                let edited = Some(self.edited_files(name).join(", ")).filter(|files| !files.is_empty());
                let facts = [("Forks", forks), ("Edited", edited)];
                around_match(&entry, &conversation, self.store.summary(name).ok().flatten(), &facts, &terms)
            }
        };
        Ok(Preview::new(&before, &rest, &terms))
    }

    /// The preview of a chat from the message `message_index` (from 1) on, or else from its start.
    pub fn preview_from(&self, id: &str, message_index: Option<usize>) -> Result<Preview> {
        let (entry, mut conversation) = self.store.described_conversation(id)?;
        if let Some(number) = message_index {
            conversation.archived.clear();
            conversation.chat.messages.drain(..number.saturating_sub(1).min(conversation.chat.messages.len()));
        }
        let (before, rest) = around_match(&entry, &conversation, None, &[], &[]);
        Ok(Preview::new(&before, &rest, &[]))
    }
}

impl Preview {
    /// The preview of any text, around the best match of what is `typed`.
    pub fn of(text: &str, typed: &str) -> Self {
        let terms = Query::parse(typed, time::now()).required;
        Self::new("", &window(text, &terms, MAX_LINES).1, &terms)
    }

    /// Joins two texts; the place to scroll to is the best match in the second.
    fn new(before: &str, rest: &str, terms: &[Term]) -> Self {
        let (before, rest) =
            (markdown::parser_safe(&text::terminal_safe(before)), markdown::parser_safe(&text::terminal_safe(rest)));
        let lines_in = |text: &str| text.matches('\n').count();
        let line = Match::find(terms, &rest).map_or(0, |found| lines_in(&before) + lines_in(&rest[..found.span.start]));
        let lines: Vec<String> = (before + &rest).lines().map(Into::into).collect();
        // Start at the best match, so that it is among the `MAX_HIGHLIGHTS` that are kept.
        let numbered = lines.iter().enumerate().cycle().skip(line).take(if terms.is_empty() { 0 } else { lines.len() });
        let matches = numbered
            .flat_map(|(n, line)| occurrences(terms, line).into_iter().map(move |(_, at)| [n + 1, at.start, at.end]));
        let highlight = markdown::is_quick_to_highlight(&lines);
        Self { matches: matches.take(MAX_HIGHLIGHTS).collect(), line: line + 1, lines, highlight }
    }
}

/// The transcript, split before the best-matching message.
fn around_match(
    entry: &Entry,
    conversation: &Conversation,
    summary: Option<String>,
    facts: &[(&str, Option<String>)],
    terms: &[Term],
) -> (String, String) {
    let best = if terms.is_empty() { None } else { best_message(terms, conversation) };
    let messages: Vec<(usize, &Message)> = conversation.messages().collect();
    let focus = best.and_then(|(best, ..)| messages.iter().position(|(position, _)| *position == best));
    let is_in_reasoning = best.is_some_and(|(_, field)| field == Field::Reasoning);
    let show = |at: usize| {
        let (message, terms) = (messages[at].1, if Some(at) == focus { terms } else { &[] });
        match message.reasoning() {
            Some(thought) if is_in_reasoning && Some(at) == focus => {
                format!("{}\n\n{}", transcript::quoted_reasoning(&window(&thought, terms, 12).1), render(message, &[]))
            }
            Some(thought) => format!("> Reasoning: {}\n\n{}", text::headline(&thought, 70), render(message, terms)),
            None => render(message, terms),
        }
    };
    let mut size_before = 0;
    let starts_late = (0..focus.unwrap_or(0)).any(|at| {
        size_before += size(&show(at)) + 1;
        size_before > MAX_LINES / 2
    });
    let first = if starts_late { focus.unwrap_or(0).saturating_sub(LEAD_MESSAGES) } else { 0 };

    let facts: String =
        facts.iter().filter_map(|(name, fact)| Some(format!("\n- {name}: {}", fact.as_ref()?))).collect();
    let mut parts = vec![excerpt(&(transcript::header(entry, conversation) + &facts), &[])];
    parts.extend((first > 0).then(|| format!("_… {first} earlier messages_")));
    let (mut headings, mut lines, mut split) = (Headings::new(conversation), 0, 1);
    for (at, &(position, message)) in messages.iter().enumerate().skip(first) {
        if lines > MAX_LINES && focus.is_none_or(|focus| at > focus) {
            parts.push(format!("_… {} more messages_", messages.len() - at));
            break;
        }
        if Some(at) == focus {
            split = parts.len();
        }
        let heading = headings.over((position, message)).map(|heading| format!("## {heading}"));
        let footer = blocks::footer(message).map(|footer| transcript::markdown(&footer, Detail::Folded));
        let part = [heading, Some(show(at)), footer].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        lines += size(&part);
        parts.push(part);
    }
    parts.extend(blocks::draft(conversation).map(|draft| excerpt(&transcript::section(&draft, Detail::Full), terms)));
    parts.extend(summary.map(|summary| format!("## Summary\n\n{}", excerpt(&summary, terms))));
    (parts[..split].join("\n\n") + "\n\n", parts[split..].join("\n\n"))
}

/// How many of [`MAX_LINES`] a part uses. Long lines count as several.
fn size(part: &str) -> usize {
    part.lines().count().max(part.len() * MAX_LINES / MAX_BYTES) + 1
}

/// One message as Markdown: folded, except as needed to show a match of `terms`.
fn render(message: &Message, terms: &[Term]) -> String {
    let section = Section { heading: None, blocks: blocks::of(message, Arguments::LaidOut), message: Some(message) };
    let shown = |detail, terms| excerpt(&transcript::section(&section, detail), terms);
    let fenced_match = |text: &str| transcript::fenced(&window(text, terms, 12).1);
    match &section.blocks[..] {
        _ if terms.is_empty() => shown(Detail::Folded, &[]),
        [Block::Output(text)] => fenced_match(text),
        [Block::Text(text)] if message.kind() == Kind::Context => fenced_match(text),
        [Block::Attachment { text, .. }] => format!("{}\n\n{}", shown(Detail::Folded, &[]), fenced_match(text)),
        blocks if message.has_calls() && Match::find(terms, &message.text()).is_none() => {
            let writes = blocks.iter().any(|block| matches!(block, Block::Edit { .. }));
            match writes && Match::find(terms, &transcript::section(&section, Detail::Full)).is_some() {
                true => shown(Detail::Full, terms),
                false => fenced_match(&plain::text(message, Calls::Shown)),
            }
        }
        _ => shown(Detail::Folded, terms),
    }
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
            around_match(&Entry::of("id", &chat, 0), &Conversation::new(chat, Vec::new()), None, &[], &terms);
        Preview::new(&before, &rest, &terms)
    }

    #[test]
    fn a_cut_code_block_keeps_its_fences() {
        let reply = format!("```lua\n{}needle\n```\nafter", "code\n".repeat(400));
        let shown = preview(json!({"messages": [{"role": "llm", "content": reply}]}), "needle");
        assert!(shown.lines.iter().filter(|line| line.starts_with("```")).eq(["```lua", "```"]));
        assert_eq!((shown.lines[shown.line - 1].as_str(), shown.highlight), ("needle", true));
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
