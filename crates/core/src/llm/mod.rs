//! Titles and summaries. A task writes the prompts and reads the answers. Its caller sends them, through the editor's
//! own adapter or through [`endpoint`].

pub mod answer;
pub mod endpoint;
pub mod lazy_task;
pub mod summary;
pub mod title;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// One message to an LLM.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prompt {
    role: String,
    content: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// Send these messages, and pass the answer to [`Task::step`].
    Ask(Vec<Prompt>),
    Done(String),
}

/// A job that needs one or more answers from an LLM.
pub(crate) trait Task: Send {
    /// Takes the answer to the last [`Step::Ask`], or `None` at the start.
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

/// The instruction comes last, because a small model responds to whatever it has read last.
fn quoting(conversation: &str, instruction: &str) -> String {
    format!("<conversation>\n{conversation}\n</conversation>\n\n{instruction}")
}

/// The answer without the thinking that some models put before it.
fn without_thinking(answer: &str) -> &str {
    let mut answer = answer.trim();
    for tag in ["think", "thinking", "thought", "reasoning"] {
        let (opening, closing) = (format!("<{tag}>"), format!("</{tag}>"));
        match answer.split_once(&closing) {
            Some((thought, rest)) if thought.starts_with(&opening) => answer = rest.trim(),
            // Some chat templates open the block themselves. An answer that only mentions the tag is left alone.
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
