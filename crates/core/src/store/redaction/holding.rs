//! Each kind of file that holds something of a chat: how it is read, masked and written back.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::chat::Chat;
use crate::chat::message::Message;
use crate::edits::Record;
use crate::mask::{Pass, Removed};
use crate::store::trash::Item;
use crate::store::{self, Folder, Keeper, Store, edits, files, summaries};
use crate::{Error, Result, json};

/// Where something of a chat is.
#[derive(Clone, PartialEq)]
pub enum Place {
    Stored(Folder),
    Trashed(Item, Folder),
    /// The entry of a deleted summary.
    TrashedEntry(Item),
    /// A file in a recovery folder.
    Waiting(PathBuf),
    /// Its entry in `summaries_index.json`.
    Listed,
}

#[derive(Clone, PartialEq)]
enum Content {
    Chat(Chat),
    /// An archive. A line that cannot be read is kept as text.
    Lines(Vec<std::result::Result<Message, String>>),
    Text(String),
    Entry(Value),
    Edits(Edits),
}

/// A file's content that holds a secret is dropped whole: a rewind must never write a label into the user's file.
#[derive(Clone)]
struct Edits {
    record: Record,
    dropped: usize,
}

impl PartialEq for Edits {
    fn eq(&self, other: &Self) -> bool {
        self.dropped == other.dropped
    }
}

/// What is in one place.
#[derive(Clone, PartialEq)]
pub struct Holding {
    place: Place,
    content: Content,
}

/// What other files quote of a chat, before and after: its title, which may end in half a secret, and its fingerprints.
#[derive(Default)]
pub struct Renames(HashMap<String, String>);

impl Place {
    fn path(&self, store: &Store, id: &str) -> Result<PathBuf> {
        Ok(match self {
            Self::Stored(folder) => store.path(*folder, id)?,
            Self::Trashed(item, folder) => store.trash_path(item, *folder),
            Self::TrashedEntry(item) => store.trash_entry_path(item),
            Self::Waiting(path) => path.clone(),
            Self::Listed => store.summary_index_path(),
        })
    }
}

impl Holding {
    pub fn listed(entry: Value) -> Self {
        Self { place: Place::Listed, content: Content::Entry(entry) }
    }

    /// None if there is no such file.
    pub fn read(store: &Store, id: &str, place: Place) -> Result<Option<Self>> {
        let path = place.path(store, id)?;
        let chat = || store::read_chat(&path, id).map(|chat| chat.map(Content::Chat));
        let content = match &place {
            Place::Stored(folder) | Place::Trashed(_, folder) => match folder {
                Folder::Chats => chat()?,
                Folder::Summaries => files::read_text(&path)?.map(Content::Text),
                Folder::Archive => files::read_text(&path)?.map(|text| Content::Lines(lines(&text))),
                Folder::Edits => Some(Content::Edits(Edits { record: edits::read(&path)?, dropped: 0 })),
                Folder::Trash => None,
            },
            Place::Waiting(_) => chat()?,
            Place::TrashedEntry(_) | Place::Listed => files::read_json(&path)?.map(Content::Entry),
        };
        Ok(content.map(|content| Self { place, content }))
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
            Content::Lines(lines) => {
                let mask = |line: &std::result::Result<_, String>| match line {
                    Ok(message) => Ok(pass.message(message)),
                    Err(text) => Err(pass.text(text).into()),
                };
                Content::Lines(lines.iter().map(mask).collect())
            }
            Content::Text(text) => Content::Text(pass.text(text).into()),
            Content::Entry(entry) => {
                let mut entry = entry.clone();
                pass.value(&mut entry);
                Content::Entry(entry)
            }
            Content::Edits(Edits { record, dropped }) => {
                let mut record = record.clone();
                let dropped = dropped + record.forget(|bytes| pass.finds_any(bytes));
                Content::Edits(Edits { record, dropped })
            }
        };
        Self { place: self.place.clone(), content }
    }

    /// With what it quotes of the chat brought up to date.
    pub fn renamed(mut self, renames: &Renames) -> Self {
        match &mut self.content {
            Content::Entry(entry) => renames.apply(entry),
            Content::Chat(chat) => {
                for field in ["recovery", "source"] {
                    let mut quoting = chat.extra(field).clone();
                    renames.apply(&mut quoting);
                    if quoting != *chat.extra(field) {
                        chat.set_extra(field, quoting);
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
    pub fn write(self, keeper: &Keeper, id: &str) -> Result<()> {
        let (Self { place, content }, store) = (self, keeper.store);
        let path = place.path(store, id)?;
        keeper.change(id, |changed| {
            if let Place::Trashed(item, _) = &place {
                changed.push(item.key());
            }
            match (content, &place) {
                (Content::Chat(mut chat), Place::Stored(_)) => {
                    keeper.keep_date(id, &mut chat);
                    store.write_chat(id, chat).map(drop)
                }
                (Content::Chat(chat), _) => store::write_chat(&path, &chat).map(drop),
                (Content::Lines(lines), _) => {
                    let lines = lines.iter().map(|line| line.as_ref().map_or_else(String::as_str, Message::json));
                    files::write(&path, lines.flat_map(|line| [line, "\n"]).collect::<String>().as_bytes())
                }
                (Content::Edits(Edits { record, .. }), _) => {
                    files::write(&path, &record.to_bytes().map_err(Error::io("write", &path))?)
                }
                (Content::Text(text), _) => files::write(&path, text.as_bytes()),
                (Content::Entry(entry), Place::Listed) => {
                    store.edit_summary_index(|all| _ = all.insert(id.into(), entry))
                }
                (Content::Entry(entry), _) => files::write_json(&path, &entry),
            }
        })
    }
}

fn lines(archive: &str) -> Vec<std::result::Result<Message, String>> {
    let read = |value: Value| {
        if let Value::Object(fields) = value { Ok(Message::new(fields)) } else { Err(value.to_string()) }
    };
    match json::parse_each(archive) {
        Ok(values) => values.into_iter().map(read).collect(),
        Err(_) => archive.lines().map(|line| json::parse(line).map_or_else(|_| Err(line.into()), read)).collect(),
    }
}

impl Renames {
    pub fn note(&mut self, before: &Holding, after: &Holding) {
        if let (Content::Chat(before), Content::Chat(after)) = (&before.content, &after.content)
            && before != after
        {
            let quoted = |chat: &Chat| [chat.title(), chat.fingerprint().to_string(), summaries::fingerprint(chat)];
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
