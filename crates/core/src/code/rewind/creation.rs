//! A patch that adds a file also replaces one that is there, and does not say so. Git and the file's age can tell.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::code::edits::{Content, Doubt, Edit, Record, State};
use crate::code::{git, project};

/// How much older than its edit a new file can be: the edit has the time of the call's end, in seconds.
const SLACK: Duration = Duration::from_secs(60);

/// Settles, where that can be done, whether the first of a file's `edits` created it.
pub fn settle(edits: &mut [Edit], path: &Path, record: &Record) {
    let Some(at_ms) = edits.first().filter(|first| first.doubt == Some(Doubt::WasNew)).map(|first| first.at_ms) else {
        return;
    };
    let edited_at = UNIX_EPOCH + Duration::from_millis(at_ms.unwrap_or(0).max(0) as u64);
    let is_older = path.metadata().and_then(|file| file.created()).is_ok_and(|created| created + SLACK < edited_at);
    let is_written = |text: &[u8]| {
        let states = edits.iter().filter(|edit| !edit.is_part).map(|edit| record.state(&edit.after));
        states.chain([State::read(path)]).any(|state| state.content().is_some_and(|it| it == text))
    };
    let was_there = match first_commit(path) {
        _ if is_older => Some(true),
        Some(Some((committed_at, _))) if UNIX_EPOCH + committed_at + SLACK < edited_at => Some(true),
        Some(Some((_, text))) => Some(!is_written(text.as_bytes())),
        Some(None) => Some(false),
        None => None,
    };
    match was_there {
        Some(true) => edits[0].before = Content::Unknown,
        Some(false) => edits[0].doubt = None,
        None => {}
    }
}

/// When git first had the file, and what it held then. None if git cannot know: it fails, or ignores the file.
fn first_commit(path: &Path) -> Option<Option<(Duration, String)>> {
    let root = project::root(path);
    let name = project::with_slashes(path.strip_prefix(&root).ok()?);
    let log = git::run(&root, &["log", "-1", "--no-renames", "--diff-filter=A", "--format=%ct %H", "--", &name])?;
    let Some((time, commit)) = log.trim().split_once(' ') else {
        let ignored = git::run(&root, &["ls-files", "--others", "--ignored", "--exclude-standard", "--", &name])?;
        return ignored.is_empty().then_some(None);
    };
    let text = git::run(&root, &["cat-file", "blob", &format!("{commit}:{name}")])?;
    Some(Some((Duration::from_secs(time.parse().ok()?), text)))
}
