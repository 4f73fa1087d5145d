//! A chat's Markdown as HTML, in which only Markdown syntax has an effect and embedded HTML has none.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::code;
use crate::render::note::without_html;
use crate::text;

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);
const SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

/// HTML in `markdown` is shown as text, an image becomes a link, and a link that is not to the web becomes text.
pub fn html(markdown: &str) -> String {
    let (mut markdown, mut events) = (text::terminal_safe(markdown), Vec::new());
    // HTML ends at a blank line, which would cut in two a code block that follows a tag.
    if Parser::new(&markdown).any(|event| matches!(event, Event::Html(line) if line.trim_start().starts_with("```"))) {
        markdown = without_html(markdown);
    }
    // For each open link, its address if the link is to be shown as text.
    let mut links = Vec::new();
    let mut parser = Parser::new_ext(&markdown, OPTIONS);
    while let Some(event) = parser.next() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = kind { info } else { "".into() };
                let language = info.split([' ', ',', ':']).next().unwrap_or_default();
                events.push(Event::Html(code::block(language, &text_of_block(&mut parser)).into()));
            }
            Event::Start(Tag::HtmlBlock) => {
                events.push(Event::Html(code::block("", &text_of_block(&mut parser)).into()));
            }
            Event::Html(text) | Event::InlineHtml(text) => events.push(Event::Text(text)),
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let is_scheme =
                    |it: &&str| dest_url.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it));
                if link_type == LinkType::Email || SCHEMES.iter().any(is_scheme) {
                    links.push(None);
                    events.push(Event::Start(Tag::Link { link_type, dest_url, title, id }));
                } else {
                    links.push(Some(if link_type == LinkType::Autolink { "".into() } else { dest_url }));
                }
            }
            Event::End(TagEnd::Link | TagEnd::Image) => events.push(match links.pop().flatten() {
                Some(address) if address.is_empty() => continue,
                Some(address) => Event::Text(format!(" ({})", text::cut(&address, 200, "…")).into()),
                None => Event::End(TagEnd::Link),
            }),
            Event::Start(Tag::Heading { level, .. }) => {
                let (classes, attrs) = (Vec::new(), Vec::new());
                events.push(Event::Start(Tag::Heading { level: lowered(level), id: None, classes, attrs }));
            }
            Event::End(TagEnd::Heading(level)) => events.push(Event::End(TagEnd::Heading(lowered(level)))),
            // Keep line breaks, as the chat buffer does.
            Event::SoftBreak => events.push(Event::HardBreak),
            other => events.push(other),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

/// Consumes the text of a code or HTML block, up to its end.
fn text_of_block(parser: &mut Parser) -> String {
    let lines = parser.map_while(|event| match event {
        Event::Text(line) | Event::Html(line) => Some(line.into_string()),
        _ => None,
    });
    lines.collect()
}

/// Moves a heading below the levels of the title and the speakers.
fn lowered(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;

    #[test]
    fn no_text_becomes_a_tag_or_a_link_of_its_own() {
        let pieces = "<script>|</pre>|<img src=x>|<!--|[a](|![a](|<|>|javascript:x|JaVa&#x53;cript:x|https://a|data:,|)| \"|\
            \"|\n|\n\n|```|```html\n|```diff\n|`|[a]: |[a]|# |- [ ] |a@b.c| onload=x";
        let pieces: Vec<_> = pieces.split('|').collect();
        let ours = r#"^(/?(p|br /|pre|code|span|a|h[3-6]|ul|li|hr /|blockquote)|span class="\w+"|input [^<]*checkbox[^<]*|a href="(https://|mailto:)[^"]*"( title="[^"]*")?)$"#;
        let (ours, mut random) = (Regex::new(ours).unwrap(), fastrand::Rng::with_seed(16));
        for _ in 0..2000 {
            let markdown: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for tag in html(&markdown).split('<').skip(1) {
                assert!(ours.is_match(tag.split_once('>').unwrap().0), "<{tag} from {markdown:?}");
            }
        }
    }
}
