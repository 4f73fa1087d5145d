//! Functions for titles, summaries and the memory tools.

use std::sync::Arc;
use std::time::Duration;

use cch_core::llm::endpoint::Endpoint;
use cch_core::llm::lazy_task::LazyTask;
use cch_core::llm::title::{self, Refresh};
use cch_core::llm::{Prompt, answer};
use cch_core::query::recall::{Scope, memory};
use cch_core::store::Folder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Exports, Store};
use crate::mirror::Mirror;
use crate::refused;
use crate::to_lua::{Exact, Plain};

/// A memory tool waits this long for a first index, and then answers from what there is.
const INDEX_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct MemoryToolCall {
    name: String,
    arguments: Value,
    default_count: usize,
    scope: Scope,
    /// The summaries that VectorCode has found, if it was asked.
    found: Option<Vec<String>>,
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("task", |(), args| {
        args.lua.create_any_userdata(LazyTask::new(args.arg(0)?, args.chat(1)?, args.arg(2)?)).map_err(refused)
    })?;
    module.add("answer_error", |(), args| {
        let body = cch_core::json::parse(&args.text(0)?).unwrap_or_default();
        Ok(Plain(answer::check(&body, &args.arg::<Vec<Prompt>>(1)?).err()))
    })?;
    module.add("memory_tools", |(), args| Ok(Exact::of(&memory::tools(args.arg(0)?))))?;
    module.add("memory_arguments", |(), args| Ok(Plain(json!(memory::plain_search(&args.arg(0)?, args.arg(1)?)))))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.converted("step", Plain, |runtime, args| {
        let (task, answer): (_, Option<String>) =
            (Arc::clone(&*args.raw::<mlua::UserDataRef<Arc<LazyTask>>>(1)?), args.arg(2)?);
        // A summary reads the archive, to which the chat's queued saves may add.
        Ok(runtime.after_chat(args.text(0)?, move |history| task.step(history.finder(), answer.as_deref())))
    })?;
    store.spawn("ask_endpoint", |_, (endpoint, messages): (Endpoint, Vec<Prompt>)| endpoint.ask(&messages))?;
    store.spawn("plan_title", |_, (Mirror(chat, _), refresh): (_, Refresh)| {
        let (title, prompts) = (chat.new_local_title(), chat.prompts().count());
        Ok(Plain(json!({ "title": title, "prompts": prompts, "trigger": title::due(&chat, refresh) })))
    })?;
    store.after_chat("is_summary_due", |history, (id, Mirror(chat, _), every): (String, _, usize)| {
        // A chat that was deleted, or never saved, must leave nothing in the store.
        Ok(history.finder().has(Folder::Chats, &id)
            && chat.prompts().count().checked_rem(every) == Some(0)
            && !history.has_current_summary(&id, &chat))
    })?;
    store.after_chat("save_summary", |history, (id, Mirror(chat, _), content): (String, _, String)| {
        history.save_summary(&id, &chat, &content).map(Plain)
    })?;
    store.after_all(
        "call_memory_tool",
        |history, (MemoryToolCall { name, arguments, default_count, scope, found },)| {
            history.wait_for_index(INDEX_TIMEOUT);
            let finder = history.finder();
            let answer = match found.zip(memory::plain_search(&arguments, default_count)) {
                _ if name == memory::READ_TOOL => finder.memory_read(&arguments, &scope),
                Some((ids, (_, count))) => finder.memory_from_summaries(&ids, count, &scope),
                None => finder.memory_search(&arguments, default_count, &scope),
            };
            answer.map(Plain)
        },
    )
}
