//! Results go to standard output; remarks, complaints and progress to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use cch_core::index::{Notice, Progress};
use cch_core::{Error, Result, text};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Prints a line. Unlike `println!`, this does not panic on a closed pipe.
pub fn line(text: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(Error::io("write to", Path::new("standard output")))
}

/// Prints `value` as JSON on one line.
pub fn json(value: &impl Serialize) -> Result<()> {
    let mut escaped = String::new();
    // JSON lets DEL and the C1 controls stand bare, and terminals obey them.
    for character in serde_json::json!(value).to_string().chars() {
        match character {
            control if control.is_control() => escaped += &format!("\\u{:04x}", control as u32),
            other => escaped.push(other),
        }
    }
    line(escaped)
}

/// Says something that is no part of the result.
pub fn inform(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::one_line(&message.to_string()));
}

/// Says what went wrong, in one line.
pub fn complain(problem: impl Display) {
    inform(format_args!("cc-history: {problem}"));
}

/// Says each problem. Any makes the command a failure.
pub fn complain_of_each(problems: &[String]) -> ExitCode {
    problems.iter().for_each(complain);
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A bar that shows on a terminal only, and goes when it is dropped.
pub fn progress_bar(activity: &'static str, total: usize) -> ProgressBar {
    progress("{prefix} {wide_bar} {pos}/{len} ", activity, total)
}

/// Like [`progress_bar`], for work of unknown length.
pub fn counter(activity: &'static str) -> ProgressBar {
    progress("{prefix} {pos}", activity, 0)
}

fn progress(template: &str, activity: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(total as u64).with_style(style).with_prefix(activity).with_finish(ProgressFinish::AndClear)
}

/// Shows how the index's upkeep goes: a bar if there is text to index, and any warning.
pub fn upkeep() -> impl Fn(Notice) {
    let bar = Mutex::new(None);
    move |notice| match (notice, &mut *bar.lock().unwrap_or_else(PoisonError::into_inner)) {
        (Notice::Indexing(Progress { done, total }), bar) => {
            bar.get_or_insert_with(|| progress_bar("Indexing", total)).set_position(done as u64)
        }
        (Notice::Indexed, bar) => *bar = None,
        (Notice::Warning(warning), _) => inform(warning),
    }
}
