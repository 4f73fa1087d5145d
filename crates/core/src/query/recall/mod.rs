//! Recall: finds the chats that answer a question in plain language. [`candidates`] retrieves them from postings, and
//! [`ranking`] reranks them from their text. *Talk* is a chat's title, summary, prompts and replies; *tool text* is its
//! reasoning, tool calls, tool output and attachments.

pub mod attachment;
mod candidates;
pub mod memory;
pub(super) mod postings;
pub(super) mod question;
mod ranking;

use candidates::{Candidate, Retriever};
use postings::Postings;
use question::Question;
use ranking::{ChatCounts, Counts, Ranked, idf};
use serde::Deserialize;

use super::Finder;
use super::search::Hit;
use super::search::snippet::{Match, Snippet};
use crate::Result;
use crate::index::Needs;
use crate::index::block::{BlockId, PassageOrigin};
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::fulltext::FullText;
use crate::index::passages::Field;

/// Which chats may be recalled.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Only this project's chats.
    pub project_root: Option<crate::code::project::Project>,
    /// The id of the chat that asks, which is left out.
    pub except: Option<String>,
    /// Masks secrets in the memory tools' answers.
    pub redact: crate::mask::Masker,
}

impl Scope {
    pub(super) fn admits(&self, entry: &crate::chat::Entry) -> bool {
        self.except.as_ref() != Some(&entry.save_id)
            && self.project_root.as_ref().is_none_or(|project| project.holds(entry))
    }
}

pub(super) struct Recalled {
    pub(super) hit: Hit,
    /// The positions of the messages most worth quoting, best first.
    pub(super) quotable: Vec<usize>,
}

/// The origin and block of each counted passage of a chat: messages first, then tool text.
type Origins = Vec<(PassageOrigin, BlockId)>;

impl Finder<'_> {
    /// The chats that best answer `question`, best first.
    pub fn recall(&self, question: &str, limit: usize, scope: &Scope) -> Result<Vec<Hit>> {
        let found = self.recall_with_quotes(&Question::parse(question), limit, scope)?;
        Ok(found.into_iter().map(|found| found.hit).collect())
    }

    pub(super) fn recall_with_quotes(&self, question: &Question, limit: usize, scope: &Scope) -> Result<Vec<Recalled>> {
        self.index.read(Needs::Text, || {
            let (catalog, fulltext) = (self.index.catalog_to_read()?, self.index.fulltext_so_far()?);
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
        let retriever = Retriever::new(&self.catalog, &self.fulltext, self.scope, self.question)?;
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
        let recalled =
            |at: usize| self.with_quotes(&candidates[at].record, &counted[at], &origins[at], &ranks[at], &overall_idfs);
        order.into_iter().take(limit).map(recalled).collect()
    }

    fn read(&self, Candidate { record, blocks, .. }: &Candidate) -> Result<(Origins, ChatCounts)> {
        let (mut about, mut messages, mut tool) = (String::new(), Vec::new(), Vec::new());
        for &id in blocks {
            for (origin, text) in self.fulltext.block(id)?.passages() {
                match id.field() {
                    Field::Title | Field::Summary => about.extend([text, "\n"]),
                    _ if origin.position.is_none() => {}
                    field if field.is_talk() => messages.push(((origin, id), Counts::of(self.question, text))),
                    _ => tool.push(((origin, id), Counts::of(self.question, text))),
                }
            }
        }
        messages.sort_by_key(|((origin, _), _)| origin.position);
        let ((talk_at, messages), (tool_at, tool)): ((Origins, _), (Origins, _)) =
            (messages.into_iter().unzip(), tool.into_iter().unzip());
        let [date, about] =
            [self.question.date(record.entry.updated_at), about].map(|it| Counts::of(self.question, &it));
        Ok(([talk_at, tool_at].concat(), ChatCounts { date, about, messages, tool }))
    }

    /// Lists the passages worth quoting, and takes the snippet from the first.
    fn with_quotes(
        &self,
        record: &CatalogRow,
        chat: &ChatCounts,
        origins: &Origins,
        rank: &Ranked,
        overall_idfs: &[f64],
    ) -> Result<Recalled> {
        let worth = |at: &usize| (rank.window.contains(at), rank.messages[*at]);
        let mut order: Vec<usize> = (0..rank.messages.len()).filter(|at| worth(at) > (false, 0.0)).collect();
        order.sort_by(|a, b| worth(b).0.cmp(&worth(a).0).then(worth(b).1.total_cmp(&worth(a).1)));
        // Tool text is quoted first only if its proximity beats that of every message.
        let closest_talk = chat.messages.iter().map(|text| text.proximity(overall_idfs)).fold(0.0, f64::max);
        let tool = chat.tool.iter().map(|text| text.proximity(overall_idfs)).zip(chat.messages.len()..);
        let mut tool: Vec<(f64, usize)> = tool.filter(|(proximity, _)| *proximity > 0.0).collect();
        tool.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (before, after) = tool.split_at(usize::from(tool.first().is_some_and(|best| best.0 > closest_talk)));
        let order: Vec<usize> = before.iter().map(|it| it.1).chain(order).chain(after.iter().map(|it| it.1)).collect();

        let mut hit = Hit::new(&self.catalog, record.clone())?;
        if let Some(&(origin, id)) = order.first().map(|&at| &origins[at]) {
            let (block, terms) = (self.fulltext.block(id)?, self.question.terms());
            let snippet =
                |text| Match::find(&terms, text).map(|it| Snippet { terms: it.terms, origin, line: it.line(text) });
            hit.set_snippet(block.passages().filter(|(own, _)| *own == origin).find_map(|(_, text)| snippet(text)));
        }
        let mut quotable: Vec<usize> = Vec::new();
        for position in order.into_iter().filter_map(|at| origins[at].0.position) {
            quotable.extend((!quotable.contains(&position)).then_some(position));
        }
        Ok(Recalled { hit, quotable })
    }
}
