//! Parses the search box's query. Any text is valid.

use std::cell::OnceCell;

use super::periods::Periods;
use super::term::Term;
use crate::index::activity::Activity;
use crate::index::catalog::{Catalog, CatalogRow};
use crate::index::fulltext::FullText;
use crate::index::tokens;
use crate::query::recall::question::is_stop_word;
use crate::query::search::filters::{self, Filter, FilterInput, Parsed};
use crate::store::Folder;
use crate::{Result, text};

/// The words that follow this many characters of words, or this many words, are ignored. Filters there still count.
const MAX_CHARS: usize = 1000;
const MAX_TERMS: usize = 32;
/// Nothing at all is read of what follows this many characters.
const MAX_TYPED_CHARS: usize = 10_000;
/// How many words make a question: with a question mark or an interrogative, with a stop word, and in any language.
const ASKING_WORDS: usize = 3;
const SENTENCE_WORDS: usize = 4;
const LONG_WORDS: usize = 7;
const INTERROGATIVES: [&str; 7] = ["how", "what", "when", "where", "which", "who", "why"];

/// A parsed query.
#[derive(Default)]
pub struct Query {
    /// The terms that a hit must have.
    pub required: Vec<Term>,
    /// The terms that it must not have.
    pub excluded: Vec<Term>,
    /// The required terms that were quoted, and so never match fuzzily.
    pub quoted: Vec<Term>,
    /// The required words as typed, for the title match; none if any was quoted.
    pub title_words: Vec<String>,
    /// Shown when nothing is found: that a filter is unknown, or its value is bad.
    pub hint: Option<String>,
    /// The required words as typed, without the filters and exclusions.
    pub(super) text: String,
    /// Each filter, and whether it must hold or must not.
    filters: Vec<(Filter, bool)>,
    periods: Periods,
}

impl Query {
    /// Parses `typed`. `now` is what `after:7d` counts back from.
    pub fn parse(typed: &str, now: i64) -> Self {
        let typed = text::cut(typed, MAX_TYPED_CHARS, "");
        let typed = text::uncoloured(&typed);
        let mut query = Self::default();
        let (mut is_quoted, mut last_is_prefix, mut symbols) = (Vec::new(), false, Vec::new());
        let (mut terms_left, mut chars_left) = (MAX_TERMS, MAX_CHARS);
        for clause in clauses(&typed) {
            // `--force` and `->` are things to look for, not exclusions.
            let negated =
                clause.strip_prefix('-').filter(|rest| rest.starts_with(|c: char| c == '"' || c.is_alphanumeric()));
            let body = negated.unwrap_or(clause);
            match filters::parse(body, now) {
                Parsed::Filter(filter) => query.filters.push((filter, negated.is_none())),
                Parsed::Period(period) => query.periods.add(period, negated.is_none()),
                Parsed::Unfinished => {}
                Parsed::Impossible(hint) => {
                    query.filters.push((Box::new(|_| false), true));
                    query.hint = Some(hint);
                }
                Parsed::Text(_) if terms_left == 0 || chars_left == 0 => {}
                Parsed::Text(hint) => {
                    let body = &*text::cut(body, chars_left, "");
                    (terms_left, chars_left) = (terms_left - 1, chars_left.saturating_sub(body.chars().count()));
                    query.hint = query.hint.or(hint);
                    match Term::of(body) {
                        Some(term) if negated.is_some() => query.excluded.push(term),
                        Some(term) => {
                            query.required.push(term);
                            query.title_words.push(body.into());
                            is_quoted.push(body.starts_with('"'));
                            last_is_prefix =
                                body.ends_with(|c: char| !c.is_ascii_punctuation() && !tokens::is_unspaced(c));
                        }
                        None if body.chars().all(|c| matches!(c, '"' | '-' | '*')) => {}
                        None => symbols.push(body.trim_matches('"').into()),
                    }
                }
            }
        }
        query.required.last_mut().filter(|_| last_is_prefix).map(Term::make_prefix);
        query.quoted = query.required.iter().zip(is_quoted).filter(|it| it.1).map(|it| it.0.clone()).collect();
        query.text = query.title_words.join(" ");
        if !query.quoted.is_empty() {
            query.title_words.clear();
        } else if query.required.is_empty() {
            // The index has no symbols, but a title may.
            let hint = (!symbols.is_empty()).then(|| "Symbols alone are looked for only in titles".into());
            (query.title_words, query.hint) = (symbols, query.hint.or(hint));
        }
        query
    }

