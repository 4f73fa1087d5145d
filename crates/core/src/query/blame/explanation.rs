//! Why a line is there, in a few rows: the chat, what was asked, what the LLM said, and the change itself.

use serde::Serialize;
use textwrap::Options;
use textwrap::WordSplitter::NoHyphenation;

use super::Blame;
use crate::chat::{Exchange, Kind, Positioned, Turn, assent};
use crate::code::edits::{Changes, lines};
use crate::code::line_keys::{Key, Lines};
use crate::code::writings::{self, Writing};
use crate::query::Finder;
use crate::{Result, text, time};

/// The cells of a speaker's name, with the space after it.
const SPEAKER_CELLS: usize = 5;
/// No more of a message than this many characters can fit.
const QUOTED_CHARS: usize = 4000;
const CONTEXT_LINES: usize = 2;
/// The most rows for one message, and for the hunk.
const MAX_ROWS: [usize; 2] = [6, 12];

/// A stretch of a row, with its style: `heading`, `detail`, `me`, `added`, `removed`, or none.
type Chunk = (String, &'static str);

/// The rows of a float.
#[derive(Debug, Serialize)]
pub struct Explanation {
    pub(super) rows: Vec<Vec<Chunk>>,
    /// The number (from 1) of the row that shows the blamed line.
    line: usize,
}

/// Rows that do not all fit. They are cut round the row `focus`.
struct Section {
    speaker: Option<Chunk>,
    rows: Vec<Chunk>,
    focus: usize,
}

impl Finder<'_> {
    /// Explains the first line that `blame` has written, in at most `width` cells and `height` rows.
    pub fn explain(&self, blame: &Blame, [width, height]: [usize; 2]) -> Result<Explanation> {
        let (id, (path, key)) = (&blame.hit.name, &blame.first_written);
        let conversation = self.store.conversation(id)?;
        let changes = Changes::new(&conversation, self.store.edits(id).unwrap_or_default());
        let wrote_it = |writing: &Writing| writing.runs.iter().any(|run| run[1..run.len() - 1].contains(key));
        let writing = writings::of(&conversation, &changes, |turn, it| (turn, it) == (blame.turn, path));
        let writing = writing.filter(wrote_it).max_by_key(|writing| writing.at);
        let turns = conversation.turns();
        let turn = turns.iter().rfind(|turn| turn.id <= blame.turn && turn.prompt.is_some()).or(turns.first());

        let cells = width.saturating_sub(SPEAKER_CELLS).max(1);
        let [me, llm] = [("You", "me"), ("LLM", "detail")].map(|(name, style)| (name.to_owned(), style));
        let proposal = assent::proposal(&turns, blame.turn).map(|it| Section::end_of(&llm, &it.text(), cells));
        let prompt = turn.and_then(|turn| turn.prompt).map(|(_, it)| Section::start_of(&me, &it.text(), cells));
        let said = turn.zip(writing.as_ref()).and_then(|(turn, writing)| said_about(turn, writing, *key));
        let said = said.map(|(_, it)| Section::start_of(&llm, &it.text(), cells));
        let hunk = writing.and_then(|writing| hunk(&writing, *key, width));
        let sections = Vec::from_iter([proposal, prompt, said, hunk].into_iter().flatten());

        let mut explanation = Explanation { rows: vec![header(blame, width)], line: 1 };
        for (section, count) in sections.iter().zip(share(&sections, height.saturating_sub(1))) {
            let first = section.focus.saturating_sub(count / 2).min(section.rows.len() - count);
            explanation.line = explanation.rows.len() + 1 + section.focus.saturating_sub(first);
            explanation.rows.extend((first..first + count).map(|at| section.row(at, first..first + count, cells)));
        }
        explanation.line = explanation.line.min(explanation.rows.len());
        Ok(explanation)
    }
}

fn header(Blame { hit, agent, edited_at, .. }: &Blame, width: usize) -> Vec<Chunk> {
    let details = format!(" · {} · {}", text::clip(&text::label(agent), 20), time::relative(*edited_at, time::now()));
    let title = text::clip(&text::label(&hit.entry.title), width.saturating_sub(text::width(&details)));
    vec![(title, "heading"), (details, "detail")]
}

/// How many rows each section gets. They take turns, and the hunk takes two at a time.
fn share(sections: &[Section], mut left: usize) -> Vec<usize> {
    let mut counts = vec![0; sections.len()];
    for _ in 0..MAX_ROWS[1] {
        for (section, count) in sections.iter().zip(&mut counts) {
            let is_hunk = usize::from(section.speaker.is_none());
            let more = (section.rows.len().min(MAX_ROWS[is_hunk]) - *count).min(1 + is_hunk).min(left);
            (*count, left) = (*count + more, left - more);
        }
    }
    counts
}

impl Section {
    fn start_of(speaker: &Chunk, message: &str, cells: usize) -> Self {
        let words = text::one_line(&text::cut(message.trim_start(), QUOTED_CHARS, "…"));
        let rows = textwrap::wrap(&words, Options::new(cells).word_splitter(NoHyphenation))
            .into_iter()
            .map(|row| (row.into_owned(), ""))
            .collect();
        Self { speaker: Some(speaker.clone()), rows, focus: 0 }
    }

