//! A link ties a chat buffer to its file, and decides what to do with each snapshot of the buffer: whether to write,
//! where, and what to keep of the file. `doc/store.md` has the decision as a table.

#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::delete::Reason;
use super::recovery::TailStart;
use super::{History, Subject};
use crate::chat::fields::*;
use crate::chat::{Chat, Conversation, Kind, Message, TitleSource, align};
use crate::code::project;
use crate::mask::{Removal, Removed};
use crate::store::archive::Archive;
use crate::store::lock::Lock;
use crate::store::side::SideFile;
use crate::store::{Folder, Item, Origin};
use crate::{Error, Result, id, time};

/// Why an [`Outcome::Empty`] is no save.
pub const NOTHING_SAID: &str = "nothing has been said in this chat";

/// What a save did.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    /// Nothing has been said, so nothing was written.
    Empty,
    /// The file already says this.
    Unchanged,
    /// The chat was deleted, and the user has typed nothing since. Any new reply has joined it in the trash.
    Deleted,
    /// The file was written.
    Saved {
        /// Its id.
        save_id: String,
        /// Whether there was no such chat before.
        is_new: bool,
        /// Why the chat had to be given a new id, if it was.
        forked: Option<&'static str>,
    },
}

/// Changes whenever the host is about to forget messages that the archive should keep.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Epoch {
    /// Changes when it removes messages to save tokens.
    pub compaction: String,
    /// How many replies it has dropped because they were stopped or regenerated.
    pub discards: u64,
}

/// What a link last read or wrote.
#[derive(Debug, Default)]
struct Synced {
    /// The buffer at that moment.
    snapshot: Arc<Chat>,
    /// The fingerprint of the file at that moment; none if the link has never seen it. After a restore the file's
    /// messages differ from the buffer's, which are upgraded.
    file: Option<u64>,
    /// The file's stamp when it was last found to hold the snapshot.
    stamp: Option<i64>,
    /// The date in the file, if this link wrote it.
    updated_at: Option<i64>,
    /// Whether the snapshot holds changes that were never written, because the chat was deleted first.
    is_ahead: bool,
}

impl Synced {
    fn is_current(&self, snapshot: &Arc<Chat>) -> bool {
        !self.is_ahead && self.snapshot == *snapshot
    }

    fn has_new_draft(&self, chat: &Chat) -> bool {
        chat.draft().is_some() && chat.draft() != self.snapshot.draft()
    }

    /// Whether `file` is from before the draft that was saved. A later one with another draft is another editor's.
    fn draft_is_lost(&self, file: &Chat) -> bool {
        let is_earlier = file.get(UPDATED_AT) < self.updated_at;
        self.snapshot.draft().is_some_and(|ours| file.draft().is_none_or(|theirs| theirs != ours && is_earlier))
    }

    /// Whether the user has typed something since. A reply that was already on its way is not their doing.
    fn has_new_input(&self, chat: &Chat) -> bool {
        let last = |chat: &Chat| chat.prompts().last().map(|prompt| prompt.text().into_owned());
        self.has_new_draft(chat)
            || chat.prompts().count() > self.snapshot.prompts().count()
            || last(chat) != last(&self.snapshot)
    }
}

/// One chat buffer's link to its file.
#[derive(Debug, Default)]
pub struct Link {
    id: String,
    /// The ids that it had before it forked, which snapshots still on their way carry.
    former_ids: Vec<String>,
    synced: Option<Synced>,
    latest: Option<(Arc<Chat>, Epoch)>,
    /// What the host has removed since the last write.
    unarchived: Vec<Message>,
    /// The id of a copy that is yet to be made, so that every try makes the same one.
    spare_id: Option<String>,
    open_mark: Lock,
    /// The chat as last read or written. While it is here, the store need not read its file again.
    held: Option<Arc<Chat>>,
    /// The buffer may still hold secrets that have been taken out of the file.
    removal: Removal,
    /// For a chat from a recovery folder: when its editor left it there, in Unix milliseconds.
    left_ms: Option<i64>,
}

impl Link {
    /// The id that saves go to.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Reads the chat `id` for a buffer. If that is to show other messages than the file's, `shown` is their fingerprint.
    pub fn restored(history: &History, id: &str, shown: Option<u64>) -> Result<Self> {
        let stored = history.store.hold_chat(id)?;
        let synced = Some(Synced { file: shown.or_else(|| Some(stored.fingerprint())), ..Synced::default() });
        let open_mark = history.store.locks.mark_open(id);
        Ok(Self { id: id.into(), synced, open_mark, held: Some(stored), ..Self::default() })
    }

