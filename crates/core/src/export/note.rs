//! A chat as a Markdown note with YAML front matter.

use pulldown_cmark::{Event, Parser};
use serde_json::{Value, json};
use unicode_normalization::char::is_combining_mark;

use crate::chat::seconds;
use crate::chat::transcript::{self, Detail};
use crate::markdown;
use crate::store::Store;
use crate::{Result, text, time};

/// With an id and a number after it, a name still fits the usual 255 bytes.
const SLUG_BYTES: usize = 80;

/// One exported chat.
pub struct Note {
    /// The file's content.
    pub markdown: String,
    id: String,
    title: String,
}

impl Note {
    /// The chat `id` with its archive and its summary.
    pub fn of(store: &Store, id: &str) -> Result<Self> {
        let (entry, conversation) = store.described_conversation(id)?;
        let moment = |time| time::format(time, "%Y-%m-%dT%H:%M:%S%:z");
        let facts = [
            ("id", json!(id)),
            ("title", json!(text::one_line(&entry.title))),
            ("created", json!(seconds(conversation.chat.extra("created_at")).map(moment))),
            ("updated", json!(moment(entry.updated_at))),
            ("adapter", json!(entry.adapter)),
            ("model", json!(entry.model)),
            ("project", json!(entry.project())),
            ("pinned", json!(entry.pinned.then_some(true))),
            ("forked_from", json!(entry.parent)),
        ];
        let front_matter: String = facts.iter().map(|(name, value)| fact(name, value)).collect();
        let quote = |summary: String| markdown::closed(&summary).lines().map(|line| format!("> {line}\n")).collect();
        let summary = store.summary(id)?.map(quote).map(|quoted: String| format!("## Summary\n\n{quoted}\n"));
        let (heading, body) = (literal(&entry.title), transcript::body(&conversation, Detail::Full));
        let page = without_html(text::harmless(&format!("# {heading}\n\n{}{body}\n", summary.unwrap_or_default())));
        let markdown = format!("---\n{}---\n\n{page}", text::harmless(&front_matter));
        Ok(Self { markdown, id: id.into(), title: entry.title })
    }

    /// File names for it, best first, without end.
    pub fn file_names(&self) -> impl Iterator<Item = String> {
        let title = slug(&self.title);
        let with_id = format!("{title}-{}", slug(&self.id));
        let stems = [title, with_id.clone()].into_iter().chain((2..).map(move |number| format!("{with_id}-{number}")));
        stems.map(|stem| stem + ".md")
    }

    /// Whether `markdown` is a note of the same chat.
    pub fn is_later_version_of(&self, markdown: &str) -> bool {
        markdown.lines().take(2).eq(self.markdown.lines().take(2))
    }
}

/// JSON's quoting is also YAML's.
fn fact(name: &str, value: &Value) -> String {
    if value.is_null() { String::new() } else { format!("{name}: {value}\n") }
}

/// Lower-case words joined by hyphens: a name that every file system and shell takes as it is.
fn slug(title: &str) -> String {
    let lower = title.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
    let joined = words.filter(|word| word.contains(char::is_alphanumeric)).collect::<Vec<_>>().join("-");
    let slug = joined[..text::boundary(&joined, SLUG_BYTES)].trim_end_matches('-');
    let is_windows_device = match slug.trim_end_matches(char::is_numeric) {
        "com" | "lpt" => true,
        _ => matches!(slug, "con" | "prn" | "aux" | "nul"),
    };
    match slug {
        "" => "chat".into(),
        _ if is_windows_device => format!("{slug}-chat"),
        _ => slug.into(),
    }
}

/// Plain text as one line of Markdown that reads the same.
fn literal(plain: &str) -> String {
    let escape = |c| "\\`*_[]<&#~".contains(c).then_some('\\').into_iter().chain([c]);
    text::one_line(plain).chars().flat_map(escape).collect()
}

/// A viewer would hide `Vec<String>` and run `<script>`. Code blocks and spans are left as they are.
fn without_html(mut markdown: String) -> String {
    // Text after a disarmed block is parsed differently, and can turn out to be HTML itself.
    loop {
        let (mut escaped, mut at, mut is_fenced) = (String::new(), 0, false);
        for (event, range) in Parser::new(&markdown).into_offset_iter() {
            let html = markdown[range.clone()].trim_start();
            let disarmed = match event {
                Event::InlineHtml(_) => markdown[range.clone()].replace('<', "&lt;"),
                // Only what opens a block: the next pass sees which of the rest is code.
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
                escaped += &disarmed;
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
    fn titles_become_plain_file_names() {
        for (title, name) in [
            ("LRU Cache: eviction?", "lru-cache-eviction"),
            ("../../etc/passwd", "etc-passwd"),
            ("-rf $(x) `y`", "rf-x-y"),
            ("画像の色 🎨", "画像の色"),
            ("हिन्दी", "हिन्दी"),
            ("❤️", "chat"),
            ("CON", "con-chat"),
            ("lpt1", "lpt1-chat"),
        ] {
            assert_eq!(slug(title), name);
        }
        assert_eq!(slug(&"語".repeat(200)), "語".repeat(SLUG_BYTES / 3));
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
