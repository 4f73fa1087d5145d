//! Upgrades a chat saved on host v17 to the format that later hosts read. The file does not change.

use serde_json::{Map, Value, json};

use super::{Chat, drop_nulls, object_at};

/// A field's old name, then the object that holds it today and its name there.
type Move = (&'static str, &'static str, &'static str);

const FROM_TOP: [Move; 4] = [
    ("id", "_meta", "id"),
    ("cycle", "_meta", "cycle"),
    ("tool_calls", "tools", "calls"),
    ("tool_call_id", "tools", "call_id"),
];
const FROM_OPTS: [Move; 6] = [
    ("tag", "_meta", "tag"),
    ("index", "_meta", "index"),
    ("reference", "context", "id"),
    ("context_id", "context", "id"),
    ("mimetype", "context", "mimetype"),
    ("path", "context", "path"),
];

impl Chat {
    /// The chat in the current host's format.
    pub fn upgraded(mut self) -> Self {
        if let Some(items) = self.fields.remove("refs") {
            self.fields.entry("context_items").or_insert(items);
        }
        for message in self.messages.iter_mut().filter(|message| message.is_outdated()) {
            *message = message.edited(upgrade_message);
        }
        let items = self.fields.get_mut("context_items").and_then(Value::as_array_mut).into_iter().flatten();
        items.filter_map(Value::as_object_mut).for_each(upgrade_context_item);
        self
    }
}

pub(super) fn is_outdated(message: &Value) -> bool {
    let has_any = |fields: &Value, moves: &[Move]| moves.iter().any(|(old, ..)| fields.get(old).is_some());
    has_any(message, &FROM_TOP) || has_any(&message["opts"], &FROM_OPTS) || message["content"]["type"] == "tool_result"
}

fn upgrade_message(message: &mut Map<String, Value>) {
    for (old, group, new) in FROM_TOP {
        let value = message.remove(old);
        adopt(message, group, new, value);
    }
    for (old, group, new) in FROM_OPTS {
        let value = message.get_mut("opts").and_then(|opts| opts.as_object_mut()?.remove(old));
        adopt(message, group, new, value);
    }
    if let Some(mut result) =
        message.get_mut("content").filter(|content| content["type"] == "tool_result").map(Value::take)
    {
        adopt(message, "tools", "call_id", Some(result["tool_use_id"].take()));
        adopt(message, "tools", "type", Some(result["type"].take()));
        adopt(message, "tools", "is_error", Some(result["is_error"].take()));
        message.insert("role".into(), "tool".into());
        message.insert("content".into(), result["content"].take());
    }
}

fn adopt(message: &mut Map<String, Value>, group: &str, key: &str, value: Option<Value>) {
    if let Some(value) = value.filter(|value| !value.is_null()) {
        object_at(message, group).entry(key).or_insert(value);
    }
}

fn upgrade_context_item(item: &mut Map<String, Value>) {
    drop_nulls(item, &["opts"]);
    let opts = object_at(item, "opts");
    for (old, new) in [("pinned", "sync_all"), ("watched", "sync_diff")] {
        if let Some(value) = opts.remove(old) {
            opts.entry(new).or_insert(value);
        }
    }
    match item.get_mut("params") {
        Some(params) if *params == "pin" => *params = json!("all"),
        Some(params) if *params == "watch" => *params = json!("diff"),
        _ => {}
    }
}
