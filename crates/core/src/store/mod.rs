//! The store's files, which are the truth. Nothing here knows of the index.

mod archive;
pub mod files;
pub mod lock;
pub mod summaries;
pub mod trash;

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::chat::Chat;
use crate::chat::conversation::Conversation;
use crate::chat::entry::Entry;
use crate::{Error, Result, id};
use lock::Locks;

/// One of the store's folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shelf {
    /// `chats/<id>.json`
    #[default]
    Chats,
    /// `summaries/<id>.md`
    Summaries,
    /// `archive/<id>.jsonl`
    Archive,
    /// `trash/<name>`; see [`trash::Item`].
    Trash,
}

impl Shelf {
    /// Every shelf.
    pub const ALL: [Self; 4] = [Self::Chats, Self::Summaries, Self::Archive, Self::Trash];

    fn folder(self) -> &'static str {
        ["chats", "summaries", "archive", "trash"][self as usize]
    }

    fn suffix(self) -> &'static str {
        [".json", ".md", ".jsonl", ""][self as usize]
    }

    /// The name under which a file is on this shelf, if it belongs there.
    pub fn name_of(self, file_name: &str) -> Option<&str> {
        file_name.strip_suffix(self.suffix()).filter(|name| self.check(name).is_ok())
    }

    fn check(self, name: &str) -> Result<()> {
        match self {
            Self::Trash => trash::Item::parse(name).map(drop),
            _ => id::check(name),
        }
    }
}

/// A folder of chats in the original's format.
#[derive(Debug)]
pub struct Store {
    root: PathBuf,
    /// The locks that go with it.
    pub locks: Locks,
}

impl Store {
    /// The store at `root`, which is not created until something is written.
    pub fn new(root: PathBuf) -> Self {
        // The store's own folder is the one place on which every editor and command agrees.
        Self { locks: Locks(root.join(".locks")), root }
    }

    /// The store's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Refuses a folder that is absent, or that holds other things and nothing of a store's.
    pub fn check_exists(&self) -> Result<()> {
        let is_store = Shelf::ALL.iter().any(|&shelf| self.folder(shelf).is_dir());
        let cause = match fs::read_dir(&self.root).map(|mut entries| entries.next().is_none()) {
            Ok(is_empty) if is_empty || is_store => return Ok(()),
            Ok(_) => "it has no chats folder".into(),
            Err(error) => error.to_string(),
        };
        Err(Error::Refused(format!("there is no store in {}: {cause}", self.root.display())))
    }

    /// A shelf's folder.
    pub fn folder(&self, shelf: Shelf) -> PathBuf {
        self.root.join(shelf.folder())
    }

    /// The file for `name` on a shelf. This is the only way from an id to a path.
    pub fn path(&self, shelf: Shelf, name: &str) -> Result<PathBuf> {
        shelf.check(name)?;
        Ok(self.folder(shelf).join(format!("{name}{}", shelf.suffix())))
    }

    /// The file system's facts about a file, if it is there.
    pub fn metadata(&self, shelf: Shelf, name: &str) -> Option<Metadata> {
        fs::metadata(self.path(shelf, name).ok()?).ok()
    }

    /// The names on a shelf, each with its file's [`files::stamp`].
    pub fn list(&self, shelf: Shelf) -> Result<Vec<(String, i64)>> {
        let listing = files::list(&self.folder(shelf))?;
        Ok(listing
            .iter()
            .filter_map(|(file, metadata)| Some((shelf.name_of(file)?.into(), files::stamp(metadata))))
            .collect())
    }

    /// A chat; none if it has no file.
    pub fn find_chat(&self, id: &str) -> Result<Option<Chat>> {
        read_chat(&self.path(Shelf::Chats, id)?, id)
    }

    /// A chat that must exist.
    pub fn chat(&self, id: &str) -> Result<Chat> {
        self.find_chat(id)?.ok_or_else(|| Error::NotFound { what: "chat", id: id.into() })
    }

    /// A chat with its archive.
    pub fn conversation(&self, id: &str) -> Result<Conversation> {
        Ok(Conversation::new(self.chat(id)?, self.archive(id)?))
    }

    /// A chat with its archive and its entry, all from the files.
    pub fn described_conversation(&self, id: &str) -> Result<(Entry, Conversation)> {
        let conversation = self.conversation(id)?;
        Ok((Entry::of(id, &conversation.chat, self.written_at(Shelf::Chats, id)), conversation))
    }

    /// When a file was last changed: the date of what has none of its own.
    pub fn written_at(&self, shelf: Shelf, name: &str) -> i64 {
        self.metadata(shelf, name).map_or(0, |file| files::modified(&file).as_secs() as i64)
    }

    /// Writes a chat. The caller holds its lock, unless the id is new.
    pub fn write_chat(&self, id: &str, chat: &mut Chat) -> Result<()> {
        chat.set("save_id", id);
        let path = self.path(Shelf::Chats, id)?;
        self.make_folders_private();
        files::write_readable(&path, &serde_json::to_vec(chat).expect("a tree is valid JSON"))
    }

    /// Clears away stray temporary and lock files, and closes to others whatever was left open to them.
    pub fn tidy(&self) -> Result<()> {
        self.locks.sweep();
        self.make_folders_private();
        for folder in self.folders() {
            for (name, metadata) in files::list(&folder)?.iter().filter(|(_, metadata)| metadata.is_file()) {
                // By a wrong clock, a file that is still being written looks old too.
                let is_in_use = || fs::File::open(folder.join(name)).is_ok_and(|file| lock::is_held(&file));
                if files::is_stray(name, metadata) && !is_in_use() {
                    files::remove(&folder.join(name))?;
                } else if folder != self.root || name.ends_with("index.json") {
                    files::make_private(&folder.join(name), metadata);
                }
            }
        }
        Ok(())
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        Shelf::ALL.map(|shelf| self.folder(shelf)).into_iter().chain([self.root.clone()])
    }

    fn make_folders_private(&self) {
        for folder in self.folders() {
            if let Ok(metadata) = fs::metadata(&folder) {
                files::make_private(&folder, &metadata);
            }
        }
    }
}

/// Reads a chat file. Its name is its id whatever it says inside, so a sync tool's copy is a chat of its own.
pub fn read_chat(path: &Path, id: &str) -> Result<Option<Chat>> {
    let Some(value) = files::read_json(path)? else { return Ok(None) };
    let mut chat = Chat::from_value(value).map_err(|cause| Error::unreadable(path, cause))?;
    chat.set("save_id", id);
    Ok(Some(chat))
}
