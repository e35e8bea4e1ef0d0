//! Ignored folders come back. `status` says what is stored, and `forget` what stays or goes for good.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const NOTES: &str = "first of the notes\nsecond thought, longer\n";

fn fill(scratch: &Scratch, folder: &str, files: usize) {
    for number in 0..files {
        scratch.write(
            &format!("{folder}/{number}"),
            format!("row {number} of {folder}"),
        );
    }
}

/// A file that takes no space, and is too large for any snapshot.
fn write_huge(scratch: &Scratch, path: &str) {
    scratch.write(path, "");
    let file = fs::File::create(scratch.target().join(path)).unwrap();
    file.set_len(300 << 20).unwrap();
}

fn forget(scratch: &Scratch, task: &Value) -> Value {
    scratch.json(&["forget", "--yes", id(task)])
}

#[test]
fn a_deleted_ignored_folder_has_a_short_result_and_comes_back() {
    let scratch = commanded();
    scratch.write(".gitignore", "data/\nnode_modules/\n");
    fill(&scratch, "data", size("IGNORED_FILES", 200));
    scratch.write("node_modules/x/y", "ZebraQuokka");
    let before = files(&scratch.target().join("data"));
    let result = scratch.run_command(|| {
        scratch.remove("data");
        scratch.remove("node_modules");
    });
    assert_has(
        &result,
        json!({
            "lostWork": ["data"],
            "changes": [{"path": "data", "change": "deleted", "by": "command"}],
            "unprotected": ["node_modules"],
        }),
    );
    assert_eq!(scratch.holders("ZebraQuokka"), [""; 0]);
    for command in [&["diff"][..], &["show"], &["export", "--html"], &["export"]] {
        let text = scratch.text(command);
        assert!(!text.contains("row 7 of"), "{command:?}");
    }

    assert_has(&scratch.json(&["undo", "--", "data"]), json!({"exit": 0}));
    assert_eq!(files(&scratch.target().join("data")), before);
    scratch.assert_clean();
}

#[test]
fn an_undo_gives_one_line_to_what_a_dev_server_wrote() {
    let scratch = commanded();
    scratch.write(".gitignore", "logs/\n");
    scratch.write("logs/first", "");
    scratch.run_command(|| fill(&scratch, "logs", 40));
    let said = scratch.text(&["undo"]);
    assert!(
        said.ends_with("include it:\n  40 files in logs\n"),
        "{said}"
    );
}

#[test]
fn a_copy_has_a_large_ignored_folder_only_if_it_is_named_and_none_is_applied() {
    let write = |path| json!({"write": {"path": path, "text": "new"}});
    let turn = json!([write("data/made"), write("kept/0"), write("code"), {"answer": "Done."}]);
    let scratch = Scratch::new(steps(turn)).with(json!({"copyIgnored": ["kept"]}));
    scratch.write(".gitignore", "data/\nkept/\n");
    for folder in ["data", "kept"] {
        fill(&scratch, folder, 1);
        write_huge(&scratch, &format!("{folder}/videos/long"));
    }
    let result = scratch.json(&["run", "--isolate", "Go."]);
    assert!(
        result["warnings"][0]
            .as_str()
            .unwrap()
            .ends_with("along:\n  data/videos/long"),
        "{result}"
    );
    let copy = copy_of(&result);
    let has =
        ["data/0", "data/videos/long", "kept/videos/long"].map(|path| copy.join(path).exists());
    assert_eq!(has, [true, false, true]);

    assert_has(
        &scratch.json(&["apply"]),
        json!({"files": ["code"], "onlyInCopy": ["data", "kept"]}),
    );
    assert_eq!(scratch.read("kept/0"), "row 0 of kept");
    assert_eq!(scratch.read("data/made"), "(missing)");
}

#[test]
fn status_names_what_is_past_the_budget_until_it_is_forgotten() {
    let scratch = Scratch::new(json!({}));
    scratch.write(".gitignore", "data/\n");
    scratch.write("data/labels.csv", NOTES);
    write_huge(&scratch, "data/videos/long");
    let task = scratch.run("Go.");
    let past = &scratch.json(&["status"])["pastBudget"];
    assert_eq!(past[0]["folders"], json!(["data/videos"]));
    assert!(scratch.text(&["status"]).contains("data/videos, in "));

    forget(&scratch, &task);
    assert_eq!(scratch.json(&["status"])["pastBudget"], json!([]));
}

