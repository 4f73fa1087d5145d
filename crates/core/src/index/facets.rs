//! A chat's *facets*: the tools and files that filters match, and the lines that blame does. Those of a long chat's
//! unchanged turns are taken over from the index.

use std::collections::BTreeMap;

use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::chat::fields::{CREATED_AT, CWD, FORMER_ROOTS, MERGED_UNTIL};
use crate::chat::{Conversation, TurnId};
use crate::code::edits::{Changes, Record};
use crate::code::file_facets::{self, WrittenLines};

/// By name. A list has a line end before and after each value; [`WrittenLines`] are JSON.
pub type Facets = BTreeMap<String, String>;
/// By a list's name, each value with the first turn that has it.
type Lists = BTreeMap<String, BTreeMap<String, TurnId>>;

const TOOL: &str = "tool";
/// The facet in which a long chat keeps its [`Lists`].
const FIRST_TURNS: &str = "first turns";

/// A hash of all that the facets of every turn depend on.
pub fn basis(Conversation { chat, archived }: &Conversation, Record { list, .. }: &Record) -> u64 {
    let paths = (chat.get(CWD), chat.project(), chat.get(FORMER_ROOTS), &list.checkouts);
    let others = (archived.len(), chat.get(CREATED_AT), chat.get(MERGED_UNTIL), Vec::from_iter(list.rewound()));
    xxh3_64(json!([paths, others]).to_string().as_bytes())
}

/// A hash of each recorded edit, with its turn; the earliest comes last.
pub fn edit_hashes(record: &Record) -> Vec<(TurnId, u64)> {
    let hash = |edit| xxh3_64(&serde_json::to_vec(edit).unwrap_or_default());
    let mut all = Vec::from_iter(record.list.edits.iter().map(|edit| (edit.turn, hash(edit))));
    all.sort_by_key(|(turn, _)| *turn);
    all.reverse();
    all
}

/// `settled` is the first turn that may have changed, with the facets as they were.
pub fn of(
    conversation: &Conversation,
    record: Record,
    updated_at: i64,
    settled: Option<(TurnId, &Facets)>,
    is_long: bool,
) -> Facets {
    let (first, mut lists, mut written) = settled.and_then(|(first, old)| before(first, old)).unwrap_or_default();
    // An edit without a date may be as late as its chat.
    let undated = written.values_mut().flatten().filter(|lines| lines.between[0] != lines.between[1]);
    undated.for_each(|lines| lines.between[1] = updated_at);

    let (changes, turns) = (Changes::since(first, conversation, record), conversation.turns());
    let replies = turns.iter().filter(|turn| turn.id >= first).flat_map(|turn| turn.iter().map(|it| (turn.id, it)));
    let tools = replies.flat_map(|(turn, it)| it.calls().map(move |call| (TOOL, call.name().to_lowercase(), turn)));
    for (name, value, turn) in tools.chain(file_facets::files(conversation, &changes)) {
        let earliest = lists.entry(name.into()).or_default().entry(value).or_insert(turn);
        *earliest = turn.min(*earliest);
    }
    for lines in file_facets::written_lines(conversation, &changes, updated_at) {
        written.entry(file_facets::written_lines_facet(&lines.path)).or_default().push(lines);
    }
    written.values_mut().for_each(|list| list.sort_by_key(|lines| lines.turn));

    let first_turns = is_long.then(|| (FIRST_TURNS.into(), json!(lists).to_string()));
    let lists =
        lists.into_iter().map(|(name, it)| (name, format!("\n{}\n", Vec::from_iter(it.into_keys()).join("\n"))));
    let written = written.into_iter().filter_map(|(name, list)| Some((name, serde_json::to_string(&list).ok()?)));
    lists.chain(written).chain(first_turns).collect()
}

/// What the `old` facets say of the turns before `first`; none if they cannot be read.
fn before(first: TurnId, old: &Facets) -> Option<(TurnId, Lists, BTreeMap<String, Vec<WrittenLines>>)> {
    let (mut lists, mut written) = (serde_json::from_str::<Lists>(old.get(FIRST_TURNS)?).ok()?, BTreeMap::new());
    lists.values_mut().for_each(|values| values.retain(|_, turn| *turn < first));
    lists.retain(|_, values| !values.is_empty());
    for (name, list) in old.iter().filter(|(name, _)| name.starts_with(file_facets::WRITTEN_LINES)) {
        let mut list: Vec<WrittenLines> = serde_json::from_str(list).ok()?;
        list.retain(|lines| lines.turn < first);
        written.extend((!list.is_empty()).then(|| (name.clone(), list)));
    }
    Some((first, lists, written))
}
