//! Reads, masks and rewrites each kind of file that holds part of a chat.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use serde_json::Value;

use crate::chat::fields::{SOURCE, TAIL_START};
use crate::chat::{Chat, Message};
use crate::code::edits::Record;
use crate::mask::{Pass, Removed};
use crate::ops::{History, summarize};
use crate::store::side::{self, Parsed};
use crate::store::{self, Folder, Side, Store, TrashItem};
use crate::{Error, Result, files};

#[derive(Clone, PartialEq)]
pub enum FileLocation {
    Stored(Folder),
    Trashed(TrashItem, Folder),
    TrashedEntry(TrashItem),
    Recovery(PathBuf),
    /// The chat's entry in `summaries_index.json`.
    SummaryEntry,
}

#[derive(Clone, PartialEq)]
enum Content {
    Chat(Chat),
    Text(String),
    Entry(Value),
    /// A side file's bytes, or why the masked file cannot be written.
    Side(Side, Parsed<Vec<u8>>),
}

#[derive(Clone, PartialEq)]
pub struct ChatFile {
    location: FileLocation,
    content: Content,
}

/// Old to new, what other files quote of a chat: its title, which may end in half a secret, and its fingerprints.
#[derive(Default)]
pub struct Renames(HashMap<String, String>);

impl FileLocation {
    fn path(&self, store: &Store, id: &str) -> Result<PathBuf> {
        Ok(match self {
            Self::Stored(folder) => store.path(*folder, id)?,
            Self::Trashed(item, folder) => store.trash_path(item, *folder),
            Self::TrashedEntry(item) => store.trash_entry_path(item),
            Self::Recovery(path) => path.clone(),
            Self::SummaryEntry => store.summary_index_path(),
        })
    }
}

impl ChatFile {
    pub fn summary_entry(entry: Value) -> Self {
        Self { location: FileLocation::SummaryEntry, content: Content::Entry(entry) }
    }

    pub fn read(store: &Store, id: &str, location: FileLocation) -> Result<Option<Self>> {
        let path = location.path(store, id)?;
        let chat = || store::read_chat(&path, id).map(|chat| chat.map(Content::Chat));
        let content = match &location {
            FileLocation::Stored(folder) | FileLocation::Trashed(_, folder) => match folder {
                Folder::Chats => chat()?,
                Folder::Summaries => files::read_text(&path)?.map(Content::Text),
                Folder::Side(side) => {
                    let Some(bytes) = files::read(&path)? else { return Ok(None) };
                    side.damage(&bytes).map_err(|cause| Error::unreadable(&path, cause))?;
                    Some(Content::Side(*side, Ok(bytes)))
                }
                Folder::Trash => None,
            },
            FileLocation::Recovery(_) => chat()?,
            FileLocation::TrashedEntry(_) | FileLocation::SummaryEntry => files::read_json(&path)?.map(Content::Entry),
        };
        Ok(content.map(|content| Self { location, content }))
    }

    pub fn title(&self, pass: &mut Pass) -> Option<String> {
        match &self.content {
            Content::Chat(chat) => Some(pass.title(chat)),
            Content::Entry(entry) => entry["chat_title"].as_str().map(|title| pass.text(title).into()),
            _ => None,
        }
    }

    /// See [`Record::irreversible_files`]; none for any other kind of file.
    pub fn irreversible_files(&self) -> BTreeSet<String> {
        match &self.content {
            Content::Side(side, Ok(bytes)) if *side == Side::of::<Record>() => {
                Record::unpack(bytes).unwrap_or_default().irreversible_files()
            }
            _ => BTreeSet::new(),
        }
    }

    pub fn masked(&self, pass: &mut Pass) -> Self {
        let content = match &self.content {
            Content::Chat(chat) => Content::Chat(pass.chat(chat)),
            Content::Text(text) => Content::Text(pass.text(text).into()),
            Content::Entry(entry) => {
                let mut entry = entry.clone();
                pass.value(&mut entry);
                Content::Entry(entry)
            }
            Content::Side(side, bytes) => {
                let masked = bytes.as_ref().ok().and_then(|bytes| side.mask(bytes, pass).transpose());
                Content::Side(*side, masked.unwrap_or_else(|| bytes.clone()))
            }
        };
        Self { location: self.location.clone(), content }
    }

    /// Updates the chat's title and fingerprints where this file quotes them.
    pub fn renamed(mut self, renames: &Renames) -> Self {
        match &mut self.content {
            Content::Entry(entry) => renames.apply(entry),
            Content::Chat(chat) => {
                for field in [TAIL_START, SOURCE] {
                    let mut quoting = chat.get(field).clone();
                    renames.apply(&mut quoting);
                    if quoting != *chat.get(field) {
                        chat.set(field, quoting);
                    }
                }
            }
            _ => {}
        }
        self
    }

    /// Whether this file tells of edits. A rewind of those records the user's files, which may still hold a secret.
    pub fn has_edits(&self) -> bool {
        match &self.content {
            Content::Chat(chat) => {
                chat.messages.iter().flat_map(Message::calls).any(|call| !call.file_edits().is_empty())
            }
            Content::Side(side, Ok(bytes)) if *side == Side::of::<Record>() => {
                Record::unpack(bytes).is_ok_and(|record| !record.list.edits.is_empty())
            }
            _ => false,
        }
    }

    /// Stores the hashes of the `removed` secrets in a chat, but only while they `can_return` or an agent's session has
    /// them: a weak password can be guessed from its hash.
    pub fn store_hashes(&mut self, store: &Store, removed: &Removed, can_return: bool) -> Result<()> {
        let Content::Chat(chat) = &mut self.content else { return Ok(()) };
        if can_return || !chat.sessions().is_empty() {
            removed.add_to(chat)
        } else {
            Removed::default().attach(chat)
        }
        if removed.is_empty() { Ok(()) } else { store.remember_removed(chat) }
    }

    /// The caller holds the chat's lock.
    pub fn write(self, history: &History, id: &str) -> Result<()> {
        let (Self { location, content }, store) = (self, &history.store);
        let path = location.path(store, id)?;
        history.change(id, |changed| {
            if let FileLocation::Trashed(item, _) = &location {
                changed.push(item.key());
            }
            match (content, &location) {
                (Content::Chat(mut chat), FileLocation::Stored(_)) => {
                    history.keep_date(id, &mut chat);
                    store.write_chat(id, chat).map(drop)
                }
                (Content::Chat(chat), _) => store::write_chat(&path, &chat).map(drop),
                (Content::Side(_, bytes), _) => side::write(&path, bytes),
                (Content::Text(text), _) => files::write(&path, text.as_bytes()),
                (Content::Entry(entry), FileLocation::SummaryEntry) => {
                    store.edit_summary_index(|all| _ = all.insert(id.into(), entry))
                }
                (Content::Entry(entry), _) => files::write_json(&path, &entry),
            }
        })
    }
}

impl Renames {
    pub fn add(&mut self, before: &ChatFile, after: &ChatFile) {
        if let (Content::Chat(before), Content::Chat(after)) = (&before.content, &after.content)
            && before != after
        {
            let quoted = |chat: &Chat| [chat.title(), chat.fingerprint().to_string(), summarize::fingerprint(chat)];
            self.0.extend(quoted(before).into_iter().zip(quoted(after)));
        }
    }

    fn apply(&self, fields: &mut Value) {
        for value in fields.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            if let Some(new) = value.as_str().and_then(|old| self.0.get(old)) {
                *value = new.as_str().into();
            }
        }
    }
}
