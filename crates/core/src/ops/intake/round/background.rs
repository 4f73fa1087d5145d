//! Claude Code sends a session to the background by copying it to a new id, its *successor*. The two are one chat.

use super::Round;
use crate::ops::delete::Reason;
use crate::ops::intake::copy::Written;
use crate::sources::agents::session_of;
use crate::store::Folder;
use crate::{Error, Result};

impl Round<'_> {
    /// Moves each copy that has a successor into that. Returns whether one must be read again to lose a secret.
    pub(super) fn follow_continuations(&mut self) -> Result<bool> {
        // A background session that is not named as a successor is one if it has all of a session with its origin.
        let copied = self.ledger.states().filter(|(.., state)| state.is_background);
        let copied: Vec<_> =
            copied.filter_map(|(.., state)| Some((state.origin, state.ids.first()?.clone()))).collect();
        let unnamed = copied
            .iter()
            .flat_map(|(origin, new)| self.origins.get(origin).into_iter().flatten().map(move |old| (old, new)));
        let is_due =
            |(old, new): &(&String, &String)| old != new && [old, new].iter().any(|id| self.written.contains_key(**id));
        let named = self.ledger.successors.iter().map(|pair| (pair, true));
        let pairs: Vec<_> = named
            .chain(unnamed.filter(is_due).map(|pair| (pair, false)))
            .map(|((old, new), is_named)| (old.clone(), new.clone(), is_named))
            .collect();
        let mut has_more = false;
        for (old, new, is_named) in pairs {
            match self.hand_over(&old, &new, is_named) {
                Err(Error::Refused(_) | Error::Unreadable { .. }) => {}
                must_read => has_more |= must_read?,
            }
        }
        Ok(has_more)
    }

    fn hand_over(&mut self, old: &str, new: &str, is_named: bool) -> Result<bool> {
        let store = &self.history.store;
        let has_new_secrets = store.add_removed(session_of(new), &store.removed_from(session_of(old))?)?;
        let is_just_added = self.written.get(new) == Some(&Written::Added);
        if is_named && self.is_deleted(old) && (is_just_added || !self.is_stored(new)) {
            let _lock = store.locks.chat(new)?;
            store.mark_session_deleted(session_of(new))?;
            if is_just_added {
                store
                    .parts(new)
                    .iter()
                    .map(String::as_str)
                    .chain([new])
                    .try_for_each(|id| self.history.remove(id, Reason::Superseded).map(drop))?;
                self.written.remove(new);
            }
        } else if store.has(Folder::Chats, old) && self.history.supersede(old, new, is_named)? {
            self.written.remove(old);
            self.ledger.chats.remove(old);
            self.ledger.successors.insert(old.into(), new.into());
            self.ledger
                .states()
                .flat_map(|(.., state)| &mut state.ids)
                .filter(|id| *id == old)
                .for_each(|id| *id = new.into());
            self.settle(new);
        }
        Ok(has_new_secrets && self.ledger.unsettle(|state| state.ids.iter().any(|id| id == new)))
    }
}
