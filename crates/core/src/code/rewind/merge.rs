//! Takes one change out of a text that has been changed again since: a three-way merge, in which the `base` is the text
//! just after the change, `ours` is the text now, and `theirs` is the text before the change.

use super::layout::{Indents, Layout};
use crate::code::edits::lines::{self, tokens};

/// How far from a changed line the indentation of others counts as an example for it, before any line's does.
const NEARBY_LINES: usize = 50;

/// Which side wins where both have changed the same lines.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Winner {
    Neither,
    Present,
    Earlier,
}

/// None if there is a conflict and [`Winner::Neither`] wins it. What the `layout` allows is no conflict.
pub fn reversed([base, ours, theirs]: [&[u8]; 3], layout: Layout, winner: Winner) -> Option<Vec<u8>> {
    let sides = [base, ours, theirs].map(lines::split);
    Merge::new(&sides, Layout::Exact).text(Winner::Neither).or_else(|| {
        let loose = Merge::new(&sides, layout);
        // Wrapped lines can pair with the wrong ones.
        let whole = || layout.is_same(base, ours).then(|| loose.style.apply(theirs));
        loose.text(Winner::Neither).or_else(whole).or_else(|| loose.text(winner))
    })
}

struct Merge<'a> {
    /// The lines of the base, of ours and of theirs.
    sides: &'a [Vec<&'a [u8]>; 3],
    layout: Layout,
    /// How ours is indented, compared with the other two.
    style: Indents<'a>,
    /// What counts of each line.
    keys: [Vec<Vec<u8>>; 3],
    /// The lines that all three have, as an index into each.
    anchors: Vec<[usize; 3]>,
}

impl<'a> Merge<'a> {
    fn new(sides: &'a [Vec<&'a [u8]>; 3], layout: Layout) -> Self {
        let (style, unchanged) = (layout.style(&sides[0], &sides[1]), Indents::default());
        let keys = [(0, &style), (1, &unchanged), (2, &style)].map(|(side, style)| layout.keys(&sides[side], style));
        let pairs = lines::matches(&keys[0], &keys[1]).into_iter().zip(lines::matches(&keys[0], &keys[2]));
        let anchors = pairs.enumerate().filter_map(|(at, (ours, theirs))| Some([at, ours?, theirs?])).collect();
        Self { sides, layout, style, keys, anchors }
    }

    fn text(&self, winner: Winner) -> Option<Vec<u8>> {
        let (ends, is_free) = (self.sides.each_ref().map(Vec::len), self.layout == Layout::Free);
        let everywhere = Indents::of(self.anchors.iter().filter(|_| is_free).map(|anchor| self.pair(anchor)));
        let (mut text, mut start) = (Vec::new(), [0; 3]);
        for (number, end) in self.anchors.iter().chain([&ends]).enumerate() {
            let [base, ours, theirs] = [0, 1, 2].map(|side| self.sides[side][start[side]..end[side]].concat());
            let [base_key, our_key, their_key] = [0, 1, 2].map(|side| self.keys[side][start[side]..end[side]].concat());
            let indented = |base, ours| match is_free {
                true => self.indents(number, &everywhere, base, ours).apply(&theirs),
                false => self.style.apply(&theirs),
            };
            match () {
                _ if theirs == base || theirs == ours => text.extend(&ours),
                _ if ours != base && (their_key == base_key || their_key == our_key) => text.extend(&ours),
                _ if our_key == base_key => text.extend(indented(&base, &ours)),
                _ if winner == Winner::Neither => return None,
                _ if winner == Winner::Present => text.extend(&ours),
                _ => text.extend(indented(&[], &[])),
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
        let changed = base.into_iter().zip(ours).take_while(|(base, ours)| tokens(base).eq(tokens(ours)));
        for (from, to) in everywhere.0.iter().chain(&Indents::of(changed).0) {
            indents.0.entry(from).or_insert(to);
        }
        indents
    }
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
    fn merged_in(name: &str, texts: [&str; 3], winner: Winner) -> Option<String> {
        let [before, after, now] = texts.map(|text| text.replace('|', "\n").into_bytes());
        let text = reversed([&after, &now, &before], Layout::of(name), winner)?;
        Some(String::from_utf8(text).unwrap().replace('\n', "|"))
    }

    fn merged(before: &str, after: &str, now: &str, winner: Winner) -> Option<String> {
        merged_in("a.lua", [before, after, now], winner)
    }

    #[test]
    fn white_space_that_means_something_is_never_taken_for_a_formatters() {
        for (texts, expected) in [
            (["f:|  if:|    a(1)|", "f:|  if:|    a(2)|", "f:|\tif:|\t\ta( 2 )|z|"], None),
            (["f:|  a(1)|  b|", "f:|  a(2)|  b|", "f:|    a(|        2,|    )|    b|z|"], Some("f:|    a(1)|    b|z|")),
            (["f:|  a|b|", "f:|  a|  b|", "f:|    a|    b|"], Some("f:|    a|b|")),
            (["f:|  a|b|", "f:|  a|  b|", "f:|  a|  b(1)|"], None),
            (["f:|  a|  g(1)|", "f:|  a|  g(2)|", "f:|  a|g(2)|"], None),
            (["f:|  b|  a(1)|", "f:|  b|  a(2)|", "f:|  if:|    b|  a(2)|"], None),
            (["f:|  b|  c|", "f:|  if:|    b|    c|", "f:|  if:|    b|    mine|    c|"], None),
            (["s = ','|", "s = '; '|", "s = ';'|"], None),
            (["x = 1|", "x = a - -b|", "x = a --b|"], None),
        ] {
            assert_eq!(merged_in("a.py", texts, Winner::Neither).as_deref(), expected, "{texts:?}");
        }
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
