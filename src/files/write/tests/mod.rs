//! Plans that are carried out in a scratch Target.

mod databases;
#[cfg(target_os = "linux")]
mod folders;
mod line_endings;
mod other_writers;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use machine::files::Direction;

use crate::files::tests::Scene;
use crate::files::{Changes, EarlierAttempts, Plan, Snapshotter, Spared, TreePath};

/// A Target, and all that a job has changed in it.
struct Job {
    scene: Scene,
    changes: Changes,
}

impl Job {
    fn new(prepare: impl FnOnce(&Scene), work: impl FnOnce(&Scene)) -> Self {
        let mut scene = Scene::new();
        prepare(&scene);
        let first = scene.snapshotter.take().unwrap();
        scene.snapshotter.follow(&first).unwrap();
        work(&scene);
        let last = scene.snapshotter.take().unwrap();
        let [first, last] = [first, last].map(|id| scene.snapshotter.tree(&id).unwrap());

        let differences = first.differences(&last).into_iter().map(TreePath::to_owned);
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for path in differences {
            let nodes = || {
                [&first, &last]
                    .into_iter()
                    .filter_map(|tree| tree.get(&path))
            };
            if nodes().any(|node| node.folder_mode().is_some()) {
                folders.push(path.clone());
            }
            if nodes().any(|node| node.content().is_some()) {
                files.push(path.clone());
            }
        }
        let changes = Changes {
            origin: Arc::clone(&last),
            first,
            last,
            files,
            folders,
        };
        Self { scene, changes }
    }

    fn plan(&mut self) -> Plan {
        let earlier = EarlierAttempts::default();
        let snapshotter = &mut self.scene.snapshotter;
        Plan::new(snapshotter, &self.changes, Direction::Undo, &earlier).unwrap()
    }

    /// Returns the files that were kept.
    fn write(&mut self, plan: &Plan) -> Vec<String> {
        let Snapshotter { contents, root, .. } = &mut self.scene.snapshotter;
        plan.check(contents, root).unwrap();
        let kept = plan.write(contents, root).unwrap();
        kept.iter().map(|path| path.to_string()).collect()
    }

    /// Undoes all but the `spared` files.
    #[track_caller]
    fn undo(&mut self, spared: &[(&str, Spared)]) {
        let plan = self.plan();
        assert_spares(&plan, spared);
        assert_eq!(self.write(&plan), [""; 0]);
    }

    fn path(&self, path: &str) -> PathBuf {
        self.scene.root.join(path)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|_| "(missing)".to_owned())
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }
}

#[track_caller]
fn assert_spares(plan: &Plan, expected: &[(&str, Spared)]) {
    let spared = plan.spared.iter().map(|(path, &why)| (&**path, why));
    let expected = expected
        .iter()
        .map(|&(path, why)| (TreePath::new(path), why));
    assert_eq!(Vec::from_iter(spared), Vec::from_iter(expected));
}

fn remove(scene: &Scene, path: &str) {
    fs::remove_file(scene.root.join(path)).unwrap();
}

#[test]
fn a_file_that_is_as_the_origin_has_it_is_replaced_with_no_merge() {
    let mut job = Job::new(|scene| scene.write("a", "1"), |scene| scene.write("a", "2"));
    job.scene.write("a", "3");
    let plan = job.plan();
    assert_eq!(Vec::from_iter(plan.conflicts()), [TreePath::new("a")]);

    job.changes.origin = job.scene.snapshotter.tree(&plan.before).unwrap();
    job.undo(&[]);
    assert_eq!(job.read("a"), "1");
}

#[test]
fn a_file_that_is_left_spares_those_that_need_its_place() {
    let mut job = Job::new(
        |scene| {
            scene.write("was-folder/a", "mine");
            scene.write("was-file", "mine");
            scene.write("other", "mine");
        },
        |scene| {
            fs::remove_dir_all(scene.root.join("was-folder")).unwrap();
            remove(scene, "was-file");
            for path in ["was-folder", "was-file/a", "other"] {
                scene.write(path, "theirs");
            }
        },
    );
    job.scene.write("was-folder", "changed since");
    let mut plan = job.plan();
    plan.leave(TreePath::new("was-folder"));
    plan.leave(TreePath::new("was-file/a"));
    let obstructed = ["was-file", "was-folder/a"].map(|path| (path, Spared::Obstructed));
    assert_spares(&plan, &obstructed);

    assert_eq!(job.write(&plan), [""; 0]);
    let texts = ["was-folder", "was-file/a", "other"].map(|path| job.read(path));
    assert_eq!(texts, ["changed since", "theirs", "mine"]);
}
