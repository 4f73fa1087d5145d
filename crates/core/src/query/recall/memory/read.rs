//! Answers a read with one page of a chat.

use serde_json::Value;

use super::answer::enclose;
use super::script::{Part, Role, Script};
use super::{Answer, number};
use crate::query::Finder;
use crate::query::recall::Scope;
use crate::store::Folder;
use crate::{Error, Result, text};

/// The longest answer: 6,000 tokens at four bytes each.
const BUDGET_BYTES: usize = 24_000;
/// Room for the notes at both ends of a page.
const NOTES_BYTES: usize = 200;
/// What a part needs beyond its label and text.
const FRAME_BYTES: usize = 8;

impl Finder<'_> {
    /// Answers a call of [`super::READ_TOOL`]. A chat out of scope is answered as one that does not exist.
    pub fn memory_read(&self, arguments: &Value, scope: &Scope) -> Result<Answer> {
        let id = arguments["id"].as_str().map_or_else(|| arguments["id"].to_string(), Into::into);
        let id = self.id_of_session(&id).unwrap_or(id);
        let entry = self.entry(Folder::Chats, &id)?.filter(|entry| scope.admits(entry));
        let entry =
            entry.ok_or_else(|| Error::NotFound { what: "earlier chat", id: text::cut(&id, 80, "…").into() })?;
        let script = Script::new(entry, &self.store.conversation(&id)?, None, &scope.redact);
        let is_set = |name: &str| arguments[name] == true || arguments[name] == "true";
        // An LLM may also ask for the end with an offset of -1.
        let offset = number(&arguments["offset"]).unwrap_or(0);
        let room = BUDGET_BYTES - enclose(&script.entry, "").len() - NOTES_BYTES;
        let reader = Reader { parts: &script.parts, is_whole: is_set("tool_output"), room };
        let page = match offset {
            1.. if is_set("from_end") => reader.page_before(offset as usize),
            0.. if !is_set("from_end") => reader.page_from(offset as usize),
            _ => reader.page_before(usize::MAX),
        };
        let notice = format!("Read the earlier chat \"{}\"", text::headline(&script.entry.title, 60));
        Ok(Answer { text: enclose(&script.entry, &page), notice })
    }
}

struct Reader<'a> {
    parts: &'a [Part],
    /// Whether steps have their text and output, or only their line.
    is_whole: bool,
    room: usize,
}

impl Reader<'_> {
    /// The part's text as it is shown; none if it is left out.
    fn shown<'p>(&self, part: &'p Part) -> Option<&'p str> {
        match part.role {
            _ if self.is_whole || part.is_talk() => Some(&part.text),
            Role::Step => Some(""),
            _ => None,
        }
    }

    /// An offset from a search may point into a tool's text, which is then shown from there.
    fn page_from(&self, offset: usize) -> String {
        let (mut page, first) = (String::new(), self.parts.partition_point(|part| part.end() <= offset));
        for part in &self.parts[first..] {
            let is_aimed_at = offset > part.offset || offset == part.offset && part.role == Role::Output;
            let Some(text) = is_aimed_at.then_some(&*part.text).or(self.shown(part)) else { continue };
            let start = text::boundary(text, offset.saturating_sub(part.offset));
            let room = self.room.checked_sub(page.len() + part.label.len() + FRAME_BYTES);
            let end = text::boundary(text, start + room.unwrap_or(0));
            // A part that would fit on the next page is not cut.
            if room.is_none() || end < text.len() && text.len() - start < self.room / 2 {
                return page + &more(part.offset + start);
            }
            page += &line(part, text, start..end);
            if end < text.len() {
                return page + &more(part.offset + end);
            }
        }
        page + "[End of the chat.]"
    }

    fn page_before(&self, offset: usize) -> String {
        let (mut lines, mut room) = (Vec::new(), self.room);
        let (mut first, count) = (offset, self.parts.partition_point(|part| part.offset < offset));
        for part in self.parts[..count].iter().rev() {
            let Some(text) = self.shown(part) else { continue };
            let end = text::boundary(text, offset - part.offset);
            let left = room.checked_sub(part.label.len() + FRAME_BYTES);
            let start =
                (end.saturating_sub(left.unwrap_or(0))..=end).find(|&at| text.is_char_boundary(at)).unwrap_or(end);
            let is_shown = left.is_some() && (start == 0 || end >= self.room / 2 && start < end);
            if is_shown {
                lines.push(line(part, text, start..end));
                (room, first) = (room.saturating_sub(lines[lines.len() - 1].len()), part.offset + start);
            }
            if !is_shown || start > 0 {
                lines.push(format!("[More comes before: read from_end with offset {first}.]\n"));
                break;
            }
        }
        let is_end = self.parts.last().is_none_or(|last| offset >= last.end());
        lines.into_iter().rev().collect::<String>() + &if is_end { "[End of the chat.]".into() } else { more(offset) }
    }
}

fn line(part: &Part, text: &str, range: std::ops::Range<usize>) -> String {
    let lead = if range.start > 0 { "…" } else { "" };
    part.labelled(&format!("{lead}{}", &text[range])) + if text.is_empty() { "\n" } else { "\n\n" }
}

fn more(offset: usize) -> String {
    format!("[More follows: read on from offset {offset}.]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_in_either_direction_have_all_that_is_shown_once() {
        let mut random = fastrand::Rng::with_seed(27);
        for is_whole in [false, true].repeat(100) {
            let mut parts: Vec<Part> = Vec::new();
            for _ in 0..random.usize(..12) {
                let role = [Role::Prompt, Role::Reply, Role::Step, Role::Output][random.usize(..4)];
                let (text, offset) = ("語".repeat(random.usize(..120)), parts.last().map_or(0, Part::end));
                parts.push(Part { role, label: "L".into(), text, offset, position: 0 });
            }
            let reader = Reader { parts: &parts, is_whole, room: 200 };
            let expected: usize = parts.iter().filter_map(|part| reader.shown(part)).map(|text| text.len() / 3).sum();
            let aimed =
                parts.first().filter(|part| !is_whole && part.role == Role::Output).map_or(0, |it| it.text.len() / 3);
            for (mark, mut offset) in [("on from offset ", Some(0)), ("with offset ", Some(usize::MAX))] {
                let (is_forward, mut read) = (offset == Some(0), 0);
                while let Some(at) = offset {
                    let page = if is_forward { reader.page_from(at) } else { reader.page_before(at) };
                    assert!(page.len() <= reader.room + NOTES_BYTES);
                    read += page.matches('語').count();
                    offset = page.split_once(mark).and_then(|(_, rest)| rest.split_once('.')?.0.parse().ok());
                    assert_ne!(offset, Some(at));
                }
                assert_eq!(read, expected + if is_forward { aimed } else { 0 });
            }
        }
    }
}
