//! How the reader shows each block: what was said in full, anything else as a folded line, and an edit as a diff.

use super::lines::{self, Line, Style};
use crate::chat::Message;
use crate::chat::tools::Change;
use crate::render::blocks::{Block, Step};
use crate::render::paths::ShortPaths;
use crate::text;

/// The rest of a longer diff is folded.
const OPEN_DIFF_LINES: usize = 16;
const CONTEXT_LINES: usize = 3;
const HEADLINE_CHARS: usize = 60;
/// Goes round the chat's own texts in a block's line, none of which has a control character.
const QUOTE: char = '\x01';

/// Lines that are drawn and replaced together.
#[derive(Debug, Default, PartialEq)]
pub struct Piece {
    pub lines: Vec<Line>,
    /// The line (from 0) that stands for itself and all after it, while they are folded.
    pub fold: Option<usize>,
    pub shape: Shape,
    /// The file that the piece is about.
    pub file: Option<NamedFile>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Shape {
    /// Has a blank line on each side.
    #[default]
    Paragraph,
    /// A call or the like. No blank line parts two of them.
    Row,
    /// Goes right below its call.
    Diff,
}

/// A path as the chat gives it.
#[derive(Debug, Clone, PartialEq)]
pub struct NamedFile {
    pub path: String,
    /// Where the agent was, if it has changed its directory.
    pub folder: String,
}

impl Piece {
    pub fn paragraph(lines: Vec<Line>) -> Self {
        Self { lines, ..Self::default() }
    }

    /// A line with `body` folded into it. Every second part of `head`, as [`QUOTE`] parts it, is from the chat.
    fn row(head: &str, style: Style, body: Vec<Line>) -> Self {
        let (mark, count) = match body.len() {
            0 => ("· ", String::new()),
            count => ("▸ ", format!(" · {}", text::counted(count, "line", "lines"))),
        };
        let parts = head.split(QUOTE).zip([style, Style::Code].into_iter().cycle());
        let head = Line::of([(mark, style)].into_iter().chain(parts).chain([(&*count, Style::Detail)]));
        let fold = (!body.is_empty()).then_some(0);
        Self { lines: [head].into_iter().chain(body).collect(), fold, shape: Shape::Row, file: None }
    }

    fn diff(mut lines: Vec<Line>) -> Self {
        let fold = (lines.len() > OPEN_DIFF_LINES + 2).then_some(OPEN_DIFF_LINES);
        if let Some(at) = fold {
            lines.insert(
                at,
                Line::of([(&*format!("{}▸ {} more lines", lines::INDENT, lines.len() - at), Style::Detail)]),
            );
        }
        Self { lines, fold, shape: Shape::Diff, file: None }
    }
}

/// The pieces of a block of `message`.
pub fn of(mut block: Block, message: Option<&Message>, paths: &ShortPaths) -> Vec<Piece> {
    let file = path_of(&block).map(|path| {
        let details = message.map(Message::details).unwrap_or_default();
        NamedFile { path: path.into(), folder: details["_meta"]["cwd"].as_str().unwrap_or_default().into() }
    });
    block.shorten_line(paths);
    let head = block.line(|text| format!("{QUOTE}{text}{QUOTE}")).unwrap_or_default();
    let folded = |head: &str, body| vec![Piece::row(head, Style::Detail, body)];
    let mut pieces = match &block {
        Block::Text(text) => vec![Piece::paragraph(lines::markdown(text))],
        Block::Stamp(stamp) => vec![Piece::paragraph(vec![Line::of([(&**stamp, Style::Detail)])])],
        Block::Reasoning(text) => folded(
            &format!("Reasoning: {}", text::headline(text, HEADLINE_CHARS)),
            lines::indented(text, |_| Some(Style::Detail)),
        ),
        Block::Output(text) | Block::Call { arguments: text, .. } => {
            folded(&text::headline(&text::uncoloured(text), HEADLINE_CHARS), plain(text))
        }
        Block::Attachment { text, .. } => folded(&head, plain(text)),
        Block::Binary { .. } => folded(&head, Vec::new()),
        Block::Step(step) => of_step(step, &head),
    };
    pieces.iter_mut().for_each(|piece| piece.file.clone_from(&file));
    pieces
}

fn of_step(step: &Step, head: &str) -> Vec<Piece> {
    let detail = |text: &str| lines::indented(text, |_| Some(Style::Detail));
    let argument = |(name, text): (Option<&str>, &str)| {
        name.map(|name| detail(&format!("{name}:"))).into_iter().flatten().chain(detail(text))
    };
    let mut diff = step.code().filter(|(_, code)| !code.is_empty()).map(|(_, code)| match step.description.change {
        Some(Change::Written(_)) => {
            lines::diff(&String::from_iter(code.split_inclusive('\n').flat_map(|it| ["+", it])))
        }
        _ => lines::diff(&near_changes(&code)),
    });
    // A diff in plain sight would pass for a change that was made.
    let refused = diff.take_if(|_| step.has_failed).unwrap_or_default();
    let body = step.arguments().flat_map(argument).chain(refused).chain(plain(step.shown_output().unwrap_or_default()));
    let style = if step.has_failed { Style::Failed } else { Style::Detail };
    [Piece::row(head, style, body.collect())].into_iter().chain(diff.map(Piece::diff)).collect()
}

/// A diff less the unchanged lines that are far from any change, which would push the changes into the fold.
fn near_changes(diff: &str) -> String {
    let lines = Vec::from_iter(diff.split_inclusive('\n'));
    let is_near = |at: usize| {
        let around = &lines[at.saturating_sub(CONTEXT_LINES)..lines.len().min(at + CONTEXT_LINES + 1)];
        around.iter().any(|line| line.starts_with(['+', '-']))
    };
    let shown = |at: usize| if is_near(at) { Some(lines[at]) } else { (at == 0 || is_near(at - 1)).then_some("…\n") };
    (0..lines.len()).filter_map(shown).collect()
}

fn plain(text: &str) -> Vec<Line> {
    if text.trim().is_empty() { Vec::new() } else { lines::indented(text, |_| None) }
}

fn path_of(block: &Block) -> Option<&str> {
    match block {
        Block::Step(step) => step.description.phrases.iter().rfind(|it| it.is_path).map(|it| &*it.value),
        Block::Attachment { name, .. } => Some(name),
        _ => None,
    }
}
