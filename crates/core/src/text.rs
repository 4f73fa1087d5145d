//! Cutting and cleaning text for titles, rows and prompts.

use std::borrow::Cow;

use console::AnsiCodeIterator;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// The first `limit` characters, followed by `mark` if there were more.
pub fn cut<'a>(text: &'a str, limit: usize, mark: &str) -> Cow<'a, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}{mark}", &text[..end]).into(),
        None => text.into(),
    }
}

/// The nearest character boundary at or before the byte `index`.
pub(crate) fn boundary(text: &str, index: usize) -> usize {
    (0..=index.min(text.len())).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

/// The text on one line, with single spaces and no control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// Like [`one_line`], but cut to 1000 characters: for a title or name that is only displayed.
pub fn label(text: &str) -> String {
    one_line(&cut(text.trim_start(), 1000, "…"))
}

/// Replaces the control characters that a terminal would obey; line feeds and tabs stay.
pub fn terminal_safe(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// The text without ANSI colour and cursor codes, which would stick to the word after them. Other escape sequences
/// stay, since an unterminated one would take the rest of the text with it.
pub fn uncoloured(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let kept = AnsiCodeIterator::new(text).filter(|(piece, is_code)| !(*is_code && piece.starts_with("\x1b[")));
    kept.map(|(piece, _)| piece).collect()
}

pub(crate) fn lacks_line_end(text: &str) -> bool {
    !text.is_empty() && !text.ends_with('\n')
}

/// A number with its noun, such as `1 chat`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// The screen cells that the text takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// The text cut to at most `cells` screen cells, ending in `…` if it was longer.
pub fn clip(text: &str, cells: usize) -> String {
    if text.width() <= cells {
        return text.to_owned();
    }
    let mut used = 0;
    let fitting = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used < cells
    });
    fitting.chain((cells > 0).then_some("…")).collect()
}

/// The text cut or padded to exactly `cells` screen cells.
pub fn fit(text: &str, cells: usize) -> String {
    let clipped = clip(text, cells);
    let padding = cells.saturating_sub(clipped.width());
    clipped + &" ".repeat(padding)
}

/// One line of at most `limit` characters, cut between words where that loses little.
pub(crate) fn headline(text: &str, limit: usize) -> String {
    let line = one_line(&cut(text.trim_start(), limit * 20, ""));
    if line.chars().count() <= limit {
        return line;
    }
    let head = cut(&line, limit - 1, "");
    let end = head.rfind(' ').filter(|&space| space > head.len() / 2).unwrap_or(head.len());
    format!("{}…", &head[..end])
}

/// The last part of a path from any system, by which a file or a project is shown.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitted_text_has_the_width_asked_for() {
        for text in ["", "plain words here", "画像の色を教えて", "👩‍👩‍👧 family 🎨", "e\u{301}e\u{301}e\u{301}"]
        {
            for cells in 0..20 {
                assert_eq!(fit(text, cells).width(), cells, "{text} in {cells}");
            }
        }
    }

    #[test]
    fn a_headline_is_one_line_cut_between_words() {
        assert_eq!(headline("  how do\nI\tsort \x1b a table", 40), "how do I sort a table");
        assert_eq!(headline("how do I sort a table in place", 20), "how do I sort a…");
        assert_eq!(headline("日本語の長い長い質問です", 6), "日本語の長…");
    }
}
