//! `run`: a Task in this process, on the thread of an OMP's runner, or in a process of its own.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use machine::JobId;
use store::{HolderKind, Log};
use tokio::runtime::Runtime;

use super::{Context, terms};
use crate::Error;
use crate::config::Config;
use crate::jobs::ticket::{self, HandOver, Ticket};
use crate::system::platform;
use crate::tasks::{Driver, Handle, HostedTask, NewTask, Request, RunOptions, TaskRunner, Watch};
use crate::view::TaskResult;

/// The hidden command that hosts a detached Task.
pub(crate) const HOST_COMMAND: &str = "task-host";

/// A Task that the person has agreed to, and that has passed every check.
pub(crate) struct Approved {
    context: Context,
    config: Config,
    log: Log,
    task: NewTask,
}

impl Context {
    /// Does all that comes before a Task is queued. It blocks while the person is asked.
    pub(crate) fn approve(&self, options: RunOptions) -> Result<Approved, Error> {
        let config = self.config()?;
        terms::ask_once(&config, &self.person)?;
        let request = Request {
            options,
            directory: self.directory.clone(),
            who: self.who.clone(),
        };
        let (task, log) = request.check(&config)?;
        Ok(Approved {
            context: self.clone(),
            config,
            log,
            task,
        })
    }

    /// Takes up the Task that [`Approved::detach`] has left for this process.
    pub(crate) fn redeem(&self, ticket: &Ticket) -> Result<Approved, Error> {
        let task = ticket.redeem()?;
        let config = self.config()?;
        Ok(Approved {
            context: self.clone(),
            log: crate::log::open(&config.plugin_dir)?,
            config,
            task,
        })
    }
}

impl Approved {
    /// The notice on freebuff's terms, if nobody has seen it yet. The caller must show it.
    pub(crate) fn take_notice(&self) -> Option<String> {
        terms::take_notice(&self.config, &self.log)
    }

    /// Queues the Task, for [`drive`] to run in this process.
    pub(crate) fn queue(self) -> Result<(HostedTask, Handle), Error> {
        self.task.queue(&self.log, &self.config)
    }

    /// Queues the Task, and leaves it to the runner of this OMP.
    pub(crate) fn queue_in(self, runner: &Arc<TaskRunner>) -> Result<Watch, Error> {
        // The Task's own connection may be kept waiting by another writer, and a look must not be.
        let log = crate::log::open(self.log.dir())?;
        let handle = runner.submit(|| self.queue())?;
        Ok(Watch::new(log, handle.id.clone(), Some(handle)))
    }

    /// Has a process of its own queue and run the Task, which then outlives this one.
    pub(crate) async fn detach(self) -> Result<Watch, Error> {
        let Self { context, log, .. } = &self;
        let spawn = |ticket: &Ticket, errors| {
            let mut host = Command::new(&context.program);
            host.args([HOST_COMMAND, &ticket.to_string()]);
            host.current_dir(&context.directory);
            host.env_clear().envs(context.environment.iter());
            host.stdin(Stdio::null()).stdout(Stdio::null());
            platform::spawn_detached(host.stderr(errors))
        };
        let id = self.task.start.id.clone();
        let job = JobId::Task(id.clone());
        match ticket::hand_over(log, &job, &self.task, &context.program, spawn).await? {
            HandOver::Taken => Ok(Watch::new(self.log, id, None)),
            HandOver::Withdrawn(cause) | HandOver::Unknown(cause) => {
                Err(Error::failed("The Task was not detached")(cause))
            }
        }
    }
}

/// Runs a queued Task on this thread, while `beside` runs too.
pub(crate) fn drive(
    runtime: Runtime,
    task: HostedTask,
    beside: impl Future<Output = std::convert::Infallible>,
) -> (TaskResult, Closing) {
    let mut driver = Driver::new(HolderKind::Cli);
    let result = runtime.block_on(async {
        tokio::select! {
            result = driver.run(task) => result,
            never = beside => match never {},
        }
    });
    let closing = thread::spawn(move || {
        runtime.block_on(driver.close());
        // A git command that was given up on is not waited for.
        runtime.shutdown_background();
    });
    (result, Closing(Some(closing)))
}

/// The thread that lets freebuff save its chat, ends it and releases the Lock. So the answer doesn't
/// wait for that, and the next Task doesn't wait for whoever reads the answer. Dropping this waits.
pub(crate) struct Closing(Option<JoinHandle<()>>);

impl Drop for Closing {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            // If it has panicked, it has said so, and the driver has let go of everything.
            let _ = thread.join();
        }
    }
}
