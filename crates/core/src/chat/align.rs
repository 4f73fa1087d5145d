//! Compares two conversations: what they share, and what only one of them has. No other module decides this.
//!
//! [`messages`] is for two versions of a chat, whose shared messages are identical. [`turns`] is for a chat and an
//! agent's session, which word the same turn differently. Both pair each item at most once, so a repeated message
//! counts twice.

use std::hash::Hash;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Interner};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Kind, Message, Turn};

/// The tags around a briefing: the transcript that an agent gets before a prompt if it has missed part of a chat.
pub const BRIEFING_TAGS: [&str; 2] = ["<transcript>", "</transcript>"];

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
    pairs.by_test(|own, their| ours.last().is_some_and(|last| std::ptr::eq(last, own)) && has_grown(own, their));
    // Compaction archives turns and keeps their attachments, which changes the order.
    pairs.in_any_order(|message| message.identity());
    pairs.apply(&ours, &theirs)
}

fn has_grown(partial: &Message, whole: &Message) -> bool {
    [partial.kind(), whole.kind()] == [Kind::Reply; 2]
        && !partial.has_calls()
        && whole.sent_text().trim_start().starts_with(partial.sent_text().trim())
}

/// Pairs the turns that had the same prompt, in order. `typed` removes from a prompt what the agent has added to it.
pub fn turns<'t, 'a>(
    ours: &'t [Turn<'a>],
    theirs: &'t [Turn<'a>],
    typed: impl Fn(&str) -> Option<String>,
) -> Alignment<&'t Turn<'a>> {
    let [own, their] =
        [ours, theirs].map(|turns| turns.iter().map(|turn| TurnKey::of(turn, &typed)).collect::<Vec<_>>());
    let (mut precise, mut plain) = (Pairs::new(&own, &their), Pairs::new(&own, &their));
    // The time or the reply tells repeated prompts apart. Either can match by chance, so keep the plain pairing if it
    // finds more pairs.
    precise.in_order(|key| key.prompt.as_ref().zip(key.sent_at));
    precise.in_order(|key| key.prompt.as_ref().zip(key.ending.as_ref()));
    precise.by_test(|own, their| own.ends_like(their) && own.is_part_of(their));
    for pairs in [&mut precise, &mut plain] {
        pairs.in_order(|key| key.prompt.as_ref());
        pairs.by_test(TurnKey::is_part_of);
    }
    let pairs = if plain.count() > precise.count() { plain } else { precise };
    pairs.apply(&Vec::from_iter(ours), &Vec::from_iter(theirs))
}

/// The parts of a turn by which the editor's version is matched with the agent's.
struct TurnKey {
    prompt: Option<String>,
    sent_at: Option<i64>,
    /// The last line of the last reply. The editor joins replies that an agent keeps apart.
    ending: Option<String>,
    has_attachments: bool,
}

impl TurnKey {
    fn of(turn: &Turn, typed: impl Fn(&str) -> Option<String>) -> Self {
        let prompt = turn.prompt.map(|(_, prompt)| {
            let sent = prompt.sent_text();
            let after_briefing = sent.rsplit_once(BRIEFING_TAGS[1]).filter(|(_, after)| !after.trim().is_empty());
            let text = after_briefing.map_or(&*sent, |(_, after)| after);
            typed(text).unwrap_or_else(|| text.trim().into())
        });
        Self {
            prompt,
            sent_at: turn.prompt.and_then(|(_, prompt)| prompt.said_at()),
            ending: turn.replies().rev().find_map(|reply| Some(reply.text().trim().lines().last()?.into())),
            has_attachments: turn.iter().any(Message::is_attachment),
        }
    }

    fn ends_like(&self, theirs: &Self) -> bool {
        self.ending.as_ref().zip(theirs.ending.as_ref()).is_some_and(|(own, their)| own.ends_with(their))
    }

    /// Whether the agent got our prompt as a part of `theirs`. A substring is not enough: "look" contains "ok".
    fn is_part_of(&self, theirs: &Self) -> bool {
        let Some((part, whole)) = self.prompt.as_ref().zip(theirs.prompt.as_ref()) else { return false };
        match (self.has_attachments, self.ends_like(theirs)) {
            // Some agents put nothing between a prompt and its attachments.
            (true, true) => whole.contains(part),
            (false, false) => false,
            _ => whole.contains(part) && format!("\n{whole}\n").contains(&format!("\n{part}\n")),
        }
    }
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
            own.zip(their).for_each(|((_, own), (_, their))| self.partners[own.0] = Some(their.0));
        }
    }

    /// In each gap, pairs each of our items with the next of theirs that passes `test`.
    fn by_test(&mut self, test: impl Fn(&T, &T) -> bool) {
        for (own, mut their) in self.gaps() {
            for at in own {
                self.partners[at] = their.clone().find(|&other| test(&self.ours[at], &self.theirs[other]));
                their.start = self.partners[at].map_or(their.start, |paired| paired + 1);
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
