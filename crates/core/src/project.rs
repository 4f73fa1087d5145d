//! Which project a folder belongs to.

use std::path::{Path, PathBuf};

/// In order of precedence: a `.git` far up beats a `package.json` nearby.
const MARKERS: [&str; 8] =
    [".git", "package.json", "Cargo.toml", "pyproject.toml", "go.mod", "pom.xml", ".gitignore", "README.md"];

/// The nearest ancestor of `path`, itself included, with the first marker that any ancestor has; else `path`.
pub fn root(path: &Path) -> PathBuf {
    let marked = MARKERS.iter().find_map(|marker| path.ancestors().find(|folder| folder.join(marker).exists()));
    marked.unwrap_or(path).to_owned()
}

/// The short name by which a project root is shown.
pub fn name(root: &str) -> &str {
    root.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(root)
}
