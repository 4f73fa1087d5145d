use serde_json::json;

use super::*;

fn chat(mut fields: Value) -> Chat {
    fields["messages"] = json!([]);
    Chat::from_value(&fields).unwrap()
}

/// A chat in which every known field, and one unknown, holds `value`.
fn filled(value: &str) -> Chat {
    let mut chat = chat(json!({"unknown": value}));
    POLICIES.iter().for_each(|policy| chat.set_raw(policy.key, json!(value)));
    chat
}

/// The names of the fields that hold `value`, in the table's order.
fn holding(chat: &Chat, value: Value) -> String {
    let keys = POLICIES.iter().map(|policy| policy.key).chain([Key { level: Level::Top, name: "unknown" }]);
    keys.filter(|key| *chat.raw(*key) == value).map(|key| key.name).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_operation_carries_the_fields_that_it_should() {
    type Operation = fn(&mut Chat);
    let cases: [(Operation, Value, &str); 6] = [
        (
            Chat::drop_fields_for_fork,
            Value::Null,
            "save_id updated_at created_at restored_at touched_at pinned acp_session request_session source \
             headless commits pull_requests unarchived recovery",
        ),
        (
            Chat::drop_fields_for_handoff,
            Value::Null,
            "adapter settings unset_settings model_unlisted acp_session acp_model acp_options acp_command tokens \
             headless",
        ),
        (
            |chat| *chat = Chat::with_merged_fields(&[chat, &filled("other")]),
            json!("own"),
            "adapter settings schemas in_use cwd project_root meta repository repository_name branch former_roots \
             groups flags watched unset_settings model_unlisted acp_model acp_options acp_command host_version \
             ignore_system_prompt",
        ),
        (
            |chat| chat.keep_local_fields(&filled("other")),
            json!("other"),
            "cwd project_root restored_at touched_at pinned meta draft repository repository_name",
        ),
        (|chat| chat.inherit_local_fields(&filled("other")), json!("other"), ""),
        (
            // With a `source`, the chat is a copy of an agent's session.
            |chat| chat.take_buffer_fields(&filled("other")),
            json!("own"),
            "save_id title updated_at adapter settings title_source created_at restored_at touched_at pinned parent \
             unsent_fork repository repository_name branch former_roots merged_until acp_session source headless \
             commits pull_requests redacted unarchived recovery unknown",
        ),
    ];
    for (operation, value, expected) in cases {
        let mut chat = filled("own");
        operation(&mut chat);
        assert_eq!(holding(&chat, value), expected);
    }
}

#[test]
fn objects_and_lists_are_joined() {
    let first = chat(json!({"in_use": {"a": 1, "b": 1}, "history": {"redacted": [1, 2]}}));
    let mut second = chat(json!({"in_use": {"b": 2, "c": 2}, "history": {"redacted": [2, 3], "pinned": true}}));
    assert_eq!(*Chat::with_merged_fields(&[&first, &second]).get(IN_USE), json!({"a": 1, "b": 1, "c": 2}));
    second.keep_local_fields(&first);
    assert_eq!((second.get(REDACTED), second.get(PINNED)), (&json!([1, 2, 3]), true));
}

#[test]
fn an_import_keeps_the_folder_to_which_the_project_has_moved_on_either_side() {
    let unmoved = chat(json!({"cwd": "/a", "project_root": "/a"}));
    let moved = chat(json!({"cwd": "/b", "project_root": "/b", "history": {"former_roots": ["/a"]}}));
    for (mut imported, stored) in [(unmoved.clone(), &moved), (moved.clone(), &unmoved)] {
        imported.keep_local_fields(stored);
        assert_eq!([imported.get(CWD), imported.get(PROJECT_ROOT)], [Some("/b"); 2]);
    }
}

#[test]
fn a_value_of_another_type_reads_as_absent() {
    let odd = chat(json!({"title": " ", "cwd": 1, "cycle": 2.0, "updated_at": 1_700_000_000_000_i64, "history": []}));
    assert_eq!((odd.get(TITLE), odd.get(CWD), odd.get(PINNED)), (None, None, false));
    assert_eq!((odd.get(CYCLE), odd.get(UPDATED_AT)), (Some(2), Some(1_700_000_000)));
}

#[test]
fn the_store_page_describes_every_field() {
    let page = include_str!("../../../../../doc/store.md");
    let missing = POLICIES.iter().map(|it| it.key.name).filter(|name| !page.contains(&format!("`{name}`")));
    assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
}
