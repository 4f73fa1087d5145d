//! Reads a session that is one JSON object with a list of `messages`. Each is parsed alone, so that the limits on JSON
//! apply to a message and not to the session.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Outcome;
use crate::files;
use crate::json::{self, Refusal};

/// The object with an empty list for its messages; none if the file holds something else.
pub fn header(path: &Path) -> Option<Value> {
    Some(split(&json::without_lone_surrogates(&files::read_text(path).ok()??)).ok()?.0)
}

/// Gives `receive` the [`header`], with true, and then each message.
pub fn read(path: &Path, mut receive: impl FnMut(Value, bool)) -> Outcome {
    let text = files::read_text(path)?.unwrap_or_default();
    let text = json::without_lone_surrogates(&text);
    let (header, messages) = split(&text)?;
    receive(header, true);
    for message in serde_json::from_str::<Vec<&RawValue>>(messages).map_err(Refusal::from)? {
        receive(json::parse(message.get())?, false);
    }
    Ok(())
}

/// The [`header`], and the list of messages as text.
pub fn split(text: &str) -> Result<(Value, &str), Refusal> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    let messages = fields.remove("messages");
    let mut header: Value = json::parse(&serde_json::to_string(&fields)?)?;
    header["messages"] = messages.map(|_| Vec::<Value>::new()).into();
    Ok((header, messages.map_or("[]", RawValue::get)))
}
