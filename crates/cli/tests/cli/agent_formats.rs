//! The ways in which agents write a session, each of which must read as what was said and done.

use serde_json::{Value, json};

use crate::agent_files::*;
use crate::sandbox::*;

fn imported(files: &[(&str, String)]) -> Sandbox {
    let home = Sandbox::empty();
    files.iter().for_each(|(path, text)| home.write(path, text));
    home.run(&["import", "--agents"]);
    home
}

/// Each call's arguments, with its result.
fn exchanges(home: &Sandbox, id: &str) -> Vec<String> {
    let chat = home.json(&["show", id]);
    let pairs = chat["messages"].as_array().unwrap().windows(2).filter(|pair| pair[1]["role"] == "tool");
    let exchange = |pair: &[Value]| {
        let call = &pair[0]["tools"]["calls"][0];
        assert_eq!(call["id"], pair[1]["tools"]["call_id"]);
        format!(
            "{} {} = {}",
            call["id"].as_str().unwrap(),
            call["function"]["arguments"].as_str().unwrap(),
            pair[1]["content"].as_str().unwrap()
        )
    };
    pairs.map(exchange).collect()
}

#[test]
fn pi_copilot_and_opencode_2_are_read_as_they_wrote() {
    let home = Sandbox::empty();
    home.copy_fixture("agents/pi", ".pi");
    home.copy_fixture("agents/copilot", ".copilot");
    home.copy_fixture("agents/opencode2", "two");
    let database = rusqlite::Connection::open(home.path("two/opencode.db")).unwrap();
    database.execute_batch(&format!("PRAGMA foreign_keys = OFF; {}", home.read("two/opencode.sql"))).unwrap();
    home.run(&["import", "--agents", "two/export.json"]);
    let ids = sorted_ids(&home);
    let start = |[read, write, run]: [&str; 3]| {
        format!(
            "Write a note about herons|{read}()|done|{write}()|done|I wrote the heron note.|Say where they stand|edit()|done|\
            {run}()|done|{read}()|failed|The note now says where they stand."
        )
    };
    let (written, end) = ("The other note is written.", "What is left to do?|Nothing is left.");
    let ls = "!ls|egret.txt\nheron.txt\nnotes.txt\n";
    let expected = [
        format!(
            "{}|Delegate the second one|task()|done|sub-agent|sub create()|done|{written}|summary|{end}",
            start(["view", "create", "bash"])
        ),
        format!(
            "{}|Delegate the second one|subagent()|done|{written}|{ls}|summary|{end}",
            start(["read", "write", "shell"])
        ),
    ];
    assert_eq!([&ids[0], &ids[1]].map(|id| outline(&home, id).join("|")), expected);
    let pi = outline(&home, &ids[2]).join("|");
    assert!(
        pi.starts_with(&start(["read", "write", "bash"])) && pi.contains("|summary|!") && pi.ends_with(end),
        "{pi}"
    );
    for id in &ids {
        let chat = home.json(&["show", id]);
        assert_eq!(json!([chat["title"], chat["cwd"]]), json!(["Heron note", "/home/ada/aviary"]));
    }
    assert_has(&home.run(&["show", &ids[1]]), "File not found: missing.txt");
    assert_eq!(home.ids(&["search", "edited:./heron.txt"]).len(), 3);

    assert_eq!(home.run(&["import", "two"]), "Imported 0 chats; 1 brought up to date\n");
    let with_subagent = expected[1].replace("subagent()|done", "subagent()|done|sub-agent|sub write()|done");
    assert_eq!(outline(&home, &ids[1]).join("|"), with_subagent);
    assert!(!home.run(&["doctor"]).contains("unknown"));
}

