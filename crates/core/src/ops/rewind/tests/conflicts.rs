//! That a rewind goes all the way or not at all, and that each way past a conflict can be undone.

use super::*;
use crate::code::git;
use crate::ops::redact::RedactRequest;

/// The chat has made a module and required it, and the user has then changed that line.
fn in_conflict() -> Scene {
    let scene = Scene::new();
    scene.write("init", "one\ntwo\nthree\nfour\n");
    scene.tool(1, "module", "return 1\n");
    scene.tool(1, "init", "one\nrequire module\ntwo\nthree\nfour\n");
    scene.write("init", "one\nrequire module as m\ntwo\nthree\nfour\nmine\n");
    scene
}

#[test]
fn a_conflict_stops_the_rewind_before_anything_is_touched() {
    let scene = in_conflict();
    let (before, report) = (scene.files(), scene.rewind(1));
    assert_eq!((report.stopped, report.left.len(), report.file_count, report.removed.len()), (true, 1, 2, 0));
    assert_eq!(scene.files(), before);
    assert!(scene.history.undo_rewind(None, &scene.here()).is_err());
    let points = scene.history.rewind_points(&"1".into(), &scene.here()).unwrap();
    assert_eq!(points.last().map(|point| (point.conflicts, point.file_count)), Some((1, 2)));
}

#[test]
fn each_way_past_a_conflict_can_be_undone() {
    let marked = "one\n<<<<<<< now\nrequire module as m\n=======\n>>>>>>> before\ntwo\nthree\nfour\nmine\n";
    for (conflicts, expected) in [
        (Conflicts::Restore, "one\ntwo\nthree\nfour\n"),
        (Conflicts::Markers, marked),
        (Conflicts::Skip, "one\nrequire module as m\ntwo\nthree\nfour\nmine\n"),
    ] {
        let scene = in_conflict();
        let before = scene.files();
        assert!(!scene.rewind_with(1, conflicts).stopped);
        assert_eq!((scene.read("init").unwrap().as_str(), scene.read("module")), (expected, None));
        assert_eq!(reasons(&scene.undo()), []);
        assert_eq!(scene.files(), before, "{conflicts:?}");
    }
}

