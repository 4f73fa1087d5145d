//! Takes secrets out of the store for good. All of a chat's files are read first, so that a secret which one of them
//! gives away also goes from the others.

mod holding;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Folder, Keeper, Store, files, recovery, rescue};
use crate::mask::{Detector, Masker, Pass, Removed, Secret};
use crate::{Error, Result, id, text};
use holding::{Holding, Place, Renames};

const MAX_TEXT_BYTES: usize = 64 << 10;

/// What to take out, and of which chats.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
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

impl Request {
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
    fn places(&self, rescue: &[PathBuf]) -> Result<BTreeMap<String, Vec<Place>>> {
        let mut places = BTreeMap::<String, Vec<Place>>::new();
        let mut add = |id: &str, place| places.entry(id.into()).or_default().push(place);
        for folder in Folder::BY_ID {
            for (id, _) in self.list(folder)? {
                add(&id, Place::Stored(folder));
            }
        }
        let mut trash = self.trash()?;
        trash.sort_by_key(|item| item.folder != Folder::Chats);
        for item in trash {
            for &folder in [item.folder].iter().chain(item.folder.side_files()) {
                add(&item.id, Place::Trashed(item.clone(), folder));
            }
            if item.folder == Folder::Summaries {
                add(&item.id, Place::TrashedEntry(item.clone()));
            }
        }
        for folder in [self.root.join("recovery")].into_iter().chain(rescue::all_folders(rescue, &self.root)) {
            for (file, _) in files::list(&folder)? {
                recovery::id_of(&file).inspect(|id| add(id, Place::Waiting(folder.join(&file))));
            }
        }
        Ok(places)
    }
}

impl Keeper<'_> {
    /// Masks secrets in the files, calling `step` after each chat. They leave the index when that is next updated.
    pub(crate) fn redact(&self, request: &Request, mut step: impl FnMut()) -> Result<Redacted> {
        let (pointed_out, mut places) = (request.pointed_out()?, self.store.places(&request.rescue)?);
        let entries = self.store.summary_index().unwrap_or_default();
        entries.keys().filter(|id| id::check(id).is_ok()).for_each(|id| _ = places.entry(id.clone()).or_default());
        let ids: BTreeSet<_> = request.ids.as_ref().map_or_else(|| places.keys().collect(), |ids| ids.iter().collect());
        if let Some(&id) = ids.iter().find(|&&id| !places.contains_key(id)) {
            return Err(Error::NotFound { what: "chat", id: id.clone() });
        }
        let mut redacted = Redacted::default();
        for id in ids {
            // An open chat can gain these between the listing and the lock.
            let mut own = Vec::from(Folder::BY_ID.map(Place::Stored));
            own.extend(places[id].iter().filter(|place| !matches!(place, Place::Stored(_))).cloned());
            let chat = Job { keeper: self, request, id, problems: &mut redacted.problems };
            match chat.run(own, entries.get(id), &pointed_out) {
                Ok(finding) => redacted.chats.extend(finding),
                Err(error) => redacted.problems.push(error.to_string()),
            }
            step();
        }
        if !request.dry_run && !redacted.chats.is_empty() {
            self.observer.note_purge();
        }
        Ok(redacted)
    }
}

/// The work on one chat.
struct Job<'a> {
    keeper: &'a Keeper<'a>,
    request: &'a Request,
    id: &'a str,
    problems: &'a mut Vec<String>,
}

impl Job<'_> {
    fn run(mut self, places: Vec<Place>, entry: Option<&Value>, pointed_out: &Removed) -> Result<Option<Finding>> {
        let (store, id, request) = (self.keeper.store, self.id, self.request);
        let _lock = (!request.dry_run).then(|| store.locks.chat(id)).transpose()?;
        let mut holdings: Vec<_> =
            places.into_iter().filter_map(|place| self.reported(Holding::read(store, id, place))?).collect();
        holdings.extend(entry.cloned().map(Holding::listed));

        let masker = request.texts.is_empty().then_some(&request.redact);
        let sought = Sought { masker, known: pointed_out };
        let mut search = Pass::new(&sought);
        masked(&holdings, &mut search);
        let (mut removed, mut kinds) = (Removed::default(), BTreeMap::new());
        for (secret, kind) in &search.found {
            removed.add(secret, Some(kind));
            *kinds.entry(kind.to_string()).or_default() += 1;
        }
        let title =
            holdings.iter().find_map(|holding| holding.title(&mut Pass::new(&Sought { masker, known: &removed })));
        if !request.dry_run {
            self.rewrite(&holdings, &Sought { masker, known: &removed });
        }
        Ok((!kinds.is_empty()).then(|| Finding { id: id.into(), new_title: title.unwrap_or_default(), kinds, removed }))
    }

    fn rewrite(&mut self, holdings: &[Holding], sought: &Sought) {
        let is_open = self.keeper.store.locks.is_open(self.id);
        let masked = if sought.known.is_empty() { holdings.to_vec() } else { masked(holdings, &mut Pass::new(sought)) };
        for (before, mut after) in holdings.iter().zip(masked) {
            let remembered = after.remember(self.keeper.store, sought.known, is_open);
            self.reported(remembered);
            if after != *before {
                self.reported(after.write(self.keeper, self.id));
            }
        }
    }

    fn reported<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error.to_string())).ok()
    }
}

/// A chat comes before whatever quotes it, which so has its new title before it is searched.
fn masked(holdings: &[Holding], pass: &mut Pass) -> Vec<Holding> {
    let mut renames = Renames::default();
    let mask = |before: &Holding| {
        let after = before.clone().renamed(&renames).masked(pass);
        renames.note(before, &after);
        after.renamed(&renames)
    };
    holdings.iter().map(mask).collect()
}
