//! A home folder of a test's own, in which the binary runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const CACHE_CHAT: &str = "1795967752";
pub const TOOL_CHAT: &str = "1796053376";
pub const REVIEW_CHAT: &str = "1796222633";
pub const NEWEST_CHAT: &str = "1796399754";

pub struct Sandbox(TempDir);

impl Sandbox {
    /// With no store.
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the v19 fixture as its store.
    pub fn new() -> Self {
        let sandbox = Self::empty();
        sandbox.copy_fixture("v19", "store");
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn copy_fixture(&self, name: &str, to: &str) {
        snapshot(&fixture(name)).iter().for_each(|(file, content)| self.write(&format!("{to}/{file}"), content));
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn read_json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    pub fn edit_json(&self, relative: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = self.read_json(relative);
        edit(&mut value);
        self.write(relative, value.to_string());
    }

    /// Adds a chat of one prompt, with `fields` over the usual ones.
    pub fn add_chat(&self, id: &str, prompt: &str, fields: Value) {
        let mut chat =
            json!({"save_id": id, "updated_at": 1_700_000_000, "messages": [{"role": "user", "content": prompt}]});
        chat.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.write(&chat_file(id), chat.to_string());
    }

    pub fn snapshot(&self, relative: &str) -> BTreeMap<String, Vec<u8>> {
        snapshot(&self.path(relative))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cc-history"));
        command.args(arguments).current_dir(self.0.path()).env_clear().env("TZ", "UTC");
        command.env("HOME", self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        // Windows has another name for the home folder, and opens no socket without the second.
        command.env("USERPROFILE", self.0.path()).envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.env("CODECOMPANION_HISTORY_DIR", self.path("store"));
        command
    }

    /// The output of a command that must succeed.
    pub fn run(&self, arguments: &[&str]) -> String {
        stdout(&mut self.command(arguments))
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// The ids that a listing gives, in its order.
    pub fn ids(&self, arguments: &[&str]) -> Vec<String> {
        self.json(arguments).as_array().unwrap().iter().map(|hit| hit["save_id"].as_str().unwrap().into()).collect()
    }

    /// The output and the complaints of a command that must fail.
    pub fn fail(&self, arguments: &[&str]) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(matches!(status.code(), Some(1 | 2)), "{arguments:?} ended with {status}");
        (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    /// Expects a failure with no output but one line that holds `cause`.
    pub fn refuses(&self, arguments: &[&str], cause: &str) {
        let (output, complaint) = self.fail(arguments);
        assert_eq!((output.as_str(), complaint.lines().count()), ("", 1), "{arguments:?}: {complaint}");
        assert_has(&complaint, cause);
    }
}

pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn chat_file(id: &str) -> String {
    format!("store/chats/{id}.json")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

fn snapshot(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(
                snapshot(&entry.path()).into_iter().map(|(inner, content)| (format!("{name}/{inner}"), content)),
            );
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

/// A made-up secret, built from pieces so that no scanner takes the tests for a leak.
pub fn token() -> String {
    ["gh", "p_", &"q7Zx4W".repeat(6)].concat()
}

pub const TOKEN_LABEL: &str = "[REDACTED:github-token]";
