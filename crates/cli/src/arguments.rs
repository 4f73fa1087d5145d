//! The commands. Each one's own options are beside its code.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::commands::{listing, show};

/// Search, export and tend the chats that codecompanion-history saves
#[derive(Parser)]
#[command(name = "cc-history", version, after_help = "An ID may be cut short, as long as only one chat starts so.")]
pub struct Arguments {
    /// The store's folder [default: $CODECOMPANION_HISTORY_DIR, else Neovim's]
    #[arg(long, global = true, display_order = 100, value_hint = clap::ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List chats: pinned ones, then the newest first
    List(listing::Options),
    /// Find the chats that hold every word
    Search {
        /// Words, "phrases", -exclusions, and project: model: adapter: after: before: has:summary is:pinned
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        options: listing::Options,
    },
    /// Find the chats that best answer a question
    Recall {
        /// In plain language
        #[arg(required = true)]
        question: Vec<String>,
        #[command(flatten)]
        options: listing::Options,
    },
    /// Print a chat or its summary
    Show(show::Options),
}
