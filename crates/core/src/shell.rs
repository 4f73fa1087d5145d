//! A command as one line for a shell, in which every argument stays text.

use std::collections::BTreeMap;

/// Like [`native`], for a command that runs in `folder` with these variables.
pub fn in_folder(folder: &str, variables: &BTreeMap<&str, String>, command: &[String]) -> String {
    if cfg!(windows) {
        let set = variables.iter().map(|(name, value)| format!("$env:{name} = '{}'; ", doubled(value)));
        let (folder, set) = (doubled(folder), String::from_iter(set));
        return format!("Set-Location -ErrorAction Stop -LiteralPath '{folder}'; {set}{}", powershell(command));
    }
    let set = variables.iter().map(|(name, value)| format!("{name}={value}"));
    let words = (!variables.is_empty()).then(|| "env".into()).into_iter().chain(set).chain(command.iter().cloned());
    format!("{} && {}", posix(&["cd".into(), folder.into()]), posix(&Vec::from_iter(words)))
}

/// For the shell that agents use on this system.
pub fn native(command: &[String]) -> String {
    if cfg!(windows) { powershell(command) } else { posix(command) }
}

/// For `sh` and its like.
pub fn posix(command: &[String]) -> String {
    // A backslash stands outside the quotes too, since within them fish takes it for an escape.
    let escaped = |it: char| if matches!(it, '\'' | '\\') { format!(r"'\{it}'") } else { it.into() };
    joined(command, "-_=/.@", |word| word.chars().map(escaped).collect())
}

/// For PowerShell.
pub fn powershell(command: &[String]) -> String {
    format!("& {}", joined(command, "-_=/.", doubled))
}

/// PowerShell takes typographic quotes for plain ones.
fn doubled(word: &str) -> String {
    ["'", "‘", "’", "‚", "‛"].iter().fold(word.to_owned(), |word, quote| word.replace(quote, &quote.repeat(2)))
}

fn joined(command: &[String], plain_marks: &str, escape: impl Fn(&str) -> String) -> String {
    let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || plain_marks.contains(it));
    let quoted = |word: &String| if is_plain(word) { word.clone() } else { format!("'{}'", escape(word)) };
    command.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[test]
fn powershell_gets_quotes_of_every_kind_as_text() {
    let command = [r"C:\Ada's $bin\cc-history.exe", "--dir=it’s", "catch-up"].map(String::from);
    assert_eq!(powershell(&command), r"& 'C:\Ada''s $bin\cc-history.exe' '--dir=it’’s' catch-up");
}
