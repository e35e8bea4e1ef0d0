//! `undo`, `apply` and `restore`. `UNDO_KILLS` sets the full size of the last test.

use std::path::Path;
use std::time::Instant;
use std::{fs, thread};

use serde_json::json;

use crate::support::kills::{Aim, Kills, interrupt, journal_size, track};
use crate::support::*;

const UNDO_ALL: &[&str] = &["undo", "--all"];
const APPLY: &[&str] = &["apply"];

fn lines(second: &str, eighth: &str) -> String {
    ["1", second, "3", "4", "5", "6", "7", eighth, "9", ""].join("\r\n")
}

#[test]
fn later_edits_stay_and_what_an_undo_overwrites_can_be_had_back() {
    let scratch = commanded();
    scratch.write("src/a.txt", lines("2", "8"));
    let task = scratch.run_command(|| scratch.write("src/a.txt", lines("two", "8")));
    scratch.write("src/a.txt", lines("two", "eight"));
    assert_has(
        &scratch.json(&["undo", "--all", "--dry-run"]),
        json!({"merged": ["src/a.txt"], "restoreAt": null}),
    );
    assert_eq!(scratch.read("src/a.txt"), lines("two", "eight"));

    let mut in_src = scratch.command(&["undo", "--json", "--", "a.txt"]);
    let undone = parse(
        &in_src
            .current_dir(scratch.target().join("src"))
            .output()
            .unwrap(),
    );
    assert_eq!(scratch.read("src/a.txt"), lines("2", "eight"));
    assert_has(&scratch.json(&["undo"]), json!({"files": [], "exit": 0}));

    let at = undone["restoreAt"].as_str().unwrap();
    assert_has(
        &scratch.json(&[
            "restore",
            id(&task),
            "--at",
            at,
            "--to",
            "../then",
            "--",
            "src",
        ]),
        json!({"count": 1}),
    );
    assert_eq!(scratch.read("../then/src/a.txt"), lines("two", "eight"));
    // An undo records only its own files, so any other time is one of the Task's.
    scratch.json(&["restore", "--at", "1h", "--to", "../end"]);
    assert_eq!(scratch.read("../end/src/a.txt"), lines("two", "8"));
    assert_eq!(scratch.read("../end/README.md"), scratch.read("README.md"));
    assert_has(
        &scratch.json(&["restore", "--to", "../then"]),
        json!({"code": "bad_path"}),
    );

    scratch.json(&["apply"]);
    assert_eq!(scratch.read("src/a.txt"), lines("two", "eight"));
    assert_has(
        &scratch.json(&["undo", "--", "src/b.txt"]),
        json!({"code": "bad_path", "exit": 2}),
    );
    scratch.assert_clean();
}

#[test]
fn it_is_refused_while_a_task_runs_and_never_guesses_at_another_project() {
    let scratch = commanded();
    let first = scratch.run_command(|| scratch.write("a.txt", "a"));
    scratch.run_command(|| {
        scratch.write("b.txt", "so far\n");
        assert_has(
            &scratch.json(&["undo", id(&first)]),
            json!({"code": "target_busy", "exit": 2}),
        );
        assert!(scratch.text(&["diff"]).contains("+so far"));
    });

    fs::create_dir(scratch.path("elsewhere")).unwrap();
    let mut elsewhere = scratch.command(&["undo", "--json"]);
    assert_has(
        &parse(
            &elsewhere
                .current_dir(scratch.path("elsewhere"))
                .output()
                .unwrap(),
        ),
        json!({"code": "unknown_task"}),
    );
    assert_eq!(
        [scratch.read("a.txt"), scratch.read("b.txt")],
        ["a", "so far\n"]
    );
}

/// Windows lets nobody delete the folder in which a program runs.
#[cfg(unix)]
#[test]
fn a_target_that_the_task_deleted_comes_back() {
    let scratch = commanded();
    let task = scratch.run_command(|| fs::remove_dir_all(scratch.target()).unwrap());
    assert_has(
        &scratch.json_outside(&["undo", id(&task)]),
        json!({"exit": 0}),
    );
    assert_eq!(scratch.read("README.md"), "# This is a demo\n");
}

