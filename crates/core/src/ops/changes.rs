//! Lists what a chat has changed, whether it is stored or only in a buffer.

use super::{ChatRef, History};
use crate::Result;
use crate::query::changes::{ChangeList, Scope};
use crate::store::Folder;

impl History {
    /// The list for `scope`; none if that is still the `earlier` one.
    pub fn list_changes(
        &self,
        chat: &ChatRef,
        scope: &Scope,
        earlier: Option<&ChangeList>,
    ) -> Result<Option<ChangeList>> {
        // Stamped first, so that a write during the reading is seen the next time.
        let folders = [Folder::Chats].into_iter().chain(Folder::Chats.side_folders());
        let stamps = chat.unsaved.is_none().then(|| Vec::from_iter(folders.map(|it| self.store.stamp(it, &chat.id))));
        if stamps.as_ref().zip(earlier).is_some_and(|(stamps, earlier)| earlier.is_current(stamps, scope)) {
            return Ok(None);
        }
        let (conversation, changes) = chat.changes(&self.store)?;
        let entry = self.store.entry(&chat.id, &conversation.chat);
        Ok(Some(ChangeList::new((conversation, entry), changes, stamps, scope, earlier)))
    }
}
