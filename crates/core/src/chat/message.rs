//! One of the host's messages, kept as JSON text: that takes a third of the memory of a parsed tree, and is written out
//! as it is. The text is shared, so cloning a chat is cheap.

use std::borrow::Cow;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::fingerprint::Hasher;
use super::raw::{RawFields, decoded};
use super::{Action, Annotation, Call, drop_nulls, integer, object_at, seconds, upgrade};
use crate::json::{Refusal, Shape, items};

const DISCARDED: &str = "discarded";
const PENDING: &str = "pending";
const SUBAGENT_ID: &str = "subagent_id";
const SENT_TO: &str = "sent_to";
const HAD_WITH: &str = "had_with";
/// The field that holds a message's [`Annotation`] in memory. A chat's file keeps annotations apart.
pub const ANNOTATION: &str = "history";
const ANNOTATION_START: &str = r#"{"history":"#;
const CONTENT_KEY: &str = r#""content":"#;

/// What part a message plays in a chat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A system prompt.
    System,
    /// What the user typed.
    Prompt,
    /// What the LLM answered, tool calls included.
    Reply,
    /// A file, buffer or other text attached on the user's behalf.
    Context,
    /// An image or document, as base64.
    Binary,
    /// What a tool returned.
    ToolOutput,
    /// What one of an agent's sub-agents was told and said.
    Subagent,
}

/// A message, in the format of host v18 and later.
#[derive(Debug, Clone)]
pub struct Message(Arc<Packed>);

/// A message's JSON, with the properties that are needed too often to parse it each time.
#[derive(Debug)]
struct Packed {
    /// One line. String content comes last, so that content and other fields can each be read without the other.
    json: Box<str>,
    /// A hash of `json`.
    hash: u64,
    /// The offset of the content's value, if that is a string.
    content_at: Option<NonZeroU32>,
    /// The offset of the value of `tools`.
    tools_at: Option<NonZeroU32>,
    /// The offset at which the annotation ends. The annotation comes first, so that it can be cut off.
    annotation_end: Option<NonZeroU32>,
    /// A prompt as it was typed, if the host has changed it.
    typed: Option<Box<str>>,
    said_at: Option<i64>,
    shape: Shape,
    kind: Kind,
    cycle: Option<i64>,
    is_visible: bool,
    is_summary: bool,
    is_rules: bool,
    is_placeholder: bool,
    is_discarded: bool,
    is_outdated: bool,
    calls: u32,
    recall_calls: u32,
    /// For a tool's result that names its tool: whether that tool recalls other chats.
    is_recalled: Option<bool>,
    identity: u64,
    content_bytes: u32,
    checksum: u32,
}

/// String content, and its JSON if that is at hand.
type Content<'a> = (&'a str, Option<&'a str>);

impl Message {
    /// Builds a message from its fields. A null reads as an absent field.
    pub fn new(mut fields: Map<String, Value>) -> Self {
        let content = fields.get("content").is_some_and(Value::is_string).then(|| fields.remove("content")).flatten();
        Self::pack(fields, content.as_ref().and_then(Value::as_str).map(|text| (text, None)))
    }

    /// Like [`Message::new`]; none if `value` is not an object.
    pub fn from_value(value: Value) -> Option<Self> {
        if let Value::Object(fields) = value { Some(Self::new(fields)) } else { None }
    }

    /// Like [`Message::from_value`], from JSON text.
    pub fn parse(json: &RawValue) -> Result<Option<Self>, Refusal> {
        let fields = json.get().starts_with('{').then(|| serde_json::from_str(json.get())).transpose()?;
        fields.map(|fields| Self::from_raw(fields, None)).transpose()
    }

