//! An Instance's processes: what the log knows of them, and how they are killed.

use std::time::Duration;

use machine::instance::{Input, InstanceId};
use machine::{Pid, Process};

use super::HostedInstance;
use super::listen::POLL_UNWATCHED;
use crate::freebuff::COMMAND_BROKER;
use crate::system::processes::{self, Brokered, Mark};
use crate::system::pty::Pty;

/// How long a launcher gets for the few renames that install an update.
const INSTALLING: Duration = Duration::from_secs(1);

/// What every process that an Instance starts has in its environment.
pub(crate) fn mark(id: &InstanceId) -> Mark {
    Mark {
        name: "PI_FREEBUFF_INSTANCE",
        value: id.to_string(),
    }
}

impl HostedInstance {
    /// Whether `pid` is in its tree, as far as that has been searched.
    pub(crate) fn knows(&self, pid: Pid) -> bool {
        self.pty.as_ref().is_some_and(|pty| pty.knows(pid))
    }

    /// Looks at the process tree for commands, such as those under the pids of `jobs`. Their lines
    /// have no secrets.
    pub(crate) fn running_commands(&mut self, jobs: &[Pid]) -> store::Result<Vec<Brokered>> {
        let survey = self.pty.as_mut().map(Pty::survey);
        let mut running = survey.map_or(Vec::new(), |mut tree| {
            tree.commands_under(COMMAND_BROKER, jobs)
        });
        self.log_processes()?;
        for command in &mut running {
            let redact = |line| self.censorship.secrets().remove_from(line);
            command.line = command.line.take().map(redact);
        }
        Ok(running)
    }

    /// Logs how the tree has changed, so that another process could kill it.
    pub(super) fn log_processes(&mut self) -> store::Result<()> {
        let Some(pty) = &self.pty else { return Ok(()) };
        let logged = &self.recorder.journal.view().processes;
        let only_in = |these: &[Process], those: &[Process]| -> Vec<_> {
            these
                .iter()
                .filter(|process| !those.contains(process))
                .cloned()
                .collect()
        };
        let joined = only_in(&pty.known, logged);
        let left = only_in(logged, &pty.known);
        if !joined.is_empty() {
            self.recorder.input(Input::Joined(joined))?;
        }
        if !left.is_empty() {
            self.recorder.input(Input::Left(left))?;
        }
        Ok(())
    }

    /// Returns once a kill would not cost the hour that it is resuming. Nothing is lost if this is
    /// cancelled.
    pub(crate) async fn regain_hour(&mut self) -> store::Result<()> {
        while self.is_running()
            && self
                .pty
                .as_mut()
                .is_some_and(|pty| self.hour.is_at_risk(pty))
        {
            tokio::time::timeout(POLL_UNWATCHED, self.idle())
                .await
                .unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    pub(super) fn kill(&mut self) -> store::Result<()> {
        // If we die between freezing the tree and killing it, the log must name it all.
        if let Some(pty) = &mut self.pty {
            pty.survey();
            self.killed.clone_from(&pty.ever_known);
        }
        let logged = self.log_processes();
        // Dropping the terminal kills the tree, whether or not the log took that.
        if let Some(pty) = self.pty.take() {
            self.hour.secure(&pty);
            self.let_launcher_install(&pty);
        }
        self.loan = None;
        logged?;
        self.recorder.input(Input::Killed)
    }

    /// A launcher installs its update however freebuff has ended, so a kill of freebuff alone keeps
    /// the hour too.
    fn let_launcher_install(&self, pty: &Pty) {
        if let Some(launcher) = pty
            .known
            .iter()
            .find(|process| self.launch.freebuff.has_update_in(process.pid))
        {
            processes::kill_descendants(launcher);
            processes::outwait(std::slice::from_ref(launcher), INSTALLING);
        }
    }
}
