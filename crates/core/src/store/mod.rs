//! Where each file of the store is, and how it is read and written. This module does not know the index, so every
//! change must go through `ops/`, which updates the index.

pub(crate) mod archive;
pub(crate) mod backup;
mod bundle;
mod checkup;
mod edits;
mod growing;
pub(crate) mod lock;
pub(crate) mod rescue;
mod sessions;
pub(crate) mod side;
mod summaries;
pub(crate) mod trash;

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

pub(crate) use bundle::Bundle;
pub use checkup::Checkup;
use growing::Growing;
use lock::Locks;
use parking_lot::Mutex;
pub(crate) use sessions::{part_id, whole_of};
pub use side::Side;
pub(crate) use side::{JoinSource, SideFiles};
pub use summaries::SummaryEntry;
pub use trash::TrashItem;

use crate::chat::fields::SAVE_ID;
use crate::chat::{Chat, Conversation, Entry};
use crate::sources::Agent;
use crate::{Error, Result, files, id};

/// How much of each end of a file [`Store::tail`] reads.
const END_BYTES: usize = 400_000;

/// One of the store's folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Folder {
    /// `chats/<id>.json`, and for a copy of an agent's session `agents/<id>.json.zst`
    Chats,
    /// `summaries/<id>.md`
    Summaries,
    /// `trash/<name>`; see [`TrashItem`].
    Trash,
    /// The folder of one kind of side file.
    Side(Side),
}

impl Folder {
    /// The folders whose files are named by a chat's id, `Chats` first.
    pub(crate) fn by_id() -> impl Iterator<Item = Self> {
        [Self::Chats, Self::Summaries].into_iter().chain(Self::Chats.side_folders())
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::by_id().chain([Self::Trash])
    }

    /// The side files' folders for `Chats`, and none for any other folder.
    pub(crate) fn side_folders(self) -> impl Iterator<Item = Self> {
        Side::all().filter(move |_| self == Self::Chats).map(Self::Side)
    }

    /// The folder's number in the index.
    pub(crate) fn number(self) -> usize {
        self.describe().0
    }

