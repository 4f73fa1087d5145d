//! The structure of a list of messages: its turns, and which result answers which tool call.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Call, Kind, Message};

/// A message with its position, from 0, in its chat or conversation.
pub type Positioned<'a> = (usize, &'a Message);

/// A turn's id, which survives compaction and inserted messages. Later turns have greater ids.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TurnId {
    /// The host's number for the turn.
    pub cycle: i64,
    /// Counts the prompts that share that number, from 1.
    pub prompt: u32,
}

impl TurnId {
    /// The turn of the last of these messages. Compaction may have removed its prompt.
    pub fn last(messages: &[Message]) -> Self {
        let prompts = messages.iter().filter(|message| message.kind() == Kind::Prompt);
        let prompted = Some(prompts.fold(Self::default(), Self::next)).filter(|turn| turn.prompt > 0);
        prompted.unwrap_or(Self { cycle: messages.iter().filter_map(Message::cycle).max().unwrap_or(0), prompt: 1 })
    }

    fn next(self, prompt: &Message) -> Self {
        match prompt.cycle() {
            Some(cycle) if cycle > self.cycle => Self { cycle, prompt: 1 },
            _ => Self { prompt: self.prompt + 1, ..self },
        }
    }
}

/// A prompt with its attachments, replies and tool results. Only the first turn, and a last one that is just
/// attachments, can lack a prompt.
#[derive(Debug, Default)]
pub struct Turn<'a> {
    /// A turn with no prompt has the id of the turn before.
    pub id: TurnId,
    /// What the user typed.
    pub prompt: Option<Positioned<'a>>,
    /// All of the turn's messages, in order, the prompt too.
    pub messages: Vec<Positioned<'a>>,
}

impl<'a> Turn<'a> {
    /// The messages without their positions.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &'a Message> + Clone {
        self.messages.iter().map(|(_, message)| *message)
    }

    /// When the prompt was sent, in Unix seconds, if known.
    pub(crate) fn sent_at(&self) -> Option<i64> {
        self.prompt?.1.said_at()
    }

    pub(crate) fn replies(&self) -> impl DoubleEndedIterator<Item = &'a Message> {
        self.iter().filter(|message| message.kind() == Kind::Reply)
    }

    pub(crate) fn exchanges(&self) -> Vec<Exchange<'a>> {
        exchanges(self.messages.iter().copied())
    }
}

/// Splits messages into turns, leaving out system prompts.
pub fn turns<'a>(messages: impl IntoIterator<Item = Positioned<'a>>) -> Vec<Turn<'a>> {
    let mut turns = vec![Turn::default()];
    for (position, message) in messages.into_iter().filter(|(_, message)| message.kind() != Kind::System) {
        if message.kind() == Kind::Prompt {
            let last = turns.last_mut().expect("there is always one");
            let next =
                Turn { id: last.id.next(message), prompt: Some((position, message)), messages: take_unsent(last) };
            turns.push(next);
        }
        turns.last_mut().expect("there is always one").messages.push((position, message));
    }
    let unsent = turns.last_mut().map(|last| Turn { id: last.id, prompt: None, messages: take_unsent(last) });
    turns.extend(unsent);
    turns.retain(|turn| !turn.messages.is_empty());
    turns
}

/// Removes and returns the attachments that were added after a turn was answered, and so go with the next prompt.
fn take_unsent<'a>(turn: &mut Turn<'a>) -> Vec<Positioned<'a>> {
    match turn.messages.iter().rposition(|(_, message)| !message.is_attachment()) {
        Some(last) if turn.messages[last].1.kind() == Kind::Prompt => Vec::new(),
        last => turn.messages.split_off(last.map_or(0, |last| last + 1)),
    }
}

/// A tool call and its result.
#[derive(Debug)]
pub struct Exchange<'a> {
    pub call: Call,
    /// The reply that made the call.
    pub reply: Positioned<'a>,
    /// None if the tool never answered.
    pub result: Option<Positioned<'a>>,
}

