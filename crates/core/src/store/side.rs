//! Side files: the files that belong to a chat and go wherever it goes. Each kind is a type that implements
//! [`SideFile`], and a row of [`SIDE_FILES`]. Forks, the trash, backups, imports, `redact`, `doctor` and the watcher all
//! work from that table.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Folder, Location, Store};
use crate::chat::Chat;
use crate::mask::Pass;
use crate::{Error, Result, files};

const SIDE_FILES: &[Row] = &[row::<super::archive::Archive>(), row::<crate::code::edits::Record>()];

/// The error completes "cannot read this file: ".
pub type Parsed<T> = std::result::Result<T, String>;

/// The content of one kind of side file. The default stands for a file that is absent.
pub trait SideFile: Default {
    /// Its folder in the store, and its key in a backup.
    const FOLDER: &str;
    /// What follows the chat's id in its name. No other file of a chat may end like it, since all share the trash.
    const SUFFIX: &str;

    /// Reads the file.
    fn parse(bytes: &[u8]) -> Parsed<Self>;
    /// The file; no bytes if there is nothing to keep.
    fn to_bytes(&self) -> Parsed<Vec<u8>>;
    /// Removes the secrets that `pass` finds, and says whether there were any.
    fn mask(&mut self, pass: &mut Pass) -> bool;
    /// Keeps what belongs to a `fork` of the chat, or with none, to a duplicate.
    fn keep_for_copy(&mut self, fork: Option<&Chat>);
    /// Adds what `other` has and this lacks, and says whether that was anything.
    fn join(&mut self, other: Self, origin: Origin) -> bool;

    /// What is wrong with a file that could be read only in part.
    fn damage(&self) -> Option<String> {
        None
    }

    /// The JSON text that stands for it in a backup.
    fn to_backup(&self) -> Parsed<String> {
        Ok(Value::from(BASE64_STANDARD.encode(self.to_bytes()?)).to_string())
    }

    /// Reads what [`SideFile::to_backup`] wrote.
    fn from_backup(json: &str) -> Parsed<Self> {
        let text: String = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Self::parse(&BASE64_STANDARD.decode(text).map_err(|error| error.to_string())?)
    }
}

/// Where a side file that joins a chat's own comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The same chat on this machine: from the trash, or from under another id.
    Own,
    /// A backup or another store, which anyone may have written.
    Imported,
    /// The copy of an agent's session that the chat replaces. That numbers its turns differently.
    ReplacedCopy,
}

/// A [`SideFile`]'s functions, on bytes, so that one list can hold every kind.
struct Row {
    folder: &'static str,
    suffix: &'static str,
    damage: fn(&[u8]) -> Parsed<Option<String>>,
    mask: fn(&[u8], &mut Pass) -> Changed,
    keep_for_copy: fn(&[u8], Option<&Chat>) -> Parsed<Vec<u8>>,
    join: fn(Option<&[u8]>, &[u8], Origin) -> Changed,
    to_backup: fn(&[u8]) -> Parsed<String>,
    from_backup: fn(&str) -> Parsed<Vec<u8>>,
}

/// A file's new bytes; none if it stays as it is.
type Changed = Parsed<Option<Vec<u8>>>;

const fn row<T: SideFile>() -> Row {
    fn changed<T: SideFile>(mut file: T, change: impl FnOnce(&mut T) -> bool) -> Changed {
        change(&mut file).then(|| file.to_bytes()).transpose()
    }
    Row {
        folder: T::FOLDER,
        suffix: T::SUFFIX,
        damage: |bytes| Ok(T::parse(bytes)?.damage()),
        mask: |bytes, pass| changed(T::parse(bytes)?, |file| file.mask(pass)),
        keep_for_copy: |bytes, fork| {
            let mut file = T::parse(bytes)?;
            file.keep_for_copy(fork);
            file.to_bytes()
        },
        join: |ours, theirs, origin| {
            let (ours, theirs) = (ours.map(T::parse).transpose()?.unwrap_or_default(), T::parse(theirs)?);
            changed(ours, |file| file.join(theirs, origin))
        },
        to_backup: |bytes| T::parse(bytes)?.to_backup(),
        from_backup: |json| T::from_backup(json)?.to_bytes(),
    }
}

