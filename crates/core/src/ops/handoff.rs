//! Prepares a chat to continue with another LLM, which knows nothing of it yet and may have a smaller context window.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::chat::fields::{ADAPTER, CYCLE, DRAFT, OTHER_PROVIDER_UNTIL, SETTINGS, TOKENS};
use crate::chat::{ANNOTATION, Chat, Conversation, Kind, Message, align, exchanges};
use crate::mask::Masker;
use crate::render::blocks;
use crate::render::transcript::{self, Detail};
use crate::text;

/// The context window, in tokens, of a model whose adapter does not give one.
const DEFAULT_WINDOW: usize = 128_000;
const BYTES_PER_TOKEN: usize = 3;
/// What a message costs besides its text, and what an image costs whatever its size.
const FRAME_BYTES: usize = 60;
const IMAGE_BYTES: usize = 5000;
const SHORTENED: &str = "Parts of this conversation, the oldest first, have been left out for lack of room.";

/// The adapter with which a chat is to continue.
#[derive(Debug, Deserialize)]
pub struct Target {
    adapter: String,
    /// The model's context window in tokens, if known.
    window: Option<usize>,
    #[serde(default)]
    redact: Masker,
}

/// What a handoff has kept from the new LLM.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Withheld {
    /// Whether the oldest parts did not fit.
    is_shortened: bool,
    /// How many different secrets were masked.
    masked: usize,
}

/// A chat's `messages` as they may be sent to `adapter`, and how many different secrets that masks. Only those that were
/// had with another adapter are masked, and the updates that the host sends by itself of files that those attached.
pub fn masked_for(adapter: &str, messages: &[Message], masker: &Masker) -> (Vec<Message>, usize) {
    let is_foreign = |message: &Message| message.had_with().is_some_and(|other| other != adapter);
    let file = |message: &Message| message.details()["context"]["id"].as_str().map(String::from);
    let files: HashSet<_> =
        messages.iter().filter(|it| it.is_attachment() && is_foreign(it)).filter_map(file).collect();
    let is_update = |message: &Message| {
        let is_resent = || file(message).is_some_and(|file| files.contains(&file));
        !files.is_empty() && message.is_attachment() && (blocks::is_update(message) || is_resent())
    };
    masker.throughout(|pass| {
        let mask = |it: &Message| if is_foreign(it) || is_update(it) { pass.message(it) } else { it.clone() };
        (messages.iter().map(mask).collect(), pass.secrets().len())
    })
}

impl Conversation {
    /// The chat, moved to `target`. It is masked first: a secret may be known only from a part that does not fit.
    pub(super) fn handed_off(mut self, target: &Target) -> (Chat, Withheld) {
        let (adapter, masker) = (self.chat.get(ADAPTER).unwrap_or_default().to_owned(), target.redact.for_chat(&self));
        if adapter != target.adapter {
            self.chat.messages.iter_mut().for_each(|message| *message = message.as_had_with(&adapter));
        }
        let (messages, masked) = masked_for(&target.adapter, &self.chat.messages, &masker);
        self.chat.messages = messages;
        let is_shortened = self.chat.hand_off(target);
        (self.chat, Withheld { is_shortened, masked })
    }
}

impl Chat {
    /// Moves the chat to `target`, and says whether it had to be shortened.
    fn hand_off(&mut self, target: &Target) -> bool {
        let answered = self.messages.iter().rposition(|message| message.kind() == Kind::Reply).unwrap_or(0);
        // An agent gets the answered prompts in the briefing. Unless marked as sent, the host would send them again.
        for message in self.messages[..answered].iter_mut().filter(|message| message.details()["role"] == "user") {
            *message = message.with_meta("sent", true);
        }
        if self.get(ADAPTER) != Some(&target.adapter) {
            self.drop_fields_for_handoff();
            self.set(ADAPTER, &*target.adapter);
            self.set(SETTINGS, json!({}));
            let replies = self.messages.iter().filter(|message| message.kind() == Kind::Reply);
            let last_turn = replies.filter_map(Message::cycle).max().unwrap_or(0);
            self.set(OTHER_PROVIDER_UNTIL, last_turn);
            self.set(CYCLE, self.get(CYCLE).unwrap_or(1).max(last_turn.saturating_add(1)));
        }
        self.set(TOKENS, None);
        self.fit(target.window)
    }

