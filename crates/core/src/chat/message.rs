//! One of the host's messages, read in place.

use std::borrow::Cow;

use serde_json::Value;

const DISCARDED: &str = "discarded";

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
}

/// A view of a message in the shape of host v18 and later.
#[derive(Debug, Clone, Copy)]
pub struct Message<'a>(pub &'a Value);

/// A view of one tool call.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a>(pub &'a Value);

impl<'a> Message<'a> {
    /// The part that the message plays.
    pub fn kind(self) -> Kind {
        match (self.0["role"].as_str(), self.tag()) {
            (Some("system"), _) => Kind::System,
            (_, Some("image" | "document")) => Kind::Binary,
            (Some("tool"), _) => Kind::ToolOutput,
            (Some("user"), Some("compact_summary")) => Kind::Context,
            (Some("user"), _) if self.is_visible() => Kind::Prompt,
            (Some("user"), _) => Kind::Context,
            _ => Kind::Reply,
        }
    }

    /// The host's label for the message.
    pub fn tag(self) -> Option<&'a str> {
        self.0["_meta"]["tag"].as_str()
    }

    /// The host's number for the turn that it belongs to.
    pub fn cycle(self) -> Option<i64> {
        super::integer(&self.0["_meta"]["cycle"])
    }

    /// Whether the host shows it in the chat buffer.
    pub fn is_visible(self) -> bool {
        self.0["opts"]["visible"] != false
    }

    /// Whether it is a prompt or a reply with something in it.
    pub fn is_said(self) -> bool {
        let spoken = matches!(self.kind(), Kind::Prompt | Kind::Reply) || self.tag() == Some("compact_summary");
        spoken && (!self.text().trim().is_empty() || self.calls().next().is_some())
    }

    /// Whether it is a rules file, which is the same in every chat of a project.
    pub fn is_rules(self) -> bool {
        matches!(self.tag(), Some("rules" | "memory"))
    }

    /// Whether it only stands for text that the host removed to save tokens.
    pub fn is_placeholder(self) -> bool {
        self.0["_meta"]["context_management"].is_object()
    }

    /// Whether it is an archived reply that the user stopped or regenerated.
    pub fn is_discarded(self) -> bool {
        self.0["_meta"][DISCARDED] == true
    }

    /// The name of the attachment that it carries, without the host's `<file>` tags.
    pub fn attachment(self) -> Option<&'a str> {
        self.0["context"]["id"].as_str().map(context_name)
    }

    /// The content as text to be read, without colour codes; from content in parts, the parts that are text.
    pub fn text(self) -> Cow<'a, str> {
        text_of(&self.0["content"])
    }

    /// The text followed by each tool call on a line of its own.
    pub fn text_with_calls(self) -> Cow<'a, str> {
        self.calls()
            .fold(self.text(), |text, call| format!("{text}\n{} {}", call.name(), call.plain_arguments()).into())
    }

    /// The tool calls that it makes.
    pub fn calls(self) -> impl Iterator<Item = Call<'a>> {
        self.0["tools"]["calls"].as_array().into_iter().flatten().map(Call)
    }

    /// The id of the call that it answers.
    pub fn answers(self) -> Option<&'a str> {
        self.0["tools"]["call_id"].as_str()
    }

    /// What makes two messages the same. The host's own ids repeat, and its indexes go stale.
    pub fn identity(self) -> [&'a Value; 3] {
        [&self.0["role"], &self.0["content"], &self.0["tools"]]
    }
}

impl<'a> Call<'a> {
    /// The tool's name.
    pub fn name(self) -> &'a str {
        self.0["function"]["name"].as_str().unwrap_or("tool")
    }

    /// The arguments, as JSON text.
    pub fn arguments(self) -> Cow<'a, str> {
        match &self.0["function"]["arguments"] {
            Value::Null => "".into(),
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        }
    }

    /// The arguments without JSON's escapes, in which `\n` would stick to the word after it.
    pub fn plain_arguments(self) -> Cow<'a, str> {
        let arguments = self.arguments();
        crate::json::parse(&arguments).map_or(arguments, |parsed| plain(&parsed).into())
    }

    /// Its ids. OpenAI's responses format has a second, which results carry.
    pub fn ids(self) -> impl Iterator<Item = &'a str> {
        ["id", "call_id"].into_iter().filter_map(|field| self.0[field].as_str())
    }

    /// Whether `result` answers this call.
    pub fn is_answered_by(self, result: Message) -> bool {
        self.ids().any(|id| result.answers() == Some(id))
    }
}

/// The message with the mark that [`Message::is_discarded`] reads.
pub fn as_discarded(mut message: Value) -> Value {
    if let Some(fields) = message.as_object_mut() {
        super::object_at(fields, "_meta").insert(DISCARDED.into(), true.into());
    }
    message
}

/// What stands between the tags of a context id such as `<file>README.md</file>`.
pub fn context_name(id: &str) -> &str {
    let inner = id.strip_prefix('<').and_then(|rest| rest.split_once('>')?.1.rsplit_once("</"));
    inner.map_or(id, |(name, _)| name)
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", plain(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

fn text_of(content: &Value) -> Cow<'_, str> {
    match content {
        Value::String(text) => crate::text::uncoloured(text),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n").into(),
        Value::Object(part) => part.get("text").or(part.get("content")).map_or("".into(), text_of),
        _ => "".into(),
    }
}
