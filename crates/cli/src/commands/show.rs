use std::num::NonZeroUsize;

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
    /// Print only how it ended, its prompts, the files that it changed, its commits and its pull requests
    #[arg(long, conflicts_with_all = ["full", "json", "summary", "code"])]
    digest: bool,
    /// Leave out tool calls, attachments and reasoning
    #[arg(long, conflicts_with_all = ["full", "json", "summary", "code", "digest"])]
    no_tools: bool,
    /// Print only the last N prompts, with what answered them
    #[arg(long, value_name = "N", conflicts_with_all = ["json", "summary", "code", "digest"])]
    tail: Option<NonZeroUsize>,
}

pub fn run(history: &History, options: &Options) -> Result<()> {
    if options.summary {
        let id = history.finder().complete_id(Folder::Summaries, &options.id)?;
        return print_markdown(&history.finder().summary(&id)?.ok_or(Error::NotFound { what: "summary", id })?);
    }
    let id = history.finder().complete_id(Folder::Chats, &options.id)?;
    if options.json {
        return output::json(&history.finder().chat(&id)?);
    } else if options.digest {
        return print_markdown(&history.finder().digest(&id)?);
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
    // The parts are read one at a time, since together they may not fit in memory.
    let (parts, tail) = (history.finder().parts(&id), options.tail.map(NonZeroUsize::get));
    let (mut shown, mut missing) = (Vec::new(), tail.map(|count| count.saturating_sub(conversation.count_prompts())));
    for part in parts.iter().rev() {
        if missing == Some(0) {
            break;
        }
        shown.push((part, missing));
        if let Some(count) = &mut missing {
            *count = count.saturating_sub(history.finder().conversation(part)?.1.count_prompts());
        }
    }
    let body = |conversation: &_, turns| transcript::body(conversation, detail, !options.no_tools, turns);
    for (part, turns) in shown.into_iter().rev() {
        print_markdown(&(body(&history.finder().conversation(part)?.1, turns) + "\n\n"))?;
    }
    print_markdown(&body(&conversation, tail))
}

fn print_markdown(markdown: &str) -> Result<()> {
    output::safe_text(markdown).split_terminator('\n').enumerate().try_for_each(|(number, line)| {
        output::line(match line.trim_end_matches(" (archived)") {
            _ if number == 0 && line.starts_with("# ") => style(line).bold(),
            "## Me" | "## Me (not sent)" => style(line).green().bold(),
            "## Assistant" | "## Last reply" => style(line).blue().bold(),
            _ if line.starts_with("> ") || line.starts_with("```") => style(line).dim(),
            _ => style(line),
        })
    })
}
