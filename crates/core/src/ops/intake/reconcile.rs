//! Joins a session that has just been read with its stored version, so that no turn is lost or doubled.

use std::collections::HashSet;
use std::sync::Arc;

use super::merge::{self, Reading};
use crate::chat::align::{self, Alignment};
use crate::chat::fields::{CREATED_AT, CYCLE, HEADLESS, SOURCE, UPDATED_AT};
use crate::chat::{Chat, Conversation, Kind, Message, TitleSource, Turn};
use crate::mask::{Removal, Removed};
use crate::sources::agents::{SessionInfo, prompts};
use crate::store::archive;

/// A copy after a new reading of its session.
pub struct Update {
    pub chat: Chat,
    pub archive: Vec<Message>,
    /// See [`merge::Merged::diverges_at`].
    pub diverges_at: Option<usize>,
}

/// The stored copy with what `read` adds. `is_as_read` is whether no buffer has changed the copy's messages.
pub fn updated_copy(stored: &Conversation, is_as_read: bool, mut read: Chat, reading: Reading) -> Update {
    let (before, info) = (SessionInfo::of(&stored.chat), SessionInfo::of(&read));
    let is_current = info.updated >= before.updated || (info.file == before.file && !info.file.is_empty());
    let (mut ours, mut gone) = (stored.chat.messages.clone(), Vec::new());
    let archived = without_pending(stored, &read);
    if !is_as_read || !info.describes(&read) {
        (ours, read.messages, gone) = without_buffers_turns(&stored.chat, &read, info.updated >= before.updated);
    }
    let reading = Reading { messages: &read.messages, overrules: reading.overrules || !is_as_read, ..reading };
    let mut merged = merge::merged(&ours, &archived, &reading);
    merged.archive.extend(archive::not_yet(&merged.archive, &gone));

    let (newer, older) = if is_current { (&read, &stored.chat) } else { (&stored.chat, &read) };
    let mut chat = newer.clone();
    // A session has only some of a chat's fields.
    chat.fill_fields_from(older);
    chat.keep_local_fields(&stored.chat);
    chat.copy_field(HEADLESS, newer);
    chat.set(UPDATED_AT, newer.get(UPDATED_AT).max(SessionInfo::of(older).updated));
    chat.set(CREATED_AT, [newer, older].into_iter().filter_map(|it| it.get(CREATED_AT)).min());
    let mut info = SessionInfo::of(newer);
    // If the copy has more than the file, what the file gains next may be in the copy already.
    if if is_current { merged.has_more } else { merged.messages.len() != ours.len() } {
        info.cursor = Default::default();
    }
    chat.messages = merged.messages;
    match (chat.title_source(), older.title_source()) {
        (TitleSource::Local, TitleSource::Local) => chat.set_title(&prompts::opening(&chat), TitleSource::Local),
        (TitleSource::Local, source) => chat.set_title(&older.title(), source),
        _ => {}
    }
    attach(info, &mut chat);
    Update { chat, archive: merged.archive, diverges_at: merged.diverges_at }
}

/// Numbers a copy's turns, and stores `info` in it.
pub fn attach(info: SessionInfo, copy: &mut Chat) {
    merge::renumber(&mut copy.messages);
    copy.set(CYCLE, copy.prompts().count() as i64 + 1);
    info.attach(copy);
}

/// Whether two versions of a copy differ in more than how far its file has been read.
pub fn differs(one: &Chat, other: &Chat) -> bool {
    let [one, other] = [one, other].map(|chat| {
        let (info, mut chat) = (SessionInfo::of(chat), chat.clone());
        chat.set(SOURCE, None);
        (chat, info.reader, info.parts, info.continued_in, info.fingerprint)
    });
    one != other
}

/// The messages of both chats, with only one version of each turn that a buffer has saved; and, if `is_current`, the
/// buffer's turns that the session lacks. The agent's version wins, unless it is cut short.
fn without_buffers_turns(stored: &Chat, read: &Chat, is_current: bool) -> (Vec<Message>, Vec<Message>, Vec<Message>) {
    let [our_end, their_end] = [stored, read].map(|chat| SessionInfo::of(chat).turns.unwrap_or(0));
    let (ours, theirs) = (stored.turns(), read.turns());
    let Alignment { shared, only_ours, .. } = align::turns(&ours, &theirs, prompts::typed);
    let (mut our_dropped, mut their_dropped, mut gone) = (HashSet::new(), HashSet::new(), Vec::new());
    let letters =
        |turn: &Turn| turn.replies().map(|it| String::from_iter(it.text().split_whitespace())).collect::<String>();
    for (own, their) in shared {
        let is_cut = || letters(own).strip_prefix(&letters(their)).is_some_and(|rest| !rest.is_empty());
        if own.id.cycle > our_end && !is_cut() {
            our_dropped.insert(own.id);
        } else if own.id.cycle > our_end || their.id.cycle > their_end {
            their_dropped.insert(their.id);
        }
    }
    for own in only_ours.into_iter().filter(|own| own.id.cycle > our_end && own.prompt.is_some() && is_current) {
        our_dropped.insert(own.id);
        gone.extend(own.iter().filter(|message| !message.is_subagents()).cloned());
    }
    let kept = |turns: &[Turn], dropped: HashSet<_>| {
        let own = |turn: &Turn<'_>| -> Vec<Message> {
            // An attachment that was never sent is the buffer's.
            let stays = |it: &&Message| {
                it.is_subagents() || !(dropped.contains(&turn.id) || (turn.prompt.is_none() && it.is_attachment()))
            };
            turn.iter().filter(stays).cloned().collect()
        };
        turns.iter().flat_map(own).collect()
    };
    (kept(&ours, our_dropped), kept(&theirs, their_dropped), gone)
}

