//! Finds the stored chat for one that the host's `/resume` has opened, so that it is not saved twice.

use chrono::NaiveDateTime;
use serde::Serialize;
use serde_json::Value;

use super::intake::reconcile::without_removed;
use super::{History, Link};
use crate::chat::fields::{ACP_SESSION, CWD, PROJECT_ROOT};
use crate::chat::{Chat, Conversation, Message, TitleSource, align};
use crate::id::foreign_id;
use crate::sources::Agent;
use crate::sources::agents::prompts;
use crate::store::Folder;
use crate::{Result, time};

/// How many chats are read at most: first those with the same title, then the nearest in time.
const CANDIDATES: usize = 100;

/// What the editor needs to continue in the stored chat.
#[derive(Debug, Serialize)]
pub struct Resumed {
    /// The id to save under.
    id: String,
    /// None if no chat has that id yet.
    #[serde(flatten)]
    stored: Option<Stored>,
}

#[derive(Debug, Serialize)]
struct Stored {
    title: String,
    title_source: TitleSource,
    cwd: String,
    project_root: String,
    /// For an agent's session: the messages that replace the agent's replay in the buffer.
    #[serde(skip_serializing_if = "Option::is_none")]
    messages: Option<Vec<Value>>,
}

/// An id, and the chat that is stored under it.
type Found = (String, Option<Chat>);

impl History {
    /// Finds the id for a resumed `chat`, with a link for its buffer if the chat is stored. `stem` starts the names of
    /// the host's own files for the chat; it is none for an agent's session.
    pub(crate) fn resume(&self, chat: &Chat, stem: Option<&str>) -> Result<Option<(Resumed, Option<Link>)>> {
        let found =
            stem.map_or_else(|| self.find_agent_session(chat), |stem| self.find_host_session(chat, stem).map(Some))?;
        let Some((id, Some(stored))) = found else {
            return Ok(found.map(|(id, _)| (Resumed { id, stored: None }, None)));
        };
        // The host's version may be behind ours, and must then fork when it is continued. An agent's is never behind.
        let link = Link::restored(self, &id, stem.map(|_| chat.fingerprint()))?;
        let [cwd, project_root] = [CWD, PROJECT_ROOT].map(|field| stored.get(field).unwrap_or_default().into());
        let (title, title_source) = (stored.title(), stored.title_source());
        let messages = stem.is_none().then(|| self.with_replay(stored, chat)).transpose()?;
        Ok(Some((
            Resumed { id, stored: Some(Stored { title, title_source, cwd, project_root, messages }) },
            Some(link),
        )))
    }

    /// The messages of `stored`, and then the turns that only the agent's `replay` has.
    fn with_replay(&self, stored: Chat, replay: &Chat) -> Result<Vec<Value>> {
        // The agent still has the secrets that `redact` has removed here.
        let (replay, _) = without_removed(self.store.removed_secrets(replay, Some(&stored))?, replay.clone(), &[]);
        Ok(with_later_turns(&stored.upgraded(), &replay).map(Message::to_value).collect())
    }

    /// A chat that is not stored gets the id that an import would give it.
    fn find_host_session(&self, chat: &Chat, stem: &str) -> Result<Found> {
        let created_at = NaiveDateTime::parse_and_remainder(stem, "%Y%m%dT%H%M%S").ok();
        let created_at = created_at.map(|(time, _)| time.and_utc().timestamp());
        let imported = foreign_id(created_at, "codecompanion", stem);
        if let Some(stored) = self.store.find_chat(&imported)? {
            return Ok((imported, Some(stored)));
        }
        let ours: Vec<_> = chat.messages.iter().filter(|message| message.is_said()).collect();
        let found = self.best_match(chat, created_at.unwrap_or_else(time::now), |stored| {
            let said = stored.messages().filter(|(_, message)| message.is_said() && !message.is_discarded());
            let theirs: Vec<_> = said.map(|(_, message)| message).collect();
            let shared = align::common_start(ours.iter().copied(), theirs.iter().copied());
            // A stored chat that is only a prefix of this one could be its parent, so the titles must match too.
            let has_gone_on = shared == theirs.len() && stored.chat.title() == chat.title();
            (shared > 0 && (shared == ours.len() || has_gone_on)).then(|| theirs.len().abs_diff(ours.len()))
        })?;
        Ok(found.unwrap_or((imported, None)))
    }

