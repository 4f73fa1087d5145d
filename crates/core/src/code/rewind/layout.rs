//! Tells a formatter's white space from white space that means something: that in strings, and in most kinds of file
//! the indentation of a statement.

use std::collections::{BTreeMap, HashMap};

use crate::code::edits::lines::{self, tokens};

/// The endings of the names of files in which no indentation or line break means anything.
const FREE_FORM: &str = "bash c cc cjs clj cpp cs css cxx dart el erl ex exs fish go h hpp htm html java js json jsonc \
    jsx kt less lua m mjs nix php pl proto r rb rs scss sh sql svelte swift tf toml ts tsx vim vue xml zig zsh";

/// Which changes of white space count as no change.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layout {
    /// None, as in a makefile, whose tabs mean something.
    Exact,
    /// Any within a line or inside brackets, and a new style of indentation for the whole text.
    Indented,
    /// Any.
    Free,
}

impl Layout {
    pub fn of(path: &str) -> Self {
        if path.to_ascii_lowercase().ends_with("makefile") || path.ends_with(".mk") {
            return Self::Exact;
        }
        let ending = path.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
        if FREE_FORM.split(' ').any(|free| Some(free) == ending.as_deref()) { Self::Free } else { Self::Indented }
    }

    /// For each line, what counts of it. Two runs of lines are the same if their keys, joined, are.
    pub fn keys(self, lines: &[&[u8]], style: &Indents) -> Vec<Vec<u8>> {
        if self == Self::Exact {
            return lines.iter().map(|line| line.to_vec()).collect();
        }
        let starts = self.statement_starts(lines);
        let key = |(at, line): (usize, &&[u8])| {
            let mut key = if starts[at] { [b"\n", indentation(&style.apply(line))].concat() } else { Vec::new() };
            // A formatter that wraps a list ends it with a comma.
            let next = lines.get(at + 1).and_then(|next| next.trim_ascii().first());
            let line = line.trim_ascii();
            let line = line.strip_suffix(b",").filter(|_| next.is_some_and(|it| b")]}".contains(it))).unwrap_or(line);
            tokens(line).for_each(|token| key.extend(token.iter().chain(&[0])));
            key
        };
        lines.iter().enumerate().map(key).collect()
    }

    /// For each line, whether its indentation counts: it is not blank, and not inside brackets that are closed later.
    fn statement_starts(self, lines: &[&[u8]]) -> Vec<bool> {
        if self != Self::Indented {
            return vec![false; lines.len()];
        }
        let (mut open, mut steps) = (Vec::new(), vec![0; lines.len() + 1]);
        for (at, token) in lines.iter().enumerate().flat_map(|(at, line)| tokens(line).map(move |it| (at, it))) {
            if let b"(" | b"[" | b"{" = token {
                open.push(at);
            } else if let (b")" | b"]" | b"}", Some(&opened)) = (token, open.last()) {
                open.pop();
                steps[opened + 1] += 1;
                steps[at + 1] -= 1;
            }
        }
        let depths = steps.iter().scan(0, |depth, step| Some(*depth + step).inspect(|it| *depth = *it));
        lines.iter().zip(depths).map(|(line, depth): (_, i32)| depth == 0 && !line.trim_ascii().is_empty()).collect()
    }

    /// How the `old` lines have been indented anew to give the `new` ones. Empty unless each level has become one new
    /// level, in the same order: anything else has moved a statement into or out of a block.
    pub fn style<'a>(self, old: &[&'a [u8]], new: &[&'a [u8]]) -> Indents<'a> {
        if self != Self::Indented {
            return Indents::default();
        }
        let [old_keys, new_keys] = [old, new].map(|lines| Self::Free.keys(lines, &Indents::default()));
        let (starts, mut levels) = (self.statement_starts(old), BTreeMap::new());
        let pairs = lines::matches(&old_keys, &new_keys).into_iter().enumerate();
        let pairs = Vec::from_iter(pairs.filter_map(|(at, other)| Some((at, old[at], new[other?]))));
        let is_one_each = pairs
            .iter()
            .filter(|(at, ..)| starts[*at])
            .all(|(_, old, new)| *levels.entry(indentation(old)).or_insert(indentation(new)) == indentation(new));
        let is_in_order = levels.values().is_sorted_by(|outer, inner| inner.starts_with(outer) && inner != outer);
        if !is_one_each || !is_in_order {
            return Indents::default();
        }
        // Lines inside brackets only add the levels that no statement has.
        let others = Indents::of(pairs.iter().map(|&(_, old, new)| (old, new)));
        Indents(others.0.into_iter().chain(levels).collect())
    }

    /// Whether the text `old` has only been formatted to give `new`.
    pub fn is_same(self, old: &[u8], new: &[u8]) -> bool {
        let [old, new] = [old, new].map(lines::split);
        self.keys(&old, &self.style(&old, &new)).concat() == self.keys(&new, &Indents::default()).concat()
    }
}

/// What each indentation has become.
#[derive(Default)]
pub struct Indents<'a>(pub HashMap<&'a [u8], &'a [u8]>);

impl<'a> Indents<'a> {
    /// From lines as they were and as they are. The first example of an indentation counts.
    pub fn of(examples: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Self {
        let mut indents = HashMap::new();
        for (old, new) in examples.filter(|(old, _)| !old.trim_ascii().is_empty()) {
            indents.entry(indentation(old)).or_insert(indentation(new));
        }
        Self(indents)
    }

    pub fn apply(&self, text: &[u8]) -> Vec<u8> {
        let margin = self.0.get(&b""[..]).copied().unwrap_or_default();
        let mut indented = Vec::new();
        for mut line in lines::split(text) {
            indented.extend(if line.trim_ascii().is_empty() { &[] } else { margin });
            // An indentation that has no example is made of ones that have.
            while let Some((from, to)) = self.longest_start(line).filter(|_| !line.trim_ascii().is_empty()) {
                indented.extend(to.strip_prefix(margin).unwrap_or(to));
                line = &line[from..];
            }
            indented.extend(line);
        }
        indented
    }

    fn longest_start(&self, line: &[u8]) -> Option<(usize, &'a [u8])> {
        (1..=indentation(line).len().min(200)).rev().find_map(|length| Some((length, *self.0.get(&line[..length])?)))
    }
}

fn indentation(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|byte| b" \t".contains(byte)).count()]
}
