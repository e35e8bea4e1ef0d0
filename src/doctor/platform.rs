//! Tries on the user's own machine, with the stand-in, what differs from one system to the next.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use machine::screen::Level;
use machine::{Phase, Verdict};
use serde_json::{Value, json};
use stand_in::{KeyKind, Note};
use store::HolderKind;
use strum::IntoEnumIterator;

use super::failure::{Failure, PATIENCE, Result, ensure};
use super::{Check, StandInSetup, windows};
use crate::config::Config;
use crate::system::wait::Wait;
use crate::system::{Environment, processes};
use crate::tasks::{self, Driver, Handle, Watch, running_instance};
use crate::view::TaskResult;

/// The checks, in the order in which they run.
#[derive(Clone, Copy, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum Trial {
    Paste,
    Esc,
    CtrlC,
    Link,
    Lock,
    Kill,
    Detach,
    Pid,
    Keeper,
}

impl Trial {
    fn applies_here(self) -> bool {
        cfg!(windows) || !matches!(self, Self::Detach | Self::Pid | Self::Keeper)
    }

    /// What a pass shows.
    fn claim(self) -> &'static str {
        match self {
            Self::Paste => "a paste and its Enter arrive whole, and the answer comes back",
            Self::Esc => "Esc arrives, and stops a turn",
            Self::CtrlC => "Ctrl-C arrives as a key, and closes nothing",
            Self::Link => "the repo link leads to the project, and moving it deletes nothing",
            Self::Lock => "another process is kept out while a Task runs",
            Self::Kill => "a launcher, its child and a command all die at once",
            Self::Detach => "a detached Task outlives its caller's Job",
            Self::Pid => "a killed freebuff's pid is not given to another process",
            Self::Keeper => "the Keeper's script passes a failure on",
        }
    }

    async fn run(self, environment: &Environment, program: &Path) -> Result<()> {
        let setup = &StandInSetup::new(environment, program).map_err(Failure::NoScratch)?;
        match self {
            Self::Paste => paste(setup).await,
            Self::Esc => interrupt(setup, KeyKind::Esc).await,
            Self::CtrlC => interrupt(setup, KeyKind::CtrlC).await,
            Self::Link => link(setup).await,
            Self::Lock => lock(setup, program).await,
            Self::Kill => kill(setup).await,
            Self::Detach => windows::detach(setup, program).await,
            Self::Pid => windows::pid(setup, program).await,
            Self::Keeper => windows::keeper(setup, program),
        }
    }
}

/// `program` is the `pi-freebuff` binary. Nothing of the user's is touched.
pub async fn platform(environment: &Environment, program: &Path) -> Vec<Check> {
    let mut checks = Vec::new();
    for trial in Trial::iter().filter(|trial| trial.applies_here()) {
        let name = trial.into();
        checks.push(match trial.run(environment, program).await {
            Ok(()) => Check::new(
                name,
                Level::Pass,
                format!("on the stand-in, {}", trial.claim()),
            ),
            Err(failure) => Check::new(name, Level::Fail, failure.to_string()),
        });
    }
    checks
}

/// A broken key must not make the person wait for the default timeouts.
fn environment(setup: &StandInSetup, script: Value, run_in: &str) -> Environment {
    let timings = json!({"readyMs": 20_000, "ackMs": 10_000, "claimMs": 200});
    let watchdog = json!({"deadlineMs": 20_000});
    let settings = json!({"runIn": run_in, "timings": timings, "watchdog": watchdog});
    setup.environment(&script, settings)
}

/// Runs one Task, and `meanwhile` from its Ack on.
async fn run(
    environment: &Environment,
    request: tasks::Request,
    meanwhile: impl AsyncFnOnce(&Handle) -> Result<()>,
) -> Result<TaskResult> {
    let (task, handle) = tasks::submit(Config::load(environment)?, request)?;
    let mut driver = Driver::new(HolderKind::Doctor);
    let watch = Watch::new(task.log().clone(), handle.id.clone(), Some(handle.clone()));
    let (result, checked) = tokio::join!(driver.run(task), async {
        let started = watch.until(Duration::MAX, |task| task.acked).await?;
        ensure(started.acked, started.message.unwrap_or_default())?;
        meanwhile(&handle).await.inspect_err(|_| handle.shut_down())
    });
    driver.close().await;
    checked.map(|()| result)
}

