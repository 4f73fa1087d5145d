//! Computes a file's state without some edits, keeping every other change. No file is touched here.

use memchr::memmem;

use super::layout::Layout;
use super::merge::{self, Winner};
use super::{Conflicts, SkipReason};
use crate::code::edits::diff::with_line_ends_of;
use crate::code::edits::lines;
use crate::code::edits::{Doubt, Edit, MAX_FILE_BYTES, Record, State, replace_once};

/// A change to take back: the states before and after it, and the edit that they are of.
pub struct Step<'a> {
    pub before: State,
    pub after: State,
    /// None for a rewind that is being undone.
    pub edit: Option<&'a Edit>,
}

impl<'a> Step<'a> {
    pub fn of(edit: &'a Edit, record: &Record) -> Self {
        Self { before: record.state(&edit.before), after: record.state(&edit.after), edit: Some(edit) }
    }
}

/// What a file is to become.
pub struct Reversed {
    pub state: State,
    pub has_markers: bool,
}

/// `found` without the `steps`, which are oldest first. If any conflicts, `conflicts` says what to do.
pub fn resolved<'a>(
    found: &State,
    steps: impl DoubleEndedIterator<Item = Step<'a>> + Clone,
    conflicts: Conflicts,
) -> Result<Reversed, SkipReason> {
    let all = |winner| steps.clone().rev().try_fold(found.clone(), |state, step| reverse(&state, &step, winner));
    let plain = |state| Reversed { state, has_markers: false };
    let reason = match all(Winner::Neither) {
        Err(reason) if reason.is_conflict() => reason,
        settled => return settled.map(plain),
    };
    match conflicts {
        Conflicts::Stop | Conflicts::Skip => Err(reason),
        Conflicts::Restore => {
            let first = steps.clone().next().filter(|step| step.edit.is_none_or(|edit| !edit.is_part));
            match first.map(|step| step.before).filter(|before| *before != State::Unknown) {
                Some(State::File { content, mode }) => {
                    let content =
                        found.content().map_or(content.clone(), |now| with_line_ends_of(now, &content).into());
                    file(content, mode.or(found.mode())).map(plain)
                }
                Some(before) => Ok(plain(before)),
                None => all(Winner::Earlier).map(plain),
            }
        }
        Conflicts::RestoreLines => all(Winner::Earlier).map(plain),
        Conflicts::Markers => {
            let (present, earlier) = (all(Winner::Present)?, all(Winner::Earlier)?);
            if present.is_same(&earlier) {
                return Ok(plain(present));
            }
            let (ours, theirs) = text(&present).zip(text(&earlier)).ok_or(SkipReason::NotText)?;
            let state = file(merge::with_markers(ours, theirs), present.mode().or(earlier.mode()))?;
            Ok(Reversed { state, has_markers: true })
        }
    }
}

fn text(state: &State) -> Option<&[u8]> {
    if *state == State::Absent {
        Some(b"")
    } else {
        state.content().map(Vec::as_slice).filter(|text| !text.contains(&0))
    }
}

fn reverse(found: &State, Step { before, after, edit }: &Step, winner: Winner) -> Result<State, SkipReason> {
    let is_part = edit.is_some_and(|edit| edit.is_part);
    let has_its_mode = before.differs_in_mode(after) && found.mode() == after.mode();
    if !is_part && !has_its_mode && (found.is_same(before) || before.is_same(after)) {
        return Ok(found.clone());
    }
    // An undo cannot itself be undone, so it gives up no byte.
    let (doubt, layout) = (edit.and_then(Edit::doubt), edit.map_or(Layout::Exact, |edit| Layout::of(&edit.path)));
    let reversed = match edit.and_then(|edit| edit.line) {
        _ if *before == State::Unknown => Err(SkipReason::NotKept),
        Some(line) => hunk(found, [before, after], line, layout, winner),
        None if is_part => part(found, before, after),
        None => whole(found, [before, after], layout, winner),
    };
    match (reversed, doubt, winner) {
        (Err(reason), ..) if !reason.is_conflict() => Err(reason),
        (Ok(state), ..) if state == *found => Ok(state),
        (Ok(_) | Err(_), Some(doubt), Winner::Neither) => Err(match doubt {
            Doubt::Inferred => SkipReason::Inferred,
            Doubt::Whose => SkipReason::Whose,
            Doubt::WasNew => SkipReason::MayHaveExisted,
        }),
        (Err(_), _, Winner::Present) | (Ok(_), Some(_), Winner::Present) => Ok(found.clone()),
        (Err(_), _, Winner::Earlier) if !is_part => Ok(before.clone()),
        (reversed, ..) => reversed,
    }
}

