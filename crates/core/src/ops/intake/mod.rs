//! Brings our copies up to date with the agents' files, reading only those that have changed.

mod ledger;
pub(super) mod reconcile;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ledger::{Ledger, Seen, named};
use reconcile::Missed;

use super::delete::Reason;
use super::{History, Imported};
use crate::chat::fields::UPDATED_AT;
use crate::chat::{Chat, Conversation, Message};
use crate::sources::agents::{Listed, SessionFile, SessionInfo, session_files_at};
use crate::sources::{Converted, Home};
use crate::store::{Folder, Origin};
use crate::{Error, Result, files, guarded};

const NO_MESSAGE: &str = "no message was found in it";
/// How much work a quit in the middle can cost.
const SAVE_EVERY: Duration = Duration::from_secs(2);

/// A session that has to be read.
struct Due<'a> {
    file: &'a SessionFile,
    listed: Listed,
}

/// One round over some files.
struct Intake<'a> {
    history: &'a History,
    ledger: Ledger,
    /// See [`Ledger::owners`].
    owners: HashMap<String, String>,
    imported: Imported,
}

impl History {
    /// Takes in what is new in these agents' folders. It calls `step` before each session that it reads.
    pub fn follow_agents(&self, homes: &[Home], step: impl FnMut()) -> Result<Imported> {
        let roots: Vec<_> = homes.iter().flat_map(Home::roots).collect();
        self.take_in_sessions(homes.iter().flat_map(Home::files).collect(), &roots, step)
    }

    /// A message for each session of an agent that has given nothing.
    pub fn empty_sessions(&self) -> Vec<String> {
        Ledger::load(self.index.folder()).problems()
    }

    /// [`History::follow_agents`] for a folder or file of any agent; none if `path` is not that.
    pub(super) fn import_sessions(&self, path: &Path, step: impl FnMut()) -> Option<Result<Imported>> {
        let found = session_files_at(&std::path::absolute(path).ok()?);
        (!found.is_empty()).then(|| self.take_in_sessions(found, &[], step))
    }

