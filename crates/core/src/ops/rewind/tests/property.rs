//! A seeded test of rewinds among other people's changes. Every line is unique and names its writer, so what must be
//! there afterwards can be told without a merge.

use serde_json::Value;

use super::*;
use crate::code::edits::commands::{Folders, Save, Start, Watcher};

const NAMES: [&str; 4] = ["a.c", "b.py", "c.c", "d"];
const INDENTS: [&str; 3] = ["  ", "    ", "\t"];

/// How the edits of the chat that is rewound become known.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Witness {
    Tool,
    /// A shell command, during which the user may save a file.
    Command,
    /// A Claude Code session, which gives each file as it was.
    SessionWithFiles,
    /// One that gives only the hunks of a diff.
    SessionWithHunks,
}

/// One random history of a project.
struct Play {
    scene: Scene,
    random: fastrand::Rng,
    witness: Witness,
    /// The first prompt that will be rewound.
    since: usize,
    /// For each file, the lines that the rewound edits took out.
    taken: BTreeMap<&'static str, Vec<String>>,
    session: Vec<Value>,
}

fn words(text: &str) -> Vec<String> {
    text.lines().map(|line| line.trim().into()).collect()
}

impl Play {
    fn new(seed: u64, witness: Witness) -> Self {
        let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(seed));
        scene.add_chat("2");
        for name in &NAMES[..3] {
            scene.write(name, &(0..60).map(|line| format!("  first {name} {line}\n")).collect::<String>());
        }
        let since = random.usize(1..=PROMPTS);
        let mut play = Self { scene, random, witness, since, taken: BTreeMap::new(), session: Vec::new() };
        for prompt in 1..=PROMPTS {
            play.say("user", json!(format!("prompt {prompt}")), Value::Null);
            (0..3).for_each(|step| play.step(prompt, 3 * prompt + step));
        }
        play
    }

    fn step(&mut self, prompt: usize, step: usize) {
        let (name, writer) = (NAMES[self.random.usize(..4)], self.random.usize(..9));
        let old = self.scene.read(name);
        let mut lines: Vec<String> = old.iter().flat_map(|text| text.split_inclusive('\n')).map(Into::into).collect();
        if writer == 0 {
            let indent = INDENTS[self.random.usize(..3)];
            let formatted: String = lines.iter().map(|line| [indent, line.trim_start()].concat()).collect();
            return old.iter().for_each(|_| self.scene.write(name, &formatted));
        }
        let (is_own, is_live) = (writer > 4, self.is_live());
        let is_rewound = is_own && prompt >= self.since;
        let deletes = is_own && is_live && !lines.is_empty() && self.random.usize(..12) == 0;
        let at = self.random.usize(..=lines.len());
        let range = if deletes { 0..lines.len() } else { at..(at + self.random.usize(..3)).min(lines.len()) };
        let label = if is_rewound { "rewound" } else { "kept" };
        let new: Vec<_> = (0..self.random.usize(1..3)).map(|line| format!("  {label} {step} {line}\n")).collect();
        let marked =
            |mark: &str, lines: &[String]| Vec::from_iter(lines.iter().map(|it| [mark, it.trim_end()].concat()));
        let (above, below) = (range.start.saturating_sub(3)..range.start, range.end..(range.end + 3).min(lines.len()));
        let diff = [(" ", &lines[above.clone()]), ("-", &lines[range.clone()]), ("+", &new), (" ", &lines[below])];
        let hunk = json!({"newStart": above.start + 1, "lines": diff.map(|(mark, it)| marked(mark, it)).concat()});
        let gone = words(&lines.splice(range, new).collect::<String>());
        let gone = gone.into_iter().filter(|line| is_rewound && !line.starts_with("rewound"));
        self.taken.entry(name).or_default().extend(gone);
        let text = lines.concat();
        match writer {
            1 | 2 => self.scene.write(name, &text),
            3 | 4 => self.scene.tool_of("2", prompt, name, Some(&text)),
            _ if self.witness == Witness::Command => self.command_writes(prompt, name, (!deletes).then_some(&text)),
            _ if is_live => self.scene.tool_of("1", prompt, name, (!deletes).then_some(&text)),
            _ => self.session_writes(name, old, &text, hunk),
        }
    }

    fn is_live(&self) -> bool {
        matches!(self.witness, Witness::Tool | Witness::Command)
    }

    fn command_writes(&mut self, prompt: usize, name: &str, text: Option<&str>) {
        let (scene, root) = (&self.scene, &self.scene.root);
        let watcher = Watcher::new(root, Folders { state: scene.folder.clone(), others: Vec::new() });
        watcher.begin(Start::Held);
        watcher.catch_up();
        text.map_or_else(|| fs::remove_file(root.join(name)).unwrap(), |text| scene.write(name, text));
        let other = NAMES[self.random.usize(..4)];
        if let Some(old) = scene.read(other).filter(|_| self.random.bool()) {
            let save = Save::begin(&root.join(other));
            scene.write(other, &format!("{old}  kept save {}\n", self.random.u64(..)));
            save.end();
        }
        let edits = vec![watcher.end(TurnId { cycle: 0, prompt: prompt as u32 }).into()];
        let pending = PendingEdits { root: root.clone(), cwd: root.clone(), edits, command: None };
        scene.history.record_edits("1", &pending).unwrap();
    }

    fn session_writes(&mut self, name: &str, old: Option<String>, text: &str, hunk: Value) {
        self.scene.write(name, text);
        let (id, path) = (self.session.len().to_string(), self.scene.root.join(name));
        let input = json!({"file_path": path, "content": text});
        self.say("assistant", json!([{"type": "tool_use", "id": id, "name": "Write", "input": input}]), Value::Null);
        let kind = if old.is_some() { "update" } else { "create" };
        let old = old.filter(|_| self.witness == Witness::SessionWithFiles);
        let account =
            json!({"type": kind, "filePath": path, "content": text, "originalFile": old, "structuredPatch": [hunk]});
        self.say("user", json!([{"type": "tool_result", "tool_use_id": id, "content": "done"}]), account);
    }

    fn say(&mut self, kind: &str, content: Value, account: Value) {
        let (id, parent) = (self.session.len().to_string(), self.session.last().map(|last| last["uuid"].clone()));
        self.session.push(json!({
            "type": kind, "uuid": id, "parentUuid": parent, "sessionId": "s", "cwd": self.scene.root,
            "timestamp": "2026-01-02T03:04:05Z", "message": {"content": content}, "toolUseResult": account,
        }));
    }

    /// The chat to rewind, and the number of the message to rewind it to.
    fn point(&self) -> (ChatRef, usize) {
        let (history, file) = (&self.scene.history, self.scene.folder.join("s.jsonl"));
        let mut id = "1".to_owned();
        if !self.is_live() {
            fs::write(&file, self.session.iter().map(|record| format!("{record}\n")).collect::<String>()).unwrap();
            history.import(&file, || ()).unwrap();
            id = history.store.ids().unwrap().into_iter().find(|id| id.contains('@')).unwrap();
        }
        let points = history.rewind_points(&id.as_str().into(), &self.scene.here()).unwrap();
        (id.as_str().into(), points[PROMPTS - self.since].message_index)
    }

    /// Checks one file after a rewind that has changed it, or has found nothing to change.
    fn check(&self, name: &str, (was, is): (&str, &str), has_markers: bool, case: &str) {
        let kept = Vec::from_iter(words(was).into_iter().filter(|line| !line.starts_with("rewound")));
        let (mut back, stayed): (Vec<_>, Vec<_>) = words(is).into_iter().partition(|line| !kept.contains(line));
        if has_markers {
            assert!(kept.iter().all(|line| stayed.contains(line)), "{case}, {name}");
            return;
        }
        assert_eq!(stayed, kept, "{case}, {name}");
        let mut taken = self.taken.get(name).cloned().unwrap_or_default();
        back.sort_unstable();
        taken.sort_unstable();
        assert_eq!(back, taken, "{case}, {name}");
    }
}

