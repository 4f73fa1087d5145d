//! The store's files, which are the truth: where each is, and how it is read and written. Nothing here knows of the
//! index, so every change goes through `ops/`, which tells the index.

pub(crate) mod archive;
pub(crate) mod backup;
mod bundle;
mod checkup;
mod edits;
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
use lock::Locks;
use parking_lot::Mutex;
pub use side::Side;
pub(crate) use side::{Origin, SideFiles};
pub use summaries::SummaryEntry;
pub use trash::Item;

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
    /// `trash/<name>`; see [`Item`].
    Trash,
    /// That of one kind of side file.
    Side(Side),
}

impl Folder {
    /// Those whose files are named for a chat's id, the chats' first.
    pub(crate) fn by_id() -> impl Iterator<Item = Self> {
        [Self::Chats, Self::Summaries].into_iter().chain(Self::Chats.side_files())
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::by_id().chain([Self::Trash])
    }

    /// The folders of the files that go wherever one of this folder's does.
    pub(crate) fn side_files(self) -> impl Iterator<Item = Self> {
        Side::all().filter(move |_| self == Self::Chats).map(Self::Side)
    }

    /// The number by which the index knows it.
    pub(crate) fn number(self) -> usize {
        self.describe().0
    }

    /// Its name in the store.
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
            Self::Side(side) => (3 + side.0, side.folder(), side.suffix()),
        }
    }

    fn file_name(self, name: &str) -> String {
        let packing = if self.is_copy(name) { files::COMPRESSED } else { "" };
        format!("{name}{}{packing}", self.suffix())
    }

    fn is_copy(self, name: &str) -> bool {
        self == Self::Chats && Agent::of_chat(name).is_some()
    }

    /// The name under which a file is in this folder, if it belongs there.
    pub(crate) fn name_of(self, file_name: &str) -> Option<&str> {
        let packed = file_name.strip_suffix(files::COMPRESSED).and_then(|rest| rest.strip_suffix(self.suffix()));
        let plain = || file_name.strip_suffix(self.suffix()).filter(|name| !self.is_copy(name));
        packed.filter(|name| self.is_copy(name)).or_else(plain).filter(|name| self.check(name).is_ok())
    }

    fn check(self, name: &str) -> Result<()> {
        match self {
            Self::Trash => trash::Item::parse(name).map(drop),
            _ => id::check(name),
        }
    }
}

/// Which of a chat's sets of files is meant.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Location<'a> {
    /// Those under its id.
    Stored(&'a str),
    Trashed(&'a Item),
}

impl<'a> From<&'a str> for Location<'a> {
    fn from(id: &'a str) -> Self {
        Self::Stored(id)
    }
}

impl<'a> From<&'a Item> for Location<'a> {
    fn from(item: &'a Item) -> Self {
        Self::Trashed(item)
    }
}

/// A folder of chats in the original's format.
#[derive(Debug)]
pub(crate) struct Store {
    root: PathBuf,
    /// The locks that go with it.
    pub locks: Locks,
    /// The chats that are in memory anyway, each with its file's stamp. They need not be read again.
    held: Mutex<Vec<(i64, Weak<Chat>)>>,
}

impl Store {
    /// The store at `root`, which is not created until something is written.
    pub fn new(root: PathBuf) -> Self {
        // The store's own folder is the one place on which every editor and command agrees.
        Self { locks: Locks(root.join(".locks")), root, held: Mutex::default() }
    }

    /// The store's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Refuses a folder that is absent, or that holds other things and nothing of a store's.
    pub fn check_exists(&self) -> Result<()> {
        let is_store = self.subfolders().any(|folder| folder.is_dir());
        let cause = match fs::read_dir(&self.root).map(|mut entries| entries.next().is_none()) {
            Ok(is_empty) if is_empty || is_store => return Ok(()),
            Ok(_) => "it has no chats folder".into(),
            Err(error) => error.to_string(),
        };
        Err(Error::Refused(format!("there is no store in {}: {cause}", self.root.display())))
    }

    /// A folder's path.
    pub fn folder(&self, folder: Folder) -> PathBuf {
        self.root.join(folder.name())
    }

    /// The file for `name` in a folder. This is the only way from an id to a path.
    pub fn path(&self, folder: Folder, name: &str) -> Result<PathBuf> {
        folder.check(name)?;
        Ok(if folder.is_copy(name) { self.copies_folder() } else { self.folder(folder) }.join(folder.file_name(name)))
    }

    /// The path of a chat's file that belongs in `folder`, or came from there.
    pub fn locate(&self, chat: Location, folder: Folder) -> Result<PathBuf> {
        match chat {
            Location::Stored(id) => self.path(folder, id),
            Location::Trashed(item) => Ok(self.trash_path(item, folder)),
        }
    }

