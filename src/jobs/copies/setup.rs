//! Runs the caller's setup in a new copy. That comes before the first snapshot, so what it writes is
//! no change of the job's.

use machine::Code;
use machine::evidence::{CheckPlan, Interruption};
use machine::text::one_line;
use store::PluginDir;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::Error;
use crate::files::copy::place;
use crate::jobs::Censorship;
use crate::jobs::check::{RunningCheck, Workplace};
use crate::trace::OrTrace;

/// If it fails, the copy is removed. If this is cancelled, its processes are killed.
pub(crate) async fn set_up(
    dir: &PluginDir,
    plan: &CheckPlan,
    place: &Workplace<'_>,
    publish: &impl Fn(String),
) -> Result<(), Error> {
    publish(format!(
        "running the setup `{}`",
        one_line(&plan.command, 60)
    ));
    let mut running = RunningCheck::start(plan, place);
    let in_time = timeout(plan.limit_ms.into(), running.exited()).await;

    let [target, copy] = [place.target, place.root].map(ToOwned::to_owned);
    let environment = place.environment.clone();
    let (dir, plan) = (dir.clone(), plan.clone());
    let conclude = move || {
        let mut censorship = Censorship::of(&target, Some(&copy), &environment);
        let interruption = in_time.err().map(|_| Interruption::Limit);
        let ran = plan.judge(running.end(censorship.secrets()), interruption);
        if ran.passed {
            return Ok(super::finish(&copy)?);
        }
        place::remove(&dir, &copy).or_trace("remove a copy whose setup failed");
        let exited = ran.exit_code.map(|code| format!("It exited with {code}."));
        let why = format!(
            "The setup `{}` failed, so nothing was sent. {}\n{}",
            one_line(&ran.command, 300),
            exited.or(ran.error).unwrap_or_default(),
            ran.output
        );
        Err(Code::SetupFailed.because(why.trim_end()).into())
    };
    spawn_blocking(conclude).await?
}
