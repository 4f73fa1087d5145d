//! The second stage of recall: reranks a few dozen chats from their text. It sums the z-scores of four BM25 scores over
//! talk: the whole chat, its best window of messages, its best message, and the question's adjacent word pairs. So a
//! long chat that touches the subject once and a short one about nothing else both do well. Tool text only adds a
//! proximity bonus.

use std::ops::Range;

use super::question::Question;

const WINDOW_MESSAGES: usize = 4;
/// Words are close together if they all start within this many bytes.
const PROXIMITY_BYTES: usize = 170;
/// Two words are a pair if they start within this many bytes.
const PAIR_BYTES: usize = 32;
/// Damps IDF, since a paraphrase has words that are rare by chance.
const IDF_POWER: f64 = 0.7;
/// Bonus when one tool passage has all the question's words close together. Tool text has some by chance, so the share
/// is raised to a power: half earns a sixteenth. Only the excess over the best message of any chat counts, so that talk
/// comes first.
const TOOL_BONUS: f64 = 24.0;
const TOOL_POWER: i32 = 4;

struct Bm25 {
    weight: f64,
    k1: f64,
    b: f64,
}

const WHOLE: Bm25 = Bm25 { weight: 1.0, k1: 2.0, b: 0.9 };
const WINDOW: Bm25 = Bm25 { weight: 0.6, k1: 1.2, b: 0.75 };
const MESSAGE: Bm25 = Bm25 { weight: 0.6, k1: 1.2, b: 0.4 };
const PAIRS: Bm25 = Bm25 { weight: 0.4, k1: 1.2, b: 0.75 };

/// A text's term frequencies and length. The vectors stay empty if it has none of the words, as most do.
#[derive(Debug, Clone, Default)]
pub struct Counts {
    words: Vec<f64>,
    /// How often each word is paired with the next of the question, in either order.
    pairs: Vec<f64>,
    length: f64,
    /// Each set of words that occur close together, as a bit set.
    clusters: Vec<u64>,
}

impl Counts {
    pub fn of(question: &Question, text: &str) -> Self {
        let (mut counts, mut last_seen) = (Self { length: text.len() as f64, ..Self::default() }, Vec::new());
        question.scan_forms(text, |(word, boost), at| {
            [&mut counts.words, &mut counts.pairs].into_iter().for_each(|list| list.resize(question.words.len(), 0.0));
            last_seen.resize(question.words.len(), None);
            counts.words[word] += f64::from(boost);
            last_seen[word] = Some(at);
            let mut close = 0;
            for (other, gap) in last_seen.iter().enumerate().filter_map(|(other, seen)| Some((other, at - (*seen)?))) {
                close |= u64::from(gap < PROXIMITY_BYTES) << other;
                counts.pairs[other.min(word)] += f64::from(gap < PAIR_BYTES && other.abs_diff(word) == 1);
            }
            counts.clusters.push(close);
        });
        counts.clusters.dedup();
        counts
    }

    /// The largest share of the total of `weights` that one cluster has.
    pub fn proximity(&self, weights: &[f64]) -> f64 {
        let weight = |bits: &u64| weights.iter().enumerate().filter(|it| bits >> it.0 & 1 == 1).map(|it| it.1).sum();
        self.clusters.iter().map(weight).fold(0.0, f64::max) / weights.iter().sum::<f64>().max(1e-9)
    }

    /// Whether the text holds word number `word`.
    pub fn has(&self, word: usize) -> bool {
        self.words.get(word).is_some_and(|count| *count > 0.0)
    }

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

#[derive(Debug)]
pub struct ChatCounts {
    /// The date as text, which is added to every window.
    pub date: Counts,
    /// The title and summary.
    pub about: Counts,
    /// The prompts and replies.
    pub messages: Vec<Counts>,
    /// The passages of tool text that were retrieved.
    pub tool: Vec<Counts>,
}

impl ChatCounts {
    /// The sum of the date and all talk.
    pub fn whole(&self) -> Counts {
        Counts::sum([&self.date, &self.about].into_iter().chain(&self.messages))
    }

    /// The sum of `weights` over the words that the chat has anywhere.
    pub fn coverage(&self, weights: &[f64]) -> f64 {
        let has =
            |word| [&self.date, &self.about].into_iter().chain(&self.messages).chain(&self.tool).any(|it| it.has(word));
        weights.iter().enumerate().filter(|(word, _)| has(*word)).map(|(_, weight)| weight).sum()
    }

