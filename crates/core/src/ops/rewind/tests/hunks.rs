//! That one hunk or file can be taken back, and that all else then goes by what is left.

use super::*;
use crate::query::changes::ChangeList;

fn numbered(changed: &[(usize, &str)]) -> String {
    let line = |at| changed.iter().find(|it| it.0 == at).map_or(format!("line {at}\n"), |it| format!("{}\n", it.1));
    (1..=30).map(line).collect()
}

impl Scene {
    /// The list of one prompt or of all, expanded, with its lines.
    fn list(&self, prompt: Option<usize>) -> (ChangeList, Vec<String>) {
        let scope = json!({"message_index": prompt.map(|number| 2 * number - 1), "height": 10_000});
        let list = self.history.list_changes(&"1".into(), &serde_json::from_value(scope).unwrap(), None);
        let list = list.unwrap().unwrap();
        let lines = serde_json::from_value(json!(list.drawing(None))["lines"].take()).unwrap();
        (list, lines)
    }

    fn take_back(&self, prompt: Option<usize>, text: &str, conflicts: Conflicts) -> Report {
        let (list, lines) = self.list(prompt);
        let line = lines.iter().position(|line| line.starts_with(text)).unwrap() + 1;
        self.history.take_back(&"1".into(), &list.selection(line).unwrap().0, &self.on_conflict(conflicts)).unwrap()
    }

    fn diff(&self, id: &str) -> String {
        self.history.changes(&id.into()).unwrap().diff()
    }
}

/// The first prompt has changed two lines, the user a third, and the second prompt the first line again.
fn edited() -> Scene {
    let scene = Scene::new();
    scene.write("a", &numbered(&[]));
    scene.tool(1, "a", &numbered(&[(2, "first"), (28, "last")]));
    scene.write("a", &numbered(&[(2, "first"), (15, "mine"), (28, "last")]));
    scene.tool(2, "a", &numbered(&[(2, "second"), (15, "mine"), (28, "last")]));
    scene
}

#[test]
fn a_hunk_of_two_edits_goes_back_and_a_rewind_then_takes_the_rest() {
    let scene = edited();
    let whole = scene.diff("1");
    assert_eq!(reasons(&scene.take_back(None, "+second", Conflicts::Stop)), []);
    assert_eq!(scene.read("a").unwrap(), numbered(&[(15, "mine"), (28, "last")]));
    let left = scene.diff("1");
    assert!(left.contains("+last") && !left.contains("line 2\n"), "{left}");
    assert_eq!(scene.diff(&scene.history.duplicate("1", None).unwrap()), left);
    let note = scene.history.take_rewind_note(&"1".into()).unwrap();
    assert!(note.contains("- a: some of the edits from the prompt \"prompt 1\" on"), "{note}");

    assert_eq!(reasons(&scene.rewind(1)), []);
    assert_eq!((scene.read("a").unwrap(), scene.diff("1")), (numbered(&[(15, "mine")]), String::new()));
    for expected in [left, whole] {
        scene.undo();
        assert_eq!(scene.diff("1"), expected);
    }
}

#[test]
fn a_hunk_stays_taken_back_when_its_file_is_renamed_in_the_record() {
    let scene = edited();
    scene.take_back(None, "+last", Conflicts::Stop);
    let left = scene.diff("1");
    scene.change_record(|record| record.rename(|_| "b".into()));
    assert_eq!(scene.diff("1"), left.replace("/a\n", "/b\n"));
}

#[test]
fn a_hunk_that_is_forced_back_costs_only_its_own_lines() {
    let scene = edited();
    scene.write("a", &numbered(&[(2, "second"), (15, "mine"), (20, "later"), (28, "last, reworded")]));
    assert!(scene.take_back(None, "+last", Conflicts::Stop).stopped);
    scene.take_back(None, "+last", Conflicts::Restore);
    assert_eq!(scene.read("a").unwrap(), numbered(&[(2, "second"), (15, "mine"), (20, "later")]));
}

