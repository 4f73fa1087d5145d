//! Whatever happens to an agent's file, its copy keeps every message once. Here a copy holds little, so that a few
//! hundred messages already need parts.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::History;
use crate::chat::Conversation;
use crate::ops::save::tests::history;
use crate::sources::agents::{MAX_WEIGHT, weight};
use crate::store::Folder;

const SESSION: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const FILES: [(&str, &str); 5] = [
    ("claude", "aaaaaaaa-0000-4000-8000-000000000001.jsonl"),
    ("codex", "rollout-1.jsonl"),
    ("copilot", "events.jsonl"),
    ("gemini", "chats/session-1.jsonl"),
    ("pi", "1_a.jsonl"),
];

#[derive(Clone, Copy, PartialEq)]
enum Said {
    Prompt,
    Call,
    Result,
    Reply,
}

/// A line of a file. Its number is its id and its time, and is in its text.
#[derive(Clone)]
struct Line {
    number: usize,
    said: Said,
    json: String,
}

fn header(agent: &str) -> Value {
    match agent {
        "claude" => json!({"type": "mode", "sessionId": SESSION}),
        "codex" => json!({"type": "session_meta", "payload": {"id": SESSION}}),
        "copilot" => json!({"type": "session.start", "data": {"sessionId": SESSION}}),
        "gemini" => json!({"sessionId": SESSION, "projectHash": "0"}),
        _ => json!({"type": "session", "id": SESSION, "cwd": "/a"}),
    }
}

/// Every call has the same id.
fn record(agent: &str, said: Said, number: usize, parent: Option<usize>) -> Value {
    use Said::*;
    let (text, id, parent) = (format!("#{number}#"), number.to_string(), parent.map(|it| it.to_string()));
    let (role, input) = (if said == Prompt { "user" } else { "assistant" }, json!({ "command": text }));
    let mut record = match (agent, said) {
        ("claude", _) => {
            let block = match said {
                Call => json!({"type": "tool_use", "id": "c", "name": "Bash", "input": input}),
                Result => json!({"type": "tool_result", "tool_use_id": "c", "content": text}),
                _ => json!({"type": "text", "text": text}),
            };
            let kind = if said == Result { "user" } else { role };
            json!({"type": kind, "uuid": id, "parentUuid": parent, "message": {"content": [block]}})
        }
        ("codex", _) => {
            let item = match said {
                Call => json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": input}),
                Result => json!({"type": "function_call_output", "call_id": "c", "output": text}),
                _ => json!({"type": "message", "role": role, "content": [{"text": text}]}),
            };
            json!({"type": "response_item", "ordinal": number, "payload": item})
        }
        ("copilot", Call) => {
            let data = json!({"toolRequests": [{"toolCallId": "c", "name": "bash", "arguments": input}]});
            json!({"type": "assistant.message", "id": id, "data": data})
        }
        ("copilot", Result) => {
            json!({"type": "tool.execution_complete", "id": id, "data": {"toolCallId": "c", "result": {"content": text}}})
        }
        ("copilot", _) => json!({"type": format!("{role}.message"), "id": id, "data": {"content": text}}),
        ("gemini", Prompt) => json!({"type": "user", "id": id, "content": text}),
        ("gemini", Call) => json!({"type": "gemini", "id": id, "toolCalls": [{"id": "c", "name": "x", "args": input}]}),
        ("gemini", _) => json!({"type": "gemini", "id": id, "content": text}),
        _ => {
            let message = match said {
                Call => {
                    json!({"role": role, "content": [{"type": "toolCall", "id": "c", "name": "bash", "arguments": input}]})
                }
                Result => json!({"role": "toolResult", "toolCallId": "c", "content": text}),
                _ => json!({"role": role, "content": [{"type": "text", "text": text}]}),
            };
            json!({"type": "message", "id": id, "parentId": parent, "message": message})
        }
    };
    record["timestamp"] =
        chrono::DateTime::from_timestamp(1_700_000_000 + number as i64, 0).unwrap().to_rfc3339().into();
    record
}

/// The copy's parts, and then the copy.
fn stored(history: &History, id: &str) -> Vec<Conversation> {
    history
        .store
        .parts(id)
        .iter()
        .map(String::as_str)
        .chain([id])
        .map(|id| history.store.conversation(id).unwrap())
        .collect()
}

fn numbers<'a>(messages: impl Iterator<Item = &'a crate::chat::Message>) -> Vec<usize> {
    messages.map(|message| message.json().split('#').nth(1).unwrap().parse().unwrap()).collect()
}

