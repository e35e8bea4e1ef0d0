//! Thinning, forgetting and checking reach the kept objects.

use std::fs;

use machine::JobId;

use super::{GC, STATE, Story};
use crate::files::Usage;
use crate::jobs::{Traces, contents};

/// A large file that only a replaced pack has.
const REPACKED: &str = "git checkout -qb large; head -c 300000 /dev/urandom > large; commit;
    git checkout -q main; git gc -q";

impl Story {
    fn kept_bytes(&self) -> u64 {
        Usage::of(&self.job.log.dir().repositories()).own
    }

    fn forget(&self) {
        let job = [self.job.id.clone()];
        assert!(contents::forget(&self.job.log, &job).unwrap());
    }

    fn traces(&self) -> (Vec<JobId>, Vec<String>) {
        let job = [self.job.job()];
        let traces = Traces::of(&self.job.log, &job, &self.project.environment).unwrap();
        (
            Vec::from_iter(traces.held_by),
            Vec::from_iter(traces.last_copies),
        )
    }

    fn is_intact(&self) -> bool {
        contents::verify(&self.job.log).unwrap()[&self.job.id]
    }
}

#[test]
fn a_thinned_job_keeps_what_it_lost_and_no_replaced_pack() {
    let setup = format!(
        "echo 1 >> a.txt; git stash -q; {REPACKED}; echo hook > .git/hooks/h;
        echo staged > a.txt; git add a.txt; seq 9 > a.txt"
    );
    let mut story = Story::after(&setup);
    let state = format!("{STATE}; cat .git/hooks/h");
    let before = story.sh(&state);
    let damage = "git branch -qD work; git stash clear; git reset -q; rm .git/hooks/h";
    story.agent_runs(&format!("{damage}; {GC}")).ends();
    assert!(story.kept_bytes() > 300_000);

    story.thin();
    assert!(story.kept_bytes() < 10_000);

    // After an undo it is thinned again, and its snapshots are no longer there to make a pack from.
    for _ in 0..2 {
        assert!(story.is_intact());
        story.undo(&[]);
        assert_eq!(story.sh(&state), before);
        story.assert_sound();
        story.sh(&format!("{damage}; {GC}"));
        story.thin();
    }
}

#[test]
fn a_thinned_job_keeps_all_of_a_repository_that_it_deleted() {
    let mut story = Story::after(REPACKED);
    let before = story.sh(STATE);
    story.agent_runs("rm -rf .git").ends();
    story.thin();
    story.undo(&[]);
    assert_eq!(story.sh(STATE), before);
    story.assert_sound();
}

#[test]
fn a_dry_run_of_prune_counts_only_the_objects_that_git_has_let_go_of() {
    for (command, range) in [("true", 0..100_000), ("rm -rf .git", 300_000..400_000)] {
        let mut story = Story::after(REPACKED);
        story.agent_runs(command).ends();
        let cutoff = store::now();
        let prune = |is_dry_run| contents::prune(&story.job.log, cutoff, is_dry_run).unwrap();
        let foreseen = prune(true);
        assert!(range.contains(&foreseen), "{foreseen}");
        assert_eq!(prune(false), foreseen);
        assert_eq!(story.sh("find ../plugin/repositories -type f"), "");
    }
}

#[test]
fn forget_removes_a_jobs_commits_and_names_the_later_job_that_has_them() {
    for packs in ["", "git gc -q"] {
        let mut story = Story::after("");
        story.later_job();
        story.agent_runs("git checkout -qb new; echo key > k.txt; commit; git checkout -q main");
        story.ends();
        let commit = story.sh("git rev-parse new");
        story.sh(packs);
        let holder = story.later_job();
        story.sh(&format!(
            "git branch -qD new; git reflog expire --expire=now --all; {GC}"
        ));
        story.later_job();
        assert_eq!(story.traces(), (vec![holder.clone()], vec![]));

        let is_kept = format!(
            "export GIT_ALTERNATE_OBJECT_DIRECTORIES=$(echo $PWD/../plugin/repositories/*/files/objects)
            git cat-file -t {} || true",
            commit.trim()
        );
        story.forget();
        assert_eq!(story.sh(&is_kept), "commit\n");
        assert!(contents::forget(&story.job.log, &[holder]).unwrap());
        assert_eq!(story.sh(&is_kept), "");
        story.assert_sound();
    }
}

#[test]
fn lost_history_has_its_last_copy_unless_it_is_undone_or_another_job_holds_it() {
    for (command, name) in [
        ("git branch -qD work", "refs/heads/work"),
        ("rm -rf .git", ".git"),
    ] {
        let mut story = Story::after("");
        let other = story.later_job();
        story.agent_runs(command).ends();
        assert_eq!(story.traces(), (vec![other.clone()], vec![]));
        contents::forget(&story.job.log, &[other]).unwrap();
        assert_eq!(story.traces(), (vec![], vec![name.to_owned()]));
        story.undo(&[]);
        assert_eq!(story.traces(), (vec![], vec![]));
    }
}

#[test]
fn a_damaged_object_is_found_and_a_later_job_takes_it_in_again() {
    let mut story = Story::after("git gc -q");
    story.ends();
    assert!(story.is_intact());
    let pack = story.sh("find ../plugin/repositories -name '*.pack'");
    let pack = story.project.root.join(pack.trim());
    let mut bytes = fs::read(&pack).unwrap();
    bytes[100] ^= 1;
    fs::remove_file(&pack).unwrap();
    fs::write(&pack, bytes).unwrap();
    assert!(!story.is_intact());

    contents::rebuild(&story.job.log).unwrap();
    assert!(!story.is_intact());
    story.later_job();
    assert!(story.is_intact());
}

#[test]
fn what_a_killed_snapshot_took_in_is_swept_away() {
    let mut story = Story::after("");
    story.ends();
    let listing = "cd ../plugin/repositories; find . -type f | sort";
    let before = story.sh(listing);
    story.sh(
        "cd ../plugin/repositories; mkdir -p scratch/w1.x; touch scratch/w1.x/config
        cd $(dirname */latest); mkdir -p drafts files/objects/00
        touch drafts/tmp_obj_1 files/objects/00/$(printf %038d 1) snapshots/$(printf %064d 1)",
    );
    assert!(contents::forget(&story.job.log, &[]).unwrap());
    assert_eq!(story.sh(listing), before);
}
