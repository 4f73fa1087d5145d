//! The argument that says which chat to work on: `CCH.NativeTarget` in `native.lua`.

use std::sync::Arc;

use cch_core::Result;
use cch_core::code::edits::PendingEdits;
use cch_core::ops::ChatRef;
use cch_core::runtime::Worker;
use mlua::{UserData, Value};

use super::{Call, Exports};

/// A stored chat, or one that is to be read from its buffer.
#[derive(Clone)]
pub(super) struct Target {
    pub id: String,
    buffer: Option<(u64, Arc<PendingEdits>)>,
}

impl UserData for Target {}

impl Target {
    pub fn find(&self, history: &Worker) -> Result<ChatRef> {
        match &self.buffer {
            Some((buffer, witnessed)) => history.unsaved_chat(&self.id, *buffer, witnessed),
            None => Ok(self.id.as_str().into()),
        }
    }
}

impl Call<'_> {
    /// An id, or what `unsaved` has made.
    pub(super) fn target(&self, index: usize) -> Result<Target> {
        match self.args.get(index) {
            Some(Value::UserData(_)) => Ok(Target::clone(&*self.handle(index)?)),
            _ => Ok(Target { id: self.text(index)?, buffer: None }),
        }
    }
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("unsaved", |(), call| {
        Ok(Target { id: call.text(0)?, buffer: Some((call.arg(1)?, Arc::new(call.witnessed(2)?))) })
    })
}