fn whole(found: &State, [before, after]: [&State; 2], layout: Layout, winner: Winner) -> Result<State, SkipReason> {
    // Restore the old mode if the edit changed it, as deleting and creating a file again does.
    let mode = if before.differs_in_mode(after) && found.mode() == after.mode() { before } else { found }.mode();
    match (found, before, after) {
        (_, _, State::Unknown) => Err(SkipReason::NotKept),
        (State::File { content, .. }, State::File { content: before, .. }, State::File { content: after, .. }) => {
            if content == after {
                return file(before.clone(), mode);
            } else if [content, before, after].iter().any(|bytes| bytes.contains(&0)) {
                return Err(SkipReason::Conflict);
            }
            // The user, or git, may have converted the line ends since.
            let converts = with_line_ends_of(content, after) != *after;
            let [before, after] =
                [before, after].map(|it| if converts { with_line_ends_of(content, it) } else { it.into() });
            file(merge::reversed([&after, content, &before], layout, winner).ok_or(SkipReason::Conflict)?, mode)
        }
        _ if found.is_same(after) => Ok(before.clone()),
        (State::File { content, .. }, State::Absent, State::File { content: after, .. })
            if text(found).is_some() && layout.is_same(after, content) =>
        {
            Ok(State::Absent)
        }
        (State::Absent, ..) => Err(SkipReason::Removed),
        (State::File { .. }, State::Absent, _) => Err(SkipReason::ChangedSinceCreated),
        _ => Err(SkipReason::Replaced),
    }
}

/// Puts the lines `old` in place of the lines `new`, which began at `line`.
fn hunk(
    found: &State,
    [old, new]: [&State; 2],
    line: u32,
    layout: Layout,
    winner: Winner,
) -> Result<State, SkipReason> {
    let (content, [old, new]) = sides(found, old, new)?;
    let [old, new] = [old, new].map(|side| with_line_ends_of(content, side));
    let place = match super::hunk::place(content, [&old, &new], line, winner == Winner::Earlier)? {
        Some(place) => place,
        None => return Ok(found.clone()),
    };
    let (above, present, below) = (&content[..place.start], &content[place.clone()], &content[place.end..]);
    let mut reversed = merge::reversed([&new, present, &old], layout, winner).ok_or(SkipReason::Conflict)?;
    // Claude Code's diffs show tabs as spaces.
    let has_indent = |text: &[u8], start: &[u8]| lines::split(text).iter().any(|line| line.starts_with(start));
    let may_be_tabs = || layout == Layout::Exact || !has_indent(content, b"  ") && has_indent(content, b"\t");
    if winner != Winner::Earlier && has_indent(&reversed, b"  ") && !has_indent(present, b"  ") && may_be_tabs() {
        return Err(SkipReason::Inferred);
    } else if !below.is_empty() && !reversed.is_empty() && !reversed.ends_with(b"\n") {
        reversed.push(b'\n');
    }
    file([above, &reversed, below].concat(), found.mode())
}

/// Reverses an edit of which only the replaced and the new text are known. The new text must occur exactly once.
fn part(found: &State, old: &State, new: &State) -> Result<State, SkipReason> {
    let (content, [old, new]) = sides(found, old, new)?;
    let has = |text: &[u8], part: &[u8]| memmem::find(text, &with_line_ends_of(text, part)).is_some();
    match replace_once(content, new, old) {
        // The edit removed lines, and they are back already.
        Some(_) if has(old, new) && has(content, old) => Ok(found.clone()),
        Some(_) if is_within_word(content, new) => Err(SkipReason::Conflict),
        Some(content) => file(content, found.mode()),
        None if new.is_empty() => Err(SkipReason::NotKept),
        None => Err(if has(content, new) { SkipReason::Ambiguous } else { SkipReason::Conflict }),
    }
}

