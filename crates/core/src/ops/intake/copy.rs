//! Writes what has been read of a session into its copy.
//!
//! A copy holds at most [`MAX_WEIGHT`]. The older turns of a longer session are in *parts*, which are chats of their own,
//! so that no operation needs the whole session in memory.

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::accounts;
use super::merge::{self, Reading};
use super::reconcile::{self, Update};
use crate::chat::fields::*;
use crate::chat::{Chat, Conversation, Kind, Message, TitleSource, align, local_title};
use crate::code::edits::Record;
use crate::mask::{Pass, Removal, Removed};
use crate::ops::History;
use crate::sources::agents::{Fork, MAX_WEIGHT, Session, SessionInfo, prompts, session_of, weight};
use crate::store::archive::Archive;
use crate::store::side::SideFile;
use crate::store::{Folder, part_id};
use crate::{Error, Result};

const PART_WEIGHT: usize = MAX_WEIGHT / 2;

/// What has become of a session that was read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Written {
    Added,
    Updated,
    Unchanged,
}

/// A session's copy while it is being updated. The caller holds its lock.
pub struct Copy<'a> {
    history: &'a History,
    pub id: String,
    /// The copy as its files have it; empty if it is new.
    stored: Conversation,
    /// The stored messages that have not moved into a part.
    rest: Vec<Message>,
    /// The messages that have been read, and are in no part.
    unwritten: Vec<Message>,
    info: SessionInfo,
    /// How many of the parts this reading has passed.
    passed: usize,
    removed: Removed,
    /// Whether an earlier reader made the copy.
    pub is_outdated: bool,
    keeps_edits: bool,
}

impl<'a> Copy<'a> {
    /// `removed` are further secrets to keep out of it.
    pub fn open(history: &'a History, id: &str, mut removed: Removed, keeps_edits: bool) -> Result<Self> {
        let stored = match history.store.conversation(id) {
            Err(Error::NotFound { .. }) => Conversation::default(),
            stored => stored?,
        };
        removed.extend(history.store.removed_from(session_of(id))?);
        removed.extend(Removed::of(&stored.chat));
        let (info, rest) =
            (SessionInfo::of(&stored.chat), Removal::new(removed.clone()).messages(&stored.chat.messages));
        let is_outdated = !stored.chat.messages.is_empty() && info.reader < crate::sources::agents::READER;
        Ok(Self {
            history,
            id: id.into(),
            stored,
            rest,
            unwritten: Vec::new(),
            info,
            passed: 0,
            removed,
            is_outdated,
            keeps_edits,
        })
    }

    fn related(&self, id: &str) -> Result<Self> {
        let copy = Self::open(self.history, id, self.removed.clone(), self.keeps_edits)?;
        Ok(Self { is_outdated: copy.is_outdated || self.is_outdated, ..copy })
    }

    /// Takes the next messages of a session, and writes those that belong in parts.
    pub fn add(&mut self, session: &mut Session, is_last: bool) -> Result<()> {
        if session.is_first && session.is_resumed {
            self.passed = self.info.parts.len();
        }
        self.unwritten.extend(self.masked(&std::mem::take(&mut session.messages)));
        while self.passed < self.info.parts.len() && (is_last || weight(&self.unwritten) > PART_WEIGHT * 3 / 2) {
            self.update_part(session)?;
        }
        while weight(&self.unwritten) > MAX_WEIGHT {
            self.add_part(session)?;
        }
        Ok(())
    }

    /// The messages of the session that are in no part.
    pub fn into_unwritten(self) -> Vec<Message> {
        self.unwritten
    }

    /// Whether more messages would add a part, and so take messages out of the copy.
    pub fn would_overflow(&self, session: &Session) -> bool {
        let reads_parts = !session.is_resumed && self.passed < self.info.parts.len();
        !reads_parts && weight(self.unwritten.iter().chain(&session.messages)) > MAX_WEIGHT
    }

    /// Writes the copy and the session's forks. Returns each chat's id, the one that follows the session's file first.
    pub fn finish(mut self, session: &Session) -> Result<Vec<(String, Written)>> {
        let read = self.chat(session, self.unwritten.clone());
        let own_messages = session.forks.iter().flat_map(|fork| &fork.messages[fork.shared..]).cloned();
        let (withdrawn, forked) = (self.masked(&session.withdrawn), self.masked(&Vec::from_iter(own_messages)));
        let is_same_file = self.info.file == session.info.file;
        let erases = session.erases_turns && (is_same_file || self.info.file.is_empty());
        let reading = Reading { withdrawn: &withdrawn, forked: &forked, erases, ..self.reading(session) };
        let Update { mut chat, archive, diverges_at } = self.updated(read, reading);
        if let Some(shared) = diverges_at.filter(|_| !is_same_file) {
            let fork = Fork { messages: std::mem::take(&mut self.unwritten), shared };
            return Ok(Vec::from_iter(self.write_fork(session, &fork, true)?));
        }
        let mut written = vec![(self.id.clone(), Written::Unchanged)];
        // The forks go first, since their turns leave the copy.
        for fork in &session.forks {
            written.extend(self.write_fork(session, fork, false)?);
        }
        written[0].1 = if self.history.store.locks.is_open(&self.id) {
            let read = self.chat(session, self.unwritten.clone());
            self.history.keep_pending(&self.id, &self.stored, &read, self.accounts(session), &self.removed)?
        } else {
            self.fit(session, &mut chat)?;
            self.write(chat, archive, &[&session.accounts])?
        };
        Ok(written)
    }

