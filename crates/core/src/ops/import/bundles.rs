//! Detects what kind of source a path is, and reads it as bundles, without writing to it.

use std::fs;
use std::path::Path;

use crate::sources::agents::SessionFile;
use crate::sources::{self, Converted, Found};
use crate::store::{Bundle, Folder, Store, backup};
use crate::{Error, Result, files, json};

/// Receives each bundle, or why it cannot be read. Returning an error ends the import.
type Receiver<'a> = dyn FnMut(Result<Bundle>) -> Result<()> + 'a;

/// Reads a store, a file, or a folder of files. A file that is an agent's session is added to `sessions` instead.
pub fn read(path: &Path, sessions: &mut Vec<SessionFile>, receive: &mut Receiver) -> Result<()> {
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
    paths.iter().try_for_each(|path| read_file(path, sessions, receive))
}

fn read_file(path: &Path, sessions: &mut Vec<SessionFile>, receive: &mut Receiver) -> Result<()> {
    // A backup holds many chats, so the size limit for one chat does not apply.
    let text = match files::read_text_of_any_size(path) {
        Ok(Some(text)) => text,
        Ok(None) => return receive(Err(Error::unreadable(path, "there is no such file"))),
        Err(error) => return receive(Err(error)),
    };
    let text = json::without_lone_surrogates(&text);
    let Some(backup) = backup::find(&text) else {
        return match sources::convert(path, &text) {
            Ok(Found::Chat(Converted { id, chat })) => {
                receive(Ok(Bundle { id, chat: Some(chat), ..Bundle::default() }))
            }
            Ok(Found::Session(file)) => {
                sessions.push(file);
                Ok(())
            }
            Ok(Found::Nothing) => Ok(()),
            Err(error) => receive(Err(error)),
        };
    };
    let unreadable = |cause| Error::unreadable(path, cause);
    match backup::read(backup) {
        Ok(mut bundles) => bundles.try_for_each(|bundle| receive(bundle.map_err(unreadable))),
        Err(cause) => receive(Err(unreadable(cause))),
    }
}
