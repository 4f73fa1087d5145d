//! `continue`.

use std::path::Path;
use std::process::{Command, ExitCode};

use cch_core::store::Folder;
use cch_core::{Error, History, Result, text};

use crate::{folders, output};

/// The id travels in the environment, where nothing in it can be taken for code.
const ID_VARIABLE: &str = "CODECOMPANION_HISTORY_CONTINUE";
/// Requiring the host first makes a plugin manager load it. Scheduling lets the user's start-up finish.
const OPEN_CHAT: &str = "lua vim.schedule(function() \
    local id = vim.env.CODECOMPANION_HISTORY_CONTINUE \
    vim.env.CODECOMPANION_HISTORY_CONTINUE = nil \
    local ok, history = pcall(function() return require('codecompanion').extensions.history end) \
    if ok and history then history.restore_chat(id) \
    else vim.notify('cc-history: this config does not enable the history extension of CodeCompanion', vim.log.levels.ERROR) end \
    end)";

#[derive(clap::Args)]
pub struct Options {
    /// The chat's id [default: the chat last continued]
    id: Option<String>,
    /// Print the chat and the folder instead
    #[arg(long)]
    dry_run: bool,
}

pub fn run(history: &History, options: &Options) -> Result<ExitCode> {
    let id = match &options.id {
        Some(typed) => history.finder().complete_id(Folder::Chats, typed)?,
        None => {
            history.index().refresh_rows()?;
            history
                .finder()
                .latest(|_| true)?
                .ok_or_else(|| Error::Refused("there is no saved chat to continue".into()))?
        }
    };
    let (entry, _) = history.finder().conversation(&id)?;
    let folder = [&entry.cwd, &entry.project_root].into_iter().flatten().find(|folder| Path::new(folder).is_dir());
    let folder = folder.map_or(".", String::as_str);
    if let Some(gone) = entry.cwd.as_ref().filter(|cwd| *cwd != folder) {
        output::note(format!("The chat's folder, {gone}, is gone"));
    }
    if options.dry_run {
        let place = std::path::absolute(folder).map_err(Error::io("find", Path::new(folder)))?;
        output::line(text::one_line(&format!("Would open {id} ({}) in {}", entry.title, place.display())))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut nvim = Command::new("nvim");
    nvim.args(["-c", OPEN_CHAT])
        .current_dir(folder)
        .env(ID_VARIABLE, id)
        .env(folders::STORE_VARIABLE, history.finder().root());
    hand_over(&mut nvim).map_err(Error::io("start", Path::new("nvim")))
}

#[cfg(unix)]
fn hand_over(command: &mut Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> std::io::Result<ExitCode> {
    Ok(if command.status()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
