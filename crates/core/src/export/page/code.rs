//! Code blocks, with classes for `style.css` to colour.

use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::escaped;

/// Grammars are slow, and on a long line some take time by its square. What is past these limits stays plain.
const MAX_PAGE_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 1000;

/// Names that have no grammar, each with the nearest that does.
#[rustfmt::skip]
const KIN: [(&str, &[&str]); 6] = [
    ("js", &["ts", "tsx", "typescript", "jsx", "mjs", "cjs", "mts"]),
    ("sh", &["shell", "console"]),
    ("json", &["jsonc", "jsonl", "json5"]),
    ("html", &["vue", "svelte", "astro"]),
    ("java", &["kt", "kotlin", "swift", "dart"]),
    ("cs", &["csharp"]),
];

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
/// The first that fits gives the class.
static CLASSES: LazyLock<[(Scope, &str); 9]> = LazyLock::new(|| {
    #[rustfmt::skip]
    let classes = [
        ("comment", "comment"), ("string", "string"), ("constant", "constant"), ("keyword", "keyword"),
        ("storage", "keyword"), ("entity", "name"), ("variable.function", "name"), ("markup.heading", "name"),
        ("support", "constant"),
    ];
    classes.map(|(scope, class)| (Scope::new(scope).expect("the name is valid"), class))
});

/// Highlights the code of one page.
#[derive(Default)]
pub struct Highlighter {
    bytes_done: usize,
}

impl Highlighter {
    /// `language` is a name or a file's extension.
    pub fn block(&mut self, language: &str, code: &str) -> String {
        let html = match language.to_lowercase().as_str() {
            "" | "text" | "txt" => None,
            "diff" | "patch" => Some(code.lines().map(diff_line).collect()),
            language => self.highlighted(language, code),
        };
        format!("<pre><code>{}</code></pre>\n", html.unwrap_or_else(|| escaped(code)))
    }

    fn highlighted(&mut self, language: &str, code: &str) -> Option<String> {
        if self.bytes_done + code.len() > MAX_PAGE_BYTES || code.lines().any(|line| line.len() > MAX_LINE_BYTES) {
            return None;
        }
        let language = KIN.iter().find(|(_, names)| names.contains(&language)).map_or(language, |(known, _)| known);
        let mut parser = ParseState::new(GRAMMARS.find_syntax_by_token(language)?);
        self.bytes_done += code.len();
        let (mut scopes, mut runs) = (ScopeStack::new(), Vec::<(Option<&str>, String)>::new());
        for line in code.split_inclusive('\n') {
            let changes = parser.parse_line(line, &GRAMMARS).ok()?;
            for (text, change) in ScopeRegionIterator::new(&changes, line) {
                scopes.apply(change).ok()?;
                match (class(&scopes), runs.last_mut()) {
                    _ if text.is_empty() => {}
                    (class, Some((last, run))) if class == *last => run.push_str(text),
                    (class, _) => runs.push((class, text.into())),
                }
            }
        }
        Some(runs.iter().map(|(class, text)| class.map_or_else(|| escaped(text), |class| span(class, text))).collect())
    }
}

fn class(scopes: &ScopeStack) -> Option<&'static str> {
    let class_of = |&scope| CLASSES.iter().find(|(kind, _)| kind.is_prefix_of(scope)).map(|(_, class)| *class);
    scopes.as_slice().iter().rev().find_map(class_of)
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
