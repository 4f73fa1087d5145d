//! The threads together, on real files.

use std::fs;
use std::path::Path;
use std::sync::mpsc;

use tempfile::TempDir;

use super::*;
use crate::chat::TitleSource;
use crate::ops::save::Epoch;
use crate::ops::save::tests::{chat, notation};
use crate::query::search;

const DEADLINE: Duration = Duration::from_secs(60);

fn start(folder: &TempDir) -> Arc<Runtime> {
    let [root, cache, state, rescue] = ["store", "cache", "state", "rescue"].map(|name| folder.path().join(name));
    let retention = Retention { trash_days: 30.0, ..Retention::default() };
    Runtime::start(Settings { root, cache, state, rescue, retention }, || ()).unwrap()
}

fn answer<T>(request: Request<T>) -> Result<T> {
    assert!(request.wait(DEADLINE));
    request.take().unwrap()
}

fn save(runtime: &Runtime, buffer: u64, intent: Intent, snapshot: Chat, discards: u64) -> Request<()> {
    let epoch = Epoch { discards, ..Epoch::default() };
    runtime.save(Save { buffer, id: buffer.to_string(), epoch, intent, was_stored: false }, Arc::new(snapshot))
}

fn stored(runtime: &Arc<Runtime>, id: &'static str) -> String {
    let conversation =
        answer(runtime.after_chat(id.into(), move |history| history.finder().conversation(id))).unwrap().1;
    conversation.archived.iter().fold(notation(&conversation.chat), |all, gone| format!("{all} -{}", gone.text()))
}

fn files_in(folder: &Path) -> usize {
    files::list(folder).unwrap().len()
}

/// A runtime whose store never opens, as on a dead mount, until the sender is dropped.
fn hung(folder: &TempDir) -> (Arc<Runtime>, mpsc::Sender<()>) {
    let [root, cache, state, rescue] = ["store", "cache", "state", "rescue"].map(|name| folder.path().join(name));
    let history = History::new(&root, &cache);
    let runtime =
        Arc::new(Runtime::new(Settings { root, cache, state, rescue, retention: Retention::default() }, || ()));
    let ((release, released), (began, has_begun)) = (mpsc::channel(), mpsc::channel());
    let open = move || {
        began.send(()).map(|()| released.recv()).unwrap().unwrap_err();
        history
    };
    runtime.thread("hang", |runtime| _ = runtime.history.get_or_init(open)).unwrap();
    has_begun.recv().unwrap();
    (runtime.started().unwrap(), release)
}

#[test]
fn work_on_a_chat_comes_after_its_saves_and_in_order() {
    let folder = TempDir::new().unwrap();
    let (runtime, release) = hung(&folder);
    save(&runtime, 1, Intent::Auto, chat("a b"), 0);
    for title in ["First", "Second", "Last"] {
        runtime.after_chat("1".into(), move |history| history.retitle("1", title, TitleSource::User, true));
    }
    drop(release);
    assert_eq!(answer(runtime.after_all(|history| history.finder().chat("1"))).unwrap().title(), "Last");
}

#[test]
fn snapshots_merge_in_the_queue_without_losing_what_the_host_dropped() {
    let folder = TempDir::new().unwrap();
    let (runtime, release) = hung(&folder);
    let snapshots = [("a", 0), ("a st", 0), ("a stopped", 0), ("a", 1), ("a again", 1)];
    let requests = snapshots.map(|(said, discards)| save(&runtime, 1, Intent::Auto, chat(said), discards));
    assert!(runtime.saver.queued().len() <= 3);
    drop(release);
    requests.into_iter().for_each(|request| answer(request).unwrap());
    assert_eq!(stored(&runtime, "1"), "a again -stopped");
}

#[test]
fn a_hung_store_does_not_hold_up_the_rescue() {
    let folder = TempDir::new().unwrap();
    let (runtime, release) = hung(&folder);
    save(&runtime, 1, Intent::Auto, chat("a stopped"), 0);
    save(&runtime, 1, Intent::Auto, chat("a +draft"), 1);
    save(&runtime, 2, Intent::Watch, chat("private"), 0);
    assert_eq!(answer(runtime.rescue()).unwrap(), 1);
    assert_eq!(stored(&start(&folder), "1"), "a +draft -stopped");
    std::mem::forget(release);
}

#[test]
fn a_rescued_copy_goes_once_the_save_is_through() {
    let folder = TempDir::new().unwrap();
    let (runtime, release) = hung(&folder);
    let saved = save(&runtime, 1, Intent::Auto, chat("a"), 0);
    answer(runtime.rescue()).unwrap();
    assert_eq!(files_in(&folder.path().join("rescue")), 1);
    drop(release);
    answer(saved).unwrap();
    assert_eq!((files_in(&folder.path().join("rescue")), answer(runtime.rescue()).unwrap()), (0, 0));
}

