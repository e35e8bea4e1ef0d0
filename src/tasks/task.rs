//! Checks a request and queues it as a Task.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use machine::task::{FollowUp, Input, Released, Start, Task, TaskId};
use machine::text::relocate;
use machine::{Code, Machine, Outcome, Phase, Policy, Prompt, Refusal};
use store::{Halt, Log, TaskView};
use tokio::sync::watch;

use super::stop_requests::{self, Stop, StopRequests};
use super::waiter::LOOK;
use super::{LockState, Place, Queue, Report, abandon_orphaned_tasks, find_task};
use crate::Error;
use crate::config::Config;
use crate::freebuff::{Coverage, Freebuff, Launch};
use crate::jobs::copies;
use crate::jobs::target;
use crate::system::recorder::{Recorder, new_id};

const LOOKS_PER_BEAT: usize = 4;

/// What a caller wants done.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The prompt, as it was written.
    pub prompt: String,
    /// The caller's directory.
    pub directory: PathBuf,
    /// The id of the Task to go on from, or a unique start of it.
    pub follow_up: Option<String>,
    /// Whether to work in a copy. By default the configuration says, or for a follow-up the earlier Task.
    pub isolate: Option<bool>,
    /// The Owner session.
    pub session: Option<String>,
}

/// A caller's end of a Task.
#[derive(Clone)]
pub struct Handle {
    /// The Task's id.
    pub id: TaskId,
    reports: watch::Receiver<Report>,
    pub(super) stop_requests: StopRequests,
}

impl Handle {
    /// The Task as of its latest decision.
    pub fn report(&self) -> Report {
        self.reports.borrow().clone()
    }

    /// Whether the Task is still queued or being driven.
    pub fn is_running(&self) -> bool {
        self.reports.has_changed().is_ok()
    }

