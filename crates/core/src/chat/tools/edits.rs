//! The file edits that a tool call asks for, read from its arguments. Only the call's result says whether they were
//! made.

use serde_json::Value;

use super::{Action, Call};
use crate::json;

// The names that different programs give to one argument.
const PATH: [&str; 5] = ["filepath", "file_path", "filePath", "notebook_path", "path"];
const CONTENT: [&str; 2] = ["content", "file_text"];
const OLD: [&str; 4] = ["oldText", "old_string", "oldString", "old_str"];
const NEW: [&str; 6] = ["newText", "new_string", "newString", "new_str", "new_source", "insert_text"];
const EVERYWHERE: [&str; 4] = ["replaceAll", "replace_all", "allow_multiple", "expected_replacements"];
const PATCH: [&str; 3] = ["input", "patchText", "patch"];
pub(super) const PATCH_START: &str = "*** Begin Patch";

/// What one call does to one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEdit {
    /// As the call gives it: absolute, or relative to the chat's working directory.
    pub path: String,
    /// The file's new path, if the call also moves it.
    pub moved_to: Option<String>,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// The file's whole new content.
    Written(String),
    /// These parts are replaced, in order.
    Replaced(Vec<Replacement>),
    Deleted,
}

/// One text put in place of another. Both may include unchanged lines as context.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Replacement {
    /// Empty if the call only adds text, or does not say what it replaces.
    pub old: String,
    pub new: String,
    /// Whether every occurrence of `old` is meant.
    pub is_everywhere: bool,
}

impl Call {
    /// The file that the arguments name, whatever the tool does with it.
    pub fn path(&self) -> Option<String> {
        match &self.0["function"]["arguments"] {
            Value::String(written) => text(&json::parse(written).ok()?, &PATH).map(Into::into),
            arguments => text(arguments, &PATH).map(Into::into),
        }
    }

    /// The folder that a command's relative paths start from, as seen from the chat's; empty if that is the same.
    pub(crate) fn folder(&self) -> String {
        let Some(arguments) =
            json::parse::<Value>(&self.arguments()).ok().filter(|_| self.action() == Some(Action::RunOrPatch))
        else {
            return String::new();
        };
        let mut folder = std::path::PathBuf::from(arguments["workdir"].as_str().unwrap_or_default());
        let before_patch =
            command_words(&arguments).find_map(|word| word.split_once("apply_patch")).unwrap_or_default().0;
        let steps = before_patch.split(['&', ';', '\n']).filter_map(|step| step.trim().strip_prefix("cd "));
        folder.extend(steps.map(|name| name.trim().trim_matches(['"', '\''])));
        folder.to_string_lossy().into_owned()
    }

    /// The shell script that the call runs, if it runs one.
    pub(crate) fn script(&self) -> Option<String> {
        let arguments = json::parse::<Value>(&self.runs_command().then(|| self.arguments())?).ok()?;
        // In a list, such as `bash -lc SCRIPT`, only the last word can be one.
        command_words(&arguments).last().map(Into::into)
    }

    /// Whether the call applies one patch and does nothing else, but for a `cd` to a folder that it names.
    pub(crate) fn only_patches(&self) -> bool {
        let arguments = json::parse::<Value>(&self.arguments()).unwrap_or_default();
        let before_patch = command_words(&arguments).find_map(|word| word.split_once("apply_patch"));
        let is_plain =
            |step: &str| step.is_empty() || step.starts_with("cd ") && !step.contains(['$', '`', '~', '|', '*']);
        let is_alone = self.arguments().matches(PATCH_START).count() == 1
            && before_patch.is_some_and(|(before, _)| before.split(['&', ';', '\n']).map(str::trim).all(is_plain));
        self.action() == Some(Action::Patch) || self.action() == Some(Action::RunOrPatch) && is_alone
    }

    /// The files that the call writes, edits or deletes. Empty for other tools, and for unreadable arguments.
    pub(crate) fn file_edits(&self) -> Vec<FileEdit> {
        let arguments = || json::parse(&self.arguments()).unwrap_or_else(|_| Value::from(self.arguments()));
        match self.action() {
            Some(Action::Create | Action::Write) => Vec::from_iter(written(&arguments())),
            Some(Action::Edit) => edited(&arguments()),
            Some(Action::Delete) => Vec::from_iter(edit(&arguments(), Change::Deleted)),
            Some(Action::Memory) => Vec::from_iter(memory_edit(&arguments())),
            Some(Action::Patch) => {
                let arguments = arguments();
                patch_in(&arguments).map_or_else(|| reported(&arguments["changes"]), |patch| read_patch(patch, None))
            }
            Some(Action::RunOrPatch) if self.arguments().contains(PATCH_START) => {
                patch_in_command(&arguments()).map_or(Vec::new(), |patch| read_patch(patch, None))
            }
            _ => Vec::new(),
        }
    }
}

/// Whether [`Call::file_edits`] tells all that this argument says. A command may do more than its patch.
pub(super) fn is_part_of_an_edit(name: &str) -> bool {
    let lists: [&[&str]; 7] = [&PATH, &CONTENT, &OLD, &NEW, &EVERYWHERE, &PATCH, &["edits", "code", "changes"]];
    lists.iter().any(|names| names.contains(&name))
}

