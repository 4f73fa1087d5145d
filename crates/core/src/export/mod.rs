//! Which files an export makes. Nothing is replaced unless the request says so.

pub(crate) mod backup;
pub(crate) mod bundle;
mod document;
mod note;
mod page;

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use crate::mask::Masker;
use crate::store::{Folder, Store, files};
use crate::{Error, Result, Subject, time};
use bundle::Bundle;
use document::Document;

/// What an export is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A note for each chat.
    #[serde(alias = "md")]
    Markdown,
    /// A page for each chat.
    Html,
    /// One backup, which an import brings back whole.
    Json,
}

/// What to export, and where to.
#[derive(Debug, Deserialize)]
pub struct Request {
    /// The chats; none means all.
    pub ids: Option<Vec<String>>,
    /// By default what the path ends in, else Markdown.
    pub format: Option<Format>,
    /// A file, or a folder in which to make up names.
    pub path: PathBuf,
    /// Whether to replace the file named, or a chat's earlier note in the folder named.
    #[serde(default)]
    pub overwrite: bool,
    /// Whether to keep tool calls and their output.
    pub tools: bool,
    /// The numbers (from 1) of the first and the last message to export.
    pub messages: Option<[usize; 2]>,
    /// What to mask. A backup stays whole.
    #[serde(skip)]
    pub redact: Masker,
    /// Stands for the stored chat of its id.
    #[serde(skip)]
    pub unsaved: Option<Subject>,
}

/// What an export did.
#[derive(Debug, Default, Serialize)]
pub struct Exported {
    /// The files that hold it.
    pub paths: Vec<PathBuf>,
    /// Why each chat, or part of one, that was left out could not be read.
    pub problems: Vec<String>,
    /// Each different secret that was masked. Only their number is passed on.
    #[serde(serialize_with = "count")]
    masked: BTreeSet<String>,
}

fn count<S: Serializer>(secrets: &BTreeSet<String>, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    secrets.len().serialize(serializer)
}

impl Exported {
    /// How many different secrets were masked.
    pub fn masked(&self) -> usize {
        self.masked.len()
    }

    /// A chat as a note or a page. Of all chats, one that cannot be read is only left out.
    fn render(&mut self, store: &Store, id: &str, request: &Request) -> Result<Option<(Document, String)>> {
        let document = match Document::of(store, id, request) {
            Err(error) if request.only_id().is_none() => {
                self.problems.push(error.to_string());
                return Ok(None);
            }
            document => document?,
        };
        self.masked.extend(document.secrets.iter().cloned());
        let content = if request.format() == Format::Html { page::write(&document) } else { note::write(&document) };
        Ok(Some((document, content)))
    }
}

impl Request {
    /// What is made.
    pub fn format(&self) -> Format {
        let endings = [("json", Format::Json), ("html", Format::Html), ("htm", Format::Html)];
        let by_ending = || endings.into_iter().find(|(ending, _)| self.has_extension(ending)).map(|(_, format)| format);
        self.format.or_else(by_ending).unwrap_or(Format::Markdown)
    }

