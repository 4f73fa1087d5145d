//! Builds a chat from the events that a reader finds in an agent's session, in their order.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::jsonl::Cursor;
use super::{Agent, prompts};
use crate::chat::fields::*;
use crate::chat::tools::{READ_TOOL, SEARCH_TOOL};
use crate::chat::{Call, Chat, Kind, Message, TitleSource, seconds};
use crate::code::project;
use crate::sources::{Conversion, Converted};

/// A session's metadata. It is stored with the copy, so that a later read can resume.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionInfo {
    /// The agent's id for the session; a sub-agent's file has that of the session which started it.
    pub session: Option<String>,
    pub is_subagent: bool,
    pub title: Option<String>,
    /// A title that the user gave in the agent. It wins over the agent's own `title`.
    pub given_title: Option<String>,
    /// The working directory at the session's start, and at present.
    pub first_folder: Option<String>,
    pub folder: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    /// When the first and the last message were written.
    pub started: Option<i64>,
    pub updated: Option<i64>,
    /// Input and output tokens: of the whole session, and of the last request with that request's id.
    pub usage: [i64; 2],
    pub last_usage: (String, [i64; 2]),
    pub cursor: Cursor,
    /// The [`Chat::fingerprint`] of the messages read, as text. It stops matching once a buffer has saved others.
    pub fingerprint: String,
}

impl SessionInfo {
    /// The metadata stored with a copy.
    pub fn of(chat: &Chat) -> Self {
        Self::deserialize(chat.get(SOURCE)).unwrap_or_default()
    }

    /// Whether `chat` holds just the messages that were read.
    pub fn describes(&self, chat: &Chat) -> bool {
        self.fingerprint == chat.fingerprint().to_string()
    }

    /// Stores the metadata in `chat`, with the chat's present fingerprint.
    pub fn attach(mut self, chat: &mut Chat) {
        self.fingerprint = chat.fingerprint().to_string();
        chat.set(SOURCE, json!(self));
    }
}

/// A message, with its result if it is a tool call. Every provider accepts a result right after its call.
struct MessageWithResult {
    message: Value,
    result: Option<Value>,
}

#[derive(Default)]
pub struct Builder {
    pub info: SessionInfo,
    /// Whether the events being added are a sub-agent's, of which only the edits are kept.
    pub in_subagent: bool,
    now: Option<i64>,
    items: Vec<MessageWithResult>,
    withdrawn: Vec<MessageWithResult>,
    /// Indexes into `items`: each call's by its id, and each prompt's by its anchor (the id of the record it follows).
    anchors: HashMap<String, usize>,
    turn: i64,
}

impl Builder {
    /// Resumes from the copy that an earlier read made.
    pub fn resumed(info: SessionInfo, copy: &Chat) -> Self {
        let mut builder = Self { info, ..Self::default() };
        for message in &copy.messages {
            builder.turn = message.cycle().unwrap_or(builder.turn);
            match builder.items.last_mut().filter(|_| message.kind() == Kind::ToolOutput) {
                Some(item) => item.result = Some(message.to_value()),
                None => builder.push(message.to_value()),
            }
        }
        builder
    }

    /// Sets the time of the events that follow, from ISO 8601 text or a number.
    pub fn at(&mut self, time: &Value) {
        let written = time.as_str().and_then(|text| chrono::DateTime::parse_from_rfc3339(text).ok());
        self.now = written.map(|time| time.timestamp()).or(seconds(time)).or(self.now);
    }

    /// Sets the working directory of the events that follow.
    pub fn in_folder(&mut self, folder: &Value) {
        set_text(&mut self.info.folder, folder);
        self.info.first_folder = self.info.first_folder.take().or_else(|| self.info.folder.clone());
    }

    /// Adds a prompt, unless the user typed none of it.
    pub fn prompt(&mut self, text: &str) {
        self.prompt_after(text, None);
    }

