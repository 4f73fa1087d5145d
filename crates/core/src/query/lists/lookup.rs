//! Resolves what a user types to a chat's id or a project.

use std::collections::BTreeSet;
use std::path::Path;

use super::session_ids::copies_named;
use crate::chat::Entry;
use crate::code::project;
use crate::query::Finder;
use crate::sources::Agent;
use crate::store::{Folder, TrashItem};
use crate::{Error, Result, id, text};

const EXAMPLES: usize = 3;

impl Finder<'_> {
    /// The id that equals `typed`; else the only id that starts with it; else that of the only chat with this title; else
    /// that of the only chat whose session's id starts with it.
    pub fn complete_id(&self, folder: Folder, typed: &str) -> Result<String> {
        // On a case-insensitive file system, only a listing gives the name's real case.
        if cfg!(target_os = "linux") && self.store.metadata(folder, typed).is_some() {
            return Ok(typed.into());
        }
        let ids = self.store.list(folder)?.into_iter().map(|(name, _)| name).collect();
        self.resolve(if folder == Folder::Summaries { "summary" } else { "chat" }, typed, ids, || self.entries(folder))
    }

    /// [`Finder::complete_id`] for the trash. Returns the most recently deleted item with that id.
    pub fn complete_deleted(&self, folder: Folder, typed: &str) -> Result<TrashItem> {
        let items: Vec<TrashItem> = self.store.trash()?.into_iter().filter(|item| item.folder == folder).collect();
        let entries = || items.iter().filter_map(|item| self.entry(Folder::Trash, &item.name()).transpose()).collect();
        let id =
            self.resolve("item in the trash", typed, items.iter().map(|item| item.id.clone()).collect(), entries)?;
        self.in_trash(folder, &id)
    }

    /// [`Finder::complete_id`] for several chats, each once.
    pub fn complete_ids(&self, typed: &[String]) -> Result<Vec<String>> {
        let mut ids = typed.iter().map(|typed| self.complete_id(Folder::Chats, typed)).collect::<Result<Vec<_>>>()?;
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// The project that holds `folder`. A folder that is gone still works if stored chats name it as their project.
    pub fn project_at(&self, folder: &Path) -> Result<project::Project> {
        let absolute = std::path::absolute(folder).map_err(Error::io("find", folder))?;
        let as_typed = |project: &&str| Path::new(project) == absolute;
        let (entries, is_gone) = (self.index.entries(Folder::Chats)?, !absolute.exists());
        let candidates = entries.iter().filter(|entry| is_gone || entry.project_root.is_some());
        if let Some(project) = candidates.filter_map(|entry| entry.project()).find(as_typed) {
            return Ok(project.to_owned().into());
        }
        let real = dunce::canonicalize(folder).map_err(Error::io("find the project", folder))?;
        Ok(project::root(&real).to_string_lossy().into_owned().into())
    }

    /// The one of `ids` that `typed` means. A title must match in full, since the caller may go on to delete the chat.
    fn resolve(
        &self,
        what: &'static str,
        typed: &str,
        ids: BTreeSet<String>,
        entries: impl FnOnce() -> Result<Vec<Entry>>,
    ) -> Result<String> {
        // A session's id must not come to mean one of its branches when its copy is gone.
        let is_meant = |id: &&String| Agent::of_chat(id).is_none() || id.contains('~') == typed.contains('~');
        let starting =
            Vec::from_iter(ids.iter().filter(|id| !typed.is_empty() && id.starts_with(typed)).filter(is_meant));
        let copies = copies_named(typed, ids.iter());
        let is_alone = starting.len() == 1 && copies.iter().all(|id| *id == starting[0]);
        if let Some(id) = ids.get(typed).or(starting.first().copied().filter(|_| is_alone)) {
            return Ok(id.clone());
        }
        let (entries, plain) = (entries()?, |title: &str| text::one_line(title).to_lowercase());
        let titled = entries.iter().filter(|entry| plain(&entry.title) == plain(typed));
        let titled = Vec::from_iter(BTreeSet::from_iter(titled.map(|entry| &entry.save_id)));
        if let Some(id) = only(&titled, "chats have the title", typed)? {
            return Ok(id);
        }
        // A session's parts and forks do not make its id ambiguous.
        let others = starting.into_iter().filter(|id| copies.is_empty() || Agent::of_chat(id).is_none());
        let owners = self.owners_named(typed, entries.iter(), || false);
        let found = Vec::from_iter(BTreeSet::from_iter(others.chain(copies.iter().copied()).chain(owners)));
        let missing = || id::check(typed).and(Err(Error::NotFound { what, id: typed.into() }));
        only(&found, "ids start with", typed)?.map_or_else(missing, Ok)
    }
}

/// The one id that was `found`, if any. Several are refused, saying `how` they fit what was `typed`.
pub(super) fn only(found: &[&String], how: &str, typed: &str) -> Result<Option<String>> {
    if found.len() <= 1 {
        return Ok(found.first().copied().cloned());
    }
    let examples = found.iter().take(EXAMPLES).map(|id| id.as_str()).collect::<Vec<_>>().join(", ");
    let more = if found.len() > EXAMPLES { ", …" } else { "" };
    Err(Error::Refused(format!("{} {how} {typed:?}: {examples}{more}", found.len())))
}
