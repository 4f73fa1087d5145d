//! Functions that export chats, and take secrets out of them.

use cch_core::chat::Message;
use cch_core::mask::{Detector, Pass, Removed};
use cch_core::ops::export::{ExportRequest, Format};
use cch_core::ops::redact::RedactRequest;
use cch_core::runtime::{Work, Worker};
use serde_json::{Value, json};

use super::{Call, Exports, Store};
use crate::to_lua::{Exact, Plain};

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("without_removed", |(), call| {
        let removed: Removed = call.arg(0)?;
        let mask = |value| {
            let whole = Message::from_value(value)?;
            Some(Pass::new(&removed).message(&whole)).filter(|masked| *masked != whole).map(|it| it.to_value())
        };
        let masked = call.arg::<Vec<Value>>(1)?.into_iter().map(|message| mask(message).unwrap_or(false.into()));
        Ok(Exact::of(&masked.collect::<Vec<_>>()))
    })?;
    module.add("find_removed", |(), call| {
        let removed: Removed = call.arg(0)?;
        // Byte for byte, so that the places are those of the buffer even where that is not UTF-8.
        let bytes: mlua::BString =
            call.lua.unpack(call.args.get(1).cloned().unwrap_or(mlua::Nil)).map_err(crate::refused)?;
        let text: String =
            bytes.utf8_chunks().map(|it| it.valid().to_owned() + &"?".repeat(it.invalid().len())).collect();
        let found = removed.secrets("", &text);
        Ok(Plain(found.iter().map(|it| json!([it.span.start, it.span.end, it.label()])).collect::<Vec<_>>()))
    })
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.shaped("export", Plain, |runtime, call| {
        let request = export_request(call)?;
        Ok(runtime.after_all(move |history| history.export(&request(history)?, None)))
    })?;
    store.shaped("export_text", Plain, |runtime, call| {
        let request = export_request(call)?;
        Ok(runtime.after_all(move |history| {
            let mut text = Vec::new();
            let mut exported = json!(history.export(&request(history)?, Some(&mut text))?);
            exported["text"] = String::from_utf8_lossy(&text).into();
            Ok(exported)
        }))
    })?;
    store.shaped("redact", Plain, |runtime, call| {
        let request: RedactRequest = call.arg(0)?;
        Ok(runtime.after_all(move |history| {
            let redacted = history.redact(&request, || ())?;
            let lines: Vec<_> = redacted.chats.iter().map(ToString::to_string).collect();
            Ok(json!({ "total": redacted.total(), "lines": lines, "chats": redacted.chats, "problems": redacted.problems }))
        }))
    })
}

/// A pattern that is invalid must not stand in the way of a backup, which is never masked.
fn export_request(call: &Call) -> cch_core::Result<impl Work<ExportRequest> + use<>> {
    let mut request: ExportRequest = call.arg(0)?;
    if request.format() != Format::Json {
        request.redact = call.arg(1)?;
    }
    let unsaved = call.args.get(2).filter(|chat| !chat.is_nil()).map(|_| call.target(2)).transpose()?;
    Ok(move |history: &Worker| {
        Ok(ExportRequest { unsaved: unsaved.map(|chat| chat.find(history)).transpose()?, ..request })
    })
}