async fn paste(setup: &StandInSetup) -> Result<()> {
    const PROMPT: &str = "one\n\ttwo \"é\" 日本語 %PATH% & more";

    let result = run(
        &environment(setup, json!({}), "target"),
        setup.request(PROMPT),
        async |_| Ok(()),
    )
    .await?;
    let pasted = Note::Key {
        key: KeyKind::Paste,
        text: Some(format!("Task: {PROMPT} ")),
    };
    ensure(
        setup.notes().contains(&pasted),
        "the prompt did not arrive as one bracketed paste",
    )?;
    ensure(
        result.answer.is_some_and(|answer| answer.contains(PROMPT)),
        "the answer did not come back whole",
    )
}

async fn interrupt(setup: &StandInSetup, wanted: KeyKind) -> Result<()> {
    let script =
        json!({"ignoreInterrupts": wanted == KeyKind::CtrlC, "turns": [{"steps": ["hang"]}]});
    let cancel = async |task: &Handle| {
        task.cancel();
        Ok(())
    };
    let result = run(
        &environment(setup, script, "target"),
        setup.request("Wait."),
        cancel,
    )
    .await?;
    let notes = setup.notes();
    let is_wanted = |note: &Note| matches!(note, Note::Key { key, .. } if *key == wanted);
    ensure(notes.iter().any(is_wanted), "the key never arrived")?;
    ensure(
        !notes.contains(&Note::PoliteExit(true)),
        "the key closed the terminal, which would give up the hour",
    )?;
    ensure(
        result.verdict == Some(Verdict::Cancelled),
        format!("the Task was {}", result.state()),
    )
}

async fn link(setup: &StandInSetup) -> Result<()> {
    let write = json!({"write": {"path": "repo/new.txt", "text": "new"}});
    let script = json!({"turns": [{"steps": [write, {"answer": "Done."}]}]});
    let environment = environment(setup, script, "workspace");
    let other = setup.path("another project");
    fs::create_dir_all(other.join(".git"))?;
    for directory in [setup.target(), other] {
        let request = tasks::Request {
            directory: directory.clone(),
            ..setup.request("Write.")
        };
        let result = run(&environment, request, async |_| Ok(())).await?;
        ensure(
            result.phase == Phase::Done && directory.join("new.txt").exists(),
            "a file written through the link was lost",
        )?;
    }
    ensure(
        setup.target().join("README.md").exists(),
        "moving the link deleted a file of the first project",
    )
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
        let finished = tokio::task::spawn_blocking(move || rival.output()).await;
        let output = finished.map_err(crate::Error::from)??;
        task.shut_down();
        let reply: Value = serde_json::from_slice(&output.stdout)?;
        ensure(
            reply["code"] == "lock_busy",
            "a second process got the lock",
        )
    };
    run(&environment, setup.request("Wait."), compete)
        .await
        .map(drop)
}

async fn kill(setup: &StandInSetup) -> Result<()> {
    /// The launcher, its child and the command.
    const WHOLE_TREE: usize = 3;

    let script = json!({"launcher": true, "turns": [{"steps": [{"command": 60_000}]}]});
    let environment = environment(setup, script, "target");
    let mut tree = Vec::new();
    let stop = async |task: &Handle| {
        let log = crate::log::open(&Config::load(&environment)?.plugin_dir)?;
        let wait = Wait::up_to(PATIENCE);
        while tree.len() < WHOLE_TREE
            && task.is_running()
            && task.is_running()
            && wait.again().await
        {
            tree = running_instance::find(&log)?
                .map(|instance| instance.view.processes)
                .unwrap_or_default();
        }
        task.shut_down();
        Ok(())
    };
    run(&environment, setup.request("Work."), stop).await?;
    ensure(
        tree.len() >= WHOLE_TREE,
        "the running command was never found",
    )?;
    ensure(
        !tree.iter().any(processes::is_alive),
        "a process outlived the kill",
    )?;
    ensure(
        !setup.notes().contains(&Note::PoliteExit(true)),
        "freebuff got to exit politely, which would give up the hour",
    )
}
