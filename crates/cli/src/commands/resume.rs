//! `resume` and `handoff`, which start an agent in this terminal.

use std::path::Path;
use std::process::{Command, ExitCode};

use cch_core::ops::terminal::{Launch, Resumption, program_of};
use cch_core::sources::Agent;
use cch_core::store::Folder;
use cch_core::{Error, History, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::editor;
use crate::masking::Masking;
use crate::{output, process};

#[derive(clap::Args)]
pub struct Options {
    /// The chat's id, or the agent's own id for the session
    id: String,
    /// Print the command instead
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct HandoffOptions {
    /// The chat's id, or the agent's own id for the session
    id: String,
    /// The agent to start
    #[arg(long, value_name = "AGENT", value_parser = agent_parser())]
    to: &'static Agent,
    /// Print the transcript instead
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    masking: Masking,
}

fn agent_parser() -> impl TypedValueParser<Value = &'static Agent> {
    let names = PossibleValuesParser::new(Agent::all().map(|agent| agent.name));
    names.try_map(|name| Agent::named(&name).ok_or("there is no such agent"))
}

pub fn run(history: &History, options: &Options) -> Result<ExitCode> {
    let id = history.finder().complete_id(Folder::Chats, &options.id)?;
    let launch = match history.resumption(&id)? {
        Resumption::Ours => return editor::open(history, id, None, options.dry_run),
        Resumption::Impossible { cause } => return Err(offering_handoff(cause, &id)),
        Resumption::Launch(launch) => launch,
    };
    if options.dry_run {
        launch.notices.iter().for_each(output::inform);
        return output::line(output::safe_text(&launch.shell)).map(|()| ExitCode::SUCCESS);
    }
    let program = program_of(launch.agent).map_err(|missing| offering_handoff(missing, &id))?;
    process::exec(&mut announced(&program, &launch)).map_err(Error::io("start", &program))
}

pub fn hand_off(history: &History, options: &HandoffOptions) -> Result<ExitCode> {
    let (id, masker) = (history.finder().complete_id(Folder::Chats, &options.id)?, options.masking.masker()?);
    if options.dry_run {
        let (transcript, _) = history.transcript_to_hand_off(&id, &masker)?;
        return output::line(output::safe_text(&transcript)).map(|()| ExitCode::SUCCESS);
    }
    let program = program_of(options.to).map_err(|missing| offering_handoff(missing, &id))?;
    let temporary = std::env::temp_dir();
    let scratch =
        tempfile::TempDir::with_prefix_in("cc-history-", &temporary).map_err(Error::io("write in", &temporary))?;
    let launch = history.hand_off_to(&id, options.to, &masker, &scratch.path().join("handoff"))?;
    // The agent does not replace this process, which must stay to remove the transcript.
    process::run(&mut announced(&program, &launch)).map_err(Error::io("start", &program))
}

/// Prints the notices of `launch`, and returns its command.
fn announced(program: &Path, launch: &Launch) -> Command {
    launch.notices.iter().for_each(output::inform);
    let mut command = Command::new(program);
    // Some agents take their folder from `PWD`.
    command.args(&launch.cmd[1..]).current_dir(&launch.cwd).env("PWD", &launch.cwd).envs(&launch.env);
    command
}

fn offering_handoff(cause: impl std::fmt::Display, id: &str) -> Error {
    let names = Vec::from_iter(Agent::installed().iter().map(|agent| agent.name));
    let command = |words: &[&str]| {
        let words = ["cc-history"].iter().chain(words).map(|word| word.to_string());
        cch_core::shell::native(&Vec::from_iter(words))
    };
    Error::Refused(match &names[..] {
        [] => format!(
            "{cause}. No agent is installed to hand it to, but `{}` opens it in Neovim",
            command(&["continue", id])
        ),
        [first, others @ ..] => {
            let others = if others.is_empty() { String::new() } else { format!(" (or {})", others.join(", ")) };
            format!("{cause}. To go on from its transcript, run `{}`{others}", command(&["handoff", id, "--to", first]))
        }
    })
}
