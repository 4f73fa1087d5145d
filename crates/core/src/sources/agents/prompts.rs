//! Prompt clean-up: separates what a person typed from what an agent has added, and makes titles from it.

use crate::chat::{Chat, Turn};
use crate::text;

/// Elements that an agent, or an editor that drives it, puts before a prompt.
const PREAMBLES: [&str; 7] = [
    "system-reminder",
    "system_reminder",
    "system-instruction",
    "system_instruction",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
];
const REMINDER: [&str; 2] = ["\n<system-reminder>", "</system-reminder>"];
/// Commands that only steer the agent: the first whatever their arguments, and the second without any.
const STEERING: [&[&str]; 2] =
    [&["/compact", "/model", "/resume", "/config"], &["/clear", "/exit", "/quit", "/ide", "/login"]];
/// Boilerplate with which many unrelated sessions start.
const BOILERPLATE: [&str; 4] =
    ["Implement the following plan", "PLEASE IMPLEMENT THIS PLAN", "This session is being continued", "New session - "];
const TITLE_CHARS: usize = 60;

/// What is inside the element `tag`, and what follows it, if `text` starts with one.
pub fn element<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str)> {
    let rest = text.trim_start().strip_prefix('<')?.strip_prefix(tag).filter(|rest| rest.starts_with(['>', ' ']))?;
    rest.split_once('>')?.1.split_once(&format!("</{tag}>"))
}

/// `text` less the reminders that Claude Code appends, each on lines of its own.
pub fn without_reminders(mut text: &str) -> &str {
    while let Some((before, inside)) =
        text.trim_end().strip_suffix(REMINDER[1]).and_then(|it| it.rsplit_once(REMINDER[0]))
        && !inside.contains(REMINDER[1])
        && !before.trim().is_empty()
    {
        text = before.trim_end();
    }
    text
}

/// `text` less the [`PREAMBLES`] at its start and the reminders at its end. Anywhere else the user has typed them.
pub fn without_additions(mut text: &str) -> &str {
    let is_apart = |rest: &str| rest.is_empty() || rest.starts_with(['\n', '\r', '<']);
    while let Some((_, rest)) = PREAMBLES.iter().find_map(|tag| element(text, tag)).filter(|(_, rest)| is_apart(rest)) {
        text = rest;
    }
    without_reminders(text).trim()
}

/// A prompt as the user typed it; none if that was nothing, or a command that only steers the agent.
pub fn typed(prompt: &str) -> Option<String> {
    let text = without_additions(prompt);
    // Claude Code writes a command as elements, in any order.
    let is_command = ["command-name", "command-message"].iter().any(|tag| element(text, tag).is_some());
    let inside = |tag: &str| Some(element(&text[text.find(&format!("<{tag}>"))?..], tag)?.0);
    let arguments = || text.split_once("<command-args>")?.1.rsplit_once("</command-args>").map(|(inside, _)| inside);
    let typed = match (is_command.then(|| inside("command-name")).flatten(), element(text, "bash-input")) {
        (Some(command), _) => format!("{command} {}", arguments().unwrap_or_default()).trim().into(),
        (_, Some((command, ""))) => format!("!{command}"),
        _ => text.to_owned(),
    };
    let command = typed.split_whitespace().next()?;
    let is_whole = is_command || command == typed;
    let only_steers = (is_whole && STEERING[0].contains(&command)) || STEERING[1].contains(&&*typed);
    (!only_steers).then_some(typed)
}

/// Whether `text` is a command without arguments, or one that steers the agent whatever its arguments.
pub fn only_steers(text: &str) -> bool {
    let is_bare =
        text.strip_prefix('/').is_some_and(|name| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c)));
    is_bare || text.split_whitespace().next().is_some_and(|command| STEERING[0].contains(&command))
}

