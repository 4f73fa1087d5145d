//! Who is named for a line, and when nobody is.

use serde_json::{Value, json};

use crate::chat::Chat;
use crate::code::rewind::Conflicts;
use crate::ops::relocate::tests::git_at;
use crate::ops::rewind::tests::Scene;

const LINE: &str = "let total = price * quantity;";

/// Each chat that is named for the line, with its prompt.
fn writers(scene: &Scene, name: &str, line: usize) -> Vec<String> {
    let found = scene.history.finder().blame(&scene.root.join(name), Some(line..=line), None).unwrap().turns;
    found.iter().map(|blame| format!("{}: {}", blame.hit.name, blame.prompt)).collect()
}

/// Adds a chat with no record, whose one call was answered at `time`.
fn add_inferred(scene: &Scene, id: &str, time: i64, (tool, arguments): (&str, Value), result: &str) {
    let call = json!({"id": "c", "function": {"name": tool, "arguments": arguments.to_string()}});
    let messages = json!([
        {"role": "user", "content": "asked"},
        {"role": "llm", "tools": {"calls": [call]}},
        {"role": "tool", "content": result, "tools": {"call_id": "c"}, "history": {"at": time}},
    ]);
    add_messages(scene, id, messages);
}

fn add_messages(scene: &Scene, id: &str, messages: Value) {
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
    add_inferred(&scene, "early", 1000, edit("x", LINE), "Edited `a`");
    add_inferred(&scene, "late", 3000, edit("x", LINE), "Edited `a`");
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
    add_inferred(&scene, "refused", 1, edit("x", LINE), "**Error:**\nUser rejected the changes: \"Edited `a` badly\"");
    add_inferred(&scene, "done", 1, edit("top\nold", &format!("top\n{LINE}")), "Edited `a`");
    add_inferred(&scene, "masked", 1, edit("[REDACTED:secret]", "mine"), "Edited `a`");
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
    add_inferred(&scene, "cut", 1, edit("keep\ncut", "keep"), "Edited `a`");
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
    add_inferred(&scene, "all", 2000, ("Write", json!({"file_path": "a", "content": text})), "a has been updated");
    commit(&scene, 3000, "a", &text);
    assert_eq!([1, 2].map(|line| writers(&scene, "a", line).join("|")), ["", "all: asked"]);
}

/// The prompt that each line of the file `a` is credited to.
fn prompts(scene: &Scene) -> Vec<String> {
    let file = scene.history.finder().blame(&scene.root.join("a"), None, None).unwrap();
    let prompt = |line| file.turns.iter().find(|turn| turn.lines.contains(&line)).map(|turn| turn.prompt.clone());
    (1..=file.lines.len()).map(|line| prompt(line).unwrap_or_default()).collect()
}

const UNFORMATTED: &str = "local cart = require 'shop.cart'\nlocal rates = {north = 'low', south = 'high'}\n\
    if (cart.is_empty) then return nil end\ncharge(customer_account, order_total, 'it\\'s due')\n\
    local sizes = {\n  'small',\n  'large'\n}\n";
const FORMATTED: &str = "local cart = require(\"shop.cart\")\nlocal rates = { north = \"low\", south = \"high\" }\n\
    if cart.is_empty then\n\treturn nil\nend\ncharge(\n\tcustomer_account,\n\torder_total,\n\t\"it's due\"\n)\n\
    local sizes = { \"small\", \"large\" }\n";

#[test]
fn every_line_keeps_its_writer_whoever_formats_it_and_however_that_is_committed() {
    for (before, after) in [(UNFORMATTED, FORMATTED), (FORMATTED, UNFORMATTED)] {
        let (scene, expected) = (Scene::new(), vec!["prompt 1"; after.lines().count()]);
        scene.tool_of("1", 1, "a", Some(before));
        scene.write("a", after);
        assert_eq!(prompts(&scene), expected);
        scene.write("a", before);
        scene.tool_of("1", 2, "a", Some(after));
        assert_eq!(prompts(&scene), expected);

        let later = crate::time::now() + 1000;
        commit(&scene, later, "a", before);
        commit(&scene, later + 1000, "a", &format!("{after}typed_by_hand()\n"));
        assert_eq!(prompts(&scene), [expected, vec![""]].concat());
    }
}

