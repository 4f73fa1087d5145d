//! What a copy keeps when its session branches, moves or is read by a better reader, and what it keeps besides turns.

use std::fs;

use serde_json::json;

use crate::agent_files::*;
use crate::sandbox::*;

fn take_in(home: &Sandbox, file: &str, session: &Claude) {
    home.write(file, session.text());
    home.run(&["import", "--agents"]);
}

fn begun() -> Claude {
    let mut session = Claude::default();
    session.turn("Start here", "Started.");
    session
}

/// The outline of each chat, the session's own first.
fn outlines(home: &Sandbox) -> Vec<String> {
    sorted_ids(home).iter().map(|id| outline(home, id).join(" ")).collect()
}

#[test]
fn a_session_in_two_terminals_is_a_chat_and_a_fork() {
    let (home, mut session) = (Sandbox::empty(), begun());
    let mut tips = [session.last.clone(), session.last.clone()];
    for (terminal, prompt) in [(0, "Alder"), (1, "Birch"), (0, "Ash"), (1, "Beech"), (0, "Aspen")] {
        session.last = tips[terminal].take();
        session.turn(prompt, "ok");
        tips[terminal] = session.last.clone();
        take_in(&home, CLAUDE_FILE, &session);
    }
    let expected = ["Start here Started. Birch ok Beech ok", "Start here Started. Alder ok Ash ok Aspen ok"];
    assert_eq!(outlines(&home), expected);
    let fork = sorted_ids(&home).remove(1);
    assert_eq!([home.ids(&["search", "alder"]), home.ids(&["search", "is:fork"])], [[fork.clone()], [fork.clone()]]);
    home.run(&["delete", &fork]);
    fs::remove_dir_all(home.path("cache")).unwrap();
    take_in(&home, CLAUDE_FILE, &session);
    assert_eq!(outlines(&home), expected[..1]);
}

#[test]
fn a_session_in_two_folders_is_a_chat_and_a_fork() {
    let (home, other_file) = (Sandbox::empty(), CLAUDE_FILE.replace("aviary", "pond"));
    let (mut here, mut there) = (begun(), Claude { clock: 100, folder: "/pond".into(), ..begun() });
    take_in(&home, CLAUDE_FILE, &here);
    take_in(&home, &other_file, &there);
    assert_eq!(outlines(&home), ["Start here Started."]);
    for (own, other) in [("Alder", "Birch"), ("Ash", "Beech")] {
        here.turn(own, "ok");
        take_in(&home, CLAUDE_FILE, &here);
        there.turn(other, "ok");
        take_in(&home, &other_file, &there);
    }
    for _ in ["with the ledger", "without it"] {
        assert_eq!(outlines(&home), ["Start here Started. Alder ok Ash ok", "Start here Started. Birch ok Beech ok"]);
        fs::remove_dir_all(home.path("cache")).unwrap();
        home.run(&["import", "--agents"]);
    }
    assert_eq!(home.json(&["show", &sorted_ids(&home)[1]])["cwd"], "/pond");
}

#[test]
fn a_session_that_is_sent_to_the_background_shows_once() {
    let (home, mut old, mut new) = (Sandbox::empty(), begun(), begun());
    old.records.push(json!({"type": "continued-in", "continuedInSessionId": "next"}));
    take_in(&home, CLAUDE_FILE, &old);
    home.run(&["pin", CLAUDE]);
    for prompt in ["More", "Again"] {
        new.turn(prompt, "ok");
        take_in(&home, ".claude/projects/p/next.jsonl", &new);
        assert_eq!([home.ids(&["list"]), home.ids(&["search", "is:pinned"])], [["claude@next"], ["claude@next"]]);
        fs::remove_dir_all(home.path("cache")).unwrap();
    }
    assert_eq!(outlines(&home), ["Start here Started. More ok Again ok"]);
    home.run(&["delete", "claude@next"]);
    home.run(&["import", "--agents"]);
    assert_eq!(outlines(&home), [""; 0]);
}

