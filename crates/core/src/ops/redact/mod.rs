//! Takes secrets out of the store for good. All of a chat's files are read first, so that a secret which one of them
//! gives away also goes from the others.

mod chat_file;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;

use chat_file::{ChatFile, FileRef, Renames};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{History, recovery};
use crate::mask::{Detector, Masker, Pass, Removed, Secret};
use crate::store::{Folder, Store, rescue};
use crate::{Error, Result, files, id, text};

const MAX_TEXT_BYTES: usize = 64 << 10;

/// What to take out, and of which chats.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RedactRequest {
    /// None means all, those in the trash too.
    pub ids: Option<Vec<String>>,
    /// If there are any, only these are taken out.
    pub texts: Vec<String>,
    /// Otherwise, what this finds.
    pub redact: Masker,
    /// Whether only to say what would be done.
    pub dry_run: bool,
    /// The folders outside the store in which unsaved chats are known to wait. Others are found from these.
    pub rescue: Vec<PathBuf>,
}

/// The secrets of one chat. It holds none of them.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// The chat's id.
    pub id: String,
    /// Its title from now on.
    pub new_title: String,
    /// How many different secrets there are of each kind.
    pub kinds: BTreeMap<String, usize>,
    /// For a buffer that shows the chat.
    pub removed: Removed,
}

/// What was taken out, or would be.
#[derive(Debug, Default, Serialize)]
pub struct Redacted {
    /// The chats that held secrets.
    pub chats: Vec<Finding>,
    /// For each file that could not be read or written, and so may still hold one, its path and the cause.
    pub problems: Vec<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kinds: Vec<_> = self.kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        // A request for one text leaves the other secrets in the title.
        let title = text::headline(&Masker::default().text(&self.new_title), 60);
        write!(out, "{}  {title}  ({})", self.id, kinds.join(", "))
    }
}

impl Redacted {
    /// Such as `3 secrets in 1 chat`.
    pub fn total(&self) -> String {
        let secrets = text::counted(self.chats.iter().flat_map(|chat| chat.kinds.values()).sum(), "secret", "secrets");
        format!("{secrets} in {}", text::counted(self.chats.len(), "chat", "chats"))
    }
}

/// What a request looks for, and what it has found so far.
struct Sought<'a> {
    masker: Option<&'a Masker>,
    known: &'a Removed,
}

impl Detector for Sought<'_> {
    fn detect(&self, name: &str, text: &str) -> Vec<Secret<'_>> {
        let mut found = if self.known.is_empty() { Vec::new() } else { self.known.detect(name, text) };
        found.extend(self.masker.into_iter().flat_map(|masker| masker.detect(name, text)));
        found
    }
}

impl RedactRequest {
    fn pointed_out(&self) -> Result<Removed> {
        let mut removed = Removed::default();
        for text in &self.texts {
            if text.trim().len() < Removed::SHORTEST || text.len() > MAX_TEXT_BYTES {
                return Err(Error::Refused("a text to redact must be from 4 bytes to 64 KB long".into()));
            }
            removed.add(text, None);
        }
        Ok(removed)
    }
}

impl Store {
    /// By id, every file that holds something of a chat.
    fn file_refs(&self, rescue: &[PathBuf]) -> Result<BTreeMap<String, Vec<FileRef>>> {
        let mut file_refs = BTreeMap::<String, Vec<FileRef>>::new();
        let mut add = |id: &str, file_ref| file_refs.entry(id.into()).or_default().push(file_ref);
        for folder in Folder::by_id() {
            for (id, _) in self.list(folder)? {
                add(&id, FileRef::Stored(folder));
            }
        }
        let mut trash = self.trash()?;
        trash.sort_by_key(|item| item.folder != Folder::Chats);
        for item in trash {
            for folder in [item.folder].into_iter().chain(item.folder.side_files()) {
                add(&item.id, FileRef::Trashed(item.clone(), folder));
            }
            if item.folder == Folder::Summaries {
                add(&item.id, FileRef::TrashedEntry(item.clone()));
            }
        }
        for folder in [self.root().join("recovery")].into_iter().chain(rescue::all_folders(rescue, self.root())) {
            for (file, _) in files::list(&folder)? {
                recovery::id_of(&file).inspect(|id| add(id, FileRef::Recovery(folder.join(&file))));
            }
        }
        Ok(file_refs)
    }
}