    /// Waits until the Task has ended, or `enough` holds.
    pub async fn until(&self, enough: impl Fn(&Report) -> bool) -> Report {
        let _ = self
            .reports
            .clone()
            .wait_for(|report| report.is_over() || enough(report))
            .await;
        self.report()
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

/// A queued Task, for a [`Driver`](super::Driver) to run.
pub struct HostedTask {
    pub(super) recorder: Recorder<Task>,
    pub(super) config: Config,
    pub(super) launch: Launch,
    pub(super) follow_up: Option<FollowUp>,
    pub(super) stop_requests: StopRequests,
    reports: watch::Sender<Report>,
}

/// Queues a Task. Whatever can be refused is refused here, before anything is started.
pub fn submit(mut config: Config, request: Request) -> Result<(HostedTask, Handle), Error> {
    config.policy.own_key = Freebuff::of(&config).uses_own_key();
    let prompt = Prompt::new(&request.prompt)?;
    let target = target::resolve(&request.directory, &config)?;
    let log = crate::log::open(&config.plugin_dir)?;
    abandon_orphaned_tasks(&log)?;
    check_halt(&log)?;
    let id = new_id::<Task>(&log, "")?;
    let (follow_up, copy) = match &request.follow_up {
        Some(earlier) => follow(find_task(&log, Some(earlier))?, &target, &request)?,
        None => (
            None,
            config
                .isolates(request.isolate)?
                .then(|| copies::place(log.dir(), &id.clone().into(), &target)),
        ),
    };
    // A path into the Target would lead freebuff out of its copy.
    let prompt = match &copy {
        Some(copy) => config
            .isolates(Some(true))
            .and_then(|_| Prompt::new(&relocate(prompt.as_str(), &target, copy)))?,
        None => prompt,
    };

    let coverage = Coverage::of(&config, &log)?;
    let start = Start {
        copy,
        follow_up,
        session: request.session,
        ..start(id, prompt, target, &config)
    };
    let (mut task, handle) = open(&log, config, start)?;
    if let Some(warning) = coverage.warning() {
        task.recorder.input(Input::Warning(warning))?;
    }
    task.publish_place(Queue::read(&log)?.place(&handle.id, &LockState::read(&log)?));
    Ok((task, handle))
}

/// Opens the Task that records a person's turn.
pub(super) fn capture(log: &Log, config: &Config, target: PathBuf) -> Result<HostedTask, Error> {
    let prompt = Prompt::new("(typed by a person)")?;
    let config = Config {
        policy: Policy {
            snapshots: false,
            ..config.policy.clone()
        },
        ..config.clone()
    };
    let start = Start {
        captured: true,
        ..start(new_id(log, "")?, prompt, target, &config)
    };
    Ok(open(log, config, start)?.0)
}

fn start(id: TaskId, prompt: Prompt, target: PathBuf, config: &Config) -> Start {
    let (freebuff_version, policy) = (Freebuff::of(config).version(), config.policy.clone());
    Start {
        id,
        prompt,
        target,
        copy: None,
        follow_up: None,
        captured: false,
        session: None,
        freebuff_version,
        policy,
    }
}

fn open(log: &Log, config: Config, start: Start) -> store::Result<(HostedTask, Handle)> {
    let (launch, follow_up) = (
        Launch::new(&config, start.copy.as_ref().unwrap_or(&start.target)),
        start.follow_up.clone(),
    );
    let mut recorder = Recorder::open_as(log, start.id.clone(), start)?;
    recorder.report_pauses(Input::Paused);

    let (reports, watched) = watch::channel(Report::new(recorder.journal.view(), log.dir()));
    let id = recorder.journal.id().clone();
    let stop_requests = StopRequests::new(id.clone(), log.clone());
    let handle = Handle {
        id,
        reports: watched,
        stop_requests: stop_requests.clone(),
    };
    Ok((
        HostedTask {
            recorder,
            config,
            launch,
            follow_up,
            stop_requests,
            reports,
        },
        handle,
    ))
}

/// Refuses while the product is halted.
pub fn check_halt(log: &Log) -> Result<(), Error> {
    let Some(Halt { task_id, .. }) = log.facts()?.halt else {
        return Ok(());
    };
    let message = format!(
        "freebuff's service refused a request of Task {task_id} under its usage policy, so no Task will run. Don't retry. Only a \
         person can end this, with `pi-freebuff resume` or `/freebuff resume`, after reading freebuff's terms."
    );
    Err(Code::Halted.because(message).into())
}

/// What a follow-up goes on from, and the copy that it goes on in.
fn follow(
    earlier: TaskView,
    target: &Path,
    request: &Request,
) -> Result<(Option<FollowUp>, Option<PathBuf>), Refusal> {
    let (id, session) = (earlier.id, request.session.as_deref());
    if session.is_some() && earlier.session.as_deref() != session {
        return Err(Code::NotOwner.because(format!(
            "Task {id} belongs to another session, so it can't be followed up here."
        )));
    }
    let ending = earlier.ending.map(|ending| ending.value);
    let why = match ending {
        None => "has not ended yet".to_owned(),
        Some(_) if earlier.target != target => {
            format!(
                "ran in {}, which is not this Target",
                earlier.target.display()
            )
        }
        Some(_) if request.isolate == Some(true) && earlier.copy.is_none() => {
            "was not isolated".to_owned()
        }
        Some(ending) if ending.outcome == Outcome::Abandoned => "was abandoned".to_owned(),
        Some(ending) => match ending.chat {
            Some(chat) => {
                return Ok((
                    Some(FollowUp {
                        task: id,
                        chat,
                        question: ending.question,
                    }),
                    earlier.copy,
                ));
            }
            None => "never reached a chat".to_owned(),
        },
    };
    Err(cannot_follow(&id, &why))
}

pub(super) fn cannot_follow(earlier: &TaskId, why: &str) -> Refusal {
    Code::BadFollowUp.because(format!(
        "Task {earlier} {why}, so it can't be followed up. Nothing was sent. A new Task needs all the context in its prompt."
    ))
}

impl HostedTask {
    /// The log that the Task is in.
    pub fn log(&self) -> &Log {
        self.recorder.journal.log()
    }

    /// Ends a Task that is still queued: as dropped with `refusal`, or else as cancelled.
    pub fn withdraw(mut self, refusal: Option<Refusal>) -> Report {
        let result = self
            .recorder
            .input(refusal.map_or(Input::Cancel, Input::Dropped));
        self.conclude(result)
    }

    /// Tells the callers how the Task stands. Its end waits for the archive.
    pub(super) fn publish(&self) {
        let report = Report::new(self.recorder.journal.view(), self.log().dir());
        if !report.is_over() {
            self.reports.send_replace(report);
        }
    }

    /// Tells the callers where the Task waits.
    pub(super) fn publish_place(&self, place: Option<Place>) {
        self.reports
            .send_if_modified(|report| std::mem::replace(&mut report.place, place) != report.place);
    }

    /// Does what other processes need of a running Task: it hears their cancels, and shows them that it
    /// gets on. The future borrows nothing, and runs beside the Task.
    pub(super) fn attend<Never>(&self) -> impl Future<Output = Never> + use<Never> {
        let (stop_requests, reports) = (self.stop_requests.clone(), self.reports.subscribe());
        let heartbeat = self.log().dir().heartbeat();
        async move {
            loop {
                if reports.borrow().phase != Phase::Queued {
                    // Without it, waiters give up after `claimMs`.
                    let _ = File::create(&heartbeat)
                        .and_then(|file| file.set_modified(SystemTime::now()));
                }
                for _ in 0..LOOKS_PER_BEAT {
                    stop_requests.check();
                    tokio::time::sleep(LOOK).await;
                }
            }
        }
    }

    /// Writes the archive and tells the callers. `result` is that of driving the Task.
    pub(super) fn conclude(mut self, result: store::Result<()>) -> Report {
        let mut answer = None;
        if let Err(error) = &result {
            if let Some(Outcome::Done { answer: text }) = self.recorder.machine().outcome() {
                answer = Some(text.to_string());
            }
            // The fault may have passed. If so, the log gets the whole story.
            for input in [
                Input::LogFailed(error.to_string()),
                Input::Released(Released::default()),
            ] {
                if !self.recorder.machine().is_finished() {
                    let _ = self.recorder.input(input);
                }
            }
        }

        let sealed = self.recorder.journal.seal();
        stop_requests::forget_cancel(self.log().dir(), self.recorder.journal.id());
        let mut report = Report::new(self.recorder.journal.view(), self.log().dir());
        if self.recorder.journal.view().is_unsettled() {
            let id = self.recorder.journal.id();
            report.warnings.push(format!(
                "Its last snapshot was not taken. `pi-freebuff show {id}` takes it, and shows what changed."
            ));
        }
        match sealed {
            Ok(()) => {}
            Err(error) if report.is_over() => {
                report.archive_path = None;
                report
                    .warnings
                    .push(format!("The archive was not written. {error}"));
            }
            Err(error) => {
                let partial_answer = answer.or(report.partial_answer);
                report = Report {
                    task_id: report.task_id,
                    partial_answer,
                    ..Report::log_failed(&error)
                };
            }
        }
        self.reports.send_replace(report.clone());
        report
    }
}
