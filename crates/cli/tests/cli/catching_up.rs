//! Commands catch up with the followed agents, while no editor is open.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::sandbox::*;

fn following() -> Sandbox {
    let home = Sandbox::empty();
    home.run(&["connect", "claude", "--yes"]);
    home
}

fn add_session(home: &Sandbox, name: &str) {
    let record = json!({"type": "user", "parentUuid": "", "message": {"content": format!("About {name}")}});
    home.write(&format!(".claude/projects/p/{name}.jsonl"), format!("{record}\n"));
}

fn is_stored(home: &Sandbox, name: &str) -> bool {
    home.path(&format!("store/agents/claude@{name}.json.zst")).exists()
}

/// Where the editor's part belongs, beside that of `connect`.
fn editor_file(home: &Sandbox) -> String {
    let state = if cfg!(windows) { "AppData/Local/nvim-data" } else { ".local/state/nvim" };
    let connected = home.snapshot(state).into_keys().find(|file| file.ends_with("connect.json")).unwrap();
    format!("{state}/{}", connected.replace("connect.json", "editor.json"))
}

/// The output and the warnings of a command that must succeed.
fn answer(home: &Sandbox, arguments: &[&str]) -> (String, String) {
    let result = home.command(arguments).output().unwrap();
    assert!(result.status.success(), "{result:?}");
    (String::from_utf8(result.stdout).unwrap(), String::from_utf8(result.stderr).unwrap())
}

#[test]
fn each_reading_command_takes_new_sessions_in_quietly_and_needs_no_store() {
    let home = following();
    assert_eq!(answer(&home, &["list", "--json"]), ("[]\n".into(), String::new()));
    let commands =
        ["list", "search x", "recall x", "show claude@3", "export claude@4 -o -", "stats", "doctor", "trash"];
    for (number, command) in commands.iter().enumerate() {
        add_session(&home, &number.to_string());
        let arguments: Vec<_> = command.split(' ').collect();
        let first = answer(&home, &arguments);
        assert!(is_stored(&home, &number.to_string()), "{command}");
        assert_eq!(first, answer(&home, &arguments), "{command}");
    }
    assert_has(&home.run(&["doctor"]), "Follows claude in");
    home.refuses(&["--dir", "another", "list"], "there is no store");

    home.run(&["connect", "claude", "--remove", "--yes"]);
    add_session(&home, "late");
    assert_eq!(home.ids(&["list"]).len(), commands.len());
}

#[test]
fn each_mcp_call_catches_up() {
    let home = following();
    let mut server = home.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})).unwrap();
    lines.next().unwrap().unwrap();
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
    for (bird, call) in [
        ("herons", json!({"name": "history_search", "arguments": {"keywords": ["herons"]}})),
        ("swifts", json!({"name": "history_search", "arguments": {"keywords": ["swifts"]}})),
        ("storks", json!({"name": "history_read", "arguments": {"id": "claude@storks"}})),
    ] {
        add_session(&home, bird);
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": bird, "method": "tools/call", "params": call})).unwrap();
        assert_has(&lines.next().unwrap().unwrap(), &format!("About {bird}"));
    }
    drop(input);
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_session_that_cannot_be_stored_is_a_warning_and_the_command_still_answers() {
    let home = following();
    home.add_chat("ours", "About herons", json!({}));
    // Unlike permissions, this stops root too.
    home.write("store/agents/claude@swifts.json.zst/in the way", "");
    add_session(&home, "swifts");
    let (output, warning) = answer(&home, &["search", "herons"]);
    assert_has(&output, "ours");
    assert_has(&warning, "agents' latest sessions may be missing: ");
    assert_has(&home.fail(&["catch-up"]).1, "claude@swifts");
}

#[test]
fn a_damaged_file_is_named_and_lets_no_session_in() {
    let home = following();
    let file = editor_file(&home);
    home.add_chat("ours", "About herons", json!({}));
    add_session(&home, "secret");
    for damaged in ["", "{", r#"{"store":"/s","agents":[],"record_edits":true}"#] {
        home.write(&file, damaged);
        let (output, warning) = answer(&home, &["list"]);
        assert_has(&output, "ours");
        assert_has(&warning, "editor.json");
        assert_has(&home.fail(&["doctor"]).0, "editor.json");
        home.refuses(&["catch-up"], "editor.json");
        assert!(!is_stored(&home, "secret"));
    }
    // An agent of a later release is no damage.
    home.write(&file, r#"{"store":"/s","agents":[{"agent":"new","dir":"/n"}],"exclude":[],"record_edits":true}"#);
    assert_eq!(home.ids(&["list"]).len(), 2);
    fs::write(home.path(&file).with_file_name("connect.json"), "[").unwrap();
    home.refuses(&["connect", "claude", "--yes"], "Delete it");
}

#[test]
fn a_hook_prints_nothing_and_takes_in_what_the_agent_writes_after_it() {
    let home = following();
    assert_eq!(answer(&home, &["catch-up", "--hook", r#"{"type":"agent-turn-complete"}"#]), Default::default());
    add_session(&home, "herons");
    let start = Instant::now();
    while !is_stored(&home, "herons") {
        assert!(start.elapsed() < Duration::from_secs(60), "the session was not taken in");
        std::thread::sleep(Duration::from_millis(20));
    }
}
