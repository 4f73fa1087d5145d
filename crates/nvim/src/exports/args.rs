//! Reads the arguments of a call from Lua.

use std::sync::Arc;

use cch_core::Result;
use cch_core::chat::Chat;
use cch_core::code::edits::PendingEdits;
use cch_core::ops::ChatRef;
use cch_core::query::Collection;
use cch_core::runtime::Worker;
use cch_core::store::Folder;
use mlua::{FromLua, Lua, UserData, UserDataRef, Value};
use serde::de::DeserializeOwned;

use crate::from_lua::Reader;
use crate::mirror::Mirror;
use crate::refused;

pub(super) struct Args<'a> {
    pub lua: &'a Lua,
    pub values: &'a [Value],
}

impl Args<'_> {
    /// The argument at `index`, from 0, converted through JSON.
    pub fn arg<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        let value = Reader::new(self.lua)?.read(self.values.get(index).unwrap_or(&Value::Nil))?;
        serde_json::from_value(value.unwrap_or_default()).map_err(|error| refused(format!("bad argument: {error}")))
    }

    /// An argument that JSON cannot carry: userdata, or a string of any bytes.
    pub fn raw<T: FromLua>(&self, index: usize) -> Result<T> {
        self.lua.unpack(self.values.get(index).cloned().unwrap_or(Value::Nil)).map_err(refused)
    }

    pub fn text(&self, index: usize) -> Result<String> {
        self.arg(index)
    }

    pub fn folder(&self, index: usize) -> Result<Folder> {
        self.arg::<Collection>(index).map(Folder::from)
    }

    /// The chat that a [`Mirror`] holds now.
    pub fn chat(&self, index: usize) -> Result<Arc<Chat>> {
        Ok(Arc::clone(&self.raw::<UserDataRef<Mirror>>(index)?.0))
    }

    /// A chat's id, or the handle that the `unsaved` function returns.
    pub fn target(&self, index: usize) -> Result<ChatTarget> {
        match self.values.get(index) {
            Some(Value::UserData(_)) => Ok(self.raw::<UserDataRef<ChatTarget>>(index)?.clone()),
            _ => Ok(ChatTarget { id: self.text(index)?, buffer: None }),
        }
    }
}

/// A stored chat, or one that is to be read from its buffer: `CCH.NativeChatTarget` in `native.lua`.
#[derive(Clone)]
pub(super) struct ChatTarget {
    pub id: String,
    pub buffer: Option<(u64, Arc<PendingEdits>)>,
}

impl UserData for ChatTarget {}

impl ChatTarget {
    /// The chat to work on: from the store, or from its buffer.
    pub fn find(&self, history: &Worker) -> Result<ChatRef> {
        match &self.buffer {
            Some((buffer, pending_edits)) => history.unsaved_chat(&self.id, *buffer, pending_edits),
            None => Ok(self.id.as_str().into()),
        }
    }
}

/// A type that one argument can be read as.
trait FromArg: Sized + Send + 'static {
    fn read(args: &Args, index: usize) -> Result<Self>;
}

impl<T: DeserializeOwned + Send + 'static> FromArg for T {
    fn read(args: &Args, index: usize) -> Result<Self> {
        args.arg(index)
    }
}

impl FromArg for Mirror {
    fn read(args: &Args, index: usize) -> Result<Self> {
        args.chat(index).map(Self::new)
    }
}

impl FromArg for ChatTarget {
    fn read(args: &Args, index: usize) -> Result<Self> {
        args.target(index)
    }
}

/// A tuple of all of a function's arguments.
pub(super) trait FromArgs: Sized + Send + 'static {
    fn read(args: &Args) -> Result<Self>;
}

macro_rules! tuples {
    ($(($($type:ident $index:literal),*))*) => {$(
        impl<$($type: FromArg),*> FromArgs for ($($type,)*) {
            fn read(_args: &Args) -> Result<Self> {
                Ok(($($type::read(_args, $index)?,)*))
            }
        }
    )*};
}
tuples!(() (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
