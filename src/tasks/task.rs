//! A Task in the process that runs it: its host's end, and its caller's.

use std::fs::File;
use std::time::SystemTime;

use machine::task::{FollowUp, Input, Released, Start, Task, TaskId};
use machine::{Machine, Outcome, Phase, Prompt, Refusal};
use store::Log;
use tokio::sync::watch;

use super::queue::LOOK;
use super::request::{NewTask, Request, plain_start};
use super::stop_requests::{self, Stop, StopRequests};
use super::{Place, Queue};
use crate::Error;
use crate::config::Config;
use crate::freebuff::Launch;
use crate::jobs::TaskSteps;
use crate::system::recorder::{Recorder, new_id};
use crate::trace::OrTrace;
use crate::view::TaskResult;

const LOOKS_PER_BEAT: usize = 4;

/// A queued Task, for a [`Driver`](super::Driver) to run.
pub struct HostedTask {
    pub(super) recorder: Recorder<Task>,
    pub(super) config: Config,
    pub(super) launch: Launch,
    pub(super) follow_up: Option<FollowUp>,
    pub(super) steps: TaskSteps,
    pub(super) stop_requests: StopRequests,
    results: watch::Sender<TaskResult>,
}

/// A caller's end of a Task of this process.
#[derive(Clone)]
pub struct Handle {
    /// The name that other processes know it by.
    pub id: TaskId,
    results: watch::Receiver<TaskResult>,
    pub(super) stop_requests: StopRequests,
}

impl Handle {
    /// The Task as of its latest decision.
    pub fn result(&self) -> TaskResult {
        self.results.borrow().clone()
    }

    /// Whether the Task is still queued or being driven. One whose host has panicked is not.
    pub fn is_running(&self) -> bool {
        self.results.has_changed().is_ok() && !self.results.borrow().is_over()
    }

    /// Waits for the Task's next step, Phase or place, or for its host to go.
    pub(super) async fn changed(&mut self) {
        // It fails only when the host has gone, and that is a change too.
        let _ = self.results.changed().await;
    }

    /// Stops the Task within 5 s, by asking freebuff first.
    pub fn cancel(&self) {
        self.stop_requests.request(Stop::Cancel);
    }

    /// Stops the Task at once.
    pub fn shut_down(&self) {
        self.stop_requests.request(Stop::Shutdown);
    }
}

/// Checks a request, and queues it as a Task.
pub fn submit(config: Config, request: Request) -> Result<(HostedTask, Handle), Error> {
    let (task, log) = request.check(&config)?;
    task.queue(&log, &config)
}

impl NewTask {
    /// Opens the Task's stream, which puts it into the queue.
    pub(crate) fn queue(self, log: &Log, config: &Config) -> Result<(HostedTask, Handle), Error> {
        let (mut task, handle) = open(log, config, self.start)?;
        if let Some(warning) = self.warning {
            task.recorder.input(Input::Warning(warning))?;
        }
        task.publish_place(Queue::look(log, Some(&handle.id))?.place());
        Ok((task, handle))
    }
}

/// Opens the Task that records a person's turn.
pub(super) fn capture(log: &Log, config: &Config, launch: &Launch) -> Result<HostedTask, Error> {
    let prompt = Prompt::new("(typed by a person)")?;
    let mut start = plain_start(new_id(log, "")?, prompt, launch.target.clone(), config);
    start.writable.clone_from(&launch.writable);
    start.captured = true;
    start.policy.snapshots = false;
    Ok(open(log, config, start)?.0)
}

fn open(log: &Log, config: &Config, start: Start) -> store::Result<(HostedTask, Handle)> {
    let mut config = config.for_project(&start.target, &start.target.join(&start.folder));
    // The host goes by the policy that the stream records, even if the settings have changed since.
    config.policy = start.policy.clone();
    let id = start.id.clone();
    let root = start.copy.as_ref().unwrap_or(&start.target);
    let mut launch = Launch::new(&config, root, start.writable.clone());
    launch.original = start.copy.is_some().then(|| start.target.clone());
    let follow_up = start.follow_up.clone();
    let steps = TaskSteps::new(&start, log.dir());
    let mut recorder = Recorder::open_as(log, id.clone(), start)?;
    recorder.report_pauses(Input::Paused);

    let queued = TaskResult::new(recorder.journal.view(), Some(log.dir()));
    let task = HostedTask {
        recorder,
        steps,
        config,
        launch,
        follow_up,
        stop_requests: StopRequests::new(id.clone(), log.clone()),
        results: watch::Sender::new(queued),
    };
    let handle = Handle {
        id,
        results: task.results.subscribe(),
        stop_requests: task.stop_requests.clone(),
    };
    Ok((task, handle))
}

