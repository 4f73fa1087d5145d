//! `mcp`: the editor's two memory tools, for any MCP client, on standard input and output.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use cch_core::query::recall::{Scope, memory};
use cch_core::{Error, History, Result, json};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};

use super::catch_up;
use crate::masking::Masking;

const DEFAULT_COUNT: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// Offer only the chats of the project that holds this folder
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    project: Option<PathBuf>,
    /// Leave out this chat, which is the one that asks
    #[arg(long, value_name = "ID")]
    except: Option<String>,
    #[command(flatten)]
    masking: Masking,
}

struct Memory {
    history: History,
    scope: Scope,
    /// Held during a catch-up, so that calls made together do not each read the same sessions.
    catching_up: Mutex<()>,
}

impl Memory {
    fn caught_up(&self) -> &History {
        let _turn = self.catching_up.lock();
        catch_up::quietly(&self.history);
        &self.history
    }
}

struct Server(Arc<Memory>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("cc-history", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        let tools = memory::tools(DEFAULT_COUNT).map(|(name, description, schema)| {
            Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
                .with_annotations(ToolAnnotations::new().read_only(true).open_world(false))
        });
        Ok(ListToolsResult::with_all_items(tools.into()))
    }

    async fn call_tool(
        &self,
        CallToolRequestParams { name, arguments, .. }: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        if name != memory::SEARCH_TOOL && name != memory::READ_TOOL {
            return Err(ErrorData::invalid_params(format!("there is no tool named {name:?}"), None));
        }
        let (memory, arguments) = (Arc::clone(&self.0), Value::Object(arguments.unwrap_or_default()));
        let answer = tokio::task::spawn_blocking(move || match &*name {
            memory::READ_TOOL => memory.caught_up().finder().memory_read(&arguments, &memory.scope),
            _ => memory.caught_up().finder().memory_search(&arguments, DEFAULT_COUNT, &memory.scope),
        });
        // A failure goes back as a result, so that the model reads it and can try again.
        let result = match answer.await.map_err(|panic| ErrorData::internal_error(panic.to_string(), None))? {
            Ok(answer) => CallToolResult::success(vec![ContentBlock::text(answer.text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        };
        Ok(result.into())
    }
}

pub fn run(history: History, options: &Options) -> Result<()> {
    let project_root = options.project.as_deref().map(|folder| history.finder().project_at(folder)).transpose()?;
    let except = options.except.as_deref().map(|id| history.finder().id_of_session(id)).transpose()?;
    let scope = Scope { project_root, except, redact: options.masking.masker()?, ..Scope::default() };
    let memory = Arc::new(Memory { history, scope, catching_up: Mutex::default() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(failed)?;
    // A first index takes a while, so start it before the first tool call. That call reports any failure.
    let early = Arc::clone(&memory);
    runtime.spawn_blocking(move || early.caught_up().finder().prepare_to_search());
    let served = runtime.block_on(async {
        match Server(memory).serve((sanitized_input(), tokio::io::stdout())).await {
            Ok(service) => service.waiting().await.map(drop).map_err(failed),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(failed(error)),
        }
    });
    // Neither a read of standard input nor indexing is worth waiting for once the client has gone.
    runtime.shutdown_background();
    served
}

/// Standard input without lone UTF-16 surrogates, since rmcp would drop a request that holds one.
fn sanitized_input() -> impl AsyncRead {
    let (mut writer, reader) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            let line = format!("{}\n", json::without_lone_surrogates(&String::from_utf8_lossy(&line)));
            writer.write_all(line.as_bytes()).await?;
        }
        std::io::Result::Ok(())
    });
    reader
}

fn failed(cause: impl Display) -> Error {
    Error::Refused(format!("the MCP server failed: {cause}"))
}
