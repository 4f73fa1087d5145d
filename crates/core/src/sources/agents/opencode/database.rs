//! Reads the tables of opencode 1 and opencode 2.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Result, Row};
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::json;
use crate::sources::agents::Listed;
use crate::sources::agents::sqlite::{open, query};

/// The table of sessions and the table whose rows change as a session grows: in opencode 2, then in opencode 1.
const GENERATIONS: [(&str, &str); 2] = [("session_v2", "session_message"), ("session", "part")];

pub fn list(path: &Path) -> Result<Vec<Listed>> {
    let (database, mut listed, mut ids) = (open(path)?, Vec::new(), HashSet::new());
    for (sessions, rows) in generations(&database)? {
        // A session's own time can lag behind its rows'.
        let sql = format!(
            "SELECT id, format('%s %s %s', time_updated, title,
                (SELECT count(*) || ' ' || total(time_updated - time_created) FROM {rows} WHERE session_id = s.id))
            FROM {sessions} s ORDER BY time_updated DESC"
        );
        let session = |row: &Row| {
            let stamp = (xxh3_64(row.get::<_, String>(1)?.as_bytes()) >> 8) as i64 | 1;
            Ok(Listed { part: row.get(0)?, stamp })
        };
        // An upgrade leaves a frozen copy in the old tables.
        listed.extend(query(&database, &sql, [], session)?.into_iter().filter(|it| ids.insert(it.part.clone())));
    }
    Ok(listed)
}

/// Gives `receive` the session's header, with true, and then each message, as `opencode export` would print them.
pub fn read(path: &Path, id: &str, receive: &mut dyn FnMut(Value, bool)) -> Result<()> {
    let database = open(path)?;
    database.execute_batch("BEGIN")?;
    for generation @ (sessions, _) in generations(&database)? {
        let info = database.query_row(&format!("SELECT * FROM {sessions} WHERE id = ?1"), [id], header).optional()?;
        let Some(info) = info else { continue };
        receive(json!({ "info": info }), true);
        let mut messages = database.prepare(match generation == GENERATIONS[0] {
            true => "SELECT id, data, type FROM session_message WHERE session_id = ?1 ORDER BY seq",
            false => "SELECT id, data FROM message WHERE session_id = ?1 ORDER BY time_created, id",
        })?;
        let mut rows = messages.query([id])?;
        while let Some(row) = rows.next()? {
            let mut message = data(row)?;
            if generation == GENERATIONS[0] {
                message["type"] = row.get::<_, String>(2)?.into();
            } else {
                let sql = "SELECT id, data FROM part WHERE message_id = ?1 ORDER BY id";
                message["parts"] = query(&database, sql, [row.get::<_, String>(0)?], data)?.into();
            }
            receive(message, false);
        }
        break;
    }
    Ok(())
}

/// A session's row. Not every release has every column.
fn header(row: &Row) -> Result<Value> {
    let column = |name: &str| row.get::<_, Option<String>>(name).ok().flatten();
    let parsed = |name| column(name).and_then(|text| json::parse::<Value>(&text).ok());
    Ok(json!({
        "id": column("id"), "parentID": column("parent_id"), "title": column("title"), "version": column("version"),
        "directory": column("directory"), "revert": parsed("revert"), "permission": parsed("permission"),
    }))
}

/// A row's JSON, with its id added. Invalid JSON reads as an empty object.
fn data(row: &Row) -> Result<Value> {
    let text = String::from_utf8_lossy(row.get_ref(1)?.as_bytes().unwrap_or_default());
    let mut fields: Map<String, Value> = json::parse(&text).unwrap_or_default();
    fields.insert("id".into(), row.get::<_, String>(0)?.into());
    Ok(fields.into())
}

/// The [`GENERATIONS`] whose tables exist. If none does, returns the oldest, so that SQLite says what is missing.
fn generations(database: &Connection) -> Result<Vec<(&'static str, &'static str)>> {
    let tables: Vec<String> = query(database, "SELECT name FROM sqlite_schema", [], |row| row.get(0))?;
    let found: Vec<_> =
        GENERATIONS.into_iter().filter(|(sessions, _)| tables.iter().any(|it| it == sessions)).collect();
    Ok(if found.is_empty() { vec![GENERATIONS[1]] } else { found })
}
