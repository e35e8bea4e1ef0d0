//! What counts as lost work. With no git, all text is uncommitted.

use std::fs;

use machine::file_call::Effect;
use machine::files::Work;

use super::{Session, overwrite, replace, write};
use crate::files::tests::Scene;

const NOTES: &str = "first of the notes\nsecond thought, longer\nthird and last\n";

fn work_of(path: &str, text: impl AsRef<[u8]>, play: impl FnOnce(&mut Session)) -> Work {
    let scene = Scene::new();
    scene.write(".gitignore", ".env\n*.log\n");
    scene.write("example", "KEY=change-me\nA=1\nB=2\n");
    scene.write(path, text);
    let mut job = Session::begin(&scene);
    play(&mut job);
    let work = job.end();
    job.assert_replays();
    work
}

/// Whether it is lost work that a command gives the file another text, or deletes it.
fn is_lost(path: &str, before: impl AsRef<[u8]>, after: Option<&str>) -> bool {
    let work = work_of(path, before, |job| {
        job.command(|job| match after {
            Some(after) => write(&job.root.join(path), after),
            None => fs::remove_file(job.root.join(path)).unwrap(),
        });
    });
    work.lost_work == [path]
}

#[test]
fn text_is_lost_once_most_of_it_is_nowhere() {
    assert!(is_lost("notes", NOTES, None));
    assert!(is_lost("notes", NOTES, Some("first of the notes\n")));

    assert!(!is_lost(
        "notes",
        NOTES,
        Some(&NOTES.replace("third and last", ""))
    ));
    assert!(!is_lost("notes", NOTES, Some(&format!("{NOTES}more\n"))));
    assert!(!is_lost(
        "notes",
        NOTES,
        Some(&NOTES.replace(' ', "\r\n  "))
    ));
    let split = work_of("notes", NOTES, |job| {
        job.tool("notes", Effect::Delete)
            .tool("one", overwrite(&NOTES[..42]))
            .tool("two", overwrite(&NOTES[42..]));
    });
    assert!(split.lost_work.is_empty());
}

#[test]
fn neither_a_targeted_replacement_nor_the_users_own_edit_is_a_loss() {
    let replaced = work_of("notes", NOTES, |job| {
        job.tool("notes", replace(NOTES, "new"));
    });
    let own = work_of("notes", NOTES, |job| {
        job.save("notes", "new").look();
    });
    assert!(replaced.lost_work.is_empty() && own.lost_work.is_empty());
}

#[test]
fn a_binary_file_is_lost_once_it_is_cut_to_under_half() {
    assert!(is_lost("image", b"\x001234567", None));
    assert!(is_lost("image", b"\x001234567", Some("\x00ab")));
    assert!(!is_lost("image", b"\x001234567", Some("\x00abc")));
}

#[test]
fn an_ignored_file_is_lost_with_one_value_and_a_log_never_is() {
    let settings = "KEY=s3cret\nA=1\nB=2\n";
    assert!(is_lost(".env", settings, Some("KEY=change-me\nA=1\nB=2\n")));
    assert!(!is_lost(
        ".env",
        settings,
        Some("KEY=s3cret\nA=1\nB=2\nC=3\n")
    ));
    assert!(!is_lost(".env", settings, Some("KEY=s3cret\nA=5\nB=2\n")));
    assert!(!is_lost("dev.log", NOTES, None));
}

#[test]
fn a_save_that_a_tool_overwrites_comes_back_by_undo() {
    let scene = Scene::new();
    let mut job = Session::begin(&scene);
    job.save("notes", NOTES).tool("notes", overwrite("other"));
    let work = job.end();
    assert_eq!(
        (&work.lost_work[..], &work.to_restore[..]),
        (&["notes".to_owned()][..], &[][..])
    );
    job.undo().unwrap();
    assert_eq!(job.read("notes").unwrap(), NOTES);
}

#[test]
fn under_new_text_from_a_commands_time_the_way_back_is_restore() {
    let scene = Scene::new();
    let mut job = Session::begin(&scene);
    job.save("notes", NOTES)
        .look()
        .command(|job| write(&job.root.join("notes"), "other"));
    let (_, at) = job.end().to_restore.remove(0);

    let to = scene.root.with_file_name("restored");
    crate::jobs::restore(&job.log, &job.job(), Some(at), &job.paths(&[]), &to).unwrap();
    assert_eq!(fs::read_to_string(to.join("notes")).unwrap(), NOTES);
}

#[test]
fn text_that_came_and_went_in_commands_time_is_a_warning_unless_its_file_did_too() {
    let warnings = |path: &str, last: Option<&str>| {
        let work = work_of("a", "old", |job| {
            job.command(|job| match last {
                Some(last) => {
                    job.save(path, NOTES).save(path, last);
                }
                None => fs::remove_file(job.save(path, NOTES).root.join(path)).unwrap(),
            });
        });
        work.warnings.len()
    };
    assert_eq!(warnings("a", Some("old")), 1);
    assert_eq!(warnings("a", Some("old, and new")), 0);
    assert_eq!(warnings("scratch", None), 0);
}
