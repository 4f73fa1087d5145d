//! Writes agents' sessions for tests, and reads their copies.

use serde_json::{Value, json};

use crate::sandbox::*;

pub const CLAUDE: &str = "claude@ade7243a-5e71-4ca1-9edb-98669c7c09f5";
pub const CLAUDE_FILE: &str = ".claude/projects/-home-ada-aviary/ade7243a-5e71-4ca1-9edb-98669c7c09f5.jsonl";

/// A time this many seconds after a fixed one.
pub fn time(seconds: i64) -> String {
    format!("2026-01-01T{:02}:{:02}:{:02}Z", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A session as Claude Code writes it. Each record is a second after the one before.
#[derive(Default, Clone)]
pub struct Claude {
    pub records: Vec<Value>,
    /// The id of the record that the next one follows.
    pub last: Option<String>,
    pub folder: String,
    pub clock: i64,
}

impl Claude {
    fn add(&mut self, kind: &str, content: Value) -> &mut Value {
        self.clock += 1;
        let (id, message) = (format!("u{}", self.clock), json!({ "content": content }));
        let parent = self.last.replace(id.clone());
        self.records.push(json!({"type": kind, "uuid": id, "parentUuid": parent, "timestamp": time(self.clock), "cwd": self.folder, "message": message}));
        self.records.last_mut().unwrap()
    }

    pub fn says(&mut self, texts: &[&str]) {
        texts.iter().for_each(|text| _ = self.add("user", json!(text)));
    }

    pub fn turn(&mut self, prompt: &str, reply: &str) {
        self.says(&[prompt]);
        self.add("assistant", json!(reply));
    }

    pub fn call(&mut self, tool: &str, input: Value, output: &str, account: Value) {
        self.add("assistant", json!([{"type": "tool_use", "id": "t", "name": tool, "input": input}]));
        self.add("user", json!([{"type": "tool_result", "tool_use_id": "t", "content": output}]))["toolUseResult"] =
            account;
    }

    pub fn text(&self) -> String {
        lines(&self.records)
    }
}

pub fn sorted_ids(home: &Sandbox) -> Vec<String> {
    let mut ids = home.ids(&["list"]);
    ids.sort();
    ids
}

/// Each message in a word or two: what was said, the tool that was called, or whether that went well.
pub fn outline(home: &Sandbox, id: &str) -> Vec<String> {
    let brief = |message: &Value| match (message["tools"]["calls"][0]["function"]["name"].as_str(), &message["role"]) {
        (Some(tool), _) => format!("{}{tool}()", if message["_meta"]["subagent"] == true { "sub " } else { "" }),
        (_, role) if role == "tool" => if message["tools"]["is_error"] == true { "failed" } else { "done" }.into(),
        _ if message["_meta"]["subagent"] == true => "sub-agent".into(),
        _ if message["_meta"]["tag"] == "compact_summary" => "summary".into(),
        _ => message["content"].as_str().unwrap().trim_matches('"').into(),
    };
    home.json(&["show", id])["messages"].as_array().unwrap().iter().map(brief).collect()
}
