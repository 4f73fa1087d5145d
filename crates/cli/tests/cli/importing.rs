//! `import`.

use serde_json::{Value, json};

use crate::sandbox::*;

const KEY: &str = "not-a-real-key";
const GROK_FILE: &str = "grok/a1b2c3.json";

fn with_sources() -> Sandbox {
    let home = Sandbox::empty();
    ["v17", "grok", "host_sessions"].iter().for_each(|name| home.copy_fixture(name, name));
    home.run(&["--dir", "v17", "export", "--all", "-o", "backup/all.json"]);
    home
}

fn say(chat: &mut Value, prompt: &str) {
    chat["messages"].as_array_mut().unwrap().push(json!({"role": "user", "content": prompt}));
}

#[test]
fn a_backup_comes_back_whole() {
    let home = Sandbox::new();
    home.edit_json(&chat_file(CACHE_CHAT), |chat| {
        chat["from_the_future"] = json!({"empty": {}, "big": 9_007_199_254_740_993_u64});
        chat["history"] = json!({"format": 1, "pinned": true});
    });
    home.edit_json("store/summaries_index.json", |index| index[CACHE_CHAT]["rating"] = 5.into());
    home.write("store/archive/1795967752.jsonl", "{\"role\":\"user\",\"content\":\"Compacted away\"}\n");
    std::fs::remove_file(home.path(&chat_file(TOOL_CHAT))).unwrap();
    home.run(&["reindex"]);
    home.run(&["export", "--all", "-o", "all.json"]);

    assert_eq!(home.run(&["--dir", "copy", "import", "all.json"]), "Imported 4 chats and 2 summaries\n");
    assert!(home.snapshot("copy").keys().eq(home.snapshot("store").keys()));
    for file in home.snapshot("store").keys() {
        let (original, copy) = (format!("store/{file}"), format!("copy/{file}"));
        if file.ends_with(".json") {
            assert_eq!(home.read_json(&copy), home.read_json(&original), "{file}");
        } else {
            assert_eq!(home.read(&copy), home.read(&original), "{file}");
        }
    }
}

#[test]
fn each_source_is_searchable_untouched_and_imported_once() {
    for (source, word) in [("v17", "oslo"), ("backup", "oslo"), ("grok", "invoice"), ("host_sessions", "aurora")] {
        let home = with_sources();
        let before = home.snapshot(source);
        home.run(&["import", source]);
        assert_eq!(home.ids(&["search", word]).len(), 1, "{source}");
        assert_eq!(home.read_json("store/index.json").as_object().unwrap().len(), home.ids(&["list"]).len());
        let stored = home.snapshot("store");
        assert_has(&home.run(&["import", source]), "Imported 0 chats; ");
        assert_eq!((home.snapshot("store"), home.snapshot(source)), (stored, before), "{source}");
    }
}

#[test]
fn foreign_chats_keep_their_facts_and_lose_their_keys() {
    let home = with_sources();
    home.run(&["import", GROK_FILE, "host_sessions/trip_meta.json"]);
    let listed = home.json(&["list"]);
    let facts = |entry: &Value| json!([entry["title"], entry["updated_at"], entry["project_root"], entry["model"]]);
    assert_eq!(facts(&listed[0]), json!(["Trip to Tromsø", 1_796_400_600, "/home/user/travel", "mock-large"]));
    let title = "Why does the invoice for the café round down?";
    assert_eq!(facts(&listed[1]), json!([title, 1_754_038_812, "/home/user/billing", "unknown"]));
    let shown = home.run(&["show", "1754038800"]);
    assert_has(&shown, "> Ran `cat .env`\n\n```text\nROUNDING=floor\nGROK_API_KEY=[key]");
    assert!(home.snapshot("store").values().all(|content| !String::from_utf8_lossy(content).contains(KEY)));
}

#[test]
fn keys_in_another_stores_chats_are_left_behind() {
    let home = with_sources();
    home.edit_json("v17/chats/1757778946.json", |chat| {
        chat["settings"]["api_key"] = KEY.into();
        chat["adapter"] = json!({"name": "mock", "env": {"api_key": KEY}});
    });
    home.run(&["import", "v17"]);
    assert!(!home.read(&chat_file("1757778946")).contains(KEY));
    assert_eq!(home.read_json(&chat_file("1757778946"))["adapter"], "mock");
}

