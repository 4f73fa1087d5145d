//! `changes` and `rewind`, on agents' sessions.

use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, stdout};

const SESSION: &str = "bbbbbbbb-0000-4000-8000-000000000002";
const TIME: &str = "2026-03-04T05:06:07.000Z";

/// A home with a project, and one session that has worked on it.
struct Work {
    home: Sandbox,
    id: String,
}

impl Work {
    /// Imports the `records` as the file `path`. `ROOT` in them stands for the project, which has these `files`.
    fn new(path: &str, records: &[Value], files: &[(&str, &str)]) -> Self {
        let home = Sandbox::empty();
        home.write("project/README.md", "");
        files.iter().for_each(|(name, content)| home.write(&format!("project/{name}"), content));
        let root = home.path("project").to_str().unwrap().replace('\\', "/");
        home.write(path, records.iter().map(|it| it.to_string().replace("ROOT", &root) + "\n").collect::<String>());
        home.write(".gemini/tmp/project/.project_root", &root);
        home.run(&["import", path.split('/').next().unwrap()]);
        Self { id: home.ids(&["list"]).remove(0), home }
    }

    fn command(&self, name: &str, flags: &[&str]) -> Command {
        let mut command = self.home.command(&[&[name, &self.id], flags].concat());
        command.current_dir(self.home.path("project"));
        command
    }

    fn rewind(&self, flags: &[&str]) -> String {
        stdout(&mut self.command("rewind", flags))
    }

    /// The complaints of a rewind that must fail and change nothing.
    fn stops(&self, flags: &[&str]) -> String {
        let before = self.home.snapshot("project");
        let Output { status, stderr, .. } = self.command("rewind", flags).output().unwrap();
        assert_eq!((status.success(), self.home.snapshot("project")), (false, before));
        String::from_utf8(stderr).unwrap()
    }

    fn read<const N: usize>(&self, names: [&str; N]) -> [String; N] {
        names.map(|name| self.home.read(&format!("project/{name}")))
    }
}

/// A session of Claude Code in which each prompt leads to one call: its tool, its input and its result.
fn claude(calls: &[(&str, Value, Value)], files: &[(&str, &str)]) -> Work {
    let mut records = Vec::new();
    for (number, (tool, input, result)) in calls.iter().enumerate() {
        let id = format!("toolu_{number}");
        for (role, content, result) in [
            ("user", json!(format!("Step {number}")), &Value::Null),
            ("assistant", json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]), &Value::Null),
            ("user", json!([{"type": "tool_result", "tool_use_id": id, "content": "Done"}]), result),
        ] {
            let parent = records.len().checked_sub(1).map(|at| format!("u{at}"));
            records.push(json!({"type": role, "uuid": format!("u{}", records.len()), "parentUuid": parent,
                "sessionId": SESSION, "cwd": "ROOT", "timestamp": TIME, "toolUseResult": result,
                "message": {"role": role, "content": content}}));
        }
    }
    Work::new(&format!(".claude/projects/project/{SESSION}.jsonl"), &records, files)
}

fn edit(name: &str, original: &str, old: &str, new: &str) -> (&'static str, Value, Value) {
    let (path, all) = (format!("ROOT/{name}"), original.matches(old).count() > 1);
    let input = json!({"file_path": path, "old_string": old, "new_string": new, "replace_all": all});
    let result =
        json!({"filePath": path, "originalFile": original, "oldString": old, "newString": new, "replaceAll": all});
    ("Edit", input, result)
}

/// Two prompts, each of which has edited a file. The second file now holds `b`.
fn two_edits(b: &str) -> Work {
    let calls = [edit("a.txt", "ash\n", "ash", "elm"), edit("b.txt", "red\n", "red", "blue")];
    claude(&calls, &[("a.txt", "elm\n"), ("b.txt", b)])
}

fn codex(call: Value, output_type: &str, files: &[(&str, &str)]) -> Work {
    let record = |kind: &str, payload: Value| json!({"type": kind, "timestamp": TIME, "payload": payload});
    let records = [
        record("session_meta", json!({"id": SESSION, "cwd": "ROOT"})),
        record(
            "response_item",
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Patch it"}]}),
        ),
        record("event_msg", json!({"type": "user_message", "message": "Patch it"})),
        record("response_item", call),
        record(
            "response_item",
            json!({"type": output_type, "call_id": "c", "output": "Exit code: 0\nOutput:\nSuccess."}),
        ),
    ];
    Work::new(&format!(".codex/sessions/2026/03/04/rollout-2026-03-04T05-06-07-{SESSION}.jsonl"), &records, files)
}

