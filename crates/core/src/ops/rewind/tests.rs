//! That a rewind takes out the chat's edits and nothing else, and that it can always be undone.

mod conflicts;
mod hunks;
mod property;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::chat::{Chat, TurnId};
use crate::code::edits::{self, Observed, PendingEdits, ReportedDiff};
use crate::code::rewind::Conflicts;
use crate::ops::ForkPoint;
use crate::ops::export::ExportRequest;
use crate::ops::save::tests::messages;

fn witnessed(root: &std::path::Path, edit: Observed) -> PendingEdits {
    PendingEdits { root: root.into(), cwd: root.into(), edits: vec![edit.into()], command: None }
}

const PROMPTS: usize = 6;

/// A project, and a chat in it called "1" that has had six prompts.
pub struct Scene {
    _guard: TempDir,
    pub folder: PathBuf,
    pub root: PathBuf,
    pub history: History,
}

impl Scene {
    pub fn new() -> Self {
        let guard = TempDir::new().unwrap();
        let folder = dunce::canonicalize(guard.path()).unwrap();
        let (root, history) = (folder.join("shop"), History::new(&folder.join("store"), &folder.join("cache")));
        fs::create_dir(&root).unwrap();
        let scene = Self { _guard: guard, folder, root, history };
        scene.add_chat("1");
        scene
    }

    pub fn add_chat(&self, id: &str) {
        let texts: Vec<_> = (1..=PROMPTS).flat_map(|number| [format!("prompt {number}"), "done".into()]).collect();
        let messages = messages(&texts.iter().map(String::as_str).collect::<Vec<_>>());
        let chat = Chat::from_value(&json!({"cwd": self.root, "project_root": self.root, "messages": messages}));
        self.history.write(id, chat.unwrap(), &[]).unwrap();
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        fs::write(self.root.join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.root.join(name)).ok()
    }

    /// A tool of the chat `id` writes a file, or deletes it, in answer to the prompt of that number.
    pub(crate) fn tool_of(&self, id: &str, prompt: usize, name: &str, text: Option<&str>) {
        let mut observed = Observed::before(&self.root.join(name));
        text.map_or_else(|| fs::remove_file(self.root.join(name)).unwrap(), |text| self.write(name, text));
        observed.finish(TurnId { cycle: 0, prompt: prompt as u32 }, None);
        assert!(self.history.record_edits(id, &witnessed(&self.root, observed)).unwrap());
    }

    fn tool(&self, prompt: usize, name: &str, text: &str) {
        self.tool_of("1", prompt, name, Some(text));
    }

    pub fn here(&self) -> RewindOptions {
        serde_json::from_value(json!({ "here": self.root })).unwrap()
    }

    pub fn on_conflict(&self, conflicts: Conflicts) -> RewindOptions {
        RewindOptions { conflicts, ..self.here() }
    }

    fn rewind_with(&self, prompt: usize, conflicts: Conflicts) -> Report {
        self.history.rewind(&"1".into(), 2 * prompt - 1, &self.on_conflict(conflicts)).unwrap()
    }

    fn rewind(&self, prompt: usize) -> Report {
        self.rewind_with(prompt, Conflicts::Stop)
    }

    fn undo(&self) -> Report {
        self.history.undo_rewind(None, &self.here()).unwrap()
    }

    fn files(&self) -> BTreeMap<String, String> {
        let names = crate::files::list(&self.root).unwrap().into_iter();
        names.filter_map(|(name, _)| Some((name.clone(), self.read(&name)?))).collect()
    }

    fn change_record(&self, change: impl FnOnce(&mut Record)) {
        let mut record = self.history.store.edits("1").unwrap();
        change(&mut record);
        self.history.write_edits("1", &record).unwrap();
    }
}

fn reasons(report: &Report) -> Vec<(&str, &str)> {
    report.left.iter().map(|left| (crate::text::base_name(&left.path), left.reason.as_str())).collect()
}

