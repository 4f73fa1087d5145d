use std::fs;
use std::time::Duration;

use super::*;
use crate::code::edits::{Pending, PendingEdits, ReportedDiff};

struct Scene {
    folder: tempfile::TempDir,
    root: PathBuf,
    chat: Watcher,
}

impl Scene {
    /// A project in which `script` has run.
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let chat = Watcher::new(&root, Folders { state: folder.path().into(), others: vec![root.join("store")] });
        let scene = Self { folder, root, chat };
        scene.shell(script);
        scene
    }

    fn repository(script: &str) -> Self {
        Self::new(&format!("git init -b main; {script}; git add .; git commit -m first"))
    }

    fn shell(&self, script: &str) {
        let git = r#"git() { command git -c user.name=Ada -c user.email=ada@example.com "$@"; }"#;
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", &format!("{git}\n{script}")]).current_dir(&self.root).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn begin(&self) {
        self.chat.begin(Start::Held);
        self.chat.catch_up();
    }

    fn save(&self, name: &str, text: &str) -> Arc<Observed> {
        let save = Save::begin(&self.root.join(name));
        fs::write(self.root.join(name), text).unwrap();
        save.end()
    }

    fn record(&self, edit: impl Into<Pending>) -> Record {
        let (mut record, root) = (Record::default(), self.root.clone());
        PendingEdits { cwd: root.clone(), root, edits: vec![edit.into()], command: None }.add_to(&mut record, None);
        record
    }

    fn end(&self) -> Vec<String> {
        shown(&self.record(self.chat.end(TurnId::default())))
    }

    fn run(&self, script: &str) -> Vec<String> {
        self.begin();
        self.shell(script);
        self.end()
    }
}

/// Each edit as "path before>after", with a question mark if it is doubted.
fn shown(record: &Record) -> Vec<String> {
    let state = |content| match record.state(content) {
        State::File { content, mode } => {
            String::from_utf8_lossy(&content).trim_end_matches('\n').to_owned()
                + ["", "*"][mode.unwrap_or(0) as usize >> 6 & 1]
        }
        State::Link(target) => format!("@{}", target.display()),
        State::Absent => String::new(),
        State::Unknown => "unknown".into(),
    };
    let mut edits: Vec<_> = record.list.edits.iter().filter(|edit| !is_mark(edit)).collect();
    edits.sort_by_key(|edit| &edit.path);
    let doubt = |edit: &Edit| edit.doubt.map_or("", |_| "?");
    edits.iter().map(|it| format!("{} {}>{}{}", it.path, state(&it.before), state(&it.after), doubt(it))).collect()
}

const NOTHING: [&str; 0] = [];

