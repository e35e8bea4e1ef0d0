//! What a job's result says of ignored folders, and what its undo does with them.

use std::fs;

use machine::files::{ChangeKind, Work};

use super::{Session, listing, overwrite, write};
use crate::files::tests::Scene;

const NOTES: &str = "first of the notes\nsecond thought, longer\n";

fn scene() -> Scene {
    let scene = Scene::new();
    scene.write(".gitignore", "data*/\ndist/\n");
    scene
}

fn changes(work: &Work) -> Vec<(&str, ChangeKind)> {
    let changes = work.changes.iter();
    changes
        .map(|change| (&*change.path, change.change))
        .collect()
}

fn remove(job: &Session, path: &str) {
    let place = job.root.join(path);
    fs::remove_dir_all(&place)
        .or_else(|_| fs::remove_file(&place))
        .unwrap();
}

#[test]
fn a_deleted_folder_is_named_once_and_comes_back_whole() {
    let scene = scene();
    scene.fill("data/raw/a", 30, NOTES);
    scene.fill("data/raw/b", 30, b"\0binary");
    scene.write("data/stays", "");
    let before = listing(&scene.root);
    let mut job = Session::begin(&scene);
    job.command(|job| remove(job, "data/raw"));

    let work = job.end();
    assert_eq!(work.lost_work, ["data/raw"]);
    assert_eq!(changes(&work), [("data/raw", ChangeKind::Deleted)]);
    assert!(work.changed_files.is_empty() && work.unprotected.is_empty());
    assert!(job.patch().is_empty());
    job.write_back(machine::files::Direction::Undo, false, &["data/raw"])
        .unwrap();
    assert_eq!(listing(&scene.root), before);
    job.apply().unwrap();
    assert!(!scene.root.join("data/raw").exists());
    job.assert_replays();
}

#[test]
fn a_rebuild_is_one_change_and_no_loss_and_hides_none() {
    let scene = scene();
    scene.fill("dist/old", 30, "compiled before");
    scene.write("notes", NOTES);
    scene.write("dist/notes", NOTES);
    let mut job = Session::begin(&scene);
    job.tool("dist/by hand", overwrite("text")).command(|job| {
        remove(job, "dist/old");
        remove(job, "notes");
        scene.fill("dist/new", 30, "compiled now");
    });

    let work = job.end();
    assert_eq!(work.lost_work, ["notes"]);
    let expected = [
        ("dist", ChangeKind::Modified),
        ("dist/by hand", ChangeKind::Added),
        ("notes", ChangeKind::Deleted),
    ];
    assert_eq!(changes(&work), expected);
}

#[test]
fn a_move_is_no_loss_even_into_a_new_ignored_folder() {
    for to in ["data/moved", "data-old"] {
        let scene = scene();
        scene.write("data/raw/deep/notes", NOTES);
        let mut job = Session::begin(&scene);
        job.command(|job| fs::rename(job.root.join("data/raw"), job.root.join(to)).unwrap());
        assert_eq!(job.end().lost_work, [""; 0], "{to}");
    }
}

#[test]
fn in_an_ignored_folder_only_a_file_of_settings_can_lose_a_value() {
    let scene = scene();
    let names = ["data/client.ts", "data/secrets.json"];
    for name in names {
        scene.write(name, format!("{NOTES}key: {name}\n"));
    }
    let mut job = Session::begin(&scene);
    job.command(|job| {
        names
            .iter()
            .for_each(|name| write(&job.root.join(name), NOTES))
    });
    assert_eq!(job.end().lost_work, ["data/secrets.json"]);
}

#[test]
fn only_the_text_that_ignored_files_alone_have_is_hidden() {
    let scene = scene();
    scene.write("data/key", "hidden words");
    scene.write("page", "public words");
    scene.write("dist/page", "public words");
    let mut job = Session::begin(&scene);
    job.command(|job| {
        fs::copy(job.root.join("data/key"), job.root.join("copied key")).unwrap();
        fs::copy(job.root.join("page"), job.root.join("copied page")).unwrap();
        write(&job.root.join(".gitignore"), "");
        write(&job.root.join("data/key"), "other hidden words");
    });
    job.end();
    let patch = String::from_utf8(job.patch()).unwrap();
    assert!(patch.contains("+public words") && !patch.contains("hidden"));
}

#[test]
fn a_save_in_a_folder_that_is_then_left_out_does_not_look_deleted() {
    for (folder, rules) in [("data", "data/"), ("new", "new/")] {
        let scene = Scene::with_small_budget();
        scene.write(".gitignore", "data/");
        scene.write("data/old", "mine");
        let mut job = Session::begin(&scene);
        let saved = format!("{folder}/saved");
        job.save(&saved, NOTES).look().command(|job| {
            write(&job.root.join(".gitignore"), rules);
            scene.fill(folder, 30, "output");
        });

        let work = job.end();
        assert_eq!(work.unprotected, [folder]);
        assert!(work.lost_work.iter().all(|path| !path.starts_with(folder)));
        assert!(changes(&work).iter().all(|&(path, _)| path == ".gitignore"));
        job.undo_all().unwrap();
        assert_eq!(job.read(&saved).unwrap(), NOTES);
    }
}

#[test]
fn what_was_past_the_budget_is_named_once_and_the_rest_comes_back() {
    let scene = Scene::with_small_budget();
    scene.write(".gitignore", "data/");
    scene.write("data/labels.csv", NOTES);
    scene.fill("data/videos", 30, [0; 200]);
    let mut job = Session::begin(&scene);
    job.command(|job| remove(job, "data"));

    let work = job.end();
    assert_eq!(work.lost_work, ["data/labels.csv"]);
    assert_eq!(work.unprotected, ["data/videos"]);
    job.undo().unwrap();
    assert_eq!(job.read("data/labels.csv").unwrap(), NOTES);
}
