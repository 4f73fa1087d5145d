//! The code is laid out as `doc/architecture.md` says. No module imports from one that `lib.rs` lists after it, so they
//! form no cycle.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            Vec::from_iter(Some(path.with_extension("rs")).filter(|file| !file.ends_with("tests.rs") && file.exists()))
        }
    }
}

#[test]
fn each_module_imports_only_from_lower_ones() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (lib, declaration) = (fs::read_to_string(root.join("lib.rs")).unwrap(), Regex::new(r"mod (\w+);").unwrap());
    let layers: Vec<_> = declaration.captures_iter(&lib).map(|found| found[1].to_owned()).collect();
    let (path, mut upward) = (Regex::new(r"crate::(\w+|\{[^;]*\})").unwrap(), Vec::new());
    for (level, module) in layers.iter().enumerate() {
        let files = sources(&root.join(module));
        assert!(!files.is_empty(), "{module} has no source");
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            for names in path.captures_iter(&code) {
                // `History` is exported from the top, and lives in `ops`.
                let names = names[1].split(|c: char| !c.is_alphanumeric()).map(|name| name.replace("History", "ops"));
                let higher = names.filter(|name| layers[level + 1..].contains(name));
                upward.extend(higher.map(|name| format!("{} imports {name}", file.display())));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn each_path_in_the_architectures_table_of_changes_exists() {
    let (root, path) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), Regex::new("`([^`]+)`").unwrap());
    let page = fs::read_to_string(root.join("doc/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| To change")).take_while(|line| !line.is_empty());
    let folders = ["crates/core/src", "lua/codecompanion/_extensions/history"].map(|folder| root.join(folder));
    let cells = rows.flat_map(|row| row.split('|').skip(2).zip(&folders));
    let mut paths: Vec<_> =
        cells.flat_map(|(cell, folder)| path.captures_iter(cell).map(|found| folder.join(&found[1]))).collect();
    assert!(!paths.is_empty());
    paths.retain(|path| !path.exists());
    assert_eq!(paths, Vec::<PathBuf>::new());
}
