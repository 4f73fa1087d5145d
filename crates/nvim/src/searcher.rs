//! The thread that answers pickers. Only the latest query matters, and no save or rebuild holds it up.

use std::time::Duration;

use cch_core::search::{Request, row};
use parking_lot::{Condvar, Mutex};
use serde::Deserialize;

use crate::events::Ticket;
use crate::service::Service;

/// A chat saved a moment ago is worth this short a wait. If it takes longer, the picker is told when it lands.
const SAVE_GRACE: Duration = Duration::from_millis(8);

/// What a picker wants to show.
#[derive(Deserialize)]
pub struct Query {
    #[serde(flatten)]
    request: Request,
    /// The cells that a row may take.
    width: usize,
}

/// The editor's end of the thread.
#[derive(Default)]
pub struct Searcher {
    latest: Mutex<Option<(Query, Ticket)>>,
    asked: Condvar,
}

impl Searcher {
    /// Replaces the query that is waiting, whose ticket is then never answered.
    pub fn ask(&self, query: Query, ticket: Ticket) {
        *self.latest.lock() = Some((query, ticket));
        self.asked.notify_one();
    }

    /// Answers for as long as the process lives.
    pub fn run(&self, service: &Service) {
        loop {
            let mut latest = self.latest.lock();
            self.asked.wait_while(&mut latest, |latest| latest.is_none());
            let Some((Query { request, width }, ticket)) = latest.take() else { continue };
            drop(latest);
            service.events.answer(ticket, || {
                service.saver.settle(SAVE_GRACE);
                let hits = service.read(|history| history.search(&request, || self.latest.lock().is_some()))?;
                Ok(row::rows(hits, &request.query, width))
            });
        }
    }
}
