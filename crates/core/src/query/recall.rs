//! Finding the chats that answer a question in plain language. The index picks candidates, and [`ranking`]
//! orders them by reading them.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::Finder;
use super::question::Question;
use super::ranking::{self, Counted, Counts, rarity};
use super::search::Hit;
use super::snippet::Match;
use super::syntax::Term;
use crate::chat::conversation::Conversation;
use crate::chat::passages::{Field, passages, searchable};
use crate::index::catalog::Record;
use crate::index::fulltext::Key;
use crate::store::Folder;
use crate::{Result, time};

/// How many chats are read, beyond those asked for.
const EXTRA_CANDIDATES: usize = 40;
/// For a word in more chats than this, it is enough to know which, and scoring them would be slow.
const SCORED_UP_TO: usize = 1500;
/// Tool output and attachments say less about a chat than what was said in it.
const MATERIAL_WEIGHT: f64 = 0.4;

/// Which chats may be recalled.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Only this project's.
    pub project_root: Option<String>,
    /// Not this one, which is the one that asks.
    pub except: Option<String>,
    /// What the memory tools leave out of their answers.
    pub redact: crate::mask::Masker,
}

impl Scope {
    pub(super) fn admits(&self, entry: &crate::chat::entry::Entry) -> bool {
        self.except.as_ref() != Some(&entry.save_id)
            && self.project_root.as_deref().is_none_or(|root| entry.is_in(root))
    }
}

/// A chat that was recalled, with what it takes to quote it.
pub(super) struct Recalled {
    pub(super) hit: Hit,
    pub(super) conversation: Conversation,
    pub(super) summary: Option<String>,
    /// The positions of the messages most worth quoting, best first.
    pub(super) quotable: Vec<usize>,
}

/// A chat that the index thinks likely, and which of the question's words it thinks are in it.
struct Candidate {
    record: Record,
    score: f64,
    words: u64,
}

