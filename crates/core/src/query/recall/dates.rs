//! Finds the time that a question is about: "yesterday", "last Tuesday", "3 days ago".

use std::ops::Range;

use chrono::{Datelike, Days, Month, Months, NaiveDate, Weekday};

use super::question::is_stop_word;
use crate::index::tokens;
use crate::time::{self, DAY};

const HOUR: i64 = 3600;
const NUMBERS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
/// A date without a year is looked for in this many.
const YEARS: i32 = 10;
/// Words that ask what went on, and name no subject.
const FILLERS: &str = "accomplish accomplished anything ask asked chat chats chatted conversation conversations day \
    discuss discussed done earlier everything get going got happen happened list recap remind session sessions show \
    stuff summarise summarize summary talk talked talking tell things up work worked working";

/// A question without its date.
#[derive(Debug, PartialEq)]
pub struct Dated {
    /// The chat was active in one of these. Empty if the question names no time.
    pub periods: Vec<Range<i64>>,
    /// Empty if the question names a time and no subject.
    pub subject: String,
}

impl Dated {
    pub fn parse(asked: &str, now: i64) -> Self {
        let typed = Vec::from_iter(asked.split_whitespace());
        // Quotes and underscores stay, so that `"today"` and `last_week` are only words.
        let bare = |word: &&str| {
            let word = word.trim_matches([',', '.', '?', '!', ';', ':', '(', ')']).to_lowercase();
            word.trim_end_matches("'s").trim_end_matches("’s").to_owned()
        };
        let words = Vec::from_iter(typed.iter().map(bare));
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let (mut periods, mut rest, mut at) = (Vec::new(), Vec::new(), 0);
        while at < words.len() {
            let phrase = relative(&words[at..], now);
            rest.extend(phrase.is_none().then_some(at));
            at += phrase.as_ref().map_or(1, |(length, _)| *length);
            periods.extend(phrase.map(|(_, period)| period));
        }
        let telling = Vec::from_iter(rest.iter().map(|&at| words[at]).filter(|word| has_subject(word)));
        if !periods.is_empty() && telling.is_empty() {
            return Self { periods, subject: String::new() };
        }
        // Beside a subject, a calendar date stays in the question: it may as well be something that was said.
        match calendar(&telling, words.contains(&"in"), now).filter(|_| periods.is_empty()) {
            Some(periods) => Self { periods, subject: String::new() },
            None => Self { periods, subject: Vec::from_iter(rest.into_iter().map(|at| typed[at])).join(" ") },
        }
    }
}

/// Whether `text` has more than the words of "what did we work on?".
pub fn has_subject(text: &str) -> bool {
    let mut has_one = false;
    tokens::scan(text, |word| has_one |= !is_stop_word(word.text) && !FILLERS.split(' ').any(|it| it == word.text));
    has_one
}

/// The length and period of the phrase that `words` start with.
fn relative(words: &[&str], now: i64) -> Option<(usize, Range<i64>)> {
    match words {
        ["since", rest @ ..] => phrase(rest, now).map(|(length, period)| (length + 1, period.start..i64::MAX)),
        ["before", rest @ ..] => phrase(rest, now).map(|(length, period)| (length + 1, i64::MIN..period.start)),
        _ => phrase(words, now),
    }
}

fn phrase(words: &[&str], now: i64) -> Option<(usize, Range<i64>)> {
    let today = time::day_of(now)?;
    let days_from = |back: u32, count| time::days(today.checked_sub_days(Days::new(back.into()))?, count);
    let months_from = |back, count| time::months(today.with_day(1)?.checked_sub_months(Months::new(back))?, count);
    // How many days ago the latest such day was, not counting today.
    let since = |day: Weekday| (today.weekday().days_since(day) + 6) % 7 + 1;
    let (into_week, into_year) = (today.weekday().num_days_from_monday(), today.month0());
    Some(match *words {
        ["day", "before", "yesterday", ..] => (3, days_from(2, 1)?),
        ["yesterday", "morning" | "afternoon" | "evening", ..] => (2, days_from(1, 1)?),
        ["yesterday", ..] => (1, days_from(1, 1)?),
        ["today" | "tonight", ..] => (1, days_from(0, 1)?),
        ["this", "morning" | "afternoon" | "evening", ..] => (2, days_from(0, 1)?),
        ["last", "night", ..] => (2, days_from(1, 1).map(|day| day.start + 12 * HOUR..day.end + 6 * HOUR)?),
        ["this", "week", ..] => (2, days_from(into_week, 7)?),
        ["last", "week", ..] => (2, days_from(into_week + 7, 7)?),
        ["last", "weekend", ..] => (2, days_from(since(Weekday::Sun) + 1, 2)?),
        ["this", "month", ..] => (2, months_from(0, 1)?),
        ["last", "month", ..] => (2, months_from(1, 1)?),
        ["this", "year", ..] => (2, months_from(into_year, 12)?),
        ["last", "year", ..] => (2, months_from(into_year + 12, 12)?),
        ["the", "last" | "past", ref rest @ ..] => span(rest).map(|it| (it.words + 2, now - it.most..i64::MAX))?,
        ["last" | "past", ref rest @ ..] if span(rest).is_some_and(|it| it.words > 1) => {
            span(rest).map(|it| (it.words + 1, now - it.most..i64::MAX))?
        }
        ["this", day, ..] => (2, days_from(since(weekday(day)?) % 7, 1)?),
        ["last" | "on", day, ..] => (2, days_from(since(weekday(day)?), 1)?),
        [day, ..] if weekday(day).is_some() => (1, days_from(since(weekday(day)?), 1)?),
        _ => {
            let Span { words: length, unit, least, most } =
                span(words).filter(|it| words.get(it.words) == Some(&"ago"))?;
            let period = match unit {
                DAY => days_from((most / DAY) as u32, ((most - least) / DAY + 1) as u64)?,
                // Nobody means "two weeks ago" to the day.
                _ => now - most - unit / 2..now - least + unit / 2,
            };
            (length + 1, period)
        }
    })
}

