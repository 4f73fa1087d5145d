//! Recall: finds the chats that answer a question in plain language, and the near matches of a search.
//! [`candidates`] retrieves them from postings, and
//! [`ranking`] reranks them from their text. *Talk* is a chat's title, summary, prompts and replies; *tool text* is its
//! reasoning, tool calls, tool output and attachments.

pub mod attachment;
mod candidates;
mod dates;
mod expansion;
pub mod memory;
mod postings;
pub(super) mod question;
mod ranking;

use std::collections::{HashMap, HashSet};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use candidates::{Candidate, Retriever};
use dates::Dated;
pub(super) use expansion::Typed;
use postings::Postings;
use question::Question;
use ranking::{ChatCounts, Counts, Ranked, idf};
use serde::Deserialize;

use super::Finder;
use super::search::Hit;
use super::search::forks::{self, Parent};
use super::search::snippet::{Match, Snippet};
use super::search::syntax::Query;
use super::search::term::Term;
use crate::index::Needs;
use crate::index::block::{BlockId, Key, PassageOrigin, Tier};
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::index::passages::Field;
use crate::sources::Agent;
use crate::sources::agents::own_session_of;
use crate::store::{Folder, whole_of};
use crate::{Error, Result, text, time};

/// Near matches are ranked among the candidates for this many chats, whatever the list's length, so that a longer list
/// starts the same and a key costs little.
const NEAR_DEPTH: usize = 5;
/// A chat from the time that a question names comes first if it has this share of the best [`ChatCounts::coverage`].
/// Others still follow, since people misremember days.
const DATED_COVERAGE: f64 = 0.6;

/// A shorter word is not looked up as the id of a session.
const MIN_ID_CHARS: usize = 8;

/// Which chats may be recalled.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Only this project's chats.
    pub project_root: Option<crate::code::project::Project>,
    /// The id of the chat or of the session that asks, which is left out.
    pub except: Option<String>,
    /// Only these ids.
    #[serde(skip)]
    pub allowed: Option<Arc<HashSet<String>>>,
    /// Masks secrets in the memory tools' answers.
    pub redact: crate::mask::Masker,
}

impl Scope {
    pub(super) fn admits(&self, entry: &crate::chat::Entry) -> bool {
        let session = Agent::of_chat(&entry.save_id).map(|_| own_session_of(&entry.save_id));
        self.except.as_deref().is_none_or(|except| except != entry.save_id && Some(except) != session)
            && self.allowed.as_ref().is_none_or(|ids| ids.contains(&entry.save_id))
            && self.project_root.as_ref().is_none_or(|project| project.holds(entry))
    }
}

/// The chats that were found for a question, and what is needed to find the answer in them.
struct Recalled {
    /// Without the filters and any phrase such as "yesterday". If it has no words, the hits are the latest chats that
    /// pass those.
    question: Question,
    /// Best first.
    hits: Vec<Hit>,
    /// For each of the question's words, about how many of the `total` chats have it.
    frequencies: Vec<f64>,
    total: usize,
    /// By id, when a hit was active in a month that the question names.
    times: HashMap<String, i64>,
}

impl Recalled {
    fn unranked(question: Question, hits: Vec<Hit>) -> Self {
        Self { question, hits, frequencies: Vec::new(), total: 0, times: HashMap::new() }
    }
}

/// The origin and block of each counted passage of a chat: messages first, then tool text.
type Origins = Vec<(PassageOrigin, BlockId)>;

