//! The changes that have an agent run `cc-history catch-up` as a session ends, or stop that.

use std::path::PathBuf;

use cch_core::{Error, Result};
use serde_json::{Value, json};

use super::Plan;
use super::document::Edit;
use super::settings::{self, Settings};
use crate::commands::catch_up::HOOK_ARGUMENTS;

const SESSION_END: [&str; 2] = ["hooks", "SessionEnd"];

pub enum Hook {
    /// A line for the shell, among the hooks of a settings file, in the form that Claude Code began.
    SessionEnd { file: PathBuf, quote: fn(&[String]) -> String, note: Option<&'static str> },
    /// A setting that takes one program with its arguments.
    Setting { file: PathBuf, key: &'static str },
    /// A whole file of ours, in a folder from which the agent loads every file.
    File { file: PathBuf, text: fn(&[String]) -> String },
}

/// Puts `command` in the first of `hooks` that is free, and takes it out of the others.
pub fn plan(hooks: Vec<Hook>, command: Option<&[String]>, plan: &mut Plan) -> Result<()> {
    let mut command = command.map(|command| [command, &HOOK_ARGUMENTS.map(String::from)].concat());
    for hook in hooks {
        if hook.plan(command.as_deref(), plan)? {
            command = None;
        }
    }
    Ok(())
}

impl Hook {
    /// Returns false if another program has this place.
    fn plan(self, command: Option<&[String]>, plan: &mut Plan) -> Result<bool> {
        match self {
            Self::SessionEnd { file, quote, note } => {
                let (settings, wanted) = (Settings::read(&file)?, command.map(quote));
                let groups = settings.get(&SESSION_END).and_then(Value::as_array).into_iter().flatten();
                let hooks = groups.flat_map(|group| group["hooks"].as_array().into_iter().flatten());
                let ours: Vec<_> = hooks.filter(|hook| hook["command"].as_str().is_some_and(is_ours)).collect();
                if ours.iter().map(|hook| hook["command"].as_str()).eq(wanted.as_deref().map(Some)) {
                    return Ok(true);
                }
                for hook in ours {
                    settings.plan(Edit::RemoveWithin(SESSION_END.into(), hook.clone()), plan)?;
                }
                if let Some(command) = wanted {
                    let group = json!({ "hooks": [{ "type": "command", "command": command }] });
                    settings.plan(Edit::Append(SESSION_END.into(), group), plan)?;
                    plan.notes.extend(note.map(String::from));
                }
            }
            Self::Setting { file, key } => {
                let settings = Settings::read(&file)?;
                let is_ours =
                    |value: &Value| value.as_array().is_some_and(|it| it.ends_with(&HOOK_ARGUMENTS.map(Value::from)));
                match (settings.get(&[key]), command.map(Value::from)) {
                    (Some(present), _) if !is_ours(present) => return Ok(false),
                    (present, wanted) if present == wanted.as_ref() => {}
                    (_, Some(wanted)) => settings.plan(Edit::Set(vec![key], wanted), plan)?,
                    (_, None) => settings.plan(Edit::Remove(vec![key]), plan)?,
                }
            }
            Self::File { file, text } => match (settings::read(&file)?, command.map(text)) {
                (Some(present), wanted) if !HOOK_ARGUMENTS.iter().all(|word| present.contains(word)) => {
                    let refusal = || Error::Refused(format!("{} is not ours; move it away first", file.display()));
                    return wanted.map_or(Ok(false), |_| Err(refusal()));
                }
                (present, wanted) if present == wanted => {}
                (_, Some(wanted)) => plan.add(format!("Write {}\n{}", file.display(), wanted.trim_end()), move || {
                    settings::write(&file, &wanted)
                }),
                (_, None) => plan.add(format!("Delete {}", file.display()), move || settings::delete(&file)),
            },
        }
        Ok(true)
    }
}

/// A hook that the user has written has no need of `--state`.
fn is_ours(line: &str) -> bool {
    line.contains("--state=") && line.ends_with(&HOOK_ARGUMENTS.join(" "))
}
