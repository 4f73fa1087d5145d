//! Rows for the lists that are not of stored files: a title, then its details in aligned columns.

use serde::{Deserialize, Serialize};

use crate::query::search::syntax::Query;
use crate::query::search::term::{Term, split_at_matches};
use crate::{text, time};

const LEAST_AGE_CELLS: usize = 9;
const LEAST_TITLE_CELLS: usize = 12;

/// One thing to list: `CCH.Browser.Item` in the Lua.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ListItem {
    /// A prefix for the title, such as the lines of a tree.
    pub(super) indent: String,
    pub(super) title: String,
    /// The further columns, each a text and its kind.
    pub(super) details: Vec<(String, String)>,
    /// In Unix seconds. It is shown last, as an age.
    pub(super) time: Option<i64>,
}

/// An item that matches the query, laid out.
#[derive(Debug, Serialize)]
pub struct Line {
    /// The item's number, from 1.
    number: usize,
    columns: Vec<(String, String)>,
}

/// The first `limit` items that hold what is `typed`, in `width` cells.
pub fn matching(items: &[ListItem], typed: &str, limit: usize, width: usize) -> Vec<Line> {
    let query = Query::parse(typed, time::now());
    let matches = |item: &ListItem| {
        let text = item.details.iter().fold(item.title.clone(), |text, (detail, _)| text + "\n" + detail);
        let holds = |term: &Term| term.is_in(&text);
        query.required.iter().all(holds) && !query.excluded.iter().any(holds)
    };
    let (numbers, shown): (Vec<_>, Vec<_>) = (1..).zip(items).filter(|(_, item)| matches(item)).take(limit).unzip();
    let rows = numbers.into_iter().zip(columns(&shown, &query.required, width));
    rows.map(|(number, columns)| Line { number, columns }).collect()
}

/// The columns of each item, with the matches of `terms` marked. The details share at most half of the `width`.
pub(super) fn columns(items: &[&ListItem], terms: &[Term], width: usize) -> Vec<Vec<(String, String)>> {
    let count = items.iter().map(|item| item.details.len()).max().unwrap_or(0);
    let mut room = width / 2;
    let cells_of = |at: usize| {
        let texts = items.iter().filter_map(|item| item.details.get(at));
        let cells = texts.map(|(text, _)| text::width(&text::label(text))).max().unwrap_or(0).min(room / (count - at));
        room -= cells;
        cells
    };
    let detail_cells: Vec<usize> = (0..count).map(cells_of).collect();
    let now = time::now();
    let age_cells = age_cells(items.iter().filter_map(|item| item.time), now);
    let taken = detail_cells.iter().map(|cells| cells + 2).sum::<usize>() + age_cells;
    let title = |item: &ListItem| format!("{}{}", item.indent, text::label(&item.title));
    let widest = items.iter().map(|item| text::width(&title(item))).max().unwrap_or(0);
    let title_cells = width.saturating_sub(taken).max(LEAST_TITLE_CELLS).min(widest);
    let row = |item: &&ListItem| {
        let mut columns = marked(&text::fit(&title(item), title_cells), "title", terms);
        for (at, &cells) in detail_cells.iter().enumerate() {
            let (detail, kind) = item.details.get(at).map_or(("", "title"), |(detail, kind)| (detail, kind));
            columns.extend(marked(&format!("  {}", text::fit(&text::label(detail), cells)), kind, terms));
        }
        columns.extend(item.time.map(|then| age(then, now, age_cells)));
        columns
    };
    items.iter().map(row).collect()
}

/// Splits `text` into runs, each of the kind "match" if it matches `terms`, and else of `kind`.
pub(super) fn marked(text: &str, kind: &str, terms: &[Term]) -> Vec<(String, String)> {
    let cell = |(run, is_match): (&str, bool)| (run.into(), if is_match { "match" } else { kind }.into());
    split_at_matches(terms, text).into_iter().map(cell).collect()
}

/// The column that says how long ago `then` was.
pub(super) fn age(then: i64, now: i64, cells: usize) -> (String, String) {
    (format!("{:>cells$}", time::relative(then, now)), "age".into())
}

/// The width of the [`age`] column for these times; 0 if there are none. The oldest has the longest date.
pub(super) fn age_cells(times: impl Iterator<Item = i64>, now: i64) -> usize {
    times.min().map_or(0, |oldest| (time::relative(oldest, now).len() + 1).max(LEAST_AGE_CELLS))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(typed: &str, width: usize) -> Vec<(usize, String)> {
        let item = |title: &str, detail: &str| ListItem {
            title: title.into(),
            details: vec![(detail.into(), "snippet".into())],
            ..ListItem::default()
        };
        let items = [item("Sort a\ntable in place", "lua"), item("Parse", "rust, with a long remark")];
        let text = |line: Line| (line.number, line.columns.into_iter().map(|(text, _)| text).collect());
        matching(&items, typed, 9, width).into_iter().map(text).collect()
    }

    #[test]
    fn columns_line_up_within_the_width() {
        let expected =
            [(1, "Sort a table…  lua           ".to_owned()), (2, "Parse          rust, with a …".to_owned())];
        assert_eq!(lines("", 29), expected);
    }

    #[test]
    fn words_are_looked_for_in_every_column() {
        for (typed, numbers) in [("lua tab", vec![1]), ("-lua", vec![2]), ("lua parse", vec![])] {
            assert!(lines(typed, 80).into_iter().map(|(number, _)| number).eq(numbers), "{typed}");
        }
    }
}
