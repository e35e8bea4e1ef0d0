//! Snapshots of a scratch Target. The tests of `jobs` undo and apply random changes to one.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use store::PluginDir;

use super::snapshot::{Budget, Limits, Size};
use super::{Content, Error, Node, Snapshotter, TreePath};
use crate::system::Environment;

pub(crate) struct Scene {
    pub(crate) root: PathBuf,
    pub(crate) snapshotter: Snapshotter,
    _scratch: tempfile::TempDir,
}

impl Scene {
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let folder = |name: &str| {
            let path = dunce::canonicalize(scratch.path()).unwrap().join(name);
            fs::create_dir(&path).unwrap();
            path
        };
        let root = folder("target");
        let plugin = folder("plugin");
        let environment = Environment::current().with("XDG_CONFIG_HOME", &plugin);
        let holder = "test".parse().unwrap();
        let snapshotter = Snapshotter::new(&PluginDir(plugin), &root, &holder, &environment);
        Self {
            root,
            snapshotter: snapshotter.unwrap(),
            _scratch: scratch,
        }
    }

    /// Its snapshots hold five entries, and no file of over ten bytes.
    pub(crate) fn with_small_limits() -> Self {
        let mut scene = Self::new();
        scene.snapshotter.limits = Limits {
            file_bytes: 10,
            entries: 5,
            bytes: 100,
            ..Limits::DEFAULT
        };
        scene
    }

    /// Its snapshots hold 40 entries and 1,000 bytes of whole ignored folders.
    pub(crate) fn with_small_budget() -> Self {
        let size = |entries, bytes| Size { entries, bytes };
        let mut scene = Self::new();
        scene.snapshotter.limits.ignored = Budget {
            whole: size(40, 1000),
            parts: size(16, 100),
            growth: size(10, 100),
            output_bytes: 50,
        };
        scene
    }

    pub(crate) fn lend_limits(&self, other: &mut Snapshotter) {
        other.limits = self.snapshotter.limits;
    }

    pub(crate) fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes files with the names `0`, `1` and so on.
    pub(crate) fn fill(&self, folder: &str, files: usize, text: impl AsRef<[u8]>) {
        (0..files).for_each(|number| self.write(&format!("{folder}/{number}"), &text));
    }
}

#[test]
fn a_file_of_many_pieces_is_stored_under_the_name_of_its_bytes() {
    for size in [0, 1 << 20, (1 << 20) + 1, 3 << 20] {
        let mut scene = Scene::new();
        let mut bytes = vec![0; size];
        Rng::with_seed(1).fill(&mut bytes);
        scene.write("large", &bytes);

        let id = scene.snapshotter.take().unwrap();
        let tree = scene.snapshotter.tree(&id).unwrap();
        let stored = tree.content(TreePath::new("large"));
        assert_eq!(stored, Some(Content::of(&bytes)));
    }
}

#[test]
fn a_change_within_one_tick_of_a_snapshot_is_seen() {
    let mut scene = Scene::new();
    let mut ids = Vec::new();
    for number in 100..200 {
        scene.write("a", number.to_string());
        ids.push(scene.snapshotter.take().unwrap());
    }
    ids.dedup();
    assert_eq!(ids.len(), 100);
}

#[test]
fn a_target_past_the_limits_has_no_first_snapshot() {
    let mut scene = Scene::with_small_limits();
    for number in 0..9 {
        scene.write(&format!("many/{number}"), "");
    }
    let error = scene.snapshotter.take().unwrap_err();
    assert!(matches!(error, Error::TooLarge { .. }), "{error}");
    assert!(error.to_string().contains("\"snapshots\": false"));
}

#[test]
fn a_snapshot_that_is_given_up_leaves_its_changes_to_the_next() {
    let mut scene = Scene::new();
    scene.write("folder/notes", "mine");
    let first = scene.snapshotter.take().unwrap();
    scene.snapshotter.follow(&first).unwrap();
    scene.write("folder/notes", "theirs");

    let snapshotter = &mut scene.snapshotter;
    snapshotter.give_up_at(Arc::new(true.into()));
    assert!(matches!(snapshotter.take(), Err(Error::GivenUp)));

    snapshotter.give_up_at(Arc::default());
    let last = snapshotter.take().unwrap();
    let first = snapshotter.tree(&first).unwrap();
    let last = snapshotter.tree(&last).unwrap();
    assert_eq!(first.differences(&last), [TreePath::new("folder/notes")]);
}

#[test]
fn a_tree_with_other_nodes_stays_in_order_and_keeps_what_is_ignored() {
    let mut scene = Scene::new();
    for path in ["a.log", "b", "d"] {
        scene.write(path, "");
    }
    scene.write(".gitignore", "*.log");
    let id = scene.snapshotter.take().unwrap();
    let tree = scene.snapshotter.tree(&id).unwrap();

    let node = Some(Node::UnreadFile { size: 1 });
    let changes = [
        ("e", node),
        ("b", None),
        ("a.log", node),
        ("c.log", node),
        ("f", None),
    ];
    let changed = tree.with(changes.map(|(path, node)| (TreePath::new(path).to_owned(), node)));
    let entries = changed
        .entries
        .iter()
        .map(|entry| (&*entry.path, entry.is_ignored));
    let expected = [".gitignore", "a.log", "c.log", "d", "e"];
    let expected = expected.map(|path| (TreePath::new(path), path == "a.log"));
    assert_eq!(Vec::from_iter(entries), expected);
    let differences = ["a.log", "b", "c.log", "e"].map(TreePath::new);
    assert_eq!(tree.differences(&changed), differences);
}

#[test]
fn a_snapshot_that_reuses_runs_has_the_id_of_one_that_does_not() {
    let mut scene = Scene::new();
    let mut afresh = Scene::new();
    for number in 0..600 {
        scene.write(&number.to_string(), "");
    }
    scene.snapshotter.take().unwrap();
    scene.write("150", "changed");
    scene.write("450 new", "");
    fs::remove_file(scene.root.join("599")).unwrap();

    afresh.snapshotter.root.clone_from(&scene.snapshotter.root);
    let id = scene.snapshotter.take().unwrap();
    assert_eq!(id, afresh.snapshotter.take().unwrap());
}
