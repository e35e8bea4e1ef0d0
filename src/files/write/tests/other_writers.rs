//! People and programs that write to the Target while a plan is carried out.

use std::fs::{self, File};
use std::io::Write;

use super::{Job, assert_spares, remove};
use crate::files::path::DRAFTS;
use crate::files::write::drafts::Drafts;
use crate::files::{Content, Spared, TreePath};

const FILES: [&str; 4] = ["added", "changed", "deleted", "other"];

fn job() -> Job {
    Job::new(
        |scene| {
            for path in ["changed", "deleted", "other"] {
                scene.write(path, "mine");
            }
        },
        |scene| {
            remove(scene, "deleted");
            for path in ["added", "changed", "other"] {
                scene.write(path, "theirs");
            }
        },
    )
}

fn open_for_appending(job: &Job, path: &str) -> File {
    File::options().append(true).open(job.path(path)).unwrap()
}

#[test]
fn a_file_that_is_saved_after_the_plan_read_it_is_kept() {
    let mut job = job();
    let plan = job.plan();
    for path in &FILES[..3] {
        job.scene.write(path, "saved!");
    }
    assert_eq!(job.write(&plan), FILES[..3]);
    let texts = FILES.map(|path| job.read(path));
    assert_eq!(texts, ["saved!", "saved!", "saved!", "mine"]);
    assert_eq!(job.names_in(""), FILES);
}

#[test]
fn a_file_that_is_deleted_after_the_plan_read_it_stays_gone() {
    let mut job = job();
    let plan = job.plan();
    remove(&job.scene, "added");
    remove(&job.scene, "changed");
    assert_eq!(job.write(&plan), ["changed"]);
    assert_eq!(job.names_in(""), ["deleted", "other"]);
}

#[cfg(unix)]
#[test]
fn a_link_that_takes_a_folders_place_after_the_plan_is_not_followed() {
    let mut job = Job::new(
        |scene| scene.write("src/deleted", "mine"),
        |scene| {
            remove(scene, "src/deleted");
            scene.write("src/added", "theirs");
        },
    );
    let plan = job.plan();
    fs::rename(job.path("src"), job.path("../outside")).unwrap();
    std::os::unix::fs::symlink("../outside", job.path("src")).unwrap();
    assert_eq!(job.write(&plan), ["src/deleted"]);
    assert_eq!(job.names_in("../outside"), ["added"]);
}

#[test]
fn a_file_that_is_open_for_writing_is_spared_even_if_it_conflicts() {
    let mut job = job();
    let _writer = open_for_appending(&job, "added");
    let mut busy_writer = open_for_appending(&job, "changed");
    busy_writer.write_all(b" and more").unwrap();
    let reader = File::open(job.path("other")).unwrap();

    let plan = job.plan();
    let spared = ["added", "changed"].map(|path| (path, Spared::OpenForWriting));
    assert_spares(&plan, &spared);
    // Wine can't replace a file that is open at all.
    drop(reader);
    job.write(&plan);
    let texts = FILES.map(|path| job.read(path));
    assert_eq!(texts, ["theirs", "theirs and more", "mine", "mine"]);
}

#[test]
fn a_file_that_is_opened_for_writing_after_the_plan_is_kept() {
    let mut job = job();
    let plan = job.plan();
    let _writer = open_for_appending(&job, "changed");
    assert_eq!(job.write(&plan), ["changed"]);
    assert_eq!(job.read("changed"), "theirs");
}

#[test]
fn a_save_that_a_kill_has_left_among_the_drafts_is_rescued() {
    let mut job = job();
    let drafts = Drafts::at(&job.scene.root, TreePath::ROOT);
    drafts.create().unwrap();
    fs::write(drafts.slot("1a", TreePath::new("other")), "mine").unwrap();
    drafts.list_disposable(&[Content::of(b"mine")]).unwrap();
    fs::write(drafts.slot("2a", TreePath::new("changed")), "saved").unwrap();

    let plan = job.plan();
    let rescued = "pi-freebuff-kept-1-2a-changed";
    assert_eq!(job.write(&plan), [rescued]);
    assert_eq!(job.read(rescued), "saved");
    assert!(!job.path(DRAFTS).exists());
}
