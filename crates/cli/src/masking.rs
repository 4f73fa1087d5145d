//! The options that say which secrets a command masks.

use cch_core::Result;
use cch_core::mask::Masker;

#[derive(clap::Args)]
pub struct Patterns {
    /// Also take what this regular expression matches for a secret; may be repeated
    #[arg(long = "redact-pattern", value_name = "REGEX")]
    patterns: Vec<String>,
}

#[derive(clap::Args)]
pub struct Masking {
    /// Leave keys, tokens and passwords as they are
    #[arg(long, conflicts_with = "patterns")]
    no_redact: bool,
    #[command(flatten)]
    patterns: Patterns,
}

impl Patterns {
    pub fn masker(&self) -> Result<Masker> {
        Masker::new(&self.patterns)
    }
}

impl Masking {
    pub fn masker(&self) -> Result<Masker> {
        if self.no_redact { Ok(Masker::off()) } else { self.patterns.masker() }
    }
}
