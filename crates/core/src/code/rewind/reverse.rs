//! Computes a file's state without some edits, keeping every other change. No file is touched here.

use memchr::memmem;

use super::hunk::Haystack;
use super::merge::{self, Winner};
use super::{Conflicts, SkipReason};
use crate::code::edits::diff::with_line_ends_of;
use crate::code::edits::lines::differ_only_in_space;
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
    let doubt = edit.and_then(Edit::doubt);
    let reversed = match edit.and_then(|edit| edit.line) {
        _ if *before == State::Unknown => Err(SkipReason::NotKept),
        Some(line) => hunk(found, before, after, line, winner),
        None if is_part => part(found, before, after),
        None => whole(found, before, after, winner),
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

fn whole(found: &State, before: &State, after: &State, winner: Winner) -> Result<State, SkipReason> {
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
            file(merge::reversed(&after, content, &before, winner).ok_or(SkipReason::Conflict)?, mode)
        }
        _ if found.is_same(after) => Ok(before.clone()),
        (State::File { content, .. }, State::Absent, State::File { content: after, .. })
            if text(found).is_some() && differ_only_in_space(content, after) =>
        {
            Ok(State::Absent)
        }
        (State::Absent, ..) => Err(SkipReason::Removed),
        (State::File { .. }, State::Absent, _) => Err(SkipReason::ChangedSinceCreated),
        _ => Err(SkipReason::Replaced),
    }
}

/// Puts the lines `old` in place of the lines `new`, which began at `line`.
fn hunk(found: &State, old: &State, new: &State, line: u32, winner: Winner) -> Result<State, SkipReason> {
    let (content, [old, new]) = sides(found, old, new)?;
    let (haystack, [old, new]) = (Haystack::new(content), [old, new].map(|side| with_line_ends_of(content, side)));
    let place = match haystack.place(&old, &new, line) {
        Err(reason) if winner != Winner::Neither => haystack.place_by_context(&old, &new).ok_or(reason)?,
        Ok(None) => return Ok(found.clone()),
        place => place?.unwrap_or_default(),
    };
    let [above, present, below] =
        [0..place.start, place.clone(), place.end..haystack.lines.len()].map(|it| haystack.lines[it].concat());
    let mut reversed = merge::reversed(&new, &present, &old, winner).ok_or(SkipReason::Conflict)?;
    if !below.is_empty() && !reversed.is_empty() && !reversed.ends_with(b"\n") {
        reversed.push(b'\n');
    }
    file([above, reversed, below].concat(), found.mode())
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

    #[test]
    fn a_hunk_is_reversed_only_where_its_context_stands() {
        let (old, new) = ("f:\n  n = 3\nend\n", "f:\n  n = 5\nend\n");
        let reversed = |found, winner| hunk(&State::of(found), &State::of(old), &State::of(new), 1, winner).ok();
        for (found, expected) in [
            ("x\nf:\n  n = 5\nend\n", Some("x\nf:\n  n = 3\nend\n")),
            ("f:\r\n  n = 5\r\nend\r\n", Some("f:\r\n  n = 3\r\nend\r\n")),
            ("f:\n\tn = 5\nend\n", Some("f:\n\tn = 3\nend\n")),
            ("\tf:\n\t  n = 5\n\tend\n", Some("\tf:\n\t  n = 3\n\tend\n")),
            ("f:\n  n =\n    5\nend\n", Some(old)),
            (old, Some(old)),
            ("f:\n  n = 4\nend\ng:\n  n = 5\nend\n", None),
            ("x\nf:\n  n = 5\nend\nf:\n  n = 5\nend\n", None),
        ] {
            assert_eq!(reversed(found, Winner::Neither), expected.map(State::of), "{found:?}");
        }
        let without_added =
            |found| hunk(&State::of(found), &State::of("a\n"), &State::of("a\nb\n"), 1, Winner::Neither);
        assert_eq!(["a\n", "a\nmine\nb\n"].map(without_added), [Ok(State::of("a\n")), Err(SkipReason::Conflict)]);
        assert_eq!(reversed("x\nf:\n  n = 4\nend\nz\n", Winner::Earlier), Some(State::of("x\nf:\n  n = 3\nend\nz\n")));
    }
}
