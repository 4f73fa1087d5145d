//! Edits as unified diffs.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use super::net::{NetChange, Status};
use super::{Changes, Doubt, Edit, State, grouped, joined, lines};
use crate::text;

pub(super) const CONTEXT_LINES: usize = 3;
const NOT_SHOWN: &str = "\\ The content is binary, or was not kept\n";

impl Changes {
    /// The diff of all the chat's edits that have not been rewound, with each file once.
    pub fn diff(&self) -> String {
        self.net(None).iter().map(of_change).collect()
    }

    /// Each changed file with its [`Changes::line_counts`], sorted, less what was rewound or may be another's work.
    pub(crate) fn counted_files(&self) -> Vec<(String, [usize; 2])> {
        let own = self.active_edits().filter(|edit| edit.doubt != Some(Doubt::Whose));
        let files = grouped(own, |edit| self.record.list.in_project(&edit.path)).into_iter();
        let mut files = Vec::from_iter(
            files.map(|(_, edits)| (self.record.list.in_project(&edits[0].path), self.line_counts(&edits))),
        );
        files.sort();
        files
    }

    /// How many lines these edits of one file have added and removed, as far as their contents are known.
    pub(crate) fn line_counts(&self, edits: &[&Edit]) -> [usize; 2] {
        let edits = joined(edits);
        NetChange::of(&Vec::from_iter(&edits), &self.record, &HashSet::new()).map_or([0, 0], |net| net.counts())
    }
}

/// Some changes that are close together, with their context.
#[derive(Debug)]
pub(crate) struct Hunk {
    /// Its lines (from 0) before and after, if its place is known.
    pub ranges: Option<[Range<usize>; 2]>,
    /// Each starts with a space, `+`, `-` or `\`, and has no line feed.
    pub lines: Vec<String>,
}

impl Hunk {
    /// None if there are no `runs`. The sides begin at the line `start` of the file, and an empty line is not known.
    pub(super) fn new([old, new]: [&[&[u8]]; 2], runs: &[[Range<usize>; 2]], start: Option<usize>) -> Option<Self> {
        let (first, last, is_known) = (runs.first()?, runs.last()?, |line: &&&[u8]| !line.is_empty());
        let above = old[..first[0].start].iter().rev().take(CONTEXT_LINES).take_while(is_known).count();
        let below = old[last[0].end..].iter().take(CONTEXT_LINES).take_while(is_known).count();
        let mut lines = Vec::new();
        let mut add = |sign: char, texts: &[&[u8]]| {
            for text in texts.iter().filter(is_known).map(|text| String::from_utf8_lossy(text)) {
                lines.push(format!("{sign}{}", text.strip_suffix('\n').unwrap_or(&text)));
                lines.extend((!text.ends_with('\n')).then(|| "\\ No newline at end of file".into()));
            }
        };
        let mut done = first[0].start - above;
        for [removed, added] in runs {
            add(' ', &old[done..removed.start]);
            add('-', &old[removed.clone()]);
            add('+', &new[added.clone()]);
            done = removed.end;
        }
        add(' ', &old[done..done + below]);
        let range =
            |start: usize, side: usize| start + first[side].start.saturating_sub(above)..start + last[side].end + below;
        Some(Self { ranges: start.map(|start| [range(start, 0), range(start, 1)]), lines })
    }

    /// Such as `@@ -1,4 +1,5 @@`.
    pub fn header(&self) -> String {
        let Some(ranges) = &self.ranges else { return "@@ @@".into() };
        let [old, new] = ranges.each_ref().map(|range| match range.len() {
            1 => range.end.to_string(),
            count => format!("{},{count}", range.start + usize::from(count > 0)),
        });
        format!("@@ -{old} +{new} @@")
    }

    fn text(&self) -> String {
        let lines = self.lines.iter().flat_map(|line| [if line == " " { "" } else { line }, "\n"]);
        self.header() + "\n" + &String::from_iter(lines)
    }
}

/// The `---` and `+++` lines of a file that is there, or is not, before and after.
fn header(path: &str, is_there: [bool; 2]) -> String {
    let name = |side: &str, is_there: bool| match is_there {
        true => format!("{side}/{}", text::one_line(path.trim_start_matches('/'))),
        false => "/dev/null".into(),
    };
    format!("--- {}\n+++ {}\n", name("a", is_there[0]), name("b", is_there[1]))
}

fn of_change(NetChange { path, status, hunks, edits, is_incomplete }: &NetChange) -> String {
    let remarks = [
        (Doubt::Inferred, "# Only inferred from the tool's arguments:\n"),
        (Doubt::Whose, "# It is not known whose change this was:\n"),
    ];
    let remarks = remarks.iter().filter(|(doubt, _)| edits.iter().any(|edit| edit.doubt == Some(*doubt)));
    let mut diff = String::from_iter(remarks.map(|(_, remark)| *remark));
    diff += &header(path, [*status != Status::Created, *status != Status::Deleted]);
    diff += if *is_incomplete { NOT_SHOWN } else { "" };
    diff.extend(hunks.iter().map(|(hunk, _)| hunk.text()));
    diff
}

/// The diff of a whole file, with its `---` and `+++` header.
pub(crate) fn of_file(path: &str, before: &State, after: &State) -> String {
    if before.is_same(after) {
        return String::new();
    }
    let header = header(path, [before, after].map(|state| *state != State::Absent));
    let (Some(before), Some(after)) = (as_bytes(before), as_bytes(after)) else { return header + NOT_SHOWN };
    let [old, new] = [&before, &after].map(|text| lines::split(text));
    let runs = lines::changes(&old, &new);
    let groups = runs.chunk_by(|[one, _], [next, _]| next.start - one.end <= 2 * CONTEXT_LINES);
    header + &String::from_iter(groups.filter_map(|runs| Some(Hunk::new([&old, &new], runs, Some(0))?.text())))
}

/// The text that a diff shows for a state; none if it is binary or unknown.
pub(crate) fn as_bytes(state: &State) -> Option<Cow<'_, [u8]>> {
    match state {
        State::Absent => Some(Cow::default()),
        State::Unknown => None,
        State::Link(target) => Some(format!("A link to {}\n", target.display()).into_bytes().into()),
        State::File { content, .. } => (!content.contains(&0)).then(|| content.into()),
    }
}

/// Whether the lines of `text` end in CRLF; none if it has both kinds of line end, or neither.
fn uses_crlf(text: &[u8]) -> Option<bool> {
    let mut ends = memchr::memchr_iter(b'\n', text).map(|at| text[..at].ends_with(b"\r"));
    ends.next().filter(|&first| ends.all(|other| other == first))
}

/// `text` with the line ends of `model`; unchanged if either mixes LF and CRLF.
pub(crate) fn with_line_ends_of<'a>(model: &[u8], text: &'a [u8]) -> Cow<'a, [u8]> {
    let Some((wanted, _)) = uses_crlf(model).zip(uses_crlf(text)).filter(|(wanted, has)| wanted != has) else {
        return text.into();
    };
    let (from, to): (&[u8], &[u8]) = if wanted { (b"\n", b"\r\n") } else { (b"\r\n", b"\n") };
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.flat_map(|line| line.strip_suffix(from).map_or([line, &[]], |bare| [bare, to])).flatten().copied().collect()
}
