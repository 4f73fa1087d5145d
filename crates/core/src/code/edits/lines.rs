//! Compares two texts line by line, in time that grows little faster than their length.

use std::hash::Hash;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner};

/// The lines, each with its line end.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// The words, the strings and the marks of a text: all that is left when a formatter's white space does not count.
pub fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    let mut rest = text;
    std::iter::from_fn(move || {
        let (&first, tail) = rest.trim_ascii_start().split_first()?;
        let more = match first {
            b'"' | b'\'' | b'`' => {
                let end = memchr::memchr2(first, b'\n', tail);
                end.filter(|&end| tail[end] == first).map_or(0, |end| end + 1)
            }
            // `- -` is not `--`.
            b'+' | b'-' => tail.iter().take_while(|&&byte| byte == first).count(),
            _ => tail.iter().take_while(|&&byte| is_in_word(first) && is_in_word(byte)).count(),
        };
        let token;
        (token, rest) = rest.trim_ascii_start().split_at(1 + more);
        Some(token)
    })
}

/// For each of the `old` items, its index among the `new` ones, if it is unchanged.
pub fn matches<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<Option<usize>> {
    let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(old.len()) };
    input.update_before(old.iter());
    input.update_after(new.iter());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    // So that two comparisons with one text place an ambiguous change alike.
    diff.postprocess_no_heuristic(&input);
    let mut kept = (0..new.len()).filter(|&at| !diff.is_added(at as u32));
    (0..old.len()).map(|at| if diff.is_removed(at as u32) { None } else { kept.next() }).collect()
}

/// The runs of lines that differ: each is a range of the `old` lines, and the range of the `new` ones in their place.
pub fn changes(old: &[&[u8]], new: &[&[u8]]) -> Vec<[std::ops::Range<usize>; 2]> {
    let pairs = matches(old, new).into_iter().enumerate().filter_map(|(own, other)| Some((own, other?)));
    let mut start = (0, 0);
    let gaps = pairs.chain([(old.len(), new.len())]).map(|(own, other)| {
        let (old_start, new_start) = std::mem::replace(&mut start, (own + 1, other + 1));
        [old_start..own, new_start..other]
    });
    gaps.filter(|[old, new]| !old.is_empty() || !new.is_empty()).collect()
}
