//! `connect`, without the agents themselves. `real_connect_spec.lua` runs those.

use std::io::Write;
use std::process::{Command, Stdio};

use cch_core::sources::Agent;
use serde_json::json;

use crate::sandbox::*;

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";

/// Only the test's own programs are on its `PATH`.
fn command(home: &Sandbox, arguments: &[&str]) -> Command {
    let mut command = home.command(&[&["connect"], arguments].concat());
    command.env("PATH", home.path("bin"));
    command
}

fn connect(home: &Sandbox, arguments: &[&str]) -> String {
    stdout(command(home, arguments).arg("--yes"))
}

#[test]
fn every_agent_is_connected_once_and_leaves_nothing_behind() {
    for agent in Agent::all() {
        let home = Sandbox::empty();
        let shown = connect(&home, &[agent.name]);
        ["Follow ", "--project=.", "--hook"].iter().for_each(|part| assert_has(&shown, part));
        assert_has(&connect(&home, &[agent.name]), "Nothing to change");
        connect(&home, &[agent.name, "--remove"]);
        let is_ours = |file: &String| file.contains("codecompanion-history") && !file.ends_with("connect.json");
        assert_eq!(home.snapshot("").into_keys().find(|file| !is_ours(file)), None);
    }
}

#[test]
fn nothing_changes_without_a_yes() {
    let home = Sandbox::empty();
    assert_has(&stdout(&mut command(&home, &["gemini", "--dry-run", "--yes"])), "add to hooks.SessionEnd");
    for (answer, is_yes) in [("", false), ("\n", false), ("no\n", false), ("Y\n", true)] {
        let mut asking = command(&home, &["gemini"]);
        let mut asking = asking.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        asking.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
        let result = asking.wait_with_output().unwrap();
        assert_has(&String::from_utf8_lossy(&result.stdout), "set mcpServers.cc-history");
        assert_eq!((result.status.success(), home.snapshot("").is_empty()), (is_yes, !is_yes), "{answer:?}");
    }
    home.refuses(&["connect", "cursor"], "claude");
}

#[test]
fn the_rest_of_a_file_stays_byte_for_byte() {
    let hooks = "{\n\t// Mine\n\t\"z\": 1.50,\n\t\"hooks\": {\n\t\t\"SessionEnd\": [\n\t\t\t{ \"hooks\": [{ \"command\": \"beep\" }] }\n\t\t]\n\t},\n\t\"a\": [1,2] /* too */\n}\n";
    let toml = "# Mine\nz  = 1.50 # too\n\n[mcp_servers.other]\n# Why\ncommand = 'o'\n\n[a]\nb = [1,2]\n";
    for (agent, file, text) in [
        ("claude", CLAUDE, hooks),
        ("gemini", GEMINI, hooks),
        ("gemini", GEMINI, "{\n    \"mcpServers\": {\n        // None yet\n    },\n}"),
        ("opencode", ".config/opencode/opencode.jsonc", "// Mine\n{\n  \"z\": 1\n}\n"),
        ("codex", CODEX, toml),
        ("codex", CODEX, "mcp_servers = { other = { command = 'o' } }\n"),
        ("codex", CODEX, "mcp_servers.other.command = 'o'\n"),
        ("codex", CODEX, "# Only a comment\n"),
    ] {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let home = Sandbox::empty();
            home.write(file, &text);
            connect(&home, &[agent]);
            let connected = home.read(file);
            assert_has(&connect(&home, &[agent]), "Nothing to change");
            let mut kept = connected.chars();
            assert!(text.chars().all(|old| kept.any(|new| new == old)), "{connected}");
            assert!(!text.contains('\r') || !connected.replace("\r\n", "").contains('\n'), "{connected:?}");
            connect(&home, &[agent, "--remove"]);
            assert_eq!(home.read(file), text);
        }
    }
}