    /// Starts from a chat that was left in a recovery folder. If it has to fork, it does so as `spare_id`.
    pub(super) fn recovered(id: &str, left_ms: i64, unarchived: Vec<Message>, spare_id: String) -> Self {
        let (synced, spare_id, left_ms) = (Some(Synced::default()), Some(spare_id), Some(left_ms));
        Self { id: id.into(), synced, unarchived, spare_id, left_ms, ..Self::default() }
    }

    /// For a buffer that shows a fork which is not stored. If it is ever saved, it has these fields and this archive.
    pub(crate) fn unstored(id: &str, fork: Conversation) -> Self {
        let (removal, held) = (Removal::new(Removed::of(&fork.chat)), Some(Arc::new(fork.chat)));
        Self { id: id.into(), held, removal, unarchived: fork.archived, ..Self::default() }
    }

    /// The chat as this link last read or wrote it.
    pub(crate) fn held(&self) -> Option<Arc<Chat>> {
        self.held.clone()
    }

    /// Takes the latest snapshot as saved, so that only what happens from now on is written.
    pub(crate) fn take_as_saved(&mut self) {
        if let Some((synced, (latest, _))) = self.synced.as_mut().zip(self.latest.as_ref()) {
            let latest = self.removal.chat(latest);
            synced.is_ahead |= synced.snapshot != latest && *synced.snapshot != Chat::default();
            synced.snapshot = latest;
        }
    }

    /// The secrets that it keeps out of whatever it writes.
    pub(crate) fn removed(&self) -> &Removed {
        self.removal.removed()
    }

    /// Hears that these have been taken out of the file, and says whether that is news. From then on it is as if the
    /// buffer had never held them.
    pub(crate) fn learn_removed(&mut self, removed: Removed) -> bool {
        if !self.removal.learn(removed) {
            return false;
        }
        if let Some(synced) = &mut self.synced {
            let file = self.held.iter().chain([&synced.snapshot]).find(|chat| Some(chat.fingerprint()) == synced.file);
            synced.file = file.map(|file| self.removal.chat(file).fingerprint()).or(synced.file);
            synced.snapshot = self.removal.chat(&synced.snapshot);
        }
        self.held = self.held.as_ref().map(|held| self.removal.chat(held));
        true
    }

    /// Takes in the buffer's state. What has gone since an earlier `epoch` is archived; what has gone within one, such
    /// as an attachment that the user took out, is meant to go.
    pub fn observe(&mut self, id: &str, snapshot: Arc<Chat>, epoch: Epoch) {
        if id != self.id && !self.former_ids.iter().any(|former| former == id) {
            *self = Self { id: id.into(), ..Self::default() };
        }
        if let Some((before, earlier)) = self.latest.as_ref().filter(|(_, earlier)| *earlier != epoch) {
            let mut gone = snapshot.missing_messages(before);
            let is_last_reply =
                |message: &mut Message| message.kind() == Kind::Reply && before.messages.last() == Some(message);
            let discarded = gone.pop_if(|message| earlier.discards != epoch.discards && is_last_reply(message));
            if earlier.compaction != epoch.compaction {
                self.unarchived.append(&mut gone);
            }
            self.unarchived.extend(discarded.as_ref().map(Message::as_discarded));
        }
        self.latest = Some((snapshot, epoch));
    }

    /// The latest snapshot, and what the archive is still owed.
    pub(crate) fn unsaved(&self) -> Option<(&Arc<Chat>, &[Message])> {
        self.latest.as_ref().map(|(chat, _)| (chat, self.unarchived.as_slice()))
    }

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

    /// Where the latest snapshot goes on from the file, if the file needs no more than the rest added.
    pub(crate) fn tail_start(&self) -> Option<TailStart> {
        let (synced, (latest, _)) = self.synced.as_ref().zip(self.latest.as_ref())?;
        let (saved, fingerprint) = (&synced.snapshot.messages, synced.snapshot.fingerprint());
        let is_exact = self.unarchived.is_empty() && Some(fingerprint) == synced.file && !saved.is_empty();
        let has_only_grown = align::common_start(saved, &latest.messages) == saved.len();
        (is_exact && has_only_grown).then(|| TailStart::new(fingerprint, saved.len()))
    }

