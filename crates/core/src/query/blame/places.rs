//! Where in a file a line that was written now stands: as a line, wrapped over several, or joined with others.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::code::line_keys::{EDGE, Key, Lines, Piece, UNSEEN};

/// A line with fewer letters and digits than this is too common to attribute unless a neighbouring line matches too.
const DISTINCTIVE_LETTERS: usize = 10;

/// A file's pieces. The lists hold indexes into `pieces`, in rising order.
pub struct Places<'a> {
    file: &'a Lines,
    /// The whole lines come first.
    pieces: Vec<Piece>,
    by_key: FxHashMap<Key, Vec<usize>>,
    /// For the keys of two pieces that follow each other: the first ones, and the second ones.
    pairs: FxHashMap<[Key; 2], [Vec<usize>; 2]>,
}

/// Some lines of the file that may be a written line.
pub struct Place {
    /// Indexes into the file's lines.
    pub lines: Range<usize>,
    /// For a line that the file has several times: how many of its neighbours are those that it was written with.
    pub fit: usize,
}

impl<'a> Places<'a> {
    pub fn new(file: &'a Lines, written: impl Iterator<Item = Key>) -> Self {
        let pieces = [file.lines.clone(), file.rewrapped(0..file.lines.len(), written)].concat();
        let (mut ending, mut starting) = (FxHashMap::from_iter([(0, vec![EDGE])]), FxHashMap::<_, Vec<_>>::default());
        starting.insert(file.stream.len(), vec![EDGE]);
        for Piece { span, key } in &pieces {
            starting.entry(span.start).or_default().push(*key);
            ending.entry(span.end).or_default().push(*key);
        }
        let (mut by_key, mut pairs): (FxHashMap<_, Vec<_>>, FxHashMap<_, [Vec<_>; 2]>) = Default::default();
        for (at, Piece { span, key }) in pieces.iter().enumerate() {
            by_key.entry(*key).or_default().push(at);
            starting
                .get(&span.end)
                .into_iter()
                .flatten()
                .for_each(|next| pairs.entry([*key, *next]).or_default()[0].push(at));
            ending
                .get(&span.start)
                .into_iter()
                .flatten()
                .for_each(|above| pairs.entry([*above, *key]).or_default()[1].push(at));
        }
        Self { file, pieces, by_key, pairs }
    }

    pub fn has(&self, key: Key) -> bool {
        self.by_key.contains_key(&key)
    }

    /// The places that fit a line with these neighbours well enough. One neighbour must match if it `needs_neighbour`.
    pub fn of(&self, [above, key, below]: [Key; 3], needs_neighbour: bool) -> Vec<Place> {
        let Some(all) = self.by_key.get(&key) else { return Vec::new() };
        let paired = |keys, side: usize| self.pairs.get(&keys).map_or(&[][..], |pair| &pair[side][..]);
        let sides = [paired([above, key], 1), paired([key, below], 0)];
        let agrees = |at: &usize| sides.map(|side| side.binary_search(at).is_ok());
        let count = |at: &usize| agrees(at).into_iter().filter(|&it| it).count();
        // A place that has both neighbours is in both lists, so the shorter one is enough to look for it.
        let fewer = std::cmp::min_by_key(sides[0], sides[1], |side| side.len());
        let with_both = Vec::from_iter(fewer.iter().copied().filter(|at| count(at) == 2));
        let best = if with_both.is_empty() { usize::from(sides.iter().any(|side| !side.is_empty())) } else { 2 };
        let unseen = [above, below].into_iter().filter(|&it| it == UNSEEN).count();
        let text = String::from_utf8_lossy(&self.file.stream[self.pieces[all[0]].span.clone()]);
        let is_distinctive = text.matches(char::is_alphanumeric).nth(DISTINCTIVE_LETTERS - 1).is_some();
        let fitting = match all.len() {
            _ if needs_neighbour && (best == 0 || !is_distinctive && best < 2) => Vec::new(),
            1 if is_distinctive || best > 0 || unseen == 2 => all.clone(),
            _ if best == 2 => with_both,
            _ if best == 1 && (is_distinctive || unseen == 1) => sides.concat(),
            _ => Vec::new(),
        };
        let place = |at: usize| {
            let (span, [has_above, has_below]) = (&self.pieces[at].span, agrees(&at));
            let mut lines = self.file.over(span);
            // A line that has more than this piece counts only if the rest is the piece's own neighbour.
            lines.start += usize::from(!has_above && self.file.lines[lines.start].span.start < span.start);
            lines.end -= usize::from(!has_below && self.file.lines[lines.end - 1].span.end > span.end);
            (!lines.is_empty()).then_some(Place { lines, fit: if all.len() > 1 { best } else { 0 } })
        };
        fitting.into_iter().filter_map(place).collect()
    }
}
