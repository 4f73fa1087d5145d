//! The `name:value` conditions of a query. A new one is one more row of [`KINDS`]; what a chat's entry does not say, it
//! can take from [`crate::index::passages::facets`].

use crate::chat::Entry;
use crate::code::{file_facets, project};
use crate::sources::Agent;
use crate::time;

/// A chat that a filter judges. What costs a lookup is looked up only if a filter asks.
pub struct FilterInput<'a> {
    /// Its entry.
    pub entry: &'a Entry,
    /// Whether it has a summary.
    pub has_summary: &'a dyn Fn() -> bool,
    /// One of its facets, with a line end before and after each value.
    pub facet: &'a dyn Fn(&str) -> String,
}

type Test = fn(&FilterInput) -> bool;

/// What a kind of filter takes as its value, and how it judges by that.
enum Takes {
    /// Any text, which it is given in lower case.
    Text(fn(&FilterInput, &str) -> bool),
    /// A [`time::parse_moment`].
    Moment(fn(&FilterInput, i64) -> bool),
    /// One of these words, or the start of one.
    OneOf(&'static [(&'static str, Test)]),
}

const KINDS: &[(&str, Takes)] = &[
    ("adapter", Takes::Text(|chat, part| contains(&chat.entry.adapter, part))),
    ("after", Takes::Moment(|chat, moment| chat.entry.updated_at >= moment)),
    ("agent", Takes::Text(is_with_agent)),
    ("before", Takes::Moment(|chat, moment| chat.entry.updated_at < moment)),
    ("branch", Takes::Text(|chat, part| chat.entry.branch.as_deref().is_some_and(|branch| contains(branch, part)))),
    ("edited", Takes::Text(|chat, part| names_file(chat, file_facets::EDITED, part))),
    ("file", Takes::Text(|chat, part| names_file(chat, file_facets::FILE, part))),
    ("has", Takes::OneOf(&[("summary", |chat| (chat.has_summary)())])),
    ("is", Takes::OneOf(&[("fork", |chat| chat.entry.parent.is_some()), ("pinned", |chat| chat.entry.pinned)])),
    ("model", Takes::Text(|chat, part| contains(&chat.entry.model, part))),
    ("project", Takes::Text(is_in_project)),
    ("tool", Takes::Text(|chat, part| (chat.facet)("tool").contains(part))),
];

const DAYS: [&str; 2] = ["today", "yesterday"];

fn contains(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(part)
}

fn is_with_agent(chat: &FilterInput, part: &str) -> bool {
    Agent::of_chat(&chat.entry.save_id)
        .or_else(|| Agent::of_adapter(&chat.entry.adapter))
        .is_some_and(|agent| agent.name.contains(part))
}

/// The facet's paths are from the project's root, and `part` may be absolute.
fn names_file(chat: &FilterInput, facet: &str, part: &str) -> bool {
    let root = chat.entry.project().unwrap_or("").to_lowercase();
    let inside = part.strip_prefix(&root).and_then(|rest| rest.strip_prefix('/')).or(part.strip_prefix("./"));
    contains(&(chat.facet)(facet), &inside.map_or(part.into(), |path| format!("\n{path}")))
}

fn is_in_project(chat: &FilterInput, part: &str) -> bool {
    let part = part.trim_end_matches(['/', '\\']);
    // A bare name must not match the folders that every project is under.
    let is_path = part.contains(['/', '\\']);
    chat.entry.project().is_some_and(|root| contains(if is_path { root } else { project::name(root) }, part))
}

/// A condition on a chat.
pub type Filter = Box<dyn Fn(&FilterInput) -> bool>;

/// What a piece of a query is.
pub enum Parsed {
    /// A filter.
    Filter(Filter),
    /// One that is still being typed.
    Unfinished,
    /// One that nothing passes, and why. Ignoring it would hand a script every chat.
    Impossible(String),
    /// Text to look for, with a hint if it may have been meant as a filter.
    Text(Option<String>),
}

/// Reads one piece of a query. `now` is what `after:7d` counts back from.
pub fn parse(piece: &str, now: i64) -> Parsed {
    let is_text = |value: &str| value.starts_with(':') || value.starts_with("//");
    let Some((name, value)) = piece.split_once(':').filter(|(_, value)| !is_text(value)) else {
        return Parsed::Text(None);
    };
    let (name, value) = (name.to_lowercase(), value.trim_matches('"').to_lowercase());
    let Some((_, takes)) = KINDS.iter().find(|(known, _)| *known == name) else {
        let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase());
        let known = KINDS.iter().map(|(name, _)| format!("{name}:")).collect::<Vec<_>>().join(" ");
        let looks_like_one = is_name && !value.is_empty();
        return Parsed::Text(looks_like_one.then(|| format!("{name}: is no filter; try {known}")));
    };
    match *takes {
        _ if value.is_empty() => Parsed::Unfinished,
        Takes::Text(test) => Parsed::Filter(Box::new(move |chat| test(chat, &value))),
        Takes::OneOf(choices) => match choices.iter().find(|(word, _)| word.starts_with(&value)) {
            Some((_, test)) => Parsed::Filter(Box::new(*test)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                Parsed::Text(Some(format!("{name}: takes {}", words.join(" or "))))
            }
        },
        Takes::Moment(test) => {
            let hint = format!("{name}: takes today, yesterday, 7d, 2w or 2026-03-14");
            let is_numbers = value.chars().all(|c| c.is_ascii_digit() || c == '-');
            match time::parse_moment(DAYS.into_iter().find(|day| day.starts_with(&value)).unwrap_or(&value), now) {
                Some(moment) => Parsed::Filter(Box::new(move |chat| test(chat, moment))),
                None if !value.starts_with(|c: char| c.is_ascii_digit()) => Parsed::Text(Some(hint)),
                None if is_numbers && value.len() < "YYYY-MM-DD".len() => Parsed::Unfinished,
                None => Parsed::Impossible(hint),
            }
        }
    }
}

/// What can be offered to someone who is typing a filter.
pub fn completions() -> Vec<String> {
    let values = |takes: &Takes| match takes {
        Takes::Text(_) => vec![""],
        Takes::Moment(_) => [&[""], &DAYS[..]].concat(),
        Takes::OneOf(choices) => choices.iter().map(|(word, _)| *word).collect(),
    };
    KINDS
        .iter()
        .flat_map(|(name, takes)| values(takes).into_iter().map(move |value| format!("{name}:{value}")))
        .collect()
}
