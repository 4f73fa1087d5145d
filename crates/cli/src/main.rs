//! `cc-history`: the saved chats from a terminal. It parses arguments and prints; the logic is in `cch_core`.

mod arguments;
mod commands;
mod folders;
mod masking;
mod output;
mod process;

use std::cell::OnceCell;
use std::io::ErrorKind;
use std::process::ExitCode;

use arguments::{Arguments, Command};
use cch_core::query::Collection;
use cch_core::{Error, History, Result};
use clap::{CommandFactory, Parser};
use commands::{
    catch_up, code, connect, editing, editor, listing, mcp, merge, redact, removal, resume, rewind, show, summarize,
    transfer, upkeep,
};

const USAGE_ERROR: u8 = 2;

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return explain_usage(&error),
    };
    match run(arguments) {
        Ok(code) => code,
        // The reader, such as `head`, has closed the pipe on purpose.
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            output::print_error(error);
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let opened = OnceCell::new();
    let code = dispatch(arguments, &opened)?;
    opened.get().map_or(Ok(()), History::finish).map(|()| code)
}

/// Runs the command, and leaves in `opened` any history that it may have changed.
fn dispatch(Arguments { folders, command }: Arguments, opened: &OnceCell<History>) -> Result<ExitCode> {
    let (open, keep) = (|| folders.history(), |history| opened.get_or_init(|| history));
    let history = || open()?.existing().map(keep);
    let caught_up = || history().inspect(|history| catch_up::quietly(history));
    match command {
        Command::List(options) => listing::list(caught_up()?, &options)?,
        Command::Search { query, options } => listing::search(caught_up()?, Collection::Chats, &query, &options)?,
        Command::Recall { question, options } => listing::recall(caught_up()?, &question.join(" "), &options)?,
        Command::Blame(options) => code::blame(caught_up()?, options)?,
        Command::Changes(options) => rewind::changes(caught_up()?, &options)?,
        Command::Rewind(options) => return rewind::run(caught_up()?, &options),
        Command::Show(options) => show::run(caught_up()?, &options)?,
        Command::Continue(options) => return editor::run(caught_up()?, &options),
        Command::Resume(options) => return resume::run(caught_up()?, &options),
        Command::Handoff(options) => return resume::hand_off(caught_up()?, &options),
        Command::Merge(options) => merge::run(caught_up()?, &options)?,
        Command::Export(options) => return transfer::export(caught_up()?, options),
        Command::Import(options) => return transfer::import(keep(open()?), &options),
        Command::Connect(options) => return connect::run(&open()?, &folders, &options),
        Command::CatchUp(options) => return catch_up::run(&folders, &options),
        Command::Summarize(options) => return summarize::run(caught_up()?, options),
        Command::Stats { json } => upkeep::stats(caught_up()?, json)?,
        Command::Move(options) => code::move_folder(history()?, &options)?,
        Command::Delete(options) => return removal::delete(history()?, &options),
        Command::Rename(options) => editing::rename(history()?, &options)?,
        Command::Pin(options) => editing::pin(history()?, &options)?,
        Command::Trash { query, options } => listing::search(caught_up()?, Collection::Trash, &query, &options)?,
        Command::Undelete(options) => editing::undelete(history()?, &options)?,
        Command::Prune(options) => removal::prune(history()?, &options)?,
        Command::Redact(options) => return redact::run(history()?, options),
        Command::Reindex => upkeep::reindex(history()?)?,
        Command::Doctor(patterns) => return upkeep::doctor(caught_up()?, &patterns),
        Command::Mcp(options) => mcp::run(open()?.existing()?, &options)?,
        Command::Completions { shell } => print_completions(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // Given standard output, the generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "cc-history", &mut script);
    output::line(String::from_utf8_lossy(&script).trim_end())
}

/// Prints help in full, but of a usage error only the cause and any suggestion.
fn explain_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let message = error.to_string();
    let paragraphs = message.trim_start_matches("error: ").split("\n\n").map(str::trim);
    let cause: Vec<_> =
        paragraphs.take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more")).collect();
    output::print_error(cause.join("; "));
    ExitCode::from(USAGE_ERROR)
}
