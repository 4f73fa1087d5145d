//! Keeps in memory the long copies whose agents are at work, so that one more turn neither reads nor compresses the rest.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::chat::Chat;
use crate::chat::fields::{SAVE_ID, UPDATED_AT};
use crate::{files, time};

/// A frame ends once its messages come to this. A shorter chat is not worth keeping.
const FRAME_BYTES: usize = if cfg!(test) { 4 << 10 } else { 1 << 20 };
/// How long after its last turn a session counts as at work.
const PATIENCE: Duration = Duration::from_secs(600);
/// Beside the latest copy, others are kept up to this many bytes.
const MAX_BYTES: usize = 32 << 20;

/// The zstd frames of a chat's messages, each by a hash of those that it has.
#[derive(Debug, Default)]
pub struct Frames(FxHashMap<u64, Vec<u8>>);

impl Frames {
    /// Writes the chat's file, and compresses only what no frame has yet.
    pub fn write(&mut self, chat: &Chat, out: &mut dyn Write) -> io::Result<()> {
        files::pack(out, |out| chat.write_head(out))?;
        let (mut earlier, mut start, mut bytes, mut hash) = (std::mem::take(&mut self.0), 0, 0, 0);
        for (end, message) in (1..).zip(&chat.messages) {
            let is_last = end == chat.messages.len();
            bytes += message.json().len();
            hash =
                xxh3_64_with_seed(&[message.hash(), end as u64, is_last.into()].map(u64::to_le_bytes).concat(), hash);
            if bytes >= FRAME_BYTES || is_last {
                let mut frame = earlier.remove(&hash).unwrap_or_default();
                if frame.is_empty() {
                    files::pack(&mut frame, |out| chat.write_messages(start..end, out))?;
                    frame.shrink_to_fit();
                }
                out.write_all(&frame)?;
                self.0.insert(hash, frame);
                (start, bytes, hash) = (end, 0, 0);
            }
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Kept {
    /// Holding it keeps it in the store's cache.
    chat: Arc<Chat>,
    frames: Frames,
    until: Instant,
}

/// The latest comes first. None until [`Growing::start`], since only an editor has a thread that lets them go again.
#[derive(Debug, Default)]
pub struct Growing(Mutex<Option<Vec<Kept>>>);

impl Growing {
    pub fn start(&self) {
        self.0.lock().get_or_insert_default();
    }

    /// Lets go of the chat `id`, which `chat` is about to replace. Returns its frames if `chat` is worth keeping.
    pub(super) fn frames_for(&self, id: &str, chat: &Chat) -> Option<Frames> {
        let earlier = self.0.lock().as_mut()?.extract_if(.., |kept| kept.chat.get(SAVE_ID) == Some(id)).next();
        let is_at_work = chat.get(UPDATED_AT) > Some(time::now() - PATIENCE.as_secs() as i64);
        (is_at_work && chat.size() > FRAME_BYTES).then(|| earlier.map(|kept| kept.frames).unwrap_or_default())
    }

    pub(super) fn keep(&self, chat: &Arc<Chat>, frames: Frames) {
        let (mut all, mut bytes) = (self.0.lock(), 0);
        let all = all.get_or_insert_default();
        all.retain(|kept| {
            bytes += kept.chat.size();
            bytes <= MAX_BYTES
        });
        all.insert(0, Kept { chat: Arc::clone(chat), frames, until: Instant::now() + PATIENCE });
    }

    /// When [`Growing::drop_idle`] next has something to do.
    pub fn next_idle(&self) -> Option<Instant> {
        Some(self.0.lock().as_ref()?.last()?.until)
    }

    /// Returns whether any was dropped.
    pub fn drop_idle(&self) -> bool {
        self.0.lock().as_mut().is_some_and(|all| all.extract_if(.., |kept| kept.until <= Instant::now()).count() > 0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::Message;
    use crate::store::Store;

    #[test]
    fn a_copy_that_is_written_from_kept_frames_reads_as_it_was_given() {
        let (folder, id, mut random) = (tempfile::tempdir().unwrap(), "claude@1", fastrand::Rng::with_seed(30));
        let (store, mut chat) = (Store::new(folder.path().into()), Chat::default());
        store.growing.start();
        chat.set(UPDATED_AT, time::now());
        for step in 0..120 {
            let content = "same ".repeat(random.usize(..3) * 200);
            let message = Message::from_value(json!({"content": content, "history": {"at": step / 10}})).unwrap();
            match (random.usize(..8), random.usize(..=chat.messages.len())) {
                (0, at) => chat.messages.insert(at, message),
                (1, at) if at < chat.messages.len() => drop(chat.messages.remove(at)),
                _ => chat.messages.push(message),
            }
            store.write_chat(id, chat.clone()).unwrap();
            assert_eq!(Store::new(folder.path().into()).chat(id).unwrap().messages, chat.messages, "{step}");
        }
        assert!(store.growing.0.lock().as_ref().unwrap()[0].frames.0.len() > 5);
        chat.set(UPDATED_AT, 1);
        store.write_chat(id, chat).unwrap();
        assert_eq!(store.growing.next_idle(), None);
    }
}
