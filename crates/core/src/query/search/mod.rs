//! Search as you type, for the browser and the command line: exact matches first, then the title match if there are
//! none, then near matches, in recall's ranking, if there are few or the query is a question.

pub mod filters;
pub(super) mod forks;
mod matches;
mod periods;
pub mod place;
pub(super) mod snippet;
pub(super) mod spelling;
pub mod syntax;
pub mod term;
mod title_match;
mod together;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use forks::Parent;
use matches::Matches;
use serde::{Deserialize, Serialize};
use snippet::{Match, Scan, Snippet};
use syntax::Query;
use term::Term;

use super::lists::session_ids::copies_named;
use super::recall::{Recall, Typed};
use super::{Collection, Finder};
use crate::chat::Entry;
use crate::index::Needs;
use crate::index::block::{Key, Tier};
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::fulltext::{ALL_KEYS, FullText};
use crate::index::passages::Field;
use crate::sources::Agent;
use crate::store::{Folder, whole_of};
use crate::{Result, time};

/// With this many hits, fuzzy ones would only be noise.
const ENOUGH_HITS: usize = 5;
/// A term with this many postings per hit is common: scanning the hits for a snippet beats reading more tiers.
const COMMON_RATIO: usize = 4;
/// How much of a session's id a query must have: to find its copy, and to be worth reading the chats with agents.
const MIN_ID_CHARS: usize = 6;
const MIN_OWNED_ID_CHARS: usize = 8;
const MAX_NEAR_HITS: usize = 20;
/// At most this many blocks are read in vain for a question's exact matches. Common words share thousands.
const MAX_MISSES: usize = 40;

/// A query and its options.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct SearchParams {
    /// What to search.
    pub collection: Collection,
    /// The query as typed. With no words, everything is listed: pinned chats first, then newest first.
    pub query: String,
    /// The most hits to return.
    pub limit: usize,
    /// Only this project's chats.
    pub project_root: Option<crate::code::project::Project>,
    /// Only these ids.
    #[serde(skip)]
    pub allowed: Option<Arc<HashSet<String>>>,
    /// Whether near matches are added when exact ones are few, or the query is a question.
    pub fuzzy: bool,
    /// Whether an empty query leaves out agents' headless runs. It always leaves out the parts of long sessions.
    #[serde(skip)]
    pub is_browsing: bool,
}

impl SearchParams {
    /// Whether a chat is of the project and among the ids.
    pub(super) fn covers(&self, entry: &Entry) -> bool {
        self.project_root.as_ref().is_none_or(|project| project.holds(entry))
            && self.allowed.as_ref().is_none_or(|ids| ids.contains(&entry.save_id))
    }
}

/// A chat that was found.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Hit {
    /// The chat's listing entry.
    #[serde(flatten)]
    pub entry: Entry,
    /// The chat's name in its folder.
    #[serde(skip)]
    pub name: String,
    /// Whether the chat has a summary.
    pub has_summary: bool,
    /// The line that matches best; the title if nothing else does.
    pub snippet: String,
    /// The number (from 1) of the message that holds the snippet, unless it is archived or no message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_index: Option<usize>,
    /// Whether the hit is a near match: it has only some of the words, or similar ones, or a question's far apart.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub near: bool,
}

impl Hit {
    /// The hit for a row, with its title as its snippet.
    pub(super) fn new(catalog: &Catalog, CatalogRow { name, entry, .. }: CatalogRow) -> Result<Self> {
        let has_summary = catalog.stamp(Folder::Summaries, &name)?.is_some();
        Ok(Self { snippet: entry.title.clone(), entry, name, has_summary, message_index: None, near: false })
    }

    pub(super) fn set_snippet(&mut self, snippet: Option<Snippet>) {
        if let Some(Snippet { line, origin, .. }) = snippet {
            (self.snippet, self.message_index) = (line, origin.message_index);
        }
    }
}

impl Finder<'_> {
    /// The best matches, from the index as it stands. Once `is_stale` says so, it returns what it has.
    pub fn search(&self, params: &SearchParams, is_stale: impl Fn() -> bool) -> Result<Vec<Hit>> {
        let (query, folder) = (Query::parse(&params.query, time::now()), params.collection.into());
        self.index.read(if params.query.is_empty() { Needs::Rows } else { Needs::Text }, || {
            let (catalog, fulltext) = (self.index.catalog_to_read()?, OnceCell::new());
            let mut search = Search {
                finder: self,
                catalog: &catalog,
                fulltext: &fulltext,
                folder,
                params,
                query: &query,
                is_stale: &is_stale,
                excluded: None,
                hits: Vec::new(),
                offered: HashSet::new(),
            };
            search.run()?;
            forks::put_below_parents(&catalog, &mut search.hits);
            Ok(search.hits)
        })
    }
}

