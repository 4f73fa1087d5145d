//! The first stage of recall: picks, from postings alone, the chats and blocks that are worth reading.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::Recall;
use super::postings::{self, DocumentHits, MAX_POSTINGS, Postings, TermHits};
use super::question::Question;
use super::ranking::Counts;
use crate::Result;
use crate::index::block::{BlockId, Key, Tier};
use crate::index::catalog::CatalogRow;
use crate::index::fulltext::FullText;
use crate::index::passages::Field;
use crate::store::Folder;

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

/// How many more chats are read from the time that a question names, for their talk and again for their tool text.
const DATED_CANDIDATES: usize = 10;

/// A chat to read and rerank.
pub struct Candidate {
    pub record: CatalogRow,
    /// The question's words that the postings show in the chat's talk, as a bit set.
    pub words: u64,
    /// The blocks to read.
    pub blocks: Vec<BlockId>,
    /// Whether it was active at the time that the question names.
    pub is_dated: bool,
}

pub struct Retriever<'a> {
    recall: &'a Recall<'a>,
    pub postings: Vec<Postings>,
    /// How many chats there are.
    pub total: usize,
    /// Each word's IDF over talk and tool text together.
    pub overall_idfs: Vec<f64>,
}

impl<'a> Retriever<'a> {
    /// Fetches the postings. A chat's active days count as part of its title.
    pub fn new(recall: &'a Recall<'a>, question: &Question) -> Result<Self> {
        let Recall { fulltext, folder, .. } = *recall;
        let (total, last_key, mut postings) = (fulltext.count(folder)?, fulltext.last_key()?, Vec::new());
        for word in &question.words {
            let (mut list, talk) = (Postings::default(), (folder, &Tier::TALK[..]));
            // FTS5 reads all postings of a prefix whatever the limit. So try the exact word first; if it hits the cap,
            // skip the prefix query.
            if total > MAX_POSTINGS / 2 {
                list.fetch(fulltext, &word.exact, talk, 1.0)?;
            }
            if !list.is_truncated() {
                list.fetch_forms(fulltext, word, talk)?;
            }
            postings.push(list);
        }
        let mut rarest: Vec<_> =
            postings.iter_mut().zip(&question.words).filter(|(list, _)| !list.is_truncated()).collect();
        rarest.sort_by_cached_key(|(list, _)| list.document_frequency(last_key, Field::is_talk) as usize);
        let mut wanted = TOOL_WORDS;
        for (list, word) in rarest {
            if wanted > 0 || list.is_empty() {
                list.fetch_forms(fulltext, word, (folder, &[Tier::Tool]))?;
                wanted = wanted.saturating_sub(usize::from(!list.is_empty()));
            }
        }
        if folder == Folder::Chats && question.has_month() {
            add_dates(fulltext, question, &mut postings)?;
        }
        let overall_idfs = postings::idfs(fulltext, &postings, total, |_| true)?;
        Ok(Self { recall, postings, total, overall_idfs })
    }

    /// The chats in scope that score best on talk, and those that do on tool text, of all times and of `periods`;
    /// newest first.
    pub fn candidates(&self, limit: usize, periods: &[Range<i64>]) -> Result<Vec<Candidate>> {
        let talk_idfs = postings::idfs(self.recall.fulltext, &self.postings, self.total, Field::is_talk)?;
        let talk = TermHits::new(&self.postings, &talk_idfs, |field| f64::from(field.is_talk()));
        let tool = TermHits::new(&self.postings, &self.overall_idfs, |field| f64::from(!field.is_talk()));
        let mut chosen: BTreeMap<Key, (CatalogRow, Vec<BlockId>)> = BTreeMap::new();
        let dated = self.recall.active_in(periods)?;
        let best_of = |ranked: Vec<_>, count| -> Result<Vec<_>> {
            let of_then = ranked.iter().copied().filter(|(_, it): &(f64, DocumentHits)| dated.contains(&it.key()));
            let mut best =
                [self.in_scope(of_then.collect(), DATED_CANDIDATES)?, self.in_scope(ranked, count)?].concat();
            best.sort_by_key(|(document, _)| document.key());
            best.dedup_by_key(|(document, _)| document.key());
            Ok(best)
        };
        for (document, record) in best_of(self.by_talk(&talk)?, limit.saturating_add(EXTRA_CANDIDATES))? {
            chosen.insert(document.key(), (record, Vec::new()));
        }
        for (document, record) in best_of(tool.ranked(|it| it.best_block_score()), limit.max(TOOL_CANDIDATES))? {
            let blocks = document.blocks();
            let near_best = blocks.iter().filter(|(_, weight)| *weight >= blocks[0].1 * MIN_SHARE_OF_BEST);
            let best = near_best.take(TOOL_BLOCKS).map(|(id, _)| *id);
            chosen.entry(document.key()).or_insert((record, Vec::new())).1.extend(best);
        }
        let mut candidates = Vec::new();
        for (key, (record, tool)) in chosen {
            let blocks = [self.talk_blocks(key, talk.of(key))?, tool].concat();
            let words = talk.of(key).map_or(0, DocumentHits::words);
            candidates.push(Candidate { record, words, blocks, is_dated: dated.contains(&key) });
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
        let lengths = shortlist.iter().map(|(_, document)| self.recall.fulltext.said_bytes(document.key()));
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
            let Some(name) = self.recall.fulltext.name(document.key())? else { return Ok(None) };
            let Some(record) = self.recall.catalog.get(self.recall.folder, &name)? else { return Ok(None) };
            Ok((self.recall.admits)(&record)?.then_some((document, record)))
        };
        ranked.into_iter().filter_map(|(_, document)| admitted(document).transpose()).take(count).collect()
    }

    fn talk_blocks(&self, key: Key, hits: Option<DocumentHits>) -> Result<Vec<BlockId>> {
        let all = self.recall.fulltext.blocks(key, Field::Title..=Field::Summary)?;
        if all.len() <= TALK_BLOCKS {
            return Ok(all);
        }
        Ok(hits.into_iter().flat_map(DocumentHits::blocks).take(TALK_BLOCKS).map(|(id, ..)| id).collect())
    }
}

fn add_dates(fulltext: &FullText, question: &Question, postings: &mut [Postings]) -> Result<()> {
    let (mut days, mut dated) = (HashMap::new(), vec![Vec::new(); postings.len()]);
    for (key, activity) in fulltext.activities()? {
        for (day, time) in activity.days() {
            let day = days.entry(day).or_insert_with(|| Counts::of(question, &question.date(time)));
            let matching = dated.iter_mut().enumerate().filter(|(word, _)| day.has(*word));
            matching.for_each(|(_, blocks)| blocks.push(BlockId::first(key)));
        }
    }
    postings.iter_mut().zip(dated).for_each(|(list, blocks)| list.add(blocks.into_iter(), 1.0));
    Ok(())
}
