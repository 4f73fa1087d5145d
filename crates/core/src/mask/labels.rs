//! Reads back the labels that masking has left in a text.

use std::collections::HashSet;
use std::ops::Range;

use super::{CUSTOM, LABEL_START, Masker, Pass, Removed};
use crate::chat::{Conversation, Message, align};

const MAX_KIND_BYTES: usize = 40;
/// How many changed or new messages of the other version are tried for each masked one.
const LOOKAHEAD: usize = 50;
/// With less text than this round its labels, a message fits others by chance.
const LEAST_CONTEXT: usize = 12;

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
        let labelled = || redacted.messages().map(|(_, it)| it).filter(|it| super::has_label(it.json()));
        let kinds: HashSet<&str> =
            labelled().flat_map(|it| labels_in(it.json()).into_iter().map(|at| kind(it.json(), &at))).collect();
        if kinds.is_empty() {
            return Self::default();
        }
        let ([ours, theirs], masker) = ([redacted, other], Masker::default());
        let mut removed = masker.throughout(|pass| {
            pass.conversation(theirs);
            pass.removed()
        });
        // What the redacted chat still has was not removed.
        let mut kept = Pass::new(&removed);
        kept.conversation(ours);
        let kept = kept.removed();
        removed.retain_unless(&kept, |kind| kinds.contains(kind));
        removed.add_given_texts(ours, theirs);
        removed
    }

    /// No detector finds the texts that the user gave, so they are read off the messages that differ only by labels.
    fn add_given_texts(&mut self, redacted: &Conversation, other: &Conversation) {
        let [ours, theirs] = [redacted, other].map(|it| it.messages().map(|(_, message)| message));
        let aligned = align::messages(ours, theirs);
        let mut candidates = &aligned.only_theirs[..];
        for ours in aligned.only_ours {
            let masked = text_of(ours);
            let context = masked.len().saturating_sub(labels_in(&masked).iter().map(Range::len).sum());
            // If all the others are the same, so is this one.
            let is_telling = context >= LEAST_CONTEXT || aligned.only_theirs.len() == 1 && !aligned.shared.is_empty();
            if !is_telling || context == masked.len() {
                continue;
            }
            let fitting = candidates.iter().take(LOOKAHEAD).enumerate().filter(|(_, it)| it.kind() == ours.kind());
            let mut fitting = fitting.filter_map(|(at, theirs)| Some((at, filled_in(&masked, &text_of(theirs))?)));
            if let Some((at, secrets)) = fitting.next() {
                secrets.iter().filter(|(_, kind)| *kind == CUSTOM).for_each(|(text, _)| self.add(text));
                candidates = &candidates[at + 1..];
            }
        }
    }
}

fn kind<'a>(text: &'a str, label: &Range<usize>) -> &'a str {
    &text[label.start + LABEL_START.len()..label.end - 1]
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
            secrets.push((rest[..length].to_owned(), kind(masked, label)));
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
