//! Past chats as context for another: whole if they fit, and otherwise their summaries and most relevant passages.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::memory::{enclose, shorten};
use crate::chat::{Conversation, Entry, Kind, Message};
use crate::mask::Masker;
use crate::query::Finder;
use crate::query::search::snippet::{Match, best_message};
use crate::query::search::syntax::Query;
use crate::render::plain::{self, Calls};
use crate::{Error, Result, text, time};

const BYTES_PER_TOKEN: usize = 4;
/// With less than this, a chat's title and id would leave no room for what was said.
const LEAST_SHARE_BYTES: usize = 1000;
const LEAST_PASSAGE_BYTES: usize = 80;
const LABEL_CHARS: usize = 60;
const GAP: &str = "[…]\n\n";

/// What to attach.
#[derive(Deserialize)]
pub struct AttachParams {
    chats: Vec<ChatToAttach>,
    /// The budget for all the chats together.
    tokens: usize,
    #[serde(default)]
    redact: Masker,
}

#[derive(Deserialize)]
struct ChatToAttach {
    id: String,
    /// The query that found the chat, which decides what is kept of a long one.
    #[serde(default)]
    query: String,
}

/// One chat as context.
#[derive(Debug, Serialize)]
pub struct Attachment {
    /// The chat's title and id, on one line.
    label: String,
    content: String,
    is_whole: bool,
}

struct Source<'a> {
    entry: Entry,
    conversation: Conversation,
    query: &'a str,
    masker: Masker,
    /// Each message's position and kind, and its masked text.
    lines: Vec<(usize, Kind, String)>,
}

impl Finder<'_> {
    /// The chats in the order asked for, each once. A short chat's unused share of the budget goes to the longer ones.
    pub fn attachments(&self, AttachParams { chats, tokens, redact }: &AttachParams) -> Result<Vec<Attachment>> {
        let (mut left, mut ids) = (tokens.saturating_mul(BYTES_PER_TOKEN), HashSet::new());
        let chats: Vec<&ChatToAttach> = chats.iter().filter(|chat| ids.insert(&chat.id)).collect();
        if left < chats.len() * LEAST_SHARE_BYTES {
            let (chats, least) = (text::counted(chats.len(), "chat", "chats"), LEAST_SHARE_BYTES / BYTES_PER_TOKEN);
            return Err(Error::Refused(format!(
                "attach_tokens, {tokens}, is too small for {chats}: each needs {least}"
            )));
        }
        let mut sources = Vec::new();
        for (number, ChatToAttach { id, query }) in chats.into_iter().enumerate() {
            let (entry, conversation) = self.store.described_conversation(id)?;
            let masker = redact.for_chat(&conversation);
            let lines =
                conversation.own_messages().map(|(at, message)| (at, message.kind(), line(message, &masker))).collect();
            sources.push((number, Source { entry, conversation, query, masker, lines }));
        }
        sources.sort_by_cached_key(|(_, source)| source.bytes());
        let mut attachments = BTreeMap::new();
        for (done, (number, source)) in sources.iter().enumerate() {
            let summary =
                self.store.summary(&source.entry.save_id)?.map(|it| source.masker.text(it.trim()).into_owned());
            let entry = Entry { title: source.masker.title(&source.conversation.chat), ..source.entry.clone() };
            let room = (left / (sources.len() - done)).saturating_sub(enclose(&entry, "").len());
            let is_whole = source.bytes() <= room;
            let whole = || source.lines.iter().map(|(.., line)| line.as_str()).collect();
            let content = enclose(&entry, &if is_whole { whole() } else { source.excerpt(summary.as_deref(), room) });
            left = left.saturating_sub(content.len());
            let label = format!("{} ({})", text::headline(&entry.title, LABEL_CHARS), entry.save_id);
            attachments.insert(number, Attachment { label, content, is_whole });
        }
        Ok(attachments.into_values().collect())
    }
}

fn line(message: &Message, masker: &Masker) -> String {
    let masked = masker.message(message);
    format!("{}: {}\n\n", plain::speaker(&masked), plain::text(&masked, Calls::Shown))
}

impl Source<'_> {
    fn bytes(&self) -> usize {
        self.lines.iter().map(|(.., line)| line.len()).sum()
    }

    /// The summary, the first prompt, and the messages round the query's match, or else the last messages.
    fn excerpt(&self, summary: Option<&str>, room: usize) -> String {
        let summary = summary.map(|summary| format!("Summary: {}\n\n", shorten(summary, 0, room * 2 / 5)));
        let mut excerpt = summary.unwrap_or_default();
        let query = Query::parse(self.query, time::now());
        let found = [false, true].into_iter().find_map(|is_near| {
            let terms = query.highlighted(is_near);
            let (position, _) = best_message(&terms, &self.conversation, None)?;
            Some((self.lines.iter().position(|(at, ..)| *at == position)?, terms))
        });
        let (centre, terms) = found.map_or((None, Vec::new()), |(centre, terms)| (Some(centre), terms));
        let is_talk = |at: &usize| matches!(self.lines[*at].1, Kind::Prompt | Kind::Reply);
        let mut nearest: Vec<usize> = (0..self.lines.len()).filter(is_talk).collect();
        let opening = nearest.first().copied();
        nearest.sort_by_key(|at| at.abs_diff(centre.unwrap_or(self.lines.len())));

        let (mut left, mut passages) = (room.saturating_sub(excerpt.len() + GAP.len()), BTreeMap::new());
        for at in centre.into_iter().chain(opening).chain(nearest) {
            let Some(most) = left.min(room / 3).checked_sub(GAP.len() + 2).filter(|&most| most >= LEAST_PASSAGE_BYTES)
            else {
                break;
            };
            passages.entry(at).or_insert_with(|| {
                let line = self.lines[at].2.trim_end();
                let passage =
                    shorten(line, Match::find(&terms, line).map_or(0, |found| found.span.start), most) + "\n\n";
                left -= passage.len() + GAP.len();
                passage
            });
        }
        let mut next = 0;
        for (at, passage) in passages {
            excerpt.extend([if at > next { GAP } else { "" }, &passage]);
            next = at + 1;
        }
        excerpt + if next < self.lines.len() { GAP } else { "" }
    }
}
