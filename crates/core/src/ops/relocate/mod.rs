//! Updates the paths in chats whose project folder has moved.

#[cfg(test)]
pub(crate) mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::History;
use crate::chat::fields::{CONTEXT_ITEMS, CWD, FORMER_ROOTS, PROJECT_ROOT};
use crate::chat::{Chat, Entry};
use crate::code::project::{self, Project, set_repository, with_slashes};
use crate::store::Folder;
use crate::{Error, Result};

/// Where a chat's project is, relative to the project that the user is in.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "is", rename_all = "snake_case")]
#[allow(missing_docs, reason = "`root` is the chat's project, and `folder` its working directory if that exists")]
pub enum ProjectLocation {
    /// The same project, or the chat names none.
    Here,
    /// Another project, which may not be on this machine.
    Elsewhere { root: String, folder: Option<String> },
    /// The project's folder is gone, and the chat names no repository by which to find it.
    Gone { root: String },
}

impl History {
    /// Reads a chat, after moving it `here` if its folder is gone and this is the same repository.
    pub fn relocate(&self, id: &str, here: &Project) -> Result<Arc<Chat>> {
        let chat = self.store.cached_chat(id)?;
        let Some(root) = here.former_root(&chat) else { return Ok(chat) };
        self.move_chat(id, Path::new(root), Path::new(here.root()))?;
        self.store.cached_chat(id)
    }

    /// Says where a chat's project is.
    pub fn locate(&self, id: &str, here: &Project) -> Result<ProjectLocation> {
        let Some(entry) = self.finder().entry(Folder::Chats, id)? else { return Ok(ProjectLocation::Here) };
        let Some(root) = entry.project().map(str::to_owned) else { return Ok(ProjectLocation::Here) };
        let folder = entry.cwd.iter().chain([&root]).find(|folder| Path::new(folder).is_dir()).cloned();
        Ok(match folder {
            _ if here.holds(&entry) => ProjectLocation::Here,
            None if entry.repository.is_none() => ProjectLocation::Gone { root },
            folder => ProjectLocation::Elsewhere { folder, root },
        })
    }

    /// Moves the chats and summaries whose folder is in or under `old` to `new`, and returns the chats' ids.
    pub fn move_folder(&self, old: &Path, new: &Path, is_dry_run: bool) -> Result<Vec<String>> {
        let new = dunce::canonicalize(new).map_err(Error::io("move chats to", new))?;
        if !new.is_dir() {
            return Err(Error::Refused(format!("cannot move chats to {}: it is not a folder", new.display())));
        }
        let old = path_clean::clean(std::path::absolute(old).map_err(Error::io("find", old))?);
        let is_moved = |entry: &Entry| {
            [&entry.cwd, &entry.project_root].into_iter().flatten().any(|path| moved(path, &old, &new).is_some())
        };
        let finder = self.finder();
        let chats = finder.entries(Folder::Chats)?.into_iter().filter(is_moved);
        let ids: Vec<String> = chats.map(|entry| entry.save_id).collect();
        if !is_dry_run {
            ids.iter().try_for_each(|id| self.move_chat(id, &old, &new))?;
            if finder.entries(Folder::Summaries)?.iter().any(is_moved) || !ids.is_empty() {
                self.move_summaries(&old, &new)?;
            }
        }
        Ok(ids)
    }

    fn move_chat(&self, id: &str, old: &Path, new: &Path) -> Result<()> {
        let mut roots = <(PathBuf, PathBuf)>::default();
        self.edit(id, |chat| {
            let root = |chat: &Chat| PathBuf::from(chat.project().unwrap_or_default());
            let former = root(chat);
            move_paths(chat, old, new);
            roots = (former, root(chat));
        })?;
        let _lock = self.store.locks.chat(id)?;
        let moved_path = |path: &str| {
            let whole = roots.0.join(path);
            let whole = whole.to_str().and_then(|whole| moved(whole, old, new)).map_or(whole, PathBuf::from);
            with_slashes(whole.strip_prefix(&roots.1).unwrap_or(&whole))
        };
        self.change(id, |_| self.store.move_side_files_paths(id, &moved_path))
    }

    fn move_summaries(&self, old: &Path, new: &Path) -> Result<()> {
        if !self.store.summary_index_path().exists() {
            return Ok(());
        }
        self.store.edit_summary_index(|index| {
            index.values_mut().for_each(|entry| _ = move_field(entry, "project_root", old, new));
        })
    }
}

/// Message text is left alone, so that the next request to the LLM is the same as without the move.
fn move_paths(chat: &mut Chat, old: &Path, new: &Path) {
    let root = chat.project().map(str::to_owned);
    for field in [CWD, PROJECT_ROOT] {
        if let Some(path) = chat.get(field).and_then(|path| moved(path, old, new)) {
            chat.set(field, &*path);
        }
    }
    let has_root_moved = chat.project() != root.as_deref();
    // If a subfolder moves out of its project, its chats get the project at the new place.
    let has_left = root.as_ref().is_some_and(|root| !has_root_moved && old.starts_with(root) && !new.starts_with(root));
    if let Some(cwd) = chat.get(CWD).filter(|_| has_left) {
        chat.set(PROJECT_ROOT, project::root(Path::new(cwd)).to_str());
    }
    if let Some(mut items) = chat.get(CONTEXT_ITEMS).as_array().cloned() {
        for item in &mut items {
            ["path", "buffer_name"].iter().for_each(|field| _ = move_field(item, field, old, new));
        }
        chat.set(CONTEXT_ITEMS, Value::from(items));
    }
    for message in &mut chat.messages {
        let mut context = message.details()["context"].take();
        if move_field(&mut context, "path", old, new) {
            *message = message.edited(|fields| drop(fields.insert("context".into(), context)));
        }
    }
    if let Some(root) = root.filter(|_| has_root_moved) {
        let mut former = chat.get(FORMER_ROOTS).as_array().cloned().unwrap_or_default();
        former.retain(|earlier| *earlier != root);
        former.push(root.into());
        chat.set(FORMER_ROOTS, Value::from(former));
    }
    set_repository(chat);
}

fn move_field(object: &mut Value, field: &str, old: &Path, new: &Path) -> bool {
    object[field].as_str().and_then(|path| moved(path, old, new)).map(|path| object[field] = path.into()).is_some()
}

/// Where `path` is now; none if it has not moved. If `new` is inside `old`, paths already under `new` stay.
fn moved(path: &str, old: &Path, new: &Path) -> Option<String> {
    let is_there = new.starts_with(old) && Path::new(path).starts_with(new);
    let rest = Path::new(path).strip_prefix(old).ok().filter(|_| !is_there)?;
    Some(new.iter().chain(rest).collect::<PathBuf>().to_str()?.into())
}
