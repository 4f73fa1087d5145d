//! Applies a detector to texts, JSON, messages and chats, keeping their structure.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{CUSTOM, Detector, Removed, names, repeats};
use crate::chat::fields::TITLE;
use crate::chat::{Chat, Conversation, Kind, LOCAL_TITLE_CHARS, Message, TitleSource};
use crate::{json, text};

/// Fields that are never masked, except in a tool's arguments: a chat's structure, and what only a provider reads.
#[rustfmt::skip]
const STRUCTURE: [&str; 17] = [
    "role", "type", "tag", "name", "tool_name", "call_id", "save_id", "parent", "adapter", "title_source", "mimetype",
    "signature", "thought_signature", "encrypted_content", "schemas", "redacted", "from",
];

/// Masks any number of values with one detector, and collects what it finds.
pub struct Pass<'a> {
    detector: &'a dyn Detector,
    /// Each distinct secret masked so far, with its kind.
    pub(crate) found: BTreeMap<String, &'a str>,
    /// Those of them that are also common words of the chat.
    common: BTreeSet<String>,
}

impl<'a> Pass<'a> {
    /// A pass that has found nothing yet.
    pub fn new(detector: &'a dyn Detector) -> Self {
        Self { detector, found: BTreeMap::new(), common: BTreeSet::new() }
    }

    /// The secrets that are to be masked wherever they stand, each with its kind.
    pub(super) fn repeatable(&self) -> impl Iterator<Item = (&str, &str)> {
        self.found.iter().filter(|(secret, _)| !self.common.contains(*secret)).map(|(secret, kind)| (&**secret, *kind))
    }

    /// The secrets found so far, as hashes.
    pub(crate) fn removed(&self) -> Removed {
        let mut removed = Removed::default();
        self.found.iter().for_each(|(secret, kind)| removed.insert(secret, kind, !self.common.contains(secret)));
        removed
    }

    /// The different secrets found so far. Several spellings of one count once.
    pub(crate) fn secrets(&self) -> BTreeSet<Vec<u8>> {
        self.found.keys().map(|secret| repeats::unescaped(secret).0).collect()
    }

