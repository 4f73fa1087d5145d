//! A link ties a chat buffer to its file, and decides what to do with each snapshot of the buffer: whether to write,
//! where, and what to keep of the file. `doc/store.md` has the decision as a table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lock::Lock;
use super::recovery::TailStart;
use super::trash::Item;
use super::{Folder, Keeper, files, forks};
use crate::chat::conversation::Conversation;
use crate::chat::message::{Kind, Message};
use crate::chat::{Chat, TitleSource, seconds};
use crate::mask::{Removal, Removed};
use crate::{Error, Result, id, project, time};

/// The fields that a buffer has the last word on, at the top and under `history`. All others are the file's.
const BUFFER_FIELDS: [&str; 10] = [
    "settings",
    "adapter",
    "context_items",
    "refs",
    "schemas",
    "in_use",
    "cycle",
    "title_refresh_count",
    "cwd",
    "project_root",
];
const BUFFER_EXTRAS: [&str; 15] = [
    "groups",
    "flags",
    "watched",
    "unset_settings",
    "model_unlisted",
    "other_provider_until",
    "acp_session",
    "acp_model",
    "acp_options",
    "acp_command",
    "host_version",
    "ignore_system_prompt",
    "request_session",
    "tokens",
    "workflow_steps",
];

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
        let is_earlier = seconds(file.get("updated_at")) < self.updated_at;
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
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Reads the chat `id` for a buffer. If that is to show other messages than the file's, `shown` is their fingerprint.
    pub fn restored(keeper: &Keeper, id: &str, shown: Option<u64>) -> Result<Self> {
        let stored = keeper.store.hold_chat(id)?;
        let synced = Some(Synced { file: shown.or_else(|| Some(stored.fingerprint())), ..Synced::default() });
        let open_mark = keeper.store.locks.mark_open(id);
        Ok(Self { id: id.into(), synced, open_mark, held: Some(stored), ..Self::default() })
    }

    /// Starts from a chat that was left in a recovery folder. If it has to fork, it does so as `spare_id`.
    pub(super) fn recovered(id: &str, left_ms: i64, unarchived: Vec<Message>, spare_id: String) -> Self {
        let (synced, spare_id, left_ms) = (Some(Synced::default()), Some(spare_id), Some(left_ms));
        Self { id: id.into(), synced, unarchived, spare_id, left_ms, ..Self::default() }
    }

    /// For a buffer that shows a fork which is not stored. If it is ever saved, it has these fields and this archive.
    pub fn unstored(id: &str, fork: &Conversation) -> Self {
        let (held, removal) = (Some(Arc::new(fork.chat.clone())), Removal::new(Removed::of(&fork.chat)));
        Self { id: id.into(), held, removal, unarchived: fork.archived.clone(), ..Self::default() }
    }

    /// The chat as this link last read or wrote it.
    pub fn held(&self) -> Option<Arc<Chat>> {
        self.held.clone()
    }

    /// Takes the latest snapshot as saved, so that only what happens from now on is written.
    pub fn take_as_saved(&mut self) {
        if let Some((synced, (latest, _))) = self.synced.as_mut().zip(self.latest.as_ref()) {
            let latest = self.removal.chat(latest);
            synced.is_ahead |= synced.snapshot != latest && *synced.snapshot != Chat::default();
            synced.snapshot = latest;
        }
    }

    /// The secrets that it keeps out of whatever it writes.
    pub fn removed(&self) -> &Removed {
        self.removal.removed()
    }

    /// Hears that these have been taken out of the file, and says whether that is news. From then on it is as if the
    /// buffer had never held them.
    pub fn learn_removed(&mut self, removed: Removed) -> bool {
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

    /// Notes the buffer's state. What has gone since an earlier `epoch` is archived; what has gone within one, such
    /// as an attachment that the user took out, is meant to go.
    pub fn observe(&mut self, id: &str, snapshot: Arc<Chat>, epoch: Epoch) {
        if id != self.id && !self.former_ids.iter().any(|former| former == id) {
            *self = Self { id: id.into(), ..Self::default() };
        }
        if let Some((before, earlier)) = self.latest.as_ref().filter(|(_, earlier)| *earlier != epoch) {
            let mut gone = removed(before, &snapshot);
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
    pub fn unsaved(&self) -> Option<(&Arc<Chat>, &[Message])> {
        self.latest.as_ref().map(|(chat, _)| (chat, self.unarchived.as_slice()))
    }

    /// The chat that saving the latest snapshot would give, and what that would add to its archive. Nothing is written.
    pub fn as_if_saved(&mut self, keeper: &Keeper) -> Result<Conversation> {
        let latest = self.latest.as_ref().map(|(chat, _)| Arc::clone(chat));
        let latest = latest.filter(|chat| chat.has_content()).ok_or_else(|| Error::Refused(NOTHING_SAID.into()))?;
        let file = keeper.store.find_chat(&self.id).ok().flatten();
        self.learn_removed(self.removed_elsewhere(keeper, file.as_ref(), &latest)?);
        let snapshot = self.removal.chat(&latest);
        let mut chat = self.merge(None, &snapshot);
        chat.set("save_id", self.id.as_str());
        chat.set("updated_at", time::now());
        Ok(Conversation::new(chat, self.removal.messages(&self.unarchived)))
    }

    /// Where the latest snapshot goes on from the file, if the file needs no more than the rest added.
    pub fn tail_start(&self) -> Option<TailStart> {
        let (synced, (latest, _)) = self.synced.as_ref().zip(self.latest.as_ref())?;
        let (saved, fingerprint) = (&synced.snapshot.messages, synced.snapshot.fingerprint());
        let is_exact = self.unarchived.is_empty() && Some(fingerprint) == synced.file && !saved.is_empty();
        let start = latest.messages.get(..saved.len())?;
        let has_only_grown = start.iter().map(Message::identity).eq(saved.iter().map(Message::identity));
        (is_exact && has_only_grown).then(|| TailStart::new(fingerprint, saved.len()))
    }

    /// Brings the file up to the latest snapshot. If `forced`, that includes a chat that has been deleted.
    pub fn save(&mut self, keeper: &Keeper, forced: bool) -> Result<Outcome> {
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
        if !forced && is_current && known.is_some() && known == keeper.store.stamp(Folder::Chats, &self.id) {
            return Ok(Outcome::Unchanged);
        }
        let lock = keeper.store.locks.chat(&self.id)?;
        let stamp = keeper.store.stamp(Folder::Chats, &self.id);
        let file = match keeper.store.find_chat(&self.id) {
            Err(Error::Unreadable { .. }) => {
                return self.fork(keeper, None, snapshot, "its file can no longer be read");
            }
            file => file?,
        };
        if self.learn_removed(self.removed_elsewhere(keeper, file.as_ref(), &snapshot)?) {
            drop(lock);
            return self.save(keeper, forced);
        }
        let Some(synced) = &mut self.synced else {
            let file = file.map(|file| self.make_room(keeper, file, &snapshot)).transpose()?.flatten();
            return self.write(keeper, file, snapshot);
        };
        let stays_deleted = !forced && !synced.has_new_input(&snapshot);
        let mut file = match file {
            Some(file) => file,
            None => match keeper.store.find_in_trash(Folder::Chats, &self.id) {
                Ok(item) if stays_deleted || self.left_ms.is_some_and(|left| left <= item.deleted_ms) => {
                    return self.write_to_trash(keeper, item, snapshot);
                }
                // Its pin and its archive come back with it, and so does whatever another editor has added.
                Ok(item) if keeper.bring_back_locked(&item).is_ok() => keeper.store.chat(&self.id)?,
                _ if stays_deleted && self.open_mark.is_purged() => return Ok(Outcome::Deleted),
                _ => return self.write(keeper, None, snapshot),
            },
        };
        // A recovered link cannot know whose draft the file has, but one that was typed on or sent is not lost.
        if self.left_ms.is_some() && has_draft_of(&snapshot, &file) {
            file.set_extra("draft", Value::Null);
        }
        let was_only_our_draft = file.draft().is_some_and(|draft| Some(draft) == synced.snapshot.draft())
            && file.messages.iter().all(|message| message.kind() == Kind::System || message.is_rules())
            && file.title_source() == TitleSource::Local
            && *file.extra("pinned") != true;
        if was_only_our_draft && !snapshot.has_content() && keeper.store.stamp(Folder::Archive, &self.id).is_none() {
            return self.withdraw(keeper);
        }
        let has_same_messages = Some(file.fingerprint()) == synced.file;
        let is_older_copy = if has_same_messages {
            synced.draft_is_lost(&file) && snapshot.draft() == synced.snapshot.draft()
        } else {
            !holds(&Conversation::new(file.clone(), keeper.store.archive(&self.id)?), &synced.snapshot)
        };
        if is_older_copy {
            // Nothing that was saved can be counted on, so all of the buffer is news.
            *synced = Synced::default();
        } else if is_current && (has_same_messages || !forced) {
            synced.stamp = stamp;
            self.mark_open(keeper);
            return Ok(Outcome::Unchanged);
        }
        let synced = self.synced.as_ref().expect("it was there above");
        let has_new_draft = synced.has_new_draft(&snapshot);
        let drafts_clash = has_new_draft && synced.has_new_draft(&file) && file.draft() != snapshot.draft();
        if !drafts_clash && (has_same_messages || self.keeps_all_of(&file, &snapshot)) {
            return self.write(keeper, Some(file), snapshot);
        }
        if has_new_draft || !synced.snapshot.continues(&snapshot) {
            return self.fork(keeper, Some(file), snapshot, "it was also continued elsewhere");
        }
        // Only the other editor has gone on. This one may rename the chat, and forks if it goes on too.
        let mut renamed = file.clone();
        self.merge_title(&mut renamed, &snapshot);
        if renamed != file {
            self.held = Some(keeper.write(&self.id, renamed, &[])?);
        }
        Ok(Outcome::Unchanged)
    }

    /// Whether writing `snapshot` over `file` loses none of its messages: each is still there, or goes to the archive.
    fn keeps_all_of(&self, file: &Chat, snapshot: &Chat) -> bool {
        if snapshot.continues(file) {
            return true;
        }
        // A live buffer knows whether the file is its own. For a recovered chat, only the messages can tell.
        if self.left_ms.is_none() {
            return false;
        }
        let archived: HashSet<_> = self.unarchived.iter().map(Message::identity).collect();
        let mut gone = removed(&file.clone().upgraded(), snapshot);
        // The file may end in the start of a reply that was still coming in, and that the snapshot has whole.
        let whole = snapshot.messages.get(file.messages.len().saturating_sub(1)).filter(|it| it.kind() == Kind::Reply);
        gone.pop_if(|last| {
            let has_grown = whole.is_some_and(|whole| whole.sent_text().starts_with(last.sent_text().trim_end()));
            last.kind() == Kind::Reply && !last.has_calls() && has_grown
        });
        gone.iter().all(|message| archived.contains(&message.identity()))
    }

    /// The secrets that have been taken out of this chat's file, or out of its agent's session by way of any chat.
    fn removed_elsewhere(&self, keeper: &Keeper, file: Option<&Chat>, snapshot: &Chat) -> Result<Removed> {
        // Until the first save, a file of this id may be another chat's.
        let is_ours = self.synced.is_some();
        let deleted = (is_ours && file.is_none()).then(|| keeper.store.chat_or_deleted(&self.id).ok()?).flatten();
        let stored = file.filter(|_| is_ours).or(deleted.as_ref());
        // This save may be the one that takes the session away from the chat.
        stored.map(|stored| keeper.store.remember_removed(stored)).transpose()?;
        // A session's list that cannot be read must not stop the save.
        let removed = keeper.store.removed_secrets(snapshot, stored);
        Ok(removed.unwrap_or_else(|_| stored.map(Removed::of).unwrap_or_default()))
    }

    /// The user has given this chat the id of an existing one. Unless it continues that one, that one moves aside.
    fn make_room(&mut self, keeper: &Keeper, file: Chat, snapshot: &Chat) -> Result<Option<Chat>> {
        if snapshot.continues(&file.clone().upgraded()) || snapshot.continues(&file) {
            return Ok(Some(file));
        }
        let aside = self.spare_id.get_or_insert_with(id::generate);
        if !keeper.store.find_chat(aside)?.is_some_and(|copy| copy.continues(&file)) {
            keeper.write_with_side_files(aside, file, |side| keeper.store.path(side, &self.id))?;
        }
        // Its file goes too, so that it is not there twice if the write that follows fails.
        keeper.remove_files(&self.id)?;
        self.spare_id = None;
        Ok(None)
    }

    /// The chat was only ever a draft, which the user has erased.
    fn withdraw(&mut self, keeper: &Keeper) -> Result<Outcome> {
        keeper.change(&self.id, |_| files::remove(&keeper.store.path(Folder::Chats, &self.id)?))?;
        (self.synced, self.held) = (None, None);
        Ok(Outcome::Empty)
    }

    /// The chat stays deleted, but whoever brings it back gets what has come in since.
    fn write_to_trash(&mut self, keeper: &Keeper, item: Item, snapshot: Arc<Chat>) -> Result<Outcome> {
        let synced = self.synced.as_ref().expect("only a chat that was saved can have been deleted");
        let deleted = match keeper.store.trashed_conversation(&item) {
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
        let item = if file.is_some() { item } else { keeper.store.unused_item(item) };
        let mut chat = self.merge(file, &snapshot);
        chat.set("save_id", self.id.as_str());
        chat.set("updated_at", time::now());
        keeper.change(&self.id, |changed| {
            changed.push(item.key());
            keeper.store.write_trashed(&item, &chat, &self.unarchived)
        })?;
        self.sync(keeper, snapshot, None);
        Ok(Outcome::Deleted)
    }

    fn write(&mut self, keeper: &Keeper, file: Option<Chat>, snapshot: Arc<Chat>) -> Result<Outcome> {
        let mut chat = self.merge(file.clone(), &snapshot);
        let outcome = if file.as_ref() == Some(&chat) {
            Outcome::Unchanged
        } else {
            let spoke = self.synced.as_ref().is_none_or(|synced| {
                synced.snapshot.fingerprint() != snapshot.fingerprint() || synced.has_new_draft(&snapshot)
            });
            if spoke || file.is_none() {
                chat.set("updated_at", time::now());
                keeper.rank_first(&mut chat);
                project::note_checkout(&mut chat);
            }
            keeper.keep_date(&self.id, &mut chat);
            self.held = Some(keeper.write(&self.id, chat.clone(), &self.unarchived)?);
            Outcome::Saved { save_id: self.id.clone(), is_new: file.is_none(), forked: None }
        };
        self.sync(keeper, snapshot, seconds(chat.get("updated_at")));
        Ok(outcome)
    }

    fn fork(&mut self, keeper: &Keeper, file: Option<Chat>, snapshot: Arc<Chat>, why: &'static str) -> Result<Outcome> {
        // Of the file, the fork takes only the fields that no buffer knows, such as where its project has been.
        let mut base = file.or_else(|| self.held.as_deref().cloned()).unwrap_or_default();
        base.set("title", Value::Null);
        base.set_extra("source", Value::Null);
        let mut chat = self.laid_over(base, false, &snapshot);
        chat.set_extra("parent", self.id.as_str());
        project::note_checkout(&mut chat);
        let archived = [forks::archive_for(&chat, keeper.store.archive(&self.id)?), self.unarchived.clone()].concat();
        let record = forks::edits_for(&chat, keeper.store.edits(&self.id).unwrap_or_default());
        let id = self.spare_id.get_or_insert_with(id::generate).clone();
        let id = keeper.add_copy(id, Conversation { chat, archived }, &record)?;
        self.held = keeper.store.hold_chat(&id).ok();
        self.former_ids.push(std::mem::replace(&mut self.id, id));
        self.open_mark = Lock::default();
        self.sync(keeper, snapshot, None);
        Ok(Outcome::Saved { save_id: self.id.clone(), is_new: true, forked: Some(why) })
    }

    fn sync(&mut self, keeper: &Keeper, snapshot: Arc<Chat>, updated_at: Option<i64>) {
        self.unarchived.clear();
        self.spare_id = None;
        let stamp = keeper.store.stamp(Folder::Chats, &self.id);
        self.synced = Some(Synced { file: Some(snapshot.fingerprint()), snapshot, stamp, updated_at, is_ahead: false });
        self.mark_open(keeper);
    }

    fn mark_open(&mut self, keeper: &Keeper) {
        if !self.open_mark.is_in_place() {
            self.open_mark = keeper.store.locks.mark_open(&self.id);
        }
        if self.open_mark.is_purged() {
            keeper.store.locks.set_purged(&self.id, false);
        }
    }

    /// What to write: `snapshot`, with the fields that only a file has. Without a `file`, those come from the last one.
    fn merge(&self, file: Option<Chat>, snapshot: &Chat) -> Chat {
        let is_current_file = file.is_some();
        let base = file.or_else(|| self.held.as_deref().cloned()).unwrap_or_else(|| {
            let mut new = Chat::default();
            new.set_extra("created_at", time::now());
            new.set_extra("parent", snapshot.extra("parent").clone());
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
            synced.is_some_and(|synced| !synced.is_ahead && synced.snapshot.extra("meta") == snapshot.extra("meta"));
        chat.messages.clone_from(&snapshot.messages);
        // A copy of an agent's session stays that, whatever the buffer has been connected to.
        let is_copy = !chat.extra("source").is_null();
        let is_buffers = |key: &&str| !(is_copy && ["adapter", "settings", "acp_session"].contains(key));
        BUFFER_FIELDS.into_iter().filter(is_buffers).for_each(|key| chat.set(key, snapshot.get(key).clone()));
        let extras = BUFFER_EXTRAS.into_iter().filter(is_buffers).chain((!keeps_draft).then_some("draft"));
        extras.chain((!keeps_meta).then_some("meta")).for_each(|key| chat.set_extra(key, snapshot.extra(key).clone()));
        self.removed().add_to(&mut chat);
        self.merge_title(&mut chat, snapshot);
        if chat.text("title").is_none()
            || (chat.title_source() == TitleSource::Local && snapshot.text("title").is_none())
        {
            chat.set_title(&snapshot.title(), snapshot.title_source());
        }
        chat
    }

    /// The buffer's title counts only if it has changed, so a rename from elsewhere is not undone.
    fn merge_title(&self, chat: &mut Chat, snapshot: &Chat) {
        let changed = self.synced.as_ref().is_none_or(|synced| synced.snapshot.text("title") != snapshot.text("title"));
        if let Some(title) =
            snapshot.text("title").filter(|_| changed && snapshot.title_source().replaces(chat.title_source()))
        {
            chat.set_title(title, snapshot.title_source());
        }
    }
}

/// Whether `stored` has every prompt and reply of `chat`. A reply may have grown since, if it was still coming in.
fn holds(stored: &Conversation, chat: &Chat) -> bool {
    let texts: HashSet<_> = stored.messages().map(|(_, message)| message.sent_text()).collect();
    let mut said = chat.messages.iter().filter(|message| message.is_said()).map(Message::sent_text);
    let last = said.next_back();
    said.all(|text| texts.contains(&text))
        && last.is_none_or(|last| texts.iter().any(|text| text.trim_start().starts_with(last.trim())))
}

/// Whether the draft of `earlier` is part of the draft of `chat`, or of a prompt that `chat` has gained.
fn has_draft_of(chat: &Chat, earlier: &Chat) -> bool {
    let sent = chat.prompts().skip(earlier.prompts().count()).map(Message::text);
    earlier.draft().is_some_and(|draft| sent.chain(chat.draft().map(Into::into)).any(|text| text.contains(draft)))
}

/// The messages of `before` that `after` lacks, in order.
fn removed(before: &Chat, after: &Chat) -> Vec<Message> {
    let mut kept: HashMap<_, usize> = HashMap::new();
    after.messages.iter().for_each(|message| *kept.entry(message.identity()).or_default() += 1);
    // Of equal messages, the host removes the older.
    let is_gone = |message: &&Message| {
        kept.get_mut(&message.identity()).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    };
    let mut gone: Vec<Message> = before.messages.iter().rev().filter(is_gone).cloned().collect();
    gone.retain(|message| message.kind() != Kind::System && !message.is_placeholder());
    gone.reverse();
    gone
}
