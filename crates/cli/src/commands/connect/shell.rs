//! A command as one line for a shell, in which every argument stays text.

/// For the shell that agents use on this system.
pub fn native(command: &[String]) -> String {
    if cfg!(windows) { powershell(command) } else { posix(command) }
}

pub fn posix(command: &[String]) -> String {
    joined(command, |word| word.replace('\'', r"'\''"))
}

pub fn powershell(command: &[String]) -> String {
    // It takes typographic quotes for plain ones.
    let doubled = |word: &str| {
        ["'", "‘", "’", "‚", "‛"].iter().fold(word.to_owned(), |word, quote| word.replace(quote, &quote.repeat(2)))
    };
    format!("& {}", joined(command, doubled))
}

fn joined(command: &[String], escape: impl Fn(&str) -> String) -> String {
    let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "-_=/.".contains(it));
    let quoted = |word: &String| if is_plain(word) { word.clone() } else { format!("'{}'", escape(word)) };
    command.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[test]
fn powershell_gets_quotes_of_every_kind_as_text() {
    let command = [r"C:\Ada's $bin\cc-history.exe", "--dir=it’s", "catch-up"].map(String::from);
    assert_eq!(powershell(&command), r"& 'C:\Ada''s $bin\cc-history.exe' '--dir=it’’s' catch-up");
}
