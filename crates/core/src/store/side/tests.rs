//! What every kind of side file must do, so that a new one cannot lack any of it unnoticed.

use super::*;
use crate::mask::Removed;

const SECRET: &str = "hunter22";

fn samples() -> impl Iterator<Item = (&'static Row, Vec<u8>)> {
    SIDE_FILES.iter().map(|row| (row, (row.sample)(SECRET).unwrap()))
}

#[test]
fn no_two_kinds_of_file_can_have_one_name() {
    let folders: Vec<_> = Folder::by_id().collect();
    for (a, b) in folders.iter().flat_map(|a| folders.iter().map(move |b| (a, b))).filter(|(a, b)| a != b) {
        assert!(a.name() != b.name() && !a.suffix().ends_with(b.suffix()), "{} and {}", a.name(), b.name());
    }
    let reserved = ["trash", "agents", "recovery", "id", "chat", "summary", "summary_entry"];
    assert!(SIDE_FILES.iter().all(|row| !reserved.contains(&row.folder) && row.suffix != ".entry"));
}

#[test]
fn the_store_page_describes_every_kind() {
    let page = include_str!("../../../../../doc/store.md");
    let names = SIDE_FILES.iter().map(|row| format!("`{}/<id>{}`", row.folder, row.suffix));
    assert_eq!(names.filter(|name| !page.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn masking_removes_a_secret() {
    let mut removed = Removed::default();
    removed.add(SECRET);
    for (row, sample) in samples() {
        let masked = (row.mask)(&sample, &mut Pass::new(&removed)).unwrap().expect(row.folder);
        assert_eq!((row.mask)(&masked, &mut Pass::new(&removed)), Ok(None), "{}", row.folder);
    }
}

#[test]
fn a_duplicate_and_a_backup_keep_all_and_a_second_import_adds_nothing() {
    for (row, sample) in samples() {
        assert_eq!((row.keep_for_fork)(&sample, None).as_ref(), Ok(&sample), "{}", row.folder);
        let restored = (row.to_backup)(&sample).and_then(|json| (row.from_backup)(&json)).unwrap();
        assert_eq!((row.join)(None, &restored, JoinSource::Imported), Ok(Some(sample.clone())), "{}", row.folder);
        assert_eq!((row.join)(Some(&sample), &restored, JoinSource::Imported), Ok(None), "{}", row.folder);
    }
}

#[test]
fn a_damaged_file_is_named_in_the_trash_too() {
    for side in Side::all() {
        let folder = tempfile::tempdir().unwrap();
        let (store, name) = (Store::new(folder.path().into()), format!("5-1{}", side.row().suffix));
        files::write(&folder.path().join("trash/5-1.json"), br#"{"messages": []}"#).unwrap();
        files::write(&folder.path().join("trash").join(&name), b"damaged").unwrap();
        let damage = store.check_files().unwrap().damage;
        assert!(damage.len() == 1 && damage[0].contains(&name), "{name}: {damage:?}");
    }
}
