//! Joins what has just been read of a session with what the store has of it, so that nothing is lost or doubled.

use std::collections::HashSet;
use std::sync::Arc;

use super::log::Facts;
use super::wording;
use crate::chat::conversation::Conversation;
use crate::chat::message::{Kind, Message};
use crate::chat::{Chat, TitleSource, integer};
use crate::mask::{Removal, Removed};

/// The copy with the news from `read`, and what to add to its archive; none if `read` is from an older file.
pub fn updated(stored: &Conversation, read: Chat, withdrawn: Vec<Message>) -> Option<(Chat, Vec<Message>)> {
    let (before, facts, mut copy) = (Facts::of(&stored.chat), Facts::of(&read), stored.chat.clone());
    if facts.updated < before.updated {
        return None;
    }
    let mut known: HashSet<_> = stored.archived.iter().map(key).collect();
    let mut archive: Vec<_> = withdrawn.into_iter().filter(|message| known.insert(key(message))).collect();
    known.extend(read.prompts().map(key));
    // What a buffer has saved is mostly the same turns in other words, which the agent's own record replaces.
    let is_from_buffer = !before.describes(&copy);
    let was_heard = |ours: &Message| read.prompts().any(|theirs| theirs.text().contains(ours.sent_text().trim()));
    let is_kept = |prompt: &Message| known.contains(&key(prompt)) || (is_from_buffer && was_heard(prompt));
    // A turn is gone when its prompt is. The rest of it may only have grown.
    let mut is_gone = false;
    let lost = copy.messages.iter().filter(|message| {
        is_gone = if message.kind() == Kind::Prompt { !is_kept(message) } else { is_gone };
        is_gone
    });
    archive.extend(lost.filter(|message| !is_subagents(message)).cloned());
    copy.messages = with_edits(read.messages.clone(), &copy.messages);
    if copy.title_source() != TitleSource::User && read.title_source().replaces(copy.title_source()) {
        copy.set_title(&read.title(), read.title_source());
    }
    ["adapter", "settings", "cycle", "updated_at"].iter().for_each(|field| copy.set(field, read.get(field).clone()));
    for field in ["created_at", "acp_session", "branch", "tokens"] {
        copy.set_extra(field, read.extra(field).clone());
    }
    if copy.text("cwd").is_none() {
        ["cwd", "project_root"].iter().for_each(|field| copy.set(field, read.get(field).clone()));
    }
    if copy.extra("repository").is_null() {
        copy.set_extra("repository", read.extra("repository").clone());
    }
    Removed::of(&read).add_to(&mut copy);
    facts.attach(&mut copy);
    Some((copy, archive))
}

/// A session and its withdrawn messages, less the `removed` secrets, which the session then lists. Its source still
/// has them.
pub fn without_removed(removed: Removed, read: Chat, withdrawn: &[Message]) -> (Chat, Vec<Message>) {
    let mut removal = Removal::new(removed);
    let mut masked = Chat::clone(&removal.chat(&Arc::new(read)));
    removal.removed().add_to(&mut masked);
    (masked, removal.messages(withdrawn))
}

/// The copy with the edits from a sub-agent's own file.
pub fn with_subagent(mut copy: Chat, subagent: &Chat) -> Chat {
    let facts = Facts::of(&copy);
    let was_as_read = facts.describes(&copy);
    copy.messages = with_edits(std::mem::take(&mut copy.messages), &subagent.messages);
    if was_as_read {
        facts.attach(&mut copy);
    }
    copy
}

