//! `continue`, `resume` and `handoff`, with scripts in place of Neovim and the agents. The end-to-end suite has the real ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::sandbox::*;

#[test]
fn a_dry_run_names_the_latest_chat() {
    assert_has(&Sandbox::new().run(&["continue", "--dry-run"]), &format!("Would open {NEWEST_CHAT} ("));
}

#[test]
fn neovim_starts_in_the_chats_folder_and_the_id_is_never_code() {
    let (home, id) = (Sandbox::new(), "it's \"odd\" | %");
    install(&home, "nvim", "pwd\necho \"$CODECOMPANION_HISTORY_CONTINUE\"\necho \"$*\"");
    home.write("my work/README.md", "");
    home.add_chat(id, "Hello", json!({"cwd": home.path("my work")}));
    let seen = stdout(home.command(&["continue", "it"]).env("PATH", home.path("bin")));
    assert_has(&seen, &format!("/my work\n{id}\n-c lua "));
    assert_eq!(seen.matches("odd").count(), 1);
}

#[test]
fn a_missing_neovim_is_named() {
    let home = Sandbox::new();
    let output = home.command(&["continue"]).env("PATH", home.path("bin")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stderr), "cannot start nvim");
}

const SESSION: &str = "ade7243a-5e71-4ca1-9edb-98669c7c09f5";

/// Installs a script as the program `name`.
fn install(home: &Sandbox, name: &str, script: &str) {
    home.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(home.path(&format!("bin/{name}")), Permissions::from_mode(0o755)).unwrap();
}

/// Gives Claude Code a session in the folder `work`, and takes it in. Returns its file.
fn add_session(home: &Sandbox, session: &str, work: &str, prompt: &str) -> String {
    let file = format!(".claude/projects/p/{session}.jsonl");
    home.write(&format!("{work}/README.md"), "");
    let record = |kind, text| json!({"type": kind, "cwd": home.path(work), "message": {"content": text}});
    home.write(&file, format!("{}\n{}\n", record("user", prompt), record("assistant", "Done.")));
    home.run(&["import", "--agents"]);
    file
}

