//! Finding the chats that answer a question in plain language. The index's lists pick candidates, and [`ranking`]
//! orders them by reading their passages.

use serde::Deserialize;

use super::Finder;
use super::candidates::{Candidate, Lists};
use super::likely::Clue;
use super::question::Question;
use super::ranking::{self, Counted, Counts, Ranked, rarity};
use super::search::Hit;
use super::snippet::{Match, Snippet};
use crate::Result;
use crate::chat::passages::Field;
use crate::index::block::{BlockId, Place};
use crate::index::catalog::{Catalog, Record};
use crate::index::fulltext::FullText;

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
        let lists = Lists::new(&self.catalog, &self.fulltext, self.scope, self.question)?;
        let (candidates, last_key) = (lists.candidates(limit)?, self.fulltext.last_key()?);
        let Lists { clues, total, overall, .. } = lists;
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
        let has_any = |&at: &usize| [&wholes[at]].into_iter().chain(&counted[at].work).any(|text| !text.is_empty());
        let mut order: Vec<usize> = (0..ranks.len()).filter(has_any).collect();
        order.sort_by(|&a, &b| ranks[b].score.total_cmp(&ranks[a].score));
        let recalled =
            |at: usize| self.quoting(&candidates[at].record, &counted[at], &places[at], &ranks[at], &overall);
        order.into_iter().take(limit).map(recalled).collect()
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
        let [date, about] =
            [self.question.date(record.entry.updated_at), about].map(|it| Counts::of(self.question, &it));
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
}
