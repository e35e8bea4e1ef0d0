//! The store keeps to its bounds by itself, and its upkeep lets Tasks go on.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::kills::{Aim, Kills, interrupt, journal_size, track};
use crate::support::*;

const NO_LIMIT: u64 = u64::MAX;

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::fill(&mut bytes);
    bytes
}

fn stored(scratch: &Scratch) -> u64 {
    scratch.path("plugin/contents.db").metadata().unwrap().len()
}

/// A Task that changes nothing, beside a file that no other Task has seen.
fn run_beside_noise(scratch: &Scratch, size: usize) -> Value {
    scratch.write("noise", noise(size));
    scratch.run_command(|| {})
}

/// What `restore` says, and the folder that it has written.
fn restore(scratch: &Scratch, task: &Value, more: &[&str]) -> (Value, PathBuf) {
    let to = scratch.path(&format!("restored-{}", fastrand::u64(..)));
    let command = ["restore", id(task), "--to", to.to_str().unwrap()];
    (scratch.json(&[&command, more].concat()), to)
}

fn is_thinned(scratch: &Scratch, task: &Value) -> bool {
    let (restored, _) = restore(scratch, task, &[]);
    let is_thinned = restored["thinned"].as_bool();
    is_thinned.unwrap_or_else(|| panic!("{restored}"))
}

#[test]
fn the_end_of_a_task_starts_thinning_which_gives_the_space_back() {
    for keep in [json!({"bytes": 1_500_000}), json!({"wholeDays": 0})] {
        let scratch = commanded().with(json!({"keep": keep}));
        for _ in 0..5 {
            run_beside_noise(&scratch, 1_000_000);
        }
        until("the space", || stored(&scratch) < 2_500_000);
        scratch.assert_clean();
    }
}

#[test]
fn the_oldest_go_first_and_only_as_many_as_must() {
    let scratch = commanded();
    let tasks = [(); 5].map(|()| run_beside_noise(&scratch, 500_000));
    let thinned = || tasks.each_ref().map(|task| is_thinned(&scratch, task));
    // The newest can't be thinned, so it doesn't count.
    scratch.thin(7, 2_100_000);
    assert_eq!(thinned(), [false; 5]);
    scratch.thin(7, 1_100_000);
    assert_eq!(thinned(), [true, true, false, false, false]);
    scratch.thin(0, NO_LIMIT);
    assert_eq!(thinned(), [true, true, true, true, false]);
}

#[test]
fn a_running_task_and_work_that_waits_stay_whole() {
    let mut scratch = commanded();
    let usual = scratch.script.clone();
    scratch.script = steps(json!([{"write": {"path": "new", "text": "new"}}, {"answer": "Done."}]));
    scratch.write("noise", noise(100));
    let isolated = scratch.json(&["run", "--isolate", "Work."]);
    scratch.script = usual;
    let [plain, newest] = [(); 2].map(|()| run_beside_noise(&scratch, 100));

    scratch.write("noise", noise(100));
    let running = scratch.run_command(|| {
        // Another job has a later snapshot, as a Worker in the same Target may.
        let contents = rusqlite::Connection::open(scratch.path("plugin/contents.db")).unwrap();
        // Windows doesn't let the journal be deleted while the Task has it open.
        (contents.execute_batch("PRAGMA journal_mode = TRUNCATE")).unwrap();
        let update = "UPDATE holders SET held_at = held_at * 2 WHERE holder = ?";
        contents.execute(update, [id(&newest)]).unwrap();
        scratch.thin(0, 0);
    });
    let thinned = [&isolated, &plain, &running].map(|task| is_thinned(&scratch, task));
    assert_eq!(thinned, [false, true, false]);

    scratch.json(&["discard", id(&isolated)]);
    scratch.thin(0, 0);
    assert!(is_thinned(&scratch, &isolated));
    let follow_up = scratch.json(&["run", "--follow-up", id(&isolated), "More."]);
    assert_says(&follow_up["message"], "thinned");
    assert_has(
        &scratch.json(&["apply", id(&isolated)]),
        json!({"files": ["new"]}),
    );
}

