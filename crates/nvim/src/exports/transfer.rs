//! Functions that export and import.

use std::path::PathBuf;

use cch_core::transfer::export::Request;
use serde_json::json;

use super::StoreExports;
use crate::service::Service;

pub(super) fn export(store: &StoreExports) -> mlua::Result<()> {
    store.plain("export", |service, call| service.settled()?.export(&call.arg(0)?))?;
    store.plain("start_export", |service, call| {
        let request: Request = call.arg(0)?;
        service.spawn(call.arg(1)?, move |service| service.settled()?.export(&request)).map(|()| true)
    })?;
    store.plain("import", |service, call| {
        let path: PathBuf = call.arg(0)?;
        let import = move |service: &Service| {
            let imported = service.settled()?.import(&path, || ());
            service.indexer.want(|wanted| wanted.everything = true);
            imported.map(|imported| {
                let report = imported.has_read_anything().then(|| imported.to_string());
                json!({ "report": report, "problems": imported.problems })
            })
        };
        service.spawn(call.arg(1)?, import).map(|()| true)
    })
}
