//! A hit as a line of aligned columns, the same in every picker.

use serde::Serialize;

use super::search::Hit;
use super::search::syntax::Query;
use super::search::term::{Term, occurrences};
use crate::{project, text, time};

const MARKS_CELLS: usize = 5;
const TOKENS_CELLS: usize = 6;
const AGE_CELLS: usize = 9;
const PROJECT_CELLS: usize = 14;
const TITLE_CELLS: usize = 60;
/// Narrower than this, a row has no room for the token estimate and the project.
const ROOMY: usize = 56;
/// Titles are cut only to leave a snippet this much. The token estimate and the project go before that.
const LEAST_SNIPPET_CELLS: usize = 24;
/// What stands before the title of a near match.
pub const NEAR_MARK: &str = "≈ ";

/// One line of a picker.
#[derive(Debug, Serialize)]
#[allow(missing_docs, reason = "as in `Hit`")]
pub struct Row {
    pub save_id: String,
    pub name: String,
    pub title: String,
    pub pinned: bool,
    pub message_index: Option<usize>,
    pub near: bool,
    /// Each column's text and what kind of thing it is.
    pub columns: Vec<(String, String)>,
}

/// Lays out the hits of `typed` in `width` cells.
pub fn rows(hits: Vec<Hit>, typed: &str, width: usize) -> Vec<Row> {
    let now = time::now();
    let query = Query::parse(typed, now);
    let (terms, has_snippet) = ([false, true].map(|is_near| query.highlighted(is_near)), !query.required.is_empty());
    let cells = |hit: &Hit| text::width(&lead(hit)) + text::width(&text::label(&hit.entry.title));
    let widest = || hits.iter().map(cells).max().unwrap_or(0).min(TITLE_CELLS * 3 / 2);
    let (wanted, fixed) = (if has_snippet { widest() } else { TITLE_CELLS }, MARKS_CELLS + AGE_CELLS);
    let roomy =
        if has_snippet { fixed + wanted + TOKENS_CELLS + PROJECT_CELLS + 2 * LEAST_SNIPPET_CELLS } else { ROOMY };
    let has_details = width >= roomy;
    let details = if has_details { TOKENS_CELLS + PROJECT_CELLS } else { 0 };
    let free = width.saturating_sub(fixed + details).max(12);
    let title_cells = wanted.min(if has_snippet { free - LEAST_SNIPPET_CELLS.min(free / 2) } else { free });
    let marked = |columns: &mut Vec<_>, terms: &[Term], text: String, kind| {
        let mut at = 0;
        for (_, span) in occurrences(terms, &text) {
            if span.start >= at {
                columns.extend([(text[at..span.start].to_owned(), kind), (text[span.clone()].to_owned(), "match")]);
                at = span.end;
            }
        }
        columns.push((text[at..].to_owned(), kind));
    };
    let row = |hit: Hit| {
        let (lead, terms) = (lead(&hit), &terms[usize::from(hit.near)]);
        let (entry, mut columns) = (hit.entry, vec![(lead.clone(), "mark")]);
        let title = text::label(&entry.title);
        marked(&mut columns, terms, fit_title(&title, title_cells.saturating_sub(text::width(&lead))), "title");
        let mark = |shown, sign| if shown { sign } else { "  " };
        columns.push((format!(" {}{}", mark(entry.pinned, "📌"), mark(hit.has_summary, "📝")), "mark"));
        columns.extend(has_details.then(|| (format!("{:>TOKENS_CELLS$}", abbreviate(entry.token_estimate)), "tokens")));
        columns.push((format!("{:>AGE_CELLS$}", time::relative(entry.updated_at, now)), "age"));
        let project = text::label(entry.project().map_or("", project::name));
        columns.extend(has_details.then(|| (format!("  {}", text::fit(&project, PROJECT_CELLS - 2)), "project")));
        if has_snippet && hit.snippet != entry.title {
            marked(&mut columns, terms, text::clip(&format!("  {}", hit.snippet), free - title_cells), "snippet");
        }
        columns.retain(|(text, _)| !text.is_empty());
        Row {
            save_id: entry.save_id,
            name: hit.name,
            title,
            pinned: entry.pinned,
            message_index: hit.message_index,
            near: hit.near,
            columns: columns.into_iter().map(|(text, kind)| (text, kind.into())).collect(),
        }
    };
    hits.into_iter().map(row).collect()
}

/// What stands before the title.
fn lead(hit: &Hit) -> String {
    let agent = hit.entry.agent().map(|agent| format!("[{}] ", agent.name()));
    format!("{}{}", if hit.near { NEAR_MARK } else { "" }, agent.unwrap_or_default())
}

/// A title that must be cut keeps an ending such as ` (fork)` or ` (1)`, which is all that tells a copy from its source.
fn fit_title(title: &str, cells: usize) -> String {
    let ending = title.rfind(" (").filter(|_| title.ends_with(')')).map_or("", |at| &title[at..]);
    match cells.checked_sub(text::width(ending)).filter(|&left| left >= cells / 2) {
        Some(left) => text::fit(&(text::clip(&title[..title.len() - ending.len()], left) + ending), cells),
        None => text::fit(title, cells),
    }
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