impl HostedTask {
    /// The log that the Task is in.
    pub fn log(&self) -> &Log {
        self.recorder.journal.log()
    }

    /// Ends a Task that is still queued: as dropped with `refusal`, or else as cancelled.
    pub fn withdraw(mut self, refusal: Option<Refusal>) -> TaskResult {
        let input = refusal.map_or(Input::Cancel, Input::Dropped);
        let logged = self.recorder.input(input);
        self.conclude(logged)
    }

    /// Tells the callers how the Task stands. Its end waits for the archive.
    pub(super) fn publish(&self) {
        let result = self.result();
        if !result.is_over() {
            self.results.send_replace(result);
        }
    }

    /// Tells the callers where the Task waits.
    pub(super) fn publish_place(&self, place: Option<Place>) {
        if self.results.borrow().place != place {
            self.results.send_modify(|result| result.place = place);
        }
    }

    /// Tells the callers what is being done to its copy. It borrows nothing.
    pub(super) fn preparation_publisher(&self) -> impl Fn(String) + use<> {
        let results = self.results.clone();
        move |doing| results.send_modify(|result| result.preparing = Some(doing))
    }

    /// Does what other processes need of a running Task: it hears their cancels, and shows them
    /// that it gets on. The future borrows nothing, and runs beside the Task.
    pub(super) fn attend<Never>(&self) -> impl Future<Output = Never> + use<Never> {
        let stop_requests = self.stop_requests.clone();
        let results = self.results.subscribe();
        let heartbeat = self.log().dir().heartbeat();
        async move {
            loop {
                if results.borrow().phase != Phase::Queued {
                    // Without it this Task still runs, and only its waiters give up after
                    // `claimMs`.
                    File::create(&heartbeat)
                        .and_then(|file| file.set_modified(SystemTime::now()))
                        .or_trace("touch the heartbeat");
                }
                for _ in 0..LOOKS_PER_BEAT {
                    stop_requests.check();
                    tokio::time::sleep(LOOK).await;
                }
            }
        }
    }

    /// Writes the archive and tells the callers. `driven` is the result of driving the Task.
    pub(super) fn conclude(mut self, driven: store::Result<()>) -> TaskResult {
        let mut unlogged_answer = None;
        if let Err(error) = &driven {
            if let Some(Outcome::Done { answer }) = self.recorder.machine().outcome() {
                unlogged_answer = Some(answer.to_string());
            }
            self.log_failure(error);
        }

        let sealed = self.recorder.journal.seal();
        let id = self.recorder.journal.id();
        stop_requests::forget_cancel(self.log().dir(), id);
        let mut result = self.result();
        if self.recorder.journal.view().is_unsettled() {
            result.warnings.push(format!(
                "Its last snapshot was not taken. `pi-freebuff show {id}` takes it, and shows what \
                 changed."
            ));
        }
        match sealed {
            Ok(()) => {}
            Err(error) if result.is_over() => {
                result.archive_path = None;
                let warning = format!("The archive was not written. {error}");
                result.warnings.push(warning);
            }
            Err(error) => {
                result = TaskResult {
                    task_id: result.task_id,
                    partial_answer: unlogged_answer.or(result.partial_answer),
                    ..TaskResult::log_failed(&error)
                };
            }
        }
        self.results.send_replace(result.clone());
        result
    }

    /// The fault may have passed. If so, the log gets the whole story.
    fn log_failure(&mut self, error: &store::Error) {
        let failed = Input::LogFailed(error.to_string());
        for input in [failed, Input::Released(Released::default())] {
            if !self.recorder.machine().is_finished() {
                // If it has not, the seal fails too, and the caller is told of that.
                self.recorder.input(input).or_trace("log the log's failure");
            }
        }
    }

    fn result(&self) -> TaskResult {
        TaskResult::new(self.recorder.journal.view(), Some(self.log().dir()))
    }
}
