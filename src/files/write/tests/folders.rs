//! Mounts and read-only folders.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use super::{Job, remove};
use crate::files::path::DRAFTS;
use crate::files::{Error, Spared, TreePath};
use crate::system::platform;

/// Runs the calling test again under `unshare` with `options`, where the system allows that. Says
/// whether this is that run.
fn is_unshared(options: &[&str]) -> bool {
    const MARK: &str = "PI_FREEBUFF_TEST_UNSHARED";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(options).env(MARK, "1");
        command
    };
    let probe = unshare().arg("true").output();
    if !probe.is_ok_and(|output| output.status.success()) {
        eprintln!("There are no user namespaces here.");
        return false;
    }
    let output = unshare()
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("ok. 1 passed"), "{said}");
    false
}

/// A user for whom modes count, even if root runs the tests.
const ORDINARY_USER: [&str; 2] = ["--map-user=1000", "--map-group=1000"];

fn shell(folder: &Path, line: &str) {
    let mut shell = Command::new("sh");
    let output = shell.args(["-ec", line]).current_dir(folder).output();
    assert!(output.unwrap().status.success(), "{line}");
}

fn mode(job: &Job, path: &str) -> u16 {
    platform::mode(&job.path(path).metadata().unwrap())
}

#[test]
fn files_come_back_in_mounts_and_a_mounted_file_is_spared() {
    if !is_unshared(&["-rm"]) {
        return;
    }
    let prepare = "mkdir disk bound ../folder; touch single ../single
        mount -t tmpfs disk disk; mount --bind ../folder bound; mount --bind ../single single
        mkdir disk/sub; echo mine | tee a single disk/sub/a disk/b bound/a";
    let work = "rm disk/b; echo theirs | tee a single disk/sub/a bound/a bound/new";
    let mut job = Job::new(
        |scene| shell(&scene.root, prepare),
        |scene| shell(&scene.root, work),
    );
    job.scene.write(&format!("disk/{DRAFTS}/1a-b"), "leftover");

    let plan = job.plan();
    let leftover = TreePath::new("disk").join(DRAFTS.as_bytes());
    assert_eq!(plan.current.get(&leftover), None);
    job.undo(&[("single", Spared::Mounted)]);
    for path in ["a", "disk/sub/a", "disk/b", "bound/a"] {
        assert_eq!(job.read(path), "mine\n", "{path}");
    }
    assert_eq!(job.read("single"), "theirs\n");
    assert_eq!(job.names_in("disk"), ["b", "sub"]);
    assert_eq!(job.names_in("bound"), ["a"]);
    shell(&job.scene.root, "umount disk bound single");
}

#[test]
fn files_come_back_in_folders_that_the_job_made_read_only() {
    // It runs as an ordinary user, and then as whoever runs the tests.
    is_unshared(&ORDINARY_USER);
    let prepare = "mkdir -p src/deep always; echo mine | tee a src/a src/deep/a always/a
        chmod 750 src; chmod 555 always";
    let work = "rm -r src/deep; mkdir -p new/deep; echo theirs | tee a src/a always/a new/deep/a
        chmod 500 src; chmod 555 . new new/deep";
    let mut job = Job::new(
        |scene| shell(&scene.root, prepare),
        |scene| shell(&scene.root, work),
    );
    job.undo(&[]);
    for path in ["a", "src/a", "src/deep/a", "always/a"] {
        assert_eq!(job.read(path), "mine\n", "{path}");
    }
    assert_eq!(job.names_in(""), ["a", "always", "src"]);
    assert_eq!([mode(&job, "src"), mode(&job, "always")], [0o750, 0o555]);
    // No snapshot has the root's mode.
    assert_eq!(mode(&job, ""), 0o555);
    shell(&job.scene.root, "chmod -R u+w .");
}

#[test]
fn a_folder_that_was_made_read_only_since_refuses_until_its_files_are_left() {
    if !is_unshared(&ORDINARY_USER) {
        return;
    }
    let mut job = Job::new(
        |scene| shell(&scene.root, "mkdir src; echo mine | tee a src/a"),
        |scene| {
            ["a", "src/a"]
                .into_iter()
                .for_each(|path| remove(scene, path))
        },
    );
    shell(&job.scene.root, "chmod a-w src");
    let mut plan = job.plan();
    let crate::files::Snapshotter { contents, root, .. } = &mut job.scene.snapshotter;
    let refusal = plan.check(contents, root).unwrap_err();
    assert!(matches!(refusal, Error::NotReplaceable { .. }), "{refusal}");

    for path in plan.unreplaceable(root) {
        plan.leave(&path);
    }
    job.write(&plan);
    assert_eq!(job.read("a"), "mine\n");
    assert!(!fs::exists(job.path("src/a")).unwrap());
}