    /// Builds a message with an `annotation` from the file's list. That is dropped if its checksum is another message's:
    /// programs that know nothing of annotations rewrite the messages too.
    pub(super) fn from_raw(mut raw: RawFields, annotation: Option<&RawValue>) -> Result<Self, Refusal> {
        let is_text = raw.get("content").is_some_and(|content| content.get().starts_with('"'));
        let json = is_text.then(|| raw.remove("content")).flatten().map(RawValue::get);
        let (text, mut fields) = (json.map(unquoted), decoded(raw)?);
        let mut annotation: Map<String, Value> =
            annotation.and_then(|annotation| serde_json::from_str(annotation.get()).ok()).unwrap_or_default();
        let has_calls = fields.get("tools").is_some_and(|tools| !items(&tools["calls"]).is_empty());
        let own = || i64::from(checksum(text.as_deref().unwrap_or_default(), has_calls));
        if annotation.remove("of").as_ref().and_then(integer).is_some_and(|stored| stored == own()) {
            fields.insert(ANNOTATION.into(), annotation.into());
        }
        Ok(Self::pack(fields, text.as_deref().map(|text| (text, json))))
    }

    fn pack(mut fields: Map<String, Value>, content: Option<Content>) -> Self {
        drop_nulls(&mut fields, &["opts", "_meta", "context", "tools"]);
        let is_annotated =
            fields.get(ANNOTATION).and_then(Value::as_object).is_some_and(|annotation| !annotation.is_empty());
        let annotation = is_annotated.then(|| fields.remove(ANNOTATION)).flatten();
        let text = content.map(|(text, _)| text);
        let mut json = Vec::with_capacity(400 + text.map_or(0, |text| text.len() + text.len() / 8));
        let end = |json: &Vec<u8>| NonZeroU32::new(json.len() as u32);
        let (mut annotation_end, mut tools_at, mut content_at) = (None, None, None);
        json.push(b'{');
        if let Some(annotation) = &annotation {
            push_name(&mut json, ANNOTATION);
            push_json(&mut json, annotation);
            annotation_end = end(&json);
        }
        for (name, value) in &fields {
            push_name(&mut json, name);
            tools_at = if name == "tools" { end(&json) } else { tools_at };
            push_json(&mut json, value);
        }
        if let Some((text, quoted)) = content {
            push_name(&mut json, "content");
            content_at = end(&json);
            match quoted {
                Some(quoted) => json.extend_from_slice(quoted.as_bytes()),
                None => push_json(&mut json, text),
            }
        }
        json.push(b'}');
        // Copied, since shrinking would leave a gap after each message.
        let json = Box::<str>::from(str::from_utf8(&json).expect("it is made of strings"));
        let (rest, mut hasher) = (Value::Object(fields), Hasher::default());
        hasher.value(&rest["role"]).value(&rest["content"]).value(&rest["tools"]).optional_text(text);
        let (meta, is_visible) = (&rest["_meta"], rest["opts"]["visible"] != false);
        let kind = match (rest["role"].as_str(), meta["tag"].as_str()) {
            (Some("system"), _) => Kind::System,
            (_, Some("image" | "document")) => Kind::Binary,
            (Some("tool"), _) => Kind::ToolOutput,
            (Some("user"), Some("compact_summary")) => Kind::Context,
            (Some("user"), _) if is_visible => Kind::Prompt,
            (Some("user"), _) => Kind::Context,
            _ if meta[SUBAGENT_ID].is_string() => Kind::Subagent,
            _ => Kind::Reply,
        };
        let recalls = |name: &Value| name.as_str().map(|name| Action::of(name).is_some_and(Action::recalls));
        let calls = items(&rest["tools"]["calls"]);
        Self(Arc::new(Packed {
            hash: xxh3_64(json.as_bytes()),
            json,
            content_at,
            tools_at,
            annotation_end,
            said_at: annotation.as_ref().and_then(|annotation| seconds(&annotation["at"])),
            typed: annotation
                .as_ref()
                .filter(|_| kind == Kind::Prompt)
                .and_then(|annotation| annotation["typed"].as_str())
                .map(Into::into),
            shape: Shape::of(&rest)
                + annotation.as_ref().map(Shape::of).unwrap_or_default()
                + Shape { values: content.is_some().into(), ..Shape::default() },
            kind,
            cycle: integer(&meta["cycle"]),
            is_visible,
            is_summary: meta["tag"] == "compact_summary",
            is_rules: meta["tag"] == "rules" || meta["tag"] == "memory",
            is_placeholder: meta["context_management"].is_object(),
            is_discarded: meta[DISCARDED] == true,
            is_outdated: upgrade::is_outdated(&rest),
            calls: calls.len() as u32,
            recall_calls: calls.iter().filter(|call| recalls(&call["function"]["name"]) == Some(true)).count() as u32,
            is_recalled: recalls(&rest["tools"]["name"]).or(recalls(&rest["tool_name"])),
            identity: hasher.finish(),
            content_bytes: text.map_or(0, str::len) as u32,
            checksum: checksum(text.unwrap_or_default(), !calls.is_empty()),
        }))
    }

