//! Titles and summaries. A [`Task`] says what to ask and takes the answers; who carries the requests is the
//! caller's business: the editor's own adapter, or [`endpoint`].

pub mod answer;
pub mod endpoint;
pub mod order;
pub mod summary;
pub mod title;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// One message of a request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// `system` or `user`.
    pub role: String,
    /// The text.
    pub content: String,
}

/// What a task wants next.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Send these messages, and pass the answer to [`Task::step`].
    Ask(Vec<Prompt>),
    /// This is the result.
    Done(String),
}

/// Something that takes one or more requests to an LLM.
pub trait Task: Send {
    /// Takes the answer to the last request, or none at the start.
    fn step(&mut self, answer: Option<&str>) -> Result<Step>;

    /// The share of the work that is done, from 0 to 1.
    fn progress(&self) -> f64 {
        0.0
    }
}

fn ask(system: &str, user: String) -> Step {
    Step::Ask(vec![
        Prompt { role: "system".into(), content: system.into() },
        Prompt { role: "user".into(), content: user },
    ])
}

/// The request comes last: a small model answers whatever it has read last.
fn quoting(conversation: &str, request: &str) -> String {
    format!("<conversation>\n{conversation}\n</conversation>\n\n{request}")
}

/// The answer without the thinking that some models put before it.
fn without_thinking(answer: &str) -> &str {
    let mut answer = answer.trim();
    for tag in ["think", "thinking", "thought", "reasoning"] {
        let (opening, closing) = (format!("<{tag}>"), format!("</{tag}>"));
        match answer.split_once(&closing) {
            Some((thought, rest)) if thought.starts_with(&opening) => answer = rest.trim(),
            // Some chat templates open the block themselves. An answer that only speaks of the tag is left alone.
            Some((thought, rest))
                if !thought.contains(&opening) && !thought.starts_with('#') && !thought.ends_with('`') =>
            {
                answer = rest.trim()
            }
            None if answer.starts_with(&opening) => return "",
            _ => {}
        }
    }
    answer
}

fn unless_empty(result: String) -> Result<String> {
    if result.is_empty() { Err(Error::Refused("the model's answer was empty".into())) } else { Ok(result) }
}
