//! Ranks a few dozen candidate chats by reading them: BM25 over the whole chat, plus BM25 over its best few
//! messages in a row, plus its best single message, each standardised. A long chat that touches the subject in
//! one place and a short one about nothing else both do well. Tool text counts only where it has most of the
//! question's words close together.

use std::ops::Range;

use super::question::Question;

const WINDOW: usize = 4;
/// Words are close together if this many words in a row hold them all.
const CLOSE: usize = 24;
const K1: f64 = 1.2;
const B: f64 = 0.75;
/// How much the whole chat, its best window and its best message each count.
const WEIGHTS: [f64; 3] = [1.0, 1.0, 0.5];
/// What it adds that the whole question stands in one place in tool text. Such text holds some of any question by
/// chance, so the share is raised to a power: half of the question earns a sixteenth.
const WORK_WEIGHT: f64 = 16.0;
const WORK_POWER: i32 = 4;

/// How often a text holds each word of the question, and how long it is.
#[derive(Debug, Clone)]
pub struct Counts {
    words: Vec<f64>,
    length: f64,
    /// Each set of words that stand close together somewhere in it, as bits.
    clusters: Vec<u64>,
}

impl Counts {
    /// Counts `text`.
    pub fn of(question: &Question, text: &str) -> Self {
        let (mut words, mut clusters) = (vec![0.0; question.words.len()], Vec::new());
        let mut last_seen: Vec<Option<usize>> = vec![None; words.len()];
        let length = question.scan(text, |word, at| {
            words[word] += 1.0;
            last_seen[word] = Some(at);
            let close = last_seen.iter().enumerate().filter(|(_, seen)| seen.is_some_and(|seen| at - seen < CLOSE));
            clusters.push(close.fold(0, |bits, (word, _)| bits | 1 << word));
        });
        clusters.dedup();
        Self { words, length: length as f64, clusters }
    }

    /// The greatest share of all the `weights` that words close together have.
    pub fn closeness(&self, weights: &[f64]) -> f64 {
        let weight = |bits: &u64| weights.iter().enumerate().filter(|it| bits >> it.0 & 1 == 1).map(|it| it.1).sum();
        self.clusters.iter().map(weight).fold(0.0, f64::max) / weights.iter().sum::<f64>().max(1e-9)
    }

    /// Whether the text holds word number `word`.
    pub fn has(&self, word: usize) -> bool {
        self.words[word] > 0.0
    }

    fn plus<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> Self {
        others.into_iter().fold(self.clone(), |mut sum, other| {
            sum.words.iter_mut().zip(&other.words).for_each(|(count, more)| *count += more);
            sum.length += other.length;
            sum
        })
    }
}

/// A chat, counted.
#[derive(Debug)]
pub struct Counted {
    /// Its date in words, which belongs to every part of it.
    pub date: Counts,
    /// Its title and summary.
    pub about: Counts,
    /// Its prompts and replies.
    pub messages: Vec<Counts>,
    /// The likeliest passages of its reasoning, tool calls, tool output and attachments.
    pub work: Vec<Counts>,
}

impl Counted {
    /// All of it.
    pub fn whole(&self) -> Counts {
        self.date.plus([&self.about]).plus(&self.messages)
    }

    fn runs(&self, length: usize) -> Vec<Counts> {
        self.messages.windows(length.min(self.messages.len()).max(1)).map(|run| self.date.plus(run)).collect()
    }
}

/// How well a chat answers.
#[derive(Debug)]
pub struct Ranked {
    /// Higher is better; it means something only beside the others.
    pub score: f64,
    /// The score of each of its messages.
    pub messages: Vec<f64>,
    /// Its best run of messages.
    pub window: Range<usize>,
}

/// BM25's weight for a word that `holding` of `total` texts hold.
pub fn rarity(holding: f64, total: f64) -> f64 {
    (1.0 + (total - holding + 0.5).max(0.5) / (holding + 0.5)).ln()
}

/// Scores each chat. `rarities` are the words' weights over all that was said, and `overall` over all text.
pub fn rank(chats: &[Counted], rarities: &[f64], overall: &[f64]) -> Vec<Ranked> {
    let wholes: Vec<Vec<Counts>> = chats.iter().map(|chat| vec![chat.whole()]).collect();
    let in_runs = |length| {
        let runs: Vec<Vec<Counts>> = chats.iter().map(|chat| chat.runs(length)).collect();
        let total = runs.iter().flatten().count() as f64;
        let holding = |word| runs.iter().flatten().filter(|run| run.has(word)).count() as f64;
        // Candidates are chosen for holding the rare words, so among them alone those words look common.
        let weights: Vec<f64> =
            rarities.iter().enumerate().map(|(word, overall)| rarity(holding(word), total).max(*overall)).collect();
        bm25(&runs, &weights)
    };
    let levels = [bm25(&wholes, rarities), in_runs(WINDOW), in_runs(1)];
    let standard = levels.each_ref().map(|level| standardised(level.iter().map(|scores| best(scores).1).collect()));
    let [_, windows, messages] = levels;
    let ranked = windows.iter().zip(messages).enumerate().map(|(chat, (windows, messages))| {
        let first = best(windows).0;
        let said: f64 = standard.iter().zip(WEIGHTS).map(|(level, weight)| level[chat] * weight).sum();
        let closest = chats[chat].work.iter().map(|text| text.closeness(overall)).fold(0.0, f64::max);
        let score = said + WORK_WEIGHT * closest.powi(WORK_POWER);
        Ranked { score, window: first..(first + WINDOW).min(messages.len()), messages }
    });
    ranked.collect()
}

fn bm25(chats: &[Vec<Counts>], weights: &[f64]) -> Vec<Vec<f64>> {
    let texts = || chats.iter().flatten();
    let average = (texts().map(|text| text.length).sum::<f64>() / texts().count() as f64).max(1.0);
    let score = |text: &Counts| {
        let saturation = K1 * (1.0 - B + B * text.length / average);
        text.words.iter().zip(weights).map(|(count, weight)| weight * count / (count + saturation)).sum()
    };
    chats.iter().map(|texts| texts.iter().map(score).collect()).collect()
}

fn best(scores: &[f64]) -> (usize, f64) {
    scores.iter().copied().enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

fn standardised(scores: Vec<f64>) -> Vec<f64> {
    let count = scores.len() as f64;
    let mean = scores.iter().sum::<f64>() / count;
    let deviation = (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / count).sqrt().max(1e-9);
    scores.iter().map(|score| (score - mean) / deviation).collect()
}
