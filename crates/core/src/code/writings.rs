//! *Writings*: each time that a chat put text into a file, by an edit or by a command that spells the text out. Blame
//! indexes their lines, and shows the one that wrote a line.

use std::collections::{HashMap, HashSet};

use super::command_text::{self, Insertion};
use super::edits::{Changes, Content, Doubt, Edit, State};
use super::line_keys::{self, Key, Lines, Run};
use super::project::{self, Paths};
use crate::chat::fields::MERGED_UNTIL;
use crate::chat::tools::Change;
use crate::chat::{Action, Call, Conversation, Exchange, Kind, Turn, TurnId};
use crate::text::base_name;

pub struct Writing {
    /// Relative to the project's root, or absolute if the file is outside it.
    pub path: String,
    pub turn: TurnId,
    /// In Unix seconds, if known.
    pub at: Option<i64>,
    /// The id of the tool call, if known.
    pub call: Option<String>,
    /// The file before and after, or a part of it.
    pub texts: [Vec<u8>; 2],
    /// Whether it is not known what the file held, so that the chat may have only repeated some lines.
    pub may_repeat: bool,
    /// The lines that it newly wrote.
    pub runs: Vec<Run>,
}

/// A chat's writings in the turns and files that are `wanted`. Their texts are unpacked one at a time.
pub fn of<'a>(
    conversation: &'a Conversation,
    changes: &'a Changes,
    wanted: impl Fn(TurnId, &str) -> bool,
) -> impl Iterator<Item = Writing> + 'a {
    let (turns, list) = (conversation.turns(), &changes.record.list);
    let active = Vec::from_iter(changes.active_edits());
    let active_turns: HashSet<_> = active.iter().map(|edit| (edit.turn, &edit.path)).collect();
    let all_turns = changes.edits.iter().map(|edit| (edit.turn, &edit.path));
    let rewound: HashSet<_> = all_turns.filter(|it| !active_turns.contains(it)).collect();

    let mut edits = active.clone();
    edits.retain(|edit| edit.doubt != Some(Doubt::Whose) && wanted(edit.turn, &list.in_project(&edit.path)));
    let merged_until = conversation.chat.get(MERGED_UNTIL);
    let own_turns =
        turns.iter().filter(|it| it.id >= changes.first && merged_until.is_none_or(|last| it.id.cycle > last));
    let exchanges = own_turns.flat_map(|turn| turn.exchanges().into_iter().map(|exchange| (turn.id, exchange)));
    let commands = exchanges.flat_map(|(turn, exchange)| of_command(conversation, turn, &exchange));
    let commands =
        Vec::from_iter(commands.filter(|it| wanted(it.turn, &it.path) && !rewound.contains(&(it.turn, &it.path))));

    let overwritten = edits.iter().filter(|edit| overwrites(edit)).map(|edit| &edit.path);
    let names = overwritten.chain(commands.iter().map(|it| &it.path)).map(|path| base_name(path));
    let sightings = Sightings::of(&turns, names);
    let edits = edits.into_iter().filter_map(|edit| of_edit(changes, edit));
    edits.chain(commands.into_iter().map(|it| (it, true))).map(move |(writing, is_part)| {
        let is_own = |key| !(writing.may_repeat && sightings.was_shown_first(base_name(&writing.path), key));
        Writing { runs: line_keys::written(&writing.texts[0], &writing.texts[1], is_part, is_own), ..writing }
    })
}

fn overwrites(edit: &Edit) -> bool {
    edit.before == Content::Unknown && !edit.is_part
}

/// The writing without its runs, and whether its texts are only parts of the file.
fn of_edit(changes: &Changes, edit: &Edit) -> Option<(Writing, bool)> {
    let (before, after) = (changes.record.state(&edit.before), changes.record.state(&edit.after));
    // If the record has dropped the content before an edit, the edit may have written any line, or none.
    let is_dropped = before == State::Unknown && edit.before != Content::Unknown;
    let text = |state| if let State::File { content, .. } = state { Some(content) } else { None };
    let writing = Writing {
        path: changes.record.list.in_project(&edit.path),
        turn: edit.turn,
        at: edit.at_ms.map(|at_ms| at_ms / 1000),
        call: edit.call.clone(),
        texts: [text(before).unwrap_or_default(), text(after).filter(|_| !is_dropped)?],
        may_repeat: overwrites(edit),
        runs: Vec::new(),
    };
    Some((writing, edit.is_part))
}

