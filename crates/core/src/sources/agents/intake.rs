//! Brings our copies up to date with the agents' files, reading only those that have changed.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::ledger::{Ledger, Seen, named};
use super::log::Facts;
use super::{Home, SessionFile, file_name, files_at, layout, merging};
use crate::agent::Agent;
use crate::chat::conversation::Conversation;
use crate::chat::message::Message;
use crate::chat::{Chat, TitleSource};
use crate::export::bundle::Bundle;
use crate::mask::Removed;
use crate::runtime::guarded;
use crate::sources::{Found, Imported, Listed};
use crate::store::{Folder, Keeper, files};
use crate::{Error, Result};

const NO_MESSAGE: &str = "no message was found in it";
/// How much work a quit in the middle can cost.
const SAVE_EVERY: Duration = Duration::from_secs(2);

/// A session that has to be read.
struct Due<'a> {
    file: &'a SessionFile,
    agent: Agent,
    listed: Listed,
}

/// One round over some files.
struct Intake<'a> {
    keeper: Keeper<'a>,
    ledger: Ledger,
    /// See [`Ledger::owners`].
    owners: HashMap<String, String>,
    imported: Imported,
}

impl Keeper<'_> {
    /// Takes in what is new in these agents' folders. `cache` is the folder of the ledger.
    pub(crate) fn follow_agents(&self, homes: &[Home], cache: &Path, step: impl FnMut()) -> Result<Imported> {
        let roots: Vec<_> = homes.iter().flat_map(Home::roots).collect();
        self.take_in_sessions(homes.iter().flat_map(Home::files).collect(), &roots, cache, step)
    }

    /// The same for a folder or file of any agent; none if `path` is not that.
    pub(crate) fn import_sessions(&self, path: &Path, cache: &Path, step: impl FnMut()) -> Option<Result<Imported>> {
        let found = files_at(&std::path::absolute(path).ok()?);
        (!found.is_empty()).then(|| self.take_in_sessions(found, &[], cache, step))
    }

    fn take_in_sessions(
        &self,
        mut found: Vec<SessionFile>,
        roots: &[PathBuf],
        cache: &Path,
        mut step: impl FnMut(),
    ) -> Result<Imported> {
        let before = Ledger::load(cache);
        let mut ledger = before.clone();
        let paths: HashSet<_> = found.iter().map(key).collect();
        ledger.keep_only(roots, |path| paths.contains(path));
        ledger.dismiss_trashed(self.store)?;
        let owners = ledger.owners(self.store)?;
        let mut intake = Intake { keeper: *self, ledger, owners, imported: Imported::default() };
        found.sort_by_key(|file| Reverse(files::modified(&file.metadata)));
        let due: Vec<_> = found.iter().flat_map(|file| intake.due_in(file)).collect();
        let (mut subagents, mut saved) = (Vec::new(), Instant::now());
        let result = due.iter().try_for_each(|session| {
            step();
            // A cache that cannot be written only costs time.
            if saved.elapsed() > SAVE_EVERY {
                (_, saved) = (intake.ledger.save(cache), Instant::now());
            }
            match intake.read(session) {
                // Their edits go into the session that started them, which has to be there first.
                Ok(bundle) if bundle.chat.as_ref().is_some_and(|chat| Facts::of(chat).is_subagent) => {
                    subagents.push((session, bundle));
                    Ok(())
                }
                read => intake.keep(session, read),
            }
        });
        let result = result.and_then(|()| subagents.into_iter().try_for_each(|(due, read)| intake.keep(due, Ok(read))));
        if intake.ledger != before {
            let _ = intake.ledger.save(cache);
        }
        result.map(|()| intake.imported)
    }
}

