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
            {"role": "tool", "content": "Created the file"},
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
        assert_has(&shown, &format!("> Tool: create_file a.py\n\n````py\n{FILE}````\n"));
        assert_has(&shown, "```diff\n a\n-  old  \n+\tnew\n b\n```");
        assert_has(&shown, "> Tool: run_command {\"flag\":\"x\"}\n\n> cmd:\n\n```text\ncat <<E\n    kept\nE\n```");
    }
}

#[test]
fn tools_and_other_messages_can_be_left_out() {
    let home = with_tools();
    let body = |more: &[&str]| {
        let note = home.run(&[&["export", "1", "-o", "-"], more].concat());
        note.split_once("# Code\n\n").unwrap().1.to_owned()
    };
    assert_eq!(
        body(&["--no-tools"]),
        "## Me\n\nWrite it\n\n## Assistant\n\n> Reasoning:\n>\n> Let me think\n\nIt is **done**\n"
    );
    assert_eq!(body(&["--messages", "3"]), "## Assistant\n\n```text\nCreated the file\n```\n");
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
        "<details><summary><b>Output</b> 1 line</summary>",
        "<details><summary><b>Reasoning</b> </summary>\n<p>Let me think</p>",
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