fn text<'a>(arguments: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| arguments[name].as_str())
}

fn edit(arguments: &Value, change: Change) -> Option<FileEdit> {
    Some(FileEdit { path: text(arguments, &PATH)?.into(), moved_to: None, change })
}

fn written(arguments: &Value) -> Option<FileEdit> {
    edit(arguments, Change::Written(text(arguments, &CONTENT)?.into()))
}

fn replacement(fields: &Value) -> Option<Replacement> {
    let is_everywhere = EVERYWHERE.iter().any(|name| fields[name] == true || fields[name].as_u64() > Some(1));
    let (old, new) = (text(fields, &OLD), text(fields, &NEW));
    old.or(new).map(|_| Replacement { old: old.unwrap_or("").into(), new: new.unwrap_or("").into(), is_everywhere })
}

fn edited(arguments: &Value) -> Vec<FileEdit> {
    // Before v18 the host's tool took a patch.
    if let Some(patch) = arguments["code"].as_str() {
        return read_patch(patch, text(arguments, &PATH));
    }
    // Models also send the list as JSON text, which the host accepts.
    let quoted: Option<Value> = arguments["edits"].as_str().and_then(|list| json::parse(list).ok());
    let list = quoted.as_ref().unwrap_or(&arguments["edits"]).as_array();
    let mut parts: Vec<_> =
        list.map_or(std::slice::from_ref(arguments), Vec::as_slice).iter().filter_map(replacement).collect();
    let change = match parts.len() {
        0 => return Vec::new(),
        _ if arguments["mode"] == "overwrite" => Change::Written(parts.swap_remove(0).new),
        _ => Change::Replaced(parts),
    };
    Vec::from_iter(edit(arguments, change))
}

/// The edit made by the host's `memory` tool, which keeps its memories in files.
fn memory_edit(arguments: &Value) -> Option<FileEdit> {
    match arguments["command"].as_str()? {
        "create" => written(arguments),
        "str_replace" | "insert" => edit(arguments, Change::Replaced(vec![replacement(arguments)?])),
        "delete" => edit(arguments, Change::Deleted),
        _ => None,
    }
}

fn patch_in(arguments: &Value) -> Option<&str> {
    arguments.as_str().or_else(|| text(arguments, &PATCH))
}

/// The edits in Codex's report of a patch that it has applied, which is keyed by path.
fn reported(changes: &Value) -> Vec<FileEdit> {
    let edit = |(path, report): (&String, &Value)| {
        let change = match report["type"].as_str()? {
            "add" => Change::Written(report["content"].as_str()?.into()),
            "delete" => Change::Deleted,
            _ => {
                let mut change = Change::Replaced(Vec::new());
                let lines =
                    report["unified_diff"].as_str()?.split_inclusive('\n').skip_while(|line| !line.starts_with("@@"));
                lines
                    .filter(|line| line.starts_with(['@', ' ', '+', '-']))
                    .for_each(|line| add_patch_line(&mut change, line));
                change
            }
        };
        Some(FileEdit { path: path.clone(), moved_to: report["move_path"].as_str().map(Into::into), change })
    };
    changes.as_object().into_iter().flatten().filter_map(edit).collect()
}

/// Codex also runs `apply_patch` as a command, with the patch as its argument or in a here-document.
fn patch_in_command(arguments: &Value) -> Option<&str> {
    let mut is_applied = false;
    command_words(arguments).find_map(|word| {
        let start = word.find(PATCH_START);
        is_applied |= word[..start.unwrap_or(word.len())].contains("apply_patch");
        start.filter(|_| is_applied).map(|start| &word[start..])
    })
}

