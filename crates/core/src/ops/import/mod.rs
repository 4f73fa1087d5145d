//! Adds chats from elsewhere to the store. Nothing that the store holds is lost, and a second import adds nothing.

mod bundles;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::History;
use super::intake::merge::Reading;
use super::intake::reconcile::{self, Update};
use crate::chat::fields::{CWD, UPDATED_AT};
use crate::chat::{Chat, Conversation, Message, align};
use crate::id::UsedIds;
use crate::mask::{Pass, Removed};
use crate::sources::Agent;
use crate::sources::agents::{SessionInfo, session_files_at};
use crate::store::archive::Archive;
use crate::store::{Bundle, Folder, JoinSource, SideFiles, TrashItem};
use crate::{Error, Result, files, text};

/// Leaves room, within the limit on ids, for a hash.
const STEM_BYTES: usize = 200;

/// What an import did. `Display` gives the report, without the problems.
#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub(crate) added: Vec<String>,
    /// The chats that have been continued at their source since an earlier import.
    pub(crate) updated: Vec<String>,
    /// How many chats the store had already.
    pub(crate) unchanged: usize,
    pub(crate) summaries: usize,
    /// How many agents' sessions had no message.
    pub(crate) empty: usize,
    /// How many agents' sessions were had in an excluded folder.
    pub(crate) excluded: usize,
    /// For each thing that could not be read, its file and the cause.
    pub problems: Vec<String>,
}

impl Imported {
    /// False only if there were problems and nothing could be read.
    pub fn has_read_anything(&self) -> bool {
        self.added.len() + self.updated.len() + self.unchanged + self.summaries > 0 || self.problems.is_empty()
    }
}

impl std::ops::AddAssign for Imported {
    fn add_assign(&mut self, other: Self) {
        self.added.extend(other.added);
        self.updated.extend(other.updated);
        self.problems.extend(other.problems);
        self.unchanged += other.unchanged;
        self.summaries += other.summaries;
        self.empty += other.empty;
        self.excluded += other.excluded;
    }
}

impl fmt::Display for Imported {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Imported {}", text::counted(self.added.len(), "chat", "chats"))?;
        if self.summaries > 0 {
            write!(out, " and {}", text::counted(self.summaries, "summary", "summaries"))?;
        }
        let others = [
            (self.updated.len(), "brought up to date"),
            (self.unchanged, "already there"),
            (self.empty, "with no message"),
            (self.excluded, "from excluded folders left out"),
        ];
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| write!(out, "; {count} {what}"))
    }
}

/// A summary that waits for the end of the import, so that `summaries_index.json` is rewritten once.
struct NewSummary {
    content: String,
    entry: Map<String, Value>,
}

impl History {
    /// Imports whatever `path` holds, calling `step` for each chat. What cannot be read is reported and skipped.
    pub fn import(&self, path: &Path, mut step: impl FnMut()) -> Result<Imported> {
        let mut sessions = std::path::absolute(path).map(|path| session_files_at(&path)).unwrap_or_default();
        if !sessions.is_empty() {
            return self.update_copies(sessions, &[], step);
        }
        let (mut imported, mut summaries) = (Imported::default(), HashMap::new());
        let mut taken = UsedIds::new(self.store.ids()?);
        let trash = self.store.trash().unwrap_or_default().into_iter().filter(|item| item.folder == Folder::Chats);
        let trash: HashMap<_, _> = trash.map(|item| (item.id.clone(), item)).collect();
        let read = bundles::read(path, &mut sessions, &mut |bundle| {
            step();
            let bundle = bundle.map(|bundle| Bundle { id: taken.admit(bundle.id), ..bundle });
            match bundle.map(|bundle| self.import_bundle(bundle, &trash, &mut imported)) {
                // The fields that we add can put a chat past a limit only when it is written.
                Err(error) | Ok(Err(error @ (Error::Refused(_) | Error::Unreadable { .. }))) => {
                    imported.problems.push(error.to_string())
                }
                Ok(summary) => summaries.extend(summary?),
            }
            Ok(())
        });
        imported.summaries = summaries.len();
        // Even after a failure, for the chats that were imported before it.
        let finished = self.add_summaries(summaries);
        read.and(finished)?;
        if !sessions.is_empty() {
            imported += self.update_copies(sessions, &[], step)?;
        }
        Ok(imported)
    }

