//! The two memory tools, through which an LLM searches and reads earlier chats. The editor and the MCP server share
//! their descriptions and answers.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use super::question::Question;
use super::{Recalled, Scope};
pub use crate::chat::tools::{READ_TOOL, SEARCH_TOOL};
use crate::chat::{Conversation, Entry, Message};
use crate::mask::Masker;
use crate::query::Finder;
use crate::query::blame::{Blame, FileHit};
use crate::query::search::snippet::Match;
use crate::query::search::term::Term;
use crate::render::plain::{self, Calls};
use crate::store::Folder;
use crate::{Error, Result, text, time};

/// The longest answer of either tool: 6,000 tokens at four bytes each.
const BUDGET_BYTES: usize = 24_000;
const MAX_COUNT: usize = 25;
/// The most that one chat gets of a search's budget. The LLM can read more of it with [`READ_TOOL`].
const CHAT_BYTES: usize = 6000;
const LEAST_QUOTE: usize = 80;

/// A memory tool's result.
#[derive(Debug, serde::Serialize)]
pub struct Answer {
    /// For the LLM.
    pub text: String,
    /// One line for the user.
    notice: String,
}

/// Each tool's name, description and JSON schema.
pub fn tools(default_count: usize) -> [(&'static str, &'static str, Value); 2] {
    let object = |properties, required| json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
    let keywords = json!({"type": "array", "items": {"type": "string"}, "description": "Words or phrases to look for, with synonyms. Any may match."});
    let count =
        json!({"type": "integer", "description": format!("How many chats to return; {default_count} if left out.")});
    let file = json!({"type": "string", "description": "Instead of keywords, which may then be empty: a path. Finds the chats that edited or read that file."});
    let line = json!({"type": "integer", "description": "With file: finds the chat and the prompt that wrote this line of it."});
    let id = json!({"type": "string", "description": "The chat's id, from a search."});
    let offset = json!({"type": "integer", "description": "Where to start: an offset from a search or an earlier read; 0 if left out."});
    let search = "Search the user's earlier chats. Use it when the user refers to a past conversation, or when an earlier \
        decision could help. Returns each chat's title, date, id, summary and best passages.";
    let read = "Read more of one earlier chat, by the id that a search returned.";
    [
        (
            SEARCH_TOOL,
            search,
            object(json!({"keywords": keywords, "count": count, "file": file, "line": line}), "keywords"),
        ),
        (READ_TOOL, read, object(json!({"id": id, "offset": offset}), "id")),
    ]
}

/// The keywords and the count in a search's arguments. Parsing is lenient, since LLMs often get the types wrong.
pub fn search_arguments(arguments: &Value, default_count: usize) -> Result<(Vec<&str>, usize)> {
    let given = &arguments["keywords"];
    let listed = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
    let keywords: Vec<&str> = listed.iter().filter_map(Value::as_str).filter(|word| !word.trim().is_empty()).collect();
    if keywords.is_empty() {
        return Err(Error::Refused("keywords must be a list with at least one word".into()));
    }
    Ok((keywords, number(&arguments["count"]).filter(|&count| count > 0).unwrap_or(default_count).clamp(1, MAX_COUNT)))
}

fn number(value: &Value) -> Option<usize> {
    crate::chat::integer(value).or_else(|| value.as_str()?.parse().ok())?.try_into().ok()
}

