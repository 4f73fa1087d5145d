//! Reads a file with a JSON record on each line, from where the last reading stopped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::{ControlFlow, Range};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::Source;
use super::builder::Builder;
use super::info::{READER, SessionInfo};
use crate::files;
use crate::json::{self, MAX_BYTES, Refusal};

/// A file is assumed to have only grown if this many bytes before the cursor are unchanged.
const CHECKED_BYTES: u64 = 4096;
/// The most bytes that are decompressed of one session.
const UNPACKED_BYTES: u64 = 4 << 30;
pub const WHOLE: Range<u64> = 0..u64::MAX;

/// How far a file has been read.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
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
}

/// Reads the session in an append-only file. `add` gets each record that the earlier copy does not have.
pub fn read_appended(source: &Source, builder: &mut Builder, add: impl FnMut(&mut Builder, Value)) -> io::Result<()> {
    if let Some((info, copy)) = source.earlier.map(|copy| (SessionInfo::of(copy), copy))
        && (info.reader, &info.file) == (READER, &builder.info.file)
        && Cursor::at(source.path, info.cursor.offset).is_ok_and(|now| now == info.cursor && now.offset > 0)
        && info.describes(copy)
    {
        builder.resume(info, copy);
    }
    let end = read(source.path, builder.info.cursor.offset..u64::MAX, builder, add)?;
    if !files::is_compressed(source.path) {
        builder.info.cursor = Cursor::at(source.path, end).unwrap_or_default();
    }
    Ok(())
}

/// Gives `add` the records within `bytes`, and counts each other line as unknown. Returns where the last one ends.
pub fn read(
    path: &Path,
    bytes: Range<u64>,
    builder: &mut Builder,
    mut add: impl FnMut(&mut Builder, Value),
) -> io::Result<u64> {
    each(path, bytes, |record| {
        match record {
            Ok(record) if record.is_object() => add(builder, record),
            Ok(_) | Err(Refusal::Invalid(_)) => builder.skip("broken line", ""),
            Err(_) => builder.skip("line past a limit", ""),
        }
        if builder.must_restart { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}

/// The first `count` records within `bytes`; none of a file that cannot be read.
pub fn first(path: &Path, bytes: Range<u64>, count: usize) -> Vec<Value> {
    let mut records = Vec::new();
    let _ = each(path, bytes, |record| {
        records.extend(record.ok().filter(Value::is_object));
        if records.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    records
}

/// Visits the lines within `bytes`, and returns where the last whole one ends.
fn each(
    path: &Path,
    bytes: Range<u64>,
    mut visit: impl FnMut(Result<Value, Refusal>) -> ControlFlow<()>,
) -> io::Result<u64> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(bytes.start))?;
    let source: Box<dyn Read> = match files::is_compressed(path) {
        true => Box::new(zstd::Decoder::new(file)?.take(UNPACKED_BYTES)),
        false => Box::new(file),
    };
    let mut source = BufReader::with_capacity(1 << 16, source.take(bytes.end - bytes.start));
    let (mut line, mut end) = (Vec::new(), bytes.start);
    while source.by_ref().take(MAX_BYTES as u64 + 1).read_until(b'\n', &mut line)? > 0 {
        let record = json::parse(&encoding_rs::UTF_8.decode_with_bom_removal(&line).0);
        // The agent may be in the middle of writing the last line.
        if matches!(record, Err(Refusal::Invalid(_))) && !line.ends_with(b"\n") {
            break;
        }
        end += line.len() as u64;
        if !line.trim_ascii().is_empty() && visit(record).is_break() {
            break;
        }
        line.clear();
    }
    Ok(end)
}
