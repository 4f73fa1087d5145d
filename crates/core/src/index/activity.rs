//! When a chat was active, for the date filters and for questions that name a day.

use std::ops::Range;

use chrono::NaiveDate;

use crate::chat::fields::CREATED_AT;
use crate::chat::{Conversation, Entry, Kind};
use crate::time;

const MINUTE: i64 = 60;
/// An id below this is a count, and not the time at which the original plugin began the chat.
const EARLIEST_ID: i64 = 1_500_000_000;

/// The minutes since 1970 in which something was said, in order. They are not days, since the time zone can change.
#[derive(Debug, Default, PartialEq)]
pub struct Activity(Vec<u32>);

impl Activity {
    /// The times of the messages, and that at which the chat was made: a fork is new, though its messages are old.
    /// A first or last prompt without a time is dated by the chat's start or end.
    pub(super) fn of(conversation: &Conversation, entry: &Entry) -> Self {
        let (mut times, mut starts_undated, mut ends_undated) = (Vec::new(), false, true);
        for (_, message) in conversation.messages() {
            match message.said_at() {
                Some(time) => {
                    times.push(time);
                    ends_undated = false;
                }
                None if message.kind() == Kind::Prompt => {
                    (starts_undated, ends_undated) = (starts_undated || times.is_empty(), true);
                }
                None => {}
            }
        }
        let by_id = entry.save_id.parse().ok().filter(|&id| starts_undated && id >= EARLIEST_ID);
        times.extend(conversation.chat.get(CREATED_AT).or(by_id).filter(|&start| start <= entry.updated_at));
        Self::default().with(times.into_iter().chain(ends_undated.then_some(entry.updated_at)))
    }

    pub fn with(mut self, times: impl IntoIterator<Item = i64>) -> Self {
        self.0.extend(times.into_iter().map(|time| (time / MINUTE).clamp(0, u32::MAX.into()) as u32));
        self.0.sort_unstable();
        self.0.dedup();
        self
    }

    fn times(&self) -> impl Iterator<Item = i64> {
        self.0.iter().map(|&minute| i64::from(minute) * MINUTE)
    }

    /// Each local day, with its first time.
    pub fn days(&self) -> impl Iterator<Item = (NaiveDate, i64)> {
        // Every zone's days start on a quarter of an hour.
        let quarters = self.0.chunk_by(|a, b| a / 15 == b / 15).map(|minutes| i64::from(minutes[0]) * MINUTE);
        let mut last = None;
        quarters.filter_map(|at| Some((time::day_of(at)?, at))).filter(move |(day, _)| last.replace(*day) != Some(*day))
    }

    pub fn is_in(&self, period: &Range<i64>) -> bool {
        self.times().any(|time| period.contains(&time))
    }

    pub(super) fn packed(&self) -> Vec<u8> {
        self.0.iter().flat_map(|minute| minute.to_le_bytes()).collect()
    }

    pub(super) fn unpack(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }
}
