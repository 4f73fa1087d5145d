//! The lists of prompts and of code blocks: newest first and without duplicates, read from the text index alone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::row::Row;
use super::table::{self, ListItem};
use crate::chat::Entry;
use crate::chat::code_blocks::Code;
use crate::index::Needs;
use crate::index::block::{BlockId, Key, PassageOrigin, Tier};
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::index::passages::Field;
use crate::query::Finder;
use crate::query::search::SearchParams;
use crate::query::search::snippet::Match;
use crate::query::search::syntax::Query;
use crate::store::Folder;
use crate::{Error, Result, markdown, text, time};

const CHAT_CELLS: usize = 24;

/// Which of the two lists is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptsOrCode {
    /// What the user has sent, as it was typed.
    Prompts,
    /// See [`crate::chat::code_blocks`].
    Code,
}

/// The whole text of the prompt or code block that a row stands for.
#[derive(Debug, Serialize)]
pub struct RowText {
    text: String,
    language: String,
}

struct Found {
    /// The hash of the text, which identifies the row.
    name: u64,
    item: ListItem,
    chat: Entry,
    place: PassageOrigin,
}

impl PromptsOrCode {
    fn field(self) -> Field {
        if self == Self::Code { Field::Code } else { Field::Prompt }
    }

    fn read(self, passage: &str) -> Code {
        if self == Self::Code { Code::unpack(passage) } else { Code { text: passage.trim().into(), ..Code::default() } }
    }

    fn item(self, code: &Code, chat: &Entry, query: &Query, time: i64) -> ListItem {
        let line = match Match::find(&query.required, &code.text) {
            Some(found) if self == Self::Code || found.span.start > CHAT_CELLS => found.line(&code.text),
            _ if self == Self::Code => text::label(code.text.trim_start().lines().next().unwrap_or_default()),
            _ => text::label(&code.text),
        };
        let file = code.path.rsplit(['/', '\\']).next().filter(|name| !name.is_empty());
        let kind =
            (self == Self::Code).then(|| (text::clip(file.unwrap_or(&code.language), CHAT_CELLS), "mark".into()));
        let details = kind.into_iter().chain([(text::clip(&text::label(&chat.title), CHAT_CELLS), "project".into())]);
        ListItem { title: line, details: details.collect(), time: Some(time), ..ListItem::default() }
    }
}

