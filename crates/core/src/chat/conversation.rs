//! Everything ever said in a chat: what search, previews, exports and summaries read.

use std::collections::{BTreeMap, HashMap};

use super::Chat;
use super::message::{Kind, MEMORY_TOOLS, Message};

/// A chat in today's shape, with the messages that the host took out of it.
#[derive(Debug, Default, Clone)]
pub struct Conversation {
    /// The chat as it would be continued.
    pub chat: Chat,
    /// What the host removed, oldest first.
    pub archived: Vec<Message>,
}

impl Conversation {
    /// Joins a chat with its archive.
    pub fn new(chat: Chat, archived: Vec<Message>) -> Self {
        Self { chat: chat.upgraded(), archived }
    }

    /// The messages in the order in which they were said, less system prompts and placeholders. Each comes with its
    /// position, which counts through the archive and then the chat.
    pub fn messages(&self) -> impl Iterator<Item = (usize, &Message)> {
        let all = self.archived.iter().chain(&self.chat.messages);
        let mut shown: Vec<_> = all
            .enumerate()
            .filter(|(_, message)| message.kind() != Kind::System && !message.is_placeholder())
            .collect();
        if !self.archived.is_empty() {
            put_back_in_turn(&mut shown, self.archived.len());
        }
        shown.into_iter()
    }

    /// [`Conversation::messages`] less rules files, images, discarded replies and what was recalled from other chats.
    pub fn own_messages(&self) -> impl Iterator<Item = (usize, &Message)> {
        let mut recalls = Vec::new();
        self.messages().filter(move |&(_, message)| match message.kind() {
            Kind::Reply if message.is_discarded() => false,
            Kind::Reply => {
                let (has_recall, has_no_other_call) = message.calls_memory();
                if has_recall {
                    recalls.extend(message.calls().filter(|call| MEMORY_TOOLS.contains(&call.name())));
                }
                !has_no_other_call || message.content_bytes() > 0 || !message.text().is_empty()
            }
            Kind::ToolOutput => !message.is_from_memory().unwrap_or_else(|| {
                let answered = (!recalls.is_empty()).then(|| message.answers()).flatten();
                recalls.iter().any(|call| call.has_id(answered.as_deref()))
            }),
            kind => kind != Kind::Binary && !message.is_rules(),
        })
    }

    /// The message at `position`.
    pub fn message(&self, position: usize) -> &Message {
        self.archived.get(position).unwrap_or_else(|| &self.chat.messages[position - self.archived.len()])
    }

    /// The number (from 1) in the chat's `messages` of the message at `position`; none if it is archived.
    pub fn message_index(&self, position: usize) -> Option<usize> {
        (position + 1).checked_sub(self.archived.len()).filter(|&number| number > 0)
    }
}

/// Compaction archives whole turns, which belong first. Context editing archives a tool's output, which belongs after
/// its call, and a discarded reply belongs at the end of its turn.
fn put_back_in_turn(messages: &mut [(usize, &Message)], archived: usize) {
    let (mut calls, mut turn_ends) = (HashMap::new(), BTreeMap::new());
    for &(position, message) in messages.iter().filter(|(_, message)| !message.is_discarded()) {
        for call in message.calls() {
            calls.extend(call.ids().map(|id| ((message.cycle(), id.to_owned()), position)));
        }
        turn_ends.extend(message.cycle().map(|turn| (turn, position)));
    }
    let follows = |message: &Message| match message.cycle() {
        Some(turn) if message.is_discarded() => turn_ends.range(..=turn).next_back().map(|(_, end)| *end),
        turn => calls.get(&(turn, message.answers()?)).copied(),
    };
    messages.sort_by_cached_key(|&(position, message)| {
        match (position < archived).then(|| follows(message)).flatten() {
            Some(earlier) => (earlier, true),
            None => (position, false),
        }
    });
}
