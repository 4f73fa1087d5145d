//! What the user typed in the search box. Any text is a valid query.

use std::ops::Range;

use crate::chat::entry::Entry;
use crate::index::document;
use crate::index::tokens::{self, Role};
use crate::{text, time};

/// What follows this many characters, or this many words, is ignored.
const MAX_CHARS: usize = 1000;
const MAX_TERMS: usize = 32;

/// A word or a phrase.
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    /// The ways to spell it as tokens: `parseConfig` is `parseconfig`, or `parse` then `config`.
    spellings: Vec<Vec<String>>,
    /// Whether its last token need only start a word.
    prefix: bool,
}

/// A condition on a chat's entry.
#[derive(Debug, Clone, PartialEq)]
enum Filter {
    Project(String),
    Adapter(String),
    Model(String),
    After(i64),
    Before(i64),
    HasSummary,
    Pinned,
    /// A date that is none. Ignoring it would hand a script every chat.
    Impossible,
}

/// A parsed query.
#[derive(Debug, Default)]
pub struct Query {
    /// What must be there.
    pub required: Vec<Term>,
    /// What must not.
    pub excluded: Vec<Term>,
    /// The required words as typed, for fuzzy matching; none if there is a phrase, which asks for exactness.
    pub loose_words: Vec<String>,
    /// Each filter, and whether it must hold or must not.
    filters: Vec<(Filter, bool)>,
}

impl Query {
    /// Parses `typed`. `now` is what `after:7d` counts back from.
    pub fn parse(typed: &str, now: i64) -> Self {
        let typed = text::cut(typed, MAX_CHARS, "");
        let typed = text::uncoloured(&typed);
        let mut query = Self::default();
        let (mut has_phrase, mut last_is_open) = (false, false);
        let mut symbols = Vec::new();
        for piece in pieces(&typed).take(MAX_TERMS) {
            // `--force` and `->` are things to look for, not exclusions.
            let negated =
                piece.strip_prefix('-').filter(|rest| rest.starts_with(|c: char| c == '"' || c.is_alphanumeric()));
            let body = negated.unwrap_or(piece);
            if let Some(filter) = Filter::parse(body, now) {
                query.filters.extend(filter.map(|filter| (filter, negated.is_none())));
            } else if let Some(term) = Term::of(body) {
                if negated.is_some() {
                    query.excluded.push(term);
                    continue;
                }
                query.required.push(term);
                query.loose_words.push(body.into());
                has_phrase |= body.starts_with('"');
                last_is_open = body.ends_with(|c: char| !c.is_ascii_punctuation() && !tokens::is_unspaced(c));
            } else if body.contains(|c| !matches!(c, '"' | '-' | '*')) {
                symbols.push(body.trim_matches('"').into());
            }
        }
        if let Some(last) = query.required.last_mut() {
            last.prefix = last_is_open;
        }
        if has_phrase {
            query.loose_words.clear();
        } else if query.required.is_empty() {
            // The index has no symbols, but a title may.
            query.loose_words = symbols;
        }
        query
    }

    /// Whether an entry passes the filters. `has_summary` is asked only if one of them needs it.
    pub fn admits(&self, entry: &Entry, has_summary: impl Fn() -> bool) -> bool {
        let contains = |text: &str, part: &str| text.to_lowercase().contains(part);
        self.filters.iter().all(|(filter, wanted)| {
            let holds = match filter {
                // A bare name must not match the folders that every project is under.
                Filter::Project(part) if part.contains(['/', '\\']) => {
                    entry.project().is_some_and(|root| contains(root, part))
                }
                Filter::Project(part) => entry.project().is_some_and(|root| contains(crate::project::name(root), part)),
                Filter::Adapter(part) => contains(&entry.adapter, part),
                Filter::Model(part) => contains(&entry.model, part),
                Filter::After(time) => entry.updated_at >= *time,
                Filter::Before(time) => entry.updated_at < *time,
                Filter::HasSummary => has_summary(),
                Filter::Pinned => entry.pinned,
                Filter::Impossible => return false,
            };
            holds == *wanted
        })
    }
}

/// Splits at spaces outside quotes. A quote opens only at the start of a word or of a filter's value.
fn pieces(typed: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut before) = (false, ' ');
    let split = typed.split(move |c: char| {
        if c == '"' {
            quoted = !quoted && (before.is_whitespace() || before == '-' || before == ':');
        }
        before = c;
        c.is_whitespace() && !quoted
    });
    split.filter(|piece| !piece.is_empty())
}

impl Filter {
    /// None if `piece` is text to look for; `Some(None)` if it is a filter that is still being typed.
    fn parse(piece: &str, now: i64) -> Option<Option<Self>> {
        let (name, value) = piece.split_once(':').filter(|(_, value)| !value.starts_with(':'))?;
        let value = value.trim_matches('"').to_lowercase();
        let dated = value.is_empty() || value.starts_with(|c: char| c.is_ascii_digit());
        let is_unfinished = value.len() < "YYYY-MM-DD".len() && value.chars().all(|c| c.is_ascii_digit() || c == '-');
        let moment = |filter: fn(i64) -> Self| {
            time::parse_moment(&value, now).map(filter).or((!is_unfinished).then_some(Self::Impossible))
        };
        let filter = match name.to_lowercase().as_str() {
            "project" => Some(Self::Project(value.trim_end_matches(['/', '\\']).into())),
            "adapter" => Some(Self::Adapter(value.clone())),
            "model" => Some(Self::Model(value.clone())),
            "after" if dated => moment(Self::After),
            "before" if dated => moment(Self::Before),
            "has" if "summary".starts_with(&value) => Some(Self::HasSummary),
            "is" if "pinned".starts_with(&value) => Some(Self::Pinned),
            _ => return None,
        };
        Some(filter.filter(|_| !value.is_empty()))
    }
}