#[test]
fn a_thinned_task_is_shown_undone_and_applied_as_before() {
    let scratch = commanded();
    let lines = |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n6\n7\n{last}\n");
    scratch.write("merged", lines("1", "8"));
    scratch.write("deleted", "precious\n");
    scratch.write("large", noise(1_500_000));
    scratch.write("source", "copied\n");
    scratch.write(".hg/store/data", "history");
    scratch.write("app.db", b"SQLite format 3\0");
    scratch.write("app.db-wal", b"\0old");
    scratch.write("noise", noise(1_000_000));
    let task = scratch.run_command(|| {
        scratch.write("merged", lines("theirs", "8"));
        scratch.write("copy", "copied\n");
        scratch.write("app.db-wal", b"\0new");
        scratch.remove("deleted");
        scratch.remove("large");
        scratch.remove(".hg");
    });
    let task_id = id(&task);

    // Nothing that the Task saw is in a later snapshot, but for the source of the copy.
    scratch.write("merged", lines("theirs", "mine"));
    scratch.write("app.db", b"SQLite format 3\0later");
    scratch.write("app.db-wal", b"\0later");
    scratch.remove("noise");
    scratch.run_command(|| {});
    let shown = || {
        let commands: [&[&str]; 3] = [
            &["diff", task_id],
            &["show", task_id],
            &["export", "--html", task_id],
        ];
        commands.map(|command| scratch.text(command))
    };
    let before = (shown(), stored(&scratch));
    assert!(before.0[0].contains("-precious") && before.0[2].contains("precious"));
    scratch.thin(0, 0);
    assert!(shown() == before.0 && stored(&scratch) < before.1 - 900_000);

    let (restored, folder) = restore(&scratch, &task, &[]);
    assert_has(&restored, json!({"thinned": true}));
    let names = [
        ".hg/store/data",
        "app.db",
        "app.db-wal",
        "deleted",
        "large",
        "merged",
    ];
    let written = Vec::from_iter(files(&folder).into_keys());
    assert_eq!(written, names.map(|name| folder.join(name)));
    let said = scratch.text(&["restore", task_id, "--to", "../said"]);
    assert!(said.contains("only the files that changed"), "{said}");
    let (refused, _) = restore(&scratch, &task, &["--", "noise"]);
    assert_says(&refused["message"], "all that is still kept");

    scratch.write("app.db", b"SQLite format 3\0");
    scratch.write("app.db-wal", b"\0new");
    let undone = scratch.json(&["undo", "--all", task_id]);
    assert_has(&undone, json!({"exit": 0, "merged": ["merged"]}));
    let texts = ["merged", "deleted", ".hg/store/data", "copy"].map(|path| scratch.read(path));
    assert_eq!(
        texts,
        [&lines("1", "mine"), "precious\n", "history", "(missing)"]
    );
    assert!(
        fs::read(scratch.target().join("large")).unwrap()
            == fs::read(folder.join("large")).unwrap()
    );

    // What the undo has replaced outlasts the thinning of the undo's own snapshot.
    scratch.write("later", "");
    scratch.run_command(|| {});
    let earlier = files(&scratch.target());
    scratch.thin(0, 0);
    let at = undone["restoreAt"].to_string();
    let (restored, folder) = restore(&scratch, &task, &["--at", at.trim_matches('"')]);
    assert_has(&restored, json!({"thinned": true}));
    assert_eq!(
        fs::read_to_string(folder.join("merged")).unwrap(),
        lines("theirs", "mine")
    );

    assert_has(&scratch.json(&["apply", task_id]), json!({"exit": 0}));
    assert_eq!(scratch.read("deleted"), "(missing)");
    assert_has(
        &scratch.json(&["undo", "--all", task_id]),
        json!({"exit": 0}),
    );
    assert!(files(&scratch.target()) == earlier);
    scratch.assert_clean();
}