    /// Like [`Builder::prompt`]. A second prompt with the same `anchor` withdraws the first, and everything after it.
    pub fn prompt_after(&mut self, text: &str, anchor: Option<&str>) {
        let Some(text) = prompts::typed(text).filter(|_| !self.in_subagent) else { return };
        anchor.inspect(|anchor| self.withdraw(anchor));
        self.turn += 1;
        // The host sends an agent every prompt that is not marked as sent.
        self.add(json!({ "role": "user", "content": text, "_meta": { "sent": true, "follows": anchor } }), true);
    }

    /// Adds the summary with which the agent replaced earlier messages. The copy keeps those messages too.
    pub fn compacted(&mut self, summary: &str) {
        if self.is_worth_keeping(summary) {
            let meta = json!({ "sent": true, "tag": "compact_summary" });
            self.add(json!({ "role": "user", "content": summary, "_meta": meta }), false);
        }
    }

    /// Adds reasoning, which the next reply or call joins.
    pub fn reasoning(&mut self, text: &str) {
        if self.is_worth_keeping(text) {
            let earlier = self.take_reasoning();
            let content = earlier["content"].as_str().map_or(text.into(), |earlier| format!("{earlier}\n\n{text}"));
            self.add(json!({ "role": "llm", "reasoning": { "content": content } }), true);
        }
    }

    pub fn reply(&mut self, text: &str) {
        if self.is_worth_keeping(text) {
            let reasoning = self.take_reasoning();
            self.add(json!({ "role": "llm", "content": text.trim(), "reasoning": reasoning }), true);
        }
    }

