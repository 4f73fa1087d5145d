use serde_json::json;

use super::*;
use crate::chat::{Chat, notation};

fn layout(archived: &str, chat: Chat) -> Layout {
    Layout::of(&Entry::default(), &Conversation::new(chat, notation::messages(archived)))
}

fn texts(layout: &Layout) -> Vec<&str> {
    layout.lines_from(1).map(|line| &*line.text).collect()
}

#[test]
fn a_call_is_a_folded_line_and_only_an_edit_that_was_made_has_its_diff_in_sight() {
    let call = |id, name, arguments| json!({"id": id, "function": {"name": name, "arguments": arguments}});
    let edit = json!({"file_path": "/app/a.rs", "old_string": "x\ny", "new_string": "x\nz"});
    let calls = [call("1", "Bash", json!({"command": "ls"})), call("2", "Edit", edit.clone()), call("3", "Edit", edit)];
    let result = |id, text| json!({"role": "tool", "content": text, "tools": {"call_id": id}});
    let messages = json!([
        {"role": "user", "content": "Go"},
        {"role": "llm", "tools": {"calls": calls}},
        result("3", "Error in a.rs"), result("2", "Done"), result("1", "a.rs\nb.rs\n"),
    ]);
    let layout = layout("", Chat::from_value(&json!({"cwd": "/app", "messages": messages})).unwrap());
    let expected = "## Me||Go||## Assistant||▸ Ran ls · 2 lines|  a.rs|  b.rs|▸ Edited a.rs · 1 line|  Done|   x|  -y|  +z\
        |▸ Edited a.rs (failed) · 4 lines|   x|  -y|  +z|  Error in a.rs";
    assert_eq!(texts(&layout)[3..].join("|"), expected);
    assert_eq!(layout.folds(), [[10, 12], [13, 14], [18, 22]]);
}

#[test]
fn lines_lead_to_prompts_and_turns() {
    let layout = layout("A a", notation::chat("$sys B:2 c(1):2 =1:2 C:3 D:4 d:4"));
    let all = texts(&layout);
    let [a, b, c, d] = ["A", "B", "C", "D"].map(|text| all.iter().position(|line| *line == text).unwrap() - 1);
    let moves = [(1, 1), (a, 1), (a + 1, 2), (d, 1), (c + 1, -1), (c, -1), (d, -9), (1, isize::MAX)];
    assert_eq!(moves.map(|(line, steps)| layout.prompt_from(line, steps)), [a, b, c, all.len(), c, b, 1, all.len()]);
    assert_eq!(
        [a, b, c - 1, c, all.len()].map(|line| layout.turn_end(line)),
        [None, Some(4), Some(4), Some(5), Some(7)]
    );
    assert_eq!(layout.lines_of(1), Some(b + 1..b + 3));
    assert_eq!((layout.lines_of(4), layout.lines_of(8)), (layout.lines_of(3), None));
}

#[test]
fn splices_turn_any_layout_into_any_other() {
    let words = ["A", "b", "?c", "d(1)", "=1", "e(2,3)", "=3", "@f", "~g"];
    let (mut random, mut drawn) = (fastrand::Rng::with_seed(28), Layout::default());
    for _ in 0..300 {
        let said = Vec::from_iter((0..random.usize(..9)).map(|_| words[random.usize(..words.len())]));
        let (next, mut lines) = (layout("", notation::chat(&said.join(" "))), texts(&drawn));
        for splice in next.splices(&drawn) {
            lines.splice(splice.above..splice.above + splice.removed, splice.lines);
        }
        assert_eq!(lines, texts(&next));
        drawn = next;
    }
}

#[test]
fn a_late_result_redraws_only_its_call() {
    let [before, after] = ["A c(1,2) =2", "A c(1,2) =2 =1"].map(|said| layout("", notation::chat(said)));
    let splices = after.splices(&before);
    assert!(splices.iter().map(|splice| &splice.lines).eq([&["", "▸ Called c · 1 line", "  =1"]]));
}

#[test]
fn a_diff_shows_its_changes_first_and_folds_a_long_rest() {
    let (context, added) = ("same\n".repeat(30), "new\n".repeat(20));
    let edit = json!({"file_path": "a", "old_string": context, "new_string": context.clone() + &added});
    let calls = json!([{"function": {"name": "Edit", "arguments": edit}}]);
    let layout =
        layout("", Chat::from_value(&json!({"messages": [{"role": "llm", "tools": {"calls": calls}}]})).unwrap());
    let all = texts(&layout);
    assert_eq!(all[5..11], ["· Edited a", "  …", "   same", "   same", "   same", "  +new"]);
    assert_eq!((layout.folds(), all[22]), (vec![[23, 31]], "  ▸ 8 more lines"));
}
