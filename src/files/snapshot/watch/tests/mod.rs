//! What watching does to snapshots, and what becomes of changes with no report.

// Wine reports changes in a renamed folder under its old name, and now and then misses a folder.
#[cfg(unix)]
mod random;
mod watched;

use std::fs;
use std::sync::Arc;

use machine::files::Scope::{Everything, Reported, Saves};
use notify::event::Flag;
use notify::{Event, EventKind};

use self::watched::Watched;
use super::inbox::MOST_PATHS;
use crate::files::TreePathBuf;
use crate::files::tests::Scene;

fn names(paths: &[TreePathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string()).collect()
}

#[test]
fn a_change_with_no_report_waits_for_a_whole_snapshot_which_names_it() {
    let mut watched = Watched::with(&["gone", "src/missed", "src/seen"]);
    watched.scene.write("src/missed", "second");
    watched.scene.write("new/file", "second");
    fs::remove_file(watched.scene.root.join("gone")).unwrap();
    watched.drop_reports();
    watched.scene.write("src/seen", "second");
    assert!(!watched.take(Reported).is_whole);
    assert_eq!(watched.changed, ["src/seen"]);

    watched.scene.write("src/seen", "third");
    watched.scene.write("other/file", "third");
    let last = watched.take(Everything);
    watched.assert_up_to_date();
    assert_eq!(
        names(&last.unreported),
        ["gone", "new", "new/file", "src/missed"]
    );
}

#[test]
fn nothing_is_unreported_right_after_a_whole_snapshot() {
    let mut watched = Watched::with(&["file"]);
    watched.take(Everything);
    watched.scene.write("file", "second");
    watched.drop_reports();
    assert_eq!(watched.take(Everything).unreported, []);
    assert_eq!(watched.changed, ["file"]);
}

#[test]
fn an_overflow_or_an_error_makes_the_next_snapshot_whole_and_watching_goes_on() {
    let overflow = Ok(Event::new(EventKind::Other).set_flag(Flag::Rescan));
    for event in [overflow, Err(notify::Error::generic("failed"))] {
        let mut watched = Watched::with(&["src/file"]);
        watched.rename("src", "old");
        watched.scene.write("src/file", "second");
        watched.drop_reports();
        watched.saves();

        watched.watch().inbox.receive(event);
        assert_eq!(watched.saves(), 1);
        let taken = watched.take(Saves);
        assert!(taken.is_whole);
        assert_eq!(names(&taken.unreported), ["old", "old/file", "src/file"]);

        watched.scene.write("src/file", "third");
        assert!(!watched.take(Saves).is_whole);
        assert_eq!(watched.changed, ["src/file"]);
    }
}

#[test]
fn too_many_reports_make_the_next_snapshot_whole() {
    let mut watched = Watched::with(&[]);
    for number in 0..=MOST_PATHS {
        watched.report(&format!("many-{number}.log"));
    }
    assert_eq!(watched.watch().inbox.paths().len(), MOST_PATHS);
    assert!(watched.take_now(Reported, &[]).is_whole);
}

#[test]
fn with_no_watcher_each_snapshot_is_whole() {
    let mut watched = Watched::with(&["file"]);
    watched.watch().give_up();
    for (text, unreported) in [("second", &["file"][..]), ("third", &[])] {
        watched.scene.write("file", text);
        let taken = watched.take_now(Saves, &[]);
        assert!(taken.is_whole);
        assert_eq!(watched.changed, ["file"]);
        assert_eq!(names(&taken.unreported), unreported);
    }
}

#[test]
fn saves_leave_ignored_and_large_files_to_the_next_snapshot() {
    let mut watched = Watched::with(&["app/code", "app/old.log", "server.log"]);
    watched.rename("app", "server");
    watched.scene.write("server.log", "second");
    watched.scene.write("large", vec![0; (1 << 20) + 1]);
    watched.scene.write("small", vec![0; 1 << 20]);
    watched.scene.write(".next/output", "");
    watched.scene.write(".jj/state", "");
    assert!(!watched.take(Saves).is_whole);
    assert_eq!(
        watched.changed,
        ["app/code", "server", "server/code", "small"]
    );

    watched.take_now(Saves, &["server.log"]);
    assert_eq!(watched.changed, ["server.log"]);

    assert!(!watched.take(Reported).is_whole);
    let left = [
        ".jj",
        ".jj/state",
        ".next",
        "app",
        "app/old.log",
        "large",
        "server/old.log",
    ];
    assert_eq!(watched.changed, left);
    watched.assert_up_to_date();
}

#[test]
fn what_saves_leave_still_counts_as_reported() {
    let mut watched = Watched::with(&[]);
    watched.scene.write("server.log", "");
    watched.take(Saves);
    assert_eq!(watched.take(Everything).unreported, []);
    assert_eq!(watched.changed, ["server.log"]);
}