    /// For a chat that an agent has replayed from the session in its `acp_session`.
    fn find_agent_session(&self, chat: &Chat) -> Result<Option<Found>> {
        let Some(session) = chat.get(ACP_SESSION) else { return Ok(None) };
        let mut copies = Agent::all().map(|agent| agent.chat_id(session));
        if let Some((stored, id)) = copies.find_map(|id| Some((self.store.chat(&id).ok()?, id))) {
            return Ok(Some((id, Some(stored))));
        }
        let is_same = |stored: &Conversation| stored.chat.get(ACP_SESSION) == Some(session);
        self.best_match(chat, time::now(), |stored| is_same(stored).then_some(0))
    }

    /// The stored chat with the least `distance`, which gives none for a chat that does not match.
    fn best_match(
        &self,
        chat: &Chat,
        around: i64,
        distance: impl Fn(&Conversation) -> Option<usize>,
    ) -> Result<Option<Found>> {
        let (mut entries, title) = (self.finder().entries(Folder::Chats)?, chat.title());
        entries.sort_by_key(|entry| (entry.title != title, entry.updated_at.abs_diff(around)));
        let mut best: Option<(usize, String)> = None;
        for entry in entries.into_iter().take(CANDIDATES) {
            let found = self.store.conversation(&entry.save_id).ok().as_ref().and_then(&distance);
            best = best.into_iter().chain(found.map(|found| (found, entry.save_id))).min_by_key(|(found, _)| *found);
            if found == Some(0) {
                break;
            }
        }
        best.map(|(_, id)| Ok((id.clone(), Some(self.store.chat(&id)?)))).transpose()
    }
}

/// The stored messages, which have the context and reasoning that a replay lacks, and then the replay's later turns.
fn with_later_turns<'a>(stored: &'a Chat, replayed: &'a Chat) -> impl Iterator<Item = &'a Message> {
    let (ours, theirs) = (stored.turns(), replayed.turns());
    let last_shared = align::turns(&ours, &theirs, prompts::typed).shared.last().map(|(_, turn)| turn.id);
    let later = theirs.into_iter().filter(move |turn| turn.prompt.is_some() && Some(turn.id) > last_shared);
    stored.messages.iter().chain(later.flat_map(|turn| turn.messages).map(|(_, message)| message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation::{chat, words};

    #[test]
    fn a_replay_adds_only_the_turns_after_those_that_we_have() {
        for (stored, replayed, expected) in [
            ("@x A a", "Sharing_xA a B b", "@x A a B b"),
            ("A a B b", "A a Terminal t B b", "A a B b"),
            ("Sharing_x\nA a", "Sharing_xA a", "Sharing_x\nA a"),
            ("A a Stopped B b", "A a StoppedB b C c", "A a Stopped B b C c"),
            ("@x A partial", "Sharing_xA partial_and_more", "@x A partial"),
            ("Elsewhere e B b", "B b C c", "Elsewhere e B b C c"),
        ] {
            assert_eq!(words(with_later_turns(&chat(stored), &chat(replayed))), expected);
        }
    }

    #[test]
    fn a_replay_brings_back_no_secret_that_was_removed() {
        let folder = tempfile::tempdir().unwrap();
        let history = History::new(&folder.path().join("store"), &folder.path().join("cache"));
        let (mut stored, mut replayed) = (chat("Use_hunter22 a"), chat("Use_hunter22 a Again_hunter22 b"));
        [&mut stored, &mut replayed].into_iter().for_each(|chat| chat.set(ACP_SESSION, "s"));
        let mut removed = crate::mask::Removed::default();
        removed.add("hunter22");
        history.write("claude@s", without_removed(removed, stored, &[]).0, &[]).unwrap();
        let messages = history.resume(&replayed, None).unwrap().unwrap().0.stored.unwrap().messages.unwrap();
        let texts: Vec<_> = messages.iter().map(|message| message["content"].as_str().unwrap()).collect();
        assert_eq!(texts, ["Use [REDACTED:custom]", "a", "Again [REDACTED:custom]", "b"]);
    }
}
