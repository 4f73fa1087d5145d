//! Brings a chat saved on host v17 to the shape that later hosts read. Only the copy in memory changes.

use serde_json::{Map, Value, json};

use super::{Chat, drop_nulls, object_at};

impl Chat {
    /// The same chat in today's shape.
    pub fn upgraded(mut self) -> Self {
        if let Some(items) = self.fields.remove("refs") {
            self.fields.entry("context_items").or_insert(items);
        }
        objects(self.fields.get_mut("messages")).for_each(upgrade_message);
        objects(self.fields.get_mut("context_items")).for_each(upgrade_context_item);
        self
    }
}

fn objects(list: Option<&mut Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

fn upgrade_message(message: &mut Map<String, Value>) {
    for (old, group, new) in [
        ("id", "_meta", "id"),
        ("cycle", "_meta", "cycle"),
        ("tool_calls", "tools", "calls"),
        ("tool_call_id", "tools", "call_id"),
    ] {
        let value = message.remove(old);
        adopt(message, group, new, value);
    }
    for (old, group, new) in [
        ("tag", "_meta", "tag"),
        ("index", "_meta", "index"),
        ("reference", "context", "id"),
        ("context_id", "context", "id"),
        ("mimetype", "context", "mimetype"),
        ("path", "context", "path"),
    ] {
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
