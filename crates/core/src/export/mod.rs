//! Which files an export makes. Nothing is replaced unless the request says so.

pub(crate) mod backup;
pub(crate) mod bundle;
mod note;

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::store::{Folder, Store, files};
use crate::{Error, Result, time};
use bundle::Bundle;
use note::Note;

/// What an export is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A note for each chat.
    #[serde(alias = "md")]
    Markdown,
    /// One backup, which an import brings back whole.
    Json,
}

/// What to export, and where to.
#[derive(Debug, Deserialize)]
pub struct Request {
    /// The chats; none means all.
    pub ids: Option<Vec<String>>,
    /// By default JSON if the path ends in `.json`, else Markdown.
    pub format: Option<Format>,
    /// A file, or a folder in which to make up names.
    pub path: PathBuf,
    /// Whether to replace the file named, or a chat's earlier note in the folder named.
    #[serde(default)]
    pub overwrite: bool,
}

/// What an export did.
#[derive(Debug, Default, Serialize)]
pub struct Exported {
    /// The files that hold it.
    pub paths: Vec<PathBuf>,
    /// Why each chat that was left out of an export of all could not be read.
    pub problems: Vec<String>,
}

impl Request {
    fn format(&self) -> Format {
        self.format.unwrap_or(if self.has_extension("json") { Format::Json } else { Format::Markdown })
    }

    fn has_extension(&self, wanted: &str) -> bool {
        !self.is_plainly_a_folder() && self.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(wanted))
    }

    fn is_plainly_a_folder(&self) -> bool {
        self.path.is_dir() || self.path.to_string_lossy().ends_with(path::is_separator)
    }

    fn names_a_folder(&self) -> bool {
        self.is_plainly_a_folder() || (self.path.extension().is_none() && !self.path.exists())
    }

    fn only_id(&self) -> Option<&str> {
        self.ids.as_deref().filter(|ids| ids.len() == 1).map(|ids| ids[0].as_str())
    }
}

/// Writes the files that `request` asks for.
pub(crate) fn to_files(store: &Store, request: &Request) -> Result<Exported> {
    let (ids, mut exported) = (ids_to_export(store, request)?, Exported::default());
    if request.format() == Format::Markdown && request.names_a_folder() {
        for id in &ids {
            match Note::of(store, id) {
                Ok(note) => exported.paths.push(file_note(&note, request)?),
                Err(error) => exported.problems.push(error.to_string()),
            }
        }
        return Ok(exported);
    }
    if request.format() == Format::Markdown && request.only_id().is_none() {
        let file = request.path.display();
        return Err(Error::Refused(format!("{file} names one file, but each chat needs its own: name a folder")));
    }
    let path = if request.names_a_folder() { free_backup_path(request) } else { request.path.clone() };
    let write = |out: &mut dyn Write| {
        write_export(store, &ids, request.format(), out, &mut exported.problems)?;
        // The earlier backup may hold the only good copy of what cannot be read now.
        match exported.problems.first().filter(|_| path.exists()) {
            Some(problem) => Err(io::Error::other(format!("it is kept as it was, because {problem}"))),
            None => Ok(()),
        }
    };
    create(&path, request.overwrite, write)?;
    exported.paths.push(path);
    Ok(exported)
}

/// Like [`to_files`], but writes everything to `out`, of which `request.path` is only the name.
pub(crate) fn to_stream(store: &Store, request: &Request, out: &mut dyn Write) -> Result<Exported> {
    let (ids, mut exported) = (ids_to_export(store, request)?, Exported::default());
    let written = write_export(store, &ids, request.format(), out, &mut exported.problems);
    written.and_then(|()| out.flush()).map_err(Error::io("write to", &request.path))?;
    Ok(exported)
}

/// A chat that was asked for by name must be readable before anything is written.
fn ids_to_export(store: &Store, request: &Request) -> Result<Vec<String>> {
    let mut ids = match (&request.ids, request.format()) {
        (Some(ids), _) => ids.iter().map(|id| store.chat(id).map(|_| id.clone())).collect::<Result<_>>()?,
        (None, Format::Json) => bundle::ids(store)?,
        (None, Format::Markdown) => store.list(Folder::Chats)?.into_iter().map(|(id, _)| id).collect(),
    };
    ids.sort_unstable();
    ids.dedup();
    if ids.is_empty() { Err(Error::Refused("there are no chats to export".into())) } else { Ok(ids) }
}

fn write_export(
    store: &Store,
    ids: &[String],
    format: Format,
    out: &mut dyn Write,
    problems: &mut Vec<String>,
) -> io::Result<()> {
    let mut leave_out = |error: Error| problems.push(error.to_string());
    if format == Format::Markdown {
        let mut notes = ids.iter().filter_map(|id| Note::of(store, id).map_err(&mut leave_out).ok());
        return notes.try_for_each(|note| out.write_all(note.markdown.as_bytes()));
    }
    let summary_index = store.summary_index().unwrap_or_default();
    let read = |id: &String| Bundle::read(store, id, &summary_index).map_err(&mut leave_out).ok();
    backup::write(out, ids.iter().filter_map(read))
}

/// Puts a note in the folder under its first free name. One that is there already is not written twice.
fn file_note(note: &Note, request: &Request) -> Result<PathBuf> {
    for path in note.file_names().map(|name| request.path.join(name)) {
        let is_taken = path.symlink_metadata().is_ok();
        let earlier = files::read_text(&path).ok().flatten().unwrap_or_default();
        if earlier == note.markdown {
            return Ok(path);
        } else if !is_taken || (request.overwrite && note.is_later_version_of(&earlier)) {
            return create(&path, is_taken, |out| out.write_all(note.markdown.as_bytes())).map(|()| path);
        }
    }
    unreachable!("the names never run out")
}

fn free_backup_path(request: &Request) -> PathBuf {
    let stem = time::format(time::now(), "codecompanion-history-%Y-%m-%d");
    let names = [format!("{stem}.json")].into_iter().chain((2..).map(|number| format!("{stem}-{number}.json")));
    let mut paths = names.map(|name| request.path.join(name));
    paths.find(|path| path.symlink_metadata().is_err()).expect("the names never run out")
}

/// The file appears whole or not at all, and is the owner's alone, as the chats are.
fn create(path: &Path, overwrite: bool, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let refused = |why| Error::Refused(format!("{} {why}", path.display()));
    match fs::symlink_metadata(path) {
        Ok(existing) if !existing.is_file() => return Err(refused("is not a regular file")),
        Ok(_) if !overwrite => return Err(refused("already exists")),
        _ => {}
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    files::make_folder(folder)?;
    let write_and_name = || {
        let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        write(&mut out)?;
        let file = out.into_inner()?;
        file.as_file().sync_all()?;
        if overwrite { files::replace(file, path) } else { Ok(file.persist_noclobber(path)?) }
    };
    write_and_name().map(drop).map_err(|error: io::Error| match error.kind() {
        ErrorKind::AlreadyExists => refused("already exists"),
        _ => Error::io("write", path)(error),
    })
}
