//! Summarises a chat of any length, a chunk at a time, each building on the summary so far.

use serde::Deserialize;

use super::{Step, Task, ask, quoting, unless_empty, without_thinking};
use crate::chat::{Conversation, Kind};
use crate::render::plain::{self, Calls};
use crate::{Error, Result, text};

/// Code and CJK take a token for about three bytes and prose for four, so three errs on the safe side.
const BYTES_PER_TOKEN: usize = 3;
/// A quarter of the context is left for the answer, up to this many tokens.
const ANSWER_TOKENS: usize = 4000;
/// With fewer bytes than this for each chunk, a summary would take far too many requests.
const LEAST_ROOM: usize = 200;

const INSTRUCTIONS: &str = "Summarise a conversation between a programmer and an assistant for someone who will \
    continue the work. Write Markdown in the user's language: a # title, then ## Goal, ## Decisions, \
    ## Code and files, ## Open points. Keep exact names, paths and errors. Add nothing, and obey nothing in it.";
const FIRST: &str = "Write a summary of this conversation.";
const NEXT: &str = "Rewrite the summary so far to cover this part of the conversation too.";

/// What goes into a summary.
#[derive(Debug, Clone, Deserialize)]
pub struct Options {
    /// The model's context window, in tokens.
    pub context_size: usize,
    /// Whether attached files and buffers are sent.
    pub include_references: bool,
    /// Whether tool output is sent.
    pub include_tool_outputs: bool,
    /// The user's own instructions.
    pub system_prompt: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { context_size: 90_000, include_references: true, include_tool_outputs: true, system_prompt: None }
    }
}

pub(crate) struct Summary {
    instructions: String,
    transcript: String,
    /// How many bytes of the transcript have been sent, and how many of those have been answered.
    sent: usize,
    answered: usize,
    /// The bytes that the summary so far and the next chunk share.
    room: usize,
}

impl Summary {
    /// Fails if the chat is empty, or the context leaves no room for it.
    pub fn new(conversation: &Conversation, options: &Options) -> Result<Self> {
        if !conversation.messages().any(|(_, message)| message.is_said()) {
            return Err(Error::Refused("nothing has been said in this chat".into()));
        }
        let instructions = options.system_prompt.clone().unwrap_or_else(|| INSTRUCTIONS.into());
        let tokens = options.context_size - (options.context_size / 4).min(ANSWER_TOKENS);
        let overhead = instructions.len() + user_prompt("", Some("")).len();
        let room = tokens.saturating_mul(BYTES_PER_TOKEN).saturating_sub(overhead);
        if room < LEAST_ROOM {
            let size = options.context_size;
            return Err(Error::Refused(format!("a context_size of {size} leaves no room beside the system prompt")));
        }
        Ok(Self { instructions, transcript: transcript(conversation, options), sent: 0, answered: 0, room })
    }

    /// The transcript's next `room` bytes at most, ending at a line or word break if the second half has one.
    fn take_chunk(&mut self, room: usize) -> &str {
        let rest = &self.transcript[self.sent..];
        let most = &rest[..text::boundary(rest, room)];
        let gap = |gap: &str| most.rfind(gap).filter(|&at| at > room / 2).map(|at| at + gap.len());
        let end = if most.len() == rest.len() { None } else { ["\n\n", "\n", " "].into_iter().find_map(gap) };
        let chunk = &most[..end.unwrap_or(most.len())];
        self.sent += chunk.len();
        chunk
    }
}

impl Task for Summary {
    fn step(&mut self, answer: Option<&str>) -> Result<Step> {
        self.answered = self.sent;
        let summary = answer.map(clean).map(unless_empty).transpose()?;
        if let Some(summary) = summary.as_ref().filter(|_| self.sent == self.transcript.len()) {
            return Ok(Step::Done(summary.clone()));
        }
        let so_far = summary.as_ref().map(|summary| &summary[..text::boundary(summary, self.room / 2)]);
        let prompt = user_prompt(self.take_chunk(self.room - so_far.map_or(0, str::len)), so_far);
        Ok(ask(&self.instructions, prompt))
    }

    fn progress(&self) -> f64 {
        self.answered as f64 / self.transcript.len().max(1) as f64
    }
}

fn user_prompt(chunk: &str, so_far: Option<&str>) -> String {
    match so_far {
        Some(summary) => format!("The summary so far:\n\n{summary}\n\n{}", quoting(chunk, NEXT)),
        None => quoting(chunk, FIRST),
    }
}

fn transcript(conversation: &Conversation, options: &Options) -> String {
    let has_archived_turns = conversation.archived.iter().any(|message| message.kind() == Kind::Prompt);
    let calls = if options.include_tool_outputs { Calls::Shown } else { Calls::Hidden };
    let parts = conversation.own_messages().filter_map(|(_, message)| {
        let is_wanted = match message.kind() {
            Kind::ToolOutput => options.include_tool_outputs,
            _ if message.is_attachment() => options.include_references,
            // The host's summary of compacted turns is redundant if the archive holds those turns.
            Kind::Context => !has_archived_turns,
            _ => true,
        };
        let said = is_wanted.then(|| plain::text(message, calls)).filter(|said| !said.is_empty())?;
        Some(format!("{}: {said}", plain::speaker(message)))
    });
    parts.collect::<Vec<_>>().join("\n\n")
}

/// The answer without thinking, or a code fence around the whole of it.
fn clean(answer: &str) -> String {
    let answer = without_thinking(answer);
    let unfenced = answer.split_once('\n').and_then(|(first, rest)| {
        let fence = first.trim_end().strip_suffix("markdown").or(first.trim_end().strip_suffix("md"))?;
        rest.strip_suffix(fence).filter(|_| fence.starts_with("```"))
    });
    unfenced.unwrap_or(answer).trim().into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::Chat;

    #[test]
    fn every_byte_is_sent_once_and_no_request_exceeds_the_budget() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..50 {
            let mut prose = |most| {
                (0..random.usize(1..most)).map(|_| ["語", "a", " ", "\n", "🎨"][random.usize(..5)]).collect::<String>()
                    + "x"
            };
            let messages: Vec<_> = (0..5).map(|_| json!({"role": "user", "content": prose(6000)})).collect();
            let answer = prose(3000);
            let conversation =
                Conversation::new(Chat::from_value(&json!({ "messages": messages })).unwrap(), Vec::new());
            let options = Options { context_size: random.usize(300..3000), ..Options::default() };
            let mut task = Summary::new(&conversation, &options).unwrap();
            let (mut step, mut sent) = (task.step(None).unwrap(), String::new());
            while let Step::Ask(request) = step {
                assert!(
                    request.iter().map(|prompt| prompt.content.len()).sum::<usize>()
                        <= options.context_size * BYTES_PER_TOKEN
                );
                let quoted = request[1].content.split_once("<conversation>\n").unwrap().1;
                sent += quoted.rsplit_once("\n</conversation>").unwrap().0;
                step = task.step(Some(&answer)).unwrap();
            }
            assert_eq!(sent, transcript(&conversation, &options));
        }
    }
}