    /// A briefing: a transcript of these messages, to send before the next prompt to an agent that has missed them.
    /// `has_heard_any` is whether the agent's session has had any of the chat. None if the messages say nothing.
    pub fn briefing(mut self, has_heard_any: bool) -> Option<String> {
        self.fit(None);
        self.set(DRAFT, None);
        for message in self.messages.iter_mut().filter(|message| message.reasoning().is_some()) {
            *message = message.edited(|fields| _ = fields.remove("reasoning"));
        }
        let said = transcript::body(&Conversation::new(self, Vec::new()), Detail::Full, true, None);
        let ([open, close], place) =
            (align::BRIEFING_TAGS, if has_heard_any { "went on in another" } else { "began in an earlier" });
        (!said.is_empty()).then(|| format!("This conversation {place} session. {open}\n{said}\n{close}"))
    }

    /// Shortens the chat to half of a `window` of tokens, leaving the other half to continue in. Tool exchanges are
    /// dropped first and then other messages, each from the oldest. Says whether anything was dropped.
    fn fit(&mut self, window: Option<usize>) -> bool {
        // What a sub-agent reported to the chat is in the result of the call that started it.
        self.messages.retain(|message| message.kind() != Kind::Subagent);
        let room = window.unwrap_or(DEFAULT_WINDOW).saturating_mul(BYTES_PER_TOKEN) / 2;
        let (system, rest): (Vec<_>, Vec<_>) = self.messages.iter().cloned().partition(|it| it.kind() == Kind::System);
        let Some(excess) = rest.iter().map(size).sum::<usize>().checked_sub(room + 1) else { return false };
        let kept = latest(without_oldest_tools(rest, excess + 1), room);
        let meta = json!({ "sent": true, "cycle": kept.first().and_then(Message::cycle) });
        let notice = json!({ "role": "user", "content": SHORTENED, "opts": { "visible": false }, "_meta": meta });
        self.messages = system.into_iter().chain(Message::from_value(notice)).chain(kept).collect();
        true
    }
}

/// What a message takes of the new LLM's window. Reasoning is never sent.
fn size(message: &Message) -> usize {
    if message.is_only_reasoning() {
        return 0;
    }
    let calls: usize = message.calls().map(|call| call.name().len() + call.arguments().len()).sum();
    FRAME_BYTES + if message.kind() == Kind::Binary { IMAGE_BYTES } else { message.sent_text().len() + calls }
}

/// Drops tool calls, each with its results, until `excess` bytes have gone.
fn without_oldest_tools(messages: Vec<Message>, mut excess: usize) -> Vec<Message> {
    let mut results = HashMap::<usize, Vec<usize>>::new();
    for exchange in exchanges(messages.iter().enumerate()) {
        results.entry(exchange.reply.0).or_default().extend(exchange.result.map(|(at, _)| at));
    }
    let mut kept: Vec<_> = messages.iter().cloned().map(Some).collect();
    for (at, reply) in messages.iter().enumerate().filter(|(_, message)| message.has_calls()) {
        if excess == 0 {
            break;
        }
        kept[at] = Some(reply.edited(|fields| _ = fields.remove("tools"))).filter(Message::is_said);
        let of_results: usize = results[&at].iter().filter_map(|&result| kept[result].take()).map(|it| size(&it)).sum();
        excess = excess.saturating_sub(size(reply) - kept[at].as_ref().map_or(0, size) + of_results);
    }
    kept.into_iter().flatten().collect()
}

