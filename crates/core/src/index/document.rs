//! Prepares a chat or summary for the text index: its passages in blocks, and its facets for the filters.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::activity::Activity;
use super::block::{Block, BlockId, MAX_BLOCKS, PassageOrigin, Tier};
use super::facets::{self, Facets};
use crate::chat::{Conversation, Entry, code_blocks};
use crate::code::edits::Record;
use crate::index::passages::{Field, Passage, Source, sources};
use crate::store::Folder;
use crate::text;

/// A block takes no more passages once they would bring it past this.
const BLOCK_BYTES: usize = 6 << 10;
/// Passages that are [`Field::is_talk`] stay whole. Others are cut into parts of about this length.
const PART_BYTES: usize = 8 << 10;
/// A part repeats this much of the one before, so that a phrase is whole in one of them.
const OVERLAP_BYTES: usize = 1000;
/// How many blocks are tokenized in advance, off the thread that writes to SQLite. More would only take memory.
const TOKENIZE_AHEAD: usize = 256;

/// A chapter ends once its messages' content, and [`MESSAGE_BYTES`] for each, come to this.
const CHAPTER_BYTES: usize = 512 << 10;
/// A fixed allowance for a message's metadata. The host changes metadata, which must not move a chapter's end.
const MESSAGE_BYTES: usize = 500;

/// A run of a long chat's messages that shares no block with the next. A save skips each chapter before the first that
/// changed. The hash and counts are cumulative.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Chapter {
    /// The hash of the messages, their positions and their turns' edits.
    hash: u64,
    /// How many blocks each field has.
    blocks: [usize; Field::ALL.len()],
    said_bytes: usize,
}

/// What the index already has of a document.
#[derive(Debug, Default)]
pub(super) struct Indexed {
    /// The [`Block::hash`] of each block, by its field and its number in that field.
    pub blocks: HashMap<(Field, usize), i64>,
    /// The complete chapters.
    pub chapters: Vec<Chapter>,
    pub facets: Facets,
}

/// A block to be written. Its text is compressed, so that a long chat is not in memory twice.
#[derive(Debug)]
pub(super) struct PendingBlock {
    pub hash: i64,
    pub origins: Vec<u8>,
    /// None if the block is unchanged.
    pub text: Option<Vec<u8>>,
    /// The [`Tier::tag`]; none if the block gets no postings.
    tag: Option<char>,
    /// The [`Block::words`], if tokenized in advance.
    pub tokenized: Option<String>,
}

impl PendingBlock {
    /// The [`Block::words`] of a changed block; none if it gets no postings.
    pub fn words(&self) -> io::Result<Option<Cow<'_, str>>> {
        let words = |tag| Ok(Block::unpack(&self.origins, self.text.as_deref().unwrap_or_default())?.words(tag).into());
        self.tokenized.as_ref().map(|words| Ok(words.into())).or_else(|| self.tag.map(words)).transpose()
    }
}

#[derive(Debug)]
pub(super) struct Document {
    folder: Folder,
    indexed: Indexed,
    /// The last unchanged chapter.
    kept: Chapter,
    /// For each field, the open block, and the blocks closed since `kept`.
    fields: [(Option<Block>, Vec<PendingBlock>); Field::ALL.len()],
    /// Whether another thread than this will write it.
    pub is_read_ahead: bool,
    tokenized: usize,
    /// The length of the fields that are [`Field::is_talk`].
    pub said_bytes: usize,
    /// The complete chapters.
    pub chapters: Vec<Chapter>,
    facets: Facets,
    pub activity: Activity,
}

impl Document {
    pub fn new(folder: Folder, indexed: Indexed) -> Self {
        let (kept, fields, chapters, facets, activity) = Default::default();
        Self {
            folder,
            indexed,
            kept,
            fields,
            is_read_ahead: false,
            tokenized: 0,
            said_bytes: 0,
            chapters,
            facets,
            activity,
        }
    }

