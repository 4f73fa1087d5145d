//! What notes and pages show, mask and leave out.

use serde_json::{Value, json};

use crate::sandbox::*;

const FILE: &str = "def f():\r\n\tif a  <b>:  \r\n\n        return '```'\n\n";

fn call(name: &str, arguments: Value) -> Value {
    json!({"role": "llm", "tools": {"calls": [{"id": "c", "function": {"name": name, "arguments": arguments.to_string()}}]}})
}

fn with_messages(title: &str, messages: Value) -> Sandbox {
    let home = Sandbox::empty();
    home.add_chat("1", "", json!({"title": title, "messages": messages}));
    home
}

fn with_tools() -> Sandbox {
    let edits = json!([{"oldText": "a\n  old  \nb", "newText": "a\n\tnew\nb"}]);
    with_messages(
        "Code",
        json!([
            {"role": "user", "content": "Write it"},
            call("create_file", json!({"filepath": "a.py", "content": FILE})),
            {"role": "tool", "content": "Created the file", "tools": {"call_id": "c"}},
            call("insert_edit_into_file", json!({"filepath": "a.py", "edits": edits})),
            call("run_command", json!({"cmd": "cat <<E\n    kept\nE", "flag": "x"})),
            {"role": "llm", "content": "It is **done**", "reasoning": {"content": "Let me think"}},
        ]),
    )
}

#[test]
fn files_and_edits_keep_every_byte() {
    let home = with_tools();
    for shown in [home.run(&["export", "1", "-o", "-"]), home.run(&["show", "1", "--full"])] {
        assert_has(&shown, &format!("> Created `a.py`\n\n````py\n{FILE}````\n"));
        assert_has(&shown, "```diff\n a\n-  old  \n+\tnew\n b\n```");
        assert_has(&shown, "> Ran `cat <<E …`\n");
        assert_has(&shown, "```text\ncat <<E\n    kept\nE\n```\n\n```text\nflag: \"x\"\n```");
    }
}

#[test]
fn tools_and_other_messages_can_be_left_out() {
    let home = with_tools();
    let body = |more: &[&str]| {
        let note = home.run(&[&["export", "1", "-o", "-"], more].concat());
        note.split_once("# Code\n\n").unwrap().1.to_owned()
    };
    assert_eq!(body(&["--no-tools"]), "## Me\n\nWrite it\n\n## Assistant\n\nIt is **done**\n");
    assert_eq!(
        body(&["--messages", "3"]),
        "## Assistant\n\n<details><summary>Output, 1 line</summary>\n\n```text\nCreated the file\n```\n\n</details>\n"
    );
    assert_has(&home.run(&["export", "1", "--messages", "1-2"]), "code-1-2.md");
    home.refuses(&["export", "1", "--messages", "7-9"], "hold nothing to export");
    home.refuses(&["export", "1", "--messages", "3-2"], "no range");
    home.refuses(&["export", "--all", "--messages", "1"], "one chat only");
    home.refuses(&["export", "1", "--no-tools", "-o", "a.json"], "a backup is always whole");
}

#[test]
fn notes_and_pages_are_masked_and_backups_are_not() {
    let (token, password) = (token(), ["hun", "ter2"].concat());
    let home = with_messages(
        &format!("Use {token}"),
        json!([
            {"role": "user", "content": format!("Use {token} as ACME-42")},
            {"role": "llm", "reasoning": {"content": token}},
            call("create_file", json!({"filepath": ".env", "content": format!("A=1\nDB_PASSWORD={password}\n")})),
            call("fetch", json!({"password": password, "script": format!("a\n{token}")})),
            {"role": "tool", "content": token},
        ]),
    );
    home.write("store/summaries/1.md", &token);
    for (format, name) in [("markdown", "use-redacted-github-token.md"), ("html", "use-redacted-github-token.html")] {
        let output =
            home.command(&["export", "1", "--format", format, "--redact-pattern", r"ACME-\d+"]).output().unwrap();
        assert_eq!(String::from_utf8(output.stderr).unwrap(), "Masked 3 secrets\n");
        let content = home.read(name);
        assert_has(&content, &format!("Use {TOKEN_LABEL} as [REDACTED:custom]"));
        assert!(!content.contains(&token[4..]) && !content.contains(&password), "{content}");
    }
    for whole in [["--no-redact"], ["--format=json"]] {
        assert_has(&home.run(&[&["export", "1", "-o", "-"], &whole[..]].concat()), &format!("Use {token} as"));
    }
}

