//! Random trees under random changes. `TREES` sets how many.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use machine::Code;
use machine::files::{Direction, Work};

use super::{Item, Listing, Session, listing, seeds};
use crate::Error;
use crate::files::tests::Scene;
use crate::system::platform;

/// They collide often, so that files, links and folders take each other's places.
const NAMES: [&str; 7] = ["a", "b", "a.b", "a b", "é日", "c.log", "-x"];

/// A job whose one command does `change`, and its work.
fn job_of(mut job: Session, change: impl FnOnce()) -> (Session, Work) {
    let work = job.command(|_| change()).end();
    (job, work)
}

/// Puts something random at a random path, or removes what is there.
fn stir(root: &Path, rng: &mut Rng) {
    // One time in four it is a file from the top folder, which is moved and perhaps edited.
    let source = root.join(rng.choice(NAMES).unwrap());
    let is_file = source.symlink_metadata().is_ok_and(|found| found.is_file());
    let moved = (is_file && rng.u8(..4) == 0).then(|| fs::read(&source).unwrap());
    if moved.is_some() {
        clear(&source);
    }

    let mut path = root.to_owned();
    for _ in 0..rng.usize(..3) {
        path.push(rng.choice(NAMES).unwrap());
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            clear(&path);
            fs::create_dir(&path).unwrap();
        }
    }
    path.push(rng.choice(NAMES).unwrap());
    let old_text = match path.symlink_metadata() {
        Ok(found) if found.is_file() => fs::read(&path).unwrap(),
        _ => Vec::new(),
    };
    clear(&path);
    let bytes = match rng.u8(..10) {
        ..5 if let Some(moved) = moved => moved,
        _ if let Some(moved) = moved => edited(&moved, rng),
        0 | 1 => return,
        2 => return fs::create_dir(&path).unwrap(),
        // git can't replace a link that leads to itself.
        3 if cfg!(unix) && !path.ends_with("a") => {
            let text = rng.choice(["a", "..", "/nowhere"]).unwrap();
            return platform::make_link(Path::new(text), &path, 0).unwrap();
        }
        4 => (0..200).map(|_| rng.u8(..)).collect(),
        _ => edited(&old_text, rng),
    };
    fs::write(&path, bytes).unwrap();
    let mode = rng.choice([0o644, 0o644, 0o755, 0o600, 0o444]).unwrap();
    platform::set_mode(&path, mode).unwrap();
}

fn clear(path: &Path) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            for entry in fs::read_dir(path).unwrap() {
                clear(&entry.unwrap().path());
            }
            fs::remove_dir(path).unwrap();
        }
        Ok(_) => platform::remove(path).unwrap(),
        Err(_) => {}
    }
}

fn edited(text: &[u8], rng: &mut Rng) -> Vec<u8> {
    const LINES: [&[u8]; 7] = [
        b"1\n", b"2\n", b"3\r\n", b"\n", b"-- 4\n", b"\xe9\n", b"no end",
    ];

    let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    lines.retain(|_| rng.u8(..8) > 0);
    let most_added = if lines.is_empty() { 30 } else { 3 };
    for _ in 0..rng.usize(..most_added) {
        let line = rng.choice(LINES).unwrap();
        lines.insert(rng.usize(..=lines.len()), line);
    }
    lines.concat()
}

/// Random changes to a random tree.
struct RandomWork {
    scene: Scene,
    job: Session,
    work: Work,
    before: Listing,
    after: Listing,
}

fn random_work(seed: u64) -> RandomWork {
    let scene = Scene::new();
    let mut rng = Rng::with_seed(seed);
    for _ in 0..rng.usize(..25) {
        stir(&scene.root, &mut rng);
    }
    let before = listing(&scene.root);
    let (job, work) = job_of(Session::begin(&scene), || {
        for _ in 0..rng.usize(..15) {
            stir(&scene.root, &mut rng);
        }
    });
    RandomWork {
        after: listing(&scene.root),
        scene,
        job,
        work,
        before,
    }
}

#[test]
fn undo_gives_the_first_tree_and_apply_the_second() {
    for seed in seeds("TREES") {
        let RandomWork {
            scene,
            job,
            before,
            after,
            ..
        } = random_work(seed);
        for (direction, wanted) in [
            (Direction::Undo, &before),
            (Direction::Undo, &before),
            (Direction::Apply, &after),
        ] {
            job.write_back(direction, true, &[])
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(listing(&scene.root), *wanted, "seed {seed}, {direction:?}");
        }

        let restored = scene.root.with_file_name("restored");
        crate::jobs::restore(&job.log, &job.job(), None, &job.paths(&[]), &restored).unwrap();
        assert_eq!(listing(&restored), before, "seed {seed}");
    }
}

