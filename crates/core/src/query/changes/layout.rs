//! The lines of the list of changes: a heading, and for each file a row and its hunks.

use std::collections::{BTreeSet, HashMap};

use crate::chat::{Conversation, TurnId, assent};
use crate::code::edits::net::{Author, NetChange, Status};
use crate::code::edits::{Changes, Doubt};
use crate::render::reader::lines::{Line, Style};
use crate::text;

/// More lines would hold the editor up when a file is expanded.
const MAX_FILE_LINES: usize = 10_000;
/// Neovim measures a whole line at each move in it.
const MAX_LINE_CHARS: usize = 1000;
const PROMPT_CHARS: usize = 200;
/// The counts after a longer path are out of line, so that the others stay on a narrow screen.
const ALIGNED_PATH_CELLS: usize = 56;

pub struct File {
    pub row: Line,
    pub body: Vec<Line>,
    /// The index in `body` of each hunk's header.
    pub hunks: Vec<usize>,
}

pub struct Layout {
    pub heading: Vec<Line>,
    pub files: Vec<File>,
}

/// By turn, the number (from 1) and the start of its prompt; after a bare "yes", what that agreed to.
struct Prompts(HashMap<TurnId, (usize, String)>);

impl Prompts {
    /// Numbered as `cc-history rewind --to` takes them.
    fn of(conversation: &Conversation, changes: &Changes) -> Self {
        let turns = conversation.turns();
        let said = Vec::from_iter(changes.prompts.iter().filter(|prompt| prompt.message.is_said()));
        let described = |turn: TurnId| {
            let number = said.partition_point(|prompt| prompt.turn <= turn);
            let text = number.checked_sub(1).map(|at| text::headline(&said[at].message.text(), PROMPT_CHARS));
            let agreed = assent::proposal(&turns, turn)
                .map(|reply| format!(" → {}", text::headline(assent::gist(&reply.text()), PROMPT_CHARS)));
            (turn, (number, text::one_line(&String::from_iter(text.into_iter().chain(agreed)))))
        };
        Self(BTreeSet::from_iter(changes.edits.iter().map(|edit| edit.turn)).into_iter().map(described).collect())
    }

    /// Such as `prompts 1, 3: Fix it`, with the text of the last.
    fn describe(&self, authors: &[Author]) -> String {
        let prompts = BTreeSet::from_iter(authors.iter().filter_map(|author| self.0.get(&author.turn)));
        let numbers = Vec::from_iter(prompts.iter().map(|(number, _)| number.to_string())).join(", ");
        let noun = if prompts.len() > 1 { "prompts" } else { "prompt" };
        prompts.last().map(|(_, text)| format!("  {noun} {numbers}: {text}")).unwrap_or_default()
    }
}

impl Layout {
    /// `files` are the changes of the one `turn`, or of all.
    pub fn of(
        title: &str,
        (conversation, changes): (&Conversation, &Changes),
        files: &[NetChange],
        turn: Option<TurnId>,
    ) -> Self {
        let prompts = Prompts::of(conversation, changes);
        let mut heading = vec![Line::of([(text::label(title).as_str(), Style::Heading)])];
        let scope = match turn.and_then(|turn| prompts.0.get(&turn)) {
            Some((number, text)) => format!("Prompt {number}: {text}"),
            None => "The whole chat".into(),
        };
        heading.push(Line::of([(scope.as_str(), Style::Me)]));
        let total = files.iter().map(NetChange::counts).fold([0, 0], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
        heading.push(match files.len() {
            0 => Line::of([("No changes", Style::Detail)]),
            count => with_counts(text::counted(count, "file", "files"), total),
        });
        if changes.last_command.is_some_and(|last| turn.is_none_or(|turn| turn <= last)) {
            heading.push(Line::of([("This chat ran commands whose changes were not recorded", Style::Detail)]));
        }
        if changes.has_parts && turn.is_none() {
            heading.push(Line::of([("The older turns are in this session's parts, and left out", Style::Detail)]));
        }
        heading.push(Line::default());
        let widths = files.iter().map(|file| text::width(&text::label(&file.path)));
        let width = widths.filter(|&width| width <= ALIGNED_PATH_CELLS).max().unwrap_or(0);
        let prompts = turn.is_none().then_some(&prompts);
        Self { heading, files: files.iter().map(|file| File::of(file, width, prompts)).collect() }
    }
}

fn with_counts(text: String, [added, removed]: [usize; 2]) -> Line {
    let mut line = Line { text: text + " ", marks: Vec::new() };
    append(&mut line, &format!(" +{added}"), Style::Added);
    append(&mut line, &format!(" -{removed}"), Style::Removed);
    line
}

fn append(line: &mut Line, text: &str, style: Style) {
    line.marks.push((line.text.len(), line.text.len() + text.len(), style));
    line.text += text;
}

fn doubts(authors: &[Author]) -> String {
    let remarks = [(Doubt::Inferred, "  (inferred)"), (Doubt::Whose, "  (may be another's)")];
    let has = |doubt| authors.iter().any(|author| author.doubt == Some(doubt));
    remarks.into_iter().filter(|&(doubt, _)| has(doubt)).map(|(_, remark)| remark).collect()
}

impl File {
    fn of(change: &NetChange, path_width: usize, prompts: Option<&Prompts>) -> Self {
        let (letter, style) = match change.status {
            Status::Created => ('A', Style::Added),
            Status::Modified => ('M', Style::Me),
            Status::Deleted => ('D', Style::Removed),
        };
        let path = text::label(&change.path);
        let padding = " ".repeat(path_width.saturating_sub(text::width(&path)));
        let mut row = with_counts(format!("{letter} {path}{padding}"), change.counts());
        row.marks.push((0, 1, style));
        let lack = if change.is_incomplete { "  (binary, or not all known)" } else { "" };
        append(&mut row, &(doubts(&change.edits) + lack), Style::Detail);

        let (mut body, mut hunks) = (Vec::new(), Vec::new());
        for (hunk, authors) in &change.hunks {
            if body.len() >= MAX_FILE_LINES {
                break;
            }
            hunks.push(body.len());
            let about = doubts(authors) + &prompts.map(|prompts| prompts.describe(authors)).unwrap_or_default();
            body.push(Line::of([(hunk.header().as_str(), Style::Heading), (&about, Style::Detail)]));
            body.extend(hunk.lines.iter().take(MAX_FILE_LINES - body.len()).map(|line| diff_line(line)));
        }
        let hidden = change.hunks.iter().map(|(hunk, _)| hunk.lines.len() + 1).sum::<usize>() - body.len();
        if hidden > 0 {
            body.push(Line::of([(format!("… and {hidden} more; dd shows all").as_str(), Style::Detail)]));
        }
        Self { row, body, hunks }
    }
}

fn diff_line(line: &str) -> Line {
    let text = text::terminal_safe(&text::cut(line.trim_end_matches('\r'), MAX_LINE_CHARS, "…"));
    let style = match line.bytes().next() {
        Some(b'+') => Style::Added,
        Some(b'-') => Style::Removed,
        Some(b'\\') => Style::Detail,
        _ => return Line { text, marks: Vec::new() },
    };
    Line::of([(text.as_str(), style)])
}
