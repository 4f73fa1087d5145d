//! The thread that answers pickers. Only the latest query matters, and no save or rebuild holds it up.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Deserialize;

use super::{Request, Runtime};
use crate::guarded;
use crate::query::lists::prompts_and_code::PromptsOrCode;
use crate::query::lists::row::{self, Marked, Row};
use crate::query::search;

/// How long a query waits for queued saves. A slower save refreshes the picker later, through `Event::Changed`.
const SAVE_GRACE: Duration = Duration::from_millis(8);

/// What a picker wants to show.
#[derive(Deserialize)]
pub struct PickerQuery {
    /// The search to run.
    #[serde(flatten)]
    pub params: search::SearchParams,
    /// The width of a row, in screen cells.
    width: usize,
    /// The ids of the chats that are open in the editor.
    #[serde(default)]
    open: Option<HashSet<String>>,
    /// Set to list prompts or code instead of chats.
    prompts_or_code: Option<PromptsOrCode>,
}

#[derive(Default)]
pub struct Searcher {
    latest: Mutex<Option<(PickerQuery, Request<Vec<Row>>)>>,
    asked: Condvar,
}

impl Searcher {
    /// Replaces the waiting query, whose request is then never answered.
    pub fn ask(&self, query: PickerQuery, request: Request<Vec<Row>>) {
        *self.latest.lock() = Some((query, request));
        self.asked.notify_one();
    }

    pub fn run(&self, runtime: &Runtime) {
        loop {
            let mut latest = self.latest.lock();
            self.asked.wait_while(&mut latest, |latest| latest.is_none());
            let Some((PickerQuery { params, width, open, prompts_or_code }, request)) = latest.take() else { continue };
            drop(latest);
            let params = search::SearchParams { is_browsing: true, ..params };
            runtime.saver.wait_for(runtime.saver.serial(), None, SAVE_GRACE);
            let is_stale = || self.latest.lock().is_some();
            let rows = guarded(|| match prompts_or_code {
                Some(list) => runtime.history().finder().prompts_and_code(list, &params, width, is_stale),
                None => {
                    let history = runtime.history();
                    let finder = history.finder();
                    let hits = finder.search(&params, is_stale)?;
                    let changed = finder.changed_among(params.collection, &hits);
                    Ok(row::rows(hits, &Marked { open: open.unwrap_or_default(), changed }, &params.query, width))
                }
            });
            request.answer(rows);
        }
    }
}
