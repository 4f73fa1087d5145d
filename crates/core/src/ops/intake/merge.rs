//! Joins two readings of one session, so that no message is lost or doubled, whatever has happened to the agent's file.

use std::collections::HashSet;

use rustc_hash::FxHashSet;

use crate::chat::align::{self, Unit};
use crate::chat::{Kind, Message};
use crate::store::archive;

/// A new reading of a session, and how far it overrules the stored one.
#[derive(Default, Clone, Copy)]
pub struct Reading<'a> {
    pub messages: &'a [Message],
    /// What the user has taken back. It belongs in the archive.
    pub withdrawn: &'a [Message],
    /// What belongs in another chat of the session, such as a fork.
    pub forked: &'a [Message],
    /// If an earlier reader made the stored messages: the times of all the records that have been read now.
    pub corrects: Option<&'a FxHashSet<i64>>,
    /// Whether a stored turn that the reading lacks has been taken back.
    pub erases: bool,
    /// Whether its version of a message wins even if that is shorter.
    pub overrules: bool,
}

#[derive(Debug, Default)]
pub struct Merged {
    pub messages: Vec<Message>,
    pub archive: Vec<Message>,
    /// Whether the main conversation has messages that the reading lacks.
    pub has_more: bool,
    /// If both have gone on with prompts of their own: how many of the reading's messages come before its first.
    pub diverges_at: Option<usize>,
}

/// What tells a message from the same words said at another time.
fn key(message: &Message) -> (u64, Option<i64>) {
    (message.identity(), message.said_at())
}

fn is_prompt(unit: Unit) -> bool {
    unit[0].kind() == Kind::Prompt
}

pub fn merged(stored: &[Message], archived: &[Message], reading: &Reading) -> Merged {
    let (mut ours, mut theirs) = (align::units(stored), align::units(reading.messages));
    // Sub-agents work side by side, so their messages keep the places that they have in the copy.
    let mut known = align::subagents(&ours, &theirs).into_iter();
    theirs.retain(|their| known.next().flatten().map(|own| ours[own] = fuller(ours[own], their, reading)).is_none());
    let partners = align::readings(&ours, &theirs, reading.corrects);
    let mut merged = Merged { archive: archived.into(), ..Merged::default() };
    merged.archive.extend(archive::not_yet(archived, reading.withdrawn));
    let is_kept = what_stays(&ours, &partners, reading, &mut merged.archive);
    merged.has_more = (0..ours.len()).any(|at| is_kept[at] && !ours[at][0].is_subagents());

    // A file that has been set back to before a rewind has nothing new, only what was taken back since.
    let taken_back: HashSet<_> = archived.iter().filter(|message| message.is_discarded()).map(key).collect();
    let paired: FxHashSet<_> = partners.iter().flatten().collect();
    let mut new = (0..theirs.len()).filter(|at| !paired.contains(at)).map(|at| &theirs[at][0]);
    let is_set_back = merged.has_more && !taken_back.is_empty() && new.all(|it| taken_back.contains(&key(it)));

    let pairs = partners.iter().enumerate().filter_map(|(own, their)| Some((own, (*their)?)));
    let mut start = (0, 0);
    for (own, their) in pairs.chain([(ours.len(), theirs.len())]) {
        let only_ours: Vec<_> = (start.0..own).filter(|&at| is_kept[at]).map(|at| ours[at]).collect();
        let only_theirs = if is_set_back { &[] } else { &theirs[start.1..their] };
        if own == ours.len() && start.0 > 0 && only_ours.iter().any(|unit| is_prompt(unit)) {
            let first = only_theirs.iter().find(|unit| is_prompt(unit));
            merged.diverges_at =
                first.and_then(|first| reading.messages.iter().position(|it| std::ptr::eq(it, &first[0])));
        }
        interleave(&only_ours, only_theirs, &mut merged.messages);
        if own < ours.len() {
            merged.messages.extend_from_slice(fuller(ours[own], theirs[their], reading));
        }
        start = (own + 1, their + 1);
    }
    if !merged.archive.is_empty() {
        // What has come back leaves the archive, as does what an earlier reader took for withdrawn.
        let is_back = |at: &usize| !is_set_back && (reading.corrects.is_some() || !paired.contains(at));
        let back = (0..theirs.len()).filter(is_back).flat_map(|at| theirs[at]);
        let elsewhere: HashSet<_> = back.chain(reading.forked).map(key).collect();
        let withdrawn: HashSet<_> = reading.withdrawn.iter().map(key).collect();
        // A prompt can be taken back and sent again within a second.
        merged.archive.retain(|it| !elsewhere.contains(&key(it)) || withdrawn.contains(&key(it)));
    }
    merged
}

/// For each of our units, whether it has no partner and yet stays in the chat. What is taken back joins `archive`.
fn what_stays(ours: &[Unit], partners: &[Option<usize>], reading: &Reading, archive: &mut Vec<Message>) -> Vec<bool> {
    if partners.iter().all(Option::is_some) {
        return vec![false; ours.len()];
    }
    let elsewhere: HashSet<_> = reading.withdrawn.iter().chain(reading.forked).map(key).collect();
    let words: FxHashSet<_> =
        reading.messages.iter().filter(|_| reading.corrects.is_some()).map(Message::identity).collect();
    let (mut is_turn_withdrawn, mut withdrawn) = (false, Vec::new());
    let stays = |(unit, partner): (&Unit, &Option<usize>)| {
        let (first, is_elsewhere) = (&unit[0], partner.is_none() && elsewhere.contains(&key(&unit[0])));
        // The record is still there, and is now known to be no prompt, or to repeat another.
        let was_misread = reading.corrects.zip(first.said_at()).is_some_and(|(times, time)| times.contains(&time))
            && (first.kind() != Kind::Reply || words.contains(&first.identity()));
        if is_prompt(unit) {
            is_turn_withdrawn = partner.is_none() && (is_elsewhere || (reading.erases && !was_misread));
        }
        if partner.is_some() || is_elsewhere {
            return false;
        }
        if is_turn_withdrawn && !first.is_subagents() {
            withdrawn.extend(unit.iter().map(Message::as_discarded));
            return false;
        }
        first.is_subagents() || !was_misread
    };
    let stays = ours.iter().zip(partners).map(stays).collect();
    archive.extend(archive::not_yet(archive, &withdrawn));
    stays
}

