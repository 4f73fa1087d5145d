use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use cch_core::llm::endpoint::Endpoint;
use cch_core::llm::summary;
use cch_core::ops::summarize::{self, Batch};
use cch_core::{History, Result, text};

use crate::masking::Masking;
use crate::output;

#[derive(clap::Args)]
pub struct Options {
    /// The chats' ids; a summary that one has is replaced
    #[arg(value_name = "ID", required_unless_present = "missing")]
    ids: Vec<String>,
    /// Every chat that has no summary
    #[arg(long, conflicts_with = "ids")]
    missing: bool,
    /// The OpenAI-compatible server, such as http://localhost:11434
    #[arg(long)]
    url: String,
    /// The model to ask for
    #[arg(long)]
    model: String,
    /// The environment variable that holds the API key
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// How many chats to work on at once
    #[arg(long, short, value_name = "N", default_value = "3")]
    jobs: NonZeroUsize,
    /// The tokens that the model takes; a longer chat goes in parts
    #[arg(long, value_name = "TOKENS", default_value_t = summary::Options::default().context_size)]
    context_size: usize,
    /// How long one request may take
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(flatten)]
    masking: Masking,
}

pub fn run(history: &History, options: Options) -> Result<ExitCode> {
    let Options { ids, missing, url, model, api_key_env, jobs, context_size, timeout, masking } = options;
    let endpoint = Endpoint { url, model, api_key_env, timeout: Some(timeout.into()) };
    endpoint.check()?;
    let ids = if missing { summarize::unsummarized(history)? } else { history.finder().complete_ids(&ids)? };
    let batch = Batch {
        endpoint,
        options: summary::Options { context_size, ..Default::default() },
        masker: masking.masker()?,
        jobs: jobs.get(),
    };

    let (bar, made) = (output::progress_bar("Summarising", ids.len()), AtomicUsize::new(0));
    bar.tick();
    let untried = summarize::summarize(history, &ids, &batch, |id, result| {
        match result {
            Ok(()) => drop(made.fetch_add(1, Ordering::Relaxed)),
            Err(error) => bar.suspend(|| output::print_error(format!("chat {id}: {error}"))),
        }
        bar.inc(1);
    });
    drop(bar);
    if untried > 0 {
        output::print_error(format!("stopped after repeated failures, with {untried} more not tried"));
    }
    let made = made.into_inner();
    output::line(format!("Summarised {made} of {}", text::counted(ids.len(), "chat", "chats")))?;
    Ok(if made == ids.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