#[test]
fn read_only_files_long_paths_and_changes_of_case_come_back() {
    let scratch = commanded();
    let long = ["a folder with a long name"; 14].join("/") + "/file.txt";
    let set_read_only = |is_read_only| {
        let path = scratch.target().join("locked.txt");
        let mut permissions = path.metadata().unwrap().permissions();
        permissions.set_readonly(is_read_only);
        fs::set_permissions(path, permissions).unwrap();
    };
    for path in ["locked.txt", "Name.txt", "Folder/inner.txt", &long] {
        scratch.write(path, "mine");
    }
    set_read_only(true);
    let before = files(&scratch.target());
    scratch.run_command(|| {
        set_read_only(false);
        scratch.write("locked.txt", "theirs");
        set_read_only(true);
        scratch.write(&long, "theirs");
        for name in ["Name.txt", "Folder"] {
            scratch.rename(name, "between");
            scratch.rename("between", &name.to_uppercase());
        }
    });
    let after = files(&scratch.target());

    for (command, wanted) in [(UNDO_ALL, before), (APPLY, after)] {
        assert_has(&scratch.json(command), json!({"exit": 0}));
        assert_eq!(files(&scratch.target()), wanted);
        assert!(
            scratch
                .target()
                .join("locked.txt")
                .metadata()
                .unwrap()
                .permissions()
                .readonly()
        );
    }
}

#[cfg(windows)]
#[test]
fn a_file_that_an_editor_holds_open_stops_the_whole_undo_or_is_named() {
    use std::os::windows::fs::OpenOptionsExt;

    const SHARE_READ: u32 = 1;
    let scratch = commanded();
    let hold = |share| {
        fs::File::options()
            .read(true)
            .share_mode(share)
            .open(scratch.target().join("open.txt"))
            .unwrap()
    };
    scratch.write("open.txt", "mine");
    scratch.run_command(|| {
        scratch.write("a.txt", "theirs");
        scratch.write("open.txt", "theirs");
    });
    for share in [SHARE_READ, 0] {
        let _editor = hold(share);
        assert_says(&scratch.json(UNDO_ALL)["message"], "open.txt");
        assert_eq!(scratch.read("a.txt"), "theirs");
    }
    assert_has(
        &scratch.json(UNDO_ALL),
        json!({"files": ["a.txt", "open.txt"]}),
    );

    scratch.write("open.txt", "unreadable");
    let editor = hold(0);
    let result = scratch.run_command(|| {
        drop(editor);
        scratch.write("open.txt", "theirs");
    });
    assert_has(&result, json!({"unprotected": ["open.txt"], "changes": []}));
}

#[cfg(unix)]
#[test]
fn no_link_is_followed_out_of_the_target() {
    let scratch = commanded();
    scratch.write("src/a.txt", "mine");
    scratch.run_command(|| scratch.remove("src"));
    fs::create_dir(scratch.path("outside")).unwrap();
    for name in ["src", ".pi-freebuff-drafts"] {
        std::os::unix::fs::symlink("../outside", scratch.target().join(name)).unwrap();
    }
    assert_has(&scratch.json(&["undo"]), json!({"code": "conflict"}));

    fs::remove_file(scratch.target().join("src")).unwrap();
    assert_has(&scratch.json(&["undo"]), json!({"files": ["src/a.txt"]}));
    assert!(files(&scratch.path("outside")).is_empty());
}

/// Where a kill could do harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// A snapshot's contents are being stored.
    Snapshot,
    /// The drafts are being written, and no file has been replaced yet.
    Drafts,
    /// An undo has replaced some files, and not others.
    HalfUndone,
    /// The same, for an apply.
    HalfApplied,
}

/// By its folder's listing. On Windows any other look opens the file, and may stop its replacement.
fn listed_size(file: &Path) -> Option<u64> {
    let mut entries = fs::read_dir(file.parent()?).ok()?.flatten();
    let entry = entries.find(|entry| entry.path() == file)?;
    Some(entry.metadata().ok()?.len())
}

