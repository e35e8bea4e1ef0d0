//! Real SQLite databases, with their side files.

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::{Job, assert_spares, remove};
use crate::files::Spared::{OpenForWriting, WithoutDatabase, WithoutSideFiles};
use crate::files::TreePath;
use crate::files::tests::Scene;

const CREATE: &str = "PRAGMA journal_mode = wal; CREATE TABLE t (x);";
const INSERT: &str = "INSERT INTO t VALUES (1);";
const CHECKPOINT_AND_INSERT: &str = "PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO t VALUES (1);";

fn run(scene: &Scene, sql: &str) -> Connection {
    let connection = Connection::open(scene.root.join("dev.db")).unwrap();
    connection.execute_batch(sql).unwrap();
    connection
}

/// As a server that is killed does, it leaves the side files behind.
fn run_and_die(scene: &Scene, sql: &str) {
    let no_checkpoint = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
    run(scene, sql).set_db_config(no_checkpoint, true).unwrap();
}

fn rows(job: &Job) -> u32 {
    let count = run(&job.scene, "").query_row("SELECT count(*) FROM t", [], |row| row.get(0));
    count.unwrap()
}

/// It goes from one row to two, and each time the newest is only in the `-wal`.
fn job_that_changes_all_files() -> Job {
    Job::new(
        |scene| run_and_die(scene, &format!("{CREATE} {INSERT}")),
        |scene| run_and_die(scene, CHECKPOINT_AND_INSERT),
    )
}

#[test]
fn a_database_comes_back_with_its_side_files() {
    let mut job = job_that_changes_all_files();
    job.undo(&[]);
    assert_eq!(rows(&job), 1);
}

#[test]
fn an_undo_that_was_killed_between_the_files_is_finished() {
    for is_database_done in [false, true] {
        let mut job = job_that_changes_all_files();
        if is_database_done {
            job.undo(&[]);
        }
        remove(&job.scene, "dev.db-wal");
        job.undo(&[]);
        assert_eq!(rows(&job), 1);
    }
}

#[test]
fn a_database_stays_if_one_of_its_side_files_does() {
    let spared = [
        ("dev.db", WithoutSideFiles),
        ("dev.db-shm", WithoutDatabase),
    ];
    let wal = TreePath::new("dev.db-wal");

    let mut job = job_that_changes_all_files();
    let mut plan = job.plan();
    plan.leave(wal);
    assert_spares(&plan, &spared);
    assert!(plan.is_empty());

    job.changes.files.retain(|path| **path != *wal);
    job.undo(&spared);
    assert_eq!(rows(&job), 2);
}

#[test]
fn a_database_stays_if_it_has_gained_a_side_file() {
    for is_after_plan in [false, true] {
        let mut job = Job::new(
            |scene| drop(run(scene, CREATE)),
            |scene| drop(run(scene, INSERT)),
        );
        let plan = job.plan();
        run_and_die(&job.scene, INSERT);
        if is_after_plan {
            assert_eq!(job.write(&plan), ["dev.db"]);
        } else {
            job.undo(&[("dev.db", WithoutSideFiles)]);
        }
        assert_eq!(rows(&job), 2);
    }
}

#[test]
fn side_files_stay_if_their_database_is_untouched() {
    let mut job = Job::new(
        |scene| drop(run(scene, CREATE)),
        |scene| run_and_die(scene, INSERT),
    );
    job.undo(&["dev.db-shm", "dev.db-wal"].map(|path| (path, WithoutDatabase)));
    assert_eq!(rows(&job), 1);
}

#[test]
fn a_stale_side_file_stays_gone_without_a_word() {
    let mut job = Job::new(
        |scene| run_and_die(scene, &format!("{CREATE} {INSERT}")),
        |scene| drop(run(scene, INSERT)),
    );
    job.changes.files.retain(|path| path.name() != b"dev.db");
    job.undo(&[]);
    assert_eq!(job.names_in(""), ["dev.db"]);
    assert_eq!(rows(&job), 2);
}

#[test]
fn an_idle_server_in_rollback_mode_keeps_its_database() {
    let mut job = Job::new(
        |scene| drop(run(scene, "CREATE TABLE t (x)")),
        |scene| drop(run(scene, INSERT)),
    );
    let _server = run(&job.scene, "SELECT * FROM t");
    job.undo(&[("dev.db", OpenForWriting)]);
    assert_eq!(rows(&job), 1);
}

#[test]
fn a_text_is_no_database_whatever_is_beside_it() {
    let mut job = Job::new(
        |scene| {
            scene.write("travel", "plans");
            scene.write("travel-journal", "mine");
        },
        |scene| remove(scene, "travel-journal"),
    );
    job.undo(&[]);
    assert_eq!(job.read("travel-journal"), "mine");
}
