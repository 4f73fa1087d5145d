use cch_core::chat::code_blocks;
use cch_core::render::transcript::{self, Detail};
use cch_core::store::Folder;
use cch_core::{Error, History, Result, text};
use console::style;

use crate::output;

#[derive(clap::Args)]
pub struct Options {
    /// The chat's id
    id: String,
    /// Print reasoning, attachments, and tools' arguments and output whole
    #[arg(long)]
    full: bool,
    /// Print the chat's summary instead
    #[arg(long, conflicts_with_all = ["full", "json"])]
    summary: bool,
    /// Print the chat as its file holds it
    #[arg(long, conflicts_with = "full")]
    json: bool,
    /// Print only the code blocks of its replies, and the files that its tools wrote
    #[arg(long, conflicts_with_all = ["full", "json", "summary"])]
    code: bool,
}

pub fn run(history: &History, options: &Options) -> Result<()> {
    if options.summary {
        let id = history.finder().complete_id(Folder::Summaries, &options.id)?;
        return print_markdown(&history.finder().summary(&id)?.ok_or(Error::NotFound { what: "summary", id })?);
    }
    let id = history.finder().complete_id(Folder::Chats, &options.id)?;
    if options.json {
        return output::json(&history.finder().chat(&id)?);
    }
    let (entry, conversation) = history.finder().conversation(&id)?;
    if options.code {
        let blocks: Vec<String> = code_blocks::all(&conversation).map(|(_, code)| code.to_string()).collect();
        if blocks.is_empty() {
            output::inform("The chat has no code");
            return Ok(());
        }
        return output::line(text::terminal_safe(&blocks.join("\n\n")));
    }
    let detail = if options.full { Detail::Full } else { Detail::Folded };
    print_markdown(&(transcript::header(&entry, &conversation, &history.changed_files(&id)?) + "\n\n"))?;
    // One at a time, since together they may not fit in memory.
    for part in history.finder().parts(&id) {
        print_markdown(&(transcript::body(&history.finder().conversation(&part)?.1, detail) + "\n\n"))?;
    }
    print_markdown(&transcript::body(&conversation, detail))
}

fn print_markdown(markdown: &str) -> Result<()> {
    output::safe_text(markdown).split_terminator('\n').enumerate().try_for_each(|(number, line)| {
        output::line(match line.trim_end_matches(" (archived)") {
            _ if number == 0 && line.starts_with("# ") => style(line).bold(),
            "## Me" | "## Me (not sent)" => style(line).green().bold(),
            "## Assistant" => style(line).blue().bold(),
            _ if line.starts_with("> ") || line.starts_with("```") => style(line).dim(),
            _ => style(line),
        })
    })
}