    pub(crate) fn text<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        self.field("", text).map_or(text.into(), Cow::Owned)
    }

    /// Masks `text` in place.
    pub(crate) fn in_place(&mut self, text: &mut String) {
        if let Some(masked) = self.field("", text) {
            *text = masked;
        }
    }

    /// Whether a file's content holds a secret.
    pub(crate) fn finds_any(&mut self, content: &[u8]) -> bool {
        self.field("", &String::from_utf8_lossy(content)).is_some()
    }

    pub(crate) fn title(&mut self, chat: &Chat) -> String {
        let mut opening = chat.clone();
        let first = chat.prompts().next().or_else(|| chat.messages.iter().find(|message| message.is_said()));
        let source = TruncatedTitle::of(chat).map(|cut| &chat.messages[cut.position]);
        opening.messages = Vec::from_iter(source.or(first).cloned());
        // Only what is in the title counts as found.
        let (title, masked) = (chat.title(), Pass::new(self.detector).chat(&opening).title());
        if title.contains('…') { masked } else { self.text(&title).into() }
    }

    /// Masks `text`, the value of the JSON field `name`; none if it has no secret.
    fn field(&mut self, name: &str, text: &str) -> Option<String> {
        // `grep --color` puts codes in the middle of what it finds.
        let text = text::uncoloured(text);
        let (mut masked, mut at) = (None::<String>, 0);
        let secrets = self.detector.secrets(name, &text);
        for secret in &secrets {
            masked.get_or_insert_default().extend([&text[at..secret.span.start], &secret.label()]);
            at = secret.span.end;
            let value = &text[secret.span.clone()];
            self.found.insert(value.into(), secret.kind);
            if secret.kind != CUSTOM && repeats::is_common(&text, &secret.span, &secrets) {
                self.common.insert(value.into());
            }
        }
        masked.map(|masked| masked + &text[at..])
    }

    /// Masks a part of a chat, or of a side file, in place. Says whether it held a secret.
    pub(crate) fn value(&mut self, value: &mut Value) -> bool {
        self.walk("", value, false)
    }

    fn walk(&mut self, name: &str, value: &mut Value, is_argument: bool) -> bool {
        match value {
            // Arguments are JSON within a string, and the host's list of edits can be JSON within that.
            Value::String(text)
                if matches!(name, "arguments" | "edits") && text.trim_start().starts_with(['{', '[']) =>
            {
                let Ok(mut inner) = json::parse::<Value>(text) else { return self.walk("", value, true) };
                self.walk("", &mut inner, true).then(|| *text = inner.to_string()).is_some()
            }
            Value::String(text) => self.field(name, text).map(|masked| *text = masked).is_some(),
            Value::Number(number) if is_argument => {
                self.field(name, &number.to_string()).map(|masked| *value = masked.into()).is_some()
            }
            Value::Array(items) => {
                // The words of a command. This only finds their secrets, which are then masked as repeats.
                let words: Option<Vec<_>> = items.iter().map(|item| item.as_str().filter(|_| is_argument)).collect();
                words.filter(|words| words.len() > 1).and_then(|words| self.field("", &words.join(" ")));
                let as_lines = self.lines(items);
                items.iter_mut().fold(as_lines, |any, item| self.walk(name, item, is_argument) | any)
            }
            Value::Object(fields) => self.fields(fields, is_argument || name == "arguments"),
            _ => false,
        }
    }

    /// Masks an array of lines as one text: a watched buffer is stored so, and a private key spans lines.
    fn lines(&mut self, items: &mut Vec<Value>) -> bool {
        let lines: Option<Vec<_>> = items.iter().map(|item| item.as_str().filter(|it| !it.contains('\n'))).collect();
        let masked = lines.filter(|lines| lines.len() > 1).and_then(|lines| self.field("", &lines.join("\n")));
        masked.map(|text| *items = text.split('\n').map(Value::from).collect()).is_some()
    }

    fn fields(&mut self, fields: &mut Map<String, Value>, is_argument: bool) -> bool {
        let is_call = fields.contains_key("function") || fields.contains_key("call_id");
        let is_exempt = |name: &str| !is_argument && (STRUCTURE.contains(&name) || (is_call && name == "id"));
        let (mut has_changed, mut breaks_signature) = (false, false);
        let pair_name = pair_name(fields).filter(|_| is_argument);
        for (name, value) in fields.iter_mut().filter(|(name, _)| !is_exempt(name)) {
            let name = pair_name.as_ref().filter(|_| has_ending(name, "value")).unwrap_or(name);
            let is_masked = self.walk(name, value, is_argument);
            breaks_signature |= is_masked && name == "reasoning" && value["_data"]["signature"].is_string();
            has_changed |= is_masked;
        }
        let keys = fields.keys().filter(|_| is_argument);
        for (key, masked) in Vec::from_iter(keys.filter_map(|key| Some((key.clone(), self.field("", key)?)))) {
            let value = fields.remove(&key).unwrap_or_default();
            fields.insert(masked, value);
            has_changed = true;
        }
        // Anthropic refuses a request whose reasoning is not the text that it signed.
        if breaks_signature {
            fields.remove("reasoning");
        }
        has_changed
    }

    /// The message without its secrets.
    pub fn message(&mut self, message: &Message) -> Message {
        let Value::Object(mut fields) = message.details() else { return message.clone() };
        let has_changed = self.fields(&mut fields, false);
        let content = message.string_content();
        let masked = content.as_ref().filter(|_| message.kind() != Kind::Binary).and_then(|text| self.field("", text));
        if !has_changed && masked.is_none() {
            return message.clone();
        }
        fields.extend(masked.or(content.map(Cow::into_owned)).map(|content| ("content".into(), content.into())));
        Message::new(fields)
    }

    pub(crate) fn chat(&mut self, chat: &Chat) -> Chat {
        let messages = chat.messages.iter().map(|message| self.message(message)).collect();
        self.chat_with(chat, messages)
    }

    /// Like [`Pass::chat`], given the chat's messages already masked.
    pub(super) fn chat_with(&mut self, chat: &Chat, messages: Vec<Message>) -> Chat {
        let mut masked = chat.clone();
        masked.messages = messages;
        if let Some(title) = TruncatedTitle::of(chat).and_then(|cut| cut.title_from(&masked.messages[cut.position])) {
            masked.set(TITLE, &*title);
        }
        masked.edit_fields(|fields| _ = self.fields(fields, false));
        masked
    }

    pub(crate) fn conversation(&mut self, conversation: &Conversation) -> Conversation {
        let archived = conversation.archived.iter().map(|message| self.message(message)).collect();
        Conversation { chat: self.chat(&conversation.chat), archived }
    }
}

/// The name in an object such as `{"name": "DB_PASSWORD", "value": "…"}`.
fn pair_name(fields: &Map<String, Value>) -> Option<String> {
    let is_name = |key: &str| ["name", "key", "label", "selector"].iter().any(|ending| has_ending(key, ending));
    let mut names = fields.iter().filter(|(key, _)| is_name(key)).filter_map(|(_, name)| name.as_str());
    names.find(|name| names::meaning(name.as_bytes()).is_some()).map(Into::into)
}

fn has_ending(key: &str, ending: &str) -> bool {
    super::last(key.as_bytes(), ending.len()).eq_ignore_ascii_case(ending.as_bytes())
}

/// A title cut from a message. It may end in the middle of a secret, which no detector then recognises.
struct TruncatedTitle<'a> {
    /// The title before and after its ellipsis.
    start: &'a str,
    ending: &'a str,
    /// The message, and where in its [`opening`] the title starts.
    position: usize,
    at: usize,
}

impl<'a> TruncatedTitle<'a> {
    fn of(chat: &'a Chat) -> Option<Self> {
        let title = chat.get(TITLE).filter(|_| chat.title_source() == TitleSource::Local)?;
        let (start, ending) = title.rsplit_once('…')?;
        let mut said = chat.messages.iter().enumerate().filter(|(_, message)| message.is_said());
        said.find_map(|(position, message)| Some(Self { start, ending, position, at: opening(message).find(start)? }))
    }

    /// The title cut again from the masked message; none if masking left its text alone.
    fn title_from(&self, masked: &Message) -> Option<String> {
        let opening = opening(masked);
        let from = &opening[text::boundary(&opening, self.at)..];
        (!opening.contains(self.start)).then(|| text::headline(from, LOCAL_TITLE_CHARS) + self.ending)
    }
}

/// The start of a message, from which a title may be cut.
fn opening(message: &Message) -> String {
    text::one_line(&text::cut(message.text().trim_start(), 4000, ""))
}
