//! The JSON backup: `{"format": 1, "chats": [bundle, …]}`. A backup can be far larger than any chat, so only one bundle
//! is parsed at a time.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Write};

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Bundle, SideFiles};
use crate::chat::Chat;
use crate::{json, time};

const FORMAT: f64 = 1.0;

/// The fields that make a file a backup.
#[derive(Deserialize)]
pub struct Backup<'a> {
    #[serde(borrow)]
    format: &'a RawValue,
    chats: &'a RawValue,
}

/// A bundle whose parts are still JSON text. Each part is parsed separately, under the limits of its file in a store.
#[derive(Deserialize)]
#[serde(expecting = "an object with an id")]
struct Parts<'a> {
    id: String,
    #[serde(borrow)]
    chat: Option<&'a RawValue>,
    summary: Option<String>,
    summary_entry: Option<&'a RawValue>,
}

/// Writes a backup, a bundle to a line.
pub fn write(out: &mut dyn Write, bundles: impl Iterator<Item = Bundle>) -> io::Result<()> {
    write!(out, r#"{{"format":{FORMAT},"exported_at":{},"chats":["#, time::now())?;
    for (number, bundle) in bundles.enumerate() {
        out.write_all(if number == 0 { b"\n" } else { b",\n" })?;
        write_bundle(out, &bundle)?;
    }
    out.write_all(b"\n]}\n")
}

fn write_bundle(
    out: &mut dyn Write,
    Bundle { id, chat, side_files, summary, summary_entry, .. }: &Bundle,
) -> io::Result<()> {
    write!(out, r#"{{"id":{}"#, json!(id))?;
    if let Some(chat) = chat {
        out.write_all(br#","chat":"#)?;
        serde_json::to_writer(&mut *out, chat)?;
    }
    let summary = [("summary", json!(summary)), ("summary_entry", json!(summary_entry))];
    let summary =
        summary.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| Ok((*key, value.to_string())));
    for field in side_files.to_backup().chain(summary) {
        let (key, json) = field.map_err(io::Error::other)?;
        write!(out, r#","{key}":{json}"#)?;
    }
    out.write_all(b"}")
}

/// None if `text` is not a backup.
pub fn find(text: &str) -> Option<Backup<'_>> {
    // Without the check, serde would also accept an array of two values as the two fields.
    text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok())?
}

pub fn read(Backup { format, chats }: Backup) -> Result<impl Iterator<Item = Result<Bundle, String>>, String> {
    match f64::deserialize(format) {
        Ok(FORMAT) => {}
        Ok(newer) if newer > FORMAT => {
            return Err(format!(
                "it is a backup of format {newer}, from a newer codecompanion-history; update the plugin"
            ));
        }
        _ => return Err("its format is not a number that a backup has".into()),
    }
    let chats = Vec::<&RawValue>::deserialize(chats).map_err(|_| "its chats are not a list")?;
    if chats.len() > json::MAX_TABLES {
        return Err("it has more than the limit of 500,000 chats".into());
    }
    Ok((1..).zip(chats).map(|(number, raw)| parse(raw).map_err(|cause| format!("chat number {number}: {cause}"))))
}

fn parse(raw: &RawValue) -> Result<Bundle, Box<dyn Error>> {
    let Parts { id, chat, summary, summary_entry } = Parts::deserialize(raw)?;
    if chat.is_none() && summary.is_none() {
        return Err("it has neither a chat nor a summary".into());
    }
    crate::id::check_plain(&id)?;
    let chat = chat.map(|chat| Chat::parse(chat.get())).transpose()?;
    let fields = BTreeMap::<String, Option<&RawValue>>::deserialize(raw)?;
    Ok(Bundle {
        id,
        chat: chat.map(|chat| chat.portable(time::now())),
        side_files: SideFiles::from_backup(|key| fields.get(key).copied().flatten().map(RawValue::get))?,
        summary,
        summary_entry: summary_entry.map(|entry| json::parse(entry.get())).transpose()?,
        left_out: Vec::new(),
    })
}
