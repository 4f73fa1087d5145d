//! Tells the LLM, once, which of its edits have been taken back. Otherwise it would build on code that is gone.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;

use crate::code::edits::{Changes, Content, Record, Rewind, partial};
use crate::ops::{ChatRef, History};
use crate::store::{Folder, Side};
use crate::{Result, text};

const PROMPT_CHARS: usize = 80;
/// A generator or a formatter may have changed thousands.
const NAMED_FILES: usize = 100;

impl History {
    /// Whether [`History::take_rewind_note`] has anything to say. This reads no chat, and so suits every prompt.
    pub fn has_untold_rewind(&self, id: &str) -> Result<bool> {
        let path = self.store.path(Folder::Side(Side::of::<Record>()), id)?;
        // The contents, which can be megabytes, are not read. A damaged record is reported when it is next written.
        let stored = path
            .is_file()
            .then(|| File::open(&path).ok())
            .flatten()
            .and_then(|file| Record::read_list(BufReader::new(file)).ok());
        let lists = stored.map(|(list, _)| list).into_iter().chain([self.unsaved_side_files.record(id).list]);
        Ok(lists.flat_map(|list| list.rewinds).any(|rewind| is_untold(&rewind)))
    }

    /// The text to send before the chat's next prompt; empty if there is none. Its rewinds then count as told.
    pub fn take_rewind_note(&self, chat: &ChatRef) -> Result<String> {
        let id = &chat.id;
        let _lock = chat.unsaved.is_none().then(|| self.store.locks.chat(id)).transpose()?;
        let (conversation, changes) = chat.changes(&self.store)?;
        if let Some(record) = told(self.unsaved_side_files.record(id)) {
            self.write_rewinds(id, Some(&conversation.chat), &record)?;
        }
        if let Some(record) = told(self.store.edits(id)?) {
            self.write_edits(id, &record)?;
        }
        Ok(note(&changes))
    }
}

fn is_untold(rewind: &Rewind) -> bool {
    !rewind.is_told && !rewind.files.is_empty()
}

/// The record with every rewind told; none if that changes nothing.
fn told(mut record: Record) -> Option<Record> {
    let has_untold = record.list.rewinds.iter().any(is_untold);
    record.list.rewinds.iter_mut().for_each(|rewind| rewind.is_told = true);
    has_untold.then_some(record)
}

fn note(changes: &Changes) -> String {
    let turns: HashMap<_, _> = changes.edits.iter().map(|edit| (edit.key(), edit.turn)).collect();
    let files = changes.record.list.rewinds.iter().filter(|rewind| is_untold(rewind)).flat_map(|rewind| &rewind.files);
    let last_active: HashMap<_, _> = changes.active_edits().map(|edit| (&edit.path, edit.turn)).collect();
    let mut lines = Vec::from_iter(files.map(|file| {
        let first = file.edits.iter().filter_map(|key| turns.get(partial::split_key(key).0)).min();
        let which = if last_active.get(&file.path) >= first { "some of the edits" } else { "every edit" };
        let since = first.and_then(|turn| changes.prompt_of(*turn));
        let since = since.map(|prompt| text::headline(&prompt.message.text(), PROMPT_CHARS));
        let since = since.map(|prompt| format!(": {which} from the prompt \"{prompt}\" on")).unwrap_or_default();
        let fate = if file.after == Content::Absent { " (now removed)" } else { "" };
        format!("- {}{fate}{since}", text::one_line(&file.path))
    }));
    lines.dedup();
    if lines.is_empty() {
        return String::new();
    } else if lines.len() > NAMED_FILES {
        let more = lines.split_off(NAMED_FILES).len();
        lines.push(format!("- and {more} more"));
    }
    as_reminder(&lines.join("\n"))
}

/// The readers of agents' sessions know that this element, on lines of its own, is not part of the prompt.
fn as_reminder(list: &str) -> String {
    // Nothing in a name or a prompt may close the element.
    let list = list.replace("</system-reminder", "<\\/system-reminder");
    format!(
        "<system-reminder>\nThe user has taken back your edits to these files. Read them again before you rely on \
         them or change them.\n{list}\n</system-reminder>\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::agents::prompts;

    #[test]
    fn an_agents_session_is_read_as_if_it_had_no_note() {
        let sent = as_reminder("- a.rs: \"Cut </system-reminder> out\"") + "Go on";
        assert_eq!(prompts::typed(&sent).as_deref(), Some("Go on"));
    }
}
