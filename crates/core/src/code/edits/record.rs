//! The side file that keeps a chat's edits and rewinds: a zstd frame of JSON that lists them, then the [`Contents`].

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::contents::{Contents, Layout};
use super::{Content, Edit, State, partial, secrets};
use crate::chat::TurnId;
use crate::code::project;
use crate::mask::Pass;

/// A record has this format only if it has shared frames, doubtful edits or masked rewinds, and otherwise format 1.
const FORMAT: u64 = 2;
const MAX_LIST_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RewoundFile {
    /// In the same form as [`Edit::path`].
    pub path: String,
    pub before: Content,
    pub after: Content,
    /// The [`Edit::key`]s of the rewound edits, or the keys of some of their runs. See [`super::partial`].
    pub edits: Vec<String>,
    /// Whether `before` and `after` have labels in place of secrets. See [`super::secrets`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_masked: bool,
    /// The extended attributes of a file that was removed, each a name and a value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<(String, Vec<u8>)>,
}

/// A rewind that can be undone. It is saved before any file changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// In Unix milliseconds; 0 once an attempt to undo the rewind has met only conflicts.
    pub at_ms: i64,
    /// A file leaves this list when its rewind is undone.
    pub files: Vec<RewoundFile>,
    /// False while the rewind or its undo is changing files, and so also after a crash.
    pub is_finished: bool,
    /// Whether the chat's LLM has been told of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_told: bool,
    /// The id of the fork in which the chat went back too. A rewind of the chat alone has no `files`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<String>,
}

/// A record without the files' contents.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct List {
    format: u64,
    /// Oldest first.
    pub edits: Vec<Edit>,
    /// Oldest first.
    pub rewinds: Vec<Rewind>,
    /// The keys of the edits that were rewound before this chat was forked or duplicated from another.
    pub inherited: Vec<String>,
    /// The last turn in which an agent said that it ran a command.
    pub last_command: Option<TurnId>,
    /// The project roots in which we saw the edits happen. An import drops them, since a file can claim any root.
    pub witnessed_in: BTreeSet<String>,
    /// The repository's other worktrees and clones in which edits were made. Those edits have absolute paths.
    pub checkouts: BTreeSet<String>,
    #[serde(flatten)]
    layout: Layout,
}

impl List {
    /// The [`Edit::key`] of each rewound edit.
    pub(crate) fn rewound(&self) -> impl Iterator<Item = &String> {
        self.rewinds.iter().flat_map(|rewind| &rewind.files).flat_map(|file| &file.edits).chain(&self.inherited)
    }

    /// An edit's path relative to the root of the checkout in which it was made.
    pub(crate) fn in_project(&self, path: &str) -> String {
        in_any(&self.checkouts, path)
    }
}

fn in_any(roots: &BTreeSet<String>, path: &str) -> String {
    let inside = roots.iter().rev().find_map(|root| Path::new(path).strip_prefix(root).ok());
    inside.map_or_else(|| path.into(), project::with_slashes)
}

/// A chat's recorded edits and rewinds, with each content once.
#[derive(Debug, Clone, Default)]
pub(crate) struct Record {
    pub list: List,
    contents: Contents,
}

fn damaged(cause: &dyn std::fmt::Display) -> String {
    format!("it is not a record of edits: {cause}")
}

impl Record {
    /// Parses the side file, or says what is wrong with it.
    pub fn unpack(bytes: &[u8]) -> Result<Self, String> {
        let (mut list, rest) = Self::read_list(bytes)?;
        let contents = Contents::unpack(std::mem::take(&mut list.layout), rest);
        Ok(Self { list, contents: contents.ok_or_else(|| damaged(&"it is cut short"))? })
    }

    /// Reads only the list with which a record starts, and gives the `source` back at the first content.
    pub(crate) fn read_list<Source: io::BufRead>(source: Source) -> Result<(List, Source), String> {
        let mut first = zstd::Decoder::with_buffer(source).map_err(|error| damaged(&error))?.single_frame();
        let mut json = Vec::new();
        (&mut first).take(MAX_LIST_BYTES).read_to_end(&mut json).map_err(|error| damaged(&error))?;
        let list: List = serde_json::from_slice(&json).map_err(|error| damaged(&error))?;
        if list.format > FORMAT {
            return Err("it is from a newer codecompanion-history; update the plugin".into());
        }
        Ok((list, first.finish()))
    }

