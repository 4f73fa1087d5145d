//! `export` and `import`.

use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use cch_core::ops::Imported;
use cch_core::ops::export::{ExportRequest, Format};
use cch_core::sources::{Agent, Home};
use cch_core::{History, Result, text};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::masking::Masking;
use crate::output;

#[derive(clap::Args)]
pub struct ExportOptions {
    /// The chats' ids
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every chat
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// A note or a page for each chat, or one backup [default: by what PATH ends in, else markdown]
    #[arg(long, value_parser = format_parser())]
    format: Option<Format>,
    /// A file, a folder, or - for standard output
    #[arg(long, short, value_name = "PATH", default_value = ".")]
    output: PathBuf,
    /// Replace the file, or each chat's earlier note in the folder
    #[arg(long)]
    force: bool,
    /// Leave out tool calls, their output, attachments and reasoning
    #[arg(long)]
    no_tools: bool,
    /// Only these messages of one chat, counted from 1
    #[arg(long, value_name = "FIRST-LAST", value_parser = crate::arguments::range)]
    messages: Option<[usize; 2]>,
    #[command(flatten)]
    masking: Masking,
}

#[derive(clap::Args)]
pub struct ImportOptions {
    #[arg(value_name = "PATH", required_unless_present = "agents")]
    #[arg(help = format!("A backup, another store, or the folder or a file of CodeCompanion, {} or Grok CLI", agents(", ")))]
    paths: Vec<PathBuf>,
    #[arg(long, help = format!("The sessions of {}, wherever each keeps them", agents(" and ")))]
    agents: bool,
}

/// Every agent's title, with `last_separator` before the last and commas between the others.
fn agents(last_separator: &str) -> String {
    let mut titles: Vec<_> = Agent::all().map(|agent| agent.title).collect();
    let last = titles.pop().unwrap_or_default();
    [&titles.join(", "), last].join(last_separator)
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["markdown", "html", "json"])
        .try_map(|name| serde_json::from_value::<Format>(name.into()))
}

pub fn export(history: &History, options: ExportOptions) -> Result<ExitCode> {
    let ids = (!options.all).then(|| history.finder().complete_ids(&options.ids)).transpose()?;
    let ExportOptions { format, output: path, force: overwrite, messages, no_tools, .. } = options;
    let redact = options.masking.masker()?;
    let request = ExportRequest { ids, format, path, overwrite, tools: !no_tools, messages, redact, unsaved: None };
    let exported = if request.path == Path::new("-") {
        let request = ExportRequest { path: "standard output".into(), ..request };
        if io::stdout().is_terminal() && request.format() != Format::Json {
            // A note keeps the control characters of the files that it quotes, so they are removed for a terminal.
            let mut note = Vec::new();
            let exported = history.export(&request, Some(&mut note))?;
            output::line(text::terminal_safe(String::from_utf8_lossy(&note).trim_end())).map(|()| exported)?
        } else {
            history.export(&request, Some(&mut BufWriter::new(io::stdout())))?
        }
    } else {
        history.export(&request, None)?
    };
    exported.paths.iter().try_for_each(|path| output::line(text::terminal_safe(&path.to_string_lossy())))?;
    if exported.masked > 0 {
        output::inform(format!("Masked {}", text::counted(exported.masked, "secret", "secrets")));
    }
    Ok(output::print_errors(&exported.problems))
}

pub fn import(history: &History, options: &ImportOptions) -> Result<ExitCode> {
    let mut problems = Vec::new();
    let mut reports = Vec::new();
    let mut report = |heading: String, result: Result<Imported>| match result {
        Ok(imported) => {
            reports.extend(imported.has_read_anything().then(|| format!("{heading}{imported}")));
            problems.extend(imported.problems);
        }
        Err(error) => problems.push(error.to_string()),
    };
    for path in &options.paths {
        let counter = output::counter("Importing");
        report(String::new(), history.import(path, || counter.inc(1)));
    }
    let homes: Vec<_> =
        Agent::all().filter_map(Home::usual).filter(|home| options.agents && home.has_sessions()).collect();
    for home in &homes {
        let counter = output::counter("Importing");
        report(format!("{}: ", home.agent.name), history.follow_agents(std::slice::from_ref(home), || counter.inc(1)));
    }
    if options.agents && homes.is_empty() {
        reports.push(format!("No session of {} was found", agents(" or ")));
    }
    let code = output::print_errors(&problems);
    reports.iter().try_for_each(output::line).map(|()| code)
}
