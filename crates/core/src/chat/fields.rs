//! Every field of a chat's file that we know, with its type and what each operation does with it. `doc/store.md` says
//! what the fields mean. An operation may set a field anew after its policy has dropped it.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Chat, FORMAT, TitleSource, integer, object_at, seconds};
use crate::json::items;

/// The key that holds our own fields. The original plugin's are at the top level.
pub(super) const OURS: &str = "history";

macro_rules! table {
    ($($name:ident: $type:ident = $level:ident $key:literal, $save:expr, $fork:ident, $merge:ident, $handoff:ident,
        $import:ident;)*) => {
        $(#[doc = concat!("`", $key, "`")]
        pub const $name: Field<$type> = Field(Key { level: Level::$level, name: $key }, PhantomData);)*

        const POLICIES: &[Policy] = {
            use {Part::*, Save::*};
            &[$(Policy {
                key: $name.0,
                save: $save,
                fork: Carry::$fork,
                merge: Merge::$merge,
                handoff: Carry::$handoff,
                import: Import::$import,
            }),*]
        };
    };
}

table! {
    // Field                    Key                            Save                 Fork  Merge  Handoff  Import
    SAVE_ID:             Text = Top  "save_id",                File,                Drop, Drop,  Keep,    Theirs;
    TITLE:               Text = Top  "title",                  File,                Keep, Drop,  Keep,    Theirs;
    UPDATED_AT:          Time = Top  "updated_at",             File,                Drop, Drop,  Keep,    Theirs;
    ADAPTER:             Text = Top  "adapter",                UnlessCopy(Adapter), Keep, First, Drop,    Theirs;
    SETTINGS:            Json = Top  "settings",               UnlessCopy(Adapter), Keep, First, Drop,    Theirs;
    CONTEXT_ITEMS:       Json = Top  "context_items",          Buffer(Context),     Keep, Drop,  Keep,    Theirs;
    REFS:                Json = Top  "refs",                   Buffer(Context),     Keep, Drop,  Keep,    Theirs;
    SCHEMAS:             Json = Top  "schemas",                Buffer(Tools),       Keep, Union, Keep,    Theirs;
    IN_USE:              Json = Top  "in_use",                 Buffer(Tools),       Keep, Union, Keep,    Theirs;
    CYCLE:              Count = Top  "cycle",                  Buffer(Other),       Keep, Drop,  Keep,    Theirs;
    TITLE_REFRESHES:    Count = Top  "title_refresh_count",    Buffer(Other),       Keep, Drop,  Keep,    Theirs;
    CWD:                 Text = Top  "cwd",                    Buffer(Other),       Keep, First, Keep,    Ours;
    PROJECT_ROOT:        Text = Top  "project_root",           Buffer(Other),       Keep, First, Keep,    Ours;
    TITLE_SOURCE:        Json = Ours "title_source",           File,                Keep, Drop,  Keep,    Theirs;
    CREATED_AT:          Time = Ours "created_at",             File,                Drop, Drop,  Keep,    Theirs;
    RESTORED_AT:         Time = Ours "restored_at",            File,                Drop, Drop,  Keep,    Ours;
    TOUCHED_AT:          Time = Ours "touched_at",             File,                Drop, Drop,  Keep,    Ours;
    PINNED:              Flag = Ours "pinned",                 File,                Drop, Drop,  Keep,    Ours;
    PARENT:              Text = Ours "parent",                 File,                Keep, Drop,  Keep,    Theirs;
    UNSENT_FORK:         Flag = Ours "unsent_fork",            File,                Keep, Drop,  Keep,    Theirs;
    META:                Json = Ours "meta",                   Buffer(Other),       Keep, First, Keep,    Ours;
    DRAFT:               Text = Ours "draft",                  Buffer(Draft),       Keep, Drop,  Keep,    Ours;
    REPOSITORY:          Text = Ours "repository",             File,                Keep, First, Keep,    Ours;
    REPOSITORY_NAME:     Text = Ours "repository_name",        File,                Keep, First, Keep,    Ours;
    BRANCH:              Text = Ours "branch",                 File,                Keep, First, Keep,    Theirs;
    FORMER_ROOTS:        Json = Ours "former_roots",           File,                Keep, First, Keep,    Both;
    MERGED_UNTIL:       Count = Ours "merged_until",           File,                Keep, Drop,  Keep,    Theirs;
    OTHER_PROVIDER_UNTIL: Count = Ours "other_provider_until", Buffer(Other),       Keep, Drop,  Keep,    Theirs;
    GROUPS:              Json = Ours "groups",                 Buffer(Tools),       Keep, Union, Keep,    Theirs;
    FLAGS:               Json = Ours "flags",                  Buffer(Tools),       Keep, First, Keep,    Theirs;
    WATCHED:             Json = Ours "watched",                Buffer(Context),     Keep, Union, Keep,    Theirs;
    UNSET_SETTINGS:      Json = Ours "unset_settings",         Buffer(Adapter),     Keep, First, Drop,    Theirs;
    MODEL_UNLISTED:      Flag = Ours "model_unlisted",         Buffer(Adapter),     Keep, First, Drop,    Theirs;
    ACP_SESSION:         Text = Ours "acp_session",            UnlessCopy(Adapter), Drop, Drop,  Drop,    Theirs;
    ACP_MODEL:           Text = Ours "acp_model",              Buffer(Adapter),     Keep, First, Drop,    Theirs;
    ACP_OPTIONS:         Json = Ours "acp_options",            Buffer(Adapter),     Keep, First, Drop,    Theirs;
    ACP_COMMAND:         Text = Ours "acp_command",            Buffer(Adapter),     Keep, First, Drop,    Theirs;
    HOST_VERSION:        Text = Ours "host_version",           Buffer(Other),       Keep, First, Keep,    Theirs;
    NO_SYSTEM_PROMPT:    Flag = Ours "ignore_system_prompt",   Buffer(Other),       Keep, First, Keep,    Theirs;
    REQUEST_SESSION:     Text = Ours "request_session",        Buffer(Other),       Drop, Drop,  Keep,    Theirs;
    TOKENS:             Count = Ours "tokens",                 Buffer(Other),       Keep, Drop,  Drop,    Theirs;
    WORKFLOW_STEPS:     Count = Ours "workflow_steps",         Buffer(Other),       Keep, Drop,  Keep,    Theirs;
    SOURCE:              Json = Ours "source",                 File,                Drop, Drop,  Keep,    Theirs;
    HEADLESS:            Flag = Ours "headless",               File,                Drop, Drop,  Drop,    Theirs;
    COMMITS:             Json = Ours "commits",                File,                Drop, Drop,  Keep,    Both;
    PULL_REQUESTS:       Json = Ours "pull_requests",          File,                Drop, Drop,  Keep,    Both;
    REDACTED:            Json = Ours "redacted",               File,                Keep, Drop,  Keep,    Both;
    // These two are only in a recovery folder's files.
    UNARCHIVED:          Json = Ours "unarchived",             File,                Drop, Drop,  Keep,    Theirs;
    TAIL_START:          Json = Ours "recovery",               File,                Drop, Drop,  Keep,    Theirs;
}

