//! Carries out a call of one of the tools.

use std::time::Duration;

use machine::task::{Task, TaskId};
use machine::{Code, Phase, Refusal};
use serde::Serialize;
use serde_json::json;
use store::{Direction, Log, OpenStream, TaskView};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::tool::{WAIT_BOUNDS, WAIT_DEFAULT};
use super::{ApplyArguments, DiffArguments, Tool, open, pushes, wording};
use crate::Error;
use crate::config::Config;
use crate::jobs::{self, ApplyOptions, Paths};
use crate::system::person::{Person, Question};
use crate::system::processes;
use crate::tasks::{
    self, Entry, Handle, Place, Queue, Report, Request, Status, find_task, running_instance, terms,
};
use crate::tools::{Abort, Caller, Extension, Message, files};

const UPDATE_EVERY: Duration = Duration::from_secs(5);
/// How often the log is read for a Task that another process runs.
const REREAD_EVERY: Duration = Duration::from_millis(250);
/// How far back a session's newest Task is looked for.
const RECENT: usize = 50;

/// What a call sends before its result.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Interim<'a> {
    /// The Task so far.
    Update(Message),
    /// Something for the person.
    Notice(&'a str),
    /// Something that the person must answer.
    Question(&'a Question<'a>),
}

/// One call of one tool.
pub struct Call<'a> {
    /// The process that it is made in.
    pub extension: &'a Extension,
    /// The session that makes it.
    pub caller: &'a Caller,
    /// Says when OMP gives it up.
    pub aborts: watch::Receiver<Option<Abort>>,
    /// Whoever is at the session.
    pub person: Person,
    /// Takes what comes before the result.
    pub emit: &'a (dyn Fn(Interim<'_>) + Sync),
}

