//! Compares two conversations: what they share, and what only one of them has. No other module decides this.
//!
//! [`messages`] is for two versions of a chat, whose shared messages are identical. [`turns`] is for a chat and an
//! agent's session, which word the same turn differently. [`readings`] is for two readings of one session. Each pairs an
//! item at most once, so a repeated message counts twice.

use std::hash::Hash;
use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::{Kind, Message, Turn};

/// The tags around a briefing: the transcript that an agent gets before a prompt if it has missed part of a chat.
pub const BRIEFING_TAGS: [&str; 2] = ["What was said:\n\n<transcript>", "</transcript>"];

/// What follows the agent's id for a call in the id of a sub-agent's call, before a hash of the sub-agent.
pub const SUBAGENT_MARK: &str = "_sub";

/// A message of a copy, with its result if it is a call.
pub type Unit<'a> = &'a [Message];

/// The result of a comparison. Each list is in its conversation's order.
#[derive(Debug)]
pub struct Alignment<T> {
    /// Each pair is our item, then theirs.
    pub shared: Vec<(T, T)>,
    pub only_ours: Vec<T>,
    pub only_theirs: Vec<T>,
}

/// How many messages at the start of both lists are the same.
pub fn common_start<'a>(
    ours: impl IntoIterator<Item = &'a Message>,
    theirs: impl IntoIterator<Item = &'a Message>,
) -> usize {
    ours.into_iter().zip(theirs).take_while(|(ours, theirs)| ours.identity() == theirs.identity()).count()
}

/// Pairs equal messages, leaving out system prompts and placeholders. If our last message is a reply that was still
/// streaming, it pairs with their longer version.
pub fn messages<'a>(
    ours: impl IntoIterator<Item = &'a Message>,
    theirs: impl IntoIterator<Item = &'a Message>,
) -> Alignment<&'a Message> {
    let counts = |message: &&Message| message.kind() != Kind::System && !message.is_placeholder();
    let (ours, theirs): (Vec<_>, Vec<_>) =
        (ours.into_iter().filter(counts).collect(), theirs.into_iter().filter(counts).collect());
    let mut pairs = Pairs::new(&ours, &theirs);
    // The cycle tells repeated messages apart.
    pairs.in_order(|message| Some((message.identity(), message.cycle())));
    pairs.in_order(|message| Some(message.identity()));
    if let Some((own, their)) = pairs.gaps().pop().filter(|(own, _)| own.start + 1 == ours.len()) {
        pairs.partners[own.start] = Some(their.start).filter(|&at| has_grown(ours[own.start], theirs[at]));
    }
    // Compaction archives turns and keeps their attachments, which changes the order.
    pairs.in_any_order(|message| message.identity());
    pairs.apply(&ours, &theirs)
}

fn has_grown(partial: &Message, whole: &Message) -> bool {
    let starts_alike = || match (partial.sent_text().trim(), partial.reasoning()) {
        ("", Some(reasoning)) => whole.reasoning().is_some_and(|all| all.starts_with(&reasoning)),
        (text, _) => whole.sent_text().trim_start().starts_with(text),
    };
    [partial.kind(), whole.kind()] == [Kind::Reply; 2] && !partial.has_calls() && starts_alike()
}

pub fn units(messages: &[Message]) -> Vec<Unit<'_>> {
    messages.chunk_by(|_, next| next.kind() == Kind::ToolOutput).collect()
}

