//! Everything ever said in a chat: what search, previews, exports and summaries read.

use serde_json::Value;

use super::Chat;
use super::message::{Kind, Message};
use crate::recall::memory;

/// The tools through which an LLM reads other chats, the original's too.
const MEMORY_TOOLS: [&str; 3] = [memory::SEARCH, memory::READ, "memory"];

/// A chat in today's shape, after the messages that compaction and context editing took out of it.
#[derive(Debug, Default)]
pub struct Conversation {
    /// The chat as it would be continued.
    pub chat: Chat,
    /// What the host removed, oldest first.
    pub archived: Vec<Value>,
}

impl Conversation {
    /// Joins a chat with its archive.
    pub fn new(chat: Chat, archived: Vec<Value>) -> Self {
        Self { chat: chat.upgraded(), archived }
    }

    /// The archived and then the current messages, each with its position, less system prompts and placeholders.
    pub fn messages(&self) -> impl Iterator<Item = (usize, Message<'_>)> {
        let all = self.archived.iter().map(Message).chain(self.chat.messages());
        all.enumerate().filter(|(_, message)| message.kind() != Kind::System && !message.is_placeholder())
    }

    /// [`Conversation::messages`] less rules files, images and what was recalled from other chats.
    pub fn own_messages(&self) -> impl Iterator<Item = (usize, Message<'_>)> {
        let is_memory = |name: &str| MEMORY_TOOLS.contains(&name);
        let mut recalls = Vec::new();
        self.messages().filter(move |&(_, message)| match message.kind() {
            Kind::Reply => {
                recalls.extend(message.calls().filter(|call| is_memory(call.name())));
                !message.text().is_empty() || message.calls().any(|call| !is_memory(call.name()))
            }
            Kind::ToolOutput => {
                let named = message.0["tools"]["name"].as_str().or(message.0["tool_name"].as_str());
                !named.map_or_else(|| recalls.iter().any(|call| call.is_answered_by(message)), is_memory)
            }
            kind => kind != Kind::Binary && !message.is_rules(),
        })
    }

    /// The number (from 1) in the chat's `messages` of the message at `position`; none if it is archived.
    pub fn message_index(&self, position: usize) -> Option<usize> {
        (position + 1).checked_sub(self.archived.len()).filter(|&number| number > 0)
    }
}
