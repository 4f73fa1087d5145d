//! `catch-up`: takes in what is new of the followed agents. Reading commands do so first, and agents' hooks run it.

use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use cch_core::{Error, History, Result};

use crate::folders::Folders;
use crate::output;

/// What a hook runs, after the program and its folders.
pub const HOOK_ARGUMENTS: [&str; 2] = ["catch-up", "--hook"];
/// An agent that is quitting gives its hooks a few seconds at most, or does not wait for them.
const HOOK_WAIT: Duration = Duration::from_secs(1);
/// An agent may write the end of a session after its hooks have run. Copilot CLI writes all of a short one then.
const LATE_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(8)];

#[derive(clap::Args)]
pub struct Options {
    /// For an agent's hook: return within a second, and finish in the background
    #[arg(long)]
    hook: bool,
    /// Catch up after each of a few pauses
    #[arg(long, hide = true)]
    late: bool,
    /// Codex adds its event as an argument
    #[arg(hide = true, requires = "hook")]
    _event: Option<String>,
}

/// Catches up before a command reads. A failure is only a warning, since the store can still answer.
pub fn quietly(history: &History) {
    let counter = output::counter("Catching up");
    let problems = history.catch_up(|| counter.inc(1)).unwrap_or_else(|error| vec![error.to_string()]);
    drop(counter);
    if let [first, others @ ..] = &problems[..] {
        let more = if others.is_empty() { "" } else { "; `cc-history catch-up` names the rest" };
        output::print_error(format!("agents' latest sessions may be missing: {first}{more}"));
    }
}

/// Prints nothing on standard output, which some agents would read as the hook's answer.
pub fn run(folders: &Folders, options: &Options) -> Result<ExitCode> {
    if options.hook {
        return in_background(folders);
    }
    if options.late {
        for pause in LATE_PAUSES {
            thread::sleep(pause);
            quietly(&folders.history()?);
        }
        return Ok(ExitCode::SUCCESS);
    }
    let counter = output::counter("Catching up");
    let problems = folders.history()?.catch_up(|| counter.inc(1))?;
    drop(counter);
    Ok(output::print_errors(&problems))
}

/// Leaves the work to processes that outlive the agent, and passes on the first one's complaints if it ends in time.
fn in_background(folders: &Folders) -> Result<ExitCode> {
    let (child, (ended, has_ended)) = (detach(folders, &[], Stdio::piped())?, mpsc::channel());
    detach(folders, &["--late"], Stdio::null())?;
    thread::spawn(move || ended.send(child.wait_with_output()));
    match has_ended.recv_timeout(HOOK_WAIT) {
        Ok(Ok(result)) if !result.status.success() => {
            String::from_utf8_lossy(&result.stderr).lines().for_each(output::inform);
            Ok(ExitCode::FAILURE)
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn detach(folders: &Folders, options: &[&str], stderr: Stdio) -> Result<Child> {
    let program = env::current_exe().map_err(Error::io("find", "cc-history".as_ref()))?;
    let mut command = Command::new(&program);
    command.args(folders.arguments()?).arg("catch-up").args(options);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    // DETACHED_PROCESS and CREATE_NEW_PROCESS_GROUP.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, 0x208);
    command.spawn().map_err(Error::io("run", &program))
}
