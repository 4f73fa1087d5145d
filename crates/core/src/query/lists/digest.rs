//! A chat at a glance, as Markdown: how it ended, what was asked, and what came of it.

use crate::chat::fields::{COMMITS, PULL_REQUESTS, SOURCE};
use crate::chat::{Conversation, Entry, Kind, Message, local_title};
use crate::code::edits::Changes;
use crate::index::Needs;
use crate::query::Finder;
use crate::render::blocks::{self, Block};
use crate::render::paths::ShortPaths;
use crate::render::transcript::code_span;
use crate::{Result, json, markdown, text, time};

const PROMPT_CHARS: usize = 150;
const TITLE_CHARS: usize = 100;
const FACT_CHARS: usize = 40;
/// Of a longer list, this many items are shown from each end.
const LIST_END: usize = 50;

/// What a digest shows that is not in the chat's file.
#[derive(Default)]
pub(super) struct Extras {
    pub summary: Option<String>,
    /// The titles of the parent, and of the forks.
    pub parent: Option<String>,
    pub forks: Vec<String>,
    /// Each changed file, with the lines added and removed.
    pub changed: Vec<(String, [usize; 2])>,
}

impl Finder<'_> {
    /// The digest of a chat, with its texts whole.
    pub fn digest(&self, id: &str) -> Result<String> {
        // For the titles of its relatives.
        self.index.prepare(Needs::Rows)?;
        let (entry, conversation) = self.store.described_conversation(id)?;
        Ok(of(&entry, &conversation, &self.extras(&entry, &conversation), markdown::closed))
    }

    /// Whatever cannot be read is left out, so that the chat itself is still shown.
    pub(super) fn extras(&self, entry: &Entry, conversation: &Conversation) -> Extras {
        let (id, (parent, forks)) = (&entry.save_id, self.relatives(entry).unwrap_or_default());
        let changed = Changes::new(conversation, self.store.edits(id).unwrap_or_default()).counted_files();
        Extras { summary: self.store.summary(id).ok().flatten(), parent, forks, changed }
    }
}