    /// Adds the words and edits of sub-agents, each message to the part of its time.
    pub fn add_subagents(mut self, subagents: &[Session]) -> Result<Written> {
        let (accounts, mut written) = (Vec::from_iter(subagents.iter().map(|it| &it.accounts)), Written::Unchanged);
        let ends = self.info.parts.clone();
        for number in 0..=ends.len() {
            let is_own = |unit: &align::Unit| ends.partition_point(|&end| Some(end) < unit[0].said_at()) == number;
            let own = |session: &Session| {
                align::units(&session.messages).into_iter().filter(is_own).flatten().cloned().collect()
            };
            let lists: Vec<Vec<_>> = subagents.iter().map(own).filter(|list: &Vec<_>| !list.is_empty()).collect();
            if lists.is_empty() && number < ends.len() {
                continue;
            }
            let mut part = (number < ends.len()).then(|| self.related(&part_id(&self.id, number + 1))).transpose()?;
            let copy = part.as_mut().unwrap_or(&mut self);
            if !copy.history.store.has(Folder::Chats, &copy.id) {
                continue;
            }
            let (mut chat, was_as_read) = (copy.stored.chat.clone(), copy.is_as_read());
            chat.messages = copy.rest.clone();
            reconcile::add_subagents(&mut chat, was_as_read, lists.iter().map(|list| copy.masked(list)));
            subagents.iter().for_each(|subagent| subagent.outcomes.add_to(&mut chat));
            if let Some(subagent) = subagents.first().filter(|_| number == ends.len()) {
                copy.fit(subagent, &mut chat)?;
            }
            if copy.write(chat, copy.stored.archived.clone(), &accounts)? != Written::Unchanged {
                written = Written::Updated;
            }
        }
        Ok(written)
    }

    /// Moves the oldest messages of the updated copy into parts, until it is light enough.
    fn fit(&mut self, session: &Session, chat: &mut Chat) -> Result<()> {
        let mut info = SessionInfo::of(chat);
        let is_as_read = info.describes(chat);
        (self.rest, self.unwritten) = (Vec::new(), std::mem::take(&mut chat.messages));
        while is_as_read && weight(&self.unwritten) > MAX_WEIGHT {
            self.add_part(session)?;
        }
        chat.messages = std::mem::take(&mut self.unwritten);
        if is_as_read && !self.info.parts.is_empty() {
            (info.parts, info.opening) = (self.info.parts.clone(), self.info.opening.clone());
            if let Some(title) = info.opening.as_ref().filter(|_| chat.title_source() == TitleSource::Local) {
                chat.set_title(title, TitleSource::Local);
            }
            reconcile::attach(info, chat);
        }
        Ok(())
    }

    fn update_part(&mut self, session: &Session) -> Result<()> {
        let (end, part) = (self.info.parts[self.passed], self.related(&part_id(&self.id, self.passed + 1))?);
        let count = match part.rest.is_empty() {
            true => self.unwritten.iter().take_while(|message| message.said_at() <= Some(end)).count(),
            false => shared_start(&part.rest, &self.unwritten, self.reading(session)).1,
        };
        let (stored, read) = (part.rest.clone(), Vec::from_iter(self.unwritten.drain(..count)));
        self.passed += 1;
        let is_deleted = stored.is_empty() && self.history.store.is_session_deleted(session_of(&part.id));
        if read.is_empty() || is_deleted { Ok(()) } else { self.write_part(part, session, &stored, &read).map(drop) }
    }

    fn add_part(&mut self, session: &Session) -> Result<()> {
        let read = Vec::from_iter(self.unwritten.drain(..part_length(&self.unwritten)));
        let stored = Vec::from_iter(self.rest.drain(..shared_start(&self.rest, &read, self.reading(session)).0));
        self.passed = self.info.parts.len() + 1;
        let end = self.write_part(self.related(&part_id(&self.id, self.passed))?, session, &stored, &read)?;
        self.info.parts.push(end);
        Ok(())
    }

