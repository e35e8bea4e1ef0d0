//! Whose each edit is, and what an undo makes of that.

use std::fs;

use machine::Code;
use machine::file_call::Effect;
use machine::files::{Author, Direction, Input, Reach, Work};

use super::{Session, overwrite, replace, write};
use crate::Error;
use crate::files::tests::Scene;

/// Nine lines, of which the second and the eighth are given.
fn lines(second: &str, eighth: &str) -> String {
    ["1", second, "3", "4", "5", "6", "7", eighth, "9", ""].join("\n")
}

fn scene() -> Scene {
    let scene = Scene::new();
    scene.write("a", lines("2", "8"));
    scene
}

fn authors(work: &Work) -> Vec<(&str, Author)> {
    work.changes
        .iter()
        .map(|change| (&*change.path, change.by))
        .collect()
}

#[test]
fn two_authors_of_one_file_are_told_apart_in_the_diff_the_undo_and_the_apply() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.save("a", &lines("2", "mine"))
        .tool("a", replace("2", "two"));
    let work = job.end();
    assert_eq!(
        (work.changes[0].by, work.changes[0].lines),
        (Author::Worker, Some((1, 1)))
    );
    assert!(!String::from_utf8(job.patch()).unwrap().contains("+mine"));

    assert_eq!(job.undo().unwrap().merged, ["a"]);
    assert_eq!(job.read("a").unwrap(), lines("2", "mine"));
    assert!(job.undo().unwrap().files.is_empty());
    job.apply().unwrap();
    assert_eq!(job.read("a").unwrap(), lines("two", "mine"));
}

#[test]
fn a_save_that_shares_a_snapshot_with_a_tools_edit_makes_both_unsure() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    scene.write("a", lines("2", "mine"));
    job.tool("a", replace("2", "two"));
    assert_eq!(authors(&job.end()), [("a", Author::Command)]);
    assert_eq!(job.undo().unwrap().unsure, ["a"]);
    assert_eq!(job.read("a").unwrap(), lines("two", "mine"));
}

#[test]
fn a_snapshot_may_fall_between_two_calls_or_into_one() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.call("a", replace("2", "two"))
        .save("a", &lines("two", "8"));
    // The tool has emptied the file, and not yet written it.
    job.save("a", "");
    scene.write("a", lines("two", "8"));
    job.tool("a", replace("8", "eight"));
    assert_eq!(authors(&job.end()), [("a", Author::Worker)]);
    let undone = job.undo().unwrap();
    assert!(undone.unsure.is_empty() && undone.left_alone.is_empty());
    assert_eq!(job.read("a").unwrap(), lines("2", "8"));
}

#[test]
fn what_is_unsure_stays_until_it_is_named_or_all_is_taken() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.tool("a", replace("2", "two")).command(|job| {
        job.save("a", &lines("two", "new"))
            .save("b", "new")
            .save("c", "new too");
    });
    job.end();
    assert_eq!(job.undo().unwrap().unsure, ["a", "b", "c"]);
    assert_eq!(job.read("a").unwrap(), lines("2", "new"));

    job.write_back(Direction::Undo, false, &["b"]).unwrap();
    assert_eq!(job.undo().unwrap().unsure, ["a", "c"]);
    // An apply puts back what was taken, and has nothing to say of the rest.
    scene.write("c", "edited since");
    assert_eq!(job.apply().unwrap().files, ["a", "b"]);

    scene.write("c", "new too");
    job.undo_all().unwrap();
    assert_eq!(
        [job.read("a"), job.read("b"), job.read("c")],
        [Some(lines("2", "8")), None, None]
    );
}

#[test]
fn a_save_on_the_lines_that_a_tool_wrote_is_a_conflict() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.tool("a", replace("2", "two"))
        .save("a", &lines("deux", "8"))
        .tool("b", overwrite("b"));
    job.end();
    assert!(
        matches!(job.undo_all(), Err(Error::Refused(refusal)) if refusal.code == Code::Conflict)
    );
    assert!(
        String::from_utf8(job.patch())
            .unwrap()
            .contains("-2\n+two\n")
    );
    assert_eq!(
        job.write_back(Direction::Undo, false, &["b"])
            .unwrap()
            .files,
        ["b"]
    );
}

#[test]
fn a_background_job_may_write_until_it_is_seen_to_have_ended() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.end_step(Reach::Background)
        .look()
        .save("during", "x")
        .look();
    job.observer.record.tell(Input::Running(false));
    job.look().save("after", "x").look();
    assert_eq!(
        authors(&job.end()),
        [("after", Author::Other), ("during", Author::Command)]
    );
}

#[test]
fn another_jobs_tool_is_not_this_jobs_command() {
    let scene = scene();
    let mut ours = Session::begin(&scene);
    let mut theirs = Session::begin(&scene);
    ours.command(|ours| {
        theirs.tool("a", replace("2", "two"));
        ours.save("b", "new");
    });
    assert_eq!(
        authors(&ours.end()),
        [("a", Author::Other), ("b", Author::Command)]
    );
}

#[test]
fn a_copy_is_only_deleted_unasked_while_its_text_is_elsewhere() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.command(|job| write(&job.root.join("copy"), &lines("2", "8")));
    job.end();
    fs::remove_file(scene.root.join("a")).unwrap();
    assert_eq!(job.undo().unwrap().unsure, ["copy"]);
    scene.write("a", lines("2", "8"));
    assert_eq!(job.undo().unwrap().files, ["copy"]);
}

