//! The file contents of a record of edits, each once and by its hash. A content is decompressed only when it is needed.
//!
//! A content usually has a zstd frame to itself. An agent gives a whole file with each small edit, so there a frame is
//! *shared* by about a megabyte of contents, and a version costs little more than its difference.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::MAX_FILE_BYTES;

/// Past this many compressed bytes, the contents that are not essential are dropped.
const MAX_BYTES: usize = if cfg!(test) { 1 << 20 } else { 32 << 20 };
/// A shared frame takes contents until it has this many bytes.
const SHARED_BYTES: usize = 1 << 20;

/// Describes the frames that follow a record's list.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    /// The hash and the compressed length of each content that has its own frame.
    frames: Vec<(String, usize)>,
    /// After those: the compressed length of each shared frame, with the hash and length of each of its contents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared_frames: Vec<(usize, Vec<(String, usize)>)>,
}

#[derive(Debug)]
struct SharedFrame {
    packed: Vec<u8>,
    members: Vec<(String, usize)>,
}

#[derive(Debug, Clone)]
enum Stored {
    Plain(Arc<[u8]>),
    Packed(Arc<[u8]>),
    Shared(Arc<SharedFrame>, Range<usize>),
}

type Unpacked = (Arc<SharedFrame>, Vec<u8>);

#[derive(Debug, Clone, Default)]
pub struct Contents {
    by_hash: HashMap<String, Stored>,
    /// The hashes and the size of what has been added since [`Contents::save_memory`] last compressed.
    added: (Vec<String>, usize),
    /// The shared frame that was read last.
    last: Arc<Mutex<Option<Unpacked>>>,
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

impl Contents {
    /// None if `bytes` are fewer than the layout says.
    pub fn unpack(layout: Layout, mut bytes: &[u8]) -> Option<Self> {
        let mut contents = Self::default();
        for (hash, length) in layout.frames {
            contents.by_hash.insert(hash, Stored::Packed(bytes.split_off(..length)?.into()));
        }
        for (length, members) in layout.shared_frames {
            contents.add_frame(SharedFrame { packed: bytes.split_off(..length)?.into(), members });
        }
        Some(contents)
    }

    /// The frames of the `wanted` contents. Each is a hash, and whether it is essential; the most important come first.
    pub fn pack(&self, wanted: &[(&String, bool)], may_share: bool) -> io::Result<(Layout, Vec<u8>)> {
        let all: HashSet<_> =
            wanted.iter().map(|(hash, _)| *hash).filter(|it| self.by_hash.contains_key(*it)).collect();
        let (mut own, mut shared, mut batch) = (BTreeMap::new(), Vec::new(), Batch::default());
        let (mut done, mut size) = (HashSet::new(), 0);
        for &(hash, is_essential) in wanted {
            let Some(stored) = self.by_hash.get(hash).filter(|_| is_essential || size < MAX_BYTES) else { continue };
            let length = match stored {
                _ if !done.insert(hash) => 0,
                Stored::Shared(frame, _)
                    if frame.is_full()
                        && frame.hashes().all(|it| all.contains(it) && (it == hash || !done.contains(it))) =>
                {
                    done.extend(frame.hashes());
                    shared.push(Arc::clone(frame));
                    frame.packed.len()
                }
                Stored::Packed(frame) if !may_share || is_essential => own.entry(hash).or_insert(frame.to_vec()).len(),
                _ => match self.get(hash) {
                    Some(bytes) if may_share => {
                        let full = batch.add(hash, &bytes)?.map(Arc::new);
                        shared.extend(full.clone());
                        full.map_or(0, |frame| frame.packed.len())
                    }
                    Some(bytes) => own.entry(hash).or_insert(zstd::bulk::compress(&bytes, 0)?).len(),
                    None => 0,
                },
            };
            size += if is_essential { 0 } else { length };
        }
        shared.extend(batch.finish()?.map(Arc::new));
        let layout = Layout {
            frames: own.iter().map(|(hash, frame)| (String::clone(hash), frame.len())).collect(),
            shared_frames: shared.iter().map(|frame| (frame.packed.len(), frame.members.clone())).collect(),
        };
        Ok((layout, own.values().chain(shared.iter().map(|frame| &frame.packed)).flatten().copied().collect()))
    }

    /// Returns the content's hash; none if it is too large to keep.
    pub fn add(&mut self, bytes: &[u8]) -> Option<String> {
        let hash = (bytes.len() <= MAX_FILE_BYTES).then(|| hash(bytes))?;
        if !self.by_hash.contains_key(&hash) {
            self.by_hash.insert(hash.clone(), Stored::Plain(bytes.into()));
            self.added.0.push(hash.clone());
            self.added.1 += bytes.len();
        }
        Some(hash)
    }

