//! Tries on the user's own machine, with the stand-in, what differs from one system to the next.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use machine::screen::Level;
use machine::{Phase, Verdict};
use serde_json::{Value, json};
use stand_in::{KeyKind, Note};
use store::HolderKind;

use super::{Check, StandInSetup, windows};
use crate::config::Config;
use crate::system::Environment;
use crate::system::processes;
use crate::tasks::{self, Driver, Handle, Report, running_instance};

/// `program` is the `pi-freebuff` binary. Nothing of the user's is touched.
pub async fn platform(environment: &Environment, program: &Path) -> Vec<Check> {
    let setup = || StandInSetup::new(environment, program).context("there is no scratch directory");
    let mut results = vec![
        (
            "paste",
            "a paste and its Enter arrive whole, and the answer comes back",
            async { paste(&setup()?).await }.await,
        ),
        (
            "esc",
            "Esc arrives, and stops a turn",
            async { interrupt(&setup()?, KeyKind::Esc).await }.await,
        ),
        (
            "ctrl-c",
            "Ctrl-C arrives as a key, and closes nothing",
            async { interrupt(&setup()?, KeyKind::CtrlC).await }.await,
        ),
        (
            "link",
            "the repo link leads to the Target, and moving it deletes nothing",
            async { link(&setup()?).await }.await,
        ),
        (
            "lock",
            "another process is kept out while a Task runs",
            async { lock(&setup()?, program).await }.await,
        ),
        (
            "kill",
            "a launcher, its child and a command all die at once",
            async { kill(&setup()?).await }.await,
        ),
    ];
    if cfg!(windows) {
        results.extend([
            (
                "detach",
                "a detached Task outlives its caller's Job",
                async { windows::detach(&setup()?, program).await }.await,
            ),
            (
                "pid",
                "a killed freebuff's pid is not given to another process",
                async { windows::pid(&setup()?, program).await }.await,
            ),
            (
                "keeper",
                "the Keeper's script passes a failure on",
                setup().and_then(|setup| windows::keeper(&setup, program)),
            ),
        ]);
    }
    let check = |(name, fine, result): (_, &str, Result<()>)| match result {
        Ok(()) => Check::new(name, Level::Pass, format!("on the stand-in, {fine}")),
        Err(error) => Check::new(name, Level::Fail, format!("{error:#}")),
    };
    results.into_iter().map(check).collect()
}

/// A broken key must not make the person wait for the default timeouts.
fn environment(setup: &StandInSetup, script: Value, run_in: &str) -> Environment {
    let timings = json!({"readyMs": 20_000, "ackMs": 10_000, "claimMs": 200});
    setup.environment(
        &script,
        json!({"runIn": run_in, "timings": timings, "watchdog": {"deadlineMs": 20_000}}),
    )
}

/// Runs one Task, and `meanwhile` from its Ack on.
async fn run(
    environment: &Environment,
    request: tasks::Request,
    meanwhile: impl AsyncFnOnce(&Handle) -> Result<()>,
) -> Result<Report> {
    let (task, handle) = tasks::submit(Config::load(environment)?, request)?;
    let mut driver = Driver::new(HolderKind::Doctor);
    let (report, result) = tokio::join!(driver.run(task), async {
        let report = handle.until(|report| report.acked).await;
        ensure!(report.acked, "{}", report.message.unwrap_or_default());
        let result = meanwhile(&handle).await;
        if result.is_err() {
            handle.shut_down();
        }
        result
    });
    driver.close().await;
    result.map(|()| report)
}

async fn paste(setup: &StandInSetup) -> Result<()> {
    const PROMPT: &str = "one\n\ttwo \"é\" 日本語 %PATH% & more";

    let report = run(
        &environment(setup, json!({}), "target"),
        setup.request(PROMPT),
        async |_| Ok(()),
    )
    .await?;
    let pasted = Note::Key {
        key: KeyKind::Paste,
        text: Some(format!("Task: {PROMPT} ")),
    };
    ensure!(
        setup.notes().contains(&pasted),
        "the prompt did not arrive as one bracketed paste"
    );
    ensure!(
        report.answer.is_some_and(|answer| answer.contains(PROMPT)),
        "the answer did not come back whole"
    );
    Ok(())
}