/// Every tool call in these messages, in order, with the result that answers it. No result answers two calls, even if
/// the provider repeats its ids.
pub fn exchanges<'a>(messages: impl IntoIterator<Item = Positioned<'a>>) -> Vec<Exchange<'a>> {
    let mut all: Vec<Exchange> = Vec::new();
    // Indexes into `all`: the calls of each id, with the next to be answered last; and the latest reply's calls.
    let (mut by_id, mut latest) = (HashMap::<String, Vec<usize>>::new(), 0..0);
    // The archive comes first in a conversation, so an archived result can come before its call.
    let mut early = HashMap::<(Option<i64>, String), VecDeque<Positioned>>::new();
    let mut without_id = latest.clone();
    for (position, message) in messages {
        if message.has_calls() {
            let first = all.len();
            for call in message.calls() {
                let result = call.ids().find_map(|id| early.get_mut(&(message.cycle(), id.into()))?.pop_front());
                all.push(Exchange { call, reply: (position, message), result });
            }
            (latest, without_id) = (first..all.len(), first..all.len());
            for at in latest.clone().rev() {
                all[at].call.ids().for_each(|id| by_id.entry(id.into()).or_default().push(at));
            }
        } else if message.kind() == Kind::ToolOutput {
            let answered = match message.call_id() {
                // Ollama's results carry no ids, and answer the calls in order.
                None => without_id.find(|&at| all[at].result.is_none()),
                Some(id) => {
                    let open = by_id.entry(id.clone()).or_default();
                    while open.pop_if(|at| all[*at].result.is_some()).is_some() {}
                    let found = open.pop_if(|at| latest.contains(at) || all[*at].reply.1.cycle() == message.cycle());
                    if found.is_none() {
                        early.entry((message.cycle(), id)).or_default().push_back((position, message));
                    }
                    found
                }
            };
            if let Some(at) = answered {
                all[at].result = Some((position, message));
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation::{messages, words};

    #[test]
    fn a_turn_is_a_prompt_with_its_attachments_and_answers() {
        for (said, expected) in [
            ("", ""),
            ("$sys A a B b", "A a | B b"),
            ("@x A a @y @z B b", "@x A a | @y @z B b"),
            ("A @x a B @y", "A @x a | B @y"),
            ("A @x B b", "A @x | B b"),
            ("A c(1) =1 @x a", "A c(1) =1 @x a"),
            ("~summary a A a @x", "~summary a | A a | @x"),
            ("A a ~summary B", "A a ~summary | B"),
        ] {
            let messages = messages(said);
            let found: Vec<_> = turns(messages.iter().enumerate()).iter().map(|turn| words(turn.iter())).collect();
            assert_eq!(found.join(" | "), expected);
        }
    }

    #[test]
    fn ids_follow_the_hosts_numbers_and_count_the_prompts_that_share_one() {
        let messages = messages("a A:3 a B:3 C:2 D:7");
        let ids: Vec<_> = turns(messages.iter().enumerate()).iter().map(|it| (it.id.cycle, it.id.prompt)).collect();
        assert_eq!(ids, [(0, 0), (3, 1), (3, 2), (3, 3), (7, 1)]);
        assert_eq!(TurnId::last(&messages), TurnId { cycle: 7, prompt: 1 });
    }

    #[test]
    fn each_result_answers_one_call() {
        let (none, at) = (None, Some);
        for (case, said, expected) in [
            ("in any order", "c(1,2) =2 =1", vec![at(2), at(1)]),
            ("by a call's second id", "c(a/1,b/2) =1", vec![at(1), none]),
            ("by order, with no ids", "c(,) =", vec![at(1), none]),
            ("after a later call", "c(1) c(2) =1 =2", vec![at(2), at(3)]),
            ("an id that is used again", "c(1) =1 c(1) =1", vec![at(1), at(3)]),
            ("an id that is used twice at once", "c(1,1) =1 =1", vec![at(1), at(2)]),
            ("after a call that was interrupted", "A c(1) B c(1) =1", vec![none, at(4)]),
            ("after one with no id that was", "c() c() =", vec![none, at(2)]),
            ("from the archive", "=1:2 c(1):1 c(1):2", vec![none, at(0)]),
            ("not from another turn", "c(1):1 c(2):2 =1:2", vec![none, none]),
        ] {
            let messages = messages(said);
            let found = exchanges(messages.iter().enumerate()).into_iter().map(|it| it.result.map(|(at, _)| at));
            assert_eq!(found.collect::<Vec<_>>(), expected, "{case}");
        }
    }
}
