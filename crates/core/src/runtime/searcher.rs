//! The thread that answers pickers. Only the latest query matters, and no save or rebuild holds it up.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Deserialize;

use super::{Request, Runtime};
use crate::guarded;
use crate::query::lists::prompts_and_code::PromptsOrCode;
use crate::query::lists::row::{self, Row};
use crate::query::search;

/// A chat saved a moment ago is worth this short a wait. If it takes longer, the picker is told when it lands.
const SAVE_GRACE: Duration = Duration::from_millis(8);

/// What a picker wants to show.
#[derive(Deserialize)]
pub struct Query {
    /// What to look for.
    #[serde(flatten)]
    pub request: search::SearchRequest,
    /// The cells that a row may take.
    width: usize,
    /// Those to list instead of chats.
    pieces: Option<PromptsOrCode>,
}

/// The editor's end of the thread.
#[derive(Default)]
pub struct Searcher {
    latest: Mutex<Option<(Query, Request<Vec<Row>>)>>,
    asked: Condvar,
}

impl Searcher {
    /// Replaces the query that is waiting, whose request is then never answered.
    pub fn ask(&self, query: Query, asked: Request<Vec<Row>>) {
        *self.latest.lock() = Some((query, asked));
        self.asked.notify_one();
    }

    /// Answers for as long as the process lives.
    pub fn run(&self, runtime: &Runtime) {
        loop {
            let mut latest = self.latest.lock();
            self.asked.wait_while(&mut latest, |latest| latest.is_none());
            let Some((Query { request, width, pieces }, asked)) = latest.take() else { continue };
            drop(latest);
            runtime.saver.wait_for(runtime.saver.serial(), None, SAVE_GRACE);
            let is_stale = || self.latest.lock().is_some();
            let rows = guarded(|| match pieces {
                Some(pieces) => runtime.history().finder().pieces(pieces, &request, width, is_stale),
                None => Ok(row::rows(runtime.history().finder().search(&request, is_stale)?, &request.query, width)),
            });
            asked.answer(rows);
        }
    }
}