#[test]
fn only_a_save_is_announced_and_only_once_for_each_snapshot() {
    let mut watched = Watched::with(&[".git/HEAD", ".hg/state", ".next/old", "src/code"]);
    watched.scene.write("large", vec![0; 2 << 20]);
    watched.take(Reported);
    watched.saves();

    for path in [
        "server.log",
        "src/debug.log",
        ".next/old",
        ".next/new/file",
        "src/.next/file",
        ".git/index",
        ".hg/state",
        ".jj/repo/state",
        ".svn/state",
        ".pi-freebuff-drafts/1",
    ] {
        watched.scene.write(path, "second");
        assert_eq!(watched.saves(), 0, "{path}");
    }
    let large = fs::File::options()
        .write(true)
        .open(watched.scene.root.join("large"));
    large.unwrap().set_len(3 << 20).unwrap();
    fs::remove_dir_all(watched.scene.root.join(".next")).unwrap();
    assert!(!watched.take(Reported).is_whole);
    assert_eq!(watched.saves(), 0);

    for text in ["second", "third"] {
        watched.scene.write("src/code", text);
        watched.scene.write("src/new", text);
        assert_eq!(watched.saves(), 1);
        watched.take(Saves);
    }
}

#[test]
fn a_file_that_a_program_keeps_rewriting_is_no_save_until_the_next_whole_snapshot() {
    let mut watched = Watched::with(&["code"]);
    let rewrite = |watched: &mut Watched, byte: u8| {
        watched.scene.write("output", vec![byte; 1 << 20]);
        (watched.saves(), watched.take(Saves).id)
    };
    let (saves, last) = (0..32)
        .map(|byte| rewrite(&mut watched, byte))
        .last()
        .unwrap();
    assert_eq!(saves, 1);
    assert_eq!(rewrite(&mut watched, 32), (0, last.clone()));
    assert_ne!(watched.take(Reported).id, last);

    watched.scene.write("code", "saved");
    assert_eq!(watched.saves(), 1);
    watched.take(Everything);
    assert_eq!(rewrite(&mut watched, 33).0, 1);
}

#[test]
fn a_folder_that_is_ignored_by_now_is_no_longer_watched() {
    let mut watched = Watched::with(&["out/deep/file"]);
    watched.scene.write(".gitignore", "*.log\nout/\n");
    assert!(watched.take(Saves).is_whole);
    watched.saves();
    watched.scene.write("out/deep/file", "second");
    watched.scene.write("out/file", "second");
    assert_eq!(watched.saves(), 0);
}

/// A job in a Target whose ignored folder `build` is held.
fn with_held_folder(scene: Scene) -> Watched {
    let mut watched = Watched::of(scene, &["build/old", "code"]);
    let first = watched.take(Everything).id;
    watched.scene.snapshotter.follow(&first).unwrap();
    watched.saves();
    watched
}

#[test]
fn a_dev_servers_writes_are_no_saves_and_soon_wait_for_a_whole_snapshot() {
    let mut watched = with_held_folder(Scene::new());
    for (number, is_stored) in [(0, true), (1, true), (2, false)] {
        let path = format!("build/bundle-{number}");
        watched.scene.write(&path, vec![number; 16 << 20]);
        assert_eq!(watched.saves(), 0);
        assert!(!watched.take(Reported).is_whole);
        assert_eq!(watched.changed == [path], is_stored);
    }

    fs::remove_file(watched.scene.root.join("build/old")).unwrap();
    watched.scene.write("build/by a tool", "");
    watched.await_reports();
    watched.take_now(Reported, &["build/by a tool"]);
    assert_eq!(watched.changed, ["build/by a tool", "build/old"]);
    let last = watched.take(Everything);
    assert_eq!(watched.changed, ["build/bundle-2"]);
    // Another system may report a write late.
    if cfg!(target_os = "linux") {
        assert_eq!(names(&last.unreported), ["build/bundle-2"]);
    }
}

#[test]
fn a_held_folder_can_outgrow_its_room_between_two_steps() {
    let mut watched = with_held_folder(Scene::with_small_budget());
    watched.scene.write("build/large", [0; 101]);
    assert!(!watched.take(Reported).is_whole);
    watched.assert_up_to_date();
    watched.scene.fill("build", 30, "");
    watched.take(Reported);
    watched.assert_up_to_date();

    watched.scene.write("build/old", "second");
    watched.scene.write("build/more", "");
    assert!(!watched.take(Reported).is_whole);
    assert_eq!(watched.changed, ["build/old"]);
}