    /// Adds a chat's messages and its unsent prompt. They must come before anything else.
    pub fn add_conversation(&mut self, conversation: &Conversation, record: Record, entry: &Entry) {
        let (mut chapter, mut bytes, mut hash) = (Vec::new(), 0, facets::basis(conversation, &record));
        let mut old_chapters = std::mem::take(&mut self.indexed.chapters).into_iter();
        let (turns, mut edits, mut last_kept) = (conversation.turns(), facets::edit_hashes(&record), None);
        let turn_ids = turns.iter().flat_map(|turn| std::iter::repeat_n(turn.id, turn.messages.len()));
        for (source, turn) in sources(conversation).zip(turn_ids) {
            chapter.push(source);
            bytes += source.message.content_bytes() + MESSAGE_BYTES;
            let own_edits = std::iter::from_fn(|| Some(edits.pop_if(|(of, _)| *of <= turn)?.1));
            for part in own_edits.chain([source.message.hash()]) {
                hash = xxh3_64_with_seed(&part.to_le_bytes(), hash ^ source.position as u64);
            }
            if bytes < CHAPTER_BYTES {
                continue;
            }
            if let Some(same) = old_chapters.next().filter(|old| old.hash == hash) {
                (self.kept, self.said_bytes, last_kept) = (same, same.said_bytes, Some(turn));
            } else {
                chapter.iter().for_each(|source| self.add_message(conversation, *source));
                Field::ALL.into_iter().for_each(|field| self.close(field));
            }
            let blocks = Field::ALL.map(|field| self.closed(field));
            self.chapters.push(Chapter { hash, blocks, said_bytes: self.said_bytes });
            (chapter, bytes) = (Vec::new(), 0);
        }
        chapter.into_iter().for_each(|source| self.add_message(conversation, source));
        conversation.chat.draft().inspect(|draft| self.add(Field::Prompt, PassageOrigin::default(), draft));
        let settled = last_kept.map(|turn| (turn, &self.indexed.facets));
        self.facets = facets::of(conversation, record, entry.updated_at, settled, !self.chapters.is_empty());
        self.activity = Activity::of(conversation, entry);
    }

    /// The names of the indexed facets that have changed or gone.
    pub fn outdated_facets(&self) -> impl Iterator<Item = &String> {
        self.indexed.facets.iter().filter(|(name, list)| self.facets.get(*name) != Some(list)).map(|(name, _)| name)
    }

    /// The facets that the index lacks as they are now.
    pub fn new_facets(&self) -> impl Iterator<Item = (&String, &String)> {
        self.facets.iter().filter(|(name, list)| self.indexed.facets.get(*name) != Some(list))
    }

    fn add_message(&mut self, conversation: &Conversation, source: Source) {
        let origin = |has_time: bool| PassageOrigin {
            position: Some(source.position),
            message_index: conversation.message_index(source.position),
            said_at: has_time.then(|| source.message.said_at()?.try_into().ok()).flatten(),
        };
        if self.folder == Folder::Chats {
            code_blocks::of(source.message).iter().for_each(|code| self.add(Field::Code, origin(true), &code.packed()));
        }
        for Passage { field, text, .. } in source.passages() {
            let origin = origin(field == Field::Prompt);
            match field.is_talk() {
                true => self.add(field, origin, &text),
                false => parts(&text).for_each(|part| self.add(field, origin, part)),
            }
        }
    }

    pub fn add(&mut self, field: Field, origin: PassageOrigin, text: &str) {
        let open = self.fields[field as usize].0.as_ref();
        // Half of the block numbers are reserved for blocks that a chapter's end closes.
        if open.is_some_and(|open| open.bytes() + text.len() > BLOCK_BYTES) && self.closed(field) < MAX_BLOCKS / 2 {
            self.close(field);
        }
        self.said_bytes += if field.is_talk() { text.len() } else { 0 };
        self.fields[field as usize].0.get_or_insert_default().push(origin, text);
    }

    pub fn finished(mut self) -> Self {
        Field::ALL.into_iter().for_each(|field| self.close(field));
        self
    }

    fn closed(&self, field: Field) -> usize {
        self.kept.blocks[field as usize] + self.fields[field as usize].1.len()
    }

    fn close(&mut self, field: Field) {
        let number = self.closed(field);
        let (open, pending) = &mut self.fields[field as usize];
        let Some(block) = open.take() else { return };
        let (hash, tag) = (block.hash(), Tier::of(field).map(|tier| tier.tag(self.folder)));
        let has_changed = self.indexed.blocks.get(&(field, number)) != Some(&hash);
        let words = tag
            .filter(|_| has_changed && self.is_read_ahead && self.tokenized < TOKENIZE_AHEAD)
            .map(|tag| block.words(tag));
        self.tokenized += usize::from(words.is_some());
        let text = has_changed.then(|| block.packed_text());
        pending.push(PendingBlock { hash, origins: block.packed_origins(), text, tag, tokenized: words });
    }

    pub fn keeps(&self, id: BlockId) -> bool {
        id.number() < self.kept.blocks[id.field() as usize]
    }

    /// The blocks after the unchanged chapters, each with its field and number, in id order.
    pub fn pending(&self) -> impl Iterator<Item = (Field, usize, &PendingBlock)> {
        let fields = Field::ALL.into_iter().zip(&self.fields).zip(self.kept.blocks);
        fields.flat_map(|((field, (_, pending)), kept)| {
            pending.iter().zip(kept..).map(move |(block, number)| (field, number, block))
        })
    }
}