#[test]
fn only_what_claude_code_added_is_left_out() {
    let notice =
        "<task-notification>\n<status>done</status>\n</task-notification>\nFull transcript available at: b.output";
    let typed =
        "Why does <system-reminder>x</system-reminder> follow\n<environment_context>y</environment_context> here?";
    let (printed, reminder) =
        ("a\n<system-reminder>\nin the file\n</system-reminder>", "\n\n<system-reminder>\nAdded\n</system-reminder>\n");
    let mut session = Claude::default();
    session.says(&[
        "<command-name>/effort</command-name><command-args>very high</command-args>",
        "<local-command-stdout>Set</local-command-stdout>",
    ]);
    session.turn(&format!("<ide_opened_file>a.rs</ide_opened_file>\n{typed}"), "Started.");
    session.call("Read", json!({}), &format!("1\t{typed}{reminder}"), json!({}));
    session.call("Bash", json!({}), printed, json!({"stdout": printed}));
    session.turn(notice, "Built.");
    let home = imported(&[(CLAUDE_FILE, session.text())]);
    assert_eq!(
        outline(&home, CLAUDE),
        ["/effort very high", typed, "Started.", "Read()", "done", "Bash()", "done", "Built."]
    );
    assert_eq!(exchanges(&home, CLAUDE), [format!("t {{}} = 1\t{typed}"), format!("t-2 {{}} = {printed}")]);
    assert_has(home.json(&["show", CLAUDE])["title"].as_str().unwrap(), "Why does");
}

#[test]
fn codex_has_each_prompt_once_in_every_layout_and_its_searches() {
    let said = |role: &str, text: &str| json!({"type": "message", "role": role, "content": [{"text": text}]});
    let event = |text: &str| json!({"type": "event_msg", "payload": {"type": "user_message", "message": text}});
    let search = |query: &str| json!({"type": "web_search_call", "status": "completed", "action": {"query": query}});
    let item = |item: Value| json!({"type": "response_item", "payload": item});
    let context = "<environment_context>\n<cwd>/a</cwd>\n</environment_context>";
    let bare = [json!({"id": "old", "timestamp": time(0), "instructions": null}), json!({"record_type": "state"})];
    let bare = [&bare[..], &[said("user", context), said("user", "Plan it"), said("assistant", "So.")]].concat();
    let in_editor = "# Context from my IDE setup:\n\n## Open tabs:\n- a.rs\n\n## My request:\nFix it";
    let current = [
        json!({"type": "session_meta", "payload": {"id": "new"}}),
        item(said("user", context)),
        item(said("user", "No event")),
        item(said("user", in_editor)),
        event(in_editor),
        item(search("medlar")),
        item(search("quince")),
        event("Event first"),
        item(said("user", "Event first")),
        item(said("user", "Warning: apply_patch was requested via shell")),
        item(said("user", "Warning: it fails")),
        event("Warning: it fails"),
    ];
    let home = imported(&[(".codex/sessions/a.jsonl", lines(&bare)), (".codex/sessions/b.jsonl", lines(&current))]);
    assert_eq!(outline(&home, "codex@old"), ["Plan it", "So."]);
    assert_eq!(home.json(&["show", "codex@old"])["cwd"], "/a");
    let expected =
        ["No event", "Fix it", "web_search()", "done", "web_search()", "done", "Event first", "Warning: it fails"];
    assert_eq!(outline(&home, "codex@new"), expected);
    assert_eq!(home.ids(&["search", "quince"]), ["codex@new"]);
}

#[test]
fn a_title_that_is_kept_elsewhere_follows_a_rename() {
    let home = Sandbox::empty();
    home.copy_fixture("agents/codex", ".codex");
    home.copy_fixture("agents/copilot", ".copilot");
    let (thread, session) = ("01a2b44a-2566-78e0-9fdc-72a03d86a2e8", "4bb764f9-faa5-4a11-b38c-eb866e464235");
    let title = |id: String| {
        home.run(&["import", "--agents"]);
        home.json(&["show", &id])["title"].clone()
    };
    for name in ["First name", "Fruit trees"] {
        home.write(".codex/session_index.jsonl", lines(&[json!({"id": thread, "thread_name": name})]));
        assert_eq!(title(format!("codex@{thread}")), name);
    }
    let sql = format!("CREATE TABLE threads(id, name); INSERT INTO threads VALUES ('{thread}', 'Ponds')");
    rusqlite::Connection::open(home.path(".codex/state_5.sqlite")).unwrap().execute_batch(&sql).unwrap();
    assert_eq!(title(format!("codex@{thread}")), "Ponds");
    home.write(&format!(".copilot/session-state/{session}/workspace.yaml"), "name: 'Egrets: a note'\r\n");
    assert_eq!(title(format!("copilot@{session}")), "Egrets: a note");
}

fn gemini(id: &str, at: i64, kind: &str, content: &str) -> Value {
    json!({"id": id, "timestamp": time(at), "type": kind, "content": content})
}

