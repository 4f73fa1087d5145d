//! A chat to and from JSON. The first line has the fields, the second has the annotations if there are any, and then
//! each message has a line, so that the end of a long chat can be read without the rest.

use std::io::{self, Write};
use std::ops::Range;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::message::Message;
use super::raw::{Part, RawChat, RawFields, decoded};
use super::{Chat, FORMAT, drop_nulls};
use crate::json::{self, Refusal, Shape};

const LIST_START: &str = "\"messages\":[\n";
/// The field of `history` that has an annotation for each message, in their order.
pub(super) const ANNOTATIONS: &str = "notes";
/// How a file's first line ends if its second line holds the annotations.
pub(crate) const ANNOTATIONS_START: &str = "\"notes\":[\n";

impl Chat {
    /// Builds a chat from its fields and messages; fails if its format is too new. A null reads as an absent field.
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
        Self::parse_part(text, false)
    }

    /// With `is_tail`, `text` lacks the first messages but still has all the annotations.
    fn parse_part(text: &str, is_tail: bool) -> Result<Self, String> {
        let refused = |refusal: Refusal| refusal.to_string();
        let invalid = |error: serde_json::Error| refused(error.into());
        json::check(text.as_bytes()).map_err(refused)?;
        let text = json::without_lone_surrogates(text);
        let RawChat { fields: mut raw, messages } = serde_json::from_str(&text)
            .map_err(|error| if error.is_data() { "it is not a JSON object".into() } else { invalid(error) })?;
        let mut ours = raw.get("history").and_then(|ours| serde_json::from_str::<RawFields>(ours.get()).ok());
        let annotations = ours.as_mut().and_then(|ours| ours.remove(ANNOTATIONS));
        let annotations: Vec<&RawValue> =
            annotations.and_then(|annotations| serde_json::from_str(annotations.get()).ok()).unwrap_or_default();
        ours.is_some().then(|| raw.remove("history"));
        let mut fields = decoded(raw).map_err(invalid)?;
        fields.extend(ours.map(decoded).transpose().map_err(invalid)?.map(|ours| ("history".into(), ours.into())));
        let mut chat = Self::new(fields, Vec::new())?;
        let list = messages.ok_or("it has no list of messages")?;
        let mut annotations =
            annotations[if is_tail { annotations.len().saturating_sub(list.len()) } else { 0 }..].iter().copied();
        chat.messages.reserve_exact(list.len());
        for (number, message) in (1..).zip(list.into_iter().flatten()) {
            let Part::Object(fields) = message else { return Err(format!("message {number} is not an object")) };
            chat.messages.push(Message::from_raw(fields, annotations.next()).map_err(refused)?);
        }
        chat.check_limits().map_err(refused)?;
        Ok(chat)
    }

    /// Like [`Chat::parse`], from a JSON value.
    pub fn from_value(value: &Value) -> Result<Self, String> {
        Self::parse(&value.to_string())
    }

    /// The chat with only its last messages, from the `start` and the `end` of a file that we have written.
    pub(crate) fn parse_tail(start: &str, end: &str) -> Option<Self> {
        let head = &start[..start.find(LIST_START)? + LIST_START.len()];
        let (_, whole_lines) = end.split_once('\n')?;
        Self::parse_part(&[head, whole_lines].concat(), true).ok().filter(|chat| !chat.messages.is_empty())
    }

    /// The size of the messages' JSON, in bytes.
    pub fn size(&self) -> usize {
        self.messages.iter().map(|message| message.json().len() + 2).sum()
    }

    /// Fails if the chat's file would be over a limit, and so could not be read back.
    pub(crate) fn check_limits(&self) -> Result<(), Refusal> {
        // In the file, each annotation also has a checksum.
        let annotated = if self.messages.iter().any(Message::has_annotation) { self.messages.len() + 1 } else { 0 };
        if self.size() + left_open(self.fields.iter()).len() + LIST_START.len() + 4 + annotated * 24 > json::MAX_BYTES {
            return Err(Refusal::Size);
        }
        let messages = self.messages.iter().fold(Shape::default(), |sum, message| sum + message.shape());
        let blanks = self.messages.iter().filter(|message| annotated > 0 && !message.has_annotation()).count();
        let messages = messages
            + Shape { values: annotated as u32, tables: (blanks + annotated.min(1)) as u32, ..Shape::default() };
        self.fields.values().fold(messages.enclosed(), |sum, field| sum + Shape::of(field)).enclosed().check()
    }

    /// Writes the chat's file.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_head(out)?;
        self.write_messages(0..self.messages.len(), out)
    }

    /// Writes what the file has before the first message.
    pub(crate) fn write_head(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.messages.iter().any(Message::has_annotation) {
            return write!(out, "{}{LIST_START}", left_open(self.fields.iter()));
        }
        let others = left_open(self.fields.iter().filter(|(name, _)| *name != "history"));
        let ours = left_open(self.fields.get("history").and_then(Value::as_object).into_iter().flatten());
        write!(out, "{others}\"history\":{ours}{ANNOTATIONS_START}")?;
        self.write_annotations(out)?;
        write!(out, "]}},{LIST_START}")
    }

    /// Writes the part of the file that has these messages, which with the last one is the rest of it.
    pub(crate) fn write_messages(&self, range: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        for at in range.clone() {
            out.write_all(if at == 0 { b"{" } else { b",\n{" })?;
            out.write_all(self.messages[at].host_fields().as_bytes())?;
        }
        out.write_all(if range.end == self.messages.len() { b"\n]}" } else { b"" })
    }

    pub(crate) fn to_json(&self) -> String {
        let mut bytes = Vec::with_capacity(self.size());
        self.write(&mut bytes).expect("memory takes every write");
        String::from_utf8(bytes).expect("it is made of strings")
    }

    /// Writes the items of the [`ANNOTATIONS`] list.
    pub(super) fn write_annotations(&self, out: &mut dyn Write) -> io::Result<()> {
        self.messages.iter().enumerate().try_for_each(|(at, message)| {
            out.write_all(if at == 0 { b"" } else { b"," }).and_then(|()| message.write_annotation(out))
        })
    }
}