impl Term {
    /// The term for exactly these words; none if there are none.
    pub fn of(words: &str) -> Option<Self> {
        let (mut whole, mut split) = (Vec::<String>::new(), Vec::<String>::new());
        tokens::scan(words, |token| {
            whole.extend((token.role != Role::Part).then(|| token.text.into()));
            split.extend((token.role != Role::Compound).then(|| token.text.into()));
        });
        let has_parts = split.len() > whole.len();
        let spellings = [Some(whole), has_parts.then_some(split)].into_iter().flatten().collect::<Vec<_>>();
        (!spellings[0].is_empty()).then_some(Self { spellings, prefix: false })
    }

    /// The term for every word that starts with `token`.
    pub fn starting(token: &str) -> Self {
        Self { spellings: vec![vec![token.into()]], prefix: true }
    }

    /// The term in FTS5's syntax. Tokens hold no quotes, so the user's text cannot become syntax.
    pub fn expression(&self) -> String {
        let phrase = |tokens: &Vec<String>| {
            let words = tokens.join(" ");
            match document::short_prefix(&words).filter(|_| self.prefix) {
                Some(token) => format!("\"{token}\""),
                None => format!("\"{words}\"{}", if self.prefix { "*" } else { "" }),
            }
        };
        self.spellings.iter().map(phrase).collect::<Vec<_>>().join(" OR ")
    }
}

/// False only if no term is in `text`. It takes a fraction of the time that [`occurrences`] does.
pub fn might_occur(terms: &[Term], text: &str) -> bool {
    let starts = || terms.iter().flat_map(|term| &term.spellings).map(|tokens| tokens[0].as_str());
    let lower = text.to_ascii_lowercase();
    let mut found = starts().any(|start| lower.contains(start));
    if !found && !text.is_ascii() {
        for word in text.split_ascii_whitespace().filter(|word| !word.is_ascii()) {
            tokens::scan(word, |token| found |= starts().any(|start| token.text.starts_with(start)));
        }
    }
    found
}

/// Where `terms` occur in `text`: each occurrence's term number and bytes, in the order in which they end.
pub fn occurrences(terms: &[Term], text: &str) -> Vec<(usize, Range<usize>)> {
    let spellings: Vec<_> = terms
        .iter()
        .enumerate()
        .flat_map(|(n, term)| term.spellings.iter().map(move |s| (n, s, term.prefix)))
        .collect();
    let mut found = Vec::new();
    // Matches under way: the spelling, how many of its tokens have matched, and their bytes.
    let mut begun: Vec<(usize, usize, Range<usize>)> = Vec::new();
    tokens::scan(text, |token| {
        begun.extend((0..spellings.len()).map(|spelling| (spelling, 0, token.span.start..token.span.start)));
        begun.retain_mut(|(spelling, matched, span)| {
            // A part of the compound that it has just matched.
            if token.span.start < span.end {
                return true;
            }
            let (term, wanted, prefix) = spellings[*spelling];
            let (expected, is_last) = (wanted[*matched].as_str(), *matched + 1 == wanted.len());
            let fits = if is_last && prefix { token.text.starts_with(expected) } else { token.text == expected };
            if !fits {
                // The compound's first part still may.
                return token.role == Role::Compound && *matched > 0;
            }
            (*matched, span.end) = (*matched + 1, token.span.end);
            found.extend(is_last.then(|| (term, span.clone())));
            !is_last
        });
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expressions(terms: &[Term]) -> Vec<String> {
        terms.iter().map(Term::expression).collect()
    }

    #[test]
    fn only_the_last_open_word_is_a_prefix() {
        assert_eq!(expressions(&Query::parse("lru evic model:x", 0).required), [r#""lru""#, r#""evic"*"#]);
        assert_eq!(expressions(&Query::parse(r#""lru cache""#, 0).required), [r#""lru cache""#]);
        assert_eq!(expressions(&Query::parse(r#""lru cac"#, 0).required), [r#""lru cac"*"#]);
    }

    #[test]
    fn a_single_dash_excludes() {
        let query = Query::parse(r#"--force -rust -"a b" a->b"#, 0);
        assert_eq!(expressions(&query.required), [r#""force""#, r#""a b"*"#]);
        assert_eq!(expressions(&query.excluded), [r#""rust""#, r#""a b""#]);
    }

    #[test]
    fn what_only_looks_like_a_filter_is_text() {
        let query = Query::parse(r#"model::User is:nice project:"my app" after:"#, 0);
        assert_eq!(expressions(&query.required), [r#""model user""#, r#""is nice"*"#]);
        assert_eq!(query.filters, [(Filter::Project("my app".into()), true)]);
    }

    #[test]
    fn occurrences_are_the_bytes_as_written() {
        let text = "call parseConfig, PARSE_CONFIG or Café";
        let query = Query::parse("parse_config caf", 0);
        let found: Vec<_> = occurrences(&query.required, text).into_iter().map(|(_, span)| &text[span]).collect();
        assert_eq!(found, ["parseConfig", "PARSE_CONFIG", "Café"]);
    }
}
