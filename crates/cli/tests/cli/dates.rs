//! Finding chats by when they were active.

use cch_core::time::{self, DAY};
use serde_json::{Value, json};

use crate::sandbox::*;

/// 23:30 on 10 January 2024, in UTC.
const JANUARY: i64 = 1_704_929_400;
const MARCH: i64 = JANUARY + 53 * DAY;

fn add(home: &Sandbox, id: &str, said: &[(i64, &str)]) {
    let message = |(at, text): &(i64, &str)| json!({"role": "user", "content": text, "history": {"at": at}});
    let messages = Value::from_iter(said.iter().map(message));
    home.add_chat(id, "", json!({"title": "Z", "updated_at": said[said.len() - 1].0, "messages": messages}));
}

#[test]
fn a_chat_is_found_by_each_day_on_which_something_was_said() {
    let home = Sandbox::empty();
    add(&home, "resumed", &[(JANUARY, "Hello"), (MARCH, "Again")]);
    add(&home, "between", &[(JANUARY + 30 * DAY, "Hello")]);
    #[rustfmt::skip]
    let cases = [
        ("on:2024-01-10", "resumed"), ("on:2024-01-11", ""), ("on:2024-02", "between"), ("on:2024", "resumed between"),
        ("before:2024-02", "resumed"), ("after:2024-02 before:2024-03", "between"), ("-after:2024-03", "between"),
        ("on:2024-01 on:2024-03", "resumed"), ("on:2024-01 after:2024-01-11", ""), ("-on:2024-01", "between"),
        ("again on:2024-01", "resumed"), ("on:2024-02-30", ""),
    ];
    for (query, ids) in cases {
        assert_eq!(home.ids(&["search", &format!("z {query}")]).join(" "), ids, "{query}");
    }
}

#[cfg(unix)]
#[test]
fn a_day_is_that_of_the_zone_in_which_it_is_asked_for() {
    let home = Sandbox::empty();
    add(&home, "late", &[(JANUARY, "Hello")]);
    assert_eq!(home.ids(&["search", "on:2024-01-10"]), ["late"]);
    let east = |query| stdout(home.command(&["search", "--oneline", query]).env("TZ", "IST-5:30"));
    assert_has(&east("on:2024-01-11"), "late");
    assert_eq!(east("on:2024-01-10"), "");
}

#[test]
fn messages_without_times_go_by_the_chats_start_and_end() {
    let home = Sandbox::empty();
    let id = JANUARY.to_string();
    home.add_chat(&id, "Hello", json!({"updated_at": MARCH}));
    for (query, count) in [("on:2024-01-10", 1), ("on:2024-02", 0), ("on:2024-03-03", 1)] {
        assert_eq!(home.ids(&["search", query]).len(), count, "{query}");
    }
}

#[test]
fn recall_prefers_the_time_that_a_question_names() {
    let (home, now) = (Sandbox::empty(), time::now());
    add(&home, "old", &[(now - 90 * DAY, "The cache bug, the cache bug, yesterday")]);
    add(&home, "then", &[(now - 14 * DAY, "Among other things, a bug in the cache"), (now, "Thanks")]);
    add(&home, "other", &[(now - 14 * DAY, "Lunch")]);
    assert_eq!(home.ids(&["recall", "the cache bug"]), ["old", "then"]);
    for command in [&["recall"][..], &["search", "--fuzzy"]] {
        let ask = |question| home.ids(&[command, &[question]].concat());
        assert_eq!(ask("the cache bug two weeks ago"), ["then", "old"]);
        assert_eq!(ask("what did we work on 2 weeks ago?"), ["then", "other"]);
        assert_eq!(ask("what did we do on:2024"), [""; 0]);
        assert_eq!(ask("what did we do after:1d"), ["then"]);
        assert_eq!(ask("what did we do 5 days ago?"), [""; 0]);
    }
}

#[test]
fn a_time_at_which_no_chat_was_active_is_taken_as_words() {
    let home = Sandbox::empty();
    add(&home, "said", &[(JANUARY, "The report for last week")]);
    add(&home, "other", &[(MARCH, "The report")]);
    assert_eq!(home.ids(&["recall", "the report for last week"]), ["said", "other"]);
}

#[test]
fn a_month_and_day_in_a_question_match_any_active_day() {
    let home = Sandbox::empty();
    add(&home, "resumed", &[(JANUARY, "The cache"), (MARCH, "Again")]);
    add(&home, "later", &[(MARCH + DAY, "The cache")]);
    assert_eq!(home.ids(&["recall", "the cache on 10 January"]), ["resumed", "later"]);
    assert_eq!(home.ids(&["recall", "what did we do on January 10th, 2024?"]), ["resumed"]);
}
