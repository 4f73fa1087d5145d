//! The commands that go on with a chat in an agent's own terminal program. Nothing here runs one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::History;
use crate::chat::Entry;
use crate::mask::Masker;
use crate::sources::agents::{SessionFile, own_session_of};
use crate::sources::{Agent, Home};
use crate::store::whole_of;
use crate::{Error, Result, files, shell};

const TRANSCRIPT_FILE: &str = "transcript.md";

/// A program to run in a terminal.
#[derive(Debug, Serialize)]
pub struct Launch {
    /// The agent that it starts.
    pub agent: &'static Agent,
    /// The program and its arguments.
    pub cmd: Vec<String>,
    /// The folder to run it in.
    pub cwd: String,
    /// The variables to add to its environment.
    pub env: BTreeMap<&'static str, String>,
    /// All of that as one line for a shell.
    pub shell: String,
    /// What the user should be told first.
    pub notices: Vec<String>,
}

/// How a chat can be resumed.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Resumption {
    /// It is a chat of ours, which goes on in the editor.
    Ours,
    /// By the agent that has its session.
    Launch(Launch),
    /// Not at all, but it can be handed off.
    Impossible {
        /// Why, for the user.
        cause: String,
    },
}

/// The first of a chat's folders that is still there, or else the current one; and a notice if it is not the chat's own.
pub fn folder_to_work_in(entry: &Entry) -> Result<(String, Option<String>)> {
    let folder = [&entry.cwd, &entry.project_root].into_iter().flatten().find(|folder| Path::new(folder).is_dir());
    let folder = folder.map_or(".", String::as_str);
    let notice =
        entry.cwd.as_ref().filter(|cwd| *cwd != folder).map(|gone| format!("The chat's folder, {gone}, is gone"));
    let absolute = std::path::absolute(folder).map_err(Error::io("find", Path::new(folder)))?;
    Ok((absolute.to_string_lossy().into(), notice))
}

impl Launch {
    fn new(agent: &'static Agent, arguments: Vec<String>, entry: &Entry, file: Option<&Path>) -> Result<Self> {
        let (cwd, notice) = folder_to_work_in(entry)?;
        let cmd = [vec![agent.name.into()], arguments].concat();
        let variable = file.and_then(agent.program.look_at);
        let env = BTreeMap::from_iter(variable.map(|(name, path)| (name, path.to_string_lossy().into_owned())));
        Ok(Self { agent, shell: shell::in_folder(&cwd, &env, &cmd), cmd, cwd, env, notices: Vec::from_iter(notice) })
    }
}

impl History {
    /// How to resume the chat `id` where it lives.
    pub fn resumption(&self, id: &str) -> Result<Resumption> {
        let Some(agent) = Agent::of_chat(id) else { return Ok(Resumption::Ours) };
        let (id, session) = (whole_of(id).unwrap_or(id), own_session_of(id));
        let entry = self.store.entry(id, &*self.store.cached_chat(id)?);
        let Some((file, is_usual)) = self.session_file(agent, session)? else {
            return Ok(Resumption::Impossible { cause: format!("{} no longer has this session", agent.title) });
        };
        let elsewhere = (!is_usual).then_some(&*file.path);
        let mut launch = Launch::new(agent, (agent.program.resume)(session), &entry, elsewhere)?;
        if id != agent.chat_id(session) {
            launch
                .notices
                .push(format!("This is one branch of its session, and {} may go on with another", agent.title));
        }
        Ok(Resumption::Launch(launch))
    }

    /// The transcript with which another agent goes on from the chat `id`, and how many secrets are masked in it.
    pub fn transcript_to_hand_off(&self, id: &str, masker: &Masker) -> Result<(String, usize)> {
        let mut conversation = self.store.conversation(id)?;
        // It is masked before it is shortened: a secret may be known only from a part that does not fit.
        let (messages, masked) = masker.for_chat(&conversation).throughout(|pass| {
            (conversation.chat.messages.iter().map(|message| pass.message(message)).collect(), pass.secrets().len())
        });
        conversation.chat.messages = messages;
        let nothing = || Error::Refused(format!("nothing has been said in chat {id}"));
        Ok((conversation.chat.briefing(false).ok_or_else(nothing)?, masked))
    }

    /// The command that starts `agent` on the chat `id`. The transcript is written in `scratch`, a new folder that
    /// the caller removes: an argument could hold only 32 KB on some systems, and other users could read it.
    pub fn hand_off_to(&self, id: &str, agent: &'static Agent, masker: &Masker, scratch: &Path) -> Result<Launch> {
        let ((transcript, masked), path) = (self.transcript_to_hand_off(id, masker)?, scratch.join(TRANSCRIPT_FILE));
        let prompt = format!(
            "Go on from an earlier conversation. Read all of its transcript, in {} . Then say briefly where the work \
             stands, and wait for my next message.",
            path.display()
        );
        let folder = scratch.to_string_lossy();
        let arguments = (agent.program.start)(&prompt, &folder);
        let mut launch = Launch::new(agent, arguments, &self.store.entry(id, &*self.store.cached_chat(id)?), None)?;
        files::write(&path, transcript.as_bytes())?;
        if masked > 0 {
            launch
                .notices
                .push(format!("Masked {} in the transcript", crate::text::counted(masked, "secret", "secrets")));
        }
        Ok(launch)
    }

    /// The agent's own file of a session, and whether that is in the agent's usual folder and not just a followed one.
    pub(super) fn session_file(&self, agent: &'static Agent, session: &str) -> Result<Option<(SessionFile, bool)>> {
        let first_in = |home: &Home| home.files_of(session).into_iter().next();
        if let Some(file) = Home::usual(agent).as_ref().and_then(first_in) {
            return Ok(Some((file, true)));
        }
        let followed = self.followed_agents()?;
        Ok(followed.iter().filter(|home| home.agent.name == agent.name).find_map(first_in).map(|file| (file, false)))
    }
}

/// Where the program of `agent` is, or a refusal that says that it is not installed.
pub fn program_of(agent: &Agent) -> Result<PathBuf> {
    let missing = || Error::Refused(format!("{} is not installed: `{}` is not on PATH", agent.title, agent.name));
    agent.installed_at().ok_or_else(missing)
}
