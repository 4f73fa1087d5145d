//! Finding the chats that answer a question in plain language. The index's lists pick candidates, and [`ranking`]
//! orders them by reading their passages.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::Finder;
use super::likely::{self, Clue, Likely};
use super::question::Question;
use super::ranking::{self, Counted, Counts, Ranked, rarity};
use super::search::Hit;
use super::snippet::{Match, Snippet};
use crate::chat::passages::Field;
use crate::index::block::{BlockId, Key, Place, Tier};
use crate::index::catalog::{Catalog, Record};
use crate::index::fulltext::FullText;
use crate::store::Folder;
use crate::{Result, time};

/// How many chats are read for what was said in them, beyond those asked for.
const EXTRA_CANDIDATES: usize = 30;
/// Of a chat with more blocks of talk, only the likeliest this many are read.
const TALK_BLOCKS: usize = 24;
/// How many chats are read for their tool text, and how many blocks of each.
const WORK_CANDIDATES: usize = 12;
const WORK_BLOCKS: usize = 3;
const MONTHS: &str = "january february march april may june july august september october november december";

/// Which chats may be recalled.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Only this project's.
    pub project_root: Option<crate::project::Project>,
    /// Not this one, which is the one that asks.
    pub except: Option<String>,
    /// What the memory tools leave out of their answers.
    pub redact: crate::mask::Masker,
}

impl Scope {
    pub(super) fn admits(&self, entry: &crate::chat::entry::Entry) -> bool {
        self.except.as_ref() != Some(&entry.save_id)
            && self.project_root.as_ref().is_none_or(|project| project.holds(entry))
    }
}

/// A chat that was recalled.
pub(super) struct Recalled {
    pub(super) hit: Hit,
    /// The positions of the messages most worth quoting, best first.
    pub(super) quotable: Vec<usize>,
}

/// A chat that the index thinks likely.
struct Candidate {
    record: Record,
    /// Which of the question's words the index thinks were said in it, as bits.
    words: u64,
    /// The blocks to read.
    blocks: Vec<BlockId>,
}

/// Where the counted passages of a chat are: its messages, and then its work.
type Places = Vec<(Place, BlockId)>;

impl Finder<'_> {
    /// The chats that best answer `question`, best first.
    pub fn recall(&self, question: &str, limit: usize, scope: &Scope) -> Result<Vec<Hit>> {
        let found = self.recall_with_places(&Question::parse(question), limit, scope)?;
        Ok(found.into_iter().map(|found| found.hit).collect())
    }

    pub(super) fn recall_with_places(&self, question: &Question, limit: usize, scope: &Scope) -> Result<Vec<Recalled>> {
        self.index.mending(|| {
            let (catalog, fulltext) = (self.index.current_catalog()?, self.index.fulltext_so_far()?);
            Recall { catalog, fulltext, question, scope }.run(limit)
        })
    }
}

struct Recall<'a> {
    catalog: Catalog,
    fulltext: FullText,
    question: &'a Question,
    scope: &'a Scope,
}

