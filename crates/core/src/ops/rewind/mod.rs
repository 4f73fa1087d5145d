//! Rewinding a chat's edits and undoing that, with the record in the store or, for an unsaved chat, in memory.

mod note;
#[cfg(test)]
pub(crate) mod tests;

use std::cmp::Reverse;

use super::{ChatRef, History};
use crate::chat::{Chat, TurnId};
use crate::code::edits::{Changes, Record, Rewind, Selection};
use crate::code::rewind::{self, Extent, Point, Report, RewindOptions, nothing_to_undo};
use crate::store::{Folder, Side};
use crate::{Error, Result, text};

/// Such as "1 of 2 files conflicts".
pub fn count_conflicts(conflicts: usize, files: usize) -> String {
    let verb = if conflicts == 1 { "conflicts" } else { "conflict" };
    format!("{conflicts} of {} {verb}", text::counted(files, "file", "files"))
}

impl History {
    /// Reverts the chat's edits from the turn of message number `message_index` on.
    pub fn rewind(&self, chat: &ChatRef, message_index: usize, options: &RewindOptions) -> Result<Report> {
        self.rewind_within(chat, options, |chat, changes| {
            changes.turn_at(message_index, chat.messages.len()).map(Extent::Since)
        })
    }

    /// Reverts only a hunk or a file of the chat's list of changes.
    pub fn take_back(&self, chat: &ChatRef, selection: &Selection, options: &RewindOptions) -> Result<Report> {
        self.rewind_within(chat, options, |_, _| Ok(Extent::Only(selection)))
    }

