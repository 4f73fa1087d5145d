//! Picks the chats that are worth reading for a question, from the index's lists.

use std::collections::{BTreeMap, HashMap};

use super::likely::{self, Clue, Findings, Likely, MOST_BLOCKS};
use super::question::Question;
use super::ranking::Counts;
use super::recall::Scope;
use crate::chat::passages::Field;
use crate::index::block::{BlockId, Key, Tier};
use crate::index::catalog::{Catalog, Record};
use crate::index::fulltext::FullText;
use crate::store::Folder;
use crate::{Result, time};

/// Of the chats that hold the most, this many are weighed again by their length, which costs a lookup each.
const SHORTLIST: usize = 200;
/// How many chats are read for what was said in them, beyond those asked for.
const EXTRA_CANDIDATES: usize = 20;
/// Of a chat with more blocks of talk, only the likeliest this many are read.
const TALK_BLOCKS: usize = 24;
/// The lists of tool text are long, so only this many words are looked up there: those that were said the least.
/// A word that nobody said is looked up there in any case.
const WORK_WORDS: usize = 4;
/// How many chats are read for their tool text, and how many blocks of each.
const WORK_CANDIDATES: usize = 12;
const WORK_BLOCKS: usize = 3;
/// Each of those blocks must weigh this share of its chat's best.
const NEAR_BEST: f64 = 0.9;

/// A chat that the index thinks likely.
pub struct Candidate {
    /// Its row.
    pub record: Record,
    /// Which of the question's words the index thinks were said in it, as bits.
    pub words: u64,
    /// The blocks to read.
    pub blocks: Vec<BlockId>,
}

/// What the lists say of a question.
pub struct Lists<'a> {
    catalog: &'a Catalog,
    fulltext: &'a FullText,
    scope: &'a Scope,
    /// Where each word is.
    pub clues: Vec<Clue>,
    /// How many chats there are.
    pub total: usize,
    /// The weight of each word over all text.
    pub overall: Vec<f64>,
}

impl<'a> Lists<'a> {
    /// Looks the words up. A chat's date counts as part of its title.
    pub fn new(catalog: &'a Catalog, fulltext: &'a FullText, scope: &'a Scope, question: &Question) -> Result<Self> {
        let (total, last_key, mut clues) = (fulltext.count(Folder::Chats)?, fulltext.last_key()?, Vec::new());
        for word in &question.words {
            let (mut clue, talk) = (Clue::default(), (Folder::Chats, &Tier::TALK[..]));
            // FTS5 reads all of the lists of a prefix, however little is wanted. One form can show that they are too long.
            if total > MOST_BLOCKS / 2 {
                clue.look_up(fulltext, &word.as_asked, talk, 1.0)?;
            }
            if !clue.is_cut() {
                clue.look_up(fulltext, &word.term, talk, 1.0)?;
            }
            clues.push(clue);
        }
        let mut least_said: Vec<_> = clues.iter_mut().zip(&question.words).filter(|(clue, _)| !clue.is_cut()).collect();
        least_said.sort_by_cached_key(|(clue, _)| clue.holders(last_key, Field::is_talk) as usize);
        let mut wanted = WORK_WORDS;
        for (clue, word) in least_said {
            if wanted > 0 || clue.is_empty() {
                clue.look_up(fulltext, &word.term, (Folder::Chats, &[Tier::Work]), 1.0)?;
                wanted = wanted.saturating_sub(usize::from(!clue.is_empty()));
            }
        }
        if question.names_a_month() {
            add_dates(fulltext, question, &mut clues)?;
        }
        let overall = likely::weights(fulltext, &clues, total, |_| true)?;
        Ok(Self { catalog, fulltext, scope, clues, total, overall })
    }

