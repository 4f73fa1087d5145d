//! `stats`, `reindex` and `doctor`: the store as a whole.

use std::process::ExitCode;

use cch_core::store::Shelf;
use cch_core::{History, Result, text};

use crate::output;

pub fn stats(history: &History, as_json: bool) -> Result<()> {
    history.update_catalog()?;
    let stats = history.stats()?;
    if as_json { output::json(&stats) } else { output::line(stats) }
}

pub fn reindex(history: &History) -> Result<()> {
    history.discard_index()?;
    output::update_index(history)?;
    history.write_index_files()?;
    history.damage()?.iter().for_each(output::complain);
    output::line(format!("Indexed {}", text::counted(history.entries(Shelf::Chats)?.len(), "chat", "chats")))
}

pub fn doctor(history: &History) -> Result<ExitCode> {
    let checkup = history.check_files()?;
    let facts = format!("Store  {}\nIndex  {}", history.store.root().display(), history.cache_folder().display());
    output::line(text::harmless(&facts))?;
    checkup.damage.iter().try_for_each(|damage| output::line(console::style(text::one_line(damage)).red()))?;
    output::line(format!("{} read, {} damaged", text::counted(checkup.files, "file", "files"), checkup.damage.len()))?;
    Ok(if checkup.damage.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
