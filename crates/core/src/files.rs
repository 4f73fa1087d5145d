//! Reading files within a limit, and writing them durably.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, BufRead, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::json::{self, MAX_BYTES, Refusal};
use crate::{Error, Result, parallel};

/// The ending of a zstd-compressed file's name. Reading such a file decompresses it, and writing compresses it.
pub const COMPRESSED: &str = ".zst";

const WRITE_BUFFER: usize = 120 << 10;
const TEMPORARY_PREFIX: &str = ".cch-";
/// No write takes this long, so an older temporary file was left by a process that died.
const TEMPORARY_LIFE: Duration = Duration::from_secs(600);

/// A file's bytes; none if it does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    read_up_to(path, MAX_BYTES as u64)
}

/// A file as text, less any byte order mark; none if it does not exist. Bytes that are not UTF-8 become U+FFFD.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read(path)?.map(decode))
}

/// Like [`read_text`], without the limit of [`MAX_BYTES`].
pub fn read_text_of_any_size(path: &Path) -> Result<Option<String>> {
    Ok(read_up_to(path, u64::MAX)?.map(decode))
}

fn decode(bytes: Vec<u8>) -> String {
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

fn read_up_to(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    match unless_absent(fs::metadata(path)).map_err(Error::io("read", path))? {
        None => return Ok(None),
        Some(file) if !file.is_file() => return Err(Error::unreadable(path, "it is not a regular file")),
        Some(file) if file.len() > limit => return Err(Error::unreadable(path, Refusal::Size)),
        Some(_) => {}
    }
    let bytes = unless_absent(fs::read(path)).map_err(Error::io("read", path))?;
    bytes.map(|bytes| if is_compressed(path) { unpack(&bytes, path) } else { Ok(bytes) }).transpose()
}

pub fn is_compressed(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(COMPRESSED.as_bytes())
}

fn unpack(packed: &[u8], path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = zstd::Decoder::new(packed).and_then(|it| it.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    match read.map_err(|cause| Error::unreadable(path, format!("it cannot be unpacked ({cause})")))? {
        size if size > MAX_BYTES => Err(Error::unreadable(path, Refusal::Size)),
        _ => Ok(bytes),
    }
}

/// A file's first line (with the second, if the first ends in `goes_on`), and its last `bytes`.
pub fn read_ends(path: &Path, goes_on: &str, bytes: usize) -> io::Result<[String; 2]> {
    let (mut file, mut start, mut end) = (io::BufReader::new(File::open(path)?), String::new(), vec![0; bytes]);
    file.by_ref().take(bytes as u64).read_line(&mut start)?;
    if start.ends_with(goes_on) {
        file.by_ref().take(json::MAX_BYTES as u64).read_line(&mut start)?;
    }
    file.seek(SeekFrom::End(-(bytes as i64))).and_then(|_| file.read_exact(&mut end))?;
    Ok([start, String::from_utf8_lossy(&end).into_owned()])
}

/// A JSON file; none if it does not exist.
pub fn read_json(path: &Path) -> Result<Option<Value>> {
    read_text(path)?.map(|text| parse_json(&text, path)).transpose()
}

pub fn parse_json(text: &str, path: &Path) -> Result<Value> {
    json::parse(text).map_err(|cause| Error::unreadable(path, cause))
}

/// Like [`write()`], for `value` as JSON.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &serde_json::to_vec(value).map_err(|error| Error::io("write", path)(error.into()))?)
}

/// Like [`write_with`], but refuses bytes that could not be read back.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::Refused(format!("{} would be larger than the limit of 256 MB", path.display())));
    }
    write_with(path, |out| out.write_all(bytes)).map(drop)
}

