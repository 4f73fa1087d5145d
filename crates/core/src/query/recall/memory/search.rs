//! Answers a search: with the best passages of the chats that recall finds, or with the latest chats.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::answer::{BUDGET_BYTES, Draft, shorten};
use super::passages::{self, Passages};
use super::script::{Role, Script};
use super::{Answer, SearchArguments};
use crate::chat::Entry;
use crate::query::Finder;
use crate::query::recall::{Recalled, Scope};
use crate::store::Folder;
use crate::{Result, text, time};

const NO_MATCH: &str = "No earlier chat matches these keywords.";
/// A passage of the chat at place `n`, from 1, is weighted by `1 / (1 + RANK_DECAY * ln n)`.
const RANK_DECAY: f32 = 0.35;
/// A passage is quoted only if it has this share of the best score.
const LEAST_SHARE: f32 = 0.5;
/// A chat whose best passage has this share is named, even if there is no room to quote it.
const NAMED_SHARE: f32 = 0.85;
/// This many of the best passages bring the exchange round them.
const WITH_EXCHANGE: usize = 2;
/// The share of such a passage's score that goes to the prompt and last reply of its turn, and to those of the next.
const OWN_TURN: f32 = 0.8;
const NEXT_TURN: f32 = 0.65;
const SUMMARY_BYTES: usize = 600;
/// How much of a prompt or a reply a list of chats has.
const GLIMPSE_BYTES: usize = 400;
/// What an answer that found nothing says of the words that no chat has, and of the nearest chats.
const ABSENT_CHARS: usize = 100;
const NEAREST_BYTES: usize = 550;

impl Finder<'_> {
    /// Answers a call of [`super::SEARCH_TOOL`].
    pub fn memory_search(&self, arguments: &Value, default_count: usize, scope: &Scope) -> Result<Answer> {
        let search = SearchArguments::new(arguments, default_count);
        let file = search.file.map(|file| self.file_history(file, search.line, scope)).transpose()?;
        let allowed = file.as_ref().map(|file| Arc::new(file.ids().map(Into::into).collect()));
        // Of a file's chats, those that edited it come before later ones that only read it.
        let limit = file.as_ref().filter(|_| search.keywords.is_empty()).map_or(search.count, |it| it.ids().count());
        let asked = if search.line.is_some() && file.is_some() { String::new() } else { search.question()? };
        let mut recalled = self.recalled(&asked, limit, &Scope { allowed, ..scope.clone() })?;
        let has_words = !recalled.question.words.is_empty();
        if let Some(file) = file.as_ref().filter(|_| !has_words) {
            recalled.hits.sort_by_cached_key(|hit| file.ids().position(|id| id == hit.entry.save_id));
        }
        let (mut scripts, mut deeds) = (Vec::new(), Vec::new());
        for entry in recalled.hits.iter().take(search.count).map(|hit| &hit.entry) {
            let Ok(conversation) = self.store.conversation(&entry.save_id) else { continue };
            let script = Script::new(entry.clone(), &conversation, self.readable_summary(entry), &scope.redact);
            if script.parts.is_empty() {
                continue;
            }
            deeds.extend(file.as_ref().map(|file| file.deeds(self.store, &conversation, &script)));
            scripts.push(script);
        }

        let mut draft = Draft::new(&scripts);
        let share = BUDGET_BYTES / scripts.len().max(1) / if has_words { 3 } else { 1 };
        deeds.iter().enumerate().for_each(|(chat, deeds)| deeds.tell(&mut draft, chat, share));
        if has_words {
            let mut chats = Vec::from_iter(scripts.iter().map(|script| Passages::new(script, &recalled)));
            if !passages::are_relevant(&chats, &recalled, &search.keywords) {
                return Ok(Answer::nothing(near_miss(
                    &recalled,
                    &scripts,
                    scope.project_root.is_none() && file.is_none(),
                )));
            }
            let weights = passages::weights(&chats, &recalled);
            chats.iter_mut().zip(&scripts).for_each(|(chat, script)| chat.score(script, &weights));
            name_the_best(&mut draft, &scripts, Vec::from_iter(chats.iter().map(|chat| chat.best(&weights))));
            quote_the_best(&mut draft, &scripts, &chats);
        } else if file.is_none() {
            glimpse(&mut draft, &scripts);
        }
        Ok(draft.finish(if file.is_some() { "No earlier chat is known to be behind that." } else { NO_MATCH }))
    }

    /// Answers a search with the summaries of `ids`, which an external search engine has found, best first.
    pub fn memory_from_summaries(&self, ids: &[String], count: usize, scope: &Scope) -> Result<Answer> {
        let entries = self.entries(Folder::Summaries)?;
        let known =
            ids.iter().filter_map(|id| entries.iter().find(|entry| entry.save_id == *id && scope.admits(entry)));
        let script = |entry: &Entry| {
            // A summary outlives its chat.
            let mut conversation = self.store.conversation(&entry.save_id).unwrap_or_default();
            if !conversation.chat.has_content() {
                conversation.chat.set(crate::chat::fields::TITLE, &*entry.title);
            }
            Some(Script::new(entry.clone(), &conversation, Some(self.readable_summary(entry)?), &scope.redact))
        };
        let scripts = Vec::from_iter(known.filter_map(script).take(count));
        let mut draft = Draft::new(&scripts);
        (0..scripts.len()).for_each(|chat| draft.remark(chat, ""));
        for (chat, script) in scripts.iter().enumerate() {
            draft.remark(chat, &shorten(&script.summary, 0, (draft.room / (scripts.len() - chat)).saturating_sub(1)));
        }
        Ok(draft.finish(NO_MATCH))
    }

    fn readable_summary(&self, entry: &Entry) -> Option<String> {
        self.store.summary(&entry.save_id).ok().flatten()
    }
}

