//! Notices that a session has gone on in a terminal while a buffer shows it. The buffer's agent loaded the session
//! before that, and would answer a conversation that lacks those turns.

use super::reconcile::without_removed;
use crate::Result;
use crate::chat::fields::{ACP_SESSION, ADAPTER};
use crate::chat::{Chat, align};
use crate::ops::History;
use crate::sources::Agent;
use crate::sources::agents::{SessionFile, SessionInfo, prompts};

impl History {
    /// How many turns the agent's session has gained that the buffer, which shows the chat `id` as `shown`, lacks.
    /// The agent's file is read, since the last intake may be seconds old.
    pub fn turns_elsewhere(&self, id: &str, shown: &Chat) -> Result<usize> {
        let Some((file, session)) = self.file_behind(id, shown)? else { return Ok(0) };
        let listed = file.sessions().unwrap_or_default();
        let part = if listed.iter().any(|it| it.part == session) { session } else { "" };
        let copy = Agent::of_chat(id).and_then(|_| self.store.cached_chat(id).ok());
        let mut read = file.read(part, copy.as_deref(), &mut drop)?;
        let messages = std::mem::take(&mut read.messages);
        let (read, _) = without_removed(self.store.removed_from(session)?, read.chat(id, messages), &[]);
        Ok(later_turns(shown, &read, copy.and_then(|copy| SessionInfo::of(&copy).turns)))
    }

    /// Takes in the session of the chat `id` now, whether or not its agent is followed.
    pub fn take_in_session(&self, id: &str) -> Result<()> {
        let file = self.file_behind(id, &*self.store.cached_chat(id)?)?.map(|(file, _)| file);
        self.update_copies(Vec::from_iter(file), &[], || ()).map(drop)
    }

    /// The agent's file and id for the session of a copy, or of a chat that was had with the agent in the editor.
    fn file_behind<'a>(&self, id: &str, chat: &'a Chat) -> Result<Option<(SessionFile, &'a str)>> {
        let agent = Agent::of_chat(id).or_else(|| Agent::of_adapter(chat.get(ADAPTER)?));
        let Some((agent, session)) = agent.zip(chat.get(ACP_SESSION)) else { return Ok(None) };
        Ok(self.session_file(agent, session)?.map(|(file, _)| (file, session)))
    }
}

/// The turns of `session` after the last that `shown` has too. That one counts as well if it is the turn `last_read`
/// from the session, and has grown since.
fn later_turns(shown: &Chat, session: &Chat, last_read: Option<i64>) -> usize {
    let (ours, theirs) = (shown.turns(), session.turns());
    let alignment = align::turns(&ours, &theirs, prompts::typed);
    let Some((own, last)) = alignment.shared.last() else { return 0 };
    let has_grown = Some(own.id.cycle) == last_read && last.replies().count() > own.replies().count();
    let later = alignment.only_theirs.iter().filter(|turn| turn.prompt.is_some() && turn.id > last.id);
    later.count() + usize::from(has_grown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation::chat;

    #[test]
    fn only_what_the_buffer_has_not_seen_counts() {
        for (shown, session, count) in [
            ("A a", "A a", 0),
            ("A a", "A a T t U u", 2),
            ("A a", "A a c(1) =1 more", 1),
            // The agent words the buffer's own turn differently, or has not written it yet.
            ("A a B b", "A a B c(1) =1 b", 0),
            ("A a B b", "A a", 0),
            // The terminal went on from before the buffer's turn.
            ("A a B b", "A a T t", 1),
            // The user has already chosen to send in spite of it.
            ("A a B b", "A a T t B b", 0),
            ("A a", "Other o", 0),
        ] {
            let shown = chat(shown);
            assert_eq!(later_turns(&shown, &chat(session), Some(shown.turns()[0].id.cycle)), count, "{session}");
        }
    }
}
