//! Gives the terminal to another program.

use std::io::Result;
use std::process::{Command, ExitCode};

/// Waits for the program, even if the terminal is closed, and passes on its exit code.
pub fn run(command: &mut Command) -> Result<ExitCode> {
    let mut child = command.spawn()?;
    #[cfg(unix)]
    leave_signals_to(&child);
    let code = child.wait()?.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Has the signals that would end this process end `child` instead.
#[cfg(unix)]
fn leave_signals_to(child: &std::process::Child) {
    use std::sync::atomic::{AtomicI32, Ordering};

    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn forward(signal: libc::c_int) {
        // SAFETY: `kill` may be called in a handler, and the id is stored before this one is installed.
        unsafe { libc::kill(CHILD.load(Ordering::SeqCst), signal) };
    }
    CHILD.store(child.id() as i32, Ordering::SeqCst);
    let forward = forward as extern "C" fn(libc::c_int) as libc::sighandler_t;
    // The terminal sends CTRL-C to both processes.
    for (signal, handler) in [(libc::SIGHUP, forward), (libc::SIGTERM, forward), (libc::SIGINT, libc::SIG_IGN)] {
        // SAFETY: the handler has the signature that `signal` expects.
        unsafe { libc::signal(signal, handler) };
    }
}

/// Replaces this process with the program.
#[cfg(unix)]
pub fn exec(command: &mut Command) -> Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
pub use run as exec;
