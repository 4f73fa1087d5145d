//! Detects what kind of source a path is, and reads it as bundles, without writing to it.

use std::fs;
use std::path::Path;

use crate::sources::{self, Converted};
use crate::store::archive::Archive;
use crate::store::{Bundle, Folder, Store, backup};
use crate::{Error, Result, files, json};

/// Receives each bundle, or why it cannot be read. Returning an error ends the import.
type Receiver<'a> = dyn FnMut(Result<Bundle>) -> Result<()> + 'a;

/// Reads a store, a file, or a folder of files.
pub fn read(path: &Path, receive: &mut Receiver) -> Result<()> {
    let (is_folder, store) = (fs::metadata(path).map_err(Error::io("read", path))?.is_dir(), Store::new(path.into()));
    let has_copies = || store.list(Folder::Chats).is_ok_and(|copies| !copies.is_empty());
    if is_folder && (store.folder(Folder::Chats).is_dir() || has_copies()) {
        let summary_index = store.summary_index().unwrap_or_default();
        return store.ids()?.iter().try_for_each(|id| receive(store.bundle(id, None, &summary_index)));
    }
    let paths = sources::json_files_at(path)?;
    if paths.is_empty() {
        return Err(Error::Refused(format!("{} holds no chats to import", path.display())));
    }
    paths.iter().try_for_each(|path| read_file(path, receive))
}

fn read_file(path: &Path, receive: &mut Receiver) -> Result<()> {
    // A backup holds many chats, so the size limit for one chat does not apply.
    let text = match files::read_text_of_any_size(path) {
        Ok(Some(text)) => text,
        Ok(None) => return receive(Err(Error::unreadable(path, "there is no such file"))),
        Err(error) => return receive(Err(error)),
    };
    let text = json::without_lone_surrogates(&text);
    let Some(backup) = backup::find(&text) else {
        return sources::convert(path, &text)
            .transpose()
            .map_or(Ok(()), |converted| receive(converted.and_then(bundle)));
    };
    let unreadable = |cause| Error::unreadable(path, cause);
    match backup::read(backup) {
        Ok(mut bundles) => bundles.try_for_each(|bundle| receive(bundle.map_err(unreadable))),
        Err(cause) => receive(Err(unreadable(cause))),
    }
}

fn bundle(Converted { id, chat, withdrawn }: Converted) -> Result<Bundle> {
    let mut bundle = Bundle { id, chat: Some(chat), ..Bundle::default() };
    bundle.side_files.set(&Archive::new(&withdrawn)).map(|()| bundle)
}