/// The archive of a chat that a buffer shows, with the turns that only its `session` has as pending messages.
pub fn with_pending(stored: &Conversation, session: &Chat) -> Vec<Message> {
    let (own, theirs) = (stored.chat.turns(), session.turns());
    let Alignment { shared, only_theirs, .. } = align::turns(&own, &theirs, prompts::typed);
    // The last turn may have been read while it was still being answered.
    let last_read = SessionInfo::of(&stored.chat).turns;
    let unfinished = shared.iter().filter(|(own, _)| Some(own.id.cycle) == last_read);
    let rest = unfinished.flat_map(|(own, their)| align::messages(own.iter(), their.iter()).only_theirs);
    let new = only_theirs.into_iter().filter(|turn| turn.prompt.is_some()).flat_map(Turn::iter);
    let mut archived = without_pending(stored, session);
    archived.extend(archive::from_elsewhere(&archived, rest.chain(new)).iter().map(Message::as_pending));
    archived
}

/// A chat's archive, less the pending messages that the `session` has.
pub fn without_pending(stored: &Conversation, session: &Chat) -> Vec<Message> {
    let (pending, mut archived): (Vec<_>, Vec<_>) = stored.archived.iter().cloned().partition(Message::is_pending);
    if !pending.is_empty() {
        let (ours, theirs) = (align::units(&pending), align::units(&session.messages));
        let lacking = ours.iter().zip(align::readings(&ours, &theirs, None)).filter(|(_, partner)| partner.is_none());
        archived.extend(archive::not_yet(&session.messages, lacking.flat_map(|(unit, _)| *unit)));
    }
    archived
}

/// Masks the `removed` secrets in a chat read from a source that still has them, and lists them in the chat.
pub fn without_removed(removed: Removed, read: Chat, withdrawn: &[Message]) -> (Chat, Vec<Message>) {
    let mut removal = Removal::new(removed);
    let mut masked = Chat::clone(&removal.chat(&Arc::new(read)));
    removal.removed().add_to(&mut masked);
    (masked, removal.messages(withdrawn))
}

/// Adds the messages from sub-agents' own files to a copy.
pub fn add_subagents(copy: &mut Chat, was_as_read: bool, subagents: impl Iterator<Item = Vec<Message>>) {
    let subagents = Vec::from_iter(subagents);
    let mut units: Vec<_> = subagents.iter().flat_map(|messages| align::units(messages)).collect();
    units.sort_by_cached_key(|unit| unit[0].said_at());
    let reading = Reading { messages: &units.concat(), ..Reading::default() };
    let mut messages = merge::merged(&copy.messages, &[], &reading).messages;
    let mut cycle = 1;
    for message in &mut messages {
        match message.is_subagents() {
            true if message.cycle() != Some(cycle) => *message = message.with_meta("cycle", cycle),
            true => {}
            false => cycle = message.cycle().unwrap_or(cycle),
        }
    }
    copy.messages = messages;
    if was_as_read {
        SessionInfo::of(copy).attach(copy);
    }
}

/// The messages of an agent's session that its owner, the chat had in the editor, lacks.
#[derive(Debug)]
pub struct Missed {
    /// From before the chat's last prompt, for its archive.
    pub earlier: Vec<Message>,
    /// From after the chat's last prompt, to append to the chat.
    pub later: Vec<Message>,
    /// The positions of the chat's messages that `later` has again, in a more complete form.
    pub replaced: Vec<usize>,
}

impl Missed {
    /// Gives `chat` the later messages.
    pub fn add_to(&self, chat: &mut Chat) {
        self.replaced.iter().rev().for_each(|&position| _ = chat.messages.remove(position));
        chat.messages.extend_from_slice(&self.later);
    }
}

