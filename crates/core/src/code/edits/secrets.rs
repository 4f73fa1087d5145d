//! Lets a rewind be undone although its file holds a secret that has been taken out of the chat. The record gets the file
//! with the secret masked, and the undo takes each such line from the file as it then is.

use std::collections::HashMap;

use super::{State, lines};
use crate::mask::{Pass, has_label};

/// A file with its secrets masked; unknown if it has one and is not text, or has one of several lines.
pub fn masked(state: &State, pass: &mut Pass) -> State {
    state.converted(|content| {
        let masked = match pass.finds_any(content) {
            true => pass.text(std::str::from_utf8(content).ok()?).as_bytes().to_vec(),
            false => content.clone(),
        };
        let has_its_lines = lines::split(&masked).len() == lines::split(content).len();
        // The chat may have had the secret with other line ends.
        let is_clean = !masked.contains(&b'\r') || !pass.finds_any(&super::diff::with_line_ends_of(b"\n", &masked));
        (has_its_lines && is_clean).then_some(masked)
    })
}

/// The `masked` file with its secrets back, from the same lines of `source`; unknown if that lacks one.
pub fn unmasked(masked: &State, source: &State, pass: &mut Pass) -> State {
    let hidden = self::masked(source, pass);
    let [hidden, plain] = [&hidden, source].map(|state| lines::split(state.content().map_or(&[], Vec::as_slice)));
    let mut originals = HashMap::new();
    for (line, original) in hidden.iter().zip(&plain).filter(|(line, _)| hidden.len() == plain.len() && has_label(line))
    {
        // Two lines that differ only in their secrets cannot be told apart.
        originals
            .entry(*line)
            .and_modify(|it| *it = Some(*original).filter(|_| *it == Some(*original)))
            .or_insert(Some(*original));
    }
    masked.converted(|content| {
        let restored = lines::split(content)
            .into_iter()
            .map(|line| if has_label(line) { *originals.get(line)? } else { Some(line) });
        Some(restored.collect::<Option<Vec<_>>>()?.concat())
    })
}

/// Whether a change from the masked file `before` to the masked file `after` can be undone.
pub fn is_reversible(before: &State, after: &State) -> bool {
    let [old, new] = [before, after].map(|state| lines::split(state.content().map_or(&[], Vec::as_slice)));
    let secret: Vec<_> = old.iter().filter(|line| has_label(line)).collect();
    *before != State::Unknown && secret.iter().all(|line| new.iter().filter(|it| it == line).count() == 1)
}