#[test]
fn an_archive_of_an_unheld_folder_that_is_gone_is_only_deleted_by_name() {
    let scene = Scene::with_small_budget();
    scene.write(".gitignore", "data/\n");
    scene.fill("data", 50, "precious");
    let mut job = Session::begin(&scene);
    job.command(|job| {
        write(&job.root.join("backup.tar"), "labels precious");
        fs::remove_dir_all(job.root.join("data")).unwrap();
    });
    job.end();
    assert!(
        job.undo_all()
            .unwrap()
            .left_alone
            .contains_key("backup.tar")
    );
    assert_eq!(
        job.write_back(Direction::Undo, false, &["backup.tar"])
            .unwrap()
            .files,
        ["backup.tar"]
    );
}

#[test]
fn an_ignored_file_stays_unless_it_is_gone_and_never_blocks_the_rest() {
    let scene = scene();
    for path in ["edited.env", "gone.env", "back.env"] {
        scene.write(path, format!("A={path}\n"));
    }
    scene.write(".gitignore", "*.env\n");
    let mut job = Session::begin(&scene);
    job.tool("edited.env", replace("A=", "B=")).command(|job| {
        for path in ["gone.env", "back.env"] {
            fs::remove_file(job.root.join(path)).unwrap();
        }
    });
    job.end();
    scene.write("back.env", "made again");
    let undone = job.undo_all().unwrap();
    assert_eq!(undone.files, ["gone.env"]);
    assert_eq!(
        Vec::from_iter(undone.left_alone.keys()),
        ["back.env", "edited.env"]
    );
}

#[test]
fn another_version_control_systems_folder_only_comes_back_whole() {
    let scene = scene();
    scene.write(".hg/store/a", "1");
    scene.write(".hg/dirstate", "1");
    let mut job = Session::begin(&scene);
    job.command(|job| fs::remove_file(job.root.join(".hg/dirstate")).unwrap());
    assert!(job.end().changes.is_empty() && job.undo_all().unwrap().files.is_empty());

    let mut job = Session::begin(&scene);
    job.command(|job| fs::remove_dir_all(job.root.join(".hg")).unwrap());
    assert_eq!(
        job.end().warnings,
        ["The folder .hg is gone. A snapshot has it."]
    );
    assert_eq!(job.undo().unwrap().files, [".hg/store/a"]);
}

#[test]
fn a_project_that_was_renamed_is_not_made_again_and_one_that_the_job_deleted_is() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.command(|job| fs::remove_dir_all(&job.root).unwrap());
    job.end();
    assert_eq!(job.undo().unwrap().files, ["a"]);

    scene.write("b", "stays");
    let mut job = Session::begin(&scene);
    job.command(|job| fs::remove_file(job.root.join("a")).unwrap());
    job.end();
    fs::rename(&scene.root, scene.root.with_file_name("renamed")).unwrap();
    assert!(matches!(job.undo(), Err(Error::Refused(refusal)) if refusal.code == Code::BadTarget));
    assert!(!scene.root.exists());
}

#[test]
fn a_file_waits_for_an_unsure_one_that_is_in_its_way() {
    let scene = scene();
    scene.write("folder/inner", "inner");
    let mut job = Session::begin(&scene);
    job.tool("b", overwrite("b")).command(|job| {
        fs::remove_file(job.root.join("a")).unwrap();
        fs::remove_dir_all(job.root.join("folder")).unwrap();
        job.save("a/new", "new").save("folder", "new too");
    });
    job.end();
    let undone = job.undo().unwrap();
    assert_eq!(undone.files, ["b"]);
    assert_eq!(undone.unsure, ["a/new", "folder"]);
    assert_eq!(
        Vec::from_iter(undone.left_alone.keys()),
        ["a", "folder/inner"]
    );
    job.undo_all().unwrap();
    assert_eq!(job.read("a").unwrap(), lines("2", "8"));
    assert_eq!(job.read("folder/inner").unwrap(), "inner");
}

#[test]
fn side_files_go_back_to_where_their_database_goes_and_a_diary_is_none() {
    let scene = scene();
    scene.write("db", "\0rows");
    scene.write("db-wal", "\0first");
    scene.write("a-journal", "Monday");
    let mut job = Session::begin(&scene);
    job.save("db-wal", "\0the user's").look().command(|job| {
        job.save("db", "\0emptied").save("a", "new");
    });
    // The user's server closes the database, and the user writes on.
    fs::remove_file(scene.root.join("db-wal")).unwrap();
    job.save("a-journal", "Tuesday").look().end();

    let undone = job.write_back(Direction::Undo, false, &["a", "db"]);
    assert_eq!(undone.unwrap().files, ["a", "db", "db-wal"]);
    assert_eq!(job.read("db-wal").unwrap(), "\0the user's");
    assert_eq!(job.read("a-journal").unwrap(), "Tuesday");
    job.write_back(Direction::Apply, false, &["db"]).unwrap();
    assert_eq!(job.read("db-wal"), None);
}

#[test]
fn a_tools_edit_stays_if_it_put_back_what_an_unsure_one_removed() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.command(|job| write(&job.root.join("a"), &lines("new", "").replace("\n\n", "\n")))
        .tool("a", replace("7\n", "7\n8\n"));
    job.end();
    let undone = job.undo().unwrap();
    assert!(undone.files.is_empty() && undone.unsure == ["a"]);
    job.undo_all().unwrap();
    assert_eq!(job.read("a").unwrap(), lines("2", "8"));
}

#[test]
fn a_folder_that_a_tool_made_goes_although_its_file_has_gone_before() {
    let scene = scene();
    let mut job = Session::begin(&scene);
    job.call("new/b", overwrite("b"))
        .tool("new/b", Effect::Delete);
    job.end();
    job.undo().unwrap();
    assert!(!scene.root.join("new").exists());
}
