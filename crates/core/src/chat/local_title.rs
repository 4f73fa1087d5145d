//! Titles made with no LLM, from the part of a prompt that tells its chat from others.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::{Chat, Kind, Message};
use crate::text;

pub(crate) const TITLE_CHARS: usize = 60;
/// A fork's title is its parent's with this ending, until a prompt is sent in it.
pub(crate) const FORK_ENDING: &str = " (fork)";
/// Only this much of a prompt is looked at.
const OPENING_CHARS: usize = 4000;
/// A prompt of up to this many bytes is an answer, such as "yes".
const ANSWER_BYTES: usize = 8;
/// Boilerplate with which many unrelated sessions start.
const BOILERPLATE: [&str; 4] =
    ["Implement the following plan", "PLEASE IMPLEMENT THIS PLAN", "This session is being continued", "New session - "];
/// Headings that any text might have.
const STOCK_HEADINGS: [&str; 10] = [
    "plan",
    "implementation plan",
    "context",
    "task",
    "goal",
    "overview",
    "summary",
    "background",
    "problem",
    "instructions",
];

/// Words that lead up to a request.
static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^(?:(?:ok|okay|so|hi|hey|please|let'?s|(?:can|could|would) (?:you|we)|help me|i(?: want| need|'d like| would like)(?: you)? to),? )+",
    )
});
/// A link to a pull request or an issue: its project and number, or its key. Other links stay whole, since the last
/// part of one may be a secret that only the rest gives away.
static TICKET: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"https?://[A-Za-z0-9./_-]*?/(?:([A-Za-z0-9._-]+)/(?:-/)?(?:pull|issues|merge_requests)/([0-9]+)|(?:issue|browse)/([A-Z]+-[0-9]+))(?:[/#?][!-(*-~]*)?",
    )
});
/// A file's path through two folders or more: the space before it, and its name less any date.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(^| )@?/?(?:[A-Za-z0-9._~-]+/){2,}(?:[0-9]{4}-[0-9]{2}-[0-9]{2}-)?([A-Za-z0-9._-]+\.[a-z]{1,5})\b")
});

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The title from the first telling prompt; failing that, from whatever was said first.
pub(crate) fn of_chat(chat: &Chat) -> Option<String> {
    let said = || chat.messages.iter().filter(|message| message.is_said());
    // A command that the model did not answer has changed a setting, or the like.
    let answered = || {
        let next = said().skip(1).map(Some).chain([None]);
        let counts = |(message, next): &(&Message, Option<&Message>)| {
            next.is_some_and(|next| next.kind() == Kind::Reply) || command(&message.text()).is_none()
        };
        said().zip(next).filter(counts).map(|(message, _)| message)
    };
    let telling = answered().filter(|message| message.kind() == Kind::Prompt && is_telling(&message.text()));
    let others = answered().filter(|message| message.is_visible()).chain(chat.prompts()).chain(said());
    telling.chain(others).find_map(|message| of_prompt(&message.text()))
}

/// The title of a fork of the chat `parent`, whose first own prompt this is; none if that would be the parent's again.
pub(crate) fn of_fork(parent: &str, prompt: &str) -> Option<String> {
    let own = of_prompt(prompt).filter(|own| own != parent)?;
    Some(if is_telling(prompt) { own } else { format!("{own} · {parent}") })
}

/// The title that one prompt gives.
pub(crate) fn of_prompt(prompt: &str) -> Option<String> {
    let line = shortened(&gist(prompt)?);
    let arguments = command(&line).filter(|(name, rest)| name.starts_with('/') && rest.len() > ANSWER_BYTES);
    Some(match arguments {
        // The command goes last, since many chats start with the same one.
        Some((name, rest)) => {
            let name = name[1..].rsplit(':').next().unwrap_or_default();
            format!("{} (/{})", fitted(rest), text::cut(name, TITLE_CHARS, ""))
        }
        None => fitted(&line),
    })
}

/// A title that another program gave, without wrapper tags and boilerplate.
pub(crate) fn given(title: &str) -> Option<String> {
    gist(title).map(|line| text::headline(&line, TITLE_CHARS))
}

/// The start of a text on one line, without wrapper tags and boilerplate; only its heading, if that says enough.
pub(crate) fn gist(prompt: &str) -> Option<String> {
    let start = text::cut(prompt.trim_start(), OPENING_CHARS, "");
    let lines = start.lines().map(|line| without_boilerplate(without_tags(line))).filter(|line| !line.is_empty());
    let mut lines = lines.filter(|line| !heading(line).is_some_and(is_stock));
    let first = lines.next()?;
    let rest = Vec::from_iter(lines.map(|line| heading(line).unwrap_or(line))).join(" ");
    let line = match heading(first) {
        Some(heading) if heading.split(' ').count() > 2 || rest.is_empty() => heading.into(),
        Some(heading) => format!("{heading}: {rest}"),
        None => format!("{first} {rest}"),
    };
    Some(text::one_line(&line)).filter(|line| !line.is_empty())
}

fn heading(line: &str) -> Option<&str> {
    let heading = line.strip_prefix('#').filter(|rest| rest.starts_with(['#', ' ']))?.trim_start_matches(['#', ' ']);
    let labelled = heading.split_once(": ").filter(|(label, _)| is_stock(label.trim_end()));
    Some(labelled.map_or(heading, |(_, rest)| rest).trim_end_matches(':'))
}

