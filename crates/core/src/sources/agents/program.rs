//! How an agent is started in a terminal, and where it has a session.

use std::path::{Path, PathBuf};

use super::{Agent, Home, SessionFile};

/// An environment variable, and its value.
pub type Variable<'a> = (&'static str, &'a Path);

/// An agent's command line. The program is named as the agent is.
pub struct Program {
    /// The arguments that resume a session.
    pub resume: fn(session: &str) -> Vec<String>,
    /// The arguments that start a session with a prompt of ours, which names a file to read in `folder`.
    pub start: fn(prompt: &str, folder: &str) -> Vec<String>,
    /// The variable that makes the agent look where this session file is.
    pub look_at: fn(file: &Path) -> Option<Variable<'_>>,
}

/// An option and its value. One that starts with a dash is joined to it, or it would be taken for another option.
pub fn option(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') { vec![format!("{name}={value}")] } else { vec![name.into(), value.into()] }
}

/// The folder that holds the nearest one above `file` with any of these names.
pub fn above<'a>(file: &'a Path, names: &[&str]) -> Option<&'a Path> {
    file.ancestors().find(|folder| names.iter().any(|name| folder.ends_with(name)))?.parent()
}

impl Agent {
    /// Where the agent's program is; none if it is not on `PATH`.
    pub fn installed_at(&self) -> Option<PathBuf> {
        which::which(self.name).ok()
    }

    /// The agents whose programs are on `PATH`.
    pub fn installed() -> Vec<&'static Self> {
        Self::all().filter(|agent| agent.installed_at().is_some()).collect()
    }
}

impl Home {
    /// The files that hold this session, the last written first. No session is read to tell.
    pub(crate) fn files_of(&self, session: &str) -> Vec<SessionFile> {
        let mut found = self.files();
        found.retain(|file| self.agent.reader.holds(&file.path, session));
        found.sort_by_key(|file| std::cmp::Reverse(crate::files::modified(&file.metadata)));
        found
    }
}
