//! Takes one change out of a text that has been changed again since: a three-way merge, in which the `base` is the text
//! just after the change, `ours` is the text now, and `theirs` is the text before the change.

use std::collections::HashMap;

use crate::code::edits::lines::{self, differ_only_in_space, tokens};

/// How far from a changed line the indentation of others counts as an example for it, before any line's does.
const NEARBY_LINES: usize = 50;

/// Which side wins where both have changed the same lines.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Winner {
    Neither,
    Present,
    Earlier,
}

/// None if there is a conflict and [`Winner::Neither`] wins it. A later change of white space alone is no conflict.
pub fn reversed(base: &[u8], ours: &[u8], theirs: &[u8], winner: Winner) -> Option<Vec<u8>> {
    let sides = [base, ours, theirs].map(lines::split);
    let loosely = || {
        let keys = sides.each_ref().map(|side| Vec::from_iter(side.iter().map(|line| Vec::from_iter(tokens(line)))));
        Merge::new(&sides, &keys)
    };
    Merge::new(&sides, &sides).text(false, Winner::Neither).or_else(|| {
        let loose = loosely();
        // Wrapped lines can pair with the wrong ones.
        let whole = || differ_only_in_space(base, ours).then(|| theirs.to_vec());
        loose.text(true, Winner::Neither).or_else(whole).or_else(|| loose.text(true, winner))
    })
}

struct Merge<'a> {
    /// The lines of the base, of ours and of theirs.
    sides: &'a [Vec<&'a [u8]>; 3],
    /// The lines that all three have, as an index into each.
    anchors: Vec<[usize; 3]>,
}

impl<'a> Merge<'a> {
    /// Two lines are the same if their `keys` are.
    fn new<Key: std::hash::Hash + Eq>(sides: &'a [Vec<&'a [u8]>; 3], [base, ours, theirs]: &[Vec<Key>; 3]) -> Self {
        let pairs = lines::matches(base, ours).into_iter().zip(lines::matches(base, theirs));
        Self {
            sides,
            anchors: pairs.enumerate().filter_map(|(at, (ours, theirs))| Some([at, ours?, theirs?])).collect(),
        }
    }

    fn text(&self, ignores_space: bool, winner: Winner) -> Option<Vec<u8>> {
        let ends = self.sides.each_ref().map(Vec::len);
        let everywhere = Indents::of(self.anchors.iter().filter(|_| ignores_space).map(|anchor| self.pair(anchor)));
        let (mut text, mut start) = (Vec::new(), [0; 3]);
        for (number, end) in self.anchors.iter().chain([&ends]).enumerate() {
            let [base, ours, theirs] = [0, 1, 2].map(|side| self.sides[side][start[side]..end[side]].concat());
            let is_same = |one: &[u8], other: &[u8]| ignores_space && differ_only_in_space(one, other);
            match () {
                _ if theirs == base || theirs == ours => text.extend(&ours),
                _ if ours == base && !ignores_space => text.extend(&theirs),
                _ if ours != base && (is_same(&theirs, &base) || is_same(&theirs, &ours)) => text.extend(&ours),
                _ if is_same(&ours, &base) => {
                    text.extend(self.indents(number, &everywhere, &base, &ours).apply(&theirs))
                }
                _ if winner == Winner::Neither => return None,
                _ if winner == Winner::Present => text.extend(&ours),
                _ => text.extend(self.indents(number, &everywhere, &[], &[]).apply(&theirs)),
            }
            if *end != ends {
                let [base, ours, theirs] = [0, 1, 2].map(|side| self.sides[side][end[side]]);
                // A last line may lack its end, and is no longer last if more follows.
                text.extend(text.last().filter(|&&byte| byte != b'\n').map(|_| b'\n'));
                let line = if ours == base { theirs } else { ours };
                text.extend(line);
                text.extend((!line.ends_with(b"\n") && end[2] + 1 < ends[2]).then_some(b'\n'));
            }
            start = end.map(|at| at + 1);
        }
        Some(text)
    }

    /// An anchor's line before the change, and now.
    fn pair(&self, anchor: &[usize; 3]) -> (&'a [u8], &'a [u8]) {
        (self.sides[2][anchor[2]], self.sides[1][anchor[1]])
    }

    /// How to indent the lines before anchor `number`. The nearest examples count most, and the changed lines least,
    /// since the formatter may only have mended those.
    fn indents<'s>(&'s self, number: usize, everywhere: &Indents<'s>, base: &'s [u8], ours: &'s [u8]) -> Indents<'s> {
        let around = (0..NEARBY_LINES).flat_map(|away| [number.checked_sub(away + 1), Some(number + away)]).flatten();
        let mut indents = Indents::of(around.filter_map(|at| self.anchors.get(at)).map(|anchor| self.pair(anchor)));
        let [base, ours] = [base, ours].map(lines::split);
        let changed = base.into_iter().zip(ours).take_while(|(base, ours)| differ_only_in_space(base, ours));
        for (from, to) in everywhere.0.iter().chain(&Indents::of(changed).0) {
            indents.0.entry(from).or_insert(to);
        }
        indents
    }
}

