//! A call's arguments, listed for a person to read.

use serde_json::Value;

/// Every argument but those that are null or empty lists.
#[derive(Debug, Default)]
pub struct Listing {
    /// A line for each, as `name: value`, indented where they nest.
    pub short: String,
    /// Each text of several lines, byte for byte, after its name.
    pub long: Vec<(String, String)>,
}

impl Listing {
    pub(super) fn of(arguments: Value) -> Self {
        let mut listing = Self::default();
        match arguments {
            // Not JSON, or cut off in the middle.
            Value::String(text) if !text.trim().is_empty() => listing.short = text + "\n",
            Value::String(_) => {}
            other => listing.add(other, String::new(), 0),
        }
        listing
    }

    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.long.iter_mut().flat_map(|(name, text)| [name, text]).chain([&mut self.short])
    }

    /// Adds `value` after `lead`, which is the start of its first line. Further lines get `indent` spaces.
    fn add(&mut self, value: Value, mut lead: String, indent: usize) {
        let mut next_lead = || std::mem::replace(&mut lead, " ".repeat(indent));
        match value {
            Value::Null => {}
            Value::Array(items) => items.into_iter().for_each(|item| self.add(item, next_lead() + "- ", indent + 2)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    match value {
                        Value::Null => {}
                        Value::Array(items) if items.is_empty() => {}
                        Value::String(text) if text.contains('\n') => self.long.push((name, text)),
                        Value::Array(_) | Value::Object(_) => {
                            self.short += &format!("{}{name}:\n", next_lead());
                            self.add(value, " ".repeat(indent + 2), indent + 2);
                        }
                        _ => self.add(value, format!("{}{name}: ", next_lead()), indent),
                    }
                }
            }
            Value::String(text) if text.contains('\n') => self.long.push(("item".into(), text)),
            // The quotes tell the masker that this is a value, and not the name of a variable.
            Value::String(text) if !text.contains('"') => self.short += &format!("{lead}\"{text}\"\n"),
            other => self.short += &format!("{lead}{other}\n"),
        }
    }
}