#[test]
fn a_line_that_was_added_to_or_put_together_by_hand_has_no_writer() {
    let scene = Scene::new();
    scene.tool_of("1", 1, "a", Some("first_long_name\nbetween_them\nsecond_long_name\nthird_long_name\n"));
    scene.write("a", "first_long_name(second_long_name)\nthird_long_name + 1\n// between_them\n");
    assert_eq!(prompts(&scene), ["", "", ""]);
}

#[test]
fn a_command_writes_the_lines_that_its_text_spells_out_unless_it_was_refused() {
    let scene = Scene::new();
    let run = |script: &str| ("Bash", json!({"command": script}));
    let replacing = "python3 - <<'E'\nold = 'typed_by_the_user()'\nnew = 'typed_by_the_user()\\nadded_by_a_script()'\n\
        text = open('a').read()\nopen('./a.txt', 'w').write(text.replace(old, new))\nE";
    add_inferred(&scene, "cat", 1, run(&format!("cd src && cat >> ../a.txt <<'EOF'\n{LINE}\nEOF")), "");
    add_inferred(&scene, "script", 1, run(replacing), "");
    add_inferred(&scene, "grep", 2, run(&format!("grep -n '{LINE}' a.txt")), "");
    let refused = json!([
        {"role": "user", "content": "asked"},
        {"role": "llm", "tools": {"calls": [{"id": "c", "function": {"name": "Bash", "arguments": run("echo 'typed_by_the_user()' > a.txt").1}}]}},
        {"role": "tool", "content": "The user refused", "tools": {"call_id": "c", "is_error": true}},
    ]);
    add_messages(&scene, "refused", refused);
    scene.write("a.txt", &format!("{LINE}\ntyped_by_the_user()\nadded_by_a_script()\n"));
    assert_eq!([1, 2, 3].map(|line| writers(&scene, "a.txt", line).join("|")), ["cat: asked", "", "script: asked"]);
}

fn exchange(id: &str, tool: &str, arguments: Value, result: &str) -> [Value; 2] {
    let call = json!({"id": id, "function": {"name": tool, "arguments": arguments.to_string()}});
    let answer = json!({"role": "tool", "content": result, "tools": {"call_id": id, "is_error": false}});
    [json!({"role": "llm", "content": format!("About to {tool}."), "tools": {"calls": [call]}}), answer]
}

#[test]
fn a_line_that_the_chat_had_read_is_not_its_own_when_it_rewrites_the_file() {
    let text = format!("typed_by_the_user()\n{LINE}\n");
    let reads = [
        ("Read", json!({"file_path": "a"}), "     1→typed_by_the_user()"),
        ("read", json!({"filePath": "a"}), "00001| typed_by_the_user()"),
        ("Bash", json!({"command": "cat ./a"}), "typed_by_the_user()"),
        ("Bash", json!({"command": "git diff"}), "--- a/a\n+++ b/a\n@@ -0,0 +1 @@\n+typed_by_the_user()\n"),
    ];
    let writes = [
        ("Write", json!({"file_path": "a", "content": text})),
        ("Bash", json!({"command": format!("cat > a <<E\n{text}E")})),
    ];
    for ((reader, asked, shown), (writer, given)) in reads.into_iter().zip(writes.into_iter().cycle()) {
        let (scene, prompt) = (Scene::new(), json!({"role": "user", "content": "asked"}));
        let messages = [&[prompt][..], &exchange("1", reader, asked, shown), &exchange("2", writer, given, "")];
        add_messages(&scene, "all", messages.concat().into());
        scene.write("a", &text);
        assert_eq!(prompts(&scene), ["", "asked"], "{reader}");
    }
}