    /// Splits a question into a query of its filters, and its other text, in which quotes and dashes mean nothing.
    pub(crate) fn filters_in(asked: &str, now: i64) -> (Self, String) {
        let is_filter = |clause: &&str| {
            let parsed = filters::parse(clause.strip_prefix('-').unwrap_or(clause), now);
            matches!(parsed, Parsed::Filter(_) | Parsed::Period(_) | Parsed::Impossible(_))
        };
        let (filters, rest): (Vec<_>, Vec<_>) = clauses(asked).partition(is_filter);
        (Self::parse(&filters.join(" "), now), rest.join(" "))
    }

    /// What to try if it finds nothing, starting with what narrows it most. None if it asks for nothing.
    pub fn advice(&self) -> Option<&'static str> {
        Some(match self.title_words.len() {
            _ if !self.quoted.is_empty() => "try it without quotes",
            _ if self.has_filters() => "try fewer filters",
            _ if !self.excluded.is_empty() => "try excluding less",
            0 => return None,
            _ if self.required.is_empty() => "try a word, not symbols",
            1 => "try another word",
            _ => "try fewer words",
        })
    }

    pub(crate) fn has_filters(&self) -> bool {
        !self.filters.is_empty() || self.has_periods()
    }

    /// Whether it has `on:`, `after:` or `before:`.
    pub(crate) fn has_periods(&self) -> bool {
        !self.periods.is_empty()
    }

    /// Whether a message of a chat that passes the filters is from the time that they ask for.
    pub(crate) fn admits_time(&self, time: i64) -> bool {
        self.periods.contain(time)
    }

    /// Whether it reads as a sentence, and not as a few keywords.
    pub(super) fn is_question(&self) -> bool {
        let words = Vec::from_iter(self.unquoted());
        let asks = self.text.ends_with(['?', '？'])
            || words.first().is_some_and(|first| INTERROGATIVES.contains(&&*first.words()[0]));
        let has_stop_word = words.iter().any(|term| is_only_stop_words(term));
        let least = if asks {
            ASKING_WORDS
        } else if has_stop_word {
            SENTENCE_WORDS
        } else {
            LONG_WORDS
        };
        words.len() >= least
    }

    /// The required terms, without the stop words that were not quoted, unless there are no others.
    pub(super) fn keywords(&self) -> Vec<Term> {
        let kept = self.required.iter().filter(|term| self.quoted.contains(term) || !is_only_stop_words(term));
        Some(Vec::from_iter(kept.cloned())).filter(|kept| !kept.is_empty()).unwrap_or_else(|| self.required.clone())
    }

    fn unquoted(&self) -> impl Iterator<Item = &Term> {
        self.required.iter().filter(|term| !self.quoted.contains(term))
    }

    /// What a near match may have: words like each unquoted one but for stop words.
    pub(super) fn fuzzy_terms(&self) -> Vec<Term> {
        let (mut terms, is_unspaced) = (Vec::new(), |word: &String| word.starts_with(tokens::is_unspaced));
        for words in self.unquoted().map(Term::words) {
            // A single character of a script without spaces is in nearly every chat in that script.
            let pairs = words.windows(2).filter(|pair| pair.iter().all(is_unspaced));
            let spaced = words.iter().filter(|word| !is_stop_word(word) && !is_unspaced(word));
            for term in spaced.map(|word| Term::fuzzy(word)).chain(pairs.filter_map(|pair| Term::of(&pair.concat()))) {
                if terms.len() < MAX_TERMS && !terms.contains(&term) {
                    terms.push(term);
                }
            }
        }
        terms
    }

    /// Whether every exclusion may be a pasted number or flag, such as `-1` or `-rf`.
    pub(crate) fn may_exclude_by_accident(&self) -> bool {
        let is_flag = |word: &String| word.len() <= 2 || word.bytes().all(|byte| byte.is_ascii_digit());
        !self.excluded.is_empty() && self.excluded.iter().flat_map(Term::words).all(is_flag)
    }

    /// The terms to highlight in an exact hit, or in a fuzzy one.
    pub fn highlighted(&self, is_fuzzy: bool) -> Vec<Term> {
        if is_fuzzy { [self.quoted.clone(), self.fuzzy_terms()].concat() } else { self.required.clone() }
    }

    /// Whether a chat passes the filters. `fulltext` is called only for a filter that needs it.
    pub(crate) fn admits<'a>(
        &self,
        (folder, record @ CatalogRow { name, entry, .. }): (Folder, &CatalogRow),
        catalog: &Catalog,
        fulltext: impl Fn() -> Result<&'a FullText>,
    ) -> Result<bool> {
        let failure = OnceCell::new();
        let has_summary = || catalog.stamp(Folder::Summaries, name).is_ok_and(|stamp| stamp.is_some());
        let facet = |facet: &str| {
            let list = fulltext().and_then(|fulltext| fulltext.facet(folder, name, facet));
            list.map_err(|error| failure.set(error)).unwrap_or_default()
        };
        let chat = FilterInput { entry, has_summary: &has_summary, facet: &facet };
        let passes = self.filters.iter().all(|(filter, wanted)| filter(&chat) == *wanted);
        if !failure.into_inner().map_or(Ok(passes), Err)? || self.periods.is_empty() {
            return Ok(passes);
        }
        // A summary goes by when it was written, and an item in the trash by when it was deleted, as their rows do.
        Ok(self.periods.admit(&match folder {
            Folder::Chats => fulltext()?.activity(record)?,
            _ => Activity::default().with([entry.updated_at]),
        }))
    }
}