impl Finder<'_> {
    /// Answers a call of [`SEARCH_TOOL`].
    pub fn memory_search(&self, arguments: &Value, default_count: usize, scope: &Scope) -> Result<Answer> {
        if let Some(file) = arguments["file"].as_str().filter(|file| !file.trim().is_empty()) {
            let line = number(&arguments["line"]).filter(|&line| line > 0);
            return self.memory_of_file(file, line, default_count, scope);
        }
        let (keywords, count) = search_arguments(arguments, default_count)?;
        let question = Question::parse(&keywords.join(", "));
        let read = |found: Recalled| {
            let name = &found.hit.name;
            Some((self.store.conversation(name).ok()?, self.store.summary(name).ok().flatten(), found))
        };
        let found: Vec<_> = self.recall_with_quotes(&question, count, scope)?.into_iter().filter_map(read).collect();
        Ok(found_answer(found.len(), |number, share| quote(&found[number], &question.terms(), share, &scope.redact)))
    }

    /// Answers a search for the chats that read or edited a file, or that wrote one of its lines.
    fn memory_of_file(&self, file: &str, line: Option<usize>, count: usize, scope: &Scope) -> Result<Answer> {
        let in_project = scope.project_root.as_ref().map(|project| Path::new(project.root()).join(file));
        let path = in_project.filter(|path| path.exists() || !Path::new(file).exists()).unwrap_or(file.into());
        let mut found: Vec<(Entry, String)> = match line {
            Some(line) => {
                let said = |it: Blame| (it.hit.entry, format!("It wrote this line when the user asked: {}", it.prompt));
                self.blame(&path, line..=line, None)?.into_iter().map(said).collect()
            }
            None => {
                let said = |it: FileHit| {
                    (it.hit.entry, format!("It {} this file.", if it.edited { "edited" } else { "read" }))
                };
                self.chats_of_file(&path)?.into_iter().map(said).collect()
            }
        };
        found.retain(|(entry, _)| scope.admits(entry));
        let is_unknown = found.is_empty();
        found.truncate(count.min(MAX_COUNT));
        let mut answer = self.answer_with_texts(&found, &scope.redact);
        if is_unknown {
            answer.text = "No earlier chat is known to be behind that.".into();
        }
        Ok(answer)
    }

    /// Answers a search with the summaries of `ids`, which an external search engine has found, best first.
    pub fn memory_from_summaries(&self, ids: &[String], count: usize, scope: &Scope) -> Result<Answer> {
        let entries = self.entries(Folder::Summaries)?;
        let known =
            ids.iter().filter_map(|id| entries.iter().find(|entry| entry.save_id == *id && scope.admits(entry)));
        let read = known.filter_map(|entry| Some((entry.clone(), self.store.summary(&entry.save_id).ok()??)));
        Ok(self.answer_with_texts(&Vec::from_iter(read.take(count)), &scope.redact))
    }

    /// An answer that quotes one given text for each chat.
    fn answer_with_texts(&self, found: &[(Entry, String)], masker: &Masker) -> Answer {
        found_answer(found.len(), |number, share| {
            let (entry, text) = &found[number];
            let conversation = self.store.conversation(&entry.save_id).ok();
            let masker = conversation.as_ref().map_or_else(|| masker.clone(), |it| masker.for_chat(it));
            let title = conversation.map_or_else(|| masker.text(&entry.title).into(), |it| masker.title(&it.chat));
            enclose(entry, &title, share, |room| shorten(&masker.text(text), 0, room))
        })
    }

    /// Answers a call of [`READ_TOOL`]. A chat out of scope is answered as one that does not exist.
    pub fn memory_read(&self, arguments: &Value, scope: &Scope) -> Result<Answer> {
        let id = arguments["id"].as_str().map_or_else(|| arguments["id"].to_string(), Into::into);
        let entry = self.entry(Folder::Chats, &id)?.filter(|entry| scope.admits(entry));
        let entry =
            entry.ok_or_else(|| Error::NotFound { what: "earlier chat", id: text::cut(&id, 80, "…").into() })?;
        let conversation = self.store.conversation(&id)?;
        let masker = scope.redact.for_chat(&conversation);
        let whole: String = conversation.own_messages().map(|(_, message)| line(message, &masker)).collect();
        let from = text::boundary(&whole, number(&arguments["offset"]).unwrap_or(0));
        let page = |room: usize| match text::boundary(&whole, from + room - LEAST_QUOTE) {
            end if end < whole.len() => format!("{}\n[More follows: read on from offset {end}.]", &whole[from..end]),
            _ => format!("{}[End of the chat.]", &whole[from..]),
        };
        let notice = format!("Read the earlier chat \"{}\"", text::headline(&entry.title, 60));
        Ok(Answer { text: enclose(&entry, &masker.title(&conversation.chat), BUDGET_BYTES, page), notice })
    }
}

