//! `changes` and `rewind`.

use std::path::Path;
use std::process::ExitCode;

use cch_core::code::project;
use cch_core::code::rewind::{Conflicts, Report, RewindOptions};
use cch_core::ops::count_conflicts;
use cch_core::store::Folder;
use cch_core::{Error, History, Result, text};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use crate::output;

const COMMANDS_WARNING: &str = "This chat ran commands whose changes were not recorded";
const PARTS_WARNING: &str = "The older turns are in this session's parts, and left out. Name each part to cover it";

#[derive(clap::Args)]
pub struct ChangesOptions {
    /// The chat's id
    id: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn changes(history: &History, options: &ChangesOptions) -> Result<()> {
    let id = history.finder().complete_id(Folder::Chats, &options.id)?;
    let changes = history.changes(&id.as_str().into())?;
    let (diff, ran_commands) = (changes.diff(), changes.last_command.is_some());
    if changes.has_parts {
        output::inform(PARTS_WARNING);
    }
    if options.json {
        return output::json(&json!({ "diff": diff, "ran_commands": ran_commands }));
    } else if ran_commands {
        output::inform(COMMANDS_WARNING);
    } else if diff.is_empty() {
        output::inform("This chat has changed no file");
    }
    print_diff(&diff)
}

#[derive(clap::Args)]
pub struct Options {
    /// The chat's id
    id: String,
    /// Go back to before the chat's Nth prompt, from 1 [default: take back the whole chat]
    #[arg(long, value_name = "N")]
    to: Option<usize>,
    /// What to do if a file cannot be taken back cleanly
    #[arg(long, value_name = "HOW", default_value = "stop", value_parser = conflicts())]
    conflicts: Conflicts,
    /// Only print the plan and the diff
    #[arg(long)]
    dry_run: bool,
    /// Undo the chat's last rewind
    #[arg(long, conflicts_with = "to")]
    undo: bool,
    /// Also change files outside the chat's project
    #[arg(long)]
    outside: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn conflicts() -> impl TypedValueParser<Value = Conflicts> {
    PossibleValuesParser::new(["stop", "restore", "markers", "skip"])
        .try_map(|name| serde_json::from_value(name.into()))
}

pub fn run(history: &History, options: &Options) -> Result<ExitCode> {
    let &Options { to, conflicts, dry_run, outside, .. } = options;
    let id = history.finder().complete_id(Folder::Chats, &options.id)?;
    let folder = std::env::current_dir().map_err(Error::io("find", Path::new("the current folder")))?;
    let here = project::root(&folder).to_string_lossy().into_owned().into();
    let asked = RewindOptions { here, unsaved: Vec::new(), outside, dry_run, conflicts };
    let report = match options.undo {
        true => history.undo_rewind(Some(&id), &asked)?,
        false => history.rewind_to_prompt(&id, to, &asked)?,
    };
    if report.leaves_parts {
        output::inform(PARTS_WARNING);
    }
    if options.json { output::json(&report) } else { print_report(&report, dry_run, &folder) }?;
    let is_as_asked = report.left.is_empty() || conflicts == Conflicts::Skip;
    Ok(if is_as_asked { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_report(report: &Report, is_dry_run: bool, folder: &Path) -> Result<()> {
    let shown =
        |path: &str| text::one_line(&Path::new(path).strip_prefix(folder).unwrap_or(path.as_ref()).to_string_lossy());
    let [restored, marked, removed, left] = match is_dry_run {
        true => ["Would restore", "Would write conflict markers in", "Would remove", "Would leave"],
        false => ["Restored", "Wrote conflict markers in", "Removed", "Left"],
    };
    for path in &report.restored {
        output::line(format!("{} {}", if report.marked.contains(path) { marked } else { restored }, shown(path)))?;
    }
    report.removed.iter().try_for_each(|path| output::line(format!("{removed} {}", shown(path))))?;
    print_diff(report.diff.as_deref().unwrap_or_default())?;
    for file in &report.left {
        let start = if report.stopped { "Conflict in" } else { left };
        output::inform(format_args!("{start} {}: {}", shown(&file.path), file.reason));
    }
    if report.ran_commands {
        output::inform(COMMANDS_WARNING);
    }
    if report.stopped {
        print_choices(report);
    } else if report.file_count == 0 {
        output::inform("There is no file to change");
    }
    Ok(())
}

fn print_choices(report: &Report) {
    let count = count_conflicts(report.left.len(), report.file_count);
    output::print_error(format_args!("{count}, so nothing is changed. To go on, add one of:"));
    if report.left.iter().any(|file| file.conflict) {
        output::inform("`--conflicts restore` restores them anyway, over the later changes");
        output::inform("`--conflicts markers` writes conflict markers");
    }
    output::inform("`--conflicts skip` skips those files");
    if report.left.iter().any(|file| file.outside) {
        output::inform("`--outside` allows the files outside the project");
    }
}

fn print_diff(diff: &str) -> Result<()> {
    output::safe_text(diff).split_terminator('\n').try_for_each(output::line)
}