/// A kind of side file, by its row in the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Side(pub(super) usize);

impl Side {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..SIDE_FILES.len()).map(Self)
    }

    pub(crate) fn of<T: SideFile>() -> Self {
        Self::all().find(|side| side.folder() == T::FOLDER).expect("each side file has a row in SIDE_FILES")
    }

    pub(super) fn folder(self) -> &'static str {
        SIDE_FILES[self.0].folder
    }

    pub(super) fn suffix(self) -> &'static str {
        SIDE_FILES[self.0].suffix
    }

    /// Fails if the file cannot be read at all, and otherwise gives its [`SideFile::damage`].
    pub(crate) fn damage(self, bytes: &[u8]) -> Parsed<Option<String>> {
        (SIDE_FILES[self.0].damage)(bytes)
    }

    pub(crate) fn mask(self, bytes: &[u8], pass: &mut Pass) -> Changed {
        (SIDE_FILES[self.0].mask)(bytes, pass)
    }
}

/// One chat's side files in memory, as their bytes.
#[derive(Debug, Default)]
pub struct SideFiles(BTreeMap<Side, Vec<u8>>);

impl SideFiles {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes one, and returns its content.
    pub fn take<T: SideFile>(&mut self) -> Result<T> {
        let parsed = self.0.remove(&Side::of::<T>()).map(|bytes| T::parse(&bytes)).transpose();
        parsed.map(Option::unwrap_or_default).map_err(Error::Refused)
    }

    /// Adds or replaces one.
    pub fn set<T: SideFile>(&mut self, file: &T) -> Result<()> {
        self.0.insert(Side::of::<T>(), file.to_bytes().map_err(Error::Refused)?);
        self.0.retain(|_, bytes| !bytes.is_empty());
        Ok(())
    }

    /// See [`SideFile::mask`].
    pub fn mask(&mut self, pass: &mut Pass) -> Result<()> {
        self.update(|side, bytes| side.mask(bytes, pass))
    }

    /// See [`SideFile::keep_for_copy`].
    pub fn keep_for_copy(&mut self, fork: Option<&Chat>) -> Result<()> {
        self.update(|side, bytes| (SIDE_FILES[side.0].keep_for_copy)(bytes, fork).map(Some))
    }

    fn update(&mut self, mut change: impl FnMut(Side, &[u8]) -> Changed) -> Result<()> {
        for (side, bytes) in &mut self.0 {
            change(*side, bytes).map_err(Error::Refused)?.into_iter().for_each(|changed| *bytes = changed);
        }
        self.0.retain(|_, bytes| !bytes.is_empty());
        Ok(())
    }

    /// Each one's key and JSON text in a backup.
    pub(super) fn to_backup(&self) -> impl Iterator<Item = Parsed<(&str, String)>> {
        self.0.iter().map(|(side, bytes)| Ok((side.folder(), (SIDE_FILES[side.0].to_backup)(bytes)?)))
    }

    /// Reads those for whose keys `json` gives any text.
    pub(super) fn from_backup<'a>(json: impl Fn(&str) -> Option<&'a str>) -> Parsed<Self> {
        let read = |side: Side| Some((SIDE_FILES[side.0].from_backup)(json(side.folder())?).map(|bytes| (side, bytes)));
        let mut all: BTreeMap<_, _> = Side::all().filter_map(read).collect::<Parsed<_>>()?;
        all.retain(|_, bytes| !bytes.is_empty());
        Ok(Self(all))
    }
}