    /// Writes the part that has just been passed, and returns when it ends.
    fn write_part(&mut self, part: Self, session: &Session, stored: &[Message], read: &[Message]) -> Result<i64> {
        let messages = merge::merged(stored, &[], &Reading { messages: read, ..self.reading(session) }).messages;
        let mut chat = part.chat(session, messages);
        let opening = self.info.opening.get_or_insert_with(|| prompts::opening(&chat));
        let title = if chat.title_source() == TitleSource::Local { opening.clone() } else { chat.title() };
        chat.set_title(&format!("{title} (part {})", self.passed), TitleSource::Llm);
        let end = chat.messages.iter().rev().find_map(Message::said_at).unwrap_or(session.file_time);
        chat.set(UPDATED_AT, end);
        chat.set(CREATED_AT, chat.messages.iter().find_map(Message::said_at));
        chat.set(PARENT, None);
        [COMMITS, PULL_REQUESTS].into_iter().for_each(|field| chat.set(field, None));
        chat.keep_local_fields(&part.stored.chat);
        reconcile::attach(SessionInfo { reader: session.info.reader, ..SessionInfo::default() }, &mut chat);
        let _lock = self.history.store.locks.chat(&part.id)?;
        let moved = self.history.store.edits(&self.id).unwrap_or_default();
        part.write(chat, part.stored.archived.clone(), &[&moved, &session.accounts]).map(|_| end)
    }

    /// A fork's id comes from when and where it began, and so is the same on every machine and after a redaction.
    fn write_fork(&self, session: &Session, fork: &Fork, has_file: bool) -> Result<Option<(String, Written)>> {
        let first = &fork.messages[fork.shared];
        let hash = xxh3_64(
            format!("{:?}{}", first.said_at().ok_or(fork.shared), first.details()["_meta"]["follows"]).as_bytes(),
        );
        let (store, id) = (&self.history.store, format!("{}~{:08x}", self.id, hash as u32));
        let _lock = store.locks.chat(&id)?;
        if !store.has(Folder::Chats, &id) && store.is_session_deleted(session_of(&id)) {
            return Ok(Some((id, Written::Unchanged)));
        }
        let copy = self.related(&id)?;
        let mut read = copy.chat(session, copy.masked(&fork.messages));
        read.set(PARENT, &*self.id);
        let opening = self.info.opening.clone().filter(|_| read.title_source() == TitleSource::Local);
        let inherited = opening.unwrap_or_else(|| read.title());
        let prompt = read.messages.iter().skip(fork.shared).find(|message| message.kind() == Kind::Prompt);
        let own = prompt.and_then(|prompt| local_title::of_fork(&inherited, &prompt.text()));
        read.set_title(&own.unwrap_or(inherited + local_title::FORK_ENDING), TitleSource::Llm);
        if has_file {
            // It may have gone on in another folder.
            read.set(CWD, session.info.folder.as_deref());
            crate::code::project::set_from_cwd(&mut read);
        } else {
            read.set(UPDATED_AT, read.messages.iter().rev().find_map(Message::said_at).or(read.get(UPDATED_AT)));
            SessionInfo { reader: session.info.reader, ..SessionInfo::default() }.attach(&mut read);
        }
        if store.locks.is_open(&id) {
            let written = self.history.keep_pending(&id, &copy.stored, &read, copy.accounts(session), &copy.removed)?;
            return Ok(Some((id, written)));
        }
        // Of a file with several branches, all that was taken back is in the archive of the session's own copy.
        let (withdrawn, reading) = (copy.masked(&session.withdrawn), copy.reading(session));
        let reading = if has_file {
            Reading { withdrawn: &withdrawn, ..reading }
        } else {
            Reading { forked: &withdrawn, ..reading }
        };
        let Update { chat, archive, .. } = copy.updated(read, reading);
        Ok(Some((id, copy.write(chat, archive, &[&session.accounts])?)))
    }

    fn updated(&self, read: Chat, reading: Reading) -> Update {
        let mut rest = Conversation { chat: self.stored.chat.clone(), archived: self.masked(&self.stored.archived) };
        rest.chat.messages = self.rest.clone();
        reconcile::updated_copy(&rest, self.is_as_read(), read, reading)
    }

    fn is_as_read(&self) -> bool {
        self.info.describes(&self.stored.chat)
    }

    fn chat(&self, session: &Session, messages: Vec<Message>) -> Chat {
        session.chat(&self.id, messages)
    }

