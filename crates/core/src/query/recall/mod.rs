//! Recall: finds the chats that answer a question in plain language. [`candidates`] retrieves them from postings, and
//! [`ranking`] reranks them from their text. *Talk* is a chat's title, summary, prompts and replies; *tool text* is its
//! reasoning, tool calls, tool output and attachments.

pub mod attachment;
mod candidates;
pub mod memory;
pub(super) mod postings;
pub(super) mod question;
mod ranking;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use candidates::{Candidate, Retriever};
use postings::Postings;
use question::Question;
use ranking::{ChatCounts, Counts, Ranked, idf};
use serde::Deserialize;

use super::Finder;
use super::search::Hit;
use super::search::snippet::{Match, Snippet};
use super::search::syntax::Query;
use crate::index::Needs;
use crate::index::block::{BlockId, PassageOrigin};
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::fulltext::FullText;
use crate::index::passages::Field;
use crate::store::{Folder, whole_of};
use crate::{Error, Result, time};

/// Which chats may be recalled.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Only this project's chats.
    pub project_root: Option<crate::code::project::Project>,
    /// The id of the chat that asks, which is left out.
    pub except: Option<String>,
    /// Only these ids.
    #[serde(skip)]
    pub allowed: Option<Arc<HashSet<String>>>,
    /// Masks secrets in the memory tools' answers.
    pub redact: crate::mask::Masker,
}

impl Scope {
    pub(super) fn admits(&self, entry: &crate::chat::Entry) -> bool {
        self.except.as_ref() != Some(&entry.save_id)
            && self.allowed.as_ref().is_none_or(|ids| ids.contains(&entry.save_id))
            && self.project_root.as_ref().is_none_or(|project| project.holds(entry))
    }
}

/// The chats that were found for a question, and what is needed to find the answer in them.
struct Recalled {
    /// Without the filters. If it has no words, the hits are the latest chats that pass those.
    question: Question,
    /// Best first.
    hits: Vec<Hit>,
    /// For each of the question's words, about how many of the `total` chats have it.
    frequencies: Vec<f64>,
    total: usize,
}

/// The origin and block of each counted passage of a chat: messages first, then tool text.
type Origins = Vec<(PassageOrigin, BlockId)>;

impl Finder<'_> {
    /// The chats that best answer `question`, best first. It may hold the filters of a search.
    pub fn recall(&self, question: &str, limit: usize, scope: &Scope) -> Result<Vec<Hit>> {
        let Recalled { hits, question: Question { words, .. }, .. } = self.recalled(question, limit, scope)?;
        let has_filters = Query::filters_in(question, time::now()).0.has_filters();
        Ok(if words.is_empty() && !has_filters { Vec::new() } else { hits })
    }

    fn recalled(&self, asked: &str, limit: usize, scope: &Scope) -> Result<Recalled> {
        let (filters, text) = Query::filters_in(asked, time::now());
        if let Some(hint) = filters.hint {
            return Err(Error::Refused(hint));
        }
        self.index.read(Needs::Text, || {
            let (catalog, fulltext) = (self.index.catalog_to_read()?, self.index.fulltext_so_far()?);
            let recall = Recall { catalog, fulltext, question: Question::parse(&text), filters: &filters, scope };
            if recall.question.words.is_empty() { recall.latest(limit) } else { recall.run(limit) }
        })
    }
}

struct Recall<'a> {
    catalog: Catalog,
    fulltext: FullText,
    question: Question,
    filters: &'a Query,
    scope: &'a Scope,
}

