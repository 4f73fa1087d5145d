//! `redact`, and what `doctor` says of secrets.

use serde_json::json;

use crate::sandbox::*;

/// The files below the home folder that hold `part`, in any case.
fn holding(home: &Sandbox, part: &str) -> Vec<String> {
    let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).to_lowercase().contains(&part.to_lowercase());
    home.snapshot("").into_iter().filter(|(_, bytes)| holds(bytes)).map(|(name, _)| name).collect()
}

#[test]
fn a_secret_leaves_every_file_and_the_index() {
    let (home, token) = (Sandbox::new(), token());
    let (prompt, cut) = (format!("Deploy-it-now-with:{token}"), format!("Deploy-it-now-with:{}…", &token[..30]));
    let fields =
        json!({"title": cut, "history": {"title_source": "local", "draft": token, "watched": {"a": ["x", token]}}});
    for id in ["1", "2"] {
        home.add_chat(id, &prompt, fields.clone());
        home.write(&format!("store/archive/{id}.jsonl"), format!("{}\n{{cut {token}\n", json!({"content": token})));
        home.write(&format!("store/summaries/{id}.md"), format!("It used {token}."));
    }
    home.run(&["reindex"]);
    home.run(&["delete", "2", "--summaries"]);
    home.write("store/recovery/1.json", home.read(&chat_file("1")));
    assert_eq!(home.ids(&["search", &token]), ["1"]);
    assert!(holding(&home, &token[4..16]).iter().any(|file| file.starts_with("cache/")));

    let (before, line) = (home.snapshot("store"), format!("1  Deploy-it-now-with:{TOKEN_LABEL}  (1 github-token)\n"));
    assert_eq!(home.run(&["redact", "1", "--dry-run"]), format!("{line}Would remove 1 secret in 1 chat\n"));
    assert_eq!(home.snapshot("store"), before);
    assert_has(&home.run(&["redact", "--all"]), "Removed 2 secrets in 2 chats");
    assert_eq!(holding(&home, &token[4..16]), [""; 0]);
    assert_eq!(home.ids(&["search", "deploy"]), ["1"]);
    assert_eq!(home.read("store/summaries/1.md"), format!("It used {TOKEN_LABEL}."));
    assert_has(&home.read("store/archive/1.jsonl"), &format!("{{cut {TOKEN_LABEL}\n"));
    let chat = home.read_json(&chat_file("1"));
    assert_eq!((&chat["updated_at"], &chat["history"]["redacted"]), (&json!(1_700_000_000), &json!(null)));
    assert_eq!(home.snapshot("store")["chats/1795967752.json"], before["chats/1795967752.json"]);
    assert_eq!(home.run(&["redact", "--all"]), "Removed 0 secrets in 0 chats\n");
}

#[test]
fn a_password_also_goes_where_nothing_marks_it_unless_it_is_a_word() {
    let (home, password) = (Sandbox::empty(), ["tr0ub", "4dor"].concat());
    home.add_chat(
        "1",
        &format!("A_PASSWORD={password} B_PASSWORD=postgres Is {password} fine for postgres?"),
        json!({}),
    );
    home.run(&["redact", "1"]);
    let expected = "A_PASSWORD=@ B_PASSWORD=@ Is @ fine for postgres?".replace('@', "[REDACTED:password]");
    assert_eq!(home.read_json(&chat_file("1"))["messages"][0]["content"], expected);
}

#[test]
fn a_text_that_is_named_goes_alone_and_from_those_chats_only() {
    let (home, token) = (Sandbox::empty(), token());
    let prompt = format!("It is \"open\"\nsesame. {token}");
    ["1", "2"].iter().for_each(|id| home.add_chat(id, &prompt, json!({})));
    assert!(!home.run(&["redact", "1", "--text", "\"open\"\nsesame"]).contains(&token[4..16]));
    let content = |id| home.read_json(&chat_file(id))["messages"][0]["content"].clone();
    assert_eq!([content("1"), content("2")], [format!("It is [REDACTED:custom]. {token}"), prompt]);
    home.refuses(&["redact", "1", "--text", "is"], "from 4 bytes");
    home.refuses(&["redact", "1", "3"], "no chat with the id \"3\"");
}

