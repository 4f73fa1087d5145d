//! Each kind of file that holds something of a chat: how it is read, masked and written back.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::chat::Chat;
use crate::chat::fields::{SOURCE, TAIL_START};
use crate::mask::{Pass, Removed};
use crate::ops::{History, summarize};
use crate::store::side::{self, Parsed};
use crate::store::{self, Folder, Item, Side, Store};
use crate::{Error, Result, files};

/// Where something of a chat is.
#[derive(Clone, PartialEq)]
pub enum FileRef {
    Stored(Folder),
    Trashed(Item, Folder),
    /// The entry of a deleted summary.
    TrashedEntry(Item),
    /// A file in a recovery folder.
    Recovery(PathBuf),
    /// Its entry in `summaries_index.json`.
    SummaryEntry,
}

#[derive(Clone, PartialEq)]
enum Content {
    Chat(Chat),
    Text(String),
    Entry(Value),
    /// A side file's bytes, or why it cannot be written as it has been masked.
    Side(Side, Parsed<Vec<u8>>),
}

/// One of those, as read.
#[derive(Clone, PartialEq)]
pub struct ChatFile {
    file_ref: FileRef,
    content: Content,
}

/// What other files quote of a chat, before and after: its title, which may end in half a secret, and its fingerprints.
#[derive(Default)]
pub struct Renames(HashMap<String, String>);

impl FileRef {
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
    pub fn listed(entry: Value) -> Self {
        Self { file_ref: FileRef::SummaryEntry, content: Content::Entry(entry) }
    }

    /// None if there is no such file.
    pub fn read(store: &Store, id: &str, file_ref: FileRef) -> Result<Option<Self>> {
        let path = file_ref.path(store, id)?;
        let chat = || store::read_chat(&path, id).map(|chat| chat.map(Content::Chat));
        let content = match &file_ref {
            FileRef::Stored(folder) | FileRef::Trashed(_, folder) => match folder {
                Folder::Chats => chat()?,
                Folder::Summaries => files::read_text(&path)?.map(Content::Text),
                Folder::Side(side) => {
                    let bytes = files::read(&path)?;
                    bytes
                        .iter()
                        .try_for_each(|it| side.damage(it).map(drop))
                        .map_err(|it| Error::unreadable(&path, it))?;
                    bytes.map(|bytes| Content::Side(*side, Ok(bytes)))
                }
                Folder::Trash => None,
            },
            FileRef::Recovery(_) => chat()?,
            FileRef::TrashedEntry(_) | FileRef::SummaryEntry => files::read_json(&path)?.map(Content::Entry),
        };
        Ok(content.map(|content| Self { file_ref, content }))
    }

    pub fn title(&self, pass: &mut Pass) -> Option<String> {
        match &self.content {
            Content::Chat(chat) => Some(pass.title(chat)),
            Content::Entry(entry) => entry["chat_title"].as_str().map(|title| pass.text(title).into()),
            _ => None,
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
        Self { file_ref: self.file_ref.clone(), content }
    }

    /// With what it quotes of the chat brought up to date.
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

    /// A weak password can be guessed from its hash, so that is kept only while something could bring the secret back.
    pub fn remember(&mut self, store: &Store, removed: &Removed, is_open: bool) -> Result<()> {
        let Content::Chat(chat) = &mut self.content else { return Ok(()) };
        if is_open || !chat.sessions().is_empty() {
            removed.add_to(chat)
        } else {
            Removed::default().attach(chat)
        }
        if removed.is_empty() { Ok(()) } else { store.remember_removed(chat) }
    }

    /// The caller holds the chat's lock.
    pub fn write(self, history: &History, id: &str) -> Result<()> {
        let (Self { file_ref, content }, store) = (self, &history.store);
        let path = file_ref.path(store, id)?;
        history.change(id, |changed| {
            if let FileRef::Trashed(item, _) = &file_ref {
                changed.push(item.key());
            }
            match (content, &file_ref) {
                (Content::Chat(mut chat), FileRef::Stored(_)) => {
                    history.keep_date(id, &mut chat);
                    store.write_chat(id, chat).map(drop)
                }
                (Content::Chat(chat), _) => store::write_chat(&path, &chat).map(drop),
                (Content::Side(_, bytes), _) => side::write(&path, bytes),
                (Content::Text(text), _) => files::write(&path, text.as_bytes()),
                (Content::Entry(entry), FileRef::SummaryEntry) => {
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
