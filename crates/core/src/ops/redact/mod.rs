//! Removes secrets from the store for good. All of a chat's files are searched first, so that a secret that is
//! recognised in one is also removed from the others.

mod chat_file;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;

use chat_file::{ChatFile, FileLocation, Renames};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{History, recovery};
use crate::mask::{Detector, Masker, Pass, Removed, Secret};
use crate::sources::Agent;
use crate::store::{Folder, Store, rescue};
use crate::{Error, Result, files, id, text};

const MAX_TEXT_BYTES: usize = 64 << 10;

/// What to remove, and from which chats.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RedactRequest {
    /// None means all chats, those in the trash too.
    pub ids: Option<Vec<String>>,
    /// Exact texts to remove. If there are any, nothing else is removed.
    pub texts: Vec<String>,
    /// Finds the secrets to remove if `texts` is empty.
    pub redact: Masker,
    /// Whether to report without changing anything.
    pub dry_run: bool,
    /// The known rescue folders, where unsaved chats wait outside the store. Others are found from these.
    pub rescue: Vec<PathBuf>,
}

/// What was found in one chat, without the secrets' text.
#[derive(Debug, Serialize)]
pub struct Finding {
    id: String,
    new_title: String,
    /// How many different secrets there are of each kind.
    kinds: BTreeMap<String, usize>,
    /// The secrets' hashes, with which to mask a buffer that shows the chat.
    removed: Removed,
    /// The files whose rewind can then no longer be undone.
    irreversible: Vec<String>,
}

/// What was removed, or would be in a dry run.
#[derive(Debug, Default, Serialize)]
pub struct Redacted {
    /// The chats that held secrets.
    pub chats: Vec<Finding>,
    /// The path and the cause for each file that could not be read or written, and so may still hold a secret.
    pub problems: Vec<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kinds: Vec<_> = self.kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        // Mask the title again: a request for exact texts leaves other secrets in it.
        let title = text::headline(&Masker::default().text(&self.new_title), 60);
        write!(out, "{}  {title}  ({})", self.id, kinds.join(", "))?;
        match &*text::one_line(&self.irreversible.join(", ")) {
            "" => Ok(()),
            files => write!(out, "; without the secret, the rewind of {files} cannot be undone"),
        }
    }
}

impl Redacted {
    /// Such as `3 secrets in 1 chat`.
    pub fn total(&self) -> String {
        let secrets = text::counted(self.chats.iter().flat_map(|chat| chat.kinds.values()).sum(), "secret", "secrets");
        format!("{secrets} in {}", text::counted(self.chats.len(), "chat", "chats"))
    }
}

/// Detects the `known` secrets, and whatever `masker` finds.
struct RedactDetector<'a> {
    masker: Option<&'a Masker>,
    known: &'a Removed,
}

impl Detector for RedactDetector<'_> {
    fn detect(&self, name: &str, text: &str) -> Vec<Secret<'_>> {
        let mut found = if self.known.is_empty() { Vec::new() } else { self.known.detect(name, text) };
        found.extend(self.masker.into_iter().flat_map(|masker| masker.detect(name, text)));
        found
    }
}

impl RedactRequest {
    fn exact_texts(&self) -> Result<Removed> {
        let mut removed = Removed::default();
        for text in &self.texts {
            if text.trim().len() < Removed::SHORTEST || text.len() > MAX_TEXT_BYTES {
                return Err(Error::Refused("a text to redact must be from 4 bytes to 64 KB long".into()));
            }
            removed.add(text);
        }
        Ok(removed)
    }
}

impl Store {
    /// By id, every file that holds part of a chat.
    fn locations(&self, rescue: &[PathBuf]) -> Result<BTreeMap<String, Vec<FileLocation>>> {
        let mut locations = BTreeMap::<String, Vec<FileLocation>>::new();
        let mut add = |id: &str, location| locations.entry(id.into()).or_default().push(location);
        for folder in Folder::by_id() {
            for (id, _) in self.list(folder)? {
                add(&id, FileLocation::Stored(folder));
            }
        }
        let mut trash = self.trash()?;
        trash.sort_by_key(|item| item.folder != Folder::Chats);
        for item in trash {
            for folder in [item.folder].into_iter().chain(item.folder.side_folders()) {
                add(&item.id, FileLocation::Trashed(item.clone(), folder));
            }
            if item.folder == Folder::Summaries {
                add(&item.id, FileLocation::TrashedEntry(item.clone()));
            }
        }
        for folder in [self.root().join("recovery")].into_iter().chain(rescue::all_folders(rescue, self.root())) {
            for (file, _) in files::list(&folder)? {
                recovery::id_of(&file).inspect(|id| add(id, FileLocation::Recovery(folder.join(&file))));
            }
        }
        Ok(locations)
    }
}

