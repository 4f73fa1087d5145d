//! Functions that export chats, and take secrets out of them.

use cch_core::chat::Message;
use cch_core::mask::{Detector, Masker, Pass, Removed};
use cch_core::ops::export::{ExportRequest, Format};
use cch_core::ops::masked_for;
use cch_core::ops::redact::RedactRequest;
use cch_core::runtime::{Work, Worker};
use serde_json::{Value, json};

use super::{Args, Exports, Store};
use crate::to_lua::{Exact, Plain};

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("without_removed", |(), args| {
        let removed: Removed = args.arg(0)?;
        let messages = messages(args, 1)?;
        let masked = Vec::from_iter(messages.iter().map(|message| Pass::new(&removed).message(message)));
        Ok(Exact::of(&changes(&messages, &masked)))
    })?;
    module.add("masked_for", |(), args| {
        let messages = messages(args, 1)?;
        let (masked, count) = masked_for(&args.text(0)?, &messages, &args.arg(2)?);
        Ok(Exact::of(&json!({ "messages": changes(&messages, &masked), "count": count })))
    })?;
    module.add("without_secrets_of", |(), args| {
        let (masker, request) = (args.arg::<Masker>(2)?.only_of(&messages(args, 0)?), messages(args, 1)?);
        Ok(Exact::of(&changes(&request, &Vec::from_iter(request.iter().map(|message| masker.message(message))))))
    })?;
    module.add("find_removed", |(), args| {
        let removed: Removed = args.arg(0)?;
        // Each invalid byte becomes one `?`, so that the offsets are the buffer's even where it is not UTF-8.
        let bytes: mlua::BString = args.raw(1)?;
        let text: String =
            bytes.utf8_chunks().map(|it| it.valid().to_owned() + &"?".repeat(it.invalid().len())).collect();
        let found = removed.secrets("", &text);
        Ok(Plain(found.iter().map(|it| json!([it.span.start, it.span.end, it.label()])).collect::<Vec<_>>()))
    })
}

fn messages(args: &Args, index: usize) -> cch_core::Result<Vec<Message>> {
    let message = |value| Message::from_value(value).unwrap_or_else(|| Message::new(Default::default()));
    Ok(args.arg::<Vec<Value>>(index)?.into_iter().map(message).collect())
}

/// Each masked message, or `false` if masking has not changed it.
fn changes(whole: &[Message], masked: &[Message]) -> Vec<Value> {
    whole
        .iter()
        .zip(masked)
        .map(|(whole, masked)| if whole == masked { false.into() } else { masked.to_value() })
        .collect()
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.converted("export", Plain, |runtime, args| {
        let request = export_request(args)?;
        Ok(runtime.after_all(move |history| history.export(&request(history)?, None)))
    })?;
    store.converted("export_text", Plain, |runtime, args| {
        let request = export_request(args)?;
        Ok(runtime.after_all(move |history| {
            let mut text = Vec::new();
            let mut exported = json!(history.export(&request(history)?, Some(&mut text))?);
            exported["text"] = String::from_utf8_lossy(&text).into();
            Ok(exported)
        }))
    })?;
    store.after_all("redact", |history, (request,): (RedactRequest,)| {
        let redacted = history.redact(&request, || ())?;
        let lines: Vec<_> = redacted.chats.iter().map(ToString::to_string).collect();
        let total = redacted.total();
        Ok(Plain(json!({ "total": total, "lines": lines, "chats": redacted.chats, "problems": redacted.problems })))
    })
}

/// The patterns are not read for a backup, which is never masked, so an invalid one cannot prevent it.
fn export_request(args: &Args) -> cch_core::Result<impl Work<ExportRequest> + use<>> {
    let mut request: ExportRequest = args.arg(0)?;
    if request.format() != Format::Json {
        request.redact = args.arg(1)?;
    }
    let unsaved = args.values.get(2).filter(|chat| !chat.is_nil()).map(|_| args.target(2)).transpose()?;
    Ok(move |history: &Worker| {
        Ok(ExportRequest { unsaved: unsaved.map(|chat| chat.find(history)).transpose()?, ..request })
    })
}
