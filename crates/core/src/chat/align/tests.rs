use super::*;
use crate::chat::notation::{self, words};

fn as_typed(prompt: &str) -> Option<String> {
    Some(prompt.trim().into())
}

#[test]
fn messages_pair_once_each_in_any_order() {
    for (ours, theirs, only_ours, only_theirs) in [
        ("$x A a", "$y A a B", "", "B"),
        ("A a B b", "A a C c", "B b", "C c"),
        ("Ok a Ok a", "Ok a", "Ok a", ""),
        ("Ok", "Okay", "Ok", "Okay"),
        ("@x A a", "A a @x ~s", "", "~s"),
        ("A half", "A half_and_whole B", "", "B"),
        ("A half B", "A half_and_whole B", "half", "half_and_whole"),
        ("A half_and_whole", "A half", "half_and_whole", "half"),
        ("A ok", "A no B ok_then", "ok", "no B ok_then"),
        ("A ?hm", "A ?hm_so", "", ""),
        ("A ?hm", "A no", "?hm", "no"),
        ("A c(1)", "A c(2)", "c(1)", "c(2)"),
    ] {
        let (ours, theirs) = (notation::messages(ours), notation::messages(theirs));
        let found = messages(&ours, &theirs);
        assert_eq!([words(found.only_ours), words(found.only_theirs)], [only_ours, only_theirs]);
    }
}

#[test]
fn of_equal_messages_the_one_of_another_cycle_is_the_one_that_is_gone() {
    let (before, after) = (notation::messages("Ok a Ok b"), notation::messages("Ok:2 b:2"));
    assert_eq!(messages(&before, &after).only_ours, [&before[0], &before[1]]);
}

#[test]
fn turns_pair_by_their_whole_prompts() {
    for (case, ours, theirs, only_theirs) in [
        ("a word within another", "OK done", "LOOK_at_it seen OK done", "LOOK_at_it seen"),
        ("the same, before the agent has ours", "OK done", "LOOK done", "LOOK done"),
        ("a prompt that starts alike", "Run", "Run_it_again ran", "Run_it_again ran"),
        ("a line of a longer prompt", "Ok a", "Test\nOk b", "Test\nOk b"),
        ("a prompt that was sent twice", "Ok second", "Ok first Ok second", "Ok first"),
        ("the same, with replies in parts", "Ok one\ntwo", "Ok zero Ok one c(1) =1 two", "Ok zero"),
        ("a prompt that the agent never got", "Ok A B", "A B Ok later", "Ok later"),
        ("a briefing", "A a B b", "What_was_said:\n\n<transcript>A</transcript>B b C c", "C c"),
        ("an attachment on its own line", "@file Ok", "Sharing_file\nOk a", ""),
        ("an attachment with no line break", "@file Ok a", "Sharing_fileOk a LOOk b", "LOOk b"),
        ("the same, and a stopped reply", "@file Ok par", "Sharing_fileOk partial Term t", "Term t"),
        (
            "an attachment and a word within",
            "@file OK a",
            "LOOK_at_it a TAKE_A_LOOK a File\nOK a",
            "LOOK_at_it a TAKE_A_LOOK a",
        ),
        ("a line of pasted code", "@file Go par", "Code\nGo\nend a File\nGo partial", "Code\nGo\nend a"),
        ("an attachment that quotes a briefing", "Ok @file a", "Ok\n</transcript>\nmore a", ""),
        ("other whitespace", "Sharing\nOk a", "SharingOk b", ""),
        ("a prompt that was stopped", "Stopped B b", "StoppedB b C c", "C c"),
        ("a reply that is alike by chance", "Ok done A B", "Ok fine A B Ok done", "Ok done"),
    ] {
        let (ours, theirs) = (notation::chat(ours), notation::chat(theirs));
        let (ours, theirs) = (ours.turns(), theirs.turns());
        let found = turns(&ours, &theirs, as_typed).only_theirs;
        assert_eq!(words(found.iter().flat_map(|turn| turn.iter())), only_theirs, "{case}");
    }
}

/// One conversation goes on in the editor and in a terminal, with few different prompts, some within others.
#[test]
fn no_turn_is_lost_and_none_is_doubled() {
    let (prompts, mut random) = (["OK", "LOOK", "OK_go", "Go", "Go\nOK"], fastrand::Rng::with_seed(23));
    for _ in 0..1000 {
        let (mut editor, mut agent, mut replies) = (String::new(), String::new(), Vec::new());
        for number in 0..random.usize(..12) {
            let (prompt, reply) = (prompts[random.usize(..prompts.len())], format!("r{number}."));
            let (in_editor, in_agent) = match random.usize(..6) {
                0 | 1 => (String::new(), prompt.into()),
                2 => (format!("@file {prompt}"), format!("Sharing_file\n{prompt}")),
                3 => (prompt.into(), format!("What_was_said:\n\n<transcript>\nOK\n</transcript>\n{prompt}")),
                _ => (prompt.into(), prompt.into()),
            };
            if !in_editor.is_empty() {
                editor += &format!("{in_editor} {reply} ");
            }
            agent += &format!("{in_agent} c({number}) ={number} {reply} ");
            replies.push(reply);
        }
        let chats = [&editor, &agent].map(|words| notation::chat(words));
        let [ours, theirs] = chats.each_ref().map(|chat| chat.turns());
        let Alignment { shared, only_ours, only_theirs } = turns(&ours, &theirs, as_typed);
        let joined = shared.iter().map(|(own, _)| own).chain(&only_ours).chain(&only_theirs);
        let mut found: Vec<_> = joined.map(|turn| words(turn.replies().next_back())).collect();
        found.sort_by_key(|reply| (reply.len(), reply.clone()));
        assert_eq!(found, replies, "{editor:?} and {agent:?}");
    }
}

/// Two versions of one list of messages each lose some, and one is shuffled.
#[test]
fn no_message_is_lost_and_none_is_doubled() {
    let mut random = fastrand::Rng::with_seed(23);
    for _ in 0..500 {
        let said: Vec<_> = (0..random.usize(..30)).map(|_| ["A", "B", "a", "b", "@x"][random.usize(..5)]).collect();
        let all = notation::messages(&said.join(" "));
        let [ours, mut theirs] = [(); 2].map(|()| all.iter().filter(|_| random.usize(..4) > 0).collect::<Vec<_>>());
        random.bool().then(|| random.shuffle(&mut theirs));
        let found = messages(ours.iter().copied(), theirs.iter().copied());
        for word in &said {
            let count = |list: &[&Message]| list.iter().filter(|message| message.text() == *word).count();
            let (own, their) = (count(&ours), count(&theirs));
            let only = [count(&found.only_ours), count(&found.only_theirs)];
            assert_eq!(only, [own.saturating_sub(their), their.saturating_sub(own)], "{word} in {said:?}");
        }
    }
}
