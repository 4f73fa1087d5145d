//! The JSON backup: `{"format": 1, "chats": [bundle, …]}`. It can be far larger than any chat, so only one bundle
//! at a time is held as a tree.

use std::io::{self, Write};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::bundle::Bundle;
use crate::time;

const FORMAT: f64 = 1.0;

/// Writes a backup, a bundle to a line.
pub fn write(out: &mut dyn Write, bundles: impl Iterator<Item = Bundle>) -> io::Result<()> {
    write!(out, r#"{{"format":{FORMAT},"exported_at":{},"chats":["#, time::now())?;
    for (number, bundle) in bundles.enumerate() {
        out.write_all(if number == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *out, &bundle)?;
    }
    out.write_all(b"\n]}\n")
}

/// The bundles of a backup that has these two fields, or what is wrong with each.
pub fn read<'a>(
    format: &RawValue,
    chats: &'a RawValue,
) -> Result<impl ExactSizeIterator<Item = Result<Bundle, String>> + use<'a>, String> {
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
    let parse = |(at, raw): (usize, &RawValue)| {
        let bundle = serde_json::from_str(raw.get()).and_then(serde_json::from_value::<Bundle>);
        let checked = bundle.map_err(|error| error.to_string()).and_then(|bundle| match bundle {
            Bundle { chat: None, summary: None, .. } => Err("it has neither a chat nor a summary".into()),
            _ => crate::id::check(&bundle.id).map(|()| bundle).map_err(|error| error.to_string()),
        });
        checked.map_err(|cause| format!("chat number {}: {cause}", at + 1))
    };
    Ok(chats.into_iter().enumerate().map(parse))
}
