//! `delete` and `prune`, which both move chats to the trash.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::process::ExitCode;

use cch_core::chat::entry::Entry;
use cch_core::history::Retention;
use cch_core::store::Shelf;
use cch_core::{History, Result, text, time};

use crate::output;

#[derive(clap::Args)]
pub struct DeleteOptions {
    /// The chats' ids
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("limit").required(true).multiple(true)))]
pub struct PruneOptions {
    /// Chats untouched for longer than this: 90d, 12w, 6m or 1y
    #[arg(long, value_name = "AGE", group = "limit", value_parser = days)]
    older_than: Option<f64>,
    /// Chats beyond the newest N. With --older-than, a chat past either limit goes
    #[arg(long, value_name = "N", group = "limit")]
    keep: Option<NonZeroUsize>,
    /// Only list them
    #[arg(long)]
    dry_run: bool,
    /// List them as one JSON array
    #[arg(long)]
    json: bool,
}

fn days(age: &str) -> std::result::Result<f64, &'static str> {
    let seconds = time::parse_span(age).or_else(|| time::parse_span(&format!("{age}d"))).filter(|&seconds| seconds > 0);
    seconds.map(|seconds| seconds as f64 / time::DAY as f64).ok_or("expected an age such as 90d, 12w, 6m or 1y")
}

pub fn delete(history: &History, options: &DeleteOptions) -> Result<ExitCode> {
    let (mut deleted, mut problems) = (Vec::new(), Vec::new());
    for id in history.complete_ids(&options.ids)? {
        let described = history.store.described_conversation(&id);
        match described.and_then(|(entry, _)| history.delete(Shelf::Chats, &id).map(|_| entry)) {
            Ok(entry) => deleted.push(entry),
            Err(error) => problems.push(error.to_string()),
        }
    }
    history.write_index_files()?;
    let code = output::complain_of_each(&problems);
    if !deleted.is_empty() {
        report("Moved", &deleted)?;
    }
    Ok(code)
}

pub fn prune(history: &History, options: &PruneOptions) -> Result<()> {
    let (expiration_days, max_chats) = (options.older_than.unwrap_or(0.0), options.keep.map_or(0, NonZeroUsize::get));
    let retention = Retention { expiration_days, max_chats, ..Retention::default() };
    history.update_catalog()?;
    let mut entries: Vec<Entry> = history.expired(&retention)?.into_iter().map(|record| record.entry).collect();
    if !options.dry_run {
        let mut moved = HashSet::new();
        let expired = history.expire(&retention, |item| {
            moved.insert(item.id);
            ControlFlow::Continue(())
        });
        expired.and(history.write_index_files())?;
        entries.retain(|entry| moved.contains(&entry.save_id));
    }
    match options {
        PruneOptions { json: true, .. } => output::json(&entries),
        PruneOptions { dry_run: true, .. } => report("Would move", &entries),
        _ => report("Moved", &entries),
    }
}

fn report(verb: &str, entries: &[Entry]) -> Result<()> {
    for Entry { save_id, updated_at, title, .. } in entries {
        output::line(format!("{save_id}  {}  {}", time::format(*updated_at, "%Y-%m-%d"), text::one_line(title)))?;
    }
    output::line(format!("{verb} {} to the trash", text::counted(entries.len(), "chat", "chats")))
}
