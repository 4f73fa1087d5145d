//! One pass over agents' files: decides which sessions to read, and where each belongs.

mod background;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::copy::{Copy, Written};
use super::ledger::{ChatState, Kind, Ledger, SessionState, describe_problem};
use crate::chat::fields::{HEADLESS, PARENT};
use crate::mask::Removed;
use crate::ops::{History, Imported, IntakeOptions};
use crate::sources::agents::{
    Listed, Session, SessionFile, SessionInfo, Titles, folder_hash, own_session_of, session_of,
};
use crate::store::Folder;
use crate::store::lock::Lock;
use crate::{Error, Result, guarded};

const NO_MESSAGE: &str = "no message was found in it";
/// Sub-agents are held until their session is stored, and are tried again after each this many.
const SUBAGENTS_HELD: usize = 100;
/// A larger file is not read ahead, which would hold several such sessions at once.
const AHEAD_BYTES: u64 = 48 << 20;

pub struct Pending<'a> {
    file: &'a SessionFile,
    listed: Listed,
    /// Whether the session has never been read, so that no copy says where to start.
    is_new: bool,
}

impl Pending<'_> {
    /// Reads a session that needs nothing of the store, and so can be read on any thread. If that fails, or the session
    /// is too long to hold, [`Round::take_in`] reads it.
    pub fn read_if_new(&self) -> Option<Session> {
        let mut is_whole = self.is_new && (self.file.metadata.len() <= AHEAD_BYTES || !self.listed.part.is_empty());
        let read = is_whole.then(|| guarded(|| self.file.read(&self.listed.part, None, &mut |_| is_whole = false)));
        read?.ok().filter(|_| is_whole)
    }
}

/// A sub-agent's session that has been read, with its key in the ledger.
struct Subagent {
    key: (String, Listed),
    session: Session,
}

pub struct Round<'a> {
    history: &'a History,
    pub ledger: Ledger,
    /// See [`Ledger::owners`].
    owners: HashMap<String, String>,
    options: IntakeOptions,
    titles: Titles,
    /// The stored chats' folders by their hashes, once a session has needed them.
    folders: Option<HashMap<String, String>>,
    subagents: Vec<Subagent>,
    /// By [`SessionState::origin`], the ids of the copies that have it.
    origins: HashMap<u32, BTreeSet<String>>,
    /// The copies that an earlier reader had made when the round began.
    outdated: HashSet<String>,
    written: BTreeMap<String, Written>,
}

/// A session while it is being read.
#[derive(Default)]
struct Progress<'a> {
    /// None for a session that is not to be stored.
    copy: Option<(Copy<'a>, Lock)>,
    state: SessionState,
}

pub fn key(file: &SessionFile) -> String {
    file.path.to_string_lossy().into_owned()
}

impl<'a> Round<'a> {
    pub fn new(history: &'a History, mut ledger: Ledger) -> Result<Self> {
        let options = history.intake_options()?;
        ledger.set_exclude(&options.exclude);
        ledger.mark_trashed_sessions(&history.store)?;
        let mut origins = HashMap::<_, BTreeSet<_>>::new();
        for (.., state) in ledger.states().filter(|(.., state)| state.origin != 0) {
            origins.entry(state.origin).or_default().extend(state.ids.first().cloned());
        }
        let mut round = Self {
            origins,
            history,
            owners: ledger.owners(&history.store)?,
            ledger,
            options,
            titles: Titles::default(),
            folders: None,
            subagents: Vec::new(),
            outdated: HashSet::new(),
            written: BTreeMap::new(),
        };
        // A sync tool may have set a chat back, or the user closed or restored it.
        let has_changed = |(id, known): &(&String, &ChatState)| {
            known.stamp != round.stamp(id) || (known.was_open && !round.is_open(id))
        };
        let changed: HashSet<_> = round.ledger.chats.iter().filter(has_changed).map(|(id, _)| id.clone()).collect();
        round.ledger.chats.retain(|id, _| !changed.contains(id));
        round.ledger.unsettle(|state| state.ids.iter().any(|id| changed.contains(id)));
        Ok(round)
    }

