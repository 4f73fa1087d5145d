//! Figures about the whole history.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::chat::Entry;
use crate::query::Finder;
use crate::store::Folder;
use crate::{Result, text, time};

const WEEKS: usize = 26;
const TOP_GROUPS: usize = 10;

/// Totals over some chats.
#[derive(Debug, Default, Clone, Copy, Serialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Totals {
    pub chats: i64,
    messages: i64,
    tokens: i64,
}

/// What `stats` shows. Its `Display` is the report.
#[derive(Debug, Default, Serialize)]
pub struct Stats {
    /// Over all chats.
    #[serde(flatten)]
    pub totals: Totals,
    summaries: usize,
    oldest: Option<i64>,
    newest: Option<i64>,
    average_messages: f64,
    average_tokens: f64,
    by_project: BTreeMap<String, Totals>,
    by_model: BTreeMap<String, Totals>,
    /// How many chats were last updated in each recent week, ending with the current week.
    activity: Vec<usize>,
}

impl Totals {
    fn add(&mut self, entry: &Entry) {
        self.chats += 1;
        self.messages += entry.message_count;
        self.tokens += entry.token_estimate;
    }
}

impl Finder<'_> {
    /// Counts the readable chats.
    pub fn stats(&self) -> Result<Stats> {
        let entries = self.entries(Folder::Chats)?;
        let times = || entries.iter().map(|entry| entry.updated_at);
        let summaries = self.entries(Folder::Summaries)?.len();
        let mut stats = Stats {
            summaries,
            oldest: times().min(),
            newest: times().max(),
            activity: vec![0; WEEKS],
            ..Stats::default()
        };
        let now = time::now();
        for entry in &entries {
            stats.totals.add(entry);
            stats.by_project.entry(entry.project().unwrap_or("unknown").into()).or_default().add(entry);
            stats.by_model.entry(entry.model.clone()).or_default().add(entry);
            let weeks_ago = now.saturating_sub(entry.updated_at).max(0) / (7 * time::DAY);
            if let Some(week) = stats.activity.iter_mut().rev().nth(weeks_ago as usize) {
                *week += 1;
            }
        }
        let chats = stats.totals.chats.max(1) as f64;
        stats.average_messages = stats.totals.messages as f64 / chats;
        stats.average_tokens = stats.totals.tokens as f64 / chats;
        Ok(stats)
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Totals { chats, messages, tokens } = self.totals;
        write!(
            out,
            "Chats      {chats}\nMessages   {messages}\nTokens     {tokens} (estimated)\nSummaries  {}",
            self.summaries
        )?;
        let Some((oldest, newest)) = self.oldest.zip(self.newest) else { return Ok(()) };
        write!(out, "\nOldest     {}\nNewest     {}", time::date_time(oldest), time::date_time(newest))?;
        write!(out, "\nAverage    {:.1} messages, {:.0} tokens", self.average_messages, self.average_tokens)?;
        let busiest = self.activity.iter().copied().max().unwrap_or(0).max(1);
        let bars = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let chart: String = self.activity.iter().map(|count| bars[(count * 8).div_ceil(busiest)]).collect();
        write!(out, "\nActivity   {chart} (chats a week, last {WEEKS} weeks)")?;
        for (heading, groups) in [("By project", &self.by_project), ("By model", &self.by_model)] {
            write!(out, "\n\n{heading}")?;
            let mut largest: Vec<_> = groups.iter().collect();
            largest.sort_by_key(|(_, totals)| -totals.chats);
            for (name, totals) in largest.iter().take(TOP_GROUPS) {
                let noun = if totals.chats == 1 { "chat " } else { "chats" };
                write!(out, "\n{:>7} {noun} {:>11} tokens  {}", totals.chats, totals.tokens, text::one_line(name))?;
            }
            if largest.len() > TOP_GROUPS {
                write!(out, "\n        and {} more", largest.len() - TOP_GROUPS)?;
            }
        }
        Ok(())
    }
}
