//! The coding agents whose sessions we keep copies of. A copy is a chat with the id `<agent>@<session id>`.

use std::env;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A program that keeps a history of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Agent {
    /// Every agent.
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    /// Its name in options, ids and filters.
    pub fn name(self) -> &'static str {
        ["claude", "codex", "gemini", "opencode"][self as usize]
    }

    /// The host's ACP adapter for it.
    pub fn adapter(self) -> &'static str {
        ["claude_code", "codex", "gemini_cli", "opencode"][self as usize]
    }

    /// The id of our copy of one of its sessions.
    pub fn chat_id(self, session: &str) -> String {
        format!("{}@{session}", self.name())
    }

    /// The agent of whose session the chat `id` is a copy, if it is one.
    pub fn of(id: &str) -> Option<Self> {
        let (name, _) = id.split_once('@')?;
        Self::ALL.into_iter().find(|agent| agent.name() == name)
    }

    /// The agent that one of the host's adapters talks to.
    pub fn behind(adapter: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.adapter() == adapter)
    }

    /// Where it keeps its history, going by the same environment variables as it does.
    pub fn home(self) -> Option<PathBuf> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let in_home = |folder| env::home_dir().map(|home| home.join(folder));
        match self {
            Self::Claude => variable("CLAUDE_CONFIG_DIR").or_else(|| in_home(".claude")),
            Self::Codex => variable("CODEX_HOME").or_else(|| in_home(".codex")),
            Self::Gemini => variable("GEMINI_CLI_HOME").or_else(env::home_dir).map(|home| home.join(".gemini")),
            Self::Opencode => {
                let folder = variable("XDG_DATA_HOME").or_else(|| in_home(".local/share"))?.join("opencode");
                Some(variable("OPENCODE_DB").map(|database| folder.join(database)).unwrap_or(folder))
            }
        }
    }
}
