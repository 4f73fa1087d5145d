//! A file's extended attributes, among which Linux keeps its access control list.

use std::path::Path;

/// Each name with its value.
pub type Attributes = Vec<(String, Vec<u8>)>;

#[cfg(target_os = "linux")]
pub fn read(path: &Path) -> Attributes {
    let names = xattr::list(path).into_iter().flatten().filter_map(|name| name.into_string().ok());
    let mut all: Attributes =
        names.map(|name| (name.clone(), xattr::get(path, name).ok().flatten().unwrap_or_default())).collect();
    all.sort_unstable();
    all
}

/// Gives a file just these attributes, and says whether it has them now. A new file may have inherited others.
#[cfg(target_os = "linux")]
pub fn write(path: &Path, attributes: &Attributes) -> bool {
    read(path).iter().filter(|it| !attributes.contains(it)).for_each(|(name, _)| _ = xattr::remove(path, name));
    attributes.iter().for_each(|(name, value)| _ = xattr::set(path, name, value));
    read(path) == *attributes
}

#[cfg(not(target_os = "linux"))]
pub fn read(_: &Path) -> Attributes {
    Attributes::new()
}

/// Other systems keep access control lists elsewhere, so a copy is never known to be complete.
#[cfg(not(target_os = "linux"))]
pub fn write(_: &Path, _: &Attributes) -> bool {
    false
}