#[test]
fn a_save_that_came_and_went_in_a_thinned_task_can_be_restored() {
    let scratch = commanded();
    let task = scratch.run_command(|| {
        scratch.write("draft", "precious\n");
        until("its snapshot", || {
            scratch.text(&["export"]).contains(r#""changed":["draft"]"#)
        });
        scratch.remove("draft");
    });
    scratch.run_command(|| scratch.write("later", ""));
    scratch.thin(0, 0);

    let export = scratch.text(&["export", id(&task)]);
    let saved = export
        .lines()
        .find(|line| line.contains(r#""changed":["draft"]"#));
    let at = saved.unwrap().parse::<Value>().unwrap()["at"]
        .as_f64()
        .unwrap()
        / 1000.0;
    let (restored, folder) = restore(&scratch, &task, &["--at", &format!("{at:.3}")]);
    assert_has(&restored, json!({"thinned": true, "count": 1}));
    assert_eq!(fs::read(folder.join("draft")).unwrap(), b"precious\n");
}

#[test]
fn thinning_that_is_killed_loses_nothing_and_is_finished_by_the_next() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    enum Place {
        Counting,
        Freeing,
    }

    let scratch = commanded();
    let plugin = scratch.config().plugin_dir;
    let place = || match journal_size(&plugin) {
        0 => None,
        1..500_000 => Some(Place::Counting),
        _ => Some(Place::Freeing),
    };
    let mut kills = Kills::new(size("THINNING_KILLS", 6), [Place::Counting, Place::Freeing]);
    while let Some((round, aim)) = kills.next_round() {
        let text = format!("Round {round}.\n");
        scratch.write("notes", &text);
        // Freeing it takes several turns, so that a kill which is slow to land still finds one.
        scratch.write("noise", noise(16 << 20));
        let task = scratch.run_command(|| scratch.remove("notes"));
        run_beside_noise(&scratch, 100_000);

        let mut thinning = scratch.start_thinning(0, 0);
        match aim {
            Aim::At(wanted) => track(&mut thinning, || place() == Some(wanted)),
            Aim::Anywhere => std::thread::sleep(Duration::from_millis(fastrand::u64(..150))),
        }
        kills.count(interrupt(&mut thinning).then(place).flatten());

        assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
        scratch.thin(0, 0);
        assert!(stored(&scratch) < 1 << 20, "round {round}");
        assert_has(&scratch.json(&["undo", id(&task)]), json!({"exit": 0}));
        assert_eq!(scratch.read("notes"), text);
    }
    kills.assert_each_place_was_hit();
    scratch.assert_clean();
}

#[test]
fn tasks_go_on_during_all_upkeep_and_keep_what_they_share_with_what_goes() {
    let scratch = commanded();
    let shared = noise(2 << 20);
    let upkeep: [&[&str]; 4] = [
        &["log", "verify"],
        &["log", "rebuild"],
        &["log", "prune", "--older-than", "0"],
        &["forget", "--yes"],
    ];
    for command in upkeep {
        scratch.write("shared", &shared);
        let old = run_beside_noise(&scratch, 12 << 20);
        scratch.remove("noise");
        let mut command = command.to_vec();
        command.extend((command[0] == "forget").then(|| id(&old)));

        // The upkeep begins beside the Task's first snapshot, and ends before the Task does.
        let upkeep = scratch.start(&command);
        let task = scratch.run_command(|| {
            scratch.remove("shared");
            assert_has(&finish(upkeep), json!({"exit": 0}));
        });
        assert_has(
            &scratch.json(&["undo", id(&task)]),
            json!({"files": ["shared"]}),
        );
        assert!(fs::read(scratch.target().join("shared")).unwrap() == shared);
    }
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
}

#[test]
fn a_task_ends_while_thinning_is_held_up() {
    let scratch = commanded().with(json!({"keep": {"wholeDays": 0}}));
    let log = store::Log::open(&scratch.config().plugin_dir).unwrap();
    let turn = log.lease(store::Leased::Thinning).unwrap();
    let tasks = [(); 3].map(|()| run_beside_noise(&scratch, 100));
    assert!(!is_thinned(&scratch, &tasks[0]));
    drop(turn);
    until("thinning", || {
        restore(&scratch, &tasks[1], &[]).0["thinned"] == true
    });
}

#[test]
fn a_dry_run_of_prune_gives_its_figures_and_drops_nothing() {
    let scratch = commanded();
    let tasks = [(); 2].map(|()| run_beside_noise(&scratch, 1_200_000));
    let size = || stored(&scratch) + scratch.path("plugin/events.db").metadata().unwrap().len();
    let prune = ["log", "prune", "--older-than", "0"];
    let dry_run = [&prune[..], &["--dry-run"]].concat();
    assert!(scratch.text(&dry_run).starts_with("Would drop"));
    let mut foreseen = scratch.json(&dry_run);
    assert!(tasks.iter().all(|task| !is_thinned(&scratch, task)));
    assert_has(&scratch.json(&["replay", "--all"]), json!({"pruned": 0}));

    let before = size();
    foreseen["dryRun"] = json!(false);
    assert_eq!(scratch.json(&prune), foreseen);
    let snapshot_bytes = foreseen["snapshotBytes"].as_u64().unwrap();
    assert!(snapshot_bytes > 2_400_000 && before - size() >= snapshot_bytes);
}

#[test]
fn forgetting_an_old_task_keeps_the_cache_of_file_times() {
    let scratch = commanded();
    let [old, newest] = [(); 2].map(|()| run_beside_noise(&scratch, 100));
    let caches = || files(&scratch.path("plugin/file-times"));
    let before = caches();
    assert_eq!(before.len(), 1);
    scratch.json(&["forget", "--yes", id(&old)]);
    assert_eq!(caches(), before);
    scratch.json(&["forget", "--yes", id(&newest)]);
    assert!(caches().is_empty());
}

#[test]
fn a_bad_bound_is_named_with_its_unit() {
    for (keep, words) in [
        (json!({"bytes": "5 GiB"}), "a whole number of bytes"),
        (json!({"wholeDays": -1}), "a whole number of days"),
        (json!({"days": 1}), "wholeDays"),
        (json!([1, 2]), "a JSON object"),
    ] {
        let refusal = commanded().with(json!({"keep": keep})).run("Work.");
        assert_has(&refusal, json!({"code": "bad_config"}));
        assert_says(&refusal["message"], words);
    }
}

#[cfg(unix)]
#[test]
fn upkeep_shows_its_progress_only_on_a_terminal() {
    let scratch = commanded();
    scratch.run_command(|| {});
    let piped = scratch.command(&["log", "verify"]).output().unwrap();
    assert!(
        piped.status.success() && piped.stderr.is_empty(),
        "{piped:?}"
    );

    // It can't get on while another process writes to the log.
    let writer = fs::File::open(scratch.path("plugin/events.db-writer")).unwrap();
    writer.lock().unwrap();
    let seat = scratch.seat(&["log", "prune", "--older-than", "0"]);
    seat.sees("Dropping the old screens");
    drop(writer);
    seat.sees("Dropped");
}
