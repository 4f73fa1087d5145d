//! A whole conversation as the reader's buffer shows it, and what to redraw when it has changed.

pub(crate) mod lines;
pub(crate) mod pieces;
#[cfg(test)]
mod tests;

use std::ops::Range;

use lines::Line;
pub use lines::Style;
use pieces::{Piece, Shape};
use serde::Serialize;

use super::blocks::Block;
use super::outline::{self, Headings};
use super::paths::ShortPaths;
use crate::chat::fields::{CREATED_AT, SOURCE};
use crate::chat::{Conversation, Entry, Kind};
use crate::{json, text, time};

/// The reader's lines. Its methods count lines from 1, and messages from 1 among those that are not archived.
#[derive(Debug, Default)]
pub struct Layout {
    /// Each with the number of lines above it.
    pieces: Vec<(usize, Piece)>,
    turns: Vec<TurnStart>,
    /// Each message that is not archived, with the lines that show it and its calls.
    messages: Vec<(usize, Range<usize>)>,
}

#[derive(Debug)]
struct TurnStart {
    line: usize,
    last_message: Option<usize>,
}

/// A change to the buffer. Its lines are counted as they are once the splices before it have been made.
#[derive(Debug, Serialize)]
pub struct Splice<'a> {
    /// How many lines are above it.
    above: usize,
    removed: usize,
    lines: Vec<&'a str>,
    /// The first and last line of each fold in `lines`.
    folds: Vec<[usize; 2]>,
    /// The first line of the removed fold whose place the one in `folds` takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    former_fold: Option<usize>,
}

impl Layout {
    pub(crate) fn of(entry: &Entry, conversation: &Conversation) -> Self {
        let (mut layout, paths) = (Self::default(), ShortPaths::of(&conversation.chat));
        layout.add(header(entry, conversation, &paths));
        let mut headings = Headings::new(conversation);
        for item in outline::items(conversation.messages()) {
            let (blocks, message) = (item.blocks(), item.said.1);
            let is_prompt = message.kind() == Kind::Prompt;
            let speaker = (is_prompt || !blocks.is_empty()).then(|| headings.over(&item)).flatten();
            if let Some(speaker) = speaker.or_else(|| is_prompt.then(|| "Me".into())) {
                layout.add(heading(&speaker));
            }
            if is_prompt {
                layout.turns.push(TurnStart { line: layout.line_count(), last_message: None });
            }
            let first = layout.line_count() + 1;
            blocks.into_iter().flat_map(|it| pieces::of(it, Some(message), &paths)).for_each(|it| layout.add(it));
            for index in item.messages().filter_map(|(position, _)| conversation.message_index(position)) {
                layout.messages.push((index, first..layout.line_count() + 1));
                layout.turns.last_mut().into_iter().for_each(|it| it.last_message = it.last_message.max(Some(index)));
            }
            let stamp = item.stamp.map(|stamp| pieces::of(Block::Stamp(stamp), None, &paths));
            stamp.into_iter().flatten().for_each(|piece| layout.add(piece));
        }
        if let Some(draft) = outline::draft(conversation) {
            draft.heading.into_iter().for_each(|speaker| layout.add(heading(&speaker)));
            draft.blocks.into_iter().flat_map(|it| pieces::of(it, None, &paths)).for_each(|it| layout.add(it));
        }
        layout
    }

    fn add(&mut self, mut piece: Piece) {
        let is_paragraph = |piece: &Piece| piece.shape == Shape::Paragraph;
        if self.pieces.last().is_some_and(|(_, last)| is_paragraph(last) || is_paragraph(&piece)) {
            piece.lines.insert(0, Line::default());
            piece.fold = piece.fold.map(|at| at + 1);
        }
        self.pieces.push((self.line_count(), piece));
    }

    pub(crate) fn line_count(&self) -> usize {
        self.pieces.last().map_or(0, |(above, piece)| above + piece.lines.len())
    }

    /// The piece that has `line` and those after it, and the line's place (from 0) in that piece.
    pub(crate) fn pieces_from(&self, line: usize) -> Option<(impl Iterator<Item = &Piece>, usize)> {
        let at = self.pieces.partition_point(|(above, _)| *above < line).checked_sub(1)?;
        let pieces = self.pieces[at..].iter().map(|(_, piece)| piece);
        (line <= self.line_count()).then(|| (pieces, line - 1 - self.pieces[at].0))
    }

