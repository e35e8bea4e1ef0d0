//! The making of an isolated Task's copy, with its snapshot and its repository.

use std::path::Path;

use pi_freebuff::jobs::copies::{self, Tally, Wanted};
use store::Log;

use crate::measure::{judge, note, race};
use crate::snapshots::{packages, repository, settle, shell};
use crate::support::Scratch;

pub(crate) fn copy() {
    let plain = repository(1);
    let (ours, git) = race_with(&plain, r#"git worktree add -q --detach "$0""#);
    note("git worktree add, ms", format_args!("{git:.0}"));
    judge("making a copy, over that", ours / git, ..=1.5);
    drop(plain);

    let project = repository(10);
    let install = r#"cp -a "$0" node_modules; echo /node_modules >> .git/info/exclude"#;
    shell(install, &project.target(), &packages());
    settle(&project);
    let size = shell(
        "find . -type f | wc -l; du -sm . | cut -f1",
        &project.target(),
        Path::new(""),
    );
    note("with dependencies: files and MB", size.replace('\n', ", "));
    let (ours, cp) = race_with(&project, r#"cp -a . "$0""#);
    note("cp -a, ms", format_args!("{cp:.0}"));
    judge("making a copy, over that", ours / cp, ..=1.0);
}

/// Our time and that of a command which makes the folder `$0`, for a project that has had a Task.
fn race_with(scratch: &Scratch, command: &str) -> (f64, f64) {
    let config = scratch.config();
    let target = dunce::canonicalize(scratch.target()).unwrap();
    let log = Log::open(&config.plugin_dir).unwrap();
    let (mut ours, mut theirs) = (0.., 0..);
    let mut make = || {
        let job = format!("job-{}", ours.next().unwrap()).parse().unwrap();
        let wanted = Wanted {
            job: &job,
            target: &target,
            path: &copies::place(log.dir(), &job, &target),
            follows: None,
            is_for_question: false,
            has_setup: false,
            tally: &Tally::default(),
        };
        copies::open(&log, &config, &wanted).unwrap();
    };
    make();
    let run = || {
        drop(shell(
            command,
            &target,
            &scratch.path(&theirs.next().unwrap().to_string()),
        ))
    };
    race(5, make, run)
}
