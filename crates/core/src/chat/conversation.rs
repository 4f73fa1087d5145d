//! A chat together with its archive: what search, previews, exports and summaries read.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::turns::{Positioned, Turn, exchanges, turns};
use super::{Chat, Kind, Message};

/// A chat in the current host's format, with the messages that the host removed from it.
#[derive(Debug, Default, Clone)]
pub struct Conversation {
    /// The chat as it would be continued.
    pub chat: Chat,
    /// What the host removed, oldest first.
    pub archived: Vec<Message>,
}

impl Conversation {
    /// Joins a chat with its archive, and upgrades the chat to the current host's format.
    pub fn new(chat: Chat, archived: Vec<Message>) -> Self {
        Self { chat: chat.upgraded(), archived }
    }

    /// The messages in the order in which they were said, less system prompts and placeholders. Each comes with its
    /// position, which counts through the archive and then the chat.
    pub fn messages(&self) -> impl Iterator<Item = Positioned<'_>> {
        let all = self.archived.iter().chain(&self.chat.messages);
        let mut shown: Vec<_> = all
            .enumerate()
            .filter(|(_, message)| message.kind() != Kind::System && !message.is_placeholder())
            .collect();
        if !self.archived.is_empty() {
            sort_archived(&mut shown, self.archived.len());
        }
        shown.into_iter()
    }

    /// The turns, archived ones too.
    pub(crate) fn turns(&self) -> Vec<Turn<'_>> {
        turns(self.messages())
    }

    /// How many turns have a prompt.
    pub fn count_prompts(&self) -> usize {
        self.messages().filter(|(_, message)| message.kind() == Kind::Prompt).count()
    }

    /// [`Conversation::messages`] less rules files, images, discarded replies and what was recalled from other chats.
    pub(crate) fn own_messages(&self) -> impl Iterator<Item = Positioned<'_>> {
        let all: Vec<_> = self.messages().collect();
        // Pairing parses every call, so it is left out if the chat never recalls, or its results name their tools.
        let is_unnamed = |(_, it): &Positioned| it.kind() == Kind::ToolOutput && it.is_recalled().is_none();
        let has_recalled = all.iter().any(|(_, message)| message.count_recalls().0 > 0) && all.iter().any(is_unnamed);
        let recalls =
            exchanges(all.iter().copied().filter(|_| has_recalled)).into_iter().filter(|it| it.call.recalls());
        let recalled: HashSet<usize> = recalls.filter_map(|exchange| Some(exchange.result?.0)).collect();
        all.into_iter().filter(move |(position, message)| match message.kind() {
            Kind::Reply if message.is_discarded() => false,
            Kind::Reply => message.count_recalls().1 > 0 || message.content_bytes() > 0 || !message.text().is_empty(),
            Kind::ToolOutput => !message.is_recalled().unwrap_or(recalled.contains(position)),
            kind => kind != Kind::Binary && !message.is_rules(),
        })
    }

    /// The message at a position that [`Conversation::messages`] gave.
    pub fn message(&self, position: usize) -> &Message {
        self.archived.get(position).unwrap_or_else(|| &self.chat.messages[position - self.archived.len()])
    }

    /// The number (from 1) in the chat's `messages` of the message at `position`; none if it is archived.
    pub(crate) fn message_index(&self, position: usize) -> Option<usize> {
        (position + 1).checked_sub(self.archived.len()).filter(|&number| number > 0)
    }
}

/// Sorts archived messages back into place. Compaction archives whole turns, which belong first. Context editing
/// archives a tool's output, which belongs after its call. A discarded reply belongs at the end of its turn, and a
/// pending message at the very end.
fn sort_archived(messages: &mut [Positioned], archived: usize) {
    let kept = || messages.iter().copied().filter(|(_, message)| !message.is_discarded());
    let calls: HashMap<_, _> = exchanges(kept()).iter().filter_map(|it| Some((it.result?.0, it.reply.0))).collect();
    let turn_ends: BTreeMap<_, _> = kept().filter_map(|(at, message)| Some((message.cycle()?, at))).collect();
    let follows = |position: usize, message: &Message| match message.cycle() {
        Some(turn) if message.is_discarded() => turn_ends.range(..=turn).next_back().map(|(_, end)| *end),
        _ => calls.get(&position).copied(),
    };
    messages.sort_by_cached_key(|&(position, message)| {
        match (position < archived).then(|| follows(position, message)).flatten() {
            _ if position < archived && message.is_pending() => (usize::MAX, true),
            Some(earlier) => (earlier, true),
            None => (position, false),
        }
    });
}
