//! Random trees under random changes. `TREES` sets how many.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fastrand::Rng;
use machine::files::Work;
use store::{Direction, PluginDir};

use super::walk::Limits;
use super::write::write_copy;
use super::*;
use crate::Error;
use crate::system::{Environment, platform};

/// They collide often, so that files, links and folders take each other's places.
const NAMES: [&str; 7] = ["a", "b", "a.b", "a b", "é日", "c.log", "-x"];

/// Every path under a folder, with its kind, its permissions and its bytes.
type Listing = BTreeMap<PathBuf, (char, u16, Vec<u8>)>;

struct Scene {
    root: PathBuf,
    snapshotter: Snapshotter,
    _scratch: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let [root, plugin] = ["target", "plugin"]
            .map(|name| dunce::canonicalize(scratch.path()).unwrap().join(name));
        for dir in [&root, &plugin] {
            fs::create_dir(dir).unwrap();
        }
        let environment = Environment::current().with("XDG_CONFIG_HOME", &plugin);
        let snapshotter = Snapshotter::new(
            &PluginDir(plugin),
            &root,
            &"test".parse().unwrap(),
            &environment,
        )
        .unwrap();
        Self {
            root,
            snapshotter,
            _scratch: scratch,
        }
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// The work of a command that does `change`.
    fn work(&mut self, change: impl FnOnce(&Self)) -> Work {
        let first = self.snapshotter.take().unwrap();
        self.snapshotter.follow(&first).unwrap();
        let begun = SystemTime::now();
        change(self);
        let intervals = vec![Interval {
            end: self.snapshotter.take().unwrap(),
            may_have_run_commands: true,
        }];
        Trail {
            first,
            begun,
            refs: None,
            intervals,
            blame: Blame::Guess(machine::files::Author::Freebuff),
            named: Vec::new(),
            over_at: None,
        }
        .work(&mut self.snapshotter)
        .unwrap()
    }

    fn select(&mut self, work: &Work) -> Selection {
        let paths = Paths::default();
        Selection::new(self.snapshotter.contents(), &self.root, work, &paths).unwrap()
    }

    fn carry(&mut self, work: &Work, direction: Direction) -> Result<(), Error> {
        let selection = self.select(work);
        let plan = Plan::new(
            &mut self.snapshotter,
            &selection,
            direction,
            &Default::default(),
        )?;
        plan.check(&mut self.snapshotter)?;
        plan.write(&mut self.snapshotter)
    }

    /// Puts something random at a random path, or removes what is there.
    fn stir(&self, rng: &mut Rng) {
        let mut path = self.root.clone();
        for _ in 0..rng.usize(..3) {
            path.push(rng.choice(NAMES).unwrap());
            if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                clear(&path);
                fs::create_dir(&path).unwrap();
            }
        }
        path.push(rng.choice(NAMES).unwrap());
        let old = path
            .symlink_metadata()
            .ok()
            .filter(fs::Metadata::is_file)
            .map(|_| fs::read(&path).unwrap());
        clear(&path);
        match rng.u8(..10) {
            0 | 1 => return,
            2 => return fs::create_dir(&path).unwrap(),
            3 if cfg!(unix) => {
                return platform::make_link(
                    Path::new(rng.choice(["a", "..", "/nowhere"]).unwrap()),
                    &path,
                    0,
                )
                .unwrap();
            }
            4 => fs::write(
                &path,
                std::iter::repeat_with(|| rng.u8(..))
                    .take(200)
                    .collect::<Vec<_>>(),
            )
            .unwrap(),
            _ => fs::write(&path, edited(&old.unwrap_or_default(), rng)).unwrap(),
        }
        platform::set_mode(
            &path,
            rng.choice([0o644, 0o644, 0o755, 0o600, 0o444]).unwrap(),
        )
        .unwrap();
    }
}

fn clear(path: &Path) {
    if platform::remove(path).is_err() {
        for entry in fs::read_dir(path).into_iter().flatten() {
            clear(&entry.unwrap().path());
        }
        let _ = fs::remove_dir(path);
    }
}

fn edited(text: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut lines: Vec<_> = text
        .split_inclusive(|&byte| byte == b'\n')
        .filter(|_| rng.u8(..8) > 0)
        .collect();
    for _ in 0..rng.usize(..if lines.is_empty() { 30 } else { 3 }) {
        let line = rng
            .choice([
                &b"1\n"[..],
                b"2\n",
                b"3\r\n",
                b"\n",
                b"-- 4\n",
                b"\xe9\n",
                b"no end",
            ])
            .unwrap();
        lines.insert(rng.usize(..=lines.len()), line);
    }
    lines.concat()
}