impl Call<'_> {
    /// Carries the call out. A failure is a message too.
    pub async fn execute(self, tool: Tool) -> Message {
        // Models fill an optional argument with an empty string.
        let given = |id: Option<String>| {
            id.map(|id| id.trim().to_owned())
                .filter(|id| !id.is_empty())
        };
        if let Err(refusal) = self.extension.runner.check_open() {
            return Message::refused(&refusal);
        }
        let result = match tool {
            Tool::Run {
                prompt,
                follow_up,
                isolate,
            } => self.run(prompt, given(follow_up), isolate).await,
            Tool::Progress { task_id } => self.progress(given(task_id).as_deref()),
            Tool::Wait {
                task_id,
                timeout_sec,
            } => self.wait(given(task_id).as_deref(), timeout_sec).await,
            Tool::Cancel { task_id } => self.cancel(given(task_id).as_deref()).await,
            Tool::Diff(it) => self.diff(given(it.task_id.clone()), it).await,
            Tool::Undo(it) => {
                self.carry(Direction::Undo, given(it.task_id.clone()), it)
                    .await
            }
            Tool::Apply(it) => {
                self.carry(Direction::Apply, given(it.task_id.clone()), it)
                    .await
            }
            Tool::Status {} => self.status(),
            Tool::Screen {} => self.screen(),
        };
        result.unwrap_or_else(|error| wording::failed(&error))
    }

    async fn run(
        &self,
        prompt: String,
        follow_up: Option<String>,
        isolate: Option<bool>,
    ) -> Result<Message, Error> {
        let Caller {
            session,
            cwd,
            attended,
            permissions,
            ..
        } = self.caller;
        permissions.check_delegating("freebuff_run")?;
        let (config, person) = (
            Config::load(&self.caller.environment())?.with_cli(&self.caller.cli),
            self.person.clone(),
        );
        let agreed =
            tokio::task::spawn_blocking(move || terms::ask_once(&config, &person).map(|()| config));
        let config = agreed
            .await
            .map_err(|panic| Error::Setup(panic.to_string()))??;

        let request = Request {
            prompt,
            directory: cwd.clone(),
            follow_up,
            isolate,
            session: Some(session.clone()),
        };
        let handle = self.extension.runner.submit(config, request, |log| {
            let _ = terms::show_once(log, |notice| (self.emit)(Interim::Notice(notice)));
        })?;

        let report = tokio::select! {
            biased;
            _ = self.aborted() => return Ok(self.escape(&handle).await),
            report = handle.until(|report| report.acked || report.place.as_ref().is_some_and(|it| it.position > 0)) => report,
        };
        if report.is_over() && !report.acked {
            return Ok(self.result(&report));
        }

        let id = &handle.id;
        let message = match &report.place {
            None => Message::new(
                format!("Task {id} is working."),
                json!({"taskId": id, "phase": Phase::Working}),
            ),
            Some(
                place @ Place {
                    position,
                    waiting_for,
                },
            ) => Message::new(
                format!("Task {id} is queued, {place}."),
                json!({"taskId": id, "phase": Phase::Queued, "position": position, "waitingFor": waiting_for}),
            ),
        };
        Ok(message.and(wording::next_step(*attended)))
    }

    fn progress(&self, id: Option<&str>) -> Result<Message, Error> {
        let (_, log) = open(self.caller)?;
        let id = match (
            id,
            self.own_entries().first(),
            self.extension.runner.entries().first(),
        ) {
            (Some(id), ..) => self.own(&log, Some(id))?,
            (None, Some(entry), _) => entry.handle.id.clone(),
            (None, None, other) => match self.newest(&log)? {
                Some(id) => id,
                None => self.own(&log, other.map(|entry| entry.handle.id.as_str()))?,
            },
        };
        Ok(self.result(&self.report(&log, &id)?))
    }

    async fn wait(&self, id: Option<&str>, timeout: Option<f64>) -> Result<Message, Error> {
        let (_, log) = open(self.caller)?;
        // In this order, a Task that ends in between is found in one or the other.
        let (running, owed) = (
            self.own_entries(),
            pushes::owed(self.extension, &log, &self.caller.session)?,
        );
        let oldest = owed
            .into_iter()
            .find_map(|report| report.task_id)
            .or(running.first().map(|it| it.handle.id.clone()));
        let Some(id) = id
            .map(|id| self.own(&log, Some(id)))
            .transpose()?
            .or(oldest)
        else {
            return Ok(Message::new(
                "Nothing in flight: this session has no Task to wait for.",
                json!({}),
            ));
        };

        let seconds = timeout
            .unwrap_or(WAIT_DEFAULT)
            .clamp(*WAIT_BOUNDS.start(), *WAIT_BOUNDS.end());
        let (end, mut update) = (
            Instant::now() + Duration::from_secs_f64(seconds),
            Instant::now(),
        );
        let handle = running
            .into_iter()
            .map(|entry| entry.handle)
            .find(|handle| handle.id == id);
        loop {
            let report = self.report(&log, &id)?;
            if report.is_over() {
                return Ok(self.result(&report));
            } else if Instant::now() >= end {
                return Ok(self
                    .result(&report)
                    .and("Still settling — call freebuff_wait again to keep waiting."));
            } else if Instant::now() >= update {
                (self.emit)(Interim::Update(self.result(&report)));
                update += UPDATE_EVERY;
            }

            let running = handle.as_ref().filter(|handle| handle.is_running());
            let ended = async {
                match running {
                    Some(handle) => handle.until(|_| false).await,
                    None => std::future::pending().await,
                }
            };
            let wake = if running.is_some() {
                end.min(update)
            } else {
                Instant::now() + REREAD_EVERY
            };
            tokio::select! {
                biased;
                abort = self.aborted() => return Ok(match running.filter(|_| abort == Abort::Esc) {
                    Some(handle) => self.escape(handle).await,
                    None => self.result(&self.report(&log, &id)?).and("The wait was interrupted."),
                }),
                report = ended => if report.is_over() {
                    return Ok(self.result(&report));
                },
                () = sleep_until(wake) => continue,
            }
        }
    }

    async fn cancel(&self, id: Option<&str>) -> Result<Message, Error> {
        let log = crate::log::open(&Config::load(&self.caller.environment())?.plugin_dir)?;
        // A cancel needs no write, and must not wait behind one that only tidies up.
        log.hurry(Duration::from_millis(200));
        let id = match id {
            Some(_) => self.own(&log, id)?,
            None => self.first_in_flight(&log)?,
        };
        self.extension.runner.cancel(&id);
        let report = tasks::cancel(&log, &id).await?;
        let report = self.unlogged(&id).unwrap_or(report);
        let mut message = Message {
            is_error: false,
            ..self.result(&report)
        };
        if report.phase == Phase::Done {
            message.details["verdict"] = json!("done");
        }
        Ok(message)
    }

    async fn diff(
        &self,
        id: Option<String>,
        DiffArguments { paths, offset, .. }: DiffArguments,
    ) -> Result<Message, Error> {
        self.on_files(id, move |log, task, caller| {
            files::diff(log, &log.job_of(task)?, caller, (paths, offset))
        })
        .await
    }

    async fn carry(
        &self,
        direction: Direction,
        id: Option<String>,
        ApplyArguments { paths, dry_run, .. }: ApplyArguments,
    ) -> Result<Message, Error> {
        if dry_run != Some(true) {
            self.caller
                .permissions
                .check_editing(&format!("freebuff_{}", direction.to_string()))?;
        }
        self.on_files(id, move |log, task, caller| {
            let given = files::paths(paths);
            let (paths, is_dry_run) = (
                Paths {
                    given,
                    directory: caller.cwd.clone(),
                },
                dry_run == Some(true),
            );
            let carry = ApplyOptions {
                direction,
                paths,
                is_dry_run,
                asker: processes::this(),
                marks_conflicts: false,
            };
            let job = log.job_of(task)?;
            if !is_dry_run && job.has_ended() {
                tasks::end_orphans_in(log, job.root())?;
            }
            let carried = jobs::apply(log, &job, &carry, &caller.environment())?;
            Ok(Message::new(carried.to_string(), carried))
        })
        .await
    }

    /// Does slow work on the files of the caller's Task, or else of its newest.
    async fn on_files(
        &self,
        id: Option<String>,
        work: impl FnOnce(&Log, TaskView, &Caller) -> Result<Message, Error> + Send + 'static,
    ) -> Result<Message, Error> {
        let (_, log) = open(self.caller)?;
        let id = match id {
            Some(id) => self.own(&log, Some(&id))?,
            None => self
                .newest(&log)?
                .ok_or_else(|| Code::UnknownTask.because("This session has run no Task lately."))?,
        };
        let (task, caller) = (find_task(&log, Some(id.as_str()))?, self.caller.clone());
        let done = tokio::task::spawn_blocking(move || work(&log, task, &caller)).await;
        match done.map_err(|panic| Error::Setup(panic.to_string()))? {
            // It is not the Task that has failed.
            Err(Error::Log(error)) => Err(Error::Setup(error.to_string())),
            result => result,
        }
    }

    fn status(&self) -> Result<Message, Error> {
        let (config, log) = open(self.caller)?;
        let status = Status::gather(&config, &log)?;
        Ok(Message::new(status.to_string().trim_end(), &status))
    }

    fn screen(&self) -> Result<Message, Error> {
        let (_, log) = open(self.caller)?;
        let none = |why: &str| Code::NoInstance.because(why);
        let instance = running_instance::find(&log)?
            .ok_or_else(|| none("No freebuff is running. freebuff_run starts one."))?;
        let task = instance
            .view
            .task
            .as_ref()
            .ok_or_else(|| none("freebuff is still starting."))?;
        self.own(&log, Some(task.as_str()))?;
        let screen =
            running_instance::screen(&log, &instance).map_err(|error| none(&error.to_string()))?;
        Ok(Message::new(
            if screen.is_empty() {
                "The screen is blank."
            } else {
                &screen
            },
            json!({"taskId": task, "screen": screen}),
        ))
    }

    /// Esc leaves a working Task to go on, and cancels one that freebuff doesn't have yet.
    async fn escape(&self, handle: &Handle) -> Message {
        let report = handle.report();
        if report.acked && !report.is_over() {
            return self
                .result(&report)
                .and("The call was interrupted, and the Task goes on. Its result will arrive as a message.");
        }
        self.extension.runner.cancel(&handle.id);
        self.result(&handle.until(|_| false).await)
    }

    async fn aborted(&self) -> Abort {
        match self
            .aborts
            .clone()
            .wait_for(Option::is_some)
            .await
            .map(|abort| *abort)
        {
            Ok(Some(abort)) => abort,
            _ => std::future::pending().await,
        }
    }

    /// The Task as it stands. If it has ended, no push follows.
    fn result(&self, report: &Report) -> Message {
        if let Some(id) = report.task_id.as_ref().filter(|_| report.is_over()) {
            self.extension
                .results
                .hand_over(&self.caller.session, id.as_str());
        }
        wording::describe(report)
    }

    fn report(&self, log: &Log, id: &TaskId) -> Result<Report, Error> {
        self.unlogged(id).map_or_else(|| tasks::look(log, id), Ok)
    }

    fn unlogged(&self, id: &TaskId) -> Option<Report> {
        let all = self.extension.runner.unlogged(&self.caller.session);
        all.into_iter()
            .find(|report| report.task_id.as_ref() == Some(id))
    }

    /// The caller's active Task, or else the one of its Tasks that is next.
    fn first_in_flight(&self, log: &Log) -> Result<TaskId, Error> {
        let Queue {
            active, waiting, ..
        } = Queue::read(log)?;
        let is_own =
            |task: &&OpenStream<Task>| task.view.session.as_ref() == Some(&self.caller.session);
        match (active.iter().chain(&waiting).find(is_own), &active) {
            (Some(task), _) => Ok(task.id.clone()),
            (None, Some(other)) => self.own(log, Some(other.id.as_str())),
            (None, None) => Err(Code::NoActiveTask
                .because("This session has no Task in flight.")
                .into()),
        }
    }

    fn own_entries(&self) -> Vec<Entry> {
        self.extension
            .runner
            .entries()
            .into_iter()
            .filter(|entry| entry.session == self.caller.session)
            .collect()
    }

    fn newest(&self, log: &Log) -> store::Result<Option<TaskId>> {
        for id in log.ids::<Task>("", RECENT)? {
            if log
                .view(&id)?
                .is_some_and(|task| task.session.as_ref() == Some(&self.caller.session))
            {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// The Task with this id, or else the newest, if it is the caller's.
    fn own(&self, log: &Log, id: Option<&str>) -> Result<TaskId, Error> {
        let task = find_task(log, id).map_err(|error| match error {
            // The candidates' prompts may be other sessions'.
            Error::Refused(Refusal { code, message }) => code
                .because(message.split(":\n").next().unwrap_or_default())
                .into(),
            error => error,
        })?;
        self.check_owner(&task.id, task.session.as_ref())?;
        Ok(task.id)
    }

    fn check_owner(&self, id: &TaskId, owner: Option<&String>) -> Result<(), Refusal> {
        match owner == Some(&self.caller.session) {
            true => Ok(()),
            false => Err(Code::NotOwner.because(format!(
                "Task {id} belongs to another session. freebuff_status is open to all."
            ))),
        }
    }
}
