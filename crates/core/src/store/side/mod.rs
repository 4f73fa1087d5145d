//! Side files: the files that belong to a chat and go wherever it goes. Each kind is a type that implements
//! [`SideFile`], and a row of [`SIDE_FILES`]. Forks, the trash, backups, imports, `move`, `redact`, `doctor` and the
//! watcher all work from that table. A merge is a new chat, and gets only an archive.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Folder, Location, Store};
use crate::chat::Chat;
use crate::mask::Pass;
use crate::{Error, Result, files};

const SIDE_FILES: &[Row] = &[row::<super::archive::Archive>(), row::<crate::code::edits::Record>()];

/// The error is the cause alone; the caller adds the path.
pub type Parsed<T> = std::result::Result<T, String>;

/// Gives a file's path after its project has moved.
pub type MovedPath<'a> = dyn Fn(&str) -> String + 'a;

/// The content of one kind of side file. The default stands for a file that is absent. Refer to a turn by its
/// [`TurnId`](crate::chat::TurnId).
pub trait SideFile: Default {
    /// The folder's name in the store, and the file's key in a backup.
    const FOLDER: &str;
    /// What follows the chat's id in the file's name. It must be unique, since all of a chat's files share the trash.
    const SUFFIX: &str;

    fn parse(bytes: &[u8]) -> Parsed<Self>;
    /// Empty if there is nothing to keep, and the file is then removed.
    fn to_bytes(&self) -> Parsed<Vec<u8>>;
    /// Removes the secrets that `pass` finds, and says whether there were any.
    fn mask(&mut self, pass: &mut Pass) -> bool;
    /// Keeps what belongs to `fork`, or to a duplicate if `fork` is none.
    fn keep_for_fork(&mut self, fork: Option<&Chat>);
    /// Adds what only `other` has, and says whether there was anything to add.
    fn join(&mut self, other: Self, source: JoinSource) -> bool;
    /// For a project that has moved: replaces each path with what `moved` gives, and says whether any changed. A
    /// relative path starts at the project's root.
    fn move_paths(&mut self, moved: &MovedPath) -> bool;
    /// A file that holds `text`, from which the tests check the other functions.
    #[cfg(test)]
    fn sample(text: &str) -> Self;

    /// What is wrong with a file that could be read only in part.
    fn damage(&self) -> Option<String> {
        None
    }

    /// The file as a JSON value in a backup.
    fn to_backup(&self) -> Parsed<String> {
        Ok(Value::from(BASE64_STANDARD.encode(self.to_bytes()?)).to_string())
    }

    fn from_backup(json: &str) -> Parsed<Self> {
        let text: String = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Self::parse(&BASE64_STANDARD.decode(text).map_err(|error| error.to_string())?)
    }
}

/// Where a side file comes from that is joined to a chat's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JoinSource {
    /// The same chat on this machine: from the trash, or from under another id.
    Own,
    /// A backup or another store, which anyone may have written.
    Imported,
    /// The copy of an agent's session that the chat replaces. Its turns have other ids than the chat's, so take only
    /// what refers to no turn.
    ReplacedCopy,
}

/// A [`SideFile`]'s functions, on bytes, so that one list can hold every kind.
pub(super) struct Row {
    pub folder: &'static str,
    pub suffix: &'static str,
    damage: fn(&[u8]) -> Parsed<Option<String>>,
    mask: fn(&[u8], &mut Pass) -> Changed,
    keep_for_fork: fn(&[u8], Option<&Chat>) -> Parsed<Vec<u8>>,
    join: fn(Option<&[u8]>, &[u8], JoinSource) -> Changed,
    move_paths: fn(&[u8], &MovedPath) -> Changed,
    to_backup: fn(&[u8]) -> Parsed<String>,
    from_backup: fn(&str) -> Parsed<Vec<u8>>,
    #[cfg(test)]
    sample: fn(&str) -> Parsed<Vec<u8>>,
}

/// A file's new bytes; none if it is unchanged.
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
        keep_for_fork: |bytes, fork| {
            let mut file = T::parse(bytes)?;
            file.keep_for_fork(fork);
            file.to_bytes()
        },
        join: |ours, theirs, source| {
            let join = |ours: T| T::parse(theirs).and_then(|theirs| changed(ours, |file| file.join(theirs, source)));
            match ours.map(T::parse).transpose() {
                Ok(ours) => join(ours.unwrap_or_default()),
                // A damaged file stands in the way only if there is something to add to it.
                Err(cause) => join(T::default())?.map_or(Ok(None), |_| Err(cause)),
            }
        },
        move_paths: |bytes, moved| T::parse(bytes).map_or(Ok(None), |file| changed(file, |it| it.move_paths(moved))),
        to_backup: |bytes| T::parse(bytes)?.to_backup(),
        from_backup: |json| T::from_backup(json)?.to_bytes(),
        #[cfg(test)]
        sample: |text| T::sample(text).to_bytes(),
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
        Self::all().find(|side| side.row().folder == T::FOLDER).expect("each side file has a row in SIDE_FILES")
    }

    pub(super) fn row(self) -> &'static Row {
        &SIDE_FILES[self.0]
    }

    /// Fails if the file cannot be read at all, and otherwise gives its [`SideFile::damage`].
    pub(crate) fn damage(self, bytes: &[u8]) -> Parsed<Option<String>> {
        (self.row().damage)(bytes)
    }

    pub(crate) fn mask(self, bytes: &[u8], pass: &mut Pass) -> Changed {
        (self.row().mask)(bytes, pass)
    }
}

