//! Prompts that only agree, such as "yes", and the proposals that they agree to.

use super::{Kind, Message, Turn, TurnId};

/// Words with which an answer starts, and a request does not.
const OPENINGS: &str = "agree agreed alright approved lgtm ok okay sounds sure yea yeah yep yes yup ja oui sí sim да 好 \
    好的 是 はい 네 👍";
/// Words that add nothing to an answer, and can make one of their own, as in "do it".
const FILLERS: &str = "a ahead all and apply approve b both c change changes continue correct d do fine first fix fixes \
    for go good great implement it k last let lets looks make now of on one option perfect plan please pls proceed \
    right s second si so that the them these third this those try with y ya";
/// A longer prompt says enough, however it starts.
const MAX_WORDS: usize = 10;
/// A paragraph of no more words than this only asks for the answer.
const QUESTION_WORDS: usize = 7;

/// Whether the prompt means nothing without the reply before it.
fn is_assent(prompt: &str) -> bool {
    let prompt = crate::text::cut(prompt, 40 * MAX_WORDS, "").to_lowercase();
    let words = prompt.split(|it: char| it.is_whitespace() || it.is_ascii_punctuation() || it == '’');
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let is_empty = |word: &&str| is_in(FILLERS, word) || is_in(OPENINGS, word) || word.parse::<u8>().is_ok();
    words.len() <= MAX_WORDS && (words.iter().all(is_empty) || is_in(OPENINGS, words[0]))
}

/// If the turn `id` has such a prompt: the last thing that the LLM said before it.
pub fn proposal<'a>(turns: &[Turn<'a>], id: TurnId) -> Option<&'a Message> {
    let at = turns[..turns.partition_point(|turn| turn.id <= id)].iter().rposition(|turn| turn.prompt.is_some())?;
    let (turn, earlier) = (&turns[at], &turns[..at]);
    turn.prompt.filter(|(_, prompt)| is_assent(&prompt.text()))?;
    let mut said = earlier.iter().rev().flat_map(|turn| turn.iter().rev());
    said.find(|it| it.kind() == Kind::Reply && !it.is_subagents() && !it.text().trim().is_empty())
}

/// Where a reply makes its proposal: the last paragraph that is more than "Shall I go on?".
pub fn gist(reply: &str) -> &str {
    reply.rsplit("\n\n").find(|paragraph| paragraph.split_whitespace().nth(QUESTION_WORDS).is_some()).unwrap_or(reply)
}

#[test]
fn a_short_answer_agrees_and_a_short_request_does_not() {
    for prompt in ["yes", "Yes, please!", "ok, add the test too", "do it", "let's do 2", "1 and 3", "B", "👍"] {
        assert!(is_assent(prompt), "{prompt}");
    }
    for prompt in [
        "Add tax",
        "fix the cart",
        "Go to definition is broken",
        "Apply the discount first",
        "ok now add a page that lists every order with its total",
    ] {
        assert!(!is_assent(prompt), "{prompt}");
    }
}
