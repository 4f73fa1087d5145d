//! A title or a summary in the making, for an editor that carries its requests.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::summary::{self, Summary};
use super::title::Title;
use super::{Step, Task};
use crate::Result;
use crate::chat::Chat;
use crate::mask::{Masker, Pass};
use crate::query::Finder;

/// What to make.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Order {
    /// A title, by these instructions or ours.
    Title { prompt: Option<String> },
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

/// A task that is prepared by its first step.
pub struct Ordered {
    order: Order,
    chat: Arc<Chat>,
    masker: Masker,
    task: Mutex<Option<Box<dyn Task>>>,
}

impl Ordered {
    /// Does no work yet.
    pub fn new(order: Order, chat: Arc<Chat>, masker: Masker) -> Arc<Self> {
        Arc::new(Self { order, chat, masker, task: Mutex::default() })
    }

    /// See [`Task::step`].
    pub fn step(&self, finder: Finder, answer: Option<&str>) -> Result<Report> {
        let mut slot = self.task.lock();
        let task = match &mut *slot {
            Some(task) => task,
            empty => empty.insert(self.prepare(finder)?),
        };
        Ok(Report { step: task.step(answer)?, progress: task.progress() })
    }

    fn prepare(&self, finder: Finder) -> Result<Box<dyn Task>> {
        Ok(match &self.order {
            Order::Title { prompt } => Box::new(Title::new(&Pass::new(&self.masker).chat(&self.chat), prompt.clone())),
            Order::Summary { id, options } => {
                let conversation = finder.with_archive(id, Chat::clone(&self.chat))?;
                Box::new(Summary::new(&self.masker.conversation(&conversation), options)?)
            }
        })
    }
}