/// Cuts a text into overlapping parts, between lines or else between words.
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
    use serde_json::json;

    use super::*;
    use crate::chat::Chat;

    fn indexed(document: &Document) -> Indexed {
        let blocks = document.pending().map(|(field, number, block)| ((field, number), block.hash)).collect();
        Indexed { blocks, chapters: document.chapters.clone(), facets: document.facets.clone() }
    }

    fn replies(count: usize, indexed: Indexed) -> Document {
        let mut document = Document { is_read_ahead: true, ..Document::new(Folder::Chats, indexed) };
        for number in 0..count {
            document.add(Field::Reply, PassageOrigin::default(), &format!("reply{number}{}", " ".repeat(BLOCK_BYTES)));
        }
        document.finished()
    }

    #[test]
    fn every_new_block_has_its_words_and_no_old_one_its_text() {
        let first = replies(TOKENIZE_AHEAD + 2, Indexed::default());
        assert!(
            first.pending().all(|(_, number, block)| block
                .words()
                .unwrap()
                .unwrap()
                .contains(&format!("reply{number} ")))
        );
        let longer = replies(TOKENIZE_AHEAD + 3, indexed(&first));
        let with_text = longer.pending().filter(|(.., block)| block.text.is_some()).map(|(_, number, _)| number);
        assert_eq!(Vec::from_iter(with_text), [TOKENIZE_AHEAD + 2]);
    }

    #[test]
    fn chapters_before_a_change_are_kept_and_the_rest_is_as_if_indexed_anew() {
        let document = |texts: &[String], indexed| {
            let message = |(at, text)| json!({"role": (["user", "llm", "tool"][at % 3]), "content": text});
            let chat = Chat::from_value(&json!({"messages": Vec::from_iter(texts.iter().enumerate().map(message))}));
            let mut document = Document::new(Folder::Chats, indexed);
            document.add_conversation(
                &Conversation::new(chat.unwrap(), Vec::new()),
                Record::default(),
                &Entry::default(),
            );
            document.finished()
        };
        let texts: Vec<String> = (0..700).map(|at| format!("```\nword{at}\n```\n{}", " ".repeat(2000))).collect();
        let first = document(&texts, Indexed::default());
        assert_eq!(first.chapters.len(), 3);
        for (changed, kept) in [(0, 0), (300, 1), (699, 3)] {
            let mut texts = texts.clone();
            texts[changed].push_str("more");
            let (resumed, anew) = (document(&texts, indexed(&first)), document(&texts, Indexed::default()));
            assert_eq!(resumed.kept.hash, first.chapters[..kept].last().map_or(0, |chapter| chapter.hash));
            let mut blocks = indexed(&first).blocks;
            blocks.retain(|&(field, number), _| resumed.keeps(BlockId::new(1, field, number)));
            blocks.extend(indexed(&resumed).blocks);
            assert_eq!((blocks, resumed.said_bytes), (indexed(&anew).blocks, anew.said_bytes));
        }
    }

    #[test]
    fn the_facets_of_kept_chapters_are_as_if_found_anew() {
        let turn = |number: usize, tool: &str| {
            let given =
                json!({"file_path": format!("f{}", number % 7 + number / 20), "content": format!("{tool} {number}")});
            let call = json!({"id": "c", "function": {"name": tool, "arguments": given.to_string()}});
            [
                json!({"role": "user", "content": format!("prompt {number}"), "_meta": {"cycle": number}}),
                json!({"role": "llm", "tools": {"calls": [call]}}),
                json!({"role": "tool", "content": " ".repeat(60_000), "tools": {"call_id": "c", "is_error": false}}),
            ]
        };
        let (mut random, mut turns) =
            (fastrand::Rng::with_seed(30), Vec::from_iter((1..25).map(|at| turn(at, "Read"))));
        let (mut record, mut earlier, mut kept) = (Record::default(), Indexed::default(), 0);
        for step in 0..40 {
            let (at, tool) =
                (random.usize(..turns.len()), ["Read", "Write", &format!("tool{step}")][step % 3].to_owned());
            match random.usize(..6) {
                0 => turns[at] = turn(at + 1, &tool),
                1 => drop(turns.pop()),
                2 => {
                    let mut other = <Record as crate::store::side::SideFile>::sample(&tool);
                    other.list.edits[0].turn = crate::chat::TurnId { cycle: at as i64 + 1, prompt: 1 };
                    record.add_contents(&other);
                    record.list.edits.append(&mut other.list.edits);
                }
                _ => turns.push(turn(turns.len() + 1, &tool)),
            }
            let chat = Chat::from_value(&json!({"messages": turns.concat()})).unwrap();
            let [resumed, anew] = [earlier, Indexed::default()].map(|indexed| {
                let (mut document, entry) = (Document::new(Folder::Chats, indexed), Entry::default());
                let entry = Entry { updated_at: step as i64 + 1, ..entry };
                document.add_conversation(&Conversation::new(chat.clone(), Vec::new()), record.clone(), &entry);
                document
            });
            assert_eq!(resumed.facets, anew.facets, "{step}");
            (earlier, kept) = (indexed(&resumed), kept + usize::from(resumed.kept.hash != 0));
        }
        assert!(kept > 25, "{kept}");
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
