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
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub headless: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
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
            branch: chat.get(BRANCH).map(Into::into),
            pinned: chat.get(PINNED),
            headless: chat.get(HEADLESS),
            parent: chat.get(PARENT).map(Into::into),
            meta: Some(chat.get(META).clone()).filter(|meta| !meta.is_null()),
        }
    }

    /// The folder that stands for the chat's project. The oldest files have only a working directory.
    pub fn project(&self) -> Option<&str> {
        self.project_root.as_deref().or(self.cwd.as_deref())
    }

    /// The short name by which the project is shown.
    pub fn project_name(&self) -> Option<&str> {
        self.project().map(crate::text::base_name)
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
