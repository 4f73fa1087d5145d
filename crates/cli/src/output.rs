//! Results go to standard output; notices, errors and progress to standard error.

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

/// Lines without control characters. CRLF is kept: it is harmless in a terminal, and may be part of a quoted file.
pub fn safe_text(lines: &str) -> String {
    lines.split("\r\n").map(text::terminal_safe).collect::<Vec<_>>().join("\r\n")
}

/// Prints `value` as JSON on one line.
pub fn json(value: &impl Serialize) -> Result<()> {
    let mut escaped = String::new();
    // JSON allows DEL and the C1 controls unescaped, and terminals would act on them.
    for character in serde_json::json!(value).to_string().chars() {
        match character {
            control if control.is_control() => escaped += &format!("\\u{:04x}", control as u32),
            other => escaped.push(other),
        }
    }
    line(escaped)
}

/// Prints one line to standard error.
pub fn inform(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::one_line(&message.to_string()));
}

pub fn print_error(problem: impl Display) {
    inform(format_args!("cc-history: {problem}"));
}

/// Prints each problem. The exit code is a failure if there is any.
pub fn print_errors(problems: &[String]) -> ExitCode {
    problems.iter().for_each(print_error);
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A bar that shows only on a terminal, and is cleared when dropped.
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

/// A listener for the index: shows a bar while text is indexed, and prints warnings.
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
