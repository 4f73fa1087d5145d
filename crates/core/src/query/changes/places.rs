//! Where the listed changes are in the files as they are now: for a jump, the quickfix list and a side-by-side diff.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{ChangeList, Spot};
use crate::code::edits::State;
use crate::code::edits::diff::{Hunk, as_bytes};
use crate::code::edits::net::{NetChange, Status};
use crate::code::project::Project;
use crate::code::rewind;
use crate::query::locate;
use crate::{Error, Result, text};

/// What the editor knows.
#[derive(Debug, Deserialize)]
pub struct Workspace {
    /// The project that the user is in.
    here: Project,
    /// Each buffer with unsaved changes: its file's real path, and its text.
    unsaved: Vec<(String, String)>,
}

/// A line of a file that exists.
#[derive(Debug, Serialize)]
pub struct Place {
    path: String,
    line: usize,
    /// The hunk's counts and its first changed line.
    text: String,
}

/// The two sides of a diff.
#[derive(Debug, Serialize)]
pub struct Sides {
    /// As the list has it.
    name: String,
    before: Vec<String>,
    /// Empty if the file at `path` is that side.
    after: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// Of the side after.
    line: usize,
}

fn nothing_here() -> Error {
    Error::Refused("there is no file under the cursor".into())
}

fn buffer_lines(text: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines().map(String::from).collect()
}

/// If the text has nothing of the hunk, it is where the hunk was.
fn line_in(file: &[&str], hunk: &Hunk, at: Option<usize>) -> usize {
    let start = hunk.ranges.as_ref().map_or(0, |[_, new]| new.start);
    let diff = Vec::from_iter(hunk.lines.iter().map(String::as_str));
    locate::line(file, &diff, at, start).unwrap_or((start + 1).min(file.len().max(1)))
}

fn summary(hunk: &Hunk) -> String {
    let [added, removed] =
        ['+', '-'].map(|sign| Vec::from_iter(hunk.lines.iter().filter_map(|it| it.strip_prefix(sign))));
    let first = added.iter().chain(&removed).find(|line| !line.trim().is_empty()).unwrap_or(&"");
    format!("+{} -{}  {}", added.len(), removed.len(), text::one_line(&text::cut(first, 200, "…")))
}

impl ChangeList {
    /// The file's path, and its text as the user sees it.
    fn present(&self, file: &NetChange, workspace: &Workspace) -> Option<(String, Option<String>)> {
        let listing = &self.listing;
        let find = |path: &str| locate::file((&listing.chat, &listing.entry), path, &workspace.here);
        let path = find(&file.path).or_else(|| find(&listing.changes.record.list.in_project(&file.path)))?;
        let real = dunce::canonicalize(&path).ok()?;
        let unsaved = workspace.unsaved.iter().find(|(path, _)| Path::new(path) == real);
        let text = unsaved.map(|(_, text)| text.clone()).or_else(|| locate::text(&path));
        Some((path, text))
    }

    fn line_of(&self, Spot { file, hunk, line }: Spot, text: &str) -> usize {
        let hunk = self.listing.files[file].hunks.get(hunk.unwrap_or(0));
        hunk.map_or(1, |(hunk, _)| line_in(&Vec::from_iter(text.lines().map(str::trim)), hunk, line))
    }

    /// Where the list's `line` is now.
    pub fn place(&self, line: usize, workspace: &Workspace) -> Result<Place> {
        let spot = self.spot(line).ok_or_else(nothing_here)?;
        let file = &self.listing.files[spot.file];
        let gone = || Error::Refused(format!("there is no file {} now", text::label(&file.path)));
        let (path, text) = self.present(file, workspace).ok_or_else(gone)?;
        Ok(Place { path, line: self.line_of(spot, &text.unwrap_or_default()), text: String::new() })
    }

    /// Where each hunk is now, in the files that are still there.
    pub fn places(&self, workspace: &Workspace) -> Vec<Place> {
        let mut places = Vec::new();
        for file in &self.listing.files {
            let Some((path, text)) = self.present(file, workspace) else { continue };
            let lines = Vec::from_iter(text.iter().flat_map(|text| text.lines()).map(str::trim));
            let mut own =
                Vec::from_iter(file.hunks.iter().map(|(hunk, _)| (line_in(&lines, hunk, None), summary(hunk))));
            own.extend(own.is_empty().then(|| (1, String::new())));
            own.sort();
            places.extend(own.into_iter().map(|(line, text)| Place { path: path.clone(), line, text }));
        }
        places
    }

    /// The file at `line` as it is now, and that without the listed edits. If they cannot be told from later changes,
    /// the sides are what the chat found and left.
    pub fn sides(&self, line: usize, workspace: &Workspace) -> Result<Sides> {
        let spot = self.spot(line).ok_or_else(nothing_here)?;
        let (file, changes) = (&self.listing.files[spot.file], &self.listing.changes);
        let name = text::label(&file.path);
        if file.hunks.is_empty() {
            return Err(Error::Refused(format!("there are no lines of {name} to compare")));
        }
        let keys: HashSet<&String> = file.edits.iter().map(|edit| &edit.key).collect();
        let edits = changes.active().filter(|(edit, _)| edit.path == file.path && keys.contains(&edit.key()));
        let edits = Vec::from_iter(edits.map(|(_, left)| left));
        if let Some((path, Some(text))) = self.present(file, workspace).filter(|_| file.status != Status::Deleted)
            && let found = State::of(text.as_str())
            && let Some(before) = rewind::without(&found, &edits, &changes.record).filter(|it| !it.is_same(&found))
            && let Some(before) = as_bytes(&before)
        {
            let (before, line) = (buffer_lines(&before), self.line_of(spot, &text));
            return Ok(Sides { name, before, after: Vec::new(), path: Some(path), line });
        }
        let [before, after] = changes.sides(file);
        let line = self.line_of(spot, &String::from_utf8_lossy(&after));
        Ok(Sides { name, before: buffer_lines(&before), after: buffer_lines(&after), path: None, line })
    }
}
