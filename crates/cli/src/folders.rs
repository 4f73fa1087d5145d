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

/// The rescue folders of the store at `root`, named as by `rescue_folder` in `service.lua`. There are two, since an
/// editor may know the store by this path or by its canonical one.
pub fn rescue(root: &Path) -> Result<Vec<PathBuf>> {
    let parent = data_or_state("XDG_STATE_HOME", ".local/state")?.join("codecompanion-history").join("recovery");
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
        None => data_or_state("XDG_DATA_HOME", ".local/share")?.join("codecompanion-history"),
    };
    std::path::absolute(&root).map_err(Error::io("find", &root))
}

/// Neovim's data or state folder. On Windows the two are the same.
fn data_or_state(xdg_variable: &str, under_home: &str) -> Result<PathBuf> {
    if cfg!(windows) {
        let mut folder = base(&[xdg_variable, "LOCALAPPDATA"], "AppData/Local")?;
        folder.as_mut_os_string().push("-data");
        return Ok(folder);
    }
    base(&[xdg_variable], under_home)
}

/// On Windows, Neovim's help adds `-data` to this folder too, but its code (`get_xdg_home`, up to 0.12) does not.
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
    let parent = named.map_or_else(|| home().map(|home| home.join(under_home)), Ok)?;
    Ok(parent.join(variable("NVIM_APPNAME").unwrap_or_else(|| "nvim".into())))
}

/// An MCP client starts this program without a shell, so nothing else expands `~`.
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
