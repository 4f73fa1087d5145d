//! An agent's own account of an edit: the file before and after, or the hunks of a diff. Unlike the arguments of a call,
//! it says what really happened.

use serde_json::Value;

use super::builder::Builder;
use crate::chat::TurnId;
use crate::chat::tools::Change;
use crate::code::edits::{Edit, State};
use crate::code::project;
use crate::json::items;

/// Changed lines with their context.
#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// The line, from 1, at which `new` starts in the edited file.
    pub line: u32,
    pub old: String,
    pub new: String,
    /// The mark of the last line that was added.
    last: Option<char>,
}

impl Hunk {
    fn starting_at(line: Option<u64>) -> Self {
        Self { line: line.unwrap_or(1).clamp(1, u32::MAX.into()) as u32, ..Self::default() }
    }

    /// Adds a line of a unified diff, without its line end.
    fn push(&mut self, line: &str) {
        let (mark, text) = line.chars().next().map_or((' ', ""), |mark| (mark, &line[mark.len_utf8()..]));
        for (side, other_mark) in [(&mut self.old, '+'), (&mut self.new, '-')] {
            match mark {
                // This says that the line before has no line end.
                '\\' if self.last != Some(other_mark) => _ = side.pop(),
                ' ' | '+' | '-' if mark != other_mark => side.extend([text, "\n"]),
                _ => {}
            }
        }
        self.last = Some(mark);
    }

    /// The hunks of one file's unified diff.
    pub fn parse(diff: &str) -> Vec<Self> {
        let mut hunks = Vec::<Self>::new();
        for line in diff.split_terminator('\n') {
            match (line.strip_prefix("@@ "), hunks.last_mut()) {
                (Some(header), _) => {
                    let start = header.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
                    hunks.push(Self::starting_at(start));
                }
                (None, Some(hunk)) => hunk.push(line),
                (None, None) => {}
            }
        }
        hunks
    }

    /// The hunks in a list of objects with `newStart` and `lines`.
    pub fn listed(list: &Value) -> Vec<Self> {
        let hunk = |listed: &Value| {
            let mut hunk = Self::starting_at(listed["newStart"].as_u64());
            items(&listed["lines"]).iter().filter_map(Value::as_str).for_each(|line| hunk.push(line));
            hunk
        };
        items(list).iter().map(hunk).collect()
    }

    /// The hunks of a diff for display, whose lines are a mark, a line number and the text, with `...` for a gap.
    pub fn numbered(diff: &str) -> Vec<Self> {
        let (mut hunks, mut is_after_gap, mut added) = (Vec::<Self>::new(), true, 0);
        for line in diff.split('\n') {
            let numbered = line.split_at_checked(1).and_then(|(mark, rest)| {
                let (number, text) = rest.trim_start().split_once(' ')?;
                Some((mark, number.parse::<u64>().ok()?, text))
            });
            let Some((mark, number, text)) = numbered else {
                is_after_gap = true;
                continue;
            };
            if std::mem::take(&mut is_after_gap) {
                // Only an added line has its number in the new file.
                hunks.push(Self::starting_at(number.checked_add_signed(if mark == "+" { 0 } else { added })));
            }
            added += i64::from(mark == "+") - i64::from(mark == "-");
            hunks.last_mut().into_iter().for_each(|hunk| hunk.push(&[mark, text].concat()));
        }
        hunks
    }
}

/// The state of a file with this text; unknown if the agent gives none.
pub fn file(text: &Value) -> State {
    text.as_str().map_or(State::Unknown, State::of)
}

impl Builder<'_> {
    /// Notes that the call `id` took the file at `path` from one state to another.
    pub fn edited(&mut self, id: &Value, path: &str, before: &State, after: &State) {
        self.add_account(id, path, [before, after], None);
    }

    /// Notes that the call `id` changed these parts of the file at `path`.
    pub fn patched(&mut self, id: &Value, path: &str, hunks: Vec<Hunk>) {
        for Hunk { line, old, new, .. } in hunks.into_iter().filter(|hunk| hunk.old != hunk.new) {
            self.add_account(id, path, [&State::of(old), &State::of(new)], Some(line));
        }
    }

    /// Notes that the call `id` moved a file, whose content the agent does not give.
    pub fn moved(&mut self, id: &Value, from: &str, to: &str) {
        self.edited(id, from, &State::Unknown, &State::Absent);
        self.edited(id, to, &State::Absent, &State::Unknown);
    }

    /// Notes that the file which the call `id` names was not there before.
    pub fn created(&mut self, id: &Value) {
        let path = self.latest_call(id).and_then(|call| call.path());
        path.inspect(|path| self.created_at(id, path));
    }

    /// Notes that the call `id` made a file at `path`, with the text that its arguments give.
    pub fn created_at(&mut self, id: &Value, path: &str) {
        let asked = self.latest_call(id).map(|call| call.file_edits()).unwrap_or_default();
        let folder = self.info.folder.as_deref().unwrap_or_default();
        let own = asked.into_iter().find(|edit| project::joined(folder, &edit.path) == project::joined(folder, path));
        let after =
            if let Some(Change::Written(text)) = own.map(|it| it.change) { State::of(text) } else { State::Unknown };
        self.edited(id, path, &State::Absent, &after);
    }

    fn add_account(&mut self, id: &Value, path: &str, states: [&State; 2], line: Option<u32>) {
        let call = self.latest_call(id).and_then(|call| Some(call.ids().next()?.to_owned()));
        if call.is_none() || path.is_empty() {
            return;
        }
        let path = project::joined(self.info.folder.as_deref().unwrap_or_default(), path);
        let [before, after] = states.map(|state| self.accounts.keep(state));
        let (turn, at_ms) = (TurnId::default(), self.now.map(|time| time.saturating_mul(1000)));
        self.accounts.list.edits.push(Edit {
            path,
            turn,
            at_ms,
            before,
            after,
            is_part: line.is_some(),
            line,
            call,
            doubt: None,
        });
        self.accounts.save_memory();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_a_diff_gives_the_same_hunks() {
        let unified = "--- a\n+++ b\n@@ -1,2 +1,3 @@\n a\n--- b\n+c\n+\n@@ -9 +10 @@ fn f\n-\tx\n+ y\n";
        let listed = json!([
            {"newStart": 1, "lines": [" a", "--- b", "+c", "+"]},
            {"newStart": 10, "lines": ["-\tx", "+ y"]},
        ]);
        let numbered = "  1 a\n- 2 -- b\n+ 2 c\n+ 3 \n    ...\n- 9 \tx\n+10  y";
        for hunks in [Hunk::parse(unified), Hunk::listed(&listed), Hunk::numbered(numbered)] {
            let found: Vec<_> = hunks.iter().map(|hunk| (hunk.line, &*hunk.old, &*hunk.new)).collect();
            assert_eq!(found, [(1, "a\n-- b\n", "a\nc\n\n"), (10, "\tx\n", " y\n")]);
        }
    }

    #[test]
    fn a_missing_line_end_is_missing_only_on_its_side() {
        let hunk = Hunk::parse("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n").remove(0);
        assert_eq!([hunk.old, hunk.new], ["a", "b\n"]);
    }
}
