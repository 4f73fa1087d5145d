//! Makes one chat of several: what they share at their start once, and then each one's own turns.

use std::collections::HashSet;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::conversation::Conversation;
use super::message::{Kind, Message};
use super::{Chat, object_at};

/// What stays true of the first chat once others have joined it.
const KEPT_FIELDS: [&str; 6] = ["adapter", "settings", "cwd", "project_root", "schemas", "in_use"];
const KEPT_EXTRAS: [&str; 13] = [
    "acp_command",
    "acp_model",
    "acp_options",
    "branch",
    "flags",
    "former_roots",
    "groups",
    "host_version",
    "ignore_system_prompt",
    "meta",
    "model_unlisted",
    "repository",
    "unset_settings",
];

/// A prompt with its attachments, and all that answered it.
struct Turn<'a> {
    messages: &'a [Message],
    /// For each message, a hash of all that its chat has said up to there.
    marks: Vec<u64>,
}

#[derive(Default)]
struct Merger {
    system: Vec<Message>,
    said: Vec<Message>,
    archived: Vec<Message>,
    /// The last mark of each turn that has been taken.
    taken: HashSet<u64>,
    /// The identities of the rules files and the archived messages that have been.
    rules: HashSet<u64>,
    removed: HashSet<(Option<i64>, u64)>,
    call_ids: HashSet<String>,
    last_cycle: i64,
    /// The last turn that the provider would refuse as it is.
    plain_until: Option<i64>,
}

/// The merged chat, with no title. It has the adapter, the system prompt and the folder of the first of `sources`.
pub fn merged(sources: &[Conversation]) -> Conversation {
    let Some(first) = sources.first().map(|source| &source.chat) else { return Conversation::default() };
    let spoken =
        |source: &Conversation| source.chat.messages.iter().filter(|it| it.kind() != Kind::System).cloned().collect();
    let spoken: Vec<Vec<Message>> = sources.iter().map(spoken).collect();
    let mut turns: Vec<Vec<Turn>> = spoken.iter().map(|messages| turns(messages)).collect();
    // A fork that ends in the middle of a turn adds nothing to the chat that has all of it.
    let midway: HashSet<u64> =
        turns.iter().flatten().flat_map(|turn| turn.marks.iter().rev().skip(1).copied()).collect();
    let (mut merger, mut chat) = (Merger::default(), Chat::default());
    KEPT_FIELDS.iter().for_each(|name| chat.set(name, first.get(name).clone()));
    KEPT_EXTRAS.iter().for_each(|name| chat.set_extra(name, first.extra(name).clone()));
    merger.system.extend(first.messages.iter().filter(|message| message.kind() == Kind::System).cloned());
    for (source, turns) in sources.iter().zip(&mut turns) {
        turns.pop_if(|last| last.marks.last().is_some_and(|end| midway.contains(end)));
        merger.add(source, turns, provider(&source.chat) != provider(first));
        merger.add_tool_prompts(&source.chat);
        add_tools_and_context(&mut chat, &source.chat);
    }
    let mut drafts: Vec<&str> = sources.iter().filter_map(|source| source.chat.draft()).collect();
    drafts.dedup();
    chat.set_extra("draft", (!drafts.is_empty()).then(|| drafts.join("\n\n")));
    chat.set_extra("other_provider_until", merger.plain_until);
    chat.set_extra("merged_until", merger.last_cycle);
    chat.set("cycle", merger.last_cycle.saturating_add(1));
    chat.messages = [merger.system, merger.said].concat();
    Conversation { chat, archived: merger.archived }
}

/// What decides the form of tool calls and reasoning. An adapter may change its API with a major release of the host.
fn provider(chat: &Chat) -> (&Value, &Value, Option<&str>) {
    let major = chat.extra("host_version").as_str().and_then(|version| version.split('.').next());
    (chat.get("adapter"), &chat.get("settings")["model"], major)
}

fn is_users(message: &Message) -> bool {
    matches!(message.kind(), Kind::Prompt | Kind::Context | Kind::Binary)
}

fn turns(messages: &[Message]) -> Vec<Turn<'_>> {
    let mut hash = 0;
    let mut mark = |message: &Message| {
        hash = xxh3_64_with_seed(&message.identity().to_le_bytes(), hash);
        hash
    };
    let each = messages.chunk_by(|before, message| !is_users(message) || is_users(before));
    each.map(|messages| Turn { messages, marks: messages.iter().map(&mut mark).collect() }).collect()
}

