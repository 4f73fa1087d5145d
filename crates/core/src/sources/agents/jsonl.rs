//! Reads a file with a JSON record on each line, from where the last reading stopped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::builder::{Builder, SessionInfo};
use crate::files;
use crate::json::{self, MAX_BYTES};
use crate::sources::SourceFile;

/// A file is assumed to have only grown if this many bytes before the cursor are unchanged.
const CHECKED_BYTES: u64 = 4096;
/// The most bytes that are decompressed of one session.
const UNPACKED_BYTES: u64 = 4 << 30;

/// How far a file has been read.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    offset: u64,
    /// A hash of the bytes just before `offset`, as text.
    check: String,
}

impl Cursor {
    fn at(path: &Path, offset: u64) -> io::Result<Self> {
        let (mut file, mut before) = (File::open(path)?, vec![0; offset.min(CHECKED_BYTES) as usize]);
        file.seek(SeekFrom::Start(offset - before.len() as u64))?;
        file.read_exact(&mut before)?;
        Ok(Self { offset, check: xxh3_64(&before).to_string() })
    }

    pub fn is_at_start(&self) -> bool {
        self.offset == 0
    }
}

/// Reads the session in an append-only file. `add` gets each record that the earlier copy does not have.
pub fn read_appended(file: &SourceFile, mut add: impl FnMut(&mut Builder, Value)) -> Result<Builder, String> {
    let earlier = file.earlier.map(|copy| (SessionInfo::of(copy), copy)).filter(|(info, copy)| {
        Cursor::at(file.path, info.cursor.offset).is_ok_and(|now| now == info.cursor && !now.is_at_start())
            && info.describes(copy)
    });
    let mut builder = earlier.map_or_else(Builder::default, |(info, copy)| Builder::resumed(info, copy));
    let start = builder.info.cursor.offset;
    let end =
        each(file.path, start..u64::MAX, |record| add(&mut builder, record)).map_err(|error| error.to_string())?;
    if !files::is_compressed(file.path) {
        builder.info.cursor = Cursor::at(file.path, end).unwrap_or_default();
    }
    Ok(builder)
}

/// Visits the records within `bytes`, and returns where the last whole line ends. A broken line is skipped.
pub fn each(path: &Path, bytes: std::ops::Range<u64>, mut visit: impl FnMut(Value)) -> io::Result<u64> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(bytes.start))?;
    let source: Box<dyn Read> = match files::is_compressed(path) {
        true => Box::new(zstd::Decoder::new(file)?.take(UNPACKED_BYTES)),
        false => Box::new(file),
    };
    let mut source = BufReader::with_capacity(1 << 16, source.take(bytes.end - bytes.start));
    let (mut line, mut at, mut end) = (Vec::new(), bytes.start, bytes.start);
    while source.by_ref().take(MAX_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        let record = json::parse(&encoding_rs::UTF_8.decode_with_bom_removal(&line).0).ok().filter(Value::is_object);
        at += line.len() as u64;
        // The agent may be in the middle of writing the last line.
        if record.is_some() || line.ends_with(b"\n") {
            end = at;
        }
        record.map(&mut visit);
        line.clear();
    }
    Ok(end)
}
