//! Gives the terminal to another program.

use std::io::Result;
use std::process::{Command, ExitCode};

/// Waits for the program, and passes on its exit code.
pub fn run(command: &mut Command) -> Result<ExitCode> {
    let code = command.status()?.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Replaces this process with the program.
#[cfg(unix)]
pub fn exec(command: &mut Command) -> Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
pub use run as exec;
