//! The Keeper, and its place in the system's schedule.

use std::fs;

use pi_freebuff::keeper::{KEEPER_JSON, Keeper, PROMPT, Scheduler};
use serde_json::{Value, json};

use crate::support::*;

/// With no PATH, no test shows a reminder on the developer's desktop.
async fn run_at(scratch: &Scratch, now: &str, send: bool) -> Value {
    json!(
        Keeper::load(&scratch.env().with("PATH", ""))
            .unwrap()
            .run(send, now.parse().unwrap())
            .await
            .unwrap()
    )
}

fn chat(scratch: &Scratch, timestamp: &str, msg: &str) {
    let dir = scratch.path("freebuff/projects/elsewhere/chats/chat");
    fs::create_dir_all(&dir).unwrap();
    fs::write(
        dir.join("log.jsonl"),
        json!({"timestamp": timestamp, "pid": 1, "msg": msg}).to_string() + "\n",
    )
    .unwrap();
}

#[tokio::test]
async fn it_reminds_unless_a_prompt_was_sent_since_either_boundary() {
    const SENT: &str = "[send-message] Sending message with sdk run config";

    let scratch = Scratch::new(json!({}));
    let cases = [
        (
            "2025-01-15T20:00:00Z",
            SENT,
            "2025-01-15T20:59:59Z",
            "skipped",
        ),
        (
            "2025-01-15T20:00:00Z",
            SENT,
            "2025-01-15T21:00:00Z",
            "reminded",
        ),
        (
            "2025-01-16T07:00:00Z",
            SENT,
            "2025-01-16T07:59:59Z",
            "skipped",
        ),
        (
            "2025-01-16T07:00:00Z",
            SENT,
            "2025-01-16T08:00:00Z",
            "reminded",
        ),
        // On 9 March, midnight in Los Angeles moves from 08:00 to 07:00 UTC.
        (
            "2025-03-09T07:30:00Z",
            SENT,
            "2025-03-09T18:00:00Z",
            "reminded",
        ),
        (
            "2025-03-10T07:30:00Z",
            SENT,
            "2025-03-10T18:00:00Z",
            "skipped",
        ),
        (
            "2025-03-10T07:30:00Z",
            "Freebuff session over",
            "2025-03-10T18:00:00Z",
            "reminded",
        ),
    ];
    for (logged, msg, now, outcome) in cases {
        chat(&scratch, logged, msg);
        assert_has(
            &run_at(&scratch, now, false).await,
            json!({"outcome": outcome, "at": now}),
        );
        assert_has(
            &scratch.json(&["status"]),
            json!({"keeper": {"outcome": outcome}}),
        );
    }
    assert_eq!(
        fs::read_to_string(scratch.path("plugin/keeper.log"))
            .unwrap()
            .lines()
            .count(),
        cases.len()
    );
    assert_eq!(scratch.started(), []);
}

#[test]
fn send_runs_the_one_prompt_once_a_day_in_its_own_folder() {
    let scratch = Scratch::new(json!({}));
    let output = scratch
        .command(&["keeper", "run", "--send", "--json"])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("repeated messages"));
    let run = parse(&output);
    assert_has(&run, json!({"outcome": "sent", "exit": 0}));
    assert_eq!(scratch.submitted(), [format!("Task: {PROMPT}")]);

    let target = scratch.json(&["show", id(&run)])["target"].take();
    assert!(
        std::path::Path::new(target.as_str().unwrap())
            .join("README.md")
            .exists()
    );
    assert_says(&target, "pi-freebuff-practice");
    assert_has(
        &scratch.json(&["keeper", "run", "--send"]),
        json!({"outcome": "skipped", "reason": "prompt_sent", "exit": 0}),
    );
    scratch.assert_clean();
}

#[test]
fn its_own_variable_can_name_a_target() {
    let scratch = Scratch::new(json!({}));
    let run = |json: Value| {
        finish(
            scratch
                .command(&["keeper", "run", "--send", "--json"])
                .env(KEEPER_JSON, json.to_string())
                .spawn()
                .unwrap(),
        )
    };
    assert_says(
        &run(json!({"targit": "x"}))["message"],
        "PI_FREEBUFF_KEEPER_JSON: targit",
    );
    assert_has(
        &run(json!({"target": "relative"})),
        json!({"code": "bad_config"}),
    );
    assert_has(
        &run(json!({"target": scratch.path("gone")})),
        json!({"outcome": "failed", "exit": 1}),
    );
    assert_has(
        &run(json!({"target": scratch.target()})),
        json!({"outcome": "sent"}),
    );
    assert_says(&scratch.json(&["show"])["target"], "my project");
}

