//! `continue`.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use cch_core::code::project::Project;
use cch_core::ops::terminal::folder_to_work_in;
use cch_core::store::Folder;
use cch_core::{Error, History, Result, text};

use crate::{folders, output, process};

/// The id is passed in the environment, so that no part of it can run as code.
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
    /// Take the last chat of this folder's project
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".", conflicts_with = "id")]
    project: Option<PathBuf>,
    /// Print the chat and the folder instead
    #[arg(long)]
    dry_run: bool,
}

pub fn run(history: &History, options: &Options) -> Result<ExitCode> {
    let finder = history.finder();
    let project = options.project.as_deref().map(|folder| finder.project_at(folder)).transpose()?;
    let id = match &options.id {
        Some(typed) => finder.complete_id(Folder::Chats, typed)?,
        None => finder
            .latest(|entry| project.as_ref().is_none_or(|project| project.holds(entry)))?
            .ok_or_else(|| Error::Refused("there is no saved chat to continue".into()))?,
    };
    open(history, id, project, options.dry_run)
}

/// Starts Neovim on the chat `id`. `project` is the one that the user has named, if any.
pub fn open(history: &History, id: String, project: Option<Project>, is_dry_run: bool) -> Result<ExitCode> {
    let finder = history.finder();
    if !is_dry_run {
        // If the chat's project has moved to here, move the chat too. A chat that cannot be rewritten still opens.
        let here = project.map_or_else(|| finder.project_at(Path::new(".")), Ok);
        let _ = here.and_then(|here| history.relocate(&id, &here));
    }
    let (entry, _) = finder.conversation(&id)?;
    let (folder, notice) = folder_to_work_in(&entry)?;
    notice.iter().for_each(output::inform);
    if is_dry_run {
        output::line(text::one_line(&format!("Would open {id} ({}) in {folder}", entry.title)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut nvim = Command::new("nvim");
    nvim.args(["-c", OPEN_CHAT]).current_dir(folder).env(ID_VARIABLE, id).env(folders::STORE_VARIABLE, history.root());
    process::exec(&mut nvim).map_err(Error::io("start", Path::new("nvim")))
}
