//! `move` and `blame`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use cch_core::query::blame::Blame;
use cch_core::{History, Result, text, time};

use crate::output;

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
    /// A file and a line, or a range of lines such as 10-20
    #[arg(value_name = "FILE:LINE", value_parser = place)]
    place: (PathBuf, RangeInclusive<usize>),
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

fn place(typed: &str) -> std::result::Result<(PathBuf, RangeInclusive<usize>), &'static str> {
    let parsed = typed.rsplit_once(':').and_then(|(path, lines)| {
        let [first, last] = crate::arguments::range(lines).ok()?;
        Some((path.into(), first..=last))
    });
    parsed.ok_or("it must end in a colon and a line's number")
}

pub fn blame(history: &History, BlameOptions { place: (path, lines), json }: BlameOptions) -> Result<()> {
    let found = history.finder().blame(&path, lines, None)?;
    if json {
        return output::json(&found);
    } else if found.is_empty() {
        output::inform("No chat is known to have written that");
    }
    found.iter().try_for_each(|Blame { hit, prompt, edited_at, .. }| {
        let date = time::date_time(*edited_at);
        output::line(text::one_line(&format!("{}  {date}  {}", hit.entry.save_id, hit.entry.title)))?;
        output::line(format!("  > {}", text::one_line(prompt)))
    })
}
