//! The first stage of recall: picks, from postings alone, the chats and blocks that are worth reading.

use std::collections::{BTreeMap, HashMap};

use super::postings::{self, DocumentHits, MAX_POSTINGS, Postings, TermHits};
use super::question::Question;
use super::ranking::Counts;
use crate::index::block::{BlockId, Key, Tier};
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::fulltext::FullText;
use crate::index::passages::Field;
use crate::store::Folder;
use crate::{Result, time};

/// This many top chats are rescored with length normalisation, which costs a lookup each.
const SHORTLIST: usize = 200;
/// How many chats are read for their talk, beyond the number asked for.
const EXTRA_CANDIDATES: usize = 20;
/// The most blocks of talk that are read from one chat.
const TALK_BLOCKS: usize = 24;
/// Postings in tool text are long, so they are fetched only for this many words, the rarest in talk, and for any word
/// that is absent from talk.
const TOOL_WORDS: usize = 4;
/// How many chats are read for their tool text, and how many blocks of each.
const TOOL_CANDIDATES: usize = 12;
const TOOL_BLOCKS: usize = 3;
/// A block of tool text is read only if it scores this share of its chat's best.
const MIN_SHARE_OF_BEST: f64 = 0.9;

/// A chat to read and rerank.
pub struct Candidate {
    pub record: CatalogRow,
    /// The question's words that the postings show in the chat's talk, as a bit set.
    pub words: u64,
    /// The blocks to read.
    pub blocks: Vec<BlockId>,
}

pub struct Retriever<'a> {
    catalog: &'a Catalog,
    fulltext: &'a FullText,
    admits: &'a dyn Fn(&CatalogRow) -> Result<bool>,
    pub postings: Vec<Postings>,
    /// How many chats there are.
    pub total: usize,
    /// Each word's IDF over talk and tool text together.
    pub overall_idfs: Vec<f64>,
}

impl<'a> Retriever<'a> {
    /// Fetches the postings. A chat's date counts as part of its title.
    pub fn new(
        catalog: &'a Catalog,
        fulltext: &'a FullText,
        admits: &'a dyn Fn(&CatalogRow) -> Result<bool>,
        question: &Question,
    ) -> Result<Self> {
        let (total, last_key, mut postings) = (fulltext.count(Folder::Chats)?, fulltext.last_key()?, Vec::new());
        for word in &question.words {
            let (mut list, talk) = (Postings::default(), (Folder::Chats, &Tier::TALK[..]));
            // FTS5 reads all postings of a prefix whatever the limit. So try the exact word first; if it hits the cap,
            // skip the prefix query.
            if total > MAX_POSTINGS / 2 {
                list.fetch(fulltext, &word.exact, talk, 1.0)?;
            }
            if !list.is_truncated() {
                list.fetch(fulltext, &word.term, talk, 1.0)?;
            }
            postings.push(list);
        }
        let mut rarest: Vec<_> =
            postings.iter_mut().zip(&question.words).filter(|(list, _)| !list.is_truncated()).collect();
        rarest.sort_by_cached_key(|(list, _)| list.document_frequency(last_key, Field::is_talk) as usize);
        let mut wanted = TOOL_WORDS;
        for (list, word) in rarest {
            if wanted > 0 || list.is_empty() {
                list.fetch(fulltext, &word.term, (Folder::Chats, &[Tier::Tool]), 1.0)?;
                wanted = wanted.saturating_sub(usize::from(!list.is_empty()));
            }
        }
        if question.has_month() {
            add_dates(fulltext, question, &mut postings)?;
        }
        let overall_idfs = postings::idfs(fulltext, &postings, total, |_| true)?;
        Ok(Self { catalog, fulltext, admits, postings, total, overall_idfs })
    }