impl Recall<'_> {
    fn run(&self, limit: usize) -> Result<Vec<Recalled>> {
        let (clues, total, last_key) = (self.clues()?, self.fulltext.count(Folder::Chats)?, self.fulltext.last_key()?);
        let overall = likely::weights(&self.fulltext, &clues, total, |_| true)?;
        let in_talk = likely::weights(&self.fulltext, &clues, total, Field::is_talk)?;
        let candidates = self.candidates(&clues, &in_talk, &overall, limit)?;
        let read = candidates.iter().map(|candidate| self.read(candidate));
        let (places, counted): (Vec<_>, Vec<_>) = read.collect::<Result<_>>()?;

        // The index counts every word that starts like ours. Reading shows what share of those are its forms.
        let wholes: Vec<Counts> = counted.iter().map(Counted::whole).collect();
        let rarity_of = |(word, clue): (usize, &Clue)| {
            let thought = candidates.iter().filter(|candidate| candidate.words >> word & 1 == 1).count();
            let found = wholes.iter().filter(|whole| whole.has(word)).count();
            let holders = (clue.holders(last_key, Field::is_talk) + 1.0) * (found + 1) as f64 / (thought + 1) as f64;
            rarity((holders - 1.0).max(0.0), total as f64)
        };
        let rarities: Vec<f64> = clues.iter().enumerate().map(rarity_of).collect();

        let ranks = ranking::rank(&counted, &rarities, &overall);
        let has_any = |text: &Counts| (0..clues.len()).any(|word| text.has(word));
        let mut order: Vec<usize> =
            (0..ranks.len()).filter(|&at| has_any(&wholes[at]) || counted[at].work.iter().any(has_any)).collect();
        order.sort_by(|&a, &b| ranks[b].score.total_cmp(&ranks[a].score));
        let recalled =
            |at: usize| self.quoting(&candidates[at].record, &counted[at], &places[at], &ranks[at], &overall);
        order.into_iter().take(limit).map(recalled).collect()
    }

    /// Where each word is. A chat's date counts as part of its title.
    fn clues(&self) -> Result<Vec<Clue>> {
        let mut clues = Vec::new();
        for word in &self.question.words {
            let mut clue = Clue::default();
            clue.look_up(&self.fulltext, &word.term, (Folder::Chats, &Tier::TALK), 1.0)?;
            if !clue.is_cut() {
                clue.look_up(&self.fulltext, &word.term, (Folder::Chats, &[Tier::Work]), 1.0)?;
            }
            clues.push(clue);
        }
        if self.names(MONTHS) {
            let (mut days, mut dated) = (HashMap::new(), vec![Vec::new(); clues.len()]);
            for (key, time) in self.fulltext.dates(Folder::Chats)? {
                let day = days.entry(time.div_euclid(time::DAY)).or_insert_with(|| self.date_counts(time));
                let holding = dated.iter_mut().enumerate().filter(|(word, _)| day.has(*word));
                holding.for_each(|(_, blocks)| blocks.push(BlockId::first(key)));
            }
            clues.iter_mut().zip(dated).for_each(|(clue, blocks)| clue.add(blocks.into_iter(), 1.0));
        }
        Ok(clues)
    }

    /// The chats in scope whose talk holds most of the question, and those with tool text that does; newest first.
    fn candidates(&self, clues: &[Clue], in_talk: &[f64], overall: &[f64], limit: usize) -> Result<Vec<Candidate>> {
        let mut talk = likely::documents(clues, in_talk, |field| f64::from(field.is_talk()));
        let mut work = likely::documents(clues, overall, |field| f64::from(!field.is_talk()));
        let score = |it: &Likely| it.peak + it.spread;
        talk.sort_by(|a, b| score(b).total_cmp(&score(a)));
        work.sort_by(|a, b| b.peak.total_cmp(&a.peak));
        let mut chosen: BTreeMap<Key, Candidate> = BTreeMap::new();
        for (document, record) in self.in_scope(&talk, limit.saturating_add(EXTRA_CANDIDATES))? {
            let blocks = self.talk_blocks(document.key, &document.blocks)?;
            chosen.insert(document.key, Candidate { record, words: document.words, blocks });
        }
        for (document, record) in self.in_scope(&work, limit.max(WORK_CANDIDATES))? {
            let likeliest =
                document.blocks.iter().take(WORK_BLOCKS).filter(|it| it.1 >= document.peak * 0.9).map(|(id, ..)| *id);
            let said = talk.iter().find(|said| said.key == document.key);
            let blocks = self.talk_blocks(document.key, said.map_or(&[], |said| &said.blocks))?;
            let words = said.map_or(0, |said| said.words);
            chosen.entry(document.key).or_insert(Candidate { record, words, blocks }).blocks.extend(likeliest);
        }
        let mut candidates = Vec::from_iter(chosen.into_values());
        candidates.sort_by(|a, b| b.record.recency().cmp(&a.record.recency()));
        Ok(candidates)
    }

    /// The first `count` of these documents that may be recalled, each with its row.
    fn in_scope<'d>(&self, documents: &'d [Likely], count: usize) -> Result<Vec<(&'d Likely, Record)>> {
        let admitted = |document: &'d Likely| {
            let Some(name) = self.fulltext.name(document.key)? else { return Ok(None) };
            let record = self.catalog.get(Folder::Chats, &name)?.filter(|record| self.scope.admits(&record.entry));
            Ok(record.map(|record| (document, record)))
        };
        documents.iter().filter_map(|document| admitted(document).transpose()).take(count).collect()
    }

    fn talk_blocks(&self, key: Key, likeliest: &[(BlockId, f64, u32)]) -> Result<Vec<BlockId>> {
        let all = self.fulltext.blocks(key, Field::Title..=Field::Summary)?;
        Ok(if all.len() <= TALK_BLOCKS {
            all
        } else {
            likeliest.iter().take(TALK_BLOCKS).map(|(id, ..)| *id).collect()
        })
    }

    fn read(&self, Candidate { record, blocks, .. }: &Candidate) -> Result<(Places, Counted)> {
        let (mut about, mut messages, mut work) = (String::new(), Vec::new(), Vec::new());
        for &id in blocks {
            for (place, text) in self.fulltext.block(id)?.passages() {
                match id.field() {
                    Field::Title | Field::Summary => about.extend([text, "\n"]),
                    _ if place.position.is_none() => {}
                    field if field.is_talk() => messages.push(((place, id), Counts::of(self.question, text))),
                    _ => work.push(((place, id), Counts::of(self.question, text))),
                }
            }
        }
        messages.sort_by_key(|((place, _), _)| place.position);
        let ((said_at, messages), (work_at, work)): ((Places, _), (Places, _)) =
            (messages.into_iter().unzip(), work.into_iter().unzip());
        let (date, about) = (self.date_counts(record.entry.updated_at), Counts::of(self.question, &about));
        Ok(([said_at, work_at].concat(), Counted { date, about, messages, work }))
    }

    /// Lists the passages worth quoting, and takes the snippet from the first.
    fn quoting(
        &self,
        record: &Record,
        chat: &Counted,
        places: &Places,
        rank: &Ranked,
        overall: &[f64],
    ) -> Result<Recalled> {
        let worth = |at: &usize| (rank.window.contains(at), rank.messages[*at]);
        let mut order: Vec<usize> = (0..rank.messages.len()).filter(|at| worth(at) > (false, 0.0)).collect();
        order.sort_by(|a, b| worth(b).0.cmp(&worth(a).0).then(worth(b).1.total_cmp(&worth(a).1)));
        // Tool text comes first only where it has more of the question than anything that was said.
        let closest_said = chat.messages.iter().map(|text| text.closeness(overall)).fold(0.0, f64::max);
        let work = chat.work.iter().map(|text| text.closeness(overall)).zip(chat.messages.len()..);
        let mut work: Vec<(f64, usize)> = work.filter(|(closeness, _)| *closeness > 0.0).collect();
        work.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (before, after) = work.split_at(usize::from(work.first().is_some_and(|best| best.0 > closest_said)));
        let order: Vec<usize> = before.iter().map(|it| it.1).chain(order).chain(after.iter().map(|it| it.1)).collect();

        let mut hit = Hit::new(&self.catalog, record.clone())?;
        if let Some(&(place, id)) = order.first().map(|&at| &places[at]) {
            let (block, terms) = (self.fulltext.block(id)?, self.question.terms());
            let snippet =
                |text| Match::find(&terms, text).map(|it| Snippet { terms: it.terms, place, line: it.line(text) });
            hit.show(block.passages().filter(|(own, _)| *own == place).find_map(|(_, text)| snippet(text)));
        }
        let mut quotable: Vec<usize> = Vec::new();
        for position in order.into_iter().filter_map(|at| places[at].0.position) {
            quotable.extend((!quotable.contains(&position)).then_some(position));
        }
        Ok(Recalled { hit, quotable })
    }

    /// People ask for "the chat from 3 March". Without the month, a number is a version or a count.
    fn date_counts(&self, time: i64) -> Counts {
        let pattern = if self.names(&time::format(time, "%B")) { "%-d %B %Y" } else { "" };
        Counts::of(self.question, &time::format(time, pattern))
    }

    /// Whether the question has any of these words.
    fn names(&self, words: &str) -> bool {
        let mut is_named = false;
        self.question.scan(words, |_, _| is_named = true);
        is_named
    }
}
