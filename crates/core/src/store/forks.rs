//! Forks: new chats that start as a part of another.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use super::{Keeper, Store};
use crate::chat::Chat;
use crate::chat::conversation::Conversation;
use crate::chat::handoff::Target;
use crate::chat::message::{Kind, Message};
use crate::edits::{Record, Turn};
use crate::{Error, Result, Subject, id, time};

/// Where a fork parts from its chat. Messages are numbered from 1, and none means the last.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Forking {
    /// It ends at this message.
    After { message: Option<usize> },
    /// It ends just before the prompt of this message's turn, which becomes its draft.
    Edit { message: Option<usize> },
    /// It has everything, the draft too, and goes on with another adapter.
    Handoff { target: Target },
}

/// The content of a fork. Whoever makes a chat of it calls `start_anew` on that.
#[derive(Debug)]
pub struct Fork {
    /// Its chat and its archive.
    pub conversation: Conversation,
    /// The edits of its turns.
    pub record: Record,
    /// Whether a handoff had to leave something out.
    pub is_shortened: bool,
}

impl Store {
    /// Works out a fork, and writes nothing.
    pub(crate) fn fork_of(&self, parent: &Subject, forking: &Forking) -> Result<Fork> {
        let Conversation { mut chat, archived } = parent.conversation(self)?;
        let (count, mut is_shortened) = (chat.messages.len(), false);
        let checked = |number: &Option<usize>| match number.filter(|number| !(1..=count).contains(number)) {
            Some(wrong) => Err(Error::Refused(format!("chat {} has no message {wrong}: it has {count}", parent.id))),
            None => Ok(number.unwrap_or(count)),
        };
        match forking {
            Forking::After { message } => {
                chat.end_at(checked(message)?);
                chat.set_extra("draft", Value::Null);
                if !chat.has_content() {
                    let cause = "nothing has been said by that message, so there is nothing to fork";
                    return Err(Error::Refused(cause.into()));
                }
            }
            Forking::Edit { message } => {
                let is_prompt = |message: &Message| message.kind() == Kind::Prompt && message.is_said();
                let at = chat.messages[..checked(message)?].iter().rposition(is_prompt);
                chat.take_back(at.ok_or_else(|| Error::Refused("there is no prompt by that message to edit".into()))?);
            }
            Forking::Handoff { target } => is_shortened = chat.hand_to(target),
        }
        chat.set_extra("parent", parent.id.as_str());
        chat.set_title(&format!("{} (fork)", chat.title()), chat.title_source());
        let is_unspoken = !chat.messages.iter().any(Message::is_said);
        let archived = if is_unspoken { Vec::new() } else { archive_for(&chat, archived) };
        // A damaged record does not stop a fork, and stays with the parent.
        let record = edits_for(&chat, parent.record(self).unwrap_or_default());
        Ok(Fork { conversation: Conversation { chat, archived }, record, is_shortened })
    }
}

impl Keeper<'_> {
    /// Stores a fork of the chat `id`. Returns its id, and whether it had to be shortened.
    pub fn fork(&self, id: &str, forking: &Forking) -> Result<(String, bool)> {
        let Fork { conversation, record, is_shortened } = self.store.fork_of(&id.into(), forking)?;
        Ok((self.add_copy(id::generate(), conversation, &record)?, is_shortened))
    }

    /// Stores `copy` as a new chat.
    pub(super) fn add_copy(&self, id: String, copy: Conversation, record: &Record) -> Result<String> {
        let Conversation { mut chat, archived } = copy;
        start_anew(&mut chat);
        self.rank_first(&mut chat);
        self.write(&id, chat, &archived)?;
        self.write_edits(&id, record)?;
        Ok(id)
    }
}

/// Dates a copy, and drops what only the chat that it was made from can have.
pub(crate) fn start_anew(copy: &mut Chat) {
    copy.set("updated_at", time::now());
    copy.set_extra("created_at", time::now());
    // An agent's session cannot be shared: it would hear both continuations.
    for key in ["pinned", "restored_at", "acp_session", "request_session", "source"] {
        copy.set_extra(key, Value::Null);
    }
    copy.messages = copy.messages.iter().map(Message::without_sent_to).collect();
}

/// The parent's archive, less what came after the fork's last turn and what the fork still holds.
pub(super) fn archive_for(fork: &Chat, mut archived: Vec<Message>) -> Vec<Message> {
    let last_turn = fork.messages.iter().rfind(|message| message.is_said()).and_then(Message::cycle);
    let held: HashSet<_> = fork.messages.iter().map(|message| (message.cycle(), message.identity())).collect();
    archived.retain(|message| {
        let (turn, identity) = (message.cycle(), message.identity());
        last_turn.is_none_or(|last| turn <= Some(last)) && !held.contains(&(turn, identity))
    });
    archived
}

/// The part of a chat's record that belongs to a copy or a fork of it.
pub(super) fn edits_for(copy: &Chat, record: Record) -> Record {
    // An agent's edits can come before any of its reply, but a fork that ends in a prompt has yet to be answered.
    let answered = copy.messages.iter().rposition(|message| message.kind() == Kind::Reply);
    record.until(answered.map_or(Turn::default(), |at| Turn::last(&copy.messages[..=at])))
}
