//! Where each agent keeps its MCP servers and its hooks. An agent with no row here is only followed.

use std::path::PathBuf;

use cch_core::Result;
use cch_core::shell;
use serde_json::{Value, json};

use super::NAME;
use super::hook::Hook;
use super::server::{OwnCommand, Server};
use crate::folders::{home, variable};

pub struct Setup {
    pub server: Server,
    /// Ways to run a command as a session ends, best first. The first that is free is used.
    pub hooks: Vec<Hook>,
}

pub fn setup(agent: &str) -> Result<Option<Setup>> {
    let row = match agent {
        "claude" => claude,
        "codex" => codex,
        "copilot" => copilot,
        "gemini" => gemini,
        "opencode" => opencode,
        "pi" => pi,
        _ => return Ok(None),
    };
    row().map(Some)
}

fn claude() -> Result<Setup> {
    let own = OwnCommand { program: "claude", add: &["--scope", "user"], remove: &["--scope", "user"] };
    let server = Server::new(folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"), "mcpServers").through(own);
    let file = folder("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json");
    // On Windows too its hooks run in bash.
    Ok(Setup { server, hooks: vec![Hook::SessionEnd { file, quote: shell::posix, note: None }] })
}

fn codex() -> Result<Setup> {
    let (folder, own) = (folder("CODEX_HOME", ".codex")?, OwnCommand { program: "codex", add: &[], remove: &[] });
    let note = Some("Codex skips this hook until you trust it: start codex, and type /hooks");
    let hooks = vec![
        // This needs no such step and runs after every turn, but there is room for only one command.
        Hook::Setting { file: folder.join("config.toml"), key: "notify" },
        Hook::SessionEnd { file: folder.join("hooks.json"), quote: shell::native, note },
    ];
    Ok(Setup { server: Server::new(folder.join("config.toml"), "mcp_servers").through(own), hooks })
}

/// `copilot mcp add` replaces a linked file, and rewrites the other servers.
fn copilot() -> Result<Setup> {
    let folder = folder("COPILOT_HOME", ".copilot")?;
    let fields = json!({ "type": "local", "tools": ["*"] });
    let server = Server { fields, ..Server::new(folder.join("mcp-config.json"), "mcpServers") };
    let text = |command: &[String]| {
        let hook =
            json!({ "type": "command", "bash": shell::posix(command), "powershell": shell::powershell(command) });
        format!("{}\n", json!({ "version": 1, "hooks": { "sessionEnd": [hook] } }))
    };
    Ok(Setup { server, hooks: vec![Hook::File { file: folder.join("hooks").join(format!("{NAME}.json")), text }] })
}

/// `gemini mcp add` replaces a linked file, and indents it anew.
fn gemini() -> Result<Setup> {
    let file = folder("GEMINI_CLI_HOME", "")?.join(".gemini").join("settings.json");
    let server = Server::new(file.clone(), "mcpServers");
    Ok(Setup { server, hooks: vec![Hook::SessionEnd { file, quote: shell::native, note: None }] })
}

/// It has `mcp add` but no `mcp remove`. Its sessions have no end, so they are taken in whenever one falls idle.
fn opencode() -> Result<Setup> {
    let folder = folder("XDG_CONFIG_HOME", ".config")?.join("opencode");
    let [usual, commented] = ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let file = if commented.exists() && !usual.exists() { commented } else { usual };
    let server = Server { fields: json!({ "type": "local" }), has_args: false, ..Server::new(file, "mcp") };
    let text = |command: &[String]| {
        script(
            command,
            r#"export const History = async () => ({ event: async (it) => it.event.type === "session.idle" && run() });"#,
        )
    };
    Ok(Setup { server, hooks: vec![Hook::File { file: folder.join("plugins").join(format!("{NAME}.js")), text }] })
}

fn pi() -> Result<Setup> {
    let folder = folder("PI_CODING_AGENT_DIR", ".pi/agent")?;
    // Otherwise the model would see the tools only from within a script.
    let (add, fields) = (&["--exposure", "direct"], json!({ "exposure": "direct" }));
    let own = OwnCommand { program: "pi", add, remove: &[] };
    let server = Server { fields, ..Server::new(folder.join("mcp.json"), "mcpServers").through(own) };
    let text = |command: &[String]| script(command, r#"export default (pi) => pi.on("session_shutdown", run);"#);
    Ok(Setup { server, hooks: vec![Hook::File { file: folder.join("extensions").join(format!("{NAME}.js")), text }] })
}

fn folder(moved_by: &str, under_home: &str) -> Result<PathBuf> {
    variable(moved_by).map_or_else(|| Ok(home()?.join(under_home)), Ok)
}

/// A JavaScript module in which `ending` can call `run`.
fn script(command: &[String], ending: &str) -> String {
    format!(
        r#"// Written by `cc-history connect`.
import {{ spawn }} from "node:child_process";
const [program, ...args] = {};
const run = () => new Promise((done) => spawn(program, args, {{ stdio: "ignore" }}).on("error", done).on("exit", done));
{ending}
"#,
        Value::from(command)
    )
}