#[test]
fn a_chat_goes_back_to_a_prompt_or_all_the_way_and_each_is_undone() {
    let (work, names) = (two_edits("blue\n"), ["a.txt", "b.txt"]);
    assert_has(&stdout(&mut work.command("changes", &[])), "+++ b/a.txt\n@@ -1 +1 @@\n-ash\n+elm\n");
    let plan = work.rewind(&["--to", "2", "--dry-run"]);
    assert_eq!(plan, "Would restore b.txt\n--- a/b.txt\n+++ b/b.txt\n@@ -1 +1 @@\n-blue\n+red\n");
    assert_eq!(work.read(names), ["elm\n", "blue\n"]);

    assert_eq!(work.rewind(&["--to", "2"]), "Restored b.txt\n");
    assert_eq!(work.read(names), ["elm\n", "red\n"]);
    work.rewind(&[]);
    assert_eq!(work.read(names), ["ash\n", "red\n"]);
    assert_eq!(work.home.json(&["changes", &work.id]), json!({"diff": "", "ran_commands": false}));
    work.rewind(&["--undo"]);
    work.rewind(&["--undo"]);
    assert_eq!(work.read(names), ["elm\n", "blue\n"]);
    assert_has(&work.stops(&["--undo"]), "there is no rewind to undo");
}

#[test]
fn a_conflict_stops_a_rewind_until_a_way_on_is_chosen() {
    let (work, names) = (two_edits("mine\n"), ["a.txt", "b.txt"]);
    for flags in [&[][..], &["--dry-run"], &["--json"]] {
        work.stops(flags);
    }
    for part in ["b.txt: it has been changed in the same lines", "1 of 2 files conflicts", "--conflicts markers"] {
        assert_has(&work.stops(&[]), part);
    }
    for (way, in_b) in [("skip", "mine\n"), ("restore", "red\n"), ("markers", "<<<<<<<")] {
        work.rewind(&["--conflicts", way]);
        let [a, b] = work.read(names);
        assert!(a == "ash\n" && b.starts_with(in_b), "{way}: {a}{b}");
        work.rewind(&["--undo"]);
        assert_eq!(work.read(names), ["elm\n", "mine\n"], "{way}");
    }
}

#[test]
fn a_conflict_stops_an_undo_too() {
    let work = two_edits("blue\n");
    work.rewind(&[]);
    work.home.write("project/b.txt", "mine\n");
    assert_has(&work.stops(&["--undo"]), "1 of 2 files conflicts");
    let report: Value = serde_json::from_str(&work.rewind(&["--undo", "--conflicts", "skip", "--json"])).unwrap();
    assert_eq!((&report["stopped"], &report["left"][0]["conflict"]), (&json!(false), &json!(true)));
    assert_eq!(work.read(["a.txt", "b.txt"]), ["elm\n", "mine\n"]);
}

#[test]
fn from_another_folder_a_rewind_needs_leave() {
    let work = two_edits("blue\n");
    assert_has(&work.home.fail(&["rewind", &work.id]).1, "--outside");
    work.home.run(&["rewind", &work.id, "--outside"]);
    assert_eq!(work.read(["a.txt"]), ["ash\n"]);
}

#[test]
fn wrong_arguments_are_refused() {
    let work = two_edits("blue\n");
    for (flags, cause) in [
        (&["--to", "3"][..], "the chat has no prompt 3: it has 2"),
        (&["--to", "0"], "the chat has no prompt 0"),
        (&["--conflicts", "force"], "stop, restore, markers, skip"),
        (&["--undo", "--to", "1"], "cannot be used with"),
    ] {
        assert_has(&work.stops(flags), cause);
    }
}

#[test]
fn claude_codes_overwriting_replacing_everywhere_and_deleting_of_text_go_back() {
    let input = json!({"file_path": "ROOT/b", "content": "later\n"});
    let result = json!({"type": "update", "filePath": "ROOT/b", "content": "later\n", "originalFile": "earlier\n"});
    let calls = [
        edit("a", "ash\n", "ash", "elm"),
        ("Write", input, result),
        edit("c", "oak\noak\n", "oak", "yew"),
        edit("d", "stay\ngo\n", "go\n", ""),
    ];
    let work = claude(&calls, &[("a", "elm\n"), ("b", "later\n"), ("c", "yew\nyew\n"), ("d", "stay\n")]);
    work.rewind(&[]);
    assert_eq!(work.read(["a", "b", "c", "d"]), ["ash\n", "earlier\n", "oak\noak\n", "stay\ngo\n"]);
}