#[test]
fn a_page_highlights_code_and_folds_the_rest() {
    let home = with_tools();
    let image = |data| json!({"role": "user", "content": data, "context": {"id": "\"a"}, "_meta": {"tag": "image"}});
    home.edit_json(&chat_file("1"), |chat| {
        chat["title"] = "</title><script>".into();
        chat["messages"].as_array_mut().unwrap().extend([image("iVBORw0KGgo="), image("iVBORw0KGgo\"onload=\"x")]);
    });
    home.run(&["export", "1", "-o", "page.html"]);
    let page = home.read("page.html");
    for part in [
        "<title>&lt;/title&gt;&lt;script&gt;</title>",
        "<strong>done</strong>",
        "<span class=\"keyword\">def</span>",
        "<span class=\"added\">+\tnew\n</span>",
        "<details><summary>Output</summary>\n<pre><code>Created the file",
        "<details><summary>Reasoning</summary>\n<p>Let me think</p>",
        "<img src=\"data:image/png;base64,iVBORw0KGgo=\" alt=\"&quot;a\">",
    ] {
        assert_has(&page, part);
    }
    assert!(!page.contains("<script") && !page.contains("onload") && !page.contains("http:"));
    home.add_chat("2", "Another", json!({}));
    home.refuses(&["export", "--all", "--format", "html", "-o", "-"], "name a folder");
}

#[test]
fn what_yaml_cannot_hold_is_escaped_in_the_front_matter() {
    let home = with_messages("a\u{fffe}b\u{ffff}", json!([{"role": "user", "content": "Hello"}]));
    assert_has(&home.run(&["export", "1", "-o", "-"]), "\ntitle: \"a\\ufffeb\\uffff\"\n");
}

#[test]
fn a_code_block_right_after_a_tag_stays_one_block() {
    let home = Sandbox::empty();
    home.add_chat("1", "<code>\n```\nfoo()\n\nbar()\n```\n</code>", json!({}));
    assert_eq!(home.run(&["export", "1", "-o", "-"]).lines().filter(|line| line.starts_with("```")).count(), 2);
    assert_has(&home.run(&["export", "1", "--format", "html", "-o", "-"]), "foo()\n\nbar()");
}

/// A turn on another machine, with an attachment, parallel calls, a refused edit and a watched file's update.
fn with_work() -> Sandbox {
    let attached = |text| json!({"role": "user", "content": text, "context": {"id": "<buf>/Users/ada/app/a.lua</buf>"}, "opts": {"visible": false}});
    let call = |id, name, arguments| json!({"id": id, "function": {"name": name, "arguments": arguments}});
    let result = |id, text| json!({"role": "tool", "content": text, "tools": {"call_id": id}});
    let calls = [
        call("1", "read_file", json!({"filepath": "/Users/ada/app/a.lua"})),
        call("2", "run_command", json!({"cmd": "make test"})),
        call("3", "create_file", json!({"filepath": "/Users/ada/app/b.lua", "content": "-- /Users/ada/app/b.lua\n"})),
        call("4", "delete_file", json!({"filepath": "/Users/ada/.zshrc"})),
    ];
    let messages = json!([
        attached("<attachment filepath=\"/Users/ada/app/a.lua\">\nreturn '/Users/ada'"),
        {"role": "user", "content": "Fix /Users/ada/app/a.lua"},
        {"role": "llm", "content": "Looking", "reasoning": "Hm", "history": {"at": 1_700_000_000, "tokens": 5}},
        {"role": "llm", "tools": {"calls": calls}},
        result("2", "/Users/ada/app/a.lua:1: </details><script>"),
        result("4", "The user rejected the deletion"),
        result("1", "return '/Users/ada'"),
        result("3", "Created file `b.lua`"),
        attached("<attachment filepath=\"a.lua\">The file `a.lua`, has been modified. Here are the changes:\n+x"),
        {"role": "llm", "content": "See `/Users/ada/x`:\n```\n/Users/ada/x\n```", "history": {"at": 1_700_000_060, "tokens": 9}},
    ]);
    let home = Sandbox::empty();
    home.add_chat("1", "", json!({"title": "Work", "project_root": "/Users/ada/app", "messages": messages}));
    home
}