/// The last messages that fit in `room` bytes. The first of them may lose its start.
fn latest(messages: Vec<Message>, mut room: usize) -> Vec<Message> {
    let mut kept = Vec::new();
    for message in messages.into_iter().rev() {
        if let Some(left) = room.checked_sub(size(&message)) {
            room = left;
            kept.push(message);
            continue;
        }
        if message.is_said() && room > 2 * FRAME_BYTES {
            let whole = message.sent_text();
            let end = &whole[text::boundary(&whole, whole.len().saturating_sub(room - 2 * FRAME_BYTES))..];
            kept.push(message.edited(|fields| {
                fields.remove(ANNOTATION);
                fields.insert("content".into(), format!("…{end}").into());
            }));
        }
        break;
    }
    kept.reverse();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three turns, each with 3,000 bytes of tool output and a reply of 900.
    fn chat() -> Chat {
        let turn = |n: usize| {
            let call = json!({"id": format!("c{n}"), "function": {"name": "read", "arguments": "{}"}});
            [
                json!({"role": "user", "content": format!("Prompt {n}"), "_meta": {"cycle": n}}),
                json!({"role": "llm", "tools": {"calls": [call]}, "_meta": {"cycle": n}}),
                json!({"role": "tool", "content": "x".repeat(3000), "tools": {"call_id": format!("c{n}")}}),
                json!({"role": "llm", "content": "語".repeat(300), "_meta": {"cycle": n}}),
            ]
        };
        let messages = [json!({"role": "system", "content": "Be terse"})].into_iter().chain((1..=3).flat_map(turn));
        Chat::from_value(&json!({"adapter": "a", "settings": {"model": "m"}, "messages": Vec::from_iter(messages)}))
            .unwrap()
    }

    #[test]
    fn tools_go_before_talk_and_the_oldest_first() {
        let counts = |window| {
            let mut chat = chat();
            let is_short = chat.fit(Some(window));
            let answered =
                chat.messages.iter().filter_map(|it| it.details()["tools"]["call_id"].as_str().map(String::from));
            (is_short, chat.prompts().count(), answered.collect::<Vec<_>>())
        };
        assert_eq!(counts(10_000), (false, 3, vec!["c1".into(), "c2".into(), "c3".into()]));
        assert_eq!(counts(5000), (true, 3, vec!["c3".into()]));
        assert_eq!(counts(1000), (true, 1, vec![]));
    }

    #[test]
    fn any_window_is_kept_to_with_the_system_prompt_and_a_result_for_each_call() {
        for window in (0..10_000).step_by(37) {
            let mut chat = chat();
            let added = 1 + usize::from(chat.fit(Some(window)));
            let calls = chat.messages.iter().filter(|message| message.has_calls()).count();
            assert_eq!(calls, chat.messages.iter().filter(|message| message.kind() == Kind::ToolOutput).count());
            assert_eq!(chat.messages[0].kind(), Kind::System);
            assert!(chat.messages[added..].iter().map(size).sum::<usize>() <= window * 3 / 2, "{window}");
        }
    }

    #[test]
    fn a_briefing_has_no_reasoning_and_loses_no_turn_to_it() {
        let thought = json!({"role": "llm", "reasoning": {"content": "Hmm. ".repeat(40)}});
        let turn =
            [json!({"role": "user", "content": "Hi"}), json!({"role": "llm", "content": "Ho", "reasoning": "Hmm."})];
        let messages = Vec::from_iter(turn.into_iter().chain(std::iter::repeat_n(thought, 4000)));
        let briefing = Chat::from_value(&json!({ "messages": messages })).unwrap().briefing(false).unwrap();
        assert!(briefing.ends_with("<transcript>\n## Me\n\nHi\n\n## Assistant\n\nHo\n</transcript>"), "{briefing}");
    }

    #[test]
    fn a_secret_is_masked_even_if_what_marks_it_does_not_fit() {
        let mut chat = chat();
        let with =
            |at: usize, text: String| chat.messages[at].edited(|it| _ = it.insert("content".into(), text.into()));
        (chat.messages[3], chat.messages[12]) =
            (with(3, format!("DB_PASSWORD=k9x2Tq7z\n{}", "x".repeat(3000))), with(12, "It is k9x2Tq7z".into()));
        for (adapter, masked, reply) in [("a", 0, "It is k9x2Tq7z"), ("b", 1, "It is [REDACTED:password]")] {
            let target = Target { adapter: adapter.into(), window: Some(5000), redact: Masker::default() };
            let (moved, withheld) = Conversation::new(chat.clone(), Vec::new()).handed_off(&target);
            assert_eq!(withheld, Withheld { is_shortened: true, masked });
            assert_eq!(moved.messages.last().unwrap().text(), reply);
            assert!(!moved.to_json().contains("DB_PASSWORD"));
        }
    }

    #[test]
    fn only_another_adapter_costs_the_settings() {
        for (adapter, expected) in [("a", json!([{"model": "m"}, null])), ("b", json!([{}, 3]))] {
            let mut chat = chat();
            chat.hand_off(&Target { adapter: adapter.into(), window: None, redact: Masker::default() });
            assert_eq!(json!([chat.get(SETTINGS), chat.get(OTHER_PROVIDER_UNTIL)]), expected);
        }
    }
}
