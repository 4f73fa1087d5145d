//! Edits as unified diffs.

use std::borrow::Cow;

use super::{Changes, Doubt, Edit, State, by_file, grouped, joined, lines};
use crate::text;

const CONTEXT_LINES: usize = 3;

impl Changes {
    /// The diff of all the chat's edits that have not been rewound.
    pub fn diff(&self) -> String {
        let edits = by_file(self.active_edits()).into_iter().flat_map(|(_, edits)| joined(&edits));
        let diffs = edits.map(|edit| {
            let (before, after) = (self.record.state(&edit.before), self.record.state(&edit.after));
            let diff = if edit.is_part { of_part } else { of_file }(&edit.path, &before, &after);
            let remark = match edit.doubt().filter(|_| !diff.is_empty()) {
                Some(Doubt::Inferred) => "# Only inferred from the tool's arguments:\n",
                Some(Doubt::Whose) => "# It is not known whose change this was:\n",
                _ => "",
            };
            remark.to_owned() + &diff
        });
        diffs.collect()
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
        let mut counts = [0, 0];
        for edit in joined(edits) {
            let states = [&edit.before, &edit.after].map(|content| self.record.state(content));
            let [old, new] = states.each_ref().map(|state| lines::split(state.content().map_or(&[], Vec::as_slice)));
            for [removed, added] in lines::changes(&old, &new) {
                counts = [counts[0] + added.len(), counts[1] + removed.len()];
            }
        }
        counts
    }
}

/// The diff of a whole file, with its `---` and `+++` header.
pub(crate) fn of_file(path: &str, before: &State, after: &State) -> String {
    if before.is_same(after) {
        return String::new();
    }
    let name = |side: &str, state: &State| match state {
        State::Absent => "/dev/null".into(),
        _ => format!("{side}/{}", text::one_line(path.trim_start_matches('/'))),
    };
    let hunks = match (as_text(before), as_text(after)) {
        (Some(before), Some(after)) => hunks(&before, &after),
        _ => String::from("\\ The content is binary, or was not kept\n"),
    };
    format!("--- {}\n+++ {}\n{hunks}", name("a", before), name("b", after))
}

fn hunks(before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|text| lines::split(text.as_bytes()));
    let mut diff = String::new();
    for group in lines::changes(&old, &new).chunk_by(|[one, _], [next, _]| next.start - one.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (above, below) = (first[0].start.min(CONTEXT_LINES), (old.len() - last[0].end).min(CONTEXT_LINES));
        let [old_range, new_range] = [0, 1].map(|side| match (first[side].start - above, last[side].end + below) {
            (start, end) if end == start + 1 => end.to_string(),
            (start, end) => format!("{},{}", start + usize::from(end > start), end - start),
        });
        diff += &format!("@@ -{old_range} +{new_range} @@\n");
        let mut add = |mark: &str, lines: &[&[u8]]| {
            for line in lines.iter().map(|line| String::from_utf8_lossy(line)) {
                let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                diff.extend([if line == "\n" { mark.trim() } else { mark }, &line, end]);
            }
        };
        let mut done = first[0].start - above;
        for [removed, added] in group {
            add(" ", &old[done..removed.start]);
            add("-", &old[removed.clone()]);
            add("+", &new[added.clone()]);
            done = removed.end;
        }
        add(" ", &old[done..done + below]);
    }
    diff
}

/// The diff of a part of a file, without line numbers, since the part's place is not known.
fn of_part(path: &str, before: &State, after: &State) -> String {
    let [before, after] = [before, after].map(|part| match part.content() {
        Some(text) if !text.is_empty() && !text.ends_with(b"\n") => State::of([text, &b"\n"[..]].concat()),
        _ => part.clone(),
    });
    let diff = of_file(path, &before, &after);
    diff.split_inclusive('\n').map(|line| if line.starts_with("@@") { "@@ @@\n" } else { line }).collect()
}

fn as_text(state: &State) -> Option<Cow<'_, str>> {
    match state {
        State::Absent => Some("".into()),
        State::Unknown => None,
        State::Link(target) => Some(format!("A link to {}\n", target.display()).into()),
        State::File { content, .. } => (!content.contains(&0)).then(|| String::from_utf8_lossy(content)),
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