    fn windows(&self, length: usize) -> Vec<Counts> {
        let windows = self.messages.windows(length.min(self.messages.len()).max(1));
        windows.map(|window| Counts::sum(window.iter().chain([&self.date]))).collect()
    }
}

#[derive(Debug)]
pub struct Ranked {
    /// Higher is better; comparable only within one ranking.
    pub score: f64,
    pub messages: Vec<f64>,
    pub window: Range<usize>,
}

/// BM25's IDF for a word that is in `df` of `total` texts.
pub fn idf(df: f64, total: f64) -> f64 {
    (1.0 + (total - df + 0.5).max(0.5) / (df + 0.5)).ln()
}

/// Scores each chat. `idfs` are over talk, and `overall_idfs` over all text.
pub fn rank(chats: &[ChatCounts], idfs: &[f64], overall_idfs: &[f64]) -> Vec<Ranked> {
    let wholes: Vec<Vec<Counts>> = chats.iter().map(|chat| vec![chat.whole()]).collect();
    let in_windows = |length, bm25: Bm25| {
        let windows: Vec<Vec<Counts>> = chats.iter().map(|chat| chat.windows(length)).collect();
        let total = windows.iter().flatten().count() as f64;
        let df = |word| windows.iter().flatten().filter(|window| window.has(word)).count() as f64;
        // Candidates are chosen for holding the rare words, so among them alone those words look common.
        let idfs: Vec<f64> = idfs.iter().enumerate().map(|(word, global)| idf(df(word), total).max(*global)).collect();
        bm25.scores(&windows, &idfs, |window| &window.words)
    };
    let of_pairs: Vec<f64> = idfs.windows(2).map(|pair| pair[0].min(pair[1])).collect();
    let components = [
        (WHOLE.weight, WHOLE.scores(&wholes, idfs, |whole| &whole.words)),
        (PAIRS.weight, PAIRS.scores(&wholes, &of_pairs, |whole| &whole.pairs)),
        (WINDOW.weight, in_windows(WINDOW_MESSAGES, WINDOW)),
        (MESSAGE.weight, in_windows(1, MESSAGE)),
    ];
    let mut talk = vec![0.0; chats.len()];
    for (weight, by_chat) in &components {
        let standard = z_scores(by_chat.iter().map(|scores| best(scores).1).collect());
        talk.iter_mut().zip(standard).for_each(|(sum, score)| *sum += weight * score);
    }
    let closest =
        |texts: &[Counts]| texts.iter().map(|text| text.proximity(overall_idfs)).fold(0.0, f64::max).powi(TOOL_POWER);
    let closest_talk = chats.iter().map(|chat| closest(&chat.messages)).fold(0.0, f64::max);
    let [.., (_, windows), (_, messages)] = components;
    let ranked = windows.iter().zip(messages).enumerate().map(|(chat, (windows, messages))| {
        let first = best(windows).0;
        let score = talk[chat] + TOOL_BONUS * (closest(&chats[chat].tool) - closest_talk).max(0.0);
        Ranked { score, window: first..(first + WINDOW_MESSAGES).min(messages.len()), messages }
    });
    ranked.collect()
}

impl Bm25 {
    /// Scores each text of each chat on the frequencies that `counted` selects.
    fn scores(&self, chats: &[Vec<Counts>], idfs: &[f64], counted: fn(&Counts) -> &[f64]) -> Vec<Vec<f64>> {
        let weights: Vec<f64> = idfs.iter().map(|idf| idf.powf(IDF_POWER)).collect();
        let texts = || chats.iter().flatten();
        let average = (texts().map(|text| text.length).sum::<f64>() / texts().count() as f64).max(1.0);
        let score = |text: &Counts| {
            let saturation = self.k1 * (1.0 - self.b + self.b * text.length / average);
            counted(text).iter().zip(&weights).map(|(count, weight)| weight * count / (count + saturation)).sum()
        };
        chats.iter().map(|texts| texts.iter().map(score).collect()).collect()
    }
}

fn best(scores: &[f64]) -> (usize, f64) {
    scores.iter().copied().enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

fn z_scores(scores: Vec<f64>) -> Vec<f64> {
    let count = scores.len() as f64;
    let mean = scores.iter().sum::<f64>() / count;
    let deviation = (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / count).sqrt().max(1e-9);
    scores.iter().map(|score| (score - mean) / deviation).collect()
}