/// A title from the start of `text`, without wrapper tags and boilerplate.
pub fn title(text: &str) -> Option<String> {
    let start = text::cut(text, 4000, "");
    let mut lines = start.lines().map(|line| without_boilerplate(without_tags(line))).filter(|line| !line.is_empty());
    let first = lines.next()?;
    let title = match first.strip_prefix('#').filter(|heading| heading.starts_with(['#', ' '])) {
        Some(heading) => heading.trim_start_matches(['#', ' ']).trim_start_matches("Plan: ").to_owned(),
        None => lines.fold(first.to_owned(), |title, line| title + " " + line),
    };
    Some(text::headline(&title, TITLE_CHARS)).filter(|title| !title.is_empty())
}

/// A title from the first meaningful prompt; failing that, from any other or from a reply.
pub fn opening(chat: &Chat) -> String {
    let is_command = |text: &str| {
        let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        text.starts_with('!') || name.is_some_and(|name| !name.contains(['/', '.']))
    };
    // A command that the model did not answer has changed a setting, or the like.
    let counts =
        |turn: &&Turn| turn.replies().next().is_some() || !turn.prompt.is_some_and(|it| is_command(&it.1.text()));
    let turns = chat.turns();
    let prompts = turns.iter().filter(counts).filter_map(|turn| Some(turn.prompt?.1));
    // A very short prompt is an answer, such as "yes".
    let is_telling =
        |text: &str| text.len() > 6 && !(is_command(text) && (text.starts_with('!') || !text.contains(' ')));
    let others = turns.iter().filter(counts).flat_map(Turn::iter).filter(|it| it.is_said() && it.is_visible());
    let mut texts = prompts.filter(|prompt| is_telling(&prompt.text())).chain(others).map(|message| message.text());
    texts.find_map(|text| title(&text)).unwrap_or_else(|| "Untitled session".into())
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
    use super::*;

    #[test]
    fn only_what_was_typed_is_left_of_a_prompt() {
        for (prompt, expected) in [
            ("<ide_opened_file>a.rs</ide_opened_file>\nWhy?\n<system-reminder>x</system-reminder>", Some("Why?")),
            ("<system-reminder>x</system-reminder>", None),
            ("<command-name>/fix</command-name>\n<command-args>the cache</command-args>", Some("/fix the cache")),
            ("<command-message>clear</command-message><command-name>/clear</command-name>", None),
            ("<command-name>/model</command-name><command-args>default</command-args>", None),
            ("<bash-input>ls</bash-input>", Some("!ls")),
            ("Cut <system-reminder> out\n<system-reminder>x</system-reminder>", Some("Cut <system-reminder> out")),
        ] {
            assert_eq!(typed(prompt).as_deref(), expected, "{prompt}");
        }
    }

    #[test]
    fn a_tag_that_the_user_typed_stays() {
        for prompt in [
            "What is <command-name>x</command-name>?",
            "<system-reminder>x</system-reminder> is in my log. Why?",
            "Parse <system-reminder>x</system-reminder>",
            "Given\n<ide_selection>x</ide_selection>\nand\n<system-reminder>y</system-reminder>\nwhat then?",
            "<environment_context>x</environment_context>\nWhat is this?",
        ] {
            assert_eq!(typed(prompt).as_deref(), Some(prompt));
        }
    }

    #[test]
    fn a_title_is_no_tag_and_no_stock_opening() {
        for (text, expected) in [
            ("Implement the following plan:\n\n# Plan: Cache the index\n\nFirst…", Some("Cache the index")),
            ("Implement the following plan: # Cache it", Some("Cache it")),
            ("<teammate-message id=\"a\">\nReview\nthe diff</teammate-message>", Some("Review the diff")),
            ("New session - 2026-12-01T10:00:00.000Z", None),
            ("#12 is Vec<T> slow?", Some("#12 is Vec<T> slow?")),
        ] {
            assert_eq!(title(text).as_deref(), expected, "{text}");
        }
    }
}
