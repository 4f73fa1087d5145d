//! A whole file's blame as a column beside its lines.

use serde::Serialize;
use textwrap::Options;
use textwrap::WordSplitter::NoHyphenation;

use super::{Blame, BlamedFile};
use crate::{text, time};

/// The most that an agent's name takes of a row.
const AGENT_CELLS: usize = 10;
const DESCRIPTION_ROWS: usize = 3;
/// A long block is described again after this many rows, so that it is on any screen.
const REPEAT_ROWS: usize = 16;

/// A row for each line of a file.
#[derive(Debug, Serialize)]
pub struct Column {
    /// Empty for a line of no chat.
    pub rows: Vec<String>,
    /// For each row, the number (from 1) of its turn, or 0. Turns are numbered from the top, so that the colours that
    /// follow from these numbers differ most between neighbours.
    pub turn_numbers: Vec<usize>,
}

impl BlamedFile {
    /// Lays out the rows in `width` cells. Lines of one turn make a block, down which its description is wrapped.
    pub fn column(&mut self, width: usize) -> Column {
        self.turns.sort_by_key(|turn| turn.lines[0]);
        let mut column =
            Column { rows: vec![String::new(); self.lines.len()], turn_numbers: vec![0; self.lines.len()] };
        let (now, width) = (time::now(), width.saturating_sub(2).max(1));
        for (number, turn) in (1..).zip(&self.turns) {
            let description = description(turn, now);
            let wrapped = textwrap::wrap(&description, Options::new(width).word_splitter(NoHyphenation));
            let is_blank = |line: &String| line.trim().is_empty();
            for block in turn.lines.chunk_by(|line, next| self.lines[*line..next - 1].iter().all(is_blank)) {
                for (at, line) in block.iter().enumerate() {
                    let row = at % REPEAT_ROWS;
                    let is_cut = (at + 1 == block.len() || row + 1 == DESCRIPTION_ROWS) && row + 1 < wrapped.len();
                    let words = match wrapped.get(row).filter(|_| row < DESCRIPTION_ROWS) {
                        Some(_) if is_cut => text::clip(&wrapped[row..].join(" "), width),
                        words => words.cloned().unwrap_or_default().into(),
                    };
                    let mark = if at == 0 { '┍' } else { '│' };
                    column.rows[line - 1] = format!("{mark} {words}").trim_end().into();
                    column.turn_numbers[line - 1] = number;
                }
            }
        }
        column
    }
}

fn description(Blame { agent, gist, proposal, edited_at, .. }: &Blame, now: i64) -> String {
    let (age, agent) = (time::relative(*edited_at, now), text::clip(&text::label(agent), AGENT_CELLS));
    let agreed = proposal.as_ref().map(|proposal| format!(" → {proposal}")).unwrap_or_default();
    format!("{} {agent}: {gist}{agreed}", age.trim_end_matches(" ago"))
}