    pub(crate) fn name(self) -> &'static str {
        self.describe().1
    }

    fn suffix(self) -> &'static str {
        self.describe().2
    }

    fn describe(self) -> (usize, &'static str, &'static str) {
        match self {
            Self::Chats => (0, "chats", ".json"),
            Self::Summaries => (1, "summaries", ".md"),
            Self::Trash => (2, "trash", ""),
            Self::Side(side) => (3 + side.0, side.row().folder, side.row().suffix),
        }
    }

    fn file_name(self, name: &str) -> String {
        let compression = if self.is_copy(name) { files::COMPRESSED } else { "" };
        format!("{name}{}{compression}", self.suffix())
    }

    fn is_copy(self, name: &str) -> bool {
        self == Self::Chats && Agent::of_chat(name).is_some()
    }

    /// The id, or trash item's name, that `file_name` stands for; none if the file does not belong in this folder.
    pub(crate) fn name_of(self, file_name: &str) -> Option<&str> {
        let compressed = file_name.strip_suffix(files::COMPRESSED).and_then(|rest| rest.strip_suffix(self.suffix()));
        let plain = || file_name.strip_suffix(self.suffix()).filter(|name| !self.is_copy(name));
        compressed.filter(|name| self.is_copy(name)).or_else(plain).filter(|name| self.check(name).is_ok())
    }

    fn check(self, name: &str) -> Result<()> {
        match self {
            Self::Trash => TrashItem::parse(name).map(drop),
            _ => id::check(name),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Location<'a> {
    Stored(&'a str),
    Trashed(&'a TrashItem),
}

impl<'a> From<&'a str> for Location<'a> {
    fn from(id: &'a str) -> Self {
        Self::Stored(id)
    }
}

impl<'a> From<&'a TrashItem> for Location<'a> {
    fn from(item: &'a TrashItem) -> Self {
        Self::Trashed(item)
    }
}

/// A folder of chats in the format of the original plugin.
#[derive(Debug)]
pub(crate) struct Store {
    root: PathBuf,
    pub locks: Locks,
    /// Chats that are still in memory elsewhere, each with its file's stamp, so that the file need not be read again.
    cache: Mutex<Vec<(i64, Weak<Chat>)>>,
    pub growing: Growing,
}

impl Store {
    /// The folder `root` is not created until something is written.
    pub fn new(root: PathBuf) -> Self {
        // The locks are inside the store: no other folder is common to every editor and command.
        Self { locks: Locks(root.join(".locks")), root, cache: Mutex::default(), growing: Growing::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Fails if the folder is absent, or is not empty and has none of a store's subfolders.
    pub fn check_exists(&self) -> Result<()> {
        let is_store = self.subfolders().any(|folder| folder.is_dir());
        let cause = match fs::read_dir(&self.root).map(|mut entries| entries.next().is_none()) {
            Ok(is_empty) if is_empty || is_store => return Ok(()),
            Ok(_) => "it has no chats folder".into(),
            Err(error) => error.to_string(),
        };
        Err(Error::Refused(format!("there is no store in {}: {cause}", self.root.display())))
    }

    pub fn folder(&self, folder: Folder) -> PathBuf {
        self.root.join(folder.name())
    }

    /// The file for `name` in a folder. This is the only way from an id to a path.
    pub fn path(&self, folder: Folder, name: &str) -> Result<PathBuf> {
        folder.check(name)?;
        Ok(if folder.is_copy(name) { self.copies_folder() } else { self.folder(folder) }.join(folder.file_name(name)))
    }

    /// The path of the chat's file of the kind `folder`, in the store or in the trash.
    pub fn locate(&self, chat: Location, folder: Folder) -> Result<PathBuf> {
        match chat {
            Location::Stored(id) => self.path(folder, id),
            Location::Trashed(item) => Ok(self.trash_path(item, folder)),
        }
    }

    pub fn metadata(&self, folder: Folder, name: &str) -> Option<Metadata> {
        fs::metadata(self.path(folder, name).ok()?).ok()
    }

    pub fn has(&self, folder: Folder, name: &str) -> bool {
        self.metadata(folder, name).is_some()
    }

    pub fn stamp(&self, folder: Folder, name: &str) -> Option<i64> {
        self.metadata(folder, name).as_ref().map(files::stamp)
    }

    /// The names in a folder, each with its file's [`files::stamp`].
    pub fn list(&self, folder: Folder) -> Result<Vec<(String, i64)>> {
        self.list_as(folder, |name, stamp| (name.into(), stamp))
    }

    /// Like [`Store::list`], with what `describe` makes of each name and stamp.
    pub fn list_as<T: Send>(&self, folder: Folder, describe: impl Fn(&str, i64) -> T + Sync) -> Result<Vec<T>> {
        let describe = |file: String, metadata| Some(describe(folder.name_of(&file)?, files::stamp(&metadata)));
        let mut listing = files::list_as(&self.folder(folder), describe)?;
        if folder == Folder::Chats {
            listing.extend(files::list_as(&self.copies_folder(), describe)?);
        }
        Ok(listing)
    }

    pub fn find_chat(&self, id: &str) -> Result<Option<Chat>> {
        let (path, stamp) = (self.path(Folder::Chats, id)?, self.stamp(Folder::Chats, id));
        let cached =
            self.cache.lock().iter().filter(|entry| Some(entry.0) == stamp).find_map(|entry| entry.1.upgrade());
        match cached.filter(|chat| chat.get(SAVE_ID) == Some(id)) {
            Some(chat) => Ok(Some(Chat::clone(&chat))),
            None => read_chat(&path, id),
        }
    }

    /// Like [`Store::chat`], and serves later reads from memory while the result is alive and the file is unchanged.
    pub fn cached_chat(&self, id: &str) -> Result<Arc<Chat>> {
        let stamp = self.stamp(Folder::Chats, id).unwrap_or(0);
        Ok(self.add_to_cache(stamp, self.chat(id)?))
    }

    fn add_to_cache(&self, stamp: i64, chat: Chat) -> Arc<Chat> {
        let (chat, mut cache) = (Arc::new(chat), self.cache.lock());
        cache.retain(|(_, chat)| chat.strong_count() > 0);
        cache.push((stamp, Arc::downgrade(&chat)));
        chat
    }

    /// A long chat with only its last messages. None if the file is short, or not laid out for reading from the end.
    pub fn tail(&self, id: &str) -> Option<Chat> {
        self.metadata(Folder::Chats, id).filter(|file| file.is_file() && file.len() > 4 * END_BYTES as u64)?;
        let [start, end] =
            files::read_ends(&self.path(Folder::Chats, id).ok()?, crate::chat::file::ANNOTATIONS_START, END_BYTES)
                .ok()?;
        Chat::parse_tail(&start, &end).filter(|chat| chat.get(SAVE_ID) == Some(id))
    }

    pub fn chat(&self, id: &str) -> Result<Chat> {
        self.find_chat(id)?.ok_or_else(|| Error::NotFound { what: "chat", id: id.into() })
    }

    pub fn conversation(&self, id: &str) -> Result<Conversation> {
        Ok(Conversation::new(self.chat(id)?, self.archive(id)?))
    }

    /// A conversation with its entry, from the files and not the index.
    pub fn described_conversation(&self, id: &str) -> Result<(Entry, Conversation)> {
        let conversation = self.conversation(id)?;
        Ok((self.entry(id, &conversation.chat), conversation))
    }

    /// A chat with no date of its own is dated by its file.
    pub(crate) fn entry(&self, id: &str, chat: &Chat) -> Entry {
        Entry::of(id, chat, self.written_at(Folder::Chats, id))
    }

    /// A file's modification time in Unix seconds; 0 if it is absent.
    pub fn written_at(&self, folder: Folder, name: &str) -> i64 {
        self.metadata(folder, name).map_or(0, |file| files::modified(&file).as_secs() as i64)
    }

    /// Writes a chat and caches it like [`Store::cached_chat`]. The caller holds the chat's lock, unless the id is new.
    pub fn write_chat(&self, id: &str, mut chat: Chat) -> Result<Arc<Chat>> {
        chat.set(SAVE_ID, id);
        self.make_folders_private();
        let path = self.path(Folder::Chats, id)?;
        let Some(mut frames) = self.growing.frames_for(id, &chat).filter(|_| files::is_compressed(&path)) else {
            return Ok(self.add_to_cache(write_chat(&path, &chat)?, chat));
        };
        check_limits(&path, &chat)?;
        let chat = self.add_to_cache(files::write_as_is(&path, |out| frames.write(&chat, out))?, chat);
        self.growing.keep(&chat, frames);
        Ok(chat)
    }

    pub fn index_json_path(&self) -> PathBuf {
        self.root.join("index.json")
    }

    /// Removes stray temporary and lock files, and makes the store's files and folders private to their owner.
    pub fn tidy(&self) -> Result<()> {
        self.locks.sweep();
        self.make_folders_private();
        for folder in self.folders() {
            for (name, metadata) in files::list(&folder)?.iter().filter(|(_, metadata)| metadata.is_file()) {
                // By a wrong clock, a file that is still being written looks old too.
                if files::is_stray(name, metadata) && !lock::is_held(&folder.join(name)) {
                    files::remove(&folder.join(name))?;
                } else if folder != self.root || name.ends_with("index.json") {
                    files::make_private(&folder.join(name), metadata);
                }
            }
        }
        Ok(())
    }

    pub fn subfolders(&self) -> impl Iterator<Item = PathBuf> {
        Folder::all().map(|folder| self.folder(folder)).chain([self.copies_folder()])
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.subfolders().chain([self.root.clone()])
    }

    fn make_folders_private(&self) {
        for folder in self.folders() {
            if let Ok(metadata) = fs::metadata(&folder) {
                files::make_private(&folder, &metadata);
            }
        }
    }
}

/// Sets the chat's id to `id` whatever the file says, so that a sync tool's conflict copy is a chat of its own.
pub(crate) fn read_chat(path: &Path, id: &str) -> Result<Option<Chat>> {
    let Some(text) = files::read_text(path)? else { return Ok(None) };
    let mut chat = Chat::parse(&text).map_err(|cause| Error::unreadable(path, cause))?;
    chat.set(SAVE_ID, id);
    Ok(Some(chat))
}

/// Returns the file's stamp. Refuses a chat that is past a limit, since it could not be read again.
pub(crate) fn write_chat(path: &Path, chat: &Chat) -> Result<i64> {
    check_limits(path, chat)?;
    files::write_with(path, |out| chat.write(out))
}

fn check_limits(path: &Path, chat: &Chat) -> Result<()> {
    chat.check_limits().map_err(|cause| Error::Refused(format!("cannot write {}: {cause}", path.display())))
}
