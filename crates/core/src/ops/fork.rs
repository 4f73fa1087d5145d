//! Forks and duplicates: new chats that start as a part or the whole of another.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use super::handoff::{Target, Withheld};
use super::{ChatRef, History, Link};
use crate::chat::fields::*;
use crate::chat::local_title::FORK_ENDING;
use crate::chat::{Chat, Conversation, Kind, Message, TitleSource, exchanges};
use crate::index::Chore;
use crate::mask::Masker;
use crate::store::SideFiles;
use crate::store::archive::Archive;
use crate::{Error, Result, id, time};

/// Where a fork leaves its parent. Messages are numbered from 1, and none means the last.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum ForkPoint {
    /// The fork ends with this message.
    After { message: Option<usize> },
    /// The fork ends before the prompt of this message's turn, and has that prompt as its draft.
    Edit { message: Option<usize> },
    /// The fork has everything, the draft too, and continues with another adapter.
    Handoff { target: Target },
}

impl History {
    /// Stores a fork of the chat `id`. Returns its id, and what a handoff has left out of it.
    pub fn fork(&self, id: &str, point: &ForkPoint) -> Result<(String, Withheld)> {
        let (chat, side_files, withheld) = self.plan_fork(&id.into(), point)?;
        Ok((self.add_new(id::generate(), chat, &side_files)?, withheld))
    }

    /// Like [`History::fork`], but stores nothing. Returns the link for the buffer that is to show the fork.
    pub(crate) fn fork_in_memory(&self, parent: &ChatRef, point: &ForkPoint) -> Result<(Link, Withheld)> {
        let (id, (mut chat, mut side_files, withheld)) = (id::generate(), self.plan_fork(parent, point)?);
        reset_as_new(&mut chat);
        chat.set(SAVE_ID, &*id);
        let archived = side_files.take::<Archive>()?.messages();
        if !side_files.is_empty() {
            self.unsaved_side_files.put(&id, &chat, side_files);
        }
        Ok((Link::unstored(&id, Conversation { chat, archived }), withheld))
    }

    /// Copies a chat, and returns the copy's id.
    pub fn duplicate(&self, id: &str, title: Option<&str>) -> Result<String> {
        let mut copy = self.store.chat(id)?;
        let numbered = format!("{} (1)", copy.title());
        copy.set_title(title.filter(|title| !title.trim().is_empty()).unwrap_or(&numbered), TitleSource::User);
        let side_files = ChatRef::from(id).side_files_for_fork(&self.store, None)?;
        self.add_new(id::generate(), copy, &side_files)
    }

    /// Stores a fork, duplicate or merge as a new chat.
    pub(super) fn add_new(&self, id: String, mut chat: Chat, side_files: &SideFiles) -> Result<String> {
        reset_as_new(&mut chat);
        self.mark_last_touched(&mut chat);
        self.write_with_side_files(&id, chat, side_files)?;
        self.index.schedule(Chore::Expire);
        Ok(id)
    }

    fn plan_fork(&self, parent: &ChatRef, point: &ForkPoint) -> Result<(Chat, SideFiles, Withheld)> {
        let Conversation { mut chat, archived } = parent.conversation(&self.store)?;
        let (count, mut withheld) = (chat.messages.len(), Withheld::default());
        // Masked now, since the fork may lack the prompt that shows a part of its title to be a secret.
        let masked_title = || Masker::default().having_read(chat.prompts()).title(&chat);
        let title = chat.inherited_title().map_or_else(masked_title, Into::into);
        let checked = |number: &Option<usize>| match number.filter(|number| !(1..=count).contains(number)) {
            Some(wrong) => Err(Error::Refused(format!("chat {} has no message {wrong}: it has {count}", parent.id))),
            None => Ok(number.unwrap_or(count)),
        };
        match point {
            ForkPoint::After { message } => {
                end_at(&mut chat, checked(message)?);
                chat.set(DRAFT, None);
                if !chat.has_content() {
                    let cause = "nothing has been said by that message, so there is nothing to fork";
                    return Err(Error::Refused(cause.into()));
                }
            }
            ForkPoint::Edit { message } => {
                let is_prompt = |message: &Message| message.kind() == Kind::Prompt && message.is_said();
                let at = chat.messages[..checked(message)?].iter().rposition(is_prompt);
                let at = at.ok_or_else(|| Error::Refused("there is no prompt by that message to edit".into()))?;
                revert_to_draft(&mut chat, at);
            }
            ForkPoint::Handoff { target } => (chat, withheld) = Conversation { chat, archived }.handed_off(target),
        }
        chat.set(PARENT, &*parent.id);
        chat.set(UNSENT_FORK, true);
        chat.set_title(&(title + FORK_ENDING), TitleSource::Local);
        let side_files = parent.side_files_for_fork(&self.store, Some(&chat))?;
        Ok((chat, side_files, withheld))
    }
}

