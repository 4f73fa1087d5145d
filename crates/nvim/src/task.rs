//! A title or a summary in the making. Lua carries its requests; each step runs off the editor's thread.

use std::sync::Arc;

use cch_core::Result;
use cch_core::chat::conversation::Conversation;
use cch_core::llm::summary::{self, Summary};
use cch_core::llm::title::Title;
use cch_core::llm::{Step, Task};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::service::Service;
use crate::snapshot::Snapshot;

/// What to make.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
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
pub struct Job {
    order: Order,
    snapshot: Arc<Snapshot>,
    task: Mutex<Option<Box<dyn Task>>>,
}

impl Job {
    /// Does no work yet.
    pub fn new(order: Order, snapshot: Arc<Snapshot>) -> Arc<Self> {
        Arc::new(Self { order, snapshot, task: Mutex::default() })
    }

    /// See [`Task::step`].
    pub fn step(&self, service: &Service, answer: Option<&str>) -> Result<Report> {
        let mut slot = self.task.lock();
        let task = match &mut *slot {
            Some(task) => task,
            empty => empty.insert(self.prepare(service)?),
        };
        Ok(Report { step: task.step(answer)?, progress: task.progress() })
    }

    fn prepare(&self, service: &Service) -> Result<Box<dyn Task>> {
        let chat = self.snapshot.chat()?;
        Ok(match &self.order {
            Order::Title { prompt } => Box::new(Title::new(&chat, prompt.clone())),
            Order::Summary { id, options } => {
                let conversation = Conversation::new((*chat).clone(), service.settled()?.store.archive(id)?);
                Box::new(Summary::new(&conversation, options)?)
            }
        })
    }
}
