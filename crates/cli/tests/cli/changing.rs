//! `merge`, `delete`, `prune` and `reindex`.

use cch_core::ops::Link;
use cch_core::{History, time};
use serde_json::json;

use crate::sandbox::*;

fn indexed(home: &Sandbox) -> Vec<String> {
    home.read_json("store/index.json").as_object().unwrap().keys().cloned().collect()
}

/// Chats named for their age in days.
fn aged() -> Sandbox {
    let home = Sandbox::empty();
    for days in [1, 20, 40, 60, 80] {
        let fields = json!({"updated_at": time::now() - days * time::DAY, "history": {"pinned": days == 80}});
        home.add_chat(&days.to_string(), "Hello", fields);
    }
    home
}

#[test]
fn delete_moves_a_chat_to_the_trash_and_out_of_both_indexes() {
    let home = Sandbox::new();
    let content = home.read(&chat_file(CACHE_CHAT)).into_bytes();
    assert_eq!(home.ids(&["search", "longest"]), [CACHE_CHAT]);
    assert_has(&home.run(&["delete", "17959", CACHE_CHAT]), "Moved 1 chat to the trash");
    assert_eq!(home.snapshot("store/trash").into_values().collect::<Vec<_>>(), [content]);
    assert!(home.ids(&["search", "longest"]).is_empty());
    assert_eq!(indexed(&home), [TOOL_CHAT, REVIEW_CHAT, "1796313255", NEWEST_CHAT]);
}

#[test]
fn a_summary_is_said_to_stay_unless_it_is_taken_along() {
    for command in [&["delete", "60"][..], &["prune", "--older-than", "50d"]] {
        for takes_it in [false, true] {
            let home = aged();
            home.write("store/summaries/60.md", "Gist");
            let output = home.command(command).args(takes_it.then_some("--summaries")).output().unwrap();
            let is_told = String::from_utf8_lossy(&output.stderr).contains("1 summary stays with its chat's title");
            assert_eq!((output.status.success(), is_told), (true, !takes_it));
            assert_eq!(home.path("store/summaries/60.md").exists(), !takes_it);
            assert_eq!(home.snapshot("store/trash").keys().any(|file| file.ends_with("-60.md")), takes_it);
        }
    }
}

#[test]
fn one_wrong_id_deletes_nothing() {
    let home = Sandbox::new();
    home.refuses(&["delete", CACHE_CHAT, "42"], "\"42\"");
    home.refuses(&["delete", ""], "not a valid id");
    assert_eq!(home.ids(&["list"]).len(), 5);
}

#[test]
fn prune_moves_what_its_dry_run_lists() {
    let home = aged();
    assert_eq!(home.ids(&["prune", "--keep", "1", "--dry-run"]), ["20", "40", "60"]);
    assert_eq!(home.ids(&["prune", "--older-than", "30", "--dry-run"]), ["40", "60"]);
    assert_eq!(home.ids(&["prune", "--older-than", "1m"]), ["40", "60"]);
    assert_eq!(indexed(&home), ["1", "20", "80"]);
}

#[test]
fn prune_spares_a_chat_that_an_editor_has_open() {
    let home = aged();
    let editor = History::new(&home.path("store"), &home.path("another cache"));
    let _open = Link::restored(&editor, "40", None).unwrap();
    assert_eq!(home.ids(&["prune", "--older-than", "30d"]), ["60"]);
}

#[test]
fn prune_wants_a_real_limit() {
    let home = aged();
    home.refuses(&["prune"], "--older-than");
    home.refuses(&["prune", "--older-than", "soon"], "soon");
    home.refuses(&["prune", "--older-than", "0d"], "0d");
    home.refuses(&["prune", "--keep", "0"], "--keep");
}

#[test]
fn reindex_mends_every_index() {
    let home = Sandbox::new();
    home.run(&["search", "oslo"]);
    let databases = home.snapshot("cache").into_keys().filter(|file| file.ends_with(".db"));
    databases.for_each(|file| home.write(&format!("cache/{file}"), "not a database"));
    home.write("store/index.json", "{");
    home.write("store/summaries_index.json", "{");
    assert_eq!(home.run(&["reindex"]), "Indexed 5 chats\n");
    assert_eq!(indexed(&home).len(), 5);
    assert_eq!(home.ids(&["search", "oslo"]), [TOOL_CHAT]);
    assert_has(&home.run(&["doctor"]), "0 damaged");
}

#[test]
fn merge_makes_a_new_chat_in_the_order_given() {
    let home = Sandbox::empty();
    home.add_chat("1", "First", json!({}));
    home.add_chat("2", "Second", json!({}));
    let before = home.snapshot("store/chats");
    let id = home.run(&["merge", "2", "1", "--title", "Both"]);
    assert_has(&home.run(&["show", id.trim()]), "Second\n\nFirst");
    assert_eq!(home.read_json("store/index.json")[id.trim()]["title"], "Both");
    assert!(before.iter().all(|(file, content)| home.snapshot("store/chats")[file] == *content));
    home.refuses(&["merge", "1", "1"], "two different chats");
    home.refuses(&["merge", "1", "9"], "9");
}

#[test]
fn a_change_fails_if_it_cannot_leave_the_index_file_true() {
    let home = Sandbox::empty();
    home.add_chat("1", "First", json!({}));
    home.write("store/index.json/in-the-way", "");
    assert_has(&home.fail(&["rename", "1", "Renamed"]).1, "index.json");
}