/// The better version of a message. The agent's file may since have lost its result, or have had it shortened.
fn fuller<'a>(ours: Unit<'a>, theirs: Unit<'a>, reading: &Reading) -> Unit<'a> {
    let size = |unit: Unit| unit.iter().map(Message::content_bytes).sum::<usize>();
    let has_lost_reasoning =
        || ours[0] != theirs[0] && ours[0].reasoning().is_some() && theirs[0].reasoning().is_none();
    let is_ours = ours.len() > theirs.len()
        || theirs[0].is_only_reasoning() && !ours[0].is_only_reasoning()
        || (ours.len() == theirs.len() && !reading.overrules && (size(ours) > size(theirs) || has_lost_reasoning()));
    if is_ours { ours } else { theirs }
}

/// Adds two lists of units in order of time, ours first where the time does not tell.
fn interleave(ours: &[Unit], theirs: &[Unit], merged: &mut Vec<Message>) {
    // Within one second, a sub-agent's work comes after the call that started it and before the reply.
    let is_reply = |it: &Message| it.kind() == Kind::Reply && !it.has_calls() && !it.is_subagents();
    let goes_first = |their: &Message, own: &Message| match their.said_at().cmp(&own.said_at()) {
        std::cmp::Ordering::Equal if their.is_subagents() => {
            is_reply(own) || (their.kind() == Kind::Subagent && own.is_subagents() && own.has_calls())
        }
        std::cmp::Ordering::Equal => own.is_subagents() && !is_reply(their),
        order => order.is_lt() && their.said_at().is_some(),
    };
    let mut theirs = theirs.iter().peekable();
    for own in ours {
        while let Some(their) = theirs.next_if(|their| goes_first(&their[0], &own[0])) {
            merged.extend_from_slice(their);
        }
        merged.extend_from_slice(own);
    }
    theirs.for_each(|their| merged.extend_from_slice(their));
}

/// Numbers the turns from 1.
pub fn renumber(messages: &mut [Message]) {
    let mut prompts = 0;
    for message in messages {
        prompts += i64::from(message.kind() == Kind::Prompt);
        if message.cycle() != Some(prompts.max(1)) {
            *message = message.with_meta("cycle", prompts.max(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::notation::{self, words};

    /// Each word's number is its time.
    fn timed(said: &str) -> Vec<Message> {
        let timed = |it: &Message| it.edited(|fields| _ = fields.insert("history".into(), json!({ "at": it.cycle() })));
        notation::messages(said).iter().map(timed).collect()
    }

    #[test]
    fn what_the_file_has_lost_stays_in_its_place() {
        for (stored, read, expected, diverges_at) in [
            ("A:1 a:2 B:3 b:4", "A:1 B:3 b:4 C:5", "A a B b C", None),
            ("A:1 c(1):2 =1:2 a:3", "A:1 c(1):2 B:4", "A c(1) =1 a B", None),
            ("A:1 a:2 Ok:3 b:4", "A:1 a:2 Ok:5 c:6", "A a Ok b Ok c", Some(2)),
            ("B:3 b:4", "A:1 a:2", "A a B b", None),
            ("A:1 half:2", "A:1 half_done:2", "A half_done", None),
            ("A:1 half_done:2", "A:1 half:2", "A half_done", None),
        ] {
            let found = merged(&timed(stored), &[], &Reading { messages: &timed(read), ..Reading::default() });
            assert_eq!((&*words(&found.messages), found.diverges_at, found.archive.len()), (expected, diverges_at, 0));
        }
    }

    #[test]
    fn a_better_reader_removes_what_was_misread_and_not_what_the_file_has_lost() {
        let (stored, times) = (timed("A:1 a:2 Notice:3 b:4 A:5 a:5 Lost:6 c:7"), (1..=5).collect());
        let reading = Reading { messages: &timed("A:1 a:2 b:4"), corrects: Some(&times), ..Reading::default() };
        assert_eq!(words(&merged(&stored, &[], &reading).messages), "A a b Lost c");
    }

    #[test]
    fn a_turn_is_in_the_archive_just_while_it_is_taken_back() {
        let (whole, start) = (timed("A:1 a:2 B:3 b:4"), timed("A:1 a:2"));
        let undone = merged(&whole, &[], &Reading { messages: &start, erases: true, ..Reading::default() });
        assert_eq!([words(&undone.messages), words(&undone.archive)], ["A a", "B b"]);
        let again = Reading { messages: &whole, ..Reading::default() };
        let redone = merged(&undone.messages, &undone.archive, &again);
        assert_eq!([words(&redone.messages), words(&redone.archive)], ["A a B b", ""]);
        let set_back = merged(&timed("A:1 a:2 C:5"), &undone.archive, &again);
        assert_eq!([words(&set_back.messages), words(&set_back.archive)], ["A a C", "B b"]);
    }
}