impl Store {
    /// One of a chat's side files.
    pub fn side_file<'a, T: SideFile>(&self, chat: impl Into<Location<'a>>) -> Result<T> {
        let path = self.locate(chat.into(), Folder::Side(Side::of::<T>()))?;
        let parsed = files::read(&path)?.map(|bytes| T::parse(&bytes)).transpose();
        parsed.map(Option::unwrap_or_default).map_err(|cause| Error::unreadable(&path, cause))
    }

    /// Replaces one of a chat's side files. The caller holds the chat's lock, unless its id is new.
    pub fn write_side_file<'a, T: SideFile>(&self, chat: impl Into<Location<'a>>, file: &T) -> Result<()> {
        write(&self.locate(chat.into(), Folder::Side(Side::of::<T>()))?, file.to_bytes())
    }

    /// All of a chat's side files, unparsed, so that a damaged one can be moved too.
    pub fn side_files<'a>(&self, chat: impl Into<Location<'a>>) -> Result<SideFiles> {
        let (chat, mut all) = (chat.into(), SideFiles::default());
        for side in Side::all() {
            all.0.extend(files::read(&self.locate(chat, Folder::Side(side))?)?.map(|bytes| (side, bytes)));
        }
        Ok(all)
    }

    /// Those of a chat's side files that can be read, and an error for each that is damaged in part or whole.
    pub fn readable_side_files(&self, id: &str) -> (SideFiles, Vec<Error>) {
        let (mut all, mut errors) = (SideFiles::default(), Vec::new());
        for side in Side::all() {
            let (bytes, checked) = self.check_side_file(side, id);
            all.0.extend(bytes.map(|bytes| (side, bytes)));
            errors.extend(checked.err());
        }
        (all, errors)
    }

    /// The file's bytes if any of it can be read, and whether all of it can.
    pub(super) fn check_side_file(&self, side: Side, id: &str) -> (Option<Vec<u8>>, Result<()>) {
        let read = self.path(Folder::Side(side), id).and_then(|path| Ok((files::read(&path)?, path)));
        let (Some(bytes), path) = (match read {
            Ok(read) => read,
            Err(error) => return (None, Err(error)),
        }) else {
            return (None, Ok(()));
        };
        match side.damage(&bytes) {
            Ok(None) => (Some(bytes), Ok(())),
            Ok(Some(cause)) => (Some(bytes), Err(Error::unreadable(&path, cause))),
            Err(cause) => (None, Err(Error::unreadable(&path, cause))),
        }
    }

    /// Adds side files to those of the chat `id`. The caller holds the chat's lock, unless its id is new.
    pub fn join_side_files(&self, id: &str, others: &SideFiles, origin: Origin) -> Result<()> {
        others.0.iter().try_for_each(|(side, theirs)| {
            let path = self.path(Folder::Side(*side), id)?;
            match files::read(&path)? {
                None if origin == Origin::Own => files::write(&path, theirs),
                Some(ours) if ours == *theirs => Ok(()),
                ours => {
                    let joined = (SIDE_FILES[side.0].join)(ours.as_deref(), theirs, origin);
                    joined.transpose().map_or(Ok(()), |bytes| write(&path, bytes))
                }
            }
        })
    }
}

/// Writes a side file, or removes it if it has no bytes.
pub(crate) fn write(path: &Path, bytes: Parsed<Vec<u8>>) -> Result<()> {
    match bytes.map_err(|cause| Error::Refused(format!("cannot write {}: {cause}", path.display())))? {
        bytes if bytes.is_empty() => files::remove(path),
        bytes => files::write(path, &bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_kinds_of_file_can_have_one_name() {
        let folders: Vec<_> = Folder::by_id().collect();
        for (a, b) in folders.iter().flat_map(|a| folders.iter().map(move |b| (a, b))).filter(|(a, b)| a != b) {
            assert!(a.name() != b.name() && !a.suffix().ends_with(b.suffix()), "{} and {}", a.name(), b.name());
        }
        let reserved = ["trash", "agents", "recovery", "id", "chat", "summary", "summary_entry"];
        assert!(Side::all().all(|side| !reserved.contains(&side.folder()) && side.suffix() != ".entry"));
    }
}
