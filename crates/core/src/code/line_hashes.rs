//! Hashes of the lines that an edit wrote, small enough for the index. White space is ignored, so a line still matches
//! after a formatter has indented it.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

/// Stands for the neighbour of a file's first or last line.
const EDGE: u32 = 0;
/// Stands for a neighbour outside the part of the file that a partial edit covers.
pub const UNSEEN: u32 = 1;
/// The most lines, and bytes without white space, that a formatter is assumed to wrap one line into.
const WRAPPED: (usize, usize) = (10, 300);
const COMMENT_MARKS: [&str; 7] = ["///", "//!", "//", "---", "--", "#", "* "];

/// The hashes of the line above, of a line, and of the line below. Blank lines are skipped.
pub type LineContext = [u32; 3];

/// A hash of a line; none if it is blank.
pub fn hash(line: &[u8]) -> Option<u32> {
    let bare: Vec<u8> = line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let bare = bare.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bare);
    (!bare.is_empty()).then(|| (xxh3_64(bare) as u32).max(UNSEEN + 1))
}

/// The [`hash()`] of each line that is not blank.
pub fn hashes(text: &[u8]) -> Vec<u32> {
    text.split(|&byte| byte == b'\n').filter_map(hash).collect()
}

/// The [`hash()`]s of the longer lines that line `at` may have been a piece of before a formatter wrapped them.
pub fn unwrapped(lines: &[&[u8]], at: usize) -> Vec<u32> {
    let mut hashes = Vec::new();
    for first in at.saturating_sub(WRAPPED.0 - 1)..=at {
        let (mut joined, mut mark) = (Vec::new(), None);
        for (number, line) in lines.iter().enumerate().skip(first).take(WRAPPED.0) {
            let mut line = line.trim_ascii();
            if line.is_empty() || joined.len() + line.len() > WRAPPED.1 {
                break;
            } else if number == first {
                mark = COMMENT_MARKS.into_iter().find(|mark| line.starts_with(mark.as_bytes()));
            } else if let Some(rest) = mark.and_then(|mark| line.strip_prefix(mark.as_bytes())) {
                line = rest;
            } else if b")]}".contains(&line[0]) {
                // A formatter adds a trailing comma to a list that it wraps.
                joined.pop_if(|last| *last == b',');
            }
            for word in line.split(u8::is_ascii_whitespace) {
                joined.extend(word);
                hashes.extend(hash(&joined).filter(|_| number > at));
            }
            hashes.extend(hash(&joined).filter(|_| number == at && first < at));
        }
    }
    hashes
}

/// The context of line `at`, given the [`hashes`] of a whole file.
pub fn context(hashes: &[u32], at: usize) -> LineContext {
    context_with(hashes, at, EDGE)
}

fn context_with(hashes: &[u32], at: usize, edge: u32) -> LineContext {
    [at.wrapping_sub(1), at, at + 1].map(|at| hashes.get(at).copied().unwrap_or(edge))
}

/// The lines of which `after` has more than `before`. A moved line does not count as written.
pub fn written(before: &[u8], after: &[u8], is_part: bool) -> Vec<LineContext> {
    let (old, new) = (hashes(before), hashes(after));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (mut gain, mut unmoved): (HashMap<u32, i32>, HashMap<LineContext, i32>) = Default::default();
    let edge = if is_part { UNSEEN } else { EDGE };
    for at in start..old.len() - end {
        *gain.entry(old[at]).or_default() -= 1;
        *unmoved.entry(context_with(&old, at, edge)).or_default() += 1;
    }
    new[start..new.len() - end].iter().for_each(|&hash| *gain.entry(hash).or_default() += 1);
    // Of several equal lines, one that has kept both its neighbours is not the new one.
    let is_new = |context: &LineContext| {
        gain[&context[1]] > 0 && unmoved.get_mut(context).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    };
    (start..new.len() - end).map(|at| context_with(&new, at, edge)).filter(is_new).collect()
}
