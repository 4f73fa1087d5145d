//! Runs the real binary on copies of the fixtures. One test program, since each costs a link.

mod agent_copies;
mod agent_files;
mod agent_formats;
mod agents;
mod catching_up;
mod changing;
mod connecting;
mod dates;
mod exporting;
mod finding;
mod forks;
mod importing;
mod mcp;
mod mcp_client;
mod memory;
mod reading;
mod redacting;
mod removing;
#[cfg(unix)]
mod resuming;
mod rewinding;
mod sandbox;
mod sharing;
mod summarizing;
