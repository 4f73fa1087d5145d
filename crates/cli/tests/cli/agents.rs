//! Importing the sessions of other agents, from the files that the programs themselves wrote.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::agent_files::*;
use crate::sandbox::*;

const SESSION: &str = "ade7243a-5e71-4ca1-9edb-98669c7c09f5";
const CODEX: &str = "codex@01a2b44a-2566-78e0-9fdc-72a03d86a2e8";
const CODEX_FILE: &str =
    ".codex/sessions/2026/12/26/rollout-2026-12-26T21-38-07-01a2b44a-2566-78e0-9fdc-72a03d86a2e8.jsonl";
const GEMINI: &str = "gemini@e2aa38c3-33b5-4f5f-bfc7-ade74a5f9bf0";
const GEMINI_FILE: &str = ".gemini/tmp/aviary/chats/session-2026-12-26T21-28-e2aa38c3.jsonl";
const OPENCODE: &str = "opencode@ses_d4bbe847effekkLAgRdiGscSjl";
const OPENCODE_FOLDER: &str = ".local/share/opencode";
const ALL: [&str; 4] = [CLAUDE, CODEX, GEMINI, OPENCODE];
const LATER: &str = "2027-01-05T10:00:00Z";

/// A home in which all four have been used.
fn used_home() -> Sandbox {
    let home = Sandbox::empty();
    ["claude", "codex", "gemini"].iter().for_each(|it| home.copy_fixture(&format!("agents/{it}"), &format!(".{it}")));
    home.copy_fixture("agents/opencode", OPENCODE_FOLDER);
    database(&home).execute_batch(&home.read(&format!("{OPENCODE_FOLDER}/opencode.sql"))).unwrap();
    home
}

fn imported_home() -> Sandbox {
    let home = used_home();
    home.run(&["import", "--agents"]);
    home
}

