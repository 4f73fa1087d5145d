//! The only code that writes the user's files.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{FileChange, SkipReason, attributes};
use crate::code::edits::{State, real_path};

/// Puts a file into its `wanted` state, if it is still as it was `found`.
pub fn change(FileChange { path, found, wanted, attributes, .. }: &FileChange) -> Result<(), SkipReason> {
    // An earlier change may have restored a symbolic link among the file's folders.
    if real_path(path) != *path || !State::read(path).is_same(found) {
        return Err(SkipReason::Replaced);
    }
    let changed = match (found, wanted) {
        (_, State::Unknown) => return Err(SkipReason::NotKept),
        (_, State::Absent) => fs::remove_file(path),
        (State::File { content: old, .. }, State::File { content, .. }) => {
            rewrite(path, old, content, wanted.mode().filter(|_| wanted.differs_in_mode(found)))
        }
        (State::Absent, _) => create(path, wanted, attributes),
        _ => fs::remove_file(path).and_then(|()| create(path, wanted, attributes)),
    };
    changed.map_err(|error| SkipReason::Failed(error.to_string()))
}

fn create(path: &Path, state: &State, had: &attributes::Attributes) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match state {
        State::File { content, mode } => {
            let file = beside(path, content, *mode)?;
            // An access control list sets the mode too.
            (!had.is_empty()).then(|| attributes::write(file.path(), had));
            Ok(file.persist_noclobber(path).map(drop)?)
        }
        #[cfg(unix)]
        State::Link(target) => std::os::unix::fs::symlink(target, path),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Replaces a file atomically, or writes it in place if replacing would break a hard link, or change its owner or its
/// extended attributes.
#[cfg_attr(not(unix), allow(unused_variables))]
fn rewrite(path: &Path, old: &[u8], content: &[u8], new_mode: Option<u32>) -> io::Result<()> {
    // Set the mode first, so that private content is never readable by all. The owner must still be able to write.
    #[cfg(unix)]
    if let Some(mode) = new_mode {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode & 0o777 | 0o200))?;
    }
    let file = File::options().write(true).open(path)?.metadata()?;
    match beside(path, content, Some(0o600)) {
        Ok(new)
            if can_replace(&new.as_file().metadata()?, &file)
                && attributes::write(new.path(), &attributes::read(path)) =>
        {
            new.as_file().set_permissions(file.permissions())?;
            return Ok(new.persist(path).map(drop)?);
        }
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
        _ => {}
    }
    let write = |bytes| File::create(path).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    write(content).inspect_err(|_| _ = write(old))
}

/// A temporary file in the folder of `path`. With no `mode`, it gets the default permissions.
#[cfg_attr(not(unix), allow(unused_variables, unused_mut))]
fn beside(path: &Path, content: &[u8], mode: Option<u32>) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    let permissions = |mode: u32| std::os::unix::fs::PermissionsExt::from_mode(mode & 0o777);
    #[cfg(unix)]
    builder.permissions(permissions(mode.unwrap_or(0o666)));
    let mut file = builder.prefix(".cch-").tempfile_in(path.parent().unwrap_or(path))?;
    #[cfg(unix)]
    if let Some(mode) = mode {
        // The umask may have cleared some bits when the file was created.
        file.as_file().set_permissions(permissions(mode))?;
    }
    file.write_all(content)?;
    file.as_file().sync_all().map(|()| file)
}

#[cfg(unix)]
fn can_replace(new: &Metadata, old: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    old.nlink() == 1 && (new.uid(), new.gid()) == (old.uid(), old.gid())
}

#[cfg(not(unix))]
fn can_replace(_: &Metadata, _: &Metadata) -> bool {
    false
}

/// Whether two paths are hard links to one file.
#[cfg(unix)]
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.symlink_metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

#[cfg(not(unix))]
pub fn is_same_file(_: &Path, _: &Path) -> bool {
    false
}
