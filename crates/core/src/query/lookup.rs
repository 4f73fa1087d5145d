//! From what a person types to the chat or the project that they mean.

use std::path::Path;

use super::Finder;
use crate::store::Folder;
use crate::{Error, Result, id, project};

const EXAMPLES: usize = 3;

impl Finder<'_> {
    /// The id that is `typed`, or else the only one that starts with it.
    pub fn complete_id(&self, folder: Folder, typed: &str) -> Result<String> {
        id::check(typed)?;
        // Where names ignore case, only the listing tells a file's own spelling.
        if cfg!(target_os = "linux") && self.store.metadata(folder, typed).is_some() {
            return Ok(typed.into());
        }
        let names = self.store.list(folder)?.into_iter().map(|(name, _)| name);
        let mut ids: Vec<String> = names.filter(|name| name.starts_with(typed)).collect();
        ids.sort_unstable();
        match ids.len() {
            0 => {
                let what = if folder == Folder::Summaries { "summary" } else { "chat" };
                Err(Error::NotFound { what, id: typed.into() })
            }
            1 => Ok(ids.remove(0)),
            _ if ids[0] == typed => Ok(ids.remove(0)),
            count => {
                let examples = ids[..count.min(EXAMPLES)].join(", ");
                let more = if count > EXAMPLES { ", …" } else { "" };
                Err(Error::Refused(format!("{count} ids start with {typed:?}: {examples}{more}")))
            }
        }
    }

    /// [`Finder::complete_id`] for several chats, each once.
    pub fn complete_ids(&self, typed: &[String]) -> Result<Vec<String>> {
        let mut ids = typed.iter().map(|typed| self.complete_id(Folder::Chats, typed)).collect::<Result<Vec<_>>>()?;
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// The root of the project that holds `folder`. A folder that is gone still names the chats that were had in it.
    pub fn project_at(&self, folder: &Path) -> Result<String> {
        let absolute = std::path::absolute(folder).map_err(Error::io("find", folder))?;
        let as_typed = |project: &&str| Path::new(project) == absolute;
        let (entries, is_gone) = (self.entries(Folder::Chats)?, !absolute.exists());
        let telling = entries.iter().filter(|entry| is_gone || entry.project_root.is_some());
        if let Some(project) = telling.filter_map(|entry| entry.project()).find(as_typed) {
            return Ok(project.into());
        }
        let real = dunce::canonicalize(folder).map_err(Error::io("find the project", folder))?;
        Ok(project::root(&real).to_string_lossy().into_owned())
    }
}
