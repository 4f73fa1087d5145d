//! `delete` and `prune`, which both move chats to the trash.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::process::ExitCode;

use cch_core::chat::Entry;
use cch_core::ops::Retention;
use cch_core::store::Folder;
use cch_core::{History, Result, text, time};

use crate::output;

#[derive(clap::Args)]
pub struct DeleteOptions {
    /// The chats' ids
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Move their summaries to the trash too
    #[arg(long)]
    summaries: bool,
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
    /// Move their summaries to the trash too
    #[arg(long)]
    summaries: bool,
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
    for id in history.finder().complete_ids(&options.ids)? {
        let described = history.finder().conversation(&id);
        match described.and_then(|(entry, _)| history.delete(Folder::Chats, &id).map(|_| entry)) {
            Ok(entry) => deleted.push(entry),
            Err(error) => problems.push(error.to_string()),
        }
    }
    problems
        .extend(delete_or_report_summaries(history, &deleted, options.summaries).err().map(|error| error.to_string()));
    let code = output::print_errors(&problems);
    if !deleted.is_empty() {
        report("Moved", &deleted)?;
    }
    Ok(code)
}

pub fn prune(history: &History, options: &PruneOptions) -> Result<()> {
    let (expiration_days, max_chats) = (options.older_than.unwrap_or(0.0), options.keep.map_or(0, NonZeroUsize::get));
    let retention = Retention { expiration_days, max_chats, ..Retention::default() };
    let mut entries: Vec<Entry> = history.expired(&retention)?.into_iter().map(|(entry, _)| entry).collect();
    if !options.dry_run {
        let mut moved = HashSet::new();
        history.expire(&retention, |item| {
            moved.insert(item.id);
            ControlFlow::Continue(())
        })?;
        entries.retain(|entry| moved.contains(&entry.save_id));
        delete_or_report_summaries(history, &entries, options.summaries)?;
    }
    match options {
        PruneOptions { json: true, .. } => output::json(&entries),
        PruneOptions { dry_run: true, .. } => report("Would move", &entries),
        _ => report("Moved", &entries),
    }
}

/// A summary outlives its chat, and keeps a title that is often the chat's first prompt. So the user is told of any
/// that is not deleted.
fn delete_or_report_summaries(history: &History, deleted: &[Entry], should_delete: bool) -> Result<()> {
    let ids = deleted.iter().map(|entry| &entry.save_id);
    let left: Vec<_> = ids.filter(|id| history.finder().has(Folder::Summaries, id)).collect();
    if should_delete {
        return left.iter().try_for_each(|id| history.delete(Folder::Summaries, id).map(drop));
    }
    if !left.is_empty() {
        output::inform(format!(
            "{}, even after a purge. --summaries takes them along; :CodeCompanionSummaries deletes them later",
            text::counted(left.len(), "summary stays with its chat's title", "summaries stay with their chats' titles")
        ));
    }
    Ok(())
}

fn report(verb: &str, entries: &[Entry]) -> Result<()> {
    for Entry { save_id, updated_at, title, .. } in entries {
        output::line(format!("{save_id}  {}  {}", time::format(*updated_at, "%Y-%m-%d"), text::one_line(title)))?;
    }
    output::line(format!("{verb} {} to the trash", text::counted(entries.len(), "chat", "chats")))
}