fn is_stock(heading: &str) -> bool {
    STOCK_HEADINGS.iter().any(|stock| heading.eq_ignore_ascii_case(stock))
}

/// A slash command or a shell command, and its arguments.
fn command(prompt: &str) -> Option<(&str, &str)> {
    let (name, rest) = prompt.trim().split_once(char::is_whitespace).unwrap_or((prompt.trim(), ""));
    let is_command = name.starts_with('!') || name.strip_prefix('/').is_some_and(|name| !name.contains(['/', '.']));
    is_command.then_some((name, rest))
}

fn is_telling(prompt: &str) -> bool {
    prompt.trim().len() > ANSWER_BYTES
        && command(prompt).is_none_or(|(name, rest)| name.starts_with('/') && !rest.is_empty())
}

/// A line that is too long for a title, with its tickets and paths by name.
fn shortened(line: &str) -> String {
    if line.chars().count() <= TITLE_CHARS && !line.starts_with("http") && command(line).is_none() {
        return line.into();
    }
    let line = text::cut(line, 10 * TITLE_CHARS, "");
    if !line.contains('/') {
        return line.into();
    }
    let line = TICKET.replace_all(&line, |link: &Captures| match link.get(3) {
        Some(key) => key.as_str().to_owned(),
        None => format!("{}#{}", &link[1], &link[2]),
    });
    PATH.replace_all(&line, "$1$2").into()
}

/// A line cut to a title's length. One that is too long first loses a link at its start, and its lead-in.
fn fitted(mut line: &str) -> String {
    if line.chars().count() > TITLE_CHARS {
        let is_link = |word: &str| word.starts_with("https://") || word.starts_with("http://");
        line = line.split_once(' ').filter(|(first, rest)| is_link(first) && is_telling(rest)).map_or(line, |it| it.1);
        line = &line[LEAD_IN.find(line).map_or(0, |found| found.end())..];
    }
    text::headline(line, TITLE_CHARS)
}

fn without_tags(line: &str) -> &str {
    let mut line = line.trim();
    while let Some((_, rest)) = line.strip_prefix('<').and_then(|tag| tag.split_once('>')) {
        line = rest.trim_start();
    }
    while let Some((rest, _)) = line.strip_suffix('>').and_then(|tag| tag.rsplit_once("</")) {
        line = rest.trim_end();
    }
    line
}

fn without_boilerplate(line: &str) -> &str {
    match BOILERPLATE.iter().find_map(|start| line.strip_prefix(start)) {
        Some(rest) => rest.strip_prefix(':').unwrap_or_default().trim_start(),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_title_is_the_telling_part_of_a_prompt() {
        for (prompt, expected) in [
            ("Implement the following plan:\n\n# Plan: Cache the index\n\nFirst…", "Cache the index"),
            ("Implement the following plan: # Cache it", "Cache it"),
            ("# Plan\n## Context\nThe cache is cold", "The cache is cold"),
            ("## Bug\nThe cache is cold", "Bug: The cache is cold"),
            ("<teammate-message id=\"a\">\nReview\nthe diff</teammate-message>", "Review the diff"),
            ("New session - 2026-12-01T10:00:00.000Z", ""),
            ("#12 is Vec<T> slow?", "#12 is Vec<T> slow?"),
            ("/kit:build @notes/ada/plans/2026-03-20-warm-cache.md", "warm-cache.md (/build)"),
            ("/review 167", "/review 167"),
            ("/review https://example.com/ada/aviary/pull/6/files", "/review aviary#6"),
            ("https://example.com/ada/issue/AV-12/cold-cache is back", "AV-12 is back"),
            ("https://example.com/a/long/way/down/to/the/page/on/caches why is it cold?", "why is it cold?"),
            ("https://example.com/hooks/a/b.json", "https://example.com/hooks/a/b.json"),
            (
                "/home/ada/aviary/src/stores/memory/cache.rs is cold after every restart",
                "cache.rs is cold after every restart",
            ),
            ("Can you warm src/stores/cache.rs?", "Can you warm src/stores/cache.rs?"),
            (
                "Ok, can you please find out why the cache is cold after every restart?",
                "find out why the cache is cold after every restart?",
            ),
        ] {
            assert_eq!(of_prompt(prompt).unwrap_or_default(), expected, "{prompt}");
        }
    }

    #[test]
    fn a_chat_is_titled_by_its_first_telling_prompt() {
        for (said, expected) in [
            (&["/review", "=Which?", "181", "=Done", "Now fix the cache"][..], "Now fix the cache"),
            (&["/theme dark and wide", "!git pull --rebase", "=Pulled", "Fix the cache"], "Fix the cache"),
            (&["/review", "=Which?", "181"], "/review"),
            (&["/review the cache"], "the cache (/review)"),
        ] {
            let message = |text: &&str| match text.strip_prefix('=') {
                Some(reply) => json!({"role": "llm", "content": reply}),
                None => json!({"role": "user", "content": text}),
            };
            let chat = Chat::from_value(&json!({"messages": Vec::from_iter(said.iter().map(message))})).unwrap();
            assert_eq!(chat.title(), expected);
        }
    }

    #[test]
    fn a_fork_keeps_its_parents_title_only_where_its_prompt_says_too_little() {
        for (prompt, expected) in
            [("Try a queue", Some("Try a queue")), ("go on", Some("go on · Fix the cache")), ("Fix the cache", None)]
        {
            assert_eq!(of_fork("Fix the cache", prompt).as_deref(), expected);
        }
    }
}