struct Search<'a> {
    finder: &'a Finder<'a>,
    catalog: &'a Catalog,
    /// Opened on first use, since a plain listing does not need it.
    fulltext: &'a OnceCell<FullText>,
    folder: Folder,
    params: &'a SearchParams,
    query: &'a Query,
    is_stale: &'a dyn Fn() -> bool,
    excluded: Option<Matches<'a>>,
    hits: Vec<Hit>,
    offered: HashSet<String>,
}

impl<'a> Search<'a> {
    fn run(&mut self) -> Result<()> {
        let query = self.query;
        if !query.excluded.is_empty() {
            self.excluded = Some(Matches::in_all_tiers(self.fulltext()?, self.folder, &query.excluded)?);
        }
        if query.required.is_empty() && query.title_words.is_empty() {
            return self.list();
        }
        self.find_sessions()?;
        let is_question = self.params.fuzzy && query.is_question();
        if is_question {
            self.find_together()?;
        } else if !query.required.is_empty() {
            self.find_all_of(&query.required)?;
        }
        if self.hits.is_empty() && !(self.is_stale)() {
            self.find_titles()?;
        }
        if !self.params.fuzzy || (self.hits.len() >= ENOUGH_HITS && !is_question) || self.is_done() {
            return Ok(());
        }
        self.find_near(is_question)?;
        if self.hits.is_empty() && query.may_exclude_by_accident() {
            self.excluded = None;
            self.find_near(is_question)?;
        }
        if is_question {
            // So that whatever an exact search finds is still in the list.
            let ranked = self.hits.len();
            self.find_all_of(&query.keywords())?;
            self.hits[ranked..].iter_mut().for_each(|hit| hit.near = true);
        }
        Ok(())
    }

    fn list(&mut self) -> Result<()> {
        let catalog = self.catalog;
        catalog.pinned(self.folder)?.into_iter().try_for_each(|record| self.offer(record).map(drop))?;
        let hides = self.folder == Folder::Chats && self.params.query.trim().is_empty();
        let is_browsing = self.params.is_browsing;
        let is_hidden = |it: &CatalogRow| hides && ((is_browsing && it.entry.headless) || whole_of(&it.name).is_some());
        // By their parent, the forks that wait until it has been listed.
        let mut waiting = BTreeMap::<String, Vec<CatalogRow>>::new();
        catalog.newest_first(self.folder, |record| {
            let leader = forks::leader(&record.entry).filter(|_| self.folder == Folder::Chats);
            match leader.map(|id| self.admitted(id)).transpose()?.flatten().filter(|parent| !is_hidden(parent)) {
                _ if is_hidden(&record) => {}
                Some(parent) => waiting.entry(parent.name).or_default().push(record),
                None => {
                    let mut next = vec![record];
                    while let Some(record) = next.pop() {
                        next.extend(waiting.remove(&record.name).into_iter().flatten().rev());
                        self.offer(record)?;
                    }
                }
            }
            Ok(self.flow())
        })?;
        // Files can be edited by hand, so forks may wait for each other.
        waiting.into_values().flatten().try_for_each(|record| self.offer(record).map(drop))
    }

    /// Adds the documents that have every term: lowest penalty first, then newest.
    fn find_all_of(&mut self, terms: &[Term]) -> Result<()> {
        let fulltext = self.fulltext()?;
        let (mut matches, mut keys, mut settled) =
            (Matches::new(fulltext, self.folder, terms), Vec::new(), HashSet::new());
        while !self.is_done() && matches.read_tier(ALL_KEYS)? {
            let (mut groups, horizon) = (matches.by_penalty(), matches.min_unread_penalty());
            while let Some((least, mut group)) = groups.pop_first().filter(|it| it.0 < horizon && !self.is_done()) {
                group.retain(|key| !settled.contains(key));
                group.sort();
                fulltext.newest_first(self.folder, &group, |key, name| {
                    let Some(record) = self.admitted(name)? else {
                        settled.insert(key);
                        return Ok(self.flow());
                    };
                    match matches.penalty(key)? {
                        Some(penalty) if penalty > least => groups.entry(penalty).or_default().push(key),
                        Some(_) => {
                            settled.insert(key);
                            keys.extend(self.add_match(record, key, &matches, terms)?.map(|hit| (hit, key)));
                        }
                        None => {}
                    }
                    Ok(self.flow())
                })?;
            }
        }
        self.add_snippets(terms, matches, keys)
    }