#[test]
fn a_note_reads_as_the_conversation() {
    let fold = |label, text| format!("<details><summary>{label}</summary>\n\n```text\n{text}\n```\n\n</details>");
    let home = with_work();
    let start = "project: \"~/app\"\n---\n\n# Work\n\nChanged files: `b.lua`\n\n## Me\n\nFix a.lua";
    let end = "See `~/x`:\n```\n/Users/ada/x\n```\n\n<sub>2023-11-14 22:14 · 9 tokens</sub>\n";
    let whole = [
        start,
        "> Attached `a.lua`",
        &fold("2 lines", "<attachment filepath=\"a.lua\">\nreturn '/Users/ada'"),
        "## Assistant\n\n<details><summary>Reasoning</summary>\n\n> Hm\n\n</details>\n\nLooking",
        "> Read `a.lua`",
        &fold("Output, 1 line", "return '/Users/ada'"),
        "> Ran `make test`",
        &fold("Output, 1 line", "a.lua:1: </details><script>"),
        "> Created `b.lua`\n\n```lua\n-- /Users/ada/app/b.lua\n```",
        &fold("Output, 1 line", "Created file `b.lua`"),
        "> Deleted `~/.zshrc` (failed)",
        &fold("Output, 1 line", "The user rejected the deletion"),
        "> A watched file changed: `a.lua`",
        &fold(
            "2 lines",
            "<attachment filepath=\"a.lua\">The file `a.lua`, has been modified. Here are the changes:\n+x",
        ),
        end,
    ];
    assert_has(&home.run(&["export", "1", "-o", "-"]), &whole.join("\n\n"));
    assert_has(
        &home.run(&["export", "1", "-o", "-", "--no-tools"]),
        &[start, "## Assistant\n\nLooking", end].join("\n\n"),
    );
}

#[test]
fn a_page_and_show_have_each_output_under_its_call_and_the_changed_files() {
    let home = with_work();
    let page = home.run(&["export", "1", "--format", "html", "-o", "-"]);
    assert_has(&page, "<summary>Ran <code>make test</code></summary>\n<pre><code>a.lua:1: &lt;/details&gt;");
    assert_has(&page, "<li><code>b.lua</code></li>\n</ul>\n</details>\n</header>");
    assert_eq!(["<h2>Me</h2>", "class=\"stamp\""].map(|part| page.matches(part).count()), [1, 1]);
    let shown = home.run(&["show", "1"]);
    assert_has(&shown, "- Edited: b.lua\n");
    assert_has(&shown, "> Read `a.lua`\n\n```text\nreturn '/Users/ada'\n```\n\n> Ran `make test`\n");
}

#[test]
fn a_range_lists_only_the_files_of_its_turns_and_a_damaged_record_stops_nothing() {
    let home = with_work();
    home.edit_json(&chat_file("1"), |chat| {
        chat["messages"].as_array_mut().unwrap().push(json!({"role": "user", "content": "Thanks"}))
    });
    home.write("store/edits/1.zstd", "damaged");
    let lists = |range| home.run(&["export", "1", "-o", "-", "--messages", range]).contains("Changed files: `b.lua`");
    assert_eq!(["2-10", "11"].map(lists), [true, false]);
}

#[test]
fn a_secret_is_masked_before_a_line_is_cut_and_in_the_changed_files() {
    let token = token();
    let mut messages: Vec<_> =
        (80..120).map(|at| call("bash", json!({"command": format!("{}={token}", "x".repeat(at))}))).collect();
    messages.push(call("create_file", json!({"filepath": token, "content": ""})));
    messages.push(json!({"role": "tool", "content": "Created file `it`", "tools": {"call_id": "c"}}));
    let home = with_messages("Cut", messages.into());
    for format in ["markdown", "html"] {
        let content = home.run(&["export", "1", "--format", format, "-o", "-"]);
        assert!(content.contains("Changed files") && !content.contains(&token[..8]), "{content}");
    }
}
