//! File facets: what the index keeps about the files that a chat read and edited, so that finding a chat by file reads
//! nothing from the store.

use rustc_hash::FxHashMap;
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
/// How the name of each [`written_lines_facet`] starts.
pub const WRITTEN_LINES: &str = "wrote/";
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
    format!("{WRITTEN_LINES}{}", text::base_name(path))
}

/// The values of [`FILE`] and [`EDITED`] in the turns that `changes` cover: each a facet, a path and a turn.
pub fn files(conversation: &Conversation, changes: &Changes) -> Vec<(&'static str, String, TurnId)> {
    let edited = changes.edits.iter().map(|edit| (changes.record.list.in_project(&edit.path), edit.turn));
    let edited = edited.flat_map(|(path, turn)| [(FILE, path.clone(), turn), (EDITED, path, turn)]);
    seen(conversation, changes.first).into_iter().map(|(path, turn)| (FILE, path, turn)).chain(edited).collect()
}

/// What was written in the turns that `changes` cover.
pub fn written_lines(conversation: &Conversation, changes: &Changes, updated_at: i64) -> Vec<WrittenLines> {
    let (created_at, turns) = (conversation.chat.get(CREATED_AT).unwrap_or(0), conversation.turns());
    let mut written = Vec::new();
    for writing in writings::of(conversation, changes, |_, _| true).filter(|writing| !writing.runs.is_empty()) {
        let prompt = changes.prompt_of(writing.turn);
        let headline = |text: &str| text::headline(text, PROMPT_CHARS);
        written.push(WrittenLines {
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
    written
}

/// The files that were attached to a chat, or that its tools asked to read, from the turn `first` on.
fn seen(conversation: &Conversation, first: TurnId) -> Vec<(String, TurnId)> {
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
    let turns = conversation.turns();
    let recent = turns.iter().filter(|turn| turn.id >= first);
    let turn_at = FxHashMap::from_iter(recent.flat_map(|turn| turn.messages.iter().map(|(at, _)| (*at, turn.id))));
    let own = conversation.own_messages().filter_map(|(at, message)| Some((message, *turn_at.get(&at)?)));
    let named = own.flat_map(|(message, turn)| {
        let is_attached = message.kind() == Kind::Context;
        let paths = read(message).chain(is_attached.then(|| attached(&message.details()["context"])).flatten());
        paths.map(move |path| (path, turn))
    });
    let is_rules = |item: &&Value| item["id"].as_str().is_some_and(|id| id.starts_with("<rules>"));
    // The list of context belongs to no turn, so it gets one that is never settled.
    let now = TurnId { cycle: i64::MAX, prompt: 0 };
    let listed = items.filter(|item| !is_rules(item)).filter_map(attached).map(|path| (path, now));
    let paths = Paths::of(&conversation.chat);
    listed.chain(named).map(|(path, turn)| (paths.in_project(&path), turn)).collect()
}
