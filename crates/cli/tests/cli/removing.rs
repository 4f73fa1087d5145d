//! What the user has removed stays away, and nothing else goes with it.

use std::fs;

use serde_json::json;

use crate::sandbox::*;

const SESSION: &str = "session-1";
const COPY: &str = "claude@session-1";
const CUT_LINE: &str = "{\"role\":\"user\",\"content\":\"cut sh\n";

/// A home in which Claude Code has a session with a secret.
fn home_with_session() -> Sandbox {
    let home = Sandbox::empty();
    let prompt = json!({"type": "user", "parentUuid": null, "message": {"content": format!("Use {}", token())}});
    home.write(&format!(".claude/projects/aviary/{SESSION}.jsonl"), format!("{prompt}\n"));
    home
}

/// The same, and the chat "1" was that session.
fn home_with_chat() -> Sandbox {
    let home = home_with_session();
    home.add_chat("1", &format!("Use {}", token()), json!({"history": {"acp_session": SESSION}}));
    home
}

fn stored_text(home: &Sandbox) -> String {
    let unpacked = |bytes: Vec<u8>| zstd::decode_all(&*bytes).unwrap_or(bytes);
    home.snapshot("store").into_values().map(|bytes| String::from_utf8_lossy(&unpacked(bytes)).into_owned()).collect()
}

#[test]
fn a_session_whose_chat_has_expired_is_not_taken_in_again() {
    let home = home_with_chat();
    home.run(&["redact", "1"]);
    home.run(&["prune", "--older-than", "1d"]);
    fs::remove_dir_all(home.path("store/trash")).unwrap();
    home.run(&["import", "--agents"]);
    assert_eq!(home.ids(&["list"]), [""; 0]);
    assert!(!stored_text(&home).contains(&token()));
}

#[test]
fn nor_is_one_whose_chat_got_to_the_trash_with_no_mark() {
    let home = home_with_chat();
    home.write("store/trash/1700000000000-1.json", home.read(&chat_file("1")));
    fs::remove_file(home.path(&chat_file("1"))).unwrap();
    home.run(&["import", "--agents"]);
    assert_eq!(home.ids(&["list"]), [""; 0]);
}

#[test]
fn a_secret_stays_out_of_a_session_whatever_becomes_of_its_chat() {
    let endings: [fn(&Sandbox); 2] = [
        |home| fs::remove_file(home.path(&chat_file("1"))).unwrap(),
        |home| home.edit_json(&chat_file("1"), |chat| chat["history"]["acp_session"] = "another".into()),
    ];
    for ending in endings {
        let home = home_with_chat();
        home.run(&["redact", "1"]);
        ending(&home);
        home.run(&["import", "--agents"]);
        assert_has(&home.run(&["show", COPY]), TOKEN_LABEL);
        assert!(!stored_text(&home).contains(&token()));
    }
}

#[test]
fn a_session_that_a_chat_has_left_still_counts_as_that_chats() {
    let home = home_with_session();
    let meta = json!({"sent_to": {"adapter": "claude_code", "id": SESSION}});
    let messages = json!([{"role": "user", "content": format!("Use {}", token()), "_meta": meta}]);
    home.add_chat("1", "", json!({"messages": messages, "history": {"acp_session": "another"}}));
    home.run(&["redact", "1"]);
    home.run(&["import", "--agents"]);
    assert_eq!(home.ids(&["list"]), ["1"]);
    assert_has(&home.read(&format!("store/agents/{SESSION}.redacted")), "github-token");
    home.run(&["delete", "1"]);
    home.run(&["import", "--agents"]);
    assert_eq!(home.ids(&["list"]), [""; 0]);
}

#[test]
fn a_backup_does_not_bring_a_secret_back_into_a_deleted_session() {
    let home = home_with_session();
    home.run(&["import", "--agents"]);
    home.write(&format!("store/summaries/{COPY}.md"), format!("It used {}.", token()));
    home.run(&["reindex"]);
    home.run(&["export", "--all", "-o", "backup.json"]);
    home.run(&["redact", COPY]);
    home.run(&["delete", COPY, "--summaries"]);
    home.run(&["import", "backup.json"]);
    assert_eq!(home.ids(&["list"]), [COPY]);
    assert!(!stored_text(&home).contains(&token()));
}

#[test]
fn undelete_brings_back_what_cannot_be_read_of_the_side_files() {
    let home = Sandbox::empty();
    home.add_chat("1", "Hello", json!({}));
    let archive = [b"{\"role\":\"user\",\"content\":\"Whole\"}\r\n", CUT_LINE.as_bytes(), b"\xff\n"].concat();
    home.write("store/archive/1.jsonl", &archive);
    home.write("store/edits/1.zstd", "damaged");
    home.run(&["delete", "1"]);
    home.run(&["undelete", "1"]);
    let store = home.snapshot("store");
    assert_eq!((&store["archive/1.jsonl"], &*store["edits/1.zstd"]), (&archive, &b"damaged"[..]));
}

#[test]
fn a_backup_and_an_import_name_the_damaged_side_files_that_they_leave_out() {
    let home = Sandbox::empty();
    home.add_chat("1", "Hello", json!({}));
    home.write("store/archive/1.jsonl", CUT_LINE);
    home.write("store/edits/1.zstd", "damaged");
    for arguments in [&["export", "--all", "-o", "backup.json"][..], &["--dir", "other", "import", "store"]] {
        let (_, complaints) = home.fail(arguments);
        ["1.jsonl", "1.zstd"].iter().for_each(|file| assert_has(&complaints, file));
    }
    assert_eq!(home.read_json("backup.json")["chats"][0]["id"], "1");
    assert_eq!(home.ids(&["--dir", "other", "list"]), ["1"]);
}

#[test]
fn a_chat_that_takes_the_place_of_a_copy_gets_its_summary_and_all_of_its_archive() {
    for own_summary in [None, Some("Of the chat")] {
        let home = home_with_session();
        home.run(&["import", "--agents"]);
        home.write(&format!("store/summaries/{COPY}.md"), "Of the copy");
        home.write(&format!("store/archive/{COPY}.jsonl"), CUT_LINE);
        home.run(&["reindex"]);
        home.add_chat("1", &format!("Use {}", token()), json!({"history": {"acp_session": SESSION}}));
        own_summary.inspect(|text| home.write("store/summaries/1.md", text));
        home.run(&["import", "--agents"]);

        assert_eq!(home.read("store/summaries/1.md"), own_summary.unwrap_or("Of the copy"));
        assert_eq!(home.read("store/archive/1.jsonl"), CUT_LINE);
        assert_has(&stored_text(&home), "Of the copy");
        assert!(!stored_text(&home).contains(COPY) && home.snapshot("store").keys().all(|file| !file.contains(COPY)));
    }
}

#[test]
fn a_damaged_copy_is_not_removed_for_the_chat_that_takes_its_place() {
    let (home, copy) = (home_with_chat(), format!("store/agents/{COPY}.json.zst"));
    home.write(&copy, "damaged");
    assert_has(&home.fail(&["import", "--agents"]).1, "cannot be unpacked");
    assert_eq!(home.read(&copy), "damaged");
}
