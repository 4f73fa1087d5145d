//! Highlights code blocks with classes for `style.css` to colour. One pass guesses comments, strings, numbers, keywords
//! and calls: grammar engines are heavy to build, and do not run in linear time.

use super::escaped;

struct Family {
    /// The languages' names and file extensions, separated by spaces.
    names: &'static str,
    /// How each kind of comment starts and ends.
    comments: &'static [(&'static str, &'static str)],
    /// String delimiters. Only triple quotes and the backtick can span lines.
    quotes: &'static [&'static str],
}

const SLASHES: &[(&str, &str)] = &[("//", "\n"), ("/*", "*/")];

#[rustfmt::skip]
const FAMILIES: [Family; 8] = [
    Family {
        names: "c h cc cpp hpp c++ cs csharp java kt kotlin scala swift dart go js javascript jsx mjs cjs ts typescript \
            tsx php zig proto json jsonc jsonl json5 groovy gradle",
        comments: SLASHES, quotes: &["\"\"\"", "\"", "'", "`"],
    },
    Family { names: "rs rust", comments: SLASHES, quotes: &["\""] },
    Family { names: "css scss less", comments: &[("/*", "*/")], quotes: &["\"", "'"] },
    Family {
        names: "py python rb ruby sh bash zsh fish shell console yaml yml toml ini conf env make makefile dockerfile nix \
            tf hcl r pl perl ex exs elixir jl julia ps1 powershell graphql",
        comments: &[("#", "\n")], quotes: &["\"\"\"", "'''", "\"", "'"],
    },
    Family { names: "lua luau", comments: &[("--[[", "]]"), ("--", "\n")], quotes: &["\"", "'"] },
    Family { names: "sql hs haskell elm", comments: &[("--", "\n"), ("/*", "*/")], quotes: &["\"", "'"] },
    Family { names: "html xml svg vue svelte astro", comments: &[("<!--", "-->")], quotes: &["\""] },
    Family { names: "lisp el clj clojure scm fnl fennel", comments: &[(";", "\n")], quotes: &["\""] },
];

const KEYWORDS: &str = "and as async await break case catch class const continue def defer do done elif else elseif end \
    enum esac except export extends fi finally fn for from func function if impl implements import in interface is \
    lambda let local loop match mod mut namespace new not or package private protected pub public raise return static \
    struct switch then throw trait try type unless until use using var void when where while with yield \
    ALTER AND AS BY CREATE DELETE DROP FROM GROUP INDEX INSERT INTO JOIN LIMIT NOT ON OR ORDER SELECT SET TABLE UPDATE \
    VALUES WHERE";
const CONSTANTS: &str = "true false null nil undefined self this True False None NULL";

/// `language` is a name or a file's extension.
pub fn block(language: &str, code: &str) -> String {
    let language = language.to_lowercase();
    let html = match FAMILIES.iter().find(|family| is_among(family.names, &language)) {
        Some(family) => family.highlighted(code),
        None if is_among("diff patch", &language) => code.lines().map(diff_line).collect(),
        None => escaped(code),
    };
    format!("<pre><code>{html}</code></pre>\n")
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl Family {
    fn highlighted(&self, code: &str) -> String {
        let (mut html, mut plain_from, mut at) = (String::new(), 0, 0);
        while at < code.len() {
            let (length, class) = self.token(&code[..at], &code[at..]);
            if let Some(class) = class {
                html.extend([escaped(&code[plain_from..at]), span(class, &code[at..at + length])]);
                plain_from = at + length;
            }
            at += length;
        }
        html + &escaped(&code[plain_from..])
    }

    /// The length and the CSS class of the token at the start of `rest`.
    fn token(&self, before: &str, rest: &str) -> (usize, Option<&'static str>) {
        // Not the `//` of an address, the `#` of `$#`, or the apostrophe of "don't".
        let is_apart = !before.ends_with(|last| is_in_word(last) || matches!(last, ':' | '$' | '\\'));
        if let Some((start, end)) = self.comments.iter().find(|(start, _)| is_apart && rest.starts_with(start)) {
            let length = rest[start.len()..].find(end).map(|inner| start.len() + inner + end.trim_end().len());
            return (length.unwrap_or(rest.len()), Some("comment"));
        }
        let opens = |quote: &&&str| rest.starts_with(**quote) && (**quote != "'" || !before.ends_with(is_in_word));
        if let Some(quote) = self.quotes.iter().find(opens) {
            return (string_length(rest, quote), Some("string"));
        }
        let (word, after) = rest.split_at(rest.find(|next| !is_in_word(next)).unwrap_or(rest.len()));
        let class = match word {
            "" => return (rest.chars().next().map_or(1, char::len_utf8), None),
            _ if word.starts_with(|first: char| first.is_ascii_digit()) || is_among(CONSTANTS, word) => "constant",
            _ if !before.ends_with(['.', '-', '/']) && is_among(KEYWORDS, word) => "keyword",
            _ if after.starts_with('(') || before.ends_with('<') || before.ends_with("</") => "name",
            _ => return (word.len(), None),
        };
        (word.len(), Some(class))
    }
}

/// The length of the string literal at the start of `code`. An unclosed one-line string ends with its line.
fn string_length(code: &str, quote: &str) -> usize {
    let (bytes, mut at) = (code.as_bytes(), quote.len());
    while at < bytes.len() {
        match bytes[at] {
            b'\\' => at += 2,
            b'\n' if matches!(quote, "\"" | "'") => return at,
            _ if bytes[at..].starts_with(quote.as_bytes()) => return at + quote.len(),
            _ => at += 1,
        }
    }
    bytes.len()
}

fn diff_line(line: &str) -> String {
    let class = match line.as_bytes().first() {
        Some(b'+') => "added",
        Some(b'-') => "removed",
        Some(b'@') => "hunk",
        _ => "kept",
    };
    span(class, &format!("{line}\n"))
}

fn span(class: &str, text: &str) -> String {
    format!("<span class=\"{class}\">{}</span>", escaped(text))
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;

    #[test]
    fn each_kind_of_token_has_its_class() {
        let expected =
            [span("keyword", "return"), span("name", "f"), span("string", r"'a\' -- b'"), span("constant", "2")];
        let [keyword, name, string, constant] = expected;
        let line = format!("{keyword} {name}({string}, x.end, {constant}) {}", span("comment", "-- it's"));
        assert_eq!(
            block("Lua", "return f('a\\' -- b', x.end, 2) -- it's\ny"),
            format!("<pre><code>{line}\ny</code></pre>\n")
        );
    }

    #[test]
    fn highlighting_changes_no_text() {
        let pieces =
            ["\"", "'", "`", "\\", "語", "\n", "//", "/*", "*/", "#", "--[[", "<!--", "if", " ", "1", "(", "<"];
        let (tags, mut random) = (Regex::new("<[^>]*>").unwrap(), fastrand::Rng::with_seed(16));
        for language in FAMILIES.iter().filter_map(|family| family.names.split(' ').next()).cycle().take(2000) {
            let code: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(tags.replace_all(&block(language, &code), ""), escaped(&code) + "\n");
        }
    }
}