/// These fields as a JSON object that is not closed yet, so that more can follow.
fn left_open<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    fields.fold("{".into(), |text, (name, value)| text + &format!("{}:{value},", Value::from(name.as_str())))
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

    fn annotated(prompts: &[&str]) -> Chat {
        let prompt = |text| json!({"role": "user", "content": format!("sent {text}"), "history": {"typed": text}});
        let mut messages = vec![json!({"role": "system"})];
        messages.extend(prompts.iter().map(prompt));
        Chat::from_value(&json!({"history": {"pinned": true}, "messages": messages})).unwrap()
    }

    fn prompts(chat: &Chat) -> Vec<String> {
        chat.prompts().map(|prompt| prompt.text().into()).collect()
    }

    #[test]
    fn annotations_are_stored_apart_from_the_messages_and_find_them_again() {
        let chat = annotated(&["a", "b", "c"]);
        let (text, file) = (chat.to_json(), json!(chat));
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), file);
        assert_eq!(file["messages"][1], json!({"role": "user", "content": "sent a"}));
        assert_eq!(Chat::parse(&format!("{file:#}")).unwrap(), chat);
        assert_eq!(prompts(&Chat::parse_tail(&text, &text[text.len() - 50..]).unwrap()), ["c"]);
    }

    #[test]
    fn an_annotation_is_never_given_to_another_message() {
        let mut file = json!(annotated(&["a", "b", "c"]));
        file["messages"].as_array_mut().unwrap().remove(2);
        assert_eq!(prompts(&Chat::from_value(&file).unwrap()), ["a", "sent c"]);
    }

    #[test]
    fn the_ending_has_the_fields_and_the_last_whole_messages() {
        let messages: Vec<_> = (0..9).map(|number| json!({"content": number.to_string()})).collect();
        let file = json!({"title": "T", "messages": messages});
        let text = Chat::from_value(&file).unwrap().to_json();
        let ending = Chat::parse_tail(&text, &text[text.len() - 40..]).unwrap();
        assert_eq!(json!(ending), json!({"title": "T", "messages": messages[7..]}));
        assert_eq!(Chat::parse_tail(&format!("{file:#}"), &text), None);
    }
}
