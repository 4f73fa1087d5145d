//! Claude Code: `projects/<folder>/<session>.jsonl`, and each sub-agent's file under `<session>/subagents`.

use std::collections::HashMap;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::accounts::{self, Hunk};
use super::builder::Builder;
use super::info::set_text;
use super::program::{Program, above, option};
use super::tree::Tree;
use super::{Agent, Outcome, Reader, Source, Subfolder, in_home, jsonl, prompts, text, variable};
use crate::code::edits::State;
use crate::json::items;
use crate::sources::file_name;

/// The kinds of record that say nothing of the conversation.
const SKIPPED: &str = "agent-color agent-name agent-setting api-request api-request-blob api-request-route
    api-request-shape atis-latch attachment attribution-snapshot bridge-session call-started content-replacement
    cost-state file-history-delta file-history-snapshot last-prompt mode permission-mode progress queue-operation
    relocated summary system tag tools-used worktree-state";
/// Elements that begin a notice from Claude Code, which has the user's role.
const NOTICES: [&str; 5] =
    ["local-command-caveat", "local-command-stdout", "local-command-stderr", "task-notification", "session-start-hook"];
const CURLY_QUOTES: [char; 4] = ['‘', '’', '“', '”'];

pub static AGENT: Agent = Agent {
    name: "claude",
    title: "Claude Code",
    adapter: "claude_code",
    home: || variable("CLAUDE_CONFIG_DIR").or_else(|| in_home(".claude")),
    folders: &[Subfolder { path: "projects", depth: 6, watched_depth: 1 }],
    // A workflow's journal is among its sub-agents' files, but is no session.
    is_session_file: |path| file_name(path).ends_with(".jsonl") && !path.ends_with("journal.jsonl"),
    reader: &Claude,
    program: Program {
        resume: |session| option("--resume", session),
        // A mention lets it read the file. `--add-dir` would ask a question whose default is to exit.
        start: |prompt, folder| vec![prompt.replace(folder, &format!("@{folder}"))],
        look_at: |file| Some(("CLAUDE_CONFIG_DIR", above(file, &["projects"])?)),
    },
};

struct Claude;

impl Reader for Claude {
    fn claims(&self, record: &Value) -> bool {
        ["parentUuid", "leafUuid"].iter().any(|field| record.get(field).is_some())
            || (record["sessionId"].is_string() && record["type"].is_string())
    }

    fn read(&self, source: &Source, builder: &mut Builder) -> Outcome {
        let name = file_name(source.path);
        let stem = name.rsplit_once(".json").map_or(&*name, |(stem, _)| stem);
        // A fork's records may still name the session that they were copied from.
        builder.info.session = is_uuid(stem).then(|| stem.into());
        stem.strip_prefix("agent-").inspect(|id| builder.in_subagent_file(id, None));
        // Summaries by the id of the last record that each covers, which may be another session's.
        let (mut summaries, mut tree) = (HashMap::new(), Tree::default());
        jsonl::read_appended(source, builder, |builder, record| {
            if !is_uuid(stem) {
                set_text(&mut builder.info.session, &record["sessionId"]);
            }
            if record["type"] == "summary" && tree.is_repeat(builder, &record["leafUuid"]) {
                set_text(&mut builder.info.title, &record["summary"]);
            } else if record["type"] == "summary" {
                builder.must_restart |= builder.is_resumed;
                summaries.insert(text(&record["leafUuid"]).to_owned(), record["summary"].clone());
            } else if let Some(summary) = record["uuid"].as_str().and_then(|id| summaries.get(id)) {
                set_text(&mut builder.info.title, summary);
            }
            place(builder, &mut tree, &record);
        })?;
        if builder.info.subagent.is_none() {
            builder.info.session.get_or_insert_with(|| stem.into());
        }
        Ok(())
    }
}

/// Adds a record to its branch.
fn place(builder: &mut Builder, tree: &mut Tree, record: &Value) {
    let (id, kind) = (&record["uuid"], text(&record["type"]));
    let parent = Some(&record["parentUuid"]).filter(|it| it.is_string()).unwrap_or(&record["logicalParentUuid"]);
    builder.at(&record["timestamp"]);
    if tree.is_repeat(builder, id) {
        return;
    }
    let sidechain = (record["isSidechain"] == true).then(|| record["agentId"].as_str().unwrap_or("sidechain").into());
    builder.subagent = builder.info.subagent.clone().or(sidechain);
    if id.is_string() {
        tree.enter(builder, id, parent);
    }
    add(builder, tree, record);
    builder.info.is_background |= record["sessionKind"] == "bg";
    if builder.info.origin == 0 && id.is_string() {
        builder.info.origin = xxh3_64(format!("{id}{}", record["timestamp"]).as_bytes()) as u32;
    }
    let is_message = matches!(kind, "user" | "assistant") || record["subtype"] == "compact_boundary";
    tree.add(builder, id, parent, is_message || record["attachment"]["type"] == "queued_command");
}