#[test]
fn a_file_that_is_not_understood_is_named_and_nothing_changes() {
    for (file, text) in [
        (GEMINI, r#"{"a": 1 "b": 2}"#),
        (GEMINI, "[]"),
        (GEMINI, r#"{"hooks": {"SessionEnd": "beep"}}"#),
        (GEMINI, r#"{"mcpServers": []}"#),
        (CODEX, "key = 'secret"),
    ] {
        let home = Sandbox::empty();
        home.write(file, text);
        let (before, name) = (home.snapshot(""), file.rsplit('/').next().unwrap());
        home.refuses(&["connect", "claude", "codex", "gemini", "--yes"], &format!("{name} is left alone"));
        assert_eq!(home.snapshot(""), before);
    }
}

#[test]
fn another_store_replaces_ours_and_keeps_the_options_that_the_user_added() {
    let home = Sandbox::empty();
    connect(&home, &["gemini", "codex"]);
    home.edit_json(GEMINI, |settings| {
        settings["mcpServers"]["cc-history"]["args"][4] = json!("--no-redact");
        settings["mcpServers"]["cc-history"]["trust"] = json!(true);
        settings["hooks"]["SessionEnd"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "beep"}));
    });
    assert_has(&connect(&home, &["gemini"]), "Nothing to change");
    connect(&home, &["gemini", "codex", "--dir", "second"]);
    for text in [home.read(GEMINI), home.read(CODEX)] {
        assert_eq!((text.matches("--dir=").count(), text.matches("second").count()), (2, 2), "{text}");
    }
    ["--no-redact", "trust", "beep"].iter().for_each(|part| assert_has(&home.read(GEMINI), part));
}

#[test]
fn a_group_of_hooks_goes_with_its_last_hook() {
    let home = Sandbox::empty();
    connect(&home, &["claude"]);
    home.edit_json(CLAUDE, |settings| {
        settings["model"] = json!("opus");
        settings["hooks"]["SessionEnd"][0]["matcher"] = json!("logout");
    });
    connect(&home, &["claude", "--remove"]);
    assert_eq!(home.read_json(CLAUDE), json!({"model": "opus"}));
}

#[test]
fn a_server_and_a_notify_of_the_users_own_stay() {
    let (home, config) = (Sandbox::empty(), "notify = ['beep']\n[mcp_servers.cc-history]\ncommand = 'mine'\n");
    home.write(CODEX, config);
    let shown = connect(&home, &["codex"]);
    ["is your own", "type /hooks"].iter().for_each(|part| assert_has(&shown, part));
    assert_has(&home.read(".codex/hooks.json"), "catch-up --hook");
    connect(&home, &["codex", "--remove"]);
    assert_eq!(home.snapshot(".codex"), [("config.toml".into(), config.into())].into());
}

#[cfg(unix)]
mod on_unix {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn write_with_mode(home: &Sandbox, file: &str, text: &str, mode: u32) {
        home.write(file, text);
        fs::set_permissions(home.path(file), fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn a_link_and_permissions_stay_and_a_read_only_file_is_not_written() {
        let home = Sandbox::empty();
        write_with_mode(&home, ".gemini/real", "{}", 0o640);
        symlink("real", home.path(GEMINI)).unwrap();
        connect(&home, &["gemini"]);
        assert_has(&home.read(".gemini/real"), "cc-history");
        connect(&home, &["gemini", "--remove"]);
        assert!(home.path(GEMINI).is_symlink());
        assert_eq!(home.path(GEMINI).metadata().unwrap().permissions().mode() & 0o777, 0o640);

        write_with_mode(&home, ".gemini/real", "{}", 0o440);
        assert_has(&home.fail(&["connect", "gemini", "--yes"]).1, "settings.json: it is read-only");
        assert_eq!(home.read(GEMINI), "{}");
    }

    #[test]
    fn the_agents_own_command_is_used_and_its_failure_is_passed_on() {
        let home = Sandbox::empty();
        write_with_mode(&home, "bin/claude", "#!/bin/sh\necho \"$*\" >> calls\n", 0o700);
        connect(&home, &["claude"]);
        assert_has(&home.read("calls"), "mcp add cc-history --scope user -- /");
        assert!(!home.path(".claude.json").exists());

        let entry = json!({"command": "c", "args": ["--dir=d", "--cache=c", "--state=s", "mcp"]});
        home.write(".claude.json", json!({"mcpServers": {"cc-history": entry}}).to_string());
        write_with_mode(&home, "bin/claude", "#!/bin/sh\necho Not today >&2; exit 3\n", 0o700);
        let result = command(&home, &["claude", "--remove", "--yes"]).output().unwrap();
        assert_has(&String::from_utf8_lossy(&result.stderr), "`claude mcp remove` failed (exit status: 3): Not today");
        assert_eq!((result.status.code(), home.path(CLAUDE).exists()), (Some(1), false));
    }

    #[test]
    fn the_hook_finds_the_program_by_its_link_and_the_folders_with_no_environment() {
        let (home, odd) = (Sandbox::empty(), "Ada's \"own\" $(touch ran) `touch ran`; \\");
        let link = home.path(odd).join("cc-history");
        fs::create_dir(home.path(odd)).unwrap();
        symlink(env!("CARGO_BIN_EXE_cc-history"), &link).unwrap();
        let mut connecting = Command::new("cc-history");
        connecting.args(["connect", "claude", "--yes"]).env_clear().env("HOME", home.path(""));
        stdout(connecting.envs(["PATH", "XDG_DATA_HOME", "XDG_STATE_HOME"].map(|name| (name, home.path(odd)))));
        assert_eq!(home.read_json(".claude.json")["mcpServers"]["cc-history"]["command"], json!(link));

        home.copy_fixture("agents/claude", ".claude");
        let hook = home.read_json(CLAUDE)["hooks"]["SessionEnd"][0]["hooks"][0]["command"].take();
        // Without `--hook` it has finished when it returns.
        let line = hook.as_str().unwrap().strip_suffix(" --hook").unwrap();
        stdout(Command::new("/bin/sh").args(["-c", line]).env_clear().current_dir(home.path("")));
        assert_eq!(home.snapshot(&format!("{odd}/nvim/codecompanion-history/agents")).len(), 1);
        assert!(!home.path("ran").exists());
    }
}
