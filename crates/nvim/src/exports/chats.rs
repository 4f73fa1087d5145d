//! Functions that save, restore, change and delete.

use std::path::PathBuf;

use cch_core::History;
use cch_core::chat::fields::{self, SAVE_ID};
use cch_core::chat::{Chat, Message, TitleSource};
use cch_core::ops::{Epoch, ForkPoint, Link};
use cch_core::render::plain;
use cch_core::runtime::Worker;
use cch_core::store::{Folder, TrashItem};
use serde_json::{Value, json};

use super::args::ChatTarget;
use super::{Exports, Store};
use crate::mirror::{Mirror, Plan};
use crate::to_lua::{Exact, Plain};

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("mirror", |(), _| Ok(Mirror::default()))?;
    module.add("title_replaces", |(), args| Ok(args.arg::<TitleSource>(0)?.replaces(args.arg(1)?)))?;
    module.add("fields_by_part", |(), _| Ok(Plain(fields::by_buffer_part())))?;
    module.add("briefing", |(), args| Ok(Chat::clone(&*args.chat(0)?).briefing(args.arg(1)?)))?;
    module.add("in_plain_text", |(), args| {
        let convert =
            |message| Message::from_value(message).as_ref().and_then(plain::for_any_provider).unwrap_or(false.into());
        Ok(Plain(args.arg::<Vec<Value>>(0)?.into_iter().map(convert).collect::<Vec<_>>()))
    })?;
    module.add("round_trip", |(), args| {
        let (folder, mut link) = (args.arg::<PathBuf>(1)?, Link::default());
        link.observe("check", args.chat(0)?, Epoch::default());
        link.save(&History::new(&folder, &folder), true)?;
        Ok(Plan::new(History::new(&folder, &folder).finder().chat("check")?, false))
    })
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.done("save", |runtime, args| Ok(runtime.save(args.arg(0)?, args.chat(1)?)))?;
    store.done("close", |runtime, args| Ok(runtime.close(args.arg(0)?)))?;
    store.after_chat("tail", |history, (id, here): (String, _)| {
        Ok(history.tail(&id, &here).map(|(tail, bytes)| Plan::new(tail, false).with("file_bytes", bytes)))
    })?;
    store.after_chat("restore", |history, (id, buffer, here): (String, _, _)| {
        let stored = history.restore(buffer, &id, &here)?;
        Ok(Plan::new(Chat::clone(&stored), history.finder().has(Folder::Summaries, &id)))
    })?;
    store.after_all("resume", |history, (Mirror(chat, _), buffer, stem): (_, _, Option<String>)| {
        Ok(history.resume(buffer, &chat, stem.as_deref())?.as_ref().map(Exact::of))
    })?;

    store.after_chat("retitle", |history, (id, title, source, is_asked): (String, String, _, _)| {
        match history.retitle(&id, &title, source, is_asked) {
            // An LLM's title may come for a chat that was never saved, or has been deleted.
            Err(cch_core::Error::NotFound { .. }) if source == TitleSource::Llm => Ok(true),
            result => result.map(|()| true),
        }
    })?;
    store.after_chat("pin", |history, (id, pinned): (String, _)| history.pin(&id, pinned).map(|()| true))?;
    store.after_chat("duplicate", |history, (id, title): (String, Option<String>)| {
        history.duplicate(&id, title.as_deref())
    })?;
    store.after_chat("fork", |history, (id, point): (String, ForkPoint)| {
        let (fork, withheld) = history.fork(&id, &point)?;
        Ok(Plain(json!({ "id": fork, "withheld": withheld })))
    })?;
    store.after_chat("fork_unsaved", |history, (parent, point, buffer): (ChatTarget, ForkPoint, _)| {
        let (fork, withheld) = history.fork_unsaved(&parent.find(history)?, &point, buffer)?;
        Ok(Plan::new(Chat::clone(&fork), false).with("id", fork.get(SAVE_ID)).with("withheld", json!(withheld)))
    })?;
    store.after_all("merge", |history, (ids, title): (Vec<String>, Option<String>)| {
        history.merge(&ids, title.as_deref())
    })?;
    deleting(store)
}

fn deleting(store: &Store) -> mlua::Result<()> {
    store.done("delete", |runtime, args| {
        let (folder, id) = (args.folder(0)?, args.text(1)?);
        Ok(runtime.after_chat(id.clone(), move |history| history.delete(folder, &id)))
    })?;
    let undelete = |history: &Worker, item: TrashItem| {
        let id = history.undelete(&item)?;
        Ok(Plain(json!({ "id": id, "is_summary": item.folder == Folder::Summaries })))
    };
    store.request("undelete", move |runtime, args| {
        let (folder, id) = (args.folder(0)?, args.text(1)?);
        Ok(runtime.after_chat(id.clone(), move |history| undelete(history, history.finder().in_trash(folder, &id)?)))
    })?;
    store.request("undelete_item", move |runtime, args| {
        let item = TrashItem::parse(&args.text(0)?)?;
        Ok(runtime.after_chat(item.id.clone(), move |history| undelete(history, item)))
    })?;
    store.request("purge", |runtime, args| {
        let item = TrashItem::parse(&args.text(0)?)?;
        Ok(runtime
            .after_chat(item.id.clone(), move |history| history.purge(&item).map(|()| item.folder == Folder::Chats)))
    })?;
    store.after_all("discard", |history, (id,): (String,)| history.discard(&id).map(|()| true))?;
    store.after_chat("leaves_summary", |history, (id,): (String,)| Ok(history.leaves_summary(&id)))?;
    store.after_chat("purge_summaries", |history, (id,): (String,)| history.purge_summaries(&id).map(|()| true))
}
