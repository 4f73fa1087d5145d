//! Functions that save, restore, change and delete.

use std::path::PathBuf;

use cch_core::History;
use cch_core::chat::TitleSource;
use cch_core::chat::message::Message;
use cch_core::chat::plan::{in_plain_text, plan};
use cch_core::history::resumed::{Resumed, with_later_turns};
use cch_core::history::session::{Epoch, Session};
use cch_core::store::Shelf;
use cch_core::store::trash::Item;
use serde_json::{Value, json};

use super::{StoreExports, refused};
use crate::saver::Job;

pub(super) fn export(store: &StoreExports) -> mlua::Result<()> {
    store.plain("save", |service, call| {
        service.saver.push(Job::Save(call.arg(0)?, call.snapshot(1)?));
        Ok(true)
    })?;
    store.plain("close", |service, call| {
        service.saver.push(Job::Closed(call.arg(0)?, call.arg(1)?));
        Ok(true)
    })?;
    store.raw("load", |service, call| {
        let (history, id) = (service.settled()?, call.arg::<String>(0)?);
        if let Some(chat) = history.checked_text(&id).and_then(|text| call.parsed(&text)) {
            return chat.set("save_id", id).map(|()| mlua::Value::Table(chat)).map_err(refused);
        }
        history.store.find_chat(&id)?.map_or(Ok(mlua::Nil), |chat| call.exact(&chat.into_value()))
    })?;
    store.raw("restore", |service, call| {
        let (history, id) = (service.settled()?, call.arg::<String>(0)?);
        let stored = history.store.chat(&id)?;
        service
            .saver
            .push(Job::Restored(call.arg(1)?, Box::new(Session::restored(history, &id, stored.fingerprint()))));
        call.exact(&plan(stored, call.arg(2)?))
    })?;
    store.raw("resume", |service, call| {
        let (history, chat) = (service.settled()?, call.snapshot(0)?.chat()?);
        let stem: Option<String> = call.arg(2)?;
        let found = match &stem {
            Some(stem) => Some(history.find_host_session(&chat, stem)?),
            None => history.find_agent_session(&chat)?,
        };
        let Some(Resumed { id, stored }) = found else { return Ok(mlua::Nil) };
        let Some(stored) = stored else { return call.exact(&json!({ "id": id })) };
        // The host's copy may be behind ours, and must then fork when it goes on. An agent's is never behind.
        let known = if stem.is_some() { chat.fingerprint() } else { stored.fingerprint() };
        service.saver.push(Job::Restored(call.arg(1)?, Box::new(Session::restored(history, &id, known))));
        let mut found = json!({ "id": id, "title": stored.title(), "title_source": stored.title_source() });
        for field in ["cwd", "project_root"] {
            found[field] = stored.text(field).unwrap_or_default().into();
        }
        if stem.is_none() {
            found["messages"] = with_later_turns(stored, &chat).into();
        }
        call.exact(&found)
    })?;
    store.raw("rehearse", |_, call| {
        let folder: PathBuf = call.arg(1)?;
        let (history, mut session) = (History::new(&folder, &folder), Session::default());
        session.observe("check", call.snapshot(0)?.chat()?, Epoch::default());
        session.save(&history, true)?;
        call.exact(&plan(history.store.chat("check")?, call.arg(2)?))
    })?;
    store.plain("in_plain_text", |_, call| {
        let messages: Vec<Value> = call.arg(0)?;
        Ok(messages.iter().map(|message| in_plain_text(Message(message)).unwrap_or(false.into())).collect::<Vec<_>>())
    })?;

    store.plain("rename", |service, call| {
        let id: String = call.arg(0)?;
        service.settled()?.retitle(&id, &call.arg::<String>(1)?, TitleSource::User, true)?;
        service.touched(&id);
        Ok(true)
    })?;
    store.plain("pin", |service, call| {
        let id: String = call.arg(0)?;
        service.settled()?.pin(&id, call.arg(1)?)?;
        service.touched(&id);
        Ok(true)
    })?;
    store.plain("duplicate", |service, call| {
        let copy = service.settled()?.duplicate(&call.arg::<String>(0)?, call.arg::<Option<String>>(1)?.as_deref())?;
        service.indexer.want(|wanted| wanted.saved(&copy, true));
        Ok(copy)
    })?;
    store.plain("fork", |service, call| {
        let fork = service.settled()?.fork(&call.arg::<String>(0)?, call.arg(1)?)?;
        service.indexer.want(|wanted| wanted.saved(&fork, true));
        Ok(fork)
    })?;

    store.plain("delete", |service, call| service.delete(call.arg(0)?, &call.arg::<String>(1)?).map(|()| true))?;
    store.plain("find_in_trash", |service, call| {
        Ok(service.settled()?.find_in_trash(call.arg(0)?, &call.arg::<String>(1)?)?.name())
    })?;
    store.plain("bring_back", |service, call| -> cch_core::Result<Value> {
        let item = Item::parse(&call.arg::<String>(0)?)?;
        let id = service.settled()?.bring_back(&item)?;
        service.touched(&id);
        Ok(json!({ "id": id, "is_summary": item.shelf == Shelf::Summaries }))
    })?;
    store.plain("leaves_summary", |service, call| Ok(service.history.leaves_summary(&call.arg::<String>(0)?)))?;
    store.plain("purge_summaries", |service, call| {
        let id: String = call.arg(0)?;
        service.history.purge_summaries(&id)?;
        service.touched(&id);
        Ok(true)
    })?;
    store.plain("purge", |service, call| service.purge(&Item::parse(&call.arg::<String>(0)?)?).map(|()| true))
}
