//! The commands. Each one's own options are beside its code.

use clap::{Parser, Subcommand};

use crate::commands::{
    catch_up, code, connect, editing, editor, listing, mcp, merge, redact, removal, resume, rewind, show, summarize,
    transfer,
};
use crate::folders::Folders;
use crate::masking::Patterns;

/// Search, export and tend the chats that codecompanion-history saves
#[derive(Parser)]
#[command(
    name = "cc-history",
    version,
    after_help = "An ID may be an agent's own, be cut short, or be a title, as long as it fits one chat only."
)]
pub struct Arguments {
    #[command(flatten)]
    pub folders: Folders,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List chats: pinned ones, then the newest first
    List(listing::Options),
    /// Find the chats that hold every word
    Search {
        /// Words, "phrases", -exclusions, and filters such as project: model: tool: after: is:pinned
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        options: listing::SearchOptions,
    },
    /// Find the chats that best answer a question
    Recall {
        /// In plain language
        #[arg(required = true)]
        question: Vec<String>,
        #[command(flatten)]
        options: listing::Options,
    },
    /// Find the chats and the prompts that wrote a file, or a line of it
    Blame(code::BlameOptions),
    /// Print what a chat has changed in files, as a diff
    Changes(rewind::ChangesOptions),
    /// Take back a chat's edits, or undo that
    Rewind(rewind::Options),
    /// Print a chat or its summary
    Show(show::Options),
    /// Start Neovim on a chat, in the chat's folder
    Continue(editor::Options),
    /// Resume an agent's session in that agent, in the session's folder
    Resume(resume::Options),
    /// Start an agent on the masked transcript of a chat
    Handoff(resume::HandoffOptions),
    /// Make one new chat of several, and print its id
    Merge(merge::Options),
    /// Write chats as Markdown notes, as HTML pages, or as one JSON backup
    Export(transfer::ExportOptions),
    /// Add chats from a backup, another store or another program
    Import(transfer::ImportOptions),
    /// Follow agents, give them the MCP server, and take in each session as it ends
    Connect(connect::Options),
    /// Take in what is new of the followed agents, as every reading command does
    CatchUp(catch_up::Options),
    /// Summarise chats through an OpenAI-compatible server
    Summarize(summarize::Options),
    /// Count chats, messages and tokens, by project and by model
    Stats {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// File the chats of a folder that has moved under its new place
    Move(code::MoveOptions),
    /// Give a chat another title
    Rename(editing::RenameOptions),
    /// Keep chats at the top of the list, and from expiry
    Pin(editing::PinOptions),
    /// Move chats to the trash
    Delete(removal::DeleteOptions),
    /// List or search the trash
    Trash {
        /// As for search
        query: Vec<String>,
        #[command(flatten)]
        options: listing::SearchOptions,
    },
    /// Bring chats back from the trash
    Undelete(editing::UndeleteOptions),
    /// Move old chats to the trash, except pinned and open ones
    Prune(removal::PruneOptions),
    /// Remove secrets from chats for good
    Redact(redact::Options),
    /// Rebuild the search index and index.json from the chats
    Reindex,
    /// Read every file, and name the damaged ones and the chats that hold secrets
    Doctor(Patterns),
    /// Serve the memory tools to an MCP client, over stdio
    Mcp(mcp::Options),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Parses `FIRST-LAST`, or one number that is both.
pub fn range(typed: &str) -> Result<[usize; 2], &'static str> {
    let (first, last) = typed.split_once('-').unwrap_or((typed, typed));
    let parse = |number: &str| number.parse().map_err(|_| "expected a number, or two such as 3-8");
    Ok([parse(first)?, parse(last)?])
}