    /// The chats in scope that score best on talk, and those that do on tool text; newest first.
    pub fn candidates(&self, limit: usize) -> Result<Vec<Candidate>> {
        let talk_idfs = postings::idfs(self.fulltext, &self.postings, self.total, Field::is_talk)?;
        let talk = TermHits::new(&self.postings, &talk_idfs, |field| f64::from(field.is_talk()));
        let tool = TermHits::new(&self.postings, &self.overall_idfs, |field| f64::from(!field.is_talk()));
        let mut chosen: BTreeMap<Key, (CatalogRow, Vec<BlockId>)> = BTreeMap::new();
        for (document, record) in self.in_scope(self.by_talk(&talk)?, limit.saturating_add(EXTRA_CANDIDATES))? {
            chosen.insert(document.key(), (record, Vec::new()));
        }
        for (document, record) in self.in_scope(tool.ranked(|it| it.best_block_score()), limit.max(TOOL_CANDIDATES))? {
            let blocks = document.blocks();
            let near_best = blocks.iter().filter(|(_, weight, _)| *weight >= blocks[0].1 * MIN_SHARE_OF_BEST);
            let best = near_best.take(TOOL_BLOCKS).map(|(id, ..)| *id);
            chosen.entry(document.key()).or_insert((record, Vec::new())).1.extend(best);
        }
        let mut candidates = Vec::new();
        for (key, (record, tool)) in chosen {
            let blocks = [self.talk_blocks(key, talk.of(key))?, tool].concat();
            candidates.push(Candidate { record, words: talk.of(key).map_or(0, DocumentHits::words), blocks });
        }
        candidates.sort_by(|a, b| b.record.recency().cmp(&a.record.recency()));
        Ok(candidates)
    }

    /// Ranks by talk, best first. A long chat matches more of any question, so length counts against it.
    fn by_talk<'f>(&self, talk: &'f TermHits) -> Result<Vec<(f64, DocumentHits<'f>)>> {
        let score = |document: DocumentHits, length| document.best_block_score() / 2.0 + document.tf_idf(length);
        let mut ranked = talk.ranked(|document| score(document, 1.0));
        let count = ranked.len().min(SHORTLIST);
        let shortlist = &mut ranked[..count];
        let lengths = shortlist.iter().map(|(_, document)| self.fulltext.said_bytes(document.key()));
        let lengths: Vec<usize> = lengths.collect::<Result<_>>()?;
        let average = lengths.iter().sum::<usize>().max(1) as f64 / count as f64;
        for ((rescored, document), length) in shortlist.iter_mut().zip(lengths) {
            *rescored = score(*document, length as f64 / average);
        }
        shortlist.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked)
    }

    /// The first `count` documents that are in scope, each with its catalog row.
    fn in_scope<'f>(
        &self,
        ranked: Vec<(f64, DocumentHits<'f>)>,
        count: usize,
    ) -> Result<Vec<(DocumentHits<'f>, CatalogRow)>> {
        let admitted = |document: DocumentHits<'f>| {
            let Some(name) = self.fulltext.name(document.key())? else { return Ok(None) };
            let Some(record) = self.catalog.get(Folder::Chats, &name)? else { return Ok(None) };
            Ok((self.admits)(&record)?.then_some((document, record)))
        };
        ranked.into_iter().filter_map(|(_, document)| admitted(document).transpose()).take(count).collect()
    }

    fn talk_blocks(&self, key: Key, hits: Option<DocumentHits>) -> Result<Vec<BlockId>> {
        let all = self.fulltext.blocks(key, Field::Title..=Field::Summary)?;
        if all.len() <= TALK_BLOCKS {
            return Ok(all);
        }
        Ok(hits.into_iter().flat_map(DocumentHits::blocks).take(TALK_BLOCKS).map(|(id, ..)| id).collect())
    }
}

fn add_dates(fulltext: &FullText, question: &Question, postings: &mut [Postings]) -> Result<()> {
    let (mut days, mut dated) = (HashMap::new(), vec![Vec::new(); postings.len()]);
    for (key, time) in fulltext.dates(Folder::Chats)? {
        let day = days.entry(time.div_euclid(time::DAY)).or_insert_with(|| Counts::of(question, &question.date(time)));
        let matching = dated.iter_mut().enumerate().filter(|(word, _)| day.has(*word));
        matching.for_each(|(_, blocks)| blocks.push(BlockId::first(key)));
    }
    postings.iter_mut().zip(dated).for_each(|(list, blocks)| list.add(blocks.into_iter(), 1.0));
    Ok(())
}