/// For each of our units, its index among theirs, in order. The same words at another time are another message, unless
/// ours was read by an earlier reader from a record that is among the `reread` times.
pub fn readings(ours: &[Unit], theirs: &[Unit], reread: Option<&FxHashSet<i64>>) -> Vec<Option<usize>> {
    if ours.is_empty() {
        return Vec::new();
    }
    let [own, their] = [ours, theirs].map(|units| Vec::from_iter(units.iter().map(|it| (&it[0], it[0].said_at()))));
    let mut pairs = Pairs::new(&own, &their);
    let call = |message: &Message| message.calls().next();
    let asked = |message| call(message).map(|it| xxh3_64(format!("{} {}", it.name(), it.arguments()).as_bytes()));
    let call_id = |message| Some(call(message)?.ids().next()?.to_owned());
    pairs.in_order(|(message, time)| Some((message.identity(), *time)));
    // Our id for a call depends on the calls before it, and its arguments may have been incomplete.
    pairs.in_order(|(message, time)| Some((asked(message)?, *time)));
    pairs.in_order(|(message, time)| Some((call_id(message)?, *time)));
    if let Some(times) = reread {
        let was_reread = |time: &Option<i64>| time.is_none_or(|time| times.contains(&time));
        pairs.in_order(|(message, time)| was_reread(time).then(|| message.identity()));
        pairs.in_order(|(message, time)| call_id(message).filter(|_| was_reread(time)));
    }
    // Either may have been read while a reply was coming in.
    let is_same = |(own, _): &(&Message, _), (their, _): &(&Message, _)| has_grown(own, their) || has_grown(their, own);
    pairs.in_order_if(
        |(message, time)| (message.kind() == Kind::Reply && !message.has_calls()).then_some(*time),
        is_same,
    );
    pairs.in_order_if(|(message, _)| message.reasoning().map(|text| String::from_iter(text.chars().take(8))), is_same);
    pairs.partners
}

/// For each of their units that is a sub-agent's, its index among ours, in any order.
pub fn subagents(ours: &[Unit], theirs: &[Unit]) -> Vec<Option<usize>> {
    let key = |unit: &Unit| {
        let first = unit.first().filter(|first| first.is_subagents())?;
        first.subagent_id().or_else(|| Some(first.calls().next()?.ids().next()?.to_owned()))
    };
    let known: FxHashMap<_, _> = ours.iter().enumerate().filter_map(|(at, unit)| Some((key(unit)?, at))).collect();
    // The first copies had the agent's own ids.
    let find = |key: String| known.get(&key).or_else(|| known.get(key.split_once(SUBAGENT_MARK)?.0)).copied();
    theirs.iter().map(|unit| key(unit).and_then(find)).collect()
}

/// Pairs the turns that had the same prompt, in order. `typed` removes from a prompt what the agent has added to it.
pub fn turns<'t, 'a>(
    ours: &'t [Turn<'a>],
    theirs: &'t [Turn<'a>],
    typed: impl Fn(&str) -> Option<String>,
) -> Alignment<&'t Turn<'a>> {
    let [own, their] = [ours, theirs].map(|turns| TurnKey::all(turns, &typed));
    let (mut precise, mut plain) = (Pairs::new(&own, &their), Pairs::new(&own, &their));
    // The time or the reply tells repeated prompts apart. Either can match by chance, so keep the plain pairing if it
    // finds more pairs.
    precise.in_order(|key| key.letters.zip(key.sent_at));
    precise.in_order(|key| key.letters.zip(key.ending.as_ref()));
    precise.by_score(BEST_FIT, |own, their| own.ends_like(their).then(|| own.fit(their)).flatten());
    for pairs in [&mut precise, &mut plain] {
        pairs.in_order(|key| key.letters);
        pairs.by_score(BEST_FIT, TurnKey::fit);
    }
    let pairs = if plain.count() > precise.count() { plain } else { precise };
    pairs.apply(&Vec::from_iter(ours), &Vec::from_iter(theirs))
}

/// The parts of a turn by which the editor's version is matched with the agent's.
struct TurnKey {
    prompt: Option<String>,
    /// A hash of the prompt without its whitespace, since programs differ in what they put between its parts.
    letters: Option<u64>,
    sent_at: Option<i64>,
    /// The last line of the last reply. The editor joins replies that an agent keeps apart.
    ending: Option<String>,
    /// Whether the agent may have joined the prompt with more: attachments, or an unanswered prompt before it.
    may_be_joined: bool,
}

/// Where one prompt stands within another, from the weakest sign that they are one prompt to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Placement {
    Anywhere,
    InnerLines,
    /// Some agents put nothing between a prompt and its attachments.
    StartOrEnd,
    FirstOrLastLines,
}

