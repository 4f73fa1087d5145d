//! Where Neovim keeps the store and its index, worked out as `stdpath()` does.

use std::env;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use cch_core::{Error, History, Result};

use crate::output;

/// Names the store's folder, here and in the editor.
pub const STORE_VARIABLE: &str = "CODECOMPANION_HISTORY_DIR";

/// The history in `dir` or in the default folder, which need not exist yet.
pub fn history(dir: Option<&Path>) -> Result<History> {
    Ok(History::reporting(&root(dir)?, &cache()?, output::upkeep()))
}

/// Like [`history`], but a folder that is no store is an error.
pub fn existing_history(dir: Option<&Path>) -> Result<History> {
    history(dir)?.existing()
}

/// Where an editor leaves the chats that the store at `root` has not taken, as `rescue_folder` in `service.lua` has it:
/// one that names the store as we do, and one that names it by its real path.
pub fn rescue(root: &Path) -> Result<Vec<PathBuf>> {
    let parent = lasting("XDG_STATE_HOME", ".local/state")?.join("codecompanion-history").join("recovery");
    let folder = |root: PathBuf| {
        let normal = root.components().collect::<PathBuf>().to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let digest = ring::digest::digest(&ring::digest::SHA256, normal.as_bytes());
        parent.join(digest.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    };
    Ok([root.to_owned()].into_iter().chain(root.canonicalize()).map(folder).collect())
}

fn root(dir: Option<&Path>) -> Result<PathBuf> {
    let root = match dir.map(Path::to_owned).or_else(|| variable(STORE_VARIABLE)) {
        Some(root) => expand_home(root)?,
        None => lasting("XDG_DATA_HOME", ".local/share")?.join("codecompanion-history"),
    };
    std::path::absolute(&root).map_err(Error::io("find", &root))
}

/// The data or the state folder, which on Windows are one.
fn lasting(xdg_variable: &str, under_home: &str) -> Result<PathBuf> {
    if cfg!(windows) {
        let mut folder = base(&[xdg_variable, "LOCALAPPDATA"], "AppData/Local")?;
        folder.as_mut_os_string().push("-data");
        return Ok(folder);
    }
    base(&[xdg_variable], under_home)
}

/// On Windows Neovim's help puts `-data` after this one too, but its code (`get_xdg_home`, up to 0.12) does not.
fn cache() -> Result<PathBuf> {
    if cfg!(windows) {
        base(&["XDG_CACHE_HOME", "TEMP"], "AppData/Local/Temp")
    } else {
        base(&["XDG_CACHE_HOME"], ".cache")
    }
}

/// Neovim's folder in the first of `variables` that is set, or else under the home folder.
fn base(variables: &[&str], under_home: &str) -> Result<PathBuf> {
    let named = variables.iter().find_map(|name| variable(name));
    Ok(named.map_or_else(|| home().map(|home| home.join(under_home)), Ok)?.join(app_name()))
}

fn app_name() -> PathBuf {
    variable("NVIM_APPNAME").unwrap_or_else(|| "nvim".into())
}

/// An MCP client starts us without a shell, which would have done this.
fn expand_home(path: PathBuf) -> Result<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Ok(home()?.join(rest)),
        Err(_) => Ok(path),
    }
}

fn home() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| Error::Refused("cannot find the home folder; set HOME".into()))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
