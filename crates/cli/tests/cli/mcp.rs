//! `mcp`, spoken to directly. The end-to-end suite uses the official client.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::mcp_client::Client;
use crate::sandbox::*;

#[test]
fn the_tools_see_new_chats_keep_to_the_project_and_write_nothing() {
    let home = Sandbox::new();
    let mut client = Client::new(&home, &["--project", "/home/user/project"]);
    let mut call = |name: &str, arguments: Value| client.call(name, arguments);
    assert_has(&call("history_search", json!({"keywords": ["zeppelin"]})).to_string(), "No earlier chat");

    home.add_chat("ours", "A zeppelin steers by rudders", json!({"project_root": "/home/user/project"}));
    home.add_chat("theirs", "A zeppelin is confidential", json!({"project_root": "/home/user/other"}));
    let before = home.snapshot("store");
    let found = call("history_search", json!({"keywords": ["zeppelin"]})).to_string();
    assert!(found.contains("rudders") && !found.contains("confidential"), "{found}");
    assert_eq!(call("history_read", json!({"id": "theirs"}))["result"]["isError"], true);
    assert_has(&call("history_delete", json!({}))["error"].to_string(), "history_delete");

    assert!(client.server.wait().unwrap().success());
    assert_eq!(home.snapshot("store"), before);
}

#[test]
fn a_request_with_half_of_a_surrogate_pair_is_answered() {
    let home = Sandbox::new();
    home.add_chat("ours", "A zeppelin steers by rudders", json!({}));
    let mut server = home.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let requests = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"history_search","arguments":{"keywords":["zeppelin \ud83c"]}}}"#;
    writeln!(server.stdin.take().unwrap(), "{requests}").unwrap();
    assert_has(&String::from_utf8(server.wait_with_output().unwrap().stdout).unwrap(), "rudders");
}
