//! The commits and pull requests that a session made, as `git` and `gh` reported them.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::chat::fields::{COMMITS, PULL_REQUESTS};
use crate::chat::{Action, Call, Chat};
use crate::text;

const SUBJECT_CHARS: usize = 200;

/// What git prints after a commit, such as `[main (root-commit) 1a2b3c4] Add the cache`.
static COMMIT: LazyLock<Regex> = LazyLock::new(|| regex(r"^\[[^\]]+ ([0-9a-f]{7,40})\] (.*)"));
static COMMITTING: LazyLock<Regex> = LazyLock::new(|| regex(r"\bgit\b[^|;&]* (commit|cherry-pick|revert)\b"));
static PULL_REQUEST: LazyLock<Regex> = LazyLock::new(|| regex(r"^https?://\S+/(pull|merge_requests)/\d+$"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

#[derive(Debug, Default, Clone)]
pub struct Outcomes {
    /// Each is a short hash, a space and the subject.
    commits: Vec<String>,
    /// Their addresses.
    pull_requests: Vec<String>,
}

impl Outcomes {
    /// Notes what a command has made. Output that only mentions a commit, as a log does, counts for nothing.
    pub fn find(&mut self, call: &Call, output: &str) {
        if !call.action().is_some_and(Action::runs_command) {
            return;
        }
        let commits = output.lines().filter(|line| line.starts_with('[')).filter_map(|line| COMMIT.captures(line));
        for found in commits.take_while(|_| COMMITTING.is_match(&call.plain_arguments().replace(", ", " "))) {
            add(&mut self.commits, format!("{} {}", &found[1], text::cut(found[2].trim(), SUBJECT_CHARS, "…")));
        }
        if ["pr create", "mr create"].iter().any(|words| call.arguments().contains(words)) {
            output.lines().for_each(|line| self.pull_request(line.trim()));
        }
    }

    pub fn pull_request(&mut self, address: &str) {
        if PULL_REQUEST.is_match(address) {
            add(&mut self.pull_requests, address.into());
        }
    }

    /// Adds to the chat's lists what they lack.
    pub fn add_to(&self, chat: &mut Chat) {
        for (field, found) in [(COMMITS, &self.commits), (PULL_REQUESTS, &self.pull_requests)] {
            let mut all = chat.get(field).as_array().cloned().unwrap_or_default();
            found.iter().for_each(|text| add(&mut all, text.as_str().into()));
            chat.set(field, (!all.is_empty()).then(|| Value::from(all)));
        }
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_command_that_makes_a_commit_or_a_pull_request_counts() {
        let (commit, address) = ("[fix/a (root-commit) 1a2b3c4] Add [it]\n 1 file", "https://example.com/a/b/pull/7");
        for (tool, command, output, expected) in [
            ("Bash", json!("git add . && git -C a commit -m x"), commit, "1a2b3c4 Add [it]"),
            ("shell", json!(["git", "commit"]), commit, "1a2b3c4 Add [it]"),
            ("Bash", json!("git log | grep commit"), commit, ""),
            ("Read", json!("git commit"), commit, ""),
            ("bash", json!("gh pr create --fill"), &format!("Creating…\n{address}\n"), address),
            ("bash", json!("gh pr list"), address, ""),
        ] {
            let call = Call(json!({"function": {"name": tool, "arguments": {"command": command}}}));
            let mut outcomes = Outcomes::default();
            outcomes.find(&call, output);
            assert_eq!([outcomes.commits, outcomes.pull_requests].concat().join(", "), expected, "{command}");
        }
    }
}
