//! Runs a Task's check. The Task's work is known by then, so what the check writes is no part of it.

use machine::secrets::Secrets;
use machine::task::Input;
use machine::{Stimulus, files};

use super::Run;
use crate::jobs::check::{RunningCheck, Workplace};
use crate::tasks::instance::launch_environment;
use crate::tasks::queue::LOOK;
use crate::trace::OrTrace;

impl Run<'_> {
    /// Where, and with what rights, the Task's freebuff works.
    pub(super) fn workplace(&self) -> Workplace<'_> {
        let view = self.task.recorder.journal.view();
        let launch = &self.task.launch;
        Workplace {
            job: view.id.clone().into(),
            target: &view.target,
            root: &launch.target,
            environment: launch_environment(launch, &self.task.config),
            writable: launch.writable.as_deref(),
        }
    }

    pub(super) fn start_check(&mut self) {
        if self.has_work_in_copy() {
            self.snapshots.host.tell(files::Input::Checking(true));
        }
        let plan = self.task.recorder.journal.view().check.as_ref();
        self.check = plan.map(|plan| RunningCheck::start(plan, &self.workplace()));
        self.task.publish();
    }

    /// An apply takes a copy as it is then, so it must be known what of that the check has written.
    fn has_work_in_copy(&self) -> bool {
        let view = self.task.recorder.journal.view();
        view.copy.is_some() && view.work.is_some()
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
            () = check.exited() => self.end_check().await,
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

    pub(super) async fn end_check(&mut self) -> store::Result<()> {
        let Some(check) = self.check.take() else {
            return Ok(());
        };
        let exit = match &mut self.driver.instance {
            Some(instance) => check.end(instance.censorship.secrets()),
            None => check.end(&Secrets::default()),
        };
        if self.has_work_in_copy() {
            let host = &self.snapshots.host;
            let concluded = self.unless_exiting(host.conclude());
            host.tell(files::Input::Checking(false));
            // Without it, those files count as work.
            (concluded.await).and_then(|work| work.or_trace("record what the check wrote"));
        }
        self.input(Input::Checked(exit))
    }
}