impl Finder<'_> {
    /// The chats that best answer `question`, best first. It may hold the filters of a search.
    pub fn recall(&self, question: &str, limit: usize, scope: &Scope) -> Result<Vec<Hit>> {
        let (filters, text) = Query::filters_in(question, time::now());
        let (subject, periods) = parse(&text, &filters);
        let asks_nothing = subject.words.is_empty() && periods.is_empty() && !filters.has_filters();
        Ok(if asks_nothing { Vec::new() } else { self.recalled(question, limit, scope)?.hits })
    }

    fn recalled(&self, asked: &str, limit: usize, scope: &Scope) -> Result<Recalled> {
        let (filters, text) = Query::filters_in(asked, time::now());
        if let Some(hint) = filters.hint {
            return Err(Error::Refused(hint));
        }
        let is_like_id = text.len() >= MIN_ID_CHARS && !text.contains(' ') && text.contains(char::is_numeric);
        let named =
            is_like_id.then(|| self.id_of_session(&text).ok()).flatten().filter(|id| Agent::of_chat(id).is_some());
        self.index.read(Needs::Text, || {
            let (catalog, fulltext) = (self.index.catalog_to_read()?, self.index.fulltext_so_far()?);
            let admits = |record: &CatalogRow| {
                Ok(scope.admits(&record.entry)
                    && filters.admits((Folder::Chats, record), &catalog, || Ok(&fulltext))?)
            };
            let (catalog, fulltext) = (&catalog, &fulltext);
            let recall = Recall {
                catalog,
                fulltext,
                folder: Folder::Chats,
                admits: &admits,
                is_found: &|_| false,
                is_stale: &|| false,
            };
            let session = named.as_ref().map(|id| catalog.get(Folder::Chats, id)).transpose()?.flatten();
            if let Some(record) = session
                && admits(&record)?
            {
                return Ok(Recalled::unranked(Question::parse(""), vec![Hit::new(catalog, record)?]));
            }
            let (question, periods) = recall.understand(&text, &filters)?;
            if !question.words.is_empty() {
                return recall.rank(question, &periods, Depth { candidates: limit, hits: limit, has_drafts: false });
            }
            Ok(Recalled::unranked(question, recall.latest(&periods, &filters, limit)?))
        })
    }
}

/// A question's keywords, and the times that it names. "What did we work on?" has no keywords, if a time goes with it.
fn parse(asked: &str, filters: &Query) -> (Question, Vec<Range<i64>>) {
    let Dated { periods, subject } = Dated::parse(&text::cut(asked, question::MAX_CHARS, ""), time::now());
    let is_only_time = filters.has_periods() && subject.contains(' ') && !dates::has_subject(&subject);
    (Question::parse(if is_only_time { "" } else { &subject }), periods)
}

/// The documents among which to look.
pub(super) struct Recall<'a> {
    pub catalog: &'a Catalog,
    pub fulltext: &'a FullText,
    pub folder: Folder,
    pub admits: &'a dyn Fn(&CatalogRow) -> Result<bool>,
    /// Whether the caller has found a chat already, and so does not admit it.
    pub is_found: &'a dyn Fn(&str) -> bool,
    /// Once this is true, nothing more is read.
    pub is_stale: &'a dyn Fn() -> bool,
}

/// How much is read and returned.
struct Depth {
    /// For how many chats candidates are picked.
    candidates: usize,
    hits: usize,
    /// Whether unsent prompts count. They are the user's to find, and not an LLM's.
    has_drafts: bool,
}

