//! Readies a chat to go on with another LLM, which has to be told all that it is to know and may have less room.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Chat;
use super::message::{Kind, Message, NOTE};
use crate::text;

/// The tokens that a model is taken to have room for, if its adapter does not say.
const USUAL_WINDOW: usize = 128_000;
const BYTES_PER_TOKEN: usize = 3;
/// What a message costs besides its text, and what an image costs whatever its size.
const FRAME_BYTES: usize = 60;
const IMAGE_BYTES: usize = 5000;
const SHORTENED: &str = "Parts of this conversation, the oldest first, have been left out for lack of room.";
/// The fields under `history` that describe the adapter.
const ADAPTER_EXTRAS: [&str; 5] = ["unset_settings", "model_unlisted", "acp_model", "acp_options", "acp_command"];

/// Where a chat is to go on.
#[derive(Debug, Deserialize)]
pub struct Target {
    /// The adapter's name.
    pub adapter: String,
    /// How many tokens its model takes, if that is known.
    pub window: Option<usize>,
}

impl Chat {
    /// Moves the chat to `target`, and says whether it had to be shortened for that.
    pub fn hand_to(&mut self, target: &Target) -> bool {
        let answered = self.messages.iter().rposition(|message| message.kind() == Kind::Reply).unwrap_or(0);
        // An agent gets these in the transcript, and the host would send it each one that is not marked as well.
        for message in self.messages[..answered].iter_mut().filter(|message| message.details()["role"] == "user") {
            *message =
                message.edited(|fields| super::object_at(fields, "_meta").extend([("sent".into(), true.into())]));
        }
        if self.text("adapter") != Some(&target.adapter) {
            self.set("adapter", target.adapter.as_str());
            self.set("settings", json!({}));
            ADAPTER_EXTRAS.iter().for_each(|key| self.set_extra(key, Value::Null));
            let last_turn = self.messages.iter().filter(|it| it.kind() == Kind::Reply).filter_map(Message::cycle).max();
            let (last_turn, next) = (last_turn.unwrap_or(0), super::integer(self.get("cycle")).unwrap_or(1));
            self.set_extra("other_provider_until", last_turn);
            self.set("cycle", next.max(last_turn.saturating_add(1)));
        }
        self.set_extra("tokens", Value::Null);
        self.fit(target.window)
    }

    /// Leaves out what does not fit in half of a `window` of tokens, so that the chat has the other half to go on in:
    /// first the use of tools, then what was said, each from the oldest. Says whether that was anything.
    pub fn fit(&mut self, window: Option<usize>) -> bool {
        let room = window.unwrap_or(USUAL_WINDOW).saturating_mul(BYTES_PER_TOKEN) / 2;
        let (system, rest): (Vec<_>, Vec<_>) = self.messages.iter().cloned().partition(|it| it.kind() == Kind::System);
        let Some(excess) = rest.iter().map(size).sum::<usize>().checked_sub(room + 1) else { return false };
        let kept = latest(without_oldest_tools(rest, excess + 1), room);
        let meta = json!({ "sent": true, "cycle": kept.first().and_then(Message::cycle) });
        let note = json!({ "role": "user", "content": SHORTENED, "opts": { "visible": false }, "_meta": meta });
        self.messages = system.into_iter().chain(Message::from_value(note)).chain(kept).collect();
        true
    }
}

fn size(message: &Message) -> usize {
    let calls: usize = message.calls().map(|call| call.name().len() + call.arguments().len()).sum();
    FRAME_BYTES + if message.kind() == Kind::Binary { IMAGE_BYTES } else { message.sent_text().len() + calls }
}

/// Drops tool calls, each with its results, until `excess` bytes have gone.
fn without_oldest_tools(messages: Vec<Message>, mut excess: usize) -> Vec<Message> {
    let mut has_lost_call = false;
    let shortened = messages.into_iter().filter_map(|message| {
        has_lost_call = if message.has_calls() { excess > 0 } else { has_lost_call };
        let kept = match message.kind() {
            Kind::ToolOutput if has_lost_call => None,
            _ if has_lost_call && message.has_calls() => {
                Some(message.edited(|fields| _ = fields.remove("tools"))).filter(Message::is_said)
            }
            _ => return Some(message),
        };
        excess = excess.saturating_sub(size(&message) - kept.as_ref().map_or(0, size));
        kept
    });
    shortened.collect()
}

/// The last messages that there is `room` for. The first of them may have lost its start.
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
                fields.remove(NOTE);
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
            (is_short, chat.prompts().count(), chat.messages.iter().flat_map(Message::answers).collect::<Vec<_>>())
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
    fn only_another_adapter_costs_the_settings() {
        for (adapter, expected) in [("a", json!([{"model": "m"}, null])), ("b", json!([{}, 3]))] {
            let mut chat = chat();
            chat.hand_to(&Target { adapter: adapter.into(), window: None });
            assert_eq!(json!([chat.get("settings"), chat.extra("other_provider_until")]), expected);
        }
    }
}
