//! Reads back the labels that masking has left in a text.

use std::ops::Range;

use super::{LABEL_START, Removed};
use crate::chat::{Conversation, Message, align};

const MAX_KIND_BYTES: usize = 40;
/// How many changed or new messages of the other version are tried for each masked one.
const LOOKAHEAD: usize = 50;

pub fn labels_in(text: &str) -> Vec<Range<usize>> {
    let label = |(at, _)| {
        let kind = text[at + LABEL_START.len()..].bytes().take(MAX_KIND_BYTES).position(|byte| byte == b']')?;
        Some(at..at + LABEL_START.len() + kind + 1)
    };
    text.match_indices(LABEL_START).filter_map(label).collect()
}

impl Removed {
    /// The secrets that `other`, another version of the chat `redacted`, has where that has labels. A chat keeps no
    /// hashes of its removed secrets longer than it must, so this is how they are known in an old backup.
    pub(crate) fn between(redacted: &Conversation, other: &Conversation) -> Self {
        let mut removed = Self::default();
        let has_label = |message: &Message| message.json().contains(LABEL_START);
        if !redacted.messages().any(|(_, message)| has_label(message)) {
            return removed;
        }
        let [ours, theirs] = [redacted, other].map(|it| it.messages().map(|(_, message)| message));
        let aligned = align::messages(ours, theirs);
        let mut candidates = &aligned.only_theirs[..];
        for ours in aligned.only_ours.iter().filter(|message| has_label(message)) {
            let masked = text_of(ours);
            // A lone label fits any message, even one of another chat with this id.
            let is_vague = aligned.shared.is_empty() && labels_in(&masked).first() == Some(&(0..masked.len()));
            let fitting = candidates.iter().take(LOOKAHEAD).enumerate().filter(|(_, it)| it.kind() == ours.kind());
            let mut fitting = fitting.filter_map(|(at, theirs)| Some((at, filled_in(&masked, &text_of(theirs))?)));
            if let Some((at, secrets)) = fitting.next().filter(|_| !is_vague) {
                secrets.iter().for_each(|(secret, kind)| removed.add(secret, Some(kind)));
                candidates = &candidates[at + 1..];
            }
        }
        removed
    }
}

/// Masking writes a call's JSON anew, so the arguments are compared as plain text.
fn text_of(message: &Message) -> String {
    let calls = message.calls().map(|call| call.plain_arguments().to_string());
    Vec::from_iter([message.sent_text().into_owned()].into_iter().chain(calls)).join("\n")
}

/// The text and the kind of what `whole` has in place of each label of `masked`; none if they differ otherwise.
fn filled_in<'a>(masked: &'a str, whole: &str) -> Option<Vec<(String, &'a str)>> {
    let labels = labels_in(masked);
    let (mut rest, mut secrets) = (whole.strip_prefix(&masked[..labels.first()?.start])?, Vec::new());
    for (number, label) in labels.iter().enumerate() {
        let next = labels.get(number + 1);
        let after = masked.get(label.end..next.map_or(masked.len(), |next| next.start))?;
        let length = if next.is_some() { rest.find(after)? } else { rest.strip_suffix(after)?.len() };
        if rest[..length] != masked[label.clone()] {
            secrets.push((rest[..length].to_owned(), &masked[label.start + LABEL_START.len()..label.end - 1]));
        }
        rest = &rest[length + after.len()..];
    }
    Some(secrets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_filled_in_only_if_all_else_is_equal() {
        let masked = "a [REDACTED:one], [REDACTED:two] z";
        for (whole, expected) in [
            ("a 1 2, 3, 4 z", Some(vec![("1 2", "one"), ("3, 4", "two")])),
            ("a [REDACTED:one], 語 z", Some(vec![("語", "two")])),
            ("b 1, 2 z", None),
            ("a 1; 2 z", None),
            ("a 1, 2 z.", None),
        ] {
            let expected = expected.map(|all| Vec::from_iter(all.into_iter().map(|(text, kind)| (text.into(), kind))));
            assert_eq!(filled_in(masked, whole), expected);
        }
        assert_eq!(filled_in("[REDACTED:[REDACTED:a]", "b"), None);
    }
}
