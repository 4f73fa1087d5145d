//! Splits a shell script into its simple commands, as far as is needed to see which text goes to which file. Nothing is
//! expanded, and a loop or a group is just the commands in it.

use std::iter::Peekable;
use std::str::Chars;

/// A program with its arguments, without their quotes.
#[derive(Debug, Default, PartialEq)]
pub struct Command {
    pub words: Vec<String>,
    /// Its here-document.
    pub input: Option<String>,
    /// The file that its output is redirected to.
    pub output: Option<String>,
    /// Whether its output is the next command's input.
    pub is_piped: bool,
    /// Whether it follows `||`, and so may not have run.
    pub is_fallback: bool,
}

type Script<'a> = Peekable<Chars<'a>>;

pub fn commands(script: &str) -> Vec<Command> {
    let (mut script, mut all) = (script.chars().peekable(), vec![Command::default()]);
    // The here-documents that start after this line: each one's command, and the word that ends it.
    let mut documents = Vec::new();
    while let Some(&next) = script.peek() {
        let last = all.len() - 1;
        if !is_operator(next) {
            all[last].words.extend(word(&mut script));
            continue;
        }
        script.next();
        match next {
            '>' => {
                let is_of_errors = all[last].words.pop_if(|word| word == "2").is_some();
                script.next_if(|it| matches!(it, '>' | '|'));
                let is_descriptor = script.next_if_eq(&'&').is_some();
                let target = word(&mut script).filter(|_| !is_of_errors && !is_descriptor);
                all[last].output = target.or(all[last].output.take());
            }
            '<' if script.next_if_eq(&'<').is_some() => {
                let is_string = script.next_if(|it| matches!(it, '<' | '-')) == Some('<');
                match word(&mut script) {
                    text if is_string => all[last].input = text,
                    end => documents.extend(end.map(|end| (last, end))),
                }
            }
            '<' => drop(word(&mut script)),
            _ => {
                let is_fallback = next == '|' && script.next_if_eq(&'|').is_some();
                all[last].is_piped = next == '|' && !is_fallback;
                for (command, end) in documents.drain(..if next == '\n' { documents.len() } else { 0 }) {
                    all[command].input = Some(document(&mut script, &end));
                }
                all.push(Command { is_fallback, ..Command::default() });
            }
        }
    }
    all.retain(|command| !command.words.is_empty());
    all
}

fn is_operator(character: char) -> bool {
    "\n;&|<>()".contains(character)
}

/// The next word, unless an operator or a comment comes first.
fn word(script: &mut Script) -> Option<String> {
    while script.next_if(|&it| it.is_whitespace() && it != '\n').is_some() {}
    if script.peek() == Some(&'#') {
        while script.next_if(|&it| it != '\n').is_some() {}
    }
    let mut word = None::<String>;
    while let Some(next) = script.next_if(|&it| !it.is_whitespace() && !is_operator(it)) {
        if next == '\\' && script.next_if_eq(&'\n').is_some() {
            continue;
        }
        let word = word.get_or_insert_default();
        match next {
            '\\' => word.extend(script.next()),
            '\'' => word.extend(script.by_ref().take_while(|&it| it != '\'')),
            '"' => {
                while let Some(quoted) = script.next().filter(|&it| it != '"') {
                    let escaped = (quoted == '\\').then(|| script.next_if(|&it| "\"\\$`".contains(it))).flatten();
                    word.push(escaped.unwrap_or(quoted));
                }
            }
            _ => word.push(next),
        }
    }
    word
}

fn document(script: &mut Script, end: &str) -> String {
    let mut text = String::new();
    while script.peek().is_some() {
        let line = String::from_iter(script.by_ref().take_while(|&it| it != '\n'));
        if line.trim() == end {
            break;
        }
        text.extend([&line, "\n"]);
    }
    text
}