async fn interrupt(setup: &StandInSetup, wanted: KeyKind) -> Result<()> {
    let script =
        json!({"ignoreInterrupts": wanted == KeyKind::CtrlC, "turns": [{"steps": ["hang"]}]});
    let cancel = async |task: &Handle| {
        task.cancel();
        Ok(())
    };
    let report = run(
        &environment(setup, script, "target"),
        setup.request("Wait."),
        cancel,
    )
    .await?;
    let notes = setup.notes();
    ensure!(
        notes
            .iter()
            .any(|note| matches!(note, Note::Key { key, .. } if *key == wanted)),
        "the key never arrived"
    );
    ensure!(
        !notes.contains(&Note::PoliteExit(true)),
        "the key closed the terminal, which would give up the hour"
    );
    ensure!(
        report.verdict == Some(Verdict::Cancelled),
        "the Task was {}",
        report.state()
    );
    Ok(())
}

async fn link(setup: &StandInSetup) -> Result<()> {
    let script = json!({"turns": [{"steps": [{"write": {"path": "repo/new.txt", "text": "new"}}, {"answer": "Done."}]}]});
    let (environment, other) = (
        environment(setup, script, "workspace"),
        setup.path("another project"),
    );
    fs::create_dir_all(other.join(".git"))?;
    for directory in [setup.target(), other] {
        let request = tasks::Request {
            directory: directory.clone(),
            ..setup.request("Write.")
        };
        let report = run(&environment, request, async |_| Ok(())).await?;
        ensure!(
            report.phase == Phase::Done && directory.join("new.txt").exists(),
            "a file written through the link was lost"
        );
    }
    ensure!(
        setup.target().join("README.md").exists(),
        "moving the link deleted a file of the first Target"
    );
    Ok(())
}

async fn lock(setup: &StandInSetup, program: &Path) -> Result<()> {
    let environment = environment(setup, json!({"turns": [{"steps": ["hang"]}]}), "target");
    let compete = async |task: &Handle| {
        // Without this file, only the kernel's lock stands in the way.
        fs::remove_file(Config::load(&environment)?.plugin_dir.lock_record())?;
        let mut rival = Command::new(program);
        rival
            .args(["run", "--json", "Again."])
            .current_dir(setup.target())
            .envs(environment.iter())
            .stdin(Stdio::null());
        let output = tokio::task::spawn_blocking(move || rival.output()).await??;
        task.shut_down();
        ensure!(
            serde_json::from_slice::<Value>(&output.stdout)?["code"] == "lock_busy",
            "a second process got the Lock"
        );
        Ok(())
    };
    run(&environment, setup.request("Wait."), compete)
        .await
        .map(drop)
}

async fn kill(setup: &StandInSetup) -> Result<()> {
    let environment = environment(
        setup,
        json!({"launcher": true, "turns": [{"steps": [{"command": 60_000}]}]}),
        "target",
    );
    let mut tree = Vec::new();
    let stop = async |task: &Handle| {
        let log = crate::log::open(&Config::load(&environment)?.plugin_dir)?;
        while tree.len() < 3 && task.is_running() && !task.report().is_over() {
            tokio::time::sleep(Duration::from_millis(100)).await;
            tree = running_instance::find(&log)?
                .map(|instance| instance.view.processes)
                .unwrap_or_default();
        }
        task.shut_down();
        Ok(())
    };
    run(&environment, setup.request("Work."), stop).await?;
    ensure!(tree.len() >= 3, "the running command was never found");
    ensure!(
        !tree.iter().any(processes::is_alive),
        "a process outlived the kill"
    );
    ensure!(
        !setup.notes().contains(&Note::PoliteExit(true)),
        "freebuff got to exit politely, which would give up the hour"
    );
    Ok(())
}