impl Recall<'_> {
    /// The near matches of a search, best first.
    pub fn near(&self, query: &Query, typed: &Typed, limit: usize) -> Result<Vec<Hit>> {
        let (question, periods) = self.understand(typed.text, query)?;
        if question.words.is_empty() {
            let is_dated = query.has_periods() || !periods.is_empty();
            return self.latest(&periods, query, if is_dated { limit } else { 0 });
        }
        let question = expansion::expand(question, typed, self.fulltext, self.folder)?;
        Ok(self.rank(question, &periods, Depth { candidates: NEAR_DEPTH, hits: limit, has_drafts: true })?.hits)
    }

    /// As [`parse`], but a time at which no chat was active may be something that was said: "the report for last
    /// year". Then those of its words stay that some chat has.
    fn understand(&self, asked: &str, filters: &Query) -> Result<(Question, Vec<Range<i64>>)> {
        if self.folder != Folder::Chats {
            return Ok((Question::parse(asked), Vec::new()));
        }
        let (subject, periods) = parse(asked, filters);
        if subject.words.is_empty() || periods.is_empty() || !self.active_in(&periods)?.is_empty() {
            return Ok((subject, periods));
        }
        let mut words = Vec::new();
        for word in Question::parse(asked).words {
            let said = || self.fulltext.matches(&word.exact.expression(self.folder, &Tier::TALK), ALL_KEYS, 1);
            if subject.words.iter().any(|own| own.text == word.text) || !said()?.is_empty() {
                words.push(word);
            }
        }
        Ok((Question::of(words), Vec::new()))
    }

    fn active_in(&self, periods: &[Range<i64>]) -> Result<HashSet<Key>> {
        let all = if periods.is_empty() { Vec::new() } else { self.fulltext.activities()? };
        Ok(all.into_iter().filter(|(_, it)| periods.iter().any(|period| it.is_in(period))).map(|it| it.0).collect())
    }

    /// The newest chats, of those that were active in one of `periods` if there are any.
    fn latest(&self, periods: &[Range<i64>], filters: &Query, limit: usize) -> Result<Vec<Hit>> {
        // A long session's earlier days are only in its parts.
        let (has_parts, mut hits) = (filters.has_periods() || !periods.is_empty(), Vec::new());
        let was_active = |record: &CatalogRow| {
            self.fulltext.activity(record).map(|activity| periods.iter().any(|period| activity.is_in(period)))
        };
        self.catalog.newest_first(self.folder, |record| {
            if hits.len() >= limit || (self.is_stale)() {
                return Ok(ControlFlow::Break(()));
            }
            let parent = record.entry.parent.as_deref().filter(|_| record.entry.unsent_fork);
            let is_repeat = parent.map(|id| self.catalog.get(Folder::Chats, id)).transpose()?.flatten().is_some();
            let is_listed = (has_parts || whole_of(&record.name).is_none()) && !is_repeat;
            if is_listed && (self.admits)(&record)? && (periods.is_empty() || was_active(&record)?) {
                hits.push(Hit::new(self.catalog, record)?);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(hits)
    }

    fn rank(&self, question: Question, periods: &[Range<i64>], depth: Depth) -> Result<Recalled> {
        let retriever = Retriever::new(self, &question)?;
        let (mut candidates, last_key) = (retriever.candidates(depth.candidates, periods)?, self.fulltext.last_key()?);
        let Retriever { postings, total, overall_idfs, .. } = retriever;
        let wanted = candidates.iter().take_while(|_| !(self.is_stale)());
        let read = wanted.map(|candidate| {
            // A fork is ranked by what is its own, if the rest can be found in its parent.
            let is_found = |it: &Parent| {
                (self.is_found)(&it.record.name) || candidates.iter().any(|other| other.record.name == it.record.name)
            };
            let parent = Parent::of(self.catalog, self.fulltext, (self.folder, &candidate.record.entry))?;
            self.read(&question, candidate, parent.filter(is_found), depth.has_drafts)
        });
        let (origins, counted): (Vec<_>, Vec<_>) = read.collect::<Result<_>>()?;
        candidates.truncate(counted.len());

        // A prefix query also matches unrelated words, so scale each document frequency by the share of candidates in
        // which reading confirmed the word.
        let wholes: Vec<Counts> = counted.iter().map(ChatCounts::whole).collect();
        let idf_of = |(word, list): (usize, &Postings)| {
            let listed = candidates.iter().filter(|candidate| candidate.words >> word & 1 == 1).count();
            let found = wholes.iter().filter(|whole| whole.has(word)).count();
            let df =
                (list.document_frequency(last_key, Field::is_talk) + 1.0) * (found + 1) as f64 / (listed + 1) as f64;
            idf((df - 1.0).max(0.0), total as f64)
        };
        let idfs: Vec<f64> = postings.iter().enumerate().map(idf_of).collect();

        let ranks = ranking::rank(&counted, &idfs, &overall_idfs);
        let has_any = |&at: &usize| [&wholes[at]].into_iter().chain(&counted[at].tool).any(|text| !text.is_empty());
        let mut order: Vec<usize> = (0..ranks.len()).filter(has_any).collect();
        order.sort_by(|&a, &b| ranks[b].score.total_cmp(&ranks[a].score));
        if !periods.is_empty() {
            let coverages = Vec::from_iter(counted.iter().map(|chat| chat.coverage(&overall_idfs)));
            let least = DATED_COVERAGE * coverages.iter().copied().fold(0.0, f64::max);
            order.sort_by_key(|&at| !(candidates[at].is_dated && coverages[at] >= least));
        }
        let terms = question.terms();
        let hit = |at: usize| {
            let best = best_passage(&counted[at], &ranks[at], &overall_idfs).map(|best| origins[at][best]);
            self.hit(&candidates[at], best, &terms)
        };
        let mut times = HashMap::new();
        for Candidate { record, .. } in
            candidates.iter().filter(|_| self.folder == Folder::Chats && question.has_month())
        {
            times.extend(question.best_time(&self.fulltext.activity(record)?).map(|time| (record.name.clone(), time)));
        }
        let mut hits = order.into_iter().take(depth.hits).map(hit).collect::<Result<_>>()?;
        forks::put_below_parents(self.catalog, &mut hits);
        let frequencies = postings.iter().map(|list| list.document_frequency(last_key, |_| true)).collect();
        Ok(Recalled { question, hits, frequencies, total, times })
    }

    fn read(
        &self,
        question: &Question,
        Candidate { record, blocks, .. }: &Candidate,
        parent: Option<Parent>,
        has_drafts: bool,
    ) -> Result<(Origins, ChatCounts)> {
        let (mut about, mut messages, mut tool) = (String::new(), Vec::new(), Vec::new());
        for &id in blocks {
            let block = parent.as_ref().map_or_else(|| self.fulltext.block(id), |parent| parent.own_part(id))?;
            for (origin, text) in block.passages() {
                match id.field() {
                    Field::Title | Field::Summary => about.extend([text, "\n"]),
                    _ if origin.position.is_none() => about.extend(has_drafts.then_some(text)),
                    field if field.is_talk() => messages.push(((origin, id), Counts::of(question, text))),
                    _ => tool.push(((origin, id), Counts::of(question, text))),
                }
            }
        }
        messages.sort_by_key(|((origin, _), _)| origin.position);
        let ((talk_at, messages), (tool_at, tool)): ((Origins, _), (Origins, _)) =
            (messages.into_iter().unzip(), tool.into_iter().unzip());
        let is_dated = self.folder == Folder::Chats && question.has_month();
        let time = if is_dated { question.best_time(&self.fulltext.activity(record)?) } else { None };
        let [date, about] =
            [time.map(|time| question.date(time)).unwrap_or_default(), about].map(|it| Counts::of(question, &it));
        Ok(([talk_at, tool_at].concat(), ChatCounts { date, about, messages, tool }))
    }

    /// The chat as a hit, with a snippet from its `best` passage, or else from its summary.
    fn hit(&self, candidate: &Candidate, best: Option<(PassageOrigin, BlockId)>, terms: &[Term]) -> Result<Hit> {
        let (mut hit, mut snippet) = (Hit::new(self.catalog, candidate.record.clone())?, None);
        if let Some((origin, id)) = best {
            let block = self.fulltext.block(id)?;
            let of = |text| Match::find(terms, text).map(|it| Snippet { terms: it.terms, origin, line: it.line(text) });
            snippet = block.passages().filter(|(own, _)| *own == origin).find_map(|(_, text)| of(text));
        }
        if snippet.is_none() {
            let summary = candidate.blocks.iter().filter(|id| id.field() == Field::Summary).map(|&id| (id, 1));
            snippet = Snippet::of_blocks(self.fulltext, terms, &Vec::from_iter(summary))?;
        }
        hit.set_snippet(snippet);
        Ok(hit)
    }
}

/// The number in a chat's [`Origins`] of the passage that answers best.
fn best_passage(chat: &ChatCounts, rank: &Ranked, overall_idfs: &[f64]) -> Option<usize> {
    let worth = |at: &usize| (rank.window.contains(at), rank.messages[*at]);
    let said = (0..rank.messages.len()).rev().filter(|at| worth(at) > (false, 0.0));
    let said = said.max_by(|a, b| worth(a).0.cmp(&worth(b).0).then(worth(a).1.total_cmp(&worth(b).1)));
    // Tool text gives the snippet only if its proximity beats that of every message.
    let closest_talk = chat.messages.iter().map(|text| text.proximity(overall_idfs)).fold(0.0, f64::max);
    let tool = chat.tool.iter().map(|text| text.proximity(overall_idfs)).enumerate().rev();
    let tool = tool.filter(|(_, proximity)| *proximity > closest_talk).max_by(|a, b| a.1.total_cmp(&b.1));
    tool.map(|(at, _)| chat.messages.len() + at).or(said)
}
