//! Functions for other agents' sessions.

use std::path::PathBuf;

use cch_core::agent::Agent;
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
    store.add("watch_agents", |runtime, call| {
        runtime.watch_agents(call.arg::<Vec<Followed>>(0)?.into_iter().filter_map(Followed::home).collect());
        Ok(true)
    })?;
    store.add("check_agents", |runtime, _| {
        runtime.check_agents();
        Ok(true)
    })?;
    store.shaped("agents", Plain, |runtime, _| {
        let usual = Home::usual();
        Ok(runtime.spawn(move |history| {
            let used: Vec<_> = usual.into_iter().filter(Home::has_sessions).collect();
            Ok(json!({ "used": used, "problems": history.empty_sessions() }))
        }))
    })
}
