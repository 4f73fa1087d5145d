//! `move` and `blame`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use cch_core::query::blame::{Blame, BlamedFile, Column};
use cch_core::{History, Result, text, time};

use crate::output;

const COLUMN_CELLS: usize = 36;

#[derive(clap::Args)]
pub struct MoveOptions {
    /// Where the folder was
    old: PathBuf,
    /// Where it is now
    new: PathBuf,
    /// Only count the chats
    #[arg(long)]
    dry_run: bool,
}

pub fn move_folder(history: &History, MoveOptions { old, new, dry_run }: &MoveOptions) -> Result<()> {
    let count = text::counted(history.move_folder(old, new, *dry_run)?.len(), "chat", "chats");
    output::line(format!("{} {count}", if *dry_run { "Would move" } else { "Moved" }))
}

#[derive(clap::Args)]
pub struct BlameOptions {
    /// A file, perhaps with a line or a range of lines, such as cart.lua:10-20
    #[arg(value_name = "FILE[:LINE]")]
    place: String,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

fn place(typed: &str) -> (&Path, Option<RangeInclusive<usize>>) {
    let with_lines = typed.rsplit_once(':').filter(|_| !Path::new(typed).exists()).and_then(|(path, lines)| {
        let [first, last] = crate::arguments::range(lines).ok()?;
        Some((Path::new(path), Some(first..=last)))
    });
    with_lines.unwrap_or((Path::new(typed), None))
}

pub fn blame(history: &History, BlameOptions { place: typed, json }: BlameOptions) -> Result<()> {
    let (path, lines) = place(&typed);
    let mut file = history.finder().blame(path, lines.clone(), None)?;
    if json {
        return output::json(&file.turns);
    } else if file.turns.is_empty() {
        output::inform("No chat is known to have written that");
        return Ok(());
    } else if lines.is_none() {
        print_beside_lines(&mut file)?;
    }
    (1..).zip(&file.turns).try_for_each(|(number, Blame { hit, prompt, proposal, edited_at, .. })| {
        let (label, date) =
            (if lines.is_none() { format!("[{number}] ") } else { "".into() }, time::date_time(*edited_at));
        output::line(text::one_line(&format!("{label}{}  {date}  {}", hit.entry.save_id, hit.entry.title)))?;
        proposal.iter().try_for_each(|proposal| output::line(format!("  < {proposal}")))?;
        output::line(format!("  > {prompt}"))
    })
}

/// Each line has its turn's number, so that it means something after `grep` too.
fn print_beside_lines(file: &mut BlamedFile) -> Result<()> {
    let Column { rows, turn_numbers } = file.column(COLUMN_CELLS);
    let [label_cells, number_cells] = [file.turns.len(), rows.len()].map(|count| count.to_string().len());
    for (at, line) in file.lines.iter().enumerate() {
        let label = Some(turn_numbers[at]).filter(|&it| it > 0).map(|it| format!("[{it}]")).unwrap_or_default();
        let (label, row) = (text::fit(&label, label_cells + 2), text::fit(&rows[at], COLUMN_CELLS));
        let code = text::terminal_safe(line.trim_end());
        output::line(format!("{label} {row} {:>number_cells$} {code}", at + 1).trim_end())?;
    }
    output::line("")
}