    /// Adds a document that has every term, unless it is a fork that has them only from a parent which is found too.
    /// Returns the hit's number, if that still needs a snippet.
    fn add_match(&mut self, record: CatalogRow, key: Key, matches: &Matches, terms: &[Term]) -> Result<Option<usize>> {
        let mut snippet = None;
        if let Some(parent) = self.parent_of(&record)?
            && matches.penalty(parent.key)?.is_some()
        {
            // The postings of replies may not have been read yet.
            let mut blocks = self.fulltext()?.blocks(key, Field::Title..=Field::Summary)?;
            blocks.extend(matches.blocks_of(key));
            blocks.sort();
            blocks.dedup();
            let Some((field, own)) = parent.own_match(&blocks, terms)? else {
                self.offered.insert(record.name);
                return Ok(None);
            };
            snippet = Some(own).filter(|_| field != Field::Title);
        }
        let number = snippet.is_none().then_some(self.hits.len());
        self.add(record)?.set_snippet(snippet);
        Ok(number)
    }

    /// A fork's parent, if that passes the filters.
    fn parent_of(&self, fork: &CatalogRow) -> Result<Option<Parent<'a>>> {
        let Some(parent) = Parent::of(self.catalog, self.fulltext()?, (self.folder, &fork.entry))? else {
            return Ok(None);
        };
        Ok(self.passes(&parent.record)?.then_some(parent))
    }

    /// Gives a snippet to each of `lacking`, a hit's number and its document. Later tiers are read only for hits that
    /// have no passage with every term yet.
    fn add_snippets(&mut self, terms: &[Term], mut matches: Matches, mut lacking: Vec<(usize, Key)>) -> Result<()> {
        let fulltext = self.fulltext()?;
        while !lacking.is_empty() && !(self.is_stale)() {
            let (is_common, mut still_lacking) = (matches.fewest_blocks() > self.hits.len() * COMMON_RATIO, Vec::new());
            for (hit, key) in lacking {
                let blocks = matches.best_blocks(key)?;
                let has_all = blocks.first().is_some_and(|it| it.1 as usize == terms.len());
                match matches.unread_field().filter(|_| !has_all) {
                    None => self.hits[hit].set_snippet(Snippet::of_blocks(fulltext, terms, &blocks)?),
                    Some(unread) if is_common => match Snippet::scan(fulltext, terms, key, unread)? {
                        Scan::Found(snippet) => self.hits[hit].set_snippet(Some(snippet)),
                        Scan::Absent => self.hits[hit].set_snippet(Snippet::of_blocks(fulltext, terms, &blocks)?),
                        Scan::Undecided => still_lacking.push((hit, key)),
                    },
                    Some(_) => still_lacking.push((hit, key)),
                }
            }
            lacking = still_lacking;
            let keys = || lacking.iter().map(|(_, key)| *key);
            if let Some((first, last)) = keys().min().zip(keys().max()) {
                matches.read_tier(first..=last)?;
            }
        }
        Ok(())
    }

    /// Adds the chats whose session's id starts with the query, if that is one word and looks like an id.
    fn find_sessions(&mut self) -> Result<()> {
        let typed = self.query.text.trim_matches('"');
        let is_word = typed.chars().all(|c| c.is_ascii_alphabetic()) && !typed.chars().all(|c| c.is_ascii_hexdigit());
        if typed.len() < MIN_ID_CHARS
            || is_word
            || !typed.chars().all(|c| c.is_ascii_alphanumeric() || "-_@~".contains(c))
        {
            return Ok(());
        }
        let rows = self.catalog.with_adapters(self.folder, Agent::all().map(|agent| agent.adapter))?;
        let entries = || rows.iter().map(|row| &row.entry);
        let mut found = copies_named(typed, entries().map(|entry| &entry.save_id));
        if found.is_empty() && typed.len() >= MIN_OWNED_ID_CHARS {
            found = self.finder.owners_named(typed, entries(), self.is_stale);
        }
        let found: HashSet<_> = found.into_iter().collect();
        rows.iter()
            .filter(|row| found.contains(&row.entry.save_id))
            .try_for_each(|row| self.offer(row.clone()).map(drop))
    }

    /// Adds the title matches. They need no text index, so they work before it is built.
    fn find_titles(&mut self) -> Result<()> {
        let terms = &self.query.required;
        for record in title_match::find(self.catalog, self.folder, &self.query.title_words)? {
            let held = Match::find(terms, &record.entry.title).map_or(0, |found| found.terms as usize);
            let is_near = self.params.fuzzy && held < terms.len();
            if let Some(hit) = self.offer(record)? {
                hit.near = is_near;
            }
        }
        self.hits.sort_by_key(|hit| hit.near);
        Ok(())
    }

    /// Adds the documents in which every term stands close to the others: best tier first, then newest.
    fn find_together(&mut self) -> Result<()> {
        let (fulltext, query, mut misses) = (self.fulltext()?, self.query, 0);
        for tier in Tier::ALL {
            if self.is_done() || misses >= MAX_MISSES {
                break;
            }
            let blocks = together::blocks(fulltext, self.folder, tier, &query.required)?;
            let keys = Vec::from_iter(blocks.chunk_by(|a, b| a.key() == b.key()).map(|own| own[0].key()));
            fulltext.newest_first(self.folder, &keys, |key, name| {
                let Some(record) = self.admitted(name)? else { return Ok(self.flow()) };
                let parent = self.parent_of(&record)?;
                for &id in blocks[blocks.partition_point(|id| id.key() < key)..].iter().take_while(|id| id.key() == key)
                {
                    let block = parent.as_ref().map_or_else(|| fulltext.block(id), |parent| parent.own_part(id))?;
                    if let Some(snippet) = together::snippet(&block, &query.required, query.text.len()) {
                        self.add(record)?.set_snippet(Some(snippet).filter(|_| tier != Tier::Title));
                        break;
                    }
                    misses += 1;
                    if misses >= MAX_MISSES {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                Ok(self.flow())
            })?;
        }
        Ok(())
    }

    /// Adds what recall finds, among the documents that have every quoted term.
    fn find_near(&mut self, is_question: bool) -> Result<()> {
        let (query, folder) = (self.query, self.folder);
        if query.fuzzy_terms().is_empty() && !is_question {
            return Ok(());
        }
        let fulltext = self.fulltext()?;
        let quoted = Matches::in_all_tiers(fulltext, folder, &query.quoted)?;
        let has_quoted = |name: &str| -> Result<bool> {
            let key = fulltext.find(folder, name)?.map(|(key, _)| key);
            Ok(key.map(|key| quoted.penalty(key)).transpose()?.flatten().is_some())
        };
        let admits =
            |record: &CatalogRow| Ok(self.admits(record)? && (query.quoted.is_empty() || has_quoted(&record.name)?));
        let is_found = |name: &str| self.offered.contains(name);
        let recall = Recall {
            catalog: self.catalog,
            fulltext,
            folder,
            admits: &admits,
            is_found: &is_found,
            is_stale: self.is_stale,
        };
        let is_unfinished = query.required.last().is_some_and(Term::is_prefix);
        let room = MAX_NEAR_HITS.min(self.params.limit - self.hits.len());
        for hit in recall.near(query, &Typed { text: &query.text, is_question, is_unfinished }, room)? {
            self.offered.insert(hit.name.clone());
            self.hits.push(Hit { near: true, ..hit });
        }
        Ok(())
    }

    fn offer(&mut self, record: CatalogRow) -> Result<Option<&mut Hit>> {
        (self.hits.len() < self.params.limit && self.admits(&record)?).then(|| self.add(record)).transpose()
    }

    fn add(&mut self, record: CatalogRow) -> Result<&mut Hit> {
        self.offered.insert(record.name.clone());
        self.hits.push(Hit::new(self.catalog, record)?);
        Ok(self.hits.last_mut().expect("there is one now"))
    }

    fn admitted(&self, name: &str) -> Result<Option<CatalogRow>> {
        let Some(record) = self.catalog.get(self.folder, name)? else { return Ok(None) };
        Ok(self.admits(&record)?.then_some(record))
    }

    fn admits(&self, record: &CatalogRow) -> Result<bool> {
        Ok(!self.offered.contains(&record.name) && self.passes(record)?)
    }

    /// Whether a chat is in scope, passes the filters, and has no excluded term.
    fn passes(&self, record: &CatalogRow) -> Result<bool> {
        let name = &record.name;
        let passes = self.params.covers(&record.entry)
            && self.query.admits((self.folder, record), self.catalog, || self.fulltext())?;
        let Some(excluded) = self.excluded.as_ref().filter(|_| passes) else { return Ok(passes) };
        Ok(!self.fulltext()?.find(self.folder, name)?.map_or(Ok(false), |(key, _)| excluded.has_any(key))?)
    }

    fn fulltext(&self) -> Result<&'a FullText> {
        if let Some(open) = self.fulltext.get() {
            return Ok(open);
        }
        self.finder.index.fulltext_so_far().map(|opened| self.fulltext.get_or_init(|| opened))
    }

    fn is_done(&self) -> bool {
        self.hits.len() >= self.params.limit || (self.is_stale)()
    }

    fn flow(&self) -> ControlFlow<()> {
        if self.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