struct Policy {
    key: Key,
    save: Save,
    /// For a fork or a duplicate. The agent's session id is dropped, or both chats would continue one session.
    fork: Carry,
    merge: Merge,
    /// For a move to another adapter.
    handoff: Carry,
    import: Import,
}

/// Whose value is written when a buffer is saved over its file.
#[derive(Clone, Copy)]
enum Save {
    File,
    Buffer(Part),
    /// The buffer's, except that a copy of an agent's session keeps its own whatever the buffer is connected to.
    UnlessCopy(Part),
}

/// The part of a buffer from which the editor reads a field. Reading one part can fail without the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Adapter,
    Context,
    Draft,
    Tools,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum Carry {
    Keep,
    Drop,
}

/// Which value a merge of several chats gets.
#[derive(Clone, Copy)]
enum Merge {
    First,
    /// The entries of all the chats' objects. If a key repeats, the earlier chat's value wins.
    Union,
    Drop,
}

/// Whose value wins when a newer version of a stored chat comes from elsewhere.
#[derive(Clone, Copy)]
enum Import {
    /// The stored chat's, if it has one, since the user may have set it here.
    Ours,
    Theirs,
    /// The items of both lists.
    Both,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Top,
    Ours,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
struct Key {
    level: Level,
    name: &'static str,
}

/// A field whose value has the type `T`.
#[derive(Clone, Copy)]
pub struct Field<T>(Key, PhantomData<T>);

/// How a field's JSON is read and written. A value of another type reads as absent.
pub trait Type {
    /// What [`Chat::get`] returns.
    type Read<'a>;
    /// What [`Chat::set`] takes.
    type Written<'a>: Into<Value>;
    /// Converts the JSON, which is null if the field is absent.
    fn read(value: &Value) -> Self::Read<'_>;
}

macro_rules! types {
    ($($(#[$doc:meta])* $name:ident($written:ty => $read:ty) = $convert:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Type for $name {
            type Read<'a> = $read;
            type Written<'a> = $written;

            fn read(value: &Value) -> Self::Read<'_> {
                let convert: for<'a> fn(&'a Value) -> $read = $convert;
                convert(value)
            }
        }
    )*};
}

