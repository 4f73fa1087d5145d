//! What chats did to one file, for a search that names it.

use std::path::Path;

use super::answer::Draft;
use super::script::{Role, Script};
use crate::chat::{Conversation, TurnId};
use crate::code::edits::{Changes, Content, Edit, grouped};
use crate::query::Finder;
use crate::query::recall::Scope;
use crate::store::Store;
use crate::{Result, text};

/// The most that is quoted of the prompt and of the last reply of a turn that changed the file.
const QUOTE_BYTES: usize = 300;
/// What a turn needs beyond those quotes, and what a chat's header does.
const FRAME_BYTES: usize = 200;

/// The chats that have to do with a file, best first, each by id. One chat may have written a line several times.
pub struct FileHistory(Vec<(String, Link)>);

enum Link {
    /// It read or edited the file, which it knows by this path.
    File(String),
    /// It wrote the line, in the turn of this prompt.
    Line(TurnId),
}

/// What one chat did.
#[derive(Default)]
pub struct Deeds {
    /// Each deed, latest first, with the parts that tell of it.
    lines: Vec<(String, Vec<usize>)>,
}

impl Finder<'_> {
    /// The chats that read or edited `file`, or that wrote its `line`.
    pub(super) fn file_history(&self, file: &str, line: Option<usize>, scope: &Scope) -> Result<FileHistory> {
        let in_project = scope.project_root.as_ref().map(|project| Path::new(project.root()).join(file));
        let path = in_project.filter(|path| path.exists() || !Path::new(file).exists()).unwrap_or(file.into());
        Ok(FileHistory(match line {
            Some(line) => {
                let found = self.blame(&path, Some(line..=line), None)?.turns.into_iter();
                found.map(|it| (it.hit.entry.save_id, Link::Line(it.turn))).collect()
            }
            None => {
                self.chats_of_file(&path)?.into_iter().map(|it| (it.hit.entry.save_id, Link::File(it.path))).collect()
            }
        }))
    }
}

impl FileHistory {
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(id, _)| id.as_str())
    }

    pub fn deeds(&self, store: &Store, conversation: &Conversation, script: &Script) -> Deeds {
        let (id, turns) = (&script.entry.save_id, conversation.turns());
        let deed = |words: String, turn: TurnId| {
            let first = turns.iter().rfind(|it| it.id <= turn && it.prompt.is_some()).and_then(|it| it.prompt);
            let part = first.and_then(|(position, _)| script.part_at(position));
            let place = part.map(|part| format!(" in the turn at offset {}", script.parts[part].offset));
            let parts = part.into_iter().flat_map(|part| script.turn_of(part)).flatten();
            (format!("It {words}{}.", place.unwrap_or_default()), parts.collect())
        };
        let mut lines = Vec::new();
        for (_, link) in self.0.iter().filter(|(other, _)| other == id) {
            match link {
                Link::Line(turn) => lines.push(deed("wrote this line".into(), *turn)),
                Link::File(path) => {
                    let changes = Changes::new(conversation, store.edits(id).unwrap_or_default());
                    let edits = changes.edits.iter().filter(|it| changes.record.list.in_project(&it.path) == *path);
                    let by_turn = grouped(edits, |edit| edit.turn).into_iter().rev();
                    lines.extend(by_turn.map(|(_, edits)| deed(described(&changes, &edits), edits[0].turn)));
                    lines.extend(lines.is_empty().then(|| reading(script, path)));
                }
            }
        }
        Deeds { lines }
    }
}

/// Such as `edited this file (+3 -1)`, of one turn's edits.
fn described(changes: &Changes, edits: &[&Edit]) -> String {
    let verb = match (&edits[0].before, &edits[edits.len() - 1].after) {
        (_, Content::Absent) => "deleted",
        (Content::Absent, _) => "created",
        _ => "edited",
    };
    let [added, removed] = changes.line_counts(edits);
    let is_rewound = !changes.active().any(|(active, _)| std::ptr::eq(active, edits[0]));
    format!("{verb} this file (+{added} -{removed}{})", if is_rewound { ", since rewound" } else { "" })
}

fn reading(script: &Script, path: &str) -> (String, Vec<usize>) {
    let name = format!("{}`", text::base_name(path));
    let step = script.parts.iter().position(|part| part.role == Role::Step && part.label.contains(&name));
    let place = step.map(|step| format!(", at offset {}", script.parts[step].offset)).unwrap_or_default();
    (format!("It only read this file{place}."), Vec::from_iter(step.and_then(|step| script.turn_of(step)[0])))
}

impl Deeds {
    /// Adds as many as fit in about `bytes`, and at least one.
    pub fn tell(&self, draft: &mut Draft, chat: usize, bytes: usize) {
        let bytes = bytes.saturating_sub(FRAME_BYTES);
        let count = (bytes / (FRAME_BYTES + QUOTE_BYTES)).max(1).min(self.lines.len());
        let quoted = ((bytes / count.max(1)).saturating_sub(FRAME_BYTES) / 2).min(QUOTE_BYTES);
        if self.lines.len() > count {
            let earlier = text::counted(self.lines.len() - count, "earlier turn", "earlier turns");
            draft.remark(chat, &format!("It changed this file in {earlier} too."));
        }
        for (line, parts) in self.lines[..count].iter().rev() {
            draft.remark(chat, line);
            parts.iter().filter(|_| quoted > 0).for_each(|&part| draft.quote_start(chat, part, quoted));
        }
    }
}
