//! Makes stored text safe to draw: it leaves no block open, and neither crashes nor stalls the tree-sitter parsers with
//! which Neovim highlights Markdown.

use pulldown_cmark::{Event, Parser, Tag};

use crate::text::lacks_line_end;

/// The Markdown and YAML parsers write past a buffer at 255 nested blocks, and each block takes a column or more.
const MAX_LEAD_COLUMNS: usize = 240;
/// After a digit, the parser looks the next character up in a table of 256. From here up, it can read unmapped memory.
const FIRST_FATAL_DIGIT: char = '\u{40000}';
/// A code block of Markdown is parsed again, with all those inside it.
const MAX_NESTED_DOCUMENTS: usize = 8;
const MARKDOWN_NAMES: [&str; 4] = ["markdown", "md", "pandoc", "quarto"];

const MAX_HIGHLIGHTED_BYTES: usize = 100_000;
const MAX_PARAGRAPH_BYTES: usize = 16_000;
/// Any two delimiters in a paragraph, such as `*` or `[`, may belong together, and the parser tries every pair.
const MAX_DELIMITER_PAIRS: usize = 60_000;

/// The text with a backslash wherever the parser would fail, and no other change. Code blocks get no exception: the
/// parser's idea of where one ends is not always ours.
pub fn parser_safe(text: &str) -> String {
    let (mut parser_safe, mut fences) = (String::with_capacity(text.len()), Vec::new());
    for line in text.split_inclusive(['\n', '\r']) {
        let at = match lead(line) {
            _ if line.trim().is_empty() => None,
            Ok(lead) => nested_document(line, lead, &mut fences),
            Err(at) => Some(at),
        };
        match at {
            Some(at) => parser_safe.extend([&line[..at], "\\", &line[at..]]),
            None => parser_safe.push_str(line),
        }
    }
    parser_safe
}

/// The offset at which a line's indentation, quote marks and list markers end. The error is where a backslash must go.
fn lead(line: &str) -> Result<usize, usize> {
    let (mut at, mut columns) = (0, 0);
    loop {
        let rest = &line[at..];
        let digits = number(rest).len();
        if let Some(fatal) = rest[..digits].find(|c| c >= FIRST_FATAL_DIGIT) {
            return Err(at + fatal);
        }
        let (bytes, width) = match rest.as_bytes()[digits..] {
            [b'.' | b')', b' ' | b'\t', ..] if digits > 0 => (digits + 1, 2),
            _ if digits > 0 => return Ok(at),
            [b' ' | b'>', ..] | [b'-' | b'+' | b'*', b' ' | b'\t', ..] => (1, 1),
            [b'\t', ..] => (1, 4),
            // The parser skips a byte order mark.
            _ if rest.starts_with('\u{feff}') => (3, 0),
            _ => return Ok(at),
        };
        columns += width;
        if columns > MAX_LEAD_COLUMNS {
            return Err(at);
        }
        at += bytes;
    }
}

/// What the parser may take for a list item's number: it asks C's `isdigit`, whose answer past ASCII is arbitrary.
fn number(text: &str) -> &str {
    let after = text.trim_start_matches(|c: char| c.is_ascii_digit() || !c.is_ascii());
    if text.starts_with(|c: char| c.is_ascii_digit()) { &text[..text.len() - after.len()] } else { "" }
}

/// Tracks in `fences` the open code blocks whose language is Markdown. If `line` opens one too many, returns the offset
/// of its language.
fn nested_document<'a>(line: &'a str, lead: usize, fences: &mut Vec<&'a str>) -> Option<usize> {
    let language = line[lead..].trim_start_matches(['`', '~']);
    let fence = Some(&line[..line.len() - language.len()]).filter(|fence| fence.len() >= lead + 3)?;
    let name = language.trim().to_lowercase();
    if name.is_empty() {
        fences.pop_if(|open| *open == fence);
    } else if !name.starts_with('\\') && MARKDOWN_NAMES.iter().any(|known| name.contains(known)) {
        if fences.len() == MAX_NESTED_DOCUMENTS {
            return Some(line.len() - language.trim_start().len());
        }
        fences.push(fence);
    }
    None
}