#[test]
fn a_file_that_codex_added_goes_only_if_git_did_not_have_it() {
    let patch = "*** Begin Patch\n*** Add File: old.txt\n+over\n*** Add File: new.txt\n+new\n*** End Patch";
    let call = json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": "c", "input": patch});
    let work = codex(call, "custom_tool_call_output", &[("old.txt", "committed\n")]);
    for arguments in [&["init"][..], &["add", "."], &["commit", "-m", "Start"]] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(arguments);
        git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z")));
        stdout(git.current_dir(work.home.path("project")).env("GIT_CONFIG_GLOBAL", work.home.path("none")));
    }
    work.home.write("project/old.txt", "over\n");
    work.home.write("project/new.txt", "new\n");
    let mut rewind = work.command("rewind", &["--conflicts", "skip"]);
    stdout(rewind.envs(std::env::var_os("PATH").map(|path| ("PATH", path))));
    assert_eq!(["old.txt", "new.txt"].map(|name| work.home.path("project").join(name).exists()), [true, false]);
}

#[test]
fn a_patch_by_codex_goes_back_in_the_folder_in_which_it_ran() {
    let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: limits.py\n@@\n-tries = 1\n+tries = 2\n*** End Patch\nEOF";
    let arguments = json!({"cmd": patch, "workdir": "ROOT/web"}).to_string();
    let call = json!({"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": arguments});
    let work = codex(call, "function_call_output", &[("limits.py", "tries = 2\n"), ("web/limits.py", "tries = 2\n")]);
    work.rewind(&[]);
    assert_eq!(work.read(["limits.py", "web/limits.py"]), ["tries = 2\n", "tries = 1\n"]);
}

#[test]
fn a_patch_whose_folder_is_not_plain_to_see_is_a_conflict() {
    for start in ["(cd web && ", "pushd web; ", "cd $WEB && "] {
        let patch = "*** Begin Patch\n*** Update File: a\n@@\n-tries = 1\n+tries = 2\n*** End Patch";
        let arguments = json!({"cmd": format!("{start}apply_patch <<'EOF'\n{patch}\nEOF")}).to_string();
        let call = json!({"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": arguments});
        codex(call, "function_call_output", &[("a", "tries = 2\n"), ("web/a", "tries = 2\n")]).stops(&[]);
    }
}

#[test]
fn a_loose_match_by_gemini_goes_back_to_what_the_file_held() {
    let call = json!({"id": "c", "name": "replace", "status": "success",
        "args": {"file_path": "a.py", "old_string": "bird = 'heron'\n", "new_string": "bird = 'crane'\n"},
        "resultDisplay": {"filePath": "ROOT/a.py", "originalContent": "bird = 'Herons'\n", "newContent": "bird = 'crane'\n"},
        "result": [{"functionResponse": {"response": {"output": "Successfully modified file"}}}]});
    let session = json!({"sessionId": SESSION, "projectHash": "0", "startTime": TIME, "lastUpdated": TIME, "messages": [
        {"id": "1", "type": "user", "timestamp": TIME, "content": "Another bird"},
        {"id": "2", "type": "gemini", "timestamp": TIME, "content": "", "toolCalls": [call]}]});
    let path = ".gemini/tmp/project/chats/session-2026-03-04T05-06-bbbbbbbb.json";
    let work = Work::new(path, &[session], &[("a.py", "bird = 'crane'\n")]);
    work.rewind(&[]);
    assert_eq!(work.read(["a.py"]), ["bird = 'Herons'\n"]);
}

#[test]
fn a_file_that_opencode_says_was_new_is_removed() {
    let state = json!({"status": "completed", "input": {"filePath": "ROOT/new.md", "content": "new\n"},
        "output": "Wrote file successfully.", "metadata": {"exists": false}});
    let message = |role: &str, part: Value| json!({"info": {"id": role, "role": role, "time": {"created": 1_772_600_000_000_i64}}, "parts": [part]});
    let session = json!({"info": {"id": "ses_b", "title": "Notes", "directory": "ROOT"}, "messages": [
        message("user", json!({"type": "text", "text": "Write a note"})),
        message("assistant", json!({"type": "tool", "tool": "write", "callID": "c", "state": state}))]});
    let work = Work::new("ses_b.json", &[session], &[("new.md", "new\n")]);
    assert_eq!(work.rewind(&[]), "Removed new.md\n");
    assert!(!work.home.path("project/new.md").exists());
}

#[test]
fn a_line_that_the_user_typed_is_not_blamed_on_an_agent_that_rewrote_the_file() {
    let (before, after) = ("typed_by_hand = True\n", "typed_by_hand = True\nwritten_by_the_agent = True\n");
    let account = json!({"type": "update", "filePath": "ROOT/a.py", "originalFile": before, "content": after});
    let work = claude(&[("Write", json!({"file_path": "ROOT/a.py", "content": after}), account)], &[("a.py", after)]);
    let found: Value = serde_json::from_str(&work.home.run(&["blame", "--json", "project/a.py"])).unwrap();
    assert_eq!((&found[0]["save_id"], &found[0]["lines"]), (&json!(work.id), &json!([2])));
}
