//! Puts an agent's accounts of its edits into the record of the chat that has the calls.

use std::collections::{HashMap, HashSet};

use crate::chat::align;
use crate::chat::{Conversation, TurnId};
use crate::code::edits::{Changes, Edit, Record};
use crate::code::project::Paths;
use crate::sources::agents::prompts;

/// The `record` of a chat that changes from `before` to `after`, with the `accounts` of the calls that it then has.
pub fn updated(record: &Record, before: &Conversation, after: &Conversation, accounts: &[&Record]) -> Record {
    let mut updated = record.clone();
    let (mut given, witnessed): (Vec<Edit>, _) = updated.list.edits.drain(..).partition(|edit| edit.call.is_some());
    updated.list.edits = witnessed;
    follow_turns(&mut updated, before, after);
    for other in accounts.iter().filter(|other| !other.is_empty()) {
        let newer = other.list.edits.iter().filter(|edit| edit.call.is_some());
        let calls: HashSet<_> = newer.clone().map(|edit| &edit.call).collect();
        given.retain(|edit| !calls.contains(&edit.call));
        given.extend(newer.cloned());
        updated.add_contents(other);
    }
    if !given.is_empty() {
        let (paths, mut places) = (Paths::of(&after.chat), HashMap::new());
        for (turn, calls) in after.turns().iter().map(|turn| (turn.id, turn.iter().flat_map(|it| it.calls()))) {
            calls.for_each(|call| _ = places.insert(call.ids().next().map(String::from), (places.len(), turn)));
        }
        given.retain(|edit| places.contains_key(&edit.call));
        given.sort_by_key(|edit| places[&edit.call].0);
        // A path that is relative has been stored before.
        let is_absolute = |path: &str| path.starts_with('/') || crate::files::has_drive(path);
        let placed = |edit: Edit| Edit {
            turn: places[&edit.call].1,
            path: if is_absolute(&edit.path) { paths.in_project(&edit.path) } else { edit.path.clone() },
            ..edit
        };
        updated.list.edits.extend(given.into_iter().map(placed));
    }
    keep_rewound(&mut updated, record, before, after);
    updated
}

/// Gives the edits that an editor saw the numbers that their turns have now.
fn follow_turns(record: &mut Record, before: &Conversation, after: &Conversation) {
    if record.is_empty() {
        return;
    }
    let (old, new) = (before.turns(), after.turns());
    let shared = align::turns(&old, &new, prompts::typed).shared;
    let ids: HashMap<_, _> = shared.iter().map(|(old, new)| (old.id, new.id)).collect();
    let follow = |turn: &mut TurnId| *turn = ids.get(turn).copied().unwrap_or(*turn);
    record.list.edits.iter_mut().map(|edit| &mut edit.turn).chain(&mut record.list.last_command).for_each(follow);
}

/// A rewind lists edits by keys, which change with an edit's turn, and when an account replaces what was inferred.
fn keep_rewound(updated: &mut Record, record: &Record, before: &Conversation, after: &Conversation) {
    if record.list.rewound().next().is_none() {
        return;
    }
    let [old, new] = [(before, record), (after, &*updated)].map(|(chat, record)| {
        let mut keys = HashMap::<_, Vec<String>>::new();
        for edit in Changes::new(chat, record.clone()).edits {
            keys.entry((edit.path.clone(), edit.at_ms)).or_default().push(edit.key());
        }
        keys
    });
    let changed = old.iter().filter_map(|(edit, keys)| Some((keys, new.get(edit).filter(|new| *new != keys)?)));
    let mut renamed = HashMap::new();
    for (keys, new) in changed {
        let one_for_one = keys.len() == new.len();
        let successors = |at: usize| if one_for_one { vec![new[at].clone()] } else { new.clone() };
        renamed.extend(keys.iter().enumerate().map(|(at, key)| (key.clone(), successors(at))));
    }
    updated.rekey(&renamed);
}