    /// The side file's bytes, without the contents that nothing refers to. If there are too many, the oldest edits lose
    /// theirs; a rewind never does.
    pub(crate) fn pack(&self) -> io::Result<Vec<u8>> {
        let rewound = self.list.rewinds.iter().flat_map(|rewind| &rewind.files);
        let rewound = rewound.flat_map(|file| [(&file.before, true), (&file.after, true)]);
        let edited = self.list.edits.iter().rev().flat_map(|edit| [(&edit.before, false), (&edit.after, false)]);
        let wanted: Vec<_> =
            rewound.chain(edited).filter_map(|(it, is_essential)| Some((it.content()?, is_essential))).collect();
        let (layout, frames) = self.contents.pack(&wanted, self.list.edits.iter().any(|edit| edit.call.is_some()))?;
        let is_masked = self.list.rewinds.iter().flat_map(|rewind| &rewind.files).any(|file| file.is_masked);
        let has_doubt = self.list.edits.iter().any(|edit| edit.doubt.is_some());
        let format = if is_masked || has_doubt || !layout.shared_frames.is_empty() { FORMAT } else { 1 };
        let list = List { format, layout, ..self.list.clone() };
        Ok([zstd::bulk::compress(&serde_json::to_vec(&list)?, 0)?, frames].concat())
    }

    pub fn is_empty(&self) -> bool {
        let List { edits, rewinds, inherited, last_command, .. } = &self.list;
        edits.is_empty() && rewinds.is_empty() && inherited.is_empty() && last_command.is_none()
    }

    /// Stores a state's bytes, and returns the state with their hash instead.
    pub fn keep(&mut self, state: &State) -> Content {
        state.converted(|bytes| self.contents.add(bytes))
    }

    /// Compresses the contents that have been kept, if they are many.
    pub(crate) fn save_memory(&mut self) {
        self.contents.save_memory();
    }

    /// Makes the contents of `other` available to this record's edits.
    pub(crate) fn add_contents(&mut self, other: &Self) {
        self.contents.extend(&other.contents);
    }

    /// The inverse of [`Record::keep`]. The state is unknown if its bytes have been dropped or are damaged.
    pub(crate) fn state(&self, content: &Content) -> State {
        content.converted(|name| self.contents.get(name))
    }

    /// Drops each content that `is_unwanted`, and returns the count. Masking instead would let a rewind write the mask
    /// into the user's file.
    pub(crate) fn forget(&mut self, is_unwanted: impl FnMut(&[u8]) -> bool) -> usize {
        self.contents.forget(is_unwanted)
    }

    /// Masks the secrets in what undoing the rewinds needs, so that [`Record::forget`] need not drop that.
    pub(crate) fn mask_rewinds(&mut self, pass: &mut Pass) {
        let mut rewinds = std::mem::take(&mut self.list.rewinds);
        for file in rewinds.iter_mut().flat_map(|rewind| &mut rewind.files) {
            for content in [&mut file.before, &mut file.after] {
                let state = self.state(content);
                let masked = secrets::masked(&state, pass);
                if masked != state {
                    (*content, file.is_masked) = (self.keep(&masked), true);
                }
            }
        }
        self.list.rewinds = rewinds;
    }

    /// The files whose rewind cannot be undone, since it removed a line with a secret.
    pub(crate) fn irreversible_files(&self) -> BTreeSet<String> {
        let files = self.list.rewinds.iter().flat_map(|rewind| &rewind.files).filter(|file| file.is_masked);
        let lost = files.filter(|file| !secrets::is_reversible(&self.state(&file.before), &self.state(&file.after)));
        lost.map(|file| file.path.clone()).collect()
    }

    /// Maps every path through `renamed`. Rewound edits stay rewound, although their keys change.
    pub fn rename(&mut self, renamed: impl Fn(&str) -> String) {
        let mut keys = HashMap::new();
        for edit in &mut self.list.edits {
            let old = edit.key();
            edit.path = renamed(&edit.path);
            keys.insert(old, vec![edit.key()]);
        }
        self.list
            .rewinds
            .iter_mut()
            .flat_map(|rewind| &mut rewind.files)
            .for_each(|file| file.path = renamed(&file.path));
        self.rekey(&keys);
    }

