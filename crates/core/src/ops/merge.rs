//! Merges several chats into one: their common first turns once, and then the remaining turns of each.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::History;
use crate::chat::fields::*;
use crate::chat::{Chat, Conversation, Kind, Message, TitleSource, Turn, align, object_at};
use crate::store::SideFiles;
use crate::store::archive::Archive;
use crate::{Error, Result, id, text};

const TITLE_CHARS: usize = 120;

impl History {
    /// Stores the merge of several chats, and returns its id. Recorded edits stay with the source chats.
    pub fn merge(&self, ids: &[String], title: Option<&str>) -> Result<String> {
        let mut seen = HashSet::new();
        let ids: Vec<&String> = ids.iter().filter(|id| seen.insert(*id)).collect();
        if ids.len() < 2 {
            return Err(Error::Refused("a merge needs at least two different chats".into()));
        }
        let sources = ids.iter().map(|id| self.store.conversation(id)).collect::<Result<Vec<_>>>()?;
        let titles = sources.iter().map(|source| text::headline(&source.chat.title(), TITLE_CHARS / 3));
        let joined = text::headline(&Vec::from_iter(titles).join(" + "), TITLE_CHARS);
        let (Conversation { mut chat, archived }, mut side_files) = (merged(&sources), SideFiles::default());
        chat.set_title(title.filter(|title| !title.trim().is_empty()).unwrap_or(&joined), TitleSource::User);
        side_files.set(&Archive::new(&archived))?;
        self.add_new(id::generate(), chat, &side_files)
    }
}

/// The merged chat so far.
#[derive(Default)]
struct Merger {
    system: Vec<Message>,
    said: Vec<Message>,
    archived: Vec<Message>,
    /// The identities of the rules files added so far.
    rules: HashSet<u64>,
    /// The cycle and identity of each message in the sources' archives.
    seen_archived: HashSet<(Option<i64>, u64)>,
    call_ids: HashSet<String>,
    last_cycle: i64,
    /// The last turn that must be sent as plain text, because the provider would refuse its tool calls or reasoning.
    plain_until: Option<i64>,
}

/// The merged chat, with no title. It has the adapter, the system prompt and the folder of the first of `sources`.
fn merged(sources: &[Conversation]) -> Conversation {
    let chats: Vec<&Chat> = sources.iter().map(|source| &source.chat).collect();
    let (mut merger, mut chat) = (Merger::default(), Chat::with_merged_fields(&chats));
    merger.system.extend(chats[0].messages.iter().filter(|message| message.kind() == Kind::System).cloned());
    let turns: Vec<_> = chats.iter().map(|chat| chat.turns()).collect();
    // Drop a chat's last turn if it is cut short, as in a fork, and another chat has the whole turn.
    let whole =
        turns.iter().map(|own| &own[..own.len() - usize::from(turns.iter().any(|other| ends_within(own, other)))]);
    let whole: Vec<_> = whole.collect();
    for (number, (source, own)) in sources.iter().zip(&whole).enumerate() {
        let taken = whole[..number].iter().map(|earlier| shared_turns(own, earlier)).max().unwrap_or(0);
        let first = merger.said.len();
        merger.add(source, &own[taken..], provider(&source.chat) != provider(chats[0]));
        if let Some(adapter) = source.chat.get(ADAPTER).filter(|adapter| Some(*adapter) != chats[0].get(ADAPTER)) {
            merger.said[first..].iter_mut().for_each(|message| *message = message.as_had_with(adapter));
        }
        merger.add_tool_prompts(&source.chat);
    }
    let mut drafts: Vec<&str> = chats.iter().filter_map(|chat| chat.draft()).collect();
    drafts.dedup();
    chat.set(DRAFT, (!drafts.is_empty()).then_some(&*drafts.join("\n\n")));
    chat.set(CONTEXT_ITEMS, context_items(&chats));
    chat.set(OTHER_PROVIDER_UNTIL, merger.plain_until);
    chat.set(MERGED_UNTIL, merger.last_cycle);
    chat.set(CYCLE, merger.last_cycle.saturating_add(1));
    chat.messages = [merger.system, merger.said].concat();
    Conversation { chat, archived: merger.archived }
}

/// How many identical turns two chats start with.
fn shared_turns(ours: &[Turn], theirs: &[Turn]) -> usize {
    let is_same = |(own, their): &(&Turn, &Turn)| starts(own, their) && own.messages.len() == their.messages.len();
    ours.iter().zip(theirs).take_while(is_same).count()
}

/// Whether `ours` is a prefix of `theirs` that ends in the middle of a turn.
fn ends_within(ours: &[Turn], theirs: &[Turn]) -> bool {
    let shared = shared_turns(ours, theirs);
    shared + 1 == ours.len() && theirs.get(shared).is_some_and(|their| starts(&ours[shared], their))
}

