//! Functions for titles, summaries and the memory tools.

use std::sync::Arc;
use std::time::Duration;

use cch_core::llm::endpoint::Endpoint;
use cch_core::llm::order::Ordered;
use cch_core::llm::title::{self, Refresh};
use cch_core::llm::{Prompt, answer};
use cch_core::query::recall::{Scope, memory};
use cch_core::store::Folder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Exports, Store};
use crate::refused;
use crate::to_lua::{Exact, Plain};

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

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("task", |(), call| {
        call.lua.create_any_userdata(Ordered::new(call.arg(0)?, call.chat(1)?, call.arg(2)?)).map_err(refused)
    })?;
    module.add("answer_fault", |(), call| {
        let body = cch_core::json::parse(&call.text(0)?).unwrap_or_default();
        Ok(Plain(answer::check(&body, &call.arg::<Vec<Prompt>>(1)?).err()))
    })?;
    module.add("memory_tools", |(), call| Ok(Exact::of(&memory::tools(call.arg(0)?))))?;
    module.add("memory_arguments", |(), call| Ok(Plain(json!(memory::search_arguments(&call.arg(0)?, call.arg(1)?)?))))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.shaped("step", Plain, |runtime, call| {
        let (task, answer): (_, Option<String>) = (Arc::clone(&*call.handle::<Arc<Ordered>>(1)?), call.arg(2)?);
        // A summary reads the archive, which the saves before it may add to.
        Ok(runtime.in_turn(call.text(0)?, move |history| task.step(history.finder(), answer.as_deref())))
    })?;
    store.request("ask_endpoint", |runtime, call| {
        let (endpoint, messages): (Endpoint, Vec<Prompt>) = (call.arg(0)?, call.arg(1)?);
        Ok(runtime.spawn(move |_| endpoint.ask(&messages)))
    })?;
    store.shaped("plan_title", Plain, |runtime, call| {
        let (chat, refresh): (_, Refresh) = (call.chat(0)?, call.arg(1)?);
        Ok(runtime.spawn(move |_| {
            let (title, prompts) = (chat.has_content().then(|| chat.title()), chat.prompts().count());
            Ok(json!({ "title": title, "prompts": prompts, "occasion": title::due(&chat, refresh) }))
        }))
    })?;
    store.request("is_summary_due", |runtime, call| {
        let (id, chat, every) = (call.text(0)?, call.chat(1)?, call.arg(2)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            // A chat that was deleted, or never saved, is to leave nothing in the store.
            Ok(history.finder().has(Folder::Chats, &id)
                && chat.prompts().count().checked_rem(every) == Some(0)
                && !history.has_current_summary(&id, &chat))
        }))
    })?;
    store.shaped("save_summary", Plain, |runtime, call| {
        let (id, chat, content) = (call.text(0)?, call.chat(1)?, call.text(2)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.save_summary(&id, &chat, &content)))
    })?;
    store.shaped("call_memory_tool", Plain, |runtime, call| {
        let ToolCall { name, arguments, default_count, scope, found } = call.arg(0)?;
        Ok(runtime.after_all(move |history| {
            history.wait_for_index(INDEX_PATIENCE);
            let finder = history.finder();
            match found {
                _ if name == memory::READ => finder.memory_read(&arguments, &scope),
                Some(ids) => {
                    finder.memory_from_summaries(&ids, memory::search_arguments(&arguments, default_count)?.1, &scope)
                }
                None => finder.memory_search(&arguments, default_count, &scope),
            }
        }))
    })
}
