//! Functions that watch what a chat's commands change. Those of the module only queue; those of the store do the work.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use cch_core::Result;
use cch_core::code::edits::commands::{self, Command, Save, Start, Watcher};
use mlua::{AnyUserData, UserData, UserDataRef, UserDataRefMut};

use super::code::Handle;
use super::{Args, Exports, Store};
use crate::refused;

/// `CCH.Watcher` in `native.lua`.
struct Watching(Arc<Watcher>);
/// `CCH.Command`.
pub(super) struct Ended(pub Command);
/// `CCH.Save`.
struct Saving(Save);

impl UserData for Watching {}
impl UserData for Ended {}
impl UserData for Saving {}

impl Args<'_> {
    fn watcher(&self) -> Result<Arc<Watcher>> {
        Ok(Arc::clone(&self.raw::<UserDataRef<Watching>>(0)?.0))
    }

    fn observed(&self, index: usize) -> Result<Arc<cch_core::code::edits::Observed>> {
        Ok(Arc::clone(&self.raw::<UserDataRef<Handle>>(index)?.0))
    }

    /// Takes the value out of the first argument, so that it does not wait for Lua's garbage collector.
    fn taken<T: 'static>(&self) -> Result<T> {
        self.raw::<AnyUserData>(0)?.take().map_err(refused)
    }
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("watch", |(), args| Ok(Watching(Watcher::new(&args.arg::<PathBuf>(0)?, args.arg(1)?).into())))?;
    module.add("end_command", |(), args| Ok(Ended(args.watcher()?.end(args.arg(1)?))))?;
    module.add("begin_save", |(), args| Ok(Saving(Save::begin(&args.arg::<PathBuf>(0)?))))?;
    module.add("end_save", |(), args| Ok(Handle(args.taken::<Saving>()?.0.end())))?;
    module.add("drop_save", |(), args| args.taken::<Saving>().map(|_| true))?;
    module.add("exclude_save", |(), args| {
        let save = args.observed(1)?;
        Arc::make_mut(&mut args.raw::<UserDataRefMut<Handle>>(0)?.0).exclude(&save);
        Ok(true)
    })?;
    module.add("note_write", |(), args| {
        commands::note_write(&args.observed(0)?);
        Ok(true)
    })
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    let queue = |name, event: fn(&Watcher, &Args) -> Result<()>| {
        store.done(name, move |runtime, args| {
            let watcher = args.watcher()?;
            event(&watcher, args)?;
            Ok(runtime.spawn(move |_| {
                watcher.catch_up();
                Ok(())
            }))
        })
    };
    queue("take_baseline", |watcher, _| {
        watcher.prompt();
        Ok(())
    })?;
    queue("begin_command", |watcher, args| {
        watcher.begin(if args.arg(1)? { Start::Held } else { Start::Heard(SystemTime::now()) });
        Ok(())
    })?;
    queue("doubt_changes", |watcher, args| args.arg(1).map(|paths| watcher.doubt(paths)))?;
    queue("withdraw_command", |watcher, _| {
        watcher.withdraw();
        Ok(())
    })?;
    queue("unwatch", |_, args| args.taken::<Watching>().map(drop))?;
    store.request("command_limit", |runtime, args| {
        let command = args.raw::<UserDataRef<Ended>>(0)?.0.clone();
        Ok(runtime.spawn(move |_| Ok(command.limit().map(|limit| limit.to_string()))))
    })?;
    store.done("catch_up_with", |runtime, args| {
        let file = args.observed(0)?;
        Ok(runtime.spawn(move |_| {
            commands::catch_up_with(&file);
            Ok(())
        }))
    })
}
