//! What any process can do with a Task, whichever process runs it.

use std::path::Path;
use std::time::{Duration, Instant};

use machine::task::{Task, TaskId};
use machine::{Code, Outcome};
use store::{Agent, Leased, Log, StreamName, TaskView};

use super::waiter::LOOK;
use super::{LockState, Queue, Report, abandon_orphaned_tasks, recovery, stop_requests};
use crate::system::Environment;
use crate::{Error, jobs};

const MOST_CANDIDATES: usize = 10;
const FIRST_REREAD: Duration = Duration::from_millis(20);
/// How long a Task's process may take to write the archive, once the ending is in the log.
const ARCHIVING: Duration = Duration::from_secs(2);
/// How long a Task's process may take to carry out a cancel.
const ANSWER: Duration = Duration::from_secs(5);

/// The Task whose id starts or ends with `name`, or else the newest.
pub fn find_task(log: &Log, name: Option<&str>) -> Result<TaskView, Error> {
    let ids = match name {
        Some("") => Vec::new(),
        Some(name) => log.named::<Task>(name, MOST_CANDIDATES + 1)?,
        None => log.ids("", 1)?,
    };
    let problem = match (ids.as_slice(), name) {
        ([id], _) => match log.view(id)? {
            Some(task) => return Ok(task),
            None => format!("Task {id} is gone."),
        },
        (_, None) => "No Task has run yet.".to_owned(),
        ([], Some(name)) => format!("No Task has the id {name:?}. `pi-freebuff tasks` lists them."),
        (_, Some(name)) => {
            let mut problem =
                format!("More than one Task's id starts or ends with {name:?}. Give more of it:");
            for id in ids.iter().take(MOST_CANDIDATES) {
                problem += &format!(
                    "\n  {id}  {}",
                    log.view(id)?.map(|task| task.title).unwrap_or_default()
                );
            }
            problem
                + if ids.len() > MOST_CANDIDATES {
                    "\n  and older ones"
                } else {
                    ""
                }
        }
    };
    Err(Code::UnknownTask.because(problem).into())
}

/// How far back the newest Task of a folder is looked for.
const RECENT: usize = 1000;

/// The newest Task that worked on `directory`. The newest of all may be another project's.
pub(crate) fn newest_in(log: &Log, directory: &Path) -> Result<TaskView, Error> {
    let directory = dunce::canonicalize(directory).unwrap_or_default();
    for id in log.ids::<Task>("", RECENT)? {
        let is_meant = |task: &TaskView| {
            let has_run =
                task.instance.is_some() && !matches!(task.outcome(), Some(Outcome::Dropped(_)));
            has_run && directory.starts_with(&task.target)
        };
        if let Some(task) = log.view(&id)?.filter(is_meant) {
            return Ok(task);
        }
    }
    Err(Code::UnknownTask
        .because(
            "No Task has run in this folder lately. Give its id: `pi-freebuff tasks` lists them.",
        )
        .into())
}

/// The Task as it stands, with its place if it waits.
pub fn look(log: &Log, id: &TaskId) -> Result<Report, Error> {
    abandon_orphaned_tasks(log)?;
    let queue = Queue::read(log)?;
    let mut task = log.with_whole_answer(find_task(log, Some(id.as_str()))?)?;
    if task.is_unsettled() && !is_open(log, id)? {
        let job = jobs::complete(log, log.job_of(task.clone())?, &Environment::current());
        if let Agent::Task(completed) = job.agent {
            task = *completed;
        }
    }
    let mut report = Report::new(&task, log.dir());
    report.is_waiting = report.is_waiting
        && log
            .facts()?
            .copies
            .iter()
            .any(|it| it.task_id.as_str() == id.as_str());
    if !report.is_over() {
        report.place = queue.place(id, &LockState::read(log)?);
        if queue.orphans.contains(id) {
            report.abandon();
        }
    } else if !is_open(log, id)?
        && report
            .archive_path
            .take_if(|it| !it.join("meta.json").is_file())
            .is_some()
    {
        report
            .warnings
            .push("Its archive is missing. `pi-freebuff log rebuild` writes it.".to_owned());
    }
    Ok(report)
}

/// Waits until the Task has ended, or `enough` holds, or `patience` is up. `enough` sees every look.
pub async fn wait(
    log: &Log,
    id: &TaskId,
    patience: Duration,
    mut enough: impl FnMut(&Report) -> bool,
) -> Result<Report, Error> {
    let (started, mut ended) = (Instant::now(), None);
    loop {
        let report = look(log, id)?;
        let is_done = match report.is_over() {
            true => {
                !is_open(log, id)? || ended.get_or_insert_with(Instant::now).elapsed() >= ARCHIVING
            }
            false => enough(&report) || started.elapsed() >= patience,
        };
        if is_done {
            return Ok(report);
        }
        let pause = (started.elapsed() / 10).min(patience.saturating_sub(started.elapsed()));
        tokio::time::sleep(pause.clamp(FIRST_REREAD, LOOK)).await;
    }
}

/// Cancels a Task that waits or is active, and returns it as it then stands. If its process doesn't
/// answer, this one ends the Task's Instance, and the Task is cancelled when that process goes on.
pub async fn cancel(log: &Log, id: &TaskId) -> Result<Report, Error> {
    let asked = stop_requests::ask_cancel(log.dir(), id);
    let mut report = wait(
        log,
        id,
        if asked.is_ok() {
            ANSWER
        } else {
            Duration::ZERO
        },
        |_| false,
    )
    .await?;
    if report.is_over() {
        stop_requests::forget_cancel(log.dir(), id);
        return Ok(report);
    }

    let was_running = recovery::end_instance_of(log, id)?;
    let fate = match (was_running, asked) {
        (true, _) => "Its freebuff was ended. The Task ends when that process goes on.",
        (false, Ok(())) => "The Task is cancelled when that process goes on.",
        (false, Err(error)) => return Err(error.into()),
    };
    report
        .warnings
        .push(format!("Its process did not answer. {fate}"));
    Ok(report)
}

/// Whether a process is still at work on the Task's stream.
fn is_open(log: &Log, id: &TaskId) -> store::Result<bool> {
    let is_leased = log.is_leased(Leased::Stream(&StreamName::of(id)))?;
    Ok(is_leased
        && log
            .open_streams::<Task>()?
            .iter()
            .any(|task| task.id == *id))
}