    pub(crate) fn lines_from(&self, line: usize) -> impl Iterator<Item = &Line> {
        self.pieces_from(line).into_iter().flat_map(|(pieces, at)| pieces.flat_map(|piece| &piece.lines).skip(at))
    }

    /// The first byte, end byte and style of each highlight in a line.
    pub fn marks(&self, line: usize) -> &[(usize, usize, Style)] {
        self.lines_from(line).next().map_or(&[], |line| &line.marks)
    }

    /// The first and last line of every fold.
    pub fn folds(&self) -> Vec<[usize; 2]> {
        self.pieces.iter().filter_map(fold).collect()
    }

    /// The line of the prompt that is `steps` after `line`, or before it if negative; else the last or the first line.
    pub fn prompt_from(&self, line: usize, steps: isize) -> usize {
        let at = match steps > 0 {
            true => self.turns.partition_point(|turn| turn.line <= line).checked_add_signed(steps - 1),
            false => self.turns.partition_point(|turn| turn.line < line).checked_add_signed(steps),
        };
        at.map_or(1, |at| self.turns.get(at).map_or(self.line_count(), |turn| turn.line))
    }

    /// The last message of the turn that has `line`, or of the first turn; none if all of that turn is archived.
    pub fn turn_end(&self, line: usize) -> Option<usize> {
        self.turns.get(self.turns.partition_point(|turn| turn.line <= line).saturating_sub(1))?.last_message
    }

    /// The lines of a message, or of the next that is shown.
    pub(crate) fn lines_of(&self, message_index: usize) -> Option<Range<usize>> {
        let shown = self.messages.iter().filter(|(index, lines)| *index >= message_index && !lines.is_empty());
        shown.min_by_key(|(index, _)| *index).map(|(_, lines)| lines.clone())
    }

    /// What turns the lines of `drawn` into these. A chat grows at its end, so pieces are compared by their places.
    pub fn splices(&self, drawn: &Self) -> Vec<Splice<'_>> {
        let shared = self.pieces.len().min(drawn.pieces.len());
        let changed = (0..shared).filter(|&at| self.pieces[at].1 != drawn.pieces[at].1).map(|at| {
            let (above, old) = (self.pieces[at].0, &drawn.pieces[at].1);
            let former_fold = old.fold.map(|first| above + first + 1);
            Splice { former_fold, ..self.splice(at..at + 1, old.lines.len()) }
        });
        let removed = drawn.pieces[shared..].iter().map(|(_, piece)| piece.lines.len()).sum();
        let end = (self.pieces.len() != drawn.pieces.len()).then(|| self.splice(shared..self.pieces.len(), removed));
        changed.chain(end).collect()
    }

    fn splice(&self, pieces: Range<usize>, removed: usize) -> Splice<'_> {
        let pieces = &self.pieces[pieces];
        Splice {
            above: pieces.first().map_or(self.line_count(), |(above, _)| *above),
            removed,
            lines: pieces.iter().flat_map(|(_, piece)| &piece.lines).map(|line| &*line.text).collect(),
            folds: pieces.iter().filter_map(fold).collect(),
            former_fold: None,
        }
    }
}

fn fold((above, piece): &(usize, Piece)) -> Option<[usize; 2]> {
    Some([above + piece.fold? + 1, above + piece.lines.len()])
}

fn heading(speaker: &str) -> Piece {
    let style = if speaker.starts_with("Me") { Style::Me } else { Style::Heading };
    Piece::paragraph(vec![Line::of([("## ", style), (speaker, style)])])
}

fn header(entry: &Entry, conversation: &Conversation, paths: &ShortPaths) -> Piece {
    let facts = [
        Some(entry.model.clone()),
        entry.project().map(|root| paths.project(root)),
        entry.branch.clone(),
        conversation.chat.get(CREATED_AT).map(time::date_time),
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten()).join(" · ");
    let parts = json::items(&conversation.chat.get(SOURCE)["parts"]).len();
    let earlier =
        (parts > 0).then(|| format!("Earlier turns: :CodeCompanionHistory read {}~part{parts}", entry.save_id));
    let details = [facts].into_iter().chain(earlier).map(|line| Line::of([(&*text::label(&line), Style::Detail)]));
    let title = Line::of([("# ", Style::Heading), (&*text::label(&entry.title), Style::Heading)]);
    Piece::paragraph([title].into_iter().chain(details).collect())
}
