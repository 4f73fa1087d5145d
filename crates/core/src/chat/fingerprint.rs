//! The hash behind fingerprints. They are stored in files and ids, so the bytes that go into it are part of the store's
//! format, and are spelled out here: what `std::hash::Hash` feeds a hasher may change with Rust or with the platform.

use serde_json::{Number, Value};
use xxhash_rust::xxh3::Xxh3;

#[derive(Default)]
pub struct Hasher(Xxh3);

impl Hasher {
    /// Adds a number, a length or the tag of a variant.
    pub fn number(&mut self, number: u64) -> &mut Self {
        self.bytes(&number.to_le_bytes())
    }

    /// Adds a text, tagged so that absent differs from empty.
    pub fn optional_text(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.number(1).text(text),
            None => self.number(0),
        }
    }

    /// Adds a JSON value. The order of an object's keys makes no difference.
    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.number(0),
            Value::Bool(flag) => self.number(1).bytes(&[u8::from(*flag)]),
            Value::Number(number) => self.number(2).number(bits(number)),
            Value::String(text) => self.number(3).text(text),
            Value::Array(items) => items.iter().fold(self.number(4).number(items.len() as u64), Self::value),
            Value::Object(fields) => {
                let mut fields = Vec::from_iter(fields);
                fields.sort_unstable_by_key(|(name, _)| *name);
                let start = self.number(5).number(fields.len() as u64);
                fields.into_iter().fold(start, |hasher, (name, value)| hasher.text(name).value(value))
            }
        }
    }

    pub fn finish(&self) -> u64 {
        self.0.digest()
    }

    /// Adds a text, ended by a byte that UTF-8 never has.
    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes()).bytes(&[0xff])
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.update(bytes);
        self
    }
}

fn bits(number: &Number) -> u64 {
    // Adding zero makes -0.0 the same as 0.0.
    let float = || (number.as_f64().unwrap_or_default() + 0.0).to_bits();
    number.as_u64().or(number.as_i64().map(|negative| negative as u64)).unwrap_or_else(float)
}

#[cfg(test)]
mod tests {
    use crate::chat::Chat;
    use crate::chat::fields::SOURCE;

    #[test]
    fn a_stored_summary_and_a_stored_copy_still_match_their_chats() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/format1_code");
        let (store, id) = (crate::store::Store::new(root), "1798702256-9824879cdfe");
        let summarised = format!("{:016x}", store.chat(id).unwrap().stored_fingerprint());
        assert_eq!(store.summary_index().unwrap()[id]["fingerprint"], summarised);
        let copy = store.chat("claude@ade7243a-5e71-4ca1-9edb-98669c7c09f5").unwrap();
        assert_eq!(copy.get(SOURCE)["fingerprint"], copy.fingerprint().to_string());
    }

    /// Format 1 stores hold these values.
    #[test]
    fn fingerprints_never_change() {
        let chat = Chat::parse(
            r#"{"messages": [
                {"role": "user", "content": "Où?\n"},
                {"role": "llm", "tools": {"calls": [{"id": "1", "z": [1, -2, 0.5, -0.0, true, null], "a": {}}]}},
                {"role": "user", "content": [{"type": "text", "text": "In parts"}]}
            ]}"#,
        );
        let chat = chat.unwrap();
        assert_eq!([chat.fingerprint(), chat.stored_fingerprint()], [15306251974664480635, 9190251273917116016]);
    }
}
