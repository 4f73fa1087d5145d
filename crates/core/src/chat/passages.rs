//! What of a chat can be searched, and how much each part says about it.

use std::borrow::Cow;

use super::conversation::Conversation;
use super::message::{Kind, Message};
use crate::text;

/// Of a longer tool output, half this much from its start and half from its end is indexed.
pub const TOOL_OUTPUT_CAP: usize = 128 << 10;

/// Where in a chat a word stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Field {
    Title,
    Prompt,
    Summary,
    Reply,
    /// Tool output and attachments.
    Material,
    /// Rules files, discarded replies and what was recalled from other chats, which do not speak for this one.
    Borrowed,
}

impl Field {
    /// Every field, in the order of their numbers.
    pub const ALL: [Self; 6] = [Self::Title, Self::Prompt, Self::Summary, Self::Reply, Self::Material, Self::Borrowed];

    /// How far down a match here ranks.
    pub fn penalty(self) -> u16 {
        [0, 1, 2, 2, 4, 5][self as usize]
    }
}

/// Each message that is searched, with its position and field.
pub fn passages(conversation: &Conversation) -> impl Iterator<Item = (usize, Field, &Message)> {
    let mut own = conversation.own_messages().map(|(position, _)| position).peekable();
    conversation.messages().filter(|(_, message)| message.kind() != Kind::Binary).map(move |(position, message)| {
        let field = match message.kind() {
            _ if own.next_if_eq(&position).is_none() => Field::Borrowed,
            Kind::Prompt => Field::Prompt,
            Kind::Reply => Field::Reply,
            _ => Field::Material,
        };
        (position, field, message)
    })
}

/// The text of a message that is searched.
pub fn searchable(message: &Message) -> Cow<'_, str> {
    let whole = message.text_with_calls();
    if message.kind() != Kind::ToolOutput || whole.len() <= TOOL_OUTPUT_CAP {
        return whole;
    }
    let head = &whole[..text::boundary(&whole, TOOL_OUTPUT_CAP / 2)];
    format!("{head}\n{}", &whole[text::boundary(&whole, whole.len() - TOOL_OUTPUT_CAP / 2)..]).into()
}
