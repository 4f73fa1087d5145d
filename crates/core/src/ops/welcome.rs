//! What an editor says at its first start.

use super::History;
use crate::sources::{Agent, Home};
use crate::store::Folder;
use crate::{Result, text};

impl History {
    /// How many chats there are, then any agents that could be followed. Each line is worded to fit in `cells`.
    pub fn welcome(&self, cells: usize) -> Result<Vec<String>> {
        let followed = self.followed_agents()?;
        let is_new = |home: &Home| home.path.is_dir() && followed.iter().all(|it| it.agent.name != home.agent.name);
        let agents = Vec::from_iter(Agent::all().filter_map(Home::usual).filter(is_new).map(|home| home.agent.name));
        Ok(lines(self.finder().entries(Folder::Chats)?.len(), &agents, cells))
    }
}

fn lines(chats: usize, agents: &[&str], cells: usize) -> Vec<String> {
    let fitting = |long: String, short: String| if text::width(&long) <= cells { long } else { short };
    let count = if chats == 0 { "no chats yet".into() } else { text::counted(chats, "chat", "chats") };
    let mut lines = vec![fitting(
        format!("History found {count}. Start with :CodeCompanionHistory help"),
        format!("Found {count}. Try :CodeCompanionHistory help"),
    )];
    if !agents.is_empty() {
        let them = if agents.len() == 1 { "it" } else { "them" };
        lines.push(fitting(
            format!("History can follow {}: add {them} to the option `agents`", agents.join(", ")),
            format!("Add to `agents` to follow: {}", agents.join(" ")),
        ));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What 80 columns leave beside 'showcmd'.
    const CELLS: usize = 68;

    #[test]
    fn agents_get_a_line_only_if_there_are_any() {
        assert_eq!(lines(1, &[], CELLS), ["History found 1 chat. Start with :CodeCompanionHistory help"]);
        assert_eq!(
            lines(0, &["claude", "codex"], CELLS)[1],
            "History can follow claude, codex: add them to the option `agents`"
        );
    }

    #[test]
    fn every_agent_and_any_count_fit_in_80_columns() {
        let agents = Vec::from_iter(Agent::all().map(|agent| agent.name));
        for chats in [0, 10_000_000] {
            let lines = lines(chats, &agents, CELLS);
            assert!(lines.iter().all(|line| text::width(line) <= CELLS), "{lines:?}");
            assert!(agents.iter().all(|agent| lines[1].contains(agent)));
        }
    }
}
