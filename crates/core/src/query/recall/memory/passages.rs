//! Cuts chats into passages, and scores each for a question.
//!
//! The score is BM25, with one addition. An answer seldom repeats its question, so a passage also gets some credit for
//! the words that came just before it: in its prompt, in earlier replies, or in the call that printed it.

use std::ops::Range;

use super::script::{Role, Script};
use crate::query::recall::Recalled;
use crate::query::recall::question::Question;
use crate::query::recall::ranking::idf;
use crate::text;

/// A passage's usual length. It ends at a paragraph, line, sentence or word, and may be a third longer.
const TALK_BYTES: usize = 700;
const TOOL_BYTES: usize = 450;
/// BM25's `b`. Its `k1` is 1.
const LENGTH_NORMALISATION: f32 = 0.3;
/// A word's IDF is this much that among the passages, and for the rest that among all chats.
const LOCAL_IDF: f32 = 0.7;
/// The share of its weight that a word lends from where it stands.
const FROM_TALK: f32 = 0.45;
const FROM_TOOLS: f32 = 0.4;
const FROM_OWN_CALL: f32 = 0.8;
const FROM_PASSAGE_BEFORE: f32 = 0.6;
const FROM_PASSAGE_AFTER: f32 = 0.3;
/// What is lent fades by this factor with each prompt or reply.
const FADING: f32 = 0.8;
/// Tool text matches many words by chance.
const TOOL_WEIGHT: f32 = 0.8;
/// A shorter passage, such as "Let me check the logs", has little room for an answer.
const SHORT_BYTES: f32 = 150.0;
/// Added to the number of chats, so that in a small store a common word is not taken for a meaningless one.
const PRIOR_CHATS: usize = 20;
/// Chats are about a question if one place in them has this share of its words, by IDF.
const LEAST_COVERAGE: f64 = 0.33;
/// Less is enough if every word is in some chat, as when a memory is vague.
const LEAST_KNOWN_COVERAGE: f64 = 0.2;

#[derive(Debug)]
pub struct Passage {
    /// The number of its part in the script, and its bytes in that part's text.
    pub part: usize,
    pub range: Range<usize>,
    pub score: f32,
    /// For each of the question's words, its saturated frequency, from 0 to 1.
    frequencies: Vec<f32>,
}

/// The passages of one chat, in order.
pub struct Passages {
    pub all: Vec<Passage>,
    /// The frequencies in its title, date and summary.
    about: Vec<f32>,
}

impl Passages {
    pub fn new(script: &Script, Recalled { question, times, .. }: &Recalled) -> Self {
        let mut all = Vec::new();
        for (number, part) in script.parts.iter().enumerate().filter(|(_, part)| part.role != Role::Receipt) {
            for range in split(&part.text, if part.is_talk() { TALK_BYTES } else { TOOL_BYTES }) {
                let line = if part.role == Role::Step && range.start == 0 { &part.label[..] } else { "" };
                let frequencies = frequencies(question, &[line, &part.text[range.clone()]]);
                all.push(Passage { part: number, range, score: 0.0, frequencies });
            }
        }
        let date = times.get(&script.entry.save_id).map(|&time| question.date(time)).unwrap_or_default();
        Self { all, about: frequencies(question, &[&script.entry.title, &date, &script.summary]) }
    }

    /// The score of the chat's best passage, or of its title and summary.
    pub fn best(&self, weights: &[f32]) -> f32 {
        let about = self.about.iter().zip(weights).map(|(frequency, weight)| frequency * weight).sum();
        self.all.iter().map(|passage| passage.score).fold(about, f32::max)
    }

    pub fn score(&mut self, script: &Script, weights: &[f32]) {
        let none = || vec![0.0; weights.len()];
        let (mut recent, mut prompt, mut previous) = (none(), none(), none());
        for own in self.all.chunk_by_mut(|one, next| one.part == next.part) {
            let (part, mut whole, mut lent) = (&script.parts[own[0].part], none(), none());
            own.iter().for_each(|passage| raise(&mut whole, &passage.frequencies, 1.0));
            raise(&mut lent, &recent, FROM_TALK);
            match part.role {
                Role::Prompt => prompt.clone_from(&whole),
                Role::Output => raise(&mut lent, &previous, FROM_OWN_CALL),
                _ => {}
            }
            raise(&mut lent, &prompt, if part.role == Role::Prompt { 0.0 } else { FROM_TALK });
            for at in 0..own.len() {
                let mut lent = lent.clone();
                for (other, share) in [(at.wrapping_sub(1), FROM_PASSAGE_BEFORE), (at + 1, FROM_PASSAGE_AFTER)] {
                    own.get(other).inspect(|other| raise(&mut lent, &other.frequencies, share));
                }
                let words = own[at].frequencies.iter().zip(lent).zip(weights);
                let sum: f32 = words.map(|((has, lent), weight)| weight * (has + lent * (1.0 - has))).sum();
                let length = (own[at].range.len() + part.label.len()) as f32;
                own[at].score =
                    sum * (length / SHORT_BYTES).min(1.0).powf(0.3) * if part.is_talk() { 1.0 } else { TOOL_WEIGHT };
            }
            recent.iter_mut().for_each(|frequency| *frequency *= if part.is_talk() { FADING } else { 1.0 });
            raise(&mut recent, &whole, if part.is_talk() { 1.0 } else { FROM_TOOLS });
            previous = if part.role == Role::Step { whole } else { none() };
        }
    }