impl Finder<'_> {
    /// Rows for the prompts or code blocks that hold every word, in chats that pass the filters. Once `is_stale` is
    /// true, it returns what it has found so far.
    pub(crate) fn prompts_and_code(
        &self,
        list: PromptsOrCode,
        params: &SearchParams,
        width: usize,
        is_stale: impl Fn() -> bool,
    ) -> Result<Vec<Row>> {
        let query = Query::parse(&params.query, time::now());
        let found = self.index.read(Needs::Text, || self.newest_texts(list, params, &query, &is_stale))?;
        let columns = table::columns(&Vec::from_iter(found.iter().map(|found| &found.item)), &query.required, width);
        let row = |(Found { name, item, chat, place }, columns)| Row {
            save_id: chat.save_id,
            name: name.to_string(),
            title: item.title,
            pinned: chat.pinned,
            message_index: place.message_index,
            near: false,
            snippet: String::new(),
            columns,
        };
        Ok(found.into_iter().zip(columns).map(row).collect())
    }

    /// The prompt or code block of the chat `id` whose row has this `name`.
    pub fn prompt_or_code(&self, list: PromptsOrCode, id: &str, name: &str) -> Result<RowText> {
        let found = self.index.read(Needs::Text, || {
            let fulltext = self.index.fulltext_so_far()?;
            let Some((key, _)) = fulltext.find(Folder::Chats, id)? else { return Ok(None) };
            for block in fulltext.blocks(key, list.field()..=list.field())?.into_iter().rev() {
                let block = fulltext.block(block)?;
                let mut all = block.passages().map(|(_, passage)| list.read(passage));
                if let Some(code) = all.find(|code| name_of(code).to_string() == name) {
                    return Ok(Some(code));
                }
            }
            Ok(None)
        })?;
        let Code { text, language, .. } =
            found.ok_or_else(|| Error::Refused(format!("chat {id} no longer has that text")))?;
        Ok(match list {
            PromptsOrCode::Code => RowText { text, language },
            // A prompt goes into a chat's buffer, where the host parses it.
            PromptsOrCode::Prompts => RowText { text: markdown::parser_safe(&text), language: "markdown".into() },
        })
    }

    fn newest_texts(
        &self,
        list: PromptsOrCode,
        params: &SearchParams,
        query: &Query,
        is_stale: &dyn Fn() -> bool,
    ) -> Result<Vec<Found>> {
        let (catalog, fulltext) = (self.index.catalog_to_read()?, self.index.fulltext_so_far()?);
        let (keys, matching) = candidates(&fulltext, list, query)?;
        let mut newest = Newest { limit: params.limit, ..Newest::default() };
        fulltext.newest_first(Folder::Chats, &keys, |key, id| {
            let Some(record) = catalog.get(Folder::Chats, id)? else { return Ok(ControlFlow::Continue(())) };
            // No message of this chat, or of the older chats after it, is newer than `updated_at`.
            if is_stale() || !newest.has_room_at(record.entry.updated_at) {
                return Ok(ControlFlow::Break(()));
            }
            if !params.covers(&record.entry) || !query.admits((Folder::Chats, &record), &catalog, || Ok(&fulltext))? {
                return Ok(ControlFlow::Continue(()));
            }
            let chat = record.entry;
            let blocks = match &matching {
                Some(all) => {
                    all[all.partition_point(|id| id.key() < key)..all.partition_point(|id| id.key() <= key)].to_vec()
                }
                None => fulltext.blocks(key, list.field()..=list.field())?,
            };
            // A message without a timestamp takes that of the next message that has one.
            let mut time = chat.updated_at;
            for block in blocks.into_iter().rev() {
                if !newest.has_room_at(time) {
                    break;
                }
                let block = fulltext.block(block)?;
                let sent = block.passages().filter(|(place, _)| place.position.is_some());
                for (place, passage) in Vec::from_iter(sent).into_iter().rev() {
                    time = place.said_at.map_or(time, |said_at| time.min(said_at.into()));
                    if newest.has_room_at(time) && query.admits_time(time) && holds(query, passage) {
                        let code = list.read(passage);
                        let name = name_of(&code);
                        newest.offer(name, time, || Found {
                            name,
                            item: list.item(&code, &chat, query, time),
                            chat: chat.clone(),
                            place,
                        });
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(newest.ranked.into_values().collect())
    }
}

/// Sorts newest first. Within one second, what was offered first comes first.
type Rank = (Reverse<i64>, usize);

/// Keeps the newest `limit` distinct texts of those offered.
#[derive(Default)]
struct Newest {
    limit: usize,
    offered: usize,
    ranked: BTreeMap<Rank, Found>,
    ranks: HashMap<u64, Rank>,
}

impl Newest {
    fn has_room_at(&self, time: i64) -> bool {
        self.ranked.len() < self.limit || self.ranked.last_key_value().is_some_and(|((oldest, _), _)| oldest.0 < time)
    }

    fn offer(&mut self, name: u64, time: i64, found: impl FnOnce() -> Found) {
        self.offered += 1;
        let rank = (Reverse(time), self.offered);
        if self.ranks.get(&name).is_none_or(|held| rank < *held) {
            self.ranks.insert(name, rank).and_then(|older| self.ranked.remove(&older));
            self.ranked.insert(rank, found());
        }
        if self.ranked.len() > self.limit {
            self.ranked.pop_last();
        }
    }
}

/// The chats to look in; and for prompts, the index blocks that have all the words.
fn candidates(fulltext: &FullText, list: PromptsOrCode, query: &Query) -> Result<(Vec<Key>, Option<Vec<BlockId>>)> {
    if query.required.is_empty() {
        return Ok(((0..=fulltext.last_key()?).collect(), None));
    }
    let find = |expression: &str| fulltext.matches(expression, ALL_KEYS, usize::MAX);
    let keys_of = |blocks: &[BlockId]| blocks.chunk_by(|a, b| a.key() == b.key()).map(|own| own[0].key()).collect();
    if list == PromptsOrCode::Prompts {
        let each = query.required.iter().map(|term| format!("({})", term.expression(Folder::Chats, &[Tier::Prompt])));
        let blocks = find(&Vec::from_iter(each).join(" AND "))?;
        return Ok((keys_of(&blocks), Some(blocks)));
    }
    // Code is indexed only as part of its reply or tool call, which may span several index blocks.
    let mut common: Option<Vec<Key>> = None;
    for term in &query.required {
        let mut blocks = find(&term.expression(Folder::Chats, &[Tier::Reply, Tier::Tool]))?;
        blocks.retain(|id| matches!(id.field(), Field::Reply | Field::Call));
        blocks.retain(|id| common.as_ref().is_none_or(|keys| keys.binary_search(&id.key()).is_ok()));
        common = Some(keys_of(&blocks));
    }
    Ok((common.unwrap_or_default(), None))
}

fn holds(query: &Query, passage: &str) -> bool {
    // A query of symbols alone has no terms.
    let has_symbols = !query.required.is_empty() || query.title_words.iter().all(|symbols| passage.contains(symbols));
    has_symbols
        && !passage.trim().is_empty()
        && query.required.iter().all(|term| term.is_in(passage))
        && !query.excluded.iter().any(|term| term.is_in(passage))
}

fn name_of(code: &Code) -> u64 {
    xxh3_64(code.text.as_bytes())
}
