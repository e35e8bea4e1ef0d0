//! The commands in an Instance's tree. freebuff runs each under a process of its own, its broker,
//! and only a step's line says which of them are background jobs.

use machine::chat::StartedJob;
use machine::{Pid, Process};

use crate::system::processes::Brokered;

/// Those that were running at the last look, oldest first.
#[derive(Default)]
pub(super) struct Commands(Vec<Command>);

#[derive(Clone, PartialEq)]
pub(super) struct Command {
    pub(super) broker: Process,
    /// The first that could be read. A shell may later become the last command of its line.
    pub(super) line: Option<String>,
    pub(super) is_job: bool,
}

impl Commands {
    /// Takes in a look at the tree, and the jobs that the step before it has `started`.
    pub(super) fn update(&mut self, running: Vec<Brokered>, started: Vec<StartedJob>) {
        let seen = |Brokered { broker, line }| {
            let known = self.0.iter().find(|known| known.broker == broker);
            Command {
                line: known.and_then(|known| known.line.clone()).or(line),
                is_job: known.is_some_and(|known| known.is_job),
                broker,
            }
        };
        self.0 = running.into_iter().map(seen).collect();
        self.0.sort_by_key(|command| command.broker.started);

        // A job's pid is its broker's. Failing that, it is the oldest that has outlived its step.
        let is_found = |job: &StartedJob| self.0.iter().any(|command| command.has_pid_of(job));
        let (found, others): (Vec<_>, Vec<_>) = started.into_iter().partition(is_found);
        for job in found.into_iter().chain(others) {
            let candidates = self.0.iter_mut().filter(|command| !command.is_job);
            if let Some(command) = candidates.min_by_key(|command| !command.has_pid_of(&job)) {
                command.is_job = true;
                command.line = job.command.or(command.line.take());
            }
        }
    }

    pub(super) fn all(&self) -> &[Command] {
        &self.0
    }

    /// The brokers of the jobs so far, and of those that have just been `started`. They are known
    /// even where a process's arguments can't be read.
    pub(super) fn job_pids(&self, started: &[StartedJob]) -> Vec<Pid> {
        let jobs = self.0.iter().filter(|command| command.is_job);
        let new = started.iter().filter_map(|job| job.pid);
        jobs.map(|job| job.broker.pid).chain(new).collect()
    }

    /// Those that the turn waits for.
    pub(super) fn awaited(&self) -> Vec<Command> {
        Vec::from_iter(self.0.iter().filter(|command| !command.is_job).cloned())
    }
}

impl Command {
    fn has_pid_of(&self, job: &StartedJob) -> bool {
        job.pid == Some(self.broker.pid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(commands: &[(u32, &str)]) -> Vec<Brokered> {
        let brokered = |&(pid, line): &(u32, &str)| Brokered {
            broker: Process {
                pid: Pid(pid),
                started: pid.into(),
                boot: None,
            },
            line: Some(line.to_owned()),
        };
        commands.iter().map(brokered).collect()
    }

    fn awaited_after_a_job(pid: Option<u32>) -> Vec<String> {
        let job = StartedJob {
            command: None,
            pid: pid.map(Pid),
        };
        let mut commands = Commands::default();
        commands.update(running(&[(2, "b; c"), (1, "a")]), vec![job]);
        commands.update(running(&[(1, "a"), (2, "c"), (3, "d")]), Vec::new());
        let awaited = commands.awaited().into_iter();
        awaited.filter_map(|command| command.line).collect()
    }

    #[test]
    fn a_job_is_known_by_its_pid_or_else_by_its_age() {
        assert_eq!(awaited_after_a_job(Some(2)), ["a", "d"]);
        assert_eq!(awaited_after_a_job(Some(9)), ["b; c", "d"]);
        assert_eq!(awaited_after_a_job(None), ["b; c", "d"]);
    }
}