/// Replaces a file atomically: after a crash or a power cut it is whole, either old or new. Returns its [`stamp`].
pub fn write_with(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<i64> {
    write_as_is(path, |out| if is_compressed(path) { pack(out, content) } else { content(out) })
}

/// Writes one zstd frame. A compressed file can have several.
pub fn pack(out: &mut dyn Write, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut packer = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    packer.include_checksum(true)?;
    content(&mut packer)?;
    packer.finish().map(drop)
}

/// Like [`write_with`], but never compresses.
pub fn write_as_is(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<i64> {
    let folder = folder_of(path);
    make_folder(folder)?;
    let write = || {
        let mut temporary = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).suffix(".tmp").tempfile_in(folder)?;
        // Tells the store's clean-up that the file is in use. On Windows a lock would keep readers out.
        #[cfg(unix)]
        let _ = temporary.as_file().try_lock();
        let mut out = BufWriter::with_capacity(WRITE_BUFFER, temporary.as_file_mut());
        content(&mut out)?;
        out.into_inner()?;
        temporary.as_file().sync_all()?;
        replace(temporary, path)?.metadata()
    };
    let written = write().map_err(Error::io("write", path))?;
    // Windows and some network file systems cannot sync a folder; the file itself is safe by now.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(stamp(&written))
}

/// Gives a temporary file the name `path`. On Windows tempfile's own `persist` fails while anyone, even our indexer,
/// has the old file open; the standard library's rename does not.
pub fn replace(temporary: NamedTempFile, path: &Path) -> io::Result<File> {
    let (file, name) = temporary.keep()?;
    fs::rename(&name, path).inspect_err(|_| drop(fs::remove_file(&name)))?;
    Ok(file)
}

/// Moves a file within the store. Returns whether the file existed.
pub fn rename(from: &Path, to: &Path) -> Result<bool> {
    if !from.exists() {
        return Ok(false);
    }
    make_folder(folder_of(to))?;
    fs::rename(from, to).map_err(Error::io("move", from))?;
    Ok(true)
}

/// Removes a file if it is there.
pub fn remove(path: &Path) -> Result<()> {
    unless_absent(fs::remove_file(path)).map(drop).map_err(Error::io("remove", path))
}

/// Makes a folder and its parents, for the owner alone.
pub fn make_folder(folder: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(Error::io("create", folder))
}

/// A folder's entries with their names, following links; empty if there is no such folder.
pub fn list(folder: &Path) -> Result<Vec<(String, Metadata)>> {
    list_as(folder, |name, metadata| Some((name, metadata)))
}

/// Like [`list`], with what `describe` makes of each entry.
pub fn list_as<T: Send>(folder: &Path, describe: impl Fn(String, Metadata) -> Option<T> + Sync) -> Result<Vec<T>> {
    let entries = unless_absent(fs::read_dir(folder)).map_err(Error::io("list", folder))?;
    Ok(parallel::filter_map(entries.into_iter().flatten().flatten(), |entry| {
        let linked = entry.file_type().ok()?.is_symlink();
        let metadata = if linked { fs::metadata(entry.path()) } else { entry.metadata() };
        describe(entry.file_name().into_string().ok()?, metadata.ok()?)
    }))
}

/// Removes the group's and others' permissions. It grants none, so a read-only store stays read-only.
#[cfg(unix)]
pub fn make_private(path: &Path, metadata: &Metadata) {
    use std::os::unix::fs::PermissionsExt;
    let mode = metadata.permissions().mode();
    if mode & 0o077 != 0 {
        // Some file systems have no modes, which is no reason to stop saving.
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700));
    }
}

/// Files under a Windows profile inherit its private access list.
#[cfg(not(unix))]
pub fn make_private(_: &Path, _: &Metadata) {}

/// Whether a folder entry is a temporary file that its writer has abandoned.
pub fn is_stray(name: &str, metadata: &Metadata) -> bool {
    let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
    name.starts_with(TEMPORARY_PREFIX) && age.is_some_and(|age| age > TEMPORARY_LIFE)
}

/// A file's modification time, since the Unix epoch.
pub fn modified(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default()
}

/// A number that changes when the file does. It is never 0, and small enough to be summed.
pub fn stamp(metadata: &Metadata) -> i64 {
    // A replaced file has a new inode, even within one tick of the clock.
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    let inode = 0;
    let facts = [metadata.len(), modified(metadata).as_nanos() as u64, inode].map(u64::to_le_bytes);
    (xxhash_rust::xxh3::xxh3_64(facts.as_flattened()) >> 8) as i64 | 1
}

/// Whether `path` begins with a drive, as `C:\` does. Sessions from Windows are read on other systems too.
pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}

/// What follows the folder `root` in `path`; none unless it is that folder or inside it. After a drive, neither case nor
/// the kind of slash matters.
pub fn below<'a>(root: &str, path: &'a str) -> Option<&'a str> {
    if !has_drive(root) {
        return Path::new(path).strip_prefix(root).ok()?.to_str();
    }
    let (root, plain) = (root.trim_end_matches(['/', '\\']), |path: &str| path.replace('\\', "/").to_lowercase());
    let (_, rest) = path.split_at_checked(root.len()).filter(|(start, _)| plain(start) == plain(root))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(['/', '\\']) }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
