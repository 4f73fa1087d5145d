//! A chat as one self-contained HTML file. It has no script, and its content security policy forbids any.

mod code;
mod prose;

use pulldown_cmark_escape::escape_html;

use super::blocks::{Block, Step};
use super::document::{Document, OPEN_CODE_LINES, OPEN_FILES};
use crate::chat::Message;
use crate::{text, time};

const STYLE: &str = include_str!("style.css");
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
/// How each kind of image starts in base64. SVG is left out, since it is markup.
const IMAGES: [(&str, &str); 4] = [("iVBORw0KGg", "png"), ("/9j/", "jpeg"), ("R0lGOD", "gif"), ("UklGR", "webp")];

/// The HTML file's content. Its first two lines identify the chat.
pub fn write(document: &Document) -> String {
    let entry = &document.entry;
    let (id, title) = (escaped(&entry.save_id), escaped(&text::one_line(&entry.title)));
    let facts = [
        Some(entry.model.clone()),
        document.project.as_deref().map(|project| text::base_name(project).into()),
        Some(time::date_time(entry.updated_at)),
        document.range.map(|[first, last]| format!("messages {first} to {last}")),
        (!document.secrets.is_empty()).then(|| text::counted(document.secrets.len(), "secret", "secrets") + " masked"),
    ];
    let facts = escaped(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    let mut page = format!(
        r#"<!doctype html>
<html data-chat="{id}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<header>
<h1>{title}</h1>
<p>{facts}</p>
"#
    );
    if !document.changed.is_empty() {
        let files: String = document.changed.iter().map(|path| format!("<li>{}</li>\n", quoted(path))).collect();
        let (count, list) = (document.changed.len(), format!("<ul class=\"files\">\n{files}</ul>\n"));
        page += &details(&format!("Changed files: {count}"), count <= OPEN_FILES, &list);
    }
    page.extend(document.summary.iter().map(|summary| details("Summary", true, &prose::html(summary))));
    let mut open = "header";
    for section in &document.sections {
        if let Some(speaker) = &section.heading {
            let class = if speaker.starts_with("Me") { "me" } else { "llm" };
            page += &format!("</{open}>\n<section class=\"{class}\">\n<h2>{}</h2>\n", escaped(speaker));
            open = "section";
        }
        page.extend(section.blocks.iter().map(|block| html(block, section.message)));
    }
    page + &format!("</{open}>\n</body>\n</html>\n")
}

fn html(block: &Block, message: Option<&Message>) -> String {
    let line = block.line(quoted).unwrap_or_default();
    match block {
        Block::Text(text) => prose::html(text),
        Block::Reasoning(text) => details("Reasoning", false, &prose::html(text)),
        Block::Attachment { text, .. } => details(&line, false, &code::block("", text)),
        Block::Binary { name, .. } => match message.and_then(image_address) {
            Some(address) => format!("<p><img src=\"{address}\" alt=\"{}\"></p>\n", escaped(name)),
            None => details(&line, false, ""),
        },
        Block::Output(text) | Block::Call { arguments: text, .. } => output(text),
        Block::Step(shown) => step(&line, shown),
        Block::Stamp(stamp) => format!("<p class=\"stamp\">{stamp}</p>\n"),
    }
}

fn step(line: &str, step: &Step) -> String {
    let argument = |(name, text): (Option<&str>, &str)| {
        name.map(|name| format!("<p class=\"argument\">{}</p>\n", escaped(name))).unwrap_or_default()
            + &code::block("", text)
    };
    let arguments: String = step.arguments().map(argument).collect();
    let rest = arguments + &step.shown_output().map(|text| code::block("", text)).unwrap_or_default();
    let Some((language, code)) = step.code() else { return details(line, false, &rest) };
    // A short edit starts open, and what the tool said of it does not.
    let label = if step.shown_output().is_some() { "Output" } else { "Arguments" };
    let rest = if rest.is_empty() { rest } else { details(label, false, &rest) };
    details(line, code.lines().count() <= OPEN_CODE_LINES, &(code::block(language, &code) + &rest))
}

fn output(text: &str) -> String {
    details(&format!("Output, {}", text::counted(text.lines().count(), "line", "lines")), false, &code::block("", text))
}

fn quoted(plain: &str) -> String {
    format!("<code>{}</code>", escaped(plain))
}

/// A `line` of HTML that unfolds to show `html`; a plain line if `html` is empty.
fn details(line: &str, is_open: bool, html: &str) -> String {
    match html {
        "" => format!("<p class=\"label\">{line}</p>\n"),
        _ => format!("<details{}><summary>{line}</summary>\n{html}</details>\n", if is_open { " open" } else { "" }),
    }
}

/// An image's `data:` URL. The type is detected from the data, since the chat's own claim is not trusted.
fn image_address(message: &Message) -> Option<String> {
    let data: String = message.string_content()?.split_ascii_whitespace().collect();
    let (_, kind) = IMAGES.iter().find(|(start, _)| data.starts_with(start))?;
    let is_base64 = data.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    is_base64.then(|| format!("data:image/{kind};base64,{data}"))
}

/// Escapes text for an element or a quoted attribute.
fn escaped(plain: &str) -> String {
    let mut html = String::new();
    escape_html(&mut html, &text::terminal_safe(plain)).expect("memory takes every write");
    html
}
