//! The `name:value` filters of a query. To add one, add a row to `KINDS`. Facts that a chat's entry lacks can come from
//! the facets in `index/passages.rs`.

use std::ops::Range;

use crate::chat::Entry;
use crate::code::file_facets;
use crate::sources::Agent;
use crate::time;

/// The chat that a filter tests. Facts that need a lookup are closures, so that only a filter that uses them pays.
pub(crate) struct FilterInput<'a> {
    pub entry: &'a Entry,
    pub has_summary: &'a dyn Fn() -> bool,
    /// Reads a facet by name. Each of its values has a line end before and after it.
    pub facet: &'a dyn Fn(&str) -> String,
}

type Test = fn(&FilterInput) -> bool;

/// The value that a kind of filter takes, and its test.
enum Takes {
    /// Any text. The test gets it in lower case.
    Text(fn(&FilterInput, &str) -> bool),
    /// A time, from which, and from now, the function makes the period in which the chat must have been active; and
    /// examples for a hint.
    Time(fn(&str, i64) -> Option<Range<i64>>, &'static str),
    /// One of these words, or the start of one.
    OneOf(&'static [(&'static str, Test)]),
}

/// A value, and in a few words what the filter then finds.
type Example = (&'static str, &'static str);

const KINDS: &[(&str, Takes, &[Example])] = &[
    ("adapter", Takes::Text(|chat, part| contains(&chat.entry.adapter, part)), &[("ollama", "on that adapter")]),
    (
        "after",
        Takes::Time(|value, now| Some(time::parse_moment(value, now)?..i64::MAX), MOMENTS),
        &[("7d", "active since")],
    ),
    ("agent", Takes::Text(is_with_agent), &[("claude", "with that agent")]),
    (
        "before",
        Takes::Time(|value, now| Some(i64::MIN..time::parse_moment(value, now)?), MOMENTS),
        &[("2026-03", "active before")],
    ),
    (
        "branch",
        Takes::Text(|chat, part| chat.entry.branch.as_deref().is_some_and(|branch| contains(branch, part))),
        &[("fix", "on that branch")],
    ),
    ("edited", Takes::Text(|chat, part| names_file(chat, file_facets::EDITED, part)), &[("./src", "changed that")]),
    ("file", Takes::Text(|chat, part| names_file(chat, file_facets::FILE, part)), &[("cart.lua", "used that file")]),
    ("has", Takes::OneOf(&[("summary", |chat| (chat.has_summary)())]), &[("summary", "summarised")]),
    (
        "is",
        Takes::OneOf(&[
            ("fork", |chat| chat.entry.parent.is_some()),
            ("headless", |chat| chat.entry.headless),
            ("pinned", |chat| chat.entry.pinned),
        ]),
        &[("fork", "forks"), ("headless", "run by a script"), ("pinned", "pinned")],
    ),
    ("model", Takes::Text(|chat, part| contains(&chat.entry.model, part)), &[("sonnet", "with that model")]),
    ("on", Takes::Time(time::parse_period, "2026-03-14, 2026-03 or 2026"), &[("yesterday", "active that day")]),
    ("project", Takes::Text(is_in_project), &[("shop", "in that project")]),
    ("tool", Takes::Text(|chat, part| (chat.facet)("tool").contains(part)), &[("grep", "used that tool")]),
];

const MOMENTS: &str = "7d, 2w or 2026-03-14";
const DAYS: [&str; 2] = ["today", "yesterday"];

fn contains(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(part)
}

fn is_with_agent(chat: &FilterInput, part: &str) -> bool {
    Agent::of_chat(&chat.entry.save_id)
        .or_else(|| Agent::of_adapter(&chat.entry.adapter))
        .is_some_and(|agent| agent.name.contains(part))
}

/// The facet's paths are relative to the project's root, but `part` may be absolute.
fn names_file(chat: &FilterInput, facet: &str, part: &str) -> bool {
    let root = chat.entry.project().unwrap_or("").to_lowercase();
    let inside = part.strip_prefix(&root).and_then(|rest| rest.strip_prefix('/')).or(part.strip_prefix("./"));
    contains(&(chat.facet)(facet), &inside.map_or(part.into(), |path| format!("\n{path}")))
}