#[test]
fn status_gives_the_size_of_each_kind() {
    let scratch = Scratch::new(steps(
        json!([{"write": {"path": "new", "text": "new"}}, {"answer": "Done."}]),
    ));
    scratch.write("large", vec![1; 100_000]);
    let copy = copy_of(&scratch.json(&["run", "--isolate", "Go."]));
    let size = |dir: &std::path::Path| files(dir).values().map(Vec::len).sum::<usize>();
    let disk = || scratch.json(&["status"])["disk"].take();

    let before = disk();
    assert_eq!(
        before["copies"],
        size(&scratch.path("plugin/copies")) + size(&copy)
    );
    assert_eq!(before["archives"], size(&scratch.path("plugin/tasks")));
    let chats = std::path::Path::new(before["freebuffChats"]["path"].as_str().unwrap());
    assert!(size(chats) > 0 && before["freebuffChats"]["bytes"] == size(chats));
    let kinds = [
        "log",
        "snapshots",
        "repositories",
        "copies",
        "archives",
        "other",
    ];
    let bytes = |disk: &Value, kind: &str| disk[kind].as_u64().unwrap();
    assert!(bytes(&before, "log") > 0 && bytes(&before, "snapshots") > 0);
    assert_eq!(
        before["total"],
        kinds.iter().map(|kind| bytes(&before, kind)).sum::<u64>()
    );

    let kept = scratch.path("plugin/repositories");
    fs::create_dir_all(&kept).unwrap();
    fs::hard_link(scratch.target().join("large"), kept.join("linked")).unwrap();
    fs::write(kept.join("own"), [0; 7]).unwrap();
    let after = disk();
    let growth = |kind| bytes(&after, kind) - bytes(&before, kind);
    assert_eq!((growth("repositories"), growth("shared")), (7, 100_000));
}

#[test]
fn a_large_folder_is_measured_again_only_once_a_copy_comes_or_goes() {
    let scratch = Scratch::new(json!({}));
    let disk = || scratch.json(&["status"])["disk"].take();
    disk();
    let modules = scratch.path("plugin/copies/one/project/node_modules");
    fs::create_dir_all(&modules).unwrap();
    (0..3000).for_each(|file| fs::write(modules.join(file.to_string()), "1").unwrap());
    assert_has(&disk(), json!({"copies": 3000, "measuredAt": null}));

    fs::write(modules.join("more"), "1").unwrap();
    let remembered = disk();
    assert!(remembered["copies"] == 3000 && remembered["measuredAt"].is_string());
    fs::remove_dir_all(scratch.path("plugin/copies/one")).unwrap();
    assert_has(&disk(), json!({"copies": 0, "measuredAt": null}));
}

#[test]
fn forget_warns_only_of_the_last_copy_of_lost_work() {
    let scratch = commanded();
    scratch.write(".gitignore", "data/\n");
    scratch.write("shared", NOTES);
    let earlier = scratch.run_command(|| {});
    scratch.write("undone", "a text that comes back");
    scratch.write("only here", "some other words altogether");
    fill(&scratch, "data", 30);
    let task = scratch.run_command(|| {
        for path in ["shared", "undone", "only here", "data"] {
            scratch.remove(path);
        }
    });
    assert_eq!(
        task["lostWork"],
        json!(["data", "only here", "shared", "undone"])
    );
    scratch.json(&["undo", "--", "undone"]);
    scratch.write("undone", "and is then changed");

    assert_says(
        &scratch.json(&["forget", id(&task)])["message"],
        "for good:\n  data\n  only here\nThis lost work is then only in the snapshots of other \
         jobs, until those are thinned:\n  shared\n",
    );
    let text = scratch.text(&["forget", "--yes", id(&task)]);
    assert!(
        text.contains("now gone for good:\n  data\n  only here\nThe"),
        "{text}"
    );
    assert!(text.contains(id(&earlier)), "{text}");
}

#[test]
fn forget_names_the_later_tasks_that_hold_what_it_wrote() {
    let scratch = commanded();
    scratch.write("notes", NOTES);
    scratch.run_command(|| {});
    let task =
        scratch.run_command(|| scratch.write("notes", format!("{NOTES}the key is s3cret\n")));
    let same = scratch.run_command(|| {});
    scratch.write("notes", "only the key is s3cret\n");
    let edited = scratch.run_command(|| {});
    scratch.write("notes", NOTES);
    scratch.run_command(|| {});
    assert_has(
        &forget(&scratch, &task),
        json!({"stillHeldBy": [id(&same), id(&edited)], "lostForGood": []}),
    );
}

#[cfg(unix)]
mod modes {
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use super::*;

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn forget_removes_a_copy_with_read_only_folders() {
        let turn = json!([{"write": {"path": "locked/file", "text": "new"}}, {"answer": "Done."}]);
        let scratch = Scratch::new(steps(turn));
        let task = scratch.json(&["run", "--isolate", "Go."]);
        let status = scratch.json(&["status"]);
        let copy = Path::new(status["copies"][0]["path"].as_str().unwrap());
        set_mode(&copy.join("locked"), 0o500);
        assert_has(&forget(&scratch, &task), json!({"exit": 0}));
        assert!(!copy.exists());
    }

    #[test]
    fn a_restored_folder_is_private_and_a_refused_one_stays_as_it_is() {
        let scratch = Scratch::new(json!({}));
        scratch.write(".env", "KEY=1");
        let task = scratch.run("Go.");
        fs::remove_dir_all(scratch.target()).unwrap();
        for folder in ["empty", "full"] {
            fs::create_dir(scratch.path(folder)).unwrap();
            set_mode(&scratch.path(folder), 0o777);
        }
        fs::write(scratch.path("full/file"), "").unwrap();

        for (folder, mode) in [("new/deep", 0o700), ("empty", 0o700), ("full", 0o777)] {
            scratch.json_outside(&["restore", id(&task), "--to", folder]);
            let folder = scratch.path(folder);
            assert_eq!(
                folder.metadata().unwrap().permissions().mode() & 0o777,
                mode
            );
            assert_eq!(folder.join(".env").exists(), mode == 0o700);
        }
    }
}
