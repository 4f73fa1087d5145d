//! A *link* ties a chat buffer to its file. It receives *snapshots* of the buffer, and remembers what it last read or
//! wrote. `writing.rs` saves the latest snapshot.

#[cfg(test)]
pub(crate) mod tests;
mod writing;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::History;
use super::recovery::TailStart;
use crate::Result;
use crate::chat::fields::UPDATED_AT;
use crate::chat::{Chat, Conversation, Kind, Message, align};
use crate::mask::{Removal, Removed};
use crate::store::lock::Lock;

/// The message for an [`Outcome::Empty`].
pub const NOTHING_SAID: &str = "nothing has been said in this chat";

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    /// Nothing has been said, so nothing was written.
    Empty,
    /// The file is already up to date.
    Unchanged,
    /// The chat was deleted, and the user has typed nothing since. Any new reply was written to it in the trash.
    Deleted,
    Saved {
        save_id: String,
        is_new: bool,
        /// Why the chat had to be given a new id, if it was.
        forked: Option<&'static str>,
    },
}

/// Changes whenever the host is about to drop messages that the archive should keep.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Epoch {
    /// Changes when the host removes messages to save tokens.
    pub compaction: String,
    /// How many replies the host has dropped because they were stopped or regenerated.
    pub discards: u64,
}

/// What a link last read or wrote.
#[derive(Debug, Default)]
struct Synced {
    /// The buffer at the last read or write.
    snapshot: Arc<Chat>,
    /// The file's fingerprint then; none if the link has never seen the file. After a restore the file's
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

    /// Whether `file` predates the draft that this link saved. A later file with another draft is another editor's.
    fn draft_is_lost(&self, file: &Chat) -> bool {
        let is_earlier = file.get(UPDATED_AT) < self.updated_at;
        self.snapshot.draft().is_some_and(|ours| file.draft().is_none_or(|theirs| theirs != ours && is_earlier))
    }

    /// Whether the user has typed anything since the sync. A reply that arrives late does not count.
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
    /// The ids from before the link forked. Snapshots that are already queued still carry them.
    former_ids: Vec<String>,
    synced: Option<Synced>,
    latest: Option<(Arc<Chat>, Epoch)>,
    /// The messages that the host has removed since the last write, which the archive should get.
    unarchived: Vec<Message>,
    /// The id for a fork, or a chat that is moved aside, that is not written yet. Every retry uses the same id.
    reserved_id: Option<String>,
    open_mark: Lock,
    /// The chat as last read or written. Keeping it here keeps it in the store's cache.
    cached: Option<Arc<Chat>>,
    /// Masks redacted secrets, which the buffer may still have.
    removal: Removal,
    /// The file's stamp when it was last looked at for such secrets.
    looked_at: Option<i64>,
    /// For a chat from a recovery folder: when it was written there, in Unix milliseconds.
    stashed_ms: Option<i64>,
}

impl Link {
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Reads the chat `id` for a buffer. `shown` is the buffer's fingerprint, if its messages are not the file's.
    pub fn restored(history: &History, id: &str, shown: Option<u64>) -> Result<Self> {
        let stored = history.store.cached_chat(id)?;
        let synced = Some(Synced { file: shown.or_else(|| Some(stored.fingerprint())), ..Synced::default() });
        let open_mark = history.store.locks.mark_open(id);
        Ok(Self { id: id.into(), synced, open_mark, cached: Some(stored), ..Self::default() })
    }

    /// A link for a chat from a recovery folder. If it has to fork, the fork's id is `reserved_id`.
    pub(super) fn recovered(id: &str, stashed_ms: i64, unarchived: Vec<Message>, reserved_id: String) -> Self {
        let (synced, reserved_id, stashed_ms) = (Some(Synced::default()), Some(reserved_id), Some(stashed_ms));
        Self { id: id.into(), synced, unarchived, reserved_id, stashed_ms, ..Self::default() }
    }

    /// A link for an unsaved fork. If the fork is ever saved, it gets these fields and this archive.
    pub(crate) fn unstored(id: &str, fork: Conversation) -> Self {
        let (removal, cached) = (Removal::new(Removed::of(&fork.chat)), Some(Arc::new(fork.chat)));
        Self { id: id.into(), cached, removal, unarchived: fork.archived, ..Self::default() }
    }

    pub(crate) fn cached(&self) -> Option<Arc<Chat>> {
        self.cached.clone()
    }

    /// Treats the latest snapshot as saved, so that only later changes are written.
    pub(crate) fn take_as_saved(&mut self) {
        if let Some((synced, (latest, _))) = self.synced.as_mut().zip(self.latest.as_ref()) {
            let latest = self.removal.chat(latest);
            synced.is_ahead |= synced.snapshot != latest && *synced.snapshot != Chat::default();
            synced.snapshot = latest;
        }
    }

    pub(crate) fn removed(&self) -> &Removed {
        self.removal.removed()
    }

    /// Adds secrets that have been redacted from the file, and says whether any was new. The link then behaves as if
    /// the buffer had never had them.
    pub(crate) fn learn_removed(&mut self, removed: Removed) -> bool {
        if !self.removal.learn(removed) {
            return false;
        }
        if let Some(synced) = &mut self.synced {
            let file =
                self.cached.iter().chain([&synced.snapshot]).find(|chat| Some(chat.fingerprint()) == synced.file);
            synced.file = file.map(|file| self.removal.chat(file).fingerprint()).or(synced.file);
            synced.snapshot = self.removal.chat(&synced.snapshot);
        }
        self.cached = self.cached.as_ref().map(|cached| self.removal.chat(cached));
        true
    }

    /// Receives a snapshot of the buffer. Messages that have gone across a change of `epoch` are archived. Within an
    /// epoch a removal is deliberate, as when the user takes out an attachment.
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

    /// The latest snapshot, and the messages that are yet to be archived.
    pub(crate) fn unsaved(&self) -> Option<(&Arc<Chat>, &[Message])> {
        self.latest.as_ref().map(|(chat, _)| (chat, self.unarchived.as_slice()))
    }

    /// Where the latest snapshot extends the file; none unless there is something to save, and appending to the
    /// file would save it all.
    pub(crate) fn tail_start(&self) -> Option<TailStart> {
        let (synced, (latest, _)) = self.synced.as_ref().zip(self.latest.as_ref())?;
        let (saved, fingerprint) = (&synced.snapshot.messages, synced.snapshot.fingerprint());
        let is_exact = self.unarchived.is_empty()
            && !synced.is_current(latest)
            && Some(fingerprint) == synced.file
            && !saved.is_empty();
        let has_only_grown = align::common_start(saved, &latest.messages) == saved.len();
        (is_exact && has_only_grown).then(|| TailStart::new(fingerprint, saved.len()))
    }
}
