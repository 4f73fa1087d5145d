//! What a listing knows about a chat without its messages.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::*;
use super::{Chat, Message};
use crate::files;

/// A chat's row: the original's `ChatIndexData`, then our additions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "the fields are those of the store format")]
pub struct Entry {
    pub save_id: String,
    pub title: String,
    pub updated_at: i64,
    pub model: String,
    pub adapter: String,
    pub message_count: i64,
    pub token_estimate: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_root: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub headless: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unsent_fork: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}

impl Entry {
    /// Describes `chat`, dated `fallback_time` if it has no date of its own.
    pub fn of(id: &str, chat: &Chat, fallback_time: i64) -> Self {
        let content_bytes: usize = chat.messages.iter().map(Message::content_bytes).sum();
        let model = chat.get(SETTINGS)["model"].as_str().or(chat.get(ACP_MODEL));
        Self {
            save_id: id.into(),
            title: chat.title(),
            updated_at: chat.get(UPDATED_AT).unwrap_or(fallback_time),
            model: model.unwrap_or("unknown").into(),
            adapter: chat.get(ADAPTER).unwrap_or("unknown").into(),
            message_count: chat.messages.len() as i64,
            token_estimate: content_bytes as i64 / 4,
            cwd: chat.get(CWD).map(Into::into),
            project_root: chat.get(PROJECT_ROOT).map(Into::into),
            repository: chat.get(REPOSITORY).map(Into::into),
            repository_name: chat.get(REPOSITORY_NAME).map(Into::into),
            branch: chat.get(BRANCH).map(Into::into),
            pinned: chat.get(PINNED),
            headless: chat.get(HEADLESS),
            parent: chat.get(PARENT).map(Into::into),
            unsent_fork: chat.get(UNSENT_FORK),
            meta: Some(chat.get(META).clone()).filter(|meta| !meta.is_null()),
        }
    }

    /// The folder that stands for the chat's project. The oldest files have only a working directory.
    pub fn project(&self) -> Option<&str> {
        self.project_root.as_deref().or(self.cwd.as_deref())
    }

    /// The short name by which the project is shown. A worktree has its repository's.
    pub fn project_name(&self) -> Option<&str> {
        let by_path = |root| repository_in_path(root).unwrap_or(crate::text::base_name(root));
        self.repository_name.as_deref().or(self.project().map(by_path))
    }

    /// The working directory relative to the project's root; none at the root itself.
    pub(crate) fn subfolder(&self) -> Option<&str> {
        Path::new(self.cwd.as_deref()?).strip_prefix(self.project()?).ok()?.to_str().filter(|path| !path.is_empty())
    }

    /// Whether the chat belongs to the project folder `root`.
    pub(crate) fn is_in(&self, root: &str) -> bool {
        match &self.project_root {
            Some(own) => own == root || files::below(root, own).is_some_and(|rest| rest.is_empty()),
            None => self.cwd.as_deref().is_some_and(|cwd| files::below(root, cwd).is_some()),
        }
    }
}

/// The repository's name in the path of a worktree, as the usual tools lay them out. Git cannot be asked about one that
/// has been removed.
fn repository_in_path(root: &str) -> Option<&str> {
    let parts = Vec::from_iter(root.split(['/', '\\']).filter(|part| !part.is_empty()));
    (0..parts.len()).find_map(|at| match parts[at..] {
        [name, ".worktrees", _, ..] | [name, ".claude", "worktrees", _, ..] => Some(name),
        [".codex", "worktrees", _, name, ..] => Some(name),
        ["worktrees", name, _, ..] | ["conductor", "workspaces", name, _, ..] => Some(name),
        [folder, _, ..] => folder.strip_suffix(".worktrees").filter(|name| !name.is_empty()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worktree_that_is_gone_is_named_by_its_path() {
        for root in [
            "/home/ada/aviary",
            "/home/ada/aviary/.worktrees/ada/fix",
            "/home/ada/aviary/.claude/worktrees/ada/fix",
            "/home/ada/aviary.worktrees/fix",
            "/home/ada/worktrees/aviary/fix",
            "/home/ada/.codex/worktrees/1f3a/aviary",
            r"C:\Users\ada\conductor\workspaces\aviary\oslo",
        ] {
            assert_eq!(Entry { project_root: Some(root.into()), ..Entry::default() }.project_name(), Some("aviary"));
        }
    }
}