fn is_in_project(chat: &FilterInput, part: &str) -> bool {
    let part = part.trim_end_matches(['/', '\\']);
    // A bare name must not match the folders that every project is under.
    let is_path = part.contains(['/', '\\']);
    let own = chat.entry.project().map(|root| if is_path { root } else { crate::text::base_name(root) });
    own.into_iter().chain(chat.entry.project_name()).any(|name| contains(name, part))
}

pub(super) type Filter = Box<dyn Fn(&FilterInput) -> bool>;

/// What one clause of a query is.
pub(super) enum Parsed {
    Filter(Filter),
    /// A filter on when the chat was active.
    Period(Range<i64>),
    /// A filter that is still being typed.
    Unfinished,
    /// A filter with an invalid value, and a hint. Nothing passes it: ignoring it would hand a script every chat.
    Impossible(String),
    /// Text to look for, with a hint if it may have been meant as a filter.
    Text(Option<String>),
}

/// `now` is what `after:7d` counts back from.
pub(super) fn parse(clause: &str, now: i64) -> Parsed {
    let is_text = |value: &str| value.starts_with(':') || value.starts_with("//");
    let Some((name, value)) = clause.split_once(':').filter(|(_, value)| !is_text(value)) else {
        return Parsed::Text(None);
    };
    let (name, value) = (name.to_lowercase(), value.trim_matches('"').to_lowercase());
    let Some((_, takes, _)) = KINDS.iter().find(|(known, ..)| *known == name) else {
        let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase());
        let known = KINDS.iter().map(|(name, ..)| format!("{name}:")).collect::<Vec<_>>().join(" ");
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
        Takes::Time(period, examples) => {
            let hint = format!("{name}: takes today, yesterday, {examples}");
            let is_numbers = value.chars().all(|c| c.is_ascii_digit() || c == '-');
            match period(DAYS.into_iter().find(|day| day.starts_with(&value)).unwrap_or(&value), now) {
                Some(period) => Parsed::Period(period),
                None if !value.starts_with(|c: char| c.is_ascii_digit()) => Parsed::Text(Some(hint)),
                None if is_numbers && value.len() < "YYYY-MM-DD".len() => Parsed::Unfinished,
                None => Parsed::Impossible(hint),
            }
        }
    }
}

/// The filters and their fixed values, for completion.
pub fn completions() -> Vec<String> {
    let values = |takes: &Takes| match takes {
        Takes::Text(_) => vec![""],
        Takes::Time(..) => [&[""], &DAYS[..]].concat(),
        Takes::OneOf(choices) => choices.iter().map(|(word, _)| *word).collect(),
    };
    KINDS
        .iter()
        .flat_map(|(name, takes, _)| values(takes).into_iter().map(move |value| format!("{name}:{value}")))
        .collect()
}

/// What a query can have besides words, for the browser's help: each an example, and what it finds.
pub fn examples() -> Vec<(String, &'static str)> {
    let syntax = [("\"a phrase\"".into(), "in this order"), ("-word".into(), "without that")];
    let filters = KINDS
        .iter()
        .flat_map(|(name, _, examples)| examples.iter().map(move |(value, finds)| (format!("{name}:{value}"), *finds)));
    syntax.into_iter().chain(filters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_filter_and_fixed_word_has_a_valid_example() {
        for (name, takes, examples) in KINDS {
            assert!(!examples.is_empty(), "{name}");
            for (value, _) in *examples {
                let parsed = parse(&format!("{name}:{value}"), time::now());
                assert!(matches!(parsed, Parsed::Filter(_) | Parsed::Period(_)), "{name}:{value}");
            }
            if let Takes::OneOf(choices) = takes {
                assert!(choices.iter().map(|it| it.0).eq(examples.iter().map(|it| it.0)), "{name}");
            }
        }
    }
}
