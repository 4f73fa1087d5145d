//! Updates our copies of agents' sessions from the agents' files, reading only the files that have changed.

mod ledger;
pub(super) mod reconcile;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ledger::{Ledger, SessionState, describe_problem};

use super::delete::Reason;
use super::{History, Imported};
use crate::chat::fields::UPDATED_AT;
use crate::chat::{Chat, Conversation, Message};
use crate::sources::agents::{Listed, SessionFile, SessionInfo, session_files_at};
use crate::sources::{Converted, Home};
use crate::store::{Folder, JoinSource};
use crate::{Error, Result, files, guarded};

const NO_MESSAGE: &str = "no message was found in it";
/// How often the ledger is saved, which limits the work that a quit can lose.
const SAVE_EVERY: Duration = Duration::from_secs(2);

struct PendingSession<'a> {
    file: &'a SessionFile,
    listed: Listed,
}

/// One pass over agents' files.
struct Intake<'a> {
    history: &'a History,
    ledger: Ledger,
    /// See [`Ledger::owners`].
    owners: HashMap<String, String>,
    imported: Imported,
}

impl History {
    /// Imports what is new in these agents' folders, calling `step` before each session that is read.
    pub fn follow_agents(&self, homes: &[Home], step: impl FnMut()) -> Result<Imported> {
        let roots: Vec<_> = homes.iter().flat_map(Home::roots).collect();
        self.update_copies(homes.iter().flat_map(Home::files).collect(), &roots, step)
    }

    /// A message for each agent's session that gave no messages.
    pub fn empty_sessions(&self) -> Vec<String> {
        Ledger::load(self.index.folder()).problems()
    }

    /// Like [`History::follow_agents`], for one folder or file; none if `path` is not an agent's.
    pub(super) fn import_sessions(&self, path: &Path, step: impl FnMut()) -> Option<Result<Imported>> {
        let found = session_files_at(&std::path::absolute(path).ok()?);
        (!found.is_empty()).then(|| self.update_copies(found, &[], step))
    }

    fn update_copies(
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
        ledger.mark_trashed_sessions(&self.store)?;
        let owners = ledger.owners(&self.store)?;
        let mut intake = Intake { history: self, ledger, owners, imported: Imported::default() };
        found.sort_by_key(|file| Reverse(files::modified(&file.metadata)));
        let pending: Vec<_> = found.iter().flat_map(|file| intake.pending_in(file)).collect();
        let (mut subagents, mut saved) = (Vec::new(), Instant::now());
        let result = pending.iter().try_for_each(|session| {
            step();
            // Errors are ignored: without the ledger, files are only read again.
            if saved.elapsed() > SAVE_EVERY {
                (_, saved) = (intake.ledger.save(cache), Instant::now());
            }
            match intake.read(session) {
                // Sub-agents wait: their edits go into the parent session's copy, which must be stored first.
                Ok(Some(read)) if SessionInfo::of(&read.chat).is_subagent => {
                    subagents.push((session, Some(read)));
                    Ok(())
                }
                read => intake.store_and_record(session, read),
            }
        });
        let result = result.and_then(|()| {
            subagents.into_iter().try_for_each(|(pending, read)| intake.store_and_record(pending, Ok(read)))
        });
        if intake.ledger != before {
            let _ = intake.ledger.save(cache);
        }
        result.map(|()| intake.imported)
    }
}

