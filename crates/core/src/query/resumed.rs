//! Finds our own copy of a chat that the host's `/resume` has opened, so that the history gets no second one.

use chrono::NaiveDateTime;

use super::Finder;
use crate::agent::Agent;
use crate::chat::Chat;
use crate::chat::conversation::Conversation;
use crate::chat::message::{Kind, Message};
use crate::id::foreign_id;
use crate::store::Folder;
use crate::{Result, time};

/// Only so many files are read: those with the chat's title, and then those nearest to it in time.
const CANDIDATES: usize = 100;

/// Where a resumed chat belongs.
#[derive(Debug)]
pub struct Resumed {
    /// The id to save it under.
    pub id: String,
    /// What that id holds.
    pub stored: Option<Chat>,
}

impl Finder<'_> {
    /// For a chat from the host's own files, whose names start with `stem`. One that we have never seen gets the id
    /// that an import would give it.
    pub fn find_host_session(&self, chat: &Chat, stem: &str) -> Result<Resumed> {
        let created_at = NaiveDateTime::parse_and_remainder(stem, "%Y%m%dT%H%M%S").ok();
        let created_at = created_at.map(|(time, _)| time.and_utc().timestamp());
        let imported = foreign_id(created_at, "codecompanion", stem);
        if let Some(stored) = self.store.find_chat(&imported)? {
            return Ok(Resumed { id: imported, stored: Some(stored) });
        }
        let ours: Vec<_> = chat.messages.iter().filter(|message| message.is_said()).map(Message::identity).collect();
        let found = self.best_match(chat, created_at.unwrap_or_else(time::now), |stored| {
            let said = stored.messages().filter(|(_, message)| message.is_said() && !message.is_discarded());
            let theirs: Vec<_> = said.map(|(_, message)| message.identity()).collect();
            // A chat that only begins alike could be its parent, so that one must have its title too.
            let has_gone_on = !theirs.is_empty() && ours.starts_with(&theirs) && stored.chat.title() == chat.title();
            (!ours.is_empty() && (theirs.starts_with(&ours) || has_gone_on)).then(|| theirs.len().abs_diff(ours.len()))
        })?;
        Ok(found.unwrap_or(Resumed { id: imported, stored: None }))
    }

    /// For a chat that an agent has replayed from the session in its `acp_session`.
    pub fn find_agent_session(&self, chat: &Chat) -> Result<Option<Resumed>> {
        let session = chat.extra("acp_session");
        let mut copies =
            session.as_str().into_iter().flat_map(|session| Agent::ALL.map(|agent| agent.chat_id(session)));
        if let Some((stored, id)) = copies.find_map(|id| Some((self.store.chat(&id).ok()?, id))) {
            return Ok(Some(Resumed { id, stored: Some(stored) }));
        }
        let is_same = |stored: &Conversation| !session.is_null() && stored.chat.extra("acp_session") == session;
        self.best_match(chat, time::now(), |stored| is_same(stored).then_some(0))
    }

    /// The chat at the least `distance`, of those for which that gives any.
    fn best_match(
        &self,
        chat: &Chat,
        around: i64,
        distance: impl Fn(&Conversation) -> Option<usize>,
    ) -> Result<Option<Resumed>> {
        let (mut entries, title) = (self.entries(Folder::Chats)?, chat.title());
        entries.sort_by_key(|entry| (entry.title != title, entry.updated_at.abs_diff(around)));
        let mut best: Option<(usize, String)> = None;
        for entry in entries.into_iter().take(CANDIDATES) {
            let found = self.store.conversation(&entry.save_id).ok().as_ref().and_then(&distance);
            best = best.into_iter().chain(found.map(|found| (found, entry.save_id))).min_by_key(|(found, _)| *found);
            if found == Some(0) {
                break;
            }
        }
        best.map(|(_, id)| Ok(Resumed { stored: Some(self.store.chat(&id)?), id })).transpose()
    }
}

/// Our messages, which have the context and reasoning that a replay lacks, and then the turns that only it has.
pub fn with_later_turns(stored: Chat, replayed: &Chat) -> Vec<Message> {
    let stored = stored.upgraded();
    let prompts = replayed.messages.iter().enumerate().filter(|(_, message)| message.kind() == Kind::Prompt);
    let first_new = prompts.map(|(at, _)| at).nth(stored.prompts().count()).unwrap_or(replayed.messages.len());
    [&stored.messages[..], &replayed.messages[first_new..]].concat()
}
