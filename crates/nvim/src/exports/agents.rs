//! Functions for other agents' sessions, and for going on with another adapter.

use std::path::PathBuf;

use cch_core::agent::Agent;
use cch_core::chat::handoff::Target;
use cch_core::sources::agents::Home;
use serde::Deserialize;
use serde_json::json;

use super::{Exports, Store};
use crate::to_lua::Plain;

/// An entry of the option `agents`.
#[derive(Deserialize)]
struct Followed {
    agent: Agent,
    dir: Option<PathBuf>,
}

impl Followed {
    fn home(self) -> Option<Home> {
        Some(Home { agent: self.agent, path: self.dir.or_else(|| self.agent.home())? })
    }
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("agent_of", |(), call| Ok(Agent::of(&call.text(0)?).map(Agent::name)))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.shaped("follow", Plain, |runtime, call| {
        let homes: Vec<_> = call.arg::<Vec<Followed>>(0)?.into_iter().filter_map(Followed::home).collect();
        Ok(runtime.spawn(move |history| {
            let mut read = 0;
            let error = history.follow_agents(&homes, || read += 1).err().map(|error| error.to_string());
            let watches: Vec<_> = homes.iter().flat_map(Home::watches).collect();
            // A folder whose name is not UTF-8 cannot be handed over, and costs only its own watch.
            let watches: Vec<_> = watches.iter().flat_map(serde_json::to_value).collect();
            Ok(json!({ "read": read, "error": error, "watches": watches }))
        }))
    })?;
    store.shaped("agents", Plain, |runtime, _| {
        let usual = Home::usual();
        Ok(runtime.spawn(move |history| {
            let used: Vec<_> = usual.into_iter().filter(Home::has_sessions).collect();
            Ok(json!({ "used": used, "problems": history.empty_sessions() }))
        }))
    })?;
    store.shaped("hand_off", Plain, |runtime, call| {
        let (id, target): (_, Target) = (call.text(0)?, call.arg(1)?);
        Ok(runtime.in_turn(id.clone(), move |history| {
            let (fork, is_shortened) = history.keeper().hand_off(&id, &target)?;
            history.count_chats();
            Ok(json!({ "id": fork, "is_shortened": is_shortened }))
        }))
    })
}