/// What each indentation has become.
struct Indents<'a>(HashMap<&'a [u8], &'a [u8]>);

impl<'a> Indents<'a> {
    /// From lines as they were and as they are. The first example of an indentation counts.
    fn of(examples: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Self {
        let mut indents = HashMap::new();
        for (old, new) in examples.filter(|(old, _)| !old.trim_ascii().is_empty()) {
            indents.entry(indentation(old)).or_insert(indentation(new));
        }
        Self(indents)
    }

    fn apply(&self, text: &[u8]) -> Vec<u8> {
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

/// The lines that both texts have, with git's conflict markers around each difference.
pub fn with_markers(present: &[u8], earlier: &[u8]) -> Vec<u8> {
    let (ours, theirs) = (lines::split(present), lines::split(earlier));
    let line_end: &[u8] = if present.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" };
    let (mut text, mut done) = (Vec::new(), 0);
    for [own, other] in lines::changes(&ours, &theirs) {
        for (before, marker) in [
            (&ours[done..own.start], "<<<<<<< now"),
            (&ours[own.clone()], "======="),
            (&theirs[other], ">>>>>>> before"),
        ] {
            text.extend(before.concat());
            text.extend(if text.last().is_some_and(|&byte| byte != b'\n') { line_end } else { &[] });
            text.extend([marker.as_bytes(), line_end].concat());
        }
        done = own.end;
    }
    [text, ours[done..].concat()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` is a line end.
    fn merged(before: &str, after: &str, now: &str, winner: Winner) -> Option<String> {
        let [before, after, now] = [before, after, now].map(|text| text.replace('|', "\n").into_bytes());
        reversed(&after, &now, &before, winner).map(|text| String::from_utf8(text).unwrap().replace('\n', "|"))
    }

    #[test]
    fn white_space_that_has_changed_since_is_no_conflict() {
        for (before, after, now, expected) in [
            ("f|  a|  b|z|", "f|  a|  c|z|", "f|\ta|\tc|z|", "f|\ta|\tb|z|"),
            ("f|  b|z|", "f|  c|z|", "f|    c|z|", "f|    b|z|"),
            ("f|  a|  if|    b|z|", "f|  a|z|", "f|\ta|z|mine|", "f|\ta|\tif|\t\tb|z|mine|"),
            ("f|    b|z|", "f|c|z|", "f|    c|z|", "f|    b|z|"),
            ("a=1|b=2|c=3|", "a=1|b=5|c=3|", "a = 1|b = 5|c = 3|", "a = 1|b=2|c = 3|"),
            ("a|b|y|z|", "a|f(x, y)|y|z|", "a|f(|  x,|  y|)||y|z|mine|", "a|b|y|z|mine|"),
            ("a|b|", "a|", "a", "a|b|"),
            ("a|b|", "a|b|c", "a|b|c|", "a|b|"),
        ] {
            assert_eq!(merged(before, after, now, Winner::Neither).as_deref(), Some(expected), "{now}");
        }
    }

    #[test]
    fn a_change_of_words_in_or_next_to_the_same_lines_is_one() {
        for now in ["a|n = 4|z|", "A|n = 5|z|", "a|n = 5|mine|z|", "a|n = 5 5|z|", "  a|  n = 4|  z|"] {
            assert_eq!(merged("a|n = 3|z|", "a|n = 5|z|", now, Winner::Neither), None, "{now}");
        }
        let [present, earlier] =
            [Winner::Present, Winner::Earlier].map(|it| merged("a|b|c|d|", "A|b|c|D|", "A|b|c|x", it).unwrap());
        assert_eq!([&present, &earlier], ["a|b|c|x", "a|b|c|d|"]);
        let marked = with_markers(present.replace('|', "\n").as_bytes(), earlier.replace('|', "\n").as_bytes());
        assert_eq!(marked, b"a\nb\nc\n<<<<<<< now\nx\n=======\nd\n>>>>>>> before\n");
    }
}
