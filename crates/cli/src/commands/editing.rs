//! `rename`, `pin` and `undelete`.

use cch_core::chat::TitleSource;
use cch_core::store::Folder;
use cch_core::{History, Result, text};

use crate::output;

#[derive(clap::Args)]
pub struct RenameOptions {
    /// The chat's id
    id: String,
    /// Its new title
    #[arg(required = true)]
    title: Vec<String>,
}

#[derive(clap::Args)]
pub struct PinOptions {
    /// The chats' ids
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Unpin them instead
    #[arg(long)]
    off: bool,
}

#[derive(clap::Args)]
pub struct UndeleteOptions {
    /// The chats' ids, as `trash` lists them
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Bring back their summaries instead
    #[arg(long)]
    summary: bool,
}

pub fn rename(history: &History, options: &RenameOptions) -> Result<()> {
    let id = history.finder().complete_id(Folder::Chats, &options.id)?;
    history.retitle(&id, options.title.join(" ").trim(), TitleSource::User, true)?;
    report(history, Folder::Chats, "Renamed", [Ok(id)])
}

pub fn pin(history: &History, options: &PinOptions) -> Result<()> {
    let ids = history.finder().complete_ids(&options.ids)?;
    let pinned = ids.into_iter().map(|id| history.pin(&id, !options.off).map(|()| id));
    report(history, Folder::Chats, if options.off { "Unpinned" } else { "Pinned" }, pinned)
}

pub fn undelete(history: &History, options: &UndeleteOptions) -> Result<()> {
    let (folder, mut items) = (if options.summary { Folder::Summaries } else { Folder::Chats }, Vec::new());
    let finder = history.finder();
    for typed in &options.ids {
        let item = finder.complete_deleted(folder, typed)?;
        items.extend((!items.contains(&item)).then_some(item));
    }
    report(history, folder, "Brought back", items.iter().map(|item| history.undelete(item)))
}

/// Makes each change, up to the first that fails, and then prints those that were made.
fn report(
    history: &History,
    folder: Folder,
    verb: &str,
    changes: impl IntoIterator<Item = Result<String>>,
) -> Result<()> {
    let mut ids = Vec::new();
    let outcome = changes.into_iter().try_for_each(|id| id.map(|id| ids.push(id)));
    let finder = history.finder();
    for id in ids {
        let title = finder.entry(folder, &id)?.unwrap_or_default().title;
        output::line(format!("{verb} {id}  {}", text::label(&title)))?;
    }
    outcome
}
