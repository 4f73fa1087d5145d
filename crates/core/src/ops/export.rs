//! Exports chats as notes, HTML pages or a backup. No file is replaced unless the request says so.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ChatRef, History};
use crate::chat::Conversation;
use crate::code::edits::{Changes, Doubt, Edit};
use crate::mask::Masker;
use crate::render::document::{Document, Selection, is_in_range};
use crate::render::{html, note};
use crate::store::{Folder, Store, backup};
use crate::{Error, Result, files, time};

/// The format of an export.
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
pub struct ExportRequest {
    /// The chats; none means all.
    pub ids: Option<Vec<String>>,
    /// By default the format of the path's extension, or else Markdown.
    pub format: Option<Format>,
    /// A file, or a folder in which each file gets a generated name.
    pub path: PathBuf,
    /// Whether to replace the file named, or a chat's earlier note in the folder named.
    #[serde(default)]
    pub overwrite: bool,
    /// Whether to keep tool calls, their output, attachments and reasoning.
    pub tools: bool,
    /// The numbers (from 1) of the first and the last message to export.
    pub messages: Option<[usize; 2]>,
    /// Masks secrets in notes and pages. A backup is never masked.
    #[serde(skip)]
    pub redact: Masker,
    /// An unsaved chat, which is exported in place of the stored chat with its id.
    #[serde(skip)]
    pub unsaved: Option<ChatRef>,
}

/// What an export did.
#[derive(Debug, Default, Serialize)]
pub struct Exported {
    /// The files that were written.
    pub paths: Vec<PathBuf>,
    /// Why each chat, or part of one, that was left out could not be read.
    pub problems: Vec<String>,
    /// How many different secrets were masked.
    pub masked: usize,
}

impl Exported {
    /// Passes each chat to `write` as a note or a page. An unreadable chat is an error only if it is the only one.
    fn each_file(
        store: &Store,
        ids: &[String],
        request: &ExportRequest,
        mut write: impl FnMut(&Document, String) -> Result<Option<PathBuf>>,
    ) -> Result<Self> {
        let (mut exported, mut secrets) = (Self::default(), BTreeSet::new());
        for id in ids {
            let (conversation, summary, changed) = match request.read(store, id) {
                Err(error) if request.only_id().is_none() => {
                    exported.problems.push(error.to_string());
                    continue;
                }
                read => read?,
            };
            let (entry, selection) =
                (store.entry(id, &conversation.chat), Selection { tools: request.tools, range: request.messages });
            let document = Document::new((entry, &conversation), summary, changed, selection, &request.redact)?;
            let content =
                if request.format() == Format::Html { html::write(&document) } else { note::write(&document) };
            exported.paths.extend(write(&document, content)?);
            secrets.extend(document.secrets);
        }
        Ok(Self { masked: secrets.len(), ..exported })
    }
}

impl ExportRequest {
    /// The format that was asked for, or the default.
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
        !self.is_clearly_a_folder() && self.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(wanted))
    }

    fn is_clearly_a_folder(&self) -> bool {
        self.path.is_dir() || self.path.to_string_lossy().ends_with(path::is_separator)
    }

    fn names_a_folder(&self) -> bool {
        self.is_clearly_a_folder() || (self.path.extension().is_none() && !self.path.exists())
    }

    fn chat_ref(&self, id: &str) -> ChatRef {
        self.unsaved.clone().filter(|unsaved| unsaved.id == id).unwrap_or_else(|| id.into())
    }

    /// A chat, its summary and the files that it has changed.
    fn read(&self, store: &Store, id: &str) -> Result<(Conversation, Option<String>, Vec<String>)> {
        let chat = self.chat_ref(id);
        let (conversation, changes) = with_changes(store, &chat)?;
        let changed = changed_files(&conversation, &changes, self.messages);
        Ok((conversation, if self.messages.is_none() { store.summary(id)? } else { None }, changed))
    }

    fn only_id(&self) -> Option<&str> {
        self.ids.as_deref().filter(|ids| ids.len() == 1).map(|ids| ids[0].as_str())
    }
}

impl History {
    /// Writes the files that `request` asks for. With `out`, writes everything there, and `request.path` only names it.
    pub fn export(&self, request: &ExportRequest, out: Option<&mut dyn Write>) -> Result<Exported> {
        let ids = ids_to_export(&self.store, request)?;
        match out {
            Some(out) => to_stream(&self.store, &ids, request, out),
            None if request.format() == Format::Json => to_backup_file(&self.store, &ids, request),
            None if request.names_a_folder() => Exported::each_file(&self.store, &ids, request, |document, content| {
                file_in_folder(document, &content, request).map(Some)
            }),
            None if request.only_id().is_some() => Exported::each_file(&self.store, &ids, request, |_, content| {
                create(&request.path, request.overwrite, |out| out.write_all(content.as_bytes()))?;
                Ok(Some(request.path.clone()))
            }),
            None => Err(one_file_each(request)),
        }
    }

