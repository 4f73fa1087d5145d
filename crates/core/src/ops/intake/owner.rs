//! Sessions whose turns belong in another chat than their copy: in the *owner*, which was had with the session in the
//! editor, or in the copy of the session under whose id the agent has carried them on.

use super::copy::Written;
use super::merge::Reading;
use super::reconcile::{self, Update};
use crate::Result;
use crate::chat::fields::UPDATED_AT;
use crate::chat::{Chat, Conversation, align};
use crate::code::edits::Record;
use crate::mask::Removal;
use crate::ops::History;
use crate::ops::delete::Reason;
use crate::sources::agents::{Session, SessionInfo};
use crate::store::{Folder, JoinSource};

impl History {
    /// Adds to the `owner` the turns that were had outside the editor. The caller holds the lock of the `copy`.
    pub(super) fn join(&self, owner: &str, copy: &str, session: &Session, keeps_edits: bool) -> Result<Written> {
        let (store, _lock) = (&self.store, self.store.locks.chat(owner)?);
        if !store.has(Folder::Chats, owner) {
            return Ok(Written::Unchanged);
        }
        if store.has(Folder::Chats, copy) {
            self.replace_copy(owner, copy)?;
        }
        let (stored, mut read) = (store.conversation(owner)?, session.chat(copy, Vec::new()));
        let removed = store.removed_secrets(&read, Some(&stored.chat))?;
        read.messages = Removal::new(removed.clone()).messages(&session.messages);
        let accounts = keeps_edits.then_some(&session.accounts);
        if store.locks.is_open(owner) {
            return self.keep_pending(owner, &stored, &read, accounts, &removed);
        }
        let (missed, mut chat) = (reconcile::missed(&stored, &read), stored.chat.clone());
        missed.add_to(&mut chat);
        session.outcomes.add_to(&mut chat);
        self.keep_date(owner, &mut chat);
        if !(missed.earlier.is_empty() && missed.later.is_empty()) {
            chat.copy_field(UPDATED_AT, &read);
        }
        let archived = [reconcile::without_pending(&stored, &read), missed.earlier].concat();
        self.write_reading(owner, &stored, Conversation { chat, archived }, accounts.as_slice(), &removed)
    }

    /// Moves all that the copy `old` has into the copy `new`. Returns false if that must wait or cannot be done,
    /// or if `old` has more than `new` and it is not certain that they are one session.
    pub(super) fn supersede(&self, old: &str, new: &str, is_certain: bool) -> Result<bool> {
        let store = &self.store;
        // In order of id, so that two processes cannot wait for each other.
        let _locks = (store.locks.chat(old.min(new))?, store.locks.chat(old.max(new))?);
        if [old, new].iter().any(|id| !store.has(Folder::Chats, id) || store.locks.is_open(id)) {
            return Ok(false);
        }
        let (earlier, stored) = (store.conversation(old)?, store.conversation(new)?);
        let mut info = SessionInfo::of(&earlier.chat);
        if !(info.parts.is_empty() && SessionInfo::of(&stored.chat).parts.is_empty()) {
            return Ok(false);
        }
        let mut removed = store.removed_secrets(&earlier.chat, Some(&earlier.chat))?;
        removed.extend(store.removed_secrets(&stored.chat, Some(&stored.chat))?);
        let masked = |chat: &Chat| reconcile::without_removed(removed.clone(), chat.clone(), &[]).0;
        let (ours, mut read) = (Conversation { chat: masked(&stored.chat), ..stored.clone() }, masked(&earlier.chat));
        let said = |chat: &Chat| Vec::from_iter(chat.messages.iter().filter(|it| !it.is_subagents()).cloned());
        if !is_certain && !align::messages(&said(&read), &said(&ours.chat)).only_ours.is_empty() {
            return Ok(false);
        }
        // With no date, it does not pass for the newer of the two.
        info.updated = None;
        info.attach(&mut read);
        let reading = Reading { withdrawn: &earlier.archived, ..Reading::default() };
        let is_as_read = SessionInfo::of(&stored.chat).describes(&stored.chat);
        let Update { chat, archive, .. } = reconcile::updated_copy(&ours, is_as_read, read, reading);
        let accounts: Record = store.edits(old)?;
        self.write_reading(new, &stored, Conversation { chat, archived: archive }, &[&accounts], &removed)?;
        // Its archive has been taken over, with the turns' numbers.
        self.change(old, |_| store.write_side_file(old, &crate::store::archive::Archive::default()))?;
        self.replace_copy(new, old).map(|()| true)
    }

    /// Removes a copy, after moving its side files, summaries and local fields, such as a pin, to the chat `heir`.
    fn replace_copy(&self, heir: &str, copy: &str) -> Result<()> {
        let (stored, side_files) = (self.store.chat(heir)?, self.store.side_files(copy)?);
        let mut chat = stored.clone();
        chat.inherit_local_fields(&self.store.chat(copy)?);
        self.change(heir, |_| self.store.join_side_files(heir, &side_files, JoinSource::ReplacedCopy))?;
        if chat != stored {
            self.keep_date(heir, &mut chat);
            self.write(heir, chat, &[])?;
        }
        self.hand_over_summaries(copy, heir)?;
        self.remove(copy, Reason::Superseded).map(drop)
    }
}
