//! A hit as a line of aligned columns, the same in every picker.

use serde::Serialize;

use super::search::Hit;
use super::syntax::{Query, occurrences};
use crate::{project, text, time};

const MARKS_CELLS: usize = 5;
const TOKENS_CELLS: usize = 6;
const AGE_CELLS: usize = 9;
const PROJECT_CELLS: usize = 14;
const TITLE_CELLS: usize = 60;
/// Narrower than this, a row with a snippet has no room for the token estimate and the project as well.
const ROOMY: usize = 84;

/// One line of a picker.
#[derive(Debug, Serialize)]
#[allow(missing_docs, reason = "as in `Hit`")]
pub struct Row {
    pub save_id: String,
    pub name: String,
    pub title: String,
    pub pinned: bool,
    pub message_index: Option<usize>,
    /// Each column's text and what kind of thing it is.
    pub columns: Vec<(String, &'static str)>,
}

/// Lays out the hits of `typed` in `width` cells.
pub fn rows(hits: Vec<Hit>, typed: &str, width: usize) -> Vec<Row> {
    let now = time::now();
    let terms = Query::parse(typed, now).required;
    let has_snippet = !terms.is_empty();
    let has_details = if has_snippet { width >= ROOMY } else { width >= ROOMY * 2 / 3 };
    let details = if has_details { TOKENS_CELLS + PROJECT_CELLS } else { 0 };
    let free = width.saturating_sub(MARKS_CELLS + AGE_CELLS + details).max(12);
    let title_cells = if has_snippet { (free * 2 / 5).min(TITLE_CELLS * 2 / 3) } else { free.min(TITLE_CELLS) };
    let marked = |columns: &mut Vec<_>, text: String, kind| {
        let mut at = 0;
        for (_, span) in occurrences(&terms, &text) {
            if span.start >= at {
                columns.extend([(text[at..span.start].to_owned(), kind), (text[span.clone()].to_owned(), "match")]);
                at = span.end;
            }
        }
        columns.push((text[at..].to_owned(), kind));
    };
    let row = |hit: Hit| {
        let (entry, mut columns) = (hit.entry, Vec::new());
        let title = text::label(&entry.title);
        marked(&mut columns, text::fit(&title, title_cells), "title");
        let mark = |shown, sign| if shown { sign } else { "  " };
        columns.push((format!(" {}{}", mark(entry.pinned, "📌"), mark(hit.has_summary, "📝")), "mark"));
        columns.extend(has_details.then(|| (format!("{:>TOKENS_CELLS$}", abbreviate(entry.token_estimate)), "tokens")));
        columns.push((format!("{:>AGE_CELLS$}", time::relative(entry.updated_at, now)), "age"));
        let project = text::label(entry.project().map_or("", project::name));
        columns.extend(has_details.then(|| (format!("  {}", text::fit(&project, PROJECT_CELLS - 2)), "project")));
        if has_snippet && hit.snippet != entry.title {
            marked(&mut columns, text::clip(&format!("  {}", hit.snippet), free - title_cells), "snippet");
        }
        columns.retain(|(text, _)| !text.is_empty());
        Row {
            save_id: entry.save_id,
            name: hit.name,
            title,
            pinned: entry.pinned,
            message_index: hit.message_index,
            columns,
        }
    };
    hits.into_iter().map(row).collect()
}

/// A count in at most five cells, such as `~12k`.
fn abbreviate(count: i64) -> String {
    match count {
        ..1000 => format!("~{count}"),
        1000..9950 => format!("~{:.1}k", count as f64 / 1e3),
        9950..999_500 => format!("~{:.0}k", count as f64 / 1e3),
        999_500..9_950_000 => format!("~{:.1}M", count as f64 / 1e6),
        _ => format!("~{:.0}M", count as f64 / 1e6),
    }
}
