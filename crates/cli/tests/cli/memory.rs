//! What the memory tools answer.

use serde_json::{Value, json};

use crate::mcp_client::Client;
use crate::sandbox::*;

fn said(role: &str, content: &str) -> Vec<Value> {
    vec![json!({"role": role, "content": content})]
}

fn call(name: &str, arguments: Value, output: &str) -> Vec<Value> {
    let call = json!({"id": "c", "function": {"name": name, "arguments": arguments.to_string()}});
    vec![
        json!({"role": "llm", "tools": {"calls": [call]}}),
        json!({"role": "tool", "content": output, "tools": {"call_id": "c"}}),
    ]
}

fn filler(topic: &str, lines: usize) -> String {
    (0..lines).map(|line| format!("Line {line} is about {topic}, and says little else.\n")).collect()
}

/// A long chat in which a failure is printed, wrongly explained, and then explained rightly in other words.
fn debugging() -> Sandbox {
    let home = Sandbox::empty();
    let log = filler("booting", 400) + "uploader: checksum mismatch in shard 7\n" + &filler("stopping", 400);
    let messages = [
        said("user", "Tidy the docs"),
        said("llm", &filler("the docs", 600)),
        said("user", "The nightly uploader crashes"),
        call("run_command", json!({"cmd": "journalctl -u uploader"}), &log),
        said("llm", "The nightly uploader probably crashes because the disk is full."),
        said("user", "No, there is plenty left"),
        said("llm", "Right. Two cron entries race for one lock."),
        said("user", "Now the icons"),
        said("llm", &(filler("the icons", 600) + "All icons are drawn.")),
    ];
    home.add_chat("long", "", json!({"title": "Chores", "messages": messages.concat()}));
    home
}

/// The last offset before `text`.
fn offset_of(answer: &str, text: &str) -> usize {
    let before = answer.split_once(text).unwrap_or_else(|| panic!("no {text:?} in {answer}")).0;
    before.rsplit_once("offset ").unwrap().1.split([']', '.']).next().unwrap().parse().unwrap()
}

fn ids(answer: &str) -> Vec<&str> {
    answer.lines().filter_map(|line| line.strip_prefix("Id: ")).collect()
}

#[test]
fn an_answer_has_the_passage_its_later_correction_and_nothing_weak() {
    let home = debugging();
    let answer = Client::new(&home, &[]).search(json!({"keywords": "why did the nightly uploader crash?"}));
    let offsets = ["User: The nightly", "disk is full.", "Assistant: Right. Two cron"].map(|it| offset_of(&answer, it));
    assert!(offsets.is_sorted() && !answer.contains("the docs") && !answer.contains("icons"), "{answer}");
}

#[test]
fn what_only_a_tool_printed_is_quoted_and_can_be_read_from_its_offset() {
    let home = debugging();
    let mut client = Client::new(&home, &[]);
    let answer = client.search(json!({"keywords": ["which shard had a checksum mismatch?"]}));
    assert_has(&answer, "Output of [Ran `journalctl -u uploader`]:\n…Line");
    let page = client.read(json!({"id": "long", "offset": offset_of(&answer, "in shard 7")}));
    assert!(page.find("in shard 7").is_some_and(|at| at < 1000), "{page}");
}

#[test]
fn a_read_has_a_line_for_each_call_and_its_output_on_request() {
    let home = debugging();
    let mut client = Client::new(&home, &[]);
    let offset = offset_of(&client.search(json!({"keywords": "nightly uploader"})), "User: The nightly");
    let expected = "User: The nightly uploader crashes\n\n[Ran `journalctl -u uploader`]\nAssistant: The nightly";
    assert_has(&client.read(json!({"id": "long", "offset": offset})), expected);
    assert_has(&client.read(json!({"id": "long", "offset": offset, "tool_output": true})), "in shard 7");
    for arguments in [json!({"id": "long", "from_end": true}), json!({"id": "long", "offset": -1})] {
        let page = client.read(arguments);
        assert!(page.len() <= 24_000 && page.ends_with("All icons are drawn.\n\n[End of the chat.]\n</memory>\n"));
        let before = client.read(json!({"id": "long", "from_end": true, "offset": offset_of(&page, "]\n")}));
        assert_has(&before, "Two cron entries");
    }
}

#[test]
fn a_topic_that_no_chat_has_gets_a_short_no_but_one_synonym_is_enough() {
    let home = debugging();
    let mut client = Client::new(&home, &[]);
    let answer = client.search(json!({"keywords": "why did the sourdough starter crash in rye flour?"}));
    assert!(answer.starts_with("No earlier chat matches these keywords. None has: sourdough, starter, rye, flour."));
    assert!(answer.len() < 1000 && answer.ends_with("- Chores (2023-11-14, id long)"), "{answer}");
    let synonyms = ["scheduled job", "timer unit", "periodic task", "cron"];
    assert_has(&client.search(json!({"keywords": synonyms})), "Two cron entries");
}

