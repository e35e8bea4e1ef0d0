//! What format 2 stored is migrated whole, and only goes when the user says.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::files::repeat;
use super::frozen::{FORMAT_2, Thawed};
use crate::support::kills::{Aim, Kills, interrupt, journal_size, track};
use crate::support::*;

fn number(thawed: &Thawed, query: &str) -> u64 {
    let contents = Connection::open(thawed.plugin.contents()).unwrap();
    contents.query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn nothing_that_the_release_stored_is_thinned() {
    let thawed = FORMAT_2.thaw();
    let pieces = || number(&thawed, "SELECT count(*) FROM pieces");
    let before = pieces();
    assert_has(&thawed.json(&["log", "verify"]), json!({"ok": true}));
    thawed.thin(0, 0);
    assert_eq!(pieces(), before);
    repeat(&thawed, "restored.json");

    // Nor is it once an undo has given it a new snapshot.
    drop(thawed);
    let thawed = FORMAT_2.thaw();
    repeat(&thawed, "undone.json");
    thawed.thin(0, 0);
    let outlines = "SELECT count(*) FROM holds WHERE kind != 0";
    assert_eq!(number(&thawed, outlines), 0);

    let pruned = thawed.json(&["log", "prune", "--older-than", "0"]);
    assert!(pruned["snapshotBytes"].as_u64() > Some(0), "{pruned}");
    assert_has(&thawed.json(&["log", "verify"]), json!({"ok": true}));
}

#[test]
fn a_migration_of_the_contents_that_is_killed_loses_nothing() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Migrating;

    let mut kills = Kills::new(1, [Migrating]);
    while let Some((_, Aim::At(Migrating))) = kills.next_round() {
        let thawed = FORMAT_2.thaw();
        // So many holds make it last long enough to be hit.
        let more =
            "WITH RECURSIVE numbers (n) AS (VALUES (1) UNION SELECT n + 1 FROM numbers LIMIT 20000)
                    INSERT INTO holds SELECT 'other' || n, NULL, 1 FROM numbers";
        let contents = Connection::open(thawed.plugin.contents()).unwrap();
        contents.execute_batch(more).unwrap();

        let is_migrating = || journal_size(&thawed.plugin) > 0;
        let mut verify = thawed.start(&["log", "verify"]);
        track(&mut verify, is_migrating);
        kills.count((interrupt(&mut verify) && is_migrating()).then_some(Migrating));

        assert_has(&thawed.json(&["log", "verify"]), json!({"ok": true}));
        assert_eq!(number(&thawed, "PRAGMA user_version"), 2);
        repeat(&thawed, "restored.json");
    }
    kills.assert_each_place_was_hit();
}

#[test]
fn a_forget_leaves_nothing_that_the_release_deleted_without_zeroing() {
    let thawed = FORMAT_2.thaw();
    let text = "ZebraQuokka".repeat(500);
    thawed.sql(&format!(
        "CREATE TABLE gone (text); INSERT INTO gone VALUES ('{text}'); DROP TABLE gone"
    ));
    let has_it = || {
        let log = fs::read(thawed.plugin.database()).unwrap();
        bstr::ByteSlice::contains_str(&log[..], "ZebraQuokka")
    };
    assert!(has_it());
    let forgotten = thawed.json(&["forget", "--yes", &FORMAT_2.id("abandoned")]);
    assert_has(&forgotten, json!({"exit": 0}));
    assert!(!has_it());
    assert_has(&thawed.json(&["log", "verify"]), json!({"ok": true}));
}
