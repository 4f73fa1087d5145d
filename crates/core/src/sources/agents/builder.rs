//! Builds a session from the events that a reader finds in an agent's file, in their order.

use std::collections::{HashMap, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::Agent;
use super::branches::{Branches, Place};
use super::info::{READER, SessionInfo, set_text};
use super::outcomes::Outcomes;
use super::session::{MAX_WEIGHT, Session};
use crate::chat::align::{self, SUBAGENT_MARK};
use crate::chat::tools::{READ_TOOL, SEARCH_TOOL};
use crate::chat::{Call, Chat, Kind, Message, seconds};
use crate::code::edits::Record;
use crate::text;

/// Of more unknown kinds than this in one session, the rest are counted together.
const UNKNOWN_KINDS: usize = 20;

pub struct Builder<'a> {
    pub info: SessionInfo,
    /// The id of the sub-agent whose events are being added. Only its words and its edits are kept.
    pub subagent: Option<String>,
    pub branches: Branches,
    pub outcomes: Outcomes,
    /// Whether the builder began with the messages of an earlier read.
    pub is_resumed: bool,
    /// Set when a resumed read meets a record that only a read from the start can place.
    pub must_restart: bool,
    /// Whether the agent erases from this file the turns that the user takes back. If not, it loses a turn by accident.
    pub erases_turns: bool,
    pub(super) accounts: Record,
    pub(super) now: Option<i64>,
    agent: &'static Agent,
    file_time: i64,
    times: FxHashSet<i64>,
    /// Reasoning that waits for the reply or call which it leads to.
    reasoning: Option<(String, Option<i64>)>,
    calls: Calls,
    /// Each sub-agent's words so far, and the message that is to hold them.
    words: HashMap<String, (Place, String)>,
    /// Takes the oldest messages whenever there are too many to hold.
    overflow: &'a mut dyn FnMut(Session),
    has_overflowed: bool,
}

/// The tool calls, by the ids that the agent gave them. An id can be missing, or be used again.
#[derive(Default)]
struct Calls {
    /// By the hash of an id: how often it has been used, and where last.
    used: FxHashMap<u64, (u32, Place)>,
    /// The calls that have no result yet, oldest first.
    open: HashMap<String, VecDeque<Place>>,
    /// The latest place at which a result or a prompt came. Calls after it were made together.
    answered_until: Place,
    /// The sub-agents' open calls that are kept only if they turn out to have changed a file.
    unkept: HashMap<String, Call>,
}

impl<'a> Builder<'a> {
    pub fn new(agent: &'static Agent, file: String, file_time: i64, overflow: &'a mut dyn FnMut(Session)) -> Self {
        Self {
            info: SessionInfo { reader: READER, file, ..SessionInfo::default() },
            subagent: None,
            branches: Branches::default(),
            outcomes: Outcomes::default(),
            is_resumed: false,
            must_restart: false,
            erases_turns: false,
            accounts: Record::default(),
            now: None,
            agent,
            file_time,
            times: FxHashSet::default(),
            reasoning: None,
            calls: Calls::default(),
            words: HashMap::new(),
            overflow,
            has_overflowed: false,
        }
    }

    /// Begins with the copy that an earlier read made.
    pub fn resume(&mut self, info: SessionInfo, copy: &Chat) {
        (self.now, self.info, self.is_resumed) = (info.updated, info, true);
        for unit in align::units(&copy.messages) {
            let (place, details) =
                (self.branches.push(unit[0].clone()), unit[0].has_calls().then(|| unit[0].details()));
            let details = details.unwrap_or_default();
            self.branches.edit(place, |item| item.result = unit.get(1).cloned());
            let (meta, id) = (&details["_meta"], &details["tools"]["calls"][0]["id"]);
            if let Some(id) = meta["call"].as_str().or(id.as_str()) {
                self.calls.add(id, place, unit.len() == 1);
            }
            if unit.len() > 1 || unit[0].kind() == Kind::Prompt {
                self.calls.answered_until = place;
            }
        }
        // What follows belongs with this reasoning, which only a read from the start can join it to.
        self.must_restart = copy.messages.last().is_some_and(Message::is_only_reasoning);
    }

