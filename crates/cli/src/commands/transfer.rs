//! `export` and `import`.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use cch_core::export::{Format, Request};
use cch_core::{History, Result, text};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::output;

#[derive(clap::Args)]
pub struct ExportOptions {
    /// The chats' ids
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every chat
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// A note for each chat, or one backup [default: json if PATH ends in .json, else markdown]
    #[arg(long, value_parser = format_parser())]
    format: Option<Format>,
    /// A file, a folder, or - for standard output
    #[arg(long, short, value_name = "PATH", default_value = ".")]
    output: PathBuf,
    /// Replace the file, or each chat's earlier note in the folder
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct ImportOptions {
    /// A backup, another store, CodeCompanion's sessions, Grok CLI's history, or one file of theirs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["markdown", "json"])
        .map(|name| if name == "json" { Format::Json } else { Format::Markdown })
}

pub fn export(history: &History, options: ExportOptions) -> Result<ExitCode> {
    let ids = (!options.all).then(|| history.finder().complete_ids(&options.ids)).transpose()?;
    let request = Request { ids, format: options.format, path: options.output, overwrite: options.force };
    let exported = if request.path == Path::new("-") {
        history
            .export(&Request { path: "standard output".into(), ..request }, Some(&mut BufWriter::new(io::stdout())))?
    } else {
        history.export(&request, None)?
    };
    exported.paths.iter().try_for_each(|path| output::line(text::harmless(&path.to_string_lossy())))?;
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
