//! A repository comes back through the real binary, with git and without.

use serde_json::json;

use crate::support::*;

/// This needs no git, so it also runs where there is none.
#[test]
fn a_deleted_git_directory_comes_back_file_for_file() {
    // The blob with no bytes, as git stores it.
    const BLOB: &[u8] = b"\x78\x01\x4b\xca\xc9\x4f\x52\x30\x60\x00\x00\x09\xb0\x01\xf0";

    let scratch = commanded();
    let git_dir = scratch.target().join(".git");
    scratch.write(".git/HEAD", "ref: refs/heads/main\n");
    scratch.write(".git/config", "[remote \"up\"]\nurl = ZebraQuokka\n");
    scratch.write(".git/refs/heads/.keep", "");
    scratch.write(
        ".git/objects/e6/9de29bb2d1d6434b8b29ae775ad8c2e48c5391",
        BLOB,
    );
    let before = files(&git_dir);

    let task = scratch.run_command(|| scratch.remove(".git"));
    assert_has(&task, json!({"lostWork": [".git"], "unprotected": []}));
    assert!(scratch.text(&["show"]).contains("the git repository"));
    for command in [&["export"][..], &["export", "--html"], &["diff"]] {
        assert!(!scratch.text(command).contains("ZebraQuokka"));
    }
    scratch.run_command(|| {});
    scratch.thin(0, 0);

    let undone = scratch.json(&["undo", id(&task)]);
    assert_has(&undone, json!({"exit": 0, "repository": [".git"]}));
    assert_eq!(files(&git_dir), before);
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
    scratch.assert_clean();

    scratch.json(&["log", "prune", "--older-than", "0"]);
    assert_has(
        &scratch.json(&["status"])["disk"],
        json!({"repositories": 0, "shared": 0}),
    );
    assert_eq!(files(&git_dir), before);
}

#[cfg(unix)]
mod with_git {
    use std::fs;
    use std::process::Command;
    use std::thread;
    use std::time::{Duration, Instant};

    use super::*;
    use crate::support::kills::{Aim, Kills, interrupt, track};

    const GC: &str = "git reflog expire --expire-unreachable=now --all; git gc -q --prune=now";
    const STATE: &str = "git for-each-ref; git stash list --format='%H %gs'; git ls-files -s";

    #[track_caller]
    fn sh(scratch: &Scratch, script: &str) -> String {
        let git = "git() { command git -c user.name=T -c user.email=t@example.com \"$@\"; }";
        let output = Command::new("sh")
            .args(["-ec", &format!("{git}\n{script}")])
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .current_dir(scratch.target())
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn a_commit_that_the_user_makes_during_a_command_is_kept_from_that_command() {
        let scratch = commanded();
        scratch.write("a", "old\n");
        scratch.commit_all();
        let mut commit = String::new();
        scratch.run_command(|| {
            commit = sh(
                &scratch,
                "git commit -q --allow-empty -m Mine; git rev-parse HEAD",
            );
            until("its snapshot", || {
                scratch.text(&["export"]).contains(commit.trim())
            });
            sh(&scratch, "rm -rf .git");
        });
        scratch.json(&["undo"]);
        assert_eq!(sh(&scratch, "git rev-parse HEAD"), commit);
    }

    #[test]
    fn a_redacted_export_names_no_ref_stash_or_setting() {
        let scratch = commanded();
        scratch.write("a", "old\n");
        scratch.commit_all();
        sh(
            &scratch,
            "git tag ZebraTag; echo new > a; git stash push -qm ZebraStash",
        );
        let damage = "git tag -d ZebraTag; git stash clear; git config zebra.key 1";
        let task = scratch.run_command(|| drop(sh(&scratch, damage)));
        assert_has(
            &task,
            json!({"lostWork": ["refs/stash", "refs/tags/ZebraTag"]}),
        );
        let redacted = scratch.text(&["export", "--redact"]).to_lowercase();
        assert!(!redacted.contains("zebra"));

        scratch.json(&["forget", "--yes", id(&task)]);
        for word in ["ZebraTag", "ZebraStash", "zebra"] {
            assert_eq!(scratch.holders(word), [""; 0]);
        }
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    enum Place {
        /// Some objects are back, and no ref is.
        Objects,
        /// The refs are back, and something else isn't.
        Rest,
    }

    #[test]
    fn a_second_undo_finishes_one_that_was_killed() {
        let setup = "git checkout -qb work; for n in $(seq 30); do echo $n > w$n; git add .; git commit -qm $n; done
            git tag -am notes v1; git checkout -q main
            for n in 1 2 3; do echo $n >> a; git stash push -qm s$n; done
            echo staged > a; git add a; echo old > a";
        let parts = "git branch -qD work; git tag -d v1; git stash drop -q stash@{2}; git reset -q";
        let damages = [parts, "rm -rf .git", "rm -rf .git; git init -qb main"];

        let scratch = commanded();
        scratch.write("a", "old\n");
        scratch.commit_all();
        sh(&scratch, setup);
        let before = sh(&scratch, STATE);
        let git_dir = scratch.target().join(".git");
        let has_refs = || {
            let packed = fs::read_to_string(git_dir.join("packed-refs")).unwrap_or_default();
            packed.contains("heads/work") || git_dir.join("refs/heads/work").exists()
        };
        let packs = || fs::read_dir(git_dir.join("objects/pack")).map_or(0, Iterator::count);

        let mut whole_undo = Duration::ZERO;
        let mut kills = Kills::new(size("REPOSITORY_KILLS", 9), [Place::Objects, Place::Rest]);
        while let Some((round, aim)) = kills.next_round() {
            let damage = damages[fastrand::usize(..damages.len())];
            scratch.run_command(|| drop(sh(&scratch, &format!("{damage}; set +e; {GC}; true"))));
            let packs_before = packs();

            let mut undo = scratch.start(&["undo"]);
            match aim {
                Aim::Anywhere => thread::sleep(whole_undo.mul_f64(fastrand::f64())),
                Aim::At(Place::Objects) => track(&mut undo, || packs() > packs_before),
                Aim::At(Place::Rest) => track(&mut undo, has_refs),
            }
            let place = match interrupt(&mut undo) {
                true if has_refs() => Some(Place::Rest),
                true if packs() > packs_before => Some(Place::Objects),
                _ => None,
            };
            kills.count(place);

            let started = Instant::now();
            assert_has(&scratch.json(&["undo"]), json!({"exit": 0}));
            whole_undo = started.elapsed().max(whole_undo);
            assert_eq!(sh(&scratch, STATE), before, "round {round}: {damage}");
            let left =
                "git fsck --no-dangling 2>&1; find . -name '*.lock' -o -name '.pi-freebuff*'";
            assert_eq!(sh(&scratch, left), "", "round {round}: {damage}");
            sh(&scratch, "git gc -q --prune=now");
        }
        kills.assert_each_place_was_hit();
        scratch.assert_clean();
    }
}
