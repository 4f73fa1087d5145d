//! A tool call as a line that a person reads, such as "Ran `make test`", in no output format.

use serde_json::{Map, Value};

use super::arguments::Listing;
use super::edits::{self, Change, FileEdit};
use super::{ACP_PREFIX, Action, Call, READ_TOOL, SEARCH_TOOL};
use crate::{json, text};

const VALUE_CHARS: usize = 120;

/// Words, and the names that programs give to the argument that follows them.
type Wording = (&'static str, &'static [&'static str]);

const FILE: &[&str] = &["filepath", "file_path", "filePath", "notebook_path", "absolute_path", "path", "dir_path"];
const PATTERN: &[&str] = &["pattern", "query"];
/// What says most about a call of an unknown tool, best first.
const SUBJECT: &[&str] =
    &["query", "url", "pattern", "command", "cmd", "filepath", "file_path", "filePath", "path", "title", "description"];

/// The tools that their [`Action`] does not describe, matched in any case.
#[rustfmt::skip]
const WORDINGS: &[(&[&str], &[Wording])] = &[
    (&["grep_search", "grep", "rg", "search_file_content"], &[("Searched for", PATTERN), ("in", FILE)]),
    (&["file_search", "glob", "find"], &[("Looked for files matching", PATTERN), ("in", FILE)]),
    (&["ls", "list", "list_dir", "list_directory"], &[("Listed", FILE)]),
    (&["view_image"], &[("Viewed", FILE)]),
    (&["read_many_files"], &[("Read several files", &[])]),
    (&["web_search", "websearch", "google_web_search", "search_web"], &[("Searched the web for", PATTERN)]),
    (&["fetch_webpage", "webfetch", "web_fetch"], &[("Fetched", &["url", "prompt"])]),
    (&["get_changed_files"], &[("Listed the changed files", &[])]),
    (&["get_diagnostics"], &[("Read the diagnostics of", FILE)]),
    (&["ask_questions", "askuserquestion", "ask_user", "question", "request_user_input"], &[("Asked the user", &[])]),
    (&["task", "agent", "subagent", "spawn_agent", "invoke_agent"],
        &[("Started a sub-agent on", &["description", "task", "message", "prompt"])]),
    (&["todowrite", "write_todos", "update_todo", "update_plan", "taskupdate"], &[("Updated the to-do list", &[])]),
    (&["taskcreate"], &[("Added the to-do", &["subject"])]),
    (&["enterplanmode", "enter_plan_mode"], &[("Began to plan", &[])]),
    (&["exitplanmode", "exit_plan_mode"], &[("Proposed a plan", &[])]),
    (&["skill", "activate_skill"], &[("Used the skill", &["skill", "name"])]),
    (&["toolsearch"], &[("Looked for tools matching", PATTERN)]),
    (&["taskoutput", "bashoutput", "read_bash"], &[("Read the output of a background task", &[])]),
    (&["write_stdin", "write_bash"], &[("Wrote to a running command", &[])]),
    (&[SEARCH_TOOL], &[("Searched earlier chats for", &["query", "keywords"])]),
    (&[READ_TOOL], &[("Read the earlier chat", &["id", "chat_id", "save_id"])]),
];

/// What a call did, with every argument. Its texts are whole, so that they can be masked: only
/// [`Description::line`] cuts them.
#[derive(Debug, Default)]
pub struct Description {
    pub phrases: Vec<Phrase>,
    /// What the line adds in brackets.
    pub remark: Option<&'static str>,
    /// What the call asks to change in the file that the line names.
    pub change: Option<Change>,
    /// The arguments that are neither in the line nor in `change`.
    pub others: Listing,
}

/// Our words, then a text from the call, which may be empty.
#[derive(Debug)]
pub struct Phrase {
    pub words: &'static str,
    pub value: String,
    pub is_path: bool,
}

impl Phrase {
    fn new(words: &'static str, value: &str) -> Self {
        Self { words, value: value.into(), is_path: false }
    }

    fn path(words: &'static str, path: &str) -> Self {
        Self { is_path: true, ..Self::new(words, path) }
    }

    /// The start of the value's first line.
    fn short_value(&self) -> String {
        let (first, rest) = self.value.trim().split_once('\n').unwrap_or((&self.value, ""));
        let short = text::headline(first, if self.is_path { 2 * VALUE_CHARS } else { VALUE_CHARS });
        if rest.is_empty() || short.ends_with('…') { short } else { short + " …" }
    }
}

impl Description {
    /// The one line. `quote` sets off each text that comes from the call; the rest is plain words.
    pub fn line(&self, quote: impl Fn(&str) -> String) -> String {
        let phrase = |phrase: &Phrase| match phrase.short_value() {
            value if value.is_empty() => phrase.words.into(),
            value => format!("{} {}", phrase.words, quote(&value)),
        };
        let remark = self.remark.map(|remark| format!("({remark})"));
        self.phrases.iter().map(phrase).chain(remark).collect::<Vec<_>>().join(" ")
    }

    /// The whole of each value that the line does not show as it is, such as a command of several lines.
    pub fn cut_values(&self) -> impl Iterator<Item = &str> {
        self.phrases.iter().filter(|it| it.short_value() != it.value.trim()).map(|it| it.value.as_str())
    }

    /// Every text that comes from the call.
    pub fn texts(&mut self) -> Vec<&mut String> {
        let code = match &mut self.change {
            Some(Change::Written(text)) => vec![text],
            Some(Change::Replaced(parts)) => parts.iter_mut().flat_map(|it| [&mut it.old, &mut it.new]).collect(),
            _ => Vec::new(),
        };
        self.phrases.iter_mut().map(|phrase| &mut phrase.value).chain(code).chain(self.others.texts()).collect()
    }
}

impl Call {
    /// One description for each file that the call changes, or else one of the call. Never empty.
    pub(crate) fn describe(&self) -> Vec<Description> {
        let arguments = self.arguments();
        let (mut fields, unnamed) = match json::parse(&arguments) {
            Ok(Value::Object(fields)) => (fields, Value::Null),
            parsed => (Map::new(), parsed.unwrap_or_else(|_| arguments.as_ref().into())),
        };
        let mut all: Vec<_> = self.file_edits().into_iter().map(|edit| self.describe_edit(edit)).collect();
        let mut last = match all.pop() {
            Some(last) => {
                fields.retain(|name, _| !edits::is_part_of_an_edit(name));
                last
            }
            None => Description { phrases: self.phrases(&mut fields), ..Description::default() },
        };
        let is_patch = last.change.is_some();
        last.others = Listing::of(if unnamed.is_null() || is_patch { fields.into() } else { unnamed });
        all.push(last);
        all
    }

    fn describe_edit(&self, FileEdit { path, moved_to, change }: FileEdit) -> Description {
        let (words, remark) = match &change {
            Change::Written(content) => (
                if self.action().is_some_and(Action::never_overwrites) { "Created" } else { "Wrote" },
                text::lacks_line_end(content).then_some("no newline at the end"),
            ),
            Change::Replaced(parts) => {
                ("Edited", parts.iter().any(|part| part.is_everywhere).then_some("every occurrence"))
            }
            Change::Deleted => ("Deleted", None),
        };
        let phrases = match moved_to {
            Some(new) => vec![Phrase::path("Moved", &path), Phrase::path("to", &new)],
            None => vec![Phrase::path(words, &path)],
        };
        Description { phrases, remark, change: Some(change), others: Listing::default() }
    }

    /// The line of a call that changes no file. Removes from `fields` the arguments that it uses.
    fn phrases(&self, fields: &mut Map<String, Value>) -> Vec<Phrase> {
        let name = self.name().trim_start_matches(ACP_PREFIX);
        let row = WORDINGS.iter().find(|(names, _)| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
        let wordings: &[Wording] = match (row, self.action()) {
            (Some((_, wordings)), _) => wordings,
            (_, Some(Action::Read)) => &[("Read", FILE)],
            (_, Some(Action::Run | Action::RunOrPatch)) => &[("Ran", &["command", "cmd"])],
            _ => &[],
        };
        let mut phrases = wordings.iter().map(|wording| take(fields, *wording));
        if let Some(first) = phrases.next().flatten() {
            return [first].into_iter().chain(phrases.flatten()).collect();
        }
        let mut phrases = match name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            Some((server, tool)) => vec![Phrase::new("Called", tool), Phrase::new("of", server)],
            None => vec![Phrase::new("Called", name)],
        };
        phrases.extend(take(fields, ("with", SUBJECT)));
        phrases
    }
}

/// Removes the wording's argument, and gives the phrase; none if the call lacks it.
fn take(fields: &mut Map<String, Value>, (words, names): Wording) -> Option<Phrase> {
    if names.is_empty() {
        return Some(Phrase::new(words, ""));
    }
    let (name, value) = names.iter().find_map(|name| Some((name, as_text(fields.get(*name)?)?)))?;
    fields.remove(*name);
    Some(Phrase { words, value, is_path: FILE.contains(name) })
}

/// A text that is not blank, or a list of words as a shell would take it.
fn as_text(value: &Value) -> Option<String> {
    let text = match value {
        Value::Array(words) => match &words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?[..] {
            [shell, "-c" | "-lc", script] if shell.ends_with("sh") => (*script).into(),
            words => words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
        },
        other => other.as_str()?.into(),
    };
    Some(text).filter(|text| !text.trim().is_empty())
}

fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "'\"|&;<>".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn describe(name: &str, arguments: Value) -> Vec<Description> {
        Call(json!({"function": {"name": name, "arguments": arguments}})).describe()
    }

    #[test]
    fn a_call_is_one_line_and_its_other_arguments() {
        let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** Delete File: b\n*** Update File: c\n*** Move to: d\n";
        #[rustfmt::skip]
        let cases = [
            ("read_file", json!({"filepath": "lua/a.lua"}), "Read `lua/a.lua`", ""),
            ("mcp__acp__Read", json!({"file_path": "a", "limit": 5}), "Read `a`", "limit: 5\n"),
            ("run_command", json!({"cmd": "make test", "flag": null}), "Ran `make test`", ""),
            ("Bash", json!({"command": "\ncat <<E\nx\nE"}), "Ran `cat <<E …`", ""),
            ("shell", json!({"command": ["bash", "-lc", "ls | wc"]}), "Ran `ls | wc`", ""),
            ("shell", json!({"command": ["rg", "a b"]}), "Ran `rg 'a b'`", ""),
            ("Grep", json!({"pattern": "fn", "path": "src", "-n": true}), "Searched for `fn` in `src`", "-n: true\n"),
            ("grep_search", json!({"query": "fn"}), "Searched for `fn`", ""),
            ("file_search", json!({"query": "*.rs"}), "Looked for files matching `*.rs`", ""),
            ("fetch_webpage", json!({"url": "https://a.b"}), "Fetched `https://a.b`", ""),
            ("Task", json!({"description": "Look", "prompt": "Go"}), "Started a sub-agent on `Look`", "prompt: \"Go\"\n"),
            ("TodoWrite", json!({"todos": [{"a": 1, "b": 2}]}), "Updated the to-do list", "todos:\n  - a: 1\n    b: 2\n"),
            ("Write", json!({"file_path": "a", "content": "x"}), "Wrote `a` (no newline at the end)", ""),
            ("edit", json!({"path": "a", "oldText": "x", "replaceAll": true, "why": 1}), "Edited `a` (every occurrence)", "why: 1\n"),
            ("apply_patch", json!(patch), "Created `a`; Deleted `b`; Moved `c` to `d`", ""),
            ("mcp__github__search_issues", json!({"query": "bug"}), "Called `search_issues` of `github` with `bug`", ""),
            ("weather", json!({"city": "Oslo"}), "Called `weather`", "city: \"Oslo\"\n"),
            ("Grep", json!({"path": "src", "pattern": 7}), "Called `Grep` with `src`", "pattern: 7\n"),
            ("read_file", json!("{\"filepath\": \"cut"), "Called `read_file`", "{\"filepath\": \"cut\n"),
            ("clock", Value::Null, "Called `clock`", ""),
        ];
        for (name, arguments, line, others) in cases {
            let all = describe(name, arguments);
            let lines: Vec<_> = all.iter().map(|it| it.line(|value| format!("`{value}`"))).collect();
            assert_eq!((lines.join("; ").as_str(), all[all.len() - 1].others.short.as_str()), (line, others));
        }
    }

    #[test]
    fn what_the_line_cuts_or_changes_is_kept_whole() {
        let long = "word ".repeat(100) + "end";
        for (command, is_cut) in [("ls -l", false), ("a\n  b", true), ("echo 'a  b'", true), (&long, true)] {
            let description = describe("bash", json!({ "command": command })).remove(0);
            assert_eq!(description.cut_values().next(), is_cut.then_some(command));
            assert!(description.line(|value| value.into()).chars().count() < VALUE_CHARS + 10);
        }
    }

    #[test]
    fn no_tool_has_two_wordings() {
        let names: Vec<_> = WORDINGS.iter().flat_map(|(names, _)| *names).collect();
        assert_eq!(names.len(), names.iter().collect::<std::collections::HashSet<_>>().len());
    }
}
