//! `list`, `search`, `recall` and `trash`.

use std::path::PathBuf;

use cch_core::chat::Entry;
use cch_core::code::project;
use cch_core::query::lists::row::NEAR_MARK;
use cch_core::query::recall::Scope;
use cch_core::query::search::syntax::Query;
use cch_core::query::search::term::{Term, split_at_matches};
use cch_core::query::search::{Hit, SearchParams};
use cch_core::query::{Collection, Finder};
use cch_core::{History, Result, text, time};
use console::{Term as Terminal, style};

use crate::output;

const SEARCH_LIMIT: usize = 50;
const RECALL_LIMIT: usize = 10;
const PROJECT_CELLS: usize = 14;
const LEAST_TITLE_CELLS: usize = 20;
const SNIPPET_INDENT: &str = "    ";

#[derive(clap::Args)]
pub struct Options {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// Print one line for each chat: id, date, project, title and matching line, with tabs between
    #[arg(long, conflicts_with = "json")]
    oneline: bool,
    /// At most this many [default: all for list and trash, 50 for search, 10 for recall]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Only the chats of the project that holds this folder
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    project: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SearchOptions {
    /// When few chats match, also print those with some of the words, or with words like them
    #[arg(long)]
    fuzzy: bool,
    #[command(flatten)]
    listing: Options,
}

impl Options {
    fn project_root(&self, finder: Finder) -> Result<Option<project::Project>> {
        self.project.as_deref().map(|folder| finder.project_at(folder)).transpose()
    }

    /// Searches and prints the hits. `--limit` overrides the limit in `params`.
    fn find(&self, history: &History, params: SearchParams) -> Result<()> {
        let finder = history.finder();
        let (limit, project_root) = (self.limit.unwrap_or(params.limit), self.project_root(finder)?);
        let query = Query::parse(&params.query, time::now());
        let hits = finder.search(&SearchParams { limit, project_root, ..params }, || false)?;
        query.hint.iter().filter(|_| hits.iter().all(|hit| hit.near)).for_each(output::inform);
        self.print(finder, &hits, &query)
    }

    fn print(&self, finder: Finder, hits: &[Hit], query: &Query) -> Result<()> {
        if self.json {
            output::json(&hits)?;
        } else if self.oneline {
            hits.iter().try_for_each(print_line)?;
        } else if hits.is_empty() {
            output::inform("No chats found");
        } else {
            print_rows(hits, query)?;
        }
        match finder.damage()?.as_slice() {
            [] => {}
            [only] => output::print_error(only),
            many => output::print_error(format!("{} files cannot be read; `cc-history doctor` names them", many.len())),
        }
        Ok(())
    }
}

pub fn list(history: &History, options: &Options) -> Result<()> {
    options.find(history, SearchParams { limit: usize::MAX, ..SearchParams::default() })
}

pub fn search(history: &History, collection: Collection, words: &[String], options: &SearchOptions) -> Result<()> {
    let limit = if collection == Collection::Trash { usize::MAX } else { SEARCH_LIMIT };
    let params = SearchParams { collection, query: words.join(" "), limit, fuzzy: options.fuzzy, ..Default::default() };
    options.listing.find(history, params)
}

pub fn recall(history: &History, question: &str, options: &Options) -> Result<()> {
    let finder = history.finder();
    let scope = Scope { project_root: options.project_root(finder)?, ..Scope::default() };
    options.print(finder, &finder.recall(question, options.limit.unwrap_or(RECALL_LIMIT), &scope)?, &Query::default())
}

/// No field holds a tab or a line end, so that `cut` and `fzf` can take them apart.
fn print_line(Hit { entry, snippet, near, .. }: &Hit) -> Result<()> {
    let (date, title) = (time::format(entry.updated_at, "%Y-%m-%d"), text::label(&entry.title));
    let (lead, snippet) = (if *near { NEAR_MARK } else { "" }, if *snippet == entry.title { "" } else { snippet });
    output::line(format!(
        "{}\t{date}\t{}\t{lead}{title}\t{}",
        entry.save_id,
        project_name(entry),
        text::one_line(snippet)
    ))
}

/// Prints a line for each chat, and its snippet below. Lines are cut to fit only on a terminal.
fn print_rows(hits: &[Hit], query: &Query) -> Result<()> {
    let width = Terminal::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
    let widest = |cells: fn(&Entry) -> usize| hits.iter().map(|hit| cells(&hit.entry)).max().unwrap_or(0);
    let id_cells = widest(|entry| text::width(&entry.save_id));
    let project_cells = widest(|entry| text::width(&project_name(entry))).min(PROJECT_CELLS);
    for Hit { entry, has_summary, snippet, near, .. } in hits {
        let (lead, terms) = (if *near { NEAR_MARK } else { "" }, &query.highlighted(*near));
        let (id, project) = (text::fit(&entry.save_id, id_cells), text::fit(&project_name(entry), project_cells));
        let date = time::format(entry.updated_at, "%Y-%m-%d");
        let marks = [(entry.pinned, " 📌"), (*has_summary, " 📝")];
        let marks: String = marks.into_iter().filter_map(|(shown, mark)| shown.then_some(mark)).collect();
        let room = width.saturating_sub(text::width(&format!("{id}  {date}  {project}  {lead}{marks}")));
        let title = marked(&text::clip(&text::one_line(&entry.title), room.max(LEAST_TITLE_CELLS)), terms);
        output::line(format!(
            "{}  {}  {}  {lead}{title}{marks}",
            style(id).yellow(),
            style(date).dim(),
            style(project).cyan()
        ))?;
        if *snippet != entry.title {
            let snippet = text::clip(&text::one_line(snippet), width.saturating_sub(SNIPPET_INDENT.len()));
            output::line(format!("{SNIPPET_INDENT}{}", marked(&snippet, terms)))?;
        }
    }
    Ok(())
}

fn project_name(entry: &Entry) -> String {
    text::one_line(entry.project_name().unwrap_or_default())
}

fn marked(line: &str, terms: &[Term]) -> String {
    let shown = |(run, is_match): (&str, bool)| if is_match { style(run).red().bold().to_string() } else { run.into() };
    split_at_matches(terms, line).into_iter().map(shown).collect()
}
