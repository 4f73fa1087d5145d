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

use super::{Exports, Store};
use crate::mirror::{Mirror, Plan};
use crate::to_lua::{Exact, Plain};

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("mirror", |(), _| Ok(Mirror::default()))?;
    module.add("title_replaces", |(), call| Ok(call.arg::<TitleSource>(0)?.replaces(call.arg(1)?)))?;
    module.add("fields_by_part", |(), _| Ok(Plain(fields::by_buffer_part())))?;
    module.add("briefing", |(), call| Ok(Chat::clone(&*call.chat(0)?).briefing(call.arg(1)?)))?;
    module.add("in_plain_text", |(), call| {
        let convert =
            |message| Message::from_value(message).as_ref().and_then(plain::for_any_provider).unwrap_or(false.into());
        Ok(Plain(call.arg::<Vec<Value>>(0)?.into_iter().map(convert).collect::<Vec<_>>()))
    })?;
    module.add("round_trip", |(), call| {
        let (folder, mut link) = (call.arg::<PathBuf>(1)?, Link::default());
        link.observe("check", call.chat(0)?, Epoch::default());
        link.save(&History::new(&folder, &folder), true)?;
        Ok(Plan::new(History::new(&folder, &folder).finder().chat("check")?, false))
    })
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.done("save", |runtime, call| Ok(runtime.save(call.arg(0)?, call.chat(1)?)))?;
    store.done("close", |runtime, call| Ok(runtime.close(call.arg(0)?)))?;
    store.request("tail", |runtime, call| {
        let (id, here) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| Ok(history.tail(&id, &here).map(|tail| Plan::new(tail, false)))))
    })?;
    store.request("restore", |runtime, call| {
        let (id, buffer, here) = (call.text(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            let stored = history.restore(buffer, &id, &here)?;
            Ok(Plan::new(Chat::clone(&stored), history.finder().has(Folder::Summaries, &id)))
        }))
    })?;
    store.request("resume", |runtime, call| {
        let (chat, buffer, stem): (_, _, Option<String>) = (call.chat(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime
            .after_all(move |history| Ok(history.resume(buffer, &chat, stem.as_deref())?.as_ref().map(Exact::of))))
    })?;

    store.done("retitle", |runtime, call| {
        let (id, title, source, is_asked) = (call.text(0)?, call.text(1)?, call.arg(2)?, call.arg(3)?);
        Ok(runtime.in_turn(id.clone(), move |history| match history.retitle(&id, &title, source, is_asked) {
            // An LLM's title may come for a chat that was never saved, or has been deleted.
            Err(cch_core::Error::NotFound { .. }) if source == TitleSource::Llm => Ok(()),
            result => result,
        }))
    })?;
    store.done("pin", |runtime, call| {
        let (id, pinned) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.pin(&id, pinned)))
    })?;
    store.request("duplicate", |runtime, call| {
        let (id, title): (_, Option<String>) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.duplicate(&id, title.as_deref())))
    })?;
    store.request("fork", |runtime, call| {
        let (id, point): (_, ForkPoint) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            let (fork, is_shortened) = history.fork(&id, &point)?;
            Ok(Plain(json!({ "id": fork, "is_shortened": is_shortened })))
        }))
    })?;
    store.request("fork_unsaved", |runtime, call| {
        let (parent, point, buffer): (_, ForkPoint, _) = (call.target(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime.in_turn(parent.id.clone(), move |history| {
            let (fork, is_shortened) = history.fork_unsaved(&parent.find(history)?, &point, buffer)?;
            Ok(Plan::new(Chat::clone(&fork), false).with("id", fork.get(SAVE_ID)).with("is_shortened", is_shortened))
        }))
    })?;
    store.request("merge", |runtime, call| {
        let (ids, title): (Vec<String>, Option<String>) = (call.arg(0)?, call.arg(1)?);
        Ok(runtime.after_all(move |history| history.merge(&ids, title.as_deref())))
    })?;
    deleting(store)
}

fn deleting(store: &Store) -> mlua::Result<()> {
    store.done("delete", |runtime, call| {
        let (folder, id) = (call.folder(0)?, call.text(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.delete(folder, &id)))
    })?;
    let undelete = |history: &Worker, item: TrashItem| {
        let id = history.undelete(&item)?;
        Ok(Plain(json!({ "id": id, "is_summary": item.folder == Folder::Summaries })))
    };
    store.request("undelete", move |runtime, call| {
        let (folder, id) = (call.folder(0)?, call.text(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| undelete(history, history.finder().in_trash(folder, &id)?)))
    })?;
    store.request("undelete_item", move |runtime, call| {
        let item = TrashItem::parse(&call.text(0)?)?;
        Ok(runtime.in_turn(item.id.clone(), move |history| undelete(history, item)))
    })?;
    store.request("purge", |runtime, call| {
        let item = TrashItem::parse(&call.text(0)?)?;
        Ok(runtime.in_turn(item.id.clone(), move |history| history.purge(&item).map(|()| item.folder == Folder::Chats)))
    })?;
    store.request("leaves_summary", |runtime, call| {
        let id = call.text(0)?;
        Ok(runtime.in_turn(id.clone(), move |history| Ok(history.leaves_summary(&id))))
    })?;
    store.done("purge_summaries", |runtime, call| {
        let id = call.text(0)?;
        Ok(runtime.in_turn(id.clone(), move |history| history.purge_summaries(&id)))
    })
}