    /// Brings the file up to the latest snapshot. If `forced`, that includes a chat that has been deleted.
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
            let file = file.map(|file| self.make_room(history, file, &snapshot)).transpose()?.flatten();
            return self.write(history, file, snapshot);
        };
        let stays_deleted = !forced && !synced.has_new_input(&snapshot);
        let mut file = match file {
            Some(file) => file,
            None => match history.store.find_in_trash(Folder::Chats, &self.id) {
                Ok(item) if stays_deleted || self.left_ms.is_some_and(|left| left <= item.deleted_ms) => {
                    return self.write_to_trash(history, item, snapshot);
                }
                // Its pin and its archive come back with it, and so does whatever another editor has added.
                Ok(item) if history.undelete_locked(&item).is_ok() => history.store.chat(&self.id)?,
                _ if stays_deleted && self.open_mark.is_purged() => return Ok(Outcome::Deleted),
                _ => return self.write(history, None, snapshot),
            },
        };
        // A recovered link cannot know whose draft the file has, but one that was typed on or sent is not lost.
        if self.left_ms.is_some() && has_draft_of(&snapshot, &file) {
            file.set(DRAFT, None);
        }
        let was_only_our_draft = file.draft().is_some_and(|draft| Some(draft) == synced.snapshot.draft())
            && file.messages.iter().all(|message| message.kind() == Kind::System || message.is_rules())
            && file.title_source() == TitleSource::Local
            && !file.get(PINNED);
        if was_only_our_draft && !snapshot.has_content() && history.store.side_files(&*self.id)?.is_empty() {
            return self.withdraw(history);
        }
        let has_same_messages = Some(file.fingerprint()) == synced.file;
        let is_older_copy = if has_same_messages {
            synced.draft_is_lost(&file) && snapshot.draft() == synced.snapshot.draft()
        } else {
            !holds(&Conversation::new(file.clone(), history.store.archive(&*self.id)?), &synced.snapshot)
        };
        if is_older_copy {
            // Nothing that was saved can be counted on, so all of the buffer is news.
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
        // Only the other editor has gone on. This one may rename the chat, and forks if it goes on too.
        let mut renamed = file.clone();
        self.merge_title(&mut renamed, &snapshot);
        if renamed != file {
            self.held = Some(history.write(&self.id, renamed, &[])?);
        }
        Ok(Outcome::Unchanged)
    }

    /// Whether writing `snapshot` over `file` loses none of its messages: each is still there, or goes to the archive.
    fn keeps_all_of(&self, file: &Chat, snapshot: &Chat) -> bool {
        // A live buffer knows whether the file is its own. For a recovered chat, only the messages can tell.
        let archived = if self.left_ms.is_some() { &self.unarchived[..] } else { &[] };
        align::messages(&snapshot.missing_messages(file), archived).only_ours.is_empty()
    }

    /// The secrets that have been taken out of this chat's file, or out of its agent's session by way of any chat.
    fn removed_elsewhere(&self, history: &History, file: Option<&Chat>, snapshot: &Chat) -> Result<Removed> {
        // Until the first save, a file of this id may be another chat's.
        let is_ours = self.synced.is_some();
        let deleted = (is_ours && file.is_none()).then(|| history.store.chat_or_deleted(&self.id).ok()?).flatten();
        let stored = file.filter(|_| is_ours).or(deleted.as_ref());
        // This save may be the one that takes the session away from the chat.
        stored.map(|stored| history.store.remember_removed(stored)).transpose()?;
        // A session's list that cannot be read must not stop the save.
        let removed = history.store.removed_secrets(snapshot, stored);
        Ok(removed.unwrap_or_else(|_| stored.map(Removed::of).unwrap_or_default()))
    }

    /// The user has given this chat the id of an existing one. Unless it continues that one, that one moves aside.
    fn make_room(&mut self, history: &History, file: Chat, snapshot: &Chat) -> Result<Option<Chat>> {
        if snapshot.continues(&file) {
            return Ok(Some(file));
        }
        let aside = self.spare_id.get_or_insert_with(id::generate);
        if !history.store.find_chat(aside)?.is_some_and(|copy| copy.continues(&file)) {
            history.write_with_side_files(aside, file, &history.store.side_files(&*self.id)?)?;
        }
        // Its file goes too, so that it is not there twice if the write that follows fails.
        history.remove(&self.id, Reason::Superseded)?;
        self.spare_id = None;
        Ok(None)
    }

    /// The chat was only ever a draft, which the user has erased.
    fn withdraw(&mut self, history: &History) -> Result<Outcome> {
        history.remove(&self.id, Reason::Superseded)?;
        (self.synced, self.held) = (None, None);
        Ok(Outcome::Empty)
    }

    /// The chat stays deleted, but whoever brings it back gets what has come in since.
    fn write_to_trash(&mut self, history: &History, item: Item, snapshot: Arc<Chat>) -> Result<Outcome> {
        let synced = self.synced.as_ref().expect("only a chat that was saved can have been deleted");
        let deleted = match history.store.trashed_conversation(&item) {
            Err(Error::Unreadable { .. }) => None,
            deleted => Some(deleted?),
        };
        let is_quiet = !synced.is_ahead && synced.snapshot.fingerprint() == snapshot.fingerprint();
        let is_held = |deleted: &Conversation| {
            holds(&Conversation::new(deleted.chat.clone(), deleted.archived.clone()), &snapshot)
        };
        if is_quiet && self.unarchived.is_empty() && deleted.as_ref().is_some_and(is_held) {
            return Ok(Outcome::Deleted);
        }
        // What another editor added before it was deleted is not written over: this version goes beside it.
        let file = deleted.map(|deleted| deleted.chat);
        let file = file.filter(|file| Some(file.fingerprint()) == synced.file || self.keeps_all_of(file, &snapshot));
        let item = if file.is_some() { item } else { history.store.unused_item(item) };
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
        let outcome = if file.as_ref() == Some(&chat) {
            Outcome::Unchanged
        } else {
            let spoke = self.synced.as_ref().is_none_or(|synced| {
                synced.snapshot.fingerprint() != snapshot.fingerprint() || synced.has_new_draft(&snapshot)
            });
            if spoke || file.is_none() {
                chat.set(UPDATED_AT, time::now());
                history.rank_first(&mut chat);
                project::set_checkout(&mut chat);
            }
            history.keep_date(&self.id, &mut chat);
            self.held = Some(history.write(&self.id, chat.clone(), &self.unarchived)?);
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
        // Of the file, the fork takes only the fields that no buffer knows, such as where its project has been.
        let mut base = file.or_else(|| self.held.as_deref().cloned()).unwrap_or_default();
        base.set(TITLE, None);
        base.set(SOURCE, None);
        let mut chat = self.laid_over(base, false, &snapshot);
        chat.set(PARENT, self.id.as_str());
        project::set_checkout(&mut chat);
        let mut side_files = Subject::from(&*self.id).side_files_for_copy(&history.store, Some(&chat))?;
        let mut archive: Archive = side_files.take()?;
        archive.join(Archive::new(&self.unarchived), Origin::Own);
        side_files.set(&archive)?;
        let id = self.spare_id.get_or_insert_with(id::generate).clone();
        let id = history.add_new(id, chat, &side_files)?;
        self.held = history.store.hold_chat(&id).ok();
        self.former_ids.push(std::mem::replace(&mut self.id, id));
        self.open_mark = Lock::default();
        self.sync(history, snapshot, None);
        Ok(Outcome::Saved { save_id: self.id.clone(), is_new: true, forked: Some(why) })
    }

    fn sync(&mut self, history: &History, snapshot: Arc<Chat>, updated_at: Option<i64>) {
        self.unarchived.clear();
        self.spare_id = None;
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

    /// What to write: `snapshot`, with the fields that only a file has. Without a `file`, those come from the last one.
    fn merge(&self, file: Option<Chat>, snapshot: &Chat) -> Chat {
        let is_current_file = file.is_some();
        let base = file.or_else(|| self.held.as_deref().cloned()).unwrap_or_else(|| {
            let mut new = Chat::default();
            new.set(CREATED_AT, time::now());
            new.set(PARENT, snapshot.get(PARENT));
            new
        });
        self.laid_over(base, is_current_file, snapshot)
    }

    /// `chat` with the messages of `snapshot`, and with the fields for which the buffer counts and not the file.
    fn laid_over(&self, mut chat: Chat, is_current_file: bool, snapshot: &Chat) -> Chat {
        // Another editor's draft stays unless this one has its own, and its `meta` unless this one has changed it.
        let synced = self.synced.as_ref().filter(|_| is_current_file);
        let keeps_draft = synced.is_some_and(|synced| synced.has_new_draft(&chat) && !synced.has_new_draft(snapshot));
        let keeps_meta =
            synced.is_some_and(|synced| !synced.is_ahead && synced.snapshot.get(META) == snapshot.get(META));
        let (draft, meta) = (chat.get(DRAFT).map(str::to_owned), chat.get(META).clone());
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
fn holds(stored: &Conversation, chat: &Chat) -> bool {
    let said = chat.messages.iter().filter(|message| message.is_said());
    align::messages(said, stored.messages().map(|(_, message)| message)).only_ours.is_empty()
}

/// Whether the draft of `earlier` is part of the draft of `chat`, or of a prompt that `chat` has gained.
fn has_draft_of(chat: &Chat, earlier: &Chat) -> bool {
    let sent = chat.prompts().skip(earlier.prompts().count()).map(Message::text);
    earlier.draft().is_some_and(|draft| sent.chain(chat.draft().map(Into::into)).any(|text| text.contains(draft)))
}
