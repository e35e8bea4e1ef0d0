//! What snapshots hold of ignored folders, with a budget of a few entries and bytes.

use std::fs;
use std::sync::Arc;

use super::PastBudget;
use crate::files::tests::Scene;
use crate::files::{Node, Tree, TreePath};

/// Every folder in its root is ignored.
fn scene() -> Scene {
    let scene = Scene::with_small_budget();
    scene.write(".gitignore", "/*/\n");
    scene
}

fn take(scene: &mut Scene) -> Arc<Tree> {
    let id = scene.snapshotter.take().unwrap();
    scene.snapshotter.tree(&id).unwrap()
}

fn begin_job(scene: &mut Scene) -> Arc<Tree> {
    let id = scene.snapshotter.take().unwrap();
    scene.snapshotter.follow(&id).unwrap();
    scene.snapshotter.tree(&id).unwrap()
}

fn paths(tree: &Tree, is_wanted: impl Fn(Node) -> bool) -> Vec<String> {
    let entries = tree.entries.iter().filter(|entry| is_wanted(entry.node));
    entries.map(|entry| entry.path.to_string()).collect()
}

fn left_out(tree: &Tree) -> Vec<String> {
    paths(tree, Node::is_opaque)
}

fn holds(tree: &Tree, path: &str) -> bool {
    tree.held(TreePath::new(path)).is_some()
}

fn past_budget(scene: &Scene) -> Vec<String> {
    let all = PastBudget::all(&scene.snapshotter.dir).into_iter();
    all.flat_map(|past| past.folders).collect()
}

#[test]
fn the_smallest_folders_are_held_and_output_comes_last() {
    let mut scene = scene();
    for (folder, files) in [("a", 25), ("b", 18), ("c", 12), ("dist", 11)] {
        scene.fill(folder, files, "");
    }
    assert_eq!(left_out(&take(&mut scene)), ["a", "dist"]);
    assert_eq!(past_budget(&scene), ["a", "dist"]);

    fs::remove_dir_all(scene.root.join("b")).unwrap();
    fs::remove_dir_all(scene.root.join("c")).unwrap();
    assert_eq!(left_out(&take(&mut scene)), [""; 0]);
    assert_eq!(past_budget(&scene), [""; 0]);
}

#[test]
fn what_a_tool_can_make_again_is_left_out_and_takes_no_room() {
    let mut scene = scene();
    scene.write(".gitignore", "/*/\n!/env/\n");
    for folder in ["node_modules", "target", "data/cache", "data/node_modules"] {
        scene.fill(folder, 50, "");
    }
    scene.write("target/CACHEDIR.TAG", "");
    scene.write("data/cache/CACHEDIR.TAG", "");
    scene.fill("data", 30, "");
    scene.write("env/pyvenv.cfg", "");
    scene.write("env/.gitignore", "*");
    scene.write("env/lib/module", "");
    let expected = [
        "data/cache",
        "data/node_modules",
        "env/lib",
        "node_modules",
        "target",
    ];
    assert_eq!(left_out(&take(&mut scene)), expected);
    assert_eq!(past_budget(&scene), [""; 0]);
}

#[test]
fn the_small_parts_of_a_huge_folder_are_held() {
    let mut scene = scene();
    scene.fill("data/images/cats", 50, "");
    scene.fill("data/images/dogs", 50, "");
    scene.write("data/labels.csv", "precious");
    scene.write("data/notes/deep/today", "precious");
    let tree = take(&mut scene);
    assert!(holds(&tree, "data/labels.csv") && holds(&tree, "data/notes/deep/today"));
    assert_eq!(left_out(&tree), ["data/images/cats", "data/images/dogs"]);
    assert_eq!(past_budget(&scene), ["data/images"]);
}

#[test]
fn of_a_folder_with_too_many_bytes_the_smallest_files_are_read() {
    let mut scene = scene();
    scene.write("model/weights", [0; 900]);
    scene.write("data/labels.csv", "precious");
    scene.fill("data/raw", 2, [0; 500]);
    scene.write("out/report", "precious");
    scene.write("out/program", [0; 60]);
    let tree = take(&mut scene);
    assert_eq!(left_out(&tree), ["data/raw/0", "data/raw/1", "out/program"]);
    assert_eq!(past_budget(&scene), ["data/raw", "out"]);
}

