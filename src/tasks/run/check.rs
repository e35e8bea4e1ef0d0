//! Runs a Task's check. The last snapshot has been taken, so what the check writes is in none.

use machine::Stimulus;
use machine::secrets::Secrets;
use machine::task::Input;

use super::Run;
use crate::jobs::check::{RunningCheck, Workplace};
use crate::tasks::instance::launch_environment;
use crate::tasks::queue::LOOK;

impl Run<'_> {
    pub(super) fn start_check(&mut self) {
        let view = self.task.recorder.journal.view();
        let launch = &self.task.launch;
        let place = Workplace {
            job: view.id.clone().into(),
            target: &view.target,
            root: &launch.target,
            environment: &launch_environment(launch, &self.task.config),
            writable: launch.writable.as_deref(),
        };
        self.check = (view.check.as_ref()).map(|plan| RunningCheck::start(plan, &place));
        self.task.publish();
    }

    /// Waits for one thing to happen. The Instance is no longer the Task's, and saves its chat.
    pub(super) async fn listen_to_check(&mut self) -> store::Result<()> {
        let Some(check) = &mut self.check else {
            return Ok(());
        };
        let instance = self.driver.instance.as_mut();
        let instance = instance.filter(|instance| !instance.has_ended());
        tokio::select! {
            biased;
            () = check.exited() => self.end_check(),
            () = self.task.stop_requests.arrived() => self.obey_stop(),
            Some(served) = async { Some(instance?.idle().await) } => {
                served?;
                self.task.recorder.feed(Stimulus::Tick)
            }
            () = tokio::time::sleep(self.task.recorder.patience().min(LOOK)) => {
                self.task.recorder.feed(Stimulus::Tick)
            }
        }
    }

    pub(super) fn end_check(&mut self) -> store::Result<()> {
        let Some(check) = self.check.take() else {
            return Ok(());
        };
        let exit = match &mut self.driver.instance {
            Some(instance) => check.end(instance.censorship.secrets()),
            None => check.end(&Secrets::default()),
        };
        self.input(Input::Checked(exit))
    }
}
