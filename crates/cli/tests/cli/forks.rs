//! Forks in lists, search and recall.

use serde_json::json;

use crate::sandbox::*;

const SHARED: [&str; 2] = ["Why is the walrus cache so slow?", "Its tusks are hashed twice."];

/// A parent, then two forks that have gone on, then a fork of it and a fork of that in which nothing was sent.
fn family() -> Sandbox {
    let home = Sandbox::empty();
    let chats = [
        ("parent", "Slow start", &["Try a heap"][..], json!({})),
        ("quiet", "Queue", &["Try a queue", "A pelican is quicker."], json!({"parent": "parent"})),
        ("again", "Warming", &["Warm it", "Now the walrus is warm."], json!({"parent": "parent"})),
        ("unsent", "Slow start (fork)", &[], json!({"parent": "parent", "unsent_fork": true, "draft": "Try a heap"})),
        ("typed", "Slow start (fork)", &[], json!({"parent": "unsent", "unsent_fork": true, "draft": "Cut the tusks"})),
    ];
    for (number, (id, title, own, history)) in (1..).zip(chats) {
        let said = SHARED.iter().chain(own).zip(["user", "llm"].iter().cycle());
        let messages = Vec::from_iter(said.map(|(text, role)| json!({"role": role, "content": text})));
        home.add_chat(id, "", json!({"title": title, "messages": messages, "updated_at": number, "history": history}));
    }
    home
}

#[test]
fn an_unsent_fork_is_listed_below_its_parent_and_is_never_the_last_chat() {
    let home = family();
    assert_eq!(home.ids(&["list"]), ["again", "quiet", "parent", "unsent", "typed"]);
    assert_eq!(home.ids(&["list", "-n", "3"]), ["again", "quiet", "parent"]);
    assert_has(&home.run(&["continue", "--dry-run"]), "Would open again (");
}

#[test]
fn what_a_family_shares_is_found_once() {
    let home = family();
    for (query, expected) in [
        ("hashed", &["parent"][..]),
        ("slow start", &["parent"]),
        ("heap", &["parent"]),
        ("walrus", &["again", "parent"]),
        ("hashed pelican", &["quiet"]),
        ("pelican is:fork", &["quiet"]),
        ("hashed is:fork", &["unsent", "again", "quiet"]),
        ("why is the cache so slow?", &["parent"]),
    ] {
        assert_eq!(home.ids(&["search", "--fuzzy", query])[..expected.len()], *expected, "{query}");
        assert_eq!(home.ids(&["search", query]), expected, "{query}");
    }
    assert_eq!(home.ids(&["search", "--fuzzy", "hashde"]), ["parent"]);
    assert_eq!(home.ids(&["search", "tusks"]), ["parent", "typed"]);
    assert_eq!(home.json(&["search", "walrus"])[0]["snippet"], "Now the walrus is warm.");
    assert_eq!(home.ids(&["recall", "what is hashed twice?"]), ["parent"]);
    assert_eq!(home.ids(&["recall", "which pelican was quicker?"]), ["quiet"]);
}

#[test]
fn a_fork_is_found_for_a_parent_that_is_gone_or_is_its_own_fork() {
    let home = family();
    home.edit_json(&chat_file("parent"), |chat| chat["history"] = json!({"parent": "typed", "unsent_fork": true}));
    assert_eq!((home.ids(&["list"]).len(), home.ids(&["search", "hashed"]).len()), (5, 5));
    std::fs::remove_file(home.path(&chat_file("parent"))).unwrap();
    assert_eq!(home.ids(&["search", "hashed"]), ["unsent", "again", "quiet"]);
}

#[test]
fn a_digest_names_the_parent_and_the_forks() {
    let shown = family().run(&["show", "unsent", "--digest"]);
    assert_has(&shown, "## Not sent\nTry a heap\n");
    assert_has(&shown, "## Forked from\n- Slow start\n\n## Forks\n- Slow start (fork)\n");
}
