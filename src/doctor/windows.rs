//! The checks of `doctor --platform` that only Windows needs: what must go on after our process has
//! ended.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use machine::Phase;
use machine::task::Task;
use serde_json::json;

use super::StandInSetup;
use super::failure::{Failure, PATIENCE, Result, ensure};
use crate::config::Config;
use crate::keeper::Scheduler;
use crate::system::Environment;
use crate::system::platform::{self, ProcessGroup};
use crate::tasks::Watch;

/// The system itself keeps a dead process for a moment.
const LINGERING: Duration = Duration::from_secs(5);

fn cli(setup: &StandInSetup, program: &Path, environment: &Environment) -> Command {
    let mut command = Command::new(program);
    command.current_dir(setup.target()).envs(environment.iter());
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// The caller is in a Job that dies with it, as a Worker's commands are.
pub(super) async fn detach(setup: &StandInSetup, program: &Path) -> Result<()> {
    let script = json!({"turns": [{"steps": [{"waitFor": "go"}, {"answer": "Done."}]}]});
    let environment = setup.environment(&script, json!({}));
    let (group, mut caller, prompt) = ProcessGroup::around(false, || {
        let mut caller = cli(setup, program, &environment)
            .args(["run", "--detach", "-"])
            .stdin(Stdio::piped())
            .spawn()?;
        let prompt = caller.stdin.take();
        io::Result::Ok((Box::new(caller), prompt))
    })?;
    // Only now is the caller in the Job, and it starts nothing before it has its prompt.
    prompt
        .ok_or_else(|| Failure::Found("the caller has no input".to_owned()))?
        .write_all(b"Wait.")?;
    ensure(caller.wait()?.success(), "`run --detach` failed")?;
    group.kill();
    fs::write(setup.target().join("go"), "")?;

    let log = crate::log::open(&Config::load(&environment)?.plugin_dir)?;
    let task = log.ids::<Task>("", 1)?.pop();
    let task = task.ok_or_else(|| Failure::Found("`run --detach` queued no Task".to_owned()))?;
    let result = Watch::new(log, task, None)
        .until(PATIENCE, |_| false)
        .await?;
    ensure(
        result.phase == Phase::Done,
        format!(
            "a detached Task was {} after its caller's Job had ended",
            result.state()
        ),
    )
}

pub(super) async fn pid(setup: &StandInSetup, program: &Path) -> Result<()> {
    let environment = setup.environment(&json!({}), json!({}));
    let mut run = cli(setup, program, &environment);
    ensure(
        run.args(["run", "Hello."]).status()?.success(),
        "`run` failed",
    )?;
    let killed = setup.started().pop();
    let killed = killed.ok_or_else(|| Failure::Found("nothing started".to_owned()))?;
    // There is no event to wait for: the check is that the pid stays taken.
    tokio::time::sleep(LINGERING).await;
    ensure(
        platform::claim_on(killed).is_some(),
        "a killed freebuff's pid is free, so another process can take it and cost you the hour",
    )
}

pub(super) fn keeper(setup: &StandInSetup, program: &Path) -> Result<()> {
    let environment = setup.environment(&json!({}), json!({}));
    let config = Config::load(&environment)?;
    let plan = Scheduler::TaskScheduler.plan(&program.to_string_lossy(), false, &config);
    Ok(plan.prepare_script(&environment)?)
}
