//! The order in which a person reads a conversation: a prompt before its attachments, each call with its own result,
//! and the time at the end of a turn.

use std::collections::{HashMap, HashSet};

use super::blocks::{self, Arguments, Block};
use crate::chat::fields::DRAFT;
use crate::chat::{Conversation, Exchange, Kind, Message, Positioned, Turn, turns};
use crate::{text, time};

/// A message, with the results of its calls.
pub struct Item<'a> {
    pub said: Positioned<'a>,
    exchanges: Vec<Exchange<'a>>,
    /// Whether it goes under whatever heading is there, as a watched file's update does.
    is_aside: bool,
    /// For a turn's last item: the time of the last reply, and the tokens that the provider counted.
    pub stamp: Option<String>,
}

/// An [`Item`] or the draft, ready to lay out.
pub struct Section<'a> {
    /// The speaker; none if it is the same as in the section before.
    pub heading: Option<String>,
    pub blocks: Vec<Block>,
    /// None for the draft.
    pub message: Option<&'a Message>,
}

impl<'a> Item<'a> {
    /// The message, then the results.
    pub fn messages(&self) -> impl Iterator<Item = Positioned<'a>> {
        [self.said].into_iter().chain(self.exchanges.iter().filter_map(|exchange| exchange.result))
    }

    /// What there is to show, less the stamp.
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = blocks::of(self.said.1, Arguments::Omitted);
        blocks.extend(self.exchanges.iter().flat_map(blocks::of_exchange));
        blocks
    }
}

/// The items of these messages. A turn's calls are parsed only when it is reached.
pub fn items<'a>(messages: impl IntoIterator<Item = Positioned<'a>>) -> impl Iterator<Item = Item<'a>> {
    turns(messages).into_iter().flat_map(items_of)
}

fn items_of(mut turn: Turn<'_>) -> Vec<Item<'_>> {
    let (mut by_reply, mut results) = (HashMap::<usize, Vec<Exchange>>::new(), HashSet::new());
    for exchange in turn.exchanges() {
        results.extend(exchange.result.map(|(position, _)| position));
        by_reply.entry(exchange.reply.0).or_default().push(exchange);
    }
    let prompt = turn.prompt.map(|(position, _)| position);
    turn.messages.sort_by_key(|(position, _)| Some(*position) != prompt);
    let item = |&(position, message)| Item {
        said: (position, message),
        exchanges: by_reply.remove(&position).unwrap_or_default(),
        is_aside: Message::is_attachment(message) && (prompt.is_some() || blocks::is_update(message)),
        stamp: None,
    };
    let mut items: Vec<_> = turn.messages.iter().filter(|(at, _)| !results.contains(at)).map(item).collect();
    if let Some(last) = items.last_mut() {
        last.stamp = stamp(&turn);
    }
    items
}

fn stamp(turn: &Turn) -> Option<String> {
    let annotations = || turn.replies().rev().filter(|reply| !reply.is_discarded()).map(Message::annotation);
    let time = time::date_time(annotations().find_map(|annotation| annotation.at)?);
    let tokens = annotations().find_map(|annotation| annotation.tokens);
    Some(time + &tokens.map(|tokens| format!(" · {tokens} tokens")).unwrap_or_default())
}

/// The sections of the messages whose position `is_selected`. A message with no block that `is_wanted` is left out.
pub fn sections(
    conversation: &Conversation,
    is_selected: impl Fn(usize) -> bool,
    is_wanted: impl Fn(&Block) -> bool,
) -> Vec<Section<'_>> {
    let (mut headings, mut sections) = (Headings::new(conversation), Vec::<Section>::new());
    for item in items(conversation.messages().filter(|(position, _)| is_selected(*position))) {
        let blocks: Vec<_> = item.blocks().into_iter().filter(&is_wanted).collect();
        if !blocks.is_empty() {
            sections.push(Section { heading: headings.over(&item), blocks, message: Some(item.said.1) });
        }
        if let Some(last) = sections.last_mut() {
            last.blocks.extend(item.stamp.map(Block::Stamp));
        }
    }
    sections
}

/// The half-typed prompt, if there is one.
pub fn draft(conversation: &Conversation) -> Option<Section<'_>> {
    let blocks = vec![Block::Text(conversation.chat.get(DRAFT)?.into())];
    Some(Section { heading: Some("Me (not sent)".into()), blocks, message: None })
}

/// Gives a heading to each item whose speaker differs from the previous item's.
pub struct Headings {
    archived: usize,
    last: Option<String>,
}

impl Headings {
    pub fn new(conversation: &Conversation) -> Self {
        Self { archived: conversation.archived.len(), last: None }
    }

    /// The heading over the next item that is shown; none if it would repeat the last.
    pub fn over(&mut self, &Item { said: (position, message), is_aside, .. }: &Item) -> Option<String> {
        if is_aside {
            return None;
        }
        let speaker = match (message.kind(), message.details()["role"].as_str().unwrap_or("llm")) {
            (Kind::ToolOutput | Kind::Subagent, _) | (Kind::Reply, "llm" | "assistant") => "Assistant".into(),
            (Kind::Reply, role) => format!("Unknown role {:?}", text::headline(role, 40)),
            _ => "Me".into(),
        };
        let status = match position < self.archived && !message.is_pending() {
            true if message.is_discarded() => " (discarded)",
            true => " (archived)",
            false => "",
        };
        let heading = format!("{speaker}{status}");
        (self.last.replace(heading.clone()) != self.last).then_some(heading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation;

    #[test]
    fn a_prompt_leads_its_turn_and_a_result_goes_with_its_call() {
        for (said, expected) in [
            ("@x @y A a @z B", "A | @x | @y | a | B | @z"),
            ("A c(1,2) =2 =1 a", "A | c(1,2) =1 =2 | a"),
            ("A c(1) d(2) =1 =2 =3", "A | c(1) =1 | d(2) =2 | =3"),
        ] {
            let messages = notation::messages(said);
            let words = |item: Item| notation::words(item.messages().map(|(_, message)| message));
            assert_eq!(items(messages.iter().enumerate()).map(words).collect::<Vec<_>>().join(" | "), expected);
        }
    }

    #[test]
    fn a_section_has_a_heading_when_the_speaker_changes() {
        let chat = notation::chat("$sys @file B:2 c(1):2 =1:2 @more:2 b:2 @next:2");
        let conversation = Conversation::new(chat, notation::messages("A a"));
        type Filter = fn(&Block) -> bool;
        let cases: [(usize, Filter, &str); 3] = [
            (
                0,
                |_| true,
                "Me (archived): A, Assistant (archived): a, Me: B, @file, Assistant: c(1), @more, b, Me: @next",
            ),
            (3, |block| matches!(block, Block::Text(_)), "Me: B, Assistant: c(1), b"),
            (0, |block| matches!(block, Block::Step(_)), "Assistant: c(1)"),
        ];
        for (first, is_wanted, expected) in cases {
            let shown = sections(&conversation, |at| at >= first, is_wanted).into_iter().map(|section| {
                section.heading.map(|heading| heading + ": ").unwrap_or_default() + &notation::words(section.message)
            });
            assert_eq!(shown.collect::<Vec<_>>().join(", "), expected);
        }
    }
}