impl Intake<'_> {
    fn pending_in<'a>(&mut self, file: &'a SessionFile) -> Vec<PendingSession<'a>> {
        let (stamp, mut known) = (file.stamp(), self.ledger.files.remove(&key(file)).unwrap_or_default());
        let mut listed: Vec<_> =
            known.sessions.iter().map(|(part, state)| Listed { part: part.clone(), stamp: state.stamp }).collect();
        if stamp != known.stamp || listed.iter().any(|session| session.stamp == 0) {
            // If the sessions cannot be listed, reading the whole file will report why.
            listed = file.sessions().unwrap_or_else(|_| vec![Listed { part: String::new(), stamp }]);
        }
        let (mut earlier, mut pending) = (std::mem::take(&mut known.sessions), Vec::new());
        for listed in listed {
            let mut state = earlier.remove(&listed.part).unwrap_or_default();
            let needs_no_repair = |id| self.is_consistent(id) && !(state.was_deleted && self.is_stored(id));
            let is_settled = state.stamp == listed.stamp && state.id.as_deref().is_none_or(needs_no_repair);
            if !is_settled {
                state.stamp = 0;
            }
            if !is_settled && !state.id.as_deref().is_some_and(|id| self.must_wait(id)) {
                pending.push(PendingSession { file, listed: listed.clone() });
            } else if state.problem.is_some() {
                self.imported.empty += 1;
            } else {
                self.imported.unchanged += usize::from(state.id.is_some() && !state.is_subagent);
            }
            known.sessions.insert(listed.part, state);
        }
        known.stamp = stamp;
        self.ledger.files.insert(key(file), known);
        pending
    }

    /// Whether the store has the session exactly once, or not at all because the user has deleted it.
    fn is_consistent(&self, id: &str) -> bool {
        let has_copy = self.history.store.has(Folder::Chats, id);
        match self.owners.contains_key(session_in(id)) {
            true => !has_copy,
            false => has_copy || self.history.store.is_session_deleted(session_in(id)),
        }
    }

    fn is_stored(&self, id: &str) -> bool {
        self.owners.contains_key(session_in(id)) || self.history.store.has(Folder::Chats, id)
    }

    /// A session that is open in a buffer is left alone, since the buffer saves each turn.
    fn must_wait(&self, id: &str) -> bool {
        let chat = self.owners.get(session_in(id)).map_or(id, String::as_str);
        self.is_consistent(id) && self.history.store.locks.is_open(chat)
    }

    fn state(&mut self, pending: &PendingSession) -> &mut SessionState {
        self.ledger.files.entry(key(pending.file)).or_default().sessions.entry(pending.listed.part.clone()).or_default()
    }

    fn read(&mut self, pending: &PendingSession) -> Result<Option<Converted>> {
        let SessionState { id, is_subagent, .. } = self.state(pending).clone();
        let earlier = id.filter(|_| !is_subagent).and_then(|id| self.history.store.cached_chat(&id).ok());
        guarded(|| pending.file.read(&pending.listed.part, earlier.as_deref()).map_err(Error::Refused))
    }

    /// Stores what has been read, and records that in the ledger. Only a failure of the store ends the round.
    fn store_and_record(&mut self, pending: &PendingSession, read: Result<Option<Converted>>) -> Result<()> {
        let mut state = SessionState { stamp: pending.listed.stamp, ..SessionState::default() };
        let stored = read.and_then(|read| {
            let Some(Converted { id, chat, withdrawn }) = read else {
                self.imported.empty += 1;
                state.problem = Some(NO_MESSAGE.into());
                return Ok(());
            };
            state.is_subagent = SessionInfo::of(&chat).is_subagent;
            if !self.store(&id, chat, withdrawn)? {
                state.stamp = 0;
            }
            state.was_deleted = !self.is_stored(&id);
            state.id = self.is_consistent(&id).then_some(id);
            Ok(())
        });
        if let Err(error @ (Error::Refused(_) | Error::Unreadable { .. })) = &stored {
            self.imported.problems.push(describe_problem(&key(pending.file), &pending.listed.part, &error.to_string()));
            // The cause may pass while the file stays as it is.
            state = SessionState { problem: Some(error.to_string()), ..SessionState::default() };
        } else {
            stored?;
        }
        *self.state(pending) = state;
        Ok(())
    }

    /// Returns false if the session must be read again later, as when its chat is open.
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
            Err(Error::NotFound { .. }) if is_subagent || store.is_session_deleted(session_in(id)) => return Ok(true),
            Err(Error::NotFound { .. }) => (Conversation::default(), true),
            stored => (stored?, false),
        };
        let removed = store.removed_secrets(&read, Some(&stored.chat))?;
        let (read, withdrawn) = reconcile::without_removed(removed, read, &withdrawn);
        let updated = match is_subagent {
            true => Some((reconcile::with_subagent(stored.chat.clone(), &read), Vec::new())),
            false => reconcile::updated_copy(&stored, read, &withdrawn),
        };
        let has_changes = |copy: &Chat| copy.messages != stored.chat.messages || copy.title() != stored.chat.title();
        match updated.filter(|(copy, archive)| has_changes(copy) || !archive.is_empty()) {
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

    /// Adds to the session's owner `ours` the turns that were had outside the editor. A copy would duplicate the chat.
    fn join(&mut self, ours: &str, copy: &str, session: Chat) -> Result<bool> {
        let (store, _lock) = (&self.history.store, self.history.store.locks.chat(ours)?);
        if !store.has(Folder::Chats, ours) {
            return Ok(false);
        }
        if store.has(Folder::Chats, copy) {
            self.replace_copy(ours, copy)?;
        }
        let stored = store.conversation(ours)?;
        let removed = store.removed_secrets(&session, Some(&stored.chat))?;
        let (session, _) = reconcile::without_removed(removed, session, &[]);
        let missed = reconcile::missed(&stored, &session);
        let has_changes = !(missed.earlier.is_empty() && missed.later.is_empty());
        if !has_changes || store.locks.is_open(ours) {
            self.imported.unchanged += 1;
            return Ok(!has_changes);
        }
        let mut chat = stored.chat;
        missed.add_to(&mut chat);
        chat.copy_field(UPDATED_AT, &session);
        self.history.write(ours, chat, &missed.earlier)?;
        self.imported.updated.push(ours.into());
        Ok(true)
    }

    /// Removes a copy, after moving its side files, summaries and local fields, such as a pin, to the chat `ours`.
    fn replace_copy(&self, ours: &str, copy: &str) -> Result<()> {
        let (history, store) = (self.history, &self.history.store);
        let (stored, side_files) = (store.chat(ours)?, store.side_files(copy)?);
        let mut chat = stored.clone();
        chat.inherit_local_fields(&store.chat(copy)?);
        history.change(ours, |_| store.join_side_files(ours, &side_files, JoinSource::ReplacedCopy))?;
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
