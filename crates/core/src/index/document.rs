//! A chat or a summary as the text index takes it: its passages in blocks, and the lists that filters ask about.

use std::borrow::Cow;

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
/// How many blocks [`Document::prepare`] works on. More would only take memory.
const PREPARED_BLOCKS: usize = 256;

/// A block's words and its packed text, which take most of the time that it costs to index.
pub(super) type Prepared = (String, Vec<u8>);

/// A block on its way into the index.
#[derive(Debug)]
pub(super) struct Draft {
    pub block: Block,
    tag: char,
    prepared: Option<Prepared>,
}

impl Draft {
    pub fn prepared(&self) -> Cow<'_, Prepared> {
        let prepare = || Cow::Owned((self.block.words(self.tag), self.block.packed_text()));
        self.prepared.as_ref().map_or_else(prepare, Cow::Borrowed)
    }
}

/// What is indexed as one.
#[derive(Debug)]
pub(super) struct Document {
    folder: Folder,
    fields: [Vec<Draft>; Field::ALL.len()],
    /// Each list's name, and its values with a line end before and after each.
    pub facets: Vec<(String, String)>,
}

impl Document {
    pub fn new(folder: Folder) -> Self {
        Self { folder, fields: Default::default(), facets: Vec::new() }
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
        let drafts = &mut self.fields[field as usize];
        let is_full = drafts.last().is_none_or(|last| last.block.bytes() + text.len() > BLOCK_BYTES);
        if is_full && drafts.len() < MAX_BLOCKS {
            drafts.push(Draft { block: Block::default(), tag: Tier::of(field).tag(self.folder), prepared: None });
        }
        drafts.last_mut().expect("there is one now").block.push(place, text);
    }

    /// Does the first blocks' work now, on this thread.
    pub fn prepare(&mut self) {
        for draft in self.fields.iter_mut().flatten().take(PREPARED_BLOCKS) {
            draft.prepared = Some(draft.prepared().into_owned());
        }
    }

    /// Each block with its field and its number in that field, in the order of their ids.
    pub fn drafts(&self) -> impl Iterator<Item = (Field, usize, &Draft)> {
        let fields = Field::ALL.into_iter().zip(&self.fields);
        fields.flat_map(|(field, drafts)| drafts.iter().enumerate().map(move |(number, draft)| (field, number, draft)))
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
    #[test]
    fn every_run_of_words_is_whole_in_some_part() {
        for gap in [" ", "\n", "、"] {
            let words: Vec<String> = (0..6000).map(|number| format!("w{number}é")).collect();
            let whole = words.join(gap);
            let parts: Vec<&str> = super::parts(&whole).collect();
            assert!(parts.len() > 4 && parts.iter().all(|part| part.ends_with('é')));
            assert!(words.windows(80).step_by(7).all(|run| parts.iter().any(|part| part.contains(&run.join(gap)))));
        }
    }
}