#[test]
fn files_links_and_modes_are_recorded_committed_or_not() {
    let scene = Scene::repository("for f in a b c d; do echo $f > $f; done; ln -s a link");
    scene.shell("echo mine > a; echo u > untracked");
    let script = "echo A > a; rm b untracked; mkdir s; mv c s/c; chmod +x d; ln -sf d link; git commit -am more";
    let edits = ["a mine>A", "b b>", "c c>", "d d>d*", "link @a>@d", "s/c >c", "untracked u>"];
    assert_eq!(scene.run(script), edits);
    assert_eq!(scene.run("touch a; mkfifo pipe; mkdir store; echo x > store/x; echo x > a~"), NOTHING);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_do_not_spoil_the_record() {
    let scene = Scene::new("");
    scene.begin();
    scene.shell(r#"odd=$(printf 'caf\351'); echo x > "$odd"; ln -s "$odd" link"#);
    let record = scene.record(scene.chat.end(TurnId::default()));
    assert_eq!(shown(&Record::unpack(&record.pack().unwrap()).unwrap()), ["link >unknown"]);
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_seen() {
    let scene = Scene::new("echo 0 > a; touch -r a time");
    for number in 1..10 {
        assert_eq!(scene.run(&format!("echo {number} > a; touch -r time a")), [format!("a {}>{number}", number - 1)]);
    }
}

#[test]
fn what_git_ignores_is_left_out_and_a_change_of_the_rules_creates_and_deletes_nothing() {
    let scene = Scene::repository("mkdir out; echo out > .gitignore; echo k > out/kept; git add -f out; echo a > a");
    scene.shell("echo secret > out/env; echo local > .git/info/exclude");
    assert_eq!(scene.run("echo K > out/kept; echo x > out/new; echo x > local"), ["out/kept k>K"]);
    assert_eq!(scene.run("git rm --cached a; echo a > .gitignore"), [".gitignore out>a"]);
}

#[test]
fn the_real_bytes_are_kept_and_git_is_left_alone() {
    let scene = Scene::repository(r"printf 'a\r\n' > a; echo '* text=auto filter=f' > .gitattributes");
    scene.shell("for key in filter.f.clean core.fsmonitor; do git config $key 'touch ../ran'; done; cp -R .git ../git");
    assert_eq!(scene.run(r"printf 'b\r\n' > a"), ["a a\r>b\r"]);
    scene.shell("diff -r .git ../git; test ! -e ../ran");
}

#[test]
fn a_move_of_head_is_doubted_but_not_a_commit_or_a_new_branch() {
    let scene = Scene::repository("echo 1 > a");
    assert_eq!(scene.run("git checkout -b side; echo 2 > a; git commit -am two"), ["a 1>2"]);
    assert_eq!(scene.run("git checkout main"), ["a 2>1?"]);
    assert_eq!(scene.run("git merge side"), ["a 1>2?"]);
    scene.shell("echo mine > a");
    assert_eq!(scene.run("git stash"), ["a mine>2?"]);
    assert_eq!(scene.run("git stash pop"), ["a 2>mine?"]);
    assert_eq!(scene.run("echo 3 > a"), ["a mine>3"]);
}

#[test]
fn the_users_saves_are_cut_out_of_a_commands_changes() {
    let scene = Scene::repository("echo 1 > a; echo 1 > b; echo 1 > c; echo log > .gitignore");
    scene.begin();
    scene.shell("echo 2 > a; echo made > new; echo made > log");
    ["a", "b", "new", "log", "own"].iter().for_each(|name| _ = scene.save(name, "mine"));
    scene.shell("echo 3 > a; echo 2 > c");
    let command = scene.chat.end(TurnId::default());
    // One save comes before the last look, and another is under way during it.
    scene.save("a", "later");
    let _saving = Save::begin(&scene.root.join("c"));
    scene.shell(": > c");
    assert_eq!(shown(&scene.record(command)), ["a 1>2", "a mine>3", "c 1>2", "new >made"]);
}

#[test]
fn an_edit_that_overtakes_the_last_look_is_not_the_commands() {
    let scene = Scene::new("echo 1 > a");
    scene.begin();
    scene.shell("echo 2 > a");
    let command = scene.chat.end(TurnId::default());
    Observed::before(&scene.root.join("a"));
    scene.shell("echo 3 > a");
    assert_eq!(shown(&scene.record(command)), ["a 1>2"]);
}

#[test]
fn changes_are_doubted_while_another_chat_or_editor_runs_a_command() {
    let scene = Scene::new("echo 1 > a");
    let other = Watcher::new(&scene.root, scene.chat.watch.folders.clone());
    other.begin(Start::Held);
    assert_eq!(scene.run("echo 2 > a"), ["a 1>2?"]);
    drop(other);
    assert_eq!(scene.run("echo 3 > a"), ["a 2>3"]);

    let editor = presence::Presence::enter(scene.folder.path(), &scene.root).unwrap();
    assert_eq!(scene.run("echo 4 > a"), ["a 3>4?"]);
    assert!(editor.has_had_company());
    drop(editor);
    assert_eq!(scene.run("echo 5 > a"), ["a 4>5"]);
}

#[test]
fn a_command_that_is_heard_of_late_has_only_recent_changes_for_sure() {
    for (delay, edits) in [(None, ["a 1>2", "b 1>"]), (Some(60), ["a 1>2?", "b 1>?"])] {
        let (scene, prompted) = (Scene::new("echo 1 > a; echo 1 > b"), SystemTime::now());
        scene.chat.prompt();
        scene.chat.catch_up();
        scene.shell("echo 2 > a; rm b");
        scene.chat.begin(Start::Heard(prompted + Duration::from_secs(delay.unwrap_or(0))));
        assert_eq!(scene.end(), edits);
    }
}

#[test]
fn a_doubt_covers_a_change_that_a_delayed_look_has_seen_first() {
    let scene = Scene::new("echo 1 > a; echo 1 > b");
    scene.chat.prompt();
    scene.chat.catch_up();
    scene.chat.begin(Start::Heard(SystemTime::now()));
    scene.shell("echo 2 > a; rm b");
    scene.chat.catch_up();
    scene.chat.doubt(None);
    assert_eq!(scene.end(), ["a 1>2?", "b 1>?"]);
}

#[test]
fn a_limit_is_told_and_leaves_the_command_unrecorded() {
    let make = |count| format!("for n in $(seq {count}); do echo $n > $n; done");
    for (script, limit) in [(make(101), Limit::Changes), (make(201), Limit::Files(200))] {
        let scene = Scene::new("");
        scene.begin();
        scene.shell(&script);
        let command = scene.chat.end(TurnId::default());
        assert_eq!(command.limit(), Some(limit));
        let list = scene.record(command).list;
        assert_eq!((list.edits.len(), list.last_command), (0, Some(TurnId::default())));
    }
}

#[test]
fn past_the_memory_the_largest_files_are_watched_without_their_content() {
    let scene = Scene::new("echo 1 > a; for n in 1 2; do head -c 70000$n /dev/urandom > big$n; done");
    assert_eq!(scene.run("true"), NOTHING);
    scene.begin();
    scene.shell("echo 2 > a; echo 2 > big2");
    let command = scene.chat.end(TurnId::default());
    assert_eq!(command.limit(), Some(Limit::Content));
    assert_eq!(shown(&scene.record(command)), ["a 1>2", "big2 unknown>2"]);
}

#[test]
fn a_file_that_an_agent_replaced_before_it_said_so_is_new_only_if_the_baseline_lacks_it() {
    let scene = Scene::repository("echo ignored > .gitignore");
    scene.shell("echo old > untracked; echo old > ignored");
    scene.chat.prompt();
    scene.chat.catch_up();
    for (name, edit) in [("untracked", "untracked old>new"), ("ignored", "ignored unknown>new"), ("b", "b >new")] {
        scene.shell(&format!("printf new > temporary; mv temporary {name}"));
        let mut file = Observed::before(&scene.root.join(name));
        file.finish(TurnId::default(), None);
        file.correct(vec![ReportedDiff { old: None, new: "new".into() }], 0);
        let file = Arc::new(file);
        note_write(&file);
        assert_eq!(shown(&scene.record(Pending::File(file))), [edit]);
    }
}

#[test]
fn the_users_saves_are_cut_out_of_an_agents_edit() {
    for (steps, edits) in [
        (&["mine", "new"][..], &["a mine>new"][..]),
        (&["new", "mine"], &["a old>new"]),
        (&["half", "mine", "new"], &["a old>half", "a mine>new"]),
        (&["mine"], &[]),
    ] {
        let scene = Scene::new("printf old > a");
        let mut file = Observed::before(&scene.root.join("a"));
        for &text in steps {
            if text == "mine" {
                file.exclude(&scene.save("a", text))
            } else {
                scene.shell(&format!("printf {text} > a"))
            }
        }
        file.finish(TurnId::default(), None);
        file.correct(vec![ReportedDiff { old: None, new: "new".into() }], 0);
        assert_eq!(shown(&scene.record(file)), edits, "{steps:?}");
    }
}

#[test]
fn what_somebody_else_may_have_changed_is_doubted() {
    for (paths, expected) in [(None, ["a >1?", "b >2?", "c >3"]), (Some("a"), ["a >1?", "b >2", "c >3"])] {
        let scene = Scene::new("");
        scene.begin();
        scene.shell("echo 1 > a; echo 2 > b");
        scene.chat.doubt(paths.map(|name| vec![scene.root.join(name)]));
        scene.chat.catch_up();
        scene.shell("echo 3 > c");
        assert_eq!(scene.end(), expected);
    }
}

#[test]
fn an_ignored_file_that_is_saved_and_then_removed_is_not_recorded() {
    let scene = Scene::repository("echo .env > .gitignore");
    scene.begin();
    scene.save(".env", "secret");
    scene.chat.catch_up();
    scene.shell("rm .env");
    assert_eq!(scene.end(), NOTHING);
}
