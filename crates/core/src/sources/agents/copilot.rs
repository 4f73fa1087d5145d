//! Copilot CLI: `session-state/<session>/events.jsonl`, with the title in `workspace.yaml` beside it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use yaml_rust2::YamlLoader;

use super::accounts::Hunk;
use super::builder::Builder;
use super::info::set_text;
use super::program::{Program, above};
use super::tree::Tree;
use super::{Agent, Outcome, Reader, Source, Subfolder, in_home, jsonl, prompts, stamp_of, text, variable};
use crate::chat::Action;
use crate::code::edits::State;
use crate::files;
use crate::json::items;
use crate::sources::file_name;

/// The kinds of event, and the families before a dot, that say nothing of the conversation.
const SKIPPED: &str = "abort hook model permission session skill subagent system
    assistant.turn_start assistant.turn_end assistant.usage assistant.intent tool.execution_start";
/// A larger `workspace.yaml` is not one that Copilot CLI has written.
const WORKSPACE_BYTES: u64 = 64 << 10;

pub static AGENT: Agent = Agent {
    name: "copilot",
    title: "Copilot CLI",
    adapter: "copilot_acp",
    home: || variable("COPILOT_HOME").or_else(|| in_home(".copilot")),
    folders: &[Subfolder { path: "session-state", depth: 1, watched_depth: 1 }],
    // Earlier releases kept a session in a file named for it.
    is_session_file: |path| {
        let is_flat = path.parent().is_some_and(|folder| folder.ends_with("session-state"));
        path.ends_with("events.jsonl") || (is_flat && file_name(path).ends_with(".jsonl"))
    },
    reader: &Copilot,
    program: Program {
        resume: |session| vec![format!("--resume={session}")],
        start: |prompt, folder| ["--interactive", prompt, "--add-dir", folder].map(Into::into).into(),
        look_at: |file| Some(("COPILOT_HOME", above(file, &["session-state"])?)),
    },
};

struct Copilot;

impl Reader for Copilot {
    fn claims(&self, record: &Value) -> bool {
        record["type"] == "session.start" && record["data"]["sessionId"].is_string()
    }

    fn stamp(&self, path: &Path) -> i64 {
        stamp_of(path) + stamp_of(&workspace(path))
    }

    fn read(&self, source: &Source, builder: &mut Builder) -> Outcome {
        let mut tree = Tree::default();
        builder.erases_turns = true;
        jsonl::read_appended(source, builder, |builder, event| {
            builder.at(&event["timestamp"]);
            if tree.is_new_in_line(builder, &event["id"]) {
                let subagent = event["agentId"].as_str().or(event["data"]["parentToolCallId"].as_str());
                builder.subagent = subagent.map(Into::into);
                add(builder, text(&event["type"]), &event["data"]);
            }
        })?;
        let path = workspace(source.path);
        let yaml =
            path.metadata().ok().filter(|it| it.len() < WORKSPACE_BYTES).and_then(|_| files::read_text(&path).ok()?);
        // Aliases, which Copilot CLI never writes, can make a small file expand without bound.
        let yaml = yaml.filter(|yaml| !yaml.contains(": &") && !yaml.contains("- &"));
        if let Some(fields) = yaml.and_then(|yaml| YamlLoader::load_from_str(&yaml).ok()?.pop()) {
            set_text(&mut builder.info.title, &fields["name"].as_str().or(fields["summary"].as_str()).into());
            if builder.info.folder.is_none() {
                builder.in_folder(&fields["cwd"].as_str().into());
            }
        }
        Ok(())
    }
}

fn workspace(events: &Path) -> PathBuf {
    events.with_file_name("workspace.yaml")
}

fn add(builder: &mut Builder, kind: &str, data: &Value) {
    match kind {
        "session.start" | "session.resume" | "session.context_changed" | "session.model_change" => {
            if builder.subagent.is_none() {
                let context = data.get("context").unwrap_or(data);
                builder.in_folder(&context["cwd"]);
                set_text(&mut builder.info.branch, &context["branch"]);
                set_text(&mut builder.info.session, &data["sessionId"]);
                set_text(&mut builder.info.version, &data["copilotVersion"]);
                set_text(&mut builder.info.model, data.get("newModel").unwrap_or(&data["selectedModel"]));
            }
        }
        "user.message" if text(&data["source"]).starts_with("skill-") => {}
        "user.message" | "assistant.message" if data["content"].is_null() && data["toolRequests"].is_null() => {
            builder.skip(&format!("{kind} with no content"), "");
        }
        "user.message" if data["source"] == "system" => {
            builder.prompt(prompts::without_additions(text(&data["content"])), None)
        }
        "user.message" => builder.prompt(text(&data["content"]), None),
        "assistant.reasoning" => builder.reasoning(text(&data["content"])),
        "assistant.message" => {
            if builder.subagent.is_none() {
                set_text(&mut builder.info.model, &data["model"]);
            }
            builder.reasoning(text(&data["reasoningText"]));
            builder.reply(text(&data["content"]));
            for call in items(&data["toolRequests"]) {
                builder.call(&call["toolCallId"], &call["name"], &call["arguments"]);
            }
        }
        "tool.user_requested" => builder.shell(text(&data["arguments"]["command"]), ""),
        "tool.execution_complete" if data["isUserRequested"] == true => {
            builder.shell_output(text(&data["result"]["content"]));
        }
        "tool.execution_complete" => {
            let (id, result, has_failed) = (&data["toolCallId"], &data["result"], data["success"] != true);
            if !has_failed {
                add_accounts(builder, id, text(&result["detailedContent"]));
            }
            builder.result(id, result["content"].as_str().unwrap_or(text(&data["error"]["message"])), has_failed);
        }
        "session.compaction_complete" => builder.compacted(text(&data["summaryContent"])),
        "session.usage_record" => {
            let usage = &data["usage"];
            builder.usage(&usage["accounting"].to_string(), &[&usage["inputTokens"]], &[&usage["outputTokens"]]);
        }
        _ if SKIPPED.split_whitespace().any(|family| kind.split('.').next() == Some(family)) => {}
        _ => builder.skip(kind, SKIPPED),
    }
}

/// Adds the diffs in a result. One that only reads a file has a diff too, which changes nothing.
fn add_accounts(builder: &mut Builder, id: &Value, diffs: &str) {
    let changes_lines =
        diffs.contains("\ndiff --git ") && diffs.lines().filter(|it| it.starts_with(['+', '-'])).count() > 2;
    let Some(call) = changes_lines.then(|| builder.latest_call(id)).flatten().filter(|call| call.may_edit()) else {
        return;
    };
    if call.action() == Some(Action::Create) {
        return builder.created(id);
    }
    for diff in diffs.split("\ndiff --git ").skip(1) {
        let header = |mark| diff.lines().find_map(|line| line.strip_prefix(mark)).unwrap_or_default();
        // A path has lost its first slash, unless it begins with a drive.
        let absolute = |path: &str| if path.get(1..2) == Some(":") { path.into() } else { format!("/{path}") };
        let [old, new] = ["--- a/", "+++ b/"].map(header).map(absolute);
        // A diff that reaches the end of the file ends in an empty line that the file does not have.
        let hunks = Hunk::parse(diff.trim_end_matches('\n').strip_suffix("\n ").unwrap_or(diff));
        match (&*old, &*new) {
            ("/dev/null", _) => builder.created_at(id, &new),
            (_, "/dev/null") => builder.edited(id, &old, &State::Unknown, &State::Absent),
            _ => builder.patched(id, &call.path().unwrap_or(new), hunks),
        }
    }
}