impl History {
    /// Removes secrets from the files and the index for good, calling `step` after each chat.
    pub fn redact(&self, request: &RedactRequest, mut step: impl FnMut()) -> Result<Redacted> {
        let (exact_texts, mut locations) = (request.exact_texts()?, self.store.locations(&request.rescue)?);
        let entries = self.store.summary_index().unwrap_or_default();
        entries.keys().filter(|id| id::check(id).is_ok()).for_each(|id| _ = locations.entry(id.clone()).or_default());
        // A session's parts and forks have its text too.
        let is_of =
            |id: &str, copy: &str| Agent::of_chat(copy).is_some() && id.split_once('~').is_some_and(|it| it.0 == copy);
        let is_wanted = |id: &&String| request.ids.as_ref().is_none_or(|ids| ids.iter().any(|copy| is_of(id, copy)));
        let ids: BTreeSet<_> = request.ids.iter().flatten().chain(locations.keys().filter(is_wanted)).collect();
        if let Some(&id) = ids.iter().find(|&&id| !locations.contains_key(id)) {
            return Err(Error::NotFound { what: "chat", id: id.clone() });
        }
        let (mut redacted, mut found) = (Redacted::default(), exact_texts.clone());
        let related = request.ids.as_ref().map(|named| self.finder().related_ids(named)).transpose();
        let related =
            related.map_err(|error| redacted.problems.push(error.to_string())).ok().flatten().unwrap_or_default();
        let is_relative = |id: &&String| !ids.contains(id) && related.iter().any(|it| it == *id || is_of(id, it));
        let relatives = BTreeSet::from_iter(locations.keys().filter(is_relative));
        // A fork repeats its parent, so the rest of the family loses what the named chats had, and nothing else.
        for &id in ids.iter().chain(&relatives) {
            let (masker, known) = match relatives.contains(id) {
                true if found.is_empty() => break,
                true => (None, &found),
                false => (request.texts.is_empty().then_some(&request.redact), &exact_texts),
            };
            // Try every folder: an open chat can gain files between the listing and the lock.
            let mut own = Vec::from_iter(Folder::by_id().map(FileLocation::Stored));
            own.extend(locations[id].iter().filter(|location| !matches!(location, FileLocation::Stored(_))).cloned());
            let job = Job { history: self, request, id, problems: &mut redacted.problems };
            match job.run(own, entries.get(id), RedactDetector { masker, known }) {
                Ok(Some(finding)) => {
                    found.extend(if relatives.is_empty() { Removed::default() } else { finding.removed.clone() });
                    redacted.chats.push(finding);
                }
                Ok(None) => {}
                Err(error) => redacted.problems.push(error.to_string()),
            }
            step();
        }
        if !request.dry_run && !redacted.chats.is_empty() {
            self.index.mark_purge();
            let update =
                || self.index.check_all().and_then(|()| self.index.update(true, |_| ControlFlow::Continue(())));
            let results = [self.index.write_derived_files(), update(), self.index.discard_siblings(), self.tidy()];
            redacted.problems.extend(results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())));
        }
        Ok(redacted)
    }
}

/// The redaction of one chat.
struct Job<'a> {
    history: &'a History,
    request: &'a RedactRequest,
    id: &'a str,
    problems: &'a mut Vec<String>,
}

impl Job<'_> {
    fn run(
        mut self,
        locations: Vec<FileLocation>,
        entry: Option<&Value>,
        detector: RedactDetector,
    ) -> Result<Option<Finding>> {
        let (store, id, request) = (&self.history.store, self.id, self.request);
        let _lock = (!request.dry_run).then(|| store.locks.chat(id)).transpose()?;
        let mut chat_files: Vec<_> =
            locations.into_iter().filter_map(|location| self.reported(ChatFile::read(store, id, location))?).collect();
        chat_files.extend(entry.cloned().map(ChatFile::summary_entry));

        let (masker, mut search) = (detector.masker, Pass::new(&detector));
        let irreversible =
            |files: &[ChatFile]| BTreeSet::from_iter(files.iter().flat_map(ChatFile::irreversible_files));
        let irreversible =
            Vec::from_iter(&irreversible(&masked(&chat_files, &mut search)) - &irreversible(&chat_files));
        let (mut removed, mut kinds) = (search.removed(), BTreeMap::new());
        for kind in search.found.values() {
            *kinds.entry(kind.to_string()).or_default() += 1;
        }
        if !kinds.is_empty() {
            // Hashes match only one spelling, so each that the chat has needs its own.
            let repeats = Masker::off().knowing(&search);
            let mut spellings = Pass::new(&repeats);
            masked(&chat_files, &mut spellings);
            removed.extend(spellings.removed());
        }
        let title =
            chat_files.iter().find_map(|file| file.title(&mut Pass::new(&RedactDetector { masker, known: &removed })));
        if !request.dry_run {
            self.rewrite(&chat_files, &RedactDetector { masker, known: &removed });
        }
        Ok((!kinds.is_empty()).then(|| Finding {
            id: id.into(),
            new_title: title.unwrap_or_default(),
            kinds,
            removed,
            irreversible,
        }))
    }

    fn rewrite(&mut self, chat_files: &[ChatFile], detector: &RedactDetector) {
        let can_return = self.history.store.locks.is_open(self.id) || chat_files.iter().any(ChatFile::has_edits);
        let masked =
            if detector.known.is_empty() { chat_files.to_vec() } else { masked(chat_files, &mut Pass::new(detector)) };
        for (before, mut after) in chat_files.iter().zip(masked) {
            let remembered = after.store_hashes(&self.history.store, detector.known, can_return);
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

/// Chats come before the files that quote them, so that a quoted title is replaced before its file is searched.
fn masked(chat_files: &[ChatFile], pass: &mut Pass) -> Vec<ChatFile> {
    let mut renames = Renames::default();
    let mask = |before: &ChatFile| {
        let after = before.clone().renamed(&renames).masked(pass);
        renames.add(before, &after);
        after.renamed(&renames)
    };
    chat_files.iter().map(mask).collect()
}