types! {
    /// Text that is not blank.
    Text(&'a str => Option<&'a str>) = |value| value.as_str().filter(|text| !text.trim().is_empty());
    /// True, or absent.
    Flag(bool => bool) = |value| *value == true;
    /// A whole number.
    Count(i64 => Option<i64>) = integer;
    /// Unix seconds.
    Time(i64 => Option<i64>) = seconds;
    /// Any JSON, or null.
    Json(Value => &'a Value) = |value| value;
}

impl Chat {
    /// Reads a field. A value of the wrong type reads as absent.
    pub fn get<T: Type>(&self, field: Field<T>) -> T::Read<'_> {
        T::read(self.raw(field.0))
    }

    /// Sets a field. `None` and null remove it.
    pub fn set<'a, T: Type>(&mut self, field: Field<T>, value: impl Into<Option<T::Written<'a>>>) {
        self.set_raw(field.0, value.into().into());
    }

    pub(crate) fn copy_field<T>(&mut self, field: Field<T>, other: &Chat) {
        self.set_raw(field.0, other.raw(field.0).clone());
    }

    /// For a save: copies the fields that come from the buffer out of its `snapshot`.
    pub(crate) fn take_buffer_fields(&mut self, snapshot: &Chat) {
        let is_copy = !self.get(SOURCE).is_null();
        for Policy { key, save, .. } in POLICIES {
            if matches!(save, Save::Buffer(_)) || (matches!(save, Save::UnlessCopy(_)) && !is_copy) {
                self.set_raw(*key, snapshot.raw(*key).clone());
            }
        }
    }

    /// For a fork or a duplicate: drops the fields that only the source chat may have.
    pub(crate) fn drop_fields_for_fork(&mut self) {
        POLICIES.iter().filter(|it| it.fork == Carry::Drop).for_each(|it| self.set_raw(it.key, Value::Null));
    }

    /// For a handoff: drops the fields that belong to the old adapter.
    pub(crate) fn drop_fields_for_handoff(&mut self) {
        POLICIES.iter().filter(|it| it.handoff == Carry::Drop).for_each(|it| self.set_raw(it.key, Value::Null));
    }

    /// For a merge: a chat with no messages, and with the fields that it takes from `sources`.
    pub(crate) fn with_merged_fields(sources: &[&Chat]) -> Self {
        let mut chat = Self::default();
        for Policy { key, merge, .. } in POLICIES {
            let values = sources.iter().map(|source| source.raw(*key));
            let entries = || values.clone().rev().filter_map(Value::as_object).flatten();
            let value = match merge {
                Merge::Drop => continue,
                Merge::Union if entries().next().is_some() => entries().map(|(k, v)| (k.clone(), v.clone())).collect(),
                Merge::Union | Merge::First => values.clone().next().cloned().unwrap_or_default(),
            };
            chat.set_raw(*key, value);
        }
        chat
    }

    /// For an import of this chat over its older version, `stored`: keeps the user's local changes, such as a pin.
    pub(crate) fn keep_local_fields(&mut self, stored: &Chat) {
        if stored.title_source() == TitleSource::User || !self.title_source().replaces(stored.title_source()) {
            self.set_title(&stored.title(), stored.title_source());
        }
        // The stored folder is out of date if the project has moved at the source.
        let mut stored = Chat { fields: stored.fields.clone(), ..Chat::default() };
        if items(self.get(FORMER_ROOTS)).iter().any(|root| root == stored.raw(PROJECT_ROOT.0)) {
            [CWD, PROJECT_ROOT].into_iter().for_each(|field| stored.set(field, None));
        }
        self.take_local_fields(&stored, true);
    }

    /// For a chat that replaces the `copy` of its agent's session: inherits the user's changes to the copy.
    pub(crate) fn inherit_local_fields(&mut self, copy: &Chat) {
        if copy.title_source() == TitleSource::User && self.title_source() != TitleSource::User {
            self.set_title(&copy.title(), TitleSource::User);
        }
        self.take_local_fields(copy, false);
    }

    fn take_local_fields(&mut self, other: &Chat, other_wins: bool) {
        for Policy { key, import, .. } in POLICIES.iter().filter(|it| !other.raw(it.key).is_null()) {
            let (own, others) = (self.raw(*key), other.raw(*key));
            let value = match import {
                Import::Ours if other_wins || own.is_null() => others.clone(),
                Import::Both => {
                    let (own, others) = (items(own), items(others));
                    others.iter().chain(own.iter().filter(|item| !others.contains(item))).cloned().collect()
                }
                Import::Ours | Import::Theirs => continue,
            };
            self.set_raw(*key, value);
        }
    }

    /// Adds every field of `other`, known or not, that this chat lacks.
    pub(crate) fn fill_fields_from(&mut self, other: &Chat) {
        let fill = |own: &mut Map<String, Value>, others: Option<&Map<String, Value>>| {
            others.into_iter().flatten().for_each(|(name, value)| _ = own.entry(name).or_insert_with(|| value.clone()));
        };
        fill(&mut self.fields, Some(&other.fields));
        fill(object_at(&mut self.fields, OURS), other.fields.get(OURS).and_then(Value::as_object));
    }

    fn raw(&self, Key { level, name }: Key) -> &Value {
        let top = |name| self.fields.get(name).unwrap_or(&Value::Null);
        if level == Level::Top { top(name) } else { &top(OURS)[name] }
    }

    fn set_raw(&mut self, Key { level, name }: Key, value: Value) {
        let mut fields = &mut self.fields;
        if level == Level::Ours {
            fields = object_at(fields, OURS);
            fields.insert("format".into(), FORMAT.into());
        }
        _ = if value.is_null() { fields.remove(name) } else { fields.insert(name.into(), value) };
    }
}

/// For the editor: the keys of the fields that are read from each part of a buffer.
pub fn by_buffer_part() -> impl Serialize {
    let mut parts = BTreeMap::<Part, Vec<Key>>::new();
    for Policy { key, save, .. } in POLICIES {
        if let Save::Buffer(part) | Save::UnlessCopy(part) = save {
            parts.entry(*part).or_default().push(*key);
        }
    }
    parts
}

#[cfg(test)]
mod tests;