fn listing(dir: &Path) -> Listing {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, file) = (entry.path(), entry.metadata().unwrap());
        let (kind, bytes) = if file.is_dir() {
            found.extend(
                listing(&path)
                    .into_iter()
                    .map(|(inner, it)| (Path::new(&entry.file_name()).join(inner), it)),
            );
            ('d', Vec::new())
        } else if file.is_symlink() {
            (
                'l',
                fs::read_link(&path)
                    .unwrap()
                    .into_os_string()
                    .into_encoded_bytes(),
            )
        } else {
            ('f', fs::read(&path).unwrap())
        };
        found.insert(
            entry.file_name().into(),
            (kind, platform::mode(&file), bytes),
        );
    }
    found
}

fn random_work(seed: u64) -> (Scene, Work, [Listing; 2]) {
    let (mut scene, mut rng) = (Scene::new(), Rng::with_seed(seed));
    for _ in 0..rng.usize(..25) {
        scene.stir(&mut rng);
    }
    let before = listing(&scene.root);
    let work = scene.work(|scene| {
        for _ in 0..rng.usize(..15) {
            scene.stir(&mut rng);
        }
    });
    let after = listing(&scene.root);
    (scene, work, [before, after])
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TREES").map_or(60, |count| count.parse().unwrap())
}

#[test]
fn undo_gives_the_first_tree_and_apply_the_second() {
    for seed in seeds() {
        let (mut scene, work, [before, after]) = random_work(seed);
        for (direction, wanted) in [
            (Direction::Undo, &before),
            (Direction::Undo, &before),
            (Direction::Apply, &after),
        ] {
            scene
                .carry(&work, direction)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(listing(&scene.root), *wanted, "seed {seed}, {direction:?}");
        }
        let (copy, paths) = (scene.root.with_file_name("copy"), Paths::default());
        write_copy(
            scene.snapshotter.contents(),
            &work.first,
            &scene.root,
            &paths,
            &copy,
        )
        .unwrap();
        assert_eq!(listing(&copy), before, "seed {seed}");
    }
}

