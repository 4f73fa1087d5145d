//! Functions that save, restore, change and delete.

use cch_core::chat::TitleSource;
use cch_core::chat::restore;
use cch_core::history::session::Session;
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
        let chat = restore::drawable(stored.upgraded());
        let mut plan = json!({
            "title": chat.title(),
            "title_source": chat.title_source(),
            "shown": restore::display(&chat),
            "unanswered": restore::unanswered(&chat),
        });
        plan["chat"] = chat.into_value();
        call.exact(&plan)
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
    store.plain("purge", |service, call| service.purge(&Item::parse(&call.arg::<String>(0)?)?).map(|()| true))
}
