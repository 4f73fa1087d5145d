//! Grok CLI's conversations: `<id>.json` with `session`, `messages` and `metadata`.

use serde_json::{Value, json};

use super::{Conversion, Format, SourceFile, foreign};
use crate::chat::text_of;
use crate::json::{MAX_TABLES, Refusal, items};

/// No adapter has this name, so the editor asks where the chat may go before it sends anything.
const ADAPTER: &str = "grok-cli";
/// A shorter value is a placeholder, and redacting it would damage ordinary words.
const LEAST_KEY_BYTES: usize = 8;

pub(super) const FORMAT: Format = Format { claims: |file| file.has("session") || file.has("metadata"), read };

fn read(SourceFile { json: mut file, stem, time, .. }: SourceFile) -> Conversion {
    // A tool may have printed the key, as `env` does.
    for key in crate::chat::credentials::values(&file["session"]["config"]) {
        if key.len() >= LEAST_KEY_BYTES {
            redact_key(&mut file, &key);
        }
    }
    let (session, metadata) = (&file["session"], &file["metadata"]);
    let turns = file["messages"].as_array().ok_or("it has no list of messages")?;
    // Converting builds this many JSON objects for each message and call, however little they hold.
    let tables = |turn: &Value| 3 + 7 * items(&turn["toolCalls"]).len();
    if turns.iter().map(tables).sum::<usize>() > MAX_TABLES {
        return Err(Refusal::Tables.to_string());
    }
    let (mut messages, mut cycle) = (Vec::new(), 0);
    for (number, turn) in (1..).zip(turns) {
        cycle += usize::from(turn["role"] == "user");
        for mut message in convert(turn, number)? {
            message["_meta"] = json!({ "cycle": cycle.max(1) });
            messages.push(message);
        }
    }
    let times = || turns.iter().filter_map(|turn| moment(&turn["timestamp"]));
    let created_at = moment(&session["startTime"]).or(moment(&metadata["startTime"])).or(times().min());
    let chat = json!({
        "messages": messages,
        "adapter": ADAPTER,
        "cycle": cycle + 1,
        "cwd": session["cwd"].as_str().or(metadata["cwd"].as_str()),
        "updated_at": moment(&metadata["lastUpdateTime"]).or(times().max()).or(created_at),
    });
    foreign(chat, ADAPTER, session["id"].as_str().unwrap_or(stem), created_at, time)
}

/// Converts one of Grok's messages. The host keeps the text, the tool calls and each result in separate messages.
fn convert(turn: &Value, number: usize) -> Result<Vec<Value>, String> {
    let role = match turn["role"].as_str() {
        Some("assistant") => "llm",
        Some(role @ ("user" | "system")) => role,
        _ => return Err(format!("message {number} has the role {}, not user, assistant or system", turn["role"])),
    };
    let (text, mut messages) = (text_of(&turn["content"]), Vec::new());
    if !text.trim().is_empty() {
        messages.push(json!({ "role": role, "content": text, "opts": { "visible": role != "system" } }));
    }
    let used = items(&turn["toolCalls"]).iter().enumerate();
    let (calls, results): (Vec<_>, Vec<_>) =
        used.map(|(at, call)| tool_use(call, &format!("call_{number}_{at}"))).unzip();
    if !calls.is_empty() {
        messages.push(json!({ "role": "llm", "tools": { "calls": calls }, "opts": { "visible": false } }));
        messages.extend(results);
    }
    Ok(messages)
}

fn tool_use(call: &Value, id: &str) -> (Value, Value) {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let (name, result) = (call["toolName"].as_str().unwrap_or("tool"), &call["result"]);
    let arguments = if call["params"].is_null() { "{}".into() } else { as_text(&call["params"]) };
    let output = [&result["output"], &result["error"]].into_iter().find(|value| !value.is_null() && *value != "");
    let output = output.map_or_else(|| "No output was saved.".into(), as_text);
    let content = if result["success"] == false { format!("Error: {output}") } else { output };
    (
        json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } }),
        json!({ "role": "tool", "content": content, "tools": { "call_id": id, "name": name }, "opts": { "visible": true } }),
    )
}

/// Parses ISO 8601, in which a time with no zone is local.
fn moment(value: &Value) -> Option<i64> {
    let text = value.as_str()?;
    let local = || text.parse::<chrono::NaiveDateTime>().ok()?.and_local_timezone(chrono::Local).earliest();
    Some(text.parse().ok().or_else(local)?.timestamp())
}

fn redact_key(value: &mut Value, key: &str) {
    match value {
        Value::String(text) if text.contains(key) => *text = text.replace(key, "[key]"),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_key(item, key)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact_key(field, key)),
        _ => {}
    }
}
