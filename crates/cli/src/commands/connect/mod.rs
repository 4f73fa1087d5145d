//! `connect`: follows an agent, gives it our MCP server, and has its hooks take each session in.
//!
//! `agents.rs` says where each agent keeps these, `server.rs` and `hook.rs` work out the changes, and this file shows
//! them, asks, and makes them.

mod agents;
mod document;
mod hook;
mod server;
mod settings;

use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use cch_core::sources::{Agent, Home};
use cch_core::{Error, History, Result, text};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::folders::{self, Folders};
use crate::output;

/// What we are called in agents' settings.
const NAME: &str = "cc-history";

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_name = "AGENT", required = true, value_parser = agent_parser())]
    agents: Vec<&'static Agent>,
    /// Undo it. The sessions that were taken in stay
    #[arg(long)]
    remove: bool,
    /// Make the changes without asking
    #[arg(long, short)]
    yes: bool,
    /// Only show the changes
    #[arg(long)]
    dry_run: bool,
}

fn agent_parser() -> impl TypedValueParser<Value = &'static Agent> {
    PossibleValuesParser::new(Agent::all().map(|agent| agent.name))
        .try_map(|name| Agent::named(&name).ok_or("there is no such agent"))
}

struct Change<'a> {
    shown: String,
    make: Box<dyn FnOnce() -> Result<()> + 'a>,
}

/// What is to be done for one agent, and what else the user should know.
#[derive(Default)]
struct Plan<'a> {
    changes: Vec<Change<'a>>,
    notes: Vec<String>,
}

impl<'a> Plan<'a> {
    fn add(&mut self, shown: String, make: impl FnOnce() -> Result<()> + 'a) {
        self.changes.push(Change { shown, make: Box::new(make) });
    }
}

pub fn run(history: &History, folders: &Folders, options: &Options) -> Result<ExitCode> {
    let command = [vec![program()?], folders.arguments()?].concat();
    let agents = Agent::all().filter(|agent| options.agents.iter().any(|asked| asked.name == agent.name));
    // All is planned first, so that a file that cannot be read stops the command before any change.
    let plans = agents.map(|agent| Ok((agent, plan(history, agent, (!options.remove).then_some(&command))?)));
    let plans: Vec<_> = plans.collect::<Result<_>>()?;
    for (agent, Plan { changes, notes }) in &plans {
        output::line(console::style(agent.title).bold())?;
        let lines =
            changes.iter().map(|change| &*change.shown).chain(changes.is_empty().then_some("Nothing to change"));
        for line in lines.chain(notes.iter().map(String::as_str)) {
            output::line(format!("  {}", text::terminal_safe(line).replace('\n', "\n      ")))?;
        }
    }
    let changes: Vec<_> = plans.into_iter().flat_map(|(_, plan)| plan.changes).collect();
    if changes.is_empty() || options.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if !options.yes && !is_confirmed() {
        return Err(Error::Refused("nothing was changed; answer y, or pass --yes".into()));
    }
    let total = changes.len();
    let problems: Vec<_> = changes.into_iter().filter_map(|change| Some((change.make)().err()?.to_string())).collect();
    let code = output::print_errors(&problems);
    output::line(format!("Made {}", text::counted(total - problems.len(), "change", "changes")))?;
    // The agent may delete its older sessions before another one ends.
    if !options.remove {
        super::catch_up::quietly(history);
    }
    Ok(code)
}

/// `command` is this program with its folders, or none to disconnect.
fn plan<'a>(history: &'a History, agent: &'static Agent, command: Option<&[String]>) -> Result<Plan<'a>> {
    let home = Home::usual(agent).ok_or_else(|| Error::Refused("cannot find the home folder; set HOME".into()))?;
    let (mut plan, is_wanted) = (Plan::default(), command.is_some());
    let is_connected = history.is_connected(&home)?;
    let is_this = |other: &Home| (other.agent.name, &other.path) == (agent.name, &home.path);
    if !is_wanted && history.followed_by_editor().is_ok_and(|homes| homes.iter().any(is_this)) {
        plan.notes.push("It is still followed, until you take it out of the option `agents`".into());
    }
    if is_connected != is_wanted {
        let verb = if is_wanted { "Follow" } else { "Stop following" };
        plan.add(format!("{verb} {}", home.path.display()), move || history.set_connected(&home, is_wanted));
    }
    match agents::setup(agent.name)? {
        Some(setup) => {
            setup.server.plan(command, &mut plan)?;
            hook::plan(setup.hooks, command, &mut plan)?;
        }
        None => plan.notes.push("It is only followed: we know no way to give it an MCP server or a hook".into()),
    }
    Ok(plan)
}

/// This program's path as it was started. A link on `PATH` outlives an update, and the file behind it may not.
fn program() -> Result<String> {
    let real = env::current_exe().map_err(Error::io("find", Path::new(NAME)))?;
    let started = env::args_os().next().and_then(|name| which::which(name).ok());
    let path = started.filter(|path| path.canonicalize().ok() == real.canonicalize().ok()).unwrap_or(real);
    // `../bin/cc-history` would last only as long as the working directory.
    let is_roundabout = path.components().any(|part| part == std::path::Component::ParentDir);
    let path = if is_roundabout { path.canonicalize().map_err(Error::io("find", &path))? } else { path };
    folders::as_text(&path).map(str::to_owned)
}

fn is_confirmed() -> bool {
    output::inform("Make these changes? [y/N]");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
}
