//! Tool calls, and the one table of what each tool does: the host's tools and those of every agent.

mod arguments;
mod description;
mod edits;

use std::borrow::Cow;

pub use description::Description;
pub use edits::{Change, FileEdit, Replacement};
use serde_json::Value;

use crate::{json, text};

/// Our tool through which an LLM finds other chats.
pub const SEARCH_TOOL: &str = "history_search";
/// Our tool through which an LLM reads another chat.
pub const READ_TOOL: &str = "history_read";

/// The tools' names for each action, matched in any case. Several programs may use the same name.
const TOOLS: &[(Action, &[&str])] = &[
    (Action::Read, &["read_file", "read", "view"]),
    (Action::Create, &["create_file", "create"]),
    (Action::Write, &["write", "write_file"]),
    (Action::Edit, &["insert_edit_into_file", "edit_file", "edit", "multiedit", "notebookedit", "replace"]),
    (Action::Delete, &["delete_file"]),
    (Action::Patch, &["apply_patch", "patch"]),
    (Action::Run, &["run_command", "cmd_runner", "bash", "powershell", "run_shell_command"]),
    (Action::RunOrPatch, &["shell", "shell_command", "exec_command", "local_shell"]),
    (Action::Recall, &[SEARCH_TOOL, READ_TOOL]),
    (Action::Memory, &["memory"]),
];
/// A tool that is not in the table, such as a user's own, may change files if its name contains one of these.
const CHANGING_VERBS: [&str; 6] = ["edit", "create", "delete", "write", "replace", "remove"];
/// Claude Code's tools have this prefix when it runs through ACP.
const ACP_PREFIX: &str = "mcp__acp__";
const SHORT_ARGUMENTS_CHARS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Read,
    /// Writes a file that does not exist yet.
    Create,
    /// Writes a whole file, which may exist.
    Write,
    /// Replaces parts of a file.
    Edit,
    Delete,
    /// Applies a patch in OpenAI's format.
    Patch,
    Run,
    /// Codex's shell, in which `apply_patch` is a command.
    RunOrPatch,
    /// Quotes other chats.
    Recall,
    /// The original plugin's recall tool, or the host's tool of the same name, which writes files outside the project.
    Memory,
}

impl Action {
    /// The action of the tool `name`; none if it is not in the table.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.trim_start_matches(ACP_PREFIX);
        let row = TOOLS.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
        row.map(|(action, _)| *action)
    }

    /// Whether the tool's output comes from other chats.
    pub(crate) fn recalls(self) -> bool {
        matches!(self, Self::Recall | Self::Memory)
    }

    /// Whether the tool runs a shell command, which may change any file.
    pub(crate) fn runs_command(self) -> bool {
        matches!(self, Self::Run | Self::RunOrPatch)
    }

    /// Whether the edits that the tool asks for are a patch in OpenAI's format.
    pub(crate) fn patches(self) -> bool {
        matches!(self, Self::Patch | Self::RunOrPatch)
    }

    /// Whether the tool is meant to write a whole file only where none exists.
    pub(crate) fn never_overwrites(self) -> bool {
        matches!(self, Self::Create | Self::Patch | Self::RunOrPatch)
    }
}

/// One tool call, in the host's format.
#[derive(Debug, Clone)]
pub struct Call(pub Value);

impl Call {
    pub(crate) fn name(&self) -> &str {
        self.0["function"]["name"].as_str().unwrap_or("tool")
    }

    pub(crate) fn action(&self) -> Option<Action> {
        Action::of(self.name())
    }

    pub(crate) fn recalls(&self) -> bool {
        self.action().is_some_and(Action::recalls)
    }

    /// Whether the call runs a shell command, which may change any file.
    pub fn runs_command(&self) -> bool {
        self.action().is_some_and(Action::runs_command)
    }

    /// Whether the call may write, edit or delete a file that it names.
    pub(crate) fn may_edit(&self) -> bool {
        use Action::*;
        matches!(self.action(), Some(Create | Write | Edit | Delete | Patch))
            || self.arguments().contains(edits::PATCH_START)
    }

    /// The file that the editor should read before and after the call, to record what it changed.
    pub fn path_to_observe(&self) -> Option<String> {
        let name = self.name().to_lowercase();
        let sounds_like_an_edit = self.action().is_none() && CHANGING_VERBS.iter().any(|verb| name.contains(verb));
        self.path().filter(|_| sounds_like_an_edit || self.may_edit())
    }

    /// The arguments, as JSON text.
    pub fn arguments(&self) -> Cow<'_, str> {
        match &self.0["function"]["arguments"] {
            Value::Null => "".into(),
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        }
    }

    /// The arguments without JSON's escapes, in which `\n` would stick to the word after it.
    pub(crate) fn plain_arguments(&self) -> Cow<'_, str> {
        let arguments = self.arguments();
        json::parse(&arguments).map_or(arguments, |parsed| plain(&parsed).into())
    }

    /// The arguments on one short line.
    pub(crate) fn short_arguments(&self) -> String {
        text::headline(&self.plain_arguments(), SHORT_ARGUMENTS_CHARS)
    }

    /// The call's ids. OpenAI's Responses API adds a second id, which results carry.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        ["id", "call_id"].into_iter().filter_map(|field| self.0[field].as_str())
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", plain(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tool_is_known_by_its_name_in_any_case_and_an_unknown_one_by_its_verb() {
        for (name, action, is_observed) in [
            ("read_file", Some(Action::Read), false),
            ("mcp__acp__Read", Some(Action::Read), false),
            ("mcp__acp__Bash", Some(Action::Run), false),
            ("Write", Some(Action::Write), true),
            ("delete_file", Some(Action::Delete), true),
            ("memory", Some(Action::Memory), false),
            ("my_Rewrite_tool", None, true),
            ("weather", None, false),
        ] {
            let call = Call(json!({"function": {"name": name, "arguments": {"path": "a\nb"}}}));
            assert_eq!((call.action(), call.path_to_observe().is_some()), (action, is_observed), "{name}");
            assert_eq!(call.short_arguments(), "path: a b");
        }
    }

    #[test]
    fn no_name_is_in_the_table_twice() {
        for (action, names) in TOOLS {
            names.iter().for_each(|name| assert_eq!(Action::of(name), Some(*action), "{name}"));
        }
    }
}
