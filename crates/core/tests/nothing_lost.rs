//! Replaced files, late replies, retries and wrong clocks cost no text, and double none.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;

use cch_core::History;
use cch_core::chat::Chat;
use cch_core::history::Retention;
use cch_core::history::session::{Epoch, Outcome, Session};
use cch_core::store::{Shelf, files};
use cch_core::time::{DAY, now};
use serde_json::{Value, json};
use tempfile::TempDir;

const MONTH_OF_TRASH: Retention = Retention { expiration_days: 0.0, max_chats: 0, trash_days: 30.0 };

fn history() -> (TempDir, History) {
    let folder = TempDir::new().unwrap();
    let history = History::new(&folder.path().join("store"), &folder.path().join("cache"));
    (folder, history)
}

/// Prompts and replies in turn.
fn messages(texts: &[&str]) -> Vec<Value> {
    texts
        .iter()
        .zip(["user", "llm"].iter().cycle())
        .map(|(text, role)| json!({"role": role, "content": text}))
        .collect()
}

fn observe(session: &mut Session, id: &str, texts: &[&str], discards: u64) {
    let chat = Chat::from_value(json!({"messages": messages(texts)})).unwrap();
    session.observe(id, Arc::new(chat), Epoch { discards, ..Epoch::default() });
}

fn saved(history: &History, id: &str, texts: &[&str]) -> Session {
    let mut session = Session::default();
    observe(&mut session, id, texts, 0);
    session.save(history, false).unwrap();
    session
}

/// Writes a chat's file as another program would.
fn put(history: &History, id: &str, texts: &[&str], updated_at: i64) {
    let chat = json!({"messages": messages(texts), "updated_at": updated_at});
    files::write_json(&history.store.path(Shelf::Chats, id).unwrap(), &chat).unwrap();
}

fn count(history: &History, shelf: Shelf) -> usize {
    history.store.list(shelf).unwrap().len()
}

#[test]
fn an_unchanged_buffer_mends_an_older_file_and_leaves_a_newer_one() {
    let (ours, newer) = (["a", "b", "c", "d"], ["a", "b", "c", "d, as it ended", "e"]);
    for (theirs, kept, chats) in [(&ours[..2], &ours[..], 1), (&newer, &newer, 1), (&["a", "x"], &["a", "x"], 2)] {
        let (_folder, history) = history();
        let mut session = saved(&history, "1", &ours);
        put(&history, "1", theirs, now());
        session.save(&history, false).unwrap();
        assert_eq!(history.store.chat("1").unwrap().raw_messages(), messages(kept));
        assert_eq!(count(&history, Shelf::Chats), chats);
    }
}

#[test]
fn an_older_file_does_not_cost_the_draft() {
    for older_draft in [None, Some("Half")] {
        let (_folder, history) = history();
        let chat = |draft| json!({"messages": messages(&["a"]), "updated_at": 1, "history": {"draft": draft}});
        let mut session = Session::default();
        session.observe("1", Arc::new(Chat::from_value(chat(Some("Half a thought"))).unwrap()), Epoch::default());
        session.save(&history, false).unwrap();
        files::write_json(&history.store.path(Shelf::Chats, "1").unwrap(), &chat(older_draft)).unwrap();
        session.save(&history, false).unwrap();
        assert_eq!(history.store.chat(session.id()).unwrap().draft(), Some("Half a thought"));
    }
}

#[test]
fn a_missing_file_is_written_again_unless_it_was_purged() {
    let (_folder, history) = history();
    let mut session = saved(&history, "1", &["a", "b"]);
    fs::remove_dir_all(history.store.root()).unwrap();
    assert!(matches!(session.save(&history, false).unwrap(), Outcome::Saved { is_new: true, .. }));
    history.purge(&history.delete(Shelf::Chats, "1").unwrap()).unwrap();
    assert_eq!(session.save(&history, false).unwrap(), Outcome::Deleted);
    assert_eq!((count(&history, Shelf::Chats), count(&history, Shelf::Trash)), (0, 0));
}

#[test]
fn a_late_reply_does_not_overwrite_what_another_editor_deleted() {
    let (_folder, history) = history();
    let mut session = saved(&history, "1", &["a"]);
    put(&history, "1", &["a", "theirs"], now());
    history.delete(Shelf::Chats, "1").unwrap();
    observe(&mut session, "1", &["a", "ours"], 0);
    for _ in 0..2 {
        assert_eq!(session.save(&history, false).unwrap(), Outcome::Deleted);
    }
    let reply = |item| history.store.trashed_conversation(item).unwrap().chat.raw_messages()[1]["content"].clone();
    assert_eq!(history.store.trash().unwrap().iter().map(reply).collect::<Vec<_>>(), ["ours", "theirs"]);
}