    /// The sessions in a file that must be read.
    pub fn pending_in<'f>(&mut self, file: &'f SessionFile) -> Vec<Pending<'f>> {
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
            let id = state.ids.first().filter(|_| state.kind == Kind::Session);
            let is_renamed = id.is_some_and(|id| self.title_hash(file, id) != state.title);
            if state.stamp != listed.stamp || is_renamed {
                state.stamp = 0;
                pending.push(Pending { file, listed: listed.clone(), is_new: state.ids.is_empty() });
            }
            known.sessions.insert(listed.part, state);
        }
        known.stamp = stamp;
        self.ledger.files.insert(key(file), known);
        pending
    }

    /// Reads a session unless it has been `read`, stores it, and records that in the ledger. Only a failure of the store
    /// is an error.
    pub fn take_in(&mut self, pending: &Pending, read: Option<Session>) -> Result<()> {
        let known = self.state(&(key(pending.file), pending.listed.clone())).clone();
        // Forks are made only by a read from the start.
        let id = known.ids.first().filter(|_| known.kind == Kind::Session && known.ids.len() == 1);
        let earlier = id.and_then(|id| self.history.store.cached_chat(id).ok());
        let (mut progress, mut stored) = (Progress::default(), Ok(()));
        let mut overflow = |session| {
            if stored.is_ok() {
                stored = self.store(pending, &mut progress, session, false);
            }
        };
        let read_now = || guarded(|| pending.file.read(&pending.listed.part, earlier.as_deref(), &mut overflow));
        let read = read.map_or_else(read_now, Ok);
        // A file that cannot be opened, or a database that is busy, may be readable next time.
        let is_passing = matches!(read, Err(Error::Io { .. }));
        let read = read.map_err(|error| Error::Refused(error.cause()));
        let stored = stored.and(read).and_then(|session| guarded(|| self.store(pending, &mut progress, session, true)));
        let mut state = progress.state;
        drop(progress.copy);
        if let Err(error @ (Error::Refused(_) | Error::Unreadable { .. })) = &stored {
            (state.kind, state.problem) = (Kind::Refused, Some(error.to_string()));
            (state.stamp, state.was_shown) = (if is_passing { 0 } else { pending.listed.stamp }, known.was_shown);
        } else {
            stored?;
        }
        state.ids.iter().for_each(|id| self.settle(id));
        *self.state(&(key(pending.file), pending.listed.clone())) = state;
        if self.subagents.len().is_multiple_of(SUBAGENTS_HELD) { self.store_subagents(false) } else { Ok(()) }
    }

    /// Stores what has waited for other sessions. Returns whether there is more to read now.
    pub fn finish(&mut self) -> Result<bool> {
        self.store_subagents(true)?;
        let has_new_secrets = self.follow_continuations()?;
        let orphans: Vec<_> = self
            .ledger
            .states()
            .filter(|(.., it)| it.kind == Kind::Orphan)
            .flat_map(|(.., it)| it.ids.clone())
            .collect();
        let found: HashSet<_> = orphans.into_iter().filter(|id| self.is_stored(&self.ledger.resolve(id))).collect();
        let is_found =
            |state: &SessionState| state.kind == Kind::Orphan && state.ids.iter().any(|id| found.contains(id));
        Ok(self.ledger.unsettle(is_found) || has_new_secrets)
    }

    /// What the round has done with the files at `paths`. If the user `has_named` them, it is a failure to get nothing.
    pub fn report(&mut self, paths: &HashSet<String>, has_named: bool) -> Imported {
        let (mut imported, mut unchanged, mut fruitless) = (Imported::default(), HashSet::new(), Vec::new());
        for (path, part, state) in self.ledger.states().filter(|(path, ..)| paths.contains(*path)) {
            let problem = || describe_problem(path, part, state.problem.as_deref().unwrap_or_default());
            match state.kind {
                Kind::Session => unchanged.extend(state.ids.first().cloned()),
                Kind::Empty => {
                    imported.empty += 1;
                    fruitless.push(problem());
                }
                Kind::Excluded => imported.excluded += 1,
                Kind::Refused => imported.problems.push(problem()),
                Kind::Orphan => fruitless.push(problem()),
                Kind::Subagent => {}
            }
        }
        if has_named && unchanged.is_empty() && self.written.is_empty() && imported.excluded == 0 {
            imported.problems.extend(fruitless);
        }
        for (id, written) in self.written.iter().filter(|(_, written)| **written != Written::Unchanged) {
            unchanged.remove(id);
            let chat = self.owners.get(session_of(id)).unwrap_or(id).clone();
            if *written == Written::Added { &mut imported.added } else { &mut imported.updated }.push(chat);
        }
        Imported { unchanged: unchanged.len(), ..imported }
    }

    /// Stores the next messages of a session.
    fn store(
        &mut self,
        pending: &Pending,
        progress: &mut Progress<'a>,
        mut session: Session,
        is_last: bool,
    ) -> Result<()> {
        let state = &mut progress.state;
        let unknown = session.info.unknown.iter();
        let program = |version: &String| format!("{} {version}", session.agent.title).trim().to_owned();
        state.unknown = unknown.map(|(version, kinds)| (program(version), kinds.clone())).collect();
        self.find_folder(&mut session.info);
        let mut folders = session.info.all_folders.iter().chain(&session.info.first_folder);
        if folders.any(|folder| self.options.excludes(folder)) {
            *progress = Progress {
                copy: None,
                state: SessionState { stamp: pending.listed.stamp, kind: Kind::Excluded, ..Default::default() },
            };
            return Ok(());
        }
        if session.is_first && session.is_empty() {
            if !session.info.unknown.is_empty() {
                let kinds: Vec<_> =
                    session.info.unknown.values().flat_map(BTreeMap::keys).map(String::as_str).collect();
                return Err(Error::Refused(format!(
                    "{NO_MESSAGE}, only records of unknown kinds: {}",
                    kinds.join(", ")
                )));
            }
            (state.stamp, state.kind, state.problem) = (pending.listed.stamp, Kind::Empty, Some(NO_MESSAGE.into()));
            return Ok(());
        }
        let id = session.id().map_err(Error::Refused)?;
        state.ids = vec![id.clone()];
        if let Some(own) = &session.info.subagent {
            // Another sub-agent may name this one as its parent.
            self.ledger.parents.insert(session.agent.chat_id(own), id);
            state.kind = Kind::Subagent;
            self.subagents.push(Subagent { key: (key(pending.file), pending.listed.clone()), session });
            return Ok(());
        }
        (state.origin, state.is_background) = (session.info.origin, session.info.is_background);
        state.title = self.title_hash(pending.file, &id);
        if let Some(title) = self.titles.get(pending.file, session_of(&id)) {
            session.info.title = Some(title.clone());
        }
        if session.is_first {
            progress.copy = None;
            progress.copy = self.open(&id, &session)?;
        }
        let Some((mut copy, lock)) = progress.copy.take() else {
            state.stamp = if session.is_first || self.is_deleted(&id) { pending.listed.stamp } else { 0 };
            return Ok(());
        };
        if self.history.store.locks.is_open(&id) && copy.would_overflow(&session) {
            return Ok(());
        }
        copy.add(&mut session, is_last)?;
        if !is_last {
            progress.copy = Some((copy, lock));
            return Ok(());
        }
        let written = match self.owners.get(session_of(&id)) {
            Some(owner) => {
                session.messages = copy.into_unwritten();
                vec![(id.clone(), self.history.join(owner, &id, &session, self.options.record_edits)?)]
            }
            None => copy.finish(&session)?,
        };
        (state.stamp, state.ids) = (pending.listed.stamp, written.iter().map(|(id, _)| id.clone()).collect());
        written.into_iter().for_each(|(id, written)| self.count(id, written));
        Ok(())
    }

    /// Opens the copy `id` to update it; none if the user has deleted the session.
    fn open(&mut self, id: &str, Session { agent, info, .. }: &Session) -> Result<Option<(Copy<'a>, Lock)>> {
        let successor = info.continued_in.as_ref().map(|session| agent.chat_id(session));
        let successor = successor.filter(|next| next != id && crate::id::check(next).is_ok());
        let is_successor_deleted = successor.as_ref().is_some_and(|next| self.is_deleted(next));
        _ = match successor {
            Some(next) => self.ledger.successors.insert(id.into(), next),
            None => self.ledger.successors.remove(id),
        };
        let lock = self.history.store.locks.chat(id)?;
        if self.is_deleted(id) || (is_successor_deleted && !self.is_stored(id)) {
            return Ok(None);
        }
        // A fork repeats the secrets of the session that it was made from.
        let relatives = self.origins.entry(info.origin).or_default();
        relatives.extend((info.origin != 0).then(|| id.to_owned()));
        let mut removed = Removed::default();
        for session in relatives.iter().map(|id| session_of(id)).chain(info.forked_from.as_deref()) {
            removed.extend(self.history.store.removed_from(session)?);
        }
        let mut copy = Copy::open(self.history, id, removed, self.options.record_edits)?;
        // The session's other files must correct it too.
        copy.is_outdated |= self.outdated.contains(id);
        self.outdated.extend(copy.is_outdated.then(|| id.to_owned()));
        Ok(Some((copy, lock)))
    }

    /// Adds the sub-agents to their sessions' copies. Unless `is_last`, those whose session is not stored go on waiting.
    fn store_subagents(&mut self, is_last: bool) -> Result<()> {
        let mut by_parent = BTreeMap::<String, Vec<Subagent>>::new();
        for subagent in std::mem::take(&mut self.subagents) {
            let id = subagent.session.id().unwrap_or_default();
            by_parent
                .entry(if self.is_stored(&id) { id } else { self.ledger.resolve(&id) })
                .or_default()
                .push(subagent);
        }
        for (id, subagents) in by_parent {
            let (store, is_orphan) = (&self.history.store, !self.is_stored(&id) && !self.is_deleted(&id));
            if is_orphan && !is_last {
                self.subagents.extend(subagents);
                continue;
            }
            let (keys, sessions): (Vec<_>, Vec<_>) = subagents.into_iter().map(|it| (it.key, it.session)).unzip();
            let _lock = store.locks.chat(&id)?;
            let mut problem = is_orphan
                .then(|| format!("it is a sub-agent's, and its session {} is not in the store", session_of(&id)));
            let mut kind = if is_orphan { Kind::Orphan } else { Kind::Subagent };
            // If a buffer shows the copy, they are read again when that closes.
            if store.has(Folder::Chats, &id) && !store.locks.is_open(&id) {
                let copy = Copy::open(self.history, &id, Removed::default(), self.options.record_edits);
                match copy.and_then(|copy| guarded(|| copy.add_subagents(&sessions))) {
                    Err(error @ (Error::Refused(_) | Error::Unreadable { .. })) => {
                        (kind, problem) = (Kind::Refused, Some(error.to_string()))
                    }
                    written => self.count(id.clone(), written?),
                }
            }
            for session in sessions.iter().filter(|_| !is_orphan) {
                self.unlist_own_copy(session, &id)?;
            }
            self.settle(&id);
            for key in keys {
                let state = self.state(&key);
                (state.stamp, state.ids, state.kind, state.problem) =
                    (key.1.stamp, vec![id.clone()], kind, problem.clone());
            }
        }
        Ok(())
    }

    /// The first reader gave some sub-agents copies of their own. Those stay, as runs that belong to the `parent`.
    fn unlist_own_copy(&self, subagent: &Session, parent: &str) -> Result<()> {
        let own = subagent.info.subagent.as_ref().map(|own| subagent.agent.chat_id(own));
        let Some(own) = own.filter(|own| own != parent && self.history.store.has(Folder::Chats, own)) else {
            return Ok(());
        };
        let unlisted = self.history.edit(&own, |chat| {
            chat.set(HEADLESS, true);
            chat.set(PARENT, parent);
        });
        if matches!(unlisted, Err(Error::Unreadable { .. })) { Ok(()) } else { unlisted }
    }

    /// Gives a session that has only a hash of its folder that of a stored chat, or an excluded one, with that hash.
    fn find_folder(&mut self, info: &mut SessionInfo) {
        let Some(hash) = info.folder_hash.as_ref().filter(|_| info.first_folder.is_none()) else { return };
        let folders = self.folders.get_or_insert_with(|| {
            let entries = self.history.finder().entries(Folder::Chats).unwrap_or_default().into_iter();
            let excluded = self.options.exclude.iter().map(|folder| folder.to_string_lossy().into_owned());
            let all: HashSet<_> = entries.flat_map(|it| [it.cwd, it.project_root]).flatten().chain(excluded).collect();
            all.into_iter().map(|folder| (folder_hash(&folder), folder)).collect()
        });
        info.first_folder = folders.get(hash).cloned();
    }

    fn title_hash(&mut self, file: &SessionFile, id: &str) -> u64 {
        self.titles.get(file, own_session_of(id)).map_or(0, |title| xxh3_64(title.as_bytes()))
    }

    fn count(&mut self, id: String, written: Written) {
        let known = self.written.entry(id).or_insert(written);
        if *known == Written::Unchanged {
            *known = written;
        }
    }

    /// Notes the state of the chat that has the session of the copy `id`.
    fn settle(&mut self, id: &str) {
        self.ledger.chats.insert(id.into(), ChatState { stamp: self.stamp(id), was_open: self.is_open(id) });
    }

    fn stamp(&self, id: &str) -> i64 {
        let (store, owner) = (&self.history.store, self.owners.get(session_of(id)));
        let stamps = owner.map(String::as_str).into_iter().chain([id]).filter_map(|id| store.stamp(Folder::Chats, id));
        stamps.reduce(|sum, stamp| sum + stamp).unwrap_or_else(|| store.is_session_deleted(session_of(id)).into())
    }

    fn is_open(&self, id: &str) -> bool {
        self.history.store.locks.is_open(self.owners.get(session_of(id)).map_or(id, String::as_str))
    }

    fn is_stored(&self, id: &str) -> bool {
        self.owners.contains_key(session_of(id)) || self.history.store.has(Folder::Chats, id)
    }

    fn is_deleted(&self, id: &str) -> bool {
        !self.is_stored(id) && self.history.store.is_session_deleted(session_of(id))
    }

    fn state(&mut self, (path, listed): &(String, Listed)) -> &mut SessionState {
        self.ledger.files.entry(path.clone()).or_default().sessions.entry(listed.part.clone()).or_default()
    }
}