#[cfg(target_os = "linux")]
#[test]
fn only_so_many_ignored_folders_are_watched() {
    let scene = Scene::new();
    for number in 1..super::system::MOST_IGNORED {
        fs::create_dir_all(scene.root.join(format!("build/{number}"))).unwrap();
    }
    scene.write("build/1/deep/file", "first");
    scene.write("src/a/deep/file", "first");
    let mut watched = with_held_folder(scene);
    for path in ["build/1/deep/file", "build/2/file", "src/a/deep/file"] {
        watched.scene.write(path, "second");
    }
    watched.take(Reported);
    assert_eq!(watched.changed, ["build/2/file", "src/a/deep/file"]);
    let last = watched.take(Everything);
    assert_eq!(names(&last.unreported), ["build/1/deep/file"]);
}

#[cfg(unix)]
#[test]
fn a_tracked_file_in_an_ignored_folder_is_a_save() {
    let scene = Scene::new();
    scene.write(".next/deep/tracked", "first");
    for arguments in [&["init", "-q"][..], &["add", "."]] {
        let mut git = std::process::Command::new("git");
        let status = git.args(arguments).current_dir(&scene.root).status();
        assert!(status.unwrap().success());
    }
    let mut watched = Watched::of(scene, &[]);
    watched.scene.write(".next/deep/output", "second");
    assert_eq!(watched.saves(), 0);
    watched.scene.write(".next/deep/tracked", "second");
    assert_eq!(watched.saves(), 1);
    assert!(!watched.take(Saves).is_whole);
    assert_eq!(watched.changed, [".next/deep/tracked"]);
}

#[test]
fn a_path_that_the_caller_names_needs_no_report() {
    let mut watched = Watched::with(&["file"]);
    watched.scene.write("file", "second");
    watched.scene.write("new/deep/named", "second");
    watched.scene.write("new/beside", "second");
    watched.drop_reports();
    let also = [".next/skipped", "file", "missing/file", "new/deep/named"];
    assert!(!watched.take_now(Saves, &also).is_whole);
    watched.assert_up_to_date();
}

#[test]
fn a_report_in_another_case_or_by_a_short_name_finds_its_file() {
    let files = ["Long folder/file", "src/Gone for good", "src/Änderung"];
    for (file, report) in files
        .into_iter()
        .zip(["LONGFO~1/file", "src/GONEFO~1", "SRC/änderung"])
    {
        let mut watched = Watched::with(&files);
        fs::remove_file(watched.scene.root.join(file)).unwrap();
        watched.drop_reports();
        watched.report(report);
        watched.take(Reported);
        assert_eq!(watched.changed, [file]);
    }
}

#[test]
fn only_following_an_older_snapshot_makes_the_next_one_whole() {
    let mut watched = Watched::with(&["file"]);
    let first = watched.take(Everything).id;
    watched.scene.snapshotter.follow(&first).unwrap();
    watched.scene.write("file", "second");
    assert!(!watched.take(Reported).is_whole);
    watched.scene.snapshotter.follow(&first).unwrap();
    assert!(watched.take(Reported).is_whole);
    watched.scene.snapshotter.followed.clear();
    assert!(watched.take(Reported).is_whole);
}

#[cfg(unix)]
#[test]
fn a_target_that_is_replaced_is_watched_anew() {
    let mut watched = Watched::with(&["old"]);
    let root = watched.scene.root.clone();
    fs::rename(&root, root.with_file_name("moved")).unwrap();
    assert!(watched.take_now(Reported, &[]).is_whole);
    assert_eq!(watched.tree.entries, []);

    watched.scene.write("new", "");
    assert!(watched.take_now(Reported, &[]).is_whole);
    watched.scene.write("new", "second");
    assert!(!watched.take(Reported).is_whole);
    watched.assert_up_to_date();
}

#[test]
fn a_snapshot_that_fails_keeps_its_reports() {
    let mut watched = Watched::with(&["file"]);
    watched.scene.write("file", "second");
    watched.await_reports();
    let snapshotter = &mut watched.scene.snapshotter;
    snapshotter.give_up_at(Arc::new(true.into()));
    snapshotter.take_within(Reported, &[]).unwrap_err();
    snapshotter.give_up_at(Arc::default());
    assert!(!watched.take(Reported).is_whole);
    assert_eq!(watched.changed, ["file"]);
}

#[test]
fn reported_files_count_towards_the_limits() {
    let mut watched = Watched::of(Scene::with_small_limits(), &["a", "b", "c"]);
    let first = watched.take(Everything).id;
    watched.scene.snapshotter.follow(&first).unwrap();
    watched.scene.write("new/file", "");
    assert!(watched.take(Reported).is_whole);
    assert_eq!(watched.changed, ["new"]);
}

#[test]
fn a_snapshot_that_finds_no_change_writes_nothing() {
    let mut watched = Watched::with(&["file"]);
    let contents = watched.scene.snapshotter.dir.contents();
    let before = fs::read(&contents).unwrap();
    watched.scene.write("file", "first");
    for scope in [Saves, Reported, Everything] {
        watched.take(scope);
    }
    // The file's header counts the transactions that wrote to it.
    assert!(fs::read(&contents).unwrap() == before);
}