#[test]
fn an_archive_takes_only_what_an_earlier_try_did_not_add() {
    let (_folder, history) = history();
    let all = messages(&["a", "b", "c"]);
    for tried in [&all[..1], &all[1..2], &all[1..], &all[1..]] {
        history.store.extend_archive("1", tried).unwrap();
    }
    assert_eq!(history.store.archive("1").unwrap(), all);
}

#[cfg(unix)]
#[test]
fn a_new_chat_that_cannot_be_written_leaves_no_archive() {
    let (folder, history) = history();
    fs::create_dir(history.store.root()).unwrap();
    std::os::unix::fs::symlink(folder.path().join("unmounted"), history.store.folder(Shelf::Chats)).unwrap();
    let mut session = Session::default();
    observe(&mut session, "1", &["a", "b"], 0);
    observe(&mut session, "1", &["a", "c"], 1);
    session.save(&history, false).unwrap_err();
    assert_eq!(count(&history, Shelf::Archive), 0);
    fs::create_dir(folder.path().join("unmounted")).unwrap();
    session.save(&history, false).unwrap();
    assert_eq!(history.store.archive("1").unwrap().len(), 1);
}

#[test]
fn a_recovery_file_that_is_taken_in_twice_forks_once() {
    let (folder, history) = history();
    put(&history, "1", &["a", "theirs"], now());
    let (original, waiting) = (folder.path().join("original"), folder.path().join("recovery"));
    files::write_json(&original, &json!({"messages": messages(&["a", "ours"])})).unwrap();
    fs::create_dir(&waiting).unwrap();
    for _ in 0..2 {
        fs::hard_link(&original, waiting.join("1.json")).unwrap();
        assert!(history.take_in(&waiting).unwrap().iter().all(Result::is_ok));
    }
    assert_eq!(count(&history, Shelf::Chats), 2);
}

/// For each start, so many days after a chat was deleted: whether the trash still has it.
fn kept_at(retention: Retention, days: &[i64]) -> Vec<bool> {
    let (_folder, history) = history();
    put(&history, "1", &["a"], 0);
    let deleted = history.delete(Shelf::Chats, "1").unwrap().deleted_ms / 1000;
    let is_kept = |day: &i64| {
        history.purge_old(&retention, deleted + day * DAY).unwrap();
        count(&history, Shelf::Trash) == 1
    };
    days.iter().map(is_kept).collect()
}

#[test]
fn the_trash_is_purged_only_by_two_readings_of_the_clock() {
    assert_eq!(kept_at(MONTH_OF_TRASH, &[29, 31, 37, 38]), [true, true, true, false]);
    // A year ahead for weeks, put right, and wrong again.
    assert_eq!(kept_at(MONTH_OF_TRASH, &[365, 366, 390, 26, 400]), [true; 5]);
    // Deleted while the clock was a year behind: it has its month from the day that the clock is right.
    assert_eq!(kept_at(MONTH_OF_TRASH, &[0, 365, 394, 395]), [true, true, true, false]);
    assert_eq!(kept_at(Retention::default(), &[0, 6, 7]), [true, true, false]);
}

#[test]
fn chats_saved_by_a_clock_that_is_behind_are_still_the_newest() {
    let (_folder, history) = history();
    put(&history, "earlier", &["a"], now() + 365 * DAY);
    history.update_catalog().unwrap();
    saved(&history, "later", &["b"]);
    let copy = history.duplicate("later", None).unwrap();
    let expired = |max_chats| {
        let expired = history.expired(&Retention { max_chats, ..MONTH_OF_TRASH }).unwrap();
        expired.into_iter().map(|record| record.name).collect::<Vec<_>>()
    };
    assert_eq!(expired(1), ["later", "earlier"]);
    history.discard_index().unwrap();
    assert_eq!(expired(2), ["earlier"]);

    // A date in the future keeps no other chat from ageing.
    let mut old = history.store.chat(&copy).unwrap();
    old.set("updated_at", now() - 9 * DAY);
    history.store.write_chat(&copy, &mut old).unwrap();
    history.expire(&Retention { expiration_days: 8.0, ..MONTH_OF_TRASH }, |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(history.store.trash().unwrap().into_iter().map(|item| item.id).collect::<Vec<_>>(), [copy]);
}

#[test]
fn a_temporary_file_that_is_being_written_stays_however_old_it_looks() {
    let (_folder, history) = history();
    fs::create_dir(history.store.root()).unwrap();
    let path = history.store.root().join(".cch-1.tmp");
    let file = fs::File::create(&path).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).and(file.lock()).unwrap();
    history.tidy().unwrap();
    assert!(path.exists());
    file.unlock().unwrap();
    history.tidy().unwrap();
    assert!(!path.exists());
}