    fn reading<'s>(&self, session: &'s Session) -> Reading<'s> {
        let corrects: Option<&FxHashSet<i64>> = self.is_outdated.then_some(&session.times);
        Reading { corrects, overrules: self.is_outdated, ..Reading::default() }
    }

    fn accounts<'s>(&self, session: &'s Session) -> Option<&'s Record> {
        self.keeps_edits.then_some(&session.accounts)
    }

    fn masked(&self, messages: &[Message]) -> Vec<Message> {
        Removal::new(self.removed.clone()).messages(messages)
    }

    fn write(&self, chat: Chat, archive: Vec<Message>, accounts: &[&Record]) -> Result<Written> {
        let accounts = if self.keeps_edits { accounts } else { &[] };
        self.history.write_reading(
            &self.id,
            &self.stored,
            Conversation { chat, archived: archive },
            accounts,
            &self.removed,
        )
    }
}

impl History {
    /// Writes what has changed from `stored` to `updated`, with the agent's `accounts` and without the `removed` secrets.
    pub(in crate::ops) fn write_reading(
        &self,
        id: &str,
        stored: &Conversation,
        mut updated: Conversation,
        accounts: &[&Record],
        removed: &Removed,
    ) -> Result<Written> {
        if !removed.is_empty() {
            let (info, is_as_read) =
                (SessionInfo::of(&updated.chat), SessionInfo::of(&updated.chat).describes(&updated.chat));
            (updated.chat, updated.archived) =
                reconcile::without_removed(removed.clone(), updated.chat, &updated.archived);
            if is_as_read && !info.describes(&updated.chat) {
                SessionInfo::of(&updated.chat).attach(&mut updated.chat);
            }
        }
        // A damaged record is left for the user to see, and must not keep the session out.
        let record = self.store.edits(id).ok();
        let record = record.map(|old| (accounts::updated(&old, stored, &updated, accounts), old));
        let mut record = record.filter(|(new, old)| new.list != old.list).map(|(new, _)| new);
        record.iter_mut().filter(|_| !removed.is_empty()).for_each(|record| _ = record.mask(&mut Pass::new(removed)));
        let is_new = !self.store.has(Folder::Chats, id);
        let has_news = updated.chat.messages != stored.chat.messages || updated.archived != stored.archived;
        let written = match has_news || updated.chat.title() != stored.chat.title() {
            _ if is_new => Written::Added,
            true => Written::Updated,
            false => Written::Unchanged,
        };
        let side_files = || {
            if updated.archived != stored.archived {
                self.store
                    .write_side_file(id, &self.store.side_file::<Archive>(id)?.with_messages(&updated.archived))?;
            }
            record.iter().try_for_each(|record| self.store.write_side_file(id, record))
        };
        if is_new || reconcile::differs(&updated.chat, &stored.chat) {
            self.index.handover.offer(id, self.write_after(id, updated.chat.clone(), side_files)?);
        } else if has_news || record.is_some() {
            self.change(id, |_| side_files())?;
        }
        Ok(written)
    }

    /// A buffer that shows a chat owns its file. What the session has gained meanwhile waits in the chat's archive.
    pub(super) fn keep_pending(
        &self,
        id: &str,
        stored: &Conversation,
        session: &Chat,
        accounts: Option<&Record>,
        removed: &Removed,
    ) -> Result<Written> {
        let updated = Conversation { chat: stored.chat.clone(), archived: reconcile::with_pending(stored, session) };
        // The chat is not masked here, since that would write its file.
        let archived = Removal::new(removed.clone()).messages(&updated.archived);
        let mut accounts = accounts.cloned().unwrap_or_default();
        (!removed.is_empty()).then(|| accounts.mask(&mut Pass::new(removed)));
        self.write_reading(id, stored, Conversation { archived, ..updated }, &[&accounts], &Removed::default())
    }
}

/// How many messages of each list it takes to reach the last one that they share.
fn shared_start(ours: &[Message], theirs: &[Message], reading: Reading) -> (usize, usize) {
    let (ours, theirs) = (align::units(ours), align::units(theirs));
    let partners = align::readings(&ours, &theirs, reading.corrects);
    let last = partners.iter().enumerate().rev().find_map(|(own, their)| Some((own + 1, (*their)? + 1)));
    let count = |units: &[align::Unit]| units.iter().map(|unit| unit.len()).sum();
    last.map_or((0, 0), |(own, their)| (count(&ours[..own]), count(&theirs[..their])))
}

/// How many of these messages make a part. It ends before a prompt, unless that would make it small.
fn part_length(messages: &[Message]) -> usize {
    let (mut count, mut total, mut turn_start) = (0, 0, None);
    for unit in align::units(messages) {
        if unit[0].kind() == Kind::Prompt && total > PART_WEIGHT / 2 {
            turn_start = Some(count);
        }
        total += weight(unit);
        if total > PART_WEIGHT && count > 0 {
            break;
        }
        count += unit.len();
    }
    turn_start.unwrap_or(count)
}
