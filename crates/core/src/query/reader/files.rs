//! Finds the file, and the line in it, that a line of the reader is about.

use serde::Serialize;

use super::Reading;
use crate::code::project::{self, Project};
use crate::query::locate;
use crate::render::reader::lines::INDENT;
use crate::render::reader::pieces::{Piece, Shape};
use crate::{Error, Result, files, text};

/// A file that exists.
#[derive(Debug, PartialEq, Serialize)]
pub struct FilePlace {
    path: String,
    line: Option<usize>,
}

impl Reading {
    /// The file of the call at `line` (from 1), or else the one that is named at its `byte`.
    pub fn file_at(&self, line: usize, byte: usize, here: &Project) -> Result<FilePlace> {
        let nothing = || Error::Refused("there is no file under the cursor".into());
        let (mut pieces, at) = self.layout.pieces_from(line).ok_or_else(nothing)?;
        let (piece, next) = (pieces.next().ok_or_else(nothing)?, pieces.next());
        let text = &piece.lines[at].text;
        if let Some(path) = piece.file.as_ref().and_then(|it| self.find(&project::joined(&it.folder, &it.path), here)) {
            let line = match next.filter(|next| next.shape == Shape::Diff) {
                _ if piece.shape == Shape::Diff => line_of_change(&path, piece, Some(at)),
                Some(diff) => line_of_change(&path, diff, None),
                None => quoted_line_number(text),
            };
            return Ok(FilePlace { path, line });
        }
        let (name, line) = name_at(text, byte);
        let path = self.find(name, here).ok_or_else(|| match &piece.file {
            Some(file) => Error::Refused(format!("there is no file {}", text::label(&file.path))),
            None => nothing(),
        })?;
        Ok(FilePlace { path, line })
    }

    fn find(&self, path: &str, here: &Project) -> Option<String> {
        locate::file((&self.chat, &self.entry), path, here)
    }
}

/// The word around `byte` that could be a path, and any line number after it, as in `src/a.rs:12`.
fn name_at(line: &str, byte: usize) -> (&str, Option<usize>) {
    let is_in_name = |c: char| c.is_alphanumeric() || "/\\._-~+@".contains(c);
    let from = line[text::boundary(line, byte)..].trim_start_matches(|c| !is_in_name(c));
    let mut start = line[..line.len() - from.len()].trim_end_matches(is_in_name).len();
    let rest = from.trim_start_matches(is_in_name);
    if line.get(start.saturating_sub(2)..).is_some_and(files::has_drive) {
        start = start.saturating_sub(2);
    }
    let number = rest.strip_prefix(':').and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
    (line[start..line.len() - rest.len()].trim_start_matches('@').trim_end_matches('.'), number)
}

/// The number with which a tool that reads a file has started a line of it.
fn quoted_line_number(line: &str) -> Option<usize> {
    line.trim_start().split_once(['→', '\t', ':', '|'])?.0.parse().ok()
}

/// Where the file now has the line `at` of a diff, or else its first change.
fn line_of_change(path: &str, diff: &Piece, at: Option<usize>) -> Option<usize> {
    let marked = Vec::from_iter(diff.lines.iter().map(|line| line.text.strip_prefix(INDENT).unwrap_or_default()));
    locate::line(&Vec::from_iter(locate::text(path)?.lines().map(str::trim)), &marked, at, 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::reader::lines;

    #[test]
    fn a_name_is_found_around_or_after_the_cursor() {
        for (line, byte, expected) in [
            ("See `src/é.rs:12:3`.", 10, ("src/é.rs", Some(12))),
            ("  a.rs:fn main", 0, ("a.rs", None)),
            ("In @doc/a.md.", 6, ("doc/a.md", None)),
            (r"at C:\app\a.rs:7", 8, (r"C:\app\a.rs", Some(7))),
            ("", 9, ("", None)),
        ] {
            assert_eq!(name_at(line, byte), expected);
        }
    }

    #[test]
    fn a_line_of_a_diff_is_told_from_its_like_by_its_neighbours() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "fn a() {\n  go();\n}\nfn b() {\n  go();\n}\n").unwrap();
        let diff = Piece::paragraph(lines::diff(" fn b() {\n-  stop();\n+  go();\n+  since_removed();\n }\n"));
        let find = |at| line_of_change(file.path().to_str().unwrap(), &diff, at);
        assert_eq!([None, Some(0), Some(1), Some(2)].map(find), [5, 4, 5, 5].map(Some));
    }
}