    /// Adds a tool call, unless its id has been seen.
    pub fn call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let (Some(id), Some(name)) = (id.as_str(), name.as_str()) else { return };
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
        // Strip the MCP server's name, which agents put before our tools', so that their results count as recalled.
        let name = [SEARCH_TOOL, READ_TOOL].into_iter().find(|ours| name.ends_with(ours)).unwrap_or(name);
        let call = Call(json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } }));
        if self.anchors.contains_key(id) || (self.in_subagent && !call.may_edit()) {
            return;
        }
        let meta = json!({ "cwd": self.info.folder, "subagent": self.in_subagent.then_some(true) });
        let reasoning = self.take_reasoning();
        self.add(
            json!({ "role": "llm", "tools": { "calls": [call.0] }, "reasoning": reasoning, "_meta": meta }),
            false,
        );
    }

    /// Adds the result of the call `id`. Only a call that has not failed counts as an edit; one that the user refused
    /// has failed.
    pub fn result(&mut self, id: &Value, output: &str, has_failed: bool) {
        let Some(&at) = id.as_str().and_then(|id| self.anchors.get(id)) else { return };
        let call = &self.items[at].message;
        let Some(name) = call["tools"]["calls"][0]["function"]["name"].as_str() else { return };
        self.items[at].result = Some(json!({
            "role": "tool",
            "content": prompts::without_injections(output),
            "tools": { "call_id": id, "name": name, "is_error": has_failed },
            "opts": { "visible": true },
            "_meta": { "cycle": call["_meta"]["cycle"], "subagent": call["_meta"]["subagent"] },
            "history": { "at": self.now },
        }));
        self.info.updated = self.info.updated.max(self.now);
    }

    /// Counts a request's tokens. A later count for the same `request` replaces the earlier count.
    pub fn usage(&mut self, request: &str, input: &[&Value], output: &[&Value]) {
        let counts = [input, output].map(|all| all.iter().filter_map(|n| n.as_i64()).fold(0, i64::saturating_add));
        if self.in_subagent || counts == [0, 0] {
            return;
        }
        if let Some(item) = self.items.last_mut().filter(|item| item.message["role"] == "llm") {
            item.message["history"]["tokens"] = counts[0].saturating_add(counts[1]).into();
        }
        let (last, counted) = std::mem::replace(&mut self.info.last_usage, (request.into(), counts));
        for (side, total) in self.info.usage.iter_mut().enumerate() {
            *total = total.saturating_add(counts[side]).saturating_sub(if last == request { counted[side] } else { 0 });
        }
    }

    /// Withdraws the prompt that was added with this `anchor`, and everything after it.
    pub fn withdraw(&mut self, anchor: &str) {
        if let Some(&start) = self.anchors.get(anchor) {
            self.withdraw_from(start);
        }
    }

    pub fn withdraw_turns(&mut self, count: usize) {
        let is_prompt =
            |item: &MessageWithResult| item.message["role"] == "user" && item.message["opts"]["visible"] == true;
        let starts = (0..self.items.len()).rev().filter(|&at| is_prompt(&self.items[at]));
        starts.take(count).last().into_iter().for_each(|start| self.withdraw_from(start));
    }

    /// The chat and its withdrawn turns; none if the session is empty.
    pub fn finish(self, agent: &Agent, file_time: i64) -> Conversion {
        let messages = |items: Vec<MessageWithResult>| {
            items.into_iter().flat_map(|item| [Some(item.message), item.result]).flatten().flat_map(Message::from_value)
        };
        let (info, mut chat) = (self.info, Chat::default());
        chat.messages.extend(messages(self.items));
        let withdrawn: Vec<_> = messages(self.withdrawn).map(|message| message.as_discarded()).collect();
        if !chat.has_content() && withdrawn.is_empty() && !info.is_subagent {
            return Ok(None);
        }
        let session = info.session.clone().ok_or("it does not say which session it is")?;
        let id = agent.chat_id(&session);
        crate::id::check(&id).map_err(|error| error.to_string())?;
        match [&info.given_title, &info.title].into_iter().flatten().find_map(|title| prompts::title(title)) {
            Some(title) => chat.set_title(&title, TitleSource::Llm),
            None => chat.set_title(&prompts::opening(&chat), TitleSource::Local),
        }
        chat.set(ADAPTER, agent.adapter);
        chat.set(SETTINGS, json!({ "model": info.model.as_deref().unwrap_or("unknown") }));
        chat.set(CYCLE, self.turn + 1);
        chat.set(CWD, info.first_folder.as_deref());
        project::set_from_cwd(&mut chat);
        chat.set(UPDATED_AT, info.updated.unwrap_or(file_time));
        chat.set(CREATED_AT, info.started);
        chat.set(ACP_SESSION, &*session);
        chat.set(BRANCH, info.branch.as_deref());
        let [input, output] = info.last_usage.1;
        chat.set(TOKENS, Some(input.saturating_add(output)).filter(|&tokens| tokens > 0));
        info.attach(&mut chat);
        Ok(Some(Converted { id, chat, withdrawn }))
    }

    fn is_worth_keeping(&self, text: &str) -> bool {
        !self.in_subagent && !text.trim().is_empty()
    }

    /// If the last message is only reasoning, removes it and returns the reasoning.
    fn take_reasoning(&mut self) -> Value {
        let is_bare =
            |item: &mut MessageWithResult| item.message["content"].is_null() && item.message["tools"].is_null();
        self.items.pop_if(is_bare).map_or(Value::Null, |mut item| item.message["reasoning"].take())
    }

    fn add(&mut self, mut message: Value, is_visible: bool) {
        message["opts"] = json!({ "visible": is_visible });
        message["_meta"]["cycle"] = self.turn.max(1).into();
        message["history"] = json!({ "at": self.now });
        (self.info.started, self.info.updated) = (self.info.started.or(self.now), self.info.updated.max(self.now));
        self.push(message);
    }

    fn push(&mut self, message: Value) {
        self.anchors.extend(anchor_of(&message).map(|anchor| (anchor.into(), self.items.len())));
        self.items.push(MessageWithResult { message, result: None });
    }

    fn withdraw_from(&mut self, start: usize) {
        for item in self.items.drain(start..) {
            anchor_of(&item.message).map(|anchor| self.anchors.remove(anchor));
            self.withdrawn.push(item);
        }
    }
}

fn anchor_of(message: &Value) -> Option<&str> {
    message["tools"]["calls"][0]["id"].as_str().or(message["_meta"]["follows"].as_str())
}

/// Sets `field` if `value` is text that is not blank.
pub fn set_text(field: &mut Option<String>, value: &Value) {
    if let Some(text) = value.as_str().filter(|text| !text.trim().is_empty()) {
        *field = Some(text.into());
    }
}
