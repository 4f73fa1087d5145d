//! Reverses a hunk of a diff that an agent has reported. Its context says where it is, so all of that must still stand.

use super::SkipReason;
use super::reverse::file;
use crate::code::edits::State;
use crate::code::edits::diff::with_line_ends_of;

/// `found` with the lines `old` in place of the lines `new`, which began at `line`.
pub fn reverse(found: &State, old: &State, new: &State, line: u32) -> Result<State, SkipReason> {
    let (old, new) = old.content().zip(new.content()).ok_or(SkipReason::NotKept)?;
    let (content, mode) = match found {
        State::File { content, mode } => (content, *mode),
        State::Absent => return Err(SkipReason::Removed),
        _ => return Err(SkipReason::Replaced),
    };
    let [old, new] = [old, new].map(|side| with_line_ends_of(content, side));
    let (all, old, new) = (lines(content), lines(&old), lines(&new));
    let (places, restored) = (find(&all, &new), find(&all, &old));
    let is_at_line = |(at, _): &&(usize, Indent)| at + 1 == line as usize;
    let (at, indent) = match (&*places, places.iter().find(is_at_line)) {
        // The user has put the lines back already. What the edit left of them is then there too, if it only removed.
        _ if restored.iter().any(|it| is_at_line(&it)) && (places.is_empty() || old.len() > new.len()) => {
            return Ok(found.clone());
        }
        ([], _) if restored.len() == 1 => return Ok(found.clone()),
        ([], _) => return Err(SkipReason::Conflict),
        (_, Some(place)) | ([place], _) => place,
        _ => return Err(SkipReason::Ambiguous),
    };
    let old = old.iter().flat_map(|line| indent.apply(line));
    file(all[..*at].concat().into_iter().chain(old).chain(all[at + new.len()..].concat()).collect(), mode)
}

/// How the indentation of the file differs from that of the diff.
enum Indent<'a> {
    /// opencode strips what all the lines of a diff share. For most diffs this is empty.
    Prefixed(&'a [u8]),
    /// Claude Code shows a leading tab as two spaces.
    Tabs,
}

impl Indent<'_> {
    fn apply(&self, line: &[u8]) -> Vec<u8> {
        match self {
            _ if line.trim_ascii().is_empty() => line.into(),
            Self::Prefixed(prefix) => [prefix, line].concat(),
            Self::Tabs => {
                let tabs = line.iter().take_while(|&&byte| byte == b' ').count() / 2;
                [&b"\t".repeat(tabs), &line[2 * tabs..]].concat()
            }
        }
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Each line, from 0, at which `all` has the `wanted` lines. No lines at all are found only in an empty file.
fn find<'a>(all: &[&'a [u8]], wanted: &[&[u8]]) -> Vec<(usize, Indent<'a>)> {
    let Some(first) = wanted.iter().position(|line| !line.trim_ascii().is_empty()) else {
        return Vec::from_iter((all == wanted).then_some((0, Indent::Prefixed(b""))));
    };
    let fits = |(at, window): (usize, &[&'a [u8]])| {
        let is_alike = |(own, line): (&&[u8], &&[u8])| own.trim_ascii() == line.trim_ascii();
        window.iter().zip(wanted).all(is_alike).then_some(())?;
        let prefix = window[first].strip_suffix(wanted[first]).map(Indent::Prefixed);
        let is_exact = |indent: &Indent| {
            window.iter().zip(wanted).all(|(own, line)| *own == indent.apply(line) || own.trim_ascii().is_empty())
        };
        Some((at, prefix.into_iter().chain([Indent::Tabs]).find(is_exact)?))
    };
    all.windows(wanted.len()).enumerate().filter_map(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_is_reversed_only_where_its_context_stands() {
        let (old, new) = ("f:\n  n = 3\nend\n", "f:\n  n = 5\nend\n");
        for (found, expected) in [
            ("x\nf:\n  n = 5\nend\n", Some("x\nf:\n  n = 3\nend\n")),
            ("f:\r\n  n = 5\r\nend\r\n", Some("f:\r\n  n = 3\r\nend\r\n")),
            ("f:\n\tn = 5\nend\n", Some("f:\n\tn = 3\nend\n")),
            ("\tf:\n\t  n = 5\n\tend\n", Some("\tf:\n\t  n = 3\n\tend\n")),
            (old, Some(old)),
            ("f:\n  n = 4\nend\ng:\n  n = 5\nend\n", None),
            ("f:\n     n = 5\nend\n", None),
            ("\nf:\n  n = 5\nend\nf:\n  n = 5\nend\n", None),
        ] {
            let reversed = reverse(&State::of(found), &State::of(old), &State::of(new), 1);
            assert_eq!(reversed.ok(), expected.map(State::of), "{found:?}");
        }
    }
}