#[test]
fn after_later_changes_an_undo_touches_only_the_tasks_files_or_nothing() {
    let mut undone = 0;
    let mut conflicts = 0;
    for seed in seeds("TREES") {
        let RandomWork {
            scene, job, work, ..
        } = random_work(seed);
        let mut rng = Rng::with_seed(!seed);
        for _ in 0..3 {
            stir(&scene.root, &mut rng);
        }
        let outside = scene.root.join("..");
        let count_outside = || fs::read_dir(&outside).unwrap().count();
        let outside_then = count_outside();
        let then = listing(&scene.root);

        let result = job.undo_all();
        let now = listing(&scene.root);
        match result {
            Ok(_) => undone += 1,
            Err(Error::Refused(refusal)) if refusal.code == Code::Conflict => {
                conflicts += 1;
                assert_eq!(now, then, "seed {seed}");
            }
            Err(error) => panic!("seed {seed}: {error}"),
        }
        for (path, item) in &then {
            let mut changes = work.changes.iter();
            let is_the_tasks = changes.any(|change| Path::new(&change.path) == path);
            if !is_the_tasks && !matches!(item, Item::Folder { .. }) {
                assert_eq!(now.get(path), Some(item), "seed {seed}: {path:?}");
            }
        }
        assert_eq!(count_outside(), outside_then, "seed {seed}");
    }
    assert!(undone > 0 && conflicts > 0, "{undone} and {conflicts}");
}

#[cfg(unix)]
#[test]
fn git_applies_every_patch() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    /// git knows no folder, and no permission but the owner's right to run a file.
    fn as_git_sees(mut listing: Listing) -> Listing {
        listing.retain(|_, item| !matches!(item, Item::Folder { .. }));
        for item in listing.values_mut() {
            if let Item::File { mode, .. } = item {
                *mode &= 0o100;
            }
        }
        listing
    }

    let mut renames = 0;
    for seed in seeds("TREES") {
        let RandomWork {
            scene, job, after, ..
        } = random_work(seed);
        let patch = job.patch();

        job.undo_all().unwrap();
        // git can't replace a folder that has an empty one in it.
        Command::new("find")
            .args([".", "-mindepth", "1", "-type", "d", "-empty", "-delete"])
            .current_dir(&scene.root)
            .status()
            .unwrap();
        let mut git = Command::new("git")
            .args(["apply", "--allow-empty", "--whitespace=nowarn"])
            .current_dir(&scene.root)
            .env("GIT_DIR", "/nowhere")
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        git.stdin.take().unwrap().write_all(&patch).unwrap();
        let patch = String::from_utf8_lossy(&patch);
        assert!(git.wait().unwrap().success(), "seed {seed}: {patch}");
        let now = listing(&scene.root);
        assert_eq!(as_git_sees(now), as_git_sees(after), "seed {seed}");
        renames += patch.matches("\nrename to ").count();
    }
    assert!(renames > 0);
}

#[test]
fn a_file_of_many_pieces_comes_back_whole() {
    for size in [1 << 20, (1 << 20) + 1, 3 << 20] {
        let scene = Scene::new();
        let mut bytes = vec![0; size];
        Rng::with_seed(1).fill(&mut bytes);
        scene.write("large", &bytes);
        let (job, _) = job_of(Session::begin(&scene), || scene.write("large", "small"));
        job.undo_all().unwrap();
        assert!(fs::read(scene.root.join("large")).unwrap() == bytes);
    }
}

#[test]
fn a_task_that_changes_the_ignore_rules_cannot_make_undo_delete_or_miss_a_file() {
    let scene = Scene::new();
    scene.write(".gitignore", "data/\n");
    scene.write("data/precious", "mine");
    scene.write("src/a", "mine");
    let before = listing(&scene.root);
    let (job, work) = job_of(Session::begin(&scene), || {
        scene.write(".gitignore", "src/\n");
        scene.write("src/a", "theirs");
    });
    let changes = work.changes.iter();
    let changes: Vec<_> = changes
        .map(|change| (&*change.path, change.private))
        .collect();
    assert_eq!(changes, [(".gitignore", false), ("src/a", true)]);

    job.undo_all().unwrap();
    assert_eq!(listing(&scene.root), before);
}

#[test]
fn past_the_limits_a_task_loses_only_its_new_folders_and_large_files() {
    let scene = Scene::with_small_limits();
    scene.write("small", "mine");
    scene.write("grows", "mine");
    let (job, work) = job_of(Session::begin(&scene), || {
        scene.write("small", "theirs");
        scene.write("grows", "past the limit");
        for number in 0..9 {
            scene.write(&format!("many/{number}"), "");
        }
    });
    assert_eq!(work.unprotected, ["grows", "many"]);

    job.undo_all().unwrap();
    let read = |name| fs::read_to_string(scene.root.join(name)).unwrap();
    assert_eq!([read("small"), read("grows")], ["mine", "past the limit"]);
}
