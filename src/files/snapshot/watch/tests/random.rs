//! Random changes to a watched Target.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::thread;

use fastrand::Rng;
use machine::files::Scope::{Everything, Reported, Saves};

use super::Watched;
use crate::files::snapshot::part::can_wait;
use crate::files::{Node, Tree};

const SEEDS: u64 = 25;
/// Few, so that paths meet. Those that start alike sort between a folder and what is in it.
const NAMES: [&str; 7] = ["a", "a.b", "b", "c", "build", "x.log", ".hg"];
const RULES: [&str; 5] = ["", "a\n", "b/\n", "!x.log\n", "*\n!*/\n!c\n"];

fn path(root: &Path, rng: &mut Rng) -> PathBuf {
    let mut path = root.to_owned();
    path.extend((0..rng.usize(1..=3)).map(|_| NAMES[rng.usize(..NAMES.len()).min(rng.usize(..9))]));
    path
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_dir_all(path).or_else(|_| fs::remove_file(path))
}

/// Many can't be made, as when a file is in the way.
fn try_change(root: &Path, rng: &mut Rng) -> io::Result<()> {
    let place = path(root, rng);
    let folder = place.parent().unwrap();
    match rng.u8(..39) {
        0..14 => {
            fs::create_dir_all(folder)?;
            fs::write(&place, rng.u32(..).to_string())
        }
        14..16 => fs::create_dir_all(&place),
        16..26 => fs::rename(&place, path(root, rng)),
        26..29 => remove(&place),
        29 => remove(&place).and_then(|()| fs::write(&place, "was there")),
        30 => remove(&place).and_then(|()| fs::create_dir_all(place.join("a"))),
        31 => fs::rename(&place, root.with_file_name("outside")),
        32 => fs::rename(root.with_file_name("outside"), &place),
        33 => fs::write(&place, vec![rng.u8(..); (1 << 20) + 1]),
        34 => fs::write(folder.join(".gitignore"), RULES[rng.usize(..RULES.len())]),
        35 => remove(&folder.join(".git")).or_else(|_| fs::create_dir(folder.join(".git"))),
        36 | 37 => std::os::unix::fs::symlink(path(root, rng), &place),
        _ => crate::system::platform::set_mode(&place, [0o700, 0o755][rng.usize(..2)]),
    }
}

fn change(root: &Path, rng: &mut Rng, most: usize) {
    for _ in 0..rng.usize(1..=most) {
        let _ = try_change(root, rng);
    }
}

fn start(seed: u64) -> (Watched, Rng) {
    let mut rng = Rng::with_seed(seed);
    let mut watched = Watched::with(&[]);
    change(&watched.scene.root, &mut rng, 60);
    let first = watched.take(Everything).id;
    if rng.bool() {
        watched.scene.snapshotter.follow(&first).unwrap();
    }
    (watched, rng)
}

/// A snapshot of saves has all that can't wait, each in a folder.
fn assert_has_saves(tree: &Tree, whole: &Tree, seed: u64) {
    let is_folder = |path| tree.get(path).is_some_and(Node::can_hold_entries);
    for entry in &tree.entries {
        assert!(
            entry.path.parents().all(is_folder),
            "seed {seed}: {entry:?}"
        );
    }
    for entry in &whole.entries {
        let size = entry.node.size().unwrap_or(0);
        if !can_wait(&entry.path, entry.is_ignored, size) {
            assert_eq!(tree.entry(&entry.path), Some(entry), "seed {seed}");
        }
    }
}

#[test]
fn a_watched_snapshot_equals_a_whole_one() {
    let (mut partial, mut all) = (0, 0);
    for seed in 0..SEEDS {
        let (mut watched, mut rng) = start(seed);
        for _ in 0..20 {
            change(&watched.scene.root, &mut rng, 8);
            let scope = [Saves, Reported][rng.usize(..2)];
            let taken = watched.take(scope);
            let whole = watched.whole();
            if scope == Saves {
                assert_has_saves(&watched.tree, &whole, seed);
            } else {
                assert_eq!(watched.tree, whole, "seed {seed}");
                assert_eq!(taken.id, watched.unwatched.take().unwrap(), "seed {seed}");
            }
            partial += usize::from(!taken.is_whole);
            all += 1;
        }
    }
    assert!(
        partial * 2 > all,
        "only {partial} of {all} relied on reports"
    );
}

#[test]
fn changes_in_the_midst_of_snapshots_are_in_the_next() {
    for seed in 0..SEEDS {
        let (mut watched, mut rng) = start(seed);
        let root = watched.scene.root.clone();
        let writer = thread::spawn(move || change(&root, &mut rng, 400));
        while !writer.is_finished() {
            watched.take_now(Saves, &[]);
        }
        writer.join().unwrap();
        watched.take(Reported);
        let whole = watched.whole();
        assert_eq!(watched.tree, whole, "seed {seed}");

        // No folder has lost its watch on the way.
        for entry in &whole.entries {
            if entry.node.can_hold_entries() {
                watched.scene.write(&format!("{}/last", &*entry.path), "");
            }
        }
        // Before a job has chosen among the ignored folders, a change in one needs a whole snapshot.
        let is_choosing = watched.scene.snapshotter.followed.is_empty()
            && whole.held_ignored_folders().next().is_some();
        assert_eq!(watched.take(Reported).is_whole, is_choosing, "seed {seed}");
        let whole = watched.whole();
        assert_eq!(watched.tree, whole, "seed {seed}");
    }
}
