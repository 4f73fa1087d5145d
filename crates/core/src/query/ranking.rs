//! Ranks a few dozen candidate chats by reading them. It adds up four standardised BM25 scores: of the whole chat, of
//! its best few messages in a row, of its best single message, and of the question's pairs of neighbouring words. A long
//! chat that touches the subject in one place and a short one about nothing else both do well. Tool text counts only
//! where it has most of the question's words close together.

use std::ops::Range;

use super::question::Question;

const WINDOW: usize = 4;
/// Words are close together if they all start within this many bytes.
const CLOSE: usize = 170;
/// Two words are a pair if they start within this many.
const PAIRED: usize = 32;
/// A question in other words has rare ones that are rare by chance, so rarity is raised to this power.
const RARITY_POWER: f64 = 0.7;
/// What it adds that the whole question stands in one place in tool text. Such text holds some of any question by
/// chance, so the share is raised to a power: half of the question earns a sixteenth. Only what it has over the
/// best message of any chat counts, so that what was said comes first.
const WORK_WEIGHT: f64 = 24.0;
const WORK_POWER: i32 = 4;

/// One of the four scores.
struct Level {
    /// How much it counts.
    weight: f64,
    /// BM25's `k1`: how long repeats go on counting.
    repeats: f64,
    /// BM25's `b`: how far a text's length counts against it.
    length: f64,
}

const WHOLE: Level = Level { weight: 1.0, repeats: 2.0, length: 0.9 };
const RUN: Level = Level { weight: 0.6, repeats: 1.2, length: 0.75 };
const MESSAGE: Level = Level { weight: 0.6, repeats: 1.2, length: 0.4 };
const PAIRS: Level = Level { weight: 0.4, repeats: 1.2, length: 0.75 };

/// How often a text holds each word of the question, and how long it is. Most hold none, and have empty lists.
#[derive(Debug, Clone, Default)]
pub struct Counts {
    words: Vec<f64>,
    /// How often each word is paired with the next of the question, in either order.
    pairs: Vec<f64>,
    length: f64,
    /// Each set of words that stand close together somewhere in it, as bits.
    clusters: Vec<u64>,
}

impl Counts {
    /// Counts `text`.
    pub fn of(question: &Question, text: &str) -> Self {
        let (mut counts, mut last_seen) = (Self { length: text.len() as f64, ..Self::default() }, Vec::new());
        question.scan(text, |word, at| {
            [&mut counts.words, &mut counts.pairs].into_iter().for_each(|list| list.resize(question.words.len(), 0.0));
            last_seen.resize(question.words.len(), None);
            counts.words[word] += 1.0;
            last_seen[word] = Some(at);
            let mut close = 0;
            for (other, gap) in last_seen.iter().enumerate().filter_map(|(other, seen)| Some((other, at - (*seen)?))) {
                close |= u64::from(gap < CLOSE) << other;
                counts.pairs[other.min(word)] += f64::from(gap < PAIRED && other.abs_diff(word) == 1);
            }
            counts.clusters.push(close);
        });
        counts.clusters.dedup();
        counts
    }

    /// The greatest share of all the `weights` that words close together have.
    pub fn closeness(&self, weights: &[f64]) -> f64 {
        let weight = |bits: &u64| weights.iter().enumerate().filter(|it| bits >> it.0 & 1 == 1).map(|it| it.1).sum();
        self.clusters.iter().map(weight).fold(0.0, f64::max) / weights.iter().sum::<f64>().max(1e-9)
    }

    /// Whether the text holds word number `word`.
    pub fn has(&self, word: usize) -> bool {
        self.words.get(word).is_some_and(|count| *count > 0.0)
    }

    /// Whether it holds none of them.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The counts of several texts as one, without their clusters.
    fn sum<'a>(texts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for text in texts {
            for (total, more) in [(&mut sum.words, &text.words), (&mut sum.pairs, &text.pairs)] {
                total.resize(total.len().max(more.len()), 0.0);
                total.iter_mut().zip(more).for_each(|(total, more)| *total += more);
            }
            sum.length += text.length;
        }
        sum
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
        Counts::sum([&self.date, &self.about].into_iter().chain(&self.messages))
    }

    fn runs(&self, length: usize) -> Vec<Counts> {
        let runs = self.messages.windows(length.min(self.messages.len()).max(1));
        runs.map(|run| Counts::sum(run.iter().chain([&self.date]))).collect()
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
    let in_runs = |length, level: Level| {
        let runs: Vec<Vec<Counts>> = chats.iter().map(|chat| chat.runs(length)).collect();
        let total = runs.iter().flatten().count() as f64;
        let holding = |word| runs.iter().flatten().filter(|run| run.has(word)).count() as f64;
        // Candidates are chosen for holding the rare words, so among them alone those words look common.
        let rarities: Vec<f64> =
            rarities.iter().enumerate().map(|(word, overall)| rarity(holding(word), total).max(*overall)).collect();
        level.scores(&runs, &rarities, |run| &run.words)
    };
    let of_pairs: Vec<f64> = rarities.windows(2).map(|pair| pair[0].min(pair[1])).collect();
    let levels = [
        (WHOLE.weight, WHOLE.scores(&wholes, rarities, |whole| &whole.words)),
        (PAIRS.weight, PAIRS.scores(&wholes, &of_pairs, |whole| &whole.pairs)),
        (RUN.weight, in_runs(WINDOW, RUN)),
        (MESSAGE.weight, in_runs(1, MESSAGE)),
    ];
    let mut said = vec![0.0; chats.len()];
    for (weight, level) in &levels {
        let standard = standardised(level.iter().map(|scores| best(scores).1).collect());
        said.iter_mut().zip(standard).for_each(|(sum, score)| *sum += weight * score);
    }
    let closest =
        |texts: &[Counts]| texts.iter().map(|text| text.closeness(overall)).fold(0.0, f64::max).powi(WORK_POWER);
    let closest_said = chats.iter().map(|chat| closest(&chat.messages)).fold(0.0, f64::max);
    let [.., (_, windows), (_, messages)] = levels;
    let ranked = windows.iter().zip(messages).enumerate().map(|(chat, (windows, messages))| {
        let first = best(windows).0;
        let score = said[chat] + WORK_WEIGHT * (closest(&chats[chat].work) - closest_said).max(0.0);
        Ranked { score, window: first..(first + WINDOW).min(messages.len()), messages }
    });
    ranked.collect()
}

impl Level {
    /// The BM25 of each text of each chat, for what `counted` takes from it.
    fn scores(&self, chats: &[Vec<Counts>], rarities: &[f64], counted: fn(&Counts) -> &[f64]) -> Vec<Vec<f64>> {
        let weights: Vec<f64> = rarities.iter().map(|rarity| rarity.powf(RARITY_POWER)).collect();
        let texts = || chats.iter().flatten();
        let average = (texts().map(|text| text.length).sum::<f64>() / texts().count() as f64).max(1.0);
        let score = |text: &Counts| {
            let saturation = self.repeats * (1.0 - self.length + self.length * text.length / average);
            counted(text).iter().zip(&weights).map(|(count, weight)| weight * count / (count + saturation)).sum()
        };
        chats.iter().map(|texts| texts.iter().map(score).collect()).collect()
    }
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