    /// The sets of words, as bits, that stand within three passages, or in the title and summary.
    fn places(&self) -> impl Iterator<Item = u64> {
        let windows = self.all.windows(self.all.len().clamp(1, 3));
        let each = windows.map(|window| window.iter().fold(0, |words, passage| words | bits(&passage.frequencies)));
        each.chain([0]).map(|words| words | bits(&self.about))
    }
}

/// Each word's weight.
pub fn weights(chats: &[Passages], Recalled { frequencies, total, .. }: &Recalled) -> Vec<f32> {
    let all = || chats.iter().flat_map(|chat| &chat.all);
    let weight = |(word, chats_with_it): (usize, &f64)| {
        let local = idf(all().filter(|it| it.frequencies[word] > 0.0).count() as f64, all().count() as f64);
        LOCAL_IDF * local as f32 + (1.0 - LOCAL_IDF) * idf(*chats_with_it, *total as f64) as f32
    };
    frequencies.iter().enumerate().map(weight).collect()
}

/// Whether any of the chats is about the question. Of several `keywords`, one is enough if it is not common.
pub fn are_relevant(chats: &[Passages], recalled: &Recalled, keywords: &[&str]) -> bool {
    let rarity = |chats_with_it: f64| idf(chats_with_it.max(0.5), (recalled.total + PRIOR_CHATS) as f64);
    let weight = |words: u64| -> f64 {
        recalled.frequencies.iter().enumerate().filter(|(at, _)| words >> at & 1 == 1).map(|it| rarity(*it.1)).sum()
    };
    let keywords = keywords.iter().map(|keyword| bits(&frequencies(&recalled.question, &[keyword])));
    let telling: Vec<u64> = keywords.filter(|&words| weight(words) >= rarity(0.0) / 2.0).collect();
    let share = if recalled.frequencies.contains(&0.0) { LEAST_COVERAGE } else { LEAST_KNOWN_COVERAGE };
    let least = share * weight(u64::MAX);
    let mut places = chats.iter().flat_map(Passages::places);
    places.any(|words| weight(words) >= least || telling.iter().any(|keyword| keyword & !words == 0))
}

fn frequencies(question: &Question, texts: &[&str]) -> Vec<f32> {
    let mut counts = vec![0.0; question.words.len()];
    texts.iter().for_each(|text| question.scan(text, |word, _| counts[word] += 1.0));
    let length = texts.iter().map(|text| text.len()).sum::<usize>() as f32 / TALK_BYTES as f32;
    let saturation = 1.0 - LENGTH_NORMALISATION + LENGTH_NORMALISATION * length;
    counts.into_iter().map(|count: f32| count / (count + saturation)).collect()
}

fn bits(frequencies: &[f32]) -> u64 {
    frequencies.iter().enumerate().fold(0, |bits, (word, frequency)| bits | u64::from(*frequency > 0.0) << word)
}

/// Raises each of `frequencies` to this share of the other's, if that is more.
fn raise(frequencies: &mut [f32], others: &[f32], share: f32) {
    frequencies.iter_mut().zip(others).for_each(|(own, other)| *own = own.max(other * share));
}

/// Ranges of about `bytes` that cover the text. There is at least one.
fn split(text: &str, bytes: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut start) = (Vec::new(), 0);
    while text.len() - start > bytes + bytes / 3 {
        let most = &text[start..text::boundary(text, start + bytes)];
        let after = |mark: &&str| most.rfind(*mark).filter(|&at| at > bytes * 2 / 5).map(|at| at + mark.len());
        let end = start + ["\n\n", "\n", ". ", "。", " "].iter().find_map(after).unwrap_or(most.len());
        ranges.push(std::mem::replace(&mut start, end)..end);
    }
    ranges.push(start..text.len());
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_cover_a_text_and_end_at_the_largest_break() {
        let text = "One two. Three\n\nfour\nfive six seven. Eight nine ten 語語語語語語語語語語語語語";
        let passages = Vec::from_iter(split(text, 24).into_iter().map(|range| &text[range]));
        assert_eq!(
            passages,
            ["One two. Three\n\n", "four\nfive six seven. ", "Eight nine ten ", "語語語語語語語語", "語語語語語"]
        );
        assert_eq!(split("", 24).pop(), Some(0..0));
    }
}