#[test]
fn after_later_changes_an_undo_touches_only_the_tasks_files_or_nothing() {
    let mut outcomes = [0; 2];
    for seed in seeds() {
        let ((mut scene, work, _), mut rng) = (random_work(seed), Rng::with_seed(!seed));
        for _ in 0..3 {
            scene.stir(&mut rng);
        }
        let (then, outside) = (
            listing(&scene.root),
            fs::read_dir(scene.root.join("..")).unwrap().count(),
        );
        let result = scene.carry(&work, Direction::Undo);
        let now = listing(&scene.root);
        outcomes[usize::from(result.is_ok())] += 1;
        match result {
            Err(Error::Refused(refusal)) => {
                assert_eq!(
                    (refusal.code, &now),
                    (machine::Code::Conflict, &then),
                    "seed {seed}"
                )
            }
            result => result.unwrap_or_else(|error| panic!("seed {seed}: {error}")),
        }
        let is_the_tasks = |path: &Path| {
            work.changes
                .iter()
                .any(|change| Path::new(&change.path) == path)
        };
        for (path, was) in then
            .iter()
            .filter(|(path, was)| was.0 != 'd' && !is_the_tasks(path))
        {
            assert_eq!(now.get(path), Some(was), "seed {seed}: {path:?}");
        }
        assert_eq!(
            fs::read_dir(scene.root.join("..")).unwrap().count(),
            outside,
            "seed {seed}"
        );
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

#[cfg(unix)]
#[test]
fn git_applies_every_patch() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    for seed in seeds() {
        let (mut scene, work, [_, after]) = random_work(seed);
        let (selection, mut patch) = (scene.select(&work), Vec::new());
        super::patch::write_patch(
            scene.snapshotter.contents(),
            &selection,
            PatchStyle::Whole,
            |part| patch.write_all(part),
        )
        .unwrap()
        .unwrap();
        scene.carry(&work, Direction::Undo).unwrap();
        // git knows no empty folder, and can't replace one that has another in it.
        Command::new("find")
            .args([".", "-mindepth", "1", "-type", "d", "-empty", "-delete"])
            .current_dir(&scene.root)
            .status()
            .unwrap();

        let mut git = Command::new("git");
        git.args(["apply", "--allow-empty", "--whitespace=nowarn"])
            .current_dir(&scene.root)
            .env("GIT_DIR", "/nowhere");
        let mut git = git.stdin(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&patch).unwrap();
        assert!(
            git.wait().unwrap().success(),
            "seed {seed}: {}",
            String::from_utf8_lossy(&patch)
        );
        let as_git_sees = |all: Listing| -> Vec<_> {
            all.into_iter()
                .filter(|(_, it)| it.0 != 'd')
                .map(|(path, (kind, mode, bytes))| (path, kind, mode & 0o100, bytes))
                .collect()
        };
        assert_eq!(
            as_git_sees(listing(&scene.root)),
            as_git_sees(after),
            "seed {seed}"
        );
    }
}

#[test]
fn a_file_of_many_pieces_comes_back_whole() {
    for size in [1 << 20, (1 << 20) + 1, 3 << 20] {
        let (mut scene, mut bytes) = (Scene::new(), vec![0; size]);
        Rng::with_seed(1).fill(&mut bytes);
        scene.write("large", &bytes);
        let work = scene.work(|scene| scene.write("large", "small"));
        scene.carry(&work, Direction::Undo).unwrap();
        assert!(fs::read(scene.root.join("large")).unwrap() == bytes);

        let id = scene.snapshotter.take().unwrap();
        let stored = scene
            .snapshotter
            .tree(&id)
            .unwrap()
            .held(b"large")
            .unwrap()
            .content();
        assert_eq!(stored, Some(contents::Content::of(&bytes)));
    }
}

#[test]
fn a_change_within_one_tick_of_a_snapshot_is_seen() {
    let mut scene = Scene::new();
    let mut ids: Vec<_> = (100..200)
        .map(|number| {
            scene.write("a", number.to_string());
            scene.snapshotter.take().unwrap()
        })
        .collect();
    ids.dedup();
    assert_eq!(ids.len(), 100);
}

#[test]
fn a_task_that_changes_the_ignore_rules_cannot_make_undo_delete_or_miss_a_file() {
    let mut scene = Scene::new();
    for (path, text) in [
        (".gitignore", "data/\n"),
        ("data/precious", "mine"),
        ("src/a", "mine"),
    ] {
        scene.write(path, text);
    }
    let before = listing(&scene.root);
    let work = scene.work(|scene| {
        scene.write(".gitignore", "src/\n");
        scene.write("src/a", "theirs");
    });
    assert_eq!(
        work.changes
            .iter()
            .map(|it| (&*it.path, it.private))
            .collect::<Vec<_>>(),
        [(".gitignore", false), ("src/a", true)]
    );
    scene.carry(&work, Direction::Undo).unwrap();
    assert_eq!(listing(&scene.root), before);
}

#[test]
fn past_the_limits_a_target_is_refused_and_a_task_loses_only_its_new_folders() {
    let mut scene = Scene::new();
    scene.snapshotter.limits = Limits {
        file_bytes: 10,
        entries: 5,
        bytes: 100,
    };
    scene.write("small", "mine");
    scene.write("grows", "mine");
    let work = scene.work(|scene| {
        scene.write("small", "theirs");
        scene.write("grows", "past the limit");
        for number in 0..9 {
            scene.write(&format!("many/{number}"), "");
        }
    });
    assert_eq!(work.unprotected, ["grows", "many"]);
    scene.carry(&work, Direction::Undo).unwrap();
    let read = |name| fs::read_to_string(scene.root.join(name)).unwrap();
    assert_eq!([read("small"), read("grows")], ["mine", "past the limit"]);

    scene.snapshotter.earlier.clear();
    assert!(
        scene
            .snapshotter
            .take()
            .unwrap_err()
            .to_string()
            .contains("\"snapshots\": false")
    );
}

#[test]
fn a_snapshot_that_is_given_up_leaves_its_changes_to_the_next() {
    let mut scene = Scene::new();
    scene.write("folder/notes", "mine");
    let first = scene.snapshotter.take().unwrap();
    scene.snapshotter.follow(&first).unwrap();
    scene.write("folder/notes", "theirs");

    scene
        .snapshotter
        .give_up_at(std::sync::Arc::new(true.into()));
    assert_eq!(
        scene.snapshotter.take().unwrap_err().to_string(),
        "The snapshot was given up."
    );
    scene.snapshotter.give_up_at(std::sync::Arc::default());
    let last = scene.snapshotter.take().unwrap();
    let [first, last] = [first, last].map(|id| scene.snapshotter.tree(&id).unwrap());
    assert_eq!(first.differences(&last), ["folder/notes"]);
}
