//! Finds secrets in tables: in the row that starts with a secret's name, or in the column under one.

use std::ops::Range;

use super::assignments::Name;
use super::lines::{Line, contains, ends_line, is_among, is_quoting, past_spaces};
use super::literals::quoted;
use super::names::{self, Meaning, is_in_name};
use super::values::{Context, classify};
use super::{Secret, first, last, run, run_back};

/// What parts a row's cells. Two spaces stand for two or more.
const SEPARATORS: [&str; 6] = ["|", "│", "\t", ",", ";", "  "];
const MAX_CELLS: usize = 40;
/// How many rows above a name its table's header is looked for.
const MAX_ROWS_ABOVE: usize = 30;

/// Reads the tables of one text, and each line only once as a row and once under a header.
#[derive(Default)]
pub struct Tables {
    rows_end: usize,
    columns_end: usize,
}

impl Tables {
    pub fn find(&mut self, text: &[u8], name: &Name, found: &mut Vec<Secret>) {
        // What follows a shell's variable is a pipe.
        if name.span.start < self.rows_end
            || text[..name.span.start].ends_with(b"$")
            || name.meaning == Meaning::AnyKey && !text[..name.span.start].ends_with(b" ")
        {
            return;
        }
        let end = name.span.end + run(first(&text[name.span.end..], 3), |byte| b"\"`*".contains(&byte));
        let after = &text[past_spaces(text, end)..];
        let ends_cell = ends_line(text, end) || matches!(text[end..], [b'\t' | b')', ..] | [b' ', b' ', ..]);
        if !ends_cell && !SEPARATORS.iter().any(|separator| after.starts_with(separator.as_bytes())) {
            return;
        }
        let line = Line::around(text, name.span.start);
        self.rows_end = line.end;
        if in_insert(text, &line, found) {
            return;
        }
        let row = line.text(text);
        if row.starts_with(b"COPY ") && line.start >= self.columns_end {
            self.columns_end = in_copy(text, &line, found);
            return;
        }
        let Some(separator) = SEPARATORS.into_iter().find(|separator| contains(row, separator)) else { return };
        // Code has a space after each comma, and a semicolon at its end.
        if separator == "," && contains(row, ", ") || separator == ";" && (contains(row, "; ") || row.ends_with(b";")) {
            return;
        }
        let cells = cells(text, &line, separator);
        let is_header = cells.len() > 1 && cells.iter().all(|cell| is_heading(&text[cell.clone()]));
        let is_ruled = line.next(text).is_some_and(|next| is_rule(next.text(text)) && next.end > next.start);
        let is_first = || {
            line.previous(text).is_none_or(|above| {
                self::cells(text, &above, separator).len() != cells.len() && !is_rule(&text[above.start..above.end])
                    || above.start == above.end
            })
        };
        if is_header
            && line.start >= self.columns_end
            && (is_ruled && !is_closing(text, &line, separator) || is_first())
        {
            let count = found.len();
            self.columns_end = in_columns(text, &line, separator, is_ruled, found);
            if is_ruled || found.len() > count {
                return;
            }
        }
        found.extend(in_row(text, &line, separator, &cells, name));
    }
}

/// Whether the rule under `line` is the bottom of a box.
fn is_closing(text: &[u8], line: &Line, separator: &str) -> bool {
    line.following(text).nth(1).is_none_or(|row| !contains(row.text(text), separator))
}

fn is_heading(cell: &[u8]) -> bool {
    cell.len() <= 40 && cell.iter().all(|byte| byte.is_ascii_alphabetic() || b" _-#/".contains(byte))
}

fn is_rule(line: &[u8]) -> bool {
    !line.iter().any(u8::is_ascii_alphanumeric) && !line.iter().any(|byte| b"{}()[]`".contains(byte))
}

fn cells(text: &[u8], line: &Line, separator: &str) -> Vec<Range<usize>> {
    // A first column of numbers looks like the numbers of lines.
    let gutter = text[line.start..line.content].trim_ascii();
    let is_column = gutter.first().is_some_and(u8::is_ascii_digit)
        && contains(&text[line.start..line.content], separator)
        && !text[line.start..].starts_with(b"  ") | (separator != "\t");
    let is_column = is_column && !gutter.ends_with("→".as_bytes());
    let (mut at, mut cells) = (if is_column { line.start } else { line.content }, Vec::new());
    while at < line.end && cells.len() < MAX_CELLS {
        at += run(&text[at..line.end], |byte| byte == b' ');
        let rest = &text[at..line.end];
        let length = rest.windows(separator.len()).position(|it| it == separator.as_bytes()).unwrap_or(rest.len());
        let is_padding = |byte| b" \"`*".contains(&byte);
        let start = run(&rest[..length], is_padding);
        if length > 0 || !cells.is_empty() {
            cells.push(at + start..at + length - run_back(&rest[start..length], is_padding));
        }
        at += length + separator.len();
    }
    cells
}