fn of_command(conversation: &Conversation, turn: TurnId, exchange: &Exchange) -> Vec<Writing> {
    let (Exchange { call, reply: (_, reply), .. }, insertions) = (exchange, insertions(&exchange.call));
    let Some((_, result)) = exchange.result.filter(|_| !insertions.is_empty()) else { return Vec::new() };
    // A command may write a file and then fail, but one that was refused has no exit code.
    if result.details()["tools"]["is_error"] == true && !result.text().to_lowercase().contains("exit code") {
        return Vec::new();
    }
    let folder = project::joined(reply.details()["_meta"]["cwd"].as_str().unwrap_or(""), &call.folder());
    let writing = |Insertion { path, old, new }| Writing {
        path: Paths::of(&conversation.chat).in_project(&project::joined(&folder, &path)),
        turn,
        at: result.said_at(),
        call: call.ids().next().map(Into::into),
        texts: [old.into_bytes(), new.into_bytes()],
        may_repeat: true,
        runs: Vec::new(),
    };
    insertions.into_iter().map(writing).collect()
}

fn insertions(call: &Call) -> Vec<Insertion> {
    call.script().map(|script| command_text::insertions(&script)).unwrap_or_default()
}

/// For some files, by name: whether the chat was shown each line before it had written that line itself.
struct Sightings(HashMap<String, HashMap<Key, bool>>);

impl Sightings {
    fn of<'a>(turns: &[Turn], names: impl Iterator<Item = &'a str>) -> Self {
        let mut sightings = Self(names.map(|name| (name.into(), HashMap::new())).collect());
        if sightings.0.is_empty() {
            return sightings;
        }
        for turn in turns {
            for attached in turn.iter().filter(|message| message.kind() == Kind::Context) {
                let id =
                    attached.details()["context"]["id"].as_str().map(|id| crate::chat::context_name(id).to_owned());
                sightings.add_shown(&id.unwrap_or_default(), || attached.text());
            }
            for Exchange { call, result, .. } in &turn.exchanges() {
                for edit in call.file_edits() {
                    match edit.change {
                        Change::Written(text) => sightings.add(&edit.path, &text, false),
                        Change::Replaced(parts) => parts.iter().for_each(|part| {
                            sightings.add(&edit.path, &part.old, true);
                            sightings.add(&edit.path, &part.new, false);
                        }),
                        Change::Deleted => {}
                    }
                }
                insertions(call).iter().for_each(|it| sightings.add(&it.path, &it.new, false));
                let named = if call.action() == Some(Action::Read) { call.path() } else { call.script() };
                if let Some((_, diff)) = result.filter(|_| named.as_ref().is_some_and(|it| it.contains("git diff"))) {
                    command_text::hunks(&diff.text()).iter().for_each(|it| sightings.add(&it.path, &it.new, true));
                }
                let words =
                    named.iter().flat_map(|it| [&**it].into_iter().chain(it.split([' ', '\n', ';', '"', '\''])));
                for name in HashSet::<&str>::from_iter(words.map(base_name)) {
                    sightings.add_shown(name, || result.map(|(_, result)| result.text()).unwrap_or_default());
                }
            }
        }
        sightings
    }

    /// Tools number the lines that they show, so each line counts with and without a number.
    fn add_shown<Text: AsRef<str>>(&mut self, path: &str, text: impl FnOnce() -> Text) {
        if self.0.contains_key(base_name(path)) {
            let text = text();
            let unnumbered = text.as_ref().split_inclusive('\n').filter_map(|line| {
                let rest = line.trim_start().strip_prefix(char::is_numeric)?.trim_start_matches(char::is_numeric);
                Some(rest.trim_start_matches(' ').strip_prefix(['→', '|', ':', '.']).unwrap_or(rest))
            });
            self.add(path, &(String::from_iter(unnumbered) + "\n" + text.as_ref()), true);
        }
    }

    fn add(&mut self, path: &str, text: &str, is_shown: bool) {
        if let Some(lines) = self.0.get_mut(base_name(path)) {
            Lines::of(text.as_bytes()).keys().for_each(|key| _ = lines.entry(key).or_insert(is_shown));
        }
    }

    fn was_shown_first(&self, name: &str, key: Key) -> bool {
        self.0.get(name).and_then(|lines| lines.get(&key)) == Some(&true)
    }
}