fn database(home: &Sandbox) -> Connection {
    let database = Connection::open(home.path(OPENCODE_FOLDER).join("opencode.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF").unwrap();
    database
}

fn append(home: &Sandbox, file: &str, records: &[Value]) {
    home.write(file, records.iter().fold(home.read(file), |text, record| format!("{text}{record}\n")));
}

fn claude_prompt(text: &str, parent: &str) -> Value {
    json!({"type": "user", "parentUuid": parent, "timestamp": LATER, "message": {"content": text}})
}

#[test]
fn each_agents_session_is_one_chat_with_its_turns_and_facts_and_no_noise() {
    let home = imported_home();
    assert_eq!(sorted_ids(&home), ALL);
    let turns = |write: &str, delegate: &str, last: &str| {
        let (write, edit, delegate) = (format!("{write}()"), format!("sub {write}()"), format!("{delegate}()"));
        let first = ["Write a note about herons", &write, "done", "I wrote the heron note.", "Delegate the second one"];
        first
            .into_iter()
            .chain([&delegate, "done", "sub-agent", &edit, "done", last])
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let written = "The other note is written.";
    let compacted = ["summary", "What do they eat?", "They eat fish."].map(String::from);
    let herons = "Write a note about herons";
    for (id, mut expected, title, model, branch) in [
        (CLAUDE, [turns("Write", "Agent", written), compacted.into()].concat(), herons, "claude-opus-5-6", "notes"),
        (CODEX, turns("apply_patch", "spawn_agent", written), herons, "gpt-5.5", "notes"),
        (GEMINI, turns("write_file", "invoke_agent", written), herons, "gemini-2.5-flash", ""),
        (OPENCODE, turns("write", "task", written), "Heron note", "small", ""),
    ] {
        if id == CODEX {
            // It does not wait for its sub-agent, and speaks again when that is done.
            expected.push("They eat fish.".into());
        }
        assert_eq!(outline(&home, id), expected, "{id}");
        let chat = home.json(&["show", id]);
        let (extras, call) = (&chat["history"], &chat["messages"][1]);
        assert_eq!(json!([chat["title"], chat["settings"]["model"]]), json!([title, model]));
        assert_eq!(json!([chat["cwd"], call["_meta"]["cwd"]]), json!(["/home/ada/aviary", "/home/ada/aviary"]));
        assert_eq!((extras["branch"].as_str().unwrap_or_default(), &extras["tokens"]), (branch, &json!(120)));
        assert_has(call["reasoning"]["content"].as_str().unwrap(), "The note needs one line");
        let times =
            [&extras["created_at"], &extras["notes"][1]["at"], &chat["updated_at"]].map(|it| it.as_i64().unwrap());
        assert!(times.is_sorted() && times[0] > 1_798_320_000 && times[2] < 1_798_322_000, "{times:?}");
    }
    assert_eq!(home.json(&["show", CLAUDE])["history"]["source"]["usage"], json!([500, 100]));
}

#[test]
fn a_folder_or_a_file_is_recognised_wherever_it_is() {
    let home = used_home();
    home.write("loose/full.jsonl", home.read(GEMINI_FILE));
    let database = format!("{OPENCODE_FOLDER}/opencode.db");
    for (path, id) in [
        (".claude", CLAUDE),
        (".claude/projects/-home-ada-aviary", CLAUDE),
        (CLAUDE_FILE, CLAUDE),
        (".codex", CODEX),
        (CODEX_FILE, CODEX),
        (".gemini", GEMINI),
        (".gemini/tmp/aviary", GEMINI),
        ("loose", GEMINI),
        (OPENCODE_FOLDER, OPENCODE),
        (&database, OPENCODE),
    ] {
        assert_eq!(home.run(&["import", path]), "Imported 1 chat\n", "{path}");
        assert_eq!(home.ids(&["list"]), [id]);
        fs::remove_dir_all(home.path("store")).unwrap();
    }
}

#[test]
fn the_agents_own_variables_say_where_they_are() {
    let (home, elsewhere) = (Sandbox::empty(), used_home());
    assert_has(&home.run(&["import", "--agents"]), "No session of");
    let mut command = home.command(&["import", "--agents"]);
    let places = [("CLAUDE_CONFIG_DIR", ".claude"), ("CODEX_HOME", ".codex"), ("GEMINI_CLI_HOME", "")];
    command.envs(places.map(|(variable, folder)| (variable, elsewhere.path(folder))));
    stdout(command.env("OPENCODE_DB", elsewhere.path(OPENCODE_FOLDER).join("opencode.db")));
    assert_eq!(sorted_ids(&home), ALL);
}

#[test]
fn a_second_import_changes_nothing_and_none_writes_to_an_agent() {
    let home = used_home();
    let theirs = || [".claude", ".codex", ".gemini", OPENCODE_FOLDER].map(|folder| home.snapshot(folder));
    let before = theirs();
    home.run(&["import", "--agents"]);
    let store = home.snapshot("store");
    for _ in ["with the ledger", "without it"] {
        assert_eq!(home.run(&["import", "--agents"]).matches("Imported 0 chats; 1 already there").count(), 4);
        fs::remove_dir_all(home.path("cache")).unwrap();
    }
    assert!(home.snapshot("store") == store && theirs() == before);
}

#[test]
fn a_copy_outlives_its_source_and_the_limits_and_stays_out_of_the_originals_files() {
    let home = imported_home();
    fs::remove_dir_all(home.path(".claude")).unwrap();
    home.add_chat("1", "Ours", json!({}));
    home.run(&["import", "--agents"]);
    home.run(&["reindex"]);
    assert_eq!(home.read_json("store/index.json").as_object().unwrap().keys().collect::<Vec<_>>(), ["1"]);
    assert_eq!(home.snapshot("store/chats").len(), 1);
    assert!(home.snapshot("store/agents")[&format!("{CLAUDE}.json.zst")].starts_with(b"\x28\xb5\x2f\xfd"));
    home.run(&["prune", "--keep", "1"]);
    assert_eq!(home.ids(&["search", "what do they eat"]), [CLAUDE]);

    home.run(&["export", "--all", "-o", "backup.json"]);
    let before = outline(&home, CLAUDE);
    fs::remove_dir_all(home.path("store")).unwrap();
    home.run(&["import", "backup.json"]);
    assert_eq!((outline(&home, CLAUDE), home.snapshot("store/agents").len()), (before, 4));
}

#[test]
fn a_growing_session_is_read_from_where_it_stopped_past_broken_and_unfinished_lines() {
    let home = imported_home();
    let (before, next) = (outline(&home, CLAUDE), claude_prompt("And in winter?", "a").to_string());
    // A reader that started again would see this change.
    let start = home.read(CLAUDE_FILE).replace("about herons", "about storks") + "{broken\n[1]\n{\"type\":\"new\"}\n";
    home.write(CLAUDE_FILE, format!("{start}{}", &next[..30]));
    home.run(&["import", ".claude"]);
    assert_eq!(outline(&home, CLAUDE), before);
    home.write(CLAUDE_FILE, format!("{start}{next}\r\n"));
    assert_has(&home.run(&["import", ".claude"]), "1 brought up to date");
    assert_eq!(outline(&home, CLAUDE), [before, vec!["And in winter?".into()]].concat());
}

#[test]
fn reading_in_any_pieces_gives_what_reading_at_once_does() {
    for (file, id) in [(CLAUDE_FILE, CLAUDE), (CODEX_FILE, CODEX), (GEMINI_FILE, GEMINI)] {
        let (whole, pieces) = (used_home(), used_home());
        whole.run(&["import", file]);
        let text = whole.read(file).into_bytes();
        for end in (text.len() / 3..text.len()).step_by(text.len() / 23).chain([text.len()]) {
            pieces.write(file, &text[..end]);
            pieces.run(&["import", file]);
        }
        assert_eq!(pieces.json(&["show", id])["messages"], whole.json(&["show", id])["messages"]);
        assert!(!pieces.path("store/archive").exists());
    }
}

#[test]
fn turns_that_were_taken_back_leave_the_chat_and_are_still_found() {
    let home = imported_home();
    append(&home, CLAUDE_FILE, &[claude_prompt("Try zebras", "a"), claude_prompt("Try yaks", "a")]);
    let rolled_back = json!({"type": "thread_rolled_back", "num_turns": 1});
    append(&home, CODEX_FILE, &[json!({"type": "event_msg", "payload": rolled_back})]);
    append(&home, GEMINI_FILE, &[json!({"$rewindTo": "0b992c27-663d-47b9-85c4-331f45cbffe4"})]);
    let sql = "UPDATE part SET data = replace(data, 'Delegate the', 'Skip the'), time_updated = time_updated + 1";
    database(&home).execute_batch(sql).unwrap();
    home.run(&["import", "--agents"]);
    assert_eq!(outline(&home, CLAUDE)[13..], ["They eat fish.", "Try yaks"]);
    assert_eq!(home.ids(&["search", "zebras"]), [CLAUDE]);
    for id in [CODEX, GEMINI, OPENCODE] {
        assert!(!outline(&home, id).iter().any(|said| said.contains("Delegate")), "{id}");
        assert_eq!(home.run(&["show", id]).matches("Delegate the second one").count(), 1, "{id}");
    }
}

#[test]
fn an_older_file_of_a_session_takes_nothing_away() {
    let home = imported_home();
    let before = outline(&home, CLAUDE);
    home.write(CLAUDE_FILE, &home.read(CLAUDE_FILE).as_bytes()[..20_000]);
    home.run(&["import", "--agents"]);
    assert_eq!(outline(&home, CLAUDE), before);
}

#[test]
fn a_refused_edit_has_failed_and_titles_come_from_the_agent() {
    let home = used_home();
    let call = json!({"type": "tool_use", "id": "t9", "name": "Edit", "input": {}});
    let refusal = json!({"type": "tool_result", "tool_use_id": "t9", "is_error": true, "content": "Rejected"});
    let progress = |kind: &str, block: &Value| {
        let inner = json!({"type": kind, "message": {"content": [block]}});
        json!({"type": "progress", "data": {"type": "agent_progress", "message": inner}})
    };
    let titles =
        [json!({"type": "custom-title", "customTitle": "Mine"}), json!({"type": "ai-title", "aiTitle": "Its"})];
    append(&home, CLAUDE_FILE, &[&[progress("assistant", &call), progress("user", &refusal)][..], &titles].concat());
    let items = [
        json!({"type": "function_call", "call_id": "c9", "name": "exec_command", "arguments": "{}"}),
        json!({"type": "function_call_output", "call_id": "c9", "output": "Process exited with code 2\nOutput:\n"}),
    ];
    append(&home, CODEX_FILE, &items.map(|item| json!({"type": "response_item", "payload": item})));
    home.write(".codex/session_index.jsonl", json!({"id": CODEX[6..], "thread_name": "Birds"}).to_string());
    home.run(&["import", "--agents"]);
    assert_eq!(outline(&home, CLAUDE)[14..], ["sub Edit()", "failed"]);
    assert_eq!(outline(&home, CODEX)[12..], ["exec_command()", "failed"]);
    assert_eq!([CLAUDE, CODEX].map(|id| home.json(&["show", id])["title"].clone()), ["Mine", "Birds"]);
}

#[test]
fn a_codex_thread_is_read_through_its_base_also_when_that_is_compressed() {
    let home = used_home();
    let text = home.read(CODEX_FILE);
    let end = text.find("\"task_complete\"").and_then(|at| Some(at + text[at..].find('\n')? + 1));
    home.write(&format!("{CODEX_FILE}.zst"), zstd::encode_all(text.as_bytes(), 1).unwrap());
    fs::remove_file(home.path(CODEX_FILE)).unwrap();
    let meta = json!({"id": "fork", "history_base": {"thread_id": CODEX[6..], "end_byte_offset": end}});
    let prompt = json!({"type": "event_msg", "payload": {"type": "user_message", "message": "Now cranes"}});
    let file = format!("{}\n{prompt}\n", json!({"type": "session_meta", "payload": meta}));
    home.write(".codex/archived_sessions/rollout-fork.jsonl", file);
    assert_eq!(home.run(&["import", ".codex"]), "Imported 2 chats\n");
    assert_eq!(outline(&home, "codex@fork"), [&outline(&home, CODEX)[..4], &["Now cranes".into()]].concat());
}

#[test]
fn opencode_is_read_while_it_writes_and_in_the_tables_of_its_next_version() {
    let home = imported_home();
    let writer = database(&home);
    let sql = r#"
        CREATE TABLE session_v2 AS SELECT * FROM session WHERE parent_id IS NULL;
        UPDATE session_v2 SET id = 'two';
        INSERT INTO session_message VALUES ('m1', 'two', 'user', 1, 1, 1, '{"text": "Hello"}'),
            ('m2', 'two', 'assistant', 2, 2, 2, '{"content": [{"type": "text", "text": "Hi"}]}');
        UPDATE part SET data = replace(data, 'note is written', 'note is ready'), time_updated = time_updated + 1"#;
    writer.execute_batch(sql).unwrap();
    let before = home.snapshot(OPENCODE_FOLDER);
    home.run(&["import", "--agents"]);
    assert!(home.snapshot(OPENCODE_FOLDER) == before);
    assert_eq!(outline(&home, OPENCODE).last().unwrap(), "The other note is ready.");
    assert_eq!(outline(&home, "opencode@two"), ["Hello", "Hi"]);

    let copied = Sandbox::empty();
    ["opencode.db", "opencode.db-wal"].iter().for_each(|name| copied.write(&format!("a?b/{name}"), &before[*name]));
    assert_eq!(copied.run(&["import", "a?b"]), "Imported 2 chats\n");
    assert_eq!(copied.snapshot("a?b").len(), 2);
}

#[test]
fn sessions_that_are_one_json_document_are_read_too() {
    let home = Sandbox::empty();
    let messages =
        json!([{"id": "1", "type": "user", "content": "Hello"}, {"id": "2", "type": "gemini", "content": "Hi"}]);
    let gemini = json!({"sessionId": "old", "projectHash": "0", "messages": messages});
    home.write(".gemini/tmp/0/chats/session-1.json", format!("\u{feff}{gemini:#}"));
    let message = json!({"info": {"role": "user"}, "parts": [{"type": "text", "text": "Hello"}]});
    home.write("export.json", format!("{:#}", json!({"info": {"id": "ses_1"}, "messages": [message]})));
    home.run(&["import", "--agents", "export.json"]);
    assert_eq!([outline(&home, "gemini@old"), outline(&home, "opencode@ses_1")], [vec!["Hello", "Hi"], vec!["Hello"]]);
}

#[test]
fn a_deleted_session_does_not_come_back() {
    let home = imported_home();
    home.run(&["delete", CLAUDE]);
    ["store/trash", "cache"].iter().for_each(|folder| fs::remove_dir_all(home.path(folder)).unwrap());
    append(&home, CLAUDE_FILE, &[claude_prompt("More", "a")]);
    home.run(&["import", "--agents"]);
    assert_eq!(sorted_ids(&home), ALL[1..]);
}

#[test]
fn a_session_that_is_a_chat_of_ours_shows_once_and_gets_the_turns_had_elsewhere() {
    let home = imported_home();
    let prompt = json!({"role": "user", "content": "Delegate the second one", "history": {"typed": "Delegate #{it}"}});
    let messages = json!([prompt, {"role": "llm", "content": "Done"}]);
    home.add_chat("1", "", json!({"messages": messages, "history": {"acp_session": SESSION}}));
    for _ in 0..2 {
        home.run(&["import", "--agents"]);
        assert_eq!(sorted_ids(&home), ["1", CODEX, GEMINI, OPENCODE]);
        assert_eq!(outline(&home, "1"), ["Delegate the second one", "Done", "What do they eat?", "They eat fish."]);
        fs::remove_dir_all(home.path("cache")).unwrap();
    }
    home.run(&["delete", "1"]);
    home.run(&["import", "--agents"]);
    assert_eq!(sorted_ids(&home), ALL[1..]);
}

#[test]
fn the_agent_filter_finds_copies_and_our_own_chats_with_that_agent() {
    let home = imported_home();
    home.add_chat("1", "Ours", json!({"adapter": "gemini_cli"}));
    assert_eq!(home.ids(&["search", "agent:codex herons"]), [CODEX]);
    let mut found = home.ids(&["search", "agent:gem"]);
    found.sort();
    assert_eq!(found, ["1", GEMINI]);
}

#[test]
fn each_agents_edits_are_found_and_blamed_a_sub_agents_too() {
    let home = imported_home();
    home.write("aviary/heron.txt", "Herons stand still.\n");
    home.write("aviary/README.md", "");
    assert_eq!(home.run(&["move", "/home/ada/aviary", "aviary"]), "Moved 4 chats\n");
    for query in ["edited:./heron.txt", "edited:./egret.txt"] {
        assert_eq!(home.ids(&["search", query]).len(), 4, "{query}");
    }
    let blamed = home.run(&["blame", "aviary/heron.txt:1"]);
    assert!(ALL.iter().any(|id| blamed.contains(id)), "{blamed}");
    assert_has(&blamed, "Write a note about herons");
}

#[test]
fn doctor_names_what_gave_no_message_and_a_damaged_copy() {
    let home = used_home();
    home.write(".codex/sessions/rollout-new.jsonl", "{\"v\":9,\"turn\":{\"text\":\"Hello\"}}\n");
    home.write(&format!("{OPENCODE_FOLDER}/opencode-beta.db"), "Not a database, though long enough for a header");
    home.write(
        ".claude/projects/p/a.jsonl",
        json!({"type": "user", "sessionId": "../x", "message": {"content": "Hi"}}).to_string(),
    );
    let (output, complaints) = home.fail(&["import", "--agents"]);
    assert_has(&output, "codex: Imported 1 chat\n");
    assert_has(&complaints, "rollout-new.jsonl: no message was found in it, only records of unknown kinds");
    assert_has(&complaints, "opencode-beta.db: file is not a database");
    assert_has(&complaints, "is not a valid id");
    assert_eq!(sorted_ids(&home), ALL);
    assert_has(&home.run(&["doctor"]), "rollout-new.jsonl: no message was found in it");
    home.write(&format!("store/agents/{CLAUDE}.json.zst"), "damaged");
    assert_has(&home.fail(&["doctor"]).0, "json.zst: it cannot be unpacked");
}

#[test]
fn a_secret_that_was_removed_from_a_copy_is_not_read_in_again() {
    let (home, prompt) = (used_home(), format!("Use {}", token()));
    append(&home, CLAUDE_FILE, &[claude_prompt(&prompt, "a")]);
    home.run(&["import", "--agents"]);
    assert_has(&home.run(&["redact", CLAUDE]), "Removed 1 secret");
    // Without the cache, and with a file that has been rewritten, all of it is read again.
    fs::remove_dir_all(home.path("cache")).unwrap();
    home.write(CLAUDE_FILE, format!("{{}}\n{}", home.read(CLAUDE_FILE)));
    append(&home, CLAUDE_FILE, &[claude_prompt(&format!("{prompt} again"), "b")]);
    home.run(&["import", "--agents"]);
    let note = home.run(&["export", CLAUDE, "--no-redact", "-o", "-"]);
    assert_eq!((note.matches(TOKEN_LABEL).count(), note.contains(&token())), (2, false), "{note}");
}

fn codex_event(event: Value) -> Value {
    json!({"type": "event_msg", "timestamp": LATER, "payload": event})
}

#[test]
fn our_chat_gets_every_turn_of_the_terminal_once() {
    let prompt = |text| json!({"role": "user", "content": text});
    let file = json!({"role": "user", "content": "A file", "opts": {"visible": false}});
    let [first, second, third] = ["Write a note", "Delegate the second one", "What do they eat?"].map(prompt);
    for (messages, first_as_sent) in [
        (
            json!([first, prompt("On herons"), second]),
            r"What was said:\n\n<transcript>\nWrite a note\n</transcript>\nOn herons",
        ),
        (json!([second, prompt("/compact")]), "Write a note about herons"),
        (json!([file, first, third]), r"A file\nWrite a note"),
    ] {
        let home = used_home();
        home.write(CLAUDE_FILE, home.read(CLAUDE_FILE).replace("Write a note about herons", first_as_sent));
        home.add_chat("1", "", json!({"title": "Z", "messages": messages, "history": {"acp_session": SESSION}}));
        append(&home, CLAUDE_FILE, &[claude_prompt("And puffins?", "new")]);
        for _ in 0..2 {
            home.run(&["import", "--agents"]);
            assert_eq!(outline(&home, "1").last().unwrap(), "And puffins?");
            let note = home.run(&["export", "1", "-o", "-"]);
            for said in ["Write a note", "Delegate the second one\n", "And puffins?"] {
                assert_eq!(note.matches(said).count(), 1, "{said} in {note}");
            }
            fs::remove_dir_all(home.path("cache")).unwrap();
        }
    }
}

#[test]
fn a_short_prompt_in_the_editor_is_not_taken_for_a_longer_one_in_the_terminal() {
    let home = Sandbox::empty();
    let turn = |prompt: &str, reply: &str| {
        [claude_prompt(prompt, prompt), json!({"type": "assistant", "timestamp": LATER, "message": {"content": reply}})]
    };
    home.write(CLAUDE_FILE, "");
    append(&home, CLAUDE_FILE, &[turn("look at the tests", "Two fail."), turn("ok", "Mended.")].concat());
    let messages = json!([{"role": "user", "content": "ok"}, {"role": "llm", "content": "Mended."}]);
    home.add_chat("1", "", json!({"title": "Z", "messages": messages, "history": {"acp_session": SESSION}}));
    home.run(&["import", "--agents"]);
    let shown = home.run(&["show", "1"]);
    let said = shown.lines().filter(|line| line.starts_with(char::is_alphabetic));
    assert_eq!(said.collect::<Vec<_>>(), ["look at the tests", "Two fail.", "ok", "Mended."]);
}

#[test]
fn a_chat_that_takes_the_place_of_a_copy_has_its_pin_and_title() {
    let home = imported_home();
    home.run(&["pin", CLAUDE]);
    home.run(&["rename", CLAUDE, "Mine"]);
    home.add_chat("1", "What do they eat?", json!({"history": {"acp_session": SESSION}}));
    home.run(&["import", "--agents"]);
    assert_eq!(home.ids(&["search", "is:pinned mine delegate"]), ["1"]);
}

#[test]
fn a_copy_that_is_undeleted_gets_what_was_said_meanwhile() {
    let home = imported_home();
    home.run(&["delete", CLAUDE]);
    append(&home, CLAUDE_FILE, &[claude_prompt("And puffins?", "new")]);
    home.run(&["import", "--agents"]);
    home.run(&["undelete", CLAUDE]);
    home.run(&["import", "--agents"]);
    assert_eq!(home.ids(&["search", "puffins"]), [CLAUDE]);
}

#[test]
fn a_backup_of_a_copy_in_other_words_makes_no_second_one() {
    let home = imported_home();
    home.run(&["export", "--all", "-o", "backup.json"]);
    home.run(&["redact", CLAUDE, "--text", "They eat fish"]);
    home.run(&["import", "backup.json"]);
    assert_eq!(sorted_ids(&home), ALL);
    assert_eq!(home.json(&["search", "agent:claude \"they eat fish\""]), json!([]));
}

#[test]
fn a_patch_that_codex_only_reports_is_an_edit() {
    let home = used_home();
    let changes = json!({
        "/a/new.py": {"type": "add", "content": "def f():\n    return 1\n"},
        "/a/old.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-  x = 1\n+  x = 2\n"},
    });
    let event = json!({"type": "patch_apply_end", "call_id": "own", "success": true, "changes": changes});
    append(&home, CODEX_FILE, &[codex_event(event)]);
    home.run(&["import", "--agents"]);
    let note = home.run(&["export", CODEX, "-o", "-"]);
    ["def f():\n    return 1\n", "-  x = 1\n+  x = 2\n"].iter().for_each(|code| assert_has(&note, code));
    assert_eq!(home.ids(&["search", "edited:old.py"]), [CODEX]);
}

#[test]
fn a_rollback_takes_back_just_its_turns_and_loses_none() {
    for (count, is_last_turn_left) in [(1, true), (4, false)] {
        let home = used_home();
        let image = json!({"type": "user_message", "message": "", "local_images": ["a.png"]});
        let rollback = json!({"type": "thread_rolled_back", "num_turns": count});
        append(&home, CODEX_FILE, &[codex_event(image), codex_event(rollback)]);
        home.run(&["import", "--agents"]);
        assert_eq!(outline(&home, CODEX).last().unwrap() == "They eat fish.", is_last_turn_left);
        assert_eq!(home.ids(&["search", "agent:codex delegate"]), [CODEX]);
    }
}

#[test]
fn what_opencode_has_undone_is_in_the_archive() {
    let home = used_home();
    let undo =
        r#"UPDATE session SET revert = '{"messageID":"msg_2b442723600137p4ubiFb4vOZu"}' WHERE parent_id IS NULL"#;
    database(&home).execute_batch(undo).unwrap();
    home.run(&["import", "--agents"]);
    assert!(!outline(&home, OPENCODE).contains(&"Delegate the second one".into()));
    assert_eq!(home.ids(&["search", "agent:opencode delegate"]), [OPENCODE]);
}
