//! `stats`, `reindex` and `doctor`: the store as a whole.

use std::process::ExitCode;

use cch_core::ops::SessionsReport;
use cch_core::ops::redact::RedactRequest;
use cch_core::store::Folder;
use cch_core::{History, Result, text};

use super::redact;
use crate::masking::Patterns;
use crate::output;

pub fn stats(history: &History, as_json: bool) -> Result<()> {
    let stats = history.finder().stats()?;
    if as_json { output::json(&stats) } else { output::line(stats) }
}

pub fn reindex(history: &History) -> Result<()> {
    history.reindex()?;
    let finder = history.finder();
    finder.damage()?.iter().for_each(output::print_error);
    output::line(format!("Indexed {}", text::counted(finder.entries(Folder::Chats)?.len(), "chat", "chats")))
}

pub fn doctor(history: &History, patterns: &Patterns) -> Result<ExitCode> {
    let dry_run = RedactRequest { redact: patterns.masker()?, dry_run: true, ..RedactRequest::default() };
    let secrets = redact::redact(history, dry_run)?;
    let mut checkup = history.finder().check_files()?;
    let facts = format!("Store  {}\nIndex  {}", history.root().display(), history.index_files().0.display());
    output::line(text::terminal_safe(&facts))?;
    match following(history) {
        Ok(lines) => lines.iter().try_for_each(|line| output::line(text::one_line(line)))?,
        Err(error) => checkup.damage.push(error.to_string()),
    }
    if !secrets.chats.is_empty() {
        redact::list(&secrets)?;
        output::line(format!("Found what looks like {}; see cc-history redact --help", secrets.total()))?;
    }
    checkup.damage.iter().try_for_each(|damage| output::line(console::style(text::one_line(damage)).red()))?;
    let SessionsReport { refused, empty, unknown } = history.sessions_report();
    let mut warnings = [empty, refused, unknown].into_iter().flatten();
    warnings.try_for_each(|warning| output::line(console::style(text::one_line(&warning)).yellow()))?;
    output::line(format!("{} read, {} damaged", text::counted(checkup.files, "file", "files"), checkup.damage.len()))?;
    Ok(if checkup.damage.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Which agents are followed, and which folders are excluded.
fn following(history: &History) -> Result<Vec<String>> {
    let (homes, excluded) = (history.followed_agents()?, history.intake_options()?.exclude);
    let mut lines = Vec::from_iter(homes.is_empty().then(|| "No agent is followed".to_owned()));
    for home in &homes {
        let asker = if history.is_connected(home)? { "connect" } else { "the option `agents`" };
        lines.push(format!("Follows {} in {}, by {asker}", home.agent.name, home.path.display()));
    }
    lines.extend(excluded.iter().map(|folder| format!("Excludes the sessions in {}", folder.display())));
    Ok(lines)
}
