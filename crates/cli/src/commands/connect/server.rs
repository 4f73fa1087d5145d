//! The changes that give an agent our MCP server, or take it away.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cch_core::shell;
use cch_core::{Error, Result};
use serde_json::{Value, json};

use super::document::Edit;
use super::settings::Settings;
use super::{NAME, Plan};

/// Agents start a server in the session's folder, so each sees the chats of the project that it works on.
const USUAL_OPTIONS: [&str; 1] = ["--project=."];

/// Where an agent lists its servers.
pub struct Server {
    pub file: PathBuf,
    /// The key of the table that has the servers by name.
    pub key: &'static str,
    /// What an entry needs besides its command.
    pub fields: Value,
    /// Whether the arguments are in `args`. Otherwise `command` is a list that has them.
    pub has_args: bool,
    pub own_command: Option<OwnCommand>,
}

/// An agent's `mcp add` and `mcp remove`, with the options that each needs.
pub struct OwnCommand {
    pub program: &'static str,
    pub add: &'static [&'static str],
    pub remove: &'static [&'static str],
}

impl Server {
    pub fn new(file: PathBuf, key: &'static str) -> Self {
        Self { file, key, fields: json!({}), has_args: true, own_command: None }
    }

    pub fn through(self, own_command: OwnCommand) -> Self {
        Self { own_command: Some(own_command), ..self }
    }

    pub fn plan(&self, command: Option<&[String]>, plan: &mut Plan) -> Result<()> {
        let settings = Settings::read(&self.file)?;
        let entry = settings.get(&[self.key, NAME]);
        let present = entry.map(words_of);
        // The options after `mcp` are the user's to change.
        let options = match present.as_deref() {
            None => USUAL_OPTIONS.map(String::from).into(),
            Some([_, _, _, state, mcp, options @ ..]) if state.starts_with("--state=") && mcp == "mcp" => {
                options.to_vec()
            }
            Some(_) => {
                plan.notes.push(format!("The server {NAME} in {} is your own, and stays", self.file.display()));
                return Ok(());
            }
        };
        let wanted = command.map(|command| [command, &["mcp".into()], &options].concat());
        if wanted == present {
            return Ok(());
        }
        // The agents' commands drop a byte order mark and CRLF, and none can change an entry and keep the rest of it.
        let own = self.own_command.as_ref().filter(|_| settings.is_plain() && (wanted.is_none() || present.is_none()));
        if let Some((own, program)) = own.and_then(|own| Some((own, which::which(own.program).ok()?))) {
            let words = match &wanted {
                Some(wanted) => {
                    [&["mcp", "add", NAME], own.add, &["--"], &Vec::from_iter(wanted.iter().map(|it| &**it))].concat()
                }
                None => [&["mcp", "remove", NAME], own.remove].concat(),
            };
            let words: Vec<_> = [own.program].into_iter().chain(words).map(String::from).collect();
            plan.add(format!("Run {}", shell::posix(&words)), move || run(&program, &words));
            return Ok(());
        }
        let Some(wanted) = wanted else { return settings.plan(Edit::Remove(vec![self.key, NAME]), plan) };
        let mut entry = entry.unwrap_or(&self.fields).clone();
        if self.has_args {
            (entry["command"], entry["args"]) = (json!(wanted[0]), json!(wanted[1..]));
        } else {
            entry["command"] = json!(wanted);
        }
        settings.plan(Edit::Set(vec![self.key, NAME], entry), plan)
    }
}

/// An entry's program and arguments.
fn words_of(entry: &Value) -> Vec<String> {
    let parts = [&entry["command"], &entry["args"]];
    let words = parts.into_iter().flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
    words.filter_map(Value::as_str).map(String::from).collect()
}

fn run(program: &Path, words: &[String]) -> Result<()> {
    let result =
        Command::new(program).args(&words[1..]).stdin(Stdio::null()).output().map_err(Error::io("run", program))?;
    if result.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&[result.stderr, result.stdout].concat()).into_owned();
    Err(Error::Refused(format!("`{}` failed ({}): {}", words[..3].join(" "), result.status, said.trim())))
}