    /// The message as one line of JSON, with its annotation.
    pub fn json(&self) -> &str {
        &self.0.json
    }

    /// A hash of [`Message::json`]. It may differ between releases, and so is only for caches.
    pub(crate) fn hash(&self) -> u64 {
        self.0.hash
    }

    /// [`Message::json`] less the annotation and the opening brace.
    pub(super) fn host_fields(&self) -> &str {
        self.json()[self.0.annotation_end.map_or(1, offset)..].trim_start_matches(',')
    }

    fn annotation_json(&self) -> Option<&str> {
        Some(&self.json()[ANNOTATION_START.len()..offset(self.0.annotation_end?)])
    }

    /// What we keep about the message beyond the host's fields. An unreadable annotation counts as empty.
    pub(crate) fn annotation(&self) -> Annotation {
        self.annotation_json().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// When the message was sent, in Unix seconds, if known.
    pub(crate) fn said_at(&self) -> Option<i64> {
        self.0.said_at
    }

    /// Writes the annotation as [`Message::from_raw`] reads it.
    pub(super) fn write_annotation(&self, out: &mut dyn Write) -> io::Result<()> {
        match self.annotation_json() {
            Some(json) => write!(out, r#"{{"of":{},{}"#, self.0.checksum, &json[1..]),
            None => out.write_all(b"{}"),
        }
    }

    pub(super) fn has_annotation(&self) -> bool {
        self.0.annotation_end.is_some()
    }

    pub(crate) fn shape(&self) -> Shape {
        self.0.shape
    }

    /// The message parsed, with its annotation.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// The fields without string content, which is cheaper than parsing the whole message.
    pub fn details(&self) -> Value {
        let Some(at) = self.0.content_at else { return self.to_value() };
        let open = self.json()[..offset(at) - CONTENT_KEY.len()].trim_end_matches(',');
        serde_json::from_str(&format!("{open}}}")).unwrap_or_default()
    }

    /// A clone with `edit` applied to its fields.
    pub(crate) fn edited(&self, edit: impl FnOnce(&mut Map<String, Value>)) -> Self {
        let mut fields = serde_json::from_str(self.json()).unwrap_or_default();
        edit(&mut fields);
        Self::new(fields)
    }

    pub(crate) fn string_content(&self) -> Option<Cow<'_, str>> {
        Some(unquoted(&self.json()[offset(self.0.content_at?)..self.json().len() - 1]))
    }

    /// A hash of role, content and tool calls, by which messages are compared. The host's own ids repeat.
    pub(crate) fn identity(&self) -> u64 {
        self.0.identity
    }

    /// The length of the content; 0 unless it is a string.
    pub(crate) fn content_bytes(&self) -> usize {
        self.0.content_bytes as usize
    }

    pub(crate) fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The host's number for the message's turn.
    pub(crate) fn cycle(&self) -> Option<i64> {
        self.0.cycle
    }

    /// Whether the host shows the message in the chat buffer.
    pub(crate) fn is_visible(&self) -> bool {
        self.0.is_visible
    }

    /// Whether this is a prompt, a reply or a compaction summary, and has text or tool calls.
    pub(crate) fn is_said(&self) -> bool {
        let spoken = matches!(self.kind(), Kind::Prompt | Kind::Reply) || self.0.is_summary;
        let start = self.0.content_at.and_then(|at| self.json().as_bytes().get(offset(at) + 1));
        spoken && (self.has_calls() || start.is_some_and(u8::is_ascii_alphanumeric) || !self.text().trim().is_empty())
    }

    /// Whether this is a file, an image or other context that goes with a prompt.
    pub(crate) fn is_attachment(&self) -> bool {
        matches!(self.kind(), Kind::Context | Kind::Binary) && !self.0.is_summary
    }

    /// Whether this is a rules file, which every chat of a project repeats.
    pub(crate) fn is_rules(&self) -> bool {
        self.0.is_rules
    }

    /// Whether this only stands in for text that the host removed to save tokens.
    pub(crate) fn is_placeholder(&self) -> bool {
        self.0.is_placeholder
    }

    /// Whether this is an archived reply that the user stopped or regenerated.
    pub(crate) fn is_discarded(&self) -> bool {
        self.0.is_discarded
    }

    /// A clone for which [`Message::is_discarded`] is true.
    pub(crate) fn as_discarded(&self) -> Self {
        self.with_meta(DISCARDED, true)
    }

    /// Whether this is in the archive only because a buffer showed the chat when the agent's session gained it.
    pub(crate) fn is_pending(&self) -> bool {
        self.details_with(PENDING).is_some_and(|details| details["_meta"][PENDING] == true)
    }

    /// A clone for which [`Message::is_pending`] is true.
    pub(crate) fn as_pending(&self) -> Self {
        self.with_meta(PENDING, true)
    }

    /// The adapter that the message was had with, if its chat has since moved to another.
    pub(crate) fn had_with(&self) -> Option<String> {
        self.details_with(HAD_WITH)?["_meta"][HAD_WITH].as_str().map(Into::into)
    }

    /// A clone for which [`Message::had_with`] gives `adapter`, unless it gives one already.
    pub(crate) fn as_had_with(&self, adapter: &str) -> Self {
        if self.had_with().is_some() { self.clone() } else { self.with_meta(HAD_WITH, adapter) }
    }

    /// A clone with one of the host's bookkeeping fields, under `_meta`, set.
    pub(crate) fn with_meta(&self, key: &str, value: impl Into<Value>) -> Self {
        self.edited(|fields| drop(object_at(fields, "_meta").insert(key.into(), value.into())))
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.0.is_outdated
    }

    /// The text to show to a person: a prompt as it was typed, and otherwise the text that was sent.
    pub fn text(&self) -> Cow<'_, str> {
        self.0.typed.as_deref().map_or_else(|| self.sent_text(), crate::text::uncoloured)
    }

