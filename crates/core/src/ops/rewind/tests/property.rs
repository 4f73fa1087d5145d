//! A seeded test of rewinds among other people's changes.

use super::*;

/// Every line is unique and names its writer, so what must be there afterwards can be told without a merge.
#[test]
fn among_the_users_edits_and_another_chats_only_this_chats_are_reversed() {
    let (mut rewritten, mut left) = (0, 0);
    for seed in 0..40 {
        let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(seed));
        scene.add_chat("2");
        let (names, since) = (["a", "b", "c", "d"], random.usize(1..=PROMPTS));
        for name in &names[..3] {
            scene.write(name, &(0..40).map(|line| format!("first {name} {line}\n")).collect::<String>());
        }
        // For each file, the lines that the rewound edits took out.
        let mut taken: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for step in 0..3 * PROMPTS {
            let (prompt, name, writer) = (step / 3 + 1, names[random.usize(..4)], random.usize(..4));
            let is_rewound = writer >= 2 && prompt >= since;
            let mut lines: Vec<String> = scene.read(name).unwrap_or_default().lines().map(Into::into).collect();
            let deletes = writer >= 2 && !lines.is_empty() && random.usize(..12) == 0;
            let at = random.usize(..=lines.len());
            let range = if deletes { 0..lines.len() } else { at..(at + random.usize(..3)).min(lines.len()) };
            let new = (0..random.usize(1..3))
                .map(|line| format!("{} {step} {line}", ["kept", "rewound"][is_rewound as usize]));
            let gone: Vec<_> = lines.splice(range, new).collect();
            taken
                .entry(name)
                .or_default()
                .extend(gone.into_iter().filter(|line| is_rewound && !line.starts_with("rewound")));
            let text = lines.join("\n") + "\n";
            match writer {
                0 => scene.write(name, &text),
                _ => scene.tool_of(if writer == 1 { "2" } else { "1" }, prompt, name, (!deletes).then_some(&text)),
            }
        }
        let (before, report) = (scene.files(), scene.rewind_with(since, Conflicts::Skip));
        for name in names {
            let (was, is) = (before.get(name).cloned().unwrap_or_default(), scene.read(name).unwrap_or_default());
            if reasons(&report).iter().any(|(left, _)| *left == name) {
                assert_eq!(is, was, "seed {seed}, {name}");
                continue;
            }
            let kept: Vec<_> = was.lines().filter(|line| !line.starts_with("rewound")).collect();
            let (back, stayed): (Vec<_>, Vec<_>) = is.lines().partition(|line| !kept.contains(line));
            assert_eq!(stayed, kept, "seed {seed}, {name}");
            let (mut back, mut taken) = (back, taken.remove(name).unwrap_or_default());
            back.sort_unstable();
            taken.sort_unstable();
            assert_eq!(back, taken, "seed {seed}, {name}");
        }
        (rewritten, left) = (rewritten + report.restored.len(), left + report.left.len());
        if scene.files() != before {
            assert_eq!(reasons(&scene.undo()), [], "seed {seed}");
            assert_eq!(scene.files(), before, "seed {seed}");
        }
    }
    assert!(rewritten > 40 && left > 5, "{rewritten} files were rewound and {left} left");
}
