//! Where Neovim keeps the store, its index and its state, worked out as `stdpath()` does.

use std::env;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use cch_core::{Error, History, Result};

use crate::output;

/// Names the store's folder, here and in the editor.
pub const STORE_VARIABLE: &str = "CODECOMPANION_HISTORY_DIR";

#[derive(clap::Args)]
pub struct Folders {
    /// The store's folder [default: $CODECOMPANION_HISTORY_DIR, else Neovim's]
    #[arg(long, global = true, display_order = 100, value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// Neovim's cache folder, for the index
    #[arg(long, global = true, display_order = 101, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neovim's state folder, for the followed agents
    #[arg(long, global = true, display_order = 102, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl Folders {
    /// The history in these folders, which need not exist yet.
    pub fn history(&self) -> Result<History> {
        Ok(History::reporting(&self.root()?, &self.cache()?, output::upkeep()).with_state(&self.state()?))
    }

    /// The arguments that lead to these folders in any environment, such as the little that an agent passes on.
    pub fn arguments(&self) -> Result<Vec<String>> {
        let folders = [("dir", self.root()?), ("cache", self.cache()?), ("state", self.state()?)];
        folders.iter().map(|(flag, folder)| Ok(format!("--{flag}={}", as_text(folder)?))).collect()
    }

    fn root(&self) -> Result<PathBuf> {
        let usual = || Ok(data_or_state("XDG_DATA_HOME", ".local/share")?.join("codecompanion-history"));
        named_or(self.dir.clone().or_else(|| variable(STORE_VARIABLE)), usual)
    }

    fn cache(&self) -> Result<PathBuf> {
        named_or(self.cache.clone(), cache)
    }

    fn state(&self) -> Result<PathBuf> {
        named_or(self.state.clone(), || data_or_state("XDG_STATE_HOME", ".local/state"))
    }
}

/// A path for a settings file, which can hold only text.
pub fn as_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::Refused(format!("the path {} is not UTF-8", path.display())))
}

/// The rescue folders of the store, named as by `rescue_folder` in `service.lua`. There are two, since an
/// editor may know the store by this path or by its canonical one.
pub fn rescue(history: &History) -> Result<Vec<PathBuf>> {
    let (root, parent) = (history.root(), history.state_folder()?.join("recovery"));
    let folder = |root: PathBuf| {
        let normal = root.components().collect::<PathBuf>().to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let digest = ring::digest::digest(&ring::digest::SHA256, normal.as_bytes());
        parent.join(digest.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    };
    Ok([root.to_owned()].into_iter().chain(root.canonicalize()).map(folder).collect())
}

fn named_or(named: Option<PathBuf>, usual: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    let folder = named.map_or_else(usual, expand_home)?;
    std::path::absolute(&folder).map_err(Error::io("find", &folder))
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

pub fn home() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| Error::Refused("cannot find the home folder; set HOME".into()))
}

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
