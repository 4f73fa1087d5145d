//! A title or a summary that the editor drives step by step, sending the prompts itself.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::summary::{self, Summary};
use super::title::Title;
use super::{Step, Task};
use crate::Result;
use crate::chat::Chat;
use crate::mask::Masker;
use crate::query::Finder;

/// What to make.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum TaskSpec {
    /// A title for the chat with this id. `prompt` replaces the default instructions.
    Title { id: String, prompt: Option<String> },
    /// A summary of the chat with this id.
    Summary { id: String, options: summary::Options },
}

/// A step, and the share of the work done before it.
#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    step: Step,
    progress: f64,
}

/// A task that is built at its first step, so that masking and reading the archive stay off the editor's thread.
pub struct LazyTask {
    spec: TaskSpec,
    chat: Arc<Chat>,
    masker: Masker,
    task: Mutex<Option<Box<dyn Task>>>,
}

impl LazyTask {
    /// Does no work until the first step.
    pub fn new(spec: TaskSpec, chat: Arc<Chat>, masker: Masker) -> Arc<Self> {
        Arc::new(Self { spec, chat, masker, task: Mutex::default() })
    }

    /// Takes the answer to the last prompts, or `None` at the start, and returns the next step.
    pub fn step(&self, finder: Finder, answer: Option<&str>) -> Result<Report> {
        let mut slot = self.task.lock();
        let task = match &mut *slot {
            Some(task) => task,
            empty => empty.insert(self.prepare(finder)?),
        };
        Ok(Report { step: task.step(answer)?, progress: task.progress() })
    }

    fn prepare(&self, finder: Finder) -> Result<Box<dyn Task>> {
        let masked =
            |id| finder.with_archive(id, Chat::clone(&self.chat)).map(|whole| self.masker.conversation(&whole));
        Ok(match &self.spec {
            TaskSpec::Title { id, prompt } => Box::new(Title::new(&masked(id)?.chat, prompt.clone())),
            TaskSpec::Summary { id, options } => Box::new(Summary::new(&masked(id)?, options)?),
        })
    }
}