/// One chat's side files in memory, as their bytes.
#[derive(Debug, Default, Clone)]
pub struct SideFiles(BTreeMap<Side, Vec<u8>>);

impl SideFiles {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take<T: SideFile>(&mut self) -> Result<T> {
        let parsed = self.0.remove(&Side::of::<T>()).map(|bytes| T::parse(&bytes)).transpose();
        parsed.map(Option::unwrap_or_default).map_err(Error::Refused)
    }

    pub fn set<T: SideFile>(&mut self, file: &T) -> Result<()> {
        self.0.insert(Side::of::<T>(), file.to_bytes().map_err(Error::Refused)?);
        self.0.retain(|_, bytes| !bytes.is_empty());
        Ok(())
    }

    /// Adds the kinds of file that only `others` has.
    pub fn fill_from(&mut self, others: &Self) {
        others.0.iter().for_each(|(side, bytes)| _ = self.0.entry(*side).or_insert_with(|| bytes.clone()));
    }

    pub fn mask(&mut self, pass: &mut Pass) -> Result<()> {
        self.update(|side, bytes| side.mask(bytes, pass))
    }

    pub fn keep_for_fork(&mut self, fork: Option<&Chat>) -> Result<()> {
        self.update(|side, bytes| (side.row().keep_for_fork)(bytes, fork).map(Some))
    }

    fn update(&mut self, mut change: impl FnMut(Side, &[u8]) -> Changed) -> Result<()> {
        for (side, bytes) in &mut self.0 {
            change(*side, bytes).map_err(Error::Refused)?.into_iter().for_each(|changed| *bytes = changed);
        }
        self.0.retain(|_, bytes| !bytes.is_empty());
        Ok(())
    }

    /// Each file's key and JSON value in a backup.
    pub(super) fn to_backup(&self) -> impl Iterator<Item = Parsed<(&str, String)>> {
        self.0.iter().map(|(side, bytes)| Ok((side.row().folder, (side.row().to_backup)(bytes)?)))
    }

    /// `json` looks up a key in the backup's bundle.
    pub(super) fn from_backup<'a>(json: impl Fn(&str) -> Option<&'a str>) -> Parsed<Self> {
        let read = |side: Side| Some((side.row().from_backup)(json(side.row().folder)?).map(|bytes| (side, bytes)));
        let mut all: BTreeMap<_, _> = Side::all().filter_map(read).collect::<Parsed<_>>()?;
        all.retain(|_, bytes| !bytes.is_empty());
        Ok(Self(all))
    }
}

impl Store {
    pub fn side_file<'a, T: SideFile>(&self, chat: impl Into<Location<'a>>) -> Result<T> {
        let path = self.locate(chat.into(), Folder::Side(Side::of::<T>()))?;
        let parsed = files::read(&path)?.map(|bytes| T::parse(&bytes)).transpose();
        parsed.map(Option::unwrap_or_default).map_err(|cause| Error::unreadable(&path, cause))
    }

    /// The caller holds the chat's lock, unless its id is new.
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

    /// The side files that can be read at least in part, and an error for each damaged one.
    pub fn readable_side_files<'a>(&self, chat: impl Into<Location<'a>>) -> (SideFiles, Vec<Error>) {
        let (chat, mut all, mut errors) = (chat.into(), SideFiles::default(), Vec::new());
        for side in Side::all() {
            let (bytes, checked) = self.check_side_file(side, chat);
            all.0.extend(bytes.map(|bytes| (side, bytes)));
            errors.extend(checked.err());
        }
        (all, errors)
    }

    /// The file's bytes if any of it can be read, and an error unless all of it can.
    pub(super) fn check_side_file(&self, side: Side, chat: Location) -> (Option<Vec<u8>>, Result<()>) {
        let (bytes, path) = match self.locate(chat, Folder::Side(side)).and_then(|path| Ok((files::read(&path)?, path)))
        {
            Ok((Some(bytes), path)) => (bytes, path),
            absent_or_failed => return (None, absent_or_failed.map(drop)),
        };
        match side.damage(&bytes) {
            Ok(None) => (Some(bytes), Ok(())),
            Ok(Some(cause)) => (Some(bytes), Err(Error::unreadable(&path, cause))),
            Err(cause) => (None, Err(Error::unreadable(&path, cause))),
        }
    }

    /// See [`SideFile::move_paths`]. A damaged file is left as it is. The caller holds the chat's lock.
    pub fn move_side_files_paths(&self, id: &str, moved: &MovedPath) -> Result<()> {
        Side::all().try_for_each(|side| {
            let path = self.path(Folder::Side(side), id)?;
            let Ok(Some(bytes)) = files::read(&path) else { return Ok(()) };
            (side.row().move_paths)(&bytes, moved).transpose().map_or(Ok(()), |bytes| write(&path, bytes))
        })
    }

    /// Joins `others` to the side files of the chat `id`. The caller holds the chat's lock, unless its id is new.
    pub fn join_side_files(&self, id: &str, others: &SideFiles, source: JoinSource) -> Result<()> {
        others.0.iter().try_for_each(|(side, theirs)| {
            let path = self.path(Folder::Side(*side), id)?;
            match files::read(&path)? {
                None if source == JoinSource::Own => files::write(&path, theirs),
                Some(ours) if ours == *theirs => Ok(()),
                ours => {
                    let joined = (side.row().join)(ours.as_deref(), theirs, source);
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
mod tests;
