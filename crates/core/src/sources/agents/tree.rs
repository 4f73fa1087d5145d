//! Places records that have an id, and perhaps name the record before them. An agent can write a record twice, and two
//! records that follow the same one begin two branches.
//!
//! A resumed read knows only the ids in [`super::SessionInfo::recent`], and starts again if those do not suffice.

use rustc_hash::FxHashMap;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::branches::Place;
use super::builder::Builder;

const RECENT: usize = 32;

#[derive(Default)]
pub struct Tree {
    /// By the hash of a record's id.
    nodes: FxHashMap<u64, Node>,
    /// For each anchor that a prompt follows, the place of the latest such prompt.
    prompts: FxHashMap<u64, u32>,
}

#[derive(Clone, Copy)]
struct Node {
    /// Where the record's branch ended after it.
    place: u32,
    /// The nearest record, from this one upwards, that is a message.
    anchor: u64,
}

fn hash(id: &Value) -> Option<u64> {
    id.as_str().map(|id| xxh3_64(id.as_bytes()))
}

impl Tree {
    /// Whether the record has been read before.
    pub fn is_repeat(&self, builder: &Builder, id: &Value) -> bool {
        hash(id).is_some_and(|id| self.nodes.contains_key(&id) || builder.info.recent.contains(&(id as u32)))
    }

    /// Like [`Tree::is_repeat`], for an agent whose records are one line and in order of time. It also adds the
    /// record. Call it after [`Builder::at`].
    pub fn is_new_in_line(&mut self, builder: &mut Builder, id: &Value) -> bool {
        if self.is_repeat(builder, id) {
            return false;
        }
        builder.must_restart |= builder.is_resumed && id.is_string() && builder.now < builder.info.updated;
        self.add_at(builder, id, None);
        true
    }

    /// Makes the branch of the record `parent` the current one, and returns that record's place if it is known.
    pub fn enter(&self, builder: &mut Builder, id: &Value, parent: &Value) -> Option<Place> {
        let place = hash(parent).and_then(|parent| self.nodes.get(&parent)).map(|node| node.place as Place);
        if builder.is_resumed && id.is_string() && place.is_none() {
            builder.must_restart |= !hash(parent).is_some_and(|it| builder.info.recent.contains(&(it as u32)));
        }
        if !builder.branches.is_on_current(place.unwrap_or(0)) {
            builder.end_reasoning();
            builder.branches.switch_to(place.unwrap_or(0));
        }
        place
    }

    /// Adds a prompt. If another follows the same message, that one is taken back with all that came after it.
    pub fn prompt(&mut self, builder: &mut Builder, text: &str, parent: &Value) {
        let anchor = hash(parent).map(|parent| self.nodes.get(&parent).map_or(parent, |node| node.anchor));
        let earlier = anchor.and_then(|anchor| self.prompts.get(&anchor)).map(|&place| place as Place);
        match earlier.filter(|&place| builder.branches.is_on_current(place)) {
            Some(place) => builder.withdraw_after(place - 1),
            None if builder.is_resumed => builder.must_restart |= is_followed(builder, parent),
            None => {}
        }
        builder.prompt(text, parent.as_str());
        self.prompts.extend(anchor.map(|anchor| (anchor, builder.branches.tip() as u32)));
        if builder.branches.is_on_current(0) {
            builder.info.recent.clear();
        }
    }

    /// Whether `id` is that of the main branch's last record.
    pub fn is_latest(builder: &Builder, id: &Value) -> bool {
        builder.info.recent.last().copied() == hash(id).map(|id| id as u32)
    }

    /// Adds a record, after its messages.
    pub fn add(&mut self, builder: &mut Builder, id: &Value, parent: &Value, is_message: bool) {
        let parent = hash(parent);
        let anchor = parent.filter(|_| !is_message).and_then(|parent| self.nodes.get(&parent)).map(|node| node.anchor);
        // A parent that many records name, as a running command is by its progress reports, stays recent.
        let recent = &mut builder.info.recent;
        let named = recent.iter().position(|it| Some(*it) == parent.map(|parent| parent as u32));
        named.into_iter().for_each(|at| recent[at..].rotate_left(1));
        self.insert(builder, id, builder.branches.tip(), anchor);
    }

    /// Adds a record that stands at `place`, or else at the end of the current branch.
    pub fn add_at(&mut self, builder: &mut Builder, id: &Value, place: Option<Place>) {
        self.insert(builder, id, place.unwrap_or(builder.branches.tip()), None);
    }

    fn insert(&mut self, builder: &mut Builder, id: &Value, place: Place, anchor: Option<u64>) {
        let Some(id) = hash(id) else { return };
        self.nodes.insert(id, Node { place: place as u32, anchor: anchor.unwrap_or(id) });
        if place == builder.branches.tip() && builder.branches.is_on_current(0) {
            let recent = &mut builder.info.recent;
            recent.push(id as u32);
            recent.drain(..recent.len().saturating_sub(RECENT));
        }
    }
}

/// Whether a prompt of the copy already follows the record `parent`.
fn is_followed(builder: &Builder, parent: &Value) -> bool {
    let items = builder.branches.line(builder.branches.tip()).filter_map(|place| builder.branches.get(place));
    let mut prompts = items.filter(|item| item.message.kind() == crate::chat::Kind::Prompt);
    parent.is_string() && prompts.any(|item| item.message.details()["_meta"]["follows"] == *parent)
}
