use std::io;
use std::path::Path;
use std::process::ExitCode;

use cch_core::ops::redact::{RedactRequest, Redacted};
use cch_core::store::Folder;
use cch_core::{Error, History, Result, text};

use crate::masking::Patterns;
use crate::{folders, output};

#[derive(clap::Args)]
pub struct Options {
    /// The chats' ids
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every chat and summary, those in the trash too
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Remove this and nothing else; may be repeated. - reads it from standard input
    #[arg(long = "text", value_name = "STRING", allow_hyphen_values = true, conflicts_with = "patterns")]
    texts: Vec<String>,
    #[command(flatten)]
    patterns: Patterns,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
}

pub fn run(history: &History, options: Options) -> Result<ExitCode> {
    let finder = history.finder();
    // A chat in the trash cannot be completed, so an unknown id is passed on as typed.
    let complete = |typed: &String| match finder.complete_id(Folder::Chats, typed) {
        Err(Error::NotFound { .. }) => Ok(typed.clone()),
        found => found,
    };
    let ids = (!options.all).then(|| options.ids.iter().map(complete).collect::<Result<_>>()).transpose()?;
    let texts = options.texts.into_iter().map(text_or_stdin).collect::<Result<_>>()?;
    let request =
        RedactRequest { ids, texts, redact: options.patterns.masker()?, dry_run: options.dry_run, rescue: Vec::new() };
    let redacted = redact(history, request)?;
    let code = output::print_errors(&redacted.problems);
    list(&redacted)?;
    output::line(format!("{} {}", if options.dry_run { "Would remove" } else { "Removed" }, redacted.total()))?;
    Ok(code)
}

/// Redacts the store and its rescue folders, and shows progress.
pub fn redact(history: &History, request: RedactRequest) -> Result<Redacted> {
    let (rescue, counter) = (folders::rescue(history)?, output::counter("Reading chats"));
    history.redact(&RedactRequest { rescue, ..request }, || counter.inc(1))
}

/// Prints a line for each chat.
pub fn list(redacted: &Redacted) -> Result<()> {
    redacted.chats.iter().try_for_each(|finding| output::line(text::terminal_safe(&finding.to_string())))
}

fn text_or_stdin(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let text = io::read_to_string(io::stdin()).map_err(Error::io("read", Path::new("standard input")))?;
    Ok(text.trim_end_matches(['\r', '\n']).into())
}