fn complaint(home: &Sandbox, arguments: &[&str]) -> String {
    let output = home.command(arguments).env("PATH", home.path("bin")).output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn each_agent_is_resumed_by_its_own_command_and_the_start_of_its_own_id() {
    let home = Sandbox::new();
    for (agent, folder) in
        [("claude", ".claude"), ("codex", ".codex"), ("gemini", ".gemini"), ("copilot", ".copilot"), ("pi", ".pi")]
    {
        home.copy_fixture(&format!("agents/{agent}"), folder);
    }
    home.run(&["import", "--agents"]);
    for (typed, command) in [
        ("ade7", "claude --resume ade7243a-5e71-4ca1-9edb-98669c7c09f5"),
        ("01a2b44a-25", "codex resume 01a2b44a-2566-78e0-9fdc-72a03d86a2e8"),
        ("gemini@e2aa", "gemini --resume e2aa38c3-33b5-4f5f-bfc7-ade74a5f9bf0"),
        ("4bb764f9", "copilot --resume=4bb764f9-faa5-4a11-b38c-eb866e464235"),
        ("01a2cc9c", "pi --session 01a2cc9c-7c0c-76b4-8e5c-6a304243890c"),
    ] {
        assert_has(&home.run(&["resume", typed, "--dry-run"]), &format!(" && {command}\n"));
    }
    assert_eq!(home.ids(&["search", "ade7243a"]), [format!("claude@{SESSION}")]);
    assert_eq!(home.json(&["show", SESSION])["save_id"], format!("claude@{SESSION}"));
    home.refuses(&["show", "01a2"], "ids start with");
    assert_has(&home.run(&["resume", CACHE_CHAT, "--dry-run"]), &format!("Would open {CACHE_CHAT} ("));
}

#[test]
fn an_odd_id_and_folder_stay_text_when_run_and_when_printed() {
    let (home, session, work) = (Sandbox::new(), "--x'; echo $(no)", r"it's \ $HOME");
    add_session(&home, session, work, "Hello");
    install(&home, "claude", r#"printf '%s\n' "$PWD" "$@""#);
    let expected = format!("{}\n--resume={session}\n", home.path(work).display());
    assert_eq!(stdout(home.command(&["resume", "--", "--x'"]).env("PATH", home.path("bin"))), expected);
    let line = home.run(&["resume", "--dry-run", "--", session]);
    assert_eq!(stdout(Command::new("/bin/sh").args(["-c", &line]).env("PATH", home.path("bin"))), expected);
}

#[test]
fn the_agent_is_told_of_a_followed_folder_that_is_not_its_usual_one() {
    let home = Sandbox::new();
    home.copy_fixture("agents/claude", "other");
    stdout(home.command(&["connect", "claude", "--yes"]).env("CLAUDE_CONFIG_DIR", home.path("other")).env("PATH", ""));
    install(&home, "claude", r#"echo "$CLAUDE_CONFIG_DIR""#);
    let seen = stdout(home.command(&["resume", SESSION]).env("PATH", home.path("bin")));
    assert_eq!(seen, format!("{}\n", home.path("other").display()));
}

#[test]
fn what_cannot_be_resumed_is_offered_to_the_agents_that_are_installed() {
    let home = Sandbox::new();
    let file = add_session(&home, SESSION, "work", "Hello");
    assert_has(&complaint(&home, &["resume", SESSION]), "`claude` is not on PATH. No agent is installed");
    fs::remove_file(home.path(&file)).unwrap();
    ["codex", "pi"].iter().for_each(|name| install(&home, name, ""));
    let offer = format!("run `cc-history handoff claude@{SESSION} --to codex` (or pi)\n");
    let gone = complaint(&home, &["resume", SESSION]);
    assert_has(&gone, "Claude Code no longer has this session. ");
    assert_has(&gone, &offer);
    assert_has(&complaint(&home, &["handoff", SESSION, "--to", "gemini"]), &offer);
}

#[test]
fn a_handoff_has_its_masked_transcript_in_a_private_file_that_goes_with_the_agent() {
    let home = Sandbox::new();
    add_session(&home, SESSION, "work", &format!("--herons {} {}", token(), "long ".repeat(30_000)));
    let script = r#"printf '%s\n' "$PWD" "$@"; /bin/ls -ld "$4"; /bin/cat "$4/transcript.md"; exit 3"#;
    install(&home, "copilot", script);
    let before = home.snapshot("store");
    let output = home.command(&["handoff", "ade7", "--to", "copilot"]).env("PATH", home.path("bin")).output().unwrap();
    let seen = String::from_utf8(output.stdout).unwrap();
    let [folder, _, prompt, _, scratch, mode, transcript] = seen.splitn(7, '\n').collect::<Vec<_>>()[..] else {
        panic!()
    };
    assert_eq!((output.status.code(), folder.as_ref()), (Some(3), &*home.path("work")));
    assert!(
        prompt.contains(scratch) && !prompt.contains("herons") && mode.starts_with("drwx------"),
        "{prompt} {mode}"
    );
    assert_has(transcript, &format!("## Me\n\n--herons {TOKEN_LABEL} long"));
    assert_has(&String::from_utf8_lossy(&output.stderr), "Masked 1 secret");
    assert!(!fs::exists(scratch).unwrap() && home.snapshot("store") == before);
    assert_eq!(home.run(&["handoff", "ade7", "--to", "pi", "--dry-run"]).trim_end(), transcript);
}

#[test]
fn a_handoff_leaves_out_the_draft() {
    let home = Sandbox::empty();
    home.add_chat("1", "Deploy it", json!({"history": {"draft": "My own thought"}}));
    let shown = home.run(&["handoff", "1", "--to", "codex", "--dry-run"]);
    assert!(shown.contains("Deploy it") && !shown.contains("thought"), "{shown}");
}

#[test]
fn a_sessions_id_never_names_its_branch_or_another_agents_chat() {
    let home = Sandbox::empty();
    let record = json!({"type": "user", "parentUuid": null, "message": {"content": "A kestrel"}});
    home.write(".claude/projects/a/abcd-1234.jsonl", format!("{record}\n"));
    home.run(&["import", ".claude"]);
    let (name, copy) = home.snapshot("store/agents").pop_first().unwrap();
    home.write(&format!("store/agents/{}", name.replace("abcd-1234", "abcd-1234~1a2b3c4d")), copy);
    home.add_chat("1", "Hi", json!({"adapter": "claude_code", "history": {"acp_session": "ffff-1"}}));
    home.run(&["delete", "claude@abcd-1234"]);
    ["claude@abcd-1234", "codex@ffff"].iter().for_each(|id| home.refuses(&["delete", id], "no chat"));
    assert_eq!(home.ids(&["list"]).len(), 2);
}
