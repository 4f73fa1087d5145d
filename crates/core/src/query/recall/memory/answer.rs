//! Lays out a search's answer, and keeps it within its budget.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Answer;
use super::script::Script;
use crate::chat::Entry;
use crate::{text, time};

/// The longest answer: 3,000 tokens at four bytes each.
pub const BUDGET_BYTES: usize = 12_000;
/// The most that a quote needs beyond its label and text: its offset, line ends and ellipses.
const FRAME_BYTES: usize = 30;
const UNQUOTED: &str = "It matches too.";
const NAMED_CHATS: usize = 5;
const NAME_CHARS: usize = 40;

/// An answer that is being filled, the most important things first.
pub struct Draft<'a> {
    scripts: &'a [Script],
    /// What is shown of each chat, by its number.
    chats: BTreeMap<usize, Shown>,
    pub room: usize,
}

#[derive(Default)]
struct Shown {
    /// Lines that come before the quotes.
    remarks: String,
    /// By part and first byte, the end of each quote.
    quotes: BTreeMap<(usize, usize), usize>,
}

impl<'a> Draft<'a> {
    pub fn new(scripts: &'a [Script]) -> Self {
        Self { scripts, chats: BTreeMap::new(), room: BUDGET_BYTES }
    }

    /// Takes room for `bytes` of a chat, and for its header if that is not there yet; none if there is too little.
    fn reserve(&mut self, chat: usize, bytes: usize) -> Option<&mut Shown> {
        let is_new = !self.chats.contains_key(&chat);
        let header = if is_new { enclose(&self.scripts[chat].entry, UNQUOTED).len() } else { 0 };
        self.room = self.room.checked_sub(header + bytes)?;
        Some(self.chats.entry(chat).or_default())
    }

    /// Adds a line about a chat, if it fits. An empty one only names the chat.
    pub fn remark(&mut self, chat: usize, line: &str) {
        if let Some(shown) = self.reserve(chat, line.len() + 1).filter(|_| !line.is_empty()) {
            shown.remarks.extend([line, "\n"]);
        }
    }

    /// Quotes these bytes of a part, if they fit and are not there yet.
    pub fn quote(&mut self, chat: usize, part: usize, range: Range<usize>) {
        let quotes = self.chats.get(&chat).map(|shown| &shown.quotes);
        let last = quotes.and_then(|quotes| quotes.range((part, 0)..=(part, range.start)).next_back());
        if last.is_some_and(|(_, &end)| end >= range.end) {
            return;
        }
        let goes_on = last.is_some_and(|(_, &end)| end >= range.start);
        let frame = if goes_on { 0 } else { FRAME_BYTES + self.scripts[chat].parts[part].label.len() };
        if let Some(shown) = self.reserve(chat, frame + range.len()) {
            shown.quotes.insert((part, range.start), range.end);
        }
    }

    /// Quotes up to `bytes` from the start of a part.
    pub fn quote_start(&mut self, chat: usize, part: usize, bytes: usize) {
        self.quote(chat, part, 0..text::boundary(&self.scripts[chat].parts[part].text, bytes));
    }

    /// `nothing` is the answer if no chat is shown.
    pub fn finish(self, nothing: &str) -> Answer {
        let entries: Vec<&Entry> = self.chats.keys().map(|&chat| &self.scripts[chat].entry).collect();
        if entries.is_empty() {
            return Answer::nothing(nothing.into());
        }
        let block =
            |(&chat, shown): (&usize, &Shown)| enclose(&self.scripts[chat].entry, &shown.text(&self.scripts[chat]));
        let names = entries.iter().take(NAMED_CHATS).map(|it| format!("\"{}\"", text::headline(&it.title, NAME_CHARS)));
        let names = Vec::from_iter(names.chain((entries.len() > NAMED_CHATS).then(|| "…".into()))).join(", ");
        let notice = format!("Recalled {}: {names}", text::counted(entries.len(), "earlier chat", "earlier chats"));
        Answer { text: self.chats.iter().map(block).collect(), notice }
    }
}

impl Shown {
    /// Quotes that touch are joined.
    fn text(&self, script: &Script) -> String {
        let mut joined: Vec<(usize, Range<usize>)> = Vec::new();
        for (&(part, start), &end) in &self.quotes {
            match joined.last_mut() {
                Some((last, range)) if *last == part && start <= range.end => range.end = range.end.max(end),
                _ => joined.push((part, start..end)),
            }
        }
        let quote = |(part, range): (usize, Range<usize>)| {
            let (part, mark) = (&script.parts[part], |is_cut: bool| if is_cut { "…" } else { "" });
            let (before, after) = (mark(range.start > 0), mark(range.end < part.text.len()));
            let text = format!("{before}{}{after}", part.text[range.clone()].trim_end());
            format!("[offset {}] {}\n\n", part.offset + range.start, part.labelled(&text))
        };
        if self.remarks.is_empty() && joined.is_empty() {
            return UNQUOTED.into();
        }
        self.remarks.clone() + &joined.into_iter().map(quote).collect::<String>()
    }
}

impl Answer {
    pub(super) fn nothing(text: String) -> Self {
        Self { text, notice: "Found no earlier chat".into() }
    }
}

/// Wraps `content` in a `<memory>` block with the chat's title, date and id. The caller has masked the title.
pub fn enclose(entry: &Entry, content: &str) -> String {
    let (title, date) = (text::headline(&entry.title, 100), time::format(entry.updated_at, "%Y-%m-%d"));
    let inside = format!("Title: {title}\nDate: {date}\nId: {}\n\n{}", entry.save_id, content.trim_end());
    // A chat's text must not be able to close the block. The replacement has the same length, so a budget holds.
    format!("<memory>\n{}\n</memory>\n", inside.replace("</memory>", "<\\memory>"))
}

/// At most `bytes` of `whole`, including the byte at `focus`.
pub fn shorten(whole: &str, focus: usize, bytes: usize) -> String {
    if whole.len() <= bytes {
        return whole.into();
    }
    let from = if focus < bytes / 2 { 0 } else { text::boundary(whole, focus - bytes / 4) };
    let to = text::boundary(whole, from + bytes.saturating_sub(2 * "…".len()));
    format!("{}{}{}", if from > 0 { "…" } else { "" }, &whole[from..to], if to < whole.len() { "…" } else { "" })
}
