//! What a save does, and that replaced files, late replies, retries and wrong clocks neither lose nor double text.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;

use super::{Epoch, Link, Outcome};
use crate::chat::fields::*;
use crate::chat::{Chat, Message, TitleSource};
use crate::mask::Removed;
use crate::ops::Retention;
use crate::store::archive::Archive;
use crate::store::{Folder, Side, Store};
use crate::time::{DAY, now};
use crate::{History, files};

const MONTH_OF_TRASH: Retention = Retention { expiration_days: 0.0, max_chats: 0, trash_days: 30.0 };

pub fn history() -> (TempDir, History) {
    let folder = TempDir::new().unwrap();
    let history = History::new(&folder.path().join("store"), &folder.path().join("cache"));
    (folder, history)
}

/// Prompts and replies in turn.
pub fn messages(texts: &[&str]) -> Vec<Message> {
    texts
        .iter()
        .zip(["user", "llm"].iter().cycle())
        .map(|(text, role)| Message::from_value(json!({"role": role, "content": text})).unwrap())
        .collect()
}

fn observe(link: &mut Link, id: &str, texts: &[&str], discards: u64) {
    let chat = Chat::from_value(&json!({"messages": messages(texts)})).unwrap();
    link.observe(id, Arc::new(chat), Epoch { discards, ..Epoch::default() });
}

fn saved(history: &History, id: &str, texts: &[&str]) -> Link {
    let mut link = Link::default();
    observe(&mut link, id, texts, 0);
    link.save(history, false).unwrap();
    link
}

/// Writes a chat's file as another program would.
fn put(history: &History, id: &str, texts: &[&str], updated_at: i64) {
    let chat = json!({"messages": messages(texts), "updated_at": updated_at});
    files::write_json(&history.store.path(Folder::Chats, id).unwrap(), &chat).unwrap();
}

fn archives() -> Folder {
    Folder::Side(Side::of::<Archive>())
}

fn count(history: &History, folder: Folder) -> usize {
    history.store.list(folder).unwrap().len()
}

