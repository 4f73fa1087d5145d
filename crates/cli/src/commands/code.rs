//! `move` and `blame`.

use std::path::PathBuf;

use cch_core::{History, Result, text};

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
    history.index().refresh_rows()?;
    let count = text::counted(history.move_folder(old, new, *dry_run)?.len(), "chat", "chats");
    output::line(format!("{} {count}", if *dry_run { "Would move" } else { "Moved" }))
}
