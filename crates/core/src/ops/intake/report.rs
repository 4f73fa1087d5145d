//! What the ledger knows of sessions that could not be read in full, so that a changed format shows early.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::ledger::{Kind, Ledger, describe_problem};
use crate::ops::History;
use crate::text;

/// How many kinds of record a line names.
const NAMED_KINDS: usize = 5;

/// Each list has one line for a person to read.
#[derive(Debug, Default, Serialize)]
pub struct SessionsReport {
    /// The sessions that were not stored, each with its file and the cause.
    pub refused: Vec<String>,
    /// The sessions in which nothing was said.
    pub empty: Vec<String>,
    /// For each version of each agent: how many records of unknown kinds were skipped.
    pub unknown: Vec<String>,
}

impl History {
    /// Reports on the agents' files that have been read on this machine, and still exist.
    pub fn sessions_report(&self) -> SessionsReport {
        let (mut ledger, mut report) = (Ledger::load(self.index.folder()), SessionsReport::default());
        let mut unknown = BTreeMap::<String, BTreeMap<String, usize>>::new();
        let notable = ledger.states().filter(|(.., state)| state.problem.is_some() || !state.unknown.is_empty());
        for (path, part, state) in notable.filter(|(path, ..)| Path::new(path).exists()) {
            let list = if state.kind == Kind::Refused { &mut report.refused } else { &mut report.empty };
            list.extend(state.problem.as_ref().map(|cause| describe_problem(path, part, cause)));
            for (program, (kind, count)) in
                state.unknown.iter().flat_map(|(key, it)| it.iter().map(move |it| (key, it)))
            {
                *unknown.entry(program.clone()).or_default().entry(kind.clone()).or_default() += count;
            }
        }
        report.unknown.extend(unknown.into_iter().map(|(program, kinds)| {
            let total = text::counted(kinds.values().sum(), "record of an unknown kind", "records of unknown kinds");
            let mut kinds = Vec::from_iter(kinds);
            kinds.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            let named = kinds.iter().take(NAMED_KINDS).map(|(kind, count)| format!("{kind}: {count}"));
            let named: Vec<_> = named.chain((kinds.len() > NAMED_KINDS).then(|| "…".into())).collect();
            format!("{program}: {total} ({})", named.join(", "))
        }));
        report
    }

    /// The [`SessionsReport::refused`] that no earlier call has returned.
    pub(crate) fn take_new_refusals(&self) -> Vec<String> {
        let (mut ledger, mut refusals) = (Ledger::load(self.index.folder()), Vec::new());
        for (path, part, state) in ledger.states().filter(|(.., state)| state.kind == Kind::Refused) {
            let cause = state.problem.as_ref().filter(|_| !std::mem::replace(&mut state.was_shown, true));
            refusals.extend(cause.map(|cause| describe_problem(path, part, cause)));
        }
        // If this fails, they are only shown again.
        (!refusals.is_empty()).then(|| ledger.save(self.index.folder()));
        refusals
    }
}
