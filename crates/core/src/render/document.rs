//! What an exported note or HTML page shows of a chat: the selected part, with its secrets masked and its paths
//! shortened.

use std::collections::BTreeSet;

use unicode_normalization::char::is_combining_mark;

use super::blocks::Block;
use super::outline::{self, Section};
use super::paths::ShortPaths;
use crate::chat::fields::CREATED_AT;
use crate::chat::{Conversation, Entry, Kind};
use crate::mask::Masker;
use crate::{Error, Result, text};

/// Short enough that a file name with an id and a number added still fits the usual 255 bytes.
const SLUG_BYTES: usize = 80;
/// A longer file or diff starts folded.
pub const OPEN_CODE_LINES: usize = 60;
/// A longer list of changed files starts folded.
pub const OPEN_FILES: usize = 12;

/// One chat, ready to export.
pub struct Document<'a> {
    pub entry: Entry,
    pub created_at: Option<i64>,
    pub summary: Option<String>,
    /// The project's folder from `~`, or else its name.
    pub project: Option<String>,
    /// The files that the selected turns have changed.
    pub changed: Vec<String>,
    pub sections: Vec<Section<'a>>,
    /// The numbers of the first and last message, unless the whole chat is exported.
    pub range: Option<[usize; 2]>,
    /// The distinct secrets that were masked.
    pub secrets: BTreeSet<Vec<u8>>,
}

pub struct Selection {
    /// Whether to include tool calls, their output, attachments and reasoning.
    pub tools: bool,
    /// The numbers (from 1) of the first and last message; none for the whole chat.
    pub range: Option<[usize; 2]>,
}

impl<'a> Document<'a> {
    /// Fails if a range of messages has nothing to show. Only a whole chat has its summary and its draft.
    pub fn new(
        (mut entry, conversation): (Entry, &'a Conversation),
        summary: Option<String>,
        mut changed: Vec<String>,
        Selection { tools, range }: Selection,
        masker: &Masker,
    ) -> Result<Self> {
        let is_wanted = |block: &Block| tools || matches!(block, Block::Text(_));
        let mut sections = outline::sections(conversation, |at| is_in_range(conversation, range, at), is_wanted);
        if let Some([first, last]) = range.filter(|_| sections.is_empty()) {
            let count = conversation.chat.messages.len();
            return Err(Error::Refused(format!("messages {first} to {last} of {count} hold nothing to export")));
        }
        sections.extend(outline::draft(conversation).filter(|_| range.is_none()));
        // A secret may be marked as one only in a part that is not shown.
        let all = conversation.archived.iter().chain(&conversation.chat.messages);
        let masker = masker.having_read(all.filter(|it| !tools || range.is_some() || it.kind() == Kind::System));
        let mut summary = summary.filter(|_| range.is_none());
        let texts = sections.iter_mut().flat_map(|it| it.blocks.iter_mut().flat_map(Block::texts));
        let (title, secrets) =
            masker.in_place(&conversation.chat, texts.chain(&mut summary).chain(&mut changed).collect());
        entry.title = title;

        // Only now, since a secret that has been altered is not recognised.
        let paths = ShortPaths::of(&conversation.chat);
        sections.iter_mut().flat_map(|section| &mut section.blocks).for_each(|block| block.shorten_paths(&paths));
        changed.iter_mut().chain([&mut entry.title]).for_each(|text| *text = paths.text(text));
        let (summary, project) = (summary.map(|it| paths.prose(&it)), entry.project().map(|it| paths.project(it)));
        let created_at = conversation.chat.get(CREATED_AT);
        Ok(Self { entry, created_at, summary, project, changed, sections, range, secrets })
    }

    /// An endless list of file names to try, best first, without an extension.
    pub fn stems(&self) -> impl Iterator<Item = String> {
        let range = self.range.map_or(String::new(), |[first, last]| format!("-{first}-{last}"));
        let title = slug(&self.entry.title) + &range;
        let with_id = format!("{title}-{}", slug(&self.entry.save_id));
        [title, with_id.clone()].into_iter().chain((2..).map(move |number| format!("{with_id}-{number}")))
    }
}

/// Whether the message at `position` is among those that `range` numbers. Every message is, if there is no range.
pub fn is_in_range(conversation: &Conversation, range: Option<[usize; 2]>, position: usize) -> bool {
    let number = conversation.message_index(position);
    range.is_none_or(|[first, last]| number.is_some_and(|number| (first..=last).contains(&number)))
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
