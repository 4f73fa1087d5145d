//! A chat as the memory tools show it: a masked list of parts, each of which has an offset.

use std::collections::HashSet;

use crate::chat::tools::Change;
use crate::chat::{Conversation, Entry, Kind, Message};
use crate::mask::Masker;
use crate::render::blocks::{Block, Step};
use crate::render::paths::ShortPaths;
use crate::render::{outline, plain};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Prompt,
    Reply,
    /// A tool call or an attachment. Its label says what it is, and its text has the rest.
    Step,
    /// What a tool returned. It follows its call.
    Output,
    /// The output of an edit that succeeded, which only repeats the edit.
    Receipt,
}

#[derive(Debug)]
pub struct Part {
    pub role: Role,
    /// The speaker, or a step's line.
    pub label: String,
    pub text: String,
    /// Counts the bytes of all parts' texts, whichever are shown, and one more for each part.
    pub offset: usize,
    /// Its message's position in the conversation.
    pub position: usize,
}

impl Part {
    pub fn is_talk(&self) -> bool {
        matches!(self.role, Role::Prompt | Role::Reply)
    }

    /// The offset after the part.
    pub fn end(&self) -> usize {
        self.offset + self.text.len() + 1
    }

    /// The label, then `text`, which is all or some of the part's own.
    pub fn labelled(&self, text: &str) -> String {
        match text.trim_end() {
            "" => self.label.clone(),
            text => format!("{}:{}{text}", self.label, if self.is_talk() { ' ' } else { '\n' }),
        }
    }
}

pub struct Script {
    /// With its title masked.
    pub entry: Entry,
    pub summary: String,
    pub parts: Vec<Part>,
}

impl Script {
    pub fn new(mut entry: Entry, conversation: &Conversation, summary: Option<String>, masker: &Masker) -> Self {
        let own: Vec<_> = conversation.own_messages().collect();
        let positions: HashSet<usize> = own.iter().map(|(position, _)| *position).collect();
        let others = conversation.archived.iter().chain(&conversation.chat.messages).enumerate();
        let masker = masker.having_read(others.filter(|(at, _)| !positions.contains(at)).map(|(_, message)| message));
        let paths = ShortPaths::of(&conversation.chat);
        let items = outline::items(own.iter().copied());
        let mut blocks =
            Vec::from_iter(items.flat_map(|item| item.blocks().into_iter().map(move |it| (item.said, it))));
        let mut summary = summary.as_deref().unwrap_or_default().trim().to_owned();
        let texts = blocks.iter_mut().flat_map(|(_, block)| block.texts()).chain([&mut summary]);
        entry.title = masker.in_place(&conversation.chat, texts.collect()).0;
        let mut parts = Vec::new();
        for ((position, message), mut block) in blocks {
            block.shorten_line(&paths);
            for (role, label, text) in parts_of(block, message) {
                parts.push(Part { role, label, text, offset: parts.last().map_or(0, Part::end), position });
            }
        }
        if parts.is_empty() && summary.is_empty() {
            // Its title is cut from a draft, which is not for an LLM.
            entry.title = "Empty chat".into();
        }
        Self { entry, summary, parts }
    }

    /// The number of the first part of the message at `position`.
    pub fn part_at(&self, position: usize) -> Option<usize> {
        self.parts.iter().position(|part| part.position == position)
    }

    /// The numbers of the prompt and of the last reply of the turn that has part `number`.
    pub fn turn_of(&self, number: usize) -> [Option<usize>; 2] {
        let prompt = self.parts[..=number].iter().rposition(|part| part.role == Role::Prompt);
        let turn = prompt.unwrap_or(0)..self.next_prompt(number).unwrap_or(self.parts.len());
        [prompt, turn.into_iter().rfind(|&at| self.parts[at].role == Role::Reply)]
    }

    pub fn next_prompt(&self, number: usize) -> Option<usize> {
        (number + 1..self.parts.len()).find(|&at| self.parts[at].role == Role::Prompt)
    }
}

fn parts_of(block: Block, message: &Message) -> Vec<(Role, String, String)> {
    let line = block.line(|text| format!("`{text}`")).unwrap_or_default();
    match block {
        Block::Text(text) => {
            let role = if message.kind() == Kind::Prompt { Role::Prompt } else { Role::Reply };
            vec![(role, plain::speaker(message), text.trim().into())]
        }
        Block::Step(step) => {
            let is_receipt = step.description.change.is_some() && !step.has_failed;
            let role = if is_receipt { Role::Receipt } else { Role::Output };
            let call = (Role::Step, format!("[{line}]"), arguments(&step));
            let output = step.output.map(|output| (role, format!("Output of [{line}]"), output));
            [call].into_iter().chain(output).collect()
        }
        // What a compaction has left of the earlier turns.
        Block::Attachment { text, .. } if message.is_said() => vec![(Role::Reply, plain::speaker(message), text)],
        Block::Attachment { text, .. } => vec![(Role::Step, format!("[{line}]"), text)],
        Block::Output(text) => vec![(Role::Output, "Output".into(), text)],
        _ => Vec::new(),
    }
}

/// What a call's line leaves out.
fn arguments(step: &Step) -> String {
    let code = match &step.description.change {
        Some(Change::Written(content)) => vec![content.clone()],
        Some(Change::Replaced(parts)) => {
            parts.iter().map(|part| format!("Old text:\n{}\nNew text:\n{}", part.old, part.new)).collect()
        }
        _ => Vec::new(),
    };
    let others = step.arguments().map(|(name, text)| name.map_or(text.into(), |name| format!("{name}:\n{text}")));
    Vec::from_iter(others.chain(code)).join("\n").trim_matches('\n').into()
}
