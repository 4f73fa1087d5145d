//! `continue`, with a script in Neovim's place. The end-to-end suite has the real one.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::sandbox::*;

#[test]
fn a_dry_run_names_the_latest_chat() {
    assert_has(&Sandbox::new().run(&["continue", "--dry-run"]), &format!("Would open {NEWEST_CHAT} ("));
}

#[test]
fn neovim_starts_in_the_chats_folder_and_the_id_is_never_code() {
    let (home, id) = (Sandbox::new(), "it's \"odd\" | %");
    home.write("bin/nvim", "#!/bin/sh\npwd\necho \"$CODECOMPANION_HISTORY_CONTINUE\"\necho \"$*\"\n");
    fs::set_permissions(home.path("bin/nvim"), Permissions::from_mode(0o755)).unwrap();
    home.write("my work/README.md", "");
    home.add_chat(id, "Hello", json!({"cwd": home.path("my work")}));
    let seen = stdout(home.command(&["continue", "it"]).env("PATH", home.path("bin")));
    assert_has(&seen, &format!("/my work\n{id}\n-c lua "));
    assert_eq!(seen.matches("odd").count(), 1);
}

#[test]
fn a_missing_neovim_is_named() {
    let home = Sandbox::new();
    let output = home.command(&["continue"]).env("PATH", home.path("bin")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stderr), "cannot start nvim");
}