#[test]
fn the_draft_of_a_long_chat_is_kept_without_rewriting_it() {
    let (folder, long) = (TempDir::new().unwrap(), "x".repeat(2 << 20));
    let runtime = start(&folder);
    answer(save(&runtime, 1, Intent::Auto, chat(&long), 0)).unwrap();
    let written = fs::read(folder.path().join("store/chats/1.json")).unwrap();
    answer(save(&runtime, 1, Intent::Unsent, chat(&format!("{long} so_far +half")), 0)).unwrap();
    assert!(fs::read(folder.path().join("store/chats/1.json")).unwrap() == written);
    assert!(fs::metadata(folder.path().join("rescue/1.unsent")).unwrap().len() < 1000);
    // As after a crash.
    answer(runtime.close(1)).unwrap();
    assert_eq!(stored(&start(&folder), "1").replace(&long, "…"), "… so_far +half");
}

#[test]
fn a_save_is_found_and_announced_without_being_asked_for() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder);
    answer(save(&runtime, 1, Intent::Auto, chat("a needle"), 0)).unwrap();
    let hits = runtime.spawn(|history| {
        history.wait_for_index(DEADLINE);
        history
            .finder()
            .search(&search::SearchParams { query: "needle".into(), limit: 1, ..Default::default() }, || false)
    });
    assert_eq!(answer(hits).unwrap()[0].snippet, "needle");
    assert!(runtime.events().contains(&Event::Changed { progress: None }));
}

#[test]
fn a_panic_costs_one_request() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder);
    let failed = answer::<()>(runtime.after_chat("1".into(), |_| panic!("a bug")));
    assert!(failed.unwrap_err().to_string().ends_with("a bug"));
    assert_eq!(answer(runtime.after_chat("1".into(), |_| Ok(7))).unwrap(), 7);
}

/// A chat that is long enough to be put off, and has been saved.
fn long_chat_saved(runtime: &Runtime) -> impl Fn(&str) -> Chat + use<> {
    let long = |said: &str| chat(&format!("{} {said}", "a".repeat(1 << 20)));
    answer(save(runtime, 1, Intent::Auto, long("b"), 0)).unwrap();
    long
}

fn ending(said: String) -> String {
    said.trim_start_matches('a').into()
}

#[test]
fn a_long_chats_checkpoint_is_safe_when_it_is_answered_and_stored_before_other_work() {
    let folder = TempDir::new().unwrap();
    let (runtime, rescue) = (start(&folder), folder.path().join("rescue/1.unsent"));
    let long = long_chat_saved(&runtime);
    for said in ["b c", "b c d"] {
        answer(save(&runtime, 1, Intent::Checkpoint, long(said), 0)).unwrap();
        // The tail goes only once the store has the whole.
        let kept =
            fs::read_to_string(&rescue).or_else(|_| fs::read_to_string(folder.path().join("store/chats/1.json")));
        assert!(kept.unwrap().contains(&format!(r#""content":"{}""#, &said[said.len() - 1..])));
    }
    assert_eq!(ending(stored(&runtime, "1")), " b c d");
    assert!(!rescue.exists());
}

#[test]
fn a_checkpoint_that_is_put_off_is_written_unasked_and_without_what_is_only_watched() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder);
    let long = long_chat_saved(&runtime);
    answer(save(&runtime, 1, Intent::Checkpoint, long("b c"), 0)).unwrap();
    answer(save(&runtime, 1, Intent::Watch, long("b c private"), 0)).unwrap();
    assert_eq!(ending(stored(&runtime, "1")), " b c");

    answer(save(&runtime, 1, Intent::Checkpoint, long("b c d"), 0)).unwrap();
    let began = std::time::Instant::now();
    while ending(notation(&runtime.history().store.chat("1").unwrap())) != " b c d" {
        assert!(began.elapsed() < DEADLINE);
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_checkpoint_leaves_another_editors_tail_alone() {
    let folder = TempDir::new().unwrap();
    let (runtime, theirs) = (start(&folder), folder.path().join("rescue/1.unsent"));
    let long = long_chat_saved(&runtime);
    files::write(&theirs, b"theirs").unwrap();
    answer(save(&runtime, 1, Intent::Checkpoint, long("b c"), 0)).unwrap();
    assert_eq!(ending(stored(&runtime, "1")), " b c");
    assert_eq!(fs::read(theirs).unwrap(), b"theirs");
}
