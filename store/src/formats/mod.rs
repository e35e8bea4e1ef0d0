//! The one place that knows what earlier releases stored.
//!
//! A stored event never changes, since its hash covers it. It is brought up to date as it is read.
//!
//! | Format | What it added                                                                      |
//! |--------|------------------------------------------------------------------------------------|
//! | 2      | A start has its format, its rules and the user's overrides. There are more inputs, |
//! |        | decisions and reasons, and those of format 1 read as they are.                     |
//! | 3      | `files/<id>` is a machine's stream. There are more inputs and decisions, and those |
//! |        | of format 2 read as they are. A step's command, which was a line, has its outcome. |

mod file_notes;

use std::sync::LazyLock;

use machine::Machine;
use machine::screen::Signatures;
use serde_json::{Map, Value, json};

pub use self::file_notes::{FileEvent, FileNote, is_former_note};

/// The format of new streams and of their exports.
pub const FORMAT: u32 = 3;

/// The first format in which a job's files have a machine, whose stream its export includes.
pub const FIRST_WITH_FILES: u32 = 3;

/// What brings the tables to each format from the one before. The other tables are projections.
pub(crate) const MIGRATIONS: [&str; FORMAT as usize] = [
    "CREATE TABLE events (
        stream  TEXT    NOT NULL,
        seq     INTEGER NOT NULL,
        at      INTEGER NOT NULL,
        kind    TEXT    NOT NULL,
        payload,                  -- JSON as TEXT, JSON in zstd as a BLOB, or NULL once pruned
        digest  BLOB    NOT NULL,
        hash    BLOB    NOT NULL,
        PRIMARY KEY (stream, seq)
    )",
    "-- The same table holds format 2.",
    // An older release looks at the format only as it connects, so one that is connected already
    // has to be kept from starting a stream. Its views give it away, since they have a version of
    // at most 3. It can still close a stream that it has, such as an idle Instance's.
    "CREATE TRIGGER refuse_older_releases AFTER INSERT ON streams
     WHEN coalesce(NEW.view ->> 'version', 0) <= 3
     BEGIN
        SELECT RAISE(ABORT, 'a newer pi-freebuff has taken it over. Restart OMP, or run it again');
     END",
];

/// The format of the stream that has this start.
pub fn format_of(start: &Value) -> u64 {
    start["origin"]["format"].as_u64().unwrap_or(1)
}

/// A start's payload as today's `M` takes it.
pub(crate) fn current_start<M: Machine>(mut start: Value) -> Value {
    let format = format_of(&start);
    if format == 1
        && let Some(origin) = start.get_mut("origin").and_then(Value::as_object_mut)
    {
        origin.extend([
            ("format".to_owned(), json!(1)),
            ("rules".to_owned(), json!(1)),
        ]);
    }

    // The built-in signatures belong to the rules, so other rules keep only what the user wrote.
    if start["origin"]["rules"] != M::RULES
        && let Some(signatures) = start.pointer_mut("/start/policy/signatures")
    {
        let overrides = match format {
            1 => overrides_in_format_1(signatures),
            _ => signatures["overrides"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
        };
        *signatures = if overrides.is_empty() {
            json!(Signatures::default())
        } else {
            // Overrides that today's signatures can't take must not make the stream unreadable.
            json!(Signatures::with_overrides(overrides).unwrap_or_default())
        };
    }
    start
}

/// Format 1 recorded the user's entries among the built-in ones, so they are those that differ.
fn overrides_in_format_1(recorded: &Value) -> Map<String, Value> {
    static BUILT_IN: LazyLock<Value> = LazyLock::new(|| {
        include_str!("signatures-1.json")
            .parse()
            .expect("it is JSON")
    });

    let mut overrides = recorded.as_object().cloned().unwrap_or_default();
    overrides.retain(|section, entries| *entries != BUILT_IN[section]);
    for (section, entries) in &mut overrides {
        if let Some(entries) = entries.as_object_mut() {
            entries.retain(|name, entry| *entry != BUILT_IN[section][name]);
        }
    }
    overrides
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_who_copied_all_of_the_first_signatures_can_still_load_them() {
        let copied = serde_json::from_str(include_str!("signatures-1.json")).unwrap();
        assert_eq!(
            json!(Signatures::with_overrides(copied).unwrap())["log"]["failed"],
            json!(["error"])
        );
    }
}