/// Whether two turns end alike, and where the first one's prompt is in the second's. A greater fit is a better one.
type Fit = (bool, Placement);
const BEST_FIT: Fit = (true, Placement::FirstOrLastLines);

impl TurnKey {
    fn all(turns: &[Turn], typed: impl Fn(&str) -> Option<String>) -> Vec<Self> {
        let key = |(at, turn): (usize, &Turn)| {
            let prompt = turn.prompt.map(|(_, prompt)| {
                let sent = prompt.sent_text();
                let own = without_briefing(&sent);
                typed(own).unwrap_or_else(|| own.trim().into())
            });
            let follows_unanswered = at > 0 && turns[at - 1].replies().next().is_none();
            Self {
                letters: prompt.as_ref().map(|text| xxh3_64(String::from_iter(text.split_whitespace()).as_bytes())),
                prompt,
                sent_at: turn.sent_at(),
                ending: turn.replies().rev().find_map(|reply| Some(reply.text().trim().lines().last()?.into())),
                may_be_joined: follows_unanswered || turn.iter().any(Message::is_attachment),
            }
        };
        turns.iter().enumerate().map(key).collect()
    }

    fn ends_like(&self, theirs: &Self) -> bool {
        self.ending.as_ref().zip(theirs.ending.as_ref()).is_some_and(|(own, their)| own.ends_with(their))
    }

    /// How likely it is that the agent got our prompt as a part of `theirs`. A substring alone is no match: "look"
    /// contains "ok".
    fn fit(&self, theirs: &Self) -> Option<Fit> {
        let (part, whole) = self.prompt.as_ref().zip(theirs.prompt.as_ref())?;
        let ends_alike = self.ends_like(theirs);
        if !(ends_alike || self.may_be_joined) || !whole.contains(part) {
            return None;
        }
        let (lines, all) = (format!("\n{part}\n"), format!("\n{whole}\n"));
        let placement = if all.starts_with(&lines) || all.ends_with(&lines) {
            Placement::FirstOrLastLines
        } else if self.may_be_joined && (whole.starts_with(part) || whole.ends_with(part)) {
            Placement::StartOrEnd
        } else if all.contains(&lines) {
            Placement::InnerLines
        } else {
            (ends_alike && self.may_be_joined).then_some(Placement::Anywhere)?
        };
        Some((ends_alike, placement))
    }
}

fn without_briefing(prompt: &str) -> &str {
    let after = prompt.split_once(BRIEFING_TAGS[0]).and_then(|(_, rest)| rest.rsplit_once(BRIEFING_TAGS[1]));
    after.map(|(_, after)| after).filter(|after| !after.trim().is_empty()).unwrap_or(prompt)
}

/// Two lists being paired. `partners` has, for each of our items, the index of its partner among theirs.
struct Pairs<'a, T> {
    ours: &'a [T],
    theirs: &'a [T],
    partners: Vec<Option<usize>>,
}

impl<'a, T> Pairs<'a, T> {
    fn new(ours: &'a [T], theirs: &'a [T]) -> Self {
        Self { ours, theirs, partners: vec![None; ours.len()] }
    }

    fn count(&self) -> usize {
        self.partners.iter().flatten().count()
    }

    /// The unpaired ranges between two pairs, where neither list's range is empty.
    fn gaps(&self) -> Vec<(Range<usize>, Range<usize>)> {
        let paired = self.partners.iter().enumerate().filter_map(|(own, their)| Some((own, (*their)?)));
        let mut start = (0, 0);
        let gaps = paired.chain([(self.ours.len(), self.theirs.len())]).map(|(own, their)| {
            let (own_start, their_start) = std::mem::replace(&mut start, (own + 1, their + 1));
            (own_start..own, their_start..their)
        });
        gaps.filter(|(own, their)| !own.is_empty() && !their.is_empty()).collect()
    }