/// One line: the title, where, with which model, when, and how long.
pub(super) fn header(entry: &Entry, conversation: &Conversation) -> String {
    let short = |fact: &str| text::headline(fact, FACT_CHARS);
    let folder = entry.project_name().into_iter().chain(entry.subfolder()).map(short).collect::<Vec<_>>().join("/");
    let branch = entry.branch.as_deref().map(|branch| format!(" ({})", short(branch))).unwrap_or_default();
    let model = [&entry.model, &entry.adapter].into_iter().find(|name| *name != "unknown");
    let facts = [
        format!("# {}", text::headline(&entry.title, TITLE_CHARS)),
        (folder + &branch).trim().into(),
        model.map(|model| short(model)).unwrap_or_default(),
        time::format(entry.updated_at, "%Y-%m-%d"),
        text::counted(prompts(conversation).count(), "prompt", "prompts"),
    ];
    facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// The digest. `fit` makes a text of any length fit to be shown.
pub(super) fn of(entry: &Entry, conversation: &Conversation, extras: &Extras, fit: impl Fn(&str) -> String) -> String {
    let (chat, paths) = (&conversation.chat, ShortPaths::of(&conversation.chat));
    let stored = |field| json::items(chat.get(field)).iter().filter_map(|item| item.as_str());
    let bullet = |item: &str| format!("- {}", text::label(item));
    let prompt = |(number, prompt): (usize, &Message)| format!("{number}. {}", prompt_line(prompt, &paths));
    let file = |(path, [added, removed]): &(String, [usize; 2])| {
        let counts = if added + removed > 0 { format!(" +{added} -{removed}") } else { String::new() };
        format!("- {}{counts}", code_span(&text::label(&paths.text(path))))
    };
    let parts = json::items(&chat.get(SOURCE)["parts"]).len();
    let earlier = (parts > 0).then(|| format!("_Earlier turns: {}~part1 to ~part{parts}_\n", entry.save_id));
    let sections = [
        ("Last reply", ending(conversation, &paths, &fit)),
        ("Not sent", chat.draft().map(&fit).unwrap_or_default()),
        ("Prompts", list(earlier.into_iter().chain((1..).zip(prompts(conversation)).map(prompt)))),
        ("Changed files", list(extras.changed.iter().map(file))),
        ("Commits", list(stored(COMMITS).map(bullet))),
        ("Pull requests", list(stored(PULL_REQUESTS).map(bullet))),
        ("Forked from", list(extras.parent.as_deref().map(bullet))),
        ("Forks", list(extras.forks.iter().map(|title| bullet(title)))),
        ("Summary", extras.summary.as_deref().map(&fit).unwrap_or_default()),
    ];
    // A small preview has eight lines, so no blank one comes before the last reply.
    let shown = sections.into_iter().filter(|(_, body)| !body.is_empty());
    let shown = Vec::from_iter(shown.map(|(heading, body)| format!("## {heading}\n{}", body.trim_end())));
    format!("{}\n{}", header(entry, conversation), shown.join("\n\n"))
}

fn prompts(conversation: &Conversation) -> impl Iterator<Item = &Message> {
    conversation.messages().map(|(_, message)| message).filter(|it| it.kind() == Kind::Prompt && it.is_said())
}

fn prompt_line(prompt: &Message, paths: &ShortPaths) -> String {
    let typed = prompt.text();
    text::headline(&paths.text(&local_title::gist(&typed).unwrap_or_else(|| text::label(&typed))), PROMPT_CHARS)
}

/// The last reply that has words, below a line for what came after it: a call, or a prompt with no answer.
fn ending(conversation: &Conversation, paths: &ShortPaths, fit: impl Fn(&str) -> String) -> String {
    let said = conversation.messages().filter(|(_, message)| message.is_said() && !message.is_discarded());
    let said = Vec::from_iter(said.filter(|(_, message)| matches!(message.kind(), Kind::Prompt | Kind::Reply)));
    let reply = said.iter().rfind(|(_, it)| it.kind() == Kind::Reply && !it.text().trim().is_empty());
    let last_step = |position: usize| {
        let turn = conversation.turns().into_iter().rfind(|turn| turn.messages.iter().any(|it| it.0 == position))?;
        let mut step: Block = blocks::of_exchange(turn.exchanges().last()?).pop()?;
        step.shorten_line(paths);
        step.line(code_span)
    };
    let after = said.last().and_then(|&(position, last)| match last.kind() {
        Kind::Prompt => reply.map(|_| format!("Then, not answered: {}", prompt_line(last, paths))),
        _ if last.has_calls() => last_step(position).map(|step| format!("Ended on a call: {step}")),
        _ => None,
    });
    let after = after.map(|line| format!("> {}", text::label(&line)));
    Vec::from_iter(after.into_iter().chain(reply.map(|(_, reply)| fit(reply.text().trim())))).join("\n\n")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items = Vec::from_iter(items);
    if let Some(omitted) = items.len().checked_sub(2 * LIST_END).filter(|&omitted| omitted > 1) {
        items.splice(LIST_END..LIST_END + omitted, [format!("\n_… {omitted} more_\n")]);
    }
    items.join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::chat::Chat;

    fn digest(messages: Value) -> String {
        let chat = Chat::from_value(&json!({"messages": messages})).unwrap();
        of(&Entry::of("id", &chat, 0), &Conversation::new(chat, Vec::new()), &Extras::default(), markdown::closed)
    }

    #[test]
    fn the_ending_says_what_came_after_the_last_reply() {
        let call = json!({"id": "1", "function": {"name": "bash", "arguments": {"command": "make"}}});
        for (last, expected) in [
            (json!({"role": "llm", "content": "Done"}), "Done"),
            (json!({"role": "user", "content": "And now?"}), "> Then, not answered: And now?\n\nOn it"),
            (json!({"role": "llm", "tools": {"calls": [call]}}), "> Ended on a call: Ran `make`\n\nOn it"),
        ] {
            let shown = digest(json!([{"role": "user", "content": "Go"}, {"role": "llm", "content": "On it"}, last]));
            assert!(shown.contains(&format!("\n## Last reply\n{expected}\n\n## Prompts\n1. Go")), "{shown}");
        }
    }

    #[test]
    fn a_long_list_keeps_both_its_ends() {
        let shown = digest((1..=300).map(|number| json!({"role": "user", "content": format!("p{number}")})).collect());
        assert!(shown.contains("\n50. p50\n\n_… 200 more_\n\n251. p251\n") && shown.ends_with("300. p300"), "{shown}");
    }
}
