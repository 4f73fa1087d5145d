//! Requests to an OpenAI-compatible server, for the command line and for chats whose adapter cannot take them.

use std::io::Read;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Prompt, Step, Task, answer};
use crate::{Error, Result, chat, text};

const ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const DEFAULT_SECONDS: f64 = 120.0;
const MAX_ANSWER_BYTES: u64 = 8 << 20;

/// A server and a model.
#[derive(Debug, Clone, Deserialize)]
pub struct Endpoint {
    /// The server's address, its `/v1` base, or the whole address of its chat completions.
    pub url: String,
    /// The model to ask for.
    pub model: String,
    /// The environment variable that holds the API key, if the server wants one.
    pub api_key_env: Option<String>,
    /// The seconds that one request may take, retries included.
    pub timeout: Option<f64>,
}

impl Endpoint {
    /// Runs a task to its end, and returns the result.
    pub(crate) fn run(&self, task: &mut dyn Task) -> Result<String> {
        let mut step = task.step(None)?;
        loop {
            match step {
                Step::Done(result) => return Ok(result),
                Step::Ask(messages) => step = task.step(Some(&self.ask(&messages)?))?,
            }
        }
    }

    /// Sends one request, with retries after a 429 or a 5xx. Blocks until it has the answer's text.
    pub fn ask(&self, messages: &[Prompt]) -> Result<String> {
        let key = self.key()?;
        self.send(messages, key.as_deref()).map_err(|cause| {
            // Some servers quote the key that they reject.
            let cause = key.iter().fold(cause, |cause, key| cause.replace(key, "[key]"));
            Error::Refused(text::headline(&cause, 400))
        })
    }

    /// Checks the URL and the API key's variable, without sending anything.
    pub fn check(&self) -> Result<()> {
        self.address().map_err(Error::Refused).and(self.key()).map(drop)
    }

    fn key(&self) -> Result<Option<String>> {
        let key = self.api_key_env.as_ref().map(|name| {
            let key = std::env::var(name).ok().filter(|key| !key.is_empty());
            key.ok_or_else(|| {
                Error::Refused(format!("the environment variable {name}, which api_key_env names, is not set"))
            })
        });
        key.transpose()
    }

    fn send(&self, messages: &[Prompt], key: Option<&str>) -> std::result::Result<String, String> {
        let seconds = self.timeout.unwrap_or(DEFAULT_SECONDS).clamp(0.0, 86_400.0);
        let deadline = Instant::now() + Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let describe = |error: reqwest::Error| match error {
            error if error.is_timeout() => format!("the endpoint did not answer within {seconds} seconds"),
            error => format!("the connection to the endpoint failed: {}", root_cause(&error.without_url())),
        };
        // Following a redirect would take the chat to a server that the user did not choose.
        let (url, client) = (self.address()?, Client::builder().redirect(reqwest::redirect::Policy::none()));
        // A proxy would too, if the server is on this machine.
        let client = if is_local(&url) { client.no_proxy() } else { client }.build().map_err(describe)?;
        let body = json!({ "model": self.model, "messages": messages, "stream": false }).to_string();
        let mut attempt = 0;
        loop {
            let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body.clone());
            let request = key.iter().fold(request, |request, key| request.bearer_auth(key));
            let response =
                request.timeout(deadline.saturating_duration_since(Instant::now())).send().map_err(describe)?;
            let status = response.status();
            let pause = retry_after(&response).unwrap_or(FIRST_BACKOFF * 2u32.pow(attempt));
            attempt += 1;
            let is_retryable = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            if !is_retryable || attempt == ATTEMPTS || pause >= deadline.saturating_duration_since(Instant::now()) {
                return text_of(response, messages);
            }
            std::thread::sleep(pause);
        }
    }

    fn address(&self) -> std::result::Result<reqwest::Url, String> {
        let mut url =
            reqwest::Url::parse(&self.url).map_err(|error| format!("the endpoint's url is not valid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the endpoint's url must start with http:// or https://".into());
        }
        let path = match url.path().trim_end_matches('/') {
            "" => "/v1/chat/completions".into(),
            path if path.ends_with("/chat/completions") => path.into(),
            base => format!("{base}/chat/completions"),
        };
        url.set_path(&path);
        Ok(url)
    }
}

fn is_local(url: &reqwest::Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn retry_after(response: &Response) -> Option<Duration> {
    let header = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until_date =
        || Some((chrono::DateTime::parse_from_rfc2822(header).ok()?.timestamp() - crate::time::now()).max(0) as f64);
    Duration::try_from_secs_f64(header.parse().ok().or_else(until_date)?).ok()
}

fn text_of(response: Response, prompts: &[Prompt]) -> std::result::Result<String, String> {
    let (status, mut bytes) = (response.status(), Vec::new());
    let read = response.take(MAX_ANSWER_BYTES).read_to_end(&mut bytes);
    read.map_err(|error| format!("the connection to the endpoint failed in mid-answer: {}", root_cause(&error)))?;
    let body = String::from_utf8_lossy(&bytes);
    let parsed: Value = crate::json::parse(&body).unwrap_or_default();
    let cause = answer::error_message(&parsed).unwrap_or(&body);
    match &parsed["choices"][0]["message"] {
        _ if !status.is_success() => Err(format!("the endpoint answered {status}: {cause}")),
        Value::Null => Err(format!("the endpoint's answer is not a chat completion: {cause}")),
        message => answer::check(&parsed, prompts).map(|()| chat::text_of(&message["content"]).into_owned()),
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
