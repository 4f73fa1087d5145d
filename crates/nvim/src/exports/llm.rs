//! Functions for titles, summaries and the memory tools. Each that takes a ticket answers it later.

use std::time::Duration;

use cch_core::chat::TitleSource;
use cch_core::llm::endpoint::Endpoint;
use cch_core::llm::title::{self, Refresh};
use cch_core::llm::{Prompt, answer};
use cch_core::recall::{Scope, memory};
use cch_core::store::Shelf;
use serde::Deserialize;
use serde_json::{Value, json};

use super::StoreExports;
use crate::service::Service;
use crate::task::Job;

/// A memory tool waits this long for a first index, and then answers from what there is.
const INDEX_PATIENCE: Duration = Duration::from_secs(30);

/// One call of a memory tool.
#[derive(Deserialize)]
struct ToolCall {
    name: String,
    arguments: Value,
    default_count: usize,
    scope: Scope,
    /// The summaries that VectorCode has found, if it was asked.
    found: Option<Vec<String>>,
}

pub(super) fn export(store: &StoreExports) -> mlua::Result<()> {
    store.raw("snapshot", |_, call| call.userdata(call.snapshot(0)?))?;
    store.raw("task", |_, call| call.userdata(Job::new(call.arg(0)?, call.snapshot(1)?)))?;
    store.plain("step", |service, call| {
        let (job, answer) = (call.handle::<Job>(0)?, call.arg::<Option<String>>(1)?);
        service.spawn(call.arg(2)?, move |service| job.step(service, answer.as_deref())).map(|()| true)
    })?;
    store.plain("ask_endpoint", |service, call| {
        let (endpoint, messages): (Endpoint, Vec<Prompt>) = (call.arg(0)?, call.arg(1)?);
        service.spawn(call.arg(2)?, move |_| endpoint.ask(&messages)).map(|()| true)
    })?;
    store.plain("answer_fault", |_, call| {
        let body = cch_core::json::parse(&call.arg::<String>(0)?).unwrap_or_default();
        Ok(answer::check(&body, &call.arg::<Vec<Prompt>>(1)?).err())
    })?;

    store.plain("plan_title", |service, call| {
        let (snapshot, refresh): (_, Refresh) = (call.snapshot(0)?, call.arg(1)?);
        let plan = move |_: &Service| {
            let chat = snapshot.chat()?;
            let (title, prompts) = (chat.has_content().then(|| chat.title()), chat.prompts().count());
            Ok(json!({ "title": title, "prompts": prompts, "occasion": title::due(&chat, refresh) }))
        };
        service.spawn(call.arg(2)?, plan).map(|()| true)
    })?;
    store.plain("retitle", |service, call| {
        let (title, forced): (String, bool) = (call.arg(1)?, call.arg(2)?);
        service.enqueue(call.arg(0)?, call.arg(3)?, move |history, id| {
            history.retitle(id, &title, TitleSource::Llm, forced)
        });
        Ok(true)
    })?;

    store.plain("is_summary_due", |service, call| {
        let (id, snapshot, every): (String, _, usize) = (call.arg(0)?, call.snapshot(1)?, call.arg(2)?);
        let is_due = move |service: &Service| {
            let chat = snapshot.chat()?;
            let history = service.settled()?;
            // A chat that was deleted, or never saved, is to leave nothing in the store.
            Ok(history.store.metadata(Shelf::Chats, &id).is_some()
                && chat.prompts().count().checked_rem(every) == Some(0)
                && !history.has_current_summary(&id, &chat))
        };
        service.spawn(call.arg(3)?, is_due).map(|()| true)
    })?;
    store.plain("save_summary", |service, call| {
        let (snapshot, content) = (call.snapshot(1)?, call.arg::<String>(2)?);
        service.enqueue(call.arg(0)?, call.arg(3)?, move |history, id| {
            history.save_summary(id, &*snapshot.chat()?, &content)
        });
        Ok(true)
    })?;

    store.plain("memory_tools", |_, call| Ok(memory::tools(call.arg(0)?)))?;
    store.plain("memory_arguments", |_, call| Ok(json!(memory::search_arguments(&call.arg(0)?, call.arg(1)?)?)))?;
    store.plain("call_memory_tool", |service, call| {
        let ToolCall { name, arguments, default_count, scope, found } = call.arg(0)?;
        let answer = move |service: &Service| {
            service.settled()?;
            service.indexer.settle(INDEX_PATIENCE);
            service.read(|history| match found {
                _ if name == memory::READ => history.memory_read(&arguments, &scope),
                Some(ids) => {
                    history.memory_from_summaries(&ids, memory::search_arguments(&arguments, default_count)?.1, &scope)
                }
                None => history.memory_search(&arguments, default_count, &scope),
            })
        };
        service.spawn(call.arg(1)?, answer).map(|()| true)
    })
}