/// Finds the turns that are in `session` but not in `ours`, such as those had in a terminal.
pub fn missed(ours: &Conversation, session: &Chat) -> Missed {
    let (own, theirs) = (ours.chat.turns(), session.turns());
    let Alignment { shared, only_theirs, .. } = align::turns(&own, &theirs, prompts::typed);
    // Ignore commands such as `/compact`, which no session records.
    let is_typed = |turn: &&Turn| turn.prompt.is_some_and(|(_, prompt)| prompts::typed(&prompt.sent_text()).is_some());
    let last_typed = own.iter().rfind(is_typed).map(|turn| turn.id);
    // Until the session has our last prompt, none of its turns is known to come after that prompt.
    let last = shared.last().filter(|(turn, _)| Some(turn.id) >= last_typed);
    let prompted = only_theirs.into_iter().filter(|turn| turn.prompt.is_some());
    let (later, earlier): (Vec<_>, Vec<_>) = prompted.partition(|turn| last.is_some_and(|(_, last)| turn.id > last.id));

    let last_cycle = ours.chat.messages.iter().filter_map(Message::cycle).max().unwrap_or(0);
    let earlier = archive::from_elsewhere(&without_pending(ours, session), earlier.iter().flat_map(|turn| turn.iter()));
    let mut missed = Missed { earlier, later: Vec::new(), replaced: Vec::new() };
    // Our last turn may have been taken from the session while it was still being answered. It then ends in reasoning,
    // or in calls whose results have since come between them.
    if let Some((turn, their)) = last.filter(|(turn, _)| own.last().is_some_and(|last| last.id == turn.id)) {
        let pairs = turn.iter().zip(their.iter()).take(align::common_start(turn.iter(), their.iter()));
        let same = pairs.take_while(|(own, their)| own.is_said() || own.reasoning() == their.reasoning()).count();
        let has_answer = turn.iter().skip(same).any(|it| it.kind() == Kind::Reply && !it.has_calls() && it.is_said());
        if !has_answer && align::messages(turn.iter(), their.iter()).only_ours.is_empty() {
            missed.replaced.extend(turn.messages[same..].iter().map(|(position, _)| position));
            missed.later.extend(their.iter().skip(same).map(|message| message.with_meta("cycle", last_cycle)));
        }
    }
    for (number, turn) in (1..).zip(later) {
        missed.later.extend(turn.iter().map(|message| message.with_meta("cycle", last_cycle.saturating_add(number))));
    }
    missed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation::{chat, words};

    #[test]
    fn a_chat_gets_each_turn_of_the_terminal_once() {
        for (ours, session, earlier, later) in [
            ("OK done", "LOOK_at_the_tests seen OK done", "LOOK_at_the_tests seen", ""),
            ("A a", "A a B b C c", "", "B b C c"),
            ("A a B b", "A a T t B b U u", "T t", "U u"),
            ("A a Unheard", "A a T t", "T t", ""),
            ("A a B", "A a B c(1) =1 b C c", "", "c(1) =1 b C c"),
            ("A one\ntwo", "A one c(1) =1 two", "", ""),
            ("Ok a", "Ok a Ok b", "", "Ok b"),
        ] {
            let mut ours = Conversation::new(chat(ours), Vec::new());
            let found = missed(&ours, &chat(session));
            assert_eq!([words(&found.earlier), words(&found.later)], [earlier, later], "{session}");
            found.add_to(&mut ours.chat);
            ours.archived.extend(found.earlier);
            assert!(ours.chat.messages.iter().map(Message::cycle).is_sorted());
            let again = missed(&ours, &chat(session));
            assert_eq!([again.earlier, again.later].concat(), [], "{session}");
        }
    }

    #[test]
    fn a_turn_that_was_taken_in_while_it_was_being_answered_gets_its_end() {
        for (ours, session) in [("A ?hm", "A ?hm_so done"), ("A c(1) c(2)", "A c(1) =1 c(2) =2 done B b")] {
            let mut ours = Conversation::new(chat(ours), Vec::new());
            missed(&ours, &chat(session)).add_to(&mut ours.chat);
            assert_eq!(words(&ours.chat.messages), session);
        }
    }

    #[test]
    fn a_copy_archives_each_turn_of_a_buffer_that_its_session_lacks() {
        for (copy, session, archived) in [
            ("A a OK b", "A a LOOK c", "OK b"),
            ("A a Ok b Ok c", "A a Ok b", "Ok c"),
            ("A a @file B b", "A a Sharing_file\nB c(1) =1 b", ""),
        ] {
            let stored = Conversation::new(chat(copy), Vec::new());
            let Update { chat, archive, .. } = updated_copy(&stored, false, chat(session), Reading::default());
            assert_eq!([words(&chat.messages), words(&archive)], [session, archived]);
        }
    }
}
