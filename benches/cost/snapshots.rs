//! What snapshots cost, beside git. `REPOSITORY` names a checkout to copy. The default is OMP's
//! packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use machine::files::Scope;
use pi_freebuff::files::Snapshotter;
use serde_json::json;
use store::PluginDir;

use crate::jj::jj;
use crate::measure::{cpu_seconds, judge, note, race, usage};
use crate::packages::OMP;
use crate::support::{Scratch, files, steps};

pub(crate) fn shell(line: &str, dir: &Path, argument: &Path) -> String {
    let output = Command::new("sh")
        .args(["-ec", line])
        .arg(argument)
        .current_dir(dir)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// OMP's `node_modules`.
pub(crate) fn packages() -> PathBuf {
    let outermost = OMP
        .ancestors()
        .filter(|dir| dir.ends_with("node_modules"))
        .last();
    outermost.unwrap().to_owned()
}

/// A Target with every `nth` file of the source, committed.
pub(crate) fn repository(nth: usize) -> Scratch {
    let source = std::env::var_os("REPOSITORY").map_or_else(packages, PathBuf::from);
    let scratch = one_line_task();
    let list = format!("find . -name .git -prune -o -type f -print | awk 'NR % {nth} == 0'");
    let copy = format!(
        r#"(cd "$0"; {list} | tar cf - -T -) | tar xf -; git init -q; git config gc.auto 0"#
    );
    shell(&copy, &scratch.target(), &source);
    scratch.commit_all();
    settle(&scratch);
    scratch
}

pub(crate) fn one_line_task() -> Scratch {
    Scratch::new(steps(
        json!([{"write": {"path": "README.md", "text": "One line.\n"}}, {"answer": "Done."}]),
    ))
}

/// Neither git nor we trust the time of a file that has only just changed.
pub(crate) fn settle(scratch: &Scratch) {
    std::thread::sleep(Duration::from_secs(4));
    shell("git status; sync", &scratch.target(), Path::new(""));
}

pub(crate) fn snapshotter(scratch: &Scratch, name: &str) -> Snapshotter {
    fs::create_dir_all(scratch.path(name)).unwrap();
    Snapshotter::new(
        &PluginDir(scratch.path(name)),
        &scratch.target(),
        &"bench".parse().unwrap(),
        &scratch.env(),
    )
    .unwrap()
}

/// Takes a snapshot into an empty plugin directory and keeps the repository, at each call.
pub(crate) fn taking_first(scratch: &Scratch, name: &str) -> impl FnMut() {
    let mut runs = 0..;
    move || {
        let folder = format!("{name}-{:?}", runs.next());
        let mut first = snapshotter(scratch, &folder);
        first.take().unwrap();
        first.keep_repositories().unwrap();
    }
}

/// The first snapshot, and that of jj, whose repository is made beforehand.
fn first_beside_jj(scratch: &Scratch) -> (f64, f64) {
    const RUNS: usize = 3;

    // jj keeps its store in the working copy, so each run has a folder with links to the files.
    let folders = (0..RUNS).map(|run| scratch.path(&format!("jj-{run}")));
    let folders = Vec::from_iter(folders);
    let jj = |folder: &Path, arguments: &[&str]| jj(scratch, folder, arguments);
    for folder in &folders {
        fs::create_dir(folder).unwrap();
        jj(folder, &["git", "init", "--no-colocate"]);
        let link = r#"find . -mindepth 1 -maxdepth 1 ! -name .git -exec cp -alt "$0" {} +"#;
        shell(link, &scratch.target(), folder);
    }
    settle(scratch);

    let mut unused = folders.iter();
    let times = race(RUNS, taking_first(scratch, "beside-jj"), || {
        jj(unused.next().unwrap(), &["util", "snapshot"]);
    });
    let held = jj(&folders[0], &["file", "list", "--ignore-working-copy"]);
    let tracked = shell("git ls-files", &scratch.target(), Path::new(""));
    assert_eq!(held.lines().count(), tracked.lines().count());
    folders
        .iter()
        .for_each(|folder| fs::remove_dir_all(folder).unwrap());
    settle(scratch);
    times
}

/// The first snapshot, and `git add -A` into an empty git directory.
fn first(scratch: &Scratch) -> (f64, f64) {
    let mut theirs = 0..;
    let add = r#"git init -q --bare "$0"; git --git-dir="$0" --work-tree=. add -A"#;
    race(3, taking_first(scratch, "ours"), || {
        drop(shell(
            add,
            &scratch.target(),
            &scratch.path(&format!("theirs-{:?}", theirs.next())),
        ))
    })
}

/// Changes one file and takes a later snapshot, at each call. `is_new_task` starts each from the
/// disk.
pub(crate) fn retaking(scratch: &Scratch, is_new_task: bool) -> impl FnMut() {
    let (mut kept, mut edits) = (snapshotter(scratch, "later"), 0..);
    kept.take().unwrap();
    move || {
        scratch.write("README.md", format!("{:?}", edits.next()));
        if is_new_task {
            kept = snapshotter(scratch, "later");
        }
        kept.take().unwrap();
    }
}

/// A later snapshot, and `git status`.
fn later(scratch: &Scratch, is_new_task: bool) -> (f64, f64) {
    beside_git_status(scratch, retaking(scratch, is_new_task))
}

fn beside_git_status(scratch: &Scratch, work: impl FnMut()) -> (f64, f64) {
    let mut status = Command::new("git");
    status
        .args(["status", "--porcelain"])
        .current_dir(scratch.target())
        .stdout(Stdio::null());
    race(21, work, || assert!(status.status().unwrap().success()))
}

/// All that keeping its repository adds to a Task of two steps, which looks at that five times.
pub(crate) fn unchanged_repository() {
    const RUNS: usize = 21;

    let scratch = repository(1);
    let dir = PluginDir(scratch.path("kept"));
    fs::create_dir(&dir.0).unwrap();
    let begin = |number: usize| {
        let job = format!("job-{number}").parse().unwrap();
        let mut task = Snapshotter::new(&dir, &scratch.target(), &job, &scratch.env()).unwrap();
        task.take().unwrap();
        task
    };
    begin(RUNS).keep_repositories().unwrap();

    let mut tasks = Vec::from_iter((0..RUNS).map(begin));
    let mut unused = tasks.iter_mut();
    let (ours, git) = beside_git_status(&scratch, || {
        let task = unused.next().unwrap();
        for _ in 0..5 {
            assert_eq!(task.keep_repositories().unwrap().len(), 1);
        }
    });
    note(
        "keeping an unchanged repository, and git status, ms",
        format_args!("{:.1?}", (ours, git)),
    );
    judge("the one over the other", ours / git, ..=1.0);
}

/// The share of a core, in percent, that this process uses while it does `work` 20 times a second.
fn busy_share(mut work: impl FnMut()) -> f64 {
    let before = cpu_seconds(std::process::id());
    let started = Instant::now();
    for _ in 0..200 {
        work();
        std::thread::sleep(Duration::from_millis(50));
    }
    100.0 * (cpu_seconds(std::process::id()) - before) / started.elapsed().as_secs_f64()
}

/// A snapshot that reads only what the system reported, and the watching that this takes.
pub(crate) fn watching() {
    let scratch = repository(1);
    scratch.write(".gitignore", "/server.log\n");
    snapshotter(&scratch, "watching").take().unwrap();
    let begin = |is_watched| {
        let mut new = snapshotter(&scratch, "watching");
        if is_watched {
            new.watch(|| {});
        }
        new.take().unwrap();
    };
    note(
        "the first of a later Task, watched and not, ms",
        format_args!("{:.1?}", race(11, || begin(true), || begin(false))),
    );

    let (on_save, saves) = mpsc::channel();
    let mut watched = snapshotter(&scratch, "watching");
    watched.watch(move || on_save.send(()).unwrap());
    let mut last = watched.take().unwrap();
    let mut edits = 0..;
    let (ours, git) = beside_git_status(&scratch, || {
        scratch.write("README.md", format!("{:?}", edits.next()));
        let taken = watched.take_within(Scope::Reported, &[]).unwrap();
        assert!(!taken.is_whole && taken.id != last);
        last = taken.id;
    });
    note(
        "a snapshot in mid-Task, and git status, ms",
        format_args!("{:.1?}", (ours, git)),
    );
    judge("the one over the other", ours / git, ..=0.2);

    saves.try_iter().for_each(drop);
    judge(
        "watching an idle Target, % of a core",
        busy_share(|| {}),
        ..1.0,
    );
    let share = busy_share(|| scratch.write("server.log", "A request.\n"));
    note(
        "the same with an ignored file rewritten 20 times a second",
        format_args!("{share:.3}, with the writes"),
    );
    judge(
        "the saves that this announces",
        saves.try_iter().count() as f64,
        ..1.0,
    );
}

pub(crate) fn snapshots() {
    let (whole, tenth, tenfold) = (repository(1), repository(10), one_line_task());
    shell(
        r#"git init -q; for copy in $(seq 10); do mkdir $copy; cp -al "$0"/* $copy; done"#,
        &tenfold.target(),
        &whole.target(),
    );
    settle(&whole);
    let counts = shell(
        "git ls-files | wc -l; du -sm --exclude .git | cut -f1",
        &whole.target(),
        Path::new(""),
    );
    note("files, and their MB", counts.replace('\n', ", "));

    let (ours, git) = first(&whole);
    judge(
        "the first snapshot, ms; the limit is git add -A",
        ours,
        ..git,
    );
    judge(
        "the same, over that of a tenth of the files",
        ours / first(&tenth).0,
        ..10.0,
    );
    let (ours, jj) = first_beside_jj(&whole);
    note(
        "the first snapshot, and jj's, ms",
        format_args!("{:.0?}", (ours, jj)),
    );
    judge("the one over the other", ours / jj, ..=0.5);
    let (ours, git) = later(&whole, false);
    judge("a later snapshot, ms; the limit is git status", ours, ..git);
    // Ten in a row, since the large Target pushes the small one out of the processor's caches.
    let mut retake = retaking(&whole, false);
    let (large, ten_small) = race(21, retaking(&tenfold, false), move || {
        (0..10).for_each(|_| retake())
    });
    judge(
        "the same for ten times the files, over that",
        10.0 * large / ten_small,
        ..10.0,
    );
    note(
        "the first of a later Task, and git status, ms",
        format_args!("{:.1?}", later(&whole, true)),
    );

    let size = || {
        files(&whole.path("plugin"))
            .values()
            .map(Vec::len)
            .sum::<usize>() as f64
            / 1000.0
    };
    for scratch in [&whole, &tenfold] {
        scratch.write("README.md", "One line.\n");
    }
    judge(
        "peak memory of the first Task, MB",
        usage(whole.start(&["run", "Go."])).peak_megabytes,
        ..100.0,
    );
    note(
        "the same for ten times the files",
        usage(tenfold.start(&["run", "Go."])).peak_megabytes,
    );
    note("the plugin directory then, KB", size());
    whole.write("README.md", "Another line.\n");
    let before = size();
    whole.run("Go.");
    judge(
        "what a one-line Task adds, with its log and archive, KB",
        size() - before,
        ..50.0,
    );
}