#[test]
fn rewinds_follow_each_other_and_are_undone_in_turn() {
    let scene = Scene::new();
    scene.write("a", "0\n");
    (1..=3).for_each(|prompt| scene.tool(prompt, "a", &format!("{prompt}\n")));
    for (prompt, text) in [(3, "2\n"), (3, "2\n"), (1, "0\n")] {
        assert_eq!(reasons(&scene.rewind(prompt)), []);
        assert_eq!(scene.read("a").unwrap(), text);
    }
    for text in ["2\n", "3\n"] {
        scene.undo();
        assert_eq!(scene.read("a").unwrap(), text);
    }
    assert!(scene.history.undo_rewind(None, &scene.here()).is_err());
}

#[test]
fn what_would_cost_the_user_something_is_left_and_named() {
    let scene = Scene::new();
    ["clash", "back", "gone", "open"].iter().for_each(|name| scene.write(name, "old\n"));
    scene.write("large", &"x".repeat(edits::MAX_FILE_BYTES + 1));
    ["clash", "made", "gone", "open", "large"].iter().for_each(|name| scene.tool(1, name, "new\n"));
    scene.tool_of("1", 1, "back", None);
    ["clash", "made", "back"].iter().for_each(|name| scene.write(name, "new, and mine\n"));
    fs::remove_file(scene.root.join("gone")).unwrap();
    let (before, options) = (scene.files(), RewindOptions { unsaved: vec![scene.root.join("open")], ..scene.here() });
    let report = scene.history.rewind(&"1".into(), 1, &options).unwrap();
    let expected = [
        ("clash", "it has been changed in the same lines since"),
        ("made", "it has been changed since it was created"),
        ("gone", "it has been removed since"),
        ("open", "its buffer has unsaved changes"),
        ("large", "what it held was not kept"),
        ("back", "another file has taken its place"),
    ];
    assert_eq!(reasons(&report), expected);
    assert_eq!(scene.files(), before);
}

#[cfg(unix)]
#[test]
fn modes_links_and_line_ends_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scene = Scene::new();
    let path = |name: &str| scene.root.join(name);
    for name in ["script", "deep/deleted", "target", "hard", "converted"] {
        scene.write(name, "a\nold\n");
        fs::set_permissions(path(name), fs::Permissions::from_mode(0o775)).unwrap();
    }
    ["link", "unlinked"].iter().for_each(|name| symlink("target", path(name)).unwrap());
    fs::hard_link(path("hard"), path("twin")).unwrap();
    ["script", "link", "hard", "converted"].iter().for_each(|name| scene.tool(1, name, "a\nnew\n"));
    ["deep/deleted", "unlinked"].iter().for_each(|name| scene.tool_of("1", 1, name, None));
    fs::remove_dir(path("deep")).unwrap();
    scene.write("converted", "a\r\nnew\r\n");

    assert_eq!(reasons(&scene.rewind(1)), []);
    for name in ["script", "deep/deleted", "target", "twin", "link", "unlinked"] {
        assert_eq!(scene.read(name).unwrap(), "a\nold\n", "{name}");
        assert_eq!(path(name).metadata().unwrap().permissions().mode() & 0o777, 0o775, "{name}");
    }
    assert!(path("link").is_symlink() && path("unlinked").is_symlink());
    assert_eq!(scene.read("converted").unwrap(), "a\r\nold\r\n");
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_project_is_written_unasked() {
    let scene = Scene::new();
    fs::create_dir(scene.folder.join("other")).unwrap();
    ["../up", "moved/file", ".git/index"].iter().for_each(|name| scene.tool(1, name, "new"));
    fs::rename(scene.root.join("moved/file"), scene.folder.join("other/file")).unwrap();
    fs::remove_dir(scene.root.join("moved")).unwrap();
    std::os::unix::fs::symlink("../other", scene.root.join("moved")).unwrap();
    let (outside, gits) = ("it is outside the chat's project", ("index", "it is one of git's own files"));
    assert_eq!(reasons(&scene.rewind(1)), [("up", outside), ("file", outside), gits]);
    assert!(scene.read("../up").is_some() && scene.read("../other/file").is_some());

    let report = scene
        .history
        .rewind(&"1".into(), 1, &RewindOptions { outside: true, ..scene.on_conflict(Conflicts::Skip) })
        .unwrap();
    assert_eq!((reasons(&report), report.removed.len()), (vec![gits], 2));
}

