//! For tests: a short notation in which each word is a message.
//!
//! | Word | Message |
//! | --- | --- |
//! | `Upper` | A prompt |
//! | `lower`, `?lower` | A reply, and one that is only reasoning |
//! | `c(1,2)` | A reply that calls the tool `c` twice, with these ids. `a/1` is a call with two ids |
//! | `=1` | The result of that call |
//! | `@name`, `~text`, `$text` | An attachment, a summary from compaction, a system prompt |
//!
//! An ending such as `:3` gives the cycle, which otherwise counts the prompts. An underscore is a space.

use serde_json::{Value, json};

use super::{Chat, Message};

pub fn messages(words: &str) -> Vec<Message> {
    let mut prompts = 0;
    let message = |word: &str| {
        prompts += i64::from(word.starts_with(char::is_uppercase));
        let (word, cycle) =
            word.rsplit_once(':').and_then(|(word, n)| Some((word, n.parse().ok()?))).unwrap_or((word, prompts));
        let id = |id: &str| Value::from(Some(id).filter(|id| !id.is_empty()));
        let mut fields = match (word.split_at(1), word.strip_suffix(')').and_then(|call| call.split_once('('))) {
            (_, Some((name, ids))) => {
                let call = |ids: &str| {
                    let (first, second) = ids.split_once('/').unwrap_or((ids, ""));
                    json!({"id": id(first), "call_id": id(second), "function": {"name": name}})
                };
                json!({"role": "llm", "tools": {"calls": ids.split(',').map(call).collect::<Value>()}})
            }
            (("=", call), _) => json!({"role": "tool", "tools": {"call_id": id(call)}}),
            (("@", _), _) => json!({"role": "user", "opts": {"visible": false}}),
            (("~", _), _) => json!({"role": "user", "_meta": {"tag": "compact_summary"}}),
            (("$", _), _) => json!({"role": "system"}),
            _ => json!({"role": if word.starts_with(char::is_uppercase) { "user" } else { "llm" }}),
        };
        (fields["content"], fields["_meta"]["cycle"]) = (word.replace('_', " ").into(), cycle.into());
        if word.starts_with('?') {
            fields["reasoning"]["content"] = fields["content"].take();
        }
        Message::from_value(fields).unwrap()
    };
    words.split(' ').filter(|word| !word.is_empty()).map(message).collect()
}

/// For messages that the notation cannot express.
pub fn from_json(list: Value) -> Vec<Message> {
    Chat::from_value(&json!({ "messages": list })).unwrap().messages
}

pub fn chat(words: &str) -> Chat {
    Chat { messages: messages(words), ..Chat::default() }
}

/// The words of these messages, without their cycles.
pub(crate) fn words<'a>(messages: impl IntoIterator<Item = &'a Message>) -> String {
    let word = |message: &Message| message.reasoning().unwrap_or(message.text().into()).replace(' ', "_");
    messages.into_iter().map(word).collect::<Vec<_>>().join(" ")
}
