//! Functions that save, restore, change and delete.

use std::path::PathBuf;
use std::sync::Arc;

use cch_core::History;
use cch_core::chat::conversation::Conversation;
use cch_core::chat::message::Message;
use cch_core::chat::transcript::{self, Detail};
use cch_core::chat::{Chat, TitleSource, plan};
use cch_core::project::Project;
use cch_core::query::resumed::{Resumed, with_later_turns};
use cch_core::runtime::Worker;
use cch_core::store::link::{Epoch, Link};
use cch_core::store::trash::Item;
use cch_core::store::{Folder, Forking};
use serde_json::{Value, json};

use super::{Exports, Store};
use crate::mirror::{Mirror, Plan};
use crate::to_lua::{Exact, Plain};

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("mirror", |(), _| Ok(Mirror::default()))?;
    module.add("title_replaces", |(), call| Ok(call.arg::<TitleSource>(0)?.replaces(call.arg(1)?)))?;
    module.add("transcript", |(), call| {
        let mut chat = Chat::clone(&*call.chat(0)?);
        chat.fit(None);
        Ok(transcript::body(&Conversation::new(chat, Vec::new()), Detail::Full))
    })?;
    module.add("in_plain_text", |(), call| {
        let plain =
            |message| Message::from_value(message).as_ref().and_then(plan::in_plain_text).unwrap_or(false.into());
        Ok(Plain(call.arg::<Vec<Value>>(0)?.into_iter().map(plain).collect::<Vec<_>>()))
    })?;
    module.add("rehearse", |(), call| {
        let (folder, mut link) = (call.arg::<PathBuf>(1)?, Link::default());
        link.observe("check", call.chat(0)?, Epoch::default());
        link.save(&History::new(&folder, &folder).keeper(), true)?;
        Ok(Plan::new(History::new(&folder, &folder).finder().chat("check")?, false))
    })
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.done("save", |runtime, call| Ok(runtime.save(call.arg(0)?, call.chat(1)?)))?;
    store.done("close", |runtime, call| Ok(runtime.close(call.arg(0)?)))?;
    store.request("ending", |runtime, call| {
        let (id, here): (_, Project) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            history.take_in(&id);
            let ending = history.finder().ending(&id).filter(|ending| here.former_root(ending).is_none());
            Ok(ending.map(|ending| Plan::new(ending, false)))
        }))
    })?;
    store.request("restore", |runtime, call| {
        let (id, buffer, here) = (call.text(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            // A chat that cannot be rewritten still opens.
            let _held = history.follow(&id, &here);
            let stored = history.link(buffer, &id, None)?;
            Ok(Plan::new(Chat::clone(&stored), history.finder().has(Folder::Summaries, &id)))
        }))
    })?;
    store.request("resume", |runtime, call| {
        let (chat, buffer, stem) = (call.chat(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime.after_all(move |history| resume(history, &chat, buffer, stem)))
    })?;

    store.done("retitle", |runtime, call| {
        let (id, title, source, is_asked) = (call.text(0)?, call.text(1)?, call.arg(2)?, call.arg(3)?);
        Ok(runtime.in_turn(id.clone(), move |history| match history.keeper().retitle(&id, &title, source, is_asked) {
            // An LLM's title may come for a chat that was never saved, or has been deleted.
            Err(cch_core::Error::NotFound { .. }) if source == TitleSource::Llm => Ok(()),
            result => result,
        }))
    })?;
    store.done("pin", |runtime, call| {
        let (id, pinned) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.keeper().pin(&id, pinned)))
    })?;
    store.request("duplicate", |runtime, call| {
        let (id, title): (_, Option<String>) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            history.keeper().duplicate(&id, title.as_deref()).inspect(|_| history.count_chats())
        }))
    })?;
    store.request("fork", |runtime, call| {
        let (id, forking): (_, Forking) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            let (fork, is_shortened) = history.keeper().fork(&id, &forking)?;
            history.count_chats();
            Ok(Plain(json!({ "id": fork, "is_shortened": is_shortened })))
        }))
    })?;
    store.request("fork_unsaved", |runtime, call| {
        let (parent, forking, buffer): (_, Forking, _) = (call.target(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime.in_turn(parent.id.clone(), move |history| {
            let (id, fork) = history.fork_unsaved(&parent.find(history)?, &forking, buffer)?;
            Ok(Plan::new(fork.conversation.chat, false).with("id", id).with("is_shortened", fork.is_shortened))
        }))
    })?;
    store.request("merge", |runtime, call| {
        let (ids, title): (Vec<String>, Option<String>) = (call.arg(0)?, call.arg(1)?);
        Ok(runtime.after_all(move |history| {
            history.keeper().merge(&ids, title.as_deref()).inspect(|_| history.count_chats())
        }))
    })?;
    deleting(store)
}

fn deleting(store: &Store) -> mlua::Result<()> {
    store.done("delete", |runtime, call| {
        let (folder, id) = (call.folder(0)?, call.text(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.delete(folder, &id)))
    })?;
    let bring_back = |history: &Worker, item: Item| {
        let id = history.keeper().bring_back(&item)?;
        Ok(Plain(json!({ "id": id, "is_summary": item.folder == Folder::Summaries })))
    };
    store.request("undelete", move |runtime, call| {
        let (folder, id) = (call.folder(0)?, call.text(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| bring_back(history, history.finder().in_trash(folder, &id)?)))
    })?;
    store.request("bring_back", move |runtime, call| {
        let item = Item::parse(&call.text(0)?)?;
        Ok(runtime.in_turn(item.id.clone(), move |history| bring_back(history, item)))
    })?;
    store.request("purge", |runtime, call| {
        let item = Item::parse(&call.text(0)?)?;
        Ok(runtime.in_turn(item.id.clone(), move |history| history.purge(&item).map(|()| item.folder == Folder::Chats)))
    })?;
    store.request("leaves_summary", |runtime, call| {
        let id = call.text(0)?;
        Ok(runtime.in_turn(id.clone(), move |history| Ok(history.keeper().leaves_summary(&id))))
    })?;
    store.done("purge_summaries", |runtime, call| {
        let id = call.text(0)?;
        Ok(runtime.in_turn(id.clone(), move |history| history.keeper().purge_summaries(&id)))
    })
}

/// `stem` names the host's own files; an agent's session has none.
fn resume(history: &Worker, chat: &Arc<Chat>, buffer: u64, stem: Option<String>) -> cch_core::Result<Option<Exact>> {
    let found = match &stem {
        Some(stem) => Some(history.finder().find_host_session(chat, stem)?),
        None => history.finder().find_agent_session(chat)?,
    };
    let Some(Resumed { id, stored }) = found else { return Ok(None) };
    let Some(stored) = stored else { return Ok(Some(Exact::of(&json!({ "id": id })))) };
    // The host's copy may be behind ours, and must then fork when it goes on. An agent's is never behind.
    history.link(buffer, &id, stem.as_ref().map(|_| chat.fingerprint()))?;
    let mut found = json!({ "id": id, "title": stored.title(), "title_source": stored.title_source() });
    for field in ["cwd", "project_root"] {
        found[field] = stored.text(field).unwrap_or_default().into();
    }
    if stem.is_none() {
        found["messages"] = with_later_turns(stored, chat).iter().map(Message::to_value).collect();
    }
    Ok(Some(Exact::of(&found)))
}