fn add(builder: &mut Builder, tree: &mut Tree, record: &Value) {
    builder.in_folder(&record["cwd"]);
    set_text(&mut builder.info.branch, &record["gitBranch"]);
    set_text(&mut builder.info.version, &record["version"]);
    match text(&record["type"]) {
        kind @ ("user" | "assistant") if record["message"]["content"].is_null() => {
            builder.skip(&format!("{kind} with no content"), "");
        }
        "user" => add_user(builder, tree, record),
        "assistant" => add_reply(builder, &record["message"]),
        "ai-title" => set_text(&mut builder.info.title, &record["aiTitle"]),
        "custom-title" => set_text(&mut builder.info.given_title, &record["customTitle"]),
        "continued-in" => set_text(&mut builder.info.continued_in, &record["continuedInSessionId"]),
        "pr-link" => builder.outcomes.pull_request(text(&record["prUrl"])),
        "attachment" if record["attachment"]["type"] == "queued_command" => {
            add_prompt(builder, tree, record, &record["attachment"]["prompt"]);
        }
        "progress" if record["data"]["type"] == "agent_progress" => {
            builder.subagent = Some(record["data"]["agentId"].as_str().unwrap_or("sidechain").into());
            let inner = &record["data"]["message"];
            match text(&inner["type"]) {
                "user" => add_user(builder, tree, inner),
                "assistant" => add_reply(builder, &inner["message"]),
                _ => {}
            }
        }
        kind => builder.skip(kind, SKIPPED),
    }
}

fn add_user(builder: &mut Builder, tree: &mut Tree, record: &Value) {
    let (content, account) = (&record["message"]["content"], &record["toolUseResult"]);
    for block in items(content) {
        if block["type"] != "tool_result" {
            builder.skip(&format!("user/{}", text(&block["type"])), "user/text user/image user/document");
            continue;
        }
        let (id, output) = (&block["tool_use_id"], texts(&block["content"]).collect::<Vec<_>>().join("\n"));
        add_accounts(builder, id, account);
        // A sub-agent's result has no account, but says this much.
        if account.is_null() && record["toolResultWriteKind"] == "create" && block["is_error"] != true {
            builder.created(id);
        }
        // What the tool printed may itself end like a reminder.
        let printed = text(account.get("stdout").unwrap_or(&account["content"])).trim_end();
        let printed = if output.starts_with(printed) { printed } else { "" };
        let kept = &output[..prompts::without_reminders(&output).len().max(printed.len())];
        builder.result(id, kept, block["is_error"] == true);
    }
    if record["isCompactSummary"] == true {
        builder.compacted(&texts(content).collect::<Vec<_>>().join("\n"));
    } else if record["isMeta"] != true {
        add_prompt(builder, tree, record, content);
    }
}

fn add_prompt(builder: &mut Builder, tree: &mut Tree, record: &Value, content: &Value) {
    let blocks: Vec<_> = texts(content).map(prompts::without_additions).filter(|it| !it.is_empty()).collect();
    let Some(&first) = blocks.first() else { return };
    if let Some((output, rest)) = prompts::element(first, "bash-stdout") {
        let errors = prompts::element(rest, "bash-stderr").unwrap_or_default().0;
        return builder.shell_output([output, errors].join("\n").trim());
    }
    // A task's notice has a line after its element. Words on the element's own line are the user's.
    let ends_line = |rest: &str| rest.is_empty() || rest.starts_with(['\n', '\r', '<']);
    let is_notice = NOTICES.iter().any(|tag| prompts::element(first, tag).is_some_and(|(_, rest)| ends_line(rest)))
        || (first.starts_with("[Request interrupted by user")
            && first.split_once(']').is_some_and(|it| ends_line(it.1)))
        || first.starts_with("Operation stopped by hook")
        || blocks == ["Tool loaded."];
    match prompts::typed(&blocks.join("\n")).filter(|_| !is_notice || record["promptSource"] == "typed") {
        Some(typed) if builder.subagent.is_some() => builder.prompt(&typed, None),
        Some(typed) => {
            tree.prompt(builder, &typed, &record["parentUuid"]);
            if builder.branches.is_on_current(0) {
                builder.info.mark_headless(record["entrypoint"] == "sdk-cli");
            }
        }
        None => {}
    }
}