    /// Sets the time of the events that follow, from ISO 8601 text or a number.
    pub fn at(&mut self, time: &Value) {
        let written = time.as_str().and_then(|text| chrono::DateTime::parse_from_rfc3339(text).ok());
        self.now = written.map(|time| time.timestamp()).or(seconds(time)).or(self.now);
        self.times.extend(self.now);
    }

    /// Sets the working directory of the events that follow.
    pub fn in_folder(&mut self, folder: &Value) {
        if folder.is_string() && self.info.folder.as_deref() != folder.as_str() {
            set_text(&mut self.info.folder, folder);
            self.info.all_folders.extend(self.info.folder.clone());
        }
        self.info.first_folder = self.info.first_folder.take().or_else(|| self.info.folder.clone());
    }

    /// Makes the whole file that of the sub-agent `id`, which the session `parent` has started.
    pub fn in_subagent_file(&mut self, id: &str, parent: Option<&str>) {
        (self.info.subagent, self.subagent) = (Some(id.into()), Some(id.into()));
        self.info.session = parent.map(Into::into);
    }

    /// Counts a record of this `kind` as unknown, unless the kind is among the `skipped`, which spaces separate.
    pub fn skip(&mut self, kind: &str, skipped: &str) {
        if !skipped.split_whitespace().any(|known| known == kind) {
            let kinds = self.info.unknown.entry(self.info.version.clone().unwrap_or_default()).or_default();
            let kind = text::headline(if kind.is_empty() { "no type" } else { kind }, 40);
            let has_room = kinds.len() < UNKNOWN_KINDS || kinds.contains_key(&kind);
            *kinds.entry(if has_room { kind } else { "others".into() }).or_default() += 1;
        }
    }

    /// Adds what the user typed. `follows` is the id of the record before it, if the agent's records form a tree.
    pub fn prompt(&mut self, text: &str, follows: Option<&str>) {
        if self.is_own_words(text) {
            self.end_reasoning();
            // The host sends an agent every prompt that is not marked as sent.
            let meta = json!({ "sent": true, "follows": follows });
            self.calls.answered_until =
                self.add(json!({ "role": "user", "content": text.trim(), "_meta": meta }), true);
            self.info.continued_in = None;
        }
    }

    /// Adds a command that the user ran from the agent's prompt.
    pub fn shell(&mut self, command: &str, output: &str) {
        self.prompt(&format!("!{command}"), None);
        self.shell_output(output);
    }

    pub fn shell_output(&mut self, output: &str) {
        if self.is_own_words(output) {
            let (context, meta) = (json!({ "id": "<output>output</output>" }), json!({ "sent": true }));
            self.add(json!({ "role": "user", "content": output, "context": context, "_meta": meta }), false);
        }
    }

    /// Adds the summary with which the agent replaced earlier messages. The copy keeps those messages too.
    pub fn compacted(&mut self, summary: &str) {
        if self.subagent.is_none() && !summary.trim().is_empty() {
            self.end_reasoning();
            let meta = json!({ "sent": true, "tag": "compact_summary" });
            self.add(json!({ "role": "user", "content": summary, "_meta": meta }), false);
        }
    }

    /// Adds reasoning, which the next reply or call joins.
    pub fn reasoning(&mut self, text: &str) {
        if self.subagent.is_none() && !text.trim().is_empty() {
            let joined = self.reasoning.take().map_or(text.into(), |(earlier, _)| format!("{earlier}\n\n{text}"));
            self.reasoning = Some((joined, self.now));
        }
    }

    /// Gives reasoning that has led to nothing a message of its own.
    pub fn end_reasoning(&mut self) {
        if let Some((content, time)) = self.reasoning.take() {
            let now = std::mem::replace(&mut self.now, time);
            self.add(json!({ "role": "llm", "reasoning": { "content": content } }), true);
            self.now = now;
        }
    }

    pub fn reply(&mut self, text: &str) {
        if self.is_own_words(text) {
            let reasoning = self.take_reasoning();
            self.add(json!({ "role": "llm", "content": text.trim(), "reasoning": reasoning }), true);
        }
    }

