//! Near matches, titles as ids, and the commands that change one chat.

use serde_json::json;

use crate::sandbox::*;

#[test]
fn search_forgives_only_when_asked_to() {
    let home = Sandbox::empty();
    home.add_chat("1", "Make the guard idempotent", json!({"title": "Setup"}));
    assert_eq!(home.json(&["search", "idempotant"]), json!([]));
    assert_eq!(home.json(&["search", "--fuzzy", "idempotant"])[0]["near"], true);
    assert_eq!(home.json(&["search", "--fuzzy", "idempotent"])[0].get("near"), None);
    assert_has(&home.run(&["search", "--fuzzy", "guards"]), "≈ Setup\n    Make the guard idempotent\n");
}

#[test]
fn oneline_has_five_fields_whatever_the_chat_holds() {
    let home = Sandbox::empty();
    home.add_chat("1", "a\tzeppelin\r\nflies", json!({"title": "Two\nlines\tand a tab", "cwd": "/code/sky\tship"}));
    let line = "1\t2023-11-14\tsky ship\tTwo lines and a tab\t";
    assert_eq!(home.run(&["search", "--oneline", "zeppelin"]), format!("{line}a zeppelin\n"));
    assert_eq!(home.run(&["search", "--oneline", "--", ""]), format!("{line}\n"));
    assert_eq!(home.run(&["search", "--oneline", "submarine"]), "");
}

#[test]
fn a_bad_filter_gets_a_hint() {
    let home = Sandbox::new();
    for (query, hint) in [("modle:gpt", "modle: is no filter"), ("after:30days", "after: takes today")] {
        let output = home.command(&["search", "--json", query]).output().unwrap();
        assert_eq!(output.stdout, b"[]\n");
        assert_has(&String::from_utf8(output.stderr).unwrap(), hint);
    }
}

#[test]
fn a_whole_and_unique_title_serves_as_an_id() {
    let home = Sandbox::new();
    assert_eq!(home.json(&["show", "lru cache eviction"])["save_id"], CACHE_CHAT);
    home.refuses(&["delete", "LRU Cache"], "LRU Cache");
    home.add_chat("path", "Hello", json!({"title": "Fix src/main.rs: why?"}));
    assert_eq!(home.json(&["show", "Fix src/main.rs: why?"])["save_id"], "path");
    home.add_chat("twin", "Hello", json!({"title": "LRU Cache Eviction"}));
    home.refuses(&["delete", "LRU Cache Eviction"], "2 chats have the title");
}

#[test]
fn rename_and_pin_reach_the_file_and_index_json() {
    let home = Sandbox::new();
    assert_has(&home.run(&["rename", "17959", "Least", "recent"]), "Renamed 1795967752  Least recent");
    assert_eq!(home.read_json("store/index.json")[CACHE_CHAT]["title"], "Least recent");
    home.refuses(&["rename", CACHE_CHAT, " "], "title");
    home.run(&["pin", "Least recent"]);
    assert_eq!(home.read_json(&chat_file(CACHE_CHAT))["history"]["pinned"], true);
    home.run(&["pin", "--off", CACHE_CHAT]);
    assert_eq!(home.json(&["search", "is:pinned"]), json!([]));
}

#[test]
fn the_trash_is_listed_searched_and_undone() {
    let home = Sandbox::new();
    home.run(&["delete", CACHE_CHAT, TOOL_CHAT]);
    assert_eq!(home.ids(&["trash"]).len(), 2);
    assert_eq!(home.ids(&["trash", "longest"]), [CACHE_CHAT]);
    home.refuses(&["undelete", CACHE_CHAT, REVIEW_CHAT], "in the trash");
    assert_has(&home.run(&["undelete", "LRU Cache Eviction"]), "Brought back 1795967752");
    assert_eq!(home.ids(&["trash"]), [TOOL_CHAT]);
    assert_eq!(home.ids(&["search", "longest"]), [CACHE_CHAT]);
}

#[test]
fn reasoning_is_set_apart_in_the_full_text_and_in_notes() {
    let home = Sandbox::empty();
    let reply = json!({"role": "llm", "content": "Four", "reasoning": {"content": "Two and two\nmake four"}});
    home.add_chat("1", "", json!({"messages": [{"role": "user", "content": "Sum"}, reply]}));
    assert!(!home.run(&["show", "1"]).contains("make four"));
    for arguments in [&["show", "1", "--full"][..], &["export", "1", "-o", "-"]] {
        assert_has(&home.run(arguments), "> Two and two\n> make four\n");
    }
}