    fn take_in_sessions(
        &self,
        mut found: Vec<SessionFile>,
        roots: &[PathBuf],
        mut step: impl FnMut(),
    ) -> Result<Imported> {
        let cache = self.index.folder();
        let before = Ledger::load(cache);
        let mut ledger = before.clone();
        let paths: HashSet<_> = found.iter().map(key).collect();
        ledger.keep_only(roots, |path| paths.contains(path));
        ledger.dismiss_trashed(&self.store)?;
        let owners = ledger.owners(&self.store)?;
        let mut intake = Intake { history: self, ledger, owners, imported: Imported::default() };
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
                Ok(Some(read)) if SessionInfo::of(&read.chat).is_subagent => {
                    subagents.push((session, Some(read)));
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
        let (stamp, mut known) = (file.stamp(), self.ledger.files.remove(&key(file)).unwrap_or_default());
        let mut listed: Vec<_> =
            known.sessions.iter().map(|(part, seen)| Listed { part: part.clone(), stamp: seen.stamp }).collect();
        if stamp != known.stamp || listed.iter().any(|session| session.stamp == 0) {
            // Reading the file as a whole then says what is wrong with it.
            listed = file.sessions().unwrap_or_else(|_| vec![Listed { part: String::new(), stamp }]);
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
                due.push(Due { file, listed: listed.clone() });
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
        let has_copy = self.history.store.metadata(Folder::Chats, id).is_some();
        match self.owners.contains_key(session_in(id)) {
            true => !has_copy,
            false => has_copy || self.history.store.is_dismissed(session_in(id)),
        }
    }

    fn is_shown(&self, id: &str) -> bool {
        self.owners.contains_key(session_in(id)) || self.history.store.metadata(Folder::Chats, id).is_some()
    }

    /// While a buffer shows the session, it is the buffer that saves each turn.
    fn must_wait(&self, id: &str) -> bool {
        let shown = self.owners.get(session_in(id)).map_or(id, String::as_str);
        self.is_in_order(id) && self.history.store.locks.is_open(shown)
    }

    fn seen(&mut self, due: &Due) -> &mut Seen {
        self.ledger.files.entry(key(due.file)).or_default().sessions.entry(due.listed.part.clone()).or_default()
    }

    fn read(&mut self, due: &Due) -> Result<Option<Converted>> {
        let Seen { id, is_subagent, .. } = self.seen(due).clone();
        let earlier = id.filter(|_| !is_subagent).and_then(|id| self.history.store.hold_chat(&id).ok());
        guarded(|| due.file.read(&due.listed.part, earlier.as_deref()).map_err(Error::Refused))
    }

    /// Stores what has been read, and records that in the ledger. Only a failure of the store ends the round.
    fn keep(&mut self, due: &Due, read: Result<Option<Converted>>) -> Result<()> {
        let mut seen = Seen { stamp: due.listed.stamp, ..Seen::default() };
        let stored = read.and_then(|read| {
            let Some(Converted { id, chat, withdrawn }) = read else {
                self.imported.empty += 1;
                seen.problem = Some(NO_MESSAGE.into());
                return Ok(());
            };
            seen.is_subagent = SessionInfo::of(&chat).is_subagent;
            if !self.store(&id, chat, withdrawn)? {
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
        let (store, is_subagent) = (&self.history.store, SessionInfo::of(&read).is_subagent);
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
        let (read, withdrawn) = reconcile::without_removed(removed, read, &withdrawn);
        let updated = match is_subagent {
            true => Some((reconcile::with_subagent(stored.chat.clone(), &read), Vec::new())),
            false => reconcile::updated_copy(&stored, read, &withdrawn),
        };
        let has_news = |copy: &Chat| copy.messages != stored.chat.messages || copy.title() != stored.chat.title();
        match updated.filter(|(copy, archive)| has_news(copy) || !archive.is_empty()) {
            Some((copy, archive)) => {
                self.history.write(id, copy, &archive)?;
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
        let (store, _lock) = (&self.history.store, self.history.store.locks.chat(ours)?);
        if store.metadata(Folder::Chats, ours).is_none() {
            return Ok(false);
        }
        if store.metadata(Folder::Chats, copy).is_some() {
            self.replace_copy(ours, copy)?;
        }
        let stored = store.conversation(ours)?;
        let removed = store.removed_secrets(&session, Some(&stored.chat))?;
        let (session, _) = reconcile::without_removed(removed, session, &[]);
        let Missed { earlier, later } = reconcile::missed(&stored, &session);
        let has_news = !(earlier.is_empty() && later.is_empty());
        if !has_news || store.locks.is_open(ours) {
            self.imported.unchanged += 1;
            return Ok(!has_news);
        }
        let mut chat = stored.chat;
        chat.messages.extend(later);
        chat.copy_field(UPDATED_AT, &session);
        self.history.write(ours, chat, &earlier)?;
        self.imported.updated.push(ours.into());
        Ok(true)
    }

    /// Removes a copy, after giving the chat `ours` its side files, its summaries and what the user has done to it.
    fn replace_copy(&self, ours: &str, copy: &str) -> Result<()> {
        let (history, store) = (self.history, &self.history.store);
        let (stored, side_files) = (store.chat(ours)?, store.side_files(copy)?);
        let mut chat = stored.clone();
        chat.inherit_local_fields(&store.chat(copy)?);
        history.change(ours, |_| store.join_side_files(ours, &side_files, Origin::ReplacedCopy))?;
        if chat != stored {
            history.keep_date(ours, &mut chat);
            history.write(ours, chat, &[])?;
        }
        history.hand_over_summaries(copy, ours)?;
        history.remove(copy, Reason::Superseded).map(drop)
    }
}

fn key(file: &SessionFile) -> String {
    file.path.to_string_lossy().into_owned()
}

fn session_in(id: &str) -> &str {
    id.split_once('@').map_or(id, |(_, session)| session)
}
