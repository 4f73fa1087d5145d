//! opencode: every session is in one SQLite file, `opencode.db`. `opencode export` prints a session as JSON, and the
//! database's rows are converted to that format.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::builder::{Builder, set_text};
use super::{Agent, Listed, Reader, in_home, variable};
use crate::chat::text_of;
use crate::files;
use crate::json::items;
use crate::sources::{SourceFile, file_name};

/// The table of sessions and the table whose rows change as a session grows: in opencode 2, then in opencode 1.
const GENERATIONS: [(&str, &str); 2] = [("session_v2", "session_message"), ("session", "part")];
/// How deeply nested sub-agents are followed to their root session.
const NESTING: usize = 16;

pub static AGENT: Agent = Agent {
    name: "opencode",
    title: "opencode",
    adapter: "opencode",
    home: || {
        let folder = variable("XDG_DATA_HOME").or_else(|| in_home(".local/share"))?.join("opencode");
        Some(variable("OPENCODE_DB").map(|database| folder.join(database)).unwrap_or(folder))
    },
    folders: &[],
    // Beside its database, opencode keeps snapshots of whole projects.
    depth: 0,
    watched_depth: 0,
    is_session_file: |path| file_name(path).starts_with("opencode") && is_database(path),
    reader: &Opencode,
};

struct Opencode;

impl Reader for Opencode {
    fn claims(&self, file: &SourceFile) -> bool {
        let is_export = |record: &Value| record["info"]["id"].is_string() && record["messages"].is_array();
        is_database(file.path) || file.records().iter().any(is_export)
    }

    /// Stamps the write-ahead log too, since SQLite writes there first.
    fn stamp(&self, path: &Path) -> i64 {
        [path, &beside(path, "-wal")].iter().flat_map(|path| path.metadata()).map(|file| files::stamp(&file)).sum()
    }

    fn list(&self, path: &Path) -> Result<Vec<Listed>, String> {
        let mut listed: Vec<Listed> = Vec::new();
        let database = open(path).map_err(|error| error.to_string())?;
        for (sessions, rows) in generations(&database).map_err(|error| error.to_string())? {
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
            let mut found = query(&database, &sql, [], session).map_err(|error| error.to_string())?;
            // An upgrade leaves a frozen copy in the old tables.
            found.retain(|old| listed.iter().all(|new| new.part != old.part));
            listed.extend(found);
        }
        Ok(listed)
    }

    fn read(&self, file: SourceFile) -> Result<Builder, String> {
        let export = match file.json {
            Value::Null if is_database(file.path) => exported(file.path, file.part).map_err(|it| it.to_string())?,
            Value::Null => files::read_json(file.path).map_err(|error| error.to_string())?.unwrap_or_default(),
            export => export,
        };
        let (mut builder, info) = (Builder::default(), &export["info"]);
        set_text(&mut builder.info.session, &info["id"]);
        set_text(&mut builder.info.title, &info["title"]);
        builder.in_folder(&info["directory"]);
        if info["root"].is_string() {
            set_text(&mut builder.info.session, &info["root"]);
            (builder.info.is_subagent, builder.in_subagent) = (true, true);
        }
        items(&export["messages"])
            .iter()
            .for_each(|message| add(&mut builder, &message["info"], items(&message["parts"])));
        // The messages that `/undo` has withdrawn stay in the tables until the next prompt.
        info["revert"]["messageID"].as_str().inspect(|prompt| builder.withdraw(prompt));
        Ok(builder)
    }
}

fn add(builder: &mut Builder, info: &Value, parts: &[Value]) {
    builder.at(&info["time"]["created"]);
    builder.in_folder(&info["path"]["cwd"]);
    let is_said = |part: &&Value| part["type"] == "text" && part["synthetic"] != true && part["ignored"] != true;
    let said = || parts.iter().filter(is_said).map(|part| text_of(&part["text"])).collect::<Vec<_>>().join("\n");
    match info["role"].as_str().unwrap_or_default() {
        "user" => return builder.prompt_after(&said(), info["id"].as_str()),
        "assistant" if info["summary"] == true => return builder.compacted(&said()),
        "assistant" => set_text(&mut builder.info.model, info.get("modelID").unwrap_or(&info["model"]["id"])),
        _ => return,
    }
    for part in parts {
        let (state, id) = (&part["state"], part.get("callID").unwrap_or(&part["id"]));
        builder.at(&state["time"]["start"]);
        match part["type"].as_str().unwrap_or_default() {
            "text" if is_said(&part) => builder.reply(&text_of(&part["text"])),
            "reasoning" => builder.reasoning(&text_of(&part["text"])),
            "tool" => {
                builder.call(id, part.get("tool").unwrap_or(&part["name"]), &state["input"]);
                let output = ["output", "error", "content"].iter().find_map(|field| state.get(field));
                output.inspect(|output| builder.result(id, &text_of(output), state["status"] != "completed"));
            }
            _ => {}
        }
    }
    let (tokens, cache) = (&info["tokens"], &info["tokens"]["cache"]);
    let input = [&tokens["input"], &cache["read"], &cache["write"]];
    builder.usage(&text_of(&info["id"]), &input, &[&tokens["output"], &tokens["reasoning"]]);
}

