//! The list of what a chat has changed: its files, which of them are expanded, and what each line stands for.

mod layout;
mod places;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use places::Workspace;
use serde::{Deserialize, Serialize};

use crate::chat::{Chat, Conversation, Entry, TurnId};
use crate::code::edits::net::{NetChange, Status};
use crate::code::edits::{Changes, Selection};
use crate::render::reader::lines::{Line, Style};
use layout::Layout;

/// Files are expanded unasked, or all at once, only up to so many lines.
const MAX_EXPANDED_LINES: usize = 12_000;

/// What to list.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Only the changes of this turn.
    turn: Option<TurnId>,
    /// Only those of this message's turn, if it has any.
    message_index: Option<usize>,
    /// A list that is no longer than this with all its hunks starts with them.
    height: usize,
}

/// A chat's changes at one moment.
struct Listing {
    /// Without its messages, for its folders.
    chat: Chat,
    entry: Entry,
    changes: Changes,
    /// Of the chat's files; none if it is not stored.
    stamps: Option<Vec<Option<i64>>>,
    turn: Option<TurnId>,
    /// Those that have edits.
    turns: BTreeSet<TurnId>,
    files: Vec<NetChange>,
    layout: Layout,
}

/// A listing as a buffer shows it. Its lines count from 1.
#[derive(Clone)]
pub struct ChangeList {
    listing: Arc<Listing>,
    /// The line of each file's row, and the line after the last.
    starts: Vec<usize>,
    /// By path, whether the user has expanded a file or collapsed it.
    chosen: HashMap<String, bool>,
}

/// What a line stands for.
#[derive(Clone, Copy)]
struct Spot {
    file: usize,
    hunk: Option<usize>,
    /// The index among the hunk's lines.
    line: Option<usize>,
}

/// The lines to put in place of some of the buffer's.
#[derive(Serialize)]
pub struct Splice<'a> {
    above: usize,
    /// None for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    removed: Option<usize>,
    lines: Vec<&'a str>,
    cursor: usize,
}

impl ChangeList {
    pub(crate) fn new(
        (conversation, entry): (Conversation, Entry),
        changes: Changes,
        stamps: Option<Vec<Option<i64>>>,
        scope: &Scope,
        earlier: Option<&Self>,
    ) -> Self {
        let turns = BTreeSet::from_iter(changes.active_edits().map(|edit| edit.turn));
        let asked = scope.message_index.and_then(|index| changes.turn_at(index, conversation.chat.messages.len()).ok());
        let turn = scope.turn.or(asked.filter(|turn| turns.contains(turn)));
        let mut files = changes.net(turn);
        files.sort_by(|one, other| one.path.cmp(&other.path));
        let layout = Layout::of(&entry.title, (&conversation, &changes), &files, turn);
        let mut chat = conversation.chat;
        chat.messages = Vec::new();
        let length = layout.heading.len() + layout.files.iter().map(|file| file.body.len() + 1).sum::<usize>();
        let listing = Arc::new(Listing { chat, entry, changes, stamps, turn, turns, files, layout });
        let chosen = earlier.map(|earlier| earlier.chosen.clone()).unwrap_or_default();
        let mut list = Self { listing, starts: Vec::new(), chosen };
        let was_expanded = |file: &NetChange| {
            let earlier = earlier.filter(|earlier| earlier.listing.turn == turn)?;
            Some(earlier.is_expanded(earlier.index_of(&file.path)?))
        };
        let wanted = |file: &NetChange| was_expanded(file).or(list.chosen.get(&file.path).copied());
        let expanded = Vec::from_iter(list.listing.files.iter().map(|it| wanted(it).unwrap_or(length <= scope.height)));
        list.expand(expanded, MAX_EXPANDED_LINES);
        list
    }

    /// Whether this is what `scope` lists of a chat whose files have these `stamps`.
    pub(crate) fn is_current(&self, stamps: &[Option<i64>], scope: &Scope) -> bool {
        self.listing.stamps.as_deref() == Some(stamps)
            && scope.turn == self.listing.turn
            && scope.message_index.is_none()
    }

    /// Expands the files that are `wanted` and no others, as long as their hunks have at most `room` lines.
    fn expand(&mut self, wanted: impl IntoIterator<Item = bool>, mut room: usize) {
        let mut line = self.listing.layout.heading.len() + 1;
        self.starts = vec![line];
        for (file, is_wanted) in self.listing.layout.files.iter().zip(wanted) {
            let shown = if is_wanted && file.body.len() <= room { file.body.len() } else { 0 };
            (line, room) = (line + 1 + shown, room - shown);
            self.starts.push(line);
        }
    }

    fn is_expanded(&self, file: usize) -> bool {
        self.starts[file + 1] > self.starts[file] + 1
    }