#[test]
fn no_growth_cut_or_repeat_loses_or_doubles_a_message() {
    for (seed, (agent, name)) in (0..10).zip(FILES.iter().cycle()) {
        let ((folder, history), mut random) = (history(), fastrand::Rng::with_seed(seed));
        let (file, id) = (folder.path().join("agent").join(name), format!("{agent}@{SESSION}"));
        let copy = history.store.path(Folder::Chats, &id).unwrap();
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let (mut lines, mut count, mut seen) = (Vec::<Line>::new(), 0, BTreeSet::new());
        let mut old_copy = None;
        for step in 0..20 {
            let mut shown = usize::MAX;
            match if lines.len() < 9 { 0 } else { random.usize(..10) } {
                0..=4 => {
                    for _ in 0..random.usize(1..if seed < 5 { 9 } else { 90 }) {
                        let last = lines.iter().max_by_key(|line| line.number);
                        let said = match last.map(|line| line.said) {
                            Some(Said::Call)
                                if last.is_some_and(|call| call.number == count) && random.usize(..9) > 0 =>
                            {
                                Said::Result
                            }
                            None | Some(Said::Call) => Said::Prompt,
                            _ => [Said::Prompt, Said::Call, Said::Call, Said::Reply][random.usize(..4)],
                        };
                        count += 1;
                        let json = record(agent, said, count, last.map(|line| line.number)).to_string();
                        lines.push(Line { number: count, said, json });
                    }
                }
                5 => lines.truncate(lines.len() - random.usize(1..8)),
                6 => shown = random.usize(1..lines.len()),
                7 => {
                    let lost = random.usize(..lines.len());
                    lines.retain_mut({
                        let number = lines[lost].number;
                        move |line| line.number != number || line.said != Said::Reply
                    });
                }
                8 => lines.extend_from_within(random.usize(lines.len() - 9..lines.len())..),
                _ => _ = old_copy.take().map(|bytes: Vec<u8>| fs::write(&copy, bytes).unwrap()),
            }
            let written = lines.iter().take(shown);
            let text: String = written.clone().map(|line| format!("{}\n", line.json)).collect();
            fs::write(&file, format!("{}\n{text}{{\"unfinished", header(agent))).unwrap();
            assert_eq!(history.import(&file, || ()).unwrap().problems, [""; 0]);
            seen.extend(written.map(|line| line.number));

            let (all, case) = (stored(&history, &id), format!("{agent}, seed {seed}, step {step}"));
            let live = numbers(all.iter().flat_map(|it| &it.chat.messages));
            let mut found = [live.clone(), numbers(all.iter().flat_map(|it| &it.archived))].concat();
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter(seen.iter().copied()), "{case}");
            assert!(live.is_sorted(), "{case}: {live:?}");
            assert!(all.iter().all(|it| weight(&it.chat.messages) <= MAX_WEIGHT), "{case}");
            assert!(*agent == "copilot" || live == found, "{case}");
            // A copy that is set back can be mended only with what the file still has.
            let in_file: BTreeSet<_> = lines.iter().map(|line| line.number).collect();
            old_copy =
                old_copy.filter(|_| in_file == seen).or_else(|| fs::read(&copy).ok().filter(|_| in_file == seen));
        }
        assert!(seed < 5 || !history.store.parts(&id).is_empty(), "seed {seed} must need parts");
    }
}

#[test]
fn the_parts_of_a_long_session_are_deleted_and_restored_with_it() {
    let (folder, history) = history();
    let (file, id) = (folder.path().join(FILES[0].1), format!("claude@{SESSION}"));
    let said = |number| [Said::Call, Said::Result][number % 2];
    let lines = (2..2000).map(|number| record("claude", said(number), number, Some(number - 1)));
    let lines = [record("claude", Said::Prompt, 1, None)].into_iter().chain(lines);
    fs::write(&file, String::from_iter(lines.map(|line| format!("{line}\n")))).unwrap();
    history.import(&file, || ()).unwrap();
    let (all, count) = (stored(&history, &id), || history.store.list(Folder::Chats).unwrap().len());
    assert_eq!(numbers(all.iter().flat_map(|it| &it.chat.messages)), Vec::from_iter(1..2000));
    assert_eq!([all[1].chat.title(), all[all.len() - 1].chat.title()], ["#1# (part 2)", "#1#"]);

    let item = history.delete(Folder::Chats, &id).unwrap();
    history.import(&file, || ()).unwrap();
    assert_eq!(count(), 0);
    history.undelete(&item).unwrap();
    history.import(&file, || ()).unwrap();
    assert_eq!(numbers(stored(&history, &id).iter().flat_map(|it| &it.chat.messages)), Vec::from_iter(1..2000));
    history.purge(&history.delete(Folder::Chats, &id).unwrap()).unwrap();
    assert_eq!((count(), history.store.trash().unwrap().len()), (0, 0));
}

#[test]
fn a_round_over_many_sessions_has_its_progress_until_it_ends() {
    let ((_store, history), folder) = (history(), tempfile::tempdir().unwrap());
    let project = folder.path().join("projects/shop");
    fs::create_dir_all(&project).unwrap();
    let prompt = json!({"type": "user", "parentUuid": null, "message": {"content": "Hello"}});
    (0..60).for_each(|number| fs::write(project.join(format!("{number}.jsonl")), format!("{prompt}\n")).unwrap());
    let mut seen = Vec::new();
    history
        .import(folder.path(), || seen.extend(history.index.handover.intake().map(|it| (it.done, it.total))))
        .unwrap();
    assert_eq!((seen, history.index.handover.intake()), (Vec::from_iter((0..60).map(|done| (done, 60))), None));
}
