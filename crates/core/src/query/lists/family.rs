//! A chat's fork tree: its ancestors, and all their forks.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::chat::{Entry, align};
use crate::index::Needs;
use crate::index::catalog::Catalog;
use crate::query::Finder;
use crate::store::Folder;
use crate::{Result, text};

const MAX_INDENT_CHARS: usize = 60;

/// One row of a family tree.
#[derive(Debug, Serialize)]
pub struct Relative {
    #[serde(flatten)]
    entry: Entry,
    /// The tree's lines, drawn before the title.
    indent: String,
    /// The chat's first prompt that its parent lacks, or else its draft.
    first_own_prompt: String,
    /// The number (from 1) of that prompt among the chat's messages.
    message_index: Option<usize>,
}

impl Finder<'_> {
    /// The fork tree of `id`: each chat followed by its forks, oldest first. A deleted chat still connects its forks.
    pub fn family(&self, id: &str) -> Result<Vec<Relative>> {
        let tree = self.index.read(Needs::Rows, || tree(&self.index.current_catalog()?, id))?;
        let read = |id: &str| self.store.conversation(id).unwrap_or_default();
        let describe = |(entry, indent): (Entry, String)| {
            let (own, parent) = (read(&entry.save_id), entry.parent.as_deref().map(read).unwrap_or_default());
            let [prompts, parents] =
                [&own, &parent].map(|it| Vec::from_iter(it.turns().iter().filter_map(|turn| turn.prompt)));
            let shared = align::common_start(prompts.iter().map(|it| it.1), parents.iter().map(|it| it.1));
            let first_own = prompts.get(shared).copied();
            let text = first_own.map(|(_, prompt)| prompt.text()).or(own.chat.draft().map(Into::into));
            let message_index = first_own.and_then(|(position, _)| own.message_index(position));
            Relative { entry, indent, first_own_prompt: text::label(&text.unwrap_or_default()), message_index }
        };
        Ok(tree.into_iter().map(describe).collect())
    }

    /// These `ids`, and those of all chats that a chain of forks joins to one of them, also through the trash.
    pub(crate) fn related_ids(&self, ids: &[String]) -> Result<HashSet<String>> {
        let mut links = HashMap::<String, Vec<String>>::new();
        for Entry { save_id, parent, .. } in [self.entries(Folder::Chats)?, self.entries(Folder::Trash)?].concat() {
            if let Some(parent) = parent {
                links.entry(save_id.clone()).or_default().push(parent.clone());
                links.entry(parent).or_default().push(save_id);
            }
        }
        let (mut related, mut waiting) = (HashSet::new(), ids.to_vec());
        while let Some(id) = waiting.pop() {
            waiting.extend(links.remove(&id).unwrap_or_default());
            related.insert(id);
        }
        Ok(related)
    }

    /// The titles of a chat's parent and of its forks. A parent that is gone is named by its id.
    pub(super) fn relatives(&self, entry: &Entry) -> Result<(Option<String>, Vec<String>)> {
        let catalog = self.index.catalog()?;
        let parent = entry.parent.as_deref().map(|id| catalog.get(Folder::Chats, id)).transpose()?.flatten();
        let forks = catalog.forks(&entry.save_id)?.into_iter().map(|fork| fork.entry.title);
        Ok((parent.map(|parent| parent.entry.title).or(entry.parent.clone()), forks.collect()))
    }
}

/// Each chat of the tree with its indent. Files can be edited by hand, so the parent links may form a cycle.
fn tree(catalog: &Catalog, id: &str) -> Result<Vec<(Entry, String)>> {
    let (mut root, mut seen) = (id.to_owned(), HashSet::new());
    while let Some(parent) = catalog.get(Folder::Chats, &root)?.and_then(|record| record.entry.parent) {
        if !seen.insert(std::mem::replace(&mut root, parent)) {
            break;
        }
    }
    seen.clear();
    let (mut rows, mut waiting) = (Vec::new(), vec![(root, String::new(), String::new())]);
    while let Some((id, indent, stem)) = waiting.pop() {
        rows.extend(catalog.get(Folder::Chats, &id)?.map(|record| (record.entry, indent)));
        let mut forks = catalog.forks(&id)?;
        seen.insert(id);
        forks.retain(|fork| !seen.contains(&fork.name));
        for (from_end, fork) in forks.into_iter().rev().enumerate() {
            let (branch, trunk) = if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let below = text::cut(&format!("{stem}{trunk}"), MAX_INDENT_CHARS, "").into_owned();
            waiting.push((fork.name, format!("{stem}{branch}"), below));
        }
    }
    Ok(rows)
}