fn summarize(draft: &mut Draft, chat: usize, script: &Script, bytes: usize) {
    let line = (!script.summary.is_empty()).then(|| format!("Summary: {}\n", shorten(&script.summary, 0, bytes)));
    draft.remark(chat, &line.unwrap_or_default());
}

/// Names the first chat and any other with a high score, in at most half of the budget.
fn name_the_best(draft: &mut Draft, scripts: &[Script], scores: Vec<f32>) {
    let least = NAMED_SHARE * scores.iter().copied().fold(0.0, f32::max);
    for (chat, script) in scripts.iter().enumerate().filter(|(chat, _)| *chat == 0 || scores[*chat] >= least) {
        if draft.room > BUDGET_BYTES / 2 {
            summarize(draft, chat, script, SUMMARY_BYTES / (1 + chat.min(2)));
        }
    }
}

fn quote_the_best(draft: &mut Draft, scripts: &[Script], chats: &[Passages]) {
    let mut ranked = Vec::new();
    for (chat, passages) in chats.iter().enumerate() {
        let weight = 1.0 / (1.0 + RANK_DECAY * ((chat + 1) as f32).ln());
        ranked.extend(passages.all.iter().map(|passage| (passage.score * weight, chat, passage)));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = ranked.first().map_or(0.0, |(best, ..)| *best);
    if best == 0.0 {
        // Only titles, dates or summaries have matched.
        return glimpse(draft, scripts);
    }
    ranked.truncate(ranked.partition_point(|(score, ..)| *score >= LEAST_SHARE * best));
    // A first theory is often corrected at the end of its turn, or in the next, and in other words.
    for (score, chat, passage) in Vec::from_iter(ranked.iter().copied().take(WITH_EXCHANGE)) {
        let (script, all) = (&scripts[chat], &chats[chat].all);
        for (part, share) in [(Some(passage.part), OWN_TURN), (script.next_prompt(passage.part), NEXT_TURN)] {
            let parts = part.into_iter().flat_map(|part| script.turn_of(part)).flatten();
            ranked.extend(parts.map(|part| (score * share, chat, &all[all.partition_point(|it| it.part < part)])));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    // Forks share their turns, and tools print the same file again.
    let mut seen = HashSet::new();
    for (_, chat, passage) in ranked {
        let part = &scripts[chat].parts[passage.part];
        let text = &part.text[passage.range.clone()];
        if seen.insert(if text.is_empty() { &part.label } else { text }) {
            draft.quote(chat, passage.part, passage.range.clone());
        }
    }
}

/// Shows how each chat began and ended.
fn glimpse(draft: &mut Draft, scripts: &[Script]) {
    let bytes = GLIMPSE_BYTES.min(BUDGET_BYTES / scripts.len().max(1) / 5);
    for (chat, script) in scripts.iter().enumerate() {
        draft.remark(chat, "");
        let first = script.parts.iter().position(|part| part.role == Role::Prompt);
        let last = script.parts.iter().rposition(|part| part.role == Role::Reply);
        first.into_iter().chain(last).for_each(|part| draft.quote_start(chat, part, bytes));
    }
}

/// Says that nothing was found, in under 1 KB. A vague memory may be in other words, so the nearest chats are named.
fn near_miss(Recalled { question, frequencies, .. }: &Recalled, scripts: &[Script], is_whole_store: bool) -> String {
    // The counts are of the whole store, and must not tell of chats out of scope.
    let absent = question
        .words
        .iter()
        .zip(frequencies)
        .filter(|(_, chats)| is_whole_store && **chats == 0.0)
        .map(|(it, _)| &*it.text);
    let mut text = match Vec::from_iter(absent).join(", ") {
        absent if absent.is_empty() => NO_MATCH.to_owned(),
        absent => format!("{NO_MATCH} None has: {}.", text::cut(&absent, ABSENT_CHARS, "…")),
    };
    let mut nearest = String::new();
    for Script { entry, .. } in scripts.iter().take(3) {
        let (title, date) = (text::headline(&entry.title, 60), time::format(entry.updated_at, "%Y-%m-%d"));
        let line = format!("\n- {title} ({date}, id {})", entry.save_id);
        nearest += if nearest.len() + line.len() <= NEAREST_BYTES { &line } else { "" };
    }
    if !nearest.is_empty() {
        text = format!("{text} These have only a few of the words:{nearest}");
    }
    text
}