    /// The files that a chat has changed, sorted. Those in the project are relative to it.
    pub fn changed_files(&self, id: &str) -> Result<Vec<String>> {
        let (conversation, changes) = with_changes(&self.store, &id.into())?;
        Ok(changed_files(&conversation, &changes, None))
    }
}

/// A damaged record of edits must not keep a chat from being read, so its edits are then inferred.
fn with_changes(store: &Store, chat: &ChatRef) -> Result<(Conversation, Changes)> {
    chat.changes(store).or_else(|_| {
        let conversation = chat.conversation(store)?;
        let changes = Changes::new(&conversation, Default::default());
        Ok((conversation, changes))
    })
}

/// The files changed in the turns that have a message in `range`, less what was rewound or may be another's work.
fn changed_files(conversation: &Conversation, changes: &Changes, range: Option<[usize; 2]>) -> Vec<String> {
    let mut turns = conversation.turns();
    turns.retain(|turn| turn.messages.iter().any(|(position, _)| is_in_range(conversation, range, *position)));
    let turns: BTreeSet<_> = turns.iter().map(|turn| turn.id).collect();
    let is_listed = |edit: &&Edit| edit.doubt != Some(Doubt::Whose) && (range.is_none() || turns.contains(&edit.turn));
    let paths = changes.active_edits().filter(is_listed).map(|edit| changes.record.list.in_project(&edit.path));
    paths.collect::<BTreeSet<_>>().into_iter().collect()
}

fn one_file_each(request: &ExportRequest) -> Error {
    Error::Refused(format!("{} names one file, but each chat needs its own: name a folder", request.path.display()))
}

fn to_backup_file(store: &Store, ids: &[String], request: &ExportRequest) -> Result<Exported> {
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

fn to_stream(store: &Store, ids: &[String], request: &ExportRequest, out: &mut dyn Write) -> Result<Exported> {
    let (failed, mut exported) = (|error| Error::io("write to", &request.path)(error), Exported::default());
    match request.format() {
        Format::Json => write_backup(store, ids, request, out, &mut exported.problems).map_err(failed)?,
        Format::Html if ids.len() > 1 => return Err(one_file_each(request)),
        _ => {
            let write =
                |_: &Document, content: String| out.write_all(content.as_bytes()).map(|()| None).map_err(failed);
            exported = Exported::each_file(store, ids, request, write)?;
        }
    }
    out.flush().map_err(failed)?;
    Ok(exported)
}

/// Fails if a chat that was asked for by id is unreadable, so that nothing is written.
fn ids_to_export(store: &Store, request: &ExportRequest) -> Result<Vec<String>> {
    request.check()?;
    let mut ids = match (&request.ids, request.format()) {
        (Some(ids), _) => {
            ids.iter().map(|id| request.chat_ref(id).check(store).map(|()| id.clone())).collect::<Result<_>>()?
        }
        (None, Format::Json) => store.ids()?,
        (None, _) => store.list(Folder::Chats)?.into_iter().map(|(id, _)| id).collect(),
    };
    ids.sort_unstable();
    ids.dedup();
    // A long session's earlier parts go with it, wherever there is room for more than one chat.
    if request.ids.is_some()
        && request.messages.is_none()
        && (request.format() == Format::Json || request.names_a_folder())
    {
        let parts: Vec<_> = ids.iter().flat_map(|id| store.parts(id)).filter(|part| !ids.contains(part)).collect();
        ids.extend(parts);
    }
    if ids.is_empty() { Err(Error::Refused("there are no chats to export".into())) } else { Ok(ids) }
}

fn write_backup(
    store: &Store,
    ids: &[String],
    request: &ExportRequest,
    out: &mut dyn Write,
    problems: &mut Vec<String>,
) -> io::Result<()> {
    let summary_index = store.summary_index().unwrap_or_default();
    let read = |id: &String| {
        let bundle = request.chat_ref(id).bundle(store, &summary_index);
        let bundle = bundle.map_err(|error| problems.push(error.to_string())).ok()?;
        problems.extend(bundle.left_out.iter().cloned());
        Some(bundle)
    };
    backup::write(out, ids.iter().filter_map(read))
}

/// Writes a note or a page under its first free name in the folder, unless an identical file is already there.
fn file_in_folder(document: &Document, content: &str, request: &ExportRequest) -> Result<PathBuf> {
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

fn free_backup_path(request: &ExportRequest) -> PathBuf {
    let stem = time::format(time::now(), "codecompanion-history-%Y-%m-%d");
    let names = [format!("{stem}.json")].into_iter().chain((2..).map(|number| format!("{stem}-{number}.json")));
    let mut paths = names.map(|name| request.path.join(name));
    paths.find(|path| path.symlink_metadata().is_err()).expect("the names never run out")
}

/// Writes a file atomically, and readable only by its owner, as the chats are.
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