#[test]
fn a_file_that_was_moved_before_git_saw_it_keeps_its_writer_and_a_namesake_gets_none() {
    let (scene, text) = (Scene::new(), format!("{LINE}\nlet shipping = weight * rate;\n"));
    scene.tool_of("1", 1, "old/a", Some(&text));
    scene.write("a", &text);
    assert_eq!(prompts(&scene), ["", ""]);
    std::fs::remove_file(scene.root.join("old/a")).unwrap();
    assert_eq!(prompts(&scene), ["prompt 1", "prompt 1"]);
}

#[test]
fn a_file_that_a_commit_has_deleted_is_not_a_later_one_of_its_name() {
    let (scene, text) = (Scene::new(), format!("{LINE}\nlet shipping = weight * rate;\n"));
    scene.tool_of("1", 1, "old/a", Some(&text));
    commit(&scene, 1000, "other", "one");
    std::fs::remove_file(scene.root.join("old/a")).unwrap();
    commit(&scene, 2000, "other", "two");
    scene.write("a", &text);
    assert_eq!(prompts(&scene), ["", ""]);
}

#[test]
fn a_failure_of_git_is_an_error_but_an_absent_list_of_revisions_or_an_untracked_file_is_none() {
    let scene = Scene::new();
    add_inferred(&scene, "late", 3000, edit("x", LINE), "Edited `a`");
    scene.write("a", LINE);
    git_at(1000, &scene.root, "init");
    assert_eq!(prompts(&scene), ["asked"]);
    git_at(1000, &scene.root, "commit --allow-empty -m start");
    assert_eq!(prompts(&scene), ["asked"]);
    commit(&scene, 2000, "a", LINE);
    git_at(2000, &scene.root, "config blame.ignoreRevsFile absent");
    assert_eq!(prompts(&scene), [""]);

    std::fs::rename(scene.root.join(".git/objects"), scene.folder.join("objects")).unwrap();
    std::fs::create_dir(scene.root.join(".git/objects")).unwrap();
    let failure = scene.history.finder().blame(&scene.root.join("a"), None, None).err().unwrap();
    assert!(failure.to_string().starts_with("git has failed: fatal:"), "{failure}");
}

#[test]
fn a_bare_yes_is_explained_by_its_proposal_in_any_room() {
    let scene = Scene::new();
    let said = |role: &str, text: &str| json!({"role": role, "content": text});
    let proposal =
        format!("{} I could multiply the price by the quantity, in the cart.\n\nShall I?", "Hm. ".repeat(99));
    let talk = [said("user", "The total is wrong"), said("llm", &proposal), said("user", "yes")];
    let replaced = json!({"file_path": "a", "old_string": "  top\n  let total = price;", "new_string": format!("  top\n  {LINE}")});
    let calls = [exchange("1", "Read", json!({"file_path": "a"}), ""), exchange("2", "Edit", replaced, "")];
    add_messages(&scene, "chat", [&talk[..], &calls.concat(), &[said("llm", "Done.")]].concat().into());
    scene.write("a", LINE);
    let finder = scene.history.finder();
    let turn = &finder.blame(&scene.root.join("a"), None, None).unwrap().turns[0];
    let rows = |size| {
        let rows = finder.explain(turn, size).unwrap().rows;
        Vec::from_iter(rows.iter().map(|row| String::from_iter(row.iter().map(|(text, _)| &**text))))
    };
    let shown = rows([60, 8]);
    assert!(shown[1].starts_with("LLM …") && shown[2].ends_with("Shall I?"), "{shown:?}");
    assert_eq!(shown[3..], ["You  yes", "LLM  About to Edit.", "  top", "- let total = price;", &format!("+ {LINE}")]);
    for size in [[0, 0], [1, 1], [7, 3], [40, 5], [200, 50]] {
        assert!(rows(size).len() <= size[1].max(1));
        assert!(size[0] < 40 || rows(size).iter().all(|row| crate::text::width(row) <= size[0]));
    }
}