/// A command is one text, or a list of words.
fn command_words(arguments: &Value) -> impl Iterator<Item = &str> {
    let command = arguments.get("command").unwrap_or(&arguments["cmd"]);
    command.as_array().map_or(std::slice::from_ref(command), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// Reads OpenAI's patch format. `path` is the file of a patch that names none.
fn read_patch(patch: &str, path: Option<&str>) -> Vec<FileEdit> {
    let start = |path: &str, change| FileEdit { path: path.trim().into(), moved_to: None, change };
    let mut edits = Vec::from_iter(path.map(|path| start(path, Change::Replaced(Vec::new()))));
    for line in patch.split_inclusive('\n').take_while(|line| !line.starts_with("*** End Patch")) {
        match (line.strip_prefix("*** ").map(|rest| rest.split_once(':').unwrap_or_default()), edits.last_mut()) {
            (Some(("Add File", path)), _) => edits.push(start(path, Change::Written(String::new()))),
            (Some(("Update File", path)), _) => edits.push(start(path, Change::Replaced(Vec::new()))),
            (Some(("Delete File", path)), _) => edits.push(start(path, Change::Deleted)),
            (Some(("Move to", path)), Some(edit)) => edit.moved_to = Some(path.trim().into()),
            (None, Some(edit)) => add_patch_line(&mut edit.change, line),
            _ => {}
        }
    }
    for edit in &mut edits {
        if let Change::Replaced(parts) = &mut edit.change {
            parts.retain(|part| part.old != part.new);
        }
    }
    edits.retain(|edit| edit.moved_to.is_some() || edit.change != Change::Replaced(Vec::new()));
    edits
}

fn add_patch_line(change: &mut Change, line: &str) {
    match change {
        Change::Written(content) => content.push_str(line.strip_prefix('+').unwrap_or(line)),
        Change::Replaced(parts) if line.starts_with("@@") => parts.push(Replacement::default()),
        Change::Replaced(parts) => {
            parts.extend(parts.is_empty().then(Replacement::default));
            let part = parts.last_mut().expect("there is one by now");
            let rest = line.strip_prefix(['+', '-', ' ']).unwrap_or(line);
            part.old.push_str(if line.starts_with('+') { "" } else { rest });
            part.new.push_str(if line.starts_with('-') { "" } else { rest });
        }
        Change::Deleted => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edits(tool: &str, arguments: Value) -> Vec<FileEdit> {
        Call(json!({"function": {"name": tool, "arguments": arguments}})).file_edits()
    }

    fn of(path: &str, change: Change) -> FileEdit {
        FileEdit { path: path.into(), moved_to: None, change }
    }

    fn replaced(old: &str, new: &str, is_everywhere: bool) -> Change {
        Change::Replaced(vec![Replacement { old: old.into(), new: new.into(), is_everywhere }])
    }

    #[test]
    fn every_program_writes_a_file_alike() {
        let text = "\tif x:\r\n  y  \n";
        for (tool, arguments) in [
            ("create_file", json!({"filepath": "a", "content": text})),
            ("insert_edit_into_file", json!({"filepath": "a", "mode": "overwrite", "edits": [{"newText": text}]})),
            ("memory", json!({"command": "create", "path": "a", "file_text": text})),
            ("mcp__acp__Write", json!({"file_path": "a", "content": text})),
            ("write_file", json!({"file_path": "a", "content": text})),
            ("write", json!({"filePath": "a", "content": text})),
        ] {
            assert_eq!(edits(tool, arguments.to_string().into()), [of("a", Change::Written(text.into()))], "{tool}");
        }
    }

    #[test]
    fn every_program_edits_a_file_alike() {
        let list = json!([{"oldText": "x", "newText": "y", "replaceAll": true}]);
        let claude = json!({"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": true});
        for (tool, arguments) in [
            ("insert_edit_into_file", json!({"filepath": "a", "edits": list.to_string()})),
            ("insert_edit_into_file", json!({"filepath": "a", "edits": list})),
            ("edit_file", json!({"filepath": "a", "edits": list})),
            ("MultiEdit", json!({"file_path": "a", "edits": [claude]})),
            ("Edit", claude),
            ("replace", json!({"file_path": "a", "old_string": "x", "new_string": "y", "expected_replacements": 2})),
            ("edit", json!({"filePath": "a", "oldString": "x", "newString": "y", "replaceAll": true})),
        ] {
            assert_eq!(edits(tool, arguments), [of("a", replaced("x", "y", true))], "{tool}");
        }
    }

    #[test]
    fn a_patch_is_read_however_it_is_sent() {
        let patch = "*** Begin Patch\n*** Add File: a\n+one\n+\n*** Update File: b\n*** Move to: c\n@@ fn f\n keep\n\n\
            -old\n+new\n*** End of File\n*** Delete File: d\n*** End Patch";
        let moved =
            FileEdit { moved_to: Some("c".into()), ..of("b", replaced("keep\n\nold\n", "keep\n\nnew\n", false)) };
        let expected = [of("a", Change::Written("one\n\n".into())), moved, of("d", Change::Deleted)];
        for (tool, arguments) in [
            ("apply_patch", json!(patch)),
            ("apply_patch", json!({"input": patch})),
            ("apply_patch", json!({"patchText": patch})),
            ("shell", json!({"command": ["apply_patch", patch]})),
            ("exec_command", json!({"cmd": format!("apply_patch <<'EOF'\n{patch}\nEOF")})),
        ] {
            assert_eq!(edits(tool, arguments), expected, "{tool}");
        }
        let old_host = json!({"filepath": "a", "code": "*** Begin Patch\n-x\n+y\n*** End Patch"});
        assert_eq!(edits("insert_edit_into_file", old_host), [of("a", replaced("x\n", "y\n", false))]);
        assert_eq!(edits("shell", json!({"command": ["echo", patch]})), []);
    }

    #[test]
    fn other_tools_and_broken_arguments_edit_nothing() {
        assert_eq!(edits("read_file", json!({"filepath": "a", "content": "x"})), []);
        assert_eq!(edits("memory", json!({"keywords": ["a"]})), []);
        for arguments in [json!("{\"filepath\": \"a\", \"cont"), json!([1]), json!({"filepath": 1}), Value::Null] {
            assert_eq!([edits("create_file", arguments.clone()), edits("Edit", arguments)].concat(), []);
        }
    }
}
