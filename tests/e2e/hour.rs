//! A kill costs neither the hour nor an update.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::*;

/// The files in freebuff's config directory whose names start so.
fn named(scratch: &Scratch, start: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(scratch.path("freebuff"))
        .into_iter()
        .flatten()
        .flatten();
    files
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect()
}

fn hours(scratch: &Scratch) -> Vec<PathBuf> {
    named(scratch, "freebuff-live-")
}

#[test]
fn a_finished_download_is_installed_when_a_task_ends() {
    let mut scratch = gated(json!({"error": {"message": "Internal Server Error", "status": 500}}));
    scratch.script["launcher"] = json!(true);
    scratch.script["version"] = json!("0.2.1");
    scratch.script["download"] = json!("0.2.2");
    let task = scratch.start_working("A slow one.");
    until("the download", || {
        named(&scratch, ".freebuff-download")
            .iter()
            .any(|folder| !files(folder).is_empty())
    });
    scratch.release();

    assert_has(
        &finish(task),
        json!({"phase": "failed", "freebuffVersion": "0.2.1"}),
    );
    assert_has(
        &scratch.json(&["status"]),
        json!({"freebuffVersion": "0.2.2"}),
    );
    assert_eq!(
        (hours(&scratch).len(), named(&scratch, ".freebuff-download")),
        (1, vec![])
    );
    scratch.assert_clean();
}

#[test]
fn a_probe_installs_the_update_and_reads_the_new_version() {
    let scratch = Scratch::new(json!({"launcher": true, "version": "0.2.1", "download": "0.2.2"}));
    fs::create_dir(scratch.path("freebuff")).unwrap();
    fs::write(
        scratch.path("freebuff/freebuff-metadata.json"),
        r#"{"version": "0.2.1"}"#,
    )
    .unwrap();

    assert_says(&scratch.json(&["doctor", "--probe"])["text"], "0.2.2");
    assert_eq!(
        (scratch.started().len(), scratch.running(), scratch.keys()),
        (4, vec![], vec![])
    );
    assert!(!scratch.notes().contains(&stand_in::Note::PoliteExit(true)));
}

#[test]
fn a_cancel_waits_until_the_hour_is_on_record_again() {
    // A slow server. Only a delay can show that no kill comes before its answer.
    let scratch = Scratch::new(json!({"resumeMs": 1500}));
    scratch.run("Start an hour.");
    let task = scratch.start(&["run", "Go on in it."]);
    until("the record to be taken", || {
        scratch.started().len() == 2
            && !hours(&scratch).iter().any(|record| {
                record.ends_with(format!("freebuff-live-{}.json", scratch.started()[0]))
            })
    });
    scratch.json(&["cancel"]);
    finish(task);
    assert_eq!(
        hours(&scratch),
        [scratch.path(&format!(
            "freebuff/freebuff-live-{}.json",
            scratch.started()[1]
        ))]
    );
    scratch.assert_clean();
}

#[test]
fn so_does_a_probe() {
    // The server is slower than the first screen may be, and than a Task would wait for.
    let scratch =
        Scratch::new(json!({"resumeMs": 4000})).with(json!({"timings": {"readyMs": 3000}}));
    scratch.run("Start an hour.");
    scratch.json(&["doctor", "--probe"]);
    assert_eq!(
        hours(&scratch),
        [scratch.path(&format!(
            "freebuff/freebuff-live-{}.json",
            scratch.started()[1]
        ))]
    );
}

#[cfg(windows)]
#[test]
fn a_killed_instances_pid_stays_taken_until_its_record_is_gone() {
    use windows_sys::Win32::Foundation::CloseHandle;
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION};

    let scratch = Scratch::new(json!({}));
    scratch.run("Start an hour.");
    // SAFETY: no pointers are passed, and closing a null handle only fails.
    let is_taken = || unsafe {
        CloseHandle(OpenProcess(
            PROCESS_QUERY_LIMITED_INFORMATION,
            0,
            scratch.started()[0].0,
        )) != 0
    };
    // The system itself keeps a dead process for a moment, and only time can show that we do too.
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert!(is_taken() && scratch.running().is_empty());
    fs::remove_file(&hours(&scratch)[0]).unwrap();
    until("the pid to be free", || !is_taken());
}