#[test]
fn a_chat_is_saved_while_a_reader_has_its_file_open() {
    let (_folder, history) = history();
    let (mut link, store) = (saved(&history, "1", &["a"]), &history.store);
    let _reader = fs::File::open(store.path(Folder::Chats, "1").unwrap()).unwrap();
    observe(&mut link, "1", &["a", "b"], 0);
    link.save(&history, false).unwrap();
    assert!(files::read_text(&store.path(Folder::Chats, "1").unwrap()).unwrap().unwrap().contains(r#""b""#));
}

/// A chat from a short notation: `a b +draft` has the prompt "a", the reply "b" and a draft.
pub fn chat(notation: &str) -> Chat {
    let (said, draft) = notation.split_once('+').map_or((notation, None), |(said, draft)| (said, Some(draft)));
    let messages = messages(&said.split_whitespace().collect::<Vec<_>>());
    Chat::from_value(&json!({"messages": messages, "history": {"draft": draft}})).unwrap()
}

pub(crate) fn notation(chat: &Chat) -> String {
    let said = chat.messages.iter().map(|message| message.text().into_owned());
    said.chain(chat.draft().map(|draft| format!("+{draft}"))).collect::<Vec<_>>().join(" ")
}

/// The buffer has saved `before`, if that is not empty. Then `meanwhile` happens to the file, and the buffer saves
/// `after`. Returns what the file, any other chat and the trash then hold.
fn after_saving(before: &str, meanwhile: &str, after: &str) -> [String; 3] {
    let (_folder, history) = history();
    let mut link = Link::default();
    let mut save = |notation| {
        link.observe("1", Arc::new(chat(notation)), Epoch::default());
        link.save(&history, false).unwrap();
    };
    save(before);
    apply_event(&history, meanwhile);
    save(after);
    contents(&history.store)
}

/// Applies an event to the file of the chat "1". Any other text is the [`notation`] of what another program writes.
pub(crate) fn apply_event(history: &History, what: &str) {
    let path = history.store.path(Folder::Chats, "1").unwrap();
    match what {
        "nothing" => {}
        "removed" => files::remove(&path).unwrap(),
        "damaged" => files::write(&path, b"{").unwrap(),
        "deleted" => drop(history.delete(Folder::Chats, "1").unwrap()),
        "purged" => history.purge(&history.delete(Folder::Chats, "1").unwrap()).unwrap(),
        written => files::write_json(&path, &chat(written)).unwrap(),
    }
}

/// What the chat "1", any other chat and the trash hold.
pub(crate) fn contents(store: &Store) -> [String; 3] {
    let read = |id: &str| store.find_chat(id).map_or("damaged".into(), |chat| chat.iter().map(notation).collect());
    let others = store.list(Folder::Chats).unwrap().into_iter().filter(|(id, _)| id != "1");
    let trashed = store.trash().unwrap().into_iter().map(|item| notation(&store.trashed_chat(&item).unwrap()));
    [read("1"), others.map(|(id, _)| read(&id)).collect(), Vec::from_iter(trashed).join(", ")]
}

/// A test for each row of the table in `doc/store.md`.
macro_rules! rows {
    ($($name:ident: $before:literal, $meanwhile:literal, $after:literal => $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_eq!(after_saving($before, $meanwhile, $after), $expected);
        }
    )*};
}

rows! {
    an_empty_chat_is_not_written: "", "nothing", "" => ["", "", ""];
    a_new_chat_is_written: "", "nothing", "a" => ["a", "", ""];
    a_new_chat_that_continues_its_id_replaces_it: "", "a b", "a b c" => ["a b c", "", ""];
    another_chat_with_the_id_moves_aside: "", "x y", "a" => ["a", "x y", ""];
    an_untouched_file_is_written_over: "a b", "nothing", "a x" => ["a x", "", ""];
    a_file_that_the_buffer_continues_is_written_over: "a", "a b", "a b c" => ["a b c", "", ""];
    a_draft_from_elsewhere_stays: "a", "a +theirs", "a b" => ["a b +theirs", "", ""];
    a_file_that_went_on_alone_is_left: "a b", "a b c", "a b" => ["a b c", "", ""];
    two_continuations_fork: "a b", "a b theirs", "a b ours" => ["a b theirs", "a b ours", ""];
    two_drafts_fork: "a b", "a b +theirs", "a b +ours" => ["a b +theirs", "a b +ours", ""];
    an_older_copy_is_written_over: "a b c", "a", "a b c" => ["a b c", "", ""];
    a_damaged_file_is_left_and_the_buffer_forks: "a", "damaged", "a b" => ["damaged", "a b", ""];
    a_removed_file_is_written_again: "a b", "removed", "a b" => ["a b", "", ""];
    a_late_reply_joins_a_deleted_chat: "a", "deleted", "a b" => ["", "", "a b"];
    typing_brings_a_deleted_chat_back: "a b", "deleted", "a b c" => ["a b c", "", ""];
    a_late_reply_to_a_purged_chat_is_dropped: "a", "purged", "a b" => ["", "", ""];
    a_chat_that_was_only_a_draft_goes_with_it: "+half", "nothing", "" => ["", "", ""];
}

#[test]
fn a_rename_and_a_pin_from_elsewhere_merge() {
    let (_folder, history) = history();
    let mut link = saved(&history, "1", &["a"]);
    history.retitle("1", "Theirs", TitleSource::User, true).and(history.pin("1", true)).unwrap();
    observe(&mut link, "1", &["a", "b"], 0);
    link.save(&history, false).unwrap();
    let file = history.store.chat("1").unwrap();
    assert_eq!(json!([notation(&file), file.title(), file.get(PINNED)]), json!(["a b", "Theirs", true]));
}

#[test]
fn a_chat_that_loses_its_file_keeps_the_fields_that_no_buffer_knows() {
    let mut removed = Removed::default();
    removed.add("a secret");
    let fields = [("merged_until", json!(1)), ("former_roots", json!(["/old"])), ("redacted", json!(removed))];
    for meanwhile in ["continued", "damaged", "removed"] {
        let (_folder, history) = history();
        let mut stored = chat("a b");
        let ours = fields.iter().map(|(name, value)| (*name, value.clone())).collect();
        stored.edit_fields(|all| all.extend([("unknown".into(), json!(true)), ("history".into(), ours)]));
        let path = history.store.path(Folder::Chats, "1").unwrap();
        files::write_json(&path, &stored).unwrap();
        let mut link = Link::restored(&history, "1", None).unwrap();
        observe(&mut link, "1", &["a", "b"], 0);
        link.take_as_saved();
        stored.messages.extend(messages(&["theirs"]));
        match meanwhile {
            "continued" => files::write_json(&path, &stored).unwrap(),
            event => apply_event(&history, event),
        }
        observe(&mut link, "1", &["a", "b", "ours"], 0);
        link.save(&history, false).unwrap();
        let written = history.store.chat(link.id()).unwrap();
        assert_eq!(
            (notation(&written), &written.fields()["unknown"]),
            ("a b ours".into(), &json!(true)),
            "{meanwhile}"
        );
        fields
            .iter()
            .for_each(|(name, value)| assert_eq!(&written.fields()["history"][name], value, "{name}, {meanwhile}"));
    }
}

#[test]
fn a_chat_that_moves_aside_takes_its_summary_and_all_of_its_archive() {
    let (_folder, history) = history();
    let store = &history.store;
    put(&history, "1", &["x"], now());
    files::write(&store.path(archives(), "1").unwrap(), b"{cut short\n").unwrap();
    files::write(&store.path(Folder::Summaries, "1").unwrap(), b"About x").unwrap();
    saved(&history, "1", &["a"]);
    let [(aside, _)] = &store.list(archives()).unwrap()[..] else { panic!("there is one archive") };
    assert_eq!(notation(&store.chat(aside).unwrap()), "x");
    assert_eq!([aside, "1"].map(|id| store.has(Folder::Summaries, id)), [true, false]);
    assert_eq!(fs::read(store.path(archives(), aside).unwrap()).unwrap(), b"{cut short\n");
}

#[test]
fn a_new_chat_in_a_session_has_none_of_the_secrets_removed_from_that() {
    let (_folder, history) = history();
    let (mut link, mut removed) = (Link::default(), Removed::default());
    let mut resumed = chat("hunter22 ok");
    resumed.set(ACP_SESSION, "s");
    let mut earlier = resumed.clone();
    removed.add("hunter22");
    removed.attach(&mut earlier);
    history.store.mark_sessions_deleted(&earlier).unwrap();
    link.observe("1", Arc::new(resumed), Epoch::default());
    link.save(&history, false).unwrap();
    assert_eq!(notation(&history.store.chat("1").unwrap()), "[REDACTED:custom] ok");
}

#[test]
fn an_unchanged_buffer_mends_an_older_file_and_leaves_a_newer_one() {
    let (ours, newer) = (["a", "b", "c", "d"], ["a", "b", "c", "d, as it ended", "e"]);
    for (theirs, kept, chats) in [(&ours[..2], &ours[..], 1), (&newer, &newer, 1), (&["a", "x"], &["a", "x"], 2)] {
        let (_folder, history) = history();
        let mut link = saved(&history, "1", &ours);
        put(&history, "1", theirs, now());
        link.save(&history, false).unwrap();
        assert_eq!(history.store.chat("1").unwrap().messages, messages(kept));
        assert_eq!(count(&history, Folder::Chats), chats);
    }
}

#[test]
fn an_older_file_does_not_cost_the_draft() {
    for older_draft in [None, Some("Half")] {
        let (_folder, history) = history();
        let chat = |draft| json!({"messages": messages(&["a"]), "updated_at": 1, "history": {"draft": draft}});
        let mut link = Link::default();
        link.observe("1", Arc::new(Chat::from_value(&chat(Some("Half a thought"))).unwrap()), Epoch::default());
        link.save(&history, false).unwrap();
        files::write_json(&history.store.path(Folder::Chats, "1").unwrap(), &chat(older_draft)).unwrap();
        link.save(&history, false).unwrap();
        assert_eq!(history.store.chat(link.id()).unwrap().draft(), Some("Half a thought"));
    }
}

#[test]
fn a_missing_file_is_written_again_unless_it_was_purged() {
    let (_folder, history) = history();
    let mut link = saved(&history, "1", &["a", "b"]);
    fs::remove_dir_all(history.store.root()).unwrap();
    assert!(matches!(link.save(&history, false).unwrap(), Outcome::Saved { is_new: true, .. }));
    history.purge(&history.delete(Folder::Chats, "1").unwrap()).unwrap();
    assert_eq!(link.save(&history, false).unwrap(), Outcome::Deleted);
    assert_eq!((count(&history, Folder::Chats), count(&history, Folder::Trash)), (0, 0));
}

#[test]
fn a_late_reply_does_not_overwrite_what_another_editor_deleted() {
    let (_folder, history) = history();
    let mut link = saved(&history, "1", &["a"]);
    put(&history, "1", &["a", "theirs"], now());
    history.delete(Folder::Chats, "1").unwrap();
    observe(&mut link, "1", &["a", "ours"], 0);
    for _ in 0..2 {
        assert_eq!(link.save(&history, false).unwrap(), Outcome::Deleted);
    }
    let reply = |item| history.store.trashed_conversation(item).unwrap().chat.messages[1].text().into_owned();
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
    std::os::unix::fs::symlink(folder.path().join("unmounted"), history.store.folder(Folder::Chats)).unwrap();
    let mut link = Link::default();
    observe(&mut link, "1", &["a", "b"], 0);
    observe(&mut link, "1", &["a", "c"], 1);
    link.save(&history, false).unwrap_err();
    assert_eq!(count(&history, archives()), 0);
    fs::create_dir(folder.path().join("unmounted")).unwrap();
    link.save(&history, false).unwrap();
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
        assert!(history.recover(&waiting, None).is_empty());
    }
    assert_eq!(count(&history, Folder::Chats), 2);
}

/// For each start, so many days after a chat was deleted: whether the trash still has it.
fn kept_at(retention: Retention, days: &[i64]) -> Vec<bool> {
    let (_folder, history) = history();
    put(&history, "1", &["a"], 0);
    let deleted = history.delete(Folder::Chats, "1").unwrap().deleted_ms / 1000;
    let is_kept = |day: &i64| {
        history.purge_old(&retention, deleted + day * DAY).unwrap();
        count(&history, Folder::Trash) == 1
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
    history.finder().entries(Folder::Chats).unwrap();
    saved(&history, "later", &["b"]);
    let copy = history.duplicate("later", None).unwrap();
    let expired = |max_chats| {
        let expired = history.expired(&Retention { max_chats, ..MONTH_OF_TRASH }).unwrap();
        expired.into_iter().map(|(entry, _)| entry.save_id).collect::<Vec<_>>()
    };
    assert_eq!(expired(1), ["later", "earlier"]);
    history.index.discard().unwrap();
    assert_eq!(expired(2), ["earlier"]);

    // A date in the future keeps no other chat from ageing.
    let mut old = history.store.chat(&copy).unwrap();
    old.set(UPDATED_AT, now() - 9 * DAY);
    history.store.write_chat(&copy, old).unwrap();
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
