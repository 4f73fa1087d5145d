//! One file from a store's `chats` folder, ours or the original's.

use super::{Found, Reader};
use crate::chat::Chat;
use crate::export::bundle::{Bundle, portable};
use crate::id;

pub(super) struct ChatFile;

impl Reader for ChatFile {
    fn claims(&self, file: &Found) -> bool {
        file.has("save_id")
    }

    fn read(&self, Found { stem, json, time, .. }: Found) -> Result<Bundle, String> {
        // As in a store, the file's name is the id.
        let id = id::check(stem).map_or_else(|_| id::foreign_id(None, "file", stem), |()| stem.into());
        Ok(Bundle::of(id, portable(Chat::from_value(&json)?, time)))
    }
}
