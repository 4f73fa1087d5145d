//! Makes one edit to JSON or TOML, and leaves the rest of the text as it is. An error gives only the cause.

use std::fmt;
use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

type Result<T> = std::result::Result<T, String>;

/// Each has the keys that lead to its place. What a removal leaves empty is removed too.
pub enum Edit {
    Set(Vec<&'static str>, Value),
    Remove(Vec<&'static str>),
    /// Adds to a list. JSON only.
    Append(Vec<&'static str>, Value),
    /// Removes this value from a list at any depth below the place. JSON only.
    RemoveWithin(Vec<&'static str>, Value),
}

impl Edit {
    /// The keys of the tables on the way, and the last key.
    fn place(&self) -> (&[&str], &str) {
        let (Self::Set(keys, _) | Self::Remove(keys) | Self::Append(keys, _) | Self::RemoveWithin(keys, _)) = self;
        (&keys[..keys.len() - 1], keys[keys.len() - 1])
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Set(keys, value) => write!(out, "set {} to\n{value}", keys.join(".")),
            Self::Remove(keys) => write!(out, "remove {}", keys.join(".")),
            Self::Append(keys, value) => write!(out, "add to {}\n{value}", keys.join(".")),
            Self::RemoveWithin(keys, value) => write!(out, "remove from {}\n{value}", keys.join(".")),
        }
    }
}

pub enum Format {
    Json,
    Toml,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        if path.extension().is_some_and(|ending| ending == "toml") { Self::Toml } else { Self::Json }
    }

    pub fn parse(&self, text: &str) -> Result<Value> {
        match self {
            Self::Json => Ok(parse_json(text)?.1.to_serde_value().unwrap_or_default()),
            Self::Toml => {
                toml_edit::de::from_str(text).map_err(|error| toml_cause(text, error.span(), error.message()))
            }
        }
    }

    pub fn edit(&self, text: &str, edit: &Edit) -> Result<String> {
        match self {
            Self::Json => edit_json(text, edit),
            Self::Toml => edit_toml(text, edit),
        }
    }
}

fn parse_json(text: &str) -> Result<(CstRootNode, CstObject)> {
    // By default the parser accepts much that no agent does.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options).map_err(|error| error.to_string())?;
    let top = root.object_value_or_create().ok_or("it is not an object")?;
    Ok((root, top))
}

fn edit_json(text: &str, edit: &Edit) -> Result<String> {
    let ((root, mut object), (parents, key)) = (parse_json(text)?, edit.place());
    for key in parents {
        object = object.object_value_or_create(key).ok_or(format!("{key} is not an object"))?;
    }
    match (edit, object.get(key)) {
        (Edit::Set(_, value), Some(present)) => present.set_value(json_input(value)),
        (Edit::Set(_, value), None) => _ = object.append(key, json_input(value)),
        (Edit::Append(_, value), _) => {
            object.array_value_or_create(key).ok_or(format!("{key} is not a list"))?.append(json_input(value));
        }
        (Edit::Remove(_), Some(present)) => remove_json(present.into()),
        (Edit::RemoveWithin(_, value), Some(present)) => {
            find_json(present.into(), value).into_iter().for_each(remove_json)
        }
        (_, None) => return Ok(text.into()),
    }
    Ok(root.to_string())
}

fn find_json(node: CstNode, value: &Value) -> Option<CstNode> {
    let is_it = node.as_object().is_some() && node.to_serde_value().as_ref() == Some(value);
    if is_it { Some(node) } else { node.children().into_iter().find_map(|child| find_json(child, value)) }
}

fn remove_json(node: CstNode) {
    let parent = node.parent().map(CstNode::from);
    node.remove();
    // A container that holds a comment is not empty.
    let is_empty =
        |parent: &CstNode| parent.children().iter().all(|it| it.is_token() || it.is_whitespace() || it.is_newline());
    let Some(emptied) = parent.filter(is_empty) else { return };
    let Some(property) = emptied.parent().filter(|holder| holder.is_object_prop()) else { return };
    // A group of hooks that has only its `matcher` left would be invalid, so it goes whole.
    let group = property.parent().filter(|object| object.parent().is_some_and(|holder| holder.is_array()));
    remove_json(group.unwrap_or(property).into());
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), json_input(it))).collect())
        }
    }
}

fn edit_toml(text: &str, edit: &Edit) -> Result<String> {
    let mut document = text.parse::<DocumentMut>().map_err(|error| toml_cause(text, error.span(), error.message()))?;
    let (mut table, (parents, key)): (&mut dyn TableLike, _) = (document.as_table_mut(), edit.place());
    for key in parents {
        let mut new = Table::new();
        new.set_implicit(true);
        table = table.entry(key).or_insert(new.into()).as_table_like_mut().ok_or(format!("{key} is not a table"))?;
    }
    match edit {
        Edit::Set(_, value) => set_toml(table, key, value)?,
        Edit::Remove(_) => _ = table.remove(key),
        Edit::Append(..) | Edit::RemoveWithin(..) => unreachable!("no agent keeps its list of hooks in TOML"),
    }
    // The library ends lines with LF.
    let edited = document.to_string();
    Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}

/// Sets each field of a table by itself, so that it keeps its place and its comments.
fn set_toml(table: &mut dyn TableLike, key: &str, value: &Value) -> Result<()> {
    let item = table.entry(key).or_insert(if value.is_object() { toml_edit::table() } else { Item::None });
    if let (Some(fields), Some(inner)) = (value.as_object(), item.as_table_like_mut()) {
        return fields.iter().try_for_each(|(key, value)| set_toml(inner, key, value));
    }
    let mut new = value.serialize(toml_edit::ser::ValueSerializer::new()).map_err(|error| error.to_string())?;
    item.as_value().into_iter().for_each(|old| *new.decor_mut() = old.decor().clone());
    *item = new.into();
    Ok(())
}

/// The library's own message quotes the line, which may hold a secret.
fn toml_cause(text: &str, span: Option<std::ops::Range<usize>>, message: &str) -> String {
    let before = span.and_then(|span| text.get(..span.start)).unwrap_or_default();
    format!("{message} on line {}", before.matches('\n').count() + 1)
}
