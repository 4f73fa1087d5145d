//! Draws texts with made-up secrets from the templates in `tests/secrets/`, which say how they are written, and checks
//! the masker on them. With `CCH_SAMPLES` set, they are also written to that folder for `bench/masking.py`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use serde_json::json;

use super::{Detector, Masker};

const SECRETS: [&str; 2] =
    [include_str!("../../tests/secrets/places.txt"), include_str!("../../tests/secrets/formats.txt")];
const HARMLESS: &str = include_str!("../../tests/secrets/harmless.txt");
const SEEDS: u64 = 10;
const WORDS: [&str; 8] = ["walrus", "lantern", "meadow", "copper", "thistle", "harbour", "violet", "saddle"];

struct Sample {
    group: &'static str,
    text: String,
    secrets: Vec<String>,
}

fn draw(random: &mut Rng, what: &str) -> String {
    let (lower, upper, digits) = ("abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789");
    let (class, length) = what.split_at(1);
    let alphabet = match class {
        "a" => [lower, upper, digits].concat(),
        "l" => [lower, digits].concat(),
        "u" => [upper, "234567"].concat(),
        "h" => [digits, "abcdef"].concat(),
        "d" => digits.into(),
        "w" => return WORDS[random.usize(..WORDS.len())].into(),
        "p" => return format!("{}{}{}", draw(random, "u1"), draw(random, "w"), draw(random, "d3")),
        "x" => return char::from(u8::from_str_radix(length, 16).unwrap()).into(),
        _ => panic!("a template draws {what}"),
    };
    (0..length.parse().unwrap()).map(|_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())])).collect()
}

fn sample(group: &'static str, template: &str, random: &mut Rng) -> Sample {
    let (mut text, mut secrets, mut open) = (String::new(), Vec::new(), Vec::new());
    for char in template.chars() {
        match char {
            '‹' | '«' | '⟨' | '⟦' => open.push(text.len()),
            '›' => secrets.extend(text[open.pop().unwrap()..].lines().map(String::from)),
            '»' | '⟩' | '⟧' => {
                let inside = text.split_off(open.pop().unwrap());
                // Each character stands for one byte.
                let encoded = || STANDARD.encode(inside.chars().map(|char| char as u8).collect::<Vec<_>>());
                text += &match char {
                    '»' => draw(random, &inside),
                    '⟩' => encoded(),
                    _ => encoded().as_bytes().chunks(76).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n"),
                };
            }
            _ => text.push(char),
        }
    }
    Sample { group, text, secrets }
}

/// Each template with each seed, as it is and as four kinds of tool would show it.
fn samples(file: &'static str) -> Vec<Sample> {
    let mut samples = Vec::new();
    for (group, templates) in file.split("\n== ").skip(1).filter_map(|section| section.split_once('\n')) {
        for template in templates.trim().split("\n\n") {
            for seed in 0..SEEDS {
                let mut random = Rng::with_seed(xxhash_rust::xxh3::xxh3_64_with_seed(template.as_bytes(), seed));
                let Sample { text, secrets, .. } = sample(group, template, &mut random);
                let marked = |mark: fn(usize) -> String| {
                    text.lines().zip(8..).map(|(line, at)| mark(at) + line + "\n").collect()
                };
                let text = match seed % 5 {
                    0 => text.clone(),
                    1 => marked(|at| format!("{at:6}→")),
                    2 => marked(|_| "+".into()),
                    3 => marked(|at| format!("conf/app.txt:{at}:")),
                    _ => json!({"output": format!("ok\n{text}\n")}).to_string(),
                };
                samples.push(Sample { group, text, secrets });
            }
        }
    }
    samples
}

fn publish(name: &str, samples: &[Sample]) {
    let Some(folder) = std::env::var_os("CCH_SAMPLES") else { return };
    let rows = samples.iter().map(|Sample { group, text, secrets }| {
        json!({"group": group, "text": text, "secrets": secrets, "masked": Masker::default().text(text)})
    });
    std::fs::write(std::path::Path::new(&folder).join(name), json!(Vec::from_iter(rows)).to_string()).unwrap();
}

#[test]
fn every_secret_is_masked() {
    let samples: Vec<_> = SECRETS.into_iter().flat_map(samples).collect();
    publish("secrets.json", &samples);
    let leaks = samples.iter().filter_map(|Sample { text, secrets, .. }| {
        assert!(!secrets.is_empty(), "{text}");
        let found = Masker::default().secrets("", text).into_iter().map(|secret| secret.span).collect::<Vec<_>>();
        let is_masked = |secret: &String| {
            text.match_indices(secret)
                .any(|(at, _)| found.iter().any(|it| it.start <= at && at + secret.len() <= it.end))
        };
        (!secrets.iter().all(is_masked)).then(|| Masker::default().text(text).into_owned())
    });
    let leaks: Vec<_> = leaks.collect();
    assert!(leaks.is_empty(), "{} leak:\n{}", leaks.len(), leaks.join("\n--\n"));
}

#[test]
fn what_only_looks_like_a_secret_stays() {
    let samples = samples(HARMLESS);
    publish("harmless.json", &samples);
    let masker = Masker::default();
    let alarms = samples.iter().map(|sample| (masker.text(&sample.text), &sample.text));
    let alarms: Vec<_> = alarms.filter(|(masked, text)| masked != *text).map(|(masked, _)| masked).collect();
    assert!(alarms.is_empty(), "{} false alarms:\n{}", alarms.len(), alarms.join("\n--\n"));
}

#[test]
fn samples_that_are_cut_and_joined_are_masked_without_a_panic() {
    let samples: Vec<_> = [SECRETS[0], HARMLESS].into_iter().flat_map(samples).collect();
    let (mut random, token) = (Rng::with_seed(26), super::tests::github_token());
    for _ in 0..10_000 {
        let mut piece = || {
            let text = &samples[random.usize(..samples.len())].text;
            let mut ends = [0, 0].map(|_| crate::text::boundary(text, random.usize(..=text.len())));
            ends.sort_unstable();
            &text[ends[0]..ends[1]]
        };
        let text = format!("{}{} {token} {}{}", piece(), piece(), piece(), piece());
        assert!(!Masker::default().text(&text).contains(&token), "{text:?}");
    }
}