#[test]
fn files_read_the_same_however_an_editor_saved_them() {
    let resaved = |value: Value| format!("\u{feff}{value:#}\n\n").replace('\n', "\r\n");
    for source in ["backup", "grok", "host_sessions"] {
        let home = with_sources();
        home.run(&["--dir", "plain", "import", source]);
        for file in home.snapshot(source).keys().filter(|file| file.ends_with(".json")) {
            let file = format!("{source}/{file}");
            let text = resaved(home.read_json(&file));
            match source {
                "backup" => home.write(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
                _ => home.write(&file, text),
            }
        }
        home.run(&["import", source]);
        assert_eq!(home.snapshot("store"), home.snapshot("plain"), "{source}");
    }
}

#[test]
fn a_chat_that_went_on_at_its_source_is_brought_up_to_date() {
    let home = with_sources();
    home.run(&["import", "grok"]);
    let id = home.ids(&["list"]).remove(0);
    home.edit_json(&chat_file(&id), |chat| {
        chat["title"] = "Mine".into();
        chat["history"] = json!({"pinned": true, "title_source": "user"});
    });
    home.edit_json(GROK_FILE, |file| say(file, "And the zeppelin?"));
    assert_has(&home.run(&["import", "grok"]), "1 brought up to date");
    let hit = &home.json(&["search", "zeppelin"])[0];
    assert_eq!(json!([hit["save_id"], hit["title"], hit["pinned"]]), json!([id, "Mine", true]));
}

#[test]
fn a_chat_that_went_on_in_both_places_is_kept_twice() {
    let home = with_sources();
    home.run(&["import", "v17"]);
    let ours = chat_file("1757778946");
    home.edit_json(&ours, |chat| say(chat, "Said here"));
    let before = home.read(&ours);
    assert_eq!(home.run(&["import", "v17"]), "Imported 0 chats; 5 already there\n");

    home.edit_json("v17/chats/1757778946.json", |chat| say(chat, "Said elsewhere"));
    assert_eq!(home.run(&["import", "v17"]), "Imported 1 chat and 1 summary; 4 already there\n");
    assert_eq!(home.run(&["import", "v17"]), "Imported 0 chats; 5 already there\n");
    assert_eq!(home.read(&ours), before);
    let copy = home.ids(&["search", "elsewhere"]).remove(0);
    assert_eq!(home.read_json("store/summaries_index.json")[&copy]["chat_id"], copy);
}

#[test]
fn ids_that_would_share_a_file_on_some_system_get_one_each() {
    let home = Sandbox::empty();
    home.add_chat("café", "Ours", json!({}));
    let ids = ["CAFÉ", "cafe\u{301}", "Plan", "plan", "nul", "10:30"];
    let chats =
        ids.map(|id| json!({"id": id, "chat": {"messages": [{"role": "user", "content": format!("On {id}")}]}}));
    home.write("backup.json", json!({"format": 1, "chats": chats}).to_string());
    assert_eq!(home.run(&["import", "backup.json"]), "Imported 6 chats\n");
    assert_eq!(home.run(&["import", "backup.json"]), "Imported 0 chats; 6 already there\n");
    let stored = home.ids(&["list"]);
    assert_eq!(stored.len(), 7);
    let kept: Vec<_> = ids.into_iter().filter(|&id| stored.contains(&id.into())).collect();
    assert_eq!(kept, if cfg!(windows) { &["Plan"][..] } else { &["Plan", "nul", "10:30"] });
    home.refuses(&["show", "PLAN"], "no chat with the id");
}

#[test]
fn a_backup_restores_a_damaged_chat_beside_its_file() {
    let home = with_sources();
    home.write(&chat_file("1757864570"), "{");
    home.run(&["import", "backup"]);
    assert_eq!(home.read(&chat_file("1757864570")), "{");
    assert_eq!(home.ids(&["search", "oslo"]).len(), 1);
}

#[test]
fn what_cannot_be_read_costs_only_itself() {
    let home = with_sources();
    home.write("grok/cut.json", "{\"session\":");
    home.edit_json("backup/all.json", |backup| backup["chats"][1]["id"] = "../outside".into());
    let (report, complaints) = home.fail(&["import", "grok", "backup"]);
    assert_eq!(report, "Imported 1 chat\nImported 4 chats and 1 summary\n");
    assert_has(&complaints, "cut.json: it is not valid JSON");
    assert_has(&complaints, "all.json: chat number 2: \"../outside\" is not a valid id");
}

#[test]
fn a_wrong_source_makes_no_store() {
    let home = with_sources();
    home.write("notes/a.md", "# A");
    home.write("package.json", "{\"name\": \"x\"}");
    home.edit_json("backup/all.json", |backup| backup["format"] = 2.into());
    home.edit_json("host_sessions/trip_chat.json", |chat| chat["schema_version"] = 2.into());
    home.refuses(&["import", "nowhere"], "nowhere");
    home.refuses(&["import", "notes"], "holds no chats");
    home.refuses(&["import", "package.json"], "package.json: it is not a backup");
    home.refuses(&["import", "backup/all.json"], "format 2");
    home.refuses(&["import", "host_sessions"], "schema_version 2");
    assert!(!home.path("store").exists());
}

#[test]
fn a_chat_that_has_gone_its_own_way_at_the_source_is_added_once_however_it_grows() {
    let home = Sandbox::empty();
    let saying = |texts: &[&str]| {
        let messages: Vec<_> = texts.iter().map(|text| json!({"role": "user", "content": text})).collect();
        json!({ "messages": messages, "updated_at": texts.len() })
    };
    home.add_chat("x", "", saying(&["Start", "Here"]));
    for length in 2..5 {
        home.write("source/chats/x.json", saying(&["Start", "There", "More", "Most"][..length]).to_string());
        home.run(&["import", "source"]);
    }
    let listed = home.json(&["list"]);
    let lengths: Vec<_> = listed.as_array().unwrap().iter().map(|entry| &entry["message_count"]).collect();
    assert_eq!(lengths, [4, 2]);
}

#[test]
fn the_deepest_chat_that_can_be_stored_comes_back_from_a_backup() {
    let home = Sandbox::empty();
    let nested = |levels: usize| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
    home.write(&chat_file("deep"), format!(r#"{{"messages":[{{"content":{}}}]}}"#, nested(124)));
    home.write("store/archive/deep.jsonl", format!("{{\"content\":{}}}\n", nested(126)));
    home.run(&["export", "--all", "-o", "all.json"]);
    assert_eq!(home.run(&["--dir", "copy", "import", "all.json"]), "Imported 1 chat\n");
    assert_has(&home.read("copy/chats/deep.json"), &nested(124));
    assert_eq!(home.read("copy/archive/deep.jsonl"), home.read("store/archive/deep.jsonl"));
}

#[test]
fn half_of_a_surrogate_pair_imports_as_a_replacement_character() {
    let home = Sandbox::empty();
    let call = r#"{"function":{"name":"grep","arguments":"{\"for\":\"a\\nzeppelin \\ud83c\"}"}}"#;
    let chat = format!(
        r#"{{"save_id":"a","messages":[{{"role":"llm","content":"cut \ud83c","tools":{{"calls":[{call}]}}}}]}}"#
    );
    home.write("in/one.json", &chat);
    home.write(
        "in/all.json",
        format!(r#"{{"format":1,"\udfa8":0,"chats":[{{"id":"two","chat":{chat},"summary":"\udfa8"}}]}}"#),
    );
    assert_eq!(home.run(&["import", "in"]), "Imported 2 chats and 1 summary\n");
    assert_eq!(home.read_json(&chat_file("one"))["messages"][0]["content"], "cut \u{fffd}");
    assert_eq!(home.read("store/summaries/two.md"), "\u{fffd}");
    assert_eq!(home.ids(&["search", "zeppelin"]).len(), 2);
}

#[test]
fn what_is_past_the_limits_is_named_and_costs_only_itself() {
    let home = Sandbox::empty();
    let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
    let crowded = format!(r#"{{"save_id":"a","messages":{}}}"#, list("{}", 500_000));
    home.write("in/crowded.json", &crowded);
    // At the limit as it is read, and past it once it has a date.
    home.write("in/brim.json", format!(r#"{{"save_id":"a","messages":[],"more":{}}}"#, list("0", 1_999_996)));
    home.write(
        "in/grok.json",
        format!(r#"{{"session":{{}},"messages":[{{"role":"user","toolCalls":{}}}]}}"#, list("0", 100_000)),
    );
    let bundles = format!(r#"{{"id":"big","chat":{crowded}}},{{"id":"fine","chat":{{"messages":[]}}}}"#);
    home.write("in/mixed.json", format!(r#"{{"format":1,"chats":[{bundles}]}}"#));
    let (_, complaints) = home.fail(&["import", "in"]);
    for name in ["crowded.json", "brim.json", "grok.json", "mixed.json: chat number 1"] {
        assert_has(&complaints, &format!("{name}: it has more than the limit of "));
    }
    assert_eq!(home.ids(&["list"]), ["fine"]);
}
