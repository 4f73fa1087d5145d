//! The messages of a session that is being read, as a tree. Taking turns back moves them from the main branch to one of
//! their own. If such a branch later goes on, as it does in a second terminal, it is a fork.

use std::collections::VecDeque;

use super::session::{Fork, weight};
use crate::chat::{Kind, Message};

/// A point in the tree: the number, from 1, of the item just before it. 0 is the start.
pub type Place = usize;

const MAIN: usize = 0;

/// A message, with its result if it is a tool call. Every provider accepts a result right after its call.
pub struct Item {
    pub message: Message,
    pub result: Option<Message>,
    previous: Place,
    branch: usize,
    /// How many prompts lead up to the item, itself included.
    prompts: i64,
}

impl Item {
    fn messages(&self) -> impl Iterator<Item = &Message> {
        [&self.message].into_iter().chain(&self.result)
    }
}

#[derive(Default)]
struct Branch {
    tip: Place,
    has_gone_on: bool,
}

pub struct Branches {
    items: VecDeque<Item>,
    branches: Vec<Branch>,
    /// The branch that new items join.
    current: usize,
    /// How many items [`Branches::drain`] has removed, and how many prompts the main branch had among them.
    drained: (usize, i64),
    /// The drained messages of other branches.
    withdrawn: Vec<Message>,
    /// The [`weight`] of the items.
    pub weight: usize,
}

impl Default for Branches {
    fn default() -> Self {
        let (items, branches) = (VecDeque::new(), vec![Branch::default()]);
        Self { items, branches, current: MAIN, drained: (0, 0), withdrawn: Vec::new(), weight: 0 }
    }
}

impl Branches {
    /// The end of the current branch.
    pub fn tip(&self) -> Place {
        self.branches[self.current].tip
    }

    /// The place of the latest item of any branch.
    pub fn latest(&self) -> Place {
        self.drained.0 + self.items.len()
    }

    pub fn get(&self, place: Place) -> Option<&Item> {
        self.items.get(place.checked_sub(self.drained.0 + 1)?)
    }

    /// Changes an item, unless it has been drained.
    pub fn edit(&mut self, place: Place, edit: impl FnOnce(&mut Item)) {
        if let Some(item) = place.checked_sub(self.drained.0 + 1).and_then(|at| self.items.get_mut(at)) {
            self.weight -= weight(item.messages());
            edit(item);
            self.weight += weight(item.messages());
        }
    }

    /// How many prompts the current branch has.
    pub fn prompts(&self) -> i64 {
        self.prompts_until(self.tip())
    }

    fn prompts_until(&self, place: Place) -> i64 {
        self.get(place).map_or(self.drained.1, |item| item.prompts)
    }

    fn branch_at(&self, place: Place) -> usize {
        self.get(place).map_or(MAIN, |item| item.branch)
    }

    pub fn is_on_current(&self, place: Place) -> bool {
        self.branch_at(place) == self.current
    }

    /// Makes the branch that `place` is on the current one.
    pub fn switch_to(&mut self, place: Place) {
        self.current = self.branch_at(place);
    }

    pub fn push(&mut self, message: Message) -> Place {
        let prompts = self.prompts() + i64::from(message.kind() == Kind::Prompt);
        // A sub-agent in the background can outlive the turn that started it.
        self.branches[self.current].has_gone_on |= message.is_said() && !message.is_subagents();
        self.weight += weight([&message]);
        self.items.push_back(Item { message, result: None, previous: self.tip(), branch: self.current, prompts });
        self.branches[self.current].tip = self.latest();
        self.latest()
    }

    /// Takes back what follows `place` on the current branch.
    pub fn withdraw_after(&mut self, place: Place) {
        let (tip, branch) = (self.tip(), self.branches.len());
        let moved: Vec<_> = self.line(tip).take_while(|&at| at > place && self.is_on_current(at)).collect();
        let Some(end) = moved.last().and_then(|&first| self.get(first)).map(|first| first.previous) else { return };
        moved.into_iter().for_each(|at| self.items[at - self.drained.0 - 1].branch = branch);
        self.branches.push(Branch { tip, has_gone_on: false });
        self.branches[self.current].tip = end;
    }

    /// The places from `tip` back to the first item that has not been drained.
    pub fn line(&self, tip: Place) -> impl Iterator<Item = Place> {
        let places = std::iter::successors(Some(tip), |&place| Some(self.get(place)?.previous));
        places.take_while(|&place| place > self.drained.0)
    }

    /// Removes the oldest items until they weigh at most `limit`, and returns the main branch's messages among them.
    pub fn drain(&mut self, limit: usize) -> Vec<Message> {
        let mut main = Vec::new();
        while self.weight > limit
            && let Some(item) = self.items.pop_front()
        {
            (self.drained.0, self.weight) = (self.drained.0 + 1, self.weight - weight(item.messages()));
            if item.branch == MAIN {
                self.drained.1 = item.prompts;
                main.extend(item.messages().cloned());
            } else {
                self.withdrawn.extend(item.messages().map(Message::as_discarded));
            }
        }
        main
    }

    /// The main branch's messages, those that were taken back, and the forks.
    pub fn finish(mut self) -> (Vec<Message>, Vec<Message>, Vec<Fork>) {
        let (mut forks, mut is_kept) = (Vec::new(), vec![false; self.latest() + 1]);
        for (_, Branch { tip, .. }) in self.branches.iter().enumerate().filter(|(at, it)| *at == MAIN || it.has_gone_on)
        {
            let mut fork = Fork::default();
            for place in Vec::from_iter(self.line(*tip)).into_iter().rev() {
                fork.messages.extend(self.get(place).into_iter().flat_map(Item::messages).cloned());
                if std::mem::replace(&mut is_kept[place], true) {
                    fork.shared = fork.messages.len();
                }
            }
            forks.push(fork);
        }
        let left = self.items.iter().zip(&is_kept[self.drained.0 + 1..]).filter(|(_, is_kept)| !**is_kept);
        self.withdrawn.extend(left.flat_map(|(item, _)| item.messages()).map(Message::as_discarded));
        let main = forks.remove(MAIN).messages;
        forks.retain(|fork| fork.shared < fork.messages.len());
        (main, self.withdrawn, forks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::notation::{messages, words};

    /// `<2` goes back to place 2 and takes back what follows, and `>2` goes on with the branch of that place.
    fn read(steps: &str) -> String {
        let mut branches = Branches::default();
        for step in steps.split(' ') {
            match step[1..].parse() {
                Ok(place) if step.starts_with('<') => {
                    branches.switch_to(place);
                    branches.withdraw_after(place);
                }
                Ok(place) => branches.switch_to(place),
                Err(_) => _ = branches.push(messages(step).remove(0)),
            }
        }
        let (main, withdrawn, forks) = branches.finish();
        let forks = forks.iter().map(|fork| format!(" | {} from {}", words(&fork.messages), fork.shared));
        format!("{} | {}{}", words(&main), words(&withdrawn), String::from_iter(forks))
    }

    #[test]
    fn a_branch_is_withdrawn_unless_it_goes_on() {
        for (steps, expected) in [
            ("A a <2 B b", "A a B b | "),
            ("A a B b <2 C c", "A a C c | B b"),
            ("A a <0 B b <0 C", "C | A a B b"),
            ("A a B b <2 C c >4 D d >6 E", "A a C c E |  | A a B b D d from 2"),
            ("A a B b <2 C c >4 D d <4 E", "A a C c | D d | A a B b E from 2"),
        ] {
            assert_eq!(read(steps), expected);
        }
    }
}