fn in_row(text: &[u8], line: &Line, separator: &str, row: &[Range<usize>], name: &Name) -> Vec<Secret<'static>> {
    let Some(position) = row.iter().position(|cell| cell.end == name.span.end) else { return Vec::new() };
    let above = line.preceding(text).take(MAX_ROWS_ABOVE);
    let mut above = above.take_while(|above| {
        above.start < above.end && (is_rule(above.text(text)) || contains(above.text(text), separator))
    });
    let column = above.find_map(|above| {
        let cells = contains(above.text(text), "value").then(|| cells(text, &above, separator))?;
        cells.iter().position(|cell| is_among(&text[cell.clone()], &["value"]))
    });
    if let Some(cell) = column.and_then(|column| row.get(column)).filter(|cell| cell.start > name.span.end) {
        return Vec::from_iter(classify(text, cell.clone(), name.meaning, Context::Setting));
    }
    let is_variable = names::is_upper_case(name.word) && name.word.contains(&b'_');
    let context = if row.len() == 2 && (matches!(separator, "|" | "│") || is_variable && separator != ",") {
        Context::Setting
    } else {
        Context::Loose
    };
    let is_word = |cell: &&Range<usize>| !text[(*cell).clone()].contains(&b' ');
    row[position + 1..]
        .iter()
        .filter(is_word)
        .filter_map(|cell| classify(text, cell.clone(), name.meaning, context))
        .collect()
}

/// Adds the secrets under `header`, and returns the end of its table.
fn in_columns(text: &[u8], header: &Line, separator: &str, is_ruled: bool, found: &mut Vec<Secret>) -> usize {
    let meanings: Vec<_> = cells(text, header, separator).into_iter().map(|cell| names::meaning(&text[cell])).collect();
    let is_table = is_ruled || separator == "," || names::is_upper_case(header.text(text));
    let mut end = header.end;
    for line in header.following(text).take_while(|line| line.start < line.end) {
        if is_rule(line.text(text)) {
            continue;
        }
        let row = cells(text, &line, separator);
        if row.len() != meanings.len() {
            break;
        }
        end = line.end;
        for (cell, meaning) in row.into_iter().zip(&meanings) {
            // A column called "Pass" holds verdicts, and one called "Token" or "Secret" often holds names.
            let is_sure = is_table && *meaning == Some(Meaning::Password) && contains(header.text(text), "passw");
            let context = if is_sure { Context::Setting } else { Context::Loose };
            found.extend(meaning.and_then(|meaning| classify(text, cell, meaning, context)));
        }
    }
    end
}

/// Adds the secrets in the rows under `pg_dump`'s `COPY users (name, password) FROM stdin;`, and returns their end.
fn in_copy(text: &[u8], header: &Line, found: &mut Vec<Secret>) -> usize {
    let columns = header.text(text).split(|&byte| byte == b'(' || byte == b')').nth(1).unwrap_or_default();
    let meanings: Vec<_> = columns.rsplit(|&byte| byte == b',').map(names::meaning).collect();
    let mut done = header.end;
    for line in header.following(text) {
        // Cells are counted from the last, since a first one that is a number looks like the line's.
        let mut end = line.end + run(&text[line.end..], |byte| byte == b'\t');
        let tab: &[u8] = if text[line.start..end].contains(&b'\t') { b"\t" } else { b"\\t" };
        let mut tabs = memchr::memmem::rfind_iter(&text[line.start..end], tab).map(|at| line.start + at).peekable();
        if tabs.peek().is_none() {
            break;
        }
        done = end;
        for meaning in &meanings {
            let at = tabs.next();
            let start = at.map_or(line.content, |at| at + tab.len());
            found.extend(meaning.and_then(|meaning| classify(text, start..end, meaning, Context::Quoted)));
            let Some(at) = at else { break };
            end = at;
        }
    }
    done
}

/// Adds the secrets of `INSERT INTO users (name, password) VALUES (…), (…)`, and says whether `line` is like that.
fn in_insert(text: &[u8], line: &Line, found: &mut Vec<Secret>) -> bool {
    let row = line.text(text);
    let is_insert = |&at: &usize| first(&row[at..], 12).eq_ignore_ascii_case(b"insert into ");
    let Some(into) = memchr::memchr2_iter(b'i', b'I', row).find(is_insert) else { return false };
    let mut brackets = row[into..].splitn(3, |&byte| byte == b'(' || byte == b')');
    let (Some(table), Some(columns)) = (brackets.next(), brackets.next()) else { return false };
    let meanings: Vec<_> = columns.split(|&byte| byte == b',').map(names::meaning).collect();
    let mut at = line.content + into + table.len() + columns.len() + 1;
    let (limit, mut column) = (text.len().min(at + 4000), 0);
    while at < limit && text[at] != b';' && !last(&text[..at], 6).eq_ignore_ascii_case(b"insert") {
        match text[at] {
            b'(' if !text[..at].last().is_some_and(|&byte| is_in_name(byte) && byte | 0x20 != b's') => column = 0,
            b',' => column += 1,
            b'\'' => {
                let Some(value) = quoted(text, at) else { break };
                at = value.end;
                let meaning = meanings.get(column).copied().flatten();
                found.extend(meaning.and_then(|meaning| classify(text, value, meaning, Context::Quoted)));
            }
            byte if is_quoting(byte) && byte != b'\\' => break,
            _ => {}
        }
        at += 1;
    }
    true
}
