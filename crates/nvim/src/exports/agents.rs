//! Functions for other agents' sessions.

use std::path::PathBuf;

use cch_core::Result;
use cch_core::mask::Masker;
use cch_core::ops::terminal::{Resumption, program_of};
use cch_core::query::lists::session_ids::may_name_session;
use cch_core::sources::{Agent, Home};
use serde::Deserialize;
use serde_json::json;

use super::{Exports, Store};
use crate::mirror::Mirror;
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
        let agent = named(&self.agent)?;
        Ok(self.dir.map(|path| Home { agent, path }).or_else(|| Home::usual(agent)))
    }
}

fn named(name: &str) -> Result<&'static Agent> {
    Agent::named(name).ok_or_else(|| refused(format!("there is no agent {name:?}")))
}

pub(super) fn without_store(module: &Exports<()>) -> mlua::Result<()> {
    module.add("agent_names", |(), _| Ok(Agent::all().map(|agent| agent.name).collect::<Vec<_>>()))?;
    module.add("may_name_session", |(), args| Ok(may_name_session(&args.text(0)?)))?;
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
    store.spawn("id_of_session", |history, (typed,): (String,)| history.finder().id_of_session(&typed))?;
    store.spawn("turns_elsewhere", |history, (id, Mirror(shown, _)): (String, _)| {
        history.turns_elsewhere(&id, &shown)
    })?;
    store.after_all("take_in_session", |history, (id,): (String,)| history.take_in_session(&id).map(|()| true))?;
    store.after_chat("resumption", |history, (id,): (String,)| {
        let resumption = match history.resumption(&id)? {
            Resumption::Launch(launch) => match program_of(launch.agent) {
                Ok(_) => Resumption::Launch(launch),
                Err(missing) => Resumption::Impossible { cause: missing.to_string() },
            },
            other => other,
        };
        Ok(Plain(json!(resumption)))
    })?;
    store.converted("welcome", Plain, |runtime, args| Ok(runtime.welcome(args.arg(0)?)))?;
    store.spawn("installed_agents", |_, ()| {
        let describe = |agent: &Agent| json!({ "name": agent.name, "title": agent.title });
        Ok(Plain(Vec::from_iter(Agent::installed().into_iter().map(describe))))
    })?;
    store.after_chat("hand_off_to", |history, (id, agent, masker, scratch): (String, String, Masker, PathBuf)| {
        history.hand_off_to(&id, named(&agent)?, &masker, &scratch).map(Plain)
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
