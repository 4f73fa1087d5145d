//! A chat to and from JSON. We write the other fields on the first line and then a message to a line, so that the end
//! of a long chat can be read without the rest.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::message::Message;
use super::{Chat, FORMAT, drop_nulls};
use crate::json::{self, Refusal, Shape};

const LIST_START: &str = "\"messages\":[\n";

impl Chat {
    /// Joins messages with the other fields, or says what is wrong. A null reads as an absent field.
    pub fn new(mut fields: Map<String, Value>, messages: Vec<Message>) -> Result<Self, String> {
        if let Some(format) = fields.get("history").and_then(|ours| ours["format"].as_u64()).filter(|&n| n > FORMAT) {
            return Err(format!("it has format {format}, from a newer codecompanion-history; update the plugin"));
        }
        // Among the settings a null is a value, which goes to the provider.
        drop_nulls(&mut fields, &["history"]);
        fields.remove("messages");
        Ok(Self { fields, messages })
    }

    /// Reads the text of a chat file, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let refused = |refusal: Refusal| refusal.to_string();
        let invalid = |error: serde_json::Error| refused(error.into());
        json::check(text.as_bytes()).map_err(refused)?;
        let text = json::mended(text);
        let mut raw: BTreeMap<String, &RawValue> = serde_json::from_str(&text)
            .map_err(|error| if error.is_data() { "it is not a JSON object".into() } else { invalid(error) })?;
        let list = raw.remove("messages").map_or("", RawValue::get);
        let fields = raw.into_iter().map(|(name, value)| Ok((name, serde_json::from_str(value.get())?)));
        let mut chat = Self::new(fields.collect::<Result<_, _>>().map_err(invalid)?, Vec::new())?;
        // Lua cannot tell an empty list from an empty object.
        let is_empty = serde_json::from_str::<BTreeMap<String, &RawValue>>(list).is_ok_and(|fields| fields.is_empty());
        let list: Vec<&RawValue> =
            serde_json::from_str(if is_empty { "[]" } else { list }).map_err(|_| "it has no list of messages")?;
        for (number, message) in (1..).zip(list.into_iter().filter(|message| message.get() != "null")) {
            let message = Message::parse(message).map_err(refused)?;
            chat.messages.push(message.ok_or_else(|| format!("message {number} is not an object"))?);
        }
        chat.check_limits().map_err(refused)?;
        Ok(chat)
    }

    /// Like [`Chat::parse`], from a tree.
    pub fn from_value(value: &Value) -> Result<Self, String> {
        Self::parse(&value.to_string())
    }

    /// The chat with only its last messages, from the `start` and the `end` of a file that we have written.
    pub fn parse_ending(start: &str, end: &str) -> Option<Self> {
        let head = start.split_inclusive('\n').next().filter(|line| line.ends_with(LIST_START))?;
        let (_, whole_lines) = end.split_once('\n')?;
        Self::parse(&[head, whole_lines].concat()).ok().filter(|chat| !chat.messages.is_empty())
    }

    /// The bytes that its messages take.
    pub fn size(&self) -> usize {
        self.messages.iter().map(|message| message.json().len() + 2).sum()
    }

    /// Refuses a chat that could not be read again.
    pub fn check_limits(&self) -> Result<(), Refusal> {
        if self.size() + self.head().len() + 4 > json::MAX_BYTES {
            return Err(Refusal::Size);
        }
        let messages = self.messages.iter().fold(Shape::default(), |sum, message| sum + message.shape());
        self.fields.values().fold(messages.enclosed(), |sum, field| sum + Shape::of(field)).enclosed().check()
    }

    /// Writes the text of its file.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.head().as_bytes())?;
        for (at, message) in self.messages.iter().enumerate() {
            out.write_all(if at == 0 { b"" } else { b",\n" })?;
            out.write_all(message.json().as_bytes())?;
        }
        out.write_all(b"\n]}")
    }

    /// The text of its file.
    pub fn to_json(&self) -> String {
        let mut bytes = Vec::with_capacity(self.size());
        self.write(&mut bytes).expect("memory takes every write");
        String::from_utf8(bytes).expect("it is made of strings")
    }

    fn head(&self) -> String {
        let fields = serde_json::to_string(&self.fields).expect("a tree is valid JSON");
        [&fields[..fields.len() - 1], if self.fields.is_empty() { "" } else { "," }, LIST_START].concat()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_written_is_the_json_that_was_read() {
        let messages = json!([{}, {"content": "a\n\"b\""}, {"role": "llm", "content": [{"text": "c"}], "n": 0.1}]);
        for file in [json!({"messages": []}), json!({"title": "T", "settings": {"stop": null}, "messages": messages})] {
            let chat = Chat::parse(&format!("{file:#}")).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&chat.to_json()).unwrap(), file);
            assert_eq!(json!(chat), file);
        }
    }

    #[test]
    fn a_message_is_the_same_however_it_is_spelt() {
        let read = |message: &str| Chat::parse(&format!(r#"{{"messages":[{message}]}}"#)).unwrap().fingerprint();
        let plain = read(r#"{"role":"user","content":"a/é"}"#);
        assert_eq!(read(r#"{"content": "a\/\u00e9", "tools": null, "_meta": {"id": 1}, "role": "user"}"#), plain);
        assert_ne!(read(r#"{"role":"llm","content":"a/é"}"#), plain);
    }

    #[test]
    fn the_ending_has_the_fields_and_the_last_whole_messages() {
        let messages: Vec<_> = (0..9).map(|number| json!({"content": number.to_string()})).collect();
        let file = json!({"title": "T", "messages": messages});
        let text = Chat::from_value(&file).unwrap().to_json();
        let ending = Chat::parse_ending(&text, &text[text.len() - 40..]).unwrap();
        assert_eq!(json!(ending), json!({"title": "T", "messages": messages[7..]}));
        assert_eq!(Chat::parse_ending(&format!("{file:#}"), &text), None);
    }
}
