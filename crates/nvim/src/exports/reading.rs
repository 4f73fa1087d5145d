//! Functions that list, search and show.

use std::collections::{BTreeMap, HashSet};

use cch_core::chat::conversation::Conversation;
use cch_core::chat::transcript::{self, Detail};
use cch_core::store::Shelf;
use cch_core::store::summaries::SummaryEntry;
use serde_json::json;

use super::{StoreExports, refused};
use crate::to_lua::push_entries;

pub(super) fn export(store: &StoreExports) -> mlua::Result<()> {
    store.raw("entries", |service, call| {
        let Some((revision, entries)) = service.entries(call.arg(0)?)? else { return Ok(mlua::Nil) };
        let listing = call.lua.create_table_from([("revision", revision), ("count", Some(entries.len() as i64))]);
        let fields = call.make(|stack| push_entries(stack, &entries))?;
        listing.and_then(|listing| listing.set("fields", fields).map(|()| mlua::Value::Table(listing))).map_err(refused)
    })?;
    store.plain("latest", |service, call| {
        let allowed: Option<HashSet<String>> = call.arg(0)?;
        service.read(|history| history.latest(|entry| allowed.as_ref().is_none_or(|ids| ids.contains(&entry.save_id))))
    })?;
    store.plain("damage", |service, _| service.history.damage())?;
    store.plain("summaries", |service, _| {
        let entries = service.read(|history| history.entries(Shelf::Summaries))?;
        Ok(entries
            .into_iter()
            .map(|entry| (entry.save_id.clone(), SummaryEntry::from(entry)))
            .collect::<BTreeMap<_, _>>())
    })?;
    store.plain("summary", |service, call| service.history.store.summary(&call.arg::<String>(0)?))?;
    store.plain("has", |service, call| {
        Ok(service.history.store.metadata(call.arg(0)?, &call.arg::<String>(1)?).is_some())
    })?;

    store.plain("search", |service, call| service.read(|history| history.search(&call.arg(0)?, || false)))?;
    store.plain("query", |service, call| {
        service.searcher.ask(call.arg(0)?, call.arg(1)?);
        Ok(true)
    })?;
    store.plain("preview", |service, call| {
        service.history.preview(call.arg(0)?, &call.arg::<String>(1)?, &call.arg::<String>(2)?)
    })?;
    store.plain("recall", |service, call| {
        service.read(|history| history.recall(&call.arg::<String>(0)?, call.arg(1)?, &call.arg(2)?))
    })?;
    store.plain("transcript", |_, call| {
        let chat = call.snapshot(0)?.chat()?;
        Ok(transcript::body(&Conversation::new((*chat).clone(), Vec::new()), Detail::Full))
    })?;

    store.plain("stats", |service, _| {
        service.settled()?.stats().map(|stats| json!({ "report": stats.to_string(), "figures": stats }))
    })?;
    store.plain("index_facts", |service, _| {
        Ok(json!({ "folder": service.history.cache_folder(), "bytes": service.history.index_size() }))
    })
}
