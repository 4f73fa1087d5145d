//! What a picker shows beside its list: a chat's digest, or the exchange round the match, small enough to draw at once.

use serde::Serialize;

use super::digest::{self, Extras};
use crate::chat::{Conversation, Entry, Kind, Turn};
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
/// How many messages come between the prompt and the match.
const LEAD_MESSAGES: usize = 2;
/// How much a digest has of the last reply, the draft and the summary.
const DIGEST_TEXT_LINES: usize = 30;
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
                of_chat(&entry, &Conversation::new(deleted.chat, deleted.archived), (&terms, message), Extras::default)
            }
            None if folder == Folder::Summaries => {
                let summary =
                    self.store.summary(name)?.ok_or_else(|| Error::NotFound { what: "summary", id: name.into() })?;
                (String::new(), excerpt(&summary, &terms))
            }
            None => {
                let (entry, conversation) = self.store.described_conversation(name)?;
                of_chat(&entry, &conversation, (&terms, message), || self.extras(&entry, &conversation))
            }
        };
        Ok(Preview::new(&before, &rest, &terms, Some(sought)))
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

/// The exchange that matches best, or that of the message number `quoted`; the digest if no message matches. The text is
/// split before the place to scroll to.
fn of_chat(
    entry: &Entry,
    conversation: &Conversation,
    (terms, quoted): (&[Term], Option<usize>),
    extras: impl FnOnce() -> Extras,
) -> (String, String) {
    let best = if terms.is_empty() { None } else { best_message(terms, conversation, quoted) };
    best.and_then(|(position, field)| exchange(entry, conversation, (position, Some(field)), terms)).unwrap_or_else(
        || {
            let lines = if terms.is_empty() { DIGEST_TEXT_LINES } else { MESSAGE_LINES };
            (String::new(), digest::of(entry, conversation, &extras(), |text| cut(text, terms, lines)))
        },
    )
}

/// The turn of the message at `position`, split before it: the prompt, the messages round that one, and the turn's end.
/// The message is unfolded at its match in `field`.
fn exchange(
    entry: &Entry,
    conversation: &Conversation,
    (position, field): (usize, Option<Field>),
    terms: &[Term],
) -> Option<(String, String)> {
    let turns = conversation.turns();
    let number = turns.iter().position(|turn| turn.messages.iter().any(|(at, _)| *at == position))?;
    let items = Vec::from_iter(outline::items(turns[number].messages.iter().copied()));
    let focus = items.iter().position(|item| item.messages().any(|(at, _)| at == position))?;
    let (paths, mut headings) = (ShortPaths::of(&conversation.chat), Headings::new(conversation));
    let prompts_in = |turns: &[Turn]| turns.iter().filter(|turn| turn.prompt.is_some()).count();
    let omission = |count: usize, one, many| (count > 0).then(|| format!("_… {}_", text::counted(count, one, many)));

    let mut parts = vec![excerpt(&digest::header(entry, conversation), &[])];
    parts.extend(omission(prompts_in(&turns[..number]), "earlier prompt", "earlier prompts"));
    let (mut lines, mut split, mut skipped) = (0, 0, 0);
    for (at, item) in items.iter().enumerate() {
        let is_near = if at < focus { focus - at <= LEAD_MESSAGES } else { at == focus || lines < MAX_LINES / 2 };
        if !is_near && at != 0 && at + 1 != items.len() {
            skipped += item.messages().count();
            continue;
        }
        parts.extend(omission(std::mem::take(&mut skipped), "message", "messages"));
        let start = parts.len();
        parts.extend(headings.over(item).map(|heading| format!("## {heading}")));
        let (before, rest) = match field.filter(|_| at == focus) {
            Some(field) => unfolded(item, &paths, (position, field), terms),
            None => (Vec::new(), folded(item, &paths)),
        };
        parts.extend(before);
        split = if at == focus { parts.len() } else { split };
        parts.extend(rest);
        parts.extend(item.stamp.clone().map(|stamp| transcript::markdown(&Block::Stamp(stamp), Detail::Folded)));
        lines += parts[start..].iter().filter(|_| at >= focus).map(|part| size(part)).sum::<usize>();
    }
    parts.extend(omission(prompts_in(&turns[number + 1..]), "later prompt", "later prompts"));
    Some((parts[..split].join("\n\n") + "\n\n", parts[split..].join("\n\n")))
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
    cut(markdown, terms, MESSAGE_LINES)
}

/// Markdown cut to the `lines` round its match, or to its first.
fn cut(markdown: &str, terms: &[Term], lines: usize) -> String {
    let (skipped, shown) = window(markdown, terms, lines);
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
            of_chat(&Entry::of("id", &chat, 0), &Conversation::new(chat, Vec::new()), (&terms, None), Extras::default);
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
    fn a_match_is_shown_with_its_prompt_and_the_end_of_its_turn() {
        let say = |role, text: &str| json!({"role": role, "content": text});
        let mut messages = vec![say("user", "First"), say("llm", "One"), say("user", "Second")];
        messages.extend(["far", "far", "near", "near", "needle", "End"].map(|text| say("llm", text)));
        messages.extend([say("user", "Third"), say("llm", "Three")]);
        let lines = preview(json!({"messages": messages}), "needle").lines;
        assert_eq!(
            Vec::from_iter(lines.into_iter().skip(1).filter(|line| !line.is_empty())).join("|"),
            "_… 1 earlier prompt_|## Me|Second|_… 2 messages_|## Assistant|near|near|needle|End|_… 1 later prompt_"
        );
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