    /// In each gap, pairs a longest common subsequence of the items' keys.
    fn in_order<K: Hash + Eq>(&mut self, key: impl Fn(&'a T) -> Option<K>) {
        self.in_order_if(key, |_, _| true);
    }

    /// Like [`Pairs::in_order`], and keeps only the pairs that pass `check`.
    fn in_order_if<K: Hash + Eq>(&mut self, key: impl Fn(&'a T) -> Option<K>, check: impl Fn(&T, &T) -> bool) {
        for (own, their) in self.gaps() {
            let keyed = |items: &'a [T], range: Range<usize>| -> Vec<(usize, K)> {
                range.filter_map(|at| Some((at, key(&items[at])?))).collect()
            };
            let (own, their) = (keyed(self.ours, own), keyed(self.theirs, their));
            // Drop items with no equal first: they would make the diff's heuristics discard frequent items too.
            let (own, their) = (with_equal_in(&own, &their), with_equal_in(&their, &own));
            let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(own.len()) };
            input.update_before(own.iter().map(|(_, key)| key));
            input.update_after(their.iter().map(|(_, key)| key));
            let diff = Diff::compute(Algorithm::Myers, &input);
            let own = (0..).zip(own).filter(|(token, _)| !diff.is_removed(*token));
            let their = (0..).zip(their).filter(|(token, _)| !diff.is_added(*token));
            let pairs = own.zip(their).map(|((_, own), (_, their))| (own.0, their.0));
            for (own, their) in pairs.filter(|&(own, their)| check(&self.ours[own], &self.theirs[their])) {
                self.partners[own] = Some(their);
            }
        }
    }

    /// In each gap, pairs each of our items with the first of their later ones that has the highest `score`.
    fn by_score<S: PartialOrd + Copy>(&mut self, highest: S, score: impl Fn(&T, &T) -> Option<S>) {
        for (own, mut their) in self.gaps() {
            for at in own {
                let mut best = None;
                for other in their.clone() {
                    let found = score(&self.ours[at], &self.theirs[other]);
                    if found > best {
                        (best, self.partners[at], their.start) = (found, Some(other), other + 1);
                    }
                    if found == Some(highest) {
                        break;
                    }
                }
            }
        }
    }

    /// Pairs the remaining items by key, in any order. This must be the last step, since the others need ordered pairs.
    fn in_any_order(&mut self, key: impl Fn(&T) -> u64) {
        let mut free = FxHashMap::<u64, Vec<usize>>::default();
        self.unpaired_theirs().for_each(|at| free.entry(key(&self.theirs[at])).or_default().push(at));
        for (own, partner) in self.ours.iter().zip(&mut self.partners).rev().filter(|(_, it)| it.is_none()) {
            *partner = free.get_mut(&key(own)).and_then(Vec::pop);
        }
    }

    fn unpaired_theirs(&self) -> impl Iterator<Item = usize> + use<T> {
        let paired: FxHashSet<usize> = self.partners.iter().flatten().copied().collect();
        (0..self.theirs.len()).filter(move |at| !paired.contains(at))
    }

    /// Applies the pairing to two lists that are parallel to `self.ours` and `self.theirs`.
    fn apply<Item: Copy>(&self, ours: &[Item], theirs: &[Item]) -> Alignment<Item> {
        let pairs = ours.iter().copied().zip(&self.partners);
        Alignment {
            shared: pairs.clone().filter_map(|(own, their)| Some((own, theirs[(*their)?]))).collect(),
            only_ours: pairs.filter(|(_, their)| their.is_none()).map(|(own, _)| own).collect(),
            only_theirs: self.unpaired_theirs().map(|at| theirs[at]).collect(),
        }
    }
}

fn with_equal_in<'a, K: Hash + Eq>(items: &'a [(usize, K)], others: &[(usize, K)]) -> Vec<&'a (usize, K)> {
    let keys: FxHashSet<&K> = others.iter().map(|(_, key)| key).collect();
    items.iter().filter(|(_, key)| keys.contains(key)).collect()
}

#[cfg(test)]
mod tests;