impl Intake<'_> {
    fn due_in<'a>(&mut self, file: &'a SessionFile) -> Vec<Due<'a>> {
        let Some(agent) = file.agent else { return Vec::new() };
        let (reader, mut known) = (layout(agent).reader, self.ledger.files.remove(&key(file)).unwrap_or_default());
        let stamp = reader.stamp(&file.path);
        let mut listed: Vec<_> =
            known.sessions.iter().map(|(part, seen)| Listed { part: part.clone(), stamp: seen.stamp }).collect();
        if stamp != known.stamp || listed.iter().any(|session| session.stamp == 0) {
            // Reading the file as a whole then says what is wrong with it.
            listed = reader.list(&file.path).unwrap_or_else(|_| vec![Listed { part: String::new(), stamp }]);
        }
        let (mut earlier, mut due) = (std::mem::take(&mut known.sessions), Vec::new());
        for listed in listed {
            let mut seen = earlier.remove(&listed.part).unwrap_or_default();
            let is_settled = seen.stamp == listed.stamp
                && seen.id.as_deref().is_none_or(|id| self.is_in_order(id) && !(seen.was_deleted && self.is_shown(id)));
            if !is_settled {
                seen.stamp = 0;
            }
            if !is_settled && !seen.id.as_deref().is_some_and(|id| self.must_wait(id)) {
                due.push(Due { file, agent, listed: listed.clone() });
            } else if seen.problem.is_some() {
                self.imported.empty += 1;
            } else {
                self.imported.unchanged += usize::from(seen.id.is_some() && !seen.is_subagent);
            }
            known.sessions.insert(listed.part, seen);
        }
        known.stamp = stamp;
        self.ledger.files.insert(key(file), known);
        due
    }

    /// Whether the session shows exactly once, or not at all because the user has deleted it.
    fn is_in_order(&self, id: &str) -> bool {
        let has_copy = self.keeper.store.metadata(Folder::Chats, id).is_some();
        match self.owners.contains_key(session_in(id)) {
            true => !has_copy,
            false => has_copy || self.keeper.store.is_dismissed(session_in(id)),
        }
    }

    fn is_shown(&self, id: &str) -> bool {
        self.owners.contains_key(session_in(id)) || self.keeper.store.metadata(Folder::Chats, id).is_some()
    }

    /// While a buffer shows the session, it is the buffer that saves each turn.
    fn must_wait(&self, id: &str) -> bool {
        let shown = self.owners.get(session_in(id)).map_or(id, String::as_str);
        self.is_in_order(id) && self.keeper.store.locks.is_open(shown)
    }

    fn seen(&mut self, due: &Due) -> &mut Seen {
        self.ledger.files.entry(key(due.file)).or_default().sessions.entry(due.listed.part.clone()).or_default()
    }

    fn read(&mut self, due: &Due) -> Result<Bundle> {
        let Seen { id, is_subagent, .. } = self.seen(due).clone();
        let earlier = id.filter(|_| !is_subagent).and_then(|id| self.keeper.store.hold_chat(&id).ok());
        let (name, time) = (file_name(&due.file.path), files::modified(&due.file.metadata).as_secs() as i64);
        let stem = name.rsplit_once(".json").map_or(&*name, |(stem, _)| stem);
        let (path, part, earlier) = (&*due.file.path, &*due.listed.part, earlier.as_deref());
        let file = Found { path, stem, json: Value::Null, time, part, earlier };
        guarded(|| layout(due.agent).reader.read(file).map_err(Error::Refused))
    }

    /// Stores what has been read, and notes that in the ledger. Only a failure of the store ends the round.
    fn keep(&mut self, due: &Due, read: Result<Bundle>) -> Result<()> {
        let mut seen = Seen { stamp: due.listed.stamp, ..Seen::default() };
        let stored = read.and_then(|Bundle { id, chat, archive, .. }| {
            let Some(chat) = chat else {
                self.imported.empty += 1;
                seen.problem = Some(NO_MESSAGE.into());
                return Ok(());
            };
            seen.is_subagent = Facts::of(&chat).is_subagent;
            if !self.store(&id, chat, archive)? {
                seen.stamp = 0;
            }
            seen.was_deleted = !self.is_shown(&id);
            seen.id = self.is_in_order(&id).then_some(id);
            Ok(())
        });
        if let Err(error @ (Error::Refused(_) | Error::Unreadable { .. })) = &stored {
            self.imported.problems.push(named(&key(due.file), &due.listed.part, &error.to_string()));
            // The cause may pass while the file stays as it is.
            seen = Seen { problem: Some(error.to_string()), ..Seen::default() };
        } else {
            stored?;
        }
        *self.seen(due) = seen;
        Ok(())
    }

    /// Says whether that is done, or has to wait.
    fn store(&mut self, id: &str, read: Chat, withdrawn: Vec<Message>) -> Result<bool> {
        let (store, is_subagent) = (self.keeper.store, Facts::of(&read).is_subagent);
        let _lock = store.locks.chat(id)?;
        if let Some(ours) = self.owners.get(session_in(id)).cloned() {
            return if is_subagent { Ok(true) } else { self.join(&ours, id, read) };
        }
        if store.locks.is_open(id) {
            return Ok(false);
        }
        let (stored, is_new) = match store.conversation(id) {
            Err(Error::NotFound { .. }) if is_subagent || store.is_dismissed(session_in(id)) => return Ok(true),
            Err(Error::NotFound { .. }) => (Conversation::default(), true),
            stored => (stored?, false),
        };
        let removed = store.removed_secrets(&read, Some(&stored.chat))?;
        let (read, withdrawn) = merging::without_removed(removed, read, &withdrawn);
        let updated = match is_subagent {
            true => Some((merging::with_subagent(stored.chat.clone(), &read), Vec::new())),
            false => merging::updated(&stored, read, withdrawn),
        };
        let has_news = |copy: &Chat| copy.messages != stored.chat.messages || copy.title() != stored.chat.title();
        match updated.filter(|(copy, archive)| has_news(copy) || !archive.is_empty()) {
            Some((copy, archive)) => {
                self.keeper.write(id, copy, &archive)?;
                let Imported { added, updated, .. } = &mut self.imported;
                if is_new {
                    added.push(id.into());
                } else if !is_subagent || !added.iter().chain(&*updated).any(|counted| counted == id) {
                    updated.push(id.into());
                }
            }
            None => self.imported.unchanged += usize::from(!is_subagent),
        }
        Ok(true)
    }

    /// The session is the chat `ours`, which gets the turns that were had elsewhere. A copy would show it twice.
    fn join(&mut self, ours: &str, copy: &str, session: Chat) -> Result<bool> {
        let (store, _lock) = (self.keeper.store, self.keeper.store.locks.chat(ours)?);
        if store.metadata(Folder::Chats, ours).is_none() {
            return Ok(false);
        }
        if store.metadata(Folder::Chats, copy).is_some() {
            self.inherit(ours, copy)?;
            self.keeper.remove_copy(copy, ours)?;
        }
        let stored = store.conversation(ours)?;
        let removed = store.removed_secrets(&session, Some(&stored.chat))?;
        let (session, _) = merging::without_removed(removed, session, &[]);
        let (earlier, later) = merging::other_turns(&stored, &session);
        let has_news = !(earlier.is_empty() && later.is_empty());
        if !has_news || store.locks.is_open(ours) {
            self.imported.unchanged += 1;
            return Ok(!has_news);
        }
        let mut chat = stored.chat;
        chat.messages.extend(later);
        chat.set("updated_at", session.get("updated_at").clone());
        self.keeper.write(ours, chat, &earlier)?;
        self.imported.updated.push(ours.into());
        Ok(true)
    }

    /// Gives the chat `ours` what only the copy has: its archive, and what the user has done to it.
    fn inherit(&self, ours: &str, copy: &str) -> Result<()> {
        let copy = self.keeper.store.conversation(copy)?;
        let stored = self.keeper.store.conversation(ours)?;
        let mut chat = stored.chat.clone();
        if copy.chat.title_source() == TitleSource::User && chat.title_source() != TitleSource::User {
            chat.set_title(&copy.chat.title(), TitleSource::User);
        }
        if *copy.chat.extra("pinned") == true {
            chat.set_extra("pinned", true);
        }
        Removed::of(&copy.chat).add_to(&mut chat);
        let archive = merging::for_archive(&stored, &copy.archived);
        if chat == stored.chat && archive.is_empty() {
            Ok(())
        } else {
            self.keeper.write(ours, chat, &archive).map(drop)
        }
    }
}

fn key(file: &SessionFile) -> String {
    file.path.to_string_lossy().into_owned()
}

fn session_in(id: &str) -> &str {
    id.split_once('@').map_or(id, |(_, session)| session)
}