#[test]
fn a_later_change_of_white_space_is_no_conflict() {
    let (old, new) = ("if a {\n  b(1);\n  c();\n}\n", "if a {\n  b(2, 3);\n  c();\n}\n");
    for (formatted, expected) in [
        ("if a {\n\tb(2, 3);\n\tc();\n}\n", "if a {\n\tb(1);\n\tc();\n}\n"),
        ("if a {\n  b(\n    2,\n    3\n  );\n  c();\n}\n", old),
        ("if a {\n  b(\n    2,\n    3,\n  );\n  c();\n}\n", old),
        ("if a {\n    b(2,3);\n    c();\n}\nmine();\n", "if a {\n    b(1);\n    c();\n}\nmine();\n"),
    ] {
        let scene = Scene::new();
        scene.write("a.c", old);
        scene.tool(1, "a.c", new);
        scene.write("a.c", formatted);
        assert_eq!(reasons(&scene.rewind(1)), [], "{formatted:?}");
        assert_eq!(scene.read("a.c").unwrap(), expected);
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_was_edited_under_two_names_goes_back_whole() {
    let scene = Scene::new();
    scene.write("a", "0\n");
    std::os::unix::fs::symlink("a", scene.root.join("link")).unwrap();
    [("a", "1\n"), ("link", "2\n"), ("a", "3\n")].iter().for_each(|(name, text)| scene.tool(1, name, text));
    scene.change_record(|record| record.list.edits[1].path = "link".into());
    assert_eq!((reasons(&scene.rewind(1)), scene.read("a").unwrap()), (vec![], "0\n".into()));
}

#[test]
fn a_write_that_fails_takes_the_earlier_ones_back() {
    let scene = Scene::new();
    scene.tool(1, "a", "new");
    // Either file can come back, but not both.
    for name in ["place", "place/file"] {
        scene.write(name, "old");
        scene.tool_of("1", 1, name, None);
    }
    fs::remove_dir(scene.root.join("place")).unwrap();
    assert!(!scene.history.rewind(&"1".into(), 1, &RewindOptions { dry_run: true, ..scene.here() }).unwrap().stopped);
    let (before, report) = (scene.files(), scene.rewind(1));
    assert_eq!((report.stopped, report.restored.len(), scene.files()), (true, 0, before));
}

#[test]
fn an_undo_after_a_crash_leaves_a_file_that_the_user_has_shortened() {
    let scene = Scene::new();
    scene.write("a", "old text\nmore\n");
    scene.tool(1, "a", "new text\nmore\n");
    scene.rewind(1);
    scene.change_record(|record| record.list.rewinds[0].is_finished = false);
    scene.write("a", "old t");
    assert!(scene.undo().stopped);
    assert_eq!(scene.read("a").unwrap(), "old t");
    scene.history.undo_rewind(None, &scene.on_conflict(Conflicts::Restore)).unwrap();
    assert_eq!(scene.read("a").unwrap(), "new text\nmore\n");
}

#[cfg(target_os = "linux")]
#[test]
fn access_lists_and_other_attributes_are_kept() {
    // The owner and user 1234 may read and write; the group may not, although the mode's bits say so.
    let entries = [(1u16, 6u16, u32::MAX), (2, 6, 1234), (4, 0, u32::MAX), (0x10, 6, u32::MAX), (0x20, 0, u32::MAX)];
    let entries = entries
        .iter()
        .flat_map(|(tag, may, id)| [&tag.to_le_bytes()[..], &may.to_le_bytes(), &id.to_le_bytes()].concat());
    let list: Vec<u8> = 2u32.to_le_bytes().into_iter().chain(entries).collect();
    let (scene, given) = (Scene::new(), [("system.posix_acl_access", &list[..]), ("user.origin", b"mine")]);
    scene.write("changed", "old\n");
    let paths = ["changed", "made"].map(|name| {
        scene.tool(1, name, "new\n");
        scene.root.join(name)
    });
    // A file system may lack one kind.
    let given = Vec::from_iter(
        given.iter().filter(|(name, value)| paths.iter().all(|path| xattr::set(path, name, value).is_ok())),
    );
    assert!(!given.is_empty(), "the temporary folder takes no extended attributes");
    let has_all = |path| given.iter().all(|(name, value)| xattr::get(path, name).unwrap().as_deref() == Some(*value));
    scene.rewind(1);
    assert!(has_all(&paths[0]) && scene.read("changed").unwrap() == "old\n");
    scene.undo();
    assert!(paths.iter().all(has_all));
}

const SECRET: &str = "hunter2-hunter2";

fn redact(scene: &Scene) -> String {
    let request = RedactRequest { texts: vec![SECRET.into()], ..RedactRequest::default() };
    scene.history.redact(&request, || ()).unwrap().chats[0].to_string()
}

fn holds_secret(scene: &Scene) -> bool {
    scene.history.store.edits("1").unwrap().forget(|content| memchr::memmem::find(content, SECRET.as_bytes()).is_some())
        > 0
}

#[test]
fn a_redaction_keeps_a_rewinds_undo_or_says_that_it_cannot() {
    for is_in_rewound_line in [false, true] {
        let scene = Scene::new();
        let new = format!("key = {SECRET}\n\nport = 2\n");
        scene.write("a", &if is_in_rewound_line { "port = 1\n".into() } else { new.replace("= 2", "= 1") });
        scene.tool(1, "a", &new);
        scene.rewind(1);
        assert_eq!(redact(&scene).contains("the rewind of a cannot be undone"), is_in_rewound_line);
        assert!(!holds_secret(&scene));
        assert_eq!(scene.undo().stopped, is_in_rewound_line);
        assert_eq!(scene.read("a").unwrap(), if is_in_rewound_line { "port = 1\n" } else { &new });
    }
}

#[test]
fn a_rewind_after_a_redaction_does_not_record_the_secret() {
    let scene = Scene::new();
    scene.tool(1, "env", SECRET);
    scene.write("a", "port = 1\n\nend\n");
    scene.tool(2, "a", "port = 2\n\nend\n");
    redact(&scene);
    let with_key = format!("port = 2\n\nend\nkey = {SECRET}\n");
    scene.write("a", &with_key);
    assert_eq!(reasons(&scene.rewind(2)), []);
    assert_eq!(scene.read("a").unwrap(), with_key.replace("= 2", "= 1"));
    assert!(!holds_secret(&scene));
    scene.undo();
    assert_eq!(scene.read("a").unwrap(), with_key);
}

#[test]
fn repositories_from_one_template_are_one_project_only_if_they_share_a_remote() {
    let scene = Scene::new();
    let git = |folder: &std::path::Path, command: &str| {
        let words = ["-c", "user.name=a", "-c", "user.email=a@example.com"].into_iter().chain(command.split(' '));
        git::run(folder, &Vec::from_iter(words)).unwrap();
    };
    ["init -q", "commit -q --allow-empty -m template"].iter().for_each(|command| git(&scene.root, command));
    git(&scene.root, "remote add origin git@example.com:us/shop.git");
    let ids = git::Repository::at(&scene.root).ids.join(" ");
    let chat =
        Chat::from_value(&json!({"project_root": scene.root, "messages": [], "history": {"repository": ids}})).unwrap();
    for (name, remotes, is_same) in [
        ("clone", &["https://example.com/us/shop"][..], true),
        ("fork", &["https://example.com/me/shop", "https://example.com/us/shop.git"], true),
        ("sibling", &["https://example.com/us/blog"], false),
    ] {
        let root = scene.folder.join(name);
        git(&scene.folder, &format!("clone -q shop {name}"));
        git(&root, "remote remove origin");
        remotes.iter().enumerate().for_each(|(number, url)| git(&root, &format!("remote add r{number} {url}")));
        let project: crate::code::project::Project = root.to_str().unwrap().to_owned().into();
        assert_eq!(project.is_other_checkout_of(&chat), is_same, "{name}");
    }
}
