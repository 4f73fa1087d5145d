//! Finding chats as a person types: which match, and in what order.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::Finder;
use super::syntax::Query;
use super::{Collection, fuzzy};
use crate::chat::entry::Entry;
use crate::chat::passages::Field;
use crate::index::catalog::{Catalog, Record};
use crate::index::fulltext::{FullText, Key};
use crate::store::Folder;
use crate::{Result, time};

/// Up to this many equally good matches are looked up one by one. More are common enough to be met soon by
/// walking the catalog from its newest end.
const LOOKUP_LIMIT: usize = 400;

/// What to look for.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Where.
    pub collection: Collection,
    /// As typed. With no words, everything is listed: pinned chats first, then newest first.
    pub query: String,
    /// The most hits to return.
    pub limit: usize,
    /// Only this project's.
    pub project_root: Option<String>,
    /// Only these ids.
    pub allowed: Option<HashSet<String>>,
}

/// A chat that was found.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Hit {
    /// Its entry.
    #[serde(flatten)]
    pub entry: Entry,
    /// Its name in its folder.
    #[serde(skip)]
    pub name: String,
    /// Whether it has a summary.
    pub has_summary: bool,
    /// The line that matches best; the title if nothing else does.
    pub snippet: String,
    /// The number (from 1) of the message that holds the snippet, unless it is archived or no message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_index: Option<usize>,
}

impl Finder<'_> {
    /// The best matches, from the index as it stands. Snippets are left out once `is_stale` says so.
    pub fn search(&self, request: &Request, is_stale: impl Fn() -> bool) -> Result<Vec<Hit>> {
        let query = Query::parse(&request.query, time::now());
        let mut hits = self.index.mending(|| {
            let mut search = Search {
                catalog: self.index.current_catalog()?,
                request,
                query: &query,
                hits: Vec::new(),
                seen: HashSet::new(),
            };
            search.run(self)?;
            Ok(search.hits)
        })?;
        for hit in hits.iter_mut().take_while(|_| !query.required.is_empty() && !is_stale()) {
            self.add_snippet(request.collection.into(), &query.required, hit);
        }
        Ok(hits)
    }
}

struct Search<'a> {
    catalog: Catalog,
    request: &'a Request,
    query: &'a Query,
    hits: Vec<Hit>,
    /// Names that have been offered already, or are excluded.
    seen: HashSet<String>,
}

impl Search<'_> {
    fn run(&mut self, finder: &Finder) -> Result<()> {
        let (folder, query) = (self.request.collection.into(), self.query);
        // The trash is not in the text index, and a plain listing has no need of it.
        let wants_text = folder != Folder::Trash && !(query.required.is_empty() && query.excluded.is_empty());
        if wants_text {
            let fulltext = finder.index.fulltext_so_far()?;
            for term in &query.excluded {
                // A word in a rules file would otherwise rule out a whole project.
                for (key, _) in
                    fulltext.matches(&term.expression())?.into_iter().filter(|(_, field)| *field != Field::Borrowed)
                {
                    self.seen.extend(fulltext.name(folder, key)?);
                }
            }
            for keys in ranks(&fulltext, query)?.into_values() {
                self.offer_keys(&fulltext, &keys)?;
            }
        }
        if query.required.is_empty() && query.loose_words.is_empty() {
            self.catalog.pinned(folder)?.into_iter().try_for_each(|record| self.offer(record))?;
            return self.offer_newest(|_| Ok(true));
        }
        // Beside real matches, near ones would only be noise.
        if self.hits.is_empty() {
            fuzzy::titles(&self.catalog, folder, &query.loose_words)?
                .into_iter()
                .try_for_each(|record| self.offer(record))?;
        }
        Ok(())
    }

    /// Offers the documents with these keys, which are in order, newest first.
    fn offer_keys(&mut self, fulltext: &FullText, keys: &[Key]) -> Result<()> {
        let folder = self.request.collection.into();
        if self.room() == 0 {
            return Ok(());
        }
        if keys.len() > LOOKUP_LIMIT {
            return self.offer_newest(|name| {
                Ok(fulltext.find(folder, name)?.is_some_and(|(key, _)| keys.binary_search(&key).is_ok()))
            });
        }
        let mut records = Vec::new();
        for &key in keys {
            if let Some(name) = fulltext.name(folder, key)? {
                records.extend(self.catalog.get(folder, &name)?);
            }
        }
        records.sort_by(|a, b| b.recency().cmp(&a.recency()));
        records.into_iter().try_for_each(|record| self.offer(record))
    }

    fn offer_newest(&mut self, matches: impl Fn(&str) -> Result<bool>) -> Result<()> {
        let mut found = Vec::new();
        self.catalog.newest_first(self.request.collection.into(), |record| {
            if self.admits(&record) && matches(&record.name)? {
                found.push(record);
            }
            Ok(if found.len() < self.room() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        found.into_iter().try_for_each(|record| self.offer(record))
    }

    fn offer(&mut self, record: Record) -> Result<()> {
        if self.room() > 0 && self.admits(&record) {
            let has_summary = self.catalog.stamp(Folder::Summaries, &record.name)?.is_some();
            self.seen.insert(record.name.clone());
            let snippet = record.entry.title.clone();
            self.hits.push(Hit { entry: record.entry, name: record.name, has_summary, snippet, message_index: None });
        }
        Ok(())
    }

    fn admits(&self, Record { name, entry, .. }: &Record) -> bool {
        let Request { project_root, allowed, .. } = self.request;
        !self.seen.contains(name)
            && project_root.as_deref().is_none_or(|root| entry.is_in(root))
            && allowed.as_ref().is_none_or(|ids| ids.contains(&entry.save_id))
            && self
                .query
                .admits(entry, || self.catalog.stamp(Folder::Summaries, name).is_ok_and(|stamp| stamp.is_some()))
    }

    fn room(&self) -> usize {
        self.request.limit - self.hits.len()
    }
}

/// The documents that hold every required term, grouped by how far down the terms' best fields put them.
fn ranks(fulltext: &FullText, query: &Query) -> Result<BTreeMap<u16, Vec<Key>>> {
    let mut penalties: Option<Vec<(Key, u16)>> = None;
    for term in &query.required {
        let matches = fulltext.matches(&term.expression())?.into_iter().map(|(key, field)| (key, field.penalty()));
        let so_far = |key| match &penalties {
            Some(earlier) => earlier.binary_search_by_key(&key, |&(key, _)| key).ok().map(|at| earlier[at].1),
            None => Some(0),
        };
        let in_both: Vec<_> = matches.filter_map(|(key, penalty)| Some((key, so_far(key)? + penalty))).collect();
        if penalties.insert(in_both).is_empty() {
            break;
        }
    }
    let mut ranks: BTreeMap<u16, Vec<Key>> = BTreeMap::new();
    penalties.into_iter().flatten().for_each(|(key, penalty)| ranks.entry(penalty).or_default().push(key));
    Ok(ranks)
}
