//! What a note or a page shows of a chat: the part that was asked for, with its secrets masked.

use std::collections::BTreeSet;

use unicode_normalization::char::is_combining_mark;

use super::Request;
use crate::chat::blocks::{self, Block};
use crate::chat::entry::Entry;
use crate::chat::message::Message;
use crate::chat::seconds;
use crate::chat::transcript::{self, Writer};
use crate::mask::Pass;
use crate::store::Store;
use crate::{Error, Result, text};

/// With an id and a number after it, a name still fits the usual 255 bytes.
const SLUG_BYTES: usize = 80;

/// One chat on its way out.
pub struct Document {
    pub entry: Entry,
    pub created_at: Option<i64>,
    pub summary: Option<String>,
    pub parts: Vec<Part>,
    /// The numbers of its first and last message, if it is not the whole chat.
    pub range: Option<[usize; 2]>,
    /// Each different secret that was masked.
    pub secrets: BTreeSet<String>,
}

/// One message, or the unsent prompt.
pub struct Part {
    /// None if the one before has the same.
    pub speaker: Option<String>,
    pub blocks: Vec<Block>,
    /// Where to find an image's data.
    pub message: Option<Message>,
}

impl Document {
    /// The chat `id` with its archive and its summary.
    pub fn of(store: &Store, id: &str, request: &Request) -> Result<Self> {
        let conversation = request.subject(id).conversation(store)?;
        let mut entry = store.entry(id, &conversation.chat);
        let (range, count) = (request.messages, conversation.chat.messages.len());
        let is_wanted = |position| {
            let number = conversation.message_index(position);
            range.is_none_or(|[first, last]| number.is_some_and(|number| (first..=last).contains(&number)))
        };
        let is_of_tool = |block: &Block| matches!(block, Block::Output(_) | Block::Call { .. } | Block::Edit { .. });
        let (mut writer, mut parts) = (Writer::new(&conversation), Vec::new());
        for (position, message) in conversation.messages().filter(|&(position, _)| is_wanted(position)) {
            let mut blocks = blocks::of(message);
            blocks.retain(|block| request.tools || !is_of_tool(block));
            if !blocks.is_empty() {
                blocks.extend(transcript::stamp(message).map(Block::Said));
                let speaker = writer.speaker(position, message);
                parts.push(Part { speaker, blocks, message: Some(message.clone()) });
            }
        }
        if let Some([first, last]) = range.filter(|_| parts.is_empty()) {
            return Err(Error::Refused(format!("messages {first} to {last} of {count} hold nothing to export")));
        }
        if let Some(draft) = conversation.chat.extra("draft").as_str().filter(|_| range.is_none()) {
            let (speaker, blocks) = (Some("Me (not sent)".into()), vec![Block::Said(draft.into())]);
            parts.push(Part { speaker, blocks, message: None });
        }
        let mut summary = if range.is_none() { store.summary(id)? } else { None };

        let mut pass = Pass::new(&request.redact);
        entry.title = pass.title(&conversation.chat);
        let texts = parts.iter_mut().flat_map(|it| it.blocks.iter_mut().flat_map(Block::texts));
        texts.chain(&mut summary).for_each(|text| pass.in_place(text));
        let created_at = seconds(conversation.chat.extra("created_at"));
        Ok(Self { entry, created_at, summary, parts, range, secrets: pass.found.into_keys().collect() })
    }

    /// File names for it, best first, without end and without an extension.
    pub fn stems(&self) -> impl Iterator<Item = String> {
        let range = self.range.map_or(String::new(), |[first, last]| format!("-{first}-{last}"));
        let title = slug(&self.entry.title) + &range;
        let with_id = format!("{title}-{}", slug(&self.entry.save_id));
        [title, with_id.clone()].into_iter().chain((2..).map(move |number| format!("{with_id}-{number}")))
    }
}

/// Lower-case words joined by hyphens: a name that every file system and shell takes as it is.
fn slug(title: &str) -> String {
    let lower = title.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
    let joined = words.filter(|word| word.contains(char::is_alphanumeric)).collect::<Vec<_>>().join("-");
    let slug = joined[..text::boundary(&joined, SLUG_BYTES)].trim_end_matches('-');
    let is_windows_device = match slug.trim_end_matches(char::is_numeric) {
        "com" | "lpt" => true,
        _ => matches!(slug, "con" | "prn" | "aux" | "nul"),
    };
    match slug {
        "" => "chat".into(),
        _ if is_windows_device => format!("{slug}-chat"),
        _ => slug.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_become_plain_file_names() {
        for (title, name) in [
            ("LRU Cache: eviction?", "lru-cache-eviction"),
            ("../../etc/passwd", "etc-passwd"),
            ("-rf $(x) `y`", "rf-x-y"),
            ("画像の色 🎨", "画像の色"),
            ("हिन्दी", "हिन्दी"),
            ("❤️", "chat"),
            ("CON", "con-chat"),
            ("lpt1", "lpt1-chat"),
        ] {
            assert_eq!(slug(title), name);
        }
        assert_eq!(slug(&"語".repeat(200)), "語".repeat(SLUG_BYTES / 3));
    }
}
