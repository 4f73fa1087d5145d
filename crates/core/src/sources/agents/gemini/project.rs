//! Finds the folder of a Gemini CLI session, of which the session itself has only a hash.

use std::path::Path;

use serde_json::Value;

use crate::files;

/// The hash by which Gemini CLI knows a folder.
pub fn folder_hash(folder: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, folder.as_bytes());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The folder of the session in `file`, from Gemini CLI's other files.
pub fn folder(file: &Path, hash: &str) -> Option<String> {
    let project = file.ancestors().skip(1).take(2).find(|folder| folder.ends_with("chats"))?.parent()?;
    let root_of = |project: &Path| Some(files::read_text(&project.join(".project_root")).ok()??.trim().to_owned());
    root_of(project).or_else(|| {
        // An upgrade copies a project's folder, and only the copy says whose it is.
        let (all, own_path) = (project.parent()?, file.strip_prefix(project).ok()?);
        let mut others = files::list(all).ok()?.into_iter().map(|(name, _)| all.join(name));
        let copy = others
            .find_map(|other| root_of(&other).filter(|it| other.join(own_path).exists() || folder_hash(it) == hash));
        let list = |name| files::read_json(&all.with_file_name(name)).ok().flatten().unwrap_or(Value::Null);
        let lists = [list("projects.json")["projects"].clone(), list("trustedFolders.json")];
        copy.or_else(|| among_ancestors(lists.iter().filter_map(Value::as_object).flatten().map(|it| &**it.0), hash))
    })
}

/// The folder with this hash, if it is one of `paths` or above one.
pub fn among_ancestors<'a>(paths: impl Iterator<Item = &'a str>, hash: &str) -> Option<String> {
    const MAX_PATH_BYTES: usize = 1000;
    let mut folders = paths
        .filter(|path| path.len() < MAX_PATH_BYTES && !path.contains('\n'))
        .flat_map(|path| path.match_indices(['/', '\\']).map(|(at, _)| &path[..at]).chain([path]));
    folders.find(|folder| folder_hash(folder) == hash).map(Into::into)
}
