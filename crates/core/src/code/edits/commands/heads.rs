//! Tells whether git has put other people's work into a worktree, as a checkout, a pull or a stash does.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::code::git;
use crate::files;

/// Where a worktree's `HEAD` stood at one moment.
pub struct Head {
    worktree: PathBuf,
    log: PathBuf,
    logged: u64,
    /// The files that change with a move which the log does not show.
    stamps: Vec<(PathBuf, Option<i64>)>,
}

fn stamp(file: &Path) -> Option<i64> {
    fs::metadata(file).ok().map(|file| files::stamp(&file))
}

impl Head {
    pub fn of(worktree: PathBuf) -> Option<Self> {
        let [own, shared] = git::folders(&worktree)?;
        let log = own.join("logs/HEAD");
        let logged = fs::metadata(&log).map_or(0, |log| log.len());
        // Without a log, a commit may not be told from a checkout.
        let unlogged = ["HEAD", "ORIG_HEAD", "reftable/tables.list"].iter().filter(|_| logged == 0);
        let files = unlogged.map(|name| own.join(name)).chain([shared.join("logs/refs/stash")]);
        Some(Self { worktree, log, logged, stamps: files.map(|file| (file.clone(), stamp(&file))).collect() })
    }

    /// The worktree, if its `HEAD` has since moved by anything but a commit.
    pub fn moved(&self) -> Option<&Path> {
        let has_logged_move = File::open(&self.log).is_ok_and(|mut log| {
            log.metadata().is_ok_and(|log| log.len() < self.logged)
                || log.seek(SeekFrom::Start(self.logged)).is_err()
                || BufReader::new(log).split(b'\n').any(|line| line.map_or(true, |line| is_move(&line)))
        });
        (has_logged_move || self.stamps.iter().any(|(file, was)| stamp(file) != *was)).then_some(&self.worktree)
    }
}

/// A line of the log is "OLD NEW WHO WHEN", a tab, and what was done.
fn is_move(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    let (mut words, action) = (line.split(' '), line.split_once('\t').map_or("", |(_, action)| action));
    let is_new_branch = action.starts_with("checkout:") && words.next() == words.next();
    !action.starts_with("commit") && !is_new_branch
}