#[test]
fn a_copy_of_an_earlier_reader_is_read_again_and_keeps_its_title_pin_and_redactions() {
    let (home, mut session) = (Sandbox::empty(), begun());
    session.turn("Read the output file", "Built.");
    session.turn("Use hunter22", "Used.");
    session.turn("Lost since", "Yes.");
    take_in(&home, CLAUDE_FILE, &session);
    for command in [&["pin", CLAUDE][..], &["rename", CLAUDE, "Mine"], &["redact", CLAUDE, "--text", "hunter22"]] {
        home.run(command);
    }
    let mut copy = home.json(&["show", CLAUDE]);
    copy["history"]["source"].as_object_mut().unwrap().retain(|field, _| field != "reader");
    home.write(&format!("store/agents/{CLAUDE}.json.zst"), zstd::encode_all(copy.to_string().as_bytes(), 1).unwrap());
    session.records[2]["message"]["content"] = "<task-notification></task-notification>\nRead the output file".into();
    session.records.truncate(6);
    take_in(&home, CLAUDE_FILE, &session);
    assert_eq!(outlines(&home), ["Start here Started. Built. Use [REDACTED:custom] Used. Lost since Yes."]);
    assert_eq!(home.ids(&["search", "is:pinned mine"]), [CLAUDE]);
}

#[test]
fn the_copies_of_format_1_gain_what_is_new_and_double_nothing() {
    let (home, fresh) = (Sandbox::empty(), Sandbox::empty());
    home.copy_fixture("format1_code", "store");
    for home in [&home, &fresh] {
        ["claude", "codex", "gemini"]
            .iter()
            .for_each(|it| home.copy_fixture(&format!("agents/{it}"), &format!(".{it}")));
        home.run(&["import", "--agents"]);
    }
    for id in sorted_ids(&fresh) {
        assert_eq!(outline(&home, &id), outline(&fresh, &id));
    }
}

#[test]
fn a_sub_agents_words_are_folded_and_found_after_those_of_a_conversation() {
    let home = Sandbox::empty();
    home.copy_fixture("agents/claude", ".claude");
    home.add_chat("1", "Put down that book", json!({"updated_at": 1}));
    home.run(&["import", "--agents"]);
    assert_eq!(home.ids(&["search", "\"put down\""]), ["1", CLAUDE]);
    assert_has(
        &home.run(&["show", CLAUDE]),
        "```text\nSub-agent: Put down an egret note\n\nThe other note is written.\n```",
    );
    assert!(!home.run(&["export", CLAUDE, "--no-tools", "-o", "-"]).contains("Put down"));
}

#[test]
fn commits_and_pull_requests_are_kept_with_the_session() {
    let (home, mut session) = (Sandbox::empty(), begun());
    session.call(
        "Bash",
        json!({"command": "git commit -am x"}),
        "[main 1a2b3c4] Add herons\n 1 file changed",
        json!({}),
    );
    take_in(&home, CLAUDE_FILE, &session);
    session.records.push(json!({"type": "pr-link", "prUrl": "https://example.com/a/b/pull/7"}));
    take_in(&home, CLAUDE_FILE, &session);
    assert_has(
        &home.run(&["show", CLAUDE]),
        "- Commits: 1a2b3c4 Add herons\n- Pull requests: https://example.com/a/b/pull/7\n",
    );
}

#[test]
fn a_headless_run_is_one_until_a_person_types_in_it() {
    let (home, mut session) = (Sandbox::empty(), begun());
    session.records[0]["entrypoint"] = "sdk-cli".into();
    take_in(&home, CLAUDE_FILE, &session);
    assert_eq!(home.ids(&["search", "is:headless"]), [CLAUDE]);
    session.turn("By hand", "ok");
    take_in(&home, CLAUDE_FILE, &session);
    assert_eq!(home.ids(&["search", "is:headless"]), [""; 0]);
}

