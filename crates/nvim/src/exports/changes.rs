//! Functions for the list of what a chat has changed.

use cch_core::code::edits::Selection;
use cch_core::code::rewind::RewindOptions;
use cch_core::query::changes::{ChangeList, Scope, Workspace};
use mlua::{IntoLua, Lua, LuaSerdeExt, UserData, UserDataRef, Value};

use super::{Args, Store};
use crate::to_lua::{Exact, Plain};

/// `CCH.NativeChangeList` in `native.lua`.
struct Handle(ChangeList);

/// `CCH.Selection` in `native.lua`.
struct Selected(Selection);

impl UserData for Selected {}

impl UserData for Handle {
    fn add_methods<M: mlua::UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("marks", |lua, this, line| Plain(this.0.marks(line)).into_lua(lua));
        methods.add_method("why_empty", |_, this, ()| Ok(this.0.why_empty()));
        methods.add_method_mut("toggle", |_, this, line| Ok(Exact::of(&this.0.toggle(line))));
        methods.add_method("step", |_, this, (line, steps)| Ok(this.0.step(line, steps)));
        methods.add_method("turn", |_, this, ()| Ok(Plain(this.0.turn())));
        methods.add_method("turn_at", |_, this, line| Ok(Plain(this.0.turn_at(line))));
        methods.add_method("turn_from", |lua, this, (turn, steps)| {
            Ok(Plain(this.0.turn_from(lua.from_value(turn)?, steps)))
        });
        methods.add_method("selection", |_, this, line| {
            Ok(this.0.selection(line).map(|(selection, is_hunk)| (Selected(selection), is_hunk)).unzip())
        });
    }
}

/// `CCH.ChangesUpdate` in `native.lua`: a list and its lines as JSON, which the request's thread writes.
struct Update(Option<(Exact, Handle)>);

impl IntoLua for Update {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let update = lua.create_table()?;
        if let Some((splice, list)) = self.0 {
            update.set("splice", splice)?;
            update.set("list", list)?;
        }
        Ok(Value::Table(update))
    }
}

impl Args<'_> {
    /// A list, a line of it, and the workspace.
    fn in_list(&self) -> cch_core::Result<(ChangeList, usize, Workspace)> {
        Ok((self.raw::<UserDataRef<Handle>>(0)?.0.clone(), self.arg(1)?, self.arg(2)?))
    }
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.request("list_changes", |runtime, args| {
        let (chat, scope, line) = (args.target(0)?, args.arg::<Scope>(1)?, args.arg::<Option<usize>>(3)?);
        let earlier = args.raw::<Option<UserDataRef<Handle>>>(2)?.map(|it| it.0.clone());
        Ok(runtime.after_chat(chat.id.clone(), move |history| {
            let list = history.list_changes(&chat.find(history)?, &scope, earlier.as_ref())?;
            Ok(Update(list.map(|list| (Exact::of(&list.drawing(earlier.as_ref().zip(line))), Handle(list)))))
        }))
    })?;
    store.converted("place_of_change", Plain, |runtime, args| {
        let (list, line, workspace) = args.in_list()?;
        Ok(runtime.spawn(move |_| list.place(line, &workspace)))
    })?;
    store.request("places_of_changes", |runtime, args| {
        let (list, workspace) = (args.raw::<UserDataRef<Handle>>(0)?.0.clone(), args.arg(1)?);
        Ok(runtime.spawn(move |_| Ok(Exact::of(&list.places(&workspace)))))
    })?;
    store.request("sides_of_change", |runtime, args| {
        let (list, line, workspace) = args.in_list()?;
        Ok(runtime.spawn(move |_| Ok(Exact::of(&list.sides(line, &workspace)?))))
    })?;
    store.converted("take_back", Plain, |runtime, args| {
        let (chat, options) = (args.target(0)?, args.arg::<RewindOptions>(2)?);
        let selection = args.raw::<UserDataRef<Selected>>(1)?.0.clone();
        Ok(runtime
            .after_chat(chat.id.clone(), move |history| history.take_back(&chat.find(history)?, &selection, &options)))
    })
}