    fn check(&self) -> Result<()> {
        Err(Error::Refused(match self.messages {
            _ if self.format() == Format::Json && (self.messages.is_some() || !self.tools) => {
                "a backup is always whole: export a note or a page to leave something out".into()
            }
            Some(_) if self.only_id().is_none() => "a range of messages can be taken from one chat only".into(),
            Some([first, last]) if first == 0 || first > last => {
                format!("{first} to {last} is no range of messages, which count from 1")
            }
            _ => return Ok(()),
        }))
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

    fn subject(&self, id: &str) -> Subject {
        self.unsaved.clone().filter(|unsaved| unsaved.id == id).unwrap_or_else(|| id.into())
    }

    fn only_id(&self) -> Option<&str> {
        self.ids.as_deref().filter(|ids| ids.len() == 1).map(|ids| ids[0].as_str())
    }
}

/// Writes the files that `request` asks for.
pub(crate) fn to_files(store: &Store, request: &Request) -> Result<Exported> {
    let (ids, mut exported) = (ids_to_export(store, request)?, Exported::default());
    if request.format() == Format::Json {
        return to_backup_file(store, &ids, request);
    } else if !request.names_a_folder() && request.only_id().is_none() {
        return Err(one_file_each(request));
    }
    for id in &ids {
        let Some((document, content)) = exported.render(store, id, request)? else { continue };
        exported.paths.push(match request.names_a_folder() {
            true => file_in_folder(&document, &content, request)?,
            false => {
                create(&request.path, request.overwrite, |out| out.write_all(content.as_bytes()))?;
                request.path.clone()
            }
        });
    }
    Ok(exported)
}

fn one_file_each(request: &Request) -> Error {
    Error::Refused(format!("{} names one file, but each chat needs its own: name a folder", request.path.display()))
}

fn to_backup_file(store: &Store, ids: &[String], request: &Request) -> Result<Exported> {
    let mut exported = Exported::default();
    let path = if request.names_a_folder() { free_backup_path(request) } else { request.path.clone() };
    let write = |out: &mut dyn Write| {
        write_backup(store, ids, request, out, &mut exported.problems)?;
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
    let failed = |error| Error::io("write to", &request.path)(error);
    match request.format() {
        Format::Json => write_backup(store, &ids, request, out, &mut exported.problems).map_err(failed)?,
        Format::Html if ids.len() > 1 => return Err(one_file_each(request)),
        _ => {
            for id in &ids {
                let content = exported.render(store, id, request)?.map(|(_, content)| content);
                out.write_all(content.unwrap_or_default().as_bytes()).map_err(failed)?;
            }
        }
    }
    out.flush().map_err(failed)?;
    Ok(exported)
}

/// A chat that was asked for by name must be readable before anything is written.
fn ids_to_export(store: &Store, request: &Request) -> Result<Vec<String>> {
    request.check()?;
    let mut ids = match (&request.ids, request.format()) {
        (Some(ids), _) => {
            ids.iter().map(|id| request.subject(id).chat(store).map(|_| id.clone())).collect::<Result<_>>()?
        }
        (None, Format::Json) => bundle::ids(store)?,
        (None, _) => store.list(Folder::Chats)?.into_iter().map(|(id, _)| id).collect(),
    };
    ids.sort_unstable();
    ids.dedup();
    if ids.is_empty() { Err(Error::Refused("there are no chats to export".into())) } else { Ok(ids) }
}

fn write_backup(
    store: &Store,
    ids: &[String],
    request: &Request,
    out: &mut dyn Write,
    problems: &mut Vec<String>,
) -> io::Result<()> {
    let summary_index = store.summary_index().unwrap_or_default();
    let read = |id: &String| {
        let bundle = Bundle::read(store, &request.subject(id), &summary_index);
        let bundle = bundle.map_err(|error| problems.push(error.to_string())).ok()?;
        problems.extend(bundle.left_out.iter().cloned());
        Some(bundle)
    };
    backup::write(out, ids.iter().filter_map(read))
}

/// Puts a note or a page in the folder under its first free name. One that is there already is not written twice.
fn file_in_folder(document: &Document, content: &str, request: &Request) -> Result<PathBuf> {
    let ending = if request.format() == Format::Html { ".html" } else { ".md" };
    for path in document.stems().map(|stem| request.path.join(stem + ending)) {
        let is_taken = path.symlink_metadata().is_ok();
        let earlier = files::read_text(&path).ok().flatten().unwrap_or_default();
        let is_same_chat = earlier.lines().take(2).eq(content.lines().take(2));
        if earlier == content {
            return Ok(path);
        } else if !is_taken || (request.overwrite && is_same_chat) {
            return create(&path, is_taken, |out| out.write_all(content.as_bytes())).map(|()| path);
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
