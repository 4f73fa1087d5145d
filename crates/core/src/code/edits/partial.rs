//! Edits of which a rewind has taken back only some runs of lines.
//!
//! A rewind lists such a run as the edit's key, a slash, and the line (from 0) at which the run starts before the edit.
//! To a release that knows only whole edits that names no edit, so there all of the edit still counts.

use std::collections::HashSet;
use std::ops::Range;

use super::{Changes, Edit, Record, State, lines};

/// The key under which a rewind lists the run of the edit `key` that starts at the line `start`.
pub fn run_key(key: &str, start: usize) -> String {
    format!("{key}/{start}")
}

/// The edit's own key in what a rewind lists, and the rest.
pub fn split_key(listed: &str) -> (&str, &str) {
    listed.split_at(listed.find('/').unwrap_or(listed.len()))
}

/// Some of a chat's edits, or of their runs, to be taken back.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub(crate) keys: HashSet<String>,
    /// Whether it has all that the chat did to its file.
    pub(crate) is_whole_file: bool,
}

/// An edit of a whole text, as the runs of lines that it changed.
struct Runs {
    sides: [State; 2],
    /// Each with its key.
    runs: Vec<(String, [Range<usize>; 2])>,
}

fn lines_of(state: &State) -> Vec<&[u8]> {
    lines::split(state.content().map_or(&[], Vec::as_slice))
}

impl Runs {
    /// None unless the record has both texts.
    fn of(edit: &Edit, key: &str, record: &Record) -> Option<Self> {
        let sides = [&edit.before, &edit.after].map(|content| record.state(content));
        sides[0].content().and(sides[1].content())?;
        let runs = lines::changes(&lines_of(&sides[0]), &lines_of(&sides[1]));
        Some(Self { runs: runs.into_iter().map(|run| (run_key(key, run[0].start), run)).collect(), sides })
    }

    /// The file after the edit, had that not made the runs that are `left_out`.
    fn without(&self, left_out: impl Fn(&String) -> bool) -> State {
        let [old, new] = self.sides.each_ref().map(lines_of);
        let (mut kept, mut done) = (Vec::<&[u8]>::new(), 0);
        for (_, [removed, added]) in self.runs.iter().filter(|(key, _)| left_out(key)) {
            kept.extend(new[done..added.start].iter().chain(&old[removed.clone()]));
            done = added.end;
        }
        kept.extend(&new[done..]);
        State::File { content: kept.concat(), mode: self.sides[1].mode() }
    }
}

impl Changes {
    /// Works out what the record's rewinds have left of each edit that they took back in part.
    pub(crate) fn find_remainders(&mut self) {
        let runs: HashSet<String> = self.record.list.rewound().filter(|key| key.contains('/')).cloned().collect();
        let partial: HashSet<&str> = runs.iter().map(|run| split_key(run).0).collect();
        let remainder = |(index, edit): (usize, &Edit)| {
            let key = Some(edit.key()).filter(|key| partial.contains(key.as_str()))?;
            let after = Runs::of(edit, &key, &self.record)?.without(|run| runs.contains(run));
            Some((index, Edit { after: self.record.keep(&after), ..edit.clone() }))
        };
        self.remainders = self.edits.iter().enumerate().filter(|_| !runs.is_empty()).filter_map(remainder).collect();
    }

    /// What is selected of each active edit, as an edit, with the keys under which a rewind lists that.
    pub(crate) fn selected(&mut self, Selection { keys, .. }: &Selection) -> Vec<(Edit, Vec<String>)> {
        let rewound: HashSet<String> = self.record.list.rewound().cloned().collect();
        let touched: HashSet<&str> = keys.iter().map(|key| split_key(key).0).collect();
        let active = self.active().map(|(whole, left)| (whole.key(), whole, left));
        let active = active.filter(|(key, ..)| touched.contains(key.as_str()));
        let active = Vec::from_iter(active.map(|(key, whole, left)| (key, whole.clone(), left.clone())));
        let select = |(key, whole, left): (String, Edit, Edit)| {
            if keys.contains(&key) {
                return Some((left, vec![key]));
            }
            let runs = Runs::of(&whole, &key, &self.record)?;
            let standing = runs.runs.iter().map(|(run, _)| run.clone()).filter(|run| !rewound.contains(run));
            let (chosen, others): (Vec<_>, Vec<_>) = standing.partition(|run| keys.contains(run));
            if chosen.is_empty() {
                return None;
            } else if others.is_empty() && !left.before.differs_in_mode(&left.after) {
                return Some((left, vec![key]));
            }
            let before = runs.without(|run| rewound.contains(run) || keys.contains(run));
            Some((Edit { before: self.record.keep(&before), ..left }, chosen))
        };
        active.into_iter().filter_map(select).collect()
    }
}