/// The hash is that of `/home/ada/aviary`.
fn gemini_header() -> Value {
    json!({"sessionId": "s", "projectHash": "9d9bf8e23eb7b70223cf45297249c5c10dd4cb155c67bb407f6c9cc10a0208f1"})
}

fn gemini_document(messages: &[Value]) -> String {
    let mut document = gemini_header();
    document["messages"] = messages.into();
    document.to_string()
}

#[test]
fn a_gemini_session_is_one_chat_whatever_files_it_is_in() {
    let mut reading = gemini("4", 4, "gemini", "Dig.");
    reading["toolCalls"] =
        json!([{"id": "c", "name": "read_file", "args": {"file_path": "/home/ada/aviary/doc/a.md"}}]);
    let first = [
        gemini("1", 1, "user", "Orchard"),
        gemini("n", 1, "user", "System: Please continue."),
        gemini("2", 2, "gemini", "Pears."),
    ];
    let delegated =
        [gemini("5", 3, "user", "Your task is to do a deep investigation"), gemini("6", 3, "gemini", "Found newts.")];
    let files = [
        (".gemini/tmp/p/chats/session-1.json", gemini_document(&first)),
        (".gemini/tmp/copy/chats/session-1.json", gemini_document(&first)),
        (".cache/.gemini/tmp/p/chats/session-2.json", gemini_document(&[gemini("3", 3, "user", "Pond"), reading])),
        (".gemini/tmp/p/chats/session-3.json", gemini_document(&delegated)),
    ];
    for start in 0..files.len() {
        let home = Sandbox::empty();
        for (path, text) in files.iter().cycle().skip(start).take(files.len()) {
            home.write(path, text);
            home.command(&["import", "--agents"]).output().unwrap();
        }
        assert_eq!(outline(&home, "gemini@s"), ["Orchard", "Pears.", "Pond", "sub-agent", "Dig.", "read_file()"]);
        let chat = home.json(&["show", "gemini@s"]);
        assert_eq!(json!([chat["title"], chat["cwd"]]), json!(["Orchard", "/home/ada/aviary"]));
        assert_eq!(home.ids(&["list"]), home.ids(&["search", "newts"]));
    }
}

#[test]
fn what_gemini_writes_again_is_neither_new_nor_a_rewind() {
    let turn = |ids: [&str; 2], at| [gemini(ids[0], at, "user", "Yes"), gemini(ids[1], at, "gemini", "Done.")];
    let summary = gemini("3", 3, "user", "<state_snapshot>\nAll\n</state_snapshot>");
    let compaction = [summary, gemini("4", 3, "gemini", "Got it. Thanks for the additional context!")];
    let patch = [json!({"$patch": {"removeIds": ["1", "2"]}})];
    let records = [
        &[gemini_header()][..],
        &turn(["1", "2"], 1),
        &turn(["1", "2"], 1),
        &compaction,
        &turn(["5", "6"], 3),
        &patch,
        &turn(["7", "8"], 4),
    ]
    .concat();
    let home = Sandbox::empty();
    for end in 2..=records.len() {
        home.write(".gemini/tmp/p/chats/session-1.jsonl", lines(&records[..end]));
        home.run(&["import", "--agents"]);
    }
    assert_eq!(outline(&home, "gemini@s"), ["Yes", "Done.", "summary", "Yes", "Done."]);
    assert!(!home.path("store/archive").exists());
}

#[test]
fn a_path_from_windows_is_in_its_project_in_any_case() {
    let mut writing = gemini("2", 2, "gemini", "");
    let arguments = json!({"file_path": r"C:\Users\Ada\Aviary\src\a.rs", "content": "x"});
    writing["toolCalls"] =
        json!([{"id": "c", "name": "write_file", "args": arguments, "status": "success", "result": []}]);
    let session = gemini_document(&[gemini("1", 1, "user", "Write"), writing]);
    let home = imported(&[
        (".gemini/tmp/p/chats/session-1.json", session),
        (".gemini/tmp/p/.project_root", r"c:\users\ada\aviary".into()),
    ]);
    assert_eq!(home.ids(&["search", "edited:./src/a.rs"]), ["gemini@s"]);
}