fn add_reply(builder: &mut Builder, message: &Value) {
    // Notices and errors, which no model wrote.
    if message["model"] == "<synthetic>" {
        return;
    }
    if builder.subagent.is_none() {
        set_text(&mut builder.info.model, &message["model"]);
    }
    builder.reply(text(&message["content"]));
    for block in items(&message["content"]) {
        match text(&block["type"]) {
            "text" => builder.reply(text(&block["text"])),
            "thinking" => builder.reasoning(text(&block["thinking"])),
            "tool_use" => builder.call(&block["id"], &block["name"], &block["input"]),
            kind => builder.skip(&format!("assistant/{kind}"), "assistant/redacted_thinking"),
        }
    }
    let usage = &message["usage"];
    let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(|name| &usage[name]);
    builder.usage(text(&message["id"]), &input, &[&usage["output_tokens"]]);
}

/// Adds what Claude Code says that the call `id` did to files.
fn add_accounts(builder: &mut Builder, id: &Value, account: &Value) {
    let (path, original) = (text(&account["filePath"]), &account["originalFile"]);
    if account["type"] == "create" {
        builder.edited(id, path, &State::Absent, &accounts::file(&account["content"]));
    } else if let Some(after) = original.as_str().and_then(|before| edited(before, account)) {
        builder.edited(id, path, &accounts::file(original), &State::of(after));
    } else {
        builder.patched(id, path, Hunk::listed(&account["structuredPatch"]));
    }
    let command = &account["bashEditDiff"];
    for file in items(&command["files"]) {
        let (path, hunks) = (text(&file["filePath"]), Hunk::listed(&file["hunks"]));
        // The one hunk of a file that came or went is all of it.
        let whole = |side: fn(&Hunk) -> &str| if let [hunk] = &*hunks { State::of(side(hunk)) } else { State::Unknown };
        match (file["created"] == true, file["deleted"] == true) {
            (true, _) => builder.edited(id, path, &State::Absent, &whole(|hunk| &hunk.new)),
            (_, true) => builder.edited(id, path, &whole(|hunk| &hunk.old), &State::Absent),
            _ if hunks.is_empty() => builder.edited(id, path, &State::Unknown, &State::Unknown),
            _ => builder.patched(id, path, hunks),
        }
    }
    // These lists also name the files that have no hunks.
    let mut seen: Vec<_> = items(&command["files"]).iter().map(|file| &file["filePath"]).collect();
    for (list, before, after) in [
        ("createdFiles", State::Absent, State::Unknown),
        ("deletedFiles", State::Unknown, State::Absent),
        ("changedFiles", State::Unknown, State::Unknown),
    ] {
        let unseen: Vec<_> = items(&command[list]).iter().filter(|path| !seen.contains(path)).collect();
        unseen.iter().for_each(|path| builder.edited(id, text(path), &before, &after));
        seen.extend(unseen);
    }
}

/// The whole file after an edit. The strings are used and not the patch, in which Claude Code turns tabs into spaces.
fn edited(before: &str, account: &Value) -> Option<String> {
    if let Some(content) = account["content"].as_str() {
        return Some(content.into());
    }
    let (old, new) = account["oldString"].as_str().zip(account["newString"].as_str())?;
    // When a text is only removed, so is the line end after it.
    let with_line_end = format!("{old}\n");
    let old =
        if new.is_empty() && !old.ends_with('\n') && before.contains(&with_line_end) { &with_line_end } else { old };
    let count = if account["replaceAll"] == true && !old.is_empty() { usize::MAX } else { 1 };
    let after = before.contains(old).then(|| before.replacen(old, new, count))?;
    // In a text with curly quotes, Claude Code has curled the new ones too. Only the patch shows that.
    let hunks = Hunk::listed(&account["structuredPatch"]);
    let curled = hunks.iter().flat_map(|hunk| (hunk.line as usize..).zip(hunk.new.lines()));
    let curled: HashMap<_, _> = curled.filter(|(_, line)| line.contains(CURLY_QUOTES)).collect();
    let straight = |line: &str| line.replace(['‘', '’'], "'").replace(['“', '”'], "\"");
    let line = |(number, line): (usize, &str)| match curled.get(&number).map(|shown| shown.trim()) {
        Some(shown) if straight(shown) == straight(line.trim()) => line.replacen(line.trim(), shown, 1),
        _ => line.into(),
    };
    Some(if curled.is_empty() { after } else { (1..).zip(after.split_inclusive('\n')).map(line).collect() })
}

fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let blocks = items(content).iter().filter_map(|block| match block["type"].as_str()? {
        "text" => block["text"].as_str(),
        "image" => Some("[image]"),
        _ => None,
    });
    content.as_str().into_iter().chain(blocks)
}

fn is_uuid(name: &str) -> bool {
    name.len() == 36 && name.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}