    /// A reply ends with what it proposes.
    fn end_of(speaker: &Chunk, message: &str, cells: usize) -> Self {
        let start = text::boundary(message, message.len().saturating_sub(QUOTED_CHARS));
        let section = Self::start_of(speaker, &message[start..], cells);
        Self { focus: section.rows.len() - 1, ..section }
    }

    fn row(&self, at: usize, shown: std::ops::Range<usize>, cells: usize) -> Vec<Chunk> {
        let Some((name, style)) = &self.speaker else { return vec![self.rows[at].clone()] };
        let words = match &self.rows[at..] {
            [(row, _), (next, _), ..] if at + 1 == shown.end => text::clip(&format!("{row} {next} …"), cells),
            rows => rows[0].0.clone(),
        };
        let name = match at == shown.start {
            true if at > 0 => text::fit(name, SPEAKER_CELLS - 1) + "…",
            is_first => text::fit(if is_first { name } else { "" }, SPEAKER_CELLS),
        };
        vec![(name, style), (words, "")]
    }
}

/// The last thing that the LLM said before the call that wrote the line; if it said nothing, the first thing after.
fn said_about<'a>(turn: &Turn<'a>, writing: &Writing, key: Key) -> Option<Positioned<'a>> {
    let after = Lines::of(&writing.texts[1]);
    let line = &after.stream[after.lines.iter().find(|line| line.key == key)?.span.clone()];
    // The editor records no call's id, so there the arguments and the time must tell.
    let likeness = |Exchange { call, result, .. }: &Exchange| {
        let arguments = call.plain_arguments();
        let spells_it = memchr::memmem::find(&Lines::of(arguments.as_bytes()).stream, line).is_some();
        let apart =
            result.and_then(|(_, result)| result.said_at()).zip(writing.at).map(|(one, other)| one.abs_diff(other));
        let is_it = call.ids().any(|id| Some(id) == writing.call.as_deref());
        let can_write = call.path_to_observe().is_some() || call.may_edit() || call.runs_command();
        (
            is_it,
            can_write,
            spells_it,
            arguments.contains(text::base_name(&writing.path)),
            -i128::from(apart.unwrap_or(0)),
        )
    };
    let call = turn.exchanges().iter().rev().max_by_key(|exchange| likeness(exchange)).map(|it| it.reply.0);
    let until = turn.messages.iter().position(|(position, _)| Some(*position) == call).map_or(0, |at| at + 1);
    let (before, after) = turn.messages.split_at(until);
    let mut nearest = before.iter().rev().chain(after).copied();
    nearest.find(|(_, message)| message.kind() == Kind::Reply && !message.text().trim().is_empty())
}

/// The change that has the line, with some context, and without the indentation that all its rows share.
fn hunk(writing: &Writing, key: Key, width: usize) -> Option<Section> {
    let [old, new] = writing.texts.each_ref().map(|text| lines::split(text));
    let (after, changes) = (Lines::of(&writing.texts[1]), lines::changes(&old, &new));
    let mut equal = after.keys().zip(&after.numbers).filter(|(it, _)| *it == key).map(|(_, number)| number - 1);
    let (line, change) = equal.find_map(|line| {
        let change = changes.partition_point(|[_, added]| added.end <= line);
        changes.get(change).filter(|[_, added]| added.contains(&line)).map(|_| (line, change))
    })?;
    let [removed, added] = changes[change].clone();
    let above = changes[..change].last().map_or(0, |[_, it]| it.end).max(added.start.saturating_sub(CONTEXT_LINES));
    let below = changes.get(change + 1).map_or(new.len(), |[_, it]| it.start).min(added.end + CONTEXT_LINES);
    let parts = [
        (&new[above..added.start], ' ', ""),
        (&old[removed.clone()], '-', "removed"),
        (&new[added.clone()], '+', "added"),
        (&new[added.end..below], ' ', ""),
    ];
    let focus = line - above + removed.len();
    let skipped = focus.saturating_sub(MAX_ROWS[1]);
    let rows = parts.iter().flat_map(|(lines, mark, style)| lines.iter().map(move |line| (line, mark, *style)));
    let rows = Vec::from_iter(rows.skip(skipped).take(2 * MAX_ROWS[1]).map(|(line, mark, style)| {
        (text::terminal_safe(String::from_utf8_lossy(line).trim_end()).replace('\t', "  "), mark, style)
    }));
    let indents = rows.iter().filter_map(|(line, ..)| line.find(|it| it != ' '));
    let indent = indents.min().unwrap_or(0);
    let row = |(line, mark, style): &(String, &char, _)| {
        (text::clip(&format!("{mark} {}", line.get(indent..).unwrap_or("")), width), *style)
    };
    Some(Section { speaker: None, rows: rows.iter().map(row).collect(), focus: focus - skipped })
}