#[test]
fn blame_goes_by_the_agents_own_account_and_a_secret_leaves_that_too() {
    let home = Sandbox::empty();
    let (before, after) = ("typed_by_hand = True\n", "typed_by_hand = True\nwritten_by_the_agent = 'hunter22'\n");
    home.write("p/a.py", after);
    home.write("p/README.md", "");
    let (path, mut session) =
        (home.path("p/a.py"), Claude { folder: home.path("p").to_str().unwrap().into(), ..Claude::default() });
    session.says(&["Add a line"]);
    let account = json!({"type": "update", "filePath": path, "originalFile": before, "content": after});
    session.call("Write", json!({"file_path": path, "content": after}), "Updated", account);
    take_in(&home, CLAUDE_FILE, &session);
    assert_has(&home.run(&["blame", "p/a.py:2"]), CLAUDE);
    assert_eq!(home.command(&["blame", "p/a.py:1"]).output().unwrap().stdout, b"");

    home.run(&["redact", CLAUDE, "--text", "hunter22"]);
    session.records.insert(0, json!({"type": "mode"}));
    session.call(
        "Write",
        json!({"file_path": "b", "content": "x"}),
        "",
        json!({"type": "create", "filePath": "b", "content": "x"}),
    );
    take_in(&home, CLAUDE_FILE, &session);
    let record =
        String::from_utf8(zstd::decode_all(&*home.snapshot("store/edits")[&format!("{CLAUDE}.zstd")]).unwrap())
            .unwrap();
    assert!(record.contains("typed_by_hand") && !record.contains("hunter22"), "{record}");
}

#[test]
fn what_was_deleted_or_redacted_does_not_come_back_under_another_id() {
    for (is_deleted, is_named) in [(true, true), (false, true), (false, false)] {
        let (home, mut old) = (Sandbox::empty(), begun());
        old.turn("Use hunter22", "Used.");
        take_in(&home, CLAUDE_FILE, &old);
        home.run(&["redact", CLAUDE, "--text", "hunter22"]);
        is_deleted.then(|| home.run(&["delete", CLAUDE]));
        let mut new = old.clone();
        new.turn("More", "ok");
        new.records.iter_mut().for_each(|record| record["sessionKind"] = "bg".into());
        old.records.extend(is_named.then(|| json!({"type": "continued-in", "continuedInSessionId": "next"})));
        home.write(CLAUDE_FILE, old.text());
        take_in(&home, ".claude/projects/p/next.jsonl", &new);
        let expected = (!is_deleted).then_some("Start here Started. Use [REDACTED:custom] Used. More ok");
        assert_eq!(outlines(&home), expected.as_slice());
    }
}

#[test]
fn a_redaction_reaches_a_sessions_fork_and_doubles_nothing() {
    let (home, other_file) = (Sandbox::empty(), CLAUDE_FILE.replace("aviary", "pond"));
    let (mut here, mut there) = (begun(), Claude { clock: 100, ..begun() });
    here.turn("Alder", "ok");
    take_in(&home, CLAUDE_FILE, &here);
    there.turn("Use hunter22", "ok");
    take_in(&home, &other_file, &there);
    home.run(&["redact", CLAUDE, "--text", "hunter22"]);
    assert_eq!(home.ids(&["search", "hunter22"]), [""; 0]);
    there.turn("Birch", "ok");
    take_in(&home, &other_file, &there);
    assert_eq!(outlines(&home)[1..], ["Start here Started. Use [REDACTED:custom] ok Birch ok"]);
}

#[test]
fn a_summary_is_the_title_wherever_it_is_in_the_file() {
    let (home, mut session) = (Sandbox::empty(), begun());
    session.turn("More", "ok");
    take_in(&home, CLAUDE_FILE, &session);
    session.records.push(json!({"type": "summary", "summary": "Herons", "leafUuid": "u2"}));
    take_in(&home, CLAUDE_FILE, &session);
    assert_eq!(home.json(&["show", CLAUDE])["title"], "Herons");
}
