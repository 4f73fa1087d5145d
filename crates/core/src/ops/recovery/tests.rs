//! Whatever has become of a chat since its editor died, recovery adds to the store and takes nothing from it.

use std::sync::Arc;

use crate::ops::recovery;
use crate::ops::save::tests::{apply_event, chat, contents, history, notation};
use crate::ops::save::{Epoch, Link};
use crate::{History, files};

/// The link of an editor that has saved `saved` as the chat "1", and whose buffer has since become `unsaved`.
fn editor(history: &History, saved: &str, unsaved: &str, epoch: Epoch) -> Link {
    let mut link = Link::default();
    link.observe("1", Arc::new(chat(saved)), Epoch::default());
    link.save(history, false).unwrap();
    link.observe("1", Arc::new(chat(unsaved)), epoch);
    link
}

/// An editor has saved `saved`, and dies with `unsaved` in a recovery folder: only its tail, if `as_tail`. Then
/// `meanwhile` happens to the file. Returns what the file, other chats, the trash and the recovery folder then hold.
fn recovered(saved: &str, unsaved: &str, as_tail: bool, meanwhile: &str) -> [String; 4] {
    let (folder, history) = history();
    let (link, waiting) = (editor(&history, saved, unsaved, Epoch::default()), folder.path().join("recovery"));
    recovery::stash(&link, as_tail.then(|| link.tail_start().unwrap()), &waiting).unwrap();
    drop(link);

    apply_event(&history, meanwhile);
    let errors = history.recover(&waiting, None);
    let left: String = files::list(&waiting).unwrap().into_iter().map(|(name, _)| name).collect();
    assert_eq!(errors.is_empty(), left.is_empty());
    let [file, others, trash] = contents(&history.store);
    [file, others, trash, left]
}

#[test]
fn a_tail_joins_the_chat_that_it_was_cut_from_and_no_other() {
    for (meanwhile, expected) in [
        ("nothing", ["a b c d +half", "", "", ""]),
        ("deleted", ["", "", "a b c d +half", ""]),
        ("damaged", ["damaged", "", "", "1.unsent"]),
        ("removed", ["", "d +half", "", ""]),
        ("a b c theirs", ["a b c theirs", "a b c d +half", "", ""]),
        ("a", ["a", "d +half", "", ""]),
        ("w x y z", ["w x y z", "d +half", "", ""]),
    ] {
        assert_eq!(recovered("a b c", "a b c d +half", true, meanwhile), expected, "{meanwhile}");
    }
}

#[test]
fn a_whole_chat_replaces_only_a_file_of_which_it_has_every_message() {
    for (unsaved, meanwhile, expected) in [
        ("a b c", "nothing", ["a b c", "", "", ""]),
        ("a be_whole", "nothing", ["a be_whole", "", "", ""]),
        ("a x", "nothing", ["a b", "a x", "", ""]),
        ("+half", "nothing", ["a b", "+half", "", ""]),
        ("a", "nothing", ["a b", "", "", ""]),
        ("a b c", "deleted", ["", "", "a b c", ""]),
        ("a x", "deleted", ["", "", "a x, a b", ""]),
        ("a b c", "damaged", ["damaged", "a b c", "", ""]),
    ] {
        assert_eq!(recovered("a b", unsaved, false, meanwhile), expected, "{unsaved}, {meanwhile}");
    }
}

#[test]
fn a_stored_draft_gives_way_only_to_a_text_that_holds_it() {
    for (unsaved, expected) in [
        ("a b +half_a_thought", ["a b +half_a_thought", "", "", ""]),
        ("a b half_sent", ["a b half_sent", "", "", ""]),
        ("a b +other", ["a b +half", "a b +other", "", ""]),
    ] {
        assert_eq!(recovered("a b +half", unsaved, true, "nothing"), expected, "{unsaved}");
    }
}

#[test]
fn a_recovered_chat_that_was_compacted_replaces_its_file_and_archives_the_rest() {
    let (folder, history) = history();
    let link = editor(&history, "a b", "summary", Epoch { compaction: "1".into(), discards: 0 });
    recovery::stash(&link, None, folder.path()).unwrap();
    drop(link);
    assert!(history.recover(folder.path(), None).is_empty());
    let stored = history.store.conversation("1").unwrap();
    assert_eq!((notation(&stored.chat), stored.archived), ("summary".into(), chat("a b").messages));
}

#[cfg(unix)]
#[test]
fn a_tail_waits_out_a_failure_to_read_its_chat() {
    use std::fs;

    use crate::store::Folder;

    let (folder, history) = history();
    let link = editor(&history, "a b", "a b +half", Epoch::default());
    recovery::stash(&link, link.tail_start(), folder.path()).unwrap();
    drop(link);

    let (path, aside) = (history.store.path(Folder::Chats, "1").unwrap(), folder.path().join("aside"));
    fs::rename(&path, &aside).and_then(|()| std::os::unix::fs::symlink(&path, &path)).unwrap();
    assert_eq!(history.recover(folder.path(), None).len(), 1);
    fs::rename(&aside, &path).unwrap();
    assert!(history.recover(folder.path(), None).is_empty());
    assert_eq!(notation(&history.store.chat("1").unwrap()), "a b +half");
}