impl Finder<'_> {
    /// The chats that best answer `question`, best first.
    pub fn recall(&self, question: &str, limit: usize, scope: &Scope) -> Result<Vec<Hit>> {
        Ok(self
            .recall_with_text(&Question::parse(question), limit, scope)?
            .into_iter()
            .map(|found| found.hit)
            .collect())
    }

    pub(super) fn recall_with_text(&self, question: &Question, limit: usize, scope: &Scope) -> Result<Vec<Recalled>> {
        let (mut candidates, holding, total) = self.index.mending(|| self.candidates(question, scope))?;
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.record.recency().cmp(&a.record.recency())));
        candidates.truncate(limit.saturating_add(EXTRA_CANDIDATES));
        let (read, counted): (Vec<_>, Vec<_>) =
            candidates.iter().filter_map(|candidate| self.read(question, candidate)).unzip();

        // The index counts every word that starts like ours. Reading shows what share of those are its forms.
        let wholes: Vec<Counts> = counted.iter().map(Counted::whole).collect();
        let rarity_of = |(word, holding): (usize, usize)| {
            let thought = candidates.iter().filter(|candidate| candidate.words >> word & 1 == 1).count();
            let found = wholes.iter().filter(|whole| whole.has(word)).count();
            rarity((holding + 1) as f64 * (found + 1) as f64 / (thought + 1) as f64 - 1.0, total as f64)
        };
        let rarities: Vec<f64> = holding.into_iter().enumerate().map(rarity_of).collect();

        let ranked = read.into_iter().zip(ranking::rank(&counted, &rarities)).zip(&wholes);
        let mut ranked: Vec<_> =
            ranked.filter(|(_, whole)| (0..rarities.len()).any(|word| whole.has(word))).map(|(pair, _)| pair).collect();
        ranked.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));
        let terms = terms(question);
        Ok(ranked.into_iter().take(limit).map(|(found, rank)| found.quoting(&rank, &terms)).collect())
    }

    /// The chats in scope that hold any word; for each word, how many chats of all hold it; and how many there are.
    fn candidates(&self, question: &Question, scope: &Scope) -> Result<(Vec<Candidate>, Vec<usize>, usize)> {
        let (records, fulltext) = (self.index.current_catalog()?.all(Folder::Chats)?, self.index.fulltext_so_far()?);
        let (keys, total) = (fulltext.keys(Folder::Chats)?, records.len());
        let chat_keys: HashSet<Key> = keys.values().copied().collect();
        let is_own = |(key, field): &(Key, Field)| *field != Field::Borrowed && chat_keys.contains(key);

        let mut days: HashMap<i64, Counts> = HashMap::new();
        let mut candidates: Vec<Candidate> =
            records.into_iter().map(|record| Candidate { record, score: 0.0, words: 0 }).collect();
        let mut holding = Vec::new();
        for (number, word) in question.words.iter().enumerate() {
            let expression = word.term.expression();
            let mut scores: HashMap<Key, f64> =
                fulltext.matches(&expression)?.into_iter().filter(is_own).map(|(key, _)| (key, 0.0)).collect();
            if scores.len() <= SCORED_UP_TO {
                for ((key, _), score) in fulltext.scores(&expression)?.into_iter().filter(|(place, _)| is_own(place)) {
                    scores.entry(key).and_modify(|best| *best = best.max(score));
                }
            }
            let mut score_of = |record: &Record| {
                let day = record.entry.updated_at.div_euclid(time::DAY);
                let dated = days.entry(day).or_insert_with(|| date_counts(question, record)).has(number);
                keys.get(&record.name).and_then(|key| scores.get(key).copied()).or(dated.then_some(0.0))
            };
            let holders: Vec<_> =
                candidates.iter_mut().filter_map(|candidate| Some((score_of(&candidate.record)?, candidate))).collect();
            let weight = rarity(holders.len() as f64, total as f64);
            holding.push(holders.len());
            for (score, candidate) in holders {
                candidate.score += weight + score;
                candidate.words |= 1 << number;
            }
        }
        candidates.retain(|candidate| candidate.words != 0 && scope.admits(&candidate.record.entry));
        Ok((candidates, holding, total))
    }

    /// None if the chat has gone since it was indexed.
    fn read(&self, question: &Question, Candidate { record, .. }: &Candidate) -> Option<(Recalled, Counted)> {
        let conversation = self.store.conversation(&record.name).ok()?;
        let summary = self.store.summary(&record.name).ok().flatten();
        let own = passages(&conversation).filter(|(_, field, _)| *field != Field::Borrowed);
        let weight = |field| if field == Field::Material { MATERIAL_WEIGHT } else { 1.0 };
        let (quotable, messages) = own
            .map(|(position, field, message)| (position, Counts::of(question, &searchable(message), weight(field))))
            .unzip();
        let about = Counts::of(question, &format!("{}\n{}", record.entry.title, summary.as_deref().unwrap_or("")), 1.0);
        let hit = Hit {
            entry: record.entry.clone(),
            name: record.name.clone(),
            has_summary: summary.is_some(),
            snippet: record.entry.title.clone(),
            message_index: None,
        };
        Some((
            Recalled { hit, conversation, summary, quotable },
            Counted { date: date_counts(question, record), about, messages },
        ))
    }
}

impl Recalled {
    /// Keeps the best window's messages, then any other that matches, and takes the snippet from the first.
    fn quoting(mut self, rank: &ranking::Ranked, terms: &[Term]) -> Self {
        let worth = |at: &usize| (rank.window.contains(at), rank.messages[*at]);
        let mut order: Vec<usize> = (0..rank.messages.len()).filter(|at| worth(at) > (false, 0.0)).collect();
        order.sort_by(|a, b| worth(b).0.cmp(&worth(a).0).then(worth(b).1.total_cmp(&worth(a).1)));
        self.quotable = order.into_iter().map(|at| self.quotable[at]).collect();
        let best = passages(&self.conversation).find(|(position, ..)| self.quotable.first() == Some(position));
        if let Some((position, line)) = best
            .map(|(at, _, message)| (at, searchable(message)))
            .and_then(|(at, text)| Some((at, Match::find(terms, &text)?.line(&text))))
        {
            (self.hit.snippet, self.hit.message_index) = (line, self.conversation.message_index(position));
        }
        self
    }
}

pub(super) fn terms(question: &Question) -> Vec<Term> {
    question.words.iter().map(|word| word.term.clone()).collect()
}

/// People ask for "the chat from 3 March". Without the month, a number is a version or a count.
fn date_counts(question: &Question, record: &Record) -> Counts {
    let date = |format| time::format(record.entry.updated_at, format);
    let mut names_month = false;
    question.scan(&date("%B"), |_| names_month = true);
    Counts::of(question, &date(if names_month { "%-d %B %Y" } else { "" }), 1.0)
}