#[test]
fn a_damaged_file_is_named_as_it_may_still_hold_one() {
    let home = Sandbox::empty();
    home.write(&chat_file("1"), format!("{{{}", token()));
    home.write("store/summaries/1.md", token());
    let (output, complaint) = home.fail(&["redact", "--all"]);
    assert_has(&complaint, "1.json");
    assert_has(&output, "Removed 1 secret in 1 chat");
}

#[test]
fn doctor_names_the_chats_and_not_their_secrets() {
    let home = Sandbox::new();
    home.add_chat("1", &format!("Use {}", token()), json!({}));
    let report = home.run(&["doctor"]);
    assert_has(&report, &format!("\n1  Use {TOKEN_LABEL}  (1 github-token)\nFound what looks like 1 secret in 1 chat"));
    assert!(!report.contains(&token()[4..10]));
}

#[test]
fn a_prompt_stays_as_it_was_typed_and_drawn_less_the_secret() {
    let (home, token) = (Sandbox::empty(), token());
    let note = json!({"typed": format!("#{{buffer}} {token}"), "screen": [format!("> {token}\n"), {"from": "typed"}]});
    home.add_chat(
        "1",
        "",
        json!({"messages": [{"role": "user", "content": format!("a.lua {token}"), "history": note}]}),
    );
    home.run(&["redact", "1"]);
    assert_eq!(holding(&home, &token[4..16]), [""; 0]);
    assert_has(&home.run(&["export", "1", "-o", "-"]), &format!("## Me\n\n#{{buffer}} {TOKEN_LABEL}\n"));
    assert_eq!(home.read_json(&chat_file("1"))["history"]["notes"][0]["screen"][0], format!("> {TOKEN_LABEL}\n"));
}

