//! Prompt clean-up: separates what a person typed from what an agent has added.

use crate::chat::{Chat, local_title};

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

/// A session's local title.
pub fn opening(chat: &Chat) -> String {
    local_title::of_chat(chat).unwrap_or_else(|| "Untitled session".into())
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
}