/// Whether these lines can be highlighted with no pause that a user would notice.
pub fn is_quick_to_highlight(lines: &[String]) -> bool {
    let goes_on = |_: &String, line: &String| {
        !line.trim_matches([' ', '\t']).is_empty()
            && !["- ", "* "].iter().any(|item| line.strip_prefix(item).is_some_and(|text| !text.trim().is_empty()))
    };
    let bytes = |lines: &[String]| lines.iter().map(String::len).sum::<usize>();
    let pairs =
        |paragraph: &[String]| paragraph.iter().map(|line| count_delimiters(line.as_bytes())).sum::<usize>().pow(2);
    bytes(lines) <= MAX_HIGHLIGHTED_BYTES
        && lines.chunk_by(goes_on).all(|paragraph| bytes(paragraph) <= MAX_PARAGRAPH_BYTES)
        && lines.chunk_by(goes_on).map(pairs).sum::<usize>() <= MAX_DELIMITER_PAIRS
}

fn count_delimiters(line: &[u8]) -> usize {
    let is_letter = |at: usize| line.get(at).is_some_and(u8::is_ascii_alphanumeric);
    let is_in_name = |at: usize| line[at] == b'_' && is_letter(at.wrapping_sub(1)) && is_letter(at + 1);
    (0..line.len()).filter(|&at| b"*_~[".contains(&line[at]) && !is_in_name(at)).count()
}

/// `code`, byte for byte, in a code block that nothing inside it can end.
pub fn code_block(info: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{info}\n{code}{}{fence}", if lacks_line_end(code) { "\n" } else { "" })
}

/// Closes any code fence or HTML block that is left open, since it would swallow the next heading.
pub fn closed(markdown: &str) -> String {
    let markdown = markdown.trim_end();
    match open_block(markdown) {
        Some(opening) => format!("{markdown}\n{}", closer(opening)),
        None => markdown.into(),
    }
}

/// The first line of the code fence or HTML block that `markdown` leaves open.
pub fn open_block(markdown: &str) -> Option<&str> {
    let probe = format!("{markdown}\n\n# next");
    Parser::new(&probe).into_offset_iter().find_map(|(event, range)| {
        let is_raw = matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock));
        (is_raw && range.end == probe.len()).then(|| markdown.get(range.start..)?.trim_start().lines().next())?
    })
}

fn closer(block: &str) -> String {
    let Some(html) = block.strip_prefix('<') else {
        return block.chars().take_while(|&c| block.starts_with(c)).collect();
    };
    let specials = [("!--", "-->"), ("?", "?>"), ("![CDATA[", "]]>"), ("!", ">")];
    match specials.iter().find(|(opening, _)| html.starts_with(opening)) {
        Some((_, closing)) => (*closing).into(),
        None => format!("</{}>", html.chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_lowercase()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_open_blocks_are_closed() {
        for (text, closing) in [
            ("```lua\nx\n```", ""),
            ("````lua\n```\nx", "\n````"),
            ("~~~\nx", "\n~~~"),
            ("- item\n  ```\n  x", ""),
            ("<!-- note", "\n-->"),
            ("<SCRIPT>\nx", "\n</script>"),
            ("<div>\nx", ""),
        ] {
            assert_eq!(closed(text), format!("{text}{closing}"));
        }
    }

    #[test]
    fn deep_text_gains_one_backslash_and_loses_nothing() {
        let markers = [">", "> ", "- ", "*\t", "+ >", "1. ", "22) ", "1語. ", " ", "\t"];
        let deep = markers.iter().flat_map(|marker| {
            ["", "a\n", "a\r", "\u{feff}"].map(|start| start.to_owned() + &marker.repeat(255) + "x")
        });
        for text in deep.chain(["- 1\u{c0f00}".into(), "``` Markdown\n".repeat(9), "````md\n```\n".repeat(9)]) {
            let once = parser_safe(&text);
            assert_eq!((once.len(), once.replace('\\', "")), (text.len() + 1, text));
            assert_eq!(parser_safe(&once), once);
        }
    }

    #[test]
    fn ordinary_text_is_unchanged_and_highlighted() {
        let rules = ["-", "*", "=", " ", "7"].map(|mark| mark.repeat(300)).join("\n\n");
        let examples = "```markdown\n# Title\n```\n".repeat(30);
        let list = "- **bold**, [a link](to) and `snake_case_name`\n".repeat(300);
        for text in [&rules, &examples, &list, &">".repeat(240), &"a_b ".repeat(400)] {
            assert_eq!(parser_safe(text), *text);
        }
        let is_quick = |text: &str| is_quick_to_highlight(&text.lines().map(Into::into).collect::<Vec<_>>());
        assert!(is_quick(&(list + "\n" + &examples + &"a_b ".repeat(400))));
        for slow in ["*a _b\n".repeat(300), "word\n".repeat(5000), "word\n\n".repeat(30_000)] {
            assert!(!is_quick(&slow));
        }
    }
}