    fn index_of(&self, path: &str) -> Option<usize> {
        self.listing.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    fn end(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    fn spot(&self, line: usize) -> Option<Spot> {
        let file = self.starts.partition_point(|&start| start <= line).checked_sub(1)?;
        let hunks = &self.listing.layout.files.get(file)?.hunks;
        let Some(at) = (line - self.starts[file]).checked_sub(1) else {
            return Some(Spot { file, hunk: None, line: None });
        };
        let hunk = hunks.partition_point(|&header| header <= at).checked_sub(1)?;
        Some(Spot { file, hunk: Some(hunk), line: (at - hunks[hunk]).checked_sub(1) })
    }

    fn line(&self, line: usize) -> Option<&Line> {
        let Layout { heading, files } = &self.listing.layout;
        let Some(Spot { file, .. }) = self.spot(line) else { return heading.get(line.checked_sub(1)?) };
        (line - self.starts[file]).checked_sub(1).map_or(Some(&files[file].row), |at| files[file].body.get(at))
    }

    fn texts(&self, lines: std::ops::Range<usize>) -> Vec<&str> {
        lines.filter_map(|line| Some(self.line(line)?.text.as_str())).collect()
    }

    /// The highlights of a line.
    pub fn marks(&self, line: usize) -> &[(usize, usize, Style)] {
        self.line(line).map_or(&[], |line| &line.marks)
    }

    /// The one turn that is listed.
    pub fn turn(&self) -> Option<TurnId> {
        self.listing.turn
    }

    /// Why there is nothing to list, if so.
    pub fn why_empty(&self) -> Option<&'static str> {
        let Listing { files, turns, changes, turn, .. } = &*self.listing;
        let was_rewound = turns.is_empty() && changes.record.list.rewound().next().is_some();
        (files.is_empty() && (turn.is_none() || turns.is_empty())).then_some(match changes.last_command {
            _ if was_rewound => "This chat's changes have been taken back",
            Some(_) => "This chat ran commands whose changes were not recorded",
            None => "This chat has changed no file",
        })
    }

    /// All the lines, with the cursor as near as can be to what it was on in an `earlier` list.
    pub fn drawing(&self, earlier: Option<(&Self, usize)>) -> Splice<'_> {
        let kept = earlier.and_then(|(earlier, line)| {
            let Some(Spot { file, hunk, .. }) = earlier.spot(line) else { return Some(line.min(self.starts[0])) };
            let is_same_scope = earlier.turn() == self.turn();
            let Some(own) = self.index_of(&earlier.listing.files[file].path) else {
                return is_same_scope.then(|| self.starts[file.min(self.starts.len().saturating_sub(2))]);
            };
            let (hunks, start) = (&self.listing.layout.files[own].hunks, self.starts[own]);
            Some(match hunk.filter(|_| is_same_scope && self.is_expanded(own)) {
                Some(_) if *hunks == earlier.listing.layout.files[file].hunks => start + line - earlier.starts[file],
                Some(hunk) => start + 1 + hunks[hunk.min(hunks.len() - 1)],
                None => start,
            })
        });
        let cursor = kept.unwrap_or(self.starts[0]).min(self.end() - 1);
        Splice { above: 0, removed: None, lines: self.texts(1..self.end()), cursor }
    }

    /// Expands or collapses the file at `line`, or all files if that is in the heading.
    pub fn toggle(&mut self, line: usize) -> Splice<'_> {
        let (count, end) = (self.listing.files.len(), self.end());
        let file = self.spot(line).map(|spot| spot.file);
        let files = file.map_or(0..count, |file| file..file + 1);
        let (expands, old) =
            (!files.clone().any(|it| self.is_expanded(it)), self.starts[files.start]..self.starts[files.end]);
        let wanted =
            Vec::from_iter((0..count).map(|it| if files.contains(&it) { expands } else { self.is_expanded(it) }));
        self.chosen.extend(self.listing.files[files].iter().map(|file| (file.path.clone(), expands)));
        self.expand(wanted, if file.is_some() { usize::MAX } else { MAX_EXPANDED_LINES });
        let lines = self.texts(old.start..old.end + self.end() - end);
        Splice { above: old.start - 1, removed: Some(old.len()), lines, cursor: file.map_or(line, |_| old.start) }
    }

    /// The line of the file or hunk that is so many `steps` from `line`, or as far as there is one.
    pub fn step(&self, line: usize, steps: isize) -> usize {
        let of_file = |(file, &start): (usize, &usize)| {
            let hunks = self.listing.layout.files[file].hunks.iter().filter(move |_| self.is_expanded(file));
            [start].into_iter().chain(hunks.map(move |header| start + 1 + header))
        };
        let stops = self.starts[..self.starts.len() - 1].iter().enumerate().flat_map(of_file);
        let count = steps.unsigned_abs();
        let found = match steps > 0 {
            true => stops.filter(|&stop| stop > line).take(count).last(),
            false => stops.rev().filter(|&stop| stop < line).take(count).last(),
        };
        found.unwrap_or(line)
    }

    /// The latest turn that made what is at `line`, or any change.
    pub fn turn_at(&self, line: usize) -> Option<TurnId> {
        let Some(Spot { file, hunk, .. }) = self.spot(line) else { return self.listing.turns.last().copied() };
        let file = &self.listing.files[file];
        hunk.map_or(&file.edits, |hunk| &file.hunks[hunk].1).iter().map(|author| author.turn).max()
    }

    /// The turn with edits that is so many `steps` from the turn `own`, or else from either end.
    pub fn turn_from(&self, own: Option<TurnId>, steps: isize) -> Option<TurnId> {
        let (turns, count) = (self.listing.turns.iter().copied(), steps.unsigned_abs());
        match steps > 0 {
            true => turns.filter(|&turn| own.is_none_or(|own| turn > own)).take(count).last(),
            false => turns.rev().filter(|&turn| own.is_none_or(|own| turn < own)).take(count).last(),
        }
    }

    /// What takes back the hunk or the file at `line`, and whether that is a hunk.
    pub fn selection(&self, line: usize) -> Option<(Selection, bool)> {
        let Spot { file, hunk, .. } = self.spot(line)?;
        let file = &self.listing.files[file];
        let hunk = hunk.filter(|_| file.status == Status::Modified || file.hunks.len() > 1);
        let keys = hunk.map_or(&file.edits, |hunk| &file.hunks[hunk].1).iter().map(|it| it.key.clone()).collect();
        Some((Selection { keys, is_whole_file: hunk.is_none() && self.turn().is_none() }, hunk.is_some()))
    }
}
