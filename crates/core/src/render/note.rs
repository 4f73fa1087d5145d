//! A chat as a Markdown note with YAML front matter.

use pulldown_cmark::{Event, Parser};
use serde_json::{Value, json};

use super::blocks::{Block, Step};
use super::document::{Document, OPEN_CODE_LINES, OPEN_FILES};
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
        ("project", json!(document.project)),
        ("pinned", json!(entry.pinned.then_some(true))),
        ("forked_from", json!(entry.parent)),
        ("messages", json!(document.range)),
    ];
    let front_matter: String = fields.iter().map(|(name, value)| yaml_line(name, value)).collect();
    let mut body = Body::default();
    body.add(&format!("# {}", literal(&entry.title)));
    let files: Vec<_> = document.changed.iter().map(|path| transcript::code_span(&text::one_line(path))).collect();
    match files.len() {
        0 => {}
        1..=OPEN_FILES => body.add(&format!("Changed files: {}", files.join(", "))),
        count => body.fold(&format!("Changed files: {count}"), &files.join(", ")),
    }
    if let Some(summary) = &document.summary {
        body.add(&format!("## Summary\n\n{}", transcript::quoted(&text::terminal_safe(summary))));
    }
    for section in &document.sections {
        section.heading.iter().for_each(|heading| body.add(&format!("## {heading}")));
        section.blocks.iter().for_each(|block| body.block(block));
    }
    body.flush();
    format!("---\n{}---\n\n{}\n", text::terminal_safe(&front_matter), body.done.join("\n\n"))
}

/// Markdown in which only our own tags are HTML.
#[derive(Default)]
struct Body {
    done: Vec<String>,
    /// The Markdown since our last tag. It is escaped as a whole, since one block can change how the next is parsed.
    pending: Vec<String>,
}

impl Body {
    fn block(&mut self, block: &Block) {
        transcript::line(block).iter().for_each(|line| self.add(line));
        let safe = text::terminal_safe;
        match block {
            // Tags are escaped first: a fence right after a live tag counts as HTML, and would be closed wrongly.
            Block::Text(said) => self.add(&markdown::closed(&without_html(safe(said)))),
            Block::Reasoning(thought) => self.fold("Reasoning", &transcript::quoted(&safe(thought))),
            Block::Attachment { text, .. } => self.fold(&lines(text), &safe(&transcript::fenced(text))),
            Block::Output(text) => self.fold(&format!("Output, {}", lines(text)), &safe(&transcript::fenced(text))),
            Block::Step(step) => self.step(step),
            Block::Stamp(stamp) => self.tag(format!("<sub>{stamp}</sub>")),
            Block::Binary { .. } | Block::Call { .. } => {}
        }
    }

    fn step(&mut self, step: &Step) {
        if let Some(code) = transcript::code(step, Detail::Full) {
            match code.lines().count().saturating_sub(2) {
                ..=OPEN_CODE_LINES => self.add(&code),
                count => self.fold(&format!("{count} lines"), &code),
            }
        }
        let mut folded = transcript::arguments(step);
        let label = match step.shown_output() {
            Some(output) if folded.is_empty() => format!("Output, {}", lines(output)),
            Some(output) => format!("Arguments and output, {}", lines(output)),
            None if folded.is_empty() => return,
            None => "Arguments".into(),
        };
        folded.extend(step.shown_output().map(transcript::fenced));
        self.fold(&label, &text::terminal_safe(&folded.join("\n\n")));
    }

    fn add(&mut self, markdown: &str) {
        self.pending.push(markdown.into());
    }

    /// `label` is HTML, and so must not come from the chat.
    fn fold(&mut self, label: &str, markdown: &str) {
        self.tag(format!("<details><summary>{label}</summary>"));
        self.add(markdown);
        self.tag("</details>".into());
    }

    fn tag(&mut self, html: String) {
        self.flush();
        self.done.push(html);
    }

    fn flush(&mut self) {
        let markdown = std::mem::take(&mut self.pending).join("\n\n");
        self.done.extend((!markdown.is_empty()).then(|| markdown::closed(&without_html(markdown))));
    }
}

fn lines(text: &str) -> String {
    text::counted(text.trim_end().lines().count(), "line", "lines")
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
    fn no_text_becomes_html_or_hides_a_fold() {
        let pieces =
            ["<x>", "</details>", "<!--", "\n", "\n\n", "```", "````", "~~~", "`", "- ", "> ", "  ", "    ", "a"];
        let mut random = fastrand::Rng::with_seed(26);
        for _ in 0..3000 {
            let mut text = || (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let attachment = Block::Attachment { name: text(), text: text(), is_update: false };
            let blocks =
                [Block::Text(text()), Block::Text(text()), Block::Reasoning(text()), Block::Text(text()), attachment];
            let mut body = Body::default();
            blocks.iter().for_each(|block| body.block(block));
            let note = body.done.join("\n\n");
            let is_html = |event: &Event| matches!(event, Event::Html(_) | Event::InlineHtml(_));
            assert_eq!(Parser::new(&note).filter(is_html).count(), 4, "{note}");
        }
    }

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
