//! Prompt clean-up: separates what a person typed from what an agent has added, and makes titles from it.

use crate::chat::Chat;
use crate::text;

/// Elements that an agent adds to a prompt or to a tool's result.
const INJECTED: [&str; 22] = [
    "system-reminder",
    "system_reminder",
    "system-instruction",
    "system_instruction",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "command-message",
    "local-command-caveat",
    "local-command-stdout",
    "local-command-stderr",
    "task-notification",
    "session-start-hook",
    "bash-stdout",
    "bash-stderr",
    "environment_context",
    "user_instructions",
    "recommended_plugins",
    "subagent_notification",
    "turn_aborted",
    "session_context",
    "hook_context",
];
/// The starts of messages that have the user's role but that the user did not type.
const NOT_TYPED: [&str; 5] =
    ["[Request interrupted", "Tool loaded.", "Operation stopped by hook", "# AGENTS.md instructions", "<skill>"];
const CONTROL_COMMANDS: [&str; 9] =
    ["/clear", "/exit", "/quit", "/ide", "/compact", "/model", "/login", "/resume", "/config"];
/// Boilerplate with which many unrelated sessions start.
const BOILERPLATE: [&str; 4] =
    ["Implement the following plan", "PLEASE IMPLEMENT THIS PLAN", "This session is being continued", "New session - "];
const TITLE_CHARS: usize = 60;

/// `text` less the elements that an agent has added.
pub fn without_injections(text: &str) -> String {
    INJECTED.iter().fold(text.to_owned(), |text, tag| {
        let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
        if !text.contains(&open) {
            return text;
        }
        // From each closing tag back to the nearest opening one, since an earlier one is only mentioned.
        let kept = text.split_inclusive(&close).map(|part| {
            part.rsplit_once(&open).filter(|(_, inner)| inner.ends_with(&close)).map_or(part, |(before, _)| before)
        });
        String::from_iter(kept).trim_end().into()
    })
}

/// The part of a prompt that the user typed, if any.
pub fn typed(prompt: &str) -> Option<String> {
    let text = without_injections(prompt);
    let inside = |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0);
    let typed = match (inside("command-name"), inside("bash-input")) {
        _ if !text.trim_start().starts_with('<') => text.clone(),
        (Some(command), _) if CONTROL_COMMANDS.contains(&command) => return None,
        (Some(command), _) => format!("{command} {}", inside("command-args").unwrap_or_default()),
        (_, Some(command)) => format!("!{command}"),
        _ => text.clone(),
    };
    let typed = typed.trim();
    let is_noise = NOT_TYPED.iter().any(|start| typed.starts_with(start)) || CONTROL_COMMANDS.contains(&typed);
    (!typed.is_empty() && !is_noise).then(|| typed.into())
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

/// A title from the first meaningful prompt; failing that, from a command or a reply.
pub fn opening(chat: &Chat) -> String {
    let is_command = |text: &str| text.starts_with('!') || (text.starts_with('/') && !text.contains(' '));
    // A very short prompt is an answer, such as "yes".
    let meaningful = chat.prompts().filter(|prompt| prompt.content_bytes() > 6 && !is_command(&prompt.text()));
    let others = chat.messages.iter().filter(|message| message.is_said() && message.is_visible());
    meaningful.chain(others).find_map(|message| title(&message.text())).unwrap_or_else(|| "Untitled session".into())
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
            ("<ide_opened_file>a.rs</ide_opened_file>\nWhy?<system-reminder>x</system-reminder>", Some("Why?")),
            ("<command-name>/fix</command-name>\n<command-args>the cache</command-args>", Some("/fix the cache")),
            ("<command-message>clear</command-message><command-name>/clear</command-name>", None),
            ("<command-name>/model</command-name><command-args>default</command-args>", None),
            ("<bash-input>ls</bash-input>", Some("!ls")),
            ("<local-command-stdout>Bye</local-command-stdout>", None),
            ("[Request interrupted by user]", None),
            ("What is <command-name>x</command-name>?", Some("What is <command-name>x</command-name>?")),
            ("Parse <system-reminder> tags", Some("Parse <system-reminder> tags")),
            ("Cut <system-reminder> out\n<system-reminder>x</system-reminder>", Some("Cut <system-reminder> out")),
        ] {
            assert_eq!(typed(prompt).as_deref(), expected, "{prompt}");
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
