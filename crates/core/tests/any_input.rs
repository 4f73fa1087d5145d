//! Whatever is typed and whatever a file holds, nothing panics and no search fails. The runs are seeded and short;
//! `CCH_FUZZ_ROUNDS` lengthens them.

use std::fs;
use std::path::Path;

use cch_core::History;
use cch_core::query::Collection;
use cch_core::query::lists::row;
use cch_core::query::recall::Scope;
use cch_core::query::search::SearchParams;
use cch_core::query::search::place::Sought;
use cch_core::query::search::term::Term;
use cch_core::render::{buffer, restore};
use fastrand::Rng;
use serde_json::{Value, json};

#[rustfmt::skip]
const PIECES: [&str; 52] = [
    "\"", "\"", " ", " ", " ", "-", "*", ":", "(", ")", "^", "+", "{", "}", "'", "\\", "%", "_", "#", "\n", "\t", "\0",
    "\u{1b}[31m", "AND", "OR", "NOT", "NEAR", "C++", "whole", "project:", "after:", "before:", "has:", "is:", "7d",
    "2026-", "99999999999", "a", "cache", "parseConfig", "é", "\u{301}", "İ", "½", "語", "\u{3099}", "🎨", "```",
    "on:", " yesterday ", " last ", " days ago",
];

fn rounds(usual: usize) -> usize {
    std::env::var("CCH_FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().expect("a number of rounds"))
}

fn text(random: &mut Rng) -> String {
    (0..random.usize(..12)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

fn history_in(folder: &Path) -> History {
    fs::create_dir_all(folder.join("store/chats")).unwrap();
    History::new(&folder.join("store"), &folder.join("cache"))
}

/// Searches and shows the hits as a picker does, and returns their ids.
fn browse(history: &History, query: &str, width: usize) -> Vec<String> {
    let hits = history
        .finder()
        .search(&SearchParams { query: query.into(), limit: 100, fuzzy: true, ..SearchParams::default() }, || false)
        .unwrap();
    if let Some(hit) = hits.first() {
        let (near, snippet, message_index) = (hit.near, hit.snippet.clone(), hit.message_index);
        let sought = Sought { query: query.into(), near, snippet, message_index };
        let preview = history.finder().preview(Collection::Chats, &hit.name, &sought).unwrap();
        sought.find_in(&preview.lines, 1);
        assert!(preview.matches.iter().all(|&[line, start, end]| preview.lines[line - 1].get(start..end).is_some()));
        assert!(preview.lines.iter().all(|line| !line.contains(['\n', '\0', '\u{1b}'])));
    }
    let rows = row::rows(hits, query, width);
    assert!(rows.iter().flat_map(|row| &row.columns).all(|(text, _)| !text.contains(char::is_control)));
    rows.into_iter().map(|row| row.save_id).collect()
}

#[test]
fn any_text_is_a_valid_query_and_finds_the_chat_that_says_it() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let history = history_in(folder.path());
    let said: Vec<String> = (0..40).map(|_| text(&mut random)).collect();
    for (id, prompt) in said.iter().enumerate() {
        let chat = json!({"title": text(&mut random), "messages": [{"role": "user", "content": prompt}]});
        fs::write(folder.path().join(format!("store/chats/{id}.json")), chat.to_string()).unwrap();
    }
    for (id, prompt) in said.iter().enumerate() {
        let phrase = format!("\"{}\"", prompt.replace('"', " "));
        let has_words = Term::of(&cch_core::text::uncoloured(prompt)).is_some();
        assert!(browse(&history, &phrase, 100).contains(&id.to_string()) || !has_words, "{phrase:?}");
    }
    for _ in 0..rounds(300) {
        let query = text(&mut random);
        browse(&history, &query, random.usize(..200));
        if let Err(error) = history.finder().recall(&query, 3, &Scope::default()) {
            assert!(error.to_string().contains(": takes today"), "only a bad date is refused: {query:?}: {error}");
        }
    }
}

/// Puts a value of any type in the place of one somewhere inside `value`.
fn mutate(value: &mut Value, random: &mut Rng) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.usize(..12) > 0 {
        let chosen = random.usize(..children.len());
        return mutate(children[chosen], random);
    }
    let odd = [
        json!(null),
        json!([]),
        json!({}),
        json!(i64::MIN),
        json!(1e300),
        json!(false),
        json!([[1]]),
        json!(text(random)),
    ];
    *value = odd[random.usize(..odd.len())].clone();
}

#[test]
fn any_file_is_either_a_chat_or_reported_by_name() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    let history = history_in(folder.path());
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
    let samples = [
        "v17/chats/1757864570.json",
        "v17/chats/1758033827.json",
        "v19/chats/1796053376.json",
        "v19/chats/1796313255.json",
    ];
    let samples = samples.map(|name| serde_json::from_slice::<Value>(&fs::read(fixtures.join(name)).unwrap()).unwrap());
    for round in 0..rounds(150) {
        let mut value = samples[round % samples.len()].clone();
        (0..random.usize(1..8)).for_each(|_| mutate(&mut value["messages"], &mut random));
        mutate(&mut value, &mut random);
        let mut bytes = value.to_string().into_bytes();
        if round % 5 == 0 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        // Under two names in turn, since a rewrite within one tick of the clock can look like no change.
        let id = format!("fuzzed{}", round % 2);
        let path = folder.path().join(format!("store/chats/{id}.json"));
        fs::write(&path, bytes).unwrap();
        match history.finder().chat(&id) {
            Ok(chat) => {
                let chat = chat.upgraded();
                let style = buffer::Style { tools: buffer::ToolStyle::Output, shows_reasoning: true };
                let page = buffer::page(&chat.messages, Default::default(), style);
                assert!(!matches!(page.shown.last(), Some(buffer::Chunk { role: "user", .. })));
                assert!(
                    restore::Plan::new(chat.clone()).unanswered.iter().all(|open| open.after <= chat.messages.len())
                );
                assert_eq!(browse(&history, "", 100), [id.as_str()]);
                browse(&history, "the", 100);
                assert_eq!(history.finder().stats().unwrap().totals.chats, 1);
            }
            Err(error) => assert_eq!(history.finder().damage().unwrap(), [error.to_string()]),
        }
        fs::remove_file(path).unwrap();
    }
}