impl Merger {
    fn add(&mut self, source: &Conversation, turns: &[Turn], is_foreign: bool) {
        let (offset, plain_until) = (self.last_cycle, super::integer(source.chat.extra("other_provider_until")));
        let cycle = |message: &Message| offset.saturating_add(message.cycle().unwrap_or(1).max(1));
        for Turn { messages, marks } in turns {
            if !marks.last().is_some_and(|end| self.taken.insert(*end)) {
                continue;
            }
            let is_answered = !messages.iter().all(is_users);
            for message in
                messages.iter().filter(|message| !message.is_rules() || self.rules.insert(message.identity()))
            {
                // Providers refuse two calls with one id.
                let ids: HashSet<String> =
                    message.calls().flat_map(|call| Vec::from_iter(call.ids().map(Into::into))).collect();
                let is_repeated = !self.call_ids.is_disjoint(&ids);
                self.call_ids.extend(ids);
                self.last_cycle = self.last_cycle.max(cycle(message));
                if is_foreign || is_repeated || plain_until.is_some_and(|last| message.cycle() <= Some(last)) {
                    self.plain_until = Some(self.last_cycle);
                }
                self.said.push(moved(message, cycle(message), is_answered));
            }
        }
        let key = |message: &Message| (message.cycle(), message.identity());
        let own = source.archived.iter().filter(|message| !self.removed.contains(&key(message)));
        self.archived.extend(own.map(|message| moved(message, cycle(message), false)));
        self.removed.extend(source.archived.iter().map(key));
    }

    fn add_tool_prompts(&mut self, source: &Chat) {
        let purpose = |message: &Message| {
            let details = message.details();
            let is_for_tools = details["_meta"]["tag"].as_str().is_some_and(|tag| tag.starts_with("tool"));
            is_for_tools.then(|| (details["_meta"]["tag"].clone(), details["context"]["id"].clone()))
        };
        let mut known: HashSet<_> = self.system.iter().filter_map(purpose).collect();
        let system = source.messages.iter().filter(|message| message.kind() == Kind::System);
        let new = system.filter(|message| purpose(message).is_some_and(|purpose| known.insert(purpose)));
        self.system.extend(new.cloned());
    }
}

fn moved(message: &Message, cycle: i64, is_answered: bool) -> Message {
    message.edited(|fields| {
        let meta = object_at(fields, "_meta");
        meta.insert("cycle".into(), cycle.into());
        meta.remove("cumulative_tokens");
        // An agent would take any other for a new prompt.
        if is_answered && is_users(message) {
            meta.insert("sent".into(), true.into());
        }
    })
}

fn add_tools_and_context(chat: &mut Chat, source: &Chat) {
    let joined = |own: &Value, theirs: &Value| {
        let entries = [theirs, own].into_iter().filter_map(Value::as_object).flatten();
        let all: serde_json::Map<_, _> = entries.map(|(name, value)| (name.clone(), value.clone())).collect();
        if all.is_empty() { own.clone() } else { all.into() }
    };
    for name in ["schemas", "in_use"] {
        chat.set(name, joined(chat.get(name), source.get(name)));
    }
    for name in ["groups", "watched"] {
        chat.set_extra(name, joined(chat.extra(name), source.extra(name)));
    }
    let mut ids = HashSet::new();
    let items = [&*chat, source].into_iter().filter_map(|it| it.get("context_items").as_array()).flatten();
    let mut items = Vec::from_iter(items);
    // What the user has struck out of one chat stays if another has it.
    items.sort_by_key(|item| item["struck_out"] == true);
    items.retain(|item| ids.insert(&item["id"]));
    let items = json!(items);
    chat.set("context_items", items);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In `said`, a word in upper case is a prompt, and one with a `!` is a tool call and its own id.
    fn chat(adapter: &str, said: &str) -> Conversation {
        let (mut cycle, mut messages) = (0, vec![json!({"role": "system", "content": adapter})]);
        for word in said.split(' ') {
            let is_prompt = word.starts_with(char::is_uppercase);
            cycle += i64::from(is_prompt);
            let tools = word.ends_with('!').then(|| json!({"calls": [{"id": word}]}));
            let role = if is_prompt { "user" } else { "llm" };
            messages.push(json!({"role": role, "content": word, "tools": tools, "_meta": {"cycle": cycle}}));
        }
        Conversation::new(Chat::from_value(&json!({"adapter": adapter, "messages": messages})).unwrap(), Vec::new())
    }

    fn outcome(sources: &[(&str, &str)]) -> (String, Option<i64>) {
        let chat = merged(&Vec::from_iter(sources.iter().map(|(adapter, said)| chat(adapter, said)))).chat;
        assert!(chat.messages.iter().map(Message::cycle).is_sorted());
        let said = Vec::from_iter(chat.messages.iter().map(Message::text)).join(" ");
        (said, chat.extra("other_provider_until").as_i64())
    }

    #[test]
    fn only_whole_turns_at_the_start_are_shared() {
        for (sources, said) in [
            (["A a B b", "A a C c", "A a C c D d"], "x A a B b C c D d"),
            (["A a", "A other", "B b A a"], "x A a A other B b A a"),
            (["A a B", "A a B b", "A"], "x A a B b"),
        ] {
            assert_eq!(outcome(&sources.map(|said| ("x", said))), (said.into(), None));
        }
    }

    #[test]
    fn turns_that_the_provider_would_refuse_are_marked_for_plain_text() {
        assert_eq!(outcome(&[("x", "A a!"), ("y", "B b!"), ("x", "C c!")]), ("x A a! B b! C c!".into(), Some(2)));
        assert_eq!(outcome(&[("x", "A same!"), ("x", "B same! C c")]).1, Some(2));
        assert_eq!(outcome(&[("x", "A a!"), ("x", "A a! B b!")]).1, None);
    }
}
