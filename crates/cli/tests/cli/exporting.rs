//! `export`.

use serde_json::json;

use crate::sandbox::*;

#[test]
fn a_note_has_front_matter_the_summary_and_every_message() {
    let home = Sandbox::new();
    home.write("store/archive/1796053376.jsonl", "{\"role\":\"user\",\"content\":\"Compacted away\"}\n");
    assert_has(&home.run(&["export", "17960"]), "time-and-weather.md");
    let note = home.read("time-and-weather.md");
    assert!(note.starts_with("---\nid: \"1796053376\"\ntitle: \"Time and Weather\"\nupdated: \"2026-11-30T"), "{note}");
    for part in ["## Summary\n\n> ", "Compacted away", "And the weather in Oslo?", "Rain in Oslo"] {
        assert_has(&note, part);
    }
    assert_eq!(home.run(&["export", TOOL_CHAT, "-o", "-"]), note);
}

#[test]
fn a_title_stays_text_in_the_name_the_front_matter_and_the_page() {
    let home = Sandbox::empty();
    home.add_chat("1", "Is Vec<u8> a <b>list</b>?", json!({"title": "../a: \"b\"\n---\n<i>*c*"}));
    home.run(&["export", "1", "-o", "notes"]);
    let note = home.read("notes/a-b-i-c.md");
    assert_has(&note, "\ntitle: \"../a: \\\"b\\\" --- <i>*c*\"\n");
    assert_has(&note, "\n# ../a: \"b\" --- \\<i>\\*c\\*\n");
    assert_has(&note, "Is Vec&lt;u8> a &lt;b>list&lt;/b>?");
}

#[test]
fn a_folder_of_notes_loses_nothing_and_gains_no_copies() {
    let home = Sandbox::empty();
    home.write("notes/same.md", "My own note");
    home.add_chat("1", "First", json!({"title": "Same"}));
    home.add_chat("2", "Second", json!({"title": "same"}));
    let export = |more: &[&str]| {
        home.run(&[&["export", "--all", "-o", "notes"], more].concat());
        home.snapshot("notes").into_keys().collect::<Vec<_>>()
    };
    assert_eq!(export(&[]), ["same-1.md", "same-2.md", "same.md"]);
    assert_eq!(export(&[]).len(), 3);

    home.add_chat("1", "First, longer", json!({"title": "Same"}));
    assert_eq!(export(&["--force"]).len(), 3);
    assert_has(&home.read("notes/same-1.md"), "First, longer");
    assert_eq!(home.read("notes/same.md"), "My own note");

    home.write("notes/same-2.md", home.read("notes/same-2.md") + "My remark");
    assert_eq!(export(&[]).len(), 4);
    assert_has(&home.read("notes/same-2.md"), "My remark");
}

#[test]
fn a_named_file_is_replaced_only_by_force() {
    let home = Sandbox::new();
    home.write("out.json", "mine");
    home.refuses(&["export", "--all", "-o", "out.json"], "out.json already exists");
    assert_eq!(home.read("out.json"), "mine");
    home.run(&["export", CACHE_CHAT, TOOL_CHAT, "-o", "out.json", "--force"]);
    let backup = home.read_json("out.json");
    assert_eq!((&backup["format"], backup["chats"].as_array().unwrap().len()), (&json!(1), 2));
    home.refuses(&["export", "--all", "-o", "all.md"], "name a folder");
}

#[test]
fn backups_in_one_folder_get_names_of_their_own() {
    let home = Sandbox::new();
    let export = || home.run(&["export", "--all", "--format", "json", "-o", "backups"]);
    assert_ne!(export(), export());
    assert_eq!(home.snapshot("backups").len(), 2);
}

#[test]
fn a_damaged_chat_is_named_and_the_others_are_exported() {
    let home = Sandbox::new();
    home.write(&chat_file("cut"), "{");
    assert_has(&home.fail(&["export", "--all", "-o", "all.json"]).1, "cut.json");
    assert_eq!(home.read_json("all.json")["chats"].as_array().unwrap().len(), 5);
    home.refuses(&["export", "cut"], "cut.json");
    home.write("all.json", "an earlier backup");
    home.refuses(&["export", "--all", "-o", "all.json", "--force"], "cut.json");
    assert_eq!(home.read("all.json"), "an earlier backup");
}
