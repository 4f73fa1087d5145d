//! Splits a conversation into passages: the texts that are searched, each with a field that sets its rank.

use std::borrow::Cow;

use crate::chat::{Conversation, Kind, Message};
use crate::render::plain::{self, Calls};

/// The part of a chat that a text is from, highest ranking first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Title,
    Prompt,
    Reply,
    Summary,
    Reasoning,
    /// Tool calls: their names and arguments.
    Call,
    /// Tool output and attachments.
    ToolOutput,
    /// Rules files and discarded replies, which say little about the chat's subject.
    Incidental,
    /// A second copy of [`crate::chat::code_blocks`], for its own list. No search of chats reads it.
    Code,
}

impl Field {
    /// Every field, in the order of their numbers.
    pub const ALL: [Self; 9] = {
        use Field::*;
        [Title, Prompt, Reply, Summary, Reasoning, Call, ToolOutput, Incidental, Code]
    };

    /// How far down a match here ranks.
    pub(crate) fn penalty(self) -> u16 {
        [0, 1, 2, 2, 3, 3, 4, 5, 5][self as usize]
    }

    /// Whether the field is the conversation or a description of it, as opposed to reasoning and tool use.
    pub(crate) fn is_talk(self) -> bool {
        self <= Self::Summary
    }
}

/// One text of a message.
#[derive(Debug)]
pub struct Passage<'a> {
    /// The message's position in its conversation.
    pub position: usize,
    pub field: Field,
    pub text: Cow<'a, str>,
}

/// Every text that is searched. Text that was recalled from other chats is left out.
pub fn passages(conversation: &Conversation) -> impl Iterator<Item = Passage<'_>> {
    sources(conversation).flat_map(Source::passages)
}

/// A message whose passages have not been extracted yet.
#[derive(Debug, Clone, Copy)]
pub struct Source<'a> {
    pub position: usize,
    pub message: &'a Message,
    is_own: bool,
}

pub fn sources(conversation: &Conversation) -> impl Iterator<Item = Source<'_>> {
    let mut own = conversation.own_messages().map(|(position, _)| position).peekable();
    let source = move |(position, message)| Source { position, message, is_own: own.next_if_eq(&position).is_some() };
    conversation.messages().map(source)
}

impl<'a> Source<'a> {
    pub fn passages(self) -> impl Iterator<Item = Passage<'a>> {
        let Self { position, message, is_own } = self;
        let texts = match message.kind() {
            Kind::Binary => Vec::new(),
            _ if message.is_rules() || message.is_discarded() => {
                vec![(Field::Incidental, plain::text(message, Calls::Shown).into())]
            }
            Kind::Reply => vec![
                (Field::Reasoning, message.reasoning().unwrap_or_default().into()),
                (Field::Reply, message.text()),
                (Field::Call, calls(message).into()),
            ],
            _ if !is_own => Vec::new(),
            Kind::Prompt => vec![(Field::Prompt, message.text())],
            _ => vec![(Field::ToolOutput, message.text())],
        };
        let written = texts.into_iter().filter(|(_, text)| !text.is_empty());
        written.map(move |(field, text)| Passage { position, field, text })
    }
}

fn calls(message: &Message) -> String {
    let own = message.calls().filter(|call| !call.recalls());
    own.map(|call| format!("{} {}", call.name(), call.plain_arguments())).collect::<Vec<_>>().join("\n")
}