    /// None if the content has been dropped or is damaged.
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = match self.by_hash.get(name)? {
            Stored::Plain(bytes) => return Some(bytes.to_vec()),
            Stored::Packed(frame) => zstd::bulk::decompress(frame, MAX_FILE_BYTES).ok()?,
            Stored::Shared(frame, range) => {
                let mut last = self.last.lock();
                if last.as_ref().is_none_or(|(last, _)| !Arc::ptr_eq(last, frame)) {
                    let bytes = zstd::bulk::decompress(&frame.packed, SHARED_BYTES + MAX_FILE_BYTES).ok()?;
                    *last = Some((Arc::clone(frame), bytes));
                }
                last.as_ref()?.1.get(range.clone())?.to_vec()
            }
        };
        Some(bytes).filter(|bytes| hash(bytes) == name)
    }

    /// Drops each content that `is_unwanted`, and returns the count.
    pub fn forget(&mut self, mut is_unwanted: impl FnMut(&[u8]) -> bool) -> usize {
        let mut names: Vec<_> = self.by_hash.keys().cloned().collect();
        // So that each shared frame is decompressed once.
        names.sort_by_key(
            |it| if let Stored::Shared(frame, _) = &self.by_hash[it] { Arc::as_ptr(frame).addr() } else { 0 },
        );
        names.retain(|name| self.get(name).is_some_and(|bytes| is_unwanted(&bytes)));
        names.iter().filter_map(|name| self.by_hash.remove(name)).count()
    }

    /// Adds the contents of `other` that are not here.
    pub fn extend(&mut self, other: &Self) {
        other.by_hash.iter().for_each(|(name, it)| _ = self.by_hash.entry(name.clone()).or_insert_with(|| it.clone()));
    }

    /// Compresses what has been added, once that fills a shared frame.
    pub fn save_memory(&mut self) {
        if self.added.1 >= SHARED_BYTES {
            let mut batch = Batch::default();
            for name in std::mem::take(&mut self.added).0 {
                let full = self.get(&name).and_then(|bytes| batch.add(&name, &bytes).ok()?);
                full.into_iter().for_each(|frame| self.add_frame(frame));
            }
            self.added = (batch.members.into_iter().map(|(name, _)| name).collect(), batch.bytes.len());
        }
    }

    fn add_frame(&mut self, frame: SharedFrame) {
        let (frame, mut end) = (Arc::new(frame), 0usize);
        for (hash, length) in &frame.members {
            let start = end;
            end = end.saturating_add(*length);
            self.by_hash.insert(hash.clone(), Stored::Shared(Arc::clone(&frame), start..end));
        }
    }
}

impl SharedFrame {
    fn hashes(&self) -> impl Iterator<Item = &String> {
        self.members.iter().map(|(hash, _)| hash)
    }

    fn is_full(&self) -> bool {
        self.members.iter().fold(0usize, |sum, (_, length)| sum.saturating_add(*length)) >= SHARED_BYTES
    }
}

/// A shared frame that is being filled.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    members: Vec<(String, usize)>,
}

impl Batch {
    /// Returns the frame once it is full.
    fn add(&mut self, hash: &str, content: &[u8]) -> io::Result<Option<SharedFrame>> {
        self.bytes.extend(content);
        self.members.push((hash.into(), content.len()));
        if self.bytes.len() >= SHARED_BYTES { std::mem::take(self).finish() } else { Ok(None) }
    }

    fn finish(self) -> io::Result<Option<SharedFrame>> {
        let packed = zstd::bulk::compress(&self.bytes, 0)?;
        Ok((!self.members.is_empty()).then_some(SharedFrame { packed, members: self.members }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repacked(contents: &Contents, hashes: &[String]) -> (Contents, Vec<u8>) {
        let (layout, bytes) = contents.pack(&Vec::from_iter(hashes.iter().map(|hash| (hash, false))), true).unwrap();
        (Contents::unpack(layout, &bytes).unwrap(), bytes)
    }

    #[test]
    fn versions_of_a_file_cost_little_and_one_that_is_forgotten_is_in_no_frame() {
        let mut random = fastrand::Rng::with_seed(24);
        let text: String = (0..30_000).map(|_| random.alphanumeric()).collect();
        let version = |number: usize| format!("{text} version {number}.").into_bytes();
        let (mut contents, mut hashes) = (Contents::default(), Vec::new());
        for number in 0..100 {
            hashes.extend(contents.add(&version(number)));
            if number < 50 { contents.save_memory() } else { contents = repacked(&contents, &hashes).0 }
        }
        assert_eq!(contents.forget(|content| content.ends_with(b"version 7.")), 1);
        let (contents, bytes) = repacked(&contents, &hashes);
        assert!(bytes.len() < 4 * text.len(), "{}", bytes.len());
        let plain = zstd::decode_all(&*bytes).unwrap();
        assert!(memchr::memmem::find(&plain, b"version 7.").is_none());
        for (number, hash) in hashes.iter().enumerate() {
            assert!(contents.get(hash) == Some(version(number)).filter(|_| number != 7), "{number}");
        }
    }
}
