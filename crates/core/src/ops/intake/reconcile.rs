//! Joins a session that has just been read with its stored version, so that no turn is lost or doubled.

use std::collections::HashSet;
use std::sync::Arc;

use crate::chat::align::{self, Alignment};
use crate::chat::{Chat, Conversation, Kind, Message, Turn, exchanges};
use crate::mask::{Removal, Removed};
use crate::sources::agents::{SessionInfo, prompts};
use crate::store::archive;

/// The stored copy updated from `read`, and the messages to archive; none if `read` is older than the copy.
pub fn updated_copy(stored: &Conversation, read: Chat, withdrawn: &[Message]) -> Option<(Chat, Vec<Message>)> {
    let (before, info) = (SessionInfo::of(&stored.chat), SessionInfo::of(&read));
    if info.updated < before.updated {
        return None;
    }
    let mut archived = archive::not_yet(&stored.archived, withdrawn);
    let (ours, theirs) = (stored.chat.turns(), read.turns());
    let Alignment { shared, only_ours: mut gone, .. } = align::turns(&ours, &theirs, prompts::typed);
    // The agent's version of a turn replaces the one that a buffer saved. But if both are the agent's and their times
    // differ, the user withdrew the first and sent the prompt again, so the first is archived.
    if before.describes(&stored.chat) {
        gone.extend(shared.iter().filter(|(own, their)| own.sent_at() != their.sent_at()).map(|(own, _)| own));
    }
    gone.retain(|turn| turn.prompt.is_some());
    gone.sort_by_key(|turn| turn.id);
    let lost = gone.iter().flat_map(|turn| turn.iter()).filter(|message| !message.is_subagents());
    archived.extend(archive::not_yet(&[&stored.archived, withdrawn].concat(), lost));

    let mut copy = read.clone();
    copy.messages = with_subagents_edits(read.messages, &stored.chat.messages);
    // A session has only some of a chat's fields.
    copy.fill_fields_from(&stored.chat);
    copy.keep_local_fields(&stored.chat);
    info.attach(&mut copy);
    Some((copy, archived))
}

/// Masks the `removed` secrets in a chat read from a source that still has them, and lists them in the chat.
pub fn without_removed(removed: Removed, read: Chat, withdrawn: &[Message]) -> (Chat, Vec<Message>) {
    let mut removal = Removal::new(removed);
    let mut masked = Chat::clone(&removal.chat(&Arc::new(read)));
    removal.removed().add_to(&mut masked);
    (masked, removal.messages(withdrawn))
}

/// The copy with the edits from a sub-agent's own file.
pub fn with_subagent(mut copy: Chat, subagent: &Chat) -> Chat {
    let info = SessionInfo::of(&copy);
    let was_as_read = info.describes(&copy);
    copy.messages = with_subagents_edits(std::mem::take(&mut copy.messages), &subagent.messages);
    if was_as_read {
        info.attach(&mut copy);
    }
    copy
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
    let earlier = archive::from_elsewhere(&ours.archived, earlier.iter().flat_map(|turn| turn.iter()));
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

/// `messages`, with each finished sub-agent's edit that only `other` has inserted in order of time.
fn with_subagents_edits(messages: Vec<Message>, other: &[Message]) -> Vec<Message> {
    let present: HashSet<_> = messages.iter().filter(|message| message.has_calls()).map(Message::identity).collect();
    let found = exchanges(other.iter().enumerate().filter(|(_, message)| message.is_subagents()));
    let finished = found.iter().filter_map(|exchange| Some([exchange.reply.1, exchange.result?.1]));
    let mut edits = finished.filter(|[call, _]| !present.contains(&call.identity())).peekable();
    let mut joined: Vec<Message> = Vec::new();
    for next in messages.into_iter().map(Some).chain([None]) {
        let is_due = |[call, _]: &[&Message; 2]| {
            next.as_ref().is_none_or(|next| match next.kind() {
                Kind::ToolOutput => false,
                // Within one second, an edit comes after the call that started it and before the reply.
                Kind::Reply if !next.has_calls() => call.said_at() <= next.said_at(),
                _ => call.said_at() < next.said_at(),
            })
        };
        while let Some(edit) = edits.next_if(is_due) {
            let cycle = joined.last().and_then(Message::cycle).unwrap_or(1);
            joined.extend(edit.map(|message| message.with_meta("cycle", cycle)));
        }
        joined.extend(next);
    }
    joined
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
    fn a_copy_archives_each_turn_that_its_session_lacks() {
        for (copy, session, archived) in [
            ("A a OK b", "A a LOOK c", "OK b"),
            ("A a Ok b Ok c", "A a Ok b", "Ok c"),
            ("A a @file B b", "A a Sharing_file\nB c(1) =1 b", ""),
        ] {
            let (updated, gone) = updated_copy(&Conversation::new(chat(copy), Vec::new()), chat(session), &[]).unwrap();
            assert_eq!([words(&updated.messages), words(&gone)], [session, archived]);
        }
    }
}