#[tokio::test]
async fn a_halt_a_live_freebuff_or_a_held_lock_stops_send() {
    const TOMORROW: &str = "2200-01-01T00:00:00Z";

    // The daily run is meant to give up on the Lock, so it need not wait long.
    let scratch = Scratch::new(steps(json!([{"waitFor": "go"}, "policyRefusal"])))
        .with(json!({"timings": {"claimMs": 100}}));
    let task = scratch.start_working("Hello.");
    assert_has(
        &run_at(&scratch, TOMORROW, true).await,
        json!({"reason": "freebuff_live"}),
    );
    fs::write(scratch.target().join("go"), "").unwrap();
    finish(task);
    assert_has(
        &run_at(&scratch, TOMORROW, true).await,
        json!({"reason": "halted"}),
    );

    scratch.resume();
    fs::write(
        scratch.path("plugin/lock.json"),
        json!({"ownerPid": std::process::id()}).to_string(),
    )
    .unwrap();
    assert_has(
        &run_at(&scratch, TOMORROW, true).await,
        json!({"reason": "lock_busy"}),
    );
    assert_eq!(scratch.started().len(), 1);
}

#[tokio::test]
async fn it_gives_way_to_a_queued_task_and_then_looks_again() {
    use pi_freebuff::tasks::{self, Driver};

    let scratch = Scratch::new(json!({}));
    let mut driver = Driver::new(store::HolderKind::Extension);
    let (task, _) = tasks::submit(scratch.config(), scratch.request("Hello.")).unwrap();
    let busy = async {
        driver.run(task).await;
        driver.rest().await;
    };
    let (run, ()) = tokio::join!(biased; run_at(&scratch, "2200-01-01T00:00:00Z", true), busy);
    assert_has(&run, json!({"reason": "freebuff_live"}));
    assert_eq!((scratch.started().len(), scratch.running().len()), (1, 1));
}

#[test]
fn the_windows_task_keeps_its_name_its_time_and_the_path() {
    let config = Scratch::new(json!({})).config();
    let plan = Scheduler::TaskScheduler.plan(r"C:\Tom & Jerry's\pi-freebuff.exe", true, &config);
    let (name, xml) = &plan.files[0];
    assert_eq!(name, "Freebuff Streak Keeper.xml");
    let arguments =
        r#"keeper.js" "C:\Tom &amp; Jerry's\pi-freebuff.exe" keeper run --send</Arguments>"#;
    for part in [
        arguments,
        "T21:00:00</StartBoundary>",
        "<StartWhenAvailable>true",
    ] {
        assert!(xml.contains(part), "{part}");
    }
    let by_hand = Scheduler::Manual.plan("/it's here/pi-freebuff", false, &config);
    assert_eq!(
        (by_hand.command.as_str(), by_hand.files),
        (r"'/it'\''s here/pi-freebuff' keeper run", vec![])
    );
}

#[cfg(windows)]
#[test]
fn a_failure_comes_through_the_script_that_hides_the_window() {
    let scratch = Scratch::new(json!({}));
    let (name, script) = Scheduler::TaskScheduler
        .plan(BINARY, false, &scratch.config())
        .files
        .remove(1);
    fs::write(scratch.path(&name), script).unwrap();
    let status = |words: &[&str]| {
        let mut host = std::process::Command::new("wscript");
        host.arg("//B")
            .arg(scratch.path(&name))
            .arg(BINARY)
            .args(words)
            .envs(scratch.env().iter());
        host.status().unwrap().code()
    };
    assert_eq!(
        [
            status(&["keeper", "run", "--help"]),
            status(&["keeper", "walk"])
        ],
        [Some(0), Some(2)]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_timer_is_registered_replaced_and_removed() {
    let scratch = Scratch::new(json!({}));
    let units = scratch.path("config/systemd/user");
    let keeper = |args: &[&str]| {
        let mut command = scratch.command(&[&["keeper", "--json"], args].concat());
        finish(
            command
                .env("PATH", scratch.path("bin"))
                .env("XDG_CONFIG_HOME", scratch.path("config"))
                .spawn()
                .unwrap(),
        )
    };
    assert_has(
        &keeper(&["register", "--dry-run"]),
        json!({"registered": false, "exit": 0}),
    );
    assert_says(
        &keeper(&["register"])["message"],
        "Have your own scheduler run this",
    );
    assert!(!units.exists());

    let calls = scratch.fake("systemctl", "");
    assert_has(
        &keeper(&["register", "--send"]),
        json!({"registered": true, "mode": "send", "replaced": null}),
    );
    assert!(
        fs::read_to_string(calls)
            .unwrap()
            .contains("--user enable --now pi-freebuff-keeper.timer")
    );
    assert_says(&keeper(&["register"])["replaced"], "keeper run --send");
    assert_says(&keeper(&["unregister"])["removed"], "keeper run");
    assert_has(
        &keeper(&["unregister"]),
        json!({"removed": null, "exit": 0}),
    );
    assert_eq!(files(&units).len(), 0);

    let calls = scratch.fake("notify-send", "");
    assert_has(&keeper(&["run"]), json!({"outcome": "reminded"}));
    assert!(
        fs::read_to_string(calls)
            .unwrap()
            .contains("keep your streak")
    );
}