#[test]
fn a_folder_that_was_counted_is_not_listed_again_until_it_changes() {
    let mut scene = scene();
    scene.fill("data", 50, "");
    let notes = scene.snapshotter.dir.past_budget();
    let note = || {
        fs::read_dir(&notes)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    };
    // A folder's times say nothing while they are new.
    while {
        take(&mut scene);
        !fs::read_to_string(note()).unwrap().contains("AtLeast")
    } {}

    // With a larger budget it is held only if it is listed, and the note says that it is too wide.
    let counted = fs::read_to_string(note()).unwrap();
    fs::write(note(), counted.replace(":41}", ":999}")).unwrap();
    scene.snapshotter.limits.ignored.whole.entries = 100;
    assert_eq!(left_out(&take(&mut scene)), ["data"]);
    scene.write("data/one more", "");
    assert_eq!(left_out(&take(&mut scene)), [""; 0]);
}

#[test]
fn ignored_folders_never_make_a_target_too_large() {
    let mut scene = Scene::with_small_limits();
    scene.write(".gitignore", "data/");
    scene.fill("data", 30, "ten bytes.");
    assert!(holds(&begin_job(&mut scene), "data/29"));
    scene.fill("data/more", 30, "ten bytes.");
    assert!(holds(&take(&mut scene), "data/more/29"));
}

#[test]
fn a_job_keeps_to_its_first_choice() {
    let mut scene = scene();
    scene.fill("huge", 50, "");
    scene.write("data/large", [0; 2000]);
    let first = begin_job(&mut scene);

    (1..50).for_each(|file| fs::remove_file(scene.root.join(format!("huge/{file}"))).unwrap());
    scene.write("data/large", "small");
    scene.write("new/file", "");
    scene.write("data/new/file", "");
    scene.write("data/venv/pyvenv.cfg", "");
    let last = take(&mut scene);
    assert_eq!(left_out(&last), ["data/large", "data/venv", "huge", "new"]);
    assert!(holds(&last, "data/new/file") && !holds(&first, "data/large"));
}

#[test]
fn a_folder_that_outgrows_its_room_keeps_its_old_files_and_costs_no_other_folder() {
    let mut scene = scene();
    for path in ["data/old", "data/quiet/old", "notes/old"] {
        scene.write(path, "first");
    }
    begin_job(&mut scene);
    scene.fill("data", 30, "");
    scene.write("data/old", "second");
    scene.write("notes/new", "");

    let last = take(&mut scene);
    assert_eq!(left_out(&last), ["data"]);
    let files = paths(&last, |node| node.content().is_some());
    assert_eq!(
        files[1..],
        ["data/old", "data/quiet/old", "notes/new", "notes/old"]
    );
}

#[test]
fn new_bytes_are_read_while_there_is_room_and_a_move_needs_none() {
    let mut scene = scene();
    scene.write("data/old", [1; 800]);
    scene.write("data/log", "short");
    begin_job(&mut scene);
    fs::rename(scene.root.join("data/old"), scene.root.join("data/moved")).unwrap();
    scene.write("data/log", [2; 900]);
    scene.write("data/new", "small");
    assert_eq!(left_out(&take(&mut scene)), ["data/log"]);
}

#[test]
fn what_a_clone_in_an_ignored_folder_has_is_ignored_too() {
    let mut scene = scene();
    scene.write("keys/.git/HEAD", "");
    scene.write("keys/.gitignore", "!*");
    scene.write("keys/deep/key", "secret");
    let tree = take(&mut scene);
    let key = tree.entry(TreePath::new("keys/deep/key")).unwrap();
    assert!(key.is_ignored && key.node.content().is_some());
}

#[test]
fn a_snapshot_without_them_does_not_make_the_next_job_read_them_again() {
    let mut scene = scene();
    scene.write("data/file", "first");
    let held = scene.snapshotter.take().unwrap();

    scene.snapshotter.cache = None;
    scene.snapshotter.leave_out_ignored_folders();
    assert_eq!(left_out(&take(&mut scene)), ["data"]);
    let transaction = scene.snapshotter.contents.reading().unwrap();
    let saved = crate::files::snapshot::StampCache::load(&transaction, &scene.snapshotter.root);
    assert_eq!(saved.unwrap().id, held);
}
