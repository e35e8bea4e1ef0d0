//! The daily loop of `run`, `diff` and `undo` beside jj and git, and the review of a huge change.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::jj::jj;
use crate::measure::{Usage, judge, note, peak_megabytes, percentile, race, time, usage};
use crate::model::Model;
use crate::omp::Omp;
use crate::snapshots::{one_line_task, repository, settle};
use crate::support::project::Project;
use crate::support::{Scratch, assert_has, steps};

/// A step of ours and its peer's, with the milliseconds that they took in each round.
#[derive(Default)]
struct Pair {
    ours: Vec<f64>,
    peer: Vec<f64>,
}

impl Pair {
    fn judge(self, what: &str, most: f64) {
        let [ours, peer] = [self.ours, self.peer].map(|times| percentile(times, 50));
        note(&format!("{what}, ms"), format_args!("{ours:.1}, {peer:.1}"));
        judge("the one over the other", ours / peer, ..=most);
    }
}

fn time_to_print(command: &mut Command, words: &str) -> f64 {
    time(|| {
        let output = command.output().unwrap();
        let has_them = String::from_utf8_lossy(&output.stdout).contains(words);
        assert!(output.status.success() && has_them, "{output:?}");
    })
}

pub(crate) fn daily() {
    const ROUNDS: usize = 31;

    let ours = repository(1);
    let theirs = repository(1);
    // Whatever else a large project costs a Task is counted as the snapshots' too.
    let bare = one_line_task().with(json!({"snapshots": false}));
    let jj = |arguments: &[&str]| jj(&theirs, &theirs.target(), arguments);
    jj(&["git", "init", "--colocate"]);
    ours.git(&["config", "core.untrackedCache", "true"]);
    let mut git_diff = Command::new("git");
    git_diff.arg("diff").current_dir(ours.target());
    ours.run("Go.");
    ours.json(&["undo"]);
    settle(&ours);
    jj(&["status"]);

    let [mut run, mut diff, mut undo] = <[Pair; 3]>::default();
    for round in 0..ROUNDS {
        let time_of_task =
            |scratch: &Scratch| time_to_print(&mut scratch.command(&["run", "Go."]), "Done.");
        bare.write("README.md", "");
        run.ours.push(time_of_task(&ours) - time_of_task(&bare));
        theirs.write("README.md", format!("Round {round}.\n"));
        run.peer
            .push(time(|| assert!(jj(&["status"]).contains("README.md"))));

        diff.ours
            .push(time_to_print(&mut ours.command(&["diff"]), "+One line."));
        diff.peer.push(time_to_print(&mut git_diff, "+One line."));

        undo.ours
            .push(time_to_print(&mut ours.command(&["undo"]), "README.md"));
        undo.peer.push(time(|| drop(jj(&["restore"]))));
        assert_eq!(ours.read("README.md"), theirs.read("README.md"));
    }
    run.judge("what snapshots add to a one-line Task, and jj status", 1.5);
    undo.judge("its undo, and jj restore", 0.5);
    diff.judge("its diff, and git diff", 0.5);
}

/// What a command uses, and how many MB it prints.
fn printing(scratch: &Scratch, arguments: &[&str]) -> (Usage, f64) {
    let printed = scratch.path("printed");
    let mut command = scratch.command(arguments);
    let used = usage(
        command
            .stdout(File::create(&printed).unwrap())
            .spawn()
            .unwrap(),
    );
    (used, fs::metadata(printed).unwrap().len() as f64 / 1e6)
}

pub(crate) fn large_file() {
    let mut project = Project::new();
    for (what, line) in [
        ("is new", "head -c 200000000 /dev/urandom > large"),
        ("gains a line", "(echo start; cat large) > x; mv x large"),
        ("is rewritten", "head -c 200000000 /dev/urandom > large"),
    ] {
        project.task(line, &[]);
        for arguments in [&["diff"][..], &["diff", "--json"]] {
            let (used, megabytes) = printing(&project, arguments);
            let Usage { seconds, .. } = used;
            let command = arguments.join(" ");
            judge(
                &format!(
                    "200 MB that {what}: {command} prints {megabytes:.0} MB in {seconds:.1} s, peak MB"
                ),
                used.peak_megabytes,
                ..100.0,
            );
        }
    }
}

/// Has OMP delegate a Task that makes 100,000 files, and judges what that adds to OMP's memory.
fn many_files_in_omp(what: &str, is_detached: bool) -> Scratch {
    let make = r#"for folder in $(seq 100); do mkdir -p src/$folder
        seq ${folder}000 ${folder}999 | split -l 1 -a 3 - src/$folder/generated-module-; done"#;
    let scratch = Scratch::new(steps(json!([{"shell": make}, {"answer": "Done."}])));
    scratch.commit_all();
    let model = Model::start();
    let mut omp = Omp::start(&scratch, &model);
    omp.call("freebuff_status", json!({}));
    // OMP's start has a peak of its own. This makes the system forget that.
    fs::write(format!("/proc/{}/clear_refs", omp.child.id()), "5").unwrap();
    let before = peak_megabytes(omp.child.id()).unwrap();
    omp.call(
        "freebuff_run",
        json!({"prompt": "Go.", "detach": is_detached}),
    );
    let result = omp.call("freebuff_wait", json!({}));
    assert_has(&result, json!({"omitted": {"changes": 99_000}}));
    let kilobytes = result.to_string().len() / 1000;
    judge(
        &format!("{what}, a result of {kilobytes} KB: MB more in OMP"),
        peak_megabytes(omp.child.id()).unwrap() - before,
        ..100.0,
    );
    omp.quit();
    scratch
}

pub(crate) fn many_files() {
    many_files_in_omp("100,000 files, recorded by OMP's process", false);
    let large = many_files_in_omp("100,000 files, detached", true);

    let small = one_line_task();
    small.run("Go.");
    let list = |scratch: &Scratch| assert!(scratch.text(&["tasks"]).contains("file"));
    let times = race(21, || list(&large), || list(&small));
    note(
        "tasks after it, and after a one-line Task, ms",
        format_args!("{times:.1?}"),
    );
    judge(
        "tasks after it, peak MB",
        printing(&large, &["tasks"]).0.peak_megabytes,
        ..50.0,
    );
    for command in ["show", "diff", "export --html", "undo --all"] {
        let arguments = Vec::from_iter(command.split(' '));
        let (used, _) = printing(&large, &arguments);
        note(
            &format!("{command}, s and peak MB"),
            format_args!("{:.1}, {:.0}", used.seconds, used.peak_megabytes),
        );
    }
}
