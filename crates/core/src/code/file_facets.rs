//! File facets: what the index keeps about the files that a chat read and edited, so that finding a chat by file reads
//! nothing from the store.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edits::Changes;
use super::line_keys::Run;
use super::project::Paths;
use super::writings;
use crate::chat::fields::{CONTEXT_ITEMS, CREATED_AT};
use crate::chat::{Action, Conversation, Kind, Message, TurnId, assent, context_name, local_title};
use crate::{json, text};

/// The facet of the files that a chat read, had attached or edited.
pub const FILE: &str = "file";
/// The facet of the files that a chat edited.
pub const EDITED: &str = "edited";
const PROMPT_CHARS: usize = 300;

/// The lines of one writing.
#[derive(Debug, Serialize, Deserialize)]
pub struct WrittenLines {
    /// Relative to the project's root, or absolute if the file is outside it.
    pub path: String,
    pub turn: TurnId,
    /// The number (from 1) of the turn's prompt, unless it is archived.
    pub message_index: Option<usize>,
    /// The start of the prompt, on one line.
    pub prompt: String,
    /// The telling part of the prompt, as in a title.
    pub gist: String,
    /// If the prompt only agrees, the gist of what it agrees to.
    pub proposal: Option<String>,
    /// The earliest and the latest possible time of the edit, in Unix seconds.
    pub between: [i64; 2],
    /// See [`writings::Writing::may_repeat`].
    pub may_repeat: bool,
    pub runs: Vec<Run>,
}

/// The name of the facet that lists, as JSON, a chat's [`WrittenLines`] in all files with the same file name as `path`.
pub fn written_lines_facet(path: &str) -> String {
    format!("wrote/{}", text::base_name(path))
}

/// A chat's file facets, each as a name and a text.
pub fn facets(conversation: &Conversation, changes: &Changes, updated_at: i64) -> Vec<(String, String)> {
    let in_project = |path: &str| changes.record.list.in_project(path);
    let edited: BTreeSet<String> = changes.edits.iter().map(|edit| in_project(&edit.path)).collect();
    let seen = seen(conversation).into_iter().chain(edited.iter().cloned()).collect();
    let lists = [(FILE, seen), (EDITED, edited)].into_iter().filter(|(_, paths)| !paths.is_empty());
    let lists = lists.map(|(name, paths)| (name.into(), format!("\n{}\n", Vec::from_iter(paths).join("\n"))));

    let (created_at, turns) = (conversation.chat.get(CREATED_AT).unwrap_or(0), conversation.turns());
    let mut written: BTreeMap<String, Vec<WrittenLines>> = BTreeMap::new();
    for writing in writings::of(conversation, changes, |_, _| true).filter(|writing| !writing.runs.is_empty()) {
        let prompt = changes.prompt_of(writing.turn);
        let headline = |text: &str| text::headline(text, PROMPT_CHARS);
        written.entry(written_lines_facet(&writing.path)).or_default().push(WrittenLines {
            path: writing.path,
            turn: writing.turn,
            message_index: prompt.and_then(|prompt| prompt.message_index),
            prompt: prompt.map(|prompt| headline(&prompt.message.text())).unwrap_or_default(),
            gist: prompt.and_then(|prompt| local_title::of_prompt(&prompt.message.text())).unwrap_or_default(),
            proposal: assent::proposal(&turns, writing.turn).map(|reply| headline(assent::gist(&reply.text()))),
            between: writing.at.map_or([created_at, updated_at], |at| [at; 2]),
            may_repeat: writing.may_repeat,
            runs: writing.runs,
        });
    }
    let written = written.into_iter().filter_map(|(name, list)| Some((name, serde_json::to_string(&list).ok()?)));
    lists.chain(written).collect()
}

/// The files that were attached to a chat, or that its tools asked to read.
fn seen(conversation: &Conversation) -> Vec<String> {
    let attached = |item: &Value| {
        let id = item["id"].as_str().filter(|id| id.starts_with("<file>") || id.starts_with("<buf>"));
        let path = item["buffer_name"].as_str().or(item["path"].as_str()).or(id.map(context_name));
        path.filter(|path| !path.is_empty()).map(String::from)
    };
    let read = |message: &Message| {
        let calls = message.calls().filter(|call| call.action() == Some(Action::Read));
        calls.filter_map(|call| call.path())
    };
    let items = json::items(conversation.chat.get(CONTEXT_ITEMS)).iter();
    let own = conversation.own_messages().map(|(_, message)| message);
    let named = own.flat_map(|message| {
        let is_attached = message.kind() == Kind::Context;
        read(message).chain(is_attached.then(|| attached(&message.details()["context"])).flatten())
    });
    let paths = Paths::of(&conversation.chat);
    let is_rules = |item: &&Value| item["id"].as_str().is_some_and(|id| id.starts_with("<rules>"));
    items.filter(|item| !is_rules(item)).filter_map(attached).chain(named).map(|path| paths.in_project(&path)).collect()
}
