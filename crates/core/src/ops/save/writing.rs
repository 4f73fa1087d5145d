//! Saves a link's latest snapshot: decides whether to write, where, and what to keep of the file. `doc/store.md` has
//! the decision as a table.

use std::sync::Arc;

use super::{Link, NOTHING_SAID, Outcome, Synced};
use crate::chat::fields::*;
use crate::chat::{Chat, Conversation, Kind, Message, TitleSource, align};
use crate::code::project;
use crate::mask::Removed;
use crate::ops::delete::Reason;
use crate::ops::{ChatRef, History};
use crate::store::archive::Archive;
use crate::store::lock::Lock;
use crate::store::side::SideFile;
use crate::store::{Folder, JoinSource, TrashItem};
use crate::{Error, Result, id, time};

impl Link {
    /// The chat that saving the latest snapshot would give, and what that would add to its archive. Nothing is written.
    pub(crate) fn as_if_saved(&mut self, history: &History) -> Result<Conversation> {
        let latest = self.latest.as_ref().map(|(chat, _)| Arc::clone(chat));
        let latest = latest.filter(|chat| chat.has_content()).ok_or_else(|| Error::Refused(NOTHING_SAID.into()))?;
        let file = history.store.find_chat(&self.id).ok().flatten();
        self.learn_removed(self.removed_elsewhere(history, file.as_ref(), &latest)?);
        let snapshot = self.removal.chat(&latest);
        let mut chat = self.merge(None, &snapshot);
        chat.set(SAVE_ID, self.id.as_str());
        chat.set(UPDATED_AT, time::now());
        Ok(Conversation::new(chat, self.removal.messages(&self.unarchived)))
    }

    /// Saves the latest snapshot. If `forced`, even a deleted chat is saved again.
    pub fn save(&mut self, history: &History, forced: bool) -> Result<Outcome> {
        id::check(&self.id)?;
        let Some(snapshot) = self.latest.as_ref().map(|(chat, _)| Arc::clone(chat)) else { return Ok(Outcome::Empty) };
        if !snapshot.has_content() && self.synced.is_none() {
            return Ok(Outcome::Empty);
        }
        let snapshot = self.removal.chat(&snapshot);
        self.unarchived = self.removal.messages(&self.unarchived);
        let is_current = self.synced.as_ref().is_some_and(|synced| synced.is_current(&snapshot));
        // An unchanged buffer is not enough: the file may have been removed, or replaced by an older one.
        let known = self.synced.as_ref().and_then(|synced| synced.stamp);
        if !forced && is_current && known.is_some() && known == history.store.stamp(Folder::Chats, &self.id) {
            return Ok(Outcome::Unchanged);
        }
        let lock = history.store.locks.chat(&self.id)?;
        let stamp = history.store.stamp(Folder::Chats, &self.id);
        let file = match history.store.find_chat(&self.id) {
            Err(Error::Unreadable { .. }) => {
                return self.fork(history, None, snapshot, "its file can no longer be read");
            }
            file => file?,
        };
        if self.learn_removed(self.removed_elsewhere(history, file.as_ref(), &snapshot)?) {
            drop(lock);
            return self.save(history, forced);
        }
        let Some(synced) = &mut self.synced else {
            let file = file.map(|file| self.move_aside(history, file, &snapshot)).transpose()?.flatten();
            return self.write(history, file, snapshot);
        };
        let stays_deleted = !forced && !synced.has_new_input(&snapshot);
        let mut file = match file {
            Some(file) => file,
            None => match history.store.find_in_trash(Folder::Chats, &self.id) {
                Ok(item) if stays_deleted || self.stashed_ms.is_some_and(|left| left <= item.deleted_ms) => {
                    return self.write_to_trash(history, item, snapshot);
                }
                // Undeleting restores the chat's pin and archive, and whatever another editor has added.
                Ok(item) if history.undelete_locked(&item).is_ok() => history.store.chat(&self.id)?,
                _ if stays_deleted && self.open_mark.is_purged() => return Ok(Outcome::Deleted),
                _ => return self.write(history, None, snapshot),
            },
        };
        // A recovered link cannot tell whose draft the file has. Dropping it is safe if the snapshot has its text.
        if self.stashed_ms.is_some() && has_draft_of(&snapshot, &file) {
            file.set(DRAFT, None);
        }
        let was_only_our_draft = file.draft().is_some_and(|draft| Some(draft) == synced.snapshot.draft())
            && file.messages.iter().all(|message| message.kind() == Kind::System || message.is_rules())
            && file.title_source() == TitleSource::Local
            && !file.get(PINNED);
        if was_only_our_draft && !snapshot.has_content() && history.store.side_files(&*self.id)?.is_empty() {
            return self.remove_erased_draft(history);
        }
        let has_same_messages = Some(file.fingerprint()) == synced.file;
        let is_older_copy = if has_same_messages {
            synced.draft_is_lost(&file) && snapshot.draft() == synced.snapshot.draft()
        } else {
            !has_all_said_in(&Conversation::new(file.clone(), history.store.archive(&*self.id)?), &synced.snapshot)
        };
        if is_older_copy {
            // The file has lost what was saved, so treat the whole buffer as unsaved.
            *synced = Synced::default();
        } else if is_current && (has_same_messages || !forced) {
            synced.stamp = stamp;
            self.mark_open(history);
            return Ok(Outcome::Unchanged);
        }
        let synced = self.synced.as_ref().expect("it was there above");
        let has_new_draft = synced.has_new_draft(&snapshot);
        let drafts_clash = has_new_draft && synced.has_new_draft(&file) && file.draft() != snapshot.draft();
        if !drafts_clash && (has_same_messages || self.keeps_all_of(&file, &snapshot)) {
            return self.write(history, Some(file), snapshot);
        }
        if has_new_draft || !synced.snapshot.continues(&snapshot) {
            return self.fork(history, Some(file), snapshot, "it was also continued elsewhere");
        }
        // Only another editor has continued the chat. This one may still rename it, and forks if it continues too.
        let mut renamed = file.clone();
        self.merge_title(&mut renamed, &snapshot);
        if renamed != file {
            self.cached = Some(history.write(&self.id, renamed, &[])?);
        }
        Ok(Outcome::Unchanged)
    }

