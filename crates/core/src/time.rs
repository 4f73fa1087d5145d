//! Times, which are Unix seconds everywhere, and how they are shown and typed.

use std::ops::Range;

use chrono::{DateTime, Days, Local, Months, NaiveDate, NaiveTime};

/// Seconds in a day.
pub const DAY: i64 = 86_400;

/// The current time.
pub fn now() -> i64 {
    chrono::Utc::now().timestamp()
}

/// A time in the local zone, in a `strftime` pattern.
pub fn format(time: i64, pattern: &str) -> String {
    DateTime::from_timestamp(time, 0).unwrap_or_default().with_timezone(&Local).format(pattern).to_string()
}

/// A local date and time to the minute.
pub fn date_time(time: i64) -> String {
    format(time, "%Y-%m-%d %H:%M")
}

/// How long ago `time` was, such as `5m ago`. After a week it is the date, with its year if that is another.
pub fn relative(time: i64, now: i64) -> String {
    let age = now.saturating_sub(time);
    if age >= 7 * DAY {
        return format(time, if format(time, "%Y") == format(now, "%Y") { "%b %d" } else { "%Y-%m-%d" });
    }
    [(DAY, "d"), (3600, "h"), (60, "m")]
        .iter()
        .find(|(length, _)| age >= *length)
        .map_or_else(|| "now".to_owned(), |(length, unit)| format!("{}{unit} ago", age / length))
}

/// The seconds in a span such as `12h`, `7d`, `2w`, `3m` (months) or `1y`.
pub fn parse_span(text: &str) -> Option<i64> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let length = match unit {
        "h" => 3600,
        "d" => DAY,
        "w" => 7 * DAY,
        "m" | "mo" => 30 * DAY,
        "y" => 365 * DAY,
        _ => return None,
    };
    count.parse::<i64>().ok()?.checked_mul(length)
}

/// The start of a [`parse_period`], or a span before `now`.
pub(crate) fn parse_moment(text: &str, now: i64) -> Option<i64> {
    parse_span(text).map_or_else(|| Some(parse_period(text, now)?.start), |span| now.checked_sub(span))
}

/// A local day, month or year: `today`, `yesterday`, `2026-03-14`, `2026-03` or `2026`.
pub(crate) fn parse_period(text: &str, now: i64) -> Option<Range<i64>> {
    let date = |rest: &str| format!("{text}{rest}").parse::<NaiveDate>().ok();
    match text {
        "today" => days(day_of(now)?, 1),
        "yesterday" => days(day_of(now)?.pred_opt()?, 1),
        _ => (date("").and_then(|day| days(day, 1)))
            .or_else(|| months(date("-01")?, 1))
            .or_else(|| months(date("-01-01")?, 12)),
    }
}

/// The local day of a time.
pub(crate) fn day_of(time: i64) -> Option<NaiveDate> {
    Some(DateTime::from_timestamp(time, 0)?.with_timezone(&Local).date_naive())
}

/// `count` local days, from `first` on.
pub(crate) fn days(first: NaiveDate, count: u64) -> Option<Range<i64>> {
    Some(start_of(first)?..start_of(first.checked_add_days(Days::new(count))?)?)
}

/// `count` local months, from `first` on.
pub(crate) fn months(first: NaiveDate, count: u32) -> Option<Range<i64>> {
    Some(start_of(first)?..start_of(first.checked_add_months(Months::new(count))?)?)
}

fn start_of(day: NaiveDate) -> Option<i64> {
    // Where clocks go forward at midnight, the day starts at one.
    let start = |hour| day.and_time(NaiveTime::from_hms_opt(hour, 0, 0)?).and_local_timezone(Local).earliest();
    Some(start(0).or_else(|| start(1))?.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_use_the_largest_unit_and_then_the_date() {
        let ages = [(-5, "now"), (59, "now"), (60, "1m ago"), (7200, "2h ago"), (6 * DAY, "6d ago")];
        for (age, shown) in ages {
            assert_eq!(relative(1_000_000_000 - age, 1_000_000_000), shown);
        }
        let day = |date| parse_moment(date, 0).unwrap();
        assert_eq!(relative(day("2026-03-14"), day("2026-12-01")), "Mar 14");
        assert_eq!(relative(day("2026-03-14"), day("2027-01-01")), "2026-03-14");
    }

    #[test]
    fn moments_are_spans_or_the_start_of_a_date() {
        assert_eq!(parse_moment("7d", 10 * DAY), Some(3 * DAY));
        assert_eq!(parse_moment("2026-03", 0).map(date_time).as_deref(), Some("2026-03-01 00:00"));
        for text in ["", "d", "soon", "2026-13-01", "99999999999999999y"] {
            assert_eq!(parse_moment(text, 0), None, "{text}");
        }
    }
}