fn weekday(word: &str) -> Option<Weekday> {
    word.parse().ok().filter(|_| word.ends_with("day"))
}

/// A length of time such as "week", "3 days" or "a few months", in seconds.
struct Span {
    words: usize,
    unit: i64,
    least: i64,
    most: i64,
}

fn span(words: &[&str]) -> Option<Span> {
    let number = |word: &str| {
        let spelt = || NUMBERS.iter().position(|number| *number == word).map(|at| at as i64 + 1);
        word.parse::<u16>().ok().map(i64::from).or_else(spelt)
    };
    let article = usize::from(matches!(words, ["a" | "an", ..]));
    let (length, least, most) = match words[article..] {
        ["couple", "of", ..] => (2, 2, 3),
        ["couple", ..] => (1, 2, 3),
        ["few" | "several", ..] => (1, 2, 6),
        [word, ..] => number(word).map_or((0, 1, 1), |count| (1, count, count)),
        [] => return None,
    };
    let unit = words.get(article + length)?;
    let unit = match unit.strip_suffix('s').filter(|_| length > 0).unwrap_or(unit) {
        "hour" => HOUR,
        "day" => DAY,
        "week" => 7 * DAY,
        "month" => 30 * DAY,
        "year" => 365 * DAY,
        _ => return None,
    };
    Some(Span { words: article + length + 1, unit, least: least * unit, most: most * unit })
}

/// The periods of `words`, if they are all one date: "3 March", "March 3rd 2026", "2026-03-03" or "in March".
fn calendar(words: &[&str], has_in: bool, now: i64) -> Option<Vec<Range<i64>>> {
    let (mut day, mut month, mut year) = (None, None, None);
    for word in words {
        let number = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
        let earlier = match (word.parse::<Month>(), number.parse::<u16>()) {
            (Ok(named), _) => month.replace(named.number_from_month()),
            (_, Ok(number @ 1..=31)) => day.replace(u32::from(number)),
            (_, Ok(number @ 1970..)) => year.replace(u32::from(number)),
            _ if words.len() == 1 && word.contains('-') => return Some(vec![time::parse_period(word, now)?]),
            _ => return None,
        };
        if earlier.is_some() {
            return None;
        }
    }
    let (month, this_year) = (month.filter(|_| has_in || words.len() > 1)?, time::day_of(now)?.year());
    let period = |year| {
        let first = NaiveDate::from_ymd_opt(year, month, day.unwrap_or(1))?;
        if day.is_some() { time::days(first, 1) } else { time::months(first, 1) }
    };
    let years = year.map_or(this_year - YEARS + 1..=this_year, |year| year as i32..=year as i32);
    Some(Vec::from_iter(years.rev().filter_map(period))).filter(|periods| !periods.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noon on Thursday 12 March 2026.
    fn now() -> i64 {
        time::parse_moment("2026-03-12", 0).unwrap() + 12 * HOUR
    }

    #[test]
    fn a_phrase_becomes_its_days_and_leaves_the_subject() {
        #[rustfmt::skip]
        let cases = [
            ("Yesterday's cache bug", "03-11 03-11", "cache bug"), ("what did we work on today?", "03-12 03-12", ""),
            ("the day before yesterday", "03-10 03-10", ""), ("cache, last Tuesday", "03-10 03-10", "cache,"),
            ("last Thursday", "03-05 03-05", ""), ("last week", "03-02 03-08", ""), ("last month", "02-01 02-28", ""),
            ("in the last week", "03-05 03-12", ""), ("past 3 days", "03-09 03-12", ""), ("last weekend", "03-07 03-08", ""),
            ("3 days ago", "03-09 03-09", ""), ("a couple of days ago", "03-09 03-10", ""), ("a day ago", "03-11 03-11", ""),
            ("cache since Monday", "03-09 03-12", "cache"), ("what happened on March 3rd?", "03-03 03-03", ""),
            ("in February", "02-01 02-28", ""), ("what did we do on 2026-01-05?", "01-05 01-05", ""),
        ];
        for (asked, days, subject) in cases {
            let dated = Dated::parse(asked, now());
            let ends =
                [dated.periods[0].start, now().min(dated.periods[0].end - 1)].map(|it| time::format(it, "%m-%d"));
            assert_eq!((&*ends.join(" "), &*dated.subject), (days, subject), "{asked}");
        }
    }

    #[test]
    fn code_and_other_uses_of_the_words_are_no_dates() {
        #[rustfmt::skip]
        let cases = [
            "`today` in last_week", "the last commit", "keep 3 days", "march", "cache on 3 March", "sun", "31 February",
            "99999999999 days ago", "a", "",
        ];
        for asked in cases {
            assert_eq!(Dated::parse(asked, now()), Dated { periods: Vec::new(), subject: asked.into() });
        }
    }
}