/// What a session has that `ours`, a chat that was had through the editor, lacks: the messages for its archive, and the
/// turns that come after its last prompt.
pub fn other_turns(ours: &Conversation, session: &Chat) -> (Vec<Message>, Vec<Message>) {
    let turns: Vec<&[Message]> = session.messages.chunk_by(|_, next| next.kind() != Kind::Prompt).collect();
    let texts: Vec<_> = turns.iter().map(|turn| (turn[0].kind() == Kind::Prompt).then(|| turn[0].text())).collect();
    let (mut shared, mut next, mut handed_over, mut has_last) = (HashSet::new(), 0, "", false);
    for text in ours.chat.prompts().filter_map(|prompt| wording::typed(&prompt.sent_text())) {
        // After a handoff, the agent's first prompt holds several of ours.
        if let Some((_, rest)) = handed_over.split_once(&text) {
            (handed_over, has_last) = (rest, true);
            continue;
        }
        // The agent got it together with whatever was attached.
        let found = (next..turns.len()).find_map(|at| Some((at, texts[at].as_deref()?.split_once(&text)?.1)));
        has_last = found.is_some();
        if let Some((at, rest)) = found {
            (next, handed_over) = (at + 1, if shared.is_empty() { rest } else { "" });
            shared.insert(at);
        }
    }
    let (earlier, later) = turns.split_at(if has_last { next } else { turns.len() });
    let earlier = earlier.iter().enumerate().filter(|(at, _)| texts[*at].is_some() && !shared.contains(at));
    let later = later.concat();
    let next_turn = ours.chat.messages.iter().filter_map(Message::cycle).max().unwrap_or(0).saturating_add(1);
    let shift = next_turn.saturating_sub(later.first().and_then(Message::cycle).unwrap_or(0));
    let renumbered = later.iter().map(|it| in_turn(it, it.cycle().unwrap_or(0).saturating_add(shift)));
    (for_archive(ours, earlier.flat_map(|(_, turn)| *turn)), renumbered.collect())
}

/// Those of `messages` that the archive of `ours` lacks. They get turn 0, so that its own turns keep the numbers
/// under which their edits are recorded.
pub fn for_archive<'a>(ours: &Conversation, messages: impl IntoIterator<Item = &'a Message>) -> Vec<Message> {
    let known: HashSet<_> = ours.archived.iter().map(key).collect();
    messages.into_iter().filter(|message| !known.contains(&key(message))).map(|message| in_turn(message, 0)).collect()
}

/// `messages` with the sub-agents' finished edits from `other` that it lacks, each at its time.
fn with_edits(messages: Vec<Message>, other: &[Message]) -> Vec<Message> {
    let held: HashSet<_> = messages.iter().filter(|message| message.has_calls()).map(Message::identity).collect();
    let is_new = |pair: &&[Message]| {
        pair[0].has_calls()
            && pair[1].kind() == Kind::ToolOutput
            && !held.contains(&pair[0].identity())
            && is_subagents(&pair[0])
    };
    let mut edits = other.windows(2).filter(is_new).peekable();
    let mut joined: Vec<Message> = Vec::new();
    for next in messages.into_iter().map(Some).chain([None]) {
        let is_due = |edit: &&[Message]| {
            next.as_ref().is_none_or(|next| match next.kind() {
                Kind::ToolOutput => false,
                // Within one second, an edit comes after the call that started it and before the reply.
                Kind::Reply if !next.has_calls() => time(&edit[0]) <= time(next),
                _ => time(&edit[0]) < time(next),
            })
        };
        while let Some(edit) = edits.next_if(is_due) {
            let turn = joined.last().and_then(Message::cycle).unwrap_or(1);
            joined.extend(edit.iter().map(|message| in_turn(message, turn)));
        }
        joined.extend(next);
    }
    joined
}

fn in_turn(message: &Message, turn: i64) -> Message {
    message.edited(|fields| fields["_meta"]["cycle"] = turn.into())
}

fn is_subagents(message: &Message) -> bool {
    message.details()["_meta"]["subagent"] == true
}

fn time(message: &Message) -> Option<i64> {
    integer(&message.details()["history"]["at"])
}

/// The same words can be said twice, and so the time counts too.
fn key(message: &Message) -> (u64, Option<i64>) {
    (message.identity(), time(message))
}