/// Gives each of `count` chats its share of what is left of the budget.
fn found_answer(count: usize, render: impl Fn(usize, usize) -> String) -> Answer {
    let mut text = String::new();
    for number in 0..count {
        text += &render(number, ((BUDGET_BYTES.saturating_sub(text.len())) / (count - number)).min(CHAT_BYTES));
    }
    match count {
        0 => Answer { text: "No earlier chat matches these keywords.".into(), notice: "Found no earlier chat".into() },
        1 => Answer { text, notice: "Recalled 1 earlier chat".into() },
        _ => Answer { text, notice: format!("Recalled {count} earlier chats") },
    }
}

/// Wraps `content` in a `<memory>` block with the chat's title, date and id. `content` gets what is left of `bytes`.
pub(super) fn enclose(
    entry: &Entry,
    masked_title: &str,
    bytes: usize,
    content: impl FnOnce(usize) -> String,
) -> String {
    let (title, date) = (text::headline(masked_title, 100), time::format(entry.updated_at, "%Y-%m-%d"));
    let (opening, closing) =
        (format!("<memory>\nTitle: {title}\nDate: {date}\nId: {}\n\n", entry.save_id), "\n</memory>\n");
    let content = content(bytes.saturating_sub(opening.len() + closing.len()));
    // A chat's text must not be able to close the block. The replacement has the same length, so the budget holds.
    format!("{opening}{}{closing}", content.trim_end().replace("</memory>", "<\\memory>"))
}

fn quote(
    (conversation, summary, found): &(Conversation, Option<String>, Recalled),
    terms: &[Term],
    bytes: usize,
    masker: &Masker,
) -> String {
    let masker = &masker.for_chat(conversation);
    enclose(&found.hit.entry, &masker.title(&conversation.chat), bytes, |room| {
        let summary = summary
            .as_ref()
            .map(|summary| format!("Summary: {}\n\n", shorten(&masker.text(summary.trim()), 0, room * 2 / 5)));
        let quoted = summary.unwrap_or_default();
        let mut end = 0;
        let lines = conversation.own_messages().map(|(position, message)| {
            let line = line(message, masker);
            end += line.len();
            (position, (end - line.len(), line))
        });
        let lines: HashMap<_, _> = lines.collect();
        let (mut left, mut passages) = (room.saturating_sub(quoted.len()), Vec::new());
        for (offset, line) in found.quotable.iter().filter_map(|position| lines.get(position)) {
            let label = format!("[offset {offset}] ");
            let Some(most) = left.min(room / 3).checked_sub(label.len() + 1).filter(|&most| most >= LEAST_QUOTE) else {
                break;
            };
            let focus = Match::find(terms, line).map_or(0, |found| found.span.start);
            let passage = label + &shorten(line.trim_end(), focus, most);
            left -= passage.len() + 1;
            passages.push((offset, passage));
        }
        passages.sort();
        passages.into_iter().fold(quoted, |quoted, (_, passage)| quoted + &passage + "\n")
    })
}

pub(super) fn line(message: &Message, masker: &Masker) -> String {
    let masked = masker.message(message);
    format!("{}: {}\n\n", plain::speaker(&masked), plain::text(&masked, Calls::Shown))
}

/// At most `bytes` of `whole`, including the byte at `focus`.
pub(super) fn shorten(whole: &str, focus: usize, bytes: usize) -> String {
    if whole.len() <= bytes {
        return whole.into();
    }
    let from = if focus < bytes / 2 { 0 } else { text::boundary(whole, focus - bytes / 4) };
    let to = text::boundary(whole, from + bytes.saturating_sub(2 * "…".len()));
    format!("{}{}{}", if from > 0 { "…" } else { "" }, &whole[from..to], if to < whole.len() { "…" } else { "" })
}
