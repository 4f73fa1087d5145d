//! One file from a store's `chats` folder, ours or the original plugin's.

use super::{Conversion, Converted, Format, SourceFile};
use crate::chat::Chat;
use crate::id;

pub(super) const FORMAT: Format = Format { claims: |file| file.has("save_id"), read };

fn read(SourceFile { stem, json, time, .. }: SourceFile) -> Conversion {
    // As in a store, the file's name is the id.
    let id = id::check(stem).map_or_else(|_| id::foreign_id(None, "file", stem), |()| stem.into());
    Ok(Some(Converted { id, chat: Chat::from_value(&json)?.portable(time) }))
}