#[test]
fn filters_narrow_a_search_and_no_keywords_list_the_latest() {
    let home = Sandbox::empty();
    for (id, day, adapter) in [("old", 0, "ollama"), ("mid", 10, "openai"), ("new", 20, "ollama")] {
        let messages = [said("user", &format!("A kestrel, {id}")), said("llm", &format!("Ended {id}"))].concat();
        let fields = json!({"adapter": adapter, "updated_at": 1_700_000_000 + day * 86_400, "messages": messages});
        home.add_chat(id, "", fields);
    }
    home.run(&["pin", "old"]);
    let mut client = Client::new(&home, &[]);
    for (arguments, expected) in [
        (json!({"keywords": ["kestrel", "after:2023-11-20"]}), vec!["new", "mid"]),
        (json!({"keywords": ["kestrel"], "filters": "before:2023-12 -adapter:openai"}), vec!["old"]),
        (json!({"keywords": [], "count": 2}), vec!["new", "mid"]),
        (json!({"filters": "adapter:ollama"}), vec!["new", "old"]),
    ] {
        assert_eq!(ids(&client.search(arguments)), expected);
    }
    assert_has(&client.search(json!({"count": 1})), "User: A kestrel, new\n\n[offset 15] Assistant: Ended new");
    for (filters, cause) in
        [("since:2023", "since: is no filter"), ("after:2023-13-45", "after: takes"), ("x", "no filter")]
    {
        assert_has(&client.search(json!({"keywords": ["kestrel"], "filters": filters})), cause);
    }
    assert_eq!(home.ids(&["recall", "kestrel adapter:openai"]), ["mid"]);
}

#[test]
fn a_file_gives_what_each_chat_did_to_it_and_keywords_choose_among_those() {
    let home = Sandbox::empty();
    home.write("project/cart.py", "total = add_the_taxes(prices)\n");
    let (root, file) = (home.path("project").canonicalize().unwrap(), json!({"filepath": "cart.py"}));
    std::fs::create_dir(root.join(".git")).unwrap();
    let create = json!({"filepath": "cart.py", "content": "total = add_the_taxes(prices)\n"});
    for (id, day, prompt, step) in [
        ("writer", 0, "Add taxes", call("create_file", create, "Created file `cart.py` successfully")),
        ("reader", 1, "Explain rounding", call("read_file", file, "total = …")),
        ("other", 2, "Explain rounding again", Vec::new()),
    ] {
        let messages = [said("user", "Hello"), said("llm", "Hi"), said("user", prompt), step, said("llm", "Done")];
        let fields = json!({"cwd": root, "project_root": root, "updated_at": 1_700_000_000 + day, "messages": messages.concat()});
        home.add_chat(id, "", fields);
    }
    let mut client = Client::new(&home, &["--project", "project"]);
    let answer = client.search(json!({"keywords": [], "file": "cart.py"}));
    assert_eq!(ids(&answer), ["writer", "reader"]);
    assert_has(&answer, "It created this file (+1 -0) in the turn at offset 9.\n[offset 9] User: Add taxes");
    assert_has(&answer, "It only read this file, at offset");
    assert_eq!(ids(&client.search(json!({"keywords": ["rounding"], "file": "cart.py"}))), ["reader"]);
    let blamed = client.search(json!({"keywords": [], "file": "cart.py", "line": 1}));
    assert_has(&blamed, "Id: writer\n\nIt wrote this line in the turn at offset 9.\n");
    assert_has(&client.read(json!({"id": "writer", "offset": 9})), "\n\nUser: Add taxes\n\n[Created `cart.py`]\n");
}

#[test]
fn a_chat_is_found_by_a_month_before_its_last() {
    let home = Sandbox::empty();
    let said = |content: &str, at: i64| json!({"role": "user", "content": content, "history": {"at": at}});
    let messages = [said("A kestrel", 1_672_833_600), said("Hello again", 1_700_000_000)];
    home.add_chat("1", "", json!({"messages": messages}));
    let mut client = Client::new(&home, &[]);
    for arguments in [json!({"keywords": "the chat of 4 January"}), json!({"filters": "on:2023-01-04"})] {
        assert_has(&client.search(arguments), "User: A kestrel");
    }
}

#[test]
fn an_answer_tells_nothing_of_drafts_or_of_chats_out_of_scope() {
    let home = Sandbox::empty();
    home.add_chat("ours", "A kestrel", json!({"project_root": "/a"}));
    home.add_chat("theirs", "In Zanzibar", json!({"project_root": "/b"}));
    home.add_chat("unsent", "", json!({"project_root": "/a", "messages": [], "history": {"draft": "My own thought"}}));
    let mut client = Client::new(&home, &["--project", "/a"]);
    assert_eq!(ids(&client.search(json!({"keywords": []}))), ["ours"]);
    assert!(!client.read(json!({"id": "unsent"})).contains("thought"));
    assert_eq!(client.search(json!({"keywords": "zanzibar qwerty"})), "No earlier chat matches these keywords.");
}

#[test]
fn a_sessions_own_id_finds_it_or_leaves_it_out() {
    let (home, session) = (Sandbox::empty(), "775a7e0f-d6d5");
    let record = json!({"type": "user", "parentUuid": null, "message": {"content": "A kestrel"}});
    home.write(&format!(".claude/projects/a/{session}.jsonl"), format!("{record}\n"));
    home.run(&["import", ".claude"]);
    assert_eq!(home.ids(&["recall", "775a7e0f"]), [format!("claude@{session}")]);
    assert_has(&Client::new(&home, &[]).search(json!({"keywords": [session]})), "User: A kestrel");
    let mut client = Client::new(&home, &["--except", session]);
    assert_has(&client.read(json!({"id": session})), "no earlier chat");
    assert!(!client.search(json!({"keywords": [session]})).contains("kestrel"));
}
