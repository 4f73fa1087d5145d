//! What a query's `on:`, `after:` and `before:` ask together.

use std::ops::Range;

use crate::index::activity::Activity;

/// `after:` and `before:` narrow one period, so that together they ask for something said between them.
#[derive(Default)]
pub(super) struct Periods {
    bounds: Option<Range<i64>>,
    /// The period of each `on:`.
    each: Vec<Range<i64>>,
    excluded: Vec<Range<i64>>,
}

impl Periods {
    pub fn add(&mut self, period: Range<i64>, is_wanted: bool) {
        if !is_wanted {
            self.excluded.push(period);
        } else if period.start == i64::MIN || period.end == i64::MAX {
            self.bounds = Some(self.narrowed(&period));
        } else {
            self.each.push(period);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bounds.is_none() && self.each.is_empty() && self.excluded.is_empty()
    }

    pub fn admit(&self, activity: &Activity) -> bool {
        self.each.iter().chain(&self.bounds).all(|period| activity.is_in(&self.narrowed(period)))
            && !self.excluded.iter().any(|period| activity.is_in(period))
    }

    /// Whether one message, of a chat that is admitted, is from the time asked for.
    pub fn contain(&self, time: i64) -> bool {
        self.bounds.iter().all(|bounds| bounds.contains(&time))
            && (self.each.is_empty() || self.each.iter().any(|period| period.contains(&time)))
    }

    fn narrowed(&self, period: &Range<i64>) -> Range<i64> {
        let bounds = self.bounds.as_ref().unwrap_or(period);
        period.start.max(bounds.start)..period.end.min(bounds.end)
    }
}
