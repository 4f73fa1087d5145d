//! A chat as a Markdown note with YAML front matter.

use pulldown_cmark::{Event, Parser};
use serde_json::{Value, json};

use super::blocks::Block;
use super::document::Document;
use super::transcript::{self, Detail};
use crate::{markdown, text, time};

/// JSON allows these unescaped. YAML refuses them, or reads them as line ends.
const UNFIT_FOR_YAML: [char; 5] = ['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'];

/// The note's content. Its first two lines identify the chat.
pub fn write(document: &Document) -> String {
    let (entry, moment) = (&document.entry, |time| time::format(time, "%Y-%m-%dT%H:%M:%S%:z"));
    let fields = [
        ("id", json!(entry.save_id)),
        ("title", json!(text::one_line(&entry.title))),
        ("created", json!(document.created_at.map(moment))),
        ("updated", json!(moment(entry.updated_at))),
        ("adapter", json!(entry.adapter)),
        ("model", json!(entry.model)),
        ("project", json!(entry.project())),
        ("pinned", json!(entry.pinned.then_some(true))),
        ("forked_from", json!(entry.parent)),
        ("messages", json!(document.range)),
    ];
    let front_matter: String = fields.iter().map(|(name, value)| yaml_line(name, value)).collect();
    let quote = |summary: &String| markdown::closed(summary).lines().map(|line| format!("> {line}\n")).collect();
    let summary = document.summary.as_ref().map(quote).map(|quoted: String| format!("## Summary\n\n{quoted}"));
    let mut blocks = vec![format!("# {}", literal(&entry.title))];
    blocks.extend(summary.map(|summary| text::terminal_safe(summary.trim_end())));
    for section in &document.sections {
        blocks.extend(section.heading.as_ref().map(|heading| format!("## {heading}")));
        blocks.extend(section.blocks.iter().map(|block| match block {
            Block::Edit { .. } => transcript::markdown(block, Detail::Full),
            // Tags are escaped first: a fence right after a live tag counts as HTML, and would be closed wrongly.
            Block::Text(said) => markdown::closed(&without_html(text::terminal_safe(said))),
            _ => text::terminal_safe(&transcript::markdown(block, Detail::Full)),
        }));
    }
    format!("---\n{}---\n\n{}\n", text::terminal_safe(&front_matter), without_html(blocks.join("\n\n")))
}

/// One line of front matter; empty for a null. JSON's quoting is valid YAML.
fn yaml_line(name: &str, value: &Value) -> String {
    let line = if value.is_null() { String::new() } else { format!("{name}: {value}\n") };
    UNFIT_FOR_YAML.iter().fold(line, |line, &unfit| line.replace(unfit, &format!("\\u{:04x}", unfit as u32)))
}

/// Plain text as one line of Markdown that reads the same.
fn literal(plain: &str) -> String {
    let escape = |c| "\\`*_[]<&#~".contains(c).then_some('\\').into_iter().chain([c]);
    text::one_line(plain).chars().flat_map(escape).collect()
}

/// Escapes HTML outside code blocks and spans, since a viewer would hide `Vec<String>` and run `<script>`.
pub(super) fn without_html(mut markdown: String) -> String {
    // Text after an escaped block is parsed differently, and can turn out to be HTML itself.
    loop {
        let (mut escaped, mut at, mut is_fenced) = (String::new(), 0, false);
        for (event, range) in Parser::new(&markdown).into_offset_iter() {
            let html = markdown[range.clone()].trim_start();
            let replacement = match event {
                Event::InlineHtml(_) => markdown[range.clone()].replace('<', "&lt;"),
                // Escape only the tag that opens the block: the next pass sees which of the rest is code.
                Event::Html(_) if html.starts_with('<') && !is_fenced => {
                    markdown[range.clone()].replacen('<', "&lt;", 1)
                }
                other => {
                    is_fenced = matches!(other, Event::Html(_)) && is_fenced != html.starts_with("```");
                    continue;
                }
            };
            if range.start >= at {
                escaped += &markdown[at..range.start];
                escaped += &replacement;
                at = range.end;
            }
        }
        escaped += &markdown[at..];
        if escaped == markdown {
            return markdown;
        }
        markdown = escaped;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_is_text_and_code_is_untouched() {
        let code = "`<b>`\n\n```html\n<script>\n```\n\na < b";
        assert_eq!(without_html(code.into()), code);
        assert_eq!(
            without_html("<details>\n<b>`<i>`</b>\n```\n<p>Vec<T>\n```\n</details>".into()),
            "&lt;details>\n&lt;b>`<i>`&lt;/b>\n```\n<p>Vec<T>\n```\n&lt;/details>"
        );
        assert_eq!(
            without_html("a Vec<T>\n\n<script>\nx\n</script>".into()),
            "a Vec&lt;T>\n\n&lt;script>\nx\n&lt;/script>"
        );
    }
}
