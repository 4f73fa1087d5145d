//! What every agent in the table must have, so that a new one cannot lack any of it unnoticed.

use std::fs;

use super::*;
use crate::chat::Conversation;
use crate::code::edits::{Changes, Record};

/// Calls that start a sub-agent. They do nothing to files themselves, and so need no row in the table of tools.
const DELEGATING: [&str; 4] = ["Agent", "spawn_agent", "invoke_agent", "task"];

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

#[test]
fn each_agent_has_a_sample_that_is_found_and_recognised_and_whose_tools_are_known() {
    for agent in Agent::all() {
        let (mut path, scratch) = (root().join("tests/fixtures/agents").join(agent.name), tempfile::tempdir().unwrap());
        // A database is kept as a dump.
        if let Ok(dump) = fs::read_to_string(path.join(format!("{}.sql", agent.name))) {
            path = scratch.path().into();
            let database = rusqlite::Connection::open(path.join(format!("{}.db", agent.name))).unwrap();
            database.execute_batch(&format!("PRAGMA foreign_keys = OFF; {dump}")).unwrap();
        }
        let read = |files: Vec<SessionFile>| -> Vec<_> {
            let sessions = files.iter().flat_map(|file| file.sessions().unwrap().into_iter().map(move |it| (file, it)));
            let sessions = sessions.map(|(file, listed)| file.read(&listed.part, None, &mut |_| panic!()).unwrap());
            sessions.filter(|session| !session.is_empty()).collect()
        };
        let sessions = read(Home { agent, path: path.clone() }.files());
        assert!(
            !sessions.is_empty(),
            "{} needs a copy of the agent's folder, with a turn that writes a file",
            path.display()
        );
        let recognised = read(session_files_at(&path));
        assert!(
            recognised.len() == sessions.len() && recognised.iter().all(|it| it.agent.name == agent.name),
            "{agent:?} must claim it"
        );

        let home = Home { agent, path: path.clone() };
        for id in sessions.iter().filter_map(|it| it.info.session.as_ref()) {
            assert!(!home.files_of(id).is_empty(), "{agent:?} must know which file holds {id}");
        }
        assert!(home.files_of("another-session").is_empty(), "{agent:?} must know what it lacks");

        for call in sessions.iter().flat_map(|session| &session.messages).flat_map(|message| message.calls()) {
            let is_known = call.action().is_some() || DELEGATING.contains(&call.name());
            assert!(is_known, "chat/tools/mod.rs does not have {agent:?}'s tool {}", call.name());
        }
        for session in &sessions {
            assert!(session.info.unknown.is_empty(), "{agent:?} must read or skip {:?}", session.info.unknown);
        }
        assert!(sessions.iter().any(|it| !it.accounts.is_empty()), "no account of an edit by {agent:?} is read");
        let edits = |chat| Changes::new(&Conversation::new(chat, Vec::new()), Record::default()).edits;
        assert!(
            sessions.into_iter().any(|it| !edits(it.chat("", it.messages.clone())).is_empty()),
            "chat/tools/edits.rs reads no edit of {agent:?}"
        );
    }
}

#[test]
fn each_agent_has_a_name_of_its_own_and_is_in_the_manual() {
    let page = |name| Vec::from_iter(fs::read_to_string(root().join(name)).unwrap().split_whitespace()).join(" ");
    for agent in Agent::all() {
        assert!(std::ptr::eq(Agent::of_chat(&agent.chat_id("a@b")).unwrap(), agent));
        let (row, adapter) = (format!("| `{}` |", agent.name), format!("`{}`", agent.adapter));
        let titled = ["README.md", "doc/codecompanion-history.txt", "doc/agents.md"].map(|name| (name, agent.title));
        for (name, text) in titled.into_iter().chain([("doc/agents.md", &*row), ("doc/agents.md", &adapter)]) {
            assert!(page(name).contains(text), "{name} lacks {text}");
        }
    }
}
