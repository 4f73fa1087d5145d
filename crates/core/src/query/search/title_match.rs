//! Title match: finds titles by subsequence, as a picker does. `lru evct` finds "LRU Cache Eviction".

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use crate::Result;
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::tokens;
use crate::store::Folder;

/// The share of a perfect score that each word must reach. Below it, the letters are merely scattered about.
const MIN_SCORE_SHARE: f32 = 0.7;

/// The records whose titles match every word, closest first and then newest first.
pub fn find(catalog: &Catalog, folder: Folder, words: &[String]) -> Result<Vec<CatalogRow>> {
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
    let mut score = |atom: &Atom, text: &str| atom.score(Utf32Str::new(text, &mut buffer), &mut matcher);
    let needle = |word: &String| {
        let atom = Atom::new(word, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy, false);
        let least = f32::from(score(&atom, word).unwrap_or(0)) * MIN_SCORE_SHARE;
        (atom, least)
    };
    let needles: Vec<(Atom, f32)> = words.iter().map(needle).collect();
    let scored = |record: CatalogRow| {
        let close =
            |(atom, least): &(Atom, f32)| score(atom, &record.entry.title).filter(|&got| f32::from(got) >= *least);
        Some((needles.iter().map(close).map(|got| got.map(u32::from)).sum::<Option<u32>>()?, record))
    };
    let mut found: Vec<_> =
        catalog.with_letters(folder, tokens::letters(&words.join(" ")))?.into_iter().filter_map(scored).collect();
    found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    Ok(found.into_iter().map(|(_, record)| record).collect())
}
