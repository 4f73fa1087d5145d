use cch_core::store::Folder;
use cch_core::{History, Result};

use crate::output;

#[derive(clap::Args)]
pub struct Options {
    /// The chats' ids, in order. The new chat has the adapter and the folder of the first
    #[arg(value_name = "ID", required = true, num_args = 2..)]
    ids: Vec<String>,
    /// The new chat's title [default: theirs, joined]
    #[arg(long)]
    title: Option<String>,
}

pub fn run(history: &History, options: &Options) -> Result<()> {
    let finder = history.finder();
    let ids = options.ids.iter().map(|typed| finder.complete_id(Folder::Chats, typed));
    let id = history.merge(&ids.collect::<Result<Vec<_>>>()?, options.title.as_deref())?;
    output::line(id)
}
