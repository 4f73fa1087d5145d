//! The thread that tells the indexer and the saver of files that other programs add to the store, change or remove.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use super::Runtime;
use super::saver::Job;
use crate::store::{Folder, Store};
use crate::watch::{Change, Watcher, Watches};

/// Folders come and go in bursts, as when a backup is restored. This pause lets one restart cover a burst.
const RESTART_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct StoreWatcher {
    has_started: OnceLock<()>,
}

impl StoreWatcher {
    /// Waits until the folders are watched. A full check of the files before then could miss a change.
    pub fn wait_for_start(&self) {
        self.has_started.wait();
    }

    /// Never returns. A folder that cannot be watched is still checked before each listing.
    pub fn run(&self, runtime: &Arc<Runtime>) {
        let (restart, restart_requests) = mpsc::channel();
        loop {
            let (shared, restart) = (Arc::clone(runtime), restart.clone());
            let report = move |change| match change {
                Change::Unknown => _ = restart.send(()),
                Change::Entry(path) => {
                    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
                    if let Some(id) = Folder::by_id().find_map(|folder| folder.name_of(name)) {
                        shared.indexer.schedule(|pending| _ = pending.ids.insert(id.into()));
                        if shared.rescuer.knows(id) {
                            shared.saver.push(Job::Changed(id.into()));
                        }
                    }
                }
            };
            let _watcher = Watcher::start(|| watches(&runtime.history().store), report);
            // A change during a restart would be missed. At the first start, the indexer checks every file anyway.
            if self.has_started.set(()).is_err() {
                runtime.indexer.schedule(|pending| pending.everything = true);
            }
            let _ = restart_requests.recv();
            std::thread::sleep(RESTART_PAUSE);
            restart_requests.try_iter().for_each(drop);
        }
    }
}

fn watches(store: &Store) -> Watches {
    let mut watches = Watches::default();
    watches.presence(store.root());
    for folder in store.subfolders().filter(|folder| *folder != store.folder(Folder::Trash)) {
        watches.presence(&folder);
        watches.entries(&folder, "");
    }
    watches
}