    /// The content as text, without colour codes. Of content in parts, only the text parts count.
    pub(crate) fn sent_text(&self) -> Cow<'_, str> {
        match self.string_content() {
            Some(Cow::Borrowed(text)) => crate::text::uncoloured(text),
            Some(text) if !text.contains('\u{1b}') => text,
            Some(text) => crate::text::uncoloured(&text).into_owned().into(),
            None => text_of(&self.details()["content"]).into_owned().into(),
        }
    }

    /// The LLM's reasoning, if the provider gave it as readable text.
    pub(crate) fn reasoning(&self) -> Option<String> {
        let details = self.details_with(r#""reasoning":"#)?;
        Some(text_of(&details["reasoning"]).trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Whether this is reasoning that has led to no reply and no call.
    pub(crate) fn is_only_reasoning(&self) -> bool {
        self.kind() == Kind::Reply && !self.is_said() && self.reasoning().is_some()
    }

    /// Whose words a [`Kind::Subagent`] has.
    pub(crate) fn subagent_id(&self) -> Option<String> {
        self.details_with(SUBAGENT_ID)?["_meta"][SUBAGENT_ID].as_str().map(Into::into)
    }

    /// Whether this is a sub-agent's words, its edit or the result of that, in a copy of an agent's session.
    pub(crate) fn is_subagents(&self) -> bool {
        self.details_with("subagent").is_some_and(|details| details["_meta"]["subagent"] == true)
    }

    /// The id of the agent's session that got this prompt. Only recorded if the chat's session may have changed since.
    pub(crate) fn sent_to(&self) -> Option<String> {
        self.details_with(SENT_TO)?["_meta"][SENT_TO]["id"].as_str().map(Into::into)
    }

    /// A clone for which [`Message::sent_to`] is none.
    pub(crate) fn without_sent_to(&self) -> Self {
        match self.details_with(SENT_TO).filter(|details| !details["_meta"][SENT_TO].is_null()) {
            Some(_) => self.edited(|fields| drop(object_at(fields, "_meta").remove(SENT_TO))),
            None => self.clone(),
        }
    }

    /// [`Message::details`], if their JSON contains `key`. Searching is far quicker than parsing.
    fn details_with(&self, key: &str) -> Option<Value> {
        let head = &self.json()[..self.0.content_at.map_or(self.json().len(), offset)];
        head.contains(key).then(|| self.details())
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.0.calls > 0
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = Call> + use<> {
        let calls = self.has_calls().then(|| self.tools()["calls"].take());
        let calls = if let Some(Value::Array(calls)) = calls { calls } else { Vec::new() };
        calls.into_iter().map(Call)
    }

    /// How many of the message's calls recall other chats, and how many do something else.
    pub(super) fn count_recalls(&self) -> (u32, u32) {
        (self.0.recall_calls, self.0.calls - self.0.recall_calls)
    }

    /// Whether this is the result of a tool that recalls other chats; none if the result does not name its tool.
    pub(super) fn is_recalled(&self) -> Option<bool> {
        self.0.is_recalled
    }

    /// The id of the call that this result answers.
    pub(super) fn call_id(&self) -> Option<String> {
        self.tools()["call_id"].as_str().map(Into::into)
    }

    fn tools(&self) -> Value {
        let parse = |at| Value::deserialize(&mut serde_json::Deserializer::from_str(&self.json()[offset(at)..])).ok();
        self.0.tools_at.and_then(parse).unwrap_or_default()
    }
}

fn offset(at: NonZeroU32) -> usize {
    at.get() as usize
}

fn push_name(json: &mut Vec<u8>, name: &str) {
    json.extend((json.len() > 1).then_some(b','));
    push_json(json, name);
    json.push(b':');
}

fn push_json(json: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(json, value).expect("memory takes every write");
}

/// The text of a JSON string.
fn unquoted(json: &str) -> Cow<'_, str> {
    match json.contains('\\') {
        true => serde_json::from_str::<String>(json).unwrap_or_default().into(),
        false => json[1..json.len() - 1].into(),
    }
}

/// Ties an annotation to its message.
fn checksum(content: &str, has_calls: bool) -> u32 {
    xxh3_64_with_seed(content.as_bytes(), has_calls.into()) as u32
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.hash == other.0.hash && self.json() == other.json())
    }
}

/// Serializes the host's fields only, without the annotation.
impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields: Value = serde_json::from_str(&format!("{{{}", self.host_fields())).unwrap_or_default();
        fields.serialize(serializer)
    }
}

/// What stands between the tags of a context id such as `<file>README.md</file>`.
pub fn context_name(id: &str) -> &str {
    let inner = id.strip_prefix('<').and_then(|rest| rest.split_once('>')?.1.rsplit_once("</"));
    inner.map_or(id, |(name, _)| name)
}

/// The text in a message's content, whatever its shape.
pub fn text_of(content: &Value) -> Cow<'_, str> {
    match content {
        Value::String(text) => crate::text::uncoloured(text),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n").into(),
        Value::Object(part) => part.get("text").or(part.get("content")).map_or("".into(), text_of),
        _ => "".into(),
    }
}