#[test]
fn one_prompts_change_goes_back_only_if_no_later_one_builds_on_it() {
    let scene = edited();
    assert!(scene.take_back(Some(1), "M a", Conflicts::Stop).stopped);
    assert_eq!(reasons(&scene.take_back(Some(2), "M a", Conflicts::Stop)), []);
    assert_eq!(scene.read("a").unwrap(), numbered(&[(2, "first"), (15, "mine"), (28, "last")]));
}

#[test]
fn a_huge_file_is_cut_in_the_list() {
    let scene = Scene::new();
    scene.tool(1, "a", &"line\n".repeat(30_000));
    let (mut list, lines) = scene.list(None);
    assert_eq!(lines.last().unwrap(), "A a  +30000 -0");
    let expanded = json!(list.toggle(lines.len()));
    assert_eq!(expanded["lines"][10_001], "… and 20001 more; dd shows all");
}

#[test]
fn random_hunks_go_back_one_by_one_and_are_undone() {
    for seed in 0..40 {
        let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(seed));
        // The user writes only at the top, where the chat never does.
        let (mut own, mut file) = (String::new(), Vec::from_iter((0..80).map(|at| format!("line {at}\n"))));
        let first = file.concat();
        for prompt in 1..=4 {
            own += if random.bool() { "mine\n" } else { "" };
            scene.write("a", &(own.clone() + &file.concat()));
            for run in 0..random.usize(1..4) {
                let start = random.usize(2..file.len());
                let end = (start + random.usize(..3)).min(file.len());
                file.splice(start..end, (0..random.usize(..3)).map(|at| format!("new {prompt} {run} {at}\n")));
            }
            scene.tool(prompt, "a", &(own.clone() + &file.concat()));
        }
        let signed = |lines: &[String]| Vec::from_iter(lines.iter().filter(|it| it.starts_with(['+', '-'])).cloned());
        let mut states = Vec::new();
        for _ in 0..random.usize(1..8) {
            let (list, mut lines) = scene.list(None);
            let headers = Vec::from_iter((0..lines.len()).filter(|&at| lines[at].starts_with("@@")));
            let Some(&start) = random.choice(&headers) else { break };
            states.push((scene.files(), scene.diff("1")));
            let report = scene.history.take_back(&"1".into(), &list.selection(start + 1).unwrap().0, &scene.here());
            assert_eq!(reasons(&report.unwrap()), [], "seed {seed}");
            let end = headers.iter().copied().find(|&at| at > start).unwrap_or(lines.len());
            let (taken, now) = (signed(lines.drain(start..end).as_slice()), scene.read("a").unwrap());
            let has = |line: &String| now.lines().any(|it| it == &line[1..]);
            assert!(taken.iter().all(|line| has(line) == line.starts_with('-')), "seed {seed}");
            assert!(signed(&lines).iter().all(|line| has(line) == line.starts_with('+')), "seed {seed}");
            assert_eq!(signed(&scene.list(None).1), signed(&lines), "seed {seed}");
        }
        let state = (scene.files(), scene.diff("1"));
        let report = scene.rewind(1);
        assert_eq!((reasons(&report), scene.read("a").unwrap()), (vec![], own + &first), "seed {seed}");
        states.extend((report.file_count > 0).then_some(state));
        while let Some(state) = states.pop() {
            scene.undo();
            assert_eq!((scene.files(), scene.diff("1")), state, "seed {seed}");
        }
    }
}

#[test]
fn the_list_and_a_whole_rewind_say_that_a_sessions_parts_are_left_out() {
    let scene = Scene::new();
    scene.tool(1, "a", "one\n");
    let say = || {
        let options = RewindOptions { dry_run: true, ..scene.here() };
        let leaves = |prompt| scene.history.rewind_to_prompt("1", prompt, &options).unwrap().leaves_parts;
        [scene.list(None).1.concat().contains("parts"), leaves(None), leaves(Some(1))]
    };
    assert_eq!(say(), [false; 3]);
    scene.history.edit("1", |chat| chat.set(crate::chat::fields::SOURCE, serde_json::json!({"parts": [1]}))).unwrap();
    assert_eq!(say(), [true, true, false]);
}
