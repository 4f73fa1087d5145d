//! Functions that tie chats to the code: projects, edits, blame and rewind.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cch_core::chat::{self, TurnId};
use cch_core::code::edits::{Observed, PendingEdits};
use cch_core::code::project::Project;
use cch_core::code::rewind::RewindOptions;
use cch_core::runtime::Worker;
use mlua::{UserData, UserDataRef, UserDataRefMut};
use serde_json::json;

use super::{Call, Exports, Store};
use crate::refused;
use crate::to_lua::Plain;

/// Long enough for an edit that has just been made to reach the index.
const INDEX_PATIENCE: Duration = Duration::from_secs(1);

/// A file that a tool changes, as Lua holds it: `CCH.Observed` in `native.lua`.
struct Handle(Arc<Observed>);

impl UserData for Handle {}

impl Call<'_> {
    /// An argument that is not read as JSON, since it holds handles or any bytes.
    fn raw<T: mlua::FromLua>(&self, index: usize) -> cch_core::Result<T> {
        self.lua.unpack(self.args.get(index).cloned().unwrap_or(mlua::Value::Nil)).map_err(refused)
    }

    /// The four arguments from `index` on: a project's root, the working directory, edits, and the turn of a command.
    pub(super) fn witnessed(&self, index: usize) -> cch_core::Result<PendingEdits> {
        let edits = self.raw::<Vec<UserDataRef<Handle>>>(index + 2)?.iter().map(|edit| Arc::clone(&edit.0)).collect();
        Ok(PendingEdits { root: self.arg(index)?, cwd: self.arg(index + 1)?, edits, command: self.arg(index + 3)? })
    }

    fn bytes(&self, index: usize) -> cch_core::Result<Option<Vec<u8>>> {
        Ok(self.raw::<Option<mlua::String>>(index)?.map(|text| text.as_bytes().to_vec()))
    }
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("turn", |(), call| Ok(Plain(TurnId::last(&call.chat(0)?.messages))))?;
    module.add("path_to_observe", |(), call| {
        let function = json!({ "name": call.text(0)?, "arguments": call.arg::<serde_json::Value>(1)? });
        Ok(chat::Call(json!({ "function": function })).path_to_observe())
    })?;
    module.add("observe", |(), call| Ok(Handle(Arc::new(Observed::before(&call.arg::<PathBuf>(0)?)))))?;
    module.add("finish_observing", |(), call| {
        Arc::make_mut(&mut call.raw::<UserDataRefMut<Handle>>(0)?.0).finish(call.arg(1)?, call.bytes(2)?);
        Ok(true)
    })?;
    module.add("correct_observed", |(), call| {
        Arc::make_mut(&mut call.raw::<UserDataRefMut<Handle>>(0)?.0).correct(call.arg(1)?, call.arg(2)?);
        Ok(true)
    })?;
    module.add("end_alike", |(), call| Ok(call.handle::<Handle>(0)?.0.ends_like(&call.handle::<Handle>(1)?.0)))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.shaped("locate", Plain, |runtime, call| {
        let (id, here): (_, Project) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.locate(&id, &here)))
    })?;
    store.shaped("move_folder", Plain, |runtime, call| {
        let (old, new): (PathBuf, PathBuf) = (call.arg(0)?, call.arg(1)?);
        Ok(runtime.after_all(move |history| history.move_folder(&old, &new, false)))
    })?;
    store.request("record_edits", |runtime, call| {
        let (id, witnessed) = (call.text(0)?, call.witnessed(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| history.record_edits(&id, &witnessed)))
    })?;
    store.shaped("blame", Plain, |runtime, call| {
        let (path, lines): (PathBuf, _) = (call.arg(0)?, call.arg(1)?..=call.arg(2)?);
        let text = call.bytes(3)?;
        Ok(runtime.after_all(move |history| {
            history.wait_for_index(INDEX_PATIENCE);
            history.finder().blame(&path, lines, text)
        }))
    })?;
    store.shaped("chats_of_file", Plain, |runtime, call| {
        let path: PathBuf = call.arg(0)?;
        Ok(runtime.after_all(move |history| {
            history.wait_for_index(INDEX_PATIENCE);
            history.finder().chats_of_file(&path)
        }))
    })?;
    store.shaped("preview_turn", Plain, |runtime, call| {
        let (id, index) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.spawn(move |history| history.finder().preview_from(&id, index)))
    })?;
    store.shaped("changes", Plain, |runtime, call| {
        let chat = call.target(0)?;
        Ok(runtime.in_turn(chat.id.clone(), move |history| {
            let changes = history.changes(&chat.find(history)?)?;
            Ok(json!({ "diff": changes.diff(), "ran_commands": changes.last_command.is_some() }))
        }))
    })?;
    store.shaped("rewind_points", Plain, |runtime, call| {
        let chat = call.target(0)?;
        Ok(runtime.in_turn(chat.id.clone(), move |history| Ok(history.changes(&chat.find(history)?)?.rewind_points())))
    })?;
    store.shaped("rewind", Plain, |runtime, call| {
        let (chat, index, options): (_, _, RewindOptions) = (call.target(0)?, call.arg(1)?, call.arg(2)?);
        Ok(runtime.in_turn(chat.id.clone(), move |history| history.rewind(&chat.find(history)?, index, &options)))
    })?;
    store.shaped("undo_rewind", Plain, |runtime, call| {
        let (id, options): (Option<String>, RewindOptions) = (call.arg(0)?, call.arg(1)?);
        Ok(runtime.after_all(move |history: &Worker| history.undo_rewind(id.as_deref(), &options)))
    })
}
