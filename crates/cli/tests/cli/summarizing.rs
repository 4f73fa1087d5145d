//! `summarize`, against a server on loopback whose every answer the test gives.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::*;

/// Only so that a broken run fails and does not hang.
const PATIENCE: Duration = Duration::from_secs(60);

struct Request {
    /// The head and the body.
    text: String,
    stream: TcpStream,
}

impl Request {
    fn read(stream: TcpStream) -> Self {
        let (mut reader, mut text) = (BufReader::new(&stream), String::new());
        while !text.ends_with("\r\n\r\n") && reader.read_line(&mut text).unwrap() > 0 {}
        let length = text.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        reader.take(length.unwrap_or(0)).read_to_string(&mut text).unwrap();
        Self { text, stream }
    }

    fn respond(mut self, status: u16, body: Value) {
        let body = body.to_string();
        write!(self.stream, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
            .unwrap();
    }

    fn answer(self, summary: &str) {
        self.respond(200, json!({"choices": [{"message": {"content": summary}}]}));
    }
}

/// A running `summarize`, and the requests that it makes.
struct Run(Child, mpsc::Receiver<Request>);

impl Run {
    fn start(home: &Sandbox, arguments: &[&str]) -> Self {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            listener.incoming().try_for_each(|stream| sender.send(Request::read(stream.ok()?)).ok())
        });
        let mut command = home.command(&[&["summarize", "--url", &url, "--model", "small"], arguments].concat());
        // Nothing listens there, and a server on this machine must be reached without it.
        let unused = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        command.env("http_proxy", format!("http://{unused}")).env("no_proxy", "").env("NO_PROXY", "");
        Self(command.env("MY_KEY", "sesame").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), requests)
    }

    fn request(&self) -> Request {
        self.1.recv_timeout(PATIENCE).unwrap()
    }

    /// Whether it succeeded, and all that it printed.
    fn finish(self) -> (bool, String) {
        let output = self.0.wait_with_output().unwrap();
        (output.status.success(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
    }
}

#[test]
fn a_named_chat_gets_a_new_summary() {
    let home = Sandbox::new();
    let run = Run::start(&home, &["17959", "--api-key-env", "MY_KEY"]);
    let request = run.request();
    for part in ["POST /v1/chat/completions", "Bearer sesame", "\"model\":\"small\"", "How does an LRU cache evict"] {
        assert_has(&request.text, part);
    }
    request.answer("# About zeppelins");
    assert_eq!(run.finish(), (true, "Summarised 1 of 1 chat\n".into()));
    assert_eq!(home.read("store/summaries/1795967752.md"), "# About zeppelins");
    assert_eq!(home.ids(&["search", "zeppelins"]), [CACHE_CHAT]);
}

#[test]
fn missing_summaries_are_made_together_and_a_failure_costs_only_its_chat() {
    let home = Sandbox::new();
    home.add_chat("silent", "", json!({}));
    let run = Run::start(&home, &["--missing"]);
    let [first, second, third] = [run.request(), run.request(), run.request()];
    first.respond(400, json!({"error": {"message": "too long"}}));
    second.answer("# Two");
    third.answer("# Three");
    let (succeeded, printed) = run.finish();
    assert!(!succeeded);
    assert_has(&printed, "too long\nSummarised 2 of 3 chats\n");
    assert_eq!(home.read_json("store/summaries_index.json").as_object().unwrap().len(), 4);
}

#[test]
fn an_interrupted_run_is_taken_up_where_it_stopped() {
    let home = Sandbox::new();
    let mut run = Run::start(&home, &["--missing", "--jobs", "1"]);
    run.request().answer("# Before");
    let _unanswered = run.request();
    run.0.kill().unwrap();
    run.finish();
    assert_has(&home.run(&["doctor"]), "0 damaged");

    let run = Run::start(&home, &["--missing"]);
    (0..2).for_each(|_| run.request().answer("# After"));
    assert_eq!(run.finish(), (true, "Summarised 2 of 2 chats\n".into()));
    assert_eq!(home.run(&["show", NEWEST_CHAT, "--summary"]), "# Before\n");
}

#[test]
fn a_server_that_refuses_everything_is_not_sent_every_chat() {
    let home = Sandbox::empty();
    (0..20).for_each(|id| home.add_chat(&id.to_string(), "Hello", json!({})));
    let run = Run::start(&home, &["--missing", "--jobs", "1", "--api-key-env", "MY_KEY"]);
    (0..5).for_each(|_| run.request().respond(401, json!({"error": "wrong key sesame"})));
    let (succeeded, printed) = run.finish();
    assert!(!succeeded && !printed.contains("sesame"), "{printed}");
    assert_has(&printed, "15 more not tried");
}

#[test]
fn wrong_settings_are_named_before_any_request() {
    let (home, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    home.refuses(&["summarize", "--missing", "--model", "m"], "--url");
    home.refuses(&["summarize", "--missing", "--model", "m", "--url", "no url"], "url is not valid");
    home.refuses(&["summarize", "--missing", "--model", "m", "--url", &url, "--api-key-env", "UNSET"], "UNSET");
}

#[test]
fn an_answer_that_was_cut_short_replaces_no_summary() {
    let home = Sandbox::new();
    let before = home.snapshot("store/summaries");
    let run = Run::start(&home, &[CACHE_CHAT]);
    run.request().respond(200, json!({"choices": [{"message": {"content": "# Cut"}, "finish_reason": "length"}]}));
    let (succeeded, printed) = run.finish();
    assert_has(&printed, "cut its answer short");
    assert_eq!((succeeded, home.snapshot("store/summaries")), (false, before));
    home.refuses(&["summarize", CACHE_CHAT, "--url", "localhost:1", "--model", "small"], "http://");
}