    fn rewind_within<'a>(
        &self,
        chat: &ChatRef,
        options: &RewindOptions,
        extent: impl FnOnce(&Chat, &Changes) -> Result<Extent<'a>>,
    ) -> Result<Report> {
        let (id, store, is_unsaved) = (&chat.id, &self.store, chat.unsaved.is_some());
        let _lock = (!options.dry_run && !is_unsaved).then(|| store.locks.chat(id)).transpose()?;
        let (conversation, changes) = chat.changes(store)?;
        let write_record = |record: &Record| self.write_rewinds(id, is_unsaved.then_some(&conversation.chat), record);
        let extent = extent(&conversation.chat, &changes)?;
        rewind::rewind((&conversation.chat, changes), extent, options, write_record)
    }

    /// Reverts a stored chat's edits from its prompt `number` (from 1) on, or else all. Archived prompts count too.
    pub fn rewind_to_prompt(&self, id: &str, number: Option<usize>, options: &RewindOptions) -> Result<Report> {
        let _lock = (!options.dry_run).then(|| self.store.locks.chat(id)).transpose()?;
        let (conversation, changes) = ChatRef::from(id).changes(&self.store)?;
        let said = Vec::from_iter(changes.prompts.iter().filter(|prompt| prompt.message.is_said()));
        let (count, wanted) = (said.len(), number.unwrap_or(1));
        if !(1..=count).contains(&wanted) {
            return Err(Error::Refused(format!("the chat has no prompt {wanted}: it has {count}")));
        }
        let since = Extent::Since(number.map_or(TurnId::default(), |number| said[number - 1].turn));
        rewind::rewind((&conversation.chat, changes), since, options, |record| self.write_edits(id, record))
    }

    /// Notes that the chat has gone back in `fork`: with its last rewind if that `has_files`, else as a new one.
    pub fn add_rewind_fork(&self, chat: &ChatRef, fork: &str, has_files: bool) -> Result<()> {
        let (id, is_unsaved) = (&chat.id, chat.unsaved.is_some());
        let _lock = (!is_unsaved).then(|| self.store.locks.chat(id)).transpose()?;
        let (conversation, changes) = chat.changes(&self.store)?;
        let (mut record, at_ms) = (changes.record, chrono::Utc::now().timestamp_millis());
        let rewind = record.list.rewinds.pop_if(|_| has_files);
        let rewind = rewind.unwrap_or(Rewind { at_ms, is_finished: true, ..Rewind::default() });
        record.list.rewinds.push(Rewind { fork: Some(fork.into()), ..rewind });
        self.write_rewinds(id, is_unsaved.then_some(&conversation.chat), &record)
    }

    /// The prompts that the chat can be rewound to, the latest first.
    pub fn rewind_points(&self, chat: &ChatRef, options: &RewindOptions) -> Result<Vec<Point>> {
        let (conversation, changes) = chat.changes(&self.store)?;
        Ok(changes.rewind_points(&conversation.chat, options))
    }

    /// Undoes the last rewind of the chat `id`, or of any chat. A file that is skipped can be tried again.
    pub fn undo_rewind(&self, id: Option<&str>, options: &RewindOptions) -> Result<Report> {
        let id = &id.map_or_else(|| self.last_rewound(), |id| Ok(id.to_owned()))?;
        let store = &self.store;
        let in_memory = self.unsaved_side_files.record(id);
        let is_unsaved = !in_memory.list.rewinds.is_empty();
        let _lock = (!is_unsaved).then(|| store.locks.chat(id)).transpose()?;
        let (chat, mut record) = match is_unsaved {
            true => (self.unsaved_side_files.get(id).0, in_memory),
            false => (store.chat(id)?, store.edits(id)?),
        };
        let write_record = |record: &Record| self.write_rewinds(id, is_unsaved.then_some(&chat), record);
        let fork = record.list.rewinds.last().and_then(|rewind| rewind.fork.clone());
        let report = match record.list.rewinds.pop_if(|rewind| rewind.files.is_empty()) {
            Some(_) if options.dry_run => Report { diff: Some(String::new()), ..Report::default() },
            Some(_) => write_record(&record).map(|()| Report::default())?,
            None => rewind::undo((&chat, record), options, write_record)?,
        };
        Ok(Report { parent: fork.as_ref().map(|_| id.clone()), fork, ..report })
    }

    /// Writes a record whose rewinds have changed. For an `unsaved` chat, the record stays in memory.
    fn write_rewinds(&self, id: &str, unsaved: Option<&Chat>, record: &Record) -> Result<()> {
        let Some(chat) = unsaved else { return self.write_edits(id, record) };
        let (stored, mut record) = (self.store.edits(id)?.list.rewinds, record.clone());
        record.list.rewinds.retain(|rewind| stored.iter().all(|stored| stored.at_ms != rewind.at_ms));
        // Keep only inherited edits: the buffer supplies its own each time, and the store has the saved ones.
        let mut side_files = self.unsaved_side_files.get(id).1;
        let from_parent = side_files.take::<Record>()?.list;
        (record.list.edits, record.list.inherited) = (from_parent.edits, from_parent.inherited);
        side_files.set(&record).map(|()| self.unsaved_side_files.put(id, chat, side_files))
    }

    /// The id of the chat with the latest rewind that can be undone.
    fn last_rewound(&self) -> Result<String> {
        let last_of = |id: String| Some((self.unsaved_side_files.record(&id).list.rewinds.last()?.at_ms, id));
        let (store, mut latest) = (&self.store, self.unsaved_side_files.ids().into_iter().filter_map(last_of).max());
        let edits = Folder::Side(Side::of::<Record>());
        let written = store.list(edits)?.into_iter().map(|(id, _)| (store.written_at(edits, &id), id));
        let mut written: Vec<_> = written.collect();
        written.sort_unstable_by_key(|(at, _)| Reverse(*at));
        for (written_at, id) in written {
            if latest.as_ref().is_some_and(|(at_ms, _)| at_ms / 1000 > written_at + 1) {
                break;
            }
            let rewinds = store.edits(&id).unwrap_or_default().list.rewinds;
            latest = latest.max(rewinds.last().map(|rewind| (rewind.at_ms, id)));
        }
        let is_later = |at_ms: i64| latest.as_ref().is_none_or(|(latest, _)| at_ms > *latest);
        for item in store.trash()?.iter().filter(|item| item.folder == Folder::Chats && is_later(item.deleted_ms)) {
            let rewinds = store.side_file::<Record>(item).unwrap_or_default().list.rewinds;
            if rewinds.last().is_some_and(|rewind| is_later(rewind.at_ms)) {
                return Err(Error::Refused(format!("the last rewind was of {}, which is in the trash", item.id)));
            }
        }
        latest.map(|(_, id)| id).ok_or_else(nothing_to_undo)
    }
}