#[test]
fn an_imported_chat_is_believed_only_in_the_project_that_it_names() {
    let (scene, other) = (Scene::new(), Scene::new());
    scene.tool(1, "a", "new");
    let backup = scene.folder.join("backup.json");
    let request: ExportRequest =
        serde_json::from_value(json!({"ids": ["1"], "format": "json", "path": backup, "tools": true})).unwrap();
    scene.history.export(&request, None).unwrap();
    let imported = History::new(&other.folder.join("imported"), &other.folder);
    imported.import(&backup, || ()).unwrap();
    imported.import(&backup, || ()).unwrap();
    assert_eq!(imported.changes(&"1".into()).unwrap().edits.len(), 1);

    let would_remove = |history: &History, here: &Scene| {
        history.rewind(&"1".into(), 1, &RewindOptions { dry_run: true, ..here.here() }).unwrap().removed.len()
    };
    assert_eq!(would_remove(&imported, &other), 0);
    assert_eq!(would_remove(&imported, &scene), 1);
    assert_eq!(would_remove(&scene.history, &other), 1);
    assert!(scene.read("a").is_some());
}

#[test]
fn a_command_vouches_for_the_chats_project_only_if_it_is_run_there() {
    for is_run_there in [false, true] {
        let (scene, other) = (Scene::new(), Scene::new());
        scene.tool(1, "a", "new");
        scene.change_record(|record| record.list.witnessed_in.clear());
        let (root, cwd) = (scene.root.clone(), if is_run_there { &scene.root } else { &other.root }.clone());
        let command = PendingEdits { root, cwd, edits: Vec::new(), command: Some(TurnId::default()) };
        scene.history.record_edits("1", &command).unwrap();
        let report = scene.history.rewind(&"1".into(), 1, &other.here()).unwrap();
        if is_run_there {
            assert_eq!(scene.read("a"), None);
        } else {
            assert_eq!(reasons(&report), [("a", "it is outside the chat's project")]);
        }
    }
}

#[test]
fn an_undoing_that_is_held_up_keeps_its_turn_unless_it_is_in_conflict() {
    let scene = Scene::new();
    scene.add_chat("2");
    scene.tool_of("2", 1, "other", Some("new"));
    scene.history.rewind(&"2".into(), 1, &scene.here()).unwrap();
    let mut record = scene.history.store.edits("2").unwrap();
    record.list.rewinds[0].at_ms -= 1000;
    scene.history.write_edits("2", &record).unwrap();
    for (prompt, name) in [(1, "a"), (2, "b"), (3, "c")] {
        scene.tool(prompt, name, "new");
    }
    (1..=3).rev().for_each(|prompt| drop(scene.rewind(prompt)));
    let unsaved = RewindOptions { unsaved: vec![scene.root.join("a")], ..scene.here() };
    assert_eq!(scene.history.undo_rewind(None, &unsaved).unwrap().left.len(), 1);
    scene.write("b", "mine");
    let undo = || scene.history.undo_rewind(None, &scene.on_conflict(Conflicts::Skip)).unwrap();
    let undone = [(); 4].map(|()| undo().restored.iter().map(|it| crate::text::base_name(it)).collect::<String>());
    assert_eq!(undone, ["a", "", "c", "other"]);
}

#[test]
fn a_rewind_that_stopped_half_way_can_be_undone_or_finished() {
    for finishes in [false, true] {
        let scene = Scene::new();
        for name in ["done", "waiting"] {
            scene.write(name, "old text\n");
            scene.tool(1, name, "new text\n");
        }
        let edited = scene.files();
        scene.rewind(1);
        scene.change_record(|record| record.list.rewinds[0].is_finished = false);
        scene.write("waiting", "new text\n");
        if finishes {
            assert_eq!(scene.rewind(1).restored, [scene.root.join("waiting").to_str().unwrap()]);
            scene.undo();
        }
        assert_eq!(reasons(&scene.undo()), []);
        assert_eq!(scene.files(), edited);
    }
}