#[test]
fn a_password_goes_in_each_of_its_spellings() {
    let home = Sandbox::empty();
    home.add_chat("1", r#"DB_PASSWORD='k9@x/T"2q' is k9%40x%2FT%222q in a URL, and k9@x\/T\"2q in JSON"#, json!({}));
    assert_has(
        &home.run(&["export", "1", "-o", "-"]),
        "is [REDACTED:password] in a URL, and [REDACTED:password] in JSON",
    );
    assert_has(&home.run(&["redact", "1"]), "Removed 1 secret in 1 chat");
    assert_eq!(holding(&home, "k9"), [""; 0]);
}

#[test]
fn the_index_of_another_neovim_loses_it_too() {
    let (home, token) = (Sandbox::empty(), token());
    home.add_chat("1", &format!("Use {token}"), json!({}));
    let other = format!("--cache={}", home.path("cache/other/nested").display());
    home.run(&["search", "use", &other]);
    assert!(holding(&home, &token[4..16]).iter().any(|file| file.starts_with("cache/other/")));
    home.run(&["redact", "1"]);
    assert_eq!(holding(&home, &token[4..16]), [""; 0]);
    assert_eq!(home.ids(&["search", "use", &other]), ["1"]);
}

#[test]
fn an_older_backup_does_not_bring_it_back() {
    let (home, token) = (Sandbox::empty(), token());
    let call =
        json!({"id": "c", "function": {"name": "run", "arguments": format!(r#"{{"z": 1, "cmd": "a {token}"}}"#)}});
    let messages = [
        json!({"role": "user", "content": "It is open sesame, I think"}),
        json!({"role": "llm", "tools": {"calls": [call]}}),
        json!({"role": "user", "content": format!("And {token}?")}),
    ];
    for (name, count) in [("shorter", 1), ("longer", 3), ("same", 2)] {
        home.add_chat("1", "", json!({"title": "Cave", "messages": messages[..count]}));
        home.run(&["export", "--all", "-o", &format!("backups/{name}.json")]);
    }
    home.run(&["redact", "1"]);
    home.run(&["redact", "1", "--text", "open sesame"]);
    for (name, report) in
        [("shorter", "1 already there"), ("same", "1 already there"), ("longer", "1 brought up to date")]
    {
        assert_eq!(home.run(&["import", &format!("backups/{name}.json")]), format!("Imported 0 chats; {report}\n"));
        let mut files = [holding(&home, "sesame"), holding(&home, &token[4..16])].concat();
        files.retain(|file| !file.starts_with("backups/"));
        assert_eq!(files, [""; 0]);
    }
}

#[test]
fn a_value_goes_whose_name_is_in_another_argument() {
    let home = Sandbox::empty();
    let variables = json!([{"name": "DB_PASSWORD", "value": "k9x2-marmot"}, {"name": "DB_HOST", "value": "db7-east"}]);
    let call = json!({"id": "c", "function": {"name": "deploy", "arguments": json!({"env": variables}).to_string()}});
    home.add_chat("1", "", json!({"title": "Deploy", "messages": [{"role": "llm", "tools": {"calls": [call]}}]}));
    let note = home.run(&["export", "1", "-o", "-"]);
    assert!(note.contains("db7-east") && !note.contains("marmot"), "{note}");
    home.run(&["redact", "1"]);
    assert_eq!((holding(&home, "marmot").len(), holding(&home, "db7-east").is_empty()), (0, false));
}

#[test]
fn a_word_that_is_a_password_goes_wherever_it_stands_whole() {
    let home = Sandbox::empty();
    home.add_chat(
        "1",
        "A_PASSWORD=sunshine B_PASSWORD=administrator\nUse sunshine, not sunshines. Ask an administrator",
        json!({}),
    );
    home.run(&["redact", "1"]);
    let expected = "A_PASSWORD=@ B_PASSWORD=@\nUse @, not sunshines. Ask an administrator";
    assert_eq!(home.read_json(&chat_file("1"))["messages"][0]["content"], expected.replace('@', "[REDACTED:password]"));
}

#[test]
fn a_secret_goes_from_a_list_of_words_a_number_and_a_key() {
    let home = Sandbox::empty();
    let arguments = json!({"command": ["tool", "--password", "k9x2-marmot"], "password": 48291057, "k9x2-marmot": 1});
    let call = json!({"id": "c", "function": {"name": "run", "arguments": arguments.to_string()}});
    home.add_chat("1", "", json!({"title": "Run", "messages": [{"role": "llm", "tools": {"calls": [call]}}]}));
    home.run(&["redact", "1"]);
    assert_eq!([holding(&home, "marmot"), holding(&home, "48291057")].concat(), [""; 0]);
}

#[test]
fn a_backup_that_differs_loses_the_secret_and_no_other_text() {
    let (home, token) = (Sandbox::empty(), token());
    let chat = |texts: [&str; 2]| {
        let messages = ["Hi", texts[0], texts[1]].map(|content| json!({"role": "user", "content": content}));
        json!({"title": "Deploy", "messages": messages})
    };
    home.add_chat("1", "", chat(["Try: the staging server", &format!("It is down, so use {token}")]));
    home.run(&["export", "1", "-o", "backup.json"]);
    home.add_chat("1", "", chat([&format!("Try: {token}"), "Fine"]));
    home.run(&["redact", "1"]);
    for is_in_trash in [false, true] {
        for id in home.ids(&["list"]).iter().filter(|_| is_in_trash) {
            home.run(&["delete", id]);
        }
        assert_has(&home.run(&["import", "backup.json"]), "Imported 1 chat");
        assert_eq!(holding(&home, &token[4..16]), ["backup.json"]);
        assert_eq!(home.ids(&["search", "staging"]).len(), 1);
    }
}

#[test]
fn an_edit_of_a_password_shows_as_a_change() {
    let home = Sandbox::empty();
    let arguments = json!({"path": ".env", "oldText": "DB_PASSWORD=k9x2-marmot", "newText": "DB_PASSWORD=k9x2-walrus"});
    let call = json!({"id": "c", "function": {"name": "edit", "arguments": arguments.to_string()}});
    home.add_chat("1", "", json!({"title": "Edit", "messages": [{"role": "llm", "tools": {"calls": [call]}}]}));
    assert_has(
        &home.run(&["export", "1", "-o", "-"]),
        "-DB_PASSWORD=[REDACTED:password]\n+DB_PASSWORD=[REDACTED:password]",
    );
}
