//! Functions that list, search, show and import.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use cch_core::code::project::Project;
use cch_core::query::recall::Scope;
use cch_core::query::search::syntax::Query;
use cch_core::query::search::{SearchRequest, filters};
use cch_core::store::{Folder, SummaryEntry};
use serde_json::json;

use super::{Exports, Store};
use crate::to_lua::{Exact, Plain, listing};

/// Ids that Lua hands over once, and then names in each query.
struct IdSet(Arc<HashSet<String>>);

impl mlua::UserData for IdSet {}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("id_set", |(), call| Ok(IdSet(Arc::new(call.arg::<Option<_>>(0)?.unwrap_or_default()))))?;
    module.add("query_hint", |(), call| Ok(Query::parse(&call.text(0)?, cch_core::time::now()).hint))?;
    module.add("filters", |(), _| Ok(filters::completions()))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.request("entries", |runtime, call| {
        let known = call.arg(0)?;
        Ok(runtime.spawn(move |history| Ok(history.entries(known)?.map(|(revision, all)| listing(revision, &all)))))
    })?;
    store.request("latest", |runtime, call| {
        let (allowed, project): (Option<HashSet<String>>, Option<Project>) = (call.arg(0)?, call.arg(1)?);
        Ok(runtime.after_all(move |history| {
            history.finder().latest(|entry| {
                allowed.as_ref().is_none_or(|ids| ids.contains(&entry.save_id))
                    && project.as_ref().is_none_or(|project| project.holds(entry))
            })
        }))
    })?;
    store.request("damage", |runtime, _| Ok(runtime.spawn(|history| history.finder().damage())))?;
    store.request("load", |runtime, call| {
        let id = call.text(0)?;
        Ok(runtime.in_turn(id.clone(), move |history| Ok(history.finder().chat_json(&id)?.map(Exact))))
    })?;
    store.request("has", |runtime, call| {
        let (folder, id) = (call.folder(0)?, call.text(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| Ok(history.finder().has(folder, &id))))
    })?;
    store.shaped("summaries", Plain, |runtime, _| {
        Ok(runtime.spawn(|history| {
            let entries = history.finder().entries(Folder::Summaries)?.into_iter();
            Ok(entries.map(|entry| (entry.save_id.clone(), SummaryEntry::from(entry))).collect::<BTreeMap<_, _>>())
        }))
    })?;
    store.request("summary", |runtime, call| {
        let id = call.text(0)?;
        Ok(runtime.spawn(move |history| history.finder().summary(&id)))
    })?;

    store.shaped("search", Plain, |runtime, call| {
        let request: SearchRequest = call.arg(0)?;
        Ok(runtime.spawn(move |history| history.finder().search(&request, || false)))
    })?;
    store.shaped("query", Plain, |runtime, call| {
        let mut query: cch_core::runtime::Query = call.arg(0)?;
        query.request.allowed = call.handle::<IdSet>(1).ok().map(|ids| Arc::clone(&ids.0));
        Ok(runtime.query(query))
    })?;
    store.shaped("preview", Plain, |runtime, call| {
        let (collection, name, query, is_near) = (call.arg(0)?, call.text(1)?, call.text(2)?, call.arg(3)?);
        Ok(runtime.spawn(move |history| history.finder().preview(collection, &name, &query, Some(true) == is_near)))
    })?;
    store.shaped("recall", Plain, |runtime, call| {
        let (question, limit, scope): (_, _, Scope) = (call.text(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime.spawn(move |history| history.finder().recall(&question, limit, &scope)))
    })?;
    store.shaped("attachments", Plain, |runtime, call| {
        let request: cch_core::query::recall::attachment::AttachRequest = call.arg(0)?;
        Ok(runtime.after_all(move |history| history.finder().attachments(&request)))
    })?;
    store.shaped("stats", Plain, |runtime, _| {
        Ok(runtime.after_all(|history| {
            let (stats, (folder, bytes)) = (history.finder().stats()?, history.index_files());
            let index = json!({ "folder": folder.to_string_lossy(), "bytes": bytes });
            Ok(json!({ "report": stats.to_string(), "figures": stats, "index": index }))
        }))
    })?;

    store.shaped("import", Plain, |runtime, call| {
        let path: PathBuf = call.arg(0)?;
        Ok(runtime.after_all(move |history| {
            let imported = history.import(&path, || ())?;
            let report = imported.has_read_anything().then(|| imported.to_string());
            Ok(json!({ "report": report, "problems": imported.problems }))
        }))
    })
}
