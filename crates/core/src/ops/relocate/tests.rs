//! Projects, on real repositories.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::chat::fields::REPOSITORY;
use crate::code::git;
use crate::code::project::{Paths, set_checkout};

/// Runs git as someone with no configuration, at `time`.
pub(crate) fn git_at(time: i64, root: &Path, arguments: &str) {
    let mut git = std::process::Command::new("git");
    git.current_dir(root).args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(arguments.split(' '));
    git.env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, format!("@{time} +0000"))));
    let output = git.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn git(root: &Path, arguments: &str) {
    git_at(1000, root, arguments);
}

fn repository(folder: &Path, name: &str) -> PathBuf {
    git(folder, &format!("init -b main {name}"));
    git(&folder.join(name), &format!("commit --allow-empty -m {name}"));
    folder.join(name)
}

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let real = dunce::canonicalize(folder.path()).unwrap();
    (folder, real)
}

fn chat_in(root: &Path) -> Chat {
    let (cwd, file) = (root.join("api"), root.join("api/a.lua"));
    let messages = json!([{"role": "user", "content": file, "context": {"path": file}}]);
    let items = json!([{"path": file, "buffer_name": file}, {"path": "a.lua"}, "odd"]);
    let fields =
        json!({"cwd": cwd, "project_root": root, "updated_at": 7, "context_items": items, "messages": messages});
    Chat::from_value(&fields).unwrap()
}

fn chat_with_checkout(root: &Path) -> Chat {
    let mut chat = chat_in(root);
    set_checkout(&mut chat);
    chat
}

fn project(root: &Path) -> Project {
    root.to_str().unwrap().to_owned().into()
}

#[test]
fn worktrees_and_clones_are_one_project() {
    let (_guard, folder) = scratch();
    let (shop, other) = (repository(&folder, "shop"), repository(&folder, "other"));
    git(&shop, "commit --allow-empty -m second");
    git(&shop, "remote add origin git@example.com:ada/shop.git");
    git(&shop, "worktree add -b fix ../fix");
    git(&folder, "clone shop clone");
    git(&folder, &format!("clone --depth 1 file://{} shallow", shop.display()));
    git(&folder.join("shallow"), "remote set-url origin https://ada:secret@example.com/ada/shop");
    let (new, old) =
        (Entry::of("1", &chat_with_checkout(&folder.join("fix")), 0), Entry::of("2", &chat_in(&folder.join("fix")), 0));
    assert_eq!(new.branch.as_deref(), Some("fix"));
    for copy in ["shop", "clone", "shallow"] {
        assert!(project(&folder.join(copy)).holds(&new), "{copy}");
    }
    assert!(project(&shop).holds(&old));
    assert!(!project(&other).holds(&new) && !project(&other).holds(&old));
}

#[test]
fn a_local_remote_has_no_address() {
    for url in ["/srv/shop.git", "../shop", "file:///srv/shop", "C:/shop"] {
        assert_eq!(git::address(url), None, "{url}");
    }
    assert_eq!(git::address("ssh://git@Example.com:22/ada/shop.git/").unwrap(), "example.com/ada/shop");
}

#[test]
fn a_chat_follows_its_repository_and_an_older_one_is_moved_on_request() {
    let (_guard, folder) = scratch();
    let history = History::new(&folder.join("chats"), &folder.join("cache"));
    let (shop, other, store) = (repository(&folder, "shop"), repository(&folder, "other"), folder.join("store"));
    let root = shop.to_str().unwrap().to_owned();
    for (id, chat) in
        [("new", chat_with_checkout(&shop)), ("old", chat_in(&shop)), ("near", chat_in(&folder.join("shopping")))]
    {
        history.write(id, chat, &[]).unwrap();
    }
    let elsewhere = ProjectLocation::Elsewhere { root: root.clone(), folder: Some(root.clone()) };
    assert_eq!(history.locate("new", &project(&other)).unwrap(), elsewhere);

    fs::rename(&shop, &store).unwrap();
    for (id, here) in [("new", &other), ("new", &store), ("old", &store)] {
        history.relocate(id, &project(here)).unwrap();
    }
    assert_eq!(history.locate("new", &project(&store)).unwrap(), ProjectLocation::Here);
    assert_eq!(history.locate("old", &project(&store)).unwrap(), ProjectLocation::Gone { root });
    assert_eq!(history.move_folder(&shop, &store, false).unwrap(), ["old"]);
    for id in ["new", "old"] {
        let (chat, expected) = (history.finder().chat(id).unwrap(), chat_with_checkout(&store));
        for field in ["cwd", "project_root", "context_items", "updated_at"] {
            assert_eq!(chat.fields().get(field), expected.fields().get(field));
        }
        assert_eq!(chat.get(REPOSITORY), expected.get(REPOSITORY));
        assert_eq!(chat.messages[0].details(), expected.messages[0].details());
        assert_eq!(Paths::of(&chat).in_project(&chat.messages[0].text()), "api/a.lua");
    }
}
