//! `edits/<id>.zstd`: the [`Record`] of what a chat's tools did to files.

use super::Store;
use super::side::{JoinSource, MovedPath, Parsed, SideFile};
use crate::Result;
use crate::chat::{Chat, Kind, TurnId};
use crate::code::edits::Record;
use crate::mask::Pass;

impl SideFile for Record {
    const FOLDER: &str = "edits";
    const SUFFIX: &str = ".zstd";

    fn parse(bytes: &[u8]) -> Parsed<Self> {
        Self::unpack(bytes).map(Self::without_gone_checkouts)
    }

    fn to_bytes(&self) -> Parsed<Vec<u8>> {
        if self.is_empty() { Ok(Vec::new()) } else { self.pack().map_err(|error| error.to_string()) }
    }

    /// An edit's content with a secret is dropped, not masked: a rewind must never write `[REDACTED:…]` into the user's file.
    fn mask(&mut self, pass: &mut Pass) -> bool {
        self.mask_rewinds(pass);
        self.forget(|content| pass.finds_any(content)) > 0
    }

    fn keep_for_fork(&mut self, fork: Option<&Chat>) {
        // Stop at the last answered turn: an agent's edits can precede its reply, but a final prompt is yet to be run.
        let last_turn = |fork: &Chat| {
            let answered = fork.messages.iter().rposition(|message| message.kind() == Kind::Reply);
            answered.map_or(TurnId::default(), |at| TurnId::last(&fork.messages[..=at]))
        };
        self.keep_until(fork.map(last_turn));
    }

    fn join(&mut self, other: Self, source: JoinSource) -> bool {
        let before = self.list.clone();
        match source {
            JoinSource::Own => self.absorb(other),
            JoinSource::Imported => self.import(other),
            JoinSource::ReplacedCopy => self.take_over_rewinds(other),
        }
        self.list != before
    }

    fn move_paths(&mut self, moved: &MovedPath) -> bool {
        let before = self.list.clone();
        self.rename(moved);
        self.list != before
    }

    #[cfg(test)]
    fn sample(text: &str) -> Self {
        use crate::code::edits::{Content, Edit, State};
        let (mut record, path, turn) = (Self::default(), "a.rs".into(), TurnId::default());
        let after = record.keep(&State::File { content: text.into(), mode: None });
        record.list.edits.push(Edit {
            path,
            turn,
            at_ms: None,
            before: Content::Absent,
            after,
            is_part: false,
            line: None,
            call: None,
            doubt: None,
        });
        record
    }
}

impl Store {
    /// Empty if the chat has no record.
    pub fn edits(&self, id: &str) -> Result<Record> {
        self.side_file(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;
    use crate::store::{Folder, Side, SideFiles};

    /// A store, and side files that hold one edit which was made in a worktree that is gone.
    fn store_and_edit() -> (tempfile::TempDir, Store, SideFiles) {
        let (folder, mut record, mut side_files) =
            (tempfile::tempdir().unwrap(), Record::sample("x"), SideFiles::default());
        let gone = folder.path().join("gone").to_string_lossy().into_owned();
        record.list.edits[0].path = format!("{gone}/a.rs");
        record.list.checkouts.insert(gone);
        side_files.set(&record).unwrap();
        let store = Store::new(folder.path().into());
        (folder, store, side_files)
    }

    #[test]
    fn a_record_of_format_2_opens_whole() {
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/format2_edits.zstd");
        let record = Record::unpack(&std::fs::read(path).unwrap()).unwrap();
        let text = |content| String::from_utf8(record.state(content).content().unwrap().clone()).unwrap();
        let edits = Vec::from_iter(record.list.edits.iter().map(|edit| text(&edit.before) + &text(&edit.after)));
        assert_eq!(edits, ["ash\nelm\n", "red\n\nend\nblue\n\nend\n"]);
        let rewound = &record.list.rewinds[0].files[0];
        assert!(rewound.is_masked && text(&rewound.before).starts_with("blue\n\nend\nkey = [REDACTED"));
    }

    #[test]
    fn an_import_does_not_double_an_edit_from_a_worktree_that_is_gone() {
        let (_folder, store, side_files) = store_and_edit();
        store.join_side_files("1", &side_files, JoinSource::Own).unwrap();
        store.write_side_file("1", &store.edits("1").unwrap()).unwrap();
        store.join_side_files("1", &side_files, JoinSource::Imported).unwrap();
        let edits = store.edits("1").unwrap().list.edits;
        assert_eq!(edits.iter().map(|edit| &*edit.path).collect::<Vec<_>>(), ["a.rs"]);
    }

    #[test]
    fn a_damaged_record_stops_only_a_join_that_would_add_to_it() {
        let (_folder, store, side_files) = store_and_edit();
        files::write(&store.path(Folder::Side(Side::of::<Record>()), "1").unwrap(), b"damaged").unwrap();
        assert!(store.join_side_files("1", &side_files, JoinSource::ReplacedCopy).is_ok());
        assert!(store.join_side_files("1", &side_files, JoinSource::Imported).is_err());
    }
}
