//! A hit as a line of aligned columns, the same in every picker.

use std::collections::HashSet;

use serde::Serialize;

use super::table::{age, age_cells, marked};
use crate::code::file_facets;
use crate::query::search::Hit;
use crate::query::search::syntax::Query;
use crate::query::search::term::{Term, occurrences};
use crate::query::{Collection, Finder};
use crate::sources::Agent;
use crate::{text, time};

const TOKENS_CELLS: usize = 6;
const PROJECT_CELLS: usize = 14;
const TITLE_CELLS: usize = 60;
/// A row narrower than this has no room for the token estimate and the project.
const ROOMY: usize = 56;
/// Titles are cut to leave a snippet this many cells, after the token estimate and project are dropped; in a narrow
/// row, to leave it three fifths.
const SNIPPET_CELLS: usize = 48;
/// A row narrower than this has no room for both an age and a snippet.
const NARROW: usize = 64;
/// The prefix of a fuzzy hit's title.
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
    pub snippet: String,
    /// Each column's text and its kind, which decides its highlight.
    pub columns: Vec<(String, String)>,
}

/// What rows show that their hits do not say, as sets of names.
#[derive(Debug, Default)]
pub struct Marked {
    /// The chats that a buffer shows.
    pub open: HashSet<String>,
    /// The chats that have changed files.
    pub changed: HashSet<String>,
}

impl Finder<'_> {
    /// The names of the hits that have changed files, as far as the index knows.
    pub(crate) fn changed_among(&self, collection: Collection, hits: &[Hit]) -> HashSet<String> {
        let Ok(fulltext) = self.index.fulltext() else { return HashSet::new() };
        let edited = |name: &str| fulltext.facet(collection.into(), name, file_facets::EDITED).unwrap_or_default();
        hits.iter().filter(|hit| !edited(&hit.name).is_empty()).map(|hit| hit.name.clone()).collect()
    }
}

/// Each mark's sign, and whether a hit has it.
type Mark = (&'static str, fn(&Hit, &Marked) -> bool);

const MARKS: [Mark; 4] = [
    ("●", |hit, marked| marked.open.contains(&hit.name)),
    ("±", |hit, marked| marked.changed.contains(&hit.name)),
    ("📌", |hit, _| hit.entry.pinned),
    ("📝", |hit, _| hit.has_summary),
];

/// Lays out the hits of `typed` in `width` cells.
pub fn rows(hits: Vec<Hit>, states: &Marked, typed: &str, width: usize) -> Vec<Row> {
    let now = time::now();
    let query = Query::parse(typed, now);
    let (terms, has_words) = ([false, true].map(|is_near| query.highlighted(is_near)), !query.required.is_empty());
    let has_snippet = has_words && hits.iter().any(|hit| hit.snippet != hit.entry.title);
    // A mark that no hit has takes no room.
    let marks = Vec::from_iter(MARKS.into_iter().filter(|(_, has)| hits.iter().any(|hit| has(hit, states))));
    let marks_cells = marks.iter().map(|(sign, _)| text::width(sign)).sum::<usize>() + usize::from(!marks.is_empty());
    let age_cells = age_cells(hits.iter().map(|hit| hit.entry.updated_at), now);
    let has_age = !has_snippet || width >= NARROW;
    let cells = |hit: &Hit| text::width(&lead(hit)) + text::width(&text::label(&hit.entry.title));
    let widest = || hits.iter().map(cells).max().unwrap_or(0).min(TITLE_CELLS * 3 / 2);
    let wanted = if has_words { widest() } else { TITLE_CELLS };
    let fixed = marks_cells + age_cells * usize::from(has_age);
    let roomy = if has_words { fixed + wanted + TOKENS_CELLS + PROJECT_CELLS + SNIPPET_CELLS } else { ROOMY };
    let has_details = width >= roomy;
    let details = if has_details { TOKENS_CELLS + PROJECT_CELLS } else { 0 };
    let free = width.saturating_sub(fixed + details).max(12);
    let title_cells = wanted.min(if has_snippet { free - SNIPPET_CELLS.min(free * 3 / 5) } else { free });
    let row = |hit: Hit| {
        let (lead, terms) = (lead(&hit), &terms[usize::from(hit.near)]);
        let sign =
            |(sign, has): &Mark| if has(&hit, states) { sign.to_string() } else { " ".repeat(text::width(sign)) };
        let signs = format!(" {}", String::from_iter(marks.iter().map(sign)));
        let (entry, mut columns) = (hit.entry, marked(&lead, "mark", &[]));
        let title = text::label(&entry.title);
        columns.extend(marked(&fit_title(&title, title_cells.saturating_sub(text::width(&lead))), "title", terms));
        columns.extend((marks_cells > 0).then(|| (signs, "mark".into())));
        let tokens = format!("{:>TOKENS_CELLS$}", abbreviate(entry.token_estimate));
        columns.extend(has_details.then(|| (tokens, "tokens".into())));
        columns.extend(has_age.then(|| age(entry.updated_at, now, age_cells)));
        let project = text::fit(&text::label(entry.project_name().unwrap_or_default()), PROJECT_CELLS - 2);
        columns.extend(has_details.then(|| (format!("  {project}"), "project".into())));
        if has_snippet && hit.snippet != entry.title {
            let snippet = fit_snippet(&hit.snippet, terms, (free - title_cells).saturating_sub(2));
            columns.extend(marked(&format!("  {snippet}"), "snippet", terms));
        }
        Row {
            save_id: entry.save_id,
            name: hit.name,
            title,
            pinned: entry.pinned,
            message_index: hit.message_index,
            near: hit.near,
            snippet: hit.snippet,
            columns,
        }
    };
    hits.into_iter().map(row).collect()
}

/// The marks before the title.
fn lead(hit: &Hit) -> String {
    let agent = Agent::of_chat(&hit.entry.save_id).map(|agent| format!("[{}] ", agent.name));
    format!("{}{}", if hit.near { NEAR_MARK } else { "" }, agent.unwrap_or_default())
}

/// Cuts a title but keeps an ending such as ` (fork)` or ` (1)`, which is all that tells a copy from its source.
/// A slash command at the end says the least, and is cut first.
fn fit_title(title: &str, cells: usize) -> String {
    let ending = title
        .rfind(" (")
        .filter(|&at| title.ends_with(')') && !title[at..].starts_with(" (/"))
        .map_or("", |at| &title[at..]);
    match cells.checked_sub(text::width(ending)).filter(|&left| left >= cells / 2) {
        Some(left) => text::fit(&(text::clip(&title[..title.len() - ending.len()], left) + ending), cells),
        None => text::fit(title, cells),
    }
}

/// Cuts a snippet's end, and also its start if the first match would be near the end.
fn fit_snippet(snippet: &str, terms: &[Term], cells: usize) -> String {
    let first = occurrences(terms, snippet).into_iter().next().map(|(_, span)| span);
    match first.filter(|span| text::width(snippet) > cells && text::width(&snippet[..span.end]) > cells * 2 / 3) {
        Some(span) if span.start > 0 => text::clip(&format!("…{}", &snippet[span.start..]), cells),
        _ => text::clip(snippet, cells),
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