impl History {
    /// Takes secrets out of the files and the index for good, calling `step` after each chat.
    pub fn redact(&self, request: &RedactRequest, mut step: impl FnMut()) -> Result<Redacted> {
        let (pointed_out, mut file_refs) = (request.pointed_out()?, self.store.file_refs(&request.rescue)?);
        let entries = self.store.summary_index().unwrap_or_default();
        entries.keys().filter(|id| id::check(id).is_ok()).for_each(|id| _ = file_refs.entry(id.clone()).or_default());
        let ids: BTreeSet<_> =
            request.ids.as_ref().map_or_else(|| file_refs.keys().collect(), |ids| ids.iter().collect());
        if let Some(&id) = ids.iter().find(|&&id| !file_refs.contains_key(id)) {
            return Err(Error::NotFound { what: "chat", id: id.clone() });
        }
        let mut redacted = Redacted::default();
        for id in ids {
            // An open chat can gain these between the listing and the lock.
            let mut own = Vec::from_iter(Folder::by_id().map(FileRef::Stored));
            own.extend(file_refs[id].iter().filter(|file_ref| !matches!(file_ref, FileRef::Stored(_))).cloned());
            let chat = Job { history: self, request, id, problems: &mut redacted.problems };
            match chat.run(own, entries.get(id), &pointed_out) {
                Ok(finding) => redacted.chats.extend(finding),
                Err(error) => redacted.problems.push(error.to_string()),
            }
            step();
        }
        if !request.dry_run && !redacted.chats.is_empty() {
            self.index.mark_purge();
            let update =
                || self.index.check_all().and_then(|()| self.index.update(true, |_| ControlFlow::Continue(())));
            let results = [self.index.write_derived_files(), update(), self.tidy()];
            redacted.problems.extend(results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())));
        }
        Ok(redacted)
    }
}

/// The work on one chat.
struct Job<'a> {
    history: &'a History,
    request: &'a RedactRequest,
    id: &'a str,
    problems: &'a mut Vec<String>,
}

impl Job<'_> {
    fn run(mut self, file_refs: Vec<FileRef>, entry: Option<&Value>, pointed_out: &Removed) -> Result<Option<Finding>> {
        let (store, id, request) = (&self.history.store, self.id, self.request);
        let _lock = (!request.dry_run).then(|| store.locks.chat(id)).transpose()?;
        let mut files: Vec<_> =
            file_refs.into_iter().filter_map(|file_ref| self.reported(ChatFile::read(store, id, file_ref))?).collect();
        files.extend(entry.cloned().map(ChatFile::listed));

        let masker = request.texts.is_empty().then_some(&request.redact);
        let sought = Sought { masker, known: pointed_out };
        let mut search = Pass::new(&sought);
        masked(&files, &mut search);
        let (mut removed, mut kinds) = (Removed::default(), BTreeMap::new());
        for (secret, kind) in &search.found {
            removed.add(secret, Some(kind));
            *kinds.entry(kind.to_string()).or_default() += 1;
        }
        let title = files.iter().find_map(|file| file.title(&mut Pass::new(&Sought { masker, known: &removed })));
        if !request.dry_run {
            self.rewrite(&files, &Sought { masker, known: &removed });
        }
        Ok((!kinds.is_empty()).then(|| Finding { id: id.into(), new_title: title.unwrap_or_default(), kinds, removed }))
    }

    fn rewrite(&mut self, files: &[ChatFile], sought: &Sought) {
        let is_open = self.history.store.locks.is_open(self.id);
        let masked = if sought.known.is_empty() { files.to_vec() } else { masked(files, &mut Pass::new(sought)) };
        for (before, mut after) in files.iter().zip(masked) {
            let remembered = after.remember(&self.history.store, sought.known, is_open);
            self.reported(remembered);
            if after != *before {
                self.reported(after.write(self.history, self.id));
            }
        }
    }

    fn reported<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error.to_string())).ok()
    }
}

/// A chat comes before whatever quotes it, which so has its new title before it is searched.
fn masked(files: &[ChatFile], pass: &mut Pass) -> Vec<ChatFile> {
    let mut renames = Renames::default();
    let mask = |before: &ChatFile| {
        let after = before.clone().renamed(&renames).masked(pass);
        renames.add(before, &after);
        after.renamed(&renames)
    };
    files.iter().map(mask).collect()
}