    /// Whether writing `snapshot` over `file` loses none of its messages: each is still there, or goes to the archive.
    fn keeps_all_of(&self, file: &Chat, snapshot: &Chat) -> bool {
        // A live buffer knows whether the file is its own. For a recovered chat, only the messages can tell.
        let archived = if self.stashed_ms.is_some() { &self.unarchived[..] } else { &[] };
        align::messages(&snapshot.missing_messages(file), archived).only_ours.is_empty()
    }

    /// Learns what another process has redacted from the file.
    pub(crate) fn look_for_removed(&mut self, history: &History) -> Result<()> {
        let stamp = history.store.stamp(Folder::Chats, &self.id);
        let is_new_to_us = std::mem::replace(&mut self.looked_at, stamp) != stamp;
        let has_changed = is_new_to_us && self.synced.as_ref().is_some_and(|synced| synced.stamp != stamp);
        if let Some(latest) = self.latest.as_ref().filter(|_| has_changed).map(|(chat, _)| Arc::clone(chat)) {
            self.learn_removed(self.removed_elsewhere(
                history,
                history.store.find_chat(&self.id)?.as_ref(),
                &latest,
            )?);
        }
        Ok(())
    }

    /// Whether the buffer still has a secret that has been redacted.
    pub(crate) fn shows_removed(&mut self) -> bool {
        let Self { latest: Some((latest, _)), removal, .. } = self else { return false };
        !removal.removed().is_empty() && removal.chat(latest).messages != latest.messages
    }

    /// The secrets that have been redacted from this chat's file, or from its agent's session in any chat.
    fn removed_elsewhere(&self, history: &History, file: Option<&Chat>, snapshot: &Chat) -> Result<Removed> {
        // Until the first save, a file of this id may be another chat's.
        let is_ours = self.synced.is_some();
        let deleted = (is_ours && file.is_none()).then(|| history.store.chat_or_deleted(&self.id).ok()?).flatten();
        let stored = file.filter(|_| is_ours).or(deleted.as_ref());
        // Record them for the session first: this save may detach the session from the chat.
        stored.map(|stored| history.store.remember_removed(stored)).transpose()?;
        // A session's list that cannot be read must not stop the save.
        let removed = history.store.removed_secrets(snapshot, stored);
        Ok(removed.unwrap_or_else(|_| stored.map(Removed::of).unwrap_or_default()))
    }