    /// Wherever an edit is listed as rewound, lists its `successors` instead.
    pub(crate) fn rekey(&mut self, successors: &HashMap<String, Vec<String>>) {
        let rewound = self.list.rewinds.iter_mut().flat_map(|rewind| &mut rewind.files).map(|file| &mut file.edits);
        for list in rewound.chain([&mut self.list.inherited]) {
            let mut listed = BTreeSet::new();
            let keys = list.iter().flat_map(|key| {
                let (edit, run) = partial::split_key(key);
                // A run means nothing in an edit that has become several.
                let known = successors.get(edit).filter(|keys| run.is_empty() || keys.len() == 1);
                known.map_or_else(|| vec![key.clone()], |keys| keys.iter().map(|key| format!("{key}{run}")).collect())
            });
            *list = keys.filter(|key| listed.insert(key.clone())).collect();
        }
    }

    /// Makes the paths in removed worktrees relative, so that those files are looked for in the chat's own folder.
    pub(crate) fn without_gone_checkouts(mut self) -> Self {
        let (kept, gone) = std::mem::take(&mut self.list.checkouts).into_iter().partition(|it| Path::new(it).exists());
        self.list.checkouts = kept;
        if !gone.is_empty() {
            self.rename(|path| in_any(&gone, path));
        }
        self
    }

    /// For a fork or a duplicate: keeps the edits up to the `last` turn, if given. Rewinds stay with the source chat,
    /// so that each can be undone only once.
    pub(crate) fn keep_until(&mut self, last: Option<TurnId>) {
        self.list.inherited = self.list.rewound().cloned().collect();
        self.list.rewinds.clear();
        if let Some(last) = last {
            self.list.edits.retain(|edit| edit.turn <= last);
            self.list.last_command = self.list.last_command.map(|turn| turn.min(last));
        }
    }

    /// Takes over the rewinds of a record that is about to be removed, so that they can still be undone.
    pub(crate) fn take_over_rewinds(&mut self, other: Self) {
        for rewind in other.list.rewinds {
            if !self.list.rewinds.contains(&rewind) {
                self.list.rewinds.push(rewind);
            }
        }
        self.list.rewinds.sort_by_key(|rewind| rewind.at_ms);
        self.contents.extend(&other.contents);
    }

    /// Merges in another record of the same chat, which was made on this machine and so is trusted.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        let known: BTreeSet<_> = self.list.edits.iter().map(Edit::key).collect();
        self.list.edits.extend(other.list.edits.drain(..).filter(|edit| !known.contains(&edit.key())));
        self.list.edits.sort_by_key(|edit| edit.at_ms);
        self.list.inherited.append(&mut other.list.inherited);
        self.list.last_command = self.list.last_command.max(other.list.last_command);
        self.list.witnessed_in.append(&mut other.list.witnessed_in);
        self.list.checkouts.append(&mut other.list.checkouts);
        self.take_over_rewinds(other);
    }

    /// Adds the edits of an imported record that this record lacks.
    pub fn import(&mut self, other: Self) {
        let (before, known) = (self.list.clone(), self.list.edits.iter().map(Edit::key).collect::<BTreeSet<_>>());
        let rewound: BTreeSet<_> = self.list.rewound().cloned().collect();
        if self.is_empty() {
            // So that a rewind can be undone after a store is restored from its backup.
            (self.list.rewinds, self.list.inherited) = (other.list.rewinds, other.list.inherited);
        } else {
            self.list.inherited.extend(other.list.inherited.into_iter().filter(|key| !rewound.contains(key)));
        }
        // The two may number the turn of an agent's call differently.
        let calls: BTreeSet<_> = before.edits.iter().filter_map(|edit| edit.call.as_ref()).collect();
        let is_new =
            |edit: &Edit| !known.contains(&edit.key()) && edit.call.as_ref().is_none_or(|it| !calls.contains(it));
        self.list.edits.extend(other.list.edits.into_iter().filter(is_new));
        self.list.last_command = self.list.last_command.max(other.list.last_command);
        if self.list == before {
            return;
        }
        self.list.checkouts.extend(other.list.checkouts);
        // Imported edits must not pass for edits that we saw happen.
        self.list.witnessed_in.clear();
        self.contents.extend(&other.contents);
    }
}
