//! A container, a small disk and a user with no privileges, all made with Linux's namespaces.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{BINARY, assert_has, assert_says, finish, gated, id, parse, slow, until};

pub(crate) fn are_available() -> bool {
    Command::new("unshare")
        .args(["-rpf", "--mount-proc", "true"])
        .output()
        .is_ok_and(|output| output.status.success())
}

pub(crate) fn a_container_sees_live_tasks_as_they_are() {
    let scratch = slow();
    let contained = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command
            .args(["-rpf", "--mount-proc", BINARY, "--json"])
            .args(args)
            .current_dir(scratch.target());
        parse(&command.envs(scratch.env().iter()).output().unwrap())
    };
    let (first, (second, second_id)) = (
        scratch.start_working("Be slow."),
        scratch.start_queued("B."),
    );
    let seen = json!({
        "abandoned": [], "activeTask": {"phase": "working"}, "queue": {"taskIds": [second_id]},
        "lock": {"state": "held"}, "instancePid": scratch.started()[0],
    });
    assert_has(&contained(&["status"]), seen);
    assert_has(&contained(&["stop"]), json!({"code": "lock_busy"}));
    assert_has(
        &contained(&["cancel", &second_id]),
        json!({"verdict": "cancelled"}),
    );

    scratch.release();
    assert_has(&finish(first), json!({"phase": "done"}));
    assert_has(&finish(second), json!({"verdict": "cancelled"}));
    scratch.assert_clean();
}

pub(crate) fn a_full_disk_stops_nothing_once_there_is_room() {
    let story = r#"mount -t tmpfs -o size=2m,mode=700 disk ../plugin || exit
        "$0" run --json 'Be slow.' > ../first &
        until "$0" status --json | grep -q '"phase":"working"'; do kill -0 $! || exit; sleep 0.05; done
        cat /dev/zero > ../plugin/filler
        touch go; wait
        rm ../plugin/filler
        "$0" status --json > ../status; "$0" tasks --json > ../tasks
        "$0" run --json Next. > ../next; "$0" log verify --json > ../verified"#;
    let scratch = gated(json!({"answer": "{prompt} ".repeat(5000)}));
    fs::create_dir(scratch.path("plugin")).unwrap();
    let mut shell = Command::new("unshare");
    shell
        .args(["-rm", "sh", "-c", story, BINARY])
        .current_dir(scratch.target())
        .envs(scratch.env().iter());
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let read = |name| {
        serde_json::from_slice::<serde_json::Value>(&fs::read(scratch.path(name)).unwrap()).unwrap()
    };
    assert_has(&read("first"), json!({"reason": "log_failed"}));
    assert_has(
        &read("status"),
        json!({"activeTask": null, "abandoned": [id(&read("first"))]}),
    );
    assert_has(&read("tasks")["tasks"][0], json!({"abandoned": true}));
    assert_has(&read("next"), json!({"phase": "done"}));
    assert_has(&read("verified"), json!({"ok": true}));
}

pub(crate) fn a_disk_with_no_room_for_the_snapshot_refuses_the_task() {
    let scratch = slow();
    let mut noise = vec![0; 4 << 20];
    fastrand::fill(&mut noise);
    scratch.write("noise", noise);
    fs::create_dir(scratch.path("plugin")).unwrap();
    let mut shell = Command::new("unshare");
    shell.args([
        "-rm",
        "sh",
        "-c",
        r#"mount -t tmpfs -o size=2m,mode=700 disk ../plugin && "$0" run --json A."#,
        BINARY,
    ]);
    let refusal = parse(
        &shell
            .current_dir(scratch.target())
            .envs(scratch.env().iter())
            .output()
            .unwrap(),
    );
    assert_has(&refusal, json!({"code": "snapshot_failed", "exit": 2}));
    assert_says(&refusal["message"], "Free some disk space");
    assert_eq!(scratch.started(), []);
}

/// In a user namespace with no mapping, even root is held to a file's permissions.
pub(crate) fn unreadable_files_fail_no_snapshot_and_are_never_deleted() {
    let scratch = gated(json!({"answer": "Done."}));
    let shell = |line: &str| {
        assert!(
            Command::new("sh")
                .args(["-c", line])
                .current_dir(scratch.target())
                .status()
                .unwrap()
                .success()
        )
    };
    let unprivileged = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command
            .args(["-U", BINARY, "--json"])
            .args(args)
            .current_dir(scratch.target());
        command
            .envs(scratch.env().iter())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    shell(
        "mkdir closed closing; for it in secret closed/a closing/a; do echo mine > $it; done; chmod 0 secret closed",
    );
    let owner = unprivileged(&["run", "Be slow."]);
    until("the Ack", || {
        scratch.json(&["status"])["activeTask"]["phase"] == "working"
    });
    shell("chmod 700 secret closed; chmod 0 closing");
    scratch.release();

    let result = finish(owner);
    assert_has(
        &result,
        json!({"phase": "done", "changedFiles": ["go", "secret"], "unprotected": ["closed", "closing", "secret"]}),
    );
    assert_has(&finish(unprivileged(&["undo"])), json!({"files": []}));
    shell("chmod 700 closing; test -e secret -a -e closed/a -a -e closing/a");
}
