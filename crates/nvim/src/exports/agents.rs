//! Functions for other agents' sessions.

use std::path::PathBuf;

use cch_core::Result;
use cch_core::sources::{Agent, Home};
use serde::Deserialize;
use serde_json::json;

use super::{Exports, Store};
use crate::refused;
use crate::to_lua::Plain;

/// An entry of the option `agents`.
#[derive(Deserialize)]
struct Followed {
    agent: String,
    dir: Option<PathBuf>,
}

impl Followed {
    /// `None` if no folder is given and the user has no home folder.
    fn home(self) -> Result<Option<Home>> {
        let agent = Agent::named(&self.agent).ok_or_else(|| refused(format!("there is no agent {:?}", self.agent)))?;
        Ok(self.dir.map(|path| Home { agent, path }).or_else(|| Home::usual(agent)))
    }
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("agent_names", |(), _| Ok(Agent::all().map(|agent| agent.name).collect::<Vec<_>>()))?;
    module.add("agent_of", |(), args| Ok(Agent::of_chat(&args.text(0)?).map(|agent| agent.name)))
}

pub(super) fn export(store: &Store) -> mlua::Result<()> {
    store.add("follow_agents", |runtime, args| {
        let homes = args.arg::<Vec<Followed>>(0)?.into_iter().filter_map(|followed| followed.home().transpose());
        runtime.follow_agents(homes.collect::<Result<_>>()?, args.arg(1)?);
        Ok(true)
    })?;
    store.add("stop_following", |runtime, _| {
        runtime.stop_following();
        Ok(true)
    })?;
    store.add("check_agents", |runtime, _| {
        runtime.check_agents();
        Ok(true)
    })?;
    store.converted("agents", Plain, |runtime, _| {
        let usual = Vec::from_iter(Agent::all().filter_map(Home::usual));
        Ok(runtime.spawn(move |history| {
            let used: Vec<_> = usual.into_iter().filter(Home::has_sessions).collect();
            let connected =
                history.followed_agents()?.into_iter().filter(|it| history.is_connected(it).unwrap_or(false));
            Ok(json!({ "used": used, "connected": Vec::from_iter(connected), "sessions": history.sessions_report() }))
        }))
    })
}
