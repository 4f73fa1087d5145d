//! A chat as one self-contained HTML file. It has no script, and its content security policy forbids any.

mod code;
mod prose;

use pulldown_cmark_escape::escape_html;

use super::blocks::Block;
use super::document::Document;
use crate::chat::Message;
use crate::{text, time};

const STYLE: &str = include_str!("style.css");
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
/// How each kind of image starts in base64. SVG is left out, since it is markup.
const IMAGES: [(&str, &str); 4] = [("iVBORw0KGg", "png"), ("/9j/", "jpeg"), ("R0lGOD", "gif"), ("UklGR", "webp")];
const HINT_CHARS: usize = 120;
/// A longer file or diff starts collapsed.
const OPEN_LINES: usize = 60;

/// The HTML file's content. Its first two lines identify the chat.
pub fn write(document: &Document) -> String {
    let entry = &document.entry;
    let (id, title) = (escaped(&entry.save_id), escaped(&text::one_line(&entry.title)));
    let facts = [
        Some(entry.model.clone()),
        entry.project_name().map(Into::into),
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
    page.extend(document.summary.iter().map(|summary| details("Summary", "", true, &prose::html(summary))));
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
    match block {
        Block::Text(text) => prose::html(text),
        Block::Reasoning(text) => details("Reasoning", "", false, &prose::html(text)),
        Block::Attachment { name, text } => details("Attached", name, false, &code::block("", text)),
        Block::Binary { name, is_image } => match message.and_then(image_address) {
            Some(address) => format!("<p><img src=\"{address}\" alt=\"{}\"></p>\n", escaped(name)),
            None => details(if *is_image { "Image" } else { "Document" }, name, false, ""),
        },
        Block::Output(text) => {
            details("Output", &text::counted(text.lines().count(), "line", "lines"), false, &code::block("", text))
        }
        Block::Call { tool, arguments, long } => {
            let hint = long.first().filter(|_| arguments.is_empty()).map_or(arguments, |(_, text)| text);
            let mut shown = if arguments.is_empty() { String::new() } else { code::block("json", arguments) };
            shown
                .extend(long.iter().map(|(name, text)| format!("<p>{}</p>\n{}", escaped(name), code::block("", text))));
            details(tool, &text::headline(hint, HINT_CHARS), false, &shown)
        }
        Block::Edit { tool, edit } => {
            let (language, text) = edit.code().unwrap_or_default();
            let shown = if text.is_empty() { String::new() } else { code::block(language, &text) };
            details(tool, &edit.caption(), text.lines().count() <= OPEN_LINES, &shown)
        }
    }
}

/// A line that unfolds to show `html`; a plain line if `html` is empty.
fn details(label: &str, hint: &str, is_open: bool, html: &str) -> String {
    let line = format!("<b>{}</b> {}", escaped(label), escaped(hint));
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
