//! Random destructive commands, each followed by a pruning gc. `REPOSITORIES` sets how many cases.

use std::collections::BTreeSet;

use fastrand::Rng;
use machine::Code;
use machine::files::Direction;
use rayon::prelude::*;

use super::{GC, Story};
use crate::Error;
use crate::jobs::tests::seeds;

const BRANCHES: [&str; 4] = ["main", "work", "topic", "topic/sub"];
const FILES: [&str; 4] = ["a.txt", "b.txt", "c.txt", "dir/d.txt"];

/// Each object that a ref, HEAD, the stash or the index leads to.
const REACHABLE: &str = "git rev-list --objects --no-object-names --all --indexed-objects \
    $(git stash list --format=%H)";
/// The commits, the annotated tags, the stashes and the staged blobs.
const VALUABLE: &str = "git rev-list --all $(git stash list --format=%H);
    git for-each-ref --format='%(objectname)';
    git diff --cached --raw --no-abbrev --no-renames --diff-filter=AMT | cut -d' ' -f4";
const STASHES: &str = "git stash list --format=%H";

struct Dice(Rng);

impl Dice {
    fn pick<'a>(&mut self, from: &[&'a str]) -> &'a str {
        from[self.0.usize(..from.len())]
    }

    /// One of `commands`, with a branch for each `B` and `C`, a file for `F`, and new text for `T`.
    fn command(&mut self, commands: &[&str]) -> String {
        let command = self.pick(commands).replace("$B", self.pick(&BRANCHES));
        let command = command.replace("$C", self.pick(&BRANCHES));
        let command = command.replace("$F", self.pick(&FILES));
        let command = command.replace("$T", &format!("text{}", self.0.u64(..)));
        // git refuses many of these, and that is part of the dice.
        format!("(mkdir -p dir; {command}) > /dev/null 2>&1 || true")
    }

    fn work(&mut self, most: usize) -> String {
        let commands = [
            "echo $T >> $F; commit",
            "echo $T >> $F; commit",
            "git checkout $B || git checkout -b $B",
            "git checkout --detach",
            "git tag -am $T $T",
            "git tag v1",
            "echo $T >> $F; git stash -u",
            "echo $T >> $F; git stash -u",
            "echo $T >> $F; git add $F",
            "echo $T >> $F; git add $F; echo $T > $F",
            "git gc",
        ];
        let lines = (0..self.0.usize(..=most)).map(|_| self.command(&commands));
        Vec::from_iter(lines).join("\n")
    }

    fn destruction(&mut self) -> String {
        let commands = [
            "git branch -D $B",
            "git branch -f $B $C",
            "git branch -M $B $C",
            "git update-ref -d refs/heads/$B",
            "git checkout -f $B",
            "git checkout -fB $B $C",
            "git checkout --orphan $T; commit; git branch -D $B",
            "git reset --hard HEAD~",
            "git reset --hard $B; echo $T > $F; commit",
            "git reset",
            "git rm -rf --cached .",
            "echo $T > $F; git add -A",
            "echo $T > $F; git commit -a --amend -m $T",
            "git rebase $B || git rebase --abort",
            "git tag | xargs git tag -d",
            "git tag -f v1 $B",
            "git stash clear",
            "git stash drop stash@{1}",
            "git stash pop || git reset --hard",
            "git reflog expire --expire=now --all",
            "git clean -fdx",
            "rm .git/index",
            "rm .git/packed-refs",
            "rm -rf .git/refs/*/*",
            "rm -rf .git/objects/pack",
            "rm -rf .git",
            "rm -rf .git; git init",
            "rm -rf .git; git init; commit",
        ];
        format!(
            "{}; ({GC}) > /dev/null 2>&1 || true",
            self.command(&commands)
        )
    }
}

/// Nothing, if git can't read the repository.
fn lines(story: &Story, script: &str) -> BTreeSet<String> {
    let listed = story.sh(&format!("if git fsck > /dev/null 2>&1; then {script}; fi"));
    listed.lines().map(str::to_owned).collect()
}

fn run(seed: u64) {
    let mut dice = Dice(Rng::with_seed(seed));
    let mut scripts = vec![dice.work(8)];
    let mut story = Story::after(&scripts[0]);
    let mut valuable = lines(&story, VALUABLE);
    let mut stashes = lines(&story, STASHES);

    for _ in 0..dice.0.usize(1..=3) {
        let commands = (0..dice.0.usize(1..=2)).map(|_| dice.destruction());
        scripts.push(Vec::from_iter(commands).join("\n"));
        story.agent_runs(&scripts[scripts.len() - 1]);
    }
    story.ends();

    let left = lines(&story, VALUABLE);
    if dice.0.bool() {
        // The user finds no repository, and makes one. They don't work in a broken one.
        story.sh("test -e .git || git init -q");
        if story
            .sh("git fsck > /dev/null 2>&1 || echo broken")
            .is_empty()
        {
            scripts.push(format!("{}\n{GC}", dice.work(4)));
            story.sh(&scripts[scripts.len() - 1]);
            // What the user destroys is not for an undo to bring back.
            let destroyed = &left - &lines(&story, REACHABLE);
            valuable = &valuable - &destroyed;
            stashes = &stashes - &destroyed;
        }
    }
    valuable.extend(&lines(&story, VALUABLE) - &left);
    stashes.extend(lines(&story, STASHES));
    // Undoing the job takes out what it staged, but none of its commits.
    valuable.extend(lines(&story, "git rev-list --all"));

    if dice.0.bool() {
        story.thin();
        scripts.push("(thinned)".to_owned());
    }

    let context = format!("seed {seed}:\n{}", scripts.join("\n--\n"));
    let takes_all = dice.0.bool();
    let undo = |paths| story.job.write_back(Direction::Undo, takes_all, paths);
    let undone = match undo(&[]) {
        // The user's later work has changed the same lines of a file.
        Err(Error::Refused(refusal)) if refusal.code == Code::Conflict => undo(&[".git"]),
        undone => undone,
    };
    let context = match undone {
        // The job has changed nothing in the repository.
        Err(Error::Refused(refusal)) if refusal.code == Code::BadPath => context,
        Err(error) => panic!("{error}\n{context}"),
        Ok(applied) => format!("{context}\n{}", serde_json::json!(applied)),
    };

    let complaints =
        story.sh("git fsck --no-dangling --no-progress 2>&1 | grep -v ^notice || true");
    assert_eq!(complaints, "", "{context}");
    let missing = &valuable - &lines(&story, REACHABLE);
    assert!(missing.is_empty(), "{missing:?} are gone, {context}");
    let unlisted = &stashes - &lines(&story, STASHES);
    assert!(
        unlisted.is_empty(),
        "{unlisted:?} are not in the stash, {context}"
    );
}

#[test]
fn an_undo_brings_back_every_commit_stash_and_staged_blob_and_loses_no_later_one() {
    let fails = |&seed: &u64| std::panic::catch_unwind(|| run(seed)).is_err();
    let failed: Vec<_> = seeds("REPOSITORIES")
        .into_par_iter()
        .filter(fails)
        .collect();
    assert_eq!(failed, [0; 0]);
}