#[test]
fn no_file_is_touched_unless_the_rewind_can_be_written_down() {
    let scene = Scene::new();
    scene.tool(1, "a", "new");
    let _held = scene.history.store.locks.chat("1").unwrap();
    assert!(scene.history.rewind(&"1".into(), 1, &scene.here()).is_err());
    assert!(scene.read("a").is_some());
}

#[test]
fn the_record_goes_with_its_chat() {
    let scene = Scene::new();
    (1..=3).for_each(|prompt| scene.tool(prompt, &prompt.to_string(), "new"));
    let history = &scene.history;
    let edited = |id: &str| scene.history.changes(&id.into()).unwrap().active_edits().count();
    assert_eq!(
        [3, 4].map(|last| edited(&history.fork("1", &ForkPoint::After { message: Some(last) }).unwrap().0)),
        [1, 2]
    );
    scene.rewind(3);
    assert_eq!(edited(&history.duplicate("1", None).unwrap()), 2);

    history.undelete(&history.delete(Folder::Chats, "1").unwrap()).unwrap();
    assert_eq!(scene.undo().restored.len(), 1);
    history.purge(&history.delete(Folder::Chats, "1").unwrap()).unwrap();
    assert!(history.store.stamp(Folder::Side(Side::of::<Record>()), "1").is_none());
    assert!(crate::files::list(&history.store.folder(Folder::Trash)).unwrap().is_empty());
}

#[test]
fn a_content_is_kept_once_and_the_oldest_go_past_the_limit() {
    let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(1));
    let mut noise = || (0..500_000).map(|_| random.alphanumeric()).collect::<String>();
    let size = || scene.history.store.metadata(Folder::Side(Side::of::<Record>()), "1").unwrap().len();
    let first = noise();
    ["a", "b", "c"].iter().for_each(|name| scene.tool(1, name, &first));
    assert!(size() < 400_000);
    (2..=6).for_each(|prompt| scene.tool(prompt, &prompt.to_string(), &noise()));
    assert!(size() < 1_500_000);
    let report = scene.rewind_with(1, Conflicts::Skip);
    assert_eq!((report.removed.len(), reasons(&report)[0]), (3, ("a", "what it held was not kept")));
}

#[test]
fn an_agents_diff_tells_the_edit_whenever_the_file_was_first_read() {
    let part = |old: Option<&str>, new: &str| vec![ReportedDiff { old: old.map(Into::into), new: new.into() }];
    // What the first look found, what the agent says, what the second found, and what a rewind leaves.
    let cases = [
        (Some("a old z"), part(Some("old"), "new"), "a new z", Some("a old z")),
        (Some("a new z"), part(Some("old"), "new"), "a new z", Some("a old z")),
        (Some("a old z"), part(Some("old"), "new"), "mine new z", Some("mine old z")),
        (Some("a old z"), part(Some("old"), "new"), "a old z", Some("a old z")),
        (Some("old new"), part(Some("old"), "new"), "new new", Some("old new")),
        (Some("old"), part(None, "new"), "new", Some("old")),
        (None, part(None, "new"), "new", None),
    ];
    for (first, told, second, rewound) in cases {
        let scene = Scene::new();
        first.inspect(|text| scene.write("a", text));
        let mut observed = Observed::before(&scene.root.join("a"));
        scene.write("a", second);
        observed.finish(TurnId { cycle: 0, prompt: 1 }, None);
        observed.correct(told, 0);
        scene.history.record_edits("1", &witnessed(&scene.root, observed)).unwrap();
        assert_eq!(reasons(&scene.rewind(1)), []);
        assert_eq!(scene.read("a").as_deref(), rewound, "{first:?} {second}");
    }
}