#[test]
fn a_kill_tears_no_file_and_a_second_try_finishes() {
    use Place::{Drafts, HalfApplied, HalfUndone, Snapshot};

    let scratch = commanded();
    let mut rng = fastrand::Rng::with_seed(1);
    let fill = |word: &str| {
        for number in 0..150 {
            scratch.write(
                &format!("{}/{number}.txt", number % 7),
                format!("{word} {number}\n").repeat(2000),
            );
        }
        scratch.write("merged.txt", lines(word, "8"));
    };
    fill("mine");
    scratch.write("swap", "a file");
    let task = scratch.run_command(|| {
        fill("theirs");
        fs::remove_file(scratch.target().join("swap")).unwrap();
        scratch.write("swap/inner", "now in a folder");
    });
    scratch.write("merged.txt", lines("theirs", "later"));
    let applied = files(&scratch.target());
    let started = Instant::now();
    let undo = ["undo", "--all", id(&task)];
    let apply = ["apply", id(&task)];
    scratch.json(&undo);
    let whole_undo = started.elapsed();
    let undone = files(&scratch.target());

    let plugin = scratch.config().plugin_dir;
    let has_journal = || journal_size(&plugin) > 0;
    let drafts = scratch.target().join(".pi-freebuff-drafts");
    let first_file = scratch.target().join("0").join("0.txt");
    let mut is_applied = false;
    let places = [Snapshot, Drafts, HalfUndone, HalfApplied];
    let mut kills = Kills::new(size("UNDO_KILLS", 12), places);
    while let Some((round, aim)) = kills.next_round() {
        let undoes = match aim {
            Aim::At(HalfUndone) => true,
            Aim::At(HalfApplied) => false,
            _ => is_applied,
        };
        let (command, opposite, wanted) = if undoes {
            (&undo[..], &apply[..], &undone)
        } else {
            (&apply[..], &undo[..], &applied)
        };
        if undoes != is_applied {
            assert_has(&scratch.json(opposite), json!({"exit": 0}));
        }
        // An earlier kill can leave an empty one behind.
        let had_journal = has_journal();
        let earlier_starts = scratch.started().len();
        let old_size = listed_size(&first_file);

        // Some kills are of a Task, whose first snapshot has a new file to store.
        let is_task = aim == Aim::At(Snapshot) || (aim == Aim::Anywhere && round % 4 == 3);
        let mut process = if is_task {
            let mut noise = vec![0; 4 << 20];
            rng.fill(&mut noise);
            scratch.write("new", noise);
            scratch.start(&["run", "Work."])
        } else {
            scratch.start(command)
        };
        match aim {
            Aim::Anywhere => thread::sleep(whole_undo.mul_f64(rng.f64() * 1.1)),
            // A Task that has got as far as freebuff would wait there for ever.
            Aim::At(Snapshot) => track(&mut process, || {
                has_journal() || scratch.started().len() > earlier_starts
            }),
            Aim::At(Drafts) => track(&mut process, || drafts.exists()),
            Aim::At(HalfUndone | HalfApplied) => {
                track(&mut process, || listed_size(&first_file) != old_size);
            }
        }
        let was_running = interrupt(&mut process);
        if is_task {
            fs::remove_file(scratch.target().join("new")).unwrap();
        }

        let mut now = files(&scratch.target());
        now.retain(|path, _| !path.starts_with(&drafts));
        for (path, bytes) in &now {
            let is_whole = [applied.get(path), undone.get(path)].contains(&Some(bytes));
            assert!(is_whole, "{path:?} is torn");
        }
        kills.count(if !was_running {
            None
        } else if now != applied && now != undone {
            Some(if undoes { HalfUndone } else { HalfApplied })
        } else if drafts.exists() && now != *wanted {
            Some(Drafts)
        } else {
            (has_journal() && !had_journal).then_some(Snapshot)
        });

        assert_has(&scratch.json(command), json!({"exit": 0}));
        assert!(files(&scratch.target()) == *wanted, "round {round}");
        is_applied = !undoes;
    }
    kills.assert_each_place_was_hit();
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
}