    /// The chats in scope whose talk holds most of the question, and those with tool text that does; newest first.
    pub fn candidates(&self, limit: usize) -> Result<Vec<Candidate>> {
        let in_talk = likely::weights(self.fulltext, &self.clues, self.total, Field::is_talk)?;
        let talk = Findings::new(&self.clues, &in_talk, |field| f64::from(field.is_talk()));
        let work = Findings::new(&self.clues, &self.overall, |field| f64::from(!field.is_talk()));
        let mut chosen: BTreeMap<Key, (Record, Vec<BlockId>)> = BTreeMap::new();
        for (document, record) in self.in_scope(self.by_talk(&talk)?, limit.saturating_add(EXTRA_CANDIDATES))? {
            chosen.insert(document.key(), (record, Vec::new()));
        }
        for (document, record) in self.in_scope(work.ranked(|it| it.peak()), limit.max(WORK_CANDIDATES))? {
            let blocks = document.blocks();
            let near_best = blocks.iter().filter(|(_, weight, _)| *weight >= blocks[0].1 * NEAR_BEST);
            let likeliest = near_best.take(WORK_BLOCKS).map(|(id, ..)| *id);
            chosen.entry(document.key()).or_insert((record, Vec::new())).1.extend(likeliest);
        }
        let mut candidates = Vec::new();
        for (key, (record, work)) in chosen {
            let blocks = [self.talk_blocks(key, talk.of(key))?, work].concat();
            candidates.push(Candidate { record, words: talk.of(key).map_or(0, Likely::words), blocks });
        }
        candidates.sort_by(|a, b| b.record.recency().cmp(&a.record.recency()));
        Ok(candidates)
    }

    /// The likeliest first. A long chat holds more of any question, so its length counts against it.
    fn by_talk<'f>(&self, talk: &'f Findings) -> Result<Vec<(f64, Likely<'f>)>> {
        let score = |document: Likely, length| document.peak() / 2.0 + document.spread(length);
        let mut ranked = talk.ranked(|document| score(document, 1.0));
        let count = ranked.len().min(SHORTLIST);
        let shortlist = &mut ranked[..count];
        let lengths = shortlist.iter().map(|(_, document)| self.fulltext.said_bytes(document.key()));
        let lengths: Vec<usize> = lengths.collect::<Result<_>>()?;
        let average = lengths.iter().sum::<usize>().max(1) as f64 / count as f64;
        for ((weighed, document), length) in shortlist.iter_mut().zip(lengths) {
            *weighed = score(*document, length as f64 / average);
        }
        shortlist.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked)
    }

    /// The first `count` of these documents that may be recalled, each with its row.
    fn in_scope<'f>(&self, ranked: Vec<(f64, Likely<'f>)>, count: usize) -> Result<Vec<(Likely<'f>, Record)>> {
        let admitted = |document: Likely<'f>| {
            let Some(name) = self.fulltext.name(document.key())? else { return Ok(None) };
            let record = self.catalog.get(Folder::Chats, &name)?.filter(|record| self.scope.admits(&record.entry));
            Ok(record.map(|record| (document, record)))
        };
        ranked.into_iter().filter_map(|(_, document)| admitted(document).transpose()).take(count).collect()
    }

    fn talk_blocks(&self, key: Key, said: Option<Likely>) -> Result<Vec<BlockId>> {
        let all = self.fulltext.blocks(key, Field::Title..=Field::Summary)?;
        if all.len() <= TALK_BLOCKS {
            return Ok(all);
        }
        Ok(said.into_iter().flat_map(Likely::blocks).take(TALK_BLOCKS).map(|(id, ..)| id).collect())
    }
}

fn add_dates(fulltext: &FullText, question: &Question, clues: &mut [Clue]) -> Result<()> {
    let (mut days, mut dated) = (HashMap::new(), vec![Vec::new(); clues.len()]);
    for (key, time) in fulltext.dates(Folder::Chats)? {
        let day = days.entry(time.div_euclid(time::DAY)).or_insert_with(|| Counts::of(question, &question.date(time)));
        let holding = dated.iter_mut().enumerate().filter(|(word, _)| day.has(*word));
        holding.for_each(|(_, blocks)| blocks.push(BlockId::first(key)));
    }
    clues.iter_mut().zip(dated).for_each(|(clue, blocks)| clue.add(blocks.into_iter(), 1.0));
    Ok(())
}
