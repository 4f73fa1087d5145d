//! A client for `cc-history mcp`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub struct Client {
    pub server: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn new(home: &Sandbox, arguments: &[&str]) -> Self {
        let mut command = home.command(&[&["mcp"], arguments].concat());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { lines: BufReader::new(server.stdout.take().unwrap()).lines(), server };
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        assert_eq!(client.ask("initialize", hello)["result"]["serverInfo"]["name"], "cc-history");
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments}))
    }

    pub fn search(&mut self, arguments: Value) -> String {
        self.call("history_search", arguments)["result"]["content"][0]["text"].as_str().unwrap().into()
    }

    pub fn read(&mut self, arguments: Value) -> String {
        self.call("history_read", arguments)["result"]["content"][0]["text"].as_str().unwrap().into()
    }
}
