//! Reads and writes another program's settings file, and keeps its permissions and any link to it.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cch_core::{Error, Result};
use serde_json::Value;

use super::Plan;
use super::document::{Edit, Format};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A file of JSON, which may have comments, or of TOML. One that does not exist is empty.
pub struct Settings {
    path: PathBuf,
    mark: &'static str,
    text: String,
    value: Value,
}

impl Settings {
    pub fn read(path: &Path) -> Result<Self> {
        let whole = read(path)?.unwrap_or_default();
        let (mark, text) = whole.strip_prefix(BYTE_ORDER_MARK).map_or(("", &*whole), |text| (BYTE_ORDER_MARK, text));
        let value = Format::of(path).parse(text).map_err(unreadable(path))?;
        Ok(Self { path: path.into(), mark, text: text.into(), value })
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.value, Value::get)
    }

    /// Whether it has neither a byte order mark nor CRLF.
    pub fn is_plain(&self) -> bool {
        self.mark.is_empty() && !self.text.contains('\r')
    }

    /// Adds an edit to the plan, if the file can take it.
    pub fn plan(&self, edit: Edit, plan: &mut Plan) -> Result<()> {
        let path = self.edited(&edit).map(|_| self.path.clone())?;
        plan.add(format!("In {}, {edit}", path.display()), move || {
            // Read again, since the agent or an earlier change may have written it by now.
            let text = Self::read(&path)?.edited(&edit)?;
            let is_empty = matches!(&*text.split_whitespace().collect::<String>(), "" | "{}");
            if is_empty && !path.is_symlink() { delete(&path) } else { write(&path, &text) }
        });
        Ok(())
    }

    fn edited(&self, edit: &Edit) -> Result<String> {
        Ok(self.mark.to_owned() + &Format::of(&self.path).edit(&self.text, edit).map_err(unreadable(&self.path))?)
    }
}

fn unreadable(path: &Path) -> impl FnOnce(String) -> Error {
    move |cause| Error::Refused(format!("{} is left alone, since it cannot be understood: {cause}", path.display()))
}

/// A file's text; none if it does not exist.
pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(Error::io("read", path)),
    }
}

/// Replaces a file atomically. A new one is for its owner alone.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let real = if path.is_symlink() { path.canonicalize()? } else { path.into() };
        let folder = real.parent().unwrap_or(&real);
        fs::create_dir_all(folder)?;
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        if let Ok(permissions) = real.metadata().map(|file| file.permissions()) {
            // A rename would get round this.
            if permissions.readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            temporary.as_file().set_permissions(permissions)?;
        }
        temporary.write_all(text.as_bytes())?;
        temporary.as_file().sync_all()?;
        Ok(temporary.persist(&real).map(drop)?)
    };
    write().map_err(Error::io("write", path))
}

pub fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(Error::io("delete", path))
}