    pub fn call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let (id, name) = (self.call_id(id), name.as_str().unwrap_or("tool"));
        let arguments = match arguments {
            Value::String(text) => text.clone(),
            Value::Null => "{}".into(),
            other => other.to_string(),
        };
        // Strip the MCP server's name, which agents put before our tools', so that their results count as recalled.
        let name = [SEARCH_TOOL, READ_TOOL].into_iter().find(|ours| name.ends_with(ours)).unwrap_or(name);
        let call = Call(json!({ "type": "function", "function": { "name": name, "arguments": arguments } }));
        if self.subagent.is_some() && !call.may_edit() {
            self.calls.unkept.insert(id, call);
        } else {
            self.add_call(&id, call);
        }
    }

    /// The latest call with the agent's `id`, under the id that the copy gives it.
    pub fn latest_call(&mut self, id: &Value) -> Option<Call> {
        let id = self.call_id(id);
        if let Some(call) = self.calls.unkept.remove(&id) {
            self.add_call(&id, call);
        }
        let waiting = self.calls.open.get(&id).and_then(VecDeque::front);
        let place = waiting.or(self.calls.used.get(&xxh3_64(id.as_bytes())).map(|(_, place)| place))?;
        self.branches.get(*place)?.message.calls().next()
    }

    /// Adds the result of the call `id`. Only a call that has not failed counts as an edit; one that the user refused
    /// has failed.
    pub fn result(&mut self, id: &Value, output: &str, has_failed: bool) {
        let id = self.call_id(id);
        if let Some(call) = self.calls.unkept.remove(&id) {
            return self.outcomes.find(&call, output);
        }
        let Some(place) = self.calls.close(&id) else { return };
        let Some(request) = self.branches.get(place).map(|item| &item.message) else { return };
        let Some(call) = request.calls().next() else { return };
        let result = Message::from_value(json!({
            "role": "tool",
            "content": output,
            "tools": { "call_id": call.0["id"], "name": call.name(), "is_error": has_failed },
            "opts": { "visible": true },
            "_meta": { "cycle": request.cycle(), "subagent": self.subagent.as_ref().map(|_| true) },
            "history": { "at": self.now },
        }));
        self.outcomes.find(&call, output);
        self.branches.edit(place, |item| item.result = result);
        (self.calls.answered_until, self.info.updated) = (self.branches.latest(), self.info.updated.max(self.now));
    }

    /// Counts a request's tokens. A later count for the same `request` replaces the earlier count.
    pub fn usage(&mut self, request: &str, input: &[&Value], output: &[&Value]) {
        let counts = [input, output].map(|all| all.iter().filter_map(|n| n.as_i64()).fold(0, i64::saturating_add));
        if self.subagent.is_some() || counts == [0, 0] {
            return;
        }
        let is_after_reasoning = self.reasoning.is_some();
        self.branches.edit(self.branches.tip(), |item| {
            if item.message.kind() == Kind::Reply && !item.message.has_calls() && !is_after_reasoning {
                let tokens = counts[0].saturating_add(counts[1]);
                item.message = item.message.edited(|fields| fields["history"]["tokens"] = tokens.into());
            }
        });
        let (last, counted) = std::mem::replace(&mut self.info.last_usage, (request.into(), counts));
        for (side, total) in self.info.usage.iter_mut().enumerate() {
            *total = total.saturating_add(counts[side]).saturating_sub(if last == request { counted[side] } else { 0 });
        }
    }

    /// Takes back what follows `place`.
    pub fn withdraw_after(&mut self, place: Place) {
        self.end_reasoning();
        self.must_restart |= self.is_resumed;
        self.branches.withdraw_after(place);
    }

    pub fn withdraw_turns(&mut self, count: usize) {
        let is_prompt = |place: &Place| self.branches.get(*place).is_some_and(|it| it.message.kind() == Kind::Prompt);
        if let Some(first) = self.branches.line(self.branches.tip()).filter(is_prompt).take(count).last() {
            self.withdraw_after(first - 1);
        }
    }

    /// Drops all that has been added.
    pub fn forget(&mut self) {
        (self.branches, self.calls, self.words, self.accounts, self.outcomes) = Default::default();
    }

    /// The session, or the rest of one that has overflowed.
    pub fn finish(mut self) -> Session {
        self.end_reasoning();
        self.write_words();
        let (messages, withdrawn, forks) = std::mem::take(&mut self.branches).finish();
        Session { withdrawn, forks, ..self.session(messages) }
    }

    fn session(&mut self, messages: Vec<Message>) -> Session {
        Session {
            agent: self.agent,
            info: self.info.clone(),
            messages,
            withdrawn: Vec::new(),
            forks: Vec::new(),
            accounts: self.accounts.clone(),
            outcomes: self.outcomes.clone(),
            times: self.times.clone(),
            is_resumed: self.is_resumed,
            erases_turns: self.erases_turns,
            is_first: !std::mem::replace(&mut self.has_overflowed, true),
            file_time: self.file_time,
        }
    }

    /// Whether `text` is for the main conversation. A sub-agent's is added to the one message that has its words.
    fn is_own_words(&mut self, text: &str) -> bool {
        let text = text.trim();
        let Some(id) = self.subagent.clone().filter(|_| !text.is_empty()) else { return !text.is_empty() };
        // The copy may have these words already, from the sub-agent's own file.
        self.must_restart |= self.is_resumed;
        match self.words.get_mut(&id).filter(|(place, _)| self.branches.get(*place).is_some()) {
            Some((_, words)) => words.extend(["\n\n", text]),
            None => {
                let meta = json!({ "subagent": true, "subagent_id": id });
                let place = self.add(json!({ "role": "llm", "_meta": meta }), false);
                self.words.insert(id, (place, text.into()));
            }
        }
        false
    }

    fn write_words(&mut self) {
        for (place, words) in self.words.values() {
            let with_words =
                |fields: &mut serde_json::Map<_, _>| _ = fields.insert("content".into(), words.as_str().into());
            self.branches.edit(*place, |item| item.message = item.message.edited(with_words));
        }
    }

    /// A sub-agent may use the ids that its parent does.
    fn call_id(&mut self, id: &Value) -> String {
        self.must_restart |= self.is_resumed && self.subagent.is_some();
        let id = id.as_str().filter(|id| !id.is_empty()).unwrap_or("call");
        self.subagent
            .as_ref()
            .map_or(id.into(), |agent| format!("{id}{SUBAGENT_MARK}{:08x}", xxh3_64(agent.as_bytes()) as u32))
    }

    /// Providers refuse a chat in which two calls have one id, so an id that is used again gets a number.
    fn add_call(&mut self, id: &str, mut call: Call) {
        let uses = self.calls.add(id, self.branches.latest() + 1, true);
        call.0["id"] = if uses > 1 { format!("{id}-{uses}").into() } else { id.into() };
        let (given_id, is_subagents) = ((uses > 1).then_some(id), self.subagent.as_ref().map(|_| true));
        let meta = json!({ "cwd": self.info.folder, "subagent": is_subagents, "call": given_id });
        let reasoning = self.take_reasoning();
        self.add(
            json!({ "role": "llm", "tools": { "calls": [call.0] }, "reasoning": reasoning, "_meta": meta }),
            false,
        );
    }

    fn take_reasoning(&mut self) -> Value {
        let own = self.reasoning.take_if(|_| self.subagent.is_none());
        own.map_or(Value::Null, |(content, _)| json!({ "content": content }))
    }

    fn add(&mut self, mut message: Value, is_visible: bool) -> Place {
        if self.branches.weight > MAX_WEIGHT {
            // The latest messages stay, since results and rewinds may yet change them.
            self.write_words();
            let oldest = self.branches.drain(MAX_WEIGHT / 4);
            let session = self.session(oldest);
            (self.overflow)(session);
        }
        let is_prompt = is_visible && message["role"] == "user";
        message["opts"] = json!({ "visible": is_visible });
        message["_meta"]["cycle"] = (self.branches.prompts() + i64::from(is_prompt)).max(1).into();
        message["history"] = json!({ "at": self.now });
        (self.info.started, self.info.updated) = (self.info.started.or(self.now), self.info.updated.max(self.now));
        self.branches.push(Message::from_value(message).expect("it is an object"))
    }
}

impl Calls {
    /// Returns how often the id has now been used.
    fn add(&mut self, id: &str, place: Place, is_open: bool) -> u32 {
        if is_open {
            let open = self.open.entry(id.into()).or_default();
            // An earlier call of that id has been interrupted, and will get no result.
            open.drain(..open.iter().take_while(|earlier| **earlier <= self.answered_until).count());
            open.push_back(place);
        }
        let used = self.used.entry(xxh3_64(id.as_bytes())).or_default();
        *used = (used.0 + 1, place);
        used.0
    }

    fn close(&mut self, id: &str) -> Option<Place> {
        let open = self.open.get_mut(id)?;
        let place = open.pop_front();
        open.is_empty().then(|| self.open.remove(id));
        place
    }
}
