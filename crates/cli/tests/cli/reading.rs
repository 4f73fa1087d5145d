//! Commands that only read, and how any command meets a mistake.

use std::process::Stdio;

use serde_json::json;

use crate::sandbox::*;

const READERS: [&[&str]; 9] = [
    &["list"],
    &["search", "cache"],
    &["recall", "what evicts?"],
    &["show", CACHE_CHAT],
    &["stats"],
    &["doctor"],
    &["continue", "--dry-run"],
    &["export", "--all", "-o", "-"],
    &["prune", "--keep", "1", "--dry-run"],
];

#[test]
fn list_puts_pinned_chats_first_and_then_the_newest() {
    let home = Sandbox::new();
    home.add_chat("old", "Hello", json!({"history": {"pinned": true}}));
    assert_eq!(home.ids(&["list", "--limit", "2"]), ["old", NEWEST_CHAT]);
    assert_has(&home.run(&["list"]), "1795967752  2026-11-29  project  LRU Cache Eviction 📝\n");
}

#[test]
fn a_time_in_milliseconds_is_the_same_time_and_an_unknown_role_is_named() {
    let home = Sandbox::empty();
    let messages = json!([{"role": "User", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]);
    home.add_chat("script", "", json!({"updated_at": 1_700_000_000_123_i64, "messages": messages}));
    assert_eq!(home.json(&["list"])[0]["updated_at"], 1_700_000_000);
    assert_has(&home.run(&["show", "script"]), "## Unknown role \"User\"\n\nHello\n\n## Assistant\n\nHi");
}

#[test]
fn search_needs_every_word_and_shows_the_line() {
    let home = Sandbox::new();
    assert_eq!(home.ids(&["search", "oslo", "rain"]), [TOOL_CHAT]);
    assert_eq!(home.json(&["search", "oslo", "zeppelin"]), json!([]));
    assert_has(&home.run(&["search", "longest"]), "\n    …that was used longest ago.\n");
}

#[test]
fn searches_see_a_file_that_changed_since_the_last_one() {
    for command in ["search", "recall"] {
        let home = Sandbox::new();
        assert!(home.ids(&[command, "zeppelin"]).is_empty());
        home.add_chat(REVIEW_CHAT, "How does a zeppelin steer?", json!({}));
        assert_eq!(home.ids(&[command, "zeppelin"]), [REVIEW_CHAT]);
    }
}

#[test]
fn a_project_is_named_by_any_folder_in_it() {
    let home = Sandbox::new();
    home.write("work/.git/HEAD", "");
    home.write("work/src/main.c", "");
    home.add_chat("here", "Is the weather nice?", json!({"project_root": home.path("work").canonicalize().unwrap()}));
    assert_eq!(home.ids(&["recall", "weather"]).len(), 2);
    assert_eq!(home.ids(&["recall", "weather", "--project", "work/src"]), ["here"]);
    assert_eq!(home.ids(&["recall", "weather", "--project", "/home/user/project/"]), [TOOL_CHAT]);
    home.refuses(&["list", "--project", "nowhere"], "nowhere");
}

#[test]
fn show_takes_the_start_of_an_id_while_it_is_unique() {
    let home = Sandbox::new();
    assert_has(&home.run(&["show", "17959"]), "## Me\n\nHow does an LRU cache evict entries?");
    assert_has(&home.run(&["show", "17960", "--summary"]), "Oslo");
    assert_eq!(home.json(&["show", "17959"]), home.read_json(&chat_file(CACHE_CHAT)));
    home.refuses(&["show", "1796"], "4 ids start with \"1796\"");
    home.add_chat("1796", "An id in its own right", json!({}));
    assert_has(&home.run(&["show", "1796"]), "in its own right");
}

#[test]
fn stats_add_up_the_chats() {
    let home = Sandbox::new();
    let index = home.read_json("store/index.json");
    let messages: i64 = index.as_object().unwrap().values().map(|entry| entry["message_count"].as_i64().unwrap()).sum();
    let stats = home.json(&["stats"]);
    assert_eq!((&stats["chats"], &stats["messages"], &stats["summaries"]), (&json!(5), &json!(messages), &json!(2)));
    assert_has(&home.run(&["stats"]), "By model");
}

#[test]
fn no_control_character_or_colour_reaches_a_pipe() {
    let home = Sandbox::empty();
    let noisy = "cache \x1b]0;title\x07 \u{9b}2J\r evicts";
    home.add_chat(
        CACHE_CHAT,
        noisy,
        json!({"title": format!("A {noisy}"), "cwd": noisy, "settings": {"model": noisy}}),
    );
    for arguments in READERS.into_iter().chain([&["list", "--json"][..]]) {
        let output = home.run(arguments);
        assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{arguments:?}: {output:?}");
    }
    assert_eq!(home.json(&["list"])[0]["cwd"], noisy);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let home = Sandbox::new();
    for arguments in READERS[..6].iter().copied().chain([READERS[7], &["completions", "bash"]]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = home.command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{arguments:?}");
    }
}

#[test]
fn reading_neither_makes_a_store_nor_changes_one() {
    let (empty, full) = (Sandbox::empty(), Sandbox::new());
    std::fs::remove_file(full.path("store/index.json")).unwrap();
    let before = full.snapshot("store");
    for arguments in READERS {
        empty.refuses(arguments, "there is no store in");
        full.run(arguments);
    }
    assert!(empty.snapshot("").is_empty() && !empty.path("store").exists());
    assert_eq!(full.snapshot("store"), before);
}

#[test]
fn the_default_folders_are_neovims() {
    let xdg = [("NVIM_APPNAME", "astro"), ("XDG_DATA_HOME", "d"), ("XDG_CACHE_HOME", "c")];
    let unix = [(&[][..], ".local/share/nvim", ".cache/nvim"), (&xdg, "d/astro", "c/astro")];
    let windows =
        [(&[("LOCALAPPDATA", "l"), ("TEMP", "t")][..], "l/nvim-data", "t/nvim"), (&xdg, "d/astro-data", "c/astro")];
    for (variables, data, cache) in if cfg!(windows) { windows } else { unix } {
        let home = Sandbox::empty();
        home.copy_fixture("v17", &format!("{data}/codecompanion-history"));
        let mut list = home.command(&["list"]);
        list.env("CODECOMPANION_HISTORY_DIR", "").env_remove("XDG_CACHE_HOME").envs(variables.iter().copied());
        assert_eq!(stdout(&mut list).lines().count(), 5);
        assert!(home.path(cache).join("codecompanion-history").is_dir());
    }
}

#[test]
fn the_flag_beats_the_variable() {
    let home = Sandbox::new();
    home.copy_fixture("v17", "other");
    assert_eq!(home.ids(&["--dir", "~/other", "list", "-n", "1"]), ["1758210949"]);
}

#[test]
fn a_mistake_gets_one_line_that_names_it() {
    let home = Sandbox::new();
    home.refuses(&["--dir", "store/chats", "list"], "it has no chats folder");
    home.refuses(&["--dir", "store/index.json", "list"], "index.json");
    home.refuses(&["show", "42"], "no chat with the id \"42\"");
    home.refuses(&["show", "../index"], "not a valid id");
    home.refuses(&["show", REVIEW_CHAT, "--summary"], "no summary");
    home.refuses(&["list", "--jsno"], "--jsno");
    home.refuses(&["list", "--limit", "many"], "many");
    home.refuses(&["search"], "<QUERY>");
    home.refuses(&["completions", "csh"], "csh");
}

#[test]
fn doctor_names_each_damaged_file_and_the_rest_still_list() {
    let home = Sandbox::new();
    assert_has(&home.run(&["doctor"]), "9 files read, 0 damaged");
    let damaged = ["chats/cut.json", "archive/1795967752.jsonl", "summaries_index.json"];
    damaged.iter().for_each(|file| home.write(&format!("store/{file}"), "{\"messages\": ["));
    let (report, _) = home.fail(&["doctor"]);
    damaged.iter().for_each(|file| assert_has(&report, &format!("{file}: it is not valid JSON")));
    assert_eq!(home.ids(&["list"]).len(), 5);
}

#[test]
fn completions_need_no_store() {
    assert_has(&Sandbox::empty().run(&["completions", "zsh"]), "--older-than");
}

#[test]
fn a_number_is_part_of_a_date_only_beside_its_month() {
    let home = Sandbox::empty();
    home.add_chat("1", "Pancakes", json!({"updated_at": 1_699_963_200}));
    assert_eq!(home.ids(&["recall", "upgrade to version 14 in 2023"]), [""; 0]);
    assert_eq!(home.ids(&["recall", "what did we say in November"]), ["1"]);
}

#[test]
fn a_chat_with_only_a_working_directory_belongs_to_the_project_around_it() {
    let home = Sandbox::empty();
    home.write("app/.git/HEAD", "");
    home.write("app/src/main.rs", "");
    home.add_chat("1", "Old", json!({"cwd": home.path("app/src")}));
    home.add_chat("2", "New", json!({"project_root": home.path("app"), "updated_at": 1_800_000_000}));
    for folder in ["app", "app/src"] {
        assert_eq!(home.ids(&["list", "--project", folder]), ["2", "1"]);
    }
}

#[test]
fn show_prints_a_chats_code_alone() {
    let home = Sandbox::empty();
    home.add_chat("1", "", json!({"messages": [{"role": "llm", "content": "So:\n```sh\nls\n```\nor\n```\ndir\n```"}]}));
    assert_eq!(home.run(&["show", "1", "--code"]), "```sh\nls\n```\n\n```\ndir\n```\n");
}

/// Two turns, of which the first writes a file.
fn with_a_written_file() -> Sandbox {
    let (home, arguments) =
        (Sandbox::empty(), json!({"file_path": "/work/aviary/birds.txt", "content": "wren\nowl\n"}));
    let messages = json!([
        {"role": "user", "content": "List the birds"},
        {"role": "llm", "tools": {"calls": [{"id": "1", "function": {"name": "Write", "arguments": arguments}}]}},
        {"role": "tool", "content": "File created successfully", "tools": {"call_id": "1"}},
        {"role": "llm", "content": "Listed."},
        {"role": "user", "content": "Ship it"},
        {"role": "llm", "content": "Shipped."},
    ]);
    let history = json!({"commits": ["1a2b3c4 List birds"], "pull_requests": ["https://example.com/a/b/pull/7"]});
    home.add_chat("1", "", json!({"title": "Birds", "cwd": "/work/aviary", "messages": messages, "history": history}));
    home
}

#[test]
fn a_digest_has_the_ending_then_the_prompts_and_what_came_of_them() {
    let shown = with_a_written_file().run(&["show", "1", "--digest"]);
    assert!(shown.starts_with("# Birds · aviary · "), "{shown}");
    assert_has(
        &shown,
        " · 2 prompts\n## Last reply\nShipped.\n\n## Prompts\n1. List the birds\n2. Ship it\n\n\
        ## Changed files\n- `birds.txt` +2 -0\n\n## Commits\n- 1a2b3c4 List birds\n\n\
        ## Pull requests\n- https://example.com/a/b/pull/7\n",
    );
}

#[test]
fn show_can_leave_out_tools_and_earlier_turns() {
    let home = with_a_written_file();
    for (flags, expected) in [
        (&[][..], [true, true, true]),
        (&["--no-tools"], [false, true, true]),
        (&["--tail", "1"], [false, false, true]),
        (&["--tail", "2"], [true, true, true]),
        (&["--tail", "9", "--no-tools"], [false, true, true]),
    ] {
        let shown = home.run(&[&["show", "1"], flags].concat());
        assert_eq!(["wren", "Listed.", "## Me\n\nShip it"].map(|part| shown.contains(part)), expected, "{flags:?}");
    }
}

#[test]
fn a_copy_has_the_present_local_title_without_being_read_again() {
    let home = Sandbox::empty();
    let history = json!({"title_source": "local", "source": {"reader": 2}});
    home.add_chat(
        "1",
        "/kit:build notes/ada/plans/warm-cache.md",
        json!({"title": "/kit:build notes/…", "history": history}),
    );
    assert_eq!(home.json(&["list"])[0]["title"], "warm-cache.md (/build)");
}
