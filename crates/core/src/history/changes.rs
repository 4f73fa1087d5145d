//! Changes to a saved chat that do not come from its buffer.

use std::collections::HashSet;

use serde_json::Value;

use super::History;
use super::scan::chat_record;
use crate::chat::message::Message;
use crate::chat::{Chat, TitleSource};
use crate::store::summaries::SummaryEntry;
use crate::store::{Shelf, files};
use crate::{Error, Result, id, time};

impl History {
    /// Writes a chat after adding `archived` to its archive. The caller holds its lock, unless the id is new.
    pub(crate) fn write(&self, id: &str, chat: &mut Chat, archived: &[Value]) -> Result<()> {
        let files = || {
            let is_new = [Shelf::Chats, Shelf::Archive].iter().all(|&shelf| self.store.metadata(shelf, id).is_none());
            self.store.extend_archive(id, archived)?;
            let written = self.store.write_chat(id, chat);
            if written.is_err() && is_new {
                // Nothing would ever show an archive without a chat, or remove it.
                let _ = self.store.path(Shelf::Archive, id).and_then(|path| files::remove(&path));
            }
            written?;
            Ok(self.store.metadata(Shelf::Chats, id).map(|file| chat_record(id, chat, &file)))
        };
        self.change(files, |catalog, record| {
            catalog.write(|| self.put(catalog, Shelf::Chats, id, record.as_ref()))?;
            self.refresh(catalog, Shelf::Archive, id)?;
            let Some(summary) = catalog.get(Shelf::Summaries, id)? else { return Ok(()) };
            if let Some(record) = record.as_ref().filter(|record| record.entry.title != summary.entry.title) {
                let renamed = SummaryEntry { chat_title: record.entry.title.clone(), ..summary.entry.into() };
                self.store.edit_summary_index(|index| renamed.merge_into(index))?;
                self.reread(catalog, Shelf::Summaries, &[id.into()])?;
            }
            Ok(())
        })
        .map(drop)
    }

    /// Gives a chat a title. One that the user chose gives way only to the user, or if `forced`.
    pub fn retitle(&self, id: &str, title: &str, source: TitleSource, forced: bool) -> Result<()> {
        if title.trim().is_empty() {
            return Err(Error::Refused("a title cannot be empty".into()));
        }
        self.edit(id, |chat| {
            if forced || source == TitleSource::User || chat.title_source() != TitleSource::User {
                chat.set_title(title, source);
            }
        })
    }

    /// Pins a chat to the top of the list and saves it from expiry, or undoes that.
    pub fn pin(&self, id: &str, pinned: bool) -> Result<()> {
        self.edit(id, |chat| chat.set_extra("pinned", pinned.then_some(true)))
    }

    /// Copies a chat, and returns the copy's id.
    pub fn duplicate(&self, id: &str, title: Option<&str>) -> Result<String> {
        let mut copy = self.store.chat(id)?;
        match title.filter(|title| !title.trim().is_empty()) {
            Some(title) => copy.set_title(title, TitleSource::User),
            None => copy.set_title(&format!("{} (1)", copy.title()), TitleSource::User),
        }
        self.add_copy(id::generate(), copy, &self.store.archive(id)?)
    }

    /// Makes a new chat that ends at message number `last` (from 1), or at the end, and returns its id.
    pub fn fork(&self, id: &str, last: Option<usize>) -> Result<String> {
        let mut fork = self.store.chat(id)?.upgraded();
        let count = fork.raw_messages().len();
        if let Some(last) = last {
            if !(1..=count).contains(&last) {
                return Err(Error::Refused(format!("chat {id} has no message {last}: it has {count}")));
            }
            fork.end_at(last);
        }
        fork.set_extra("draft", Value::Null);
        if !fork.has_content() {
            return Err(Error::Refused("nothing has been said by that message, so there is nothing to fork".into()));
        }
        fork.set_extra("parent", id);
        fork.set_title(&format!("{} (fork)", fork.title()), fork.title_source());
        let archived = self.archive_for_fork(id, &fork)?;
        self.add_copy(id::generate(), fork, &archived)
    }

    /// The archive of `source`, less what came after the fork's last turn and what the fork still holds.
    pub(super) fn archive_for_fork(&self, source: &str, fork: &Chat) -> Result<Vec<Value>> {
        let last_turn = fork.messages().rfind(|message| message.is_said()).and_then(Message::cycle);
        let held: HashSet<_> = fork.messages().map(|message| (message.cycle(), message.identity())).collect();
        let mut archived = self.store.archive(source)?;
        archived.retain(|message| {
            let (turn, identity) = (Message(message).cycle(), Message(message).identity());
            last_turn.is_none_or(|last| turn <= Some(last)) && !held.contains(&(turn, identity))
        });
        Ok(archived)
    }

    /// Stores `copy` under the new `id`, with `archived` as its archive.
    pub(super) fn add_copy(&self, id: String, mut copy: Chat, archived: &[Value]) -> Result<String> {
        let now = time::now();
        self.rank_first(&mut copy);
        copy.set("updated_at", now);
        copy.set_extra("created_at", now);
        // An agent's session cannot be shared: it would hear both continuations.
        for key in ["pinned", "restored_at", "acp_session", "request_session"] {
            copy.set_extra(key, Value::Null);
        }
        self.write(&id, &mut copy, archived)?;
        Ok(id)
    }

    fn edit(&self, id: &str, edit: impl FnOnce(&mut Chat)) -> Result<()> {
        let _lock = self.store.locks.chat(id)?;
        let before = self.store.chat(id)?;
        let mut chat = before.clone();
        edit(&mut chat);
        if chat == before {
            return Ok(());
        }
        self.keep_date(id, &mut chat);
        self.write(id, &mut chat, &[])
    }

    /// A file with no date of its own is dated by its time, which a rewrite would move.
    pub(super) fn keep_date(&self, id: &str, chat: &mut Chat) {
        if let Some(file) = self.store.metadata(Shelf::Chats, id).filter(|_| !chat.get("updated_at").is_number()) {
            chat.set("updated_at", chat_record(id, chat, &file).entry.updated_at);
        }
    }
}