fn starts(part: &Turn, whole: &Turn) -> bool {
    align::common_start(part.iter(), whole.iter()) == part.messages.len()
}

/// What decides the form of tool calls and reasoning. An adapter may change its API with a major release of the host.
fn provider(chat: &Chat) -> (Option<&str>, &Value, Option<&str>) {
    let major = chat.get(HOST_VERSION).and_then(|version| version.split('.').next());
    (chat.get(ADAPTER), &chat.get(SETTINGS)["model"], major)
}

fn is_users(message: &Message) -> bool {
    matches!(message.kind(), Kind::Prompt | Kind::Context | Kind::Binary)
}

impl Merger {
    fn add(&mut self, source: &Conversation, turns: &[Turn], is_foreign: bool) {
        let (offset, plain_until) = (self.last_cycle, source.chat.get(OTHER_PROVIDER_UNTIL));
        let cycle = |message: &Message| offset.saturating_add(message.cycle().unwrap_or(1).max(1));
        let last_answer =
            source.chat.messages.iter().rposition(|it| matches!(it.kind(), Kind::Reply | Kind::ToolOutput));
        let messages = turns.iter().flat_map(|turn| &turn.messages).filter(|(_, it)| it.kind() != Kind::Subagent);
        for &(position, message) in messages.filter(|(_, it)| !it.is_rules() || self.rules.insert(it.identity())) {
            // Providers refuse two calls with one id.
            let ids: HashSet<String> =
                message.calls().flat_map(|call| Vec::from_iter(call.ids().map(Into::into))).collect();
            let is_repeated = !self.call_ids.is_disjoint(&ids);
            self.call_ids.extend(ids);
            self.last_cycle = self.last_cycle.max(cycle(message));
            if is_foreign || is_repeated || plain_until.is_some_and(|last| message.cycle() <= Some(last)) {
                self.plain_until = Some(self.last_cycle);
            }
            self.said.push(moved(message, cycle(message), Some(position) < last_answer));
        }
        let key = |message: &Message| (message.cycle(), message.identity());
        let own = source.archived.iter().filter(|message| !self.seen_archived.contains(&key(message)));
        self.archived.extend(own.map(|message| moved(message, cycle(message), false)));
        self.seen_archived.extend(source.archived.iter().map(key));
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
        // An agent would take a user message without `sent` for a new prompt.
        if is_answered && is_users(message) {
            meta.insert("sent".into(), true.into());
        }
    })
}

fn context_items(chats: &[&Chat]) -> Value {
    let mut items = Vec::from_iter(chats.iter().filter_map(|chat| chat.get(CONTEXT_ITEMS).as_array()).flatten());
    // What the user has struck out of one chat stays if another has it.
    items.sort_by_key(|item| item["struck_out"] == true);
    let mut ids = HashSet::new();
    items.retain(|item| ids.insert(&item["id"]));
    json!(items)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation::{chat, words};

    /// Merges chats, each given as its adapter and its notation. The adapter's name is also its system prompt.
    fn outcome(sources: &[(&str, &str)]) -> (String, Option<i64>) {
        let source = |&(adapter, said): &(&str, &str)| {
            let mut chat = chat(&format!("${adapter} {said}"));
            chat.set(ADAPTER, adapter);
            Conversation::new(chat, Vec::new())
        };
        let chat = merged(&Vec::from_iter(sources.iter().map(source))).chat;
        assert!(chat.messages.iter().map(Message::cycle).is_sorted());
        (words(&chat.messages), chat.get(OTHER_PROVIDER_UNTIL))
    }

    #[test]
    fn only_whole_turns_at_the_start_are_shared() {
        for (sources, said) in [
            (["A a B b", "A a C c", "A a C c D d"], "$x A a B b C c D d"),
            (["A a", "A other", "B b A a"], "$x A a A other B b A a"),
            (["A a B", "A a B b", "A"], "$x A a B b"),
        ] {
            assert_eq!(outcome(&sources.map(|said| ("x", said))), (said.into(), None));
        }
    }

    #[test]
    fn turns_that_the_provider_would_refuse_are_marked_for_plain_text() {
        let mixed = [("x", "A a(1)"), ("y", "B b(2)"), ("x", "C c(3)")];
        assert_eq!(outcome(&mixed), ("$x A a(1) B b(2) C c(3)".into(), Some(2)));
        assert_eq!(outcome(&[("x", "A a(same)"), ("x", "B a(same) C c")]).1, Some(2));
        assert_eq!(outcome(&[("x", "A a(1)"), ("x", "A a(1) B b(2)")]).1, None);
    }
}
