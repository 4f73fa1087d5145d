//! Finds chats by an agent's own id for a session, whole or cut short.

use crate::Result;
use crate::chat::Entry;
use crate::query::Finder;
use crate::sources::Agent;
use crate::sources::agents::{own_session_of, session_of};
use crate::store::Folder;

/// As for git's hashes. Fewer would name a session by accident.
const MIN_CHARS: usize = 4;

/// Whether `typed` could be the start of a session's id, with or without its agent. Our own ids start with a time.
pub fn may_name_session(typed: &str) -> bool {
    const TIME_DIGITS: usize = 10;
    session_of(typed).len() >= MIN_CHARS && typed.bytes().take_while(u8::is_ascii_digit).count() < TIME_DIGITS
}

/// Those of `ids` that are copies of a session whose id starts with `typed`. A session's parts and forks are left out,
/// unless `typed` goes on to name one; and so are longer ids, if it is a whole one.
pub(crate) fn copies_named<'a>(typed: &str, ids: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let is_named = |id: &&String| {
        let is_own = own_session_of(id) == session_of(id) || typed.contains('~');
        Agent::of_chat(id).is_some() && is_own && (id.starts_with(typed) || session_of(id).starts_with(typed))
    };
    let mut found = if may_name_session(typed) { ids.filter(is_named).collect() } else { Vec::new() };
    if found.iter().any(|id| session_of(id) == typed) {
        found.retain(|id| session_of(id) == typed);
    }
    found
}

impl Finder<'_> {
    /// Those of `entries` that were had in the editor with a session whose id starts with `typed`. Such a session has
    /// no copy. Each chat with an agent is read, until `is_stale` says to stop.
    pub(crate) fn owners_named<'e>(
        &self,
        typed: &str,
        entries: impl Iterator<Item = &'e Entry>,
        is_stale: impl Fn() -> bool,
    ) -> Vec<&'e String> {
        let start = format!("\"{}", session_of(typed));
        let has_session = |id: &&String| {
            // Searching the text is far quicker than parsing it.
            let text = self.store.path(Folder::Chats, id).and_then(|path| crate::files::read_text(&path));
            text.is_ok_and(|text| text.is_some_and(|text| text.contains(&start)))
                && self.store.chat(id).is_ok_and(|chat| chat.sessions().iter().any(|it| it.starts_with(&start[1..])))
        };
        let is_named = |agent: &Agent| typed.split_once('@').is_none_or(|(name, _)| name == agent.name);
        let is_with_agent =
            |it: &&Entry| Agent::of_adapter(&it.adapter).is_some_and(is_named) && Agent::of_chat(&it.save_id).is_none();
        let entries = entries.filter(is_with_agent).take_while(|_| may_name_session(typed) && !is_stale());
        entries.map(|entry| &entry.save_id).filter(has_session).collect()
    }

    /// The id of the chat whose session `typed` names: among the chats, or else in the trash or the summaries. It is
    /// `typed` itself if a chat has that id, or no session does.
    pub fn id_of_session(&self, typed: &str) -> Result<String> {
        if self.has(Folder::Chats, typed) {
            return Ok(typed.into());
        }
        let names = |folder| self.store.list(folder).map(|listed| Vec::from_iter(listed.into_iter().map(|it| it.0)));
        let trashed = self.store.trash()?.into_iter().map(|item| item.id);
        let (chats, mut others) = (names(Folder::Chats)?, Vec::from_iter(trashed.chain(names(Folder::Summaries)?)));
        others.sort_unstable();
        others.dedup();
        if others.iter().any(|id| id == typed) {
            return Ok(typed.into());
        }
        let (mut found, entries) = (copies_named(typed, chats.iter()), self.entries(Folder::Chats)?);
        found.extend(self.owners_named(typed, entries.iter(), || false));
        if found.is_empty() {
            found = copies_named(typed, others.iter());
        }
        Ok(super::lookup::only(&found, "ids start with", typed)?.unwrap_or_else(|| typed.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_named_by_the_start_of_its_id_and_not_its_parts() {
        let ids = ["abcd", "claude@abcd-1", "claude@abcd-1~part1", "claude@abcd-10", "codex@abcd-2"].map(String::from);
        for (typed, expected) in [
            ("abc", ""),
            ("abcd", "claude@abcd-1 claude@abcd-10 codex@abcd-2"),
            ("abcd-1", "claude@abcd-1"),
            ("abcd-1~p", "claude@abcd-1~part1"),
            ("codex@abcd", "codex@abcd-2"),
            ("bcd-1", ""),
        ] {
            let found = copies_named(typed, ids.iter()).into_iter().map(String::as_str);
            assert_eq!(Vec::from_iter(found).join(" "), expected, "{typed}");
        }
    }
}