    /// The file system's facts about a file, if it is there.
    pub fn metadata(&self, folder: Folder, name: &str) -> Option<Metadata> {
        fs::metadata(self.path(folder, name).ok()?).ok()
    }

    /// A file's [`files::stamp`], if it is there.
    pub fn stamp(&self, folder: Folder, name: &str) -> Option<i64> {
        self.metadata(folder, name).as_ref().map(files::stamp)
    }

    /// The names in a folder, each with its file's [`files::stamp`].
    pub fn list(&self, folder: Folder) -> Result<Vec<(String, i64)>> {
        let mut listing = files::list(&self.folder(folder))?;
        if folder == Folder::Chats {
            listing.extend(files::list(&self.copies_folder())?);
        }
        Ok(listing
            .iter()
            .filter_map(|(file, metadata)| Some((folder.name_of(file)?.into(), files::stamp(metadata))))
            .collect())
    }

    /// A chat; none if it has no file.
    pub fn find_chat(&self, id: &str) -> Result<Option<Chat>> {
        let (path, stamp) = (self.path(Folder::Chats, id)?, self.stamp(Folder::Chats, id));
        let held = self.held.lock().iter().filter(|held| Some(held.0) == stamp).find_map(|held| held.1.upgrade());
        match held.filter(|chat| chat.get(SAVE_ID) == Some(id)) {
            Some(chat) => Ok(Some(Chat::clone(&chat))),
            None => read_chat(&path, id),
        }
    }

    /// Like [`Store::chat`]. For as long as the result lives and the file stays, nobody has to read that again.
    pub fn hold_chat(&self, id: &str) -> Result<Arc<Chat>> {
        let stamp = self.stamp(Folder::Chats, id).unwrap_or(0);
        Ok(self.hold(stamp, self.chat(id)?))
    }

    fn hold(&self, stamp: i64, chat: Chat) -> Arc<Chat> {
        let (chat, mut held) = (Arc::new(chat), self.held.lock());
        held.retain(|(_, chat)| chat.strong_count() > 0);
        held.push((stamp, Arc::downgrade(&chat)));
        chat
    }

    /// A long chat with only its last messages, if its file allows reading those alone.
    pub fn tail(&self, id: &str) -> Option<Chat> {
        self.metadata(Folder::Chats, id).filter(|file| file.is_file() && file.len() > 4 * END_BYTES as u64)?;
        let [start, end] =
            files::read_ends(&self.path(Folder::Chats, id).ok()?, crate::chat::file::ANNOTATIONS_START, END_BYTES)
                .ok()?;
        Chat::parse_tail(&start, &end).filter(|chat| chat.get(SAVE_ID) == Some(id))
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
        Ok((self.entry(id, &conversation.chat), conversation))
    }

    /// The entry of `chat`, which is dated by its file if it has no date of its own.
    pub(crate) fn entry(&self, id: &str, chat: &Chat) -> Entry {
        Entry::of(id, chat, self.written_at(Folder::Chats, id))
    }

    /// When a file was last changed: the date of what has none of its own.
    pub fn written_at(&self, folder: Folder, name: &str) -> i64 {
        self.metadata(folder, name).map_or(0, |file| files::modified(&file).as_secs() as i64)
    }

    /// Writes a chat, and returns it as [`Store::hold_chat`] would. The caller holds its lock, unless the id is new.
    pub fn write_chat(&self, id: &str, mut chat: Chat) -> Result<Arc<Chat>> {
        chat.set(SAVE_ID, id);
        self.make_folders_private();
        Ok(self.hold(write_chat(&self.path(Folder::Chats, id)?, &chat)?, chat))
    }

    /// Where the original plugin lists the chats.
    pub fn index_json_path(&self) -> PathBuf {
        self.root.join("index.json")
    }

    /// Clears away stray temporary and lock files, and closes to others whatever was left open to them.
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

    /// Every folder in the store that holds chats or their side files.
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

/// Reads a chat file. Its name is its id whatever it says inside, so a sync tool's copy is a chat of its own.
pub(crate) fn read_chat(path: &Path, id: &str) -> Result<Option<Chat>> {
    let Some(text) = files::read_text(path)? else { return Ok(None) };
    let mut chat = Chat::parse(&text).map_err(|cause| Error::unreadable(path, cause))?;
    chat.set(SAVE_ID, id);
    Ok(Some(chat))
}

/// Writes a chat file, unless that could not be read again. Returns its stamp.
pub(crate) fn write_chat(path: &Path, chat: &Chat) -> Result<i64> {
    chat.check_limits().map_err(|cause| Error::Refused(format!("cannot write {}: {cause}", path.display())))?;
    files::write_with(path, |out| chat.write(out))
}
