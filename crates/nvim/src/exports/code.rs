//! Functions that tie chats to the code: projects, edits and rewind.

use std::path::PathBuf;
use std::sync::Arc;

use cch_core::chat::{self, TurnId};
use cch_core::code::edits::{Observed, Pending, PendingEdits};
use cch_core::code::rewind::RewindOptions;
use mlua::{Either, UserData, UserDataRef, UserDataRefMut};
use serde_json::json;

use super::args::ChatTarget;
use super::commands::Ended;
use super::{Args, Exports, Store};
use crate::to_lua::{Exact, Plain};

/// A file that a tool changes, as Lua holds it: `CCH.Observed` in `native.lua`.
pub(super) struct Handle(pub Arc<Observed>);

impl UserData for Handle {}

impl Args<'_> {
    /// The four arguments from `index` on: a project's root, the working directory, edits, and the turn of a command.
    pub(super) fn pending_edits(&self, index: usize) -> cch_core::Result<PendingEdits> {
        let pending = |edit: &Either<UserDataRef<Handle>, UserDataRef<Ended>>| match edit {
            Either::Left(file) => Pending::File(Arc::clone(&file.0)),
            Either::Right(command) => command.0.clone().into(),
        };
        let edits = self.raw::<Vec<_>>(index + 2)?.iter().map(pending).collect();
        Ok(PendingEdits { root: self.arg(index)?, cwd: self.arg(index + 1)?, edits, command: self.arg(index + 3)? })
    }

    pub(super) fn bytes(&self, index: usize) -> cch_core::Result<Option<Vec<u8>>> {
        Ok(self.raw::<Option<mlua::String>>(index)?.map(|text| text.as_bytes().to_vec()))
    }
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("unsaved", |(), args| {
        Ok(ChatTarget { id: args.text(0)?, buffer: Some((args.arg(1)?, Arc::new(args.pending_edits(2)?))) })
    })?;
    module.add("turn", |(), args| Ok(Plain(TurnId::last(&args.chat(0)?.messages))))?;
    module.add("path_to_observe", |(), args| {
        let function = json!({ "name": args.text(0)?, "arguments": args.arg::<serde_json::Value>(1)? });
        Ok(chat::Call(json!({ "function": function })).path_to_observe())
    })?;
    module.add("runs_command", |(), args| {
        Ok(chat::Call(json!({ "function": { "name": args.text(0)? } })).runs_command())
    })?;
    module.add("observe", |(), args| Ok(Handle(Arc::new(Observed::before(&args.arg::<PathBuf>(0)?)))))?;
    module.add("finish_observing", |(), args| {
        Arc::make_mut(&mut args.raw::<UserDataRefMut<Handle>>(0)?.0).finish(args.arg(1)?, args.bytes(2)?);
        Ok(true)
    })?;
    module.add("apply_reported_diffs", |(), args| {
        Arc::make_mut(&mut args.raw::<UserDataRefMut<Handle>>(0)?.0).correct(args.arg(1)?, args.arg(2)?);
        Ok(true)
    })?;
    module.add("count_conflicts", |(), args| Ok(cch_core::ops::count_conflicts(args.arg(0)?, args.arg(1)?)))?;
    module.add("have_same_result", |(), args| {
        Ok(args.raw::<UserDataRef<Handle>>(0)?.0.ends_like(&args.raw::<UserDataRef<Handle>>(1)?.0))
    })
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.after_chat("locate", |history, (id, here): (String, _)| history.locate(&id, &here).map(Plain))?;
    store.after_all("move_folder", |history, (old, new): (PathBuf, PathBuf)| {
        history.move_folder(&old, &new, false).map(Plain)
    })?;
    store.request("record_edits", |runtime, args| {
        let (id, pending_edits) = (args.text(0)?, args.pending_edits(1)?);
        Ok(runtime.after_chat(id.clone(), move |history| history.record_edits(&id, &pending_edits)))
    })?;
    store.after_chat("rewind_points", |history, (chat, options): (ChatTarget, RewindOptions)| {
        history.rewind_points(&chat.find(history)?, &options).map(|points| Exact::of(&points))
    })?;
    store.after_chat("rewind", |history, (chat, index, options): (ChatTarget, _, RewindOptions)| {
        history.rewind(&chat.find(history)?, index, &options).map(Plain)
    })?;
    store.after_chat("add_rewind_fork", |history, (chat, fork, has_files): (ChatTarget, String, _)| {
        history.add_rewind_fork(&chat.find(history)?, &fork, has_files).map(|()| true)
    })?;
    store.spawn("has_untold_rewind", |history, (id,): (String,)| history.has_untold_rewind(&id))?;
    store.after_chat("take_rewind_note", |history, (chat,): (ChatTarget,)| {
        history.take_rewind_note(&chat.find(history)?)
    })?;
    store.after_all("undo_rewind", |history, (id, options): (Option<String>, RewindOptions)| {
        history.undo_rewind(id.as_deref(), &options).map(Plain)
    })
}
