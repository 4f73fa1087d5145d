//! A chat or a summary as the text index takes it: its passages in blocks, and the lists that filters ask about.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;

use super::block::{Block, MAX_BLOCKS, Place, Tier};
use crate::chat::code;
use crate::chat::conversation::Conversation;
use crate::chat::passages::{Field, Passage, facets, passages};
use crate::store::Folder;
use crate::text;

/// A block takes no more passages once they would bring it past this.
const BLOCK_BYTES: usize = 6 << 10;
/// What was said stays whole. Other text is cut into parts of about this length.
const PART_BYTES: usize = 8 << 10;
/// A part repeats this much of the one before, so that a phrase is whole in one of them.
const OVERLAP_BYTES: usize = 1000;
/// How many blocks have their words split at once, which spares the thread that feeds SQLite. More would only take memory.
const SPLIT_AHEAD: usize = 256;

/// The [`Block::hash`] of each block that the index has of a document, by its field and its number in that field.
pub(super) type Indexed = HashMap<(Field, usize), i64>;

/// A block on its way into the index. Its text is packed, so that a long chat is not in memory twice.
#[derive(Debug)]
pub(super) struct Draft {
    pub hash: i64,
    pub places: Vec<u8>,
    /// None if the index has it already.
    pub text: Option<Vec<u8>>,
    tag: char,
    words: Option<String>,
}

impl Draft {
    /// The [`Block::words`] of one that has text.
    pub fn words(&self) -> io::Result<Cow<'_, str>> {
        Ok(match &self.words {
            Some(words) => words.into(),
            None => Block::unpack(&self.places, self.text.as_deref().unwrap_or_default())?.words(self.tag).into(),
        })
    }
}

/// What is indexed as one.
#[derive(Debug)]
pub(super) struct Document {
    folder: Folder,
    indexed: Indexed,
    /// For each field, the block that is being filled, and those before it.
    fields: [(Option<Block>, Vec<Draft>); Field::ALL.len()],
    split: usize,
    /// Each list's name, and its values with a line end before and after each.
    pub facets: Vec<(String, String)>,
}

impl Document {
    pub fn new(folder: Folder, indexed: Indexed) -> Self {
        Self { folder, indexed, fields: Default::default(), split: 0, facets: Vec::new() }
    }

    /// Adds a chat's messages and its unsent prompt.
    pub fn add_conversation(&mut self, conversation: &Conversation) {
        let place = |position: usize, is_listed: bool| Place {
            position: Some(position),
            message_index: conversation.message_index(position),
            said_at: is_listed.then(|| conversation.message(position).note().at?.try_into().ok()).flatten(),
        };
        if self.folder == Folder::Chats {
            code::all(conversation).for_each(|(at, code)| self.add(Field::Code, place(at, true), &code.packed()));
        }
        for Passage { position, field, text } in passages(conversation) {
            let place = place(position, field == Field::Prompt);
            match field.is_talk() {
                true => self.add(field, place, &text),
                false => parts(&text).for_each(|part| self.add(field, place, part)),
            }
        }
        conversation.chat.draft().inspect(|draft| self.add(Field::Prompt, Place::default(), draft));
        let listed = facets(conversation).into_iter().filter(|(_, values)| !values.is_empty());
        self.facets
            .extend(listed.map(|(name, values)| (name.into(), format!("\n{}\n", Vec::from_iter(values).join("\n")))));
    }

    pub fn add(&mut self, field: Field, place: Place, text: &str) {
        let (open, drafts) = &self.fields[field as usize];
        if open.as_ref().is_some_and(|open| open.bytes() + text.len() > BLOCK_BYTES) && drafts.len() + 1 < MAX_BLOCKS {
            self.close(field);
        }
        self.fields[field as usize].0.get_or_insert_default().push(place, text);
    }

    /// Ends the last block of each field.
    pub fn finished(mut self) -> Self {
        Field::ALL.into_iter().for_each(|field| self.close(field));
        self
    }

    fn close(&mut self, field: Field) {
        let (open, drafts) = &mut self.fields[field as usize];
        let Some(block) = open.take() else { return };
        let (hash, tag) = (block.hash(), Tier::of(field).tag(self.folder));
        let has_changed = self.indexed.get(&(field, drafts.len())) != Some(&hash);
        let words = (has_changed && self.split < SPLIT_AHEAD).then(|| block.words(tag));
        self.split += usize::from(words.is_some());
        let text = has_changed.then(|| block.packed_text());
        drafts.push(Draft { hash, places: block.packed_places(), text, tag, words });
    }

    /// Each block with its field and its number in that field, in the order of their ids.
    pub fn drafts(&self) -> impl Iterator<Item = (Field, usize, &Draft)> {
        let fields = Field::ALL.into_iter().zip(&self.fields);
        fields.flat_map(|(field, (_, drafts))| {
            drafts.iter().enumerate().map(move |(number, draft)| (field, number, draft))
        })
    }
}

/// Cuts a text between lines, or else between words.
fn parts(whole: &str) -> impl Iterator<Item = &str> {
    let cut_before = move |limit: usize| {
        let (from, to) = (text::boundary(whole, limit - OVERLAP_BYTES / 2), text::boundary(whole, limit));
        let gap = whole[from..to].rfind('\n').or_else(|| whole[from..to].rfind(|c: char| !c.is_alphanumeric()));
        gap.map_or(to, |gap| from + gap)
    };
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next.take()?;
        if whole.len() - start <= PART_BYTES + OVERLAP_BYTES {
            return Some(&whole[start..]);
        }
        let end = cut_before(start + PART_BYTES);
        next = Some(cut_before(end - OVERLAP_BYTES));
        Some(&whole[start..end])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replies(count: usize, indexed: Indexed) -> Document {
        let mut document = Document::new(Folder::Chats, indexed);
        for number in 0..count {
            document.add(Field::Reply, Place::default(), &format!("reply{number}{}", " ".repeat(BLOCK_BYTES)));
        }
        document.finished()
    }

    #[test]
    fn every_new_block_has_its_words_and_no_old_one_its_text() {
        let first = replies(SPLIT_AHEAD + 2, Indexed::new());
        assert!(first.drafts().all(|(_, number, draft)| draft.words().unwrap().contains(&format!("reply{number} "))));
        let indexed = first.drafts().map(|(field, number, draft)| ((field, number), draft.hash)).collect();
        let longer = replies(SPLIT_AHEAD + 3, indexed);
        let with_text = longer.drafts().filter(|(.., draft)| draft.text.is_some()).map(|(_, number, _)| number);
        assert_eq!(Vec::from_iter(with_text), [SPLIT_AHEAD + 2]);
    }

    #[test]
    fn every_run_of_words_is_whole_in_some_part() {
        for gap in [" ", "\n", "、"] {
            let words: Vec<String> = (0..6000).map(|number| format!("w{number}é")).collect();
            let whole = words.join(gap);
            let parts: Vec<&str> = parts(&whole).collect();
            assert!(parts.len() > 4 && parts.iter().all(|part| part.ends_with('é')));
            assert!(words.windows(80).step_by(7).all(|run| parts.iter().any(|part| part.contains(&run.join(gap)))));
        }
    }
}