fn is_only_stop_words(term: &Term) -> bool {
    term.words().iter().all(|word| is_stop_word(word))
}

/// Splits at spaces outside quotes. A quote opens only at the start of a word or of a filter's value.
fn clauses(typed: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut before) = (false, ' ');
    let split = typed.split(move |c: char| {
        if c == '"' {
            quoted = !quoted && (before.is_whitespace() || before == '-' || before == ':');
        }
        before = c;
        c.is_whitespace() && !quoted
    });
    split.filter(|clause| !clause.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(words: &str) -> Term {
        Term::of(words).unwrap()
    }

    fn prefix(words: &str) -> Term {
        let mut term = exact(words);
        term.make_prefix();
        term
    }

    #[test]
    fn only_the_last_open_word_is_a_prefix() {
        assert_eq!(Query::parse("lru evic model:x", 0).required, [exact("lru"), prefix("evic")]);
        assert_eq!(Query::parse(r#""lru cache""#, 0).required, [exact("lru cache")]);
        assert_eq!(Query::parse(r#""lru cac"#, 0).required, [prefix("lru cac")]);
    }

    #[test]
    fn a_sentence_is_a_question_and_keywords_are_not() {
        for typed in ["why it fails", "cache too slow?", "a bug in eviction", "warum ist der Cache heute so langsam"] {
            assert!(Query::parse(typed, 0).is_question(), "{typed}");
        }
        for typed in ["why?", "the lru cache", "is_empty lru cache eviction", r#""why is it slow" cache on:today"#] {
            assert!(!Query::parse(typed, 0).is_question(), "{typed}");
        }
    }

    #[test]
    fn a_single_dash_excludes() {
        let query = Query::parse(r#"--force -rust -"a b" a->b"#, 0);
        assert_eq!(query.required, [exact("force"), prefix("a b")]);
        assert_eq!(query.excluded, [exact("rust"), exact("a b")]);
    }

    #[test]
    fn what_only_looks_like_a_filter_is_text() {
        let query = Query::parse(r#"model::User is:nice project:"my app" after:"#, 0);
        assert_eq!(query.required, [exact("model user"), prefix("is nice")]);
        assert_eq!((query.filters.len(), query.hint.as_deref()), (1, Some("is: takes fork or headless or pinned")));
        assert_eq!(Query::parse("http://x error: std::vec 12:30", 0).hint, None);
    }

    #[test]
    fn advice_names_what_narrows_the_query() {
        for (typed, advice) in [
            ("\"a b\" is:fork", Some("try it without quotes")),
            ("cache after:7d -old", Some("try fewer filters")),
            ("cache -old", Some("try excluding less")),
            ("=>", Some("try a word, not symbols")),
            ("cache", Some("try another word")),
            ("cache policy", Some("try fewer words")),
            (" model:", None),
        ] {
            assert_eq!(Query::parse(typed, 0).advice(), advice, "{typed}");
        }
    }

    #[test]
    fn a_filter_counts_after_any_number_of_words() {
        for words in ["word ".repeat(MAX_TERMS + 1), "w".repeat(MAX_CHARS + 1)] {
            let query = Query::parse(&format!("{words} project:nope more"), 0);
            assert!(query.has_filters() && query.required.len() <= MAX_TERMS && !query.text.contains("more"));
        }
    }

    #[test]
    fn symbols_alone_say_where_they_are_looked_for() {
        assert!(Query::parse("=>", 0).hint.is_some_and(|hint| hint.contains("titles")));
        assert_eq!(Query::parse("a => b", 0).hint, None);
    }
}
