//! The two memory tools, through which an LLM searches and reads earlier chats. The editor and the MCP server share
//! their descriptions and answers.
//!
//! Both lay a chat out as a [`script`]. A search scores the script's [`passages`], and its [`answer`] quotes the best.

mod answer;
mod files;
mod passages;
mod read;
mod script;
mod search;

pub(super) use answer::{enclose, shorten};
use serde_json::{Value, json};

pub use crate::chat::tools::{READ_TOOL, SEARCH_TOOL};
use crate::query::search::syntax::Query;
use crate::{Error, Result, time};

const MAX_COUNT: usize = 25;

/// A memory tool's result.
#[derive(Debug, serde::Serialize)]
pub struct Answer {
    /// For the LLM.
    pub text: String,
    /// One line for the user.
    notice: String,
}

/// Each tool's name, description and JSON schema.
pub fn tools(default_count: usize) -> [(&'static str, &'static str, Value); 2] {
    let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let typed = |kind: &str, description: &str| json!({"type": kind, "description": description});
    let keywords = "A question in plain words, or words and phrases with synonyms, of which any may match. Empty lists \
        the latest chats.";
    let filters = "Only the chats that pass these, parted by spaces: on:DAY, after:DAY, before:DAY (2026-03-14, \
        2026-03, yesterday, 7d), agent:NAME, branch:NAME, project:NAME, model:NAME, tool:NAME, edited:PATH, is:pinned. \
        A - before one negates it.";
    let search = json!({
        "keywords": {"type": "array", "items": {"type": "string"}, "description": keywords},
        "filters": typed("string", filters),
        "count": typed("integer", &format!("The most chats to return; {default_count} if left out.")),
        "file": typed("string", "A path. Only the chats that edited or read that file, with what each did to it."),
        "line": typed("integer", "With file: finds the chat and the prompt that wrote this line of it."),
    });
    let read = json!({
        "id": typed("string", "The chat's id, from a search."),
        "offset": typed("integer", "Where to start: an offset from a search or an earlier read; 0 if left out."),
        "from_end": typed("boolean", "Gives the end of the chat, or with an offset the page before that."),
        "tool_output": typed("boolean", "Also gives the tools' arguments and output, and attachments."),
    });
    let searches = "Search the user's earlier chats. Use it when the user refers to a past conversation, or when an \
        earlier decision could help. Returns the passages that answer best, under each chat's title, date and id, \
        in the order in which they were said: a later one may correct an earlier.";
    let reads =
        "Read one earlier chat, by the id that a search returned: what was said, and a line for each tool call.";
    [(SEARCH_TOOL, searches, object(search, &["keywords"])), (READ_TOOL, reads, object(read, &["id"]))]
}

/// A search's arguments. Parsing is lenient, since LLMs often get the types wrong.
struct SearchArguments<'a> {
    keywords: Vec<&'a str>,
    filters: Vec<&'a str>,
    file: Option<&'a str>,
    line: Option<usize>,
    count: usize,
}

impl<'a> SearchArguments<'a> {
    fn new(arguments: &'a Value, default_count: usize) -> Self {
        let positive = |name: &str| number(&arguments[name]).and_then(|it| it.try_into().ok()).filter(|&it| it > 0);
        Self {
            keywords: texts(&arguments["keywords"]),
            filters: texts(&arguments["filters"]),
            file: texts(&arguments["file"]).pop(),
            line: positive("line"),
            count: positive("count").unwrap_or(default_count).clamp(1, MAX_COUNT),
        }
    }

    /// The keywords and filters as one question. A filter that is not understood must not pass for a keyword.
    fn question(&self) -> Result<String> {
        let filters = self.filters.join(" ");
        match Query::filters_in(&filters, time::now()).1 {
            other if other.is_empty() => Ok(format!("{filters} {}", self.keywords.join(" , "))),
            other => Err(Error::Refused(Query::parse(&other, 0).hint.unwrap_or(format!("{other:?} is no filter")))),
        }
    }
}

/// The keywords and the count of a search that an external engine can answer; none if it needs more than keywords.
pub fn plain_search(arguments: &Value, default_count: usize) -> Option<(Vec<&str>, usize)> {
    let search = SearchArguments::new(arguments, default_count);
    let has_filters = Query::filters_in(&search.question().ok()?, time::now()).0.has_filters();
    (!search.keywords.is_empty() && search.file.is_none() && !has_filters).then_some((search.keywords, search.count))
}

fn texts(value: &Value) -> Vec<&str> {
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    listed.iter().filter_map(Value::as_str).filter(|text| !text.trim().is_empty()).collect()
}

fn number(value: &Value) -> Option<i64> {
    crate::chat::integer(value).or_else(|| value.as_str()?.parse().ok())
}