impl Recall<'_> {
    fn admits(&self, record: &CatalogRow) -> Result<bool> {
        Ok(self.scope.admits(&record.entry)
            && self.filters.admits((Folder::Chats, record), &self.catalog, || Ok(&self.fulltext))?)
    }

    fn latest(self, limit: usize) -> Result<Recalled> {
        let mut hits = Vec::new();
        self.catalog.newest_first(Folder::Chats, |record| {
            if hits.len() < limit && whole_of(&record.name).is_none() && self.admits(&record)? {
                hits.push(Hit::new(&self.catalog, record)?);
            }
            Ok(if hits.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(Recalled { question: self.question, hits, frequencies: Vec::new(), total: 0 })
    }

    fn run(self, limit: usize) -> Result<Recalled> {
        let admits = |record: &CatalogRow| self.admits(record);
        let retriever = Retriever::new(&self.catalog, &self.fulltext, &admits, &self.question)?;
        let (candidates, last_key) = (retriever.candidates(limit)?, self.fulltext.last_key()?);
        let Retriever { postings, total, overall_idfs, .. } = retriever;
        let read = candidates.iter().map(|candidate| self.read(candidate));
        let (origins, counted): (Vec<_>, Vec<_>) = read.collect::<Result<_>>()?;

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
        let hit = |at: usize| self.hit(&candidates[at].record, &counted[at], &origins[at], &ranks[at], &overall_idfs);
        let hits = order.into_iter().take(limit).map(hit).collect::<Result<_>>()?;
        let frequencies = postings.iter().map(|list| list.document_frequency(last_key, |_| true)).collect();
        Ok(Recalled { question: self.question, hits, frequencies, total })
    }

    fn read(&self, Candidate { record, blocks, .. }: &Candidate) -> Result<(Origins, ChatCounts)> {
        let (mut about, mut messages, mut tool) = (String::new(), Vec::new(), Vec::new());
        for &id in blocks {
            for (origin, text) in self.fulltext.block(id)?.passages() {
                match id.field() {
                    Field::Title | Field::Summary => about.extend([text, "\n"]),
                    _ if origin.position.is_none() => {}
                    field if field.is_talk() => messages.push(((origin, id), Counts::of(&self.question, text))),
                    _ => tool.push(((origin, id), Counts::of(&self.question, text))),
                }
            }
        }
        messages.sort_by_key(|((origin, _), _)| origin.position);
        let ((talk_at, messages), (tool_at, tool)): ((Origins, _), (Origins, _)) =
            (messages.into_iter().unzip(), tool.into_iter().unzip());
        let [date, about] =
            [self.question.date(record.entry.updated_at), about].map(|it| Counts::of(&self.question, &it));
        Ok(([talk_at, tool_at].concat(), ChatCounts { date, about, messages, tool }))
    }

    /// The chat as a hit, with a snippet from its best passage.
    fn hit(
        &self,
        record: &CatalogRow,
        chat: &ChatCounts,
        origins: &Origins,
        rank: &Ranked,
        overall_idfs: &[f64],
    ) -> Result<Hit> {
        let worth = |at: &usize| (rank.window.contains(at), rank.messages[*at]);
        let said = (0..rank.messages.len()).rev().filter(|at| worth(at) > (false, 0.0));
        let said = said.max_by(|a, b| worth(a).0.cmp(&worth(b).0).then(worth(a).1.total_cmp(&worth(b).1)));
        // Tool text gives the snippet only if its proximity beats that of every message.
        let closest_talk = chat.messages.iter().map(|text| text.proximity(overall_idfs)).fold(0.0, f64::max);
        let tool = chat.tool.iter().map(|text| text.proximity(overall_idfs)).enumerate().rev();
        let tool = tool.filter(|(_, proximity)| *proximity > closest_talk).max_by(|a, b| a.1.total_cmp(&b.1));
        let best = tool.map(|(at, _)| chat.messages.len() + at).or(said);

        let mut hit = Hit::new(&self.catalog, record.clone())?;
        if let Some(&(origin, id)) = best.map(|at| &origins[at]) {
            let (block, terms) = (self.fulltext.block(id)?, self.question.terms());
            let snippet =
                |text| Match::find(&terms, text).map(|it| Snippet { terms: it.terms, origin, line: it.line(text) });
            hit.set_snippet(block.passages().filter(|(own, _)| *own == origin).find_map(|(_, text)| snippet(text)));
        }
        Ok(hit)
    }
}