    fn import_bundle(
        &self,
        bundle: Bundle,
        trash: &HashMap<String, TrashItem>,
        imported: &mut Imported,
    ) -> Result<Option<(String, NewSummary)>> {
        let Bundle { mut id, chat, mut side_files, mut summary, mut summary_entry, left_out } = bundle;
        imported.problems.extend(left_out);
        let folder = chat.as_ref().filter(|_| Agent::of_chat(&id).is_some()).and_then(|copy| copy.get(CWD));
        if folder.is_some() && self.intake_options()?.excludes(folder.unwrap_or_default()) {
            imported.excluded += 1;
            return Ok(None);
        }
        if let Some(chat) = chat {
            // The archive is compared and written together with the chat.
            let (title, archive) = (chat.title(), side_files.take::<Archive>()?.messages());
            let stored =
                self.store.conversation(&id).ok().or_else(|| self.store.trashed_conversation(trash.get(&id)?).ok());
            let mut removed = self.store.removed_secrets(&chat, stored.as_ref().map(|stored| &stored.chat))?;
            if let Some(stored) = stored {
                removed.extend(Removed::between(&stored, &Conversation::new(chat.clone(), archive.clone())));
            }
            let (chat, archive) = reconcile::without_removed(removed.clone(), chat, &archive);
            if !removed.is_empty() {
                let mut pass = Pass::new(&removed);
                side_files.mask(&mut pass)?;
                summary = summary.map(|text| pass.text(&text).into());
                if let Some(Value::String(quoted)) = summary_entry.as_mut().and_then(|it| it.get_mut("chat_title")) {
                    // A title can end in half a secret, which can be recognised only from the chat.
                    *quoted = if *quoted == title { chat.title() } else { pass.text(quoted).into() };
                }
            }
            // If another chat has this id, try one with a hash of the opening message, which stays the same as the chat
            // grows, and then one with a hash of all messages. A second import then finds the first one's chat.
            let whole = Conversation::new(chat.clone(), archive.clone());
            let opening = whole.messages().find(|(_, message)| message.is_said()).map(|(_, message)| message.text());
            let hashes = [xxh3_64(opening.unwrap_or_default().as_bytes()), chat.stored_fingerprint()];
            drop(whole);
            let stem = &id[..text::boundary(&id, STEM_BYTES)];
            let mut other_ids = hashes.map(|hash| format!("{stem}-{:08x}", hash as u32)).into_iter();
            while !self.import_chat(&id, &chat, &archive, imported)? {
                let Some(other) = other_ids.next() else {
                    imported.unchanged += 1;
                    break;
                };
                id = other;
            }
            self.import_side_files(&id, &side_files)?;
        }
        let content = summary.filter(|_| !self.store.has(Folder::Summaries, &id));
        Ok(content.map(|content| (id, NewSummary { content, entry: summary_entry.unwrap_or_default() })))
    }

    /// Stores or updates the chat under `id`. Returns false if a different chat has that id.
    fn import_chat(&self, id: &str, chat: &Chat, archive: &[Message], imported: &mut Imported) -> Result<bool> {
        let _lock = self.store.locks.chat(id)?;
        let stored = match self.store.conversation(id) {
            Err(Error::NotFound { .. }) => {
                self.write(id, chat.clone(), archive)?;
                imported.added.push(id.into());
                return Ok(true);
            }
            Err(Error::Unreadable { .. }) => return Ok(false),
            stored => stored?,
        };
        let incoming = Conversation::new(chat.clone(), archive.into());
        let date = |chat: &Chat| chat.get(UPDATED_AT);
        if has_all_of(&stored, &incoming) {
            imported.unchanged += 1;
        } else if Agent::of_chat(id).is_some() {
            // Two copies of one session can differ in their wording, and are still one chat.
            let removed = Removed::of(&stored.chat);
            let (read, withdrawn) = reconcile::without_removed(removed.clone(), chat.clone(), archive);
            let [before, info] = [&stored.chat, &read].map(SessionInfo::of);
            if date(chat) > date(&stored.chat) || has_all_of(&incoming, &stored) {
                let reading = Reading { withdrawn: &withdrawn, ..Reading::default() };
                // An earlier reader's faults, which the backup may bring, are mended at the next reading.
                let Update { mut chat, archive, .. } =
                    reconcile::updated_copy(&stored, before.describes(&stored.chat), read, reading);
                SessionInfo { reader: info.reader.min(before.reader), ..SessionInfo::of(&chat) }.attach(&mut chat);
                self.write_reading(id, &stored, Conversation { chat, archived: archive }, &[], &removed)?;
                imported.updated.push(id.into());
            } else {
                imported.unchanged += 1;
            }
        } else if has_all_of(&incoming, &stored) && date(chat) >= date(&stored.chat) {
            // But for its pending messages an archive only grows, so one that does not extend ours is another chat's.
            let [ours, theirs] = [&*stored.archived, archive]
                .map(|all| Vec::from_iter(all.iter().filter(|it| !it.is_pending()).cloned()));
            if align::common_start(&theirs, &ours) < ours.len() {
                return Ok(false);
            }
            let mut newer = chat.clone();
            newer.keep_local_fields(&stored.chat);
            self.write(id, newer, &theirs[ours.len()..])?;
            imported.updated.push(id.into());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn import_side_files(&self, id: &str, side_files: &SideFiles) -> Result<()> {
        if side_files.is_empty() {
            return Ok(());
        }
        let _lock = self.store.locks.chat(id)?;
        self.change(id, |_| self.store.join_side_files(id, side_files, JoinSource::Imported))
    }

    /// The entries are written before the files. After a crash in between, an entry without a file does no harm, and
    /// the next import adds the file.
    fn add_summaries(&self, summaries: HashMap<String, NewSummary>) -> Result<()> {
        if summaries.is_empty() {
            return Ok(());
        }
        self.store.edit_summary_index(|index| {
            for (id, NewSummary { entry, .. }) in summaries.iter().filter(|(_, summary)| !summary.entry.is_empty()) {
                index.insert(id.clone(), entry.clone().into());
                for field in ["summary_id", "chat_id"] {
                    index[id][field] = id.as_str().into();
                }
            }
        })?;
        let write = |(id, summary): (String, NewSummary)| {
            self.change(&id, |_| files::write(&self.store.path(Folder::Summaries, &id)?, summary.content.as_bytes()))
        };
        summaries.into_iter().try_for_each(write)
    }
}

fn has_all_of(whole: &Conversation, part: &Conversation) -> bool {
    let [part, whole] = [part, whole].map(|conversation| conversation.messages().map(|(_, message)| message));
    align::messages(part, whole).only_ours.is_empty()
}
