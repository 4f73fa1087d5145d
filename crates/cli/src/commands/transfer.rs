//! `export` and `import`.

use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use cch_core::export::{Format, Request};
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
    /// Leave out tool calls and their output
    #[arg(long)]
    no_tools: bool,
    /// Only these messages of one chat, counted from 1
    #[arg(long, value_name = "FIRST-LAST", value_parser = range)]
    messages: Option<[usize; 2]>,
    #[command(flatten)]
    masking: Masking,
}

#[derive(clap::Args)]
pub struct ImportOptions {
    /// A backup, another store, CodeCompanion's sessions, Grok CLI's history, or one file of theirs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["markdown", "html", "json"])
        .try_map(|name| serde_json::from_value::<Format>(name.into()))
}

fn range(typed: &str) -> std::result::Result<[usize; 2], &'static str> {
    let (first, last) = typed.split_once('-').unwrap_or((typed, typed));
    first
        .parse()
        .ok()
        .zip(last.parse().ok())
        .map(|(first, last)| [first, last])
        .ok_or("expected a number, or two such as 3-8")
}

pub fn export(history: &History, options: ExportOptions) -> Result<ExitCode> {
    let ids = (!options.all).then(|| history.finder().complete_ids(&options.ids)).transpose()?;
    let ExportOptions { format, output: path, force: overwrite, messages, no_tools, .. } = options;
    let request =
        Request { ids, format, path, overwrite, tools: !no_tools, messages, redact: options.masking.masker()? };
    let exported = if request.path == Path::new("-") {
        let request = Request { path: "standard output".into(), ..request };
        if io::stdout().is_terminal() && request.format() != Format::Json {
            // A note keeps the control characters of the files in it.
            let mut note = Vec::new();
            let exported = history.export(&request, Some(&mut note))?;
            output::line(text::harmless(String::from_utf8_lossy(&note).trim_end())).map(|()| exported)?
        } else {
            history.export(&request, Some(&mut BufWriter::new(io::stdout())))?
        }
    } else {
        history.export(&request, None)?
    };
    exported.paths.iter().try_for_each(|path| output::line(text::harmless(&path.to_string_lossy())))?;
    if exported.masked() > 0 {
        output::note(format!("Masked {}", text::counted(exported.masked(), "secret", "secrets")));
    }
    Ok(output::complain_of_each(&exported.problems))
}

pub fn import(history: &History, options: &ImportOptions) -> Result<ExitCode> {
    let mut problems = Vec::new();
    let mut reports = Vec::new();
    for path in &options.paths {
        let counter = output::counter("Importing");
        match history.import(path, || counter.inc(1)) {
            Ok(imported) => {
                reports.extend(imported.has_read_anything().then(|| imported.to_string()));
                problems.extend(imported.problems);
            }
            Err(error) => problems.push(error.to_string()),
        }
    }
    let code = output::complain_of_each(&problems);
    reports.iter().try_for_each(output::line).map(|()| code)
}
