//! A session as it has been read, and the chat that is made of it.

use rustc_hash::FxHashSet;
use serde_json::json;

use super::{Agent, SessionInfo, prompts};
use crate::chat::fields::*;
use crate::chat::{Chat, Message, TitleSource, local_title};
use crate::code::edits::Record;
use crate::code::project;

/// The greatest [`weight`] of a copy: about 25,000 tool calls or 64 MB of text, well within the limits of a chat.
pub const MAX_WEIGHT: usize = if cfg!(test) { 256 << 10 } else { 64 << 20 };
/// What a JSON object or list weighs, in bytes.
const TABLE_WEIGHT: usize = 160;

/// How much of a chat's room these messages take.
pub fn weight<'a>(messages: impl IntoIterator<Item = &'a Message>) -> usize {
    messages.into_iter().map(|it| it.json().len() + it.shape().tables as usize * TABLE_WEIGHT).sum()
}

/// What a reader has found. A session of over [`MAX_WEIGHT`] comes in several of these, each with the next messages.
pub struct Session {
    pub agent: &'static Agent,
    pub info: SessionInfo,
    pub messages: Vec<Message>,
    /// The turns that the user has taken back.
    pub withdrawn: Vec<Message>,
    pub forks: Vec<Fork>,
    /// The agent's own accounts of its edits, with the paths that it gave.
    pub accounts: Record,
    pub outcomes: super::outcomes::Outcomes,
    /// The time of every record so far, skipped ones too.
    pub times: FxHashSet<i64>,
    /// Whether the messages begin with those of the copy, and not with the session's first.
    pub is_resumed: bool,
    /// Whether a turn that the file no longer has was taken back.
    pub erases_turns: bool,
    /// Whether these are the first messages of this reading.
    pub is_first: bool,
    /// The date of a session that gives none.
    pub file_time: i64,
}

/// Another way in which a session went on.
#[derive(Default)]
pub struct Fork {
    pub messages: Vec<Message>,
    /// How many of the messages are from before it left the session.
    pub shared: usize,
}

impl Session {
    /// The id of the session's copy.
    pub fn id(&self) -> Result<String, String> {
        let id = self.agent.chat_id(self.info.session.as_deref().ok_or("it does not say which session it is")?);
        crate::id::check(&id).map_err(|error| error.to_string())?;
        Ok(id)
    }

    /// Whether nothing was said, not even in a turn that was taken back.
    pub fn is_empty(&self) -> bool {
        !self.messages.iter().any(|it| it.is_said() || it.is_subagents()) && self.withdrawn.is_empty()
    }

    /// The chat `id`, with these messages and the session's fields.
    pub fn chat(&self, id: &str, messages: Vec<Message>) -> Chat {
        let (info, mut chat) = (&self.info, Chat::default());
        chat.messages = messages;
        match [&info.given_title, &info.title].into_iter().flatten().find_map(|title| local_title::given(title)) {
            Some(title) => chat.set_title(&title, TitleSource::Llm),
            None => chat.set_title(&prompts::opening(&chat), TitleSource::Local),
        }
        chat.set(ADAPTER, self.agent.adapter);
        chat.set(SETTINGS, json!({ "model": info.model.as_deref().unwrap_or("unknown") }));
        chat.set(CWD, info.first_folder.as_deref());
        project::set_from_cwd(&mut chat);
        chat.set(UPDATED_AT, info.updated.unwrap_or(self.file_time));
        chat.set(CREATED_AT, info.started);
        chat.set(ACP_SESSION, super::session_of(id));
        chat.set(PARENT, info.forked_from.as_ref().map(|session| self.agent.chat_id(session)).as_deref());
        chat.set(BRANCH, info.branch.as_deref());
        chat.set(HEADLESS, info.is_headless.filter(|&is_headless| is_headless));
        let [input, output] = info.last_usage.1;
        chat.set(TOKENS, Some(input.saturating_add(output)).filter(|&tokens| tokens > 0));
        self.outcomes.add_to(&mut chat);
        info.clone().attach(&mut chat);
        chat
    }
}