#[test]
fn recall_ranks_on_what_was_said_unless_tool_output_holds_the_question() {
    let home = Sandbox::empty();
    let add = |id, prompt, output: &str| {
        let messages = json!([{"role": "user", "content": prompt}, {"role": "tool", "content": output}]);
        home.add_chat(id, "", json!({"title": "Chat", "messages": messages}));
    };
    add("said", "Why is the deploy of the gateway slow?", "ok");
    add("noise", "List the files", &"deploy.sh\n".repeat(50));
    add("output", "Run it", "Fatal: certificate for the gateway expired on Tuesday");
    assert_eq!(home.ids(&["recall", "the slow deploy of the gateway"])[0], "said");
    assert_eq!(home.ids(&["recall", "when did the gateway certificate expire?"])[0], "output");
}

#[test]
fn a_pasted_error_is_found_although_it_looks_like_filters_and_exclusions() {
    let home = Sandbox::empty();
    let errors =
        ["finished with exit code -1", "cannot read at file:///app/index.js:97", "rm -rf modules gives EACCES"];
    for (id, error) in ["0", "1", "2"].into_iter().zip(errors) {
        home.add_chat(id, error, json!({"title": "Z"}));
        assert_eq!(home.ids(&["search", "--fuzzy", error]), [id]);
    }
    assert_eq!(home.json(&["search", errors[0]]), json!([]));
    assert_eq!(home.json(&["search", "--fuzzy", "finished -exit"]), json!([]));
}

#[test]
fn a_long_name_is_found_by_its_parts() {
    let home = Sandbox::empty();
    let name = "shouldRollBackTheTransactionWhenThePaymentGatewayTimesOutDuringCheckout";
    home.add_chat("1", name, json!({"title": "Z"}));
    for query in ["gateway", "checkout", "PaymentGateway", name] {
        assert_eq!(home.ids(&["search", query]), ["1"], "{query}");
    }
}

#[test]
fn recall_finds_a_word_that_only_a_tool_printed_wherever_the_question_has_it() {
    let home = Sandbox::empty();
    for id in 0..30 {
        let output = format!("docker container healthcheck timeout {}", if id == 15 { "quibblor" } else { "" });
        let messages = json!([{"role": "user", "content": "Look"}, {"role": "tool", "content": output}]);
        home.add_chat(&id.to_string(), "Look", json!({"title": "Z", "messages": messages}));
    }
    assert_eq!(home.ids(&["recall", "docker container healthcheck timeout of quibblor"])[0], "15");
}

#[test]
fn a_questions_scattered_words_do_not_bury_its_answer() {
    let home = Sandbox::empty();
    let question = "why is the gateway so slow";
    let scattered = question.replace(' ', &" and something else".repeat(20).replace("else", "else "));
    for id in 0..30 {
        home.add_chat(&format!("long{id}"), &scattered, json!({"title": "Z"}));
    }
    home.add_chat("answer", "A slow gateway: its pool had one connection", json!({"title": "Z"}));
    home.add_chat(
        "exact",
        &format!("{scattered}. So why is the gateway slow?"),
        json!({"title": "Z", "updated_at": 1}),
    );
    let hits = home.json(&["search", "--fuzzy", question]);
    assert_eq!((&hits[0]["save_id"], hits[0].get("near")), (&json!("exact"), None));
    assert_eq!((&hits[1]["save_id"], &hits[1]["near"]), (&json!("answer"), &json!(true)));
    assert_eq!(hits.as_array().unwrap().len(), 32);
    for typed in ["why is the gatewya so slow", "why so slow, the gatew"] {
        assert!(home.ids(&["search", "--fuzzy", typed])[..2].contains(&"answer".into()), "{typed}");
    }
    assert_eq!(home.json(&["recall", "gatewya"]), json!([]));
}

#[test]
fn the_trash_has_near_matches_and_so_has_a_script_without_spaces() {
    let home = Sandbox::empty();
    home.add_chat("1", "Make the guard idempotent", json!({"title": "Z"}));
    home.add_chat("2", "所有権の規則", json!({"title": "Z"}));
    home.run(&["delete", "1"]);
    assert_eq!(home.json(&["trash", "--fuzzy", "idempoetnt"])[0]["snippet"], "Make the guard idempotent");
    assert_eq!(home.ids(&["search", "--fuzzy", "所有権とは"]), ["2"]);
}

#[test]
fn a_long_forks_own_match_is_found_beside_its_parents() {
    let home = Sandbox::empty();
    let said = |role: &str, content: String| json!({"role": role, "content": content});
    let mut messages = vec![said("user", "About the walrus".into()), said("llm", "Yes".into())];
    home.add_chat("parent", "", json!({"title": "One", "messages": messages}));
    messages.push(said("llm", "The walrus needs a ring buffer".into()));
    messages.extend((0..40).map(|number| said("llm", format!("Reply {number}. ").repeat(400))));
    home.add_chat("fork", "", json!({"title": "Two", "messages": messages, "history": {"parent": "parent"}}));
    assert_eq!(home.ids(&["search", "walrus"]).len(), 2);
}