/// A session as `opencode export` would print it. A sub-agent's also has the `root` session that led to it.
fn exported(path: &Path, id: &str) -> rusqlite::Result<Value> {
    let database = open(path)?;
    database.execute_batch("BEGIN")?;
    for generation @ (sessions, _) in generations(&database)? {
        let sql = format!("SELECT parent_id, title, directory FROM {sessions} WHERE id = ?1");
        let fields = |row: &Row| Ok::<[Option<String>; 3], _>([row.get(0)?, row.get(1)?, row.get(2)?]);
        let session = |id: &str| database.query_row(&sql, [id], fields).optional();
        let Some([parent, title, directory]) = session(id)? else { continue };
        let parents = std::iter::successors(parent, |id| session(id).ok()??[0].take());
        // Not every release has this column.
        let revert = database.query_row(&format!("SELECT id, revert FROM {sessions} WHERE id = ?1"), [id], data).ok();
        let root = parents.take(NESTING).last();
        let info = json!({ "id": id, "root": root, "title": title, "directory": directory, "revert": revert });
        let messages = if generation == GENERATIONS[0] { messages_2(&database, id) } else { messages_1(&database, id) };
        return Ok(json!({ "info": info, "messages": messages? }));
    }
    Ok(Value::Null)
}

fn messages_1(database: &Connection, session: &str) -> rusqlite::Result<Vec<Value>> {
    query(database, "SELECT id, data FROM message WHERE session_id = ?1 ORDER BY time_created, id", [session], |row| {
        let sql = "SELECT id, data FROM part WHERE message_id = ?1 ORDER BY id";
        Ok(json!({ "info": data(row)?, "parts": query(database, sql, [row.get::<_, String>(0)?], data)? }))
    })
}

fn messages_2(database: &Connection, session: &str) -> rusqlite::Result<Vec<Value>> {
    query(database, "SELECT id, data, type FROM session_message WHERE session_id = ?1 ORDER BY seq", [session], |row| {
        let mut info = data(row)?;
        info["role"] = row.get::<_, String>(2)?.into();
        let parts = info.get_mut("content").map(Value::take);
        let parts = parts.unwrap_or_else(|| json!([{ "type": "text", "text": info["text"] }]));
        Ok(json!({ "info": info, "parts": parts }))
    })
}

/// A row's JSON, with its id added. Invalid JSON reads as an empty object.
fn data(row: &Row) -> rusqlite::Result<Value> {
    let text = String::from_utf8_lossy(row.get_ref(1)?.as_bytes().unwrap_or_default());
    let mut fields: serde_json::Map<String, Value> = crate::json::parse(&text).unwrap_or_default();
    fields.insert("id".into(), row.get::<_, String>(0)?.into());
    Ok(fields.into())
}

fn query<T>(
    database: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    database.prepare_cached(sql)?.query_map(values, read)?.collect()
}

/// The [`GENERATIONS`] whose tables exist. If none does, returns the oldest, so that SQLite says what is missing.
fn generations(database: &Connection) -> rusqlite::Result<Vec<(&'static str, &'static str)>> {
    let tables: Vec<String> = query(database, "SELECT name FROM sqlite_schema", [], |row| row.get(0))?;
    let found: Vec<_> =
        GENERATIONS.into_iter().filter(|(sessions, _)| tables.iter().any(|it| it == sessions)).collect();
    Ok(if found.is_empty() { vec![GENERATIONS[1]] } else { found })
}

/// Opens a database without writing anything. By default even a reader creates `-wal` and `-shm`, and writes to one.
fn open(path: &Path) -> rusqlite::Result<Connection> {
    let (has_log, is_shared) = (beside(path, "-wal").exists(), beside(path, "-shm").exists());
    let options = match (has_log, is_shared) {
        (false, _) => "immutable=1",
        (true, true) => "readonly_shm=1",
        (true, false) if cfg!(windows) => "vfs=win32-none",
        (true, false) => "vfs=unix-none",
    };
    let name = path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(format!("file:{name}?{options}"), flags)?;
    if has_log && !is_shared {
        // In this mode SQLite keeps in memory what the missing `-shm` file would hold.
        database.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    Ok(database)
}

fn is_database(path: &Path) -> bool {
    file_name(path).ends_with(".db")
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    path.with_file_name(file_name(path) + ending)
}
