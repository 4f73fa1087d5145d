//! The edit that a short program in Python, JavaScript or Ruby makes, judged by its string literals alone.

use std::collections::HashSet;

use super::{unescaped, until};

/// A literal is text to look for if it is assigned to a name that has one of these.
const SOUGHT_NAMES: [&str; 8] = ["old", "before", "search", "find", "pattern", "anchor", "marker", "target"];
/// Or if it, or its name, is the first argument of one of these.
const SEARCHES: [&str; 10] =
    ["replace", "replaceAll", "sub", "gsub", "find", "index", "indexOf", "count", "startswith", "split"];

#[derive(Default)]
pub struct Edit {
    /// The literals that look like a file's name.
    pub paths: Vec<String>,
    pub old: String,
    pub new: String,
}

pub fn edit(mut program: &str) -> Edit {
    let (mut edit, mut is_sought) = (Edit::default(), false);
    if !program
        .match_indices("write")
        .any(|(at, _)| !["stdout.", "stderr."].iter().any(|it| program[..at].ends_with(it)))
    {
        return edit;
    }
    let calls = program.match_indices('(').filter(|(at, _)| SEARCHES.contains(&last_name(&program[..*at])));
    let sought_names = HashSet::from_iter(calls.filter_map(|(at, _)| program[at + 1..].split(is_between_names).next()));
    let mut last_put = "";
    while let Some(start) = program.find(['"', '\'', '`', '#']) {
        let (code, mark) = (program[..start].trim_end_matches(['r', 'f', 'b']), &program[start..=start]);
        let triple = mark.repeat(3);
        let literal;
        (literal, program) = match program[start..].strip_prefix(&triple).filter(|_| mark != "#") {
            Some(rest) => rest.split_once(&triple).unwrap_or((rest, "")),
            None => {
                let mut rest = &program[start + 1..];
                (until(&mut rest, mark.chars().find(|&it| it != '#').unwrap_or('\n')), rest)
            }
        };
        if mark == "#" {
            continue;
        }
        // Literals with nothing between them are one.
        let goes_on = code.trim().trim_matches(['+', '\\']).is_empty();
        is_sought =
            if goes_on { is_sought } else { leads_to_a_search(code, &sought_names) } || program.starts_with(" in ");
        if is_path(literal) {
            edit.paths.push(literal.into());
            continue;
        }
        // A helper of the program's own is called with an anchor, and then with the anchor and more.
        if code.trim() == "," && !last_put.is_empty() && literal.contains(last_put) {
            edit.old.extend(["\n", &unescaped(last_put)]);
            edit.new.truncate(edit.new.len() - unescaped(last_put).len());
        }
        last_put = if is_sought { "" } else { literal };
        let text = if is_sought { &mut edit.old } else { &mut edit.new };
        text.extend([if goes_on { "" } else { "\n" }, &unescaped(literal)]);
    }
    edit.paths.sort();
    edit.paths.dedup();
    edit
}

fn is_between_names(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

fn last_name(code: &str) -> &str {
    code.trim_end().rsplit(is_between_names).next().unwrap_or("")
}

fn leads_to_a_search(code: &str, sought_names: &HashSet<&str>) -> bool {
    let bare = code.trim_end_matches(|it: char| it == '(' || it == '\\' || it.is_whitespace());
    match bare.strip_suffix('=') {
        Some(comparison) if comparison.ends_with('=') => true,
        Some(name) if sought_names.contains(last_name(name)) => !last_name(name).is_empty(),
        Some(name) => SOUGHT_NAMES.iter().any(|sought| last_name(name).to_lowercase().contains(sought)),
        None => SEARCHES.contains(&last_name(bare)),
    }
}

fn is_path(literal: &str) -> bool {
    let is_plain = |it: char| it.is_alphanumeric() || "/._-+@~[]".contains(it);
    literal.chars().all(is_plain)
        && literal.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
}
