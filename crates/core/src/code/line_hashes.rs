//! The lines that an edit newly wrote, in a form small enough for the index. White space counts for nothing, so a line
//! is still known after a formatter has indented it.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

/// Stands for the neighbour of a file's first or last line.
const EDGE: u32 = 0;
/// Stands for a neighbour that lies outside the part that an edit tells of.
pub const UNSEEN: u32 = 1;
/// The most lines, and bytes without white space, that one line is taken to have been wrapped into.
const WRAPPED: (usize, usize) = (10, 300);
const COMMENT_MARKS: [&str; 7] = ["///", "//!", "//", "---", "--", "#", "* "];

/// The hashes of the line above, of a line, and of the line below. Blank lines are skipped.
pub type Print = [u32; 3];

/// A hash of a line; none if it is blank.
pub fn key(line: &[u8]) -> Option<u32> {
    let bare: Vec<u8> = line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let bare = bare.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bare);
    (!bare.is_empty()).then(|| (xxh3_64(bare) as u32).max(UNSEEN + 1))
}

/// The [`key`] of each line that has one.
pub fn keys(text: &[u8]) -> Vec<u32> {
    text.split(|&byte| byte == b'\n').filter_map(key).collect()
}

/// The [`key`]s of the longer lines that the one at `at` may be a piece of, if a formatter has wrapped them since.
pub fn unwrapped(lines: &[&[u8]], at: usize) -> Vec<u32> {
    let mut keys = Vec::new();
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
                // A list that is spread over lines gains a last comma.
                joined.pop_if(|last| *last == b',');
            }
            for word in line.split(u8::is_ascii_whitespace) {
                joined.extend(word);
                keys.extend(key(&joined).filter(|_| number > at));
            }
            keys.extend(key(&joined).filter(|_| number == at && first < at));
        }
    }
    keys
}

/// The print of the line at `at` among the [`keys`] of a whole file.
pub fn print(keys: &[u32], at: usize) -> Print {
    print_with(keys, at, EDGE)
}

fn print_with(keys: &[u32], at: usize, edge: u32) -> Print {
    [at.wrapping_sub(1), at, at + 1].map(|at| keys.get(at).copied().unwrap_or(edge))
}

/// The lines of which `after` has more than `before`. To move a line is not to write it.
pub fn written(before: &[u8], after: &[u8], is_part: bool) -> Vec<Print> {
    let (old, new) = (keys(before), keys(after));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (mut gain, mut unmoved): (HashMap<u32, i32>, HashMap<Print, i32>) = Default::default();
    let edge = if is_part { UNSEEN } else { EDGE };
    for at in start..old.len() - end {
        *gain.entry(old[at]).or_default() -= 1;
        *unmoved.entry(print_with(&old, at, edge)).or_default() += 1;
    }
    new[start..new.len() - end].iter().for_each(|&key| *gain.entry(key).or_default() += 1);
    // Of several equal lines, one that has kept both its neighbours is not the new one.
    let is_new = |print: &Print| {
        gain[&print[1]] > 0 && unmoved.get_mut(print).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    };
    (start..new.len() - end).map(|at| print_with(&new, at, edge)).filter(is_new).collect()
}
