//! Functions that lead from a file or its lines to the chats behind them.

use std::path::PathBuf;
use std::time::Duration;

use cch_core::query::Finder;
use cch_core::query::blame::BlamedFile;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Store;
use crate::to_lua::Plain;

/// Long enough for an edit that has just been made to reach the index.
const INDEX_TIMEOUT: Duration = Duration::from_secs(1);

/// `CCH.BlameQuestion` in `native.lua`.
#[derive(Deserialize)]
struct Question {
    path: PathBuf,
    lines: Option<[usize; 2]>,
    #[serde(default)]
    size: [usize; 2],
    #[serde(default)]
    skipped: usize,
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    add(store, "blame", |_, file, _| Ok(file.turns))?;
    add(store, "blame_column", |_, mut file, question| {
        Ok(json!({ "column": file.column(question.size[0]), "turns": file.turns }))
    })?;
    add(store, "explain", |finder, BlamedFile { turns, .. }, question| {
        let at = question.skipped.checked_rem(turns.len());
        let explanation = at.map(|at| finder.explain(&turns[at], question.size)).transpose()?;
        Ok(json!({ "count": turns.len(), "turn": at.map(|at| &turns[at]), "explanation": explanation }))
    })?;
    store.after_all("chats_of_file", |history, (path,): (PathBuf,)| {
        history.wait_for_index(INDEX_TIMEOUT);
        history.finder().chats_of_file(&path).map(Plain)
    })
}

/// Adds a request that takes a question and the buffer's text, and makes its `answer` from the blame.
fn add<T: Serialize + Send + 'static>(
    store: &Store,
    name: &'static str,
    answer: fn(Finder, BlamedFile, Question) -> cch_core::Result<T>,
) -> mlua::Result<()> {
    store.converted(name, Plain, move |runtime, args| {
        let (question, text): (Question, _) = (args.arg(0)?, args.bytes(1)?);
        Ok(runtime.after_all(move |history| {
            history.wait_for_index(INDEX_TIMEOUT);
            let (finder, lines) = (history.finder(), question.lines.map(|[first, last]| first..=last));
            answer(finder, finder.blame(&question.path, lines, text)?, question)
        }))
    })
}