/// Dates a fork, duplicate or merge to now, and drops the fields that only its source can have.
pub(super) fn reset_as_new(copy: &mut Chat) {
    copy.drop_fields_for_fork();
    copy.set(UPDATED_AT, time::now());
    copy.set(CREATED_AT, time::now());
    copy.messages = copy.messages.iter().map(Message::without_sent_to).collect();
}

/// Drops what follows message number `last` (from 1), but never separates a tool call from its result.
fn end_at(chat: &mut Chat, last: usize) {
    let made = exchanges(chat.messages.iter().enumerate()).into_iter().filter(|exchange| exchange.reply.0 < last);
    let results: HashSet<usize> = made.filter_map(|exchange| Some(exchange.result?.0)).collect();
    let (count, mut dropped) = (chat.messages.len(), Vec::new());
    for (at, message) in (last..).zip(chat.messages.split_off(last)) {
        // A later attachment is dropped, but a tool that was added later stays, and needs its system prompt.
        if results.contains(&at) || message.kind() == Kind::System { &mut chat.messages } else { &mut dropped }
            .push(message);
    }
    if chat.messages.len() == count {
        return;
    }
    let context_ids = |messages: &[Message]| -> HashSet<Value> {
        messages.iter().map(|message| message.details()["context"]["id"].clone()).collect()
    };
    let (kept, gone) = (context_ids(&chat.messages), context_ids(&dropped));
    let mut items = chat.get(CONTEXT_ITEMS).as_array().cloned().unwrap_or_default();
    items.retain(|item| kept.contains(&item["id"]) || !gone.contains(&item["id"]));
    chat.set(CONTEXT_ITEMS, Value::from(items));
    let mut watched = chat.get(WATCHED).as_object().cloned().unwrap_or_default();
    for id in gone.iter().filter_map(Value::as_str) {
        // If an attachment stays but its updates are dropped, the LLM gets its whole text with the next prompt.
        if watched.remove(id).is_some() && kept.contains(&id.into()) {
            watched.insert(id.into(), "".into());
        }
    }
    chat.set(WATCHED, (!watched.is_empty()).then_some(watched.into()));
    chat.set(TOKENS, None);
}

/// Returns the chat to just before the prompt at `position` (from 0) was sent, with that prompt as the draft.
fn revert_to_draft(chat: &mut Chat, position: usize) {
    let prompt = chat.messages[position].clone();
    // Drop the prompt's own attachments too: sending it adds them again.
    let before = chat.messages[..position].iter().enumerate().rev().filter(|(_, m)| m.kind() != Kind::System);
    let attached = before.take_while(|(_, message)| message.is_attachment());
    let first = attached.take(prompt.annotation().brought).last().map_or(position, |(at, _)| at);
    end_at(chat, first);
    chat.set(DRAFT, &*prompt.text());
    let cycle = prompt.cycle().unwrap_or(1);
    chat.set(CYCLE, cycle);
    // The fork's next turns reuse the numbers of the dropped ones, and must not be treated like them.
    for field in [OTHER_PROVIDER_UNTIL, MERGED_UNTIL] {
        chat.set(field, chat.get(field).map(|last| last.min(cycle - 1)));
    }
}
