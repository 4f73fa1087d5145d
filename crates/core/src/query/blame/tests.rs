//! Who is named for a line, and when nobody is.

use serde_json::{Value, json};

use crate::chat::Chat;
use crate::code::rewind::Conflicts;
use crate::ops::relocate::tests::git_at;
use crate::ops::rewind::tests::Scene;

const LINE: &str = "let total = price * quantity;";

/// Each chat that is named for the line, with its prompt.
fn writers(scene: &Scene, name: &str, line: usize) -> Vec<String> {
    let found = scene.history.finder().blame(&scene.root.join(name), line..=line, None).unwrap();
    found.iter().map(|blame| format!("{}: {}", blame.hit.name, blame.prompt)).collect()
}

/// Adds a chat with no record, whose one call was answered at `time`.
fn add_told(scene: &Scene, id: &str, time: i64, (tool, arguments): (&str, Value), result: &str) {
    let call = json!({"id": "c", "function": {"name": tool, "arguments": arguments.to_string()}});
    let messages = json!([
        {"role": "user", "content": "asked"},
        {"role": "llm", "tools": {"calls": [call]}},
        {"role": "tool", "content": result, "tools": {"call_id": "c"}, "history": {"at": time}},
    ]);
    let chat = Chat::from_value(&json!({"cwd": scene.root, "project_root": scene.root, "messages": messages}));
    scene.history.write(id, chat.unwrap(), &[]).unwrap();
}

fn edit(old: &str, new: &str) -> (&'static str, Value) {
    ("insert_edit_into_file", json!({"filepath": "a", "edits": [{"oldText": old, "newText": new}]}))
}

fn commit(scene: &Scene, time: i64, name: &str, text: &str) {
    scene.write(name, text);
    ["init", "add -A", "commit -m change"].iter().for_each(|command| git_at(time, &scene.root, command));
}

#[test]
fn a_line_is_its_writers_wherever_it_moves_and_a_twin_is_not() {
    let scene = Scene::new();
    scene.add_chat("2");
    scene.write("a", "fn mine() {\n}\n");
    scene.tool_of("1", 2, "a", Some(&format!("fn mine() {{\n}}\nfn sum() {{\n{LINE}\n}}\n")));
    scene.tool_of("2", 1, "a", Some(&format!("fn mine() {{\n}}\nfn sum() {{\n{LINE}\n}}\n// of the second chat\n")));
    scene.history.fork("1", &crate::ops::ForkPoint::After { message: None }).unwrap();
    scene.write("a", &format!("top\n{LINE}\n{}", scene.read("a").unwrap().replace(LINE, &format!("\t{LINE}"))));
    let named: Vec<_> = (1..=8).map(|line| writers(&scene, "a", line).join("|")).collect();
    assert_eq!(named, ["", "", "", "", "1: prompt 2", "1: prompt 2", "", "2: prompt 1"]);

    scene.history.rewind(&"2".into(), 1, &scene.here()).unwrap();
    scene.write("a", "// of the second chat\n");
    assert_eq!(writers(&scene, "a", 1), [""; 0]);
}

#[test]
fn gits_dates_rule_out_edits_that_came_too_late_or_wrote_another_copy() {
    let scene = Scene::new();
    add_told(&scene, "early", 1000, edit("x", LINE), "Edited `a`");
    add_told(&scene, "late", 3000, edit("x", LINE), "Edited `a`");
    commit(&scene, 2000, "a", &format!("{LINE}\nb\nc\nd\n"));
    assert_eq!(writers(&scene, "a", 1), ["early: asked"]);

    std::fs::remove_file(scene.root.join("a")).unwrap();
    commit(&scene, 2100, "renamed", &format!("{LINE}\nb\nc\nd\n"));
    assert_eq!(writers(&scene, "renamed", 1), ["early: asked"]);

    commit(&scene, 2200, "a", &format!("{LINE}\nb\nc\nd\n"));
    commit(&scene, 2300, "a", &format!("b\nc\nd\nnew\n{LINE}\n"));
    assert_eq!(writers(&scene, "a", 5), [""; 0]);
}

#[test]
fn an_older_chat_is_blamed_and_rewound_by_the_calls_that_succeeded() {
    let scene = Scene::new();
    scene.write("a", &format!("top\r\n{LINE}\r\nmine\r\n"));
    add_told(&scene, "refused", 1, edit("x", LINE), "**Error:**\nUser rejected the changes: \"Edited `a` badly\"");
    add_told(&scene, "done", 1, edit("top\nold", &format!("top\n{LINE}")), "Edited `a`");
    add_told(&scene, "masked", 1, edit("[REDACTED:secret]", "mine"), "Edited `a`");
    assert_eq!([1, 2].map(|line| writers(&scene, "a", line).join("|")), ["", "done: asked"]);
    let unasked = scene.history.rewind(&"done".into(), 1, &scene.here()).unwrap();
    assert_eq!(unasked.left[0].reason, "the edit is only inferred from the tool's arguments");
    assert!(scene.read("a").unwrap().contains(LINE));
    for id in ["refused", "masked", "done", "done"] {
        scene.history.rewind(&id.into(), 1, &scene.on_conflict(Conflicts::Restore)).unwrap();
    }
    assert_eq!(scene.read("a").unwrap(), "top\r\nold\r\nmine\r\n");
}

#[test]
fn an_older_chats_edit_is_not_reversed_on_a_guess() {
    let scene = Scene::new();
    add_told(&scene, "cut", 1, edit("keep\ncut", "keep"), "Edited `a`");
    for (text, left) in [("keep\ncut\nmine\n", 0), ("keep\nkeep\n", 1)] {
        scene.write("a", text);
        assert_eq!(scene.history.rewind(&"cut".into(), 1, &scene.here()).unwrap().left.len(), left);
        assert_eq!(scene.read("a").unwrap(), text);
    }
}

#[test]
fn a_line_is_known_after_it_has_been_wrapped_but_not_reworded() {
    let scene = Scene::new();
    let written = "// Adds the shipping costs to the whole order.\ncharge(customer_account, order_total);\n";
    scene.tool_of("1", 1, "a", Some(written));
    let wrapped =
        "// Adds the shipping costs\n// to the whole order.\ncharge(\n  customer_account,\n  order_total,\n);\n";
    for (text, expected) in [(wrapped.into(), 1), (wrapped.replace("order", "basket"), 0)] {
        scene.write("a", &text);
        assert_eq!([1, 2, 4, 5].map(|line| writers(&scene, "a", line).len()), [expected; 4]);
    }
}

#[test]
fn to_overwrite_a_file_is_not_to_write_the_lines_that_it_had() {
    let (scene, text) = (Scene::new(), format!("\t{LINE}\nlet shipping = weight * rate;\n"));
    commit(&scene, 1000, "a", &format!("{LINE}\n"));
    add_told(&scene, "all", 2000, ("Write", json!({"file_path": "a", "content": text})), "a has been updated");
    commit(&scene, 3000, "a", &text);
    assert_eq!([1, 2].map(|line| writers(&scene, "a", line).join("|")), ["", "all: asked"]);
}