    /// The user has given a new chat the id of the stored `file`. Unless the snapshot continues `file`, moves `file` to
    /// a new id. Returns `file` if it stays.
    fn move_aside(&mut self, history: &History, file: Chat, snapshot: &Chat) -> Result<Option<Chat>> {
        if snapshot.continues(&file) {
            return Ok(Some(file));
        }
        let aside = self.reserved_id.get_or_insert_with(id::generate);
        if !history.store.find_chat(aside)?.is_some_and(|copy| copy.continues(&file)) {
            history.write_with_side_files(aside, file, &history.store.side_files(&*self.id)?)?;
        }
        history.hand_over_summaries(&self.id, aside)?;
        // Remove the old file now, so that the chat does not exist twice if the next write fails.
        history.remove(&self.id, Reason::Superseded)?;
        self.reserved_id = None;
        Ok(None)
    }

    fn remove_erased_draft(&mut self, history: &History) -> Result<Outcome> {
        history.remove(&self.id, Reason::Superseded)?;
        (self.synced, self.cached) = (None, None);
        Ok(Outcome::Empty)
    }

    /// Writes late changes to a chat in the trash, so that they are there if it is undeleted.
    fn write_to_trash(&mut self, history: &History, item: TrashItem, snapshot: Arc<Chat>) -> Result<Outcome> {
        let synced = self.synced.as_ref().expect("only a chat that was saved can have been deleted");
        let deleted = match history.store.trashed_conversation(&item) {
            Err(Error::Unreadable { .. }) => None,
            deleted => Some(deleted?),
        };
        let is_unchanged = !synced.is_ahead && synced.snapshot.fingerprint() == snapshot.fingerprint();
        let has_snapshot = |deleted: &Conversation| {
            has_all_said_in(&Conversation::new(deleted.chat.clone(), deleted.archived.clone()), &snapshot)
        };
        if is_unchanged && self.unarchived.is_empty() && deleted.as_ref().is_some_and(has_snapshot) {
            return Ok(Outcome::Deleted);
        }
        // If another editor added to the chat before it was deleted, write a second trash item and keep the first.
        let file = deleted.map(|deleted| deleted.chat);
        let file = file.filter(|file| Some(file.fingerprint()) == synced.file || self.keeps_all_of(file, &snapshot));
        let item = if file.is_some() { item } else { history.store.with_free_name(item) };
        let mut chat = self.merge(file, &snapshot);
        chat.set(SAVE_ID, self.id.as_str());
        chat.set(UPDATED_AT, time::now());
        history.change(&self.id, |changed| {
            changed.push(item.key());
            history.store.write_trashed(&item, &chat, &self.unarchived)
        })?;
        self.sync(history, snapshot, None);
        Ok(Outcome::Deleted)
    }

    fn write(&mut self, history: &History, file: Option<Chat>, snapshot: Arc<Chat>) -> Result<Outcome> {
        let mut chat = self.merge(file.clone(), &snapshot);
        // The host's own forks are first seen here.
        let parent = snapshot.get(PARENT).filter(|_| file.is_none() && self.cached.is_none());
        if parent.and_then(|id| history.store.conversation(id).ok()).is_some_and(|it| has_all_said_in(&it, &snapshot)) {
            chat.set(UNSENT_FORK, true);
        }
        let outcome = if file.as_ref() == Some(&chat) {
            Outcome::Unchanged
        } else {
            let has_new_text = self.synced.as_ref().is_none_or(|synced| {
                synced.snapshot.fingerprint() != snapshot.fingerprint() || synced.has_new_draft(&snapshot)
            });
            if has_new_text || file.is_none() {
                chat.set(UPDATED_AT, time::now());
                history.mark_last_touched(&mut chat);
                project::set_checkout(&mut chat);
            }
            history.keep_date(&self.id, &mut chat);
            self.cached = Some(history.write(&self.id, chat.clone(), &self.unarchived)?);
            Outcome::Saved { save_id: self.id.clone(), is_new: file.is_none(), forked: None }
        };
        self.sync(history, snapshot, chat.get(UPDATED_AT));
        Ok(outcome)
    }

    fn fork(
        &mut self,
        history: &History,
        file: Option<Chat>,
        snapshot: Arc<Chat>,
        why: &'static str,
    ) -> Result<Outcome> {
        // A fork takes from the file only the fields that no buffer has, such as the project's former roots.
        let mut base = file.or_else(|| self.cached.as_deref().cloned()).unwrap_or_default();
        base.set(TITLE, None);
        base.set(SOURCE, None);
        let mut chat = self.overlay(base, false, &snapshot);
        chat.set(PARENT, self.id.as_str());
        project::set_checkout(&mut chat);
        let mut side_files = ChatRef::from(&*self.id).side_files_for_fork(&history.store, Some(&chat))?;
        let mut archive: Archive = side_files.take()?;
        archive.join(Archive::new(&self.unarchived), JoinSource::Own);
        side_files.set(&archive)?;
        let id = self.reserved_id.get_or_insert_with(id::generate).clone();
        let id = history.add_new(id, chat, &side_files)?;
        self.cached = history.store.cached_chat(&id).ok();
        self.former_ids.push(std::mem::replace(&mut self.id, id));
        self.open_mark = Lock::default();
        self.sync(history, snapshot, None);
        Ok(Outcome::Saved { save_id: self.id.clone(), is_new: true, forked: Some(why) })
    }

