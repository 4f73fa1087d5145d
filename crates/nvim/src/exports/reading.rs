//! Functions that list, search, show and import.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use cch_core::code::project::Project;
use cch_core::query::search::filters;
use cch_core::query::search::place::Sought;
use cch_core::query::search::syntax::Query;
use cch_core::store::{Folder, SummaryEntry};
use mlua::UserDataRef;
use serde_json::json;

use super::{Exports, Store};
use crate::to_lua::{Exact, Plain};

/// A set of ids that Lua converts once, and then passes with each query.
struct IdSet(Arc<HashSet<String>>);

impl mlua::UserData for IdSet {}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("id_set", |(), args| Ok(IdSet(Arc::new(args.arg::<Option<_>>(0)?.unwrap_or_default()))))?;
    module.add("query_hint", |(), args| Ok(Query::parse(&args.text(0)?, cch_core::time::now()).hint))?;
    module.add("find_match", |(), args| {
        Ok(args.arg::<Sought>(0)?.find_in(&args.arg::<Vec<String>>(1)?, args.arg(2)?).map(Plain))
    })?;
    module.add("query_advice", |(), args| Ok(Query::parse(&args.text(0)?, cch_core::time::now()).advice()))?;
    module.add("filter_examples", |(), _| Ok(Plain(filters::examples())))?;
    module.add("filters", |(), _| Ok(filters::completions()))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.spawn("entries", |history, (known,)| {
        let listing = |(revision, columns)| format!(r#"{{"revision":{},"columns":{columns}}}"#, json!(revision));
        Ok(history.columns(known)?.map(listing).map(Exact))
    })?;
    store.after_all("latest", |history, (allowed, project): (Option<HashSet<String>>, Option<Project>)| {
        history.finder().latest(|entry| {
            allowed.as_ref().is_none_or(|ids| ids.contains(&entry.save_id))
                && project.as_ref().is_none_or(|project| project.holds(entry))
        })
    })?;
    store.spawn("damage", |history, ()| history.finder().damage())?;
    store.after_chat("load", |history, (id,): (String,)| Ok(history.finder().chat_json(&id)?.map(Exact)))?;
    store.request("has", |runtime, args| {
        let (folder, id) = (args.folder(0)?, args.text(1)?);
        Ok(runtime.after_chat(id.clone(), move |history| Ok(history.finder().has(folder, &id))))
    })?;
    store.spawn("summaries", |history, ()| {
        let entries = history.finder().entries(Folder::Summaries)?.into_iter();
        Ok(Plain(BTreeMap::from_iter(entries.map(|entry| (entry.save_id.clone(), SummaryEntry::from(entry))))))
    })?;
    store.spawn("summary", |history, (id,): (String,)| history.finder().summary(&id))?;

    store.spawn("search", |history, (params,)| history.finder().search(&params, || false).map(Plain))?;
    store.converted("query", Plain, |runtime, args| {
        let mut query: cch_core::runtime::PickerQuery = args.arg(0)?;
        query.params.allowed = args.raw::<UserDataRef<IdSet>>(1).ok().map(|ids| Arc::clone(&ids.0));
        Ok(runtime.query(query))
    })?;
    store.spawn("preview", |history, (collection, name, sought): (_, String, Sought)| {
        history.finder().preview(collection, &name, &sought).map(Plain)
    })?;
    store.spawn("recall", |history, (question, limit, scope): (String, _, _)| {
        history.finder().recall(&question, limit, &scope).map(Plain)
    })?;
    store.after_all("attachments", |history, (params,)| history.finder().attachments(&params).map(Plain))?;
    store.after_all("stats", |history, ()| {
        let (stats, (folder, bytes)) = (history.finder().stats()?, history.index_files());
        let index = json!({ "folder": folder.to_string_lossy(), "bytes": bytes });
        Ok(Plain(json!({ "report": stats.to_string(), "figures": stats, "index": index })))
    })?;

    store.after_all("import", |history, (path,): (PathBuf,)| {
        let imported = history.import(&path, || ())?;
        let report = imported.has_read_anything().then(|| imported.to_string());
        Ok(Plain(json!({ "report": report, "problems": imported.problems })))
    })
}