#[test]
fn no_rewind_or_undo_loses_what_somebody_else_wrote() {
    for witness in [Witness::Tool, Witness::Command, Witness::SessionWithFiles, Witness::SessionWithHunks] {
        let (mut clean, mut stopped) = (0, 0);
        for seed in 20..32 {
            let play = Play::new(seed, witness);
            let (scene, (chat, message), before) = (&play.scene, play.point(), play.scene.files());
            let mut conflicting = Vec::new();
            for conflicts in [Conflicts::Stop, Conflicts::Skip, Conflicts::Markers, Conflicts::Restore] {
                let case = format!("{witness:?}, seed {seed}, {conflicts:?}");
                let report = scene.history.rewind(&chat, message, &scene.on_conflict(conflicts)).unwrap();
                let left = Vec::from_iter(reasons(&report).iter().map(|(name, _)| name.to_string()));
                if conflicts == Conflicts::Stop {
                    conflicting.clone_from(&left);
                    (clean, stopped) = (clean + report.restored.len(), stopped + usize::from(report.stopped));
                }
                for name in NAMES {
                    let (was, is) = (before.get(name).cloned(), scene.read(name));
                    let has_conflict = conflicting.iter().any(|it| it == name);
                    if report.stopped || left.iter().any(|it| it == name) {
                        assert_eq!(is, was, "{case}, {name}");
                    } else if !has_conflict || conflicts != Conflicts::Restore {
                        play.check(name, (&was.unwrap_or_default(), &is.unwrap_or_default()), has_conflict, &case);
                    }
                }
                if scene.files() != before {
                    assert_eq!(reasons(&scene.undo()), [], "{case}");
                    assert_eq!(scene.files(), before, "{case}");
                }
            }
        }
        assert!(clean > 5 && stopped > 1, "{witness:?}: {clean} files were rewound, and {stopped} rewinds stopped");
    }
}
