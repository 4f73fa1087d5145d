//! That edits add up to what the chat did, whatever is known of them and whatever others did between them.

use super::*;
use crate::code::edits::State;
use crate::code::edits::diff::of_file;

enum Known {
    Whole,
    Hunk(u32),
    Arguments,
}
use Known::*;

/// The hunks of these edits. `|` is a line end.
fn net(edits: &[(Known, &str, &str)]) -> String {
    let mut record = Record::default();
    let edits = Vec::from_iter(edits.iter().zip(0..).map(|((known, before, after), at_ms)| {
        let [before, after] = [before, after].map(|text| record.keep(&State::of(text.replace('|', "\n"))));
        let (is_part, line) = (!matches!(known, Whole), if let Hunk(line) = known { Some(*line) } else { None });
        let (turn, at_ms) = (TurnId::default(), Some(at_ms));
        Edit { path: "a".into(), turn, at_ms, before, after, is_part, line, call: None, doubt: None }
    }));
    let hunks = NetChange::of(&Vec::from_iter(&edits), &record, &HashSet::new()).into_iter().flat_map(|net| net.hunks);
    hunks.map(|(hunk, _)| format!("{}|{}|", hunk.header(), hunk.lines.join("|"))).collect()
}

#[test]
fn what_the_user_did_between_two_edits_is_only_context() {
    assert_eq!(
        net(&[(Whole, "a|b|", "A|b|"), (Whole, "mine|A|b|", "mine|A|B|")]),
        "@@ -1,3 +1,3 @@| mine|-a|-b|+A|+B|"
    );
    assert_eq!(net(&[(Whole, "a|z|", "b|z|"), (Whole, "b2|z|", "c|z|")]), "@@ -1,2 +1,2 @@|-a|+c| z|");
    assert_eq!(net(&[(Whole, "a|y|z|", "b|y|z|"), (Whole, "mine|y|z|", "mine|y|")]), "@@ -1,3 +1,2 @@|-a|+b| y|-z|");
}

#[test]
fn a_formatted_line_is_still_the_chats() {
    let edits = [(Whole, "top|", "top|f('a',b)|"), (Whole, "top|f(|  \"a\",|  b,|)|", "top|f(|  \"a\",|  c,|)|")];
    assert_eq!(net(&edits), "@@ -1 +1,5 @@| top|+f(|+  \"a\",|+  c,|+)|");
}

#[test]
fn an_edit_that_is_undone_or_made_again_counts_once_at_most() {
    assert_eq!(net(&[(Whole, "a|", "b|"), (Whole, "b|mine|", "a|mine|")]), "");
    assert_eq!(net(&[(Whole, "a|z|", "b|z|"), (Whole, "a|z|", "b|z|")]), "@@ -1,2 +1,2 @@|-a|+b| z|");
    assert_eq!(net(&[(Whole, "a|z|", "z|"), (Whole, "a|z|", "z|")]), "@@ -1,2 +1 @@|-a| z|");
}

#[test]
fn hunks_add_up_although_their_lines_have_moved_or_have_no_numbers() {
    for (first, second, header) in [(9, 9, "@@ -9,3 +9,3 @@"), (9, 30, "@@ -9,3 +9,3 @@"), (0, 0, "@@ @@")] {
        let edits = [
            (Hunk(first), "above|n = 1|below|", "above|n = 2|below|"),
            (Hunk(second), "above|n = 2|below|", "above|n = 3|below|"),
        ];
        assert_eq!(net(&edits), format!("{header}| above|-n = 1|+n = 3| below|"));
    }
    assert_eq!(net(&[(Hunk(u32::MAX), "a|", "b|")]), "@@ -4294967295 +4294967295 @@|-a|+b|");
}

#[test]
fn a_replaced_word_is_found_in_what_the_chat_wrote() {
    let edits = [(Whole, "", "let n = 1;|"), (Arguments, "n = 1", "n = 2"), (Arguments, "other", "else")];
    assert_eq!(net(&edits), "@@ -0,0 +1 @@|+let n = 2;|@@ @@|-other|+else|");
}

#[test]
fn random_hunks_add_up_to_the_diff_of_the_whole_file() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let first = Vec::from_iter((0..60).map(|at| format!("line {at}|")));
        let (mut file, mut edits) = (first.clone(), Vec::new());
        for step in 0..random.usize(1..8) {
            let start = random.usize(..file.len());
            let (end, count) = ((start + random.usize(..3)).min(file.len()), random.usize(1..3));
            let (top, bottom) = (start.saturating_sub(3), (end + 3).min(file.len()));
            let (whole, old) = (file.concat(), file[top..bottom].concat());
            file.splice(start..end, (0..count).map(|at| format!("new {step} {at}|")));
            edits.push(match random.u8(..4) {
                0 => (Whole, whole, file.concat()),
                _ => (Hunk(top as u32 + 1), old, file[top..bottom + count - (end - start)].concat()),
            });
        }
        let texts = Vec::from_iter(edits.iter().map(|(_, old, new)| (old.clone(), new.clone())));
        let edits = edits.into_iter().zip(&texts).map(|((known, ..), (old, new))| (known, old.as_str(), new.as_str()));
        let [before, after] = [first, file].map(|lines| State::of(lines.concat().replace('|', "\n")));
        let expected = of_file("a", &before, &after).replace('\n', "|");
        assert_eq!(format!("--- a/a|+++ b/a|{}", net(&Vec::from_iter(edits))), expected, "seed {seed}");
    }
}