#[test]
fn opencodes_old_files_are_read_and_an_id_that_is_used_again_keeps_its_own_result() {
    let part = |fruit: &str| {
        let state = json!({"status": "completed", "input": {"command": fruit}, "output": format!("holds {fruit}")});
        json!({"type": "tool", "tool": "bash", "callID": "c", "state": state}).to_string()
    };
    let files = [
        ("session/p/ses_a.json", json!({"id": "ses_a", "title": "Fruit", "time": {}}).to_string()),
        ("message/ses_a/msg_1.json", json!({"role": "user", "time": {"created": 1}}).to_string()),
        ("message/ses_a/msg_2.json", json!({"role": "assistant", "time": {"created": 2}}).to_string()),
        ("part/msg_1/prt_1.json", json!({"type": "text", "text": "Look"}).to_string()),
        ("part/msg_2/prt_2.json", part("pears")),
        ("part/msg_2/prt_3.json", part("plums")),
    ];
    let home = Sandbox::empty();
    files.iter().for_each(|(path, text)| home.write(&format!(".local/share/opencode/storage/{path}"), text));
    assert_eq!(home.run(&["import", "--agents"]), "opencode: Imported 1 chat\n");
    assert_eq!(
        exchanges(&home, "opencode@ses_a"),
        [r#"c {"command":"pears"} = holds pears"#, r#"c-2 {"command":"plums"} = holds plums"#]
    );
    assert_eq!(home.run(&["import", ".local/share/opencode"]), "Imported 0 chats; 1 already there\n");
}

#[test]
fn pi_goes_on_from_any_entry_and_keeps_what_it_left() {
    let entry = |id: &str, parent: &str, role: &str| json!({"type": "message", "id": id, "parentId": parent, "message": {"role": role, "content": [{"type": "text", "text": id}]}});
    let records = [
        json!({"type": "session", "id": "s", "cwd": "/a"}),
        entry("Ask", "", "user"),
        entry("half", "Ask", "assistant"),
        entry("zebras", "half", "assistant"),
        json!({"type": "model_change", "id": "m", "parentId": "half", "modelId": "small"}),
        entry("Again", "m", "user"),
    ];
    let home = Sandbox::empty();
    for end in 2..=records.len() {
        home.write(".pi/agent/sessions/a/1_s.jsonl", lines(&records[..end]));
        home.run(&["import", "--agents"]);
    }
    assert_eq!(outline(&home, "pi@s"), ["Ask", "half", "Again"]);
    assert_eq!(home.ids(&["search", "zebras"]), ["pi@s"]);
}

#[test]
fn a_changed_format_shows_in_doctor_and_a_file_of_nothing_else_fails() {
    let mut session = Claude::default();
    session.turn("Hello", "Hi");
    session.records.extend(vec![json!({"type": "hologram", "version": "9.1"}); 2]);
    let home = imported(&[(CLAUDE_FILE, session.text())]);
    assert_has(&home.run(&["doctor"]), "Claude Code 9.1: 2 records of unknown kinds (hologram: 2)");
    home.write("new.json", json!({"info": {"id": "ses_1"}, "messages": [{"type": "turn"}]}).to_string());
    home.refuses(&["import", "new.json"], "new.json: no message was found in it, only records of unknown kinds: turn");
    home.write(
        "sub.json",
        json!({"info": {"id": "ses_2", "parentID": "ses_0"}, "messages": [{"type": "user", "text": "Go"}]}).to_string(),
    );
    home.write(
        "empty.json",
        json!({"info": {"id": "ses_3"}, "messages": [{"type": "user", "blocks": []}]}).to_string(),
    );
    home.refuses(&["import", "empty.json"], "empty.json: no message was found in it");
    home.refuses(&["import", "sub.json"], "its session ses_0 is not in the store");
}

#[test]
fn the_same_words_in_a_gemini_sessions_other_file_are_another_turn_after_an_upgrade_too() {
    let turn = |at, reply| gemini_document(&[gemini(reply, at, "user", "Yes"), gemini("r", at + 1, "gemini", reply)]);
    let home = imported(&[(".gemini/tmp/p/chats/session-2.json", turn(5, "Dig."))]);
    let mut copy = home.json(&["show", "gemini@s"]);
    copy["history"]["source"]["reader"] = 0.into();
    home.write("store/agents/gemini@s.json.zst", zstd::encode_all(copy.to_string().as_bytes(), 1).unwrap());
    home.write(".gemini/tmp/p/chats/session-1.json", turn(1, "Pears."));
    home.run(&["import", "--agents"]);
    assert_eq!(outline(&home, "gemini@s"), ["Yes", "Pears.", "Yes", "Dig."]);
}