/// The content of the file that a part is to be reversed in, and the part's two texts.
fn sides<'a>(found: &'a State, old: &'a State, new: &'a State) -> Result<(&'a [u8], [&'a [u8]; 2]), SkipReason> {
    let (old, new) = old.content().zip(new.content()).ok_or(SkipReason::NotKept)?;
    match found {
        State::File { content, .. } => Ok((content, [old, new])),
        State::Absent => Err(SkipReason::Removed),
        _ => Err(SkipReason::Replaced),
    }
}

/// Whether `part` starts or ends in the middle of a word of `text`, as `timeout = 60` does in `read_timeout = 600`.
fn is_within_word(text: &[u8], part: &[u8]) -> bool {
    let part = with_line_ends_of(text, part);
    let is_in_word = |at: usize| text.get(at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let splits_word = |at: usize| at > 0 && is_in_word(at - 1) && is_in_word(at);
    memmem::find(text, &part).is_some_and(|at| splits_word(at) || splits_word(at + part.len()))
}

/// A file's state. Fails if the content is too large to record, since the rewind could then not be undone.
fn file(content: Vec<u8>, mode: Option<u32>) -> Result<State, SkipReason> {
    if content.len() > MAX_FILE_BYTES { Err(SkipReason::Unreadable) } else { Ok(State::File { content, mode }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` is a line end.
    fn reversed([old, new]: [&str; 2], line: u32, found: &str, winner: Winner) -> Option<String> {
        let [old, new, found] = [old, new, found].map(|text| State::of(text.replace('|', "\n")));
        let state = hunk(&found, [&old, &new], line, Layout::Free, winner).ok()?;
        Some(String::from_utf8_lossy(state.content()?).replace('\n', "|"))
    }

    #[test]
    fn a_hunk_is_reversed_only_where_its_context_stands() {
        let sides = ["f:|  n = 3|end|", "f:|  n = 5|end|"];
        for (found, expected) in [
            ("x|f:|  n = 5|end|", Some("x|f:|  n = 3|end|")),
            ("f:\r|  n = 5\r|end\r|", Some("f:\r|  n = 3\r|end\r|")),
            ("f:|\tn = 5|end|", Some("f:|\tn = 3|end|")),
            ("\tf:|\t  n = 5|\tend|", Some("\tf:|\t  n = 3|\tend|")),
            ("f:|  n =|    5|end|", Some(sides[0])),
            (sides[0], Some(sides[0])),
            ("f:|  n = 4|end|g:|  n = 5|end|", None),
            ("f:|  n = 4|end|f:|  n = 5|end|", None),
            ("f:|  n = 4|end|f:|  n = 3|end|", None),
            ("f:|  n = 5|end|f:|  n = 5|end|", None),
        ] {
            assert_eq!(reversed(sides, 1, found, Winner::Neither).as_deref(), expected, "{found:?}");
        }
        assert_eq!(reversed(sides, 1, "x|f:|  n = 4|end|z|", Winner::Earlier).unwrap(), "x|f:|  n = 3|end|z|");
    }

    #[test]
    fn too_little_context_is_a_conflict_and_costs_no_other_line() {
        for (sides, line, found, unasked, forced) in [
            (["a|", "a|b|"], 1, "a|", Some("a|"), Some("a|")),
            (["a|", "a|b|"], 1, "a|mine|b|", None, Some("a|")),
            (["n = 3|go|", "n = 5|go|"], 0, "n = 7|go|g|n = 5|go|", None, Some("n = 7|go|g|n = 3|go|")),
            (["n = 3|", "n = 5|"], 0, "top|n = 5|mine|", None, Some("top|n = 3|mine|")),
            (["n = 3|", "n = 5|"], 0, "top|n = 4|mine|", None, None),
            (["a|b|", "a|"], 0, "a|b|", None, Some("a|b|b|")),
            (["a:|  cc|b:|", "a:|b:|"], 1, "a:|b:|\tld|", None, Some("a:|  cc|b:|\tld|")),
        ] {
            let results = [Winner::Neither, Winner::Earlier].map(|winner| reversed(sides, line, found, winner));
            assert_eq!(results.each_ref().map(Option::as_deref), [unasked, forced], "{found:?}");
        }
    }
}