    fn sync(&mut self, history: &History, snapshot: Arc<Chat>, updated_at: Option<i64>) {
        self.unarchived.clear();
        self.reserved_id = None;
        let stamp = history.store.stamp(Folder::Chats, &self.id);
        self.synced = Some(Synced { file: Some(snapshot.fingerprint()), snapshot, stamp, updated_at, is_ahead: false });
        self.mark_open(history);
    }

    fn mark_open(&mut self, history: &History) {
        if !self.open_mark.is_in_place() {
            self.open_mark = history.store.locks.mark_open(&self.id);
        }
        if self.open_mark.is_purged() {
            history.store.locks.set_purged(&self.id, false);
        }
    }

    /// The chat to write: `snapshot`, with the fields that only a file has. Without `file`, they are the last file's.
    fn merge(&self, file: Option<Chat>, snapshot: &Chat) -> Chat {
        let is_current_file = file.is_some();
        let base = file.or_else(|| self.cached.as_deref().cloned()).unwrap_or_else(|| {
            let mut new = Chat::default();
            new.set(CREATED_AT, time::now());
            new.set(PARENT, snapshot.get(PARENT));
            new
        });
        self.overlay(base, is_current_file, snapshot)
    }

    /// `chat` with the messages of `snapshot`, and with the fields in which the buffer overrides the file.
    fn overlay(&self, mut chat: Chat, is_current_file: bool, snapshot: &Chat) -> Chat {
        // Another editor's draft stays unless this buffer has its own, and its `meta` unless this buffer changed it.
        let synced = self.synced.as_ref().filter(|_| is_current_file);
        let keeps_draft = synced.is_some_and(|synced| synced.has_new_draft(&chat) && !synced.has_new_draft(snapshot));
        let keeps_meta =
            synced.is_some_and(|synced| !synced.is_ahead && synced.snapshot.get(META) == snapshot.get(META));
        let (draft, meta) = (chat.get(DRAFT).map(str::to_owned), chat.get(META).clone());
        if chat.get(UNSENT_FORK) && !has_all_said_in(&Conversation::new(chat.clone(), Vec::new()), snapshot) {
            chat.set(UNSENT_FORK, None);
        }
        chat.messages.clone_from(&snapshot.messages);
        chat.take_buffer_fields(snapshot);
        keeps_draft.then(|| chat.set(DRAFT, draft.as_deref()));
        keeps_meta.then(|| chat.set(META, meta));
        self.removed().add_to(&mut chat);
        self.merge_title(&mut chat, snapshot);
        if chat.get(TITLE).is_none() || (chat.title_source() == TitleSource::Local && snapshot.get(TITLE).is_none()) {
            chat.set_title(&snapshot.title(), snapshot.title_source());
        }
        chat
    }

    /// The buffer's title counts only if it has changed, so a rename from elsewhere is not undone.
    fn merge_title(&self, chat: &mut Chat, snapshot: &Chat) {
        let changed = self.synced.as_ref().is_none_or(|synced| synced.snapshot.get(TITLE) != snapshot.get(TITLE));
        if let Some(title) =
            snapshot.get(TITLE).filter(|_| changed && snapshot.title_source().replaces(chat.title_source()))
        {
            chat.set_title(title, snapshot.title_source());
        }
    }
}

/// Whether `stored` has every prompt and reply of `chat`. A reply may have grown since, if it was still coming in.
fn has_all_said_in(stored: &Conversation, chat: &Chat) -> bool {
    let said = chat.messages.iter().filter(|message| message.is_said());
    align::messages(said, stored.messages().map(|(_, message)| message)).only_ours.is_empty()
}

/// Whether the draft of `earlier` is part of the draft of `chat`, or of a prompt that `chat` has gained.
fn has_draft_of(chat: &Chat, earlier: &Chat) -> bool {
    let sent = chat.prompts().skip(earlier.prompts().count()).map(Message::text);
    earlier.draft().is_some_and(|draft| sent.chain(chat.draft().map(Into::into)).any(|text| text.contains(draft)))
}
